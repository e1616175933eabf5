"""Joins, windows and causes in sessions that grow large and merge, against brute force and through crashes."""

from itertools import product
from random import Random

import pytest

from rejoinder.formats.provenance import facts
from rejoinder.kernel.context import Failure
from rejoinder.model.times import SECOND
from tests.cedl.running import START, compile_texts, native, outputs
from tests.properties.cases import seeds
from tests.properties.simulation import Cluster

TYPES = """
events:
  A: {fields: {k: long, j: long, n: long, v: optional<long>}}
  B: {fields: {k: long, j: long, n: long, v: optional<long>}}
  Out: {fields: {found: list<optional<long>>}}
correlations:
  Linked: {bands: [{match: {A: k, B: k}}, {match: {A: j, B: j}}], expire: 1d}
  Plain: {match: {A: k, B: k}, expire: 1d}
"""
UNTIL = 100
TESTS = ["{0}.v == {1}.v", "{0}.v + 1 == {1}.v", "{0}.v < {1}.v", "{0}.v - {1}.v >= 3", "{0}.v != {1}.v", "{0}.v > 2"]


@pytest.fixture(autouse=True)
def tiny_logs(monkeypatch):
    monkeypatch.setattr("rejoinder.kernel.logs.CHUNK", 2)
    monkeypatch.setattr("rejoinder.kernel.logs._SHORT", 2)
    monkeypatch.setattr("rejoinder.expressions.aggregates.windows._SHORT", 3)
    monkeypatch.setattr("rejoinder.notations.rules.operators.joins.FEW", 2)


class Event:
    def __init__(self, random, n, time):
        self.n, self.time, self.kind = n, time, random.choice("AB")
        self.k = random.randrange(7)
        self.j = self.k if random.random() < 0.85 else random.randrange(7)
        self.v = random.choice([None, *range(6)])


def sessions(random, correlation, count):
    """Each event, with all that are in its session after it."""
    events = [Event(random, n, time) for n, time in enumerate(sorted(random.choices(range(60), k=count)))]
    groups = []
    for event in events:
        event.k %= 7 if correlation == "Linked" else 2
        linked = [g for g in groups if any(e.k == event.k or (e.j == event.j and correlation == "Linked") for e in g)]
        session = sorted([event, *(e for group in linked for e in group)], key=lambda e: e.n)
        groups = [group for group in groups if group not in linked] + [session]
        yield event, session


def responses(rule, steps, seed):
    """What was found and its causes. They are the same after crashes."""
    compiled = compile_texts(yaml=f"{TYPES}rules:\n  rule: {rule}")
    events = [(e.time, e.kind, (e.k, e.j, e.n, e.v)) for e, _ in steps]
    found = [(list(response.event[3]), facts(response)["causes"]) for response in outputs(compiled, events, UNTIL)]
    topics = {(*compiled.program.sources, 0): native(events)}
    cluster = Cluster(compiled.program, topics, START + UNTIL * SECOND, 2, seed, crashes=0.05, restless=True).run()
    restored = sorted(cluster.responses, key=lambda response: response.order)
    assert [(list(response.event[3]), facts(response)["causes"]) for response in restored] == found
    return found


def holds(tests, operands):
    try:
        return all(
            eval(test, {}, operands) and None not in (operands[n].v for n in operands if f"{n}.v" in test)
            for test in tests
        )
    except TypeError:
        return False


@pytest.mark.parametrize("seed", seeds(40))
def test_a_join_finds_each_combination_once_and_in_order(seed):
    random, correlation = Random(seed), ["Linked", "Linked", "Plain"][seed % 3]
    operands = {name: random.choice("AB") for name in random.choice(["ab", "ab", "abc"])}
    tests = [random.choice(TESTS).format(*random.sample(list(operands), 2)) for _ in range(random.randint(1, 2))]
    span, opens = random.choice([5, 20, 60]), random.choice([None, 4])
    steps = list(sessions(random, correlation, 36))
    gate = "open: {event: A, when: v == 4}, " if opens else ""
    found = (
        f"found: {{events: {operands}, within: {span}s, when: {' and '.join(tests)}{', after: open' * bool(opens)}}}"
    )
    signal = f"out: {{after: found, signal: {{found: '=[{', '.join(f'found.{name}.n' for name in operands)}]'}}}}"
    rule = f"{{pattern: {{correlation: {correlation}, nodes: {{{gate}{found}, {signal}}}}}, then: [{{emit: Out}}]}}"
    expected = set()
    for _, session in steps:
        if not opens or any(e.kind == "A" and e.v == opens for e in session):
            for events in product(*([e for e in session if e.kind == kind] for kind in operands.values())):
                times = [e.time for e in events]
                if (
                    len(set(events)) == len(events)
                    and max(times) - min(times) <= span
                    and holds(tests, dict(zip(operands, events, strict=True)))
                ):
                    expected.add(tuple(e.n for e in events))
    assert sorted(tuple(numbers) for numbers, _ in responses(rule, steps, seed)) == sorted(expected)


AGGREGATES = {
    "count(A.v{})": len,
    "sum(A.v{})": sum,
    "max(A.v{})": lambda values: max(values, default=None),
    "first(A.v{})": lambda values: values[0] if values else None,
    "count_distinct(A.v{})": lambda values: len(set(values)),
    "len(collect(A.v{}))": lambda values: len(values) or None,
    "collect(A.v{})[-2]": lambda values: values[-2] if len(values) > 1 else None,
    "if 3 in collect(A.v{}) then 1 else 0": lambda values: int(3 in values),
}


@pytest.mark.parametrize("seed", seeds(48))
def test_an_aggregate_names_the_events_that_it_counted(seed):
    random, correlation = Random(seed), ["Linked", "Linked", "Plain"][seed % 3]
    written, compute = list(AGGREGATES.items())[seed % len(AGGREGATES)]
    span, where = random.choice([None, 8, 25]), random.choice(["", " where n % 3 > 0", " where k == cause.k"])
    aggregate = written.format(where + (f" within {span}s" if span else ""))
    rule = f"{{event: B, correlation: {correlation}, then: [{{emit: Out, with: {{found: '=[{aggregate}]'}}}}]}}"
    steps, expected = list(sessions(random, correlation, 70)), []
    for event, session in (step for step in steps if step[0].kind == "B"):
        counted = [e for e in session if e.kind == "A" and e.v is not None and event.time - e.time <= (span or UNTIL)]
        counted = [e for e in counted if not where or (e.n % 3 if "%" in where else e.k == event.k)]
        expected.append(([compute([e.v for e in counted])], [f"e{e.n}" for e in (*counted, event)]))
    assert responses(rule, steps, seed) == expected


def test_an_equality_does_not_hide_a_condition_that_fails():
    huge = 'len(lpad("", 20000000 * a.v, "x")) > 0'
    found = f"{{events: {{a: A, b: B}}, within: 1h, when: '{huge} and a.n == b.n'}}"
    nodes = f"found: {found}, out: {{after: found, signal: {{}}}}"
    rule = f"{{pattern: {{correlation: Plain, nodes: {{{nodes}}}}}, then: [{{emit: Out, with: {{found: []}}}}]}}"
    events = [(0, "A", (0, 0, n, int(n == 2))) for n in range(5)] + [(1, "B", (0, 0, 9, 0))]
    assert [type(output) for output in outputs(compile_texts(yaml=f"{TYPES}rules:\n  rule: {rule}"), events, 2)] == [
        Failure
    ]
