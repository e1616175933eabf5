"""Times and durations. Both are whole microseconds everywhere inside; a time counts from the Unix epoch."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

# A day inside the years 1 to 9999, so that every time can be shown in every zone.
EARLIEST = (datetime(1, 1, 2, tzinfo=UTC) - EPOCH) // MICROSECOND
LATEST = (datetime(9999, 12, 31, tzinfo=UTC) - EPOCH) // MICROSECOND
LONGEST = LATEST - EARLIEST

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND, "us": 1}
_PART = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)(ms|us|[wdhms])", re.ASCII)
_DURATION = re.compile(f"(?:{_PART.pattern})+", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[Tt ]+(\d{1,2})(:.*))?", re.ASCII)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_THIS_CENTURY = range(946_684_800 * 10**9, 4_133_980_800 * 10**9)


def parse_duration(text: str) -> int:
    if not _DURATION.fullmatch(text):
        raise ValueError(f"`{text}` is not a duration such as 250ms, 10s, 5m, 1h30m, 7d or 4w")
    total = round(sum(Decimal(number) * _UNITS[unit] for number, unit in _PART.findall(text)))
    if total > LONGEST:
        raise ValueError(f"`{text}` is longer than 10,000 years")
    return total


def format_duration(duration: int) -> str:
    parts, rest = [], abs(duration)
    for unit, size in _UNITS.items():
        if unit != "w" and rest >= size:
            parts.append(f"{rest // size}{unit}")
            rest %= size
    return ("-" if duration < 0 else "") + ("".join(parts) or "0s")


def find_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"`{name}` is not a time zone such as Europe/Vienna") from None


def in_range(time: int) -> int:
    if not EARLIEST <= time <= LATEST:
        raise ValueError("the time is outside the years 1 to 9999")
    return time


def from_datetime(moment: datetime, zone: tzinfo = UTC) -> int:
    """A moment without a zone is in `zone`, never in the host's."""
    return in_range(((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - EPOCH) // MICROSECOND)


def to_datetime(time: int) -> datetime:
    return EPOCH + timedelta(microseconds=time)


def parse_time(text: str, zone: tzinfo = UTC) -> int:
    """Reads RFC 3339 and its year-first relatives."""
    tidy = text.strip()
    if found := _YEAR_FIRST.fullmatch(tidy):
        year, month, day, hour, rest = found.groups()
        tidy = f"{year}-{month:0>2}-{day:0>2}"
        if hour:
            tidy += f"T{hour:0>2}" + re.sub(r"(UTC|GMT)$", "Z", rest.upper()).replace(" ", "")
    try:
        moment = datetime.fromisoformat(tidy)
    except ValueError:
        raise ValueError(f"{text[:60]!r} is not a time such as 2026-03-01T10:00:00Z") from None
    return from_datetime(moment, zone)


def time_from_number(number: float | Decimal, unit: str | None = None) -> int:
    """Reads a count since the epoch. With no unit, takes the one that puts it in the years 2000 to 2100."""
    exact = Decimal(repr(number)) if isinstance(number, float) else number
    if not -(10**30) < float(exact) < 10**30:
        raise ValueError("the time is outside the years 1 to 9999")
    if unit:
        return in_range(int(exact * _NANOSECONDS[unit]) // 1000)
    for size in _NANOSECONDS.values():
        if int(exact * size) in _THIS_CENTURY:
            return int(exact * size) // 1000
    raise ValueError(f"the number {number} is not a time in the years 2000 to 2100, so it needs a `unit`")


def format_time(time: int) -> str:
    """RFC 3339 in UTC, with as many decimals (0, 3 or 6) as it needs."""
    digits = "seconds" if time % SECOND == 0 else "milliseconds" if time % MILLISECOND == 0 else "microseconds"
    return to_datetime(time).isoformat(timespec=digits)[:-6] + "Z"
