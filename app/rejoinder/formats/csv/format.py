"""CSV as a format."""

from collections.abc import Iterator

from rejoinder.formats.csv import files
from rejoinder.formats.csv.spreadsheets import what_row_is
from rejoinder.formats.files.blocks import Block, FileInput
from rejoinder.formats.files.opening import OpenFile, is_text
from rejoinder.formats.format import Fit, Format
from rejoinder.formats.mapping import Record
from rejoinder.formats.samples import Sample


class CsvFormat(Format):
    name = "csv"
    title = "CSV"
    content_type = "text/csv"

    def fit(self, head: bytes, suffixes: set[str]) -> Fit:
        if suffixes & {".csv", ".tsv"}:
            return Fit.VERY_LIKELY
        return Fit.POSSIBLE if is_text(head) else Fit.NONE

    def read_file(self, file: FileInput, opened: OpenFile) -> Iterator[Block]:
        return file.collect(files.read(file, opened))

    def sample(self, record: Record, data: list[str]) -> Sample | None:
        assert isinstance(record.body, files.RowField)
        if what_row_is(data, is_first=True):
            return None
        layout = record.body.layout
        cells = {name.strip(): cell for name, cell in zip(layout.names, data, strict=False) if name.strip()}
        return Sample(cells, paths="columns", columns=layout.names if layout.is_numbered else ())


CSV = CsvFormat()
