"""Converts values between the form that `types.py` describes and plain data as JSON has it."""

import base64
import binascii
import math
import uuid
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from decimal import MAX_PREC, ROUND_HALF_EVEN, Context, Decimal, InvalidOperation
from functools import cache
from typing import Any, TypeAlias

from rejoinder.model import times
from rejoinder.model.problems import nearest
from rejoinder.model.time_spellings import AmbiguousDate, is_no_date, parse_datetime
from rejoinder.model.types import FIRST_ATTRIBUTE, Event, EventType, Type

Convert: TypeAlias = Callable[[Any], Any]
EXACT = Context(prec=MAX_PREC, rounding=ROUND_HALF_EVEN)
WHOLE_RANGES = {"int": range(-(2**31), 2**31), "long": range(-(2**63), 2**63)}
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_MOST_DIGITS = 1000
_OWN_KINDS: dict[type, tuple[str, ...]] = {
    bool: ("boolean",),
    int: ("int", "long"),
    float: ("float", "double"),
    Decimal: ("float", "double"),  # JSON's fractions are parsed exactly
    str: ("string",),
}


class BadValue(ValueError):
    """A value that does not fit its type. `path` leads to it from the outermost record."""

    def __init__(self, cause: str, path: str = "") -> None:
        super().__init__(f"`{path.lstrip('.')}`: {cause}" if path else cause)
        self.cause = cause
        self.path = path

    def inside(self, step: str) -> "BadValue":
        return BadValue(self.cause, step + self.path)


def _unfit(value: Any, expected: str) -> BadValue:
    if value is None or isinstance(value, bool | dict | list):
        shown = {type(None): "null", dict: "an object", list: "a list"}.get(type(value)) or str(value).lower()
    else:
        shown = repr(value[:61]) if isinstance(value, str | bytes) else str(value)
    return BadValue(f"expected {expected}, found {shown[:60]}{'…' if shown[60:] else ''}")


def read(kind: Type, value: Any) -> Any:
    """Checks plain data against a type and converts it. Raises BadValue."""
    if kind.respell:
        value = kind.respell(value)
    if value is None:
        if kind.optional:
            return None
        raise _unfit(None, str(kind))
    if type(value) is dict and kind.optional and kind.is_scalar and len(value) == 1 and branch_name(kind) in value:
        value = value[branch_name(kind)]  # Avro's tools write an optional value as {"string": "a"}
    try:
        return _READERS[kind.kind](kind, value)
    except BadValue:
        raise
    except ArithmeticError:
        raise BadValue(f"the number overflows {kind.required()}") from None
    except ValueError as error:
        raise BadValue(str(error)) from None


def read_attributes(kind: EventType, data: Mapping[str, Any]) -> list[Any]:
    """The attributes in the type's order, with defaults filled in. Fields that the type lacks are ignored."""
    values = []
    for name, attribute in kind.attributes.items():
        if name in data:
            values.append(_read_inside(attribute.type, data[name], "." + name))
        elif attribute.required:
            raise BadValue(f"missing, and {kind.name} requires it", name)
        else:
            values.append(attribute.default)
    return values


def _read_inside(kind: Type, value: Any, step: str) -> Any:
    try:
        return read(kind, value)
    except BadValue as error:
        raise error.inside(step) from None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal)


def _null(kind: Type, value: Any) -> None:
    raise _unfit(value, "null")


def _boolean(kind: Type, value: Any) -> bool:
    if not isinstance(value, bool):
        raise _unfit(value, "true or false")
    return value


def _whole(kind: Type, value: Any) -> int:
    if not _is_number(value) or (type(value) is not int and not (math.isfinite(value) and value == int(value))):
        raise _unfit(value, "a whole number")
    if int(value) not in WHOLE_RANGES[kind.kind]:
        raise BadValue(f"the number overflows {kind.kind}")
    return int(value)


def _real(kind: Type, value: Any) -> float | None:
    """NaN and the infinities cannot be compared or written as JSON, so they count as null."""
    if not _is_number(value):
        raise _unfit(value, "a number")
    if math.isfinite(value):
        return float(value)
    if not kind.optional:
        raise _unfit(value, "a finite number")
    return None


def _decimal(kind: Type, value: Any) -> Decimal:
    try:
        number = Decimal(str(value)) if _is_number(value) or isinstance(value, str) else None
    except InvalidOperation:
        number = None
    if number is None or not number.is_finite():
        raise _unfit(value, "a decimal number")
    if abs(number.adjusted()) > _MOST_DIGITS or len(number.as_tuple().digits) > _MOST_DIGITS:
        raise BadValue(f"the number overflows {kind.required()}")
    fitted = fit_decimal(kind, number)
    if fitted != number:
        raise BadValue(f"{number} has more than {kind.scale} decimal places")
    return fitted


def fit_decimal(kind: Type, number: Decimal) -> Decimal:
    """Rounds half to even at the type's scale."""
    if not kind.precision:
        return number
    fitted = EXACT.plus(EXACT.quantize(number, Decimal(1).scaleb(-kind.scale)))
    if fitted and fitted.adjusted() >= kind.precision - kind.scale:
        raise BadValue(f"the number overflows {kind.required()}")
    return fitted


def _string(kind: Type, value: Any) -> str:
    if not isinstance(value, str):
        raise _unfit(value, "text")
    if kind.symbols and value not in kind.symbols:
        raise BadValue(f"{value[:60]!r} is not a symbol of the enum; {nearest(value[:60], kind.symbols)}")
    if kind.uuid:
        try:
            return str(uuid.UUID(value))
        except ValueError:
            raise _unfit(value, "a UUID") from None
    if not value.isascii():
        try:
            value.encode()
        except UnicodeError:  # a lone surrogate, which could not be stored
            raise _unfit(value, "text in UTF-8") from None
    return str(value)


def _bytes(kind: Type, value: Any) -> bytes:
    try:
        data = value if isinstance(value, bytes) else base64.b64decode(value, validate=True)
    except (binascii.Error, TypeError, ValueError):
        raise _unfit(value, "bytes in base64") from None
    if kind.size is not None and len(data) != kind.size:
        raise BadValue(f"expected {kind.size} bytes, found {len(data)}")
    return data


def _timestamp(kind: Type, value: Any) -> int | None:
    if isinstance(value, str):
        return None if kind.optional and is_no_date(value) else times.parse_time(value)
    if isinstance(value, datetime):
        return times.from_datetime(value)
    if not _is_number(value):
        raise _unfit(value, "a time")
    if moment := times.compact_moment(value):
        return times.from_datetime(moment)
    try:
        return times.time_from_number(value) if value else 0  # zero is the same in every unit
    except ValueError:
        raise BadValue(times.unit_needed(value)) from None


def _duration(kind: Type, value: Any) -> int:
    if isinstance(value, str):
        return times.parse_duration(value)
    if isinstance(value, timedelta):
        value = Decimal(value // times.MICROSECOND) / times.SECOND
    if not _is_number(value) or not abs(float(value)) <= times.LONGEST / times.SECOND:
        raise _unfit(value, "a duration")
    return round(Decimal(str(value)) * times.SECOND)


def _date(kind: Type, value: Any) -> int | None:
    """A whole number counts days since 1970, as Avro and Kafka Connect have it. One of eight digits is the date."""
    if type(value) is int and 0 < value + _EPOCH_DAY <= date.max.toordinal():
        return value
    if kind.optional and is_no_date(value):
        return None
    is_written = isinstance(value, str) or (type(value) is int and 10**7 <= value < 10**8)
    try:
        day = parse_datetime(str(value)).date() if is_written else value
    except AmbiguousDate:
        raise BadValue(f"{value[:60]!r} could be day-first or month-first; write the year first") from None
    except ValueError:
        day = None
    if type(day) is not date:
        raise _unfit(value, "a date such as 2026-03-01")
    return day.toordinal() - _EPOCH_DAY


def _list(kind: Type, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise _unfit(value, "a list")
    return [_read_inside(kind.item, item, f"[{index}]") for index, item in enumerate(value)]


def _map(kind: Type, value: Any) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise _unfit(value, "a map")
    return {read_key(kind.members[0], k): _read_inside(kind.item, v, f"[{k!r:.40}]") for k, v in value.items()}


def read_key(kind: Type, key: Any) -> Any:
    """Reads a map's key, which JSON and Avro hold as text whatever its type."""
    if isinstance(key, str) and kind.kind == "boolean":
        key = {"true": True, "false": False}.get(key, key)
    elif isinstance(key, str) and (kind.is_number or kind.kind == "duration"):
        try:
            key = Decimal(key)
        except InvalidOperation:
            raise _unfit(key, f"a key of type {kind}") from None
    return read(kind, key)


def _record(kind: Type, value: Any) -> dict[str, Any]:
    assert kind.record
    if not isinstance(value, dict):
        raise _unfit(value, f"a {kind.record.name} record")
    return dict(zip(kind.record.attributes, read_attributes(kind.record, value), strict=True))


def branch_name(branch: Type) -> str:
    return branch.record.full_name if branch.record else str((branch.avro or {}).get("name", branch.kind))


def _distance(branch: Type, value: Any) -> int:
    """Orders a union's branches: a value's own kind first, and records by how many names differ."""
    if branch.record and isinstance(value, dict):
        return len(value.keys() - branch.record.attributes.keys())
    return 0 if branch.kind in _OWN_KINDS.get(type(value), ()) else 1


def _union(kind: Type, value: Any) -> list[Any]:
    """Takes the branch that `{"name": value}` names, else the first that fits, a value's own kind first."""
    branches = list(enumerate(kind.members))
    if isinstance(value, dict) and len(value) == 1:
        for index, branch in branches:
            if branch_name(branch) in value:
                return [index, read(branch, value[branch_name(branch)])]
    for index, branch in sorted(branches, key=lambda pair: _distance(pair[1], value)):
        try:
            return [index, read(branch, value)]
        except BadValue:
            continue
    raise _unfit(value, " or ".join(map(str, kind.members)))


_READERS: dict[str, Callable[[Type, Any], Any]] = {
    "null": _null,
    "boolean": _boolean,
    "int": _whole,
    "long": _whole,
    "float": _real,
    "double": _real,
    "decimal": _decimal,
    "string": _string,
    "bytes": _bytes,
    "timestamp": _timestamp,
    "duration": _duration,
    "date": _date,
    "list": _list,
    "map": _map,
    "record": _record,
    "union": _union,
}

_SCALAR_WRITERS: dict[str, Convert] = {
    "decimal": lambda value: format(value, "f"),
    "bytes": lambda value: base64.b64encode(value).decode(),
    "timestamp": times.format_time,
    "duration": lambda value: value / times.SECOND if value % times.SECOND else value // times.SECOND,
    "date": lambda value: date.fromordinal(value + _EPOCH_DAY).isoformat(),
}


def write(kind: Type, value: Any) -> Any:
    """Plain data for a value: what `read` takes back."""
    if value is None:
        return None
    if kind.record:
        return {name: write(a.type, value[name]) for name, a in kind.record.attributes.items()}
    if kind.kind == "list":
        return [write(kind.item, item) for item in value]
    if kind.kind == "map":
        return {write_key(kind.members[0], key): write(kind.item, item) for key, item in value.items()}
    if kind.kind == "union":
        return _write_union(kind, value)
    return _SCALAR_WRITERS[kind.kind](value) if kind.kind in _SCALAR_WRITERS else value


def write_key(kind: Type, key: Any) -> str:
    return str(key).lower() if kind.kind == "boolean" else str(write(kind, key))


def _write_union(kind: Type, value: list[Any]) -> Any:
    """Names the branch only where the bare value would be read as another."""
    branch = kind.members[value[0]]
    plain = write(branch, value[1])
    try:
        is_clear = _union(kind, plain)[0] == value[0]
    except BadValue:
        is_clear = False
    return plain if is_clear else {branch_name(branch): plain}


@cache
def attributes_writer(kind: EventType) -> Callable[[Event], dict[str, Any]]:
    """A function from an event of the type to its attributes as plain data."""
    names = tuple(kind.attributes)
    converted = [
        (n, a.type) for n, a in kind.attributes.items() if a.type.kind in _SCALAR_WRITERS or not a.type.is_scalar
    ]

    def write_attributes(event: Event) -> dict[str, Any]:
        data = dict(zip(names, event[FIRST_ATTRIBUTE:]))  # noqa: B905 - a keyword would double the cost
        for name, attribute_type in converted:
            data[name] = write(attribute_type, data[name])
        return data

    return write_attributes
