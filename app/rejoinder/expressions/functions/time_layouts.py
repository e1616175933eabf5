"""The functions that write a time as text or as a number, and read it back."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from rejoinder.expressions.calls import Call, count_arguments
from rejoinder.expressions.conversions import convert
from rejoinder.expressions.functions.casts import timestamp_of
from rejoinder.expressions.functions.clock import is_time, local_time, time_and_zone, whole_days, zone_named
from rejoinder.expressions.functions.dates import date_of
from rejoinder.expressions.functions.table import generic, typed
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply, const
from rejoinder.model import times
from rejoinder.model.problems import Mistake
from rejoinder.model.types import DATE, LONG, STRING, TIMESTAMP

_USUAL = "yyyy-MM-dd HH:mm:ss"
_FIELD = re.compile(r"(?s)'((?:[^']|'')*)'|(([A-Za-z])\3*)|(.)")
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_NUMBERS: dict[str, Callable[[datetime], int]] = {
    "y": lambda moment: moment.year,
    "u": lambda moment: moment.year,
    "Y": lambda moment: moment.isocalendar().year,
    "Q": lambda moment: (moment.month + 2) // 3,
    "M": lambda moment: moment.month,
    "w": lambda moment: moment.isocalendar().week,
    "d": lambda moment: moment.day,
    "D": lambda moment: moment.timetuple().tm_yday,
    "H": lambda moment: moment.hour,
    "k": lambda moment: moment.hour or 24,
    "h": lambda moment: moment.hour % 12 or 12,
    "K": lambda moment: moment.hour % 12,
    "m": lambda moment: moment.minute,
    "s": lambda moment: moment.second,
}
_OTHERS = "SEaXxZz"
_DIRECTIVES = {"y": "%Y", "u": "%Y", "M": "%m", "d": "%d", "D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S"}
_DIRECTIVES |= {"yy": "%y", "MMM": "%b", "MMMM": "%B", "E": "%a", "EEEE": "%A", "S": "%f", "a": "%p"}
_DIRECTIVES |= dict.fromkeys("XxZ", "%z")


class _Piece(NamedTuple):
    letters: str  # of a field, such as `yyyy`
    text: str  # if it is no field


@generic("format_time", 2, 3)
def _format_time(call: Call) -> Expr:
    time, zone = time_and_zone(call, 0, 2)
    return apply(format_time, STRING.or_null(), time, convert(call.arguments[1], STRING, call.place), zone)


@or_null
def format_time(time: int, layout: str, zone: str) -> str:
    # The C library's %s would go by the host's zone, and its %Y has too few digits before the year 1000.
    moment = local_time(time, zone)
    own = {"%s": str(time // times.SECOND), "%Y": f"{moment.year:04}", "%F": moment.date().isoformat()}
    return moment.strftime(re.sub("%.", lambda found: own.get(found[0], found[0]), layout))


@lru_cache(maxsize=1024)
def _pieces(layout: str) -> tuple[_Piece, ...]:
    """Of one of Java's patterns. Raises ValueError."""
    pieces = []
    for quoted, letters, letter, other in _FIELD.findall(layout):
        if other == "%":
            raise ValueError(f"it takes Java's patterns, such as {_USUAL}; `format_time` takes those with %")
        if other == "'":
            raise ValueError("a quote is never closed")
        if letter and letter not in _NUMBERS and letter not in _OTHERS:
            raise ValueError(f"`{letter}` is no field; a letter that is meant as text stands in single quotes")
        pieces.append(_Piece(letters, "" if letters else other or quoted.replace("''", "'") or "'"))
    return tuple(pieces)


def _written(letters: str, moment: datetime) -> str:
    letter, width = letters[0], len(letters)
    if letter == "E" or (letter == "M" and width > 2):
        name = _DAYS.split()[moment.weekday()] if letter == "E" else _MONTHS.split()[moment.month - 1]
        return name if width > 3 else name[:3]
    if letter in _NUMBERS:
        number = _NUMBERS[letter](moment)
        return f"{number % 100 if letters in ('yy', 'uu', 'YY') else number:0{width}}"
    if letter == "S":
        return f"{moment.microsecond:06}".ljust(width, "0")[:width]
    if letter == "a":
        return "AM" if moment.hour < 12 else "PM"
    return moment.tzname() or "" if letter == "z" else _offset(letters, moment)


def _offset(letters: str, moment: datetime) -> str:
    if letters[0] == "X" and not moment.utcoffset():
        return "Z"
    hours, minutes = f"{moment:%z}"[:3], f"{moment:%z}"[3:5]
    if letters in ("X", "x") and minutes == "00":
        return hours
    return f"{hours}:{minutes}" if letters in ("XXX", "xxx", "ZZZZZ") else hours + minutes


def _layout(call: Call, check: Callable[[str], object]) -> Expr:
    layout = convert(call.arguments[1], STRING, call.place)
    call.try_out(layout, check)
    return layout


@generic("date_format", 2, 3)
def _date_format(call: Call) -> Expr:
    time, zone = time_and_zone(call, 0, 2) if is_time(call.first.type) else (timestamp_of(call), call.zone_at(2))
    return apply(date_format, STRING.or_null(), time, _layout(call, _pieces), zone)


@or_null
def date_format(time: int, layout: str, zone: str) -> str:
    moment = local_time(time, zone)
    return "".join(_written(letters, moment) if letters else text for letters, text in _pieces(layout))


@lru_cache(maxsize=1024)
def _for_reading(layout: str) -> str:
    """The same layout for `strptime`."""
    directives = []
    for letters, text in _pieces(layout):
        directive = _DIRECTIVES.get(letters) or _DIRECTIVES.get(letters[:1])
        if letters and (not directive or directive in directives):
            raise ValueError(f"`{letters}` cannot be read{' twice' if directive else ''}")
        directives.append(directive or text.replace("%", "%%"))
    return "".join(directives)


@or_null
def read_time(text: str, layout: str, zone: str) -> int:
    directives = _for_reading(layout)
    if "%Y" not in directives and "%y" not in directives:
        text, directives = f"1970 {text}", f"%Y {directives}"
    return times.from_datetime(datetime.strptime(text, directives), zone_named(zone))


@generic("to_timestamp", 1, 3)
def _read(call: Call) -> Expr:
    if len(call.arguments) == 1:
        return timestamp_of(call)
    text = convert(call.first, STRING, call.place)
    return apply(read_time, TIMESTAMP.or_null(), text, _layout(call, _for_reading), call.zone_at(2))


@generic("to_timestamp_ltz", 1, 3)
def _of_count(call: Call) -> Expr:
    if not call.first.type.is_number:
        return _read(call)
    count_arguments(call.name, call.arguments, 1, 2, call.place)
    digits = convert(call.arguments[1], LONG, call.place) if call.arguments[1:] else const(3, LONG)
    if digits.op == "const" and digits.value not in _UNITS:
        raise Mistake(f"`{call.name}` takes 0 for seconds, 3 for milliseconds, 6 or 9", call.place)
    return apply(time_of_count, TIMESTAMP.or_null(), call.first, digits)


_UNITS = {0: "s", 3: "ms", 6: "us", 9: "ns"}


@or_null
def time_of_count(count: float | Decimal, digits: int) -> int | None:
    return times.time_from_number(count, _UNITS[digits]) if digits in _UNITS else None


@generic("to_date", 1, 2)
def _to_date(call: Call) -> Expr:
    if len(call.arguments) == 1:
        return date_of(call)
    return apply(whole_days, DATE, _read(replace(call, zone="UTC")))


@generic("unix_timestamp", 1, 3)
def _unix_timestamp(call: Call) -> Expr:
    return apply(whole_seconds, LONG, _read(call))


def whole_seconds(time: int) -> int:
    return time // times.SECOND


@generic("from_unixtime", 1, 3)
def _from_unixtime(call: Call) -> Expr:
    time = apply(time_of_count, TIMESTAMP.or_null(), call.number(), const(0, LONG))
    layout = _layout(call, _pieces) if call.arguments[1:] else const(_USUAL, STRING)
    return apply(date_format, STRING.or_null(), time, layout, call.zone_at(2))


@typed("convert_tz", STRING, STRING, STRING, gives=STRING.or_null(), last=zone_named)
@or_null
def convert_tz(text: str, zone: str, other: str) -> str | None:
    return date_format(times.parse_time(text, zone_named(zone)), _USUAL, other)
