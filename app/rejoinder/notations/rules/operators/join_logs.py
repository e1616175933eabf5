"""Finds an entry's partners in one operand's log, by time or by the join's condition, whichever leaves fewer."""

from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from sortedcontainers import SortedList  # type: ignore[import-untyped]

from rejoinder.kernel.indexed_logs import IndexedLog
from rejoinder.kernel.indexes import Candidates, Search
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.model.calendars.lengths import Span

Entry: TypeAlias = Sequence[Any]  # it begins with its time and serial


class Lookup(NamedTuple):
    operand: int
    search: Search | None  # its probe is the entries chosen so far, by operand


class OperandLog(IndexedLog):
    def __init__(self, head: int) -> None:
        super().__init__(head)
        self.ruled_out: dict[int, int] = {}  # for the join: by group, the position before which no entry fits
        self._by_time: Any = None  # (time, position), once a merge has upset the order; such a log forgets nothing

    def _add(self, position: int, entry: Entry) -> None:
        if self._by_time is None and entry[0] < self.entries.get(position - 1, entry)[0]:
            self._by_time = SortedList((earlier[0], at) for at, earlier in self.entries.items())
        if self._by_time is not None:
            self._by_time.add((entry[0], position))
        super()._add(position, entry)

    def since(self, first: int, last: int) -> Candidates:
        """The positions of the entries from one time on, perhaps only up to another."""
        if self._by_time is not None:
            start, end = self._by_time.bisect_left((first,)), self._by_time.bisect_left((last + 1,))
            return Candidates(end - start, (position for _, position in self._by_time.islice(start, end)))
        positions = range(self._head, self._end)
        recent = positions[bisect_left(positions, first, key=lambda at: self.entries[at][0]) :]
        return Candidates(len(recent), recent)


def partners_in(log: Log) -> OperandLog:
    indexed: OperandLog = log.summary or OperandLog(log.head)
    log.summary = indexed
    indexed.follow(log)
    return indexed


class Partners(NamedTuple):
    """Those of one entry: near it in time, and earlier than it unless they are outside `fresh`."""

    entry: Entry
    span: Span | None
    fresh: Container[int] | None  # serials; None stands for all
    every: bool = False  # whether to pass over the condition

    def among(self, log: Log, lookup: Lookup, chosen: Sequence[Any]) -> Iterator[Entry]:
        indexed, fresh = partners_in(log), self.fresh
        time, serial = self.entry[:2]
        first, last = (DAWN, NEVER) if self.span is None else (time - self.span, time + self.span)
        recent = indexed.since(first, last)
        found = indexed.index(lookup.search).find(chosen) if lookup.search and not self.every else None
        positions = (found if found and found.most <= recent.most else recent).numbers
        near = (entry for entry in map(indexed.entries.__getitem__, positions) if first <= entry[0] <= last)
        return (entry for entry in near if entry[1] < serial or (fresh is not None and entry[1] not in fresh))
