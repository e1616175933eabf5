"""Tells the native reader how change events and a table's rows in JSON give a source's events."""

from functools import partial
from typing import Any, NamedTuple

from rejoinder.formats.connect import changes, schemaless, temporal, unchanged
from rejoinder.formats.connect.described import DescribedField
from rejoinder.formats.connect.json_schemas import Mark, MeaningMark, StructMark, marked, real, schema_in
from rejoinder.formats.connect.meanings import Meaning
from rejoinder.formats.fast import NoFastPath
from rejoinder.formats.fields import Field, JsonField, steps_of
from rejoinder.formats.json import layouts as json_layouts
from rejoinder.formats.json_readings import takes_members
from rejoinder.formats.layouts import Goal, Reading, Types, Usual, types_of
from rejoinder.formats.mapping import TIME_KINDS, has_unit
from rejoinder.model.channels import Source
from rejoinder.model.times import NANOSECONDS
from rejoinder.model.types import Attribute, EventType
from rejoinder.model.values import BadValue

_ROWS = {"c": "after", "r": "after", "u": "after", "d": "before"}
_PARTS = ("before", "after", "source")
_OWN_FIELDS = ("op", "ts_ms", "ts_us", "ts_ns")  # of a change, which win over its columns


class Column(NamedTuple):
    holder: str | None  # the part of the change that has it, or None for the record itself
    is_bare: bool  # the source names no holder, so it is the row's; a field of the change by that name refuses
    field: json_layouts.Field


class Operation(NamedTuple):
    name: str
    row: str
    types: Types[Column]


class ChangesLayout(NamedTuple):
    is_wrapped: bool  # the frame holds all up to the payload
    operations: list[Operation]
    plain_row: Types[Column] | None  # for a table's record that is no change event
    placeholders: list[str] = sorted(unchanged.TEXTS)


def layout_of(source: Source, written_schema: bytes | None) -> ChangesLayout:
    """Raises NoFastPath."""
    try:
        schema = schema_in(written_schema) if written_schema else None
    except BadValue:
        raise NoFastPath from None
    mark, has_rows = (schema.mark, schema.has_rows) if schema else (None, False)
    operations = []
    if (has_rows or not mark) and not _mark_in(mark, "op"):
        for name, row in _ROWS.items():
            of_table = source.table and (source.table.delete if name == "d" else source.table.put)
            types = types_of(source, _Finder(source, mark, row, has_rows), of_table or source.type)
            operations.append(Operation(name, row, types))
    plain_row = types_of(source, _Finder(source, mark, None, True), source.table.put) if source.table else None
    return ChangesLayout(bool(schema), operations, plain_row)


def usual_with_meaning(meaning: Meaning, goal: Goal) -> Usual | None:
    if unit := temporal.UNITS_OF_MOMENTS.get(meaning.name):
        return goal.counted_in(NANOSECONDS[unit])
    if meaning.name == temporal.ZONED_TIMESTAMP and goal.kind.kind == "timestamp":
        return Usual("time")
    return goal.usual if meaning.name == temporal.DATE and goal.kind.kind == "date" else None


def _mark_in(holder: Mark | None, name: str) -> Mark | None:
    """Raises NoFastPath."""
    if holder is None:
        return None
    if not isinstance(holder, StructMark):
        raise NoFastPath
    return holder.marks.get(name)


class _Finder(NamedTuple):
    source: Source
    mark: Mark | None
    row: str | None  # the field that holds it, in a change
    is_described: bool  # else a column's unit may be in doubt

    def attribute(self, kind: EventType, attribute: Attribute, goal: Goal) -> Column:
        where, held = self.source.fields.get(attribute.name), attribute.type
        is_clear = self.is_described or (held.kind in TIME_KINDS and has_unit(self.source, kind, attribute))
        column = self._column(steps_of(where) if where else (attribute.name,), goal, is_clear)
        is_plain = column.is_bare and column.field.path.written not in changes.WRAPPER
        if takes_members(held) and not is_plain:
            raise NoFastPath
        is_required = attribute.required or bool(self.source.table) or not is_plain
        field = column.field._replace(
            is_required=is_required, default=attribute.default, takes_members=takes_members(held)
        )
        return column._replace(field=field)

    def at(self, path: str, goal: Goal) -> Column:
        return self._column(steps_of(path), goal, is_clear=True)

    def _column(self, steps: tuple[str, ...], goal: Goal, is_clear: bool) -> Column:
        *holders, name = steps
        if holders and (not self.row or holders[1:] or holders[0] not in _PARTS):
            raise NoFastPath
        is_own = bool(self.row) and not holders and name in _OWN_FIELDS
        holder = holders[0] if holders else None if is_own else self.row
        mark = _mark_in(_mark_in(self.mark, holder) if holder else self.mark, name)
        reading = Reading(_usual(mark, goal), partial(_convert, mark, goal, self.is_described, is_clear))
        return Column(holder, not holders and not is_own, json_layouts.Field(json_layouts.path_of_key(name), reading))


def _usual(mark: Mark | None, goal: Goal) -> Usual | None:
    """A list or a map may be a placeholder, which only `_convert` tells."""
    if isinstance(mark, MeaningMark):
        return usual_with_meaning(mark.meaning, goal)
    is_as_written = mark is None or (mark is real and goal.kind.is_number)
    return goal.usual if is_as_written and goal.kind.is_scalar else None


def _convert(mark: Mark | None, goal: Goal, is_described: bool, is_clear: bool, written: Any) -> Any:
    value = marked(mark, written)
    if unchanged.is_placeholder(value):
        raise NoFastPath
    found: Field = DescribedField(value) if is_described else JsonField(value)
    return goal.read(found if is_clear else schemaless.vet(found, goal.kind))
