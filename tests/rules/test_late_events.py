"""Late events count by their own times in every notation, and the responses that they cause say so."""

import random
from collections import Counter
from unittest.mock import patch

import pytest

from rejoinder.expressions.aggregates.accumulators import Sum
from rejoinder.expressions.aggregates.windows import SlidingWindow
from rejoinder.formats.provenance import facts, provenance_headers
from rejoinder.kernel.context import Emitted
from rejoinder.kernel.late_ids import with_mark
from rejoinder.kernel.logs import Log
from rejoinder.model.times import SECOND
from tests.cedl.running import START, compile_texts
from tests.commands import rejoinder, responses, run, write_application
from tests.properties.cases import case_for
from tests.properties.simulation import Cluster
from tests.properties.test_distribution import DELAYED, simulate

TYPES = """
time: {lateness: 1s}
events:
  Paid: {fields: {card: string, amount: long}}
  Signed: {fields: {card: string}}
  Copy: {fields: {card: string}}
  Alarm: {fields: {card: string}}
correlations:
  Card: {match: {Paid: card, Signed: card, Copy: card}, expire: 1d}
sinks:
  alarms: {topic: alarms, types: [Alarm]}
"""
NOISE = [(f"{at}s", "Signed", {"card": "b"}) for at in (598, 599, 600)]
ALARM = "then: [{emit: Alarm, with: {card: a}}]"


def pattern(nodes):
    return f"rules:\n  r: {{pattern: {{correlation: Card, nodes: {{{nodes}}}}}, {ALARM}}}"


def forwarded(name):
    return f"rules:\n  r: {{event: {name}, {ALARM}}}"


# Each gives an alarm for three payments in a minute, or for a signature within a minute of a payment.
BURSTS = {
    "aggregate": f"rules:\n  r: {{event: Paid, correlation: Card, when: count(Paid within 1m) >= 3, {ALARM}}}",
    "derived events": f"""rules:
  copy: {{event: Paid, then: [{{emit: Copy}}]}}
  r: {{event: Copy, correlation: Card, when: count(Copy within 1m) >= 3, {ALARM}}}""",
    "measure": f"""measures:
  Mean: {{key: {{card: string}}, window: 1m}}
rules:
  sample: {{event: Paid, then: [{{update: Mean, key: {{card: =card}}, sample: =amount}}]}}
  r: {{pattern: {{nodes: {{m: {{object: Mean, when: value == 7}}, s: {{signal: {{}}, after: m}}}}}}, {ALARM}}}""",
    "range": (
        forwarded("Found"),
        "sql",
        "CREATE STREAM Found AS SELECT card FROM Paid [RANGE 1 MINUTE] GROUP BY card HAVING COUNT(*) >= 3;",
    ),
    "slide": (
        forwarded("Found"),
        "sql",
        "CREATE STREAM Found AS SELECT card FROM Paid [RANGE 1m SLIDE 5s] GROUP BY card HAVING COUNT(*) >= 3;",
    ),
    "match": (
        forwarded("Found"),
        "sql",
        "CREATE STREAM Found AS SELECT * FROM Paid MATCH_RECOGNIZE (PARTITION BY card MEASURES COUNT(*) AS n "
        "PATTERN (A{3}) WITHIN 1 MINUTE DEFINE A AS amount > 0);",
    ),
    "times": (forwarded("found"), "cedl", "composite found(k) {TIMES(Paid(k), 3) for k within 1 minutes;}"),
    "port": pattern("p: {event: Paid}, s: {event: Signed, after: p, within: 1m}, f: {signal: {}, after: s}"),
    "join": pattern("j: {events: {p: Paid, s: Signed}, within: 1m}, f: {signal: {}, after: j, limit: 1}"),
    "seq": (forwarded("found"), "cedl", "composite found(k) {Paid(k) SEQ Signed(k) within 1 minutes;}"),
}


def application(written):
    rules, suffix, text = (written, None, None) if isinstance(written, str) else written
    return TYPES + rules, {f"app.{suffix}": text} if suffix else None


def catch_up(*seconds):
    """Three payments and a signature, which come after events up to ten minutes."""
    paid = [(f"{at}s", "Paid", {"card": "a", "amount": n}) for at, n in zip(seconds, (1, 4, 16), strict=False)]
    return [*NOISE, *paid, (f"{seconds[3]}s", "Signed", {"card": "a"})]


def alarms(written, events):
    text, files = application(written)
    done = run(text, events, "--as-arrived", "--why", "--until", "+5m", files=files)
    assert done.status == 0, done.err
    return done.envelopes


@pytest.mark.parametrize("kind", BURSTS)
def test_a_catch_up_is_no_burst(kind):
    assert alarms(BURSTS[kind], catch_up(400, 440, 480, 550)) == []


@pytest.mark.parametrize("kind", BURSTS)
def test_a_burst_that_comes_late_is_found_and_says_so(kind):
    [alarm] = alarms(BURSTS[kind], catch_up(570, 575, 580, 585))
    assert alarm["why"]["late"] is True


@pytest.mark.parametrize("kind", BURSTS)
def test_a_burst_that_is_on_time_says_nothing_of_lateness(kind):
    [alarm] = alarms(BURSTS[kind], catch_up(670, 675, 680, 685))
    assert "late" not in alarm["why"]


@pytest.mark.parametrize("kind", [kind for kind in BURSTS if kind not in ("range", "slide")])
def test_a_burst_is_found_even_if_it_is_later_than_its_window_is_long(kind):
    assert len(alarms(BURSTS[kind], catch_up(10, 15, 20, 25))) == 1


ABSENCES = {
    "duration": pattern(
        "p: {event: Paid}, s: {event: Signed}, t: {timer: 1m, start: p, stop: s}, f: {signal: {}, after: t}"
    ),
    "time": pattern(
        "p: {event: Paid}, s: {event: Signed}, t: {timer: =time(p) + 1m, start: p, stop: s}, f: {signal: {}, after: t}"
    ),
    "dura": (
        forwarded("Found"),
        "dura",
        "DETECT found{ card{var C} } ON and{ event p: Paid{ card{var C} }, not event s: Signed{ card{var C} } }"
        " where { p before s, {p, s} within 1 min } END",
    ),
}


@pytest.mark.parametrize("kind", ABSENCES)
def test_a_late_start_waits_for_a_stop_that_is_as_late(kind):
    *_, paid, _, _, signed = catch_up(10, 0, 0, 30)
    assert alarms(ABSENCES[kind], [*NOISE, paid, signed]) == []
    [alarm] = alarms(ABSENCES[kind], [*NOISE, paid])
    assert (alarm["time"], alarm["why"]["late"]) == ("2026-03-01T00:10:59Z", True)


@pytest.mark.parametrize("kind", ["aggregate", "derived events", "measure", "range", "slide", "match", "times", "seq"])
def test_an_event_on_time_that_completes_what_late_ones_began_says_so(kind):
    events = catch_up(580, 585, 601, 602)
    [alarm] = alarms(BURSTS[kind], events if kind != "seq" else [*events[:5], events[6]])
    assert alarm["why"]["late"] is True


def test_the_id_of_a_late_event_is_plain_text_to_a_rule():
    text = TYPES + "rules:\n  r: {event: Paid, then: [{emit: Alarm, with: {card: =id()}}]}"
    assert responses(text, catch_up(1, 2, 3, 4)[:4], "--as-arrived") == [(599, "Alarm", "e4")]


def test_the_header_is_there_only_with_a_late_cause():
    on_time = Emitted((0, 0, 0, b""), ("Alarm", 0, "id"), ("alarms",), "r", ("a", "e1"))
    late = Emitted((0, 0, 0, b""), ("Alarm", 0, "id"), ("alarms",), "r", with_mark(("a", "e1")))
    assert provenance_headers(late) == [*provenance_headers(on_time), ("rejoinder.late", b"true")]


@pytest.mark.parametrize("kind", [*BURSTS, *ABSENCES])
def test_partitions_and_restores_change_neither_results_nor_marks(kind):
    text, files = application((BURSTS | ABSENCES)[kind])
    program = compile_texts(yaml=text, **{name[4:]: text for name, text in (files or {}).items()}).program
    chance, events, now = random.Random(2), [], START
    for number in range(80):
        now += chance.randrange(15) * SECOND
        time, card = now - chance.choice((0, 0, 20, 50, 90)) * SECOND, chance.choice("abc")
        paid = ("Paid", time, f"e{number}", card, chance.choice((6, 8)))
        events.append(paid if chance.random() < 0.75 else ("Signed", *paid[1:4]))
    found = []
    for options in ({"partitions": 1}, {"partitions": 1, "restless": True}, {"partitions": 3, "crashes": 0.05}):
        cluster = OneByOne(program, {(*program.sources, 0): events}, now + 300 * SECOND, seed=1, **options).run()
        assert not cluster.failures
        found.append([(r.event, facts(r)) for r in sorted(cluster.responses, key=lambda response: response.order)])
    assert found[0] == found[1] == found[2]
    assert any("late" in why for _, why in found[0])


class OneByOne(Cluster):
    """Its source has no backlog to look ahead in, so the same events are late in every run."""

    def _read_sources(self, name, task):
        for (source, partition), part in task.sources.items():
            log, at = self.topics[source, partition], part.position
            if at == len(log):
                task.reached_end(source, partition, self.wall)
            else:
                task.feed(source, partition, [at], [log[at]], at + 1, self.wall, 1, at + 1)
                task.tick(self.wall)


def test_random_applications_reach_what_own_times_change():
    cases = (case_for(seed).as_handled(simulate(seed, DELAYED).handled_at) for seed in range(40))
    seen = Counter()
    wanted = ("aggregate by own times", "timer put off", "within by own times", "join by own times")
    for case in cases:
        seen += case.reference.seen
        if all(seen[what] for what in wanted):
            return
    pytest.fail(str({what: seen[what] for what in wanted}))


def test_explain_shows_the_late_cause(tmp_path):
    text, events = TYPES + ABSENCES["duration"], catch_up(10, 0, 0, 0)[:4]
    [alarm] = alarms(ABSENCES["duration"], events)
    options = write_application(tmp_path, text, events), "--as-arrived", "--until", "+5m"
    story = rejoinder("explain", tmp_path, "r", *options)
    assert f"(id {alarm['id']}) LATE: it has a late cause" in story.out, story.err
    chain = rejoinder("explain", tmp_path, "--response", alarm["id"], *options).out
    assert f"(id {alarm['id']}) LATE: it has a late cause" in chain
    assert "(id e4) LATE\n" in chain


@pytest.mark.parametrize("function", ["count", "sum", "min", "max", "count_distinct", "first", "last", "collect"])
def test_a_window_gives_what_a_scan_gives(function):
    scans = {"count": len, "sum": sum, "min": min, "max": max, "count_distinct": lambda values: len(set(values))}
    scans |= {"first": lambda values: values[0], "last": lambda values: values[-1], "collect": list}
    chance, window, log, now, added = random.Random(1), SlidingWindow(function, "long", 20), None, 100, []
    for serial in range(3000):
        now += chance.choice((0, 0, 1, 2, 3))
        own = now - chance.randrange(40) * (serial % 200 < 100 and chance.random() < 0.5)
        if chance.random() < 0.8:
            added = [*added[-99:], (now, own, chance.randrange(9))]
            log = window.add(log, now, serial, added[-1][2], own)
        if log and chance.random() < 0.05:
            log = Log(log.entries)
        held = sorted((entry for entry in added if now - entry[0] <= 20), key=lambda entry: entry[1])
        values = [value for _, time, value in held if 0 <= own - time <= 20]
        assert window.result(log, now, own) == (scans[function](values) if values else window.result(None, now))


def test_a_catch_up_amid_live_events_does_not_scan_the_window():
    window, log = SlidingWindow("sum", "long", 1000), None
    with patch.object(Sum, "add", autospec=True, side_effect=Sum.add) as add:
        for now in range(5000, 7000):
            for own in (now, now - 3000):
                log = window.add(log, now, 0, 1, own)
                window.result(log, now, own)
    assert 4000 <= add.call_count < 6 * 4000
