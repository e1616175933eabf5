"""Reads the `calendars` section."""

import re
from collections.abc import Iterator
from datetime import UTC, date
from itertools import pairwise, zip_longest
from typing import NamedTuple

from rejoinder.model import times
from rejoinder.model.calendars.calendar import RECENTLY, Calendar, Hours
from rejoinder.model.calendars.holidays import (
    CalendarFile,
    CountryHolidays,
    DateRange,
    Holidays,
    TimeOff,
    YearlyDate,
    known_countries,
)
from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.files import Disk
from rejoinder.model.problems import Mistake, Problems, nearest
from rejoinder.model.reading import Declaration, Text, Value, read_declaration
from rejoinder.model.wall_clocks import read_zone

ICALENDAR_SUFFIXES = (".ics", ".ical", ".icalendar")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"weekdays": "mon-fri", "weekend": "sat-sun", "weekends": "sat-sun", "daily": "mon-sun"}
_TO = re.compile(r"\s*(?:-|\u2013|\.\.|\bto\b)\s*")
_CLOCK = re.compile(r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d))?)?", re.ASCII)
_CLOSED = ("closed", "off", "none", "null", "~", "")
_DATES = re.compile(r"(\d{4}-\d\d-\d\d)(?:\s*(?:\.\.|/|to|-)\s*(\d{4}-\d\d-\d\d))?", re.ASCII)
_COUNTRY = re.compile(r"([A-Z]{2,3})(?:-(.+))?")
_WORKING_WEEK: tuple[Hours, ...] = (((0, times.DAY),),) * 5 + ((), ())


class CalendarDeclaration(Declaration):
    zone: Text
    """The zone whose wall clock the hours follow."""
    hours: Value | None = None
    """Days and their hours, as in `{mon-fri: 9-17}`. Without it, Monday to Friday count in full."""
    holidays: Value | None = None
    """Days without work: dates, a country's code or an iCalendar file, or a list of those."""
    description: Text | None = None
    """What it is for, in your own words."""


class HolidaysDeclaration(Declaration):
    dates: Value | None = None
    file: Text | None = None
    country: Text | None = None
    subdivision: Text | None = None


class _Shift(NamedTuple):
    start: int  # from the beginning of the week
    end: int
    written: Scalar


def read_calendar(name: Scalar, declared: CalendarDeclaration, disk: Disk, problems: Problems) -> Calendar:
    """Leaves its errors in `problems`."""
    zone, week = "UTC", _WORKING_WEEK
    holidays: tuple[Holidays, ...] = ()
    with problems.part():
        zone = read_zone(declared.zone)
    if declared.hours is not None:
        with problems.part():
            week = _week(declared.hours)
    with problems.part():
        holidays = tuple(_holidays(declared.holidays, disk, problems))
    calendar = Calendar(name.text, zone, week, holidays)
    if holidays and calendar.next_open(RECENTLY) is None:
        problems.error("these holidays leave the calendar no working time", declared.given["holidays"])
    return calendar


def _week(written: Node) -> tuple[Hours, ...]:
    """Where a day is named twice, the entry with fewer days holds."""
    if not isinstance(written, Entries):
        raise Mistake("`hours` takes days and their hours", written.place, 'as in {mon-fri: "09:00-17:00"}')
    by_day: dict[int, Node] = {}
    sizes: dict[int, int] = {}
    for key, days in sorted(_keys(written), key=lambda entry: -len(entry[1])):
        for day in days:
            if sizes.get(day) == len(days):
                raise Mistake(f"{_WEEKDAYS[day].title()} has hours twice", key.place, "give several spans as a list")
            by_day[day], sizes[day] = written[key], len(days)
    shifts = [sorted(_shifts(by_day[day], day)) if day in by_day else [] for day in range(7)]
    if not any(shifts):
        raise Mistake("this calendar has no working time", written.place, 'write hours such as {mon-fri: "9:00-17:00"}')
    _refuse_overlaps([shift for day in shifts for shift in day])
    return tuple(
        tuple((start - day * times.DAY, end - day * times.DAY) for start, end, _ in shifts[day]) for day in range(7)
    )


def _keys(written: Entries) -> Iterator[tuple[Scalar, set[int]]]:
    """YAML reads `{mon, wed: …}` as `mon` without a value, which here joins the key after it."""
    waiting: set[int] = set()
    keys = list(written)
    for key, following in zip_longest(keys, keys[1:]):
        waiting |= _days(key)
        if not (written[key] == "" and following and following.place.line == key.place.line):
            yield key, waiting
            waiting = set()


def _days(written: Scalar) -> set[int]:
    found: set[int] = set()
    for part in re.findall(r"[^,\s]+", _TO.sub("-", written.lower())) or [""]:
        first, _, last = _GROUPS.get(part, part).partition("-")
        start, end = _weekday(first, written), _weekday(last or first, written)
        found |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
    return found


def _weekday(word: str, written: Scalar) -> int:
    for number, name in enumerate(_WEEKDAYS):
        if len(word) > 1 and name.startswith(word):
            return number
    raise Mistake(f"`{word}` is no day of the week", written.place, "write days as mon, mon-fri or sat,sun")


def _shifts(written: Node, day: int) -> Iterator[_Shift]:
    for item in written if isinstance(written, Items) else [written]:
        if not isinstance(item, Scalar):
            raise Mistake("expected hours such as 09:00-17:00 here", item.place)
        for part in [] if item.lower() in _CLOSED else item.split(","):
            start, end = _clock_times(part.strip(), item)
            yield _Shift(day * times.DAY + start, day * times.DAY + end, item)


def _clock_times(text: str, written: Scalar) -> tuple[int, int]:
    found = [_CLOCK.fullmatch(side) for side in _TO.split(text)]
    clocks = [times.parse_duration("{}h{}m{}s".format(*side.groups("0"))) for side in found if side]
    if len(found) != 2 or len(clocks) != 2 or clocks[0] >= times.DAY or clocks[1] > times.DAY:
        raise Mistake(f"`{text}` is not a span of hours such as 09:00-17:00", written.place)
    start, end = clocks
    if start == end:
        raise Mistake(f"`{text}` ends when it begins", written.place, "a whole day is 00:00-24:00")
    return start, end if end > start else end + times.DAY


def _refuse_overlaps(shifts: list[_Shift]) -> None:
    next_week = shifts[0]._replace(start=shifts[0].start + 7 * times.DAY)
    for earlier, later in pairwise([*shifts, next_week]):
        if later.start < earlier.end:
            day = _WEEKDAYS[later.start // times.DAY % 7].title()
            raise Mistake(f"on {day}, these hours overlap with `{earlier.written}`", later.written.place)


def _holidays(written: Node | None, disk: Disk, problems: Problems) -> Iterator[Holidays]:
    if isinstance(written, Items):
        for item in written:
            with problems.part():
                yield from _holidays(item, disk, problems)
    elif isinstance(written, Entries):
        declared = read_declaration(HolidaysDeclaration, written, problems)
        yield from _holidays(declared.dates, disk, problems)
        if declared.file:
            yield _file(declared.file, disk)
        if declared.country:
            yield _country(declared.country, declared.subdivision)
        elif declared.subdivision:
            raise Mistake("`subdivision` needs a `country`", declared.subdivision.place)
    elif written:
        yield _named(written, disk)


def _named(written: Scalar, disk: Disk) -> Holidays:
    if written.lower().endswith(ICALENDAR_SUFFIXES):
        return _file(written, disk)
    if _COUNTRY.fullmatch(written):
        return _country(written, None)
    try:
        return _dates(written)
    except ValueError as error:
        hint = "a holiday is a date such as 2026-12-24 or 12-24, a country such as DE-BE, or an .ics file"
        raise Mistake(f"`{written}` is no holiday: {error}", written.place, hint) from None


def _dates(text: str) -> Holidays:
    if re.fullmatch(r"(--)?\d\d-\d\d", text, re.ASCII):
        in_a_leap_year = date.fromisoformat(f"2000-{text[-5:]}")
        return YearlyDate(in_a_leap_year.month, in_a_leap_year.day)
    if not (found := _DATES.fullmatch(text)):
        raise ValueError("it is not a date")
    first, last = date.fromisoformat(found[1]), date.fromisoformat(found[2] or found[1])
    if last < first:
        raise ValueError("it ends before it begins")
    return DateRange(first, last)


def _country(written: Scalar, subdivision: Scalar | None) -> Holidays:
    code, _, part = written.partition("-")
    code, countries = code.upper(), known_countries()
    if code not in countries:
        raise Mistake(f"no holidays are known for `{code}`", written.place, "write a country's code, such as DE or US")
    found = CountryHolidays(code, (subdivision or part).removeprefix(f"{code}-") or None)
    try:
        found.add_to(TimeOff(), 2025, UTC)
    except NotImplementedError:
        hint = nearest(found.subdivision or "", countries[code])
        raise Mistake(
            f"{code} has no subdivision `{found.subdivision}`", (subdivision or written).place, hint
        ) from None
    return found


def _file(written: Scalar, disk: Disk) -> Holidays:
    found = CalendarFile(disk.read_named(written))
    try:
        found.add_to(TimeOff(), 2025, UTC)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise Mistake(f"`{written}` is not a valid iCalendar file: {error!s:.200}", written.place) from None
    return found
