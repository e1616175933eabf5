"""The placeholder that Debezium writes for a large value which an update has not changed, in each of its forms."""

import base64
import hashlib
from typing import Any
from uuid import UUID

from rejoinder.formats.connect.described import Meant
from rejoinder.formats.connect.meanings import DECIMAL, VARIABLE_DECIMAL
from rejoinder.model.values import BadValue

TEXT = "__debezium_unavailable_value"
BYTES = TEXT.encode()
UUID_TEXT = str(UUID(bytes=hashlib.md5(BYTES, usedforsecurity=False).digest(), version=3))
TEXTS = frozenset((TEXT, base64.b64encode(BYTES).decode(), f'{{"{TEXT}":"{TEXT}"}}', UUID_TEXT))
_SCALARS = frozenset((*TEXTS, BYTES))
_LONGEST = max(map(len, _SCALARS))
LENGTHS = (1, len(BYTES))  # of a list: the placeholder as its one item, or a number for each of its bytes


def is_placeholder(value: Any) -> bool:
    held_as = type(value)
    if held_as is str or held_as is bytes:
        return len(value) <= _LONGEST and value in _SCALARS
    if held_as is Meant:
        return is_placeholder(value.raw)
    if held_as is list and len(value) in LENGTHS:
        if len(value) == 1:
            return type(value[0]) in (str, bytes, Meant) and is_placeholder(value[0])
        return all(_number(item) == byte for item, byte in zip(value, BYTES, strict=True))
    return held_as is dict and len(value) == 1 and TEXT in value


def _number(item: Any) -> Any:
    if type(item) is not Meant:
        return item
    try:
        return item.meaning.natural(item.raw) if item.meaning.name in (DECIMAL, VARIABLE_DECIMAL) else item.raw
    except BadValue:
        return None


def take_out(row: dict[str, Any], names: list[str], known: dict[str, Any]) -> frozenset[str]:
    """Replaces those columns by their `known` values, or removes them. Gives the removed ones, in lower case."""
    for name in names:
        if name in known:
            row[name] = known[name]
        else:
            del row[name]
    return frozenset(name.lower() for name in names if name not in known)
