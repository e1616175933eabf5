"""Times and durations. Both are whole microseconds everywhere inside; a time counts from the Unix epoch."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal

from rejoinder import native
from rejoinder.model.time_spellings import parse_datetime

MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
_NO_OFFSET = timedelta()

# What an attribute can hold: all of the years 1 to 9999.
FIRST = (datetime.min.replace(tzinfo=UTC) - EPOCH) // MICROSECOND
LAST = (datetime.max.replace(tzinfo=UTC) - EPOCH) // MICROSECOND
LONGEST = LAST - FIRST
# An event's own time is a day inside those, so that it can be shown in every zone and is never a value for "no date".
EARLIEST = FIRST + DAY
LATEST = LAST + 1 - DAY

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND, "us": 1}
_PART = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)(ms|us|[wdhms])", re.ASCII)
_DURATION = re.compile(f"(?:{_PART.pattern})+", re.ASCII)
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_THIS_CENTURY = range(946_684_800 * 10**9, 4_133_980_800 * 10**9)


def parse_duration(text: str) -> int:
    if len(text) > 200 or not _DURATION.fullmatch(text):
        raise ValueError(f"{text[:60]!r} is not a duration such as 250ms, 10s, 5m, 1h30m, 7d or 4w")
    total = round(sum(Decimal(number) * _UNITS[unit] for number, unit in _PART.findall(text)))
    if total > LONGEST:
        raise ValueError(f"{text[:60]!r} is longer than 10,000 years")
    return total


def format_duration(duration: int) -> str:
    parts = []
    rest = abs(duration)
    for unit, size in _UNITS.items():
        if unit != "w" and rest >= size:
            parts.append(f"{rest // size}{unit}")
            rest %= size
    return ("-" if duration < 0 else "") + ("".join(parts) or "0s")


def in_range(time: int) -> int:
    if not FIRST <= time <= LAST:
        raise ValueError("the time is outside the years 1 to 9999")
    return time


def of_event(time: int) -> int:
    """The time, if an event can have it."""
    if not EARLIEST <= in_range(time) < LATEST:
        raise ValueError(f"{format_time(time)} stands for no date, and cannot be an event's time")
    return time


def from_datetime(moment: datetime, zone: tzinfo = UTC) -> int:
    """A moment without a zone is in `zone`, never in the host's. One that its zone moves out of range is the edge."""
    span = moment - EPOCH if moment.tzinfo else moment - _NAIVE_EPOCH - (zone.utcoffset(moment) or _NO_OFFSET)
    time = (span.days * 86_400 + span.seconds) * SECOND + span.microseconds
    return time if FIRST <= time <= LAST else FIRST if time < 0 else LAST


def to_datetime(time: int) -> datetime:
    return EPOCH + timedelta(microseconds=time)


def parse_time(text: str, zone: tzinfo = UTC) -> int:
    """Reads RFC 3339, and any other spelling that can mean only one date."""
    return from_datetime(parse_datetime(text, zone), zone)


def time_from_number(number: float | Decimal, unit: str | None = None) -> int:
    """Reads a count since the epoch. With no unit, takes the one that puts it in the years 2000 to 2100."""
    exact = Decimal(repr(number)) if isinstance(number, float) else number
    if exact != exact or not -(10**30) < exact < 10**30:
        raise ValueError("the time is outside the years 1 to 9999")
    if unit:
        return in_range(int(exact * NANOSECONDS[unit]) // 1000)
    for size in NANOSECONDS.values():
        if int(exact * size) in _THIS_CENTURY:
            return int(exact * size) // 1000
    for size in NANOSECONDS.values():
        if is_edge(time := int(exact * size) // 1000):
            return min(max(time, FIRST), LAST)
    raise ValueError(f"the number {number} is not a time in the years 2000 to 2100, so it needs a `unit`")


def is_edge(time: int) -> bool:
    """Whether it is the first or the last day of all in some zone, which programs write for "no date"."""
    return abs(time - FIRST) <= DAY or abs(time - LAST) <= 2 * DAY


def tells_its_unit(count: float | Decimal) -> bool:
    """Whether one unit puts it in the years 2000 to 2100."""
    is_sane = count == count and 0 < count < 10**30  # a Decimal may overflow
    return is_sane and any(_THIS_CENTURY.start <= count * n < _THIS_CENTURY.stop for n in NANOSECONDS.values())


def unit_needed(count: float | Decimal) -> str:
    """Why an attribute cannot take the number."""
    return (
        f"the number {count!s:.40} could count seconds, milliseconds, microseconds or nanoseconds since 1970; "
        "give the attribute a `unit` in the source's `fields`"
    )


def compact_moment(number: float | Decimal) -> datetime | None:
    """What digits such as 20260301 or 20260301100000 spell, unless they could be a count in this century."""
    digits = str(number)
    if len(digits.partition(".")[0]) in (8, 12, 14, 17) and not tells_its_unit(number):
        with suppress(ValueError):
            return parse_datetime(digits)
    return None


format_time = native.format_time
