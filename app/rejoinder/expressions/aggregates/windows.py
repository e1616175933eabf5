"""Aggregates of the events of a session within a time."""

from heapq import merge
from math import isfinite
from typing import Any

from rejoinder.expressions.aggregates.accumulators import Accumulation, Values
from rejoinder.expressions.aggregates.own_times import OWN_TIME, OwnTimes
from rejoinder.expressions.aggregates.running import Aggregator
from rejoinder.expressions.aggregates.table import VALUE, find_aggregate, of_nothing
from rejoinder.kernel.logs import Log
from rejoinder.model.calendars.lengths import Span

_NO_SUMMARY = object()


class SlidingWindow:
    """Keeps a log of (time, serial, value), of the last `span` microseconds or, with None, of all.

    A late value stays in the log as long as any other, but counts only in the windows that hold its own time.
    """

    layout = "Window"

    def __init__(self, name: str, kind: str, span: Span | None) -> None:
        function = find_aggregate(name)
        make = None if function.of_entries else function.accumulator
        self._span, self._nothing, self._of_entries = span, of_nothing(name, kind), function.of_entries
        self._placed = function.needs_order and make is not None
        self._finite = function.adds_up and Values(kind).are_real
        self._in_order = make(Values(kind, "in order")) if make else None
        self._in_any_order = make(Values(kind, "in any order")) if make else None

    def add(self, state: Log | None, time: int, serial: int, value: Any, own: int | None = None) -> Log:
        """`own` is the event's own time."""
        log = state or Log()
        in_order = self._slide(log, time)
        if self._finite and not isfinite(value):
            return log
        if self._placed:
            value = (time if own is None else own, serial, value)
        if in_order and (own == time or own is None):
            log.entries.append((time, serial, value))
            if self._in_order:
                log.summary.state = self._in_order.add(log.summary.state, value, 1)
        else:
            entry = (time, serial, value) if own in (time, None) else (time, serial, value, own)
            self._by_own_times(log).enter(entry)
            log.entries.append(entry)
        return log

    def _slide(self, log: Log, time: int) -> bool:
        """Forgets what was handled too long ago. Returns whether the log's order is that of the own times."""
        entries, summary = log.entries, log.summary or self._summarize_all(log)
        in_order = type(summary) is not OwnTimes
        if self._span is not None:
            oldest = time - self._span
            while entries and entries[0][0] < oldest:
                entry = log.pop()
                if not in_order:
                    summary.leave(entry)
                elif self._in_order:
                    summary.state = self._in_order.add(summary.state, entry[VALUE], -1)
        if in_order or summary.late or time <= summary.needed_until:
            return in_order
        self._summarize_all(log)
        return True

    def _summarize_all(self, log: Log) -> Any:
        log.summary = Accumulation(self._in_order) if self._in_order else _NO_SUMMARY
        for entry in log.entries:
            if len(entry) > OWN_TIME:
                return self._by_own_times(log)
            if self._in_order:
                log.summary.enter(entry[VALUE])
        return log.summary

    def _by_own_times(self, log: Log) -> OwnTimes:
        if type(log.summary) is not OwnTimes:
            log.summary = OwnTimes(log.entries, self._in_any_order)
        return log.summary

    def result(self, state: Log | None, time: int, own: int | None = None) -> Any:
        """Over the window that ends at `own`, as far as the log still holds it."""
        if state is None:
            return self._nothing
        if self._slide(state, time) and (own == time or own is None):
            return self._read(state) if state.entries else self._nothing
        ordered, end, span = self._by_own_times(state), time if own is None else own, self._span or 0
        if end < time:
            ordered.needed_until = time + span
        window = ordered.between(end - span, end, late=end < time)
        return self._read(window) if window else self._nothing

    def _read(self, held: Any) -> object:
        """Of a log, or of a slice of it."""
        summary = held.summary
        return self._of_entries(held.entries) if self._of_entries else summary.accumulator.result(summary.state)

    def newest(self, log: Log, time: int) -> int:
        """The latest own time, right after an `add`."""
        return log.summary.newest if type(log.summary) is OwnTimes and log.entries else time

    def holds_late(self, state: Log | None, time: int) -> bool:
        return state is not None and not self._slide(state, time) and state.summary.late > 0

    def merge(self, older: Log, newer: Log) -> Log:
        return Log(merge(older.entries, newer.entries, key=lambda entry: entry[1]))


def aggregator(name: str, kind: str, span: Span | None) -> Aggregator:
    """For a session. `kind` is that of the values; those of `count` are all 1."""
    running = find_aggregate(name).running
    return running(Values(kind)) if running and span is None else SlidingWindow(name, kind, span)
