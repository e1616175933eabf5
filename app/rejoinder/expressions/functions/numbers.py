"""The functions of numbers."""

import math
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal

from rejoinder.expressions.calls import Call, widened
from rejoinder.expressions.conversions import convert
from rejoinder.expressions.functions.table import generic, typed
from rejoinder.expressions.operations import binary
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply, const
from rejoinder.model.types import DOUBLE, LONG
from rejoinder.model.values import EXACT

_EARTH_RADIUS_KM = 6371.0088

typed("sqrt", DOUBLE, gives=DOUBLE.or_null())(or_null(math.sqrt))
typed("power pow", DOUBLE, DOUBLE, gives=DOUBLE.or_null())(or_null(math.pow))
typed("exp", DOUBLE, gives=DOUBLE.or_null())(or_null(math.exp))
typed("ln", DOUBLE, gives=DOUBLE.or_null())(or_null(math.log))
typed("log10", DOUBLE, gives=DOUBLE.or_null())(or_null(math.log10))
floor, ceil = or_null(math.floor), or_null(math.ceil)
generic("floor")(lambda call: apply(floor, LONG.or_null(), call.number()))
generic("ceil ceiling")(lambda call: apply(ceil, LONG.or_null(), call.number()))
generic("mod", 2, 2)(lambda call: binary("%", call.first, call.arguments[1], call.place))
exact_abs = EXACT.abs


@generic("abs")
def _abs(call: Call) -> Expr:
    value = call.first if call.first.type.kind == "duration" else call.number()
    return apply(exact_abs if value.type.kind == "decimal" else abs, widened(value.type), value)


@generic("round", 1, 2)
def _round(call: Call) -> Expr:
    number = call.number()
    if len(call.arguments) == 1:
        return apply(round_whole, LONG.or_null(), number)
    return apply(round_to, widened(number.type).or_null(), number, convert(call.arguments[1], LONG, call.place))


@or_null
def round_whole(number: float | Decimal) -> int:
    return int(_rounded(number, 0))


@or_null
def round_to(number: float | Decimal, digits: int) -> float | Decimal:
    return type(number)(_rounded(number, digits))


def _rounded(number: float | Decimal, digits: int, rounding: str = ROUND_HALF_UP) -> Decimal:
    exact = Decimal(repr(number)) if isinstance(number, float) else Decimal(number)
    return exact.quantize(Decimal(1).scaleb(-max(-400, min(digits, 400))), rounding, EXACT)


@typed("distance_km", DOUBLE, DOUBLE, DOUBLE, DOUBLE, gives=DOUBLE.or_null())
@or_null
def distance_km(latitude: float, longitude: float, other_latitude: float, other_longitude: float) -> float:
    a, b, across = math.radians(latitude), math.radians(other_latitude), math.radians(other_longitude - longitude)
    haversine = math.sin((b - a) / 2) ** 2 + math.cos(a) * math.cos(b) * math.sin(across / 2) ** 2
    return 2 * _EARTH_RADIUS_KM * math.asin(min(1.0, math.sqrt(haversine)))


typed("pi", gives=DOUBLE)(lambda: math.pi)
typed("e", gives=DOUBLE)(lambda: math.e)
typed("atan2", DOUBLE, DOUBLE, gives=DOUBLE)(math.atan2)
for _name in ("log2", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "degrees", "radians"):
    typed(_name, DOUBLE, gives=DOUBLE.or_null())(or_null(getattr(math, _name)))


@typed("log", DOUBLE, DOUBLE, gives=DOUBLE.or_null(), spare=1)
@or_null
def logarithm(first: float, second: float | None = None) -> float:
    """Of two arguments, the first is the base."""
    return math.log(first) if second is None else math.log(second) / math.log(first)


@generic("sign")
def _sign(call: Call) -> Expr:
    number = call.number()
    return apply(sign, widened(number.type), number)


def sign(number: float | Decimal) -> float | Decimal:
    return number if number != number else type(number)((number > 0) - (number < 0))


@generic("truncate trunc", 1, 2)
def _truncate(call: Call) -> Expr:
    number = call.number()
    digits = convert(call.arguments[1], LONG, call.place) if call.arguments[1:] else const(0, LONG)
    return apply(truncate, widened(number.type).or_null(), number, digits)


@or_null
def truncate(number: float | Decimal, digits: int) -> float | Decimal:
    return type(number)(_rounded(number, digits, ROUND_DOWN))
