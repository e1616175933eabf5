"""What the name of a Connect schema says about a value, whether that came in JSON or in Avro."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from rejoinder.formats import json_values
from rejoinder.formats.connect import temporal
from rejoinder.formats.limits import check_nesting
from rejoinder.model import logical_types, values
from rejoinder.model.types import BYTES, Type
from rejoinder.model.values import BadValue

DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
JSON = "io.debezium.data.Json"
BITS = "io.debezium.data.Bits"
ENUM_SET = "io.debezium.data.EnumSet"
BINARY = "bytes"  # with no name of its own, which JSON holds in base64
_NAMES = frozenset((DECIMAL, VARIABLE_DECIMAL, JSON, BITS, ENUM_SET, *temporal.READERS))
_MOST_PLACES = 1000
_VARYING = 2**31 - 1  # the length of a string of bits that has none


class Meaning(NamedTuple):
    name: str
    size: int = 0  # a decimal's scale, or the number of bits

    def natural(self, raw: Any) -> Any:
        """The value in the writer's own terms. Raises BadValue."""
        try:
            if read := temporal.READERS.get(self.name):
                return read(raw)
            if self.name == VARIABLE_DECIMAL:
                return _decimal(raw["value"], raw["scale"])
            if self.name == DECIMAL:
                return _decimal(raw, self.size)
        except OverflowError:
            raise BadValue(f"the {self._title} {raw!s:.60} is outside the years 1 to 9999") from None
        except BadValue:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError):
            raise BadValue(f"the schema promises the type {self._title}, not {raw!r:.60}") from None
        return values.read(BYTES, raw) if self.name in (BITS, BINARY) else raw

    @property
    def _title(self) -> str:
        return self.name.rpartition(".")[2]

    def read(self, raw: Any, kind: Type) -> Any:
        """What `values.read` takes for that type. Raises BadValue."""
        name = self.name
        if name == JSON:
            return _as_is(raw, kind) if kind.kind in ("string", "bytes") else parse_column(raw)
        if name == ENUM_SET:
            return list(filter(None, raw.split(","))) if kind.kind == "list" and type(raw) is str else _as_is(raw, kind)
        if kind.kind == "list":
            return [self.read(raw, kind.item)]
        if name in temporal.READERS:
            return self._temporal(raw, kind)
        if name in (DECIMAL, VARIABLE_DECIMAL):
            if kind.kind in ("bytes", "record"):
                return raw
            number = self.natural(raw)
            return format(number, "f") if kind.kind == "string" else number
        data = self.natural(raw)
        if name == BITS and kind.kind != "bytes":
            return self._bits(int.from_bytes(data, "little"), kind)
        return data.decode("utf-8", "surrogateescape") if kind.kind == "string" else data

    def _temporal(self, raw: Any, kind: Type) -> Any:
        if kind.is_number or kind.kind == "bytes" or (kind.kind == "string" and type(raw) is str):
            return _as_is(raw, kind)
        value: date | timedelta = self.natural(raw)
        if kind.kind == "string":
            return temporal.as_text(self.name, value)
        if kind.kind == "date" and isinstance(value, datetime):
            return value.date()
        if kind.kind == "timestamp" and type(value) is date:
            return datetime.combine(value, time())
        return value

    def _bits(self, number: int, kind: Type) -> Any:
        if kind.kind == "string":
            return format(number, "b").zfill(self.size)
        return bool(number) if kind.kind == "boolean" and number < 2 else number


def meaning_of(name: Any, parameters: Any) -> Meaning | None:
    """None where the value is what it seems, as for an Enum or a Uuid. Raises BadValue."""
    if type(name) is not str or name not in _NAMES:
        return None
    if name not in (DECIMAL, BITS):
        return Meaning(name)
    key = "scale" if name == DECIMAL else "length"
    written = parameters.get(key) if isinstance(parameters, Mapping) else None
    try:
        size = int(str(written))
    except ValueError:
        if name == DECIMAL:
            raise BadValue("the schema has a Decimal without a `scale`") from None
        size = _VARYING
    return Meaning(name, size if name == DECIMAL or size <= _MOST_PLACES else 0)


def _as_is(raw: Any, kind: Type) -> Any:
    return raw.encode("utf-8", "surrogatepass") if type(raw) is str and kind.kind == "bytes" else raw


def _decimal(raw: Any, scale: Any) -> Decimal:
    """With `decimal.format=NUMERIC`, the JSON converter writes a number."""
    if type(scale) is not int:
        raise TypeError
    if type(raw) in (int, Decimal):
        number = Decimal(raw)
    else:
        number = logical_types.read("decimal", values.read(BYTES, raw), scale)
    if abs(number.adjusted()) > _MOST_PLACES:
        raise BadValue(f"the decimal has more than {_MOST_PLACES:,} digits")
    return number


def parse_column(text: Any) -> Any:
    """The value of a column of JSON text, which must not be changed. Raises BadValue."""
    return _parsed(text) if type(text) is str else text


@lru_cache(4)  # several attributes may have paths into one column
def _parsed(text: str) -> Any:
    value = json_values.parse(text)
    check_nesting(value)
    return value
