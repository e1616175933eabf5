"""The fast path for CSV: each attribute's column and conversion are chosen once for a file."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rejoinder.formats.csv.layout import CsvLayout
from rejoinder.formats.event_time import time_function, time_of_attribute
from rejoinder.formats.fast import SKIPPED, FastReader, NoFastPath, reads_outside_the_value, refuse
from rejoinder.formats.mapping import reads_envelopes, time_reader
from rejoinder.formats.text import PLAIN_REAL, read_text
from rejoinder.model.channels import Source
from rejoinder.model.types import ID, TIME, Attribute, Event, EventType


def fast_reader(source: Source, layout: CsvLayout) -> FastReader:
    """It takes a row's cells as its data."""
    if reads_outside_the_value(source) or reads_envelopes(source):
        return refuse
    if source.type:
        return _reader_of(source, layout, source.type)
    column = layout.column(source.type_from or "")
    kinds = {label: kind for label, kind in source.types.items() if label == label.strip()}
    readers = {label: _reader_of(source, layout, kind) for label, kind in kinds.items()}

    def read_row(row: Any, time: int | None, prefix: str, offset: int | str) -> Event:
        label = row[column].strip()
        if label and source.listed and label not in readers:
            return SKIPPED
        return readers[label or None](row, time, prefix, offset)  # type: ignore[index]

    return read_row


def _reader_of(source: Source, layout: CsvLayout, kind: EventType) -> FastReader:
    blank = [kind.name, None, None, *(attribute.default for attribute in kind.attributes.values())]
    steps = []
    for name, attribute in kind.attributes.items():
        if (column := layout.column(source.path_of(name))) is not None:
            convert = _converter(source, kind, attribute, layout.marks.get(column, "."))
            steps.append((kind.position(name), column, convert))
        elif attribute.required:
            return refuse
    if source.time:
        if (column := layout.column(source.time.field)) is None:
            return refuse
        steps.append((TIME, column, time_function(source.time)))
    timed = (kind.position(kind.time), kind.attributes[kind.time].type) if kind.time and not source.time else None
    identified = kind.position(kind.id) if kind.id else ID

    def read(row: list[str], time: int | None, prefix: str, offset: int | str) -> Event:
        event = blank.copy()
        event[TIME] = time
        for position, column, convert in steps:
            event[position] = convert(row[column])
        if timed:
            event[TIME] = time_of_attribute(timed[1], event[timed[0]], None)
        if event[TIME] is None:
            raise NoFastPath
        event[ID] = f"{prefix}{offset}" if event[identified] is None else str(event[identified])
        return tuple(event)

    return read


def _converter(source: Source, kind: EventType, attribute: Attribute, mark: str | None) -> Callable[[str], Any]:
    held = attribute.type
    read = partial(read_text, held, mark=mark)

    def other(cell: str) -> Any:
        return None if held.optional and not cell else read(cell)

    if held.kind == "string" and not (held.symbols or held.uuid):
        return lambda cell: cell or other(cell)
    if held.is_whole:
        digits = 10 if held.kind == "int" else 19
        return lambda cell: int(cell) if len(cell) < digits and cell.isdigit() and cell.isascii() else other(cell)
    if held.kind in ("float", "double") and mark != ",":
        return lambda cell: float(cell) if PLAIN_REAL(cell) else other(cell)
    if read_time := time_reader(source, kind, attribute):
        return lambda cell: read_time(text, None) if (text := cell.strip()) else other(cell)
    return other
