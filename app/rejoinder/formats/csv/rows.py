"""Cuts the lines of a CSV file into rows and cells."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from functools import partial

from rejoinder.formats.csv.layout import CsvLayout
from rejoinder.formats.csv.spreadsheets import Unpadder, is_rounded
from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.model.values import BadValue


def rows_of(lines: Iterator[str], layout: CsvLayout) -> Iterator[tuple[int, list[str] | BadValue]]:
    """A line without quotes is only split. The `csv` module reads the others."""
    delimiter, unpadder, quoted = layout.delimiter, Unpadder(layout.delimiter), _QuotedRows(lines, layout)
    before, after, other_blank = f" {delimiter}", f"{delimiter} ", "\xa0" if delimiter == "\t" else "\t"
    line = layout.first_line + 1
    for text in lines:
        if '"' in text or delimiter == " " or len(text) > MOST_BYTES:
            quoted.waiting.append(text)
            while quoted.waiting:
                text, row, count = quoted.next_row()
                yield line, row if isinstance(row, BadValue) else _tidied(text, row, layout, unpadder)
                line += count
            continue
        text = text.rstrip("\r\n")
        is_padded = " " in text and (before in text or after in text or text[0] == " " or text[-1] == " ")
        if is_padded or "E+" in text or other_blank in text or "\xa0" in text:
            yield line, _tidied(text, text.split(delimiter), layout, unpadder)
        else:
            yield line, text.split(delimiter)
        line += 1


class _QuotedRows:
    """A quote that is never closed spoils its own line only: the lines that it swallowed are read again."""

    def __init__(self, lines: Iterator[str], layout: CsvLayout) -> None:
        self.waiting = deque[str]()
        self._lines = lines
        self._taken = list[str]()
        self._read = partial(csv.reader, strict=True, delimiter=layout.delimiter, skipinitialspace=layout.padded)
        self._reader = self._read(iter(self._take, ""))

    def _take(self) -> str:
        text = self.waiting.popleft() if self.waiting else next(self._lines, "")
        self._taken.append(text)
        return text

    def next_row(self) -> tuple[str, list[str] | BadValue, int]:
        """Begins with the first line that is waiting. Gives the row's text, its cells and the number of its lines."""
        taken = self._taken
        taken.clear()
        try:
            row = next(self._reader, [])
        except csv.Error:
            self.waiting.extendleft(filter(None, reversed(taken[1:])))
            self._reader = self._read(iter(self._take, ""))
            return taken[0], self._mended(taken[0]), 1
        text = "".join(taken)
        return text, row if len(text) <= MOST_BYTES else too_large(), len(taken)

    def _mended(self, text: str) -> list[str] | BadValue:
        """Spaces after a closing quote do no harm; anything else there leaves the cell in doubt."""
        if len(text) > MOST_BYTES:
            return too_large()
        if text.count('"') % 2:
            return BadValue("a quote in this row is not closed")
        try:
            return next(self._read([re.sub(r'" +(?=[,;\t|]|\s*$)', '"', text)]))
        except csv.Error:
            return BadValue('a quote inside a quoted cell must be doubled: ""')


def _tidied(text: str, row: list[str], layout: CsvLayout, unpadder: Unpadder) -> list[str] | BadValue:
    """`row` is what the `csv` module has made of the text. It does not tell which cells were quoted."""
    if layout.delimiter != " " and unpadder.may_be_padded(text):
        row = unpadder.cells(text) or row
    for column in layout.exact if "E+" in text else ():
        if column < len(row) and is_rounded(row[column]):
            cause = f"a spreadsheet has rounded this id to {row[column].strip()}; export its column as text"
            return BadValue(cause, layout.names[column].strip())
    return row
