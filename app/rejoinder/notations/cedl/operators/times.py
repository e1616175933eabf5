"""TIMES: a number of occurrences, or all those of a window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from rejoinder.kernel.order import NEVER
from rejoinder.kernel.table import Row
from rejoinder.notations.cedl.operators.occurrences import (
    FIRST,
    IDS,
    MARKS,
    MOST_IDS,
    OWN_START,
    START,
    VALUES,
    Occurrence,
    collection,
    own_start,
)
from rejoinder.notations.cedl.operators.operators import Arrivals, Pair, Settings, SubDetector
from rejoinder.notations.cedl.operators.waiting import END, Memory, Waiting


@dataclass(frozen=True)
class Collected:
    keys: tuple[str, ...]
    names: tuple[str, ...]  # those whose values are gathered in a list

    def of(self, parts: Sequence[Occurrence], serial: int) -> Occurrence:
        values = {name: parts[0][VALUES][name] for name in self.keys}
        for name in self.names:
            many = collection(name)
            gathered = values[many] = []
            for part in parts:
                if name in part[VALUES]:
                    gathered.append(part[VALUES][name])
                else:
                    gathered += part[VALUES].get(many, ())
        if any(OWN_START in part[VALUES] for part in parts):
            values[OWN_START] = min(map(own_start, parts))
        marks = [mark for part in parts for mark in part[MARKS]]
        ids = list(islice((identity for part in parts for identity in part[IDS]), MOST_IDS))
        return min(part[START] for part in parts), min(part[FIRST] for part in parts), serial, values, marks, ids


class Count(SubDetector):
    def __init__(
        self, memory: Memory, settings: Settings, operand: SubDetector, collected: Collected, count: int
    ) -> None:
        super().__init__(settings.inside[-1])
        self._memory, self._settings, self._operand = memory, settings, operand
        self._collected, self._count = collected, count
        self._waiting = Waiting(memory, self.number, settings.within)

    def offer(self, arrivals: Arrivals, now: int) -> Sequence[Occurrence]:
        detections: list[Occurrence] = []
        waiting, test = self._waiting, self._settings.test
        for occurrence in self._operand.offer(arrivals, now):
            key = self._settings.key_of(occurrence[VALUES])
            waiting.add(key, occurrence)
            if len(waiting.trim(key, now)) < self._count:
                continue
            self._forget_old(key, now)
            if len(parts := waiting.at(key)) < self._count:
                continue
            detection = self._collected.of(parts, self._memory.store.serial)
            if test is None or test(detection[VALUES], now):
                detections.append(detection)
                waiting.take(key)
            else:
                waiting.pop_oldest(key)
        return detections

    def _forget_old(self, key: Any, now: int) -> None:
        """Detections do not end in the order of their starts, nor do late events come in the order of their times."""
        within, lag = self._settings.within, self._memory.lag
        newest = max(now - lag, *map(own_start, self._waiting.at(key))) if lag else now
        self._waiting.remove(key, lambda part: part[START] < now - within or own_start(part) < newest - within)


class TimesWindow(SubDetector):
    """`TIMES(A, *)`. With no `within` of its own it is `borrowed`, and ends in time for the operators `around` it."""

    def __init__(
        self,
        memory: Memory,
        settings: Settings,
        operand: SubDetector,
        collected: Collected,
        borrowed: bool,
        due: Callable[[int, int, Any], None],
    ) -> None:
        super().__init__(settings.inside[-1])
        self._memory, self._settings, self._operand = memory, settings, operand
        self._collected, self._borrowed, self._due = collected, borrowed, due
        self._waiting = Waiting(memory, self.number, NEVER, self._wake)
        self.around: list[tuple[Pair, int]] = []  # each with the side that holds this window

    def offer(self, arrivals: Arrivals, now: int) -> Sequence[Occurrence]:
        ended: list[Occurrence] = []
        for occurrence in self._operand.offer(arrivals, now):
            key = self._settings.key_of(occurrence[VALUES])
            parts = self._waiting.at(key)
            if parts and self._is_over(parts[0], now):
                ended += filter(None, [self._detect(key, now)])
                parts = ()
            self._waiting.add(key, occurrence, None if parts else self._end(occurrence, now))
        return [*ended, *super().offer(arrivals, now)]

    def _is_over(self, first: Occurrence, now: int) -> bool:
        """Whether a window that opened late has ended by the own time of the event at hand."""
        return OWN_START in first[VALUES] and now - self._memory.lag - own_start(first) > self._settings.within

    def _end(self, first: Occurrence, now: int) -> int:
        if not self._borrowed:
            return now + self._settings.within
        deadlines = (end for pair, side in self.around for end in pair.deadlines(first, side, now))
        return max(now, min((first[START] + self._settings.within, *deadlines)))

    def _wake(self, now: int, key: Any, row: Row) -> None:
        self._due(now, self.number, key)

    def close(self, key: Any, now: int) -> Occurrence | None:
        row = self._waiting.table.get(key)
        if row is None or row[END] != now:  # its events were consumed in this very instant
            return None
        return self._detect(key, now)

    def _detect(self, key: Any, now: int) -> Occurrence | None:
        detection, test = self._collected.of(self._waiting.take(key), self._memory.store.serial), self._settings.test
        return detection if test is None or test(detection[VALUES], now) else None

    def count_open(self) -> int:
        return len(self._waiting.table)
