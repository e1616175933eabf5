"""A gate is what an event must pass to concern an operator at all. It reads only the event, so its sender can test it.

It is a tuple of alternatives, each a tuple of tests that must all hold. None in its place lets every event through.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from rejoinder.expressions.operations import logical
from rejoinder.expressions.tree import COMPARISONS, Binder, Expr, Path, conjuncts, const, operation
from rejoinder.model.types import BOOLEAN, list_of

Gate: TypeAlias = tuple[tuple[Expr, ...], ...]

FEW = 4  # up to this many equalities, testing each is as quick as a look-up
MOST_ALTERNATIVES = 64  # beyond that a gate would cost what it saves
_SAFE_OPS = {*COMPARISONS, "const", "field", "now", "object", "and", "or", "not", "is_null", "in", "item", "get"}
_SAFE_FUNCTIONS = {str.startswith, str.endswith, str.lower, str.upper, len}


class Equality(NamedTuple):
    """A test that holds just if a field has one of these values."""

    field: Expr
    values: tuple[object, ...]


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
    return expr.value in _SAFE_FUNCTIONS if expr.op == "apply" else expr.op in _SAFE_OPS


def any_of(gates: Iterable[Gate | None]) -> Gate | None:
    alternatives: list[tuple[Expr, ...]] = []
    for gate in gates:
        if gate is None or not all(gate):
            return None
        alternatives += gate
    return tuple(alternatives)


def condition_of(gate: Gate | None) -> Expr | None:
    """What a sender tests, or None if it tests nothing. Many equalities become one look-up, which may let more pass."""
    if gate is None:
        return None
    equalities: dict[Path, list[Equality]] = {}
    others = []
    for tests in gate:
        if len(gate) > FEW and (found := next(filter(None, map(equality_in, tests)), None)):
            equalities.setdefault(found.field.value[1], []).append(found)
        else:
            others.append(logical("and", list(tests)))
    if len(others) > MOST_ALTERNATIVES:
        return None
    alternatives = [*map(_look_up, equalities.values()), *others]
    return logical("or", alternatives) if alternatives else const(False, BOOLEAN)


def _look_up(equalities: list[Equality]) -> Expr:
    field = equalities[0].field
    allowed = dict.fromkeys(value for equality in equalities for value in equality.values)
    return operation("in", BOOLEAN, field, const(allowed, list_of(field.type)))


def equality_in(test: Expr) -> Equality | None:
    if test.op not in ("==", "in"):
        return None
    field, other = test.args[::-1] if test.op == "==" and test.args[0].op == "const" else test.args
    if field.op != "field" or not field.type.is_scalar or other.op != "const":
        return None
    if test.op == "==":
        return Equality(field, (other.value,))
    return Equality(field, tuple(other.value)) if isinstance(other.value, list | dict) else None
