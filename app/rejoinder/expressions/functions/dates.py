"""The functions on dates, and on the days of a zone. A date is a count of days since 1970."""

from collections.abc import Callable
from datetime import date, timedelta

from rejoinder.expressions.calls import Call
from rejoinder.expressions.functions.table import generic, typed
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply
from rejoinder.model import times
from rejoinder.model.types import DATE, LONG, TIMESTAMP
from rejoinder.model.wall_clocks import first_showing, shift_at
from rejoinder.model.zones import find_zone

_EPOCH = times.EPOCH.date()


def _day(days: int) -> date:
    """Raises OverflowError outside the years 1 to 9999."""
    return _EPOCH + timedelta(days)


def _count(day: date) -> int:
    return (day - _EPOCH).days


@or_null
def local_date(time: int, zone: str) -> int:
    return (time + shift_at(time, zone)) // times.DAY


@or_null
def date_of_text(text: str, zone: str) -> int | None:
    return local_date(times.parse_time(text, find_zone(zone)), zone)


def date_of(call: Call) -> Expr:
    zone = call.zone_at(1)
    if call.first.type.kind == "date":
        return call.first
    if call.first.type.kind == "string":
        return apply(date_of_text, DATE.or_null(), call.first, zone)
    return apply(local_date, DATE.or_null(), *call.converted(TIMESTAMP), zone)


generic("date", 1, 2)(date_of)


def _declare_start(period: str, first_day: Callable[[date], date]) -> None:
    def start(days: int, zone: str) -> int:
        return first_showing(_count(first_day(_day(days))) * times.DAY, zone)

    start.__name__ = f"start_of_{period}"
    guarded = or_null(start)
    generic(start.__name__, 1, 2)(lambda call: apply(guarded, TIMESTAMP.or_null(), date_of(call), call.zone_at(1)))


_declare_start("day", lambda day: day)
_declare_start("week", lambda day: day - timedelta(day.weekday()))
_declare_start("month", lambda day: day.replace(day=1))
_declare_start("year", lambda day: day.replace(month=1, day=1))


@typed("add_days", DATE, LONG, gives=DATE.or_null())
@or_null
def add_days(days: int, more: int) -> int:
    return _count(_day(days + more))


@typed("days_between", DATE, DATE, gives=LONG)
def days_between(first: int, last: int) -> int:
    return last - first
