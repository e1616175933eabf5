"""Avro's logical types: from the underlying number or bytes to a value and back."""

import struct
from datetime import date, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from rejoinder.model import times
from rejoinder.model.values import EXACT, BadValue

NANOSECONDS = {"millis": 10**6, "micros": 10**3, "nanos": 1}
_UNDERLYING = {
    "decimal": ("bytes", "fixed"),
    "big-decimal": ("bytes",),
    "uuid": ("string", "fixed"),
    "date": ("int",),
    "time-millis": ("int",),
    "time-micros": ("long",),
    "duration-micros": ("long",),  # ours: Avro's own duration has neither a sign nor microseconds
    "duration": ("fixed",),
    **{f"{kind}-{unit}": ("long",) for kind in ("timestamp", "local-timestamp") for unit in NANOSECONDS},
}
_FIXED_SIZES = {"uuid": 16, "duration": 12}
_MONTHS_DAYS_MILLISECONDS = struct.Struct("<III")
_MOST_DECIMAL_BYTES = 420  # a thousand digits


def name_of(schema: dict[str, Any]) -> str:
    """The schema's logical type, or nothing where Avro says to ignore it."""
    name = schema.get("logicalType")
    underlying = schema.get("type")
    if not isinstance(name, str) or underlying not in _UNDERLYING.get(name, ()):
        return ""
    return "" if underlying == "fixed" and name in _FIXED_SIZES and schema.get("size") != _FIXED_SIZES[name] else name


def read(name: str, raw: Any, scale: int = 0) -> Any:
    """Gives what `values.read` takes. A local timestamp has no zone. Raises BadValue."""
    try:
        if name == "big-decimal":
            length, start = read_long(raw, 0)
            raw, scale = raw[start : start + length], read_long(raw, start + length)[0]
        if name.endswith("decimal"):
            if len(raw) > _MOST_DECIMAL_BYTES:
                raise OverflowError
            return Decimal(int.from_bytes(raw, signed=True)).scaleb(-scale, EXACT)
        if name == "uuid":
            return raw if isinstance(raw, str) else str(UUID(bytes=raw))
        if name == "date":
            return date(1970, 1, 1) + timedelta(raw)
        if name == "duration":
            months, days, milliseconds = _MONTHS_DAYS_MILLISECONDS.unpack(raw)
            return timedelta(30 * months + days, milliseconds=milliseconds)
        span = timedelta(microseconds=raw * NANOSECONDS[name.rpartition("-")[2]] // 1000)
        if "timestamp" not in name:
            return span
        return (times.EPOCH.replace(tzinfo=None) if name.startswith("local") else times.EPOCH) + span
    except (ArithmeticError, ValueError, IndexError, struct.error):
        raise BadValue(f"the value is outside the range of {name}") from None


def write(name: str, value: Any, scale: int = 0, size: int | None = None) -> Any:
    """The underlying form of a value as the engine holds it. `size` is that of a fixed."""
    if name.endswith("decimal"):
        scale = -value.as_tuple().exponent if name == "big-decimal" else scale
        unscaled = int(value.scaleb(scale, EXACT).to_integral_value(context=EXACT))
        data = unscaled.to_bytes(size or unscaled.bit_length() // 8 + 1, signed=True)
        return _write_long(len(data)) + data + _write_long(scale) if name == "big-decimal" else data
    if name == "uuid":
        return UUID(value).bytes if size else value
    if name == "date":
        return value
    if name == "duration":
        return _MONTHS_DAYS_MILLISECONDS.pack(0, value // times.DAY, value % times.DAY // times.MILLISECOND)
    return value * 1000 // NANOSECONDS[name.rpartition("-")[2]]


def read_long(data: bytes, position: int) -> tuple[int, int]:
    """A zigzag number, and the position after it. Raises IndexError at the end of the data."""
    byte = data[position]
    number = byte & 127
    shift = 7
    while byte > 127:
        position += 1
        byte = data[position]
        number |= (byte & 127) << shift
        shift += 7
        if shift > 63 and byte > 1:
            raise BadValue("a number in it has more than 64 bits")
    return (number >> 1) ^ -(number & 1), position + 1


def _write_long(number: int) -> bytes:
    rest = (number << 1) ^ (number >> 63)
    data = bytearray()
    while rest > 127:
        data.append(rest & 127 | 128)
        rest >>= 7
    return bytes((*data, rest))
