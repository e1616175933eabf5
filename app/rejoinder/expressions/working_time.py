"""The functions that take a calendar, and durations that are counted in one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from rejoinder.expressions.calls import count_arguments
from rejoinder.expressions.conversions import convert, describe
from rejoinder.expressions.primitives import or_null, scale_duration
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, apply, const, operation
from rejoinder.model import times
from rejoinder.model.calendars.calendar import COVERED, Calendar
from rejoinder.model.calendars.lengths import WorkingSpan, parse_working_span
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import BOOLEAN, DURATION, LONG, STRING, TIMESTAMP, Type
from rejoinder.model.wall_clocks import first_showing

_DAYS_OR_HOURS = "write it as one length, such as 2d or 16h; days can be multiplied, as in n * 1d"


def span_of(length: Expr, calendar: Calendar, place: Place) -> WorkingSpan:
    """Of a constant. `1d` and `24h` are one duration, so it goes by how that was written."""
    if length.type.kind == "duration" and abs(length.value) < times.DAY:
        return WorkingSpan(calendar, 0, length.value)
    written = length.value if length.type.kind == "string" else re.sub("interval|'", "", length.text.lower())
    if not written:
        shown = times.format_duration(length.value)
        raise Mistake(f"it is not clear whether {shown} counts working days or hours here", place, _DAYS_OR_HOURS)
    is_backwards = length.type.kind == "duration" and length.value < 0
    try:
        span = parse_working_span(written.replace("-", "", 1) if is_backwards else written, calendar)
    except ValueError as error:
        raise Mistake(str(error), place) from None
    return WorkingSpan(calendar, -span.days, -span.time) if is_backwards else span


def working_time_after(start: Expr, length: Expr, calendar: Calendar, place: Place) -> Expr:
    """The time at which a length of working time runs out."""
    if length.op == "if":
        condition, *branches = length.args
        ends = (working_time_after(start, branch, calendar, place) for branch in branches)
        return Expr("if", TIMESTAMP.or_null(), (condition, *ends))
    if length.type.kind not in ("duration", "string", "null"):
        raise Mistake(f"a calendar counts a length of working time, but this is {describe(length.type)}", place)
    if length.op == "const" and length.value is not None:
        span = span_of(length, calendar, place)
        return _after(start, const(span.days, LONG), const(span.time, DURATION), calendar)
    if length.type.kind == "string":
        return apply(_of(calendar, _after_text), TIMESTAMP.or_null(), start, length)
    if not any(_is_in_days(part, calendar, place) for part in length.walk()):
        return _after(start, const(0, LONG), convert(length, DURATION, place), calendar)
    return _after(start, _working_days_in(length, calendar, place), const(0, DURATION), calendar)


def _is_in_days(part: Expr, calendar: Calendar, place: Place) -> bool:
    is_length = part.op == "const" and part.type.kind == "duration" and part.value is not None
    return is_length and span_of(part, calendar, place).days != 0


def _working_days_in(length: Expr, calendar: Calendar, place: Place) -> Expr:
    """For `n * 1d` and `-2d`."""
    if length.op == "const" and _is_in_days(length, calendar, place):
        span = span_of(length, calendar, place)
        if not span.time:
            return const(span.days, LONG)
    if length.op == "negative":
        return operation("negative", LONG, _working_days_in(length.args[0], calendar, place))
    if length.value is scale_duration and length.args[1].type.is_whole:
        days, factor = length.args
        return operation("*", LONG, _working_days_in(days, calendar, place), factor)
    raise Mistake("working days cannot be worked out like this", place, _DAYS_OR_HOURS)


def _after(start: Expr, days: Expr, time: Expr, calendar: Calendar) -> Expr:
    return apply(_of(calendar, _after_length), TIMESTAMP.or_null(), start, days, time)


def _of(calendar: Calendar, function: Callable[..., Any]) -> Callable[..., Any]:
    def bound(*arguments: object) -> object:
        return function(calendar, *arguments)

    bound.__name__ = "working" + function.__name__
    return bound


def _after_length(calendar: Calendar, start: int, days: int, time: int) -> int | None:
    return WorkingSpan(calendar, days, time).end(start) if start in COVERED else None


_parsed = lru_cache(maxsize=256)(parse_working_span)


@or_null
def _after_text(calendar: Calendar, start: int, text: str) -> int | None:
    span = _parsed(text, calendar)
    return _after_length(calendar, start, span.days, span.time)


def _time_between(calendar: Calendar, start: int, end: int) -> int | None:
    return calendar.between(start, end) if start in COVERED and end in COVERED else None


def _days_between(calendar: Calendar, start: int, end: int) -> int | None:
    """Whole ones: the most that can be added to the earlier time without passing the later."""
    if start not in COVERED or end not in COVERED:
        return None
    first, last = sorted((start, end))
    days = calendar.place_of(last, first).days
    if days and (calendar.after_days(first, days) or last) > last:
        days -= 1
    return days if start <= end else -days


def _is_time(calendar: Calendar, time: int) -> bool | None:
    return calendar.is_open(time) if time in COVERED else None


def _is_day(calendar: Calendar, time: int) -> bool | None:
    return calendar.is_working_day(time) if time in COVERED else None


def _next_time(calendar: Calendar, time: int) -> int | None:
    return calendar.next_open(time) if time in COVERED else None


def _midnight(calendar: Calendar, days: int) -> int | None:
    return first_showing(days * times.DAY, calendar.zone) if days * times.DAY in COVERED else None


@dataclass(frozen=True)
class _CalendarCall:
    calendar: Calendar
    arguments: list[Expr]  # the others
    place: Place

    def time(self, at: int) -> Expr:
        """A date stands for its start in the calendar's zone."""
        given = self.arguments[at]
        if given.type.kind == "date":
            return apply(_of(self.calendar, _midnight), TIMESTAMP.or_null(), given)
        return convert(given, TIMESTAMP, self.place)

    def of_times(self, function: Callable[..., Any], gives: Type) -> Expr:
        return apply(_of(self.calendar, function), gives.or_null(), *map(self.time, range(len(self.arguments))))

    def after_time(self) -> Expr:
        return working_time_after(self.time(0), self.arguments[1], self.calendar, self.place)

    def after_days(self) -> Expr:
        return _after(self.time(0), convert(self.arguments[1], LONG, self.place), const(0, DURATION), self.calendar)


_ENTRIES: dict[str, tuple[int, Callable[[_CalendarCall], Expr]]] = {  # the arguments beside the calendar
    "working_time working_time_between": (2, lambda call: call.of_times(_time_between, DURATION)),
    "working_days working_days_between": (2, lambda call: call.of_times(_days_between, LONG)),
    "add_working_time working_time_after": (2, _CalendarCall.after_time),
    "add_working_days working_days_after": (2, _CalendarCall.after_days),
    "is_working_time": (1, lambda call: call.of_times(_is_time, BOOLEAN)),
    "is_working_day": (1, lambda call: call.of_times(_is_day, BOOLEAN)),
    "next_working_time": (1, lambda call: call.of_times(_next_time, TIMESTAMP)),
}
CALENDAR_FUNCTIONS = {name: entry for names, entry in _ENTRIES.items() for name in names.split()}


def call_with_calendar(syntax: Syntax, scope: Scope, check: Callable[[Syntax], Expr]) -> Expr:
    """The calendar is the last argument or the first: a bare name, or a text that is known before any event."""
    others, lower = CALENDAR_FUNCTIONS[syntax.value]
    count_arguments(syntax.value, syntax.parts, others + 1, others + 1, syntax.place)
    first, *_, last = syntax.parts
    comes_first = _declared_name(first, scope) and not _declared_name(last, scope)
    calendar = _calendar(first if comes_first else last, scope, check)
    arguments = [check(part) for part in (syntax.parts[1:] if comes_first else syntax.parts[:-1])]
    return lower(_CalendarCall(calendar, arguments, syntax.place))


def _declared_name(syntax: Syntax, scope: Scope) -> str | None:
    """SQL does not mind the case of a name."""
    if syntax.kind not in ("name", "quoted", "literal") or not isinstance(syntax.value, str):
        return None
    calendars = scope.context.application.calendars
    names = [name for name in (*calendars, *calendars.broken) if name.casefold() == syntax.value.casefold()]
    return syntax.value if syntax.value in names else next(iter(names), None)


def _calendar(syntax: Syntax, scope: Scope, check: Callable[[Syntax], Expr]) -> Calendar:
    if syntax.kind in ("name", "quoted"):
        return calendar_named(const(_declared_name(syntax, scope) or syntax.value, STRING), scope, syntax.place)
    return calendar_named(check(syntax), scope, syntax.place)


def calendar_named(name: Expr, scope: Scope, place: Place) -> Calendar:
    if name.op == "unknown":
        return Calendar("", "UTC", (((0, times.DAY),),) * 7)
    if name.op != "const" or not isinstance(name.value, str):
        raise Mistake("expected the name of a calendar here", place, "it must be known before any event")
    return scope.context.application.calendars.find(Scalar.at(name.value, place))
