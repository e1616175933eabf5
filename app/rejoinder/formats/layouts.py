"""What the native reader is told of a source in any format: its types, and how their values are written."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from functools import partial
from operator import methodcaller
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from rejoinder.formats.event_time import time_function, time_of_attribute
from rejoinder.formats.fast import NoFastPath
from rejoinder.formats.fields import Field
from rejoinder.formats.mapping import TIME_KINDS, TimeReader, as_label, holds_time, time_reader
from rejoinder.model import values
from rejoinder.model.channels import Source, TimeRule
from rejoinder.model.times import NANOSECONDS
from rejoinder.model.types import STRING, TIMESTAMP, Attribute, EventType, Type
from rejoinder.model.values import BadValue

F = TypeVar("F")  # a format's way to find and read one value
F_co = TypeVar("F_co", covariant=True)
_HELD_AS_WRITTEN = ("boolean", "int", "long", "float", "double", "string", "bytes", "date")


class Usual(NamedTuple):
    """A way to write a type's values that the native reader takes without Python."""

    form: str
    is_optional: bool = False
    item: Usual | None = None  # of a list or a map
    symbols: frozenset[str] = frozenset()
    unit: int | None = None  # of a time as a count, in nanoseconds


class Reading(NamedTuple):
    usual: Usual | None
    convert: Callable[[Any], Any]  # takes any other value as plain data; an exception refuses the record


class Goal(NamedTuple):
    """What a value is read as."""

    kind: Type
    usual: Usual | None  # for a value to which no schema gives a meaning
    read: Callable[[Field], Any]  # as the general path does
    is_in_utc: bool = True  # a time without a zone is

    def counted_in(self, nanoseconds: int) -> Usual | None:
        """For a number that its schema calls a time."""
        return Usual("count", unit=nanoseconds) if self.kind.kind == "timestamp" and self.is_in_utc else None


class TimeAttribute(NamedTuple):
    position: int  # in the event
    convert: Callable[[Any], int] | None  # None for a timestamp


class TypeLayout(NamedTuple, Generic[F]):
    name: str
    attributes: list[F]
    time: TimeAttribute | None
    id: int | None  # the position of the attribute that holds it


class Types(NamedTuple, Generic[F]):
    label: F | None  # what `type_from` names
    labels: list[str]  # sorted
    types: list[TypeLayout[F] | None]  # of each label, or the one type; None refuses its records
    skips_others: bool
    time: F | None

    @property
    def most_attributes(self) -> int:
        return max((len(kind.attributes) for kind in self.types if kind), default=0)


class Finder(Protocol[F_co]):
    """Knows where a format's records hold what. Both methods may raise NoFastPath."""

    def attribute(self, kind: EventType, attribute: Attribute, goal: Goal) -> F_co: ...

    def at(self, path: str, goal: Goal) -> F_co:
        """A record that has nothing there is refused."""


def types_of(source: Source, finder: Finder[F], only: EventType | None) -> Types[F]:
    """`only` is the type of all records, if they have one. Raises NoFastPath."""
    labels = [] if only else sorted(source.types)
    kinds = [only] if only else [source.types[label] for label in labels]
    return Types(
        label=finder.at(source.type_from, _LABEL) if source.type_from and not only else None,
        labels=labels,
        types=[_type_layout(source, finder, kind) for kind in kinds],
        skips_others=source.listed,
        time=finder.at(source.time.field, goal_of_time(source.time)) if source.time else None,
    )


def _type_layout(source: Source, finder: Finder[F], kind: EventType) -> TypeLayout[F] | None:
    try:
        found = [
            finder.attribute(kind, each, _goal_of_attribute(source, kind, each)) for each in kind.attributes.values()
        ]
    except NoFastPath:
        return None
    return TypeLayout(kind.name, found, _time_attribute(kind), kind.position(kind.id) if kind.id else None)


def _time_attribute(kind: EventType) -> TimeAttribute | None:
    if not kind.time:
        return None
    held = kind.attributes[kind.time].type
    convert = None if held.kind == "timestamp" else partial(time_of_attribute, held, context=None)
    return TimeAttribute(kind.position(kind.time), convert)


def goal_of(kind: Type) -> Goal:
    return Goal(kind, _usual(kind), methodcaller("read", kind))


def goal_of_time(rule: TimeRule) -> Goal:
    read = time_function(rule)
    return Goal(TIMESTAMP, _usual_event_time(rule), lambda found: read(found.scalar()), rule.zone is UTC)


def _goal_of_attribute(source: Source, kind: EventType, attribute: Attribute) -> Goal:
    held, own = attribute.type, source.rules.get(attribute.name)
    read_time = time_reader(source, kind, attribute) if held.kind in TIME_KINDS else None
    rule = own or source.time
    if not read_time or not rule:
        return goal_of(held)
    usual = None
    if held.kind == "timestamp" and not rule.format:
        is_count_clear = bool(own.unit) if own else holds_time(source, kind, attribute)
        usual = _usual_event_time(rule) if is_count_clear else _usual(held)
    return Goal(held, usual, partial(_read_time, read_time, held), rule.zone is UTC)


def _read_time(read: TimeReader, kind: Type, found: Field) -> Any:
    value = found.scalar()
    return found.read(kind) if value is None else read(value, None)


def _read_label(found: Field) -> str:
    value = found.scalar()
    if value is None or isinstance(value, dict | list):
        raise BadValue("it names no type")
    return as_label(value)


_LABEL = Goal(STRING, Usual("string"), _read_label)


def _usual_event_time(rule: TimeRule) -> Usual | None:
    return None if rule.format else Usual("event time", unit=NANOSECONDS[rule.unit] if rule.unit else None)


def _usual(kind: Type) -> Usual | None:
    if kind.uuid or kind.size is not None or (kind.kind == "string" and kind.respell and not _keeps_text(kind)):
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


def _keeps_text(kind: Type) -> bool:
    """A .proto file's enums have aliases, and the text of its Structs is JSON. Its plain strings have neither."""
    with suppress(BadValue):
        return not kind.symbols and bool(values.read(kind, "text") == "text")
    return False
