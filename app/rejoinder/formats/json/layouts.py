"""Tells the native reader where a source's JSON records hold what, and how it is written."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from rejoinder.formats import json_values
from rejoinder.formats.connect import changes
from rejoinder.formats.event_time import PLAIN, time_of_attribute
from rejoinder.formats.generation import time_function
from rejoinder.formats.json_keys import folded, steps_of
from rejoinder.formats.json_readings import takes_members
from rejoinder.formats.mapping import (
    TIME_KINDS,
    TimeReader,
    holds_time,
    paths_of_attributes,
    reads_envelopes,
    time_reader,
)
from rejoinder.model.channels import Source, TimeRule
from rejoinder.model.times import NANOSECONDS
from rejoinder.model.types import STRING, Attribute, EventType, Type

_CLOUD_EVENTS = (("specversion", "data"), ("specversion", "data_base64"))
_HELD_AS_WRITTEN = ("boolean", "int", "long", "float", "double", "string")


class Path(NamedTuple):
    steps: tuple[str, ...]
    folded: str
    written: str
    has_rival: bool  # another spelling of it may be the own one of another path


class Usual(NamedTuple):
    """A way to write a type's values that the native reader takes without Python."""

    form: str
    is_optional: bool = False
    item: Usual | None = None  # of a list or a map
    symbols: frozenset[str] = frozenset()
    unit: int | None = None  # of an event's time as a count, in nanoseconds


class Reading(NamedTuple):
    usual: Usual | None
    convert: Callable[[Any], Any]  # takes any other value as plain data; an exception refuses the record


class Field(NamedTuple):
    path: Path
    reading: Reading
    is_required: bool = True  # a record without it is refused
    default: Any = None
    takes_members: bool = False  # keys with dots may add to it


class TimeAttribute(NamedTuple):
    position: int  # in the event
    convert: Callable[[Any], int] | None  # None for a timestamp


class TypeLayout(NamedTuple):
    name: str
    attributes: list[Field]
    time: TimeAttribute | None
    id: int | None  # the position of the attribute that holds it


class SourceLayout(NamedTuple):
    has_envelopes: bool
    wrappers: tuple[
        tuple[str, ...], ...
    ]  # a record with all keys of one may hold its attributes deeper, and is refused
    label: Path | None  # what `type_from` names
    labels: list[str]  # sorted
    types: list[TypeLayout | None]  # of each label, or the source's one type; None refuses its records
    skips_others: bool
    time: Field | None
    envelope_time: Reading


def layout_of(source: Source) -> SourceLayout:
    """For a source that reads nothing but its records' values."""
    labels = [] if source.type else sorted(source.types)
    kinds = [source.type] if source.type else [source.types[label] for label in labels]
    return SourceLayout(
        has_envelopes=reads_envelopes(source),
        wrappers=() if reads_envelopes(source) else (*changes.SHAPES, *_CLOUD_EVENTS),
        label=_path(source.type_from) if source.type_from and not source.type else None,
        labels=labels,
        types=[_type_layout(source, kind) for kind in kinds],
        skips_others=source.listed,
        time=Field(_path(source.time.field), _event_time(source.time)) if source.time else None,
        envelope_time=_event_time(PLAIN),
    )


def _type_layout(source: Source, kind: EventType) -> TypeLayout | None:
    if any(a.json_name or steps_of(name) != (name,) for name, a in kind.attributes.items()):
        return None  # such an attribute has two names
    taken = paths_of_attributes(source, kind)
    fields = [_field(source, kind, attribute, taken) for attribute in kind.attributes.values()]
    return TypeLayout(kind.name, fields, _time_attribute(kind), kind.position(kind.id) if kind.id else None)


def _time_attribute(kind: EventType) -> TimeAttribute | None:
    if not kind.time:
        return None
    held = kind.attributes[kind.time].type
    convert = None if held.kind == "timestamp" else partial(time_of_attribute, held, context=None)
    return TimeAttribute(kind.position(kind.time), convert)


def _field(source: Source, kind: EventType, attribute: Attribute, taken: Collection[str]) -> Field:
    may_be_in_envelope = attribute.name in source.fields and reads_envelopes(source)
    return Field(
        _path(source.path_of(attribute.name), taken),
        _reading(source, kind, attribute),
        is_required=attribute.required or may_be_in_envelope,
        default=attribute.default,
        takes_members=takes_members(attribute.type),
    )


def _path(written: str, taken: Collection[str] = ()) -> Path:
    steps = steps_of(written)
    own, text = ".".join(steps), folded(steps)
    has_rival = any("." in step for step in steps) or any(other != own and other.casefold() == text for other in taken)
    return Path(steps, text, written, has_rival)


def _event_time(rule: TimeRule) -> Reading:
    return Reading(_usual_event_time(rule), time_function(rule))


def _usual_event_time(rule: TimeRule) -> Usual | None:
    return None if rule.format else Usual("event time", unit=NANOSECONDS[rule.unit] if rule.unit else None)


def _reading(source: Source, kind: EventType, attribute: Attribute) -> Reading:
    held = attribute.type
    read_time = time_reader(source, kind, attribute) if held.kind in TIME_KINDS else None
    if not read_time:
        return Reading(_usual(held), partial(json_values.read, held))
    convert, own = partial(_read_time, read_time, held), source.rules.get(attribute.name)
    rule = own or source.time
    if held.kind != "timestamp" or not rule or rule.format:
        return Reading(None, convert)
    is_count_clear = bool(own.unit) if own else holds_time(source, kind, attribute)
    return Reading(_usual_event_time(rule) if is_count_clear else _usual(held), convert)


def _read_time(read: TimeReader, kind: Type, value: Any) -> Any:
    return json_values.read(kind, value) if value is None or value == "" else read(value, None)


def _usual(kind: Type) -> Usual | None:
    if kind.respell or kind.uuid:
        return None
    if kind.symbols:
        return Usual("symbol", kind.optional, symbols=frozenset(kind.symbols))
    if kind.kind in _HELD_AS_WRITTEN:
        return Usual(kind.kind, kind.optional)
    if kind.kind == "timestamp":
        return Usual("time", kind.optional)
    is_collection = kind.kind == "list" or (kind.kind == "map" and _usual(kind.members[0]) == _usual(STRING))
    item = _usual(kind.item) if is_collection else None
    return Usual(kind.kind, kind.optional, item) if item else None
