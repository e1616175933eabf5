"""Columns of a change event in JSON without a schema: read if the attribute's type leaves only one reading."""

import re
from typing import Any

from rejoinder.formats.connect import temporal
from rejoinder.formats.connect.described import DescribedField, Meant
from rejoinder.formats.connect.json_schemas import NOT_FINITE
from rejoinder.formats.connect.meanings import JSON, VARIABLE_DECIMAL, Meaning
from rejoinder.formats.fields import Field, JsonField
from rejoinder.formats.json_readings import with_own_keys
from rejoinder.formats.limits import check_nesting
from rejoinder.model import times
from rejoinder.model.types import Type
from rejoinder.model.values import BadValue

_BASE64 = re.compile(r"(?:[\w+/]{4})*(?:[\w+/]{4}|[\w+/]{3}=|[\w+/]{2}==)", re.ASCII)
_NUMBER = re.compile(r"[-+]?\d+([eE][-+]?\d+)?|Infinity", re.ASCII)
_CLOCK = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)", re.ASCII)
_MORE_THAN_SECONDS = 10**10  # less could be seconds in this century, or milliseconds in early 1970
_PLAIN = {bool: ("boolean",), int: ("int", "long", "float", "double", "decimal"), str: ("string", "bytes")}
_WITH_SCHEMAS = "set the converter's `schemas.enable` to true"


def vet(found: Field, kind: Type) -> Field:
    """Raises BadValue for a value that has two readings."""
    if type(found) is not JsonField or kind.kind in _PLAIN.get(type(found.value), ()):
        return found
    if not kind.is_scalar:
        check_nesting(found.value)
    value = _marked(found.value, kind)
    return found if value is found.value else DescribedField(value)


def _marked(value: Any, kind: Type) -> Any:
    if type(value) is str:
        return _text(value, kind)
    if type(value) is int:
        return _count(value, kind)
    if type(value) is list and kind.kind == "list":
        return [_marked(item, kind.item) for item in value]
    if type(value) is dict and kind.record:
        known, parts = kind.record.attributes, with_own_keys(kind, value)
        return {name: _marked(part, known[name].type) if name in known else part for name, part in parts.items()}
    if type(value) is dict and kind.is_scalar and value.keys() == {"scale", "value"}:
        return Meant(Meaning(VARIABLE_DECIMAL), value)
    return value


def _text(text: str, kind: Type) -> Any:
    if kind.is_number:
        if _BASE64.fullmatch(text) and not _NUMBER.fullmatch(text):
            raise BadValue(
                f"{text[:60]!r} seems to be a decimal in base64, whose scale only its schema has; "
                f"{_WITH_SCHEMAS}, or the connector's `decimal.handling.mode` to string"
            )
        return NOT_FINITE.get(text, text)
    if kind.kind == "timestamp" and text in temporal.INFINITE_MOMENTS:
        return Meant(Meaning(temporal.ZONED_TIMESTAMP), text)
    if kind.kind == "date" and text.endswith("Z") and "T" not in text:
        return Meant(Meaning(temporal.ISO_DATE), text)
    if kind.kind == "duration" and (text.startswith("P") or _CLOCK.fullmatch(text)):
        return Meant(Meaning(temporal.INTERVAL if text.startswith("P") else temporal.ZONED_TIME), text)
    if kind.kind in ("record", "list", "map") and text.startswith(("{", "[")):
        return Meant(Meaning(JSON), text)
    return text


def _count(count: int, kind: Type) -> Any:
    """Debezium counts milliseconds, microseconds or nanoseconds, as the column's precision has it."""
    if kind.kind == "date" and count in temporal.INFINITE_DAYS:
        return Meant(Meaning(temporal.DATE), count)
    if kind.kind not in ("timestamp", "duration") or not count:
        return count
    if kind.kind == "timestamp":
        if count in temporal.INFINITE_MOMENTS:
            return Meant(Meaning(temporal.MICRO_TIMESTAMP), count)
        if times.tells_its_unit(count) and abs(count) >= _MORE_THAN_SECONDS:
            return count
        for size, name in ((1, temporal.MICRO_TIMESTAMP), (1000, temporal.MILLI_TIMESTAMP)):
            if count * size == times.FIRST or times.LATEST <= count * size <= times.LAST:  # for "no date"
                return Meant(Meaning(name), count)
    raise BadValue(
        f"without a schema, {count!s:.60} could count milliseconds, microseconds or another unit; "
        f"give the attribute its `unit` under the source's `fields`, or {_WITH_SCHEMAS}"
    )
