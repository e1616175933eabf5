"""Reads and writes times as a source's `time` says."""

import re
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from rejoinder.model import times, values
from rejoinder.model.channels import TimeRule
from rejoinder.model.types import TIMESTAMP, Type
from rejoinder.model.values import BadValue

PLAIN = TimeRule("")
_COUNT = re.compile(r"[-+]?\d{1,30}([.,]\d{1,30})?([eE]\+?\d\d?)?", re.ASCII)
_IN_FULL = re.compile(r"\d{4}-\d\d-\d\dT.*Z", re.ASCII)


def read_time(rule: TimeRule, value: Any) -> int:
    return _of_event(_read(rule, value))


def _of_event(time: int) -> int:
    try:
        return times.of_event(time)
    except ValueError as error:
        raise BadValue(str(error)) from None


def _read(rule: TimeRule, value: Any) -> int:
    """Takes text, a number, or a date or time that the format has decoded. Raises BadValue."""
    try:
        if rule.format and type(value) in (str, int):
            return _formatted(rule, str(value).strip())
        if type(value) is str:
            text = value.strip()
            if not _COUNT.fullmatch(text) or (len(text) == 8 and text.isdigit() and not rule.unit):
                return times.parse_time(text, rule.zone)
            value = Decimal(text.replace(",", "."))
        if type(value) in (int, float, Decimal):
            return times.time_from_number(value, rule.unit)
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
            return times.from_datetime(moment, rule.zone)
    except (ValueError, ArithmeticError) as error:
        raise BadValue(str(error)) from None
    return int(values.read(TIMESTAMP, value))


def _formatted(rule: TimeRule, text: str) -> int:
    assert rule.format
    try:
        moment = datetime.strptime(text[:200], rule.format)
    except ValueError:
        if _IN_FULL.fullmatch(text):  # what `publish` writes where the format would cut a time short
            return times.parse_time(text)
        raise ValueError(f"{text[:60]!r} is not a time in the format {rule.format!r}") from None
    return times.from_datetime(moment, rule.zone)


def read_other_time(rule: TimeRule, value: Any) -> int:
    """A record's other times are likely written as its event time is, but need not be."""
    plain = TimeRule("", zone=rule.zone)
    first, second = (rule, plain) if rule.format else (plain, rule)
    with suppress(BadValue):
        return _read(first, value)
    return _read(second, value)


def time_of_attribute(kind: Type, value: Any) -> int:
    """The event time that an attribute holds."""
    if value is not None and kind.kind == "timestamp":
        return _of_event(value)
    if value is not None and kind.kind == "date":
        return read_time(TimeRule("", "us"), value * times.DAY)
    return read_time(PLAIN, value)


def attribute_for_time(kind: Type, time: int) -> Any:
    """The value that an attribute needs in order to hold that event time, as nearly as its type can."""
    if kind.kind == "string":
        return times.format_time(time)
    if kind.kind == "double":
        return time / times.SECOND
    return time // {"date": times.DAY, "int": times.SECOND}.get(kind.kind, 1)


def write_time(rule: TimeRule, time: int) -> str | int | Decimal:
    """What `read_time` reads back as exactly that time."""
    if rule.format:
        text = times.to_datetime(time).astimezone(rule.zone).strftime(rule.format)
        with suppress(BadValue):
            if read_time(rule, text) == time:
                return text
    elif rule.unit:
        count, rest = divmod(time * 1000, times.NANOSECONDS[rule.unit])
        return Decimal(time * 1000) / times.NANOSECONDS[rule.unit] if rest else count
    return times.format_time(time)
