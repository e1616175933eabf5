"""Expressions whose value goes into an attribute."""

from rejoinder.expressions.fitting import always_fits, fit, missing
from rejoinder.expressions.tree import Expr, const
from rejoinder.kernel.failures import CannotDo
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import STRING, Type


def stored(expr: Expr, kind: Type, name: str, place: Place) -> Expr:
    """Takes what `convert` has brought to the type. Its code raises CannotDo if the value does not fit."""
    if expr.op == "const":
        try:
            return const(fit(expr.value, kind, name), kind)
        except CannotDo as why:
            raise Mistake(str(why), place) from None
    copied = expr.op == "field" and expr.value[0].event_type and expr.type.required() == kind.required()
    if not (copied or always_fits(kind)):
        return Expr("call", kind, (expr, const(kind, STRING), const(name, STRING)), fit)
    if kind.optional or not expr.type.optional:
        return expr
    return Expr("coalesce", kind, (expr, Expr("call", kind, (const(name, STRING),), missing)))
