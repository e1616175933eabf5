"""Times and durations. Both are whole microseconds everywhere inside; a time counts from the Unix epoch."""

import re
from contextlib import suppress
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
_MONTHS = "january february march april may june july august september october november december"
_MONTHS_BY_NAME = {name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_CLOCK = r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
_CLOCK += r" *(?P<half>[ap]m)? *(?P<utc>z|utc|gmt)? *(?P<offset>[-+]\d\d(?::?\d\d)?)?(?: utc|\[[\w/+-]+\])?)?"
_DATES = [
    re.compile(date + _CLOCK, re.ASCII)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<either>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{4})",
        r"(?:[a-z]{3,9},? )?(?P<day>\d\d?)\.?[- /](?P<name>[a-z]{3,9})\.?[- /](?P<year>\d{4})",
        r"(?:[a-z]{3,9},? )?(?P<name>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_ORDER_HINT = 'write the year first, or give the source `time: {field: …, format: "%d.%m.%Y %H:%M"}`'
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_THIS_CENTURY = range(946_684_800 * 10**9, 4_133_980_800 * 10**9)


class AmbiguousDate(ValueError):
    pass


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
    """Reads RFC 3339, and any other spelling that can mean only one date."""
    return from_datetime(parse_datetime(text), zone)


def parse_datetime(text: str) -> datetime:
    """The moment as written, with a zone only if the text has one."""
    tidy = text.strip()
    if not tidy.isdigit() or len(tidy) == 8:  # `fromisoformat` would find a date in some counts of seconds
        with suppress(ValueError):
            return datetime.fromisoformat(tidy.replace("/", "-", 2) if tidy[4:8:3] == "//" else tidy)
    tidy = " ".join(tidy[:100].lower().split())
    found = next(filter(None, (pattern.fullmatch(tidy) for pattern in _DATES)), None)
    parts = found.groupdict("") if found else {}
    if "either" in parts:
        low, high = sorted((int(parts["either"]), int(parts["other"])))
        if low != high and high <= 12:
            raise AmbiguousDate(f"{text[:60]!r} could be day-first or month-first; {_ORDER_HINT}")
        parts |= {"month": str(low), "day": str(high)}
    try:
        return _moment(parts)
    except (KeyError, ValueError):
        raise ValueError(f"{text[:60]!r} is not a time such as 2026-03-01T10:00:00Z") from None


def _moment(parts: dict[str, str]) -> datetime:
    month = _MONTHS_BY_NAME[parts["name"]] if "name" in parts else int(parts["month"])
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    fraction = "999999" if second == 60 else parts["fraction"] or "0"  # a leap second ends its minute
    clock = f"{hour:02}:{minute:02}:{59 if second == 60 else second:02}.{fraction}"
    offset = parts["offset"] or ("Z" if parts["utc"] else "")
    return datetime.fromisoformat(f"{parts['year']}-{month:02}-{parts['day']:0>2}T{clock}{offset}")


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
    raise ValueError(f"the number {number} is not a time in the years 2000 to 2100, so it needs a `unit`")


def format_time(time: int) -> str:
    """RFC 3339 in UTC, with as many decimals (0, 3 or 6) as it needs."""
    digits = "seconds" if time % SECOND == 0 else "milliseconds" if time % MILLISECOND == 0 else "microseconds"
    return to_datetime(time).isoformat(timespec=digits)[:-6] + "Z"
