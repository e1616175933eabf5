"""Aggregates of the events of a session within a time."""

from collections.abc import Sequence
from itertools import islice
from math import isfinite
from typing import Any

from rejoinder.expressions.aggregates.accumulators import Accumulation, Values
from rejoinder.expressions.aggregates.own_times import EVENT_ID, OWN_TIME, OwnTimes, Slice
from rejoinder.expressions.aggregates.running import Aggregator
from rejoinder.expressions.aggregates.table import VALUE, find_aggregate, of_nothing
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import DAWN, MOST_CAUSES, NEVER
from rejoinder.model.calendars.lengths import Span

_NO_SUMMARY = object()
_SHORT = 32  # a merged log of at most so many entries is written anew


class _Values:
    """Those of a window's entries, where they lie. It is read at once, and never kept."""

    def __init__(self, entries: Sequence[Any]) -> None:
        self._entries = entries

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Any:
        return self._entries[index][VALUE]


class _Occurrences:
    """An accumulator whose result is how often it holds each value."""

    def add(self, state: Any, value: Any, times: int) -> Any:
        counts = state or {}
        counts[value] = counts.get(value, 0) + times
        if not counts[value]:
            del counts[value]
        return counts

    def result(self, state: Any) -> Any:
        return state


class SlidingWindow:
    """Keeps a log of (time, serial, value), of the last `span` microseconds or, with None, of all.

    A late value stays in the log as long as any other, but counts only in the windows that hold its own time. A merge
    appends the shorter log to the longer, so it too leaves entries out of order.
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

    def count_values(self) -> None:
        """Makes a `collect` ready for `distinct`. It comes before any value does."""
        self._in_order = self._in_any_order = _Occurrences()

    def add(
        self, state: Log | None, time: int, serial: int, value: Any, own: int | None = None, identity: str | None = None
    ) -> Log:
        """`own` is the event's own time."""
        log = state or Log()
        in_order = self._slide(log, time)
        if self._finite and not isfinite(value):
            return log
        if self._placed:
            value = (time if own is None else own, serial, value)
        if in_order and (own == time or own is None):
            log.entries.append((time, serial, value, None, identity) if identity else (time, serial, value))
            if self._in_order:
                log.summary.state = self._in_order.add(log.summary.state, value, 1)
        else:
            entry = time, serial, value, None if own == time else own, identity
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
                if in_order and self._in_order:
                    summary.state = self._in_order.add(summary.state, entry[VALUE], -1)
            if not in_order:
                summary.forget(oldest)
        if in_order or summary.is_needed(time, len(entries)):
            return in_order
        self._summarize_all(log)
        return True

    def _summarize_all(self, log: Log) -> Any:
        log.summary = Accumulation(self._in_order) if self._in_order else _NO_SUMMARY
        serial = 0
        for entry in log.entries:
            if entry[1] < serial or (len(entry) > OWN_TIME and entry[OWN_TIME] is not None):
                return self._by_own_times(log)
            serial = entry[1]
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
        window = self._slice(state, time, own)
        return self._read(window) if window else self._nothing

    def _slice(self, log: Log, time: int, own: int | None) -> Slice:
        ordered, end = self._by_own_times(log), time if own is None else own
        if self._span is None:
            return ordered.between(DAWN, NEVER, late=False)
        if end < time:
            ordered.needed_until = time + self._span
        return ordered.between(end - self._span, end, late=end < time)

    def _held(self, state: Log | None, time: int, own: int | None) -> Any:
        """What `result` reads: a log or a slice of it. None if it is empty."""
        if state is None:
            return None
        held = state if self._slide(state, time) and own in (time, None) else self._slice(state, time, own)
        return held if held.entries else None

    def values(self, state: Log | None, time: int, own: int | None = None) -> _Values | None:
        held = self._held(state, time, own)
        return held and _Values(held.entries)

    def distinct(self, state: Log | None, time: int, own: int | None = None) -> Any:
        held = self._held(state, time, own)
        return held and held.summary.state

    def ids(self, state: Log | None, time: int, own: int | None = None) -> list[str]:
        """Of the latest events that `result` counts, oldest first."""
        held = self._held(state, time, own)
        latest = islice(reversed(held.entries), MOST_CAUSES) if held else ()
        return [entry[EVENT_ID] for entry in latest if len(entry) > EVENT_ID][::-1]

    def rows_with_ids(self, state: Log | None, time: int, own: int | None = None) -> list[Any] | None:
        """Where the values are tuples: each with its event's id at the end."""
        held = self._held(state, time, own)
        return held and [(*entry[VALUE], entry[EVENT_ID]) for entry in held.entries if len(entry) > EVENT_ID]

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
        shorter, longer = sorted((newer, older), key=lambda log: len(log.entries))
        if len(shorter.entries) + len(longer.entries) <= _SHORT:
            return Log(sorted((*older.entries, *newer.entries), key=lambda entry: entry[1]))
        ordered = self._by_own_times(longer)
        for entry in shorter.entries:
            ordered.enter(entry, merged=True)
        longer.entries += shorter.entries
        return longer


def aggregator(name: str, kind: str, span: Span | None) -> Aggregator:
    """For a session. `kind` is that of the values; those of `count` are all 1."""
    running = find_aggregate(name).running
    return running(Values(kind)) if running and span is None else SlidingWindow(name, kind, span)
