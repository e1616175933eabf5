"""A window's entries in the order of their own times, for as long as lateness or a merge makes that another order."""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from typing import Any, NamedTuple

from sortedcontainers import SortedList  # type: ignore[import-untyped]

from rejoinder.expressions.aggregates.accumulators import Accumulation, Accumulator

# An entry is (time, serial, value). It may go on with its own time, which is None unless it is late, and an event's id.
OWN_TIME, EVENT_ID = 3, 4


def is_late(entry: Any) -> bool:
    return len(entry) > OWN_TIME and entry[OWN_TIME] is not None


class _Placed(NamedTuple):
    time: int
    serial: int
    arrival: int
    entry: Any


class Slice:
    """The entries from `start` up to `end`, and their summary. It is read as a log is."""

    def __init__(self, placed: Any, summary: Accumulation | None) -> None:
        self._placed, self.summary = placed, summary
        self.start = self.end = 0

    @property
    def entries(self) -> "Slice":
        return self

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, index: int) -> Any:
        return self._placed[range(self.start, self.end)[index]].entry

    def __iter__(self) -> Iterator[Any]:
        return (placed.entry for placed in self._placed.islice(self.start, self.end))

    def __reversed__(self) -> Iterator[Any]:
        return (placed.entry for placed in self._placed.islice(self.start, self.end, reverse=True))

    def move(self, start: int, end: int) -> None:
        """Costs as much as the ends move."""
        if self.summary:
            for at in (*range(start, min(end, self.start)), *range(max(start, self.end), end)):
                self.summary.enter(self._placed[at].entry[2])
            for at in (*range(self.start, min(self.end, start)), *range(max(self.start, end), self.end)):
                self.summary.leave(self._placed[at].entry[2])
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
        self._placed = SortedList()
        self._leaving: list[tuple[int, _Placed]] = []  # a heap, by the time at which each was handled
        self._slices = [Slice(self._placed, Accumulation(accumulator) if accumulator else None) for _ in range(2)]
        self._arrivals = self._merged = 0  # how many have entered; and how many had with the last from another session
        self.late = 0  # how many entries are
        self.needed_until = 0
        serial = 0
        for entry in entries:
            self.enter(entry, merged=entry[1] < serial)
            serial = max(serial, entry[1])

    @property
    def newest(self) -> int:
        time: int = self._placed[-1].time
        return time

    def enter(self, entry: Any, merged: bool = False) -> None:
        self._arrivals += 1
        self._merged = self._arrivals if merged else self._merged
        self.late += is_late(entry)
        placed = _Placed(entry[OWN_TIME if is_late(entry) else 0], entry[1], self._arrivals, entry)
        at = self._placed.bisect_left(placed)
        self._placed.add(placed)
        heappush(self._leaving, (entry[0], placed))
        for window in self._slices:
            window.inserted(at, entry[2])

    def forget(self, oldest: int) -> None:
        """The log may hold a merged entry for longer, behind newer ones."""
        while self._leaving and self._leaving[0][0] < oldest:
            at = self._placed.bisect_left(heappop(self._leaving)[1])
            entry = self._placed.pop(at).entry
            self.late -= is_late(entry)
            for window in self._slices:
                window.removed(at, entry[2])

    def is_needed(self, time: int, in_log: int) -> bool:
        return bool(self.late) or time <= self.needed_until or self._arrivals - in_log < self._merged

    def between(self, first: int, last: int, late: bool) -> Slice:
        window = self._slices[1 if late else 0]
        window.move(self._placed.bisect_left((first,)), self._placed.bisect_left((last + 1,)))
        return window
