"""Reads and writes times as a source's `time` and `fields` say."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any
from zoneinfo import ZoneInfo

from rejoinder.formats import json_values, time_formats
from rejoinder.formats.time_context import Context, NeedsContext
from rejoinder.model import times, values
from rejoinder.model.channels import TimeRule
from rejoinder.model.time_spellings import NoYear, is_no_date, parse_datetime
from rejoinder.model.types import TIMESTAMP, Type
from rejoinder.model.values import BadValue

PLAIN = TimeRule("")
ALONE = Context()  # of a record of which nothing else is known
_COUNT = re.compile(r"[-+]?\d{1,30}([.,]\d{1,30})?([eE]\+?\d\d?)?", re.ASCII)
_IN_FULL = re.compile(r"\d{4}-\d\d-\d\dT.*Z", re.ASCII)
_YEAR = 365 * times.DAY
_IN_MILLISECONDS = range(10**12, 4 * 10**12)  # times of this century, which no other unit or spelling has
_PLAUSIBLE = range(-70 * _YEAR, 230 * _YEAR)
_PLAUSIBLE_IN_A_LARGER_UNIT = range(_YEAR // 1000, 130 * _YEAR // 1000)


def read_time(rule: TimeRule, value: Any, context: Context | None = ALONE) -> int:
    """An event's time, from text, a number, or a date or time that the format has decoded. Raises BadValue.

    With no context, a time that needs one raises NeedsContext.
    """
    if type(value) is int and value in _IN_MILLISECONDS and rule.unit in (None, "ms") and not rule.format:
        return value * 1000  # as most are
    time = _read(rule, value, context)
    return time if times.EARLIEST <= time < times.LATEST else _of_event(time)


def time_function(rule: TimeRule) -> Callable[[Any], int]:
    """`read_time` for one rule and no context, with the usual spellings in text tried first."""
    nanoseconds = times.NANOSECONDS[rule.unit] if rule.unit else 0

    def read(value: Any) -> int:
        time = None
        if type(value) is str and nanoseconds:
            if len(value) < 20 and value.isascii() and value.isdigit():
                time = int(value) * nanoseconds // 1000
        elif type(value) is str and value[4:5] == "-" and (value[-1] == "Z" or "+" in value):
            try:
                time = (datetime.fromisoformat(value) - times.EPOCH) // times.MICROSECOND
            except (ValueError, TypeError):
                time = None
        return time if time is not None and times.EARLIEST <= time < times.LATEST else read_time(rule, value, None)

    return partial(read_time, rule, context=None) if rule.format else read


def _of_event(time: int) -> int:
    try:
        return times.of_event(time)
    except ValueError as error:
        raise BadValue(str(error)) from None


def _read(rule: TimeRule, value: Any, context: Context | None) -> int:
    try:
        if (count := None if rule.format and type(value) in (str, int) else _count_in(value)) is not None:
            if rule.unit or not (moment := times.compact_moment(count)):
                return times.time_from_number(count, rule.unit)
        elif type(value) in (str, int):
            moment = _parse(rule, str(value), context)
        elif isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        else:
            return int(values.read(TIMESTAMP, value))
        return _of_moment(moment, rule, context)
    except (ValueError, ArithmeticError) as error:
        raise BadValue(str(error)) from None


def _count_in(value: Any) -> int | float | Decimal | None:
    if type(value) is str:
        if ":" in value:
            return None
        return Decimal(text.replace(",", ".")) if _COUNT.fullmatch(text := value.strip()) else None
    return value if type(value) in (int, float, Decimal) else None


def _parse(rule: TimeRule, text: str, context: Context | None, year: int | None = None) -> datetime:
    try:
        if rule.format:
            return time_formats.parse(text.strip(), rule.format, rule.zone, year)
        return parse_datetime(text, rule.zone, year)
    except NoYear as missing:
        if context is None:
            raise NeedsContext from None
        return _parse(rule, text, context, context.year_of(missing.moment, rule.zone))
    except ValueError:
        if rule.format and _IN_FULL.fullmatch(text):  # what `publish` writes where the format would cut a time short
            return parse_datetime(text)
        raise


def _of_moment(moment: datetime, rule: TimeRule, context: Context | None) -> int:
    first = times.from_datetime(moment, rule.zone)
    zone = moment.tzinfo or rule.zone
    if type(zone) is not ZoneInfo or not _may_repeat(zone, first // times.DAY):
        return first
    second = times.from_datetime(moment.replace(fold=1), zone)
    if second <= first:
        return first
    if context is None:
        raise NeedsContext
    return context.choose(first, second)


@lru_cache(1024)
def _may_repeat(zone: ZoneInfo, day: int) -> bool:
    """Whether its clocks change on or near that day since 1970."""
    try:
        before, after = (times.to_datetime((day + n) * times.DAY).astimezone(zone).utcoffset() for n in (-1, 2))
    except OverflowError:
        return False
    return before != after


def read_other_time(rule: TimeRule, kind: Type, value: Any, context: Context | None = ALONE) -> int | None:
    """A record's other times are likely written as its event time is, but need not be."""
    if kind.optional and is_no_date(value):
        return None
    if rule.format:
        with suppress(BadValue):
            return _read(rule, value, context)
    count = _count_in(value)
    if count == 0:
        return 0
    if count is not None and not times.tells_its_unit(count):
        return _read_count(rule, value, count, context)
    return _read(TimeRule("", zone=rule.zone) if rule.format or rule.unit else rule, value, context)


def _read_count(rule: TimeRule, value: Any, count: int | float | Decimal, context: Context | None) -> int:
    """One that is outside this century in every unit. The event's unit is taken unless another is more plausible."""
    is_day = type(value) is str and len(value.strip()) == 8 and times.compact_moment(count)
    if rule.unit and not is_day:
        with suppress(ValueError):
            time = times.time_from_number(count, rule.unit)
            if time in _PLAUSIBLE and (rule.unit == "s" or abs(time) not in _PLAUSIBLE_IN_A_LARGER_UNIT):
                return time
    try:
        return _read(TimeRule("", zone=rule.zone), value, context)
    except BadValue:
        raise BadValue(times.unit_needed(count)) from None


def read_by_own_rule(rule: TimeRule, kind: Type, value: Any, context: Context | None = ALONE) -> Any:
    """For a timestamp, date or duration to which `fields` gives a unit, format or zone."""
    if kind.kind == "duration":
        count = _count_in(value)
        if count is None or not rule.unit:
            return json_values.read(kind, value)
        return values.read(kind, Decimal(str(count)).scaleb(-9, values.EXACT) * times.NANOSECONDS[rule.unit])
    if kind.optional and is_no_date(value):
        return None
    if kind.kind == "timestamp":
        return _read(rule, value, context)
    if type(value) is date or (type(value) is int and not (rule.unit or rule.format)):
        return values.read(kind, value)
    time = _read(rule, value, context)
    with suppress(OverflowError):
        return values.read(kind, times.to_datetime(time).astimezone(rule.zone).date())
    return time // times.DAY


def time_of_attribute(kind: Type, value: Any, context: Context | None = ALONE) -> int:
    """The event time that an attribute holds."""
    if value is not None and kind.kind == "timestamp":
        return _of_event(value)
    if value is not None and kind.kind == "date":
        return read_time(TimeRule("", "us"), value * times.DAY)
    return read_time(PLAIN, value, context)


def attribute_for_time(kind: Type, time: int) -> Any:
    """The value that an attribute needs in order to hold that event time, as nearly as its type can."""
    if kind.kind == "string":
        return times.format_time(time)
    if kind.kind == "double":
        return time / times.SECOND
    if kind.kind == "decimal":
        return Decimal(time)
    return time // {"date": times.DAY, "int": times.SECOND}.get(kind.kind, 1)


def write_time(rule: TimeRule, time: int) -> str | int | Decimal:
    """What `read_time` reads back as exactly that time."""
    if rule.format:
        text = times.to_datetime(time).astimezone(rule.zone).strftime(rule.format)
        with suppress(BadValue, NeedsContext):
            if read_time(rule, text, None) == time:
                return text
    elif rule.unit:
        count, rest = divmod(time * 1000, times.NANOSECONDS[rule.unit])
        return Decimal(time * 1000) / times.NANOSECONDS[rule.unit] if rest else count
    return times.format_time(time)


def write_by_own_rule(rule: TimeRule, kind: Type, value: int) -> Any:
    """What `read_by_own_rule` reads back."""
    if kind.kind == "date":
        value = times.from_datetime(times.to_datetime(value * times.DAY).replace(tzinfo=rule.zone))
    with suppress(OverflowError):
        return write_time(rule, value)
    return times.format_time(value)
