"""The temporal types of Kafka Connect and Debezium. Each reader raises ValueError, TypeError or ArithmeticError."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from rejoinder.model import times

_LOCAL_EPOCH = times.EPOCH.replace(tzinfo=None)
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
# PostgreSQL's infinities as Debezium writes them: in microseconds, in milliseconds and as text.
INFINITE_MOMENTS: dict[int | str, datetime] = {
    9223372036825200000: _LAST,
    9223372036825200: _LAST,
    "+294247-01-10T04:00:25.2Z": _LAST,
    "infinity": _LAST,
    -9223372036832400000: _FIRST,
    -9223372036832400: _FIRST,
    "-290308-12-21T19:59:27.6Z": _FIRST,
    "-infinity": _FIRST,
}
INFINITE_DAYS: dict[int | str, date] = {  # both have overflowed 32 bits
    -2147472692: date.max,
    "-5877611-06-21Z": date.max,
    -2147472691: date.min,
    "-5877611-06-22Z": date.min,
}
_PART = r"(?:([-+]?\d{1,20}(?:\.\d{1,20})?)%s)?"
_INTERVAL = re.compile("P{}{}{}(?:T{}{}{})?".format(*(_PART % letter for letter in "YMDHMS")), re.ASCII)
_YEAR = 36525 * times.DAY // 100  # as Debezium counts it where it writes an interval as a number
_INTERVAL_UNITS = (_YEAR, _YEAR // 12, times.DAY, times.HOUR, times.MINUTE, times.SECOND)


def _span(unit: str, count: Any) -> timedelta:
    if type(count) not in (int, float, Decimal) or not -(10**30) < count < 10**30:
        raise TypeError
    return timedelta(microseconds=int(count * times.NANOSECONDS[unit]) // 1000)


def _moment(epoch: datetime, unit: str, count: Any) -> datetime:
    if (unit, abs(count) // 10**15) != ("ns", 9) and count in INFINITE_MOMENTS:  # else it is a time in April 1970
        return INFINITE_MOMENTS[count]
    return epoch + _span(unit, count)


def _day(count: Any) -> date:
    if type(count) is not int:
        raise TypeError
    return INFINITE_DAYS.get(count) or _LOCAL_EPOCH.date() + timedelta(count)


def _iso_day(text: Any) -> date:
    return INFINITE_DAYS.get(text) or date.fromisoformat(str.removesuffix(text, "Z"))


def _zoned_moment(text: Any) -> datetime:
    return INFINITE_MOMENTS.get(text) or datetime.fromisoformat(text)


def _iso_moment(text: Any) -> datetime:
    """The column has no zone, though Debezium appends a Z."""
    return INFINITE_MOMENTS.get(text) or datetime.fromisoformat(str.removesuffix(text, "Z"))


def _time_of_day(text: Any) -> timedelta:
    """Since midnight in UTC."""
    if str.startswith(text, "24:00:00"):
        return timedelta(1)
    clock = time.fromisoformat(text)
    since_midnight = datetime.combine(_LOCAL_EPOCH, clock, None) - _LOCAL_EPOCH
    return (since_midnight - (clock.utcoffset() or timedelta())) % timedelta(1)


def _interval(text: Any) -> timedelta:
    found = _INTERVAL.fullmatch(text)
    if not found or not any(found.groups()):
        raise ValueError
    parts = zip(found.groups("0"), _INTERVAL_UNITS, strict=True)
    return timedelta(microseconds=round(sum(Decimal(count) * unit for count, unit in parts)))


TIMESTAMP = "org.apache.kafka.connect.data.Timestamp"
DATE, ISO_DATE = "io.debezium.time.Date", "io.debezium.time.IsoDate"
ZONED_TIMESTAMP, ZONED_TIME = "io.debezium.time.ZonedTimestamp", "io.debezium.time.ZonedTime"
MICRO_TIMESTAMP, INTERVAL = "io.debezium.time.MicroTimestamp", "io.debezium.time.Interval"
MILLI_TIMESTAMP, YEAR = "io.debezium.time.Timestamp", "io.debezium.time.Year"
NANO_TIMESTAMP = "io.debezium.time.NanoTimestamp"
UNITS_OF_MOMENTS = {TIMESTAMP: "ms", MILLI_TIMESTAMP: "ms", MICRO_TIMESTAMP: "us", NANO_TIMESTAMP: "ns"}
TIMES_OF_DAY: dict[str, Callable[[Any], timedelta]] = {
    "org.apache.kafka.connect.data.Time": partial(_span, "ms"),
    "io.debezium.time.Time": partial(_span, "ms"),
    "io.debezium.time.MicroTime": partial(_span, "us"),
    "io.debezium.time.NanoTime": partial(_span, "ns"),
    "io.debezium.time.IsoTime": _time_of_day,
    ZONED_TIME: _time_of_day,
}
READERS: dict[str, Callable[[Any], date | timedelta]] = {
    **TIMES_OF_DAY,
    "org.apache.kafka.connect.data.Date": _day,
    DATE: _day,
    ISO_DATE: _iso_day,
    YEAR: lambda year: date(year, 1, 1),
    **{
        name: partial(_moment, times.EPOCH if name == TIMESTAMP else _LOCAL_EPOCH, unit)
        for name, unit in UNITS_OF_MOMENTS.items()
    },
    "io.debezium.time.IsoTimestamp": _iso_moment,
    ZONED_TIMESTAMP: _zoned_moment,
    "io.debezium.time.MicroDuration": partial(_span, "us"),
    "io.debezium.time.NanoDuration": partial(_span, "ns"),
    INTERVAL: _interval,
}


def as_text(name: str, value: date | timedelta) -> str:
    if isinstance(value, datetime):
        return times.format_time(times.from_datetime(value))
    if isinstance(value, date):
        return str(value.year) if name == YEAR else value.isoformat()
    if name not in TIMES_OF_DAY:
        return times.format_duration(value // times.MICROSECOND)
    seconds, fraction = divmod(abs(value) // times.MICROSECOND, times.SECOND)  # MySQL's TIME has a sign, and 838 hours
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return ("-" if value.days < 0 else "") + clock + f".{fraction:06}".rstrip("0").rstrip(".")
