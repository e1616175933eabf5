"""The compiled engine does what the reference evaluator does, response for response and in the same order."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

from rejoinder.kernel.context import Emitted, Failure
from rejoinder.local.driver import Driver
from rejoinder.model.problems import InvalidApplication
from rejoinder.notations.rules.operators.twins import Twins
from tests.properties.cases import WITH_CALENDARS, case_for, in_order, seeds, with_special_seeds
from tests.reference.evaluator import Run, TooBusy

USUAL = 300
FEATURES = {
    "band": "match, composite, each, knowledge, references, set",
    "port": "event.true, event.false, cases, cases.default, when.true, when.false, events.true, object.true, "
    "object.false, timer.fired, timer.stopped, timer.cleared, every.tick, pattern",
    "precondition": "all, any, one",
    "timer": "alone, as a consequence, at a time, null, of a closed session, once, restart, start ignored",
    "aggregate": "count, count_distinct, sum, avg, min, max, first, last, collect, where, within, excluding, "
    "var_pop, variance, stddev_pop, stddev, median, percentile, percentile_disc, max_by, min_by, any_value, listagg",
    "step": "do, for_each, when",
    "update": "add, set, sample, delete, entity set, entity delete",
    "object": "read, expired, condition updated",
    "session": "expired, outlived by a timer",
    "join": "further pass, of earlier events",
    "merge": "made a precondition hold, of running timers",
    "tick": "alone, in a session",
    "": "complete, linger, partition_by, null key, null condition, within too old, unless lifted, on_change unchanged, "
    "timers due together, reset, reset inner, limit reached, silence, silence_per, dead letter, rule fed by a rule, "
    "circle, service fed by a service, from, python service, python service in a session, dedupe, table, "
    "sink took an input",
}


def drive(case):
    names = sorted(case.partitions)
    driver = Driver(case.compiled.program, [case.compiled.program.sources[source] for source, _ in names])
    for index, name in enumerate(names):
        events = case.events(*name)
        assert driver.feed(index, range(len(events)), events, case.until) == []
    return list(driver.close(case.until))


def without_ids(outputs):
    responses = [output for output in outputs if isinstance(output, Emitted)]
    return [(r.event[1], r.rule, r.event[0], list(r.event[3:]), tuple(sorted(r.sinks))) for r in responses]


@pytest.mark.parametrize("seed", with_special_seeds(seeds(USUAL)))
def test_the_engine_agrees_with_the_reference(seed):
    case = case_for(seed)
    print(case.text)
    outputs = drive(case)
    assert without_ids(outputs) == case.expected()
    assert [(f.order[0], f.rule) for f in outputs if isinstance(f, Failure)] == case.reference.dead_letters
    ids = [output.event[2] for output in outputs if isinstance(output, Emitted) and output.rule]
    inputs = [event[:3] for name in case.partitions for event in case.events(*name) if event[2] != "row"]
    assert len(set(ids)) == len(ids) or len(set(inputs)) < len(inputs)  # copies of one event cause the same ids


def test_they_agree_where_rules_emit_subtypes_of_what_they_read():
    reached = 0
    for seed in seeds(60):
        case = case_for(seed)
        if "references" in case.text:
            continue  # the reference gives a derived event no id to refer to
        application = case.application | {"events": case.application["events"] | {"D": {"extends": "B"}}}
        with suppress(TooBusy, InvalidApplication):  # the new edges may close a circle through two services
            reference = Run(application).play(in_order(case.partitions), case.until)
            case = replace(case, application=application, reference=reference)
            assert without_ids(drive(case)) == case.expected(), case.text
            reached += reference.seen["own subtype"] > 0
    assert reached >= 5


def test_the_usual_seeds_reach_every_feature():
    """A feature counts when it made a difference in a run, not when an application merely holds it."""
    reached = Counter(feature for seed in range(USUAL) for feature in +case_for(seed).reference.seen)
    wanted = [f"{group} {name}".strip() for group, names in FEATURES.items() for name in names.split(", ")]
    assert {feature: reached[feature] for feature in wanted if reached[feature] < 3} == {}


def test_the_usual_seeds_reach_calendars_and_pauses():
    cases = (case_for(WITH_CALENDARS + seed) for seed in range(USUAL // 7 + 1))
    reached = Counter(feature for case in cases for feature in +case.reference.seen)
    wanted = [f"calendar {use}" for use in ("timer", "within", "join", "aggregate", "tick")]
    wanted += ["tick by cron", "timer paused", "timer resumed later", "timer stopped while paused"]
    assert {feature: reached[feature] for feature in wanted if reached[feature] < 3} == {}


def test_the_usual_twins_share_their_state_and_part(monkeypatch):
    parted, take_apart = Counter(), Twins.take_apart

    def noting(twins, states):
        parted[seed] += twins.number in states
        take_apart(twins, states)

    monkeypatch.setattr(Twins, "take_apart", noting)
    for seed in range(-30, 0):
        drive(case_for(seed))
    assert len(+parted) >= 12
