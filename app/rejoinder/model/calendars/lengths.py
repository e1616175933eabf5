"""Lengths of working time, such as `8h` or `2 working days`."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from typing import TypeAlias

from rejoinder.model import times
from rejoinder.model.calendars.calendar import Calendar

_WORKING = r"(?:(?:working|business|work)[ _-]?)?"
_DAYS = re.compile(rf"(\d{{1,6}}) ?(?:{_WORKING}days?|[wb]?d)(?![a-z])\s*", re.ASCII)
_WEEKS = re.compile(rf"(\d{{1,5}}) ?(?:{_WORKING}weeks?|w)(?![a-z])\s*", re.ASCII)
_SPELT_OUT = re.compile(rf" ?{_WORKING}(?:(h)our|(m)inute|(s)econd)s?\s*")


@dataclass(frozen=True)
class WorkingSpan:
    """It stands in for a duration: `time + span` is when it has run out, and `time - span` is the earliest start for
    which it has not run out before `time`."""

    calendar: Calendar
    days: int = 0
    time: int = 0  # after those days

    def __str__(self) -> str:
        days = f"{self.days}d" if self.days else ""
        return f"{days}{format_hours(self.time) if self.time or not days else ''} of {self.calendar.name}"

    def end(self, start: int) -> int | None:
        """None if the calendar has not that much working time left."""
        middle = self.calendar.after_days(start, self.days)
        return None if middle is None else self.calendar.after(middle, self.time)

    def __radd__(self, start: int) -> int:
        end = self.end(start)
        return times.LAST if end is None else end

    def __rsub__(self, time: int) -> int:
        for guess in self._likely_starts(time):
            if guess - 1 + self < time <= guess + self:
                return guess
        reach = times.DAY
        while time - reach > times.EARLIEST and time - reach + self >= time:
            reach *= 2
        starts = range(max(time - reach, times.EARLIEST), time + 1)
        return starts[bisect_left(starts, time, key=self.__radd__)]

    def _likely_starts(self, time: int) -> list[int]:
        middle = self.calendar.after(time, -self.time)
        start = None if middle is None else self.calendar.after_days(middle, -self.days)
        return [] if start is None else [start, start + 1]


Span: TypeAlias = int | WorkingSpan


def parse_working_span(text: str, calendar: Calendar) -> WorkingSpan:
    """A week has as many days as the calendar works in one. Raises ValueError."""
    rest, days = text.strip().lower(), 0
    for unit, size in ((_WEEKS, sum(map(bool, calendar.week))), (_DAYS, 1)):
        if found := unit.match(rest):
            days += size * int(found[1])
            rest = rest[found.end() :]
    rest = _SPELT_OUT.sub(lambda found: "".join(filter(None, found.groups())), rest)
    if _counts_days(rest) or not text.strip():
        raise ValueError(f"{text[:60]!r} is not a whole number of working days; write the rest in hours, as in 1d4h")
    try:
        return WorkingSpan(calendar, days, 0 if rest in ("", "0") else times.parse_duration(rest))
    except ValueError:
        raise ValueError(f"{text[:60]!r} is not a length of working time such as 30m, 8h or 2 working days") from None


def format_hours(duration: int) -> str:
    """Without days, which could be taken for working days."""
    hours, rest = divmod(duration, times.HOUR)
    return (f"{hours}h" if hours else "") + (times.format_duration(rest) if rest or not hours else "")


def _counts_days(duration: str) -> bool:
    """Of one as it is written."""
    return bool(re.search(r"\d[dw]", duration))


def names_working_time(text: str) -> bool:
    return bool(re.search(r"\d ?(work|business|[wb]d)", text))
