"""Session aggregates. The cost of adding a value or reading the result does not grow with the session or the window.

An aggregator holds no state: it is given a slot's content, None at first, and returns the new one.
"""

from bisect import bisect_left, insort
from collections import Counter, deque
from collections.abc import Callable
from decimal import Decimal
from heapq import merge
from math import isfinite
from operator import add
from typing import Any

from rejoinder.expressions import primitives
from rejoinder.expressions.own_times import OWN_TIME, OwnTimes
from rejoinder.kernel.logs import Log
from rejoinder.model.values import EXACT

_ZEROS = {"double": 0.0, "float": 0.0, "decimal": Decimal(0)}


class Aggregator:
    def add(self, state: Any, time: int, serial: int, value: Any) -> Any:
        raise NotImplementedError

    def result(self, state: Any, time: int) -> Any:
        raise NotImplementedError

    def merge(self, older: Any, newer: Any) -> Any:
        """Neither side is None."""
        raise NotImplementedError


class _Folded(Aggregator):
    def __init__(self, fold: Callable[[Any, Any], Any], nothing: Any = None) -> None:
        self._fold, self._nothing = fold, nothing

    def add(self, state: Any, time: int, serial: int, value: Any) -> Any:
        return value if state is None else self._fold(state, value)

    def result(self, state: Any, time: int) -> Any:
        return self._nothing if state is None else state

    def merge(self, older: Any, newer: Any) -> Any:
        return self._fold(older, newer)


class _Mean(Aggregator):
    def __init__(self, kind: str) -> None:
        self._kind, self._add = kind, EXACT.add if kind == "decimal" else add

    def add(self, state: Any, time: int, serial: int, value: Any) -> Any:
        return (value, 1) if state is None else (self._add(state[0], value), state[1] + 1)

    def result(self, state: Any, time: int) -> Any:
        return None if state is None else primitives.mean(state[0], state[1], self._kind)

    def merge(self, older: Any, newer: Any) -> Any:
        return self._add(older[0], newer[0]), older[1] + newer[1]


class _End(Aggregator):
    def __init__(self, last: bool) -> None:
        self._last = last

    def add(self, state: Any, time: int, serial: int, value: Any) -> Any:
        return (serial, value) if self._last or state is None else state

    def result(self, state: Any, time: int) -> Any:
        return None if state is None else state[1]

    def merge(self, older: Any, newer: Any) -> Any:
        return newer if (newer[0] > older[0]) == self._last else older


class _Distinct(Aggregator):
    def add(self, state: Log | None, time: int, serial: int, value: Any) -> Log:
        log = state or Log()
        if log.summary is None:
            log.summary = set(log.entries)
        if value not in log.summary:
            log.summary.add(value)
            log.entries.append(value)
        return log

    def result(self, state: Log | None, time: int) -> int:
        return len(state.entries) if state else 0

    def merge(self, older: Log, newer: Log) -> Log:
        for value in newer.entries:
            self.add(older, 0, 0, value)
        return older


class _Summary:
    """Follows the values of a window as they enter and leave. This one needs nothing but the entries."""

    def enter(self, value: Any) -> None:
        pass

    def leave(self, value: Any) -> None:
        pass


_NO_SUMMARY = _Summary()


class _Total(_Summary):
    def __init__(self) -> None:
        self.total: Any = 0

    def enter(self, value: Any) -> None:
        self.total += value

    def leave(self, value: Any) -> None:
        self.total -= value

    def over(self, count: int) -> Any:
        return self.total


class _DecimalTotal(_Total):
    def enter(self, value: Any) -> None:
        self.total = EXACT.add(self.total, value)

    def leave(self, value: Any) -> None:
        self.total = EXACT.subtract(self.total, value)


class _FloatTotal(_Total):
    """Exact, as a fraction. Rounding errors would outlive their values, and differ after a restore."""

    denominator = 1

    def enter(self, value: Any) -> None:
        numerator, denominator = value.as_integer_ratio()
        if denominator > self.denominator:
            self.total *= denominator // self.denominator
            self.denominator = denominator
        self.total += numerator * (self.denominator // denominator)

    def leave(self, value: Any) -> None:
        self.enter(-value)

    def over(self, count: int) -> Any:
        return primitives.divide(self.total, self.denominator * count)


class _Extreme(_Summary):
    """Keeps the values that can still become the extreme, best first."""

    def __init__(self, greatest: bool) -> None:
        self.candidates: deque[Any] = deque()
        self._greatest = greatest

    def enter(self, value: Any) -> None:
        candidates = self.candidates
        while candidates and (candidates[-1] < value if self._greatest else candidates[-1] > value):
            candidates.pop()
        candidates.append(value)

    def leave(self, value: Any) -> None:
        if self.candidates[0] == value:
            self.candidates.popleft()

    def best(self) -> Any:
        return self.candidates[0]


class _UnorderedExtreme(_Summary):
    """For values that leave in any order."""

    def __init__(self, greatest: bool) -> None:
        self._sorted: list[Any] = []
        self._best = -1 if greatest else 0

    def enter(self, value: Any) -> None:
        insort(self._sorted, value)

    def leave(self, value: Any) -> None:
        del self._sorted[bisect_left(self._sorted, value)]

    def best(self) -> Any:
        return self._sorted[self._best]


class _Tally(_Summary):
    def __init__(self) -> None:
        self.counts: Counter[Any] = Counter()

    def enter(self, value: Any) -> None:
        self.counts[value] += 1

    def leave(self, value: Any) -> None:
        self.counts[value] -= 1
        if not self.counts[value]:
            self.counts.pop(value)


class Window(Aggregator):
    """Keeps a log of (time, serial, value), of the last `span` microseconds or, with None, of all.

    A late value stays in the log as long as any other, but counts only in the windows that hold its own time.
    """

    def __init__(self, function: str, kind: str, span: int | None) -> None:
        self._span, self._nothing = span, _nothing(function, kind)
        self._real = kind in ("float", "double") and function in ("sum", "avg")
        total = _FloatTotal if self._real else _DecimalTotal if kind == "decimal" else _Total
        summaries: dict[str, Callable[[], _Summary]] = {
            "sum": total,
            "avg": total,
            "min": lambda: _Extreme(greatest=False),
            "max": lambda: _Extreme(greatest=True),
            "count_distinct": _Tally,
        }
        self._summarize = self._summarize_unordered = summaries.get(function)
        if function in ("min", "max"):
            self._summarize_unordered = lambda: _UnorderedExtreme(function == "max")
        self._read = _READS["avg of floats" if self._real and function == "avg" else function]
        self._kind = kind

    def add(self, state: Log | None, time: int, serial: int, value: Any, own: int | None = None) -> Log:
        """`own` is the event's own time."""
        log = state or Log()
        in_order = self._slide(log, time)
        if self._real and not isfinite(value):
            return log
        if in_order and (own == time or own is None):
            log.entries.append((time, serial, value))
            if self._summarize:
                log.summary.enter(value)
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
                elif self._summarize:
                    summary.leave(entry[2])
        if in_order or summary.late or time <= summary.needed_until:
            return in_order
        self._summarize_all(log)
        return True

    def _summarize_all(self, log: Log) -> Any:
        log.summary = self._summarize() if self._summarize else _NO_SUMMARY
        for entry in log.entries:
            if len(entry) > OWN_TIME:
                return self._by_own_times(log)
            if self._summarize:
                log.summary.enter(entry[2])
        return log.summary

    def _by_own_times(self, log: Log) -> OwnTimes:
        if type(log.summary) is not OwnTimes:
            log.summary = OwnTimes(log.entries, self._summarize_unordered)
        return log.summary

    def result(self, state: Log | None, time: int, own: int | None = None) -> Any:
        """Over the window that ends at `own`, as far as the log still holds it."""
        if state is None:
            return self._nothing
        if self._slide(state, time) and (own == time or own is None):
            return self._read(state, self._kind) if state.entries else self._nothing
        ordered, end, span = self._by_own_times(state), time if own is None else own, self._span or 0
        if end < time:
            ordered.needed_until = time + span
        stretch = ordered.between(end - span, end, late=end < time)
        return self._read(stretch, self._kind) if stretch else self._nothing

    def newest(self, log: Log, time: int) -> int:
        """The latest own time, right after an `add`."""
        return log.summary.newest if type(log.summary) is OwnTimes and log.entries else time

    def holds_late(self, state: Log | None, time: int) -> bool:
        return state is not None and not self._slide(state, time) and state.summary.late > 0

    def merge(self, older: Log, newer: Log) -> Log:
        return Log(merge(older.entries, newer.entries, key=lambda entry: entry[1]))


_READS: dict[str, Callable[[Any, str], Any]] = {
    "count": lambda log, kind: len(log.entries),
    "sum": lambda log, kind: log.summary.over(1),
    "avg": lambda log, kind: primitives.mean(log.summary.total, len(log.entries), kind),
    "avg of floats": lambda log, kind: log.summary.over(len(log.entries)),
    "min": lambda log, kind: log.summary.best(),
    "max": lambda log, kind: log.summary.best(),
    "count_distinct": lambda log, kind: len(log.summary.counts),
    "first": lambda log, kind: log.entries[0][2],
    "last": lambda log, kind: log.entries[-1][2],
    "collect": lambda log, kind: [entry[2] for entry in log.entries],
}


def _nothing(function: str, kind: str) -> Any:
    return _ZEROS.get(kind, 0) if function == "sum" else 0 if function.startswith("count") else None


def aggregator(function: str, kind: str, span: int | None) -> Aggregator:
    """`kind` is that of the values; those of `count` are all 1."""
    if span is not None or function == "collect":
        return Window(function, kind, span)
    if function in ("count", "sum"):
        return _Folded(EXACT.add if kind == "decimal" else add, _nothing(function, kind))
    if function in ("min", "max"):
        return _Folded(min if function == "min" else max)
    if function in ("first", "last"):
        return _End(function == "last")
    return _Mean(kind) if function == "avg" else _Distinct()
