"""Finds how a CSV file is laid out. The columns that the source wants tell the header and the delimiter."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from rejoinder.formats.files.blocks import FileInput
from rejoinder.formats.json_keys import steps_of
from rejoinder.formats.mapping import is_outside, reads_envelopes
from rejoinder.formats.samples import SAMPLER
from rejoinder.formats.text import decimal_mark
from rejoinder.model.channels import Source
from rejoinder.model.problems import Mistake, Place, nearest

SAMPLE_LINES = 1000
_DELIMITERS = ",;\t| "
_MOST_TITLE_ROWS = 50
_YEAR_LAST = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b", re.ASCII)
_LIKE_DATA = re.compile(r"\s*(?!(19|20)\d\d\s*$)[-+]?\d[\d.,:/ TZ+-]*", re.ASCII)  # a year can head a column
_ANNOUNCED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's way to name the delimiter


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


@lru_cache(4096)
def _spellings(name: str) -> tuple[str, ...]:
    """From the strictest to the loosest, by which `Case ID` and `case_id` are `caseId`."""
    return name.strip(), _folded(name), re.sub(r"[\s_#-]+", "", _folded(name))


@dataclass
class CsvLayout:
    delimiter: str
    names: list[str]
    first_line: int = 0  # how many lines come before the first row of data
    padded: bool = False  # spaces follow the delimiter
    width: int = 0  # the most cells that a row may fill
    is_numbered: bool = False  # it has no header, and nobody has named its columns
    marks: dict[int, str | None] = field(default_factory=dict)  # the decimal mark of each column
    day_first: dict[int, bool] = field(default_factory=dict)  # for columns of dates whose order is known
    read: set[int] = field(default_factory=set)  # the columns that the source reads
    exact: list[int] = field(default_factory=list)  # those of text or whole numbers, in which each digit counts
    _found: dict[str, list[int]] = field(default_factory=dict)

    def columns(self, name: str) -> list[int]:
        """The columns that fit the name best."""
        if name not in self._found:
            fits = (
                [n for n, own in enumerate(self.names) if own and _spellings(own)[level] == spelling]
                for level, spelling in enumerate(_spellings(name))
            )
            self._found[name] = next(filter(None, fits), [])
            if not self._found[name] and (unquoted := ".".join(steps_of(name))) != name:
                self._found[name] = self.columns(unquoted)
        return self._found[name]

    def column(self, name: str) -> int | None:
        return next(iter(self.columns(name)), None)

    def put_years_first(self, row: list[str]) -> None:
        for column, is_day_first in self.day_first.items():
            if column < len(row) and (found := _YEAR_LAST.match(row[column])):
                day, month = found.group(1, 2) if is_day_first else found.group(2, 1)
                if int(month) <= 12:
                    row[column] = f"{found[3]}-{month:0>2}-{day:0>2}{row[column][found.end() :]}"


def _alternatives(where: str, attribute: str = "") -> tuple[str, ...]:
    return (where, where.partition(":")[2] or where, attribute or where) if is_outside(where) else (where,)


def _wanted(source: Source) -> dict[tuple[str, ...], bool]:
    """The columns that the source reads, each by the names that it may have, and whether no row can do without."""
    kinds = [source.table.put] if source.table else source.event_types()
    wanted: dict[tuple[str, ...], bool] = {}
    for kind in kinds:
        for name in kind.attributes:
            is_needed = all(name in other.attributes and other.attributes[name].required for other in kinds)
            wanted[_alternatives(source.path_of(name), name)] = is_needed and not reads_envelopes(source)
    if source.time:
        wanted[_alternatives(source.time.field)] = True
    if source.type_from:
        wanted[_alternatives(source.type_from)] = True
    if reads_envelopes(source):
        wanted |= {("type",): True, ("time",): wanted.get(("time",), False), ("id",): False}
    return wanted


def _rows(lines: Sequence[str], delimiter: str, padded: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the number of lines up to its end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded)
    try:
        yield from ((reader.line_num, row) for row in reader if "".join(row).strip())
    except csv.Error:
        return


def detect(file: FileInput, sample: Sequence[str]) -> CsvLayout | None:
    """None for a file without rows. Raises Mistake."""
    announced = _ANNOUNCED.fullmatch(sample[0]) if sample else None
    lines = ["\n", *sample[1:]] if announced else sample
    if not any(line.strip(_DELIMITERS + "\r\n\x1a") for line in lines):
        return None
    wanted = _wanted(file.source)
    delimiters = announced[1] if announced else _DELIMITERS
    if file.source is SAMPLER:
        layout = _by_looks(lines, delimiters)
    elif file.source.columns:
        layout = _by_columns(list(file.source.columns), lines, delimiters)
    else:
        layout = _by_header(wanted, lines, delimiters)
    if file.source is not SAMPLER:
        _check_columns(file, layout, wanted, lines)
    rows = [row for _, row in _rows(lines[layout.first_line :], layout.delimiter, layout.padded)]
    if not file.source.columns and _has_row_numbers(layout, rows):
        layout = CsvLayout(layout.delimiter, ["", *layout.names], layout.first_line, layout.padded)
    layout.width = max(layout.width, len(layout.names))
    layout.read = {column for names in wanted for name in names for column in layout.columns(name)}
    layout.exact = _exact_columns(file.source, layout)
    _find_marks(file.source, layout, rows)
    _find_date_orders(file.source, layout, rows)
    return layout


def _is_padded(line: str, delimiter: str) -> bool:
    outside = re.sub(r'"[^"]*"', "x", line).strip()
    return delimiter == " " or 0 < outside.count(delimiter) == outside.count(delimiter + " ")


def _by_header(wanted: dict[tuple[str, ...], bool], lines: Sequence[str], delimiters: str) -> CsvLayout:
    best: tuple[tuple[int, ...], CsvLayout] | None = None
    starts = islice((n for n, line in enumerate(lines) if line.strip()), _MOST_TITLE_ROWS)
    for start in starts:  # each line afresh, since a title may hold a stray quote
        for delimiter in delimiters:
            padded = _is_padded(lines[start], delimiter)
            rows = list(islice(_rows(lines[start : start + 20], delimiter, padded), 6))
            if not rows:
                continue
            layout = CsvLayout(delimiter, rows[0][1], start + rows[0][0], padded)
            named = sum(any(map(layout.columns, names)) for names in wanted)
            alike = sum(len(row) == len(layout.names) for _, row in rows) == len(rows)
            score = named, named == len(wanted) or alike, delimiter != " " and len(layout.names) > 1
            if best is None or score > best[0]:
                best = score, layout
    return best[1] if best else CsvLayout(",", [])


def _by_looks(lines: Sequence[str], delimiters: str) -> CsvLayout:
    """Where no column is known. The first full row is the header, unless it holds numbers; then they are numbered."""
    found = _by_columns(["", ""], lines, delimiters)
    before = 0
    for end, row in _rows(lines, found.delimiter, found.padded):
        if sum(map(bool, row)) >= max(min(found.width, 2), found.width // 2) and len(row) >= found.width - 1:
            if not any(map(_LIKE_DATA.fullmatch, row)):
                return CsvLayout(found.delimiter, row, end, found.padded)
            break
        before = end
    names = [f"column{number}" for number in range(1, found.width + 1)]
    return CsvLayout(found.delimiter, names, before, found.padded, is_numbered=True)


def _by_columns(names: list[str], lines: Sequence[str], delimiters: str) -> CsvLayout:
    def candidate(delimiter: str) -> tuple[tuple[int, ...], CsvLayout]:
        padded = all(_is_padded(line, delimiter) for line in lines[-20:] if line.strip())
        rows = list(islice(_rows(lines, delimiter, padded), 200))
        widths = Counter(len(row) for _, row in rows)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        layout = CsvLayout(delimiter, names, 0, padded, usual)
        for end, row in rows:
            is_title = len(names) > 2 and len(row) < usual and sum(map(bool, row)) == 1
            if is_title or [_spellings(cell)[-1] for cell in row[: len(names)]] == [_spellings(n)[-1] for n in names]:
                layout.first_line = end
            else:
                break
        return (delimiter != " " and usual >= len(names), usual == len(names), usual > 1, widths[usual]), layout

    return max(map(candidate, delimiters), key=lambda pair: pair[0])[1]


def _check_columns(
    file: FileInput, layout: CsvLayout, wanted: dict[tuple[str, ...], bool], lines: Sequence[str]
) -> None:
    line = max(layout.first_line, 1)
    place = Place(file.name, line, 1, len(lines[line - 1].rstrip()), lines[line - 1].rstrip())
    if reads_envelopes(file.source) and not layout.columns("type"):
        hint = "for a source's own records, add `--source NAME`"
        raise Mistake("this file holds no envelopes: it reads as CSV, and has no column `type`", place, hint)
    if not any(layout.columns(name) for names in wanted for name in names):
        shown = ", ".join(f"`{names[0]}`" for names in islice(wanted, 8))
        hint = "for a file without a header, give the source `columns`"
        raise Mistake(f"no header names any of the columns {shown}", place, hint)
    for names, is_needed in wanted.items():
        columns = next(filter(None, map(layout.columns, names)), [])
        if is_needed and not columns:
            hint = nearest(names[0], filter(None, layout.names))
            raise Mistake(f"there is no column `{names[0]}`", place, hint)
        if columns[1:]:
            raise Mistake(f"columns {columns[0] + 1} and {columns[1] + 1} are both called `{names[0]}`", place)


def _has_row_numbers(layout: CsvLayout, rows: list[list[str]]) -> bool:
    """R writes a first column that the header does not name."""
    longer = [row for row in rows if len(row) == len(layout.names) + 1 and row[0].isdigit()]
    is_usual = len(longer) > 0.9 * len(rows)
    return is_usual and any(row[-1].strip() for row in longer) and len({row[0] for row in longer}) == len(longer)


def _exact_columns(source: Source, layout: CsvLayout) -> list[int]:
    columns = {
        layout.column(source.path_of(name))
        for kind in source.event_types()
        for name, attribute in kind.attributes.items()
        if attribute.type.is_whole or attribute.type.kind == "string"
    }
    return sorted(column for column in columns if column is not None)


def _find_marks(source: Source, layout: CsvLayout, rows: list[list[str]]) -> None:
    """A column's own numbers tell its decimal mark; else the other columns' do; else a semicolon means a comma."""
    numeric = {
        layout.column(source.path_of(name))
        for kind in source.event_types()
        for name, attribute in kind.attributes.items()
        if attribute.type.is_number or attribute.type.kind == "duration"
    }
    seen = {
        n: Counter(filter(None, (decimal_mark(row[n]) for row in rows if n < len(row))))
        for n in numeric
        if n is not None
    }
    overall = sum(seen.values(), Counter[str]())
    usual = overall.most_common(1)[0][0] if overall else "," if layout.delimiter == ";" else None
    layout.marks = {n: marks.most_common(1)[0][0] if marks else usual for n, marks in seen.items()}


def _find_date_orders(source: Source, layout: CsvLayout, rows: list[list[str]]) -> None:
    """A day above 12 in the column tells; else the source's time format does. An event's time is never inferred."""
    stated = re.match(r"(%d\W%m|%m\W%d)\W%[yY]", source.time.format or "") if source.time else None
    for column in _columns_of_dates(source, layout):
        dates = filter(None, (_YEAR_LAST.match(row[column]) for row in rows if column < len(row)))
        orders = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[2])) > 12}
        if len(orders) == 1 or (stated and not orders):
            layout.day_first[column] = orders.pop() if orders else bool(stated and stated[1][1] == "d")


def _columns_of_dates(source: Source, layout: CsvLayout) -> list[int]:
    dated = set[int | None]()
    others = {layout.column(source.time.field)} if source.time else set()
    for kind in source.event_types():
        for name, attribute in kind.attributes.items():
            is_dated = attribute.type.kind in ("date", "timestamp") and (source.time or name != kind.time)
            is_dated = is_dated and not (name in source.rules and source.rules[name].format)
            (dated if is_dated else others).add(layout.column(source.path_of(name)))
    return [column for column in dated - others if column is not None]
