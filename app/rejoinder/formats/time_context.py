"""Settles what a written time leaves open: its year, and its pass through an hour that the clocks repeat."""

from calendar import isleap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import pairwise
from time import time_ns
from typing import NamedTuple

from rejoinder.model import times
from rejoinder.model.times import DAY, MINUTE
from rejoinder.model.types import TIME, Event

_KEPT = 4  # distinct times in a trail
_DISORDER = 5 * MINUTE  # a record that is further behind the others shows that the clocks were set back
_LEAP_GAP = 8  # the most years from one 29 February to the next


class NeedsContext(Exception):
    """Leaves a record to the general path, which knows the records before it."""


class Tie(NamedTuple):
    """Records in a row that have the same time."""

    time: int
    records: int


class Trail(tuple[Tie, ...]):
    """The last few times in a partition or a file, in the order of its records."""

    def then(self, time: int) -> "Trail":
        if self and self[-1].time == time:
            return Trail((*self[:-1], Tie(time, self[-1].records + 1)))
        return Trail((*self[1 - _KEPT :], Tie(time, 1)))

    def then_all(self, events: Sequence[Event]) -> "Trail":
        """As `then` for each of them, of which only the last few matter."""
        ties: list[Tie] = []
        end = len(events)
        for start in reversed(range(end)):
            if start == 0 or events[start - 1][TIME] != events[start][TIME]:
                ties.insert(0, Tie(events[start][TIME], end - start))
                end = start
                if len(ties) > _KEPT:
                    break
        if self and ties and self[-1].time == ties[0].time:
            return Trail((*self[:-1], Tie(ties[0].time, self[-1].records + ties[0].records), *ties[1:])[-_KEPT:])
        return Trail((*self, *ties)[-_KEPT:])

    def choose(self, first: int, second: int) -> int:
        """Of the two passes, the one that keeps the records in order."""
        near = [tie.time for tie in self if abs(tie.time - first) < DAY]
        if not near:
            return first
        if self._is_newest_first():
            return first if second - near[-1] > _DISORDER or self._has_had(second, second - first) else second
        return second if max(near) - first > _DISORDER or self._has_had(first, second - first) else first

    def _is_newest_first(self) -> bool:
        falls = [before.time - after.time for before, after in pairwise(self)]
        return bool(falls) and min(falls) > 0 and sum(fall >= MINUTE for fall in falls) >= min(2, len(falls))

    def _has_had(self, time: int, shift: int) -> bool:
        """Hourly readings repeat their time. Those of one pass are over when they are as many as the hour before."""
        if len(self) < 2:
            return False
        before, last = self[-2:]
        return last.time == time and abs(last.time - before.time) == shift and last.records >= before.records


NO_TRAIL = Trail()


@dataclass(slots=True)
class Context:
    """What is known about a record apart from its fields."""

    trail: Trail = NO_TRAIL
    written: int | None = None  # when, if that is known
    year_in_file: Callable[[datetime], int] | None = None

    def choose(self, first: int, second: int) -> int:
        return self.trail.choose(first, second)

    def year_of(self, moment: datetime, zone: tzinfo) -> int:
        """The latest in which the record can have been written. A day is allowed for clocks and zones."""
        if self.year_in_file:
            return self.year_in_file(moment)
        limit = (time_ns() // 1000 if self.written is None else self.written) + DAY
        return max(year for year, time in in_years_around(limit, moment, zone).items() if time <= limit)


class Near(Context):
    """For a record's other times, which are taken to be as near as they can to the event's."""

    def __init__(self, time: int) -> None:
        super().__init__()
        self._time = time

    def choose(self, first: int, second: int) -> int:
        return min(first, second, key=lambda time: abs(time - self._time))

    def year_of(self, moment: datetime, zone: tzinfo) -> int:
        candidates = in_years_around(self._time, moment, zone)
        return min(candidates, key=lambda year: abs(candidates[year] - self._time))


def is_leap_day(moment: datetime) -> bool:
    return (moment.month, moment.day) == (2, 29)


def in_years_around(time: int, moment: datetime, zone: tzinfo) -> dict[int, int]:
    """By year, the time that the moment would be."""
    middle = min(max(times.to_datetime(min(max(time, times.FIRST), times.LAST)).year, 1 + _LEAP_GAP), 9998)
    is_rare = is_leap_day(moment)
    years = range(middle - (_LEAP_GAP if is_rare else 2), middle + 2)
    return {y: times.from_datetime(moment.replace(year=y), zone) for y in years if isleap(y) or not is_rare}
