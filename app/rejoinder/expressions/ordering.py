"""Which comparisons an order can answer for many values at once."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from rejoinder.expressions import primitives
from rejoinder.expressions.tree import COMPARISONS, Expr
from rejoinder.model.types import Type

Picks: TypeAlias = Callable[[Expr], bool]  # whether a part of an expression is the value in question
_MONOTONE = (float, primitives.exact_add, primitives.exact_subtract, primitives.exact_multiply)


def is_ordered(kind: Type) -> bool:
    return kind.is_number or kind.kind in ("string", "timestamp", "duration")


def is_arithmetic(expr: Expr) -> bool:
    """Whether this one operation is a sum, product, quotient or conversion of numbers or times."""
    if expr.op == "apply":
        return expr.value in _MONOTONE or expr.value is primitives.divide
    return expr.op in ("+", "-", "*", "negative") and expr.type.kind != "string"


def signs_of(condition: Expr, picks: Picks) -> list[Expr] | None:
    """Comparisons through which alone the condition reads a value, and of which each changes at most once as that value
    grows. So if they are alike for two values, the condition is alike for all between. None if there are no such."""
    if not _reads(condition, picks) or (condition.op == "is_null" and picks(condition.args[0])):
        return []
    if condition.op in COMPARISONS and _through_one(condition, picks):
        return [replace(condition, op=op) for op in (("<", ">") if condition.op in ("==", "!=") else (condition.op,))]
    if picks(condition) or condition.op == "each":
        return None
    inner = [signs_of(part, picks) for part in condition.args]
    return None if None in inner else [sign for signs in inner for sign in signs or ()]


def _reads(expr: Expr, picks: Picks) -> bool:
    return any(map(picks, expr.walk()))


def _through_one(expr: Expr, picks: Picks) -> bool:
    reading = [part for part in expr.args if _reads(part, picks)]
    return len(reading) == 1 and _is_monotone(reading[0], picks)


def _is_monotone(expr: Expr, picks: Picks) -> bool:
    if picks(expr):
        return True
    if expr.op == "/" or (expr.op == "apply" and expr.value is primitives.divide):
        return not _reads(expr.args[1], picks) and _through_one(expr, picks)
    return is_arithmetic(expr) and _through_one(expr, picks)
