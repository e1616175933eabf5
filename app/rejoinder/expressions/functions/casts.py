"""The functions that make a value of another type."""

import math
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal

from rejoinder.expressions.calls import Call
from rejoinder.expressions.conversions import as_text, convert
from rejoinder.expressions.functions.clock import instant, is_time, zone_named
from rejoinder.expressions.functions.table import generic
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply, const
from rejoinder.model import times
from rejoinder.model.problems import Mistake
from rejoinder.model.types import BOOLEAN, DECIMAL, DOUBLE, LONG, STRING, TIMESTAMP
from rejoinder.model.values import EXACT


@or_null
def to_whole(value: str | float) -> int:
    return int(float(value) if isinstance(value, str) and not value.strip().lstrip("+-").isdecimal() else value)


@or_null
def to_double(value: str | float) -> float | None:
    return float(value) if math.isfinite(float(value)) else None


@or_null
def to_timestamp(value: str | float, zone: str = "UTC") -> int:
    if isinstance(value, str):
        return times.parse_time(value, zone_named(zone))
    try:
        return times.time_from_number(value)
    except ValueError:
        return times.time_from_number(value, "s")


generic("string")(lambda call: as_text(call.first))
generic("int")(lambda call: apply(to_whole, LONG.or_null(), _convertible(call)))
generic("double")(lambda call: apply(to_double, DOUBLE.or_null(), _convertible(call)))


@generic("timestamp")
def timestamp_of(call: Call) -> Expr:
    zone = [] if call.zone == "UTC" else [const(call.zone, STRING)]
    if call.first.type.kind == "date" and zone:
        return apply(midnight, TIMESTAMP.or_null(), call.first, *zone)
    if is_time(call.first.type):
        return convert(call.first, TIMESTAMP, call.place)
    return apply(to_timestamp, TIMESTAMP.or_null(), _convertible(call), *zone)


@or_null
def midnight(days: int, zone: str) -> int:
    return instant(times.to_datetime(days * times.DAY), zone)


_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
generic("boolean")(lambda call: apply(to_boolean, BOOLEAN.or_null(), _convertible(call)))


def to_boolean(value: str | float) -> bool | None:
    return _TRUTHS.get(value.strip().lower()) if isinstance(value, str) else bool(value)


@generic("decimal", 1, 3)
def _decimal(call: Call) -> Expr:
    sizes = [size.value if size.op == "const" else None for size in call.arguments[1:]]
    precision, scale, *_ = *(sizes or [10]), 0
    if type(precision) is not int or type(scale) is not int or not 0 <= scale <= precision <= 1000 or not precision:
        raise Mistake("a decimal has from 1 to 1,000 digits, and at most as many of them after the point", call.place)
    kind = replace(DECIMAL, precision=precision, scale=scale).or_null()
    given = call.first
    if given.op == "const" and given.type.kind == "double" and given.text:
        given = convert(given, DECIMAL, call.place)  # a literal has more digits than its double
    value = _convertible(replace(call, arguments=[given]))
    return apply(to_decimal, kind, value, const(precision, LONG), const(scale, LONG))


@or_null
def to_decimal(value: str | float | Decimal, precision: int, scale: int) -> Decimal | None:
    exact = Decimal(repr(value) if isinstance(value, float) else value)
    if not exact.is_finite() or (exact and exact.adjusted() >= precision - scale):
        return None
    rounded = EXACT.plus(exact.quantize(Decimal(1).scaleb(-scale), ROUND_HALF_UP, EXACT))
    return rounded if not rounded or rounded.adjusted() < precision - scale else None


def _convertible(call: Call) -> Expr:
    kind = call.first.type
    if kind.kind == "null":
        return call.first
    if not kind.is_number and kind.kind not in ("string", "boolean", "union"):
        raise call.refusal()
    return as_text(call.first) if kind.kind == "union" else call.first
