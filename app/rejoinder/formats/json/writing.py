"""Writes events as JSON."""

from typing import Any

import msgspec

from rejoinder.formats.fields import steps_of
from rejoinder.formats.format import ValuesByPath
from rejoinder.model import values
from rejoinder.model.application import Application
from rejoinder.model.types import TYPE, Event, EventType
from rejoinder.model.values import BadValue

encode = msgspec.json.Encoder().encode
_encode_with_numbers = msgspec.json.Encoder(decimal_format="number").encode  # a time may be a count with a fraction


def attributes(application: Application, event: Event, kind: EventType | None = None) -> dict[str, Any]:
    """An event's attributes as plain data. `kind` is for a table's type, which is not listed. Raises BadValue."""
    try:
        return values.attributes_writer(kind or application.types[event[TYPE]])(event)
    except (OverflowError, ValueError):
        raise BadValue(f"a time or date in this {event[TYPE]} is outside the years 1 to 9999") from None


def write_paths(parts: ValuesByPath) -> bytes:
    """An object with each value at its path. Raises ValueError for two paths that clash."""
    top: dict[str, Any] = {}
    for where, (kind, value) in parts.items():
        *parents, last = steps_of(where)
        inner = top
        for parent in parents:
            inner = inner.setdefault(parent, {})
            if not isinstance(inner, dict):
                raise ValueError(where)
        inner[last] = values.write(kind, value)
    return _encode_with_numbers(top)
