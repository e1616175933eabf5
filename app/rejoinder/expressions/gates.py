"""A gate is what an event must pass to concern an operator at all. It reads only the event, so its sender can test it.

It is a tuple of alternatives, each a tuple of tests that must all hold. None in its place lets every event through.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias

from rejoinder.expressions.code import Unit
from rejoinder.expressions.emitter import Emitter, event_reader
from rejoinder.expressions.operations import EQUALS, MEMBER
from rejoinder.expressions.tree import Binder, Expr, conjuncts
from rejoinder.model.types import EventType
from rejoinder.planner.dispatch import FEW

Gate: TypeAlias = tuple[tuple[Expr, ...], ...]

MOST_ALTERNATIVES = 64  # beyond that a gate would cost what it saves
_NEVER_FAIL = {"not {0}", "{0}[{1}]", "{0}.get({1})", MEMBER, str.startswith, str.endswith, str.lower, str.upper, len}
_NEVER_FAIL |= {f"{{0}} {symbol} {{1}}" for symbol in ("==", "!=", "<", "<=", ">", ">=")}


def tests_of(condition: Expr, event: Binder) -> tuple[Expr, ...]:
    """The parts of a condition that read only the event. None follows one that can fail: its dead letter must come."""
    tests = []
    for test in conjuncts(condition):
        parts = list(test.walk())
        if not all(map(never_fails, parts)):
            break
        is_own = all(binder is event for binder, _ in test.fields())
        if is_own and test.fields() and not any(part.op in ("now", "object") for part in parts):
            tests.append(test)
    return tuple(tests)


def never_fails(expr: Expr) -> bool:
    if expr.op in ("python", "apply"):
        return expr.value in _NEVER_FAIL
    return expr.op in ("const", "field", "now", "object", "and", "or", "is_null")


def any_of(gates: Iterable[Gate | None]) -> Gate | None:
    alternatives: list[tuple[Expr, ...]] = []
    for gate in gates:
        if gate is None or not all(gate):
            return None
        alternatives += gate
    return tuple(alternatives)


def source_of(gate: Gate | None, unit: Unit, kind: EventType) -> str | None:
    """Python that tests the variable `event`, or None if there is nothing to test. Many equalities become a look-up."""
    if gate is None:
        return None
    values: dict[Any, set[Any]] = defaultdict(set)  # by the path of a field
    others = []
    for tests in gate:
        if len(gate) > FEW and (found := next(filter(None, map(_equality, tests)), None)):
            values[found[0]].update(found[1])
        else:
            others.append(tests)
    if len(others) > MOST_ALTERNATIVES:
        return None
    read = event_reader("event", kind)
    emitter = Emitter(unit, {binder: read for tests in others for test in tests for binder, _ in test.fields()})
    sources = [f"{read(path)} in {unit.constant(frozenset(allowed), 'values')}" for path, allowed in values.items()]
    return " or ".join([*sources, *(" and ".join(map(emitter.holds, tests)) for tests in others)]) or "False"


def _equality(test: Expr) -> tuple[Any, Iterable[Any]] | None:
    if test.op != "python" or test.value not in (EQUALS, MEMBER):
        return None
    read, other = test.args[::-1] if test.value == EQUALS and test.args[0].op == "const" else test.args
    if read.op != "field" or not read.type.is_scalar or other.op != "const":
        return None
    if test.value == EQUALS:
        return read.value[1], [other.value]
    return (read.value[1], other.value) if isinstance(other.value, list | dict) else None
