"""Ten times the events on one key take about ten times the work, counted in lines of Python."""

import sys

import pytest

from benchmarks.one_key import (
    CASES,
    COMPOSITE,
    MOST_RATIO,
    Case,
    compile_case,
    giant_to_older,
    in_turn,
    join,
    prepared,
    small_to_giant,
)
from rejoinder.kernel.context import Failure
from rejoinder.model.times import SECOND
from tests.cedl.running import START, native, outputs
from tests.properties.simulation import Cluster


def bridged(when):
    return f"event: B, correlation: Bridged, when: '{when}'"


def composite(old, new):
    return (("cedl", COMPOSITE.replace(old, new)),)


def sql(source):
    return (("sql", f"SET 'table.exec.state.ttl' = '1 d'; CREATE STREAM Q AS SELECT a.k FROM {source}"),)


def dura(events, where):
    return (
        (
            "dura",
            f"DETECT found{{ var I }} ON and{{ event a: a{{ var K, j{{var I}} }}, {events} }} where {{ {where} }} END",
        ),
    )


NEAR = "b.ROWTIME BETWEEN a.ROWTIME - INTERVAL '1' DAY AND a.ROWTIME + INTERVAL '1' DAY"
B, C = "event b: b{ var K, j{var J} }", "event c: c{ j{var J} }"
OF_THE_SAME_KINDS = {
    "an operand that no equality ties": Case(in_turn("ABC"), 0, join("ABC", "a.j == b.j")),
    "only the far equality fails": Case(in_turn("ABC"), 0, join("ABC", "a.k == b.k and b.j == c.j")),
    "a join on a comparison": Case(in_turn("AB"), 0, join("AB", "b.j - a.j > 9000")),
    "a join on a band": Case(in_turn("AB"), 0, join("AB", "a.j * 2 < b.j * 2 + 1 and b.j * 2 < a.j * 2 + 1")),
    "a join on a difference": Case(in_turn("AB"), 0, join("AB", "a.k != b.k")),
    "a join on one operand": Case(in_turn("AB"), 0, join("AB", "a.j > 0")),
    "a join that merges": Case(small_to_giant, 0, join("AB", "a.j == b.j + 9000", "Bridged")),
    "a newer giant's join": Case(giant_to_older, 0, join("AB", "a.j == b.j + 9000", "Bridged")),
    "a newer giant's window": Case(giant_to_older, 0, bridged("max(A.j within 1d) > 9000")),
    "a newer giant's distinct values": Case(giant_to_older, 0, bridged("count_distinct(A.j) < 0")),
    "a collection that merges": Case(small_to_giant, 0, bridged("collect(A.j)[-1] > 9000")),
    "in a collection": Case(in_turn("A"), 0, "event: A, correlation: Key, when: j - 1 in collect(A.j)"),
    "CEDL on an equality": Case(in_turn("AB"), 0, files=composite("i < j", "i == j")),
    "CEDL's AND with one side": Case(in_turn("A"), 0, files=composite("SEQ", "AND")),
    "SQL's windows on an equality": Case(
        in_turn("AB"), 0, files=sql("A [RANGE 1 DAY] a JOIN B [ROWS 999] b USING (j)")
    ),
    "SQL's windows on a comparison": Case(
        in_turn("AB"), 0, files=sql("A [RANGE 1 DAY] a JOIN B [ROWS 500] b ON a.k = b.k AND a.j > b.j + 9000")
    ),
    "SQL's streams on an equality": Case(in_turn("AB"), 0, files=sql(f"A a JOIN B b ON {NEAR} AND a.j = b.j")),
    "SQL's streams on a comparison": Case(in_turn("AB"), 0, files=sql(f"A a JOIN B b ON {NEAR} AND a.j > b.j + 9000")),
    "SQL's streams a day apart": Case(
        in_turn("AB"), 0, files=sql("A a JOIN B b ON a.k = b.k AND b.ROWTIME = a.ROWTIME + INTERVAL '1' DAY + 0s")
    ),
    "SQL's result that changes": Case(
        in_turn("AB"),
        0,
        files=sql(
            "(SELECT k, COUNT(*) AS n FROM A GROUP BY k) a JOIN (SELECT k, COUNT(*) AS n FROM B GROUP BY k) b "
            "ON a.k = b.k AND a.n % 2 > b.n"
        ),
    ),
    "Dura on a comparison": Case(in_turn("AB"), 0, files=dura(B, "{a, b} within 1 day, I > J + 9000")),
    "Dura on equalities in a chain": Case(
        in_turn("ABC"),
        0,
        files=dura("event b: b{ j{var I}, k{var L} }, event c: c{ j{var L} }", "{a, b, c} within 1 day"),
    ),
    "Dura with one side missing": Case(in_turn("AB"), 0, files=dura(f"{B}, {C}", "{a, b, c} within 1 day")),
    "Dura's `not`": Case(in_turn("AB"), 0, files=dura(f"not {B}", "{a, b} within 1 day, I == J")),
}


def lines(compiled, case, count):
    run, counted = prepared(compiled, case, count), 0

    def trace(frame, event, argument):
        nonlocal counted
        counted += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        run()
    finally:
        sys.settrace(before)
    return counted


@pytest.mark.parametrize("name", CASES | OF_THE_SAME_KINDS)
def test_the_work_grows_as_the_events_do(name):
    case = (CASES | OF_THE_SAME_KINDS)[name]
    compiled = compile_case(case)
    assert lines(compiled, case, 1500) < MOST_RATIO * lines(compiled, case, 150)


NO_ORDER_HELPS = {
    "rule": Case(in_turn("A"), 0, join("AB", "a.j * b.j % 1000 == 999")),
    "CEDL": Case(in_turn("A"), 0, files=composite("i < j", "i * j % 1000 == 999")),
    "SQL": Case(in_turn("A"), 0, files=sql("A a JOIN B b ON a.k = b.k AND a.j * b.j % 1000 = 999")),
    "Dura": Case(in_turn("A"), 0, files=dura(B, "{a, b} within 1 day, I * J % 1000 == 999")),
}


@pytest.mark.parametrize("name", NO_ORDER_HELPS)
@pytest.mark.parametrize(("misses", "fits", "expected"), [(20, 0, []), (21, 0, ["refused"]), (20, 30, ["found"] * 30)])
def test_an_event_that_misses_too_often_is_refused_and_the_next_is_not(name, misses, fits, expected, monkeypatch):
    for module in ("kernel.failures", "notations.rules.operators.joins"):
        monkeypatch.setattr(f"rejoinder.{module}.MOST_MISSES", 20)
    compiled = compile_case(NO_ORDER_HELPS[name])
    events = [(1, "A", (0, 2))] * misses + [(2, "A", (0, 999))] * fits + [(3, "B", (0, 1))]
    found = outputs(compiled, [*events, (4, "A", (1, 999)), (5, "B", (1, 1))], 9)
    assert ["refused" if isinstance(output, Failure) else "found" for output in found] == [*expected, "found"]
    reasons = [output.reason for output in found if isinstance(output, Failure)]
    assert all("more than 20 combinations" in reason for reason in reasons)
    topics = {(*compiled.program.sources, 0): native(events)}
    cluster = Cluster(compiled.program, topics, START + 9 * SECOND, 2, 1, crashes=0.05, restless=True).run()
    assert [failure.reason for failure in cluster.failures] == reasons
