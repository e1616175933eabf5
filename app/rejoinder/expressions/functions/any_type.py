"""The functions that choose among values of any type."""

from collections.abc import Callable

from rejoinder.expressions import operations
from rejoinder.expressions.calls import Call, ordered
from rejoinder.expressions.conversions import unify
from rejoinder.expressions.functions.table import generic
from rejoinder.expressions.operations import binary
from rejoinder.expressions.tree import Expr, apply, const, each, operation
from rejoinder.model.types import BOOLEAN, LONG, list_of


@generic("least greatest", 2, 100)
def _extreme(call: Call) -> Expr:
    parts, kind = unify(call.arguments, call.place, f"`{call.name}` cannot mix")
    return apply(min if call.name == "least" else max, ordered(call.name, kind, call.place), *parts)


@generic("coalesce ifnull nvl", 2, 100)
def _coalesce(call: Call) -> Expr:
    parts, kind = unify(call.arguments, call.place, f"`{call.name}` cannot mix")
    return Expr("coalesce", kind.required().or_null(all(part.type.optional for part in parts)), tuple(parts))


@generic("nullif", 2, 2)
def _nullif(call: Call) -> Expr:
    given, unwanted = call.arguments
    kind = given.type.or_null()
    return once(
        given,
        "nullif",
        lambda value: Expr("if", kind, (binary("==", value, unwanted, call.place), const(None, kind), value)),
    )


def once(given: Expr, identity: object, use: Callable[[Expr], Expr]) -> Expr:
    """A computed value is read through a variable, or nested calls would double in size at each level."""
    if not given.args:
        return use(given)
    variable = Expr("local", given.type, value=identity)
    used = use(variable)
    return operation(
        "item", used.type, each(variable, used, Expr("list", list_of(given.type), (given,))), const(0, LONG)
    )


@generic("if iif", 3, 3)
def _if(call: Call) -> Expr:
    test = Expr("coalesce", BOOLEAN, (operations.condition(call.first, call.place), const(False, BOOLEAN)))
    values, kind = unify(call.arguments[1:], call.place, f"`{call.name}` cannot mix")
    return Expr("if", kind, (test, *values))
