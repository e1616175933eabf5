"""CSV as a format."""

from collections.abc import Iterator

from rejoinder.formats.csv import files
from rejoinder.formats.files.blocks import Block, FileInput
from rejoinder.formats.files.opening import OpenFile, is_text
from rejoinder.formats.format import Fit, Format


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


CSV = CsvFormat()
