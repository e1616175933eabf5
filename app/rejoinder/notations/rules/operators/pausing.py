"""A paused timer lies in a slot of its own, with the time that it has left in place of its deadline."""

from dataclasses import dataclass
from typing import Any

from rejoinder.model.calendars.calendar import Calendar
from rejoinder.model.calendars.lengths import WorkingSpan
from rejoinder.notations.rules.operators.patterns import DUE, STARTED, Slots


@dataclass(frozen=True)
class Stopwatch:
    calendar: Calendar | None

    def paused(self, timer: Any, now: int) -> tuple[Any, ...]:
        left = self.calendar.between(now, timer[DUE]) if self.calendar else timer[DUE] - now
        return max(left, 0), *timer[STARTED:]

    def resumed(self, timer: Any, now: int) -> tuple[Any, ...]:
        left = WorkingSpan(self.calendar, 0, timer[DUE]) if self.calendar else timer[DUE]
        return now + left, *timer[STARTED:]


def prefer_running(slots: Slots, running: int, paused: int) -> None:
    """After a merge."""
    if slots[running] is not None:
        slots[paused] = None
