"""Finds the narrowest type that takes all the values at each place in a sample's records."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

from rejoinder.formats.event_time import read_time
from rejoinder.formats.samples import Declared
from rejoinder.formats.text import parse_number
from rejoinder.model.channels import TimeRule
from rejoinder.model.time_spellings import is_no_date
from rejoinder.model.values import BadValue
from rejoinder.scaffold.time_names import suggests_a_time

MOST_MEMBERS = 200  # an object with more keys is a map of data, and no record
_DAY_AND_MONTH = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)\b([ T,]*)(.*)", re.ASCII)
_CLOCKS = ("", "%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S %z", "%H:%M:%S%z")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_IDENTIFIER = re.compile(r"\+\d+|-?0\d+|-?\d{19,}", re.ASCII)  # a phone number, a code, or too long to count
_WHOLE = re.compile(r"-?\d+", re.ASCII)


class Reading(NamedTuple):
    type: str
    time_format: str | None = None


class Shape:
    """The values at one place: scalars, the items of lists, and the members of objects."""

    def __init__(self, key: str, is_text: bool) -> None:
        """`is_text` says that the format writes numbers as text too."""
        self.key, self._is_text = key, is_text
        self.present = Counter[str]()  # records with a value here, by their labels
        self.readings: list[Reading] | None = None  # those that fit every scalar so far, the narrowest first
        self.members: dict[str, Shape] = {}  # by their folded keys
        self.item: Shape | None = None
        self.has_nulls = False
        self._last: object = self

    def add(self, value: object, label: str, splits_keys: bool = False) -> None:
        if value is None or (self._is_text and value == "") or (isinstance(value, Declared) and value.optional):
            self.has_nulls = True
        else:
            self.present[label] += 1
        if isinstance(value, dict):
            for key, part in value.items():
                self._add_member(key, part, label, splits_keys)
        elif isinstance(value, list):
            self.item = self.item or Shape(self.key, self._is_text)
            for item in value:
                self.item.add(item, "")
        elif isinstance(value, Declared):
            self.readings = [Reading(value.type)] if self.readings in (None, [Reading(value.type)]) else [_TEXT]
        elif value is not None and not (self._is_text and value == ""):
            self._narrow(value)

    def _add_member(self, key: str, value: object, label: str, splits_keys: bool) -> None:
        first, _, rest = key.partition(".")
        if splits_keys and first and rest:
            key, value = first, {rest: value}
        if key.casefold() in self.members or len(self.members) <= MOST_MEMBERS:
            self.members.setdefault(key.casefold(), Shape(key, self._is_text)).add(value, label, splits_keys)

    def _narrow(self, value: object) -> None:
        if type(value) is type(self._last) and value == self._last:
            return
        self._last = value
        if self.readings is None and is_no_date(value) and suggests_a_time(self.key):
            self.has_nulls = True
            return
        readings = list(self._possible(value)) if self.readings is None else self.readings
        self.readings = [reading for reading in readings if _FITS.get(reading.type, _never)(self, reading, value)]

    def _possible(self, first: object) -> Iterator[Reading]:
        yield from (Reading("boolean"), Reading("date"))
        if not _is_number(self, first) or suggests_a_time(self.key):
            yield Reading("timestamp")
            yield from (Reading("timestamp", layout) for layout in _layouts(str(first)))
        yield from (Reading("long"), Reading("double"), _TEXT)

    def text_in(self, value: object) -> str | None:
        """The value, if it is text that could stand for another type."""
        return value.strip() if self._is_text and isinstance(value, str) else None


_TEXT = Reading("string")


def _layouts(text: str) -> Iterator[str]:
    """For a date whose day and month could be swapped. Dots go with the day first."""
    if found := _DAY_AND_MONTH.fullmatch(text.strip()):
        mark, year = found[1], "%Y" if len(found[2]) == 4 else "%y"
        for first, second in (("%d", "%m"), ("%m", "%d"))[: 1 if mark == "." else 2]:
            yield from (f"{first}{mark}{second}{mark}{year}{found[3]}{clock}" for clock in _CLOCKS)


def _is_number(shape: Shape, value: object) -> bool:
    text = shape.text_in(value)
    if text is None:
        return type(value) in (int, Decimal, float)
    return not _IDENTIFIER.fullmatch(text) and text[-1:].isdigit() and parse_number(text) is not None


def _is_long(shape: Shape, reading: Reading, value: object) -> bool:
    if (text := shape.text_in(value)) is not None:
        return bool(_WHOLE.fullmatch(text)) and not _IDENTIFIER.fullmatch(text)
    return type(value) is int and -(2**63) <= value < 2**63


def _is_double(shape: Shape, reading: Reading, value: object) -> bool:
    return _is_number(shape, value) and not (type(value) is int and abs(value) > 2**53)


def _is_time(shape: Shape, reading: Reading, value: object) -> bool:
    if isinstance(value, bool) or (isinstance(value, str) and not any(map(str.isdigit, value[:40]))):
        return False
    if reading.time_format is None and isinstance(value, str) and _DAY_AND_MONTH.fullmatch(value.strip()):
        return False
    try:
        read_time(TimeRule("", format=reading.time_format), value)
    except BadValue:
        is_missing = is_no_date(value)
        shape.has_nulls = shape.has_nulls or is_missing
        return is_missing or str(value).startswith(("0001-01-01", "9999-12-31"))
    return True


def _never(shape: Shape, reading: Reading, value: object) -> bool:
    return False


_FITS: dict[str, Callable[[Shape, Reading, object], bool]] = {
    "boolean": lambda shape, _, value: type(value) is bool or (shape.text_in(value) or "").lower() in ("true", "false"),
    "date": lambda shape, reading, value: bool(_ISO_DAY.fullmatch(str(value))) and _is_time(shape, reading, value),
    "timestamp": _is_time,
    "long": _is_long,
    "double": _is_double,
    "string": lambda shape, reading, value: isinstance(value, str) or type(value) is int,
}
