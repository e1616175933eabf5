"""The functions of all notations, one entry each. What has no answer gives null rather than raising."""

import ipaddress
import math
import re
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any

from rejoinder.expressions import primitives
from rejoinder.expressions.aggregates.table import AGGREGATES, fold
from rejoinder.expressions.calls import Call, FunctionTable, ordered, widened
from rejoinder.expressions.conversions import as_text, convert, describe, unify
from rejoinder.expressions.operations import binary
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply, const, each, operation
from rejoinder.kernel.failures import MOST_SIZE, too_large
from rejoinder.model import times
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import BOOLEAN, DOUBLE, DURATION, LONG, STRING, TIMESTAMP, Type, list_of
from rejoinder.model.values import EXACT
from rejoinder.model.zones import find_zone

FUNCTIONS = FunctionTable()
typed, generic = FUNCTIONS.typed, FUNCTIONS.generic
_EARTH_RADIUS_KM = 6371.0088

# Numbers

typed("sqrt", DOUBLE, gives=DOUBLE.or_null())(or_null(math.sqrt))
typed("power", DOUBLE, DOUBLE, gives=DOUBLE.or_null())(or_null(math.pow))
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


def _rounded(number: float | Decimal, digits: int) -> Decimal:
    exact = Decimal(repr(number)) if isinstance(number, float) else Decimal(number)
    return exact.quantize(Decimal(1).scaleb(-max(-400, min(digits, 400))), ROUND_HALF_UP, EXACT)


@typed("distance_km", DOUBLE, DOUBLE, DOUBLE, DOUBLE, gives=DOUBLE.or_null())
@or_null
def distance_km(latitude: float, longitude: float, other_latitude: float, other_longitude: float) -> float:
    a, b, across = math.radians(latitude), math.radians(other_latitude), math.radians(other_longitude - longitude)
    haversine = math.sin((b - a) / 2) ** 2 + math.cos(a) * math.cos(b) * math.sin(across / 2) ** 2
    return 2 * _EARTH_RADIUS_KM * math.asin(min(1.0, math.sqrt(haversine)))


# Texts

typed("lower", STRING, gives=STRING)(str.lower)
typed("upper", STRING, gives=STRING)(str.upper)
typed("trim", STRING, gives=STRING)(str.strip)
typed("starts_with", STRING, STRING, gives=BOOLEAN)(str.startswith)
typed("ends_with", STRING, STRING, gives=BOOLEAN)(str.endswith)
generic("contains", 2, 2)(lambda call: binary("in", call.arguments[1], call.first, call.place))
generic("concat", 1, MOST_SIZE)(lambda call: _concatenation(call.arguments, call.place))


def _concatenation(parts: list[Expr], place: Place) -> Expr:
    """By halves, since a long chain would nest deeper than Python allows."""
    if len(parts) == 1:
        return as_text(parts[0])
    half = len(parts) // 2
    return binary("+", _concatenation(parts[:half], place), _concatenation(parts[half:], place), place)


@generic("len length char_length")
def _len(call: Call) -> Expr:
    if call.first.type.kind not in ("string", "bytes", "list", "map"):
        raise call.refusal()
    return apply(len, LONG, call.first)


@typed("substring substr", STRING, LONG, LONG, gives=STRING.or_null(), spare=1)
def substring(text: str, start: int, length: int | None = None) -> str | None:
    """The first character is number 1."""
    if length is not None and length < 0:
        return None
    return text[max(start - 1, 0) : None if length is None else max(start - 1 + length, 0)]


@typed("split", STRING, STRING, gives=list_of(STRING))
def split(text: str, separator: str) -> list[str]:
    return text.split(separator) if separator else list(text)


@typed("replace", STRING, STRING, STRING, gives=STRING)
def replaced(text: str, old: str, new: str) -> str:
    if len(text) * (len(new) + 1) > MOST_SIZE and len(text) + text.count(old) * (len(new) - len(old)) > MOST_SIZE:
        raise too_large()
    return text.replace(old, new)


@lru_cache(maxsize=1024)
def _regular_expression(text: str) -> Any:
    """RE2 matches in linear time. Raises ValueError."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else error) from None


@typed("matches", STRING, STRING, gives=BOOLEAN.or_null(), last=_regular_expression)
@or_null
def matches(text: str, expression: str) -> bool:
    return _regular_expression(expression).search(text) is not None


@generic("like", 2, 3)
def _like(call: Call) -> Expr:
    text, wanted, *given = call.converted(STRING, STRING, STRING)
    escape = given[0] if given else const("", STRING)
    is_fixed = call.try_out(escape, lambda character: _like_pattern("", character))
    is_valid = is_fixed and call.try_out(wanted, lambda pattern: _like_pattern(pattern, escape.value))
    return apply(like, BOOLEAN.or_null(not is_valid), text, wanted, escape)


@or_null
def like(text: str, wanted: str, escape: str) -> bool:
    return _like_pattern(wanted, escape).fullmatch(text) is not None


@lru_cache(maxsize=1024)
def _like_pattern(text: str, escape: str) -> Any:
    if len(escape) > 1:
        raise ValueError("the escape is one character")
    parts, characters = [], iter(text)
    for character in characters:
        if character in "%_" and character != escape:
            parts.append(".*" if character == "%" else ".")
        elif literal := next(characters, "") if character == escape else character:
            parts.append(f"\\x{{{ord(literal):x}}}")
        else:
            raise ValueError("it ends with its escape character")
    return _regular_expression("(?s)" + "".join(parts))


_network = lru_cache(maxsize=1024)(lambda text: ipaddress.ip_network(text, strict=False))


@typed("in_cidr", STRING, STRING, gives=BOOLEAN.or_null(), last=_network)
@or_null
def in_cidr(address: str, block: str) -> bool:
    return ipaddress.ip_address(address) in _network(block)


# Times

_zone = lru_cache(maxsize=1024)(find_zone)


def _local(time: int, zone: str) -> datetime:
    """Where the zone would move it out of the years 1 to 9999, it stays on the first or last instant."""
    moment = times.to_datetime(time)
    try:
        return moment.astimezone(_zone(zone))
    except OverflowError:
        return (datetime.min if time < 0 else datetime.max).replace(tzinfo=_zone(zone))


@typed("hour", TIMESTAMP, STRING, gives=LONG.or_null(), spare=1, last=_zone)
@or_null
def hour(time: int, zone: str = "UTC") -> int:
    return _local(time, zone).hour


@typed("weekday", TIMESTAMP, STRING, gives=LONG.or_null(), spare=1, last=_zone)
@or_null
def weekday(time: int, zone: str = "UTC") -> int:
    return _local(time, zone).isoweekday()


@typed("format_time", TIMESTAMP, STRING, STRING, gives=STRING.or_null(), spare=1, last=_zone)
@or_null
def format_time(time: int, layout: str, zone: str = "UTC") -> str:
    # The C library's %s would go by the host's zone, and its %Y has too few digits before the year 1000.
    moment = _local(time, zone)
    own = {"%s": str(time // times.SECOND), "%Y": f"{moment.year:04}", "%F": moment.date().isoformat()}
    return moment.strftime(re.sub("%.", lambda found: own.get(found[0], found[0]), layout))


@generic("seconds")
def _seconds(call: Call) -> Expr:
    [value] = call.converted(TIMESTAMP if _is_time(call.first.type) else DURATION)
    return operation("/", DOUBLE, value, const(times.SECOND, DURATION))


def _is_time(kind: Type) -> bool:
    return kind.kind in ("timestamp", "date")


# Conversions


@or_null
def to_whole(value: str | float) -> int:
    return int(float(value) if isinstance(value, str) and not value.strip().lstrip("+-").isdecimal() else value)


@or_null
def to_double(value: str | float) -> float | None:
    return float(value) if math.isfinite(float(value)) else None


@or_null
def to_timestamp(value: str | float) -> int:
    if isinstance(value, str):
        return times.parse_time(value)
    try:
        return times.time_from_number(value)
    except ValueError:
        return times.time_from_number(value, "s")


generic("string")(lambda call: as_text(call.first))
generic("int")(lambda call: apply(to_whole, LONG.or_null(), _convertible(call)))
generic("double")(lambda call: apply(to_double, DOUBLE.or_null(), _convertible(call)))


@generic("timestamp")
def _timestamp(call: Call) -> Expr:
    if _is_time(call.first.type):
        return convert(call.first, TIMESTAMP, call.place)
    return apply(to_timestamp, TIMESTAMP.or_null(), _convertible(call))


def _convertible(call: Call) -> Expr:
    kind = call.first.type
    if not kind.is_number and kind.kind not in ("string", "boolean", "union"):
        raise call.refusal()
    return as_text(call.first) if kind.kind == "union" else call.first


# Values of any type


@generic("least greatest", 2, 100)
def _extreme(call: Call) -> Expr:
    parts, kind = unify(call.arguments, call.place, f"`{call.name}` cannot mix")
    return apply(min if call.name == "least" else max, ordered(call.name, kind, call.place), *parts)


@generic("coalesce ifnull", 2, 100)
def _coalesce(call: Call) -> Expr:
    parts, kind = unify(call.arguments, call.place, f"`{call.name}` cannot mix")
    return Expr("coalesce", kind.required().or_null(all(part.type.optional for part in parts)), tuple(parts))


@generic("nullif", 2, 2)
def _nullif(call: Call) -> Expr:
    given, unwanted = call.arguments
    kind = given.type.or_null()
    # A computed value is read twice through a variable, or nested calls would double in size at each level.
    value = Expr("local", given.type, value="nullif") if given.args else given
    chosen = Expr("if", kind, (binary("==", value, unwanted, call.place), const(None, kind), value))
    if value is given:
        return chosen
    return operation("item", kind, each(value, chosen, Expr("list", list_of(given.type), (given,))), const(0, LONG))


# Lists


@generic("distinct")
def _distinct(call: Call) -> Expr:
    if call.first.type.kind != "list":
        raise call.refusal()
    return apply(primitives.distinct, call.first.type, call.first)


@generic("any all")
def _quantifier(call: Call) -> Expr:
    item = _item_of_list(call)
    if item.kind not in ("boolean", "null"):
        raise Mistake(f"`{call.name}` needs conditions, but these are {describe(item)}", call.place)
    return apply(any_in if call.name == "any" else all_in, BOOLEAN.or_null(item.optional), call.first)


def any_in(conditions: list[bool | None]) -> bool | None:
    return primitives.any_of(*conditions)


def all_in(conditions: list[bool | None]) -> bool | None:
    return primitives.all_of(*conditions)


@generic(" ".join(AGGREGATES))
def _aggregate(call: Call) -> Expr:
    function, item = AGGREGATES[call.name], _item_of_list(call)
    result = function.gives(call.name, item, call.place)
    return apply(fold, result, const(function.name, STRING), const(item.kind, STRING), call.first)


def _item_of_list(call: Call) -> Type:
    kind = call.first.type
    if kind.kind != "list":
        hint = {"min": "`least` takes several values", "max": "`greatest` takes several values"}.get(call.name, "")
        raise Mistake(f"`{call.name}` needs a list or an event type, but this is {describe(kind)}", call.place, hint)
    return kind.item
