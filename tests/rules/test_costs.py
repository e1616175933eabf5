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


def bridged(when):
    return f"event: B, correlation: Bridged, when: '{when}'"


def composite(old, new):
    return (("cedl", COMPOSITE.replace(old, new)),)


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
