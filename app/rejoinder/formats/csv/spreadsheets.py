"""What spreadsheets and reports leave in a CSV file, beside its data."""

import re
from collections.abc import Sequence

_BLANKS = " \t\xa0"
_TOTAL = re.compile(
    r"(grand |sub[- ]?)?totals?|sum|(gesamt|zwischen)?summe|(ins)?gesamt|totale|totaal|suma|somme|итого|合计|合計",
    re.IGNORECASE,
)
_ROUNDED = re.compile(r"\d(?:[.,](\d+))?E\+(1[1-9]|[2-9]\d)", re.ASCII)  # as Excel shows twelve digits or more
_NUMBER_OR_TIME = re.compile(r"[-+(]?[\d.,]*\d|.*\d[-/.:]\d", re.ASCII)


class Unpadder:
    """Takes the blanks around cells out of a row's text. Those inside quotes stay."""

    def __init__(self, delimiter: str) -> None:
        mark = re.escape(delimiter)
        blank = f"[{_BLANKS.replace(delimiter, '')}]"
        self._cell = re.compile(rf'{blank}*+(?:("(?:[^"]++|"")*+"){blank}*+|([^{mark}\r\n]*+))({mark}|[\r\n]*\Z)')
        self._delimiter = delimiter
        self.may_be_padded = re.compile(rf"{blank}(?:[{mark}\r\n]|\Z|(?<=[{mark}].)|(?<=\A.))").search

    def cells(self, text: str) -> list[str] | None:
        """None if the text is not one whole row."""
        if '"' not in text:
            return [cell.strip(_BLANKS) for cell in text.rstrip("\r\n").split(self._delimiter)]
        cells, position = [], 0
        while found := self._cell.match(text, position):
            if found[1] is None and found[2].startswith('"'):
                return None
            cells.append(found[2].rstrip(_BLANKS) if found[1] is None else found[1][1:-1].replace('""', '"'))
            position = found.end()
            if found[3] != self._delimiter:
                return cells
        return None


def is_rounded(cell: str) -> bool:
    found = _ROUNDED.fullmatch(cell.strip())
    return found is not None and len(found[1] or "") < int(found[2])


def what_row_is(row: Sequence[str], is_first: bool) -> str | None:
    """For a row that is no record: a cause that says more than its first bad cell would."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if any(_TOTAL.fullmatch(cell.rstrip(":")) for cell in cells) or re.match(r"(?i)(grand |sub-?)?total\b", cells[0]):
        return "this is a totals row, not a record"
    if is_first and not any(map(_NUMBER_OR_TIME.match, cells)):
        return "this is a row of units or a second header, not a record"
    return None
