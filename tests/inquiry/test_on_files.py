"""explain, backtest and search, on files."""

import pytest

from rejoinder.compiler.build import compile_folder
from rejoinder.inquiry.explain import explain
from rejoinder.inquiry.recordings import Stretch
from rejoinder.inquiry.replay import replay
from rejoinder.kernel.order import NEVER
from rejoinder.notations.rules.patterns.rule_code import WrittenRules
from tests.commands import rejoinder, write_application
from tests.properties.cases import case_for, seeds
from tests.properties.test_meaning import drive

APP = """
events:
  Ordered: {fields: {order: long, total: double}}
  Loaded: {fields: {order: long, truck: string}}
  Moved: {fields: {truck: string}}
  Late: {fields: {order: long}}
  Alarm: {fields: {count: double}}
correlations:
  Order: {match: {Ordered: order, Loaded: order}, expire: 1h}
  Truck: {match: {Loaded: truck, Moved: truck}, expire: 1h}
  Trip: {bands: [{set: Order}, {set: Truck}], expire: 1h}
measures:
  Lates: {key: {}}
rules:
  late:
    pattern:
      correlation: Order
      nodes:
        big: {event: Ordered, when: total > 100}
        loaded: {event: Loaded, after: big}
        clock: {timer: 10m, start: big, stop: loaded}
        missed: {signal: {order: =big.order}, after: clock, silence: 5m, silence_per: []}
    then: [{emit: Late}]
  tally: {event: Late, then: [{update: Lates, add: 1}]}
  alarm:
    pattern: {nodes: {many: {object: Lates, when: value > 0}, s: {signal: {count: =many.value}, after: many}}}
    then: [{emit: Alarm}]
  moves: {event: Moved, correlation: Truck, then: []}
  trip: {event: Moved, correlation: Trip, when: count(Ordered) > 5, then: [{emit: Late, with: {order: 0}}]}
"""
EVENTS = [
    ("0s", "Ordered", {"order": 1, "total": 500}),
    ("1m", "Ordered", {"order": 2, "total": 50}),
    ("2m", "Ordered", {"order": 3, "total": 300}),
    ("3m", "Moved", {"truck": "t1"}),
    ("4m", "Loaded", {"order": 2, "truck": "t1"}),
]


@pytest.fixture
def app(tmp_path):
    return tmp_path / "app", write_application(tmp_path / "app", APP, EVENTS), "--until", "+2h"


def explained(app, rule, *options):
    done = rejoinder("explain", app[0], rule, *app[1:], *options)
    assert done.status == 0, done.err
    return done.out.replace("2026-03-01T", "")


def test_explain_shows_conditions_with_their_values_and_who_does_not_listen(app):
    assert explained(app, "late", "--key", "2") == (
        """\
00:01:00Z  Ordered {"order": 2, "total": 50.0} (id e2)
    opens the session
    big: condition is false (total = 50.0)
    big: activates `false`
00:04:00Z  Loaded {"order": 2, "truck": "t1"} (id e5)
    loaded: does not listen: big.true not active, or too old
01:04:00Z  session
    the session expires

late did not respond for the key 2. The last of each node:
    big: activates `false` (total = 50.0), at 00:01:00Z
    loaded: does not listen: big.true not active, or too old, at 00:04:00Z
    clock: never reached
    missed: never reached
"""
    )


def test_explain_shows_timers_responses_and_silence(app):
    fired, silenced = (explained(app, "late", "--key", key) for key in "13")
    assert "clock: starts, due at 00:10:00Z" in fired
    assert '00:10:00Z  => Late {"order": 1}' in fired
    assert fired.endswith("late responded 1 time for the key 1.\n")
    assert "00:12:00Z  timer\n" in silenced
    assert "00:12:00Z  then\n    missed: is silenced\n" in silenced
    assert "missed: is silenced, at 00:12:00Z" in silenced


def test_explain_finds_a_merged_session_by_any_of_its_keys(app):
    by_truck, by_order = (explained(app, "trip", "--key", key, "--json") for key in ("t1", "2"))
    assert by_truck.replace('"key": "t1"', '"key": "2"') == by_order
    assert [f'"id": "e{n}"' in by_order for n in range(1, 6)] == [False, True, False, True, True]
    assert "merges with the session t1" in explained(app, "trip", "--key", "2")


def test_explain_picks_by_value_where_there_is_no_session(app):
    assert 'update of Lates {"add": 1.0}' in explained(app, "tally", "--key", "1")
    assert explained(app, "tally", "--key", "2") == "No event reached tally for the key 2.\n"
    assert "did you mean `tally`?" in rejoinder("explain", app[0], "taly", *app[1:]).err


def test_a_response_leads_back_to_the_inputs(app):
    late, alarm = rejoinder("run", *app, "--why").envelopes
    assert late["why"] == {"rule": "late", "session": "1", "causes": ["e1"]}
    link, path = rejoinder("explain", *app, "--response", alarm["id"], "--json").json, []
    while link:
        path.append((link["event"]["type"], link.get("rule")))
        [link] = link.get("causes", [None])
    assert path == [("Alarm", "alarm"), ("update of Lates", "tally"), ("Late", "late"), ("Ordered", None)]
    assert rejoinder("explain", *app, "--response", "nothing").status == 2


def test_backtest_counts_what_is_added_removed_and_changed(app, tmp_path):
    edited = APP.replace("timer: 10m", "timer: 11m").replace("silence: 5m", "silence: 1s").replace("value > 0", "false")
    write_application(tmp_path / "new", edited)
    found = rejoinder("backtest", tmp_path / "new", *app[1:], "--against", app[0], "--json").json
    assert found["rules"]["late"] == {"before": 1, "after": 2, "same": 0, "added": 1, "removed": 0, "changed": 1}
    assert found["rules"]["alarm"] == {"before": 1, "after": 0, "same": 0, "added": 0, "removed": 1, "changed": 0}
    assert (
        "changed + 2026-03-01T00:11:00Z  Late"
        in rejoinder("backtest", tmp_path / "new", *app[1:], "--against", app[0]).out
    )
    same = rejoinder("backtest", *app, "--against", app[0], "--json").json
    assert (same["differences"], same["rules"]["late"]["same"]) == ([], 1)


def test_search_gives_events_their_sessions_and_those_linked(app):
    found = rejoinder("search", app[0], "50", *app[1:], "--json").json
    assert [event["id"] for event in found["events"]] == ["e2"]
    assert {(s["correlation"], s["key"], s["events"]) for s in found["sessions"]} == {
        ("Order", "2", 2),
        ("Trip", "2", 3),
    }
    assert [(s["correlation"], s["key"], s["state"]) for s in found["linked"]] == [("Truck", "t1", "expired")]
    assert rejoinder("search", app[0], "T", *app[1:], "--part", "--json").json["found"] == 2


class Partitions:
    horizon, as_arrived = NEVER, False

    def __init__(self, case):
        self.case, self.unreadable, self.caveats, self.in_effect = case, [], [], []

    def until(self, last):
        return self.case.until

    def play(self, compiled):
        names = sorted(self.case.partitions)
        inputs = [self.case.events(*name) for name in names]
        stretches = [Stretch(at, range(len(events)), events) for at, events in enumerate(inputs)]
        return [compiled.program.sources[source] for source, _ in names], iter(stretches)


@pytest.mark.parametrize("seed", seeds(12))
def test_tracing_changes_no_output_and_every_rule_can_be_explained(seed, tmp_path):
    case = case_for(seed)
    (tmp_path / "app.yaml").write_text(case.text)
    traced = compile_folder(tmp_path, tracing=True)
    outputs = list(replay(traced, Partitions(case), lambda note: None))
    assert outputs == drive(case)
    for rule in traced.context.of(WrittenRules):
        shown = {step["event"]["id"] for step in explain(traced, Partitions(case), rule)["steps"] if "event" in step}
        assert {output.event[2] for output in outputs if hasattr(output, "event") and output.rule == rule} <= shown
