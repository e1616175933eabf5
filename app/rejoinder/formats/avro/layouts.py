"""Tells the native reader how one writer's schema gives a source's events. It follows `resolution.py`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from rejoinder.formats import recipes
from rejoinder.formats.avro import connect
from rejoinder.formats.avro.resolution import AvroField, branch_for, connect_meaning, field_for
from rejoinder.formats.connect.layouts import usual_with_meaning
from rejoinder.formats.fast import NoFastPath, reads_outside_the_value
from rejoinder.formats.json_keys import steps_of
from rejoinder.formats.layouts import Goal, Reading, Usual, goal_of
from rejoinder.formats.recipes import BinaryLayout, Branches, Constant, Entries, Items, Part, Recipe, Refusal, Tagged
from rejoinder.model import values
from rejoinder.model.avro_schema import Schema
from rejoinder.model.channels import Source
from rejoinder.model.logical_types import NANOSECONDS
from rejoinder.model.types import STRING, Attribute, EventType, Type
from rejoinder.model.values import BadValue

_KEY = Part(0, Reading(Usual("string"), str))


class Shape(NamedTuple):
    kind: str
    size: int  # a fixed's bytes, or the number of an enum's symbols
    parts: list[int]  # the places of the shapes that it holds


def layout_of(source: Source, schema: Schema, label: str) -> BinaryLayout:
    """Raises NoFastPath."""
    if reads_outside_the_value(source) or schema.kind != "record" or connect.is_change(schema):
        raise NoFastPath
    finder = _Finder(source, schema)
    return BinaryLayout(_shapes(schema), recipes.types_by_schema(source, finder, label), finder.records.recipes)


def _shapes(outermost: Schema) -> list[Shape]:
    schemas, places, shapes = [outermost], {outermost: 0}, []
    for schema in schemas:
        parts = [*schema.fields.values(), *schema.members]
        for part in parts:
            if part not in places:
                places[part] = len(schemas)
                schemas.append(part)
        shapes.append(Shape(schema.kind, schema.size or len(schema.symbols), [places[part] for part in parts]))
    return shapes


class _Finder:
    def __init__(self, source: Source, schema: Schema) -> None:
        self._source = source
        self._schema = schema
        self.records = recipes.Records()

    def attribute(self, kind: EventType, attribute: Attribute, goal: Goal) -> Recipe:
        where = self._source.fields.get(attribute.name)
        return self.at(where, goal) if where else self._member(self._schema, attribute, goal)

    def at(self, path: str, goal: Goal) -> Recipe:
        return self._follow(self._schema, steps_of(path), goal)

    def _member(self, record: Schema, attribute: Attribute, goal: Goal) -> Recipe:
        if name := field_for(record, attribute):
            return self._follow(record, [name], goal)
        return Refusal() if attribute.required else Constant(attribute.default)

    def _follow(self, schema: Schema, steps: Sequence[str], goal: Goal) -> Recipe:
        if schema.kind == "union":
            return Branches([self._follow(branch, steps, goal) for branch in schema.members])
        if not steps:
            try:
                return self._value(schema, goal)
            except BadValue:
                return Refusal()
        if steps[0] not in schema.fields:
            return Refusal()
        inner = self._follow(schema.fields[steps[0]], steps[1:], goal)
        return Part(list(schema.fields).index(steps[0]), inner, is_column=connect.is_row(schema))

    def _value(self, schema: Schema, goal: Goal) -> Recipe:
        kind = goal.kind

        def read(raw: Any) -> Any:
            return goal.read(AvroField(schema, raw))

        if schema.kind == "null":
            return recipes.constant(partial(read, None))
        if kind.kind == "union":
            index = branch_for(schema, kind)
            return Tagged(index, self._value(schema, goal_of(kind.members[index].or_null(kind.optional))))
        if kind.record and schema.kind == "record":
            return self.records.nested((schema, kind.record), partial(self._members, schema, kind.record))
        if (schema.kind, kind.kind) == ("array", "list"):
            return Items(self._follow(schema.members[0], (), goal_of(kind.item)))
        if schema.kind == kind.kind == "map":
            finish = None if kind.members[0] == STRING else partial(_with_own_keys, kind.members[0])
            return Entries(_KEY, Part(1, self._follow(schema.members[0], (), goal_of(kind.item))), finish)
        if schema.kind == "enum":
            return recipes.symbols(lambda number: read(schema.symbols[number]))
        return Reading(_usual(schema, goal), read)

    def _members(self, record: Schema, kind: EventType) -> dict[str, Recipe]:
        return {name: self._member(record, each, goal_of(each.type)) for name, each in kind.attributes.items()}


def _usual(schema: Schema, goal: Goal) -> Usual | None:
    if meaning := connect_meaning(schema):
        return usual_with_meaning(meaning, goal)
    if "timestamp" in schema.logical and not goal.kind.is_whole:
        return goal.counted_in(NANOSECONDS[schema.logical.rpartition("-")[2]])
    is_held_alike = schema.logical in ("", goal.kind.kind) or (schema.kind in ("int", "long") and goal.kind.is_whole)
    return goal.usual if is_held_alike else None


def _with_own_keys(kind: Type, items: dict[str, Any]) -> dict[Any, Any]:
    return {values.read_key(kind, key): item for key, item in items.items()}
