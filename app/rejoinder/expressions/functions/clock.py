"""The functions that take a time apart, round it and count in its units. Each takes a zone last."""

from calendar import monthrange
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

from rejoinder.expressions.calls import Call
from rejoinder.expressions.conversions import convert
from rejoinder.expressions.functions.table import generic
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply, const, operation
from rejoinder.model import times
from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.types import DATE, DOUBLE, DURATION, LONG, STRING, TIMESTAMP, Type
from rejoinder.model.zones import find_zone

zone_named = lru_cache(maxsize=1024)(find_zone)


def local_time(time: int, zone: str) -> datetime:
    """Where the zone would move it out of the years 1 to 9999, it stays on the first or last instant."""
    moment = times.to_datetime(time)
    try:
        return moment.astimezone(zone_named(zone))
    except OverflowError:
        return (datetime.min if time < 0 else datetime.max).replace(tzinfo=zone_named(zone))


def instant(moment: datetime, zone: str) -> int:
    """When a zone's clock shows this."""
    return times.from_datetime(moment.replace(tzinfo=None), zone_named(zone))


def is_time(kind: Type) -> bool:
    return kind.kind in ("timestamp", "date")


def time_and_zone(call: Call, time_at: int, zone_at: int) -> tuple[Expr, Expr]:
    """A date is in no zone."""
    given = call.arguments[time_at]
    zone = call.zone_at(zone_at)
    return convert(given, TIMESTAMP, call.place), const("UTC", STRING) if given.type.kind == "date" else zone


def _like(given: Expr, time: Expr) -> Expr:
    """A date, if one was given."""
    return apply(whole_days, DATE, time) if given.type.kind == "date" else time


def whole_days(time: int) -> int:
    return time // times.DAY


@generic("seconds")
def _seconds(call: Call) -> Expr:
    [value] = call.converted(TIMESTAMP if is_time(call.first.type) else DURATION)
    return operation("/", DOUBLE, value, const(times.SECOND, DURATION))


def _unit(call: Call, known: Sequence[str]) -> str:
    """The first argument, such as `day` or `HOURS`."""
    if call.first.op != "const" or not isinstance(call.first.value, str):
        raise Mistake(f"`{call.name}` takes a unit first", call.place, nearest("", known))
    written = call.first.value.lower()
    if (unit := written.removesuffix("s")) not in known:
        raise Mistake(f"`{call.name}` has no unit `{written}`", call.place, nearest(written, known))
    return unit


# The parts of a time

_PARTS: dict[str, Callable[[datetime], int]] = {
    "year": lambda moment: moment.year,
    "isoyear": lambda moment: moment.isocalendar().year,
    "quarter": lambda moment: (moment.month + 2) // 3,
    "month": lambda moment: moment.month,
    "week": lambda moment: moment.isocalendar().week,
    "day": lambda moment: moment.day,
    "doy": lambda moment: moment.timetuple().tm_yday,
    "dow": lambda moment: moment.isoweekday() % 7 + 1,
    "isodow": lambda moment: moment.isoweekday(),
    "hour": lambda moment: moment.hour,
    "minute": lambda moment: moment.minute,
    "second": lambda moment: moment.second,
    "millisecond": lambda moment: moment.microsecond // 1000,
    "microsecond": lambda moment: moment.microsecond,
    "epoch": lambda moment: (moment - times.EPOCH) // timedelta(seconds=1),
}
_OF_PARTS: dict[str, Callable[[int, str], int | None]] = {}


def _declare_part(part: str, names: str) -> None:
    def read(time: int, zone: str) -> int:
        return _PARTS[part](local_time(time, zone))

    read.__name__ = names.partition(" ")[0] or part
    _OF_PARTS[part] = or_null(read)
    generic(names, 1, 2)(lambda call: _part_of(part, call, 0))


def _part_of(part: str, call: Call, at: int) -> Expr:
    time, zone = time_and_zone(call, at, at + 1)
    return apply(_OF_PARTS[part], LONG.or_null(), time, zone)


_NAMES = {part: part for part in ("year", "quarter", "month", "hour", "minute", "second")}
_NAMES |= {
    "week": "week weekofyear",
    "day": "day dayofmonth",
    "doy": "dayofyear",
    "dow": "dayofweek",
    "isodow": "weekday",
}
for _part in _PARTS:
    _declare_part(_part, _NAMES.get(_part, ""))


@generic("date_part", 2, 3)
def _date_part(call: Call) -> Expr:
    if call.arguments[1].type.kind == "duration":
        unit = _unit(call, list(_OF_DURATIONS))
        return apply(part_of_duration, LONG, const(unit, STRING), call.arguments[1])
    return _part_of(_unit(call, list(_PARTS)), call, 1)


_OF_DURATIONS = {"epoch": (times.SECOND, 0), "day": (times.DAY, 0), "hour": (times.HOUR, 24)}
_OF_DURATIONS |= {"minute": (times.MINUTE, 60), "second": (times.SECOND, 60)}


def part_of_duration(unit: str, duration: int) -> int:
    length, round_at = _OF_DURATIONS[unit]
    count = abs(duration) // length
    return (count % round_at if round_at else count) * (-1 if duration < 0 else 1)


# Counting in units

_LENGTHS = {"microsecond": 1, "millisecond": times.MILLISECOND, "second": times.SECOND, "minute": times.MINUTE}
_LENGTHS |= {"hour": times.HOUR, "day": times.DAY, "week": 7 * times.DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_UNITS = (*_LENGTHS, *_MONTHS)


def _months_later(moment: datetime, months: int) -> datetime:
    """On the month's last day, if it has no such day."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))


@generic("timestampadd dateadd", 3, 4)
def _add(call: Call) -> Expr:
    unit, count = _unit(call, _UNITS), convert(call.arguments[1], LONG, call.place)
    later = apply(add_units, TIMESTAMP.or_null(), const(unit, STRING), count, *time_and_zone(call, 2, 3))
    return _like(call.arguments[2], later) if _LENGTHS.get(unit, times.DAY) >= times.DAY else later


@or_null
def add_units(unit: str, count: int, time: int, zone: str) -> int:
    if unit in _LENGTHS:
        return times.in_range(time + count * _LENGTHS[unit])
    return instant(_months_later(local_time(time, zone), count * _MONTHS[unit]), zone)


@generic("timestampdiff", 3, 4)
def _difference(call: Call) -> Expr:
    (first, _), (last, zone) = time_and_zone(call, 1, 3), time_and_zone(call, 2, 3)
    return apply(units_between, LONG.or_null(), const(_unit(call, _UNITS), STRING), first, last, zone)


@or_null
def units_between(unit: str, first: int, last: int, zone: str) -> int:
    """Whole ones, so it rounds toward zero."""
    sign, (first, last) = -1 if last < first else 1, sorted((first, last))
    if unit in _LENGTHS:
        return sign * ((last - first) // _LENGTHS[unit])
    start, end = local_time(first, zone), local_time(last, zone)
    months = (end.year - start.year) * 12 + end.month - start.month
    return sign * (max(months - (_months_later(start, months) > end), 0) // _MONTHS[unit])


# Rounding


@generic("date_trunc time_floor time_ceil", 2, 3)
def _rounded(call: Call) -> Expr:
    unit = _unit(call, _UNITS)
    # Flink's FLOOR and CEIL begin a week on Sunday. It has no DATE_TRUNC, whose weeks begin on Monday everywhere.
    first_weekday = const(0 if call.name == "date_trunc" else 6, LONG)
    how = time_ceil if call.name == "time_ceil" else time_floor
    rounded = apply(how, TIMESTAMP.or_null(), const(unit, STRING), first_weekday, *time_and_zone(call, 1, 2))
    return _like(call.arguments[1], rounded)


def _first_day(unit: str, first_weekday: int, moment: datetime) -> datetime:
    day = datetime(moment.year, moment.month, moment.day)
    if unit in _MONTHS:
        return day.replace(month=day.month - (day.month - 1) % _MONTHS[unit], day=1)
    return day - timedelta((day.weekday() - first_weekday) % 7 if unit == "week" else 0)


@or_null
def time_floor(unit: str, first_weekday: int, time: int, zone: str) -> int:
    moment = local_time(time, zone)
    if _LENGTHS.get(unit, times.DAY) < times.DAY:
        return time - instant(moment, "UTC") % _LENGTHS[unit]
    return instant(_first_day(unit, first_weekday, moment), zone)


@or_null
def time_ceil(unit: str, first_weekday: int, time: int, zone: str) -> int:
    moment = local_time(time, zone)
    if _LENGTHS.get(unit, times.DAY) < times.DAY:
        return times.in_range(time + -instant(moment, "UTC") % _LENGTHS[unit])
    first = _first_day(unit, first_weekday, moment)
    if instant(first, zone) == time:
        return time
    following = _months_later(first, _MONTHS[unit]) if unit in _MONTHS else first + _LENGTHS[unit] * times.MICROSECOND
    return instant(following, zone)


@generic("last_day", 1, 2)
def _last_day(call: Call) -> Expr:
    return apply(last_day, DATE.or_null(), *time_and_zone(call, 0, 1))


@or_null
def last_day(time: int, zone: str) -> int:
    moment = local_time(time, zone)
    return whole_days(instant(moment.replace(day=monthrange(moment.year, moment.month)[1]), "UTC"))
