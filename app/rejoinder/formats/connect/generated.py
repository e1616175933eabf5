"""The fast path for change events and a table's rows in JSON, where each attribute stands under its exact name."""

from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from rejoinder.expressions.code import Unit
from rejoinder.formats.connect import changes, in_json, schemaless
from rejoinder.formats.connect.described import DescribedField, Meant
from rejoinder.formats.connect.unchanged import is_placeholder
from rejoinder.formats.fields import Field, JsonField, steps_of
from rejoinder.formats.generation import (
    SKIPPED,
    NoFastPath,
    begin_reader,
    emit_return,
    finish_reader,
    refuse,
    time_function,
)
from rejoinder.formats.json_readings import takes_members
from rejoinder.formats.mapping import TIME_KINDS, TimeReader, has_unit, is_outside, time_reader
from rejoinder.model.channels import Source
from rejoinder.model.types import Attribute, Event, EventType, Type

_ROWS = {"c": "after", "r": "after", "u": "after", "d": "before"}
_PARTS = ("before", "after", "source")
_HELD_ALIKE = {  # tests of a value that leave nothing to convert
    "boolean": "type({0}) is bool",
    "int": f"type({{0}}) is int and {-(2**31)} <= {{0}} < {2**31}",
    "long": f"type({{0}}) is int and {-(2**63)} <= {{0}} < {2**63}",
    "string": "type({0}) is str and {0}.isascii() and not is_placeholder({0})",
}


class FastChanges:
    """`read` is a FastReader."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._readers: dict[str, Any] = {}  # by operation
        is_typed = bool(source.type or source.table or source.type_from == "op")
        self.is_possible = is_typed and not any(map(is_outside, source.paths()))

    def suit(self, data: bytes | None) -> bool:
        """Whether the batch that begins with this record is likely one of change events."""
        return self.is_possible and data is not None and b'"op"' in data and b'"after"' in data

    def read(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        change, schema = in_json.parse(data), None
        if "specversion" in change:
            raise NoFastPath
        if "payload" in change:
            change, schema = in_json.payload_of(change)
        if self._source.table and "op" not in change:
            operation, row, change, has_schema = "r", change, {}, True  # only a change's columns are in doubt
        else:
            operation, has_schema = change["op"], bool(schema and schema.has_rows)
            row = change[_ROWS[operation]]
            if "source" not in change or "after" not in change or (schema and schema.mark and not has_schema):
                raise NoFastPath
        if type(row) is not dict:
            raise NoFastPath
        read = self._readers.get(operation) or self._reader_for(operation)
        event: Event = read(change, row, has_schema, time, prefix, offset)
        return event

    def _reader_for(self, operation: str) -> Any:
        source = self._source
        self._readers[operation] = refuse
        of_table = source.table and (source.table.delete if operation == "d" else source.table.put)
        if kind := of_table or source.type or source.types.get(operation):
            with suppress(NoFastPath):
                self._readers[operation] = _generate(source, kind)
        elif source.listed:
            self._readers[operation] = lambda *_: SKIPPED
        return self._readers[operation]


def _generate(source: Source, kind: EventType) -> Any:
    unit = begin_reader("change, row, has_schema, time, prefix, offset")
    unit.use(is_placeholder)
    attributes = {name: _emit_attribute(unit, source, kind, a) for name, a in kind.attributes.items()}
    if source.time:
        _emit_look_up(unit, "time", steps_of(source.time.field))
        unit.line(f"if type(time) is {unit.constant(Meant)}: time = {unit.constant(DescribedField)}(time).scalar()")
        unit.line(f"time = {unit.constant(time_function(source.time))}(time)")
    emit_return(unit, source, kind, attributes)
    return finish_reader(unit)


def _emit_look_up(unit: Unit, target: str, steps: tuple[str, ...]) -> None:
    column = unit.constant(steps[-1])
    if not steps[1:]:
        unit.line(f"if {column} in change: raise NoFastPath", f"{target} = row[{column}]")
    elif not steps[2:] and steps[0] in _PARTS:
        unit.line(f"{target} = change[{unit.constant(steps[0])}][{column}]")
    else:
        raise NoFastPath


def _emit_attribute(unit: Unit, source: Source, kind: EventType, attribute: Attribute) -> str:
    held, variable, where = attribute.type, unit.name(), source.fields.get(attribute.name)
    steps, is_plain = steps_of(where) if where else (attribute.name,), unit.constant(_is_plainly_spelt)
    column = unit.constant(steps[-1])
    if takes_members(held):
        if steps[1:]:
            raise NoFastPath
        unit.line(f"if not {is_plain}({column}, change, row): raise NoFastPath")
    may_lack = not (attribute.required or steps[1:] or source.table)
    with unit.block(f"if {column} in row" if may_lack else "if True"):
        _emit_look_up(unit, variable, steps)
        is_clear = held.kind in TIME_KINDS and has_unit(source, kind, attribute)
        convert = unit.constant(partial(_converted, held, time_reader(source, kind, attribute), is_clear))
        test = None if held.symbols or held.uuid else _HELD_ALIKE.get(held.kind)
        unit.line(
            f"if not ({test.format(variable) if test else False}): {variable} = {convert}({variable}, has_schema)"
        )
    if may_lack:
        with unit.block("else"):
            unit.line(f"if not {is_plain}({column}, change, row): raise NoFastPath")
            unit.line(f"{variable} = {unit.constant(attribute.default)}")
    return variable


def _is_plainly_spelt(column: str, change: dict[str, Any], row: dict[str, Any]) -> bool:
    """Whether no other key stands for the column or a part of it, in another letter case or with dots."""
    return column not in change and _has_no_other_spelling(column, (*change, *row))


@lru_cache(1024)
def _has_no_other_spelling(column: str, keys: tuple[str, ...]) -> bool:
    others = (key.casefold().partition(".")[0] for key in keys if key != column)
    return column not in changes.WRAPPER and column.casefold() not in others


def _converted(kind: Type, read_time: TimeReader | None, is_clear: bool, value: Any, has_schema: bool) -> Any:
    if is_placeholder(value):
        raise NoFastPath
    found: Field = DescribedField(value) if has_schema else JsonField(value)
    if not has_schema and not is_clear:
        found = schemaless.vet(found, kind)
    if read_time and (scalar := found.scalar()) is not None:
        return read_time(scalar, None)
    return found.read(kind)
