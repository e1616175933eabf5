"""Parses a message, and resolves what its writer wrote to the types that the application has."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from rejoinder.formats.connect import unchanged
from rejoinder.formats.fields import Field, JsonField, item_of, steps_of
from rejoinder.formats.limits import MOST_DEPTH
from rejoinder.formats.protobuf import wire
from rejoinder.formats.protobuf.derived import identifier, is_box, is_choice
from rejoinder.model import values
from rejoinder.model.floats import from_single
from rejoinder.model.proto.files import is_map
from rejoinder.model.proto.well_known import JSON_MESSAGES, WELL_KNOWN, WRAPPERS, as_json
from rejoinder.model.types import Attribute, EventType, Type
from rejoinder.model.values import BadValue

_NULL = JsonField(None)
_MOST_SCHEMAS = 4096  # messages for which something is remembered


def parse(descriptor: Any, data: bytes) -> Any:
    """Raises BadValue."""
    message_class, may_be_deep = _prepared(descriptor)
    if may_be_deep and len(data) >= 2 * MOST_DEPTH:  # a level takes two bytes at least
        wire.check_message(data, descriptor)
    try:
        return message_class.FromString(data)
    except DecodeError:
        raise BadValue(f"this is not a whole Protobuf message of the type {descriptor.full_name}") from None


@lru_cache(_MOST_SCHEMAS)
def _prepared(descriptor: Any) -> tuple[Any, bool]:
    """Its class, and whether its schema allows more levels than a record may have."""
    level = {descriptor}
    for _ in range(MOST_DEPTH):
        level = {field.message_type for message in level for field in message.fields if field.message_type}
    return GetMessageClass(descriptor), bool(level)


def _folded(name: str) -> str:
    return identifier(name).replace("_", "").lower()


@lru_cache(16 * _MOST_SCHEMAS)
def field_for(descriptor: Any, name: str, pool: Any) -> Any:
    """The writer's field of that name, or the one that it was before a renaming, or the only one spelt like it.

    `pool` holds the application's own .proto files, if it has any.
    """
    fields = descriptor.fields_by_name
    if found := fields.get(name) or fields.get(identifier(name)):
        return found
    if pool:
        with suppress(KeyError):
            own = pool.FindMessageTypeByName(descriptor.full_name).fields_by_name
            found = descriptor.fields_by_number[own[name].number]
            if found.name not in own:
                return found
    alike = [field for field in descriptor.fields if _folded(name) in map(_folded, (field.name, field.json_name))]
    return alike[0] if len(alike) == 1 else None


@lru_cache(16 * _MOST_SCHEMAS)
def _symbol(enum: Any, number: int, pool: Any) -> str:
    """The writer's name for it, unless the application's own enum has renamed it or alone knows it."""
    names = [one.name for one in enum.values if one.number == number]
    if pool:
        with suppress(KeyError):
            own = pool.FindEnumTypeByName(enum.full_name)
            if not any(name in own.values_by_name for name in names):
                return str(own.values_by_number[number].name)
    if not names:
        raise BadValue(f"the enum {enum.full_name} has no value {number}")
    return str(names[0])


def holds_placeholder(field: Any, value: Any) -> bool:
    """Whether it is Debezium's word for a large column that an update has left out."""
    if field.is_repeated:
        return len(value) in unchanged.LENGTHS and unchanged.is_placeholder(list(value))
    is_wrapped = field.message_type and field.message_type.full_name in WRAPPERS
    return unchanged.is_placeholder(value.value if is_wrapped else value)


def _find(field: Field, where: str) -> Field | None:
    found: Field | None = field
    for step in steps_of(where):
        if not found:
            return None
        found = found.step(step) if isinstance(found, MessageField | ListField) else found.find(step)
    return found


def field_of_value(field: Any, value: Any, pool: Any) -> Field:
    """A field that does not repeat, or one item of one that does."""
    descriptor = field.message_type
    if descriptor is None or descriptor.full_name in WELL_KNOWN:
        return ValueField(field, value, pool)
    message = MessageField(value, pool)
    if descriptor.full_name in WRAPPERS or is_box(descriptor):
        return message.part(descriptor.fields[0]) or _NULL
    return message


@dataclass(slots=True)
class MessageField:
    message: Any
    pool: Any

    def part(self, field: Any) -> Field | None:
        """None if it is not set, and so has no value."""
        value = getattr(self.message, field.name)
        if holds_placeholder(field, value):
            return None
        if field.is_repeated:
            if not value:
                self._check_unset(field)
            return ListField(field, value, self.pool)
        if not (self.message.HasField(field.name) if field.has_presence else value):
            self._check_unset(field)
            if field.has_presence and (field.containing_oneof or not field.has_default_value):
                return None
        return field_of_value(field, value, self.pool)

    def _check_unset(self, field: Any) -> None:
        """The parser sets aside a value that does not fit its field, which would then be read as a default."""
        unknowns: Any = UnknownFieldSet(self.message)
        for unknown in unknowns:
            if unknown.field_number == field.number:
                if field.enum_type and isinstance(unknown.data, int):
                    raise BadValue(f"the enum {field.enum_type.full_name} has no value {unknown.data}")
                raise BadValue(f"field {field.number} holds another kind of value than {field.full_name} has")

    def step(self, name: str) -> Field | None:
        field = field_for(self.message.DESCRIPTOR, name, self.pool)
        return self.part(field) if field else None

    def find(self, where: str) -> Field | None:
        return _find(self, where)

    def member(self, attribute: Attribute) -> Field | None:
        for name in (attribute.name, *attribute.aliases):
            if field := field_for(self.message.DESCRIPTOR, name, self.pool):
                return self.part(field) or (_NULL if attribute.type.optional else None)
        return None

    def names(self) -> Iterator[str]:
        for field, value in self.message.ListFields():
            yield field.name
            if field.message_type and not field.is_repeated:
                yield from (f"{field.name}.{inner}" for inner in MessageField(value, self.pool).names())

    def scalar(self) -> Any:
        return {}  # neither a label nor a time, and not null

    def read(self, kind: Type) -> Any:
        descriptor = self.message.DESCRIPTOR
        if is_choice(descriptor):
            return self._read_choice(kind)
        if kind.record:
            return {name: self._attribute(kind.record, part) for name, part in kind.record.attributes.items()}
        for index, branch in enumerate(kind.members if kind.kind == "union" else ()):
            if branch.record and branch.record.full_name.rpartition(".")[2] == descriptor.name:
                return [index, self.read(branch)]
        raise BadValue(f"expected {kind.required()}, found a message {descriptor.full_name}")

    def _read_choice(self, kind: Type) -> Any:
        chosen = [field for field, _ in self.message.ListFields()]
        if not chosen:
            return _NULL.read(kind)
        value = self.part(chosen[0]) or _NULL
        for index, branch in enumerate(kind.members if kind.kind == "union" else ()):
            if chosen[0].name == identifier(f"as_{values.branch_name(branch)}"):
                return [index, value.read(branch)]
        return value.read(kind)

    def _attribute(self, owner: EventType, attribute: Attribute) -> Any:
        try:
            if found := self.member(attribute):
                return found.read(attribute.type)
            if attribute.required:
                raise BadValue(f"missing, and {owner.name} requires it")
        except BadValue as error:
            raise error.inside("." + attribute.name) from None
        return attribute.default


@dataclass(slots=True)
class ListField:
    """A field that repeats, or a map."""

    field: Any
    items: Any
    pool: Any

    def _pairs(self) -> list[tuple[Any, Field]] | None:
        """Those of a map, or of entries that repeat as a map's do. The library's order changes from run to run."""
        entry = self.field.message_type
        if not entry or [part.name for part in entry.fields] != ["key", "value"]:
            return None
        held = entry.fields[1]
        if is_map(self.field):
            if bytes in map(type, self.items):  # proto2 lets any bytes through
                raise BadValue("a key of the map is not text in UTF-8")
            return [(key, field_of_value(held, self.items[key], self.pool)) for key in sorted(self.items)]
        return [(item.key, MessageField(item, self.pool).part(held) or _NULL) for item in self.items]

    def step(self, name: str) -> Field | None:
        if not is_map(self.field) and (item := item_of(self.items, name)):
            return field_of_value(self.field, item[0], self.pool)
        return next((value for key, value in self._pairs() or () if str(key) == name), None)

    def find(self, where: str) -> Field | None:
        return _find(self, where)

    def member(self, attribute: Attribute) -> Field | None:
        return self.step(attribute.name)

    def scalar(self) -> Any:
        return []

    def read(self, kind: Type) -> Any:
        if kind.kind == "map" and (pairs := self._pairs()) is not None:
            keys = kind.members[0]
            return {read_key(keys, key): _inside(f"[{key!r:.40}]", value, kind.item) for key, value in pairs}
        if kind.kind != "list" or is_map(self.field):
            raise BadValue(f"expected {kind.required()}, found {'a map' if is_map(self.field) else 'a list'}")
        return [
            _inside(f"[{n}]", field_of_value(self.field, item, self.pool), kind.item)
            for n, item in enumerate(self.items)
        ]


def read_key(kind: Type, key: Any) -> Any:
    if kind.kind == "string" and isinstance(key, int):
        key = str(key).lower()
    return values.read_key(kind, key)


def _inside(step: str, field: Field, kind: Type) -> Any:
    try:
        return field.read(kind)
    except BadValue as error:
        raise error.inside(step) from None


@dataclass(slots=True)
class ValueField:
    """A scalar, an enum's value, or a well-known message."""

    field: Any
    value: Any
    pool: Any

    def _as_json(self) -> Field | None:
        descriptor = self.field.message_type
        return JsonField(as_json(self.value)) if descriptor and descriptor.full_name in JSON_MESSAGES else None

    def _plain(self) -> Any:
        field = self.field
        if field.message_type:
            return WELL_KNOWN[field.message_type.full_name].read(self.value)
        if field.enum_type:
            return _symbol(field.enum_type, self.value, self.pool)
        if field.type == field.TYPE_STRING and isinstance(self.value, bytes):  # proto2 lets any bytes through
            return self.value.decode("utf-8", "surrogateescape")
        return from_single(self.value) if field.type == field.TYPE_FLOAT else self.value

    def find(self, where: str) -> Field | None:
        if inner := self._as_json():
            return inner.find(where)
        return MessageField(self.value, None).find(where) if self.field.message_type else None

    def member(self, attribute: Attribute) -> Field | None:
        inner = self._as_json()
        return inner.member(attribute) if inner else None

    def scalar(self) -> Any:
        if inner := self._as_json():
            return inner.scalar()
        value = self._plain()
        return None if value == "" else value

    def read(self, kind: Type) -> Any:
        if (inner := self._as_json()) and (kind.kind != "string" or (kind.optional and as_json(self.value) is None)):
            return inner.read(kind)
        if self.field.enum_type and kind.is_number:
            return values.read(kind, self.value)
        value = self._plain()
        if isinstance(value, str) and kind.kind == "bytes":
            value = value.encode("utf-8", "surrogateescape")
        elif isinstance(value, bytes) and kind.kind == "string":
            value = value.decode("utf-8", "surrogateescape")
        elif (
            value == "" and kind.optional and kind.kind != "string"
        ):  # how proto3 leaves out a time or a number in text
            value = None
        return values.read(kind, value)
