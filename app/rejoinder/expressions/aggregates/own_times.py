"""A window's entries in the order of their own times, for as long as lateness makes that another order."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

from rejoinder.expressions.aggregates.accumulators import Accumulation, Accumulator

OWN_TIME = 3  # only a late entry has this field, after (time, serial, value)


class _Placed(NamedTuple):
    time: int
    arrival: int
    value: object


class Slice:
    """The entries from `start` up to `end`, and their summary. It is read as a log is."""

    def __init__(self, placed: list[_Placed], summary: Accumulation | None) -> None:
        self._placed, self.summary = placed, summary
        self.start = self.end = 0

    @property
    def entries(self) -> "Slice":
        return self

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, index: int) -> _Placed:
        return self._placed[range(self.start, self.end)[index]]

    def move(self, start: int, end: int) -> None:
        """Costs as much as the ends move."""
        if self.summary:
            for at in (*range(start, min(end, self.start)), *range(max(start, self.end), end)):
                self.summary.enter(self._placed[at].value)
            for at in (*range(self.start, min(self.end, start)), *range(max(self.start, end), self.end)):
                self.summary.leave(self._placed[at].value)
        self.start, self.end = start, end

    def inserted(self, at: int, value: object) -> None:
        if at < self.end:
            self.end += 1
            if at < self.start:
                self.start += 1
            elif self.summary:
                self.summary.enter(value)

    def removed(self, at: int, value: object) -> None:
        if at < self.end:
            self.end -= 1
            if at < self.start:
                self.start -= 1
            elif self.summary:
                self.summary.leave(value)


class OwnTimes:
    """Follows a log, and is never saved. Steps that are on time and steps that are late each move a slice of their
    own, so a catch-up amid live events costs no more than either alone."""

    def __init__(self, entries: Iterable[Any], accumulator: Accumulator | None) -> None:
        self._placed: list[_Placed] = []
        self._arrivals, self._departures = count(), count()
        self._slices = [Slice(self._placed, Accumulation(accumulator) if accumulator else None) for _ in range(2)]
        self.late = 0  # how many entries are
        self.needed_until = 0
        for entry in entries:
            self.enter(entry)

    @property
    def newest(self) -> int:
        return self._placed[-1].time

    def enter(self, entry: Any) -> None:
        placed = _Placed(_time_of(entry), next(self._arrivals), entry[2])
        at = bisect_left(self._placed, placed[:2])
        self._placed.insert(at, placed)
        if len(entry) > OWN_TIME:
            self.late += 1
        for window in self._slices:
            window.inserted(at, placed.value)

    def leave(self, entry: Any) -> None:
        """Entries leave in the order in which they came."""
        at = bisect_left(self._placed, (_time_of(entry), next(self._departures)))
        value = self._placed.pop(at).value
        if len(entry) > OWN_TIME:
            self.late -= 1
        for window in self._slices:
            window.removed(at, value)

    def between(self, first: int, last: int, late: bool) -> Slice:
        window = self._slices[1 if late else 0]
        window.move(bisect_left(self._placed, (first,)), bisect_left(self._placed, (last + 1,)))
        return window


def _time_of(entry: Any) -> int:
    time: int = entry[OWN_TIME if len(entry) > OWN_TIME else 0]
    return time
