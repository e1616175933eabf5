"""Tells the native reader how one writer's message gives a source's events. It follows `fields.py`.

What a field that is not there gives is found by reading an empty message on the general path.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from google.protobuf.message_factory import GetMessageClass

from rejoinder.formats import recipes
from rejoinder.formats.fast import NoFastPath, reads_outside_the_value
from rejoinder.formats.fields import Field
from rejoinder.formats.json_keys import path_of, steps_of
from rejoinder.formats.layouts import Goal, Reading, Usual, goal_of
from rejoinder.formats.mapping import reads_envelopes
from rejoinder.formats.protobuf.derived import is_box, is_choice
from rejoinder.formats.protobuf.fields import MessageField, field_for, field_of_value, read_key
from rejoinder.formats.recipes import BinaryLayout, Constant, Entries, Items, Part, Recipe, Refusal, Timestamp
from rejoinder.model.channels import Source
from rejoinder.model.proto.files import is_map
from rejoinder.model.proto.well_known import WELL_KNOWN, WRAPPERS
from rejoinder.model.types import Attribute, EventType, Type

_TIMESTAMP = "google.protobuf.Timestamp"
_TIMESTAMP_FIELDS = [("seconds", 3, False), ("nanos", 5, False)]  # an int64 and an int32, neither of which has presence
_MICROSECOND = 1000  # nanoseconds


class FieldShape(NamedTuple):
    number: int
    kind: int  # as descriptor.proto numbers it
    message: int  # the place of the shape that it holds, if any
    is_repeated: bool
    oneof_bit: int  # 0 unless it shares a `oneof`; two of those with one bit only refuse more records


class Shape(NamedTuple):
    fields: list[FieldShape]  # by rising number
    is_map_entry: bool


def layout_of(source: Source, descriptor: Any, label: str, pool: Any) -> BinaryLayout:
    """Raises NoFastPath."""
    may_be_change = "op" in descriptor.fields_by_name and "source" in descriptor.fields_by_name
    if reads_outside_the_value(source) or may_be_change:
        raise NoFastPath
    finder = _Finder(source, descriptor, pool)
    return BinaryLayout(_shapes(descriptor), recipes.types_by_schema(source, finder, label), finder.records.recipes)


def _in_order(message: Any) -> list[Any]:
    return sorted(message.fields, key=lambda field: field.number)


def _shapes(outermost: Any) -> list[Shape]:
    messages, places, shapes = [outermost], {outermost: 0}, []
    for message in messages:
        if message.file.pool.FindAllExtensions(message):
            raise NoFastPath
        fields = _in_order(message)
        for held in (field.message_type for field in fields):
            if held and held not in places:
                places[held] = len(messages)
                messages.append(held)
        described = [_field_shape(field, places.get(field.message_type, 0)) for field in fields]
        shapes.append(Shape(described, message.GetOptions().map_entry))
    return shapes


def _field_shape(field: Any, message: int) -> FieldShape:
    oneof = field.containing_oneof
    bit = 1 << oneof.index % 64 if oneof and len(oneof.fields) > 1 else 0
    return FieldShape(field.number, field.type, message, field.is_repeated, bit)


def _holds_one_value(message: Any) -> bool:
    return message.full_name in WRAPPERS or is_box(message)


def _has_own_fields(message: Any) -> bool:
    return message.full_name not in WELL_KNOWN and not _holds_one_value(message)


def _empty(message: Any) -> Any:
    return GetMessageClass(message)()


class _Finder:
    def __init__(self, source: Source, descriptor: Any, pool: Any) -> None:
        self._source = source
        self._descriptor = descriptor
        self._pool = pool
        self.records = recipes.Records()

    def attribute(self, kind: EventType, attribute: Attribute, goal: Goal) -> Recipe:
        if not (where := self._source.fields.get(attribute.name)):
            return self._member(self._descriptor, attribute, goal)
        is_in_envelope = reads_envelopes(self._source) and steps_of(where) == ("type",)
        return self._follow(
            self._descriptor, steps_of(where), goal, Refusal() if is_in_envelope else _default(attribute)
        )

    def at(self, path: str, goal: Goal) -> Recipe:
        return self._follow(self._descriptor, steps_of(path), goal, Refusal())

    def _member(self, message: Any, attribute: Attribute, goal: Goal) -> Recipe:
        absent = self._absent(message, lambda empty: empty.member(attribute), goal, _default(attribute))
        for name in (attribute.name, *attribute.aliases):
            if field := field_for(message, name, self._pool):
                return self._part(field, goal, absent)
        return absent

    def _follow(self, message: Any, steps: Sequence[str], goal: Goal, missing: Constant | Refusal) -> Recipe:
        absent = self._absent(message, lambda empty: empty.find(path_of(tuple(steps))), goal, missing)
        if not (field := field_for(message, steps[0], self._pool)):
            return absent
        if not steps[1:]:
            return self._part(field, goal, absent)
        if field.is_repeated or not field.message_type or not _has_own_fields(field.message_type):
            return Refusal()
        return Part(_place(field), self._follow(field.message_type, steps[1:], goal, missing), absent)

    def _absent(
        self, message: Any, find: Callable[[Field], Field | None], goal: Goal, missing: Constant | Refusal
    ) -> Constant | Refusal:
        found = find(MessageField(_empty(message), self._pool))
        return recipes.constant(partial(goal.read, found)) if found else missing

    def _part(self, field: Any, goal: Goal, absent: Constant | Refusal) -> Recipe:
        kind = goal.kind
        if not field.is_repeated:
            return Part(_place(field), self._value(field, goal), absent, is_column=True)
        if kind.kind == "list" and not is_map(field):
            return Part(_place(field), Items(self._value(field, goal_of(kind.item))), is_column=True)
        if kind.kind == "map" and is_map(field):
            return Part(_place(field), self._entries(field.message_type, kind), is_column=True)
        return Refusal()

    def _entries(self, entry: Any, kind: Type) -> Entries:
        key, held = entry.fields
        goal = goal_of(kind.item)
        zero = _empty(held.message_type) if held.message_type else held.default_value
        value = Part(1, self._value(held, goal), recipes.constant(partial(self._read, held, goal, zero)))
        written_key = Part(0, Reading(Usual("string"), lambda raw: raw), Constant(key.default_value))
        return Entries(written_key, value, partial(_with_own_keys, kind.members[0]))

    def _read(self, field: Any, goal: Goal, value: Any) -> Any:
        return goal.read(field_of_value(field, value, self._pool))

    def _value(self, field: Any, goal: Goal) -> Recipe:
        """Of a field that does not repeat, or of one item."""
        read, message = partial(self._read, field, goal), field.message_type
        if field.enum_type:
            return recipes.symbols(lambda number: read(field.enum_type.values_by_number[number].number))
        if not message:
            return Reading(goal.usual, read)
        if message.full_name == _TIMESTAMP and _is_as_published(message):
            return Timestamp(Reading(goal.counted_in(_MICROSECOND), lambda time: read(_timestamp(message, time))))
        if _holds_one_value(message):
            return self._part(message.fields[0], goal, recipes.constant(partial(read, _empty(message))))
        if goal.kind.record and _has_own_fields(message) and not is_choice(message):
            record = goal.kind.record
            return self.records.nested((message, record), partial(self._members, message, record))
        parse = GetMessageClass(message).FromString
        return Part(len(message.fields), Reading(None, lambda data: read(parse(data))))

    def _members(self, message: Any, kind: EventType) -> dict[str, Recipe]:
        return {name: self._member(message, each, goal_of(each.type)) for name, each in kind.attributes.items()}


def _place(field: Any) -> int:
    return sum(other.number < field.number for other in field.containing_type.fields)


def _default(attribute: Attribute) -> Constant | Refusal:
    return Refusal() if attribute.required else Constant(attribute.default)


def _is_as_published(timestamp: Any) -> bool:
    fields = _in_order(timestamp)
    return [(field.name, field.type, field.has_presence or field.is_repeated) for field in fields] == _TIMESTAMP_FIELDS


def _timestamp(descriptor: Any, time: int) -> Any:
    message = _empty(descriptor)
    WELL_KNOWN[_TIMESTAMP].write(message, time)
    return message


def _with_own_keys(kind: Type, items: dict[Any, Any]) -> dict[Any, Any]:
    return {read_key(kind, key): items[key] for key in sorted(items)}
