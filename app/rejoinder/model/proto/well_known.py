"""The messages that stand for one value, such as a time or a decimal."""

import json
import math
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from google.protobuf.json_format import ParseDict, ParseError

from rejoinder.model import times, types
from rejoinder.model.types import Type
from rejoinder.model.values import BadValue

UNSIGNED_LONG = Type("decimal", precision=20)  # half of its values would overflow a long
JSON_MESSAGES = frozenset(f"google.protobuf.{name}" for name in ("Struct", "Value", "ListValue"))
WRAPPERS = frozenset(
    f"google.protobuf.{name}Value"
    for name in ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
)
_NANOSECONDS = 10**9
_MOST_DIGITS = 1000


class WellKnown(NamedTuple):
    type: Type
    read: Callable[[Any], Any]  # gives the message as data that `values.read` takes, or raises BadValue
    write: Callable[[Any, Any], None]  # fills the message with a value as events hold it


def _read_timestamp(message: Any) -> datetime:
    time = message.seconds * times.SECOND + message.nanos // 1000
    if not (0 <= message.nanos < _NANOSECONDS and times.FIRST <= time <= times.LAST):
        raise BadValue("the time is outside the years 1 to 9999, or its `nanos` are not a part of a second")
    return times.to_datetime(time)


def _write_timestamp(message: Any, time: int) -> None:
    message.seconds, message.nanos = divmod(time * 1000, _NANOSECONDS)


def _read_duration(message: Any) -> timedelta:
    if abs(message.seconds) > times.LONGEST // times.SECOND or abs(message.nanos) >= _NANOSECONDS:
        raise BadValue("the duration is longer than 10,000 years, or its `nanos` are not a part of a second")
    return timedelta(seconds=message.seconds, microseconds=round(message.nanos / 1000))


def _write_duration(message: Any, duration: int) -> None:
    sign = -1 if duration < 0 else 1
    message.seconds, message.nanos = (sign * part for part in divmod(abs(duration) * 1000, _NANOSECONDS))


def _read_date(message: Any) -> date | None:
    parts = message.year, message.month, message.day
    try:
        return date(*parts) if any(parts) else None
    except ValueError:
        raise BadValue("{:04}-{:02}-{:02} is not a whole date".format(*parts)) from None


def _write_date(message: Any, days: int) -> None:
    day = times.to_datetime(days * times.DAY)
    message.year, message.month, message.day = day.year, day.month, day.day


def _read_time_of_day(message: Any) -> timedelta:
    seconds = (message.hours * 60 + message.minutes) * 60 + message.seconds
    return timedelta(seconds=seconds, microseconds=message.nanos // 1000)


def _write_time_of_day(message: Any, duration: int) -> None:
    if not 0 <= duration <= times.DAY:
        raise BadValue(f"{times.format_duration(duration)} is not a time of day")
    seconds, message.nanos = divmod(duration * 1000, _NANOSECONDS)
    minutes, message.seconds = divmod(seconds, 60)
    message.hours, message.minutes = divmod(minutes, 60)


def _read_decimal_text(message: Any) -> Decimal:
    try:
        number = Decimal(message.value or 0)
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or abs(number.adjusted()) > _MOST_DIGITS:
        raise BadValue(f"expected a decimal number, found {message.value[:60]!r}")
    return number


def _write_decimal_text(message: Any, number: Decimal) -> None:
    message.value = format(number, "f")


def _read_scaled_decimal(message: Any) -> Decimal:
    if abs(message.scale) > _MOST_DIGITS or len(message.value) > _MOST_DIGITS // 2:
        raise BadValue("the number overflows decimal")
    return Decimal(f"{int.from_bytes(message.value, signed=True)}E{-message.scale}")


def _write_scaled_decimal(message: Any, number: Decimal) -> None:
    sign, digits, exponent = number.as_tuple()
    unscaled = int(Decimal((sign, digits, 0)))
    message.value = unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True)
    message.precision, message.scale = len(digits), -int(exponent)


def _write_paths(message: Any, paths: list[str]) -> None:
    message.paths.extend(paths)


def as_json(message: Any) -> Any:
    """What a Struct, a ListValue or a Value holds."""
    name = message.DESCRIPTOR.name
    if name == "Struct":
        return {key: as_json(message.fields[key]) for key in sorted(message.fields)}
    if name == "ListValue":
        return [as_json(item) for item in message.values]
    choice = message.WhichOneof("kind")
    if choice in (None, "null_value"):
        return None
    value = getattr(message, choice)
    if choice == "number_value":
        return int(value) if value.is_integer() and abs(value) <= 2**53 else value if math.isfinite(value) else None
    return as_json(value) if choice in ("struct_value", "list_value") else value


def _read_json(message: Any) -> str:
    return json.dumps(as_json(message), ensure_ascii=False, separators=(",", ":"))


def fill_from_json(message: Any, value: Any) -> None:
    """From Protobuf's own spelling. Raises BadValue."""
    try:
        # The library takes no decimals, and fails in odd ways on text that is not UTF-8.
        plain = json.loads(json.dumps(value, default=float, ensure_ascii=False).encode())
        ParseDict(plain, message, descriptor_pool=message.DESCRIPTOR.file.pool)
    except (ParseError, ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise BadValue(f"this is not the JSON of a {message.DESCRIPTOR.full_name}: {error!s:.120}") from None


def _write_json(message: Any, text: str) -> None:
    try:
        fill_from_json(message, json.loads(text))
    except (ValueError, RecursionError):
        raise BadValue(f"expected the JSON text of a {message.DESCRIPTOR.name}, found {text[:60]!r}") from None


WELL_KNOWN = {
    "google.protobuf.Timestamp": WellKnown(types.TIMESTAMP, _read_timestamp, _write_timestamp),
    "google.protobuf.Duration": WellKnown(types.DURATION, _read_duration, _write_duration),
    "google.protobuf.FieldMask": WellKnown(types.list_of(types.STRING), lambda mask: list(mask.paths), _write_paths),
    "google.type.Date": WellKnown(types.DATE, _read_date, _write_date),
    "google.type.TimeOfDay": WellKnown(types.DURATION, _read_time_of_day, _write_time_of_day),
    "google.type.Decimal": WellKnown(types.DECIMAL, _read_decimal_text, _write_decimal_text),
    "confluent.type.Decimal": WellKnown(types.DECIMAL, _read_scaled_decimal, _write_scaled_decimal),
    **dict.fromkeys(JSON_MESSAGES, WellKnown(types.STRING, _read_json, _write_json)),
}
