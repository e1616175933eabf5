"""The types and meaning of operators."""

from collections.abc import Iterable
from dataclasses import replace

from rejoinder.expressions import primitives
from rejoinder.expressions.conversions import adapt, as_text, convert, describe, narrow, unify
from rejoinder.expressions.tree import Expr, apply, const, operation
from rejoinder.model.problems import Mistake, Place, nearest
from rejoinder.model.types import BOOLEAN, DECIMAL, DOUBLE, DURATION, LONG, STRING, TIMESTAMP, Type, list_of

_EXACT = {"+": primitives.exact_add, "-": primitives.exact_subtract, "*": primitives.exact_multiply}
_SCALINGS = {"*": primitives.scale_duration, "/": primitives.divide_duration}
_TIMES = {
    ("timestamp", "-", "timestamp"): DURATION,
    ("timestamp", "+", "duration"): TIMESTAMP,
    ("timestamp", "-", "duration"): TIMESTAMP,
    ("duration", "+", "timestamp"): TIMESTAMP,
    ("duration", "+", "duration"): DURATION,
    ("duration", "-", "duration"): DURATION,
}


def condition(expr: Expr, place: Place) -> Expr:
    expr = adapt(expr, BOOLEAN, place)
    if expr.type.kind not in ("boolean", "null"):
        raise Mistake(f"a condition must be true or false, but this is {describe(expr.type)}", place)
    return expr.as_type(BOOLEAN)


def negation(expr: Expr) -> Expr:
    return operation("not", BOOLEAN, expr)


def is_null(expr: Expr) -> Expr:
    return Expr("is_null", BOOLEAN, (expr,))


def logical(word: str, operands: list[Expr]) -> Expr:
    return Expr(word, BOOLEAN.or_null(any(operand.type.optional for operand in operands)), tuple(operands))


def mapping(kind: Type, keys: Iterable[object], items: Iterable[Expr]) -> Expr:
    """A record or a map."""
    listed = Expr("list", list_of(STRING), tuple(items))
    return apply(primitives.record, kind.required(), const(tuple(keys), STRING), listed)


def negative(expr: Expr, place: Place) -> Expr:
    expr = adapt(expr, DOUBLE, place)
    if not expr.type.is_number and expr.type.kind != "duration":
        raise Mistake(f"{describe(expr.type)} cannot be negative", place)
    if expr.type.kind == "decimal":
        return apply(primitives.exact_negate, DECIMAL, expr)
    if expr.op == "const" and expr.value is not None:
        digits = expr.text and (expr.text[1:] if expr.text[0] == "-" else "-" + expr.text)
        return replace(const(-expr.value, expr.type), text=digits)
    return operation("negative", LONG if expr.type.is_whole else expr.type, expr)


def binary(symbol: str, left: Expr, right: Expr, place: Place) -> Expr:
    """`symbol` is one of `== != < <= > >= + - * / %`, or `in`. `x == null` is null here, as in SQL."""
    if symbol == "in":
        return _membership(left, right, place)
    if symbol in "+-*/%":
        return _arithmetic(symbol, left, right, place)
    if not (left.type.is_number and right.type.is_number and "decimal" not in (left.type.kind, right.type.kind)):
        _check_symbol(left, right, place)
        _check_symbol(right, left, place)
        (left, right), kind = unify([left, right], place, "cannot compare")
        if symbol not in ("==", "!=") and not kind.is_scalar:
            raise Mistake(f"{describe(kind)} has no order", place)
    return operation(symbol, BOOLEAN, left, right)


def _check_symbol(enum: Expr, other: Expr, place: Place) -> None:
    symbols, written = enum.type.symbols, other.value
    if symbols and other.op == "const" and isinstance(written, str) and written not in symbols:
        raise Mistake(f"`{written}` is not a symbol of this enum", place, nearest(written, symbols))


def _membership(value: Expr, within: Expr, place: Place) -> Expr:
    if within.op == "list" and within.args:
        (value, *items), _ = unify([value, *within.args], place, "cannot compare")
        within = replace(within, args=tuple(items))
    elif within.type.kind in ("list", "map", "string"):
        held = within.type.members[0] if within.type.members else within.type
        (value, _), kind = unify([value, Expr("unknown", held)], place, "cannot compare")
        if within.type.kind == "list":
            within = convert(within, replace(within.type, members=(kind,)), place)
    else:
        raise Mistake(f"`in` needs a list, a map or text, but this is {describe(within.type)}", place)
    known = _known_items(within)
    if known and value.type.is_scalar and None not in known:
        return operation("in", BOOLEAN, value, const(dict.fromkeys(known), within.type))
    if within.type.kind == "list" and within.type.item.optional:
        return apply(primitives.is_in, BOOLEAN.or_null(), value, within)
    return operation("in", BOOLEAN, value, within)


def _known_items(listed: Expr) -> list[object]:
    """Those of a list of constants; otherwise none."""
    if listed.op == "list" and all(item.op == "const" for item in listed.args):
        return [item.value for item in listed.args]
    return listed.value if listed.op == "const" and isinstance(listed.value, list) else []


def _arithmetic(symbol: str, left: Expr, right: Expr, place: Place) -> Expr:
    if symbol == "+" and "string" in (left.type.kind, right.type.kind):
        left, right = as_text(left), as_text(right)
        return apply(primitives.joined, left.type, left, right)
    if "null" in (left.type.kind, right.type.kind):
        return const(None, right.type if left.type.kind == "null" else left.type)
    left, right = (narrow(e, DOUBLE) or e if e.type.kind == "union" else e for e in (left, right))
    left, right = adapt(left, right.type, place), adapt(right, left.type, place)
    if left.type.is_number and right.type.is_number:
        return _numeric(symbol, left, right, place)
    if symbol == "+" and left.type.kind == right.type.kind == "list":
        (left, right), kind = unify([left, right], place, "cannot join")
        return apply(primitives.joined, kind, left, right)
    return _temporal(symbol, left, right, place)


def _temporal(symbol: str, left: Expr, right: Expr, place: Place) -> Expr:
    left, right = (convert(e, TIMESTAMP, place) if e.type.kind == "date" else e for e in (left, right))
    kinds = left.type.kind, symbol, right.type.kind
    if kinds in _TIMES:
        return operation(symbol, _TIMES[kinds], left, right)
    if symbol == "*" and left.type.is_number and right.type.kind == "duration":
        left, right = right, left
    if left.type.kind == "duration" and right.type.is_number and symbol in _SCALINGS:
        return apply(_SCALINGS[symbol], DURATION.or_null(), left, right)
    if kinds == ("duration", "/", "duration"):
        return apply(primitives.divide, DOUBLE.or_null(), left, right)
    if kinds == ("duration", "%", "duration"):
        return apply(primitives.remainder, DURATION.or_null(), left, right)
    hint = "a duration needs a unit, as in 10s" if {"timestamp", "duration"} & {*kinds} and symbol in "+-" else ""
    raise Mistake(f"`{symbol}` does not work on {describe(left.type)} and {describe(right.type)}", place, hint)


def _numeric(symbol: str, left: Expr, right: Expr, place: Place) -> Expr:
    may_count = symbol != "/" and all(side.type.is_whole or side.type.may_count for side in (left, right))
    (left, right), kind = unify([left, right], place, "cannot combine")
    kind = DECIMAL if kind.kind == "decimal" else LONG if kind.is_whole else replace(DOUBLE, may_count=may_count)
    if symbol == "%":
        return apply(primitives.remainder, kind.or_null(), left, right)
    if symbol == "/" and kind is DECIMAL:
        return apply(primitives.exact_divide, DECIMAL.or_null(), left, right)
    if symbol == "/" and not (right.op == "const" and right.value):
        return apply(primitives.divide, DOUBLE.or_null(), left, right)
    if kind is DECIMAL:
        return apply(_EXACT[symbol], DECIMAL, left, right)
    return operation(symbol, DOUBLE if symbol == "/" else kind, left, right)
