"""What a deploy does to a timer whose calendar changes, or that can no longer be paused."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rejoinder.model import times
from rejoinder.model.calendars.calendar import Calendar
from rejoinder.model.calendars.lengths import WorkingSpan
from rejoinder.notations.rules.operators.patterns import DUE, STARTED


@dataclass(frozen=True)
class CalendarChange:
    """What a timer has left at the instant runs by the new calendar."""

    old: Calendar
    new: Calendar
    in_days: bool
    instant: int

    def after(self, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda timer: [self._deadline(timer[DUE]), *convert(timer)[STARTED:]]

    def _deadline(self, due: int) -> int:
        if not self.in_days:
            return self.instant + WorkingSpan(self.new, 0, self.old.between(self.instant, due))
        # From the start of the day, which the new calendar may make a holiday.
        today = self.old.start_of_day(self.instant)
        moved = self.new.at_place(today, self.old.place_of(due, today))
        return times.LAST if moved is None else max(moved, self.instant)
