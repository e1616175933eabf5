"""Events in, events out. Times are seconds."""

from decimal import Decimal

import pytest

from rejoinder.kernel.context import Failure
from tests.cedl.running import compile_texts, outputs, shown

TYPES = """
events:
  A: {fields: {k: optional<string>, n: long}}
  B: {fields: {k: string, n: long}}
  C: {fields: {k: string, n: long}}
  Move: {fields: {from: string, to: string}}
params:
  least: {type: long, default: 5}
  patience: {type: duration, default: 10s}
"""


def detect(cedl, script, yaml=TYPES, partitions=3, **files):
    """The script is `time type key number`, separated by commas."""
    events = []
    for at, kind, *values in map(str.split, script.split(",")):
        events.append((int(at), kind, [int(v) if v.isdigit() else None if v == "null" else v for v in values]))
    return shown(outputs(compile_texts(yaml=yaml, cedl=cedl, **files), events, 1000, partitions))


CASES = {
    "within is inclusive, and equal times keep their order": (
        "X(k) { A(k) SEQ B(k) within $patience }",
        "0 A x 1, 0 A y 1, 5 B z 1, 5 A z 1, 10 B x 1, 11 B y 1, 12 B z 1, 20 A x 1, 20 B x 1",
        [(10, "x"), (12, "z"), (20, "x")],
    ),
    "an event that fails its own filter displaces nothing": (
        "X(a) { A(k, a) SEQ B(k) where a >= $least within 1 minute }",
        "0 A x 5, 1 A x 6, 2 A x 1, 3 B x 0, 4 B x 0",
        [(3, 6)],
    ),
    "continuous completes all that fit, and keeps the others": (
        "X(a, b) continuous { A(k, a) SEQ B(k, b) where a < b within 1 minute }",
        "0 A x 1, 1 A x 7, 2 A x 2, 3 B x 5, 4 B x 9, 5 B x 9",
        [(3, 1, 5), (3, 2, 5), (4, 7, 9)],
    ),
    "in AND an event that completes nothing replaces the open detection": (
        "X(a, b) { A(k, a) AND B(k, b) where a < b within 1 minute }",
        "0 A x 5, 1 B x 3, 2 B x 9, 3 A x 1",
        [(3, 1, 9)],
    ),
    "one event never fills two operands": (
        "X(a, b, c) { A(k, a) AND A(k, b) AND A(k, c) within 1 minute }",
        "0 A x 1, 1 A x 2, 2 A x 3, 3 A x 4, 4 A x 5, 5 A x 6",
        [(2, 1, 2, 3), (5, 4, 5, 6)],
    ),
    "an event is consumed under all its keys": (
        "X(a, b, c) { Move(a, b) SEQ Move(b, c) within 1 minute }",
        "0 Move p q, 1 Move q r, 2 Move r s, 3 Move s t",
        [(1, "p", "q", "r"), (3, "r", "s", "t")],
    ),
    "a name twice in one operand means equal values": ("X(a) { Move(a, a) }", "0 Move p q, 1 Move q q", [(1, "q")]),
    "a null key links nothing": ("X(k) { A(k) SEQ A(k) within 1 minute }", "0 A null 1, 1 A null 2", []),
    "a condition on one branch leaves the other alone": (
        "X(a, b) { A(k, a) OR B(k, b) where a > 5 }",
        "0 A x 1, 1 A x 6, 2 B x 0",
        [(1, 6, None), (2, None, 0)],
    ),
    "filters before a semicolon close a branch": (
        "X(k) { A(k, n) SEQ B(k) within 2 seconds; OR C(k, n) where n > 5; }",
        "0 A x 1, 1 B x 0, 2 C y 1, 3 C z 6",
        [(1, "x"), (3, "z")],
    ),
    "TIMES slides, and a plain condition filters first": (
        "X(n) { TIMES(A(k, n), 2) for k where n > 0 and n(1) < n(2) within 10 seconds }",
        "0 A x 5, 1 A x 3, 2 A x 0, 3 A x 4, 4 A x 5, 15 A x 6, 16 A x 7",
        [(3, [3, 4]), (16, [6, 7])],
    ),
    "a window takes the events of its last instant": (
        "X(k, n) { TIMES(A(k, n), *) for k where count(k) > 1 within 10 seconds }",
        "0 A x 1, 10 A x 2, 11 A x 3, 22 A x 4",
        [(10, "x", [1, 2])],
    ),
    "a window without a time of its own ends with the one around it": (
        "X(n) { A(k) SEQ (TIMES(B(k, n), *) for k) within 10 seconds }",
        "0 A x 0, 4 B x 1, 10 B x 2, 11 B x 3",
        [(10, [1, 2])],
    ),
    "filters after a last TIMES are the whole's if it has no other": (
        "X(a) { A(k, a) SEQ TIMES(B(k, n), 2) where sum(n) > a within 10 seconds }",
        "0 A x 3, 0 A y 9, 1 B x 2, 2 B y 2, 3 B x 2, 4 B y 2",
        [(3, 3)],
    ),
    "the second operand must start after the first has ended": (
        "X(k) { SEQ(A(k), AND(B(k), C(k))) within 1 minute }",
        "0 B x 0, 1 A x 0, 1 A y 0, 2 C x 0, 2 C y 0, 3 B y 0",
        [(3, "y")],
    ),
    "a composite can read itself": (
        "X(k) { A(String k) OR (X(String k) SEQ B(String k) within 5 seconds) }",
        "0 A x 0, 4 B x 0, 8 B x 0, 20 B x 0",
        [(0, "x"), (4, "x"), (8, "x")],
    ),
}


@pytest.mark.parametrize(("text", "script", "expected"), CASES.values(), ids=CASES)
def test_a_composite(text, script, expected):
    assert detect("composite " + text, script) == [(at, "X", *values) for at, *values in expected]


def test_a_window_ends_after_the_windows_that_it_reads():
    text = """composite Outer(n) { TIMES(Union(k, n), *) for k within 10 seconds }
              composite Union(k, n) { A(k, n) OR (Window(k) SEQ Window(k) within 1 second) OR Zed(k, n) }
              composite Zed(k, n) { (C(k, n) AND TIMES(B(k), *) for k within 10 seconds;) within 10 seconds }
              composite Window(k) { Move(k) }"""
    assert detect(text, "0 A x 1, 0 B x 0, 1 C x 2")[-1] == (10, "Outer", [1, 2])


def test_conditions_read_business_objects_and_rules_read_composites():
    yaml = (
        TYPES
        + """
measures:
  Limit: {key: {of: string}, initial: 3}
rules:
  raise: {event: X, then: [{update: Limit, key: {of: =k}, add: 10}]}
"""
    )
    text = "composite X(k, b) { A(k) SEQ B(k, b) where b > Limit[k] within 1 minute }"
    script = "0 A x 0, 1 B x 4, 2 A x 0, 3 B x 5, 4 B x 14"
    assert detect(text, script, yaml) == [(1, "X", "x", 4), (4, "X", "x", 14)]


def test_composites_and_queries_read_each_other():
    sql = "CREATE STREAM Big AS SELECT k, n FROM A WHERE n > 5; CREATE STREAM Twice AS SELECT 2 * n AS m FROM X;"
    text = "composite X(n) { Big(String k, long n) SEQ B(String k) within 1 minute }"
    assert detect(text, "0 A x 6, 1 A x 1, 2 B x 0", sql=sql) == [(0, "Big", "x", 6), (2, "X", 6), (2, "Twice", 12)]


def test_the_time_attribute_is_passed_over_and_equal_numbers_meet():
    yaml = """events:
      Bid: {time: at, fields: {at: timestamp, price: "decimal(9,2)"}}
      Ask: {fields: {price: long}}"""
    compiled = compile_texts(
        yaml=yaml, cedl="composite Deal(price) { Bid(float price) AND Ask(int price) within 1 day }"
    )
    events = [(n, "Bid", [0, Decimal(f"{n}.00")]) for n in range(8)] + [(10 + n, "Ask", [n]) for n in range(8)]
    assert shown(outputs(compiled, events, 100, partitions=5)) == [(10 + n, "Deal", n) for n in range(8)]


def test_a_condition_that_cannot_be_worked_out_is_a_dead_letter():
    text = f"composite X(n) {{ A(k, n) SEQ B(k, m) where {' * '.join(['n'] * 20)} * 1.5 > m within 1 minute }}"
    events = [(0, "A", ["x", 2**62]), (1, "B", ["x", 0]), (2, "A", ["x", 1]), (3, "B", ["x", 0])]
    failure, *responses = outputs(compile_texts(yaml=TYPES, cedl=text), events, 100)
    assert isinstance(failure, Failure) and (failure.rule, failure.cause) == ("X", "e1")
    assert shown(responses) == [(3, "X", 1)]
