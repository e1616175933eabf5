"""Python values to an event that a source takes."""

import uuid
from collections.abc import Mapping
from typing import Any

from rejoinder.formats.event_time import PLAIN, attribute_for_time, read_time, time_of_attribute, write_time
from rejoinder.model import values
from rejoinder.model.channels import Source, TimeRule
from rejoinder.model.problems import nearest
from rejoinder.model.types import Event, EventType, Type
from rejoinder.model.values import BadValue


def make_event(source: Source, kind: EventType, data: Mapping[str, Any], time: int, identity: str | None) -> Event:
    """An attribute that holds the time or the id wins, as it does on a topic, and is filled in if left out.

    Raises BadValue.
    """
    for name in data:
        if name not in kind.attributes:
            raise BadValue(f"{kind.name} has no attribute `{name}`; {nearest(str(name), kind.attributes)}".rstrip("; "))
    given, identity = dict(data), identity or str(uuid.uuid4())
    if kind.id and kind.attributes[kind.id].type.kind == "string":
        given.setdefault(kind.id, identity)
    holder = _holder_for(source, kind)
    if holder and source.time and kind.attributes[holder].type.kind != "timestamp":
        given.setdefault(holder, _written(source.time, kind.attributes[holder].type, time))
    elif holder := holder or kind.time:
        held = kind.attributes[holder].type
        given.setdefault(holder, values.write(held, attribute_for_time(held, time)))
    attributes = dict(zip(kind.attributes, values.read_attributes(kind, given), strict=True))
    if holder and (value := attributes[holder]) is not None:
        time = _time_in(source, kind.attributes[holder].type, value)
    if kind.id and attributes[kind.id] is not None:
        identity = str(attributes[kind.id])
    return (kind.name, time, identity, *attributes.values())


def _holder_for(source: Source, kind: EventType) -> str | None:
    """The attribute that stands where the source looks for the time."""
    shared = (name for name in kind.attributes if source.time and source.fields.get(name, name) == source.time.field)
    return next(shared, None)


def _written(rule: TimeRule, held: Type, time: int) -> Any:
    return str(write_time(rule, time)) if held.kind == "string" else write_time(rule, time)


def _time_in(source: Source, held: Type, value: Any) -> int:
    return (
        time_of_attribute(held, value) if held.kind in ("timestamp", "date") else read_time(source.time or PLAIN, value)
    )
