"""Reads a date and time in any spelling that can mean only one."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from rejoinder.model import zones

LEAP_YEAR = 2000  # stands in for a missing year, since it has every day
_LONGEST = 120
_MONTHS = "january february march april may june july august september october november december"
_MONTHS_BY_NAME = {name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_WEEKDAY = r"(?:[a-z]{3,9},? )?"
_NAME_DAY = _WEEKDAY + r"(?P<name>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?"
_DAY_NAME = _WEEKDAY + r"(?P<day>\d\d?)\.?[- /]?(?P<name>[a-z]{3,9})\.?"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+)|:(?P<millis>\d{3}))?)?"
_CLOCK += r"(?: ?(?P<half>[ap])\.?m\.?(?![a-z]))?"
_DIGITS = r"(?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d)(?:[.,](?P<fraction>\d+)|(?P<millis>\d{3}))?)?"
_REGION = r"[a-z]+(?:/[\w+-]+){1,2}"
_ZONE = r"(?: ?\(?(?:z|utc?|gmt)? ?(?P<offset>[-+]\d[\d:]{0,7})"
_ZONE += r"(?:\)| [a-z]{1,5}| [-+]\d+| ?\([^()]*\)| ?\[[\w/+-]+\])?"
_ZONE += rf"| ?\[?(?P<region>{_REGION})\]?| ?\(?(?P<abbreviation>[a-z]{{1,5}})\)?(?:\[[\w/+-]+\])?)?"
_ZONE += r"(?: m=[-+][\d.]+)?"  # Go's monotonic clock
_THEN_CLOCK = rf"(?:(?:[t:_-]|,? | at | @ | - ){_CLOCK}{_ZONE}|z)?"
_COMPACT_DATE = r"(?P<year>(?:19|20|21)\d\d|0001|9999)(?P<month>\d\d)(?P<day>\d\d)"
_SPELLINGS = [
    re.compile(spelling, re.ASCII | re.IGNORECASE)
    for spelling in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _THEN_CLOCK,
        r"(?P<either>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{4})" + _THEN_CLOCK,
        _DAY_NAME + r"[- /]?(?P<year>\d{4})" + _THEN_CLOCK,
        _NAME_DAY + r",? (?P<year>\d{4})" + _THEN_CLOCK,
        r"(?P<year>\d{4})[- /](?P<name>[a-z]{3,9})[- /](?P<day>\d\d?)" + _THEN_CLOCK,
        rf"{_NAME_DAY} {_CLOCK} (?P<year>\d{{4}}){_ZONE}",
        rf"{_NAME_DAY},? {_CLOCK}{_ZONE}(?: (?P<year>\d{{4}}))?",
        rf"{_DAY_NAME} {_CLOCK}{_ZONE}(?: (?P<year>\d{{4}}))?",
        rf"{_COMPACT_DATE}[t _-]?{_DIGITS}{_ZONE}",
        _COMPACT_DATE + _THEN_CLOCK,
    )
]
_DOT_NET = re.compile(r"\\?/Date\((-?\d{1,15})([-+]\d{4})?\)\\?/", re.ASCII)
_ZEROS = re.compile(r"(0000[-/.]?00[-/.]?00|00[-/.]00[-/.]0000)[ T0:.+Z]*")
_ENDLESS = {"infinity": datetime.max.replace(tzinfo=UTC), "-infinity": datetime.min.replace(tzinfo=UTC)}
_ORDER_HINT = 'write the year first, or give the source `time: {field: …, format: "%d.%m.%Y %H:%M"}`'


class AmbiguousDate(ValueError):
    pass


class NoYear(ValueError):
    def __init__(self, text: str, moment: datetime) -> None:
        super().__init__(f"{text[:60]!r} has no year, and one is worked out only in a source that has a `time`")
        self.moment = moment  # in LEAP_YEAR


def is_no_date(value: object) -> bool:
    """Whether it is all zeros, as MySQL and SAP write a date that is not set."""
    return type(value) is str and "00" in value[:3] and bool(_ZEROS.fullmatch(value.strip()))


def lacks_year(value: object) -> bool:
    try:
        if type(value) is str:
            parse_datetime(value)
    except ValueError as error:
        return isinstance(error, NoYear)
    return False


def parse_datetime(text: str, zone: tzinfo = UTC, year: int | None = None) -> datetime:
    """The moment as written, with a zone only if the text has one.

    `zone` tells what an abbreviation means, and `year` is for a text that has none.
    """
    tidy = text.strip()
    if tidy[10:11] == "+":  # XML Schema's date with an offset, which `fromisoformat` would take for the clock
        tidy = f"{tidy[:10]}T00:00{tidy[10:]}"
    if tidy[4:5] in ("-", "/") or len(tidy) == 8:  # `fromisoformat` would find a wrong time in longer runs of digits
        try:
            return datetime.fromisoformat(tidy.replace("/", "-", 2) if tidy[4:8:3] == "//" else tidy)
        except ValueError:
            pass
    try:
        return _unusual(" ".join(tidy[:_LONGEST].replace("\u2212", "-").split()), zone, year)
    except (AmbiguousDate, NoYear):
        raise
    except zones.UnclearZone as error:
        raise zones.UnclearZone(f"in {text[:60]!r}, {error}") from None
    except (KeyError, ValueError, OverflowError):
        if is_no_date(text):
            raise ValueError(f"{text[:60]!r} stands for no date, which only an optional attribute can hold") from None
        raise ValueError(f"{text[:60]!r} is not a time such as 2026-03-01T10:00:00Z") from None


def _unusual(text: str, zone: tzinfo, year: int | None) -> datetime:
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if not found:
        return _dot_net(counted) if (counted := _DOT_NET.fullmatch(text)) else _other(text)
    parts = found.groupdict("")
    if "either" in parts:
        low, high = sorted((int(parts["either"]), int(parts["other"])))
        if 0 < low < high <= 12:
            raise AmbiguousDate(f"{text[:60]!r} could be day-first or month-first; {_ORDER_HINT}")
        parts |= {"month": str(low), "day": str(high)}
    moment = _moment(parts, int(parts["year"] or year or LEAP_YEAR))
    if not parts["year"] and not year:
        raise NoYear(text, moment)
    if parts["offset"]:
        return moment.replace(tzinfo=zones.from_offset(parts["offset"]))
    if parts["abbreviation"]:
        return moment.replace(tzinfo=zones.from_abbreviation(parts["abbreviation"], moment, zone))
    return moment.replace(tzinfo=zones.find_zone(parts["region"])) if parts["region"] else moment


def _other(text: str) -> datetime:
    """PostgreSQL's infinities, and the rarer forms of ISO 8601, such as weeks."""
    if text.lower() in _ENDLESS:
        return _ENDLESS[text.lower()]
    if "T" not in text and "W" not in text:
        raise ValueError(text)
    return datetime.fromisoformat(text)


def _dot_net(found: re.Match[str]) -> datetime:
    """The count is in UTC. The offset tells only which day it was for the writer."""
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=int(found[1]))
    with suppress(OverflowError):
        return moment.astimezone(zones.from_offset(found[2] or "+0"))
    return moment


def _moment(parts: dict[str, str], year: int) -> datetime:
    month = _MONTHS_BY_NAME[parts["name"].lower()] if "name" in parts else int(parts["month"])
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts.get("half") and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] in "pP" else 0)
    microsecond = int((parts["fraction"] or parts["millis"])[:6].ljust(6, "0"))
    if second == 60:  # a leap second ends its minute
        second, microsecond = 59, 999_999
    return datetime(year, month, int(parts["day"]), hour, minute, second, microsecond)
