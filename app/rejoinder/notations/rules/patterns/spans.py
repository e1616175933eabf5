"""Reads a node's calendar, and the lengths of time that may be counted in it."""

from rejoinder.expressions.conversions import convert
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Expr, const
from rejoinder.expressions.values import fixed_duration, folded, read_duration, read_value
from rejoinder.expressions.working_time import calendar_named, span_of
from rejoinder.model import times
from rejoinder.model.calendars.calendar import Calendar
from rejoinder.model.calendars.lengths import Span, WorkingSpan, names_working_time
from rejoinder.model.document import Node, Scalar
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import DURATION, STRING

_A_WEEK = range(times.parse_time("2025-02-03T00:00:00Z"), times.parse_time("2025-02-10T00:00:00Z"), times.HOUR)


def read_calendar_name(written: Scalar, scope: Scope) -> Calendar:
    name = read_value(written, scope) if written.startswith("=") else const(written.text, STRING)
    return calendar_named(folded(name, written.place), scope, written.place)


def read_length(written: Node, scope: Scope) -> Expr:
    """For a node with a calendar. A literal stays text."""
    if isinstance(written, Scalar) and not written.startswith("="):
        return const(written.text, STRING)
    return read_value(written, scope)


def read_span(written: Node, scope: Scope, key: str, calendar: Calendar | None) -> Span:
    """One that is the same for all events."""
    if calendar:
        return fixed_span(read_length(written, scope), written.place, key, calendar)
    if isinstance(written, Scalar) and not written.startswith("=") and names_working_time(written):
        raise Mistake("working time needs a calendar", written.place, "add `calendar` with a name from `calendars`")
    return read_duration(written, scope, key)


def fixed_span(length: Expr, place: Place, key: str, calendar: Calendar | None) -> Span:
    if calendar and length.type.kind == "string" and length.op == "unknown":
        return WorkingSpan(calendar, 0, 1)
    if calendar and length.type.kind == "string" and length.op == "const" and length.value is not None:
        return span_of(length, calendar, place)
    duration = fixed_duration(convert(length, DURATION, place), place, key)
    if not calendar:
        return duration
    return span_of(length if length.op == "const" else const(duration, DURATION), calendar, place)


def usual_longest(span: Span) -> int:
    """How long it can last on the clock, in an ordinary week."""
    return span if isinstance(span, int) else max(start + span - start for start in _A_WEEK)
