"""The rows of a CSV file as records."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from rejoinder.formats.csv.fast import fast_reader
from rejoinder.formats.csv.layout import SAMPLE_LINES, CsvLayout, detect
from rejoinder.formats.csv.rows import rows_of
from rejoinder.formats.csv.spreadsheets import what_row_is
from rejoinder.formats.fields import Field, TextField
from rejoinder.formats.files.blocks import FileInput, Outcome
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.limits import MOST_BYTES
from rejoinder.formats.mapping import Record, reads_envelopes
from rejoinder.formats.unseen import FIRST
from rejoinder.model.channels import Source
from rejoinder.model.types import Attribute, Type
from rejoinder.model.values import BadValue

_BLANK = "\x1a \t"


@dataclass(slots=True)
class RowField:
    layout: CsvLayout
    cells: list[str]

    def find(self, where: str) -> Field | None:
        column = self.layout.column(where)
        if column is None or column >= len(self.cells):
            return None
        return TextField(self.cells[column], self.layout.marks.get(column, "."))

    def member(self, attribute: Attribute) -> Field | None:
        return self.find(attribute.name)

    def names(self) -> Iterator[str]:
        return (name.strip() for column, name in enumerate(self.layout.names) if column not in self.layout.read)

    def scalar(self) -> Any:
        return None

    def read(self, kind: Type) -> Any:
        raise BadValue("a whole row is not a value")


def read(file: FileInput, opened: OpenFile) -> Iterator[Outcome]:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))
    lines = opened.lines()
    sample = list(islice(lines, SAMPLE_LINES))
    if not (layout := detect(file, sample)):
        return
    fast = fast_reader(file.source, layout)
    width = layout.width
    names = [name.strip() for name in layout.names]
    prefix = file.prefix
    fill = partial(_fill, file.source, layout)
    first_rows = islice(rows_of(iter(sample[layout.first_line :]), layout), FIRST if file.unseen.is_watching else 10)
    filled = {line: row for line, row in first_rows if isinstance(row, list) and "".join(row).strip(_BLANK)}
    file.show(fill, list(filled.values()))
    first_line = min(filled, default=0)
    for line, row in rows_of(chain(sample[layout.first_line :], lines), layout):
        if isinstance(row, BadValue):
            yield line, row
        elif not row or (not row[0].strip(_BLANK) and not "".join(row).strip(_BLANK)) or row == names:
            continue  # an empty row, or the header again where files were joined
        elif len(row) > width and "".join(row[width:]).strip():
            cause = f"the row has {len(row)} cells, not {width}; one that holds the delimiter needs quotes"
            yield line, BadValue(cause)
        else:
            if layout.day_first:
                layout.put_years_first(row)
            try:
                yield line, fast(row, None, prefix, line)
            except Exception:
                outcome = file.outcome(fill, row, line)
                if isinstance(outcome, BadValue) and (what := what_row_is(row, line == first_line)):
                    outcome = BadValue(f"{what} ({outcome})")
                yield line, outcome


def _fill(source: Source, layout: CsvLayout, record: Record, row: list[str]) -> None:
    record.body = RowField(layout, row)
    if reads_envelopes(source):
        record.envelope = record.body
