"""The rows that MATCH_RECOGNIZE gives for a match: ROWTIME, the input's columns, then the measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rejoinder.notations.sql.operators.navigation import EVENT_ID, Entries, Tracker
from rejoinder.notations.sql.operators.pattern import RowPattern
from rejoinder.notations.sql.operators.rows import Function, Row


@dataclass(frozen=True)
class Measures:
    pattern: RowPattern
    trackers: tuple[Tracker, ...]
    reads: tuple[tuple[int, bool], ...]  # a tracker's index, and whether its FINAL result is meant
    compute: Function  # the measures, from the match's number and what they read
    count: int
    rows: str  # ONE; or, for all rows: SHOW or OMIT (empty matches), WITH (unmatched rows)

    def of_match(self, entries: Entries, start: int, taken: Sequence[int], number: int, now: int) -> Iterator[Row]:
        final: list[Any] = [None] * len(self.trackers)
        for at, instruction in enumerate(taken, start):
            self._take(final, entries, at, instruction)
        if self.rows == "ONE":
            yield now, *entries[start][1:EVENT_ID], *self._values(final, final, number)
            return
        if not taken and self.rows != "OMIT":
            yield *entries[start][:EVENT_ID], *self._values(final, final, number)
        running: list[Any] = [None] * len(self.trackers)
        for at, instruction in enumerate(taken, start):
            self._take(running, entries, at, instruction)
            if not self.pattern.instructions[instruction].second:
                yield *entries[at][:EVENT_ID], *self._values(running, final, number)

    def of_unmatched(self, entry: Sequence[Any]) -> Row:
        return *entry[:EVENT_ID], *[None] * self.count

    def _take(self, states: list[Any], entries: Entries, at: int, instruction: int) -> None:
        variable = self.pattern.instructions[instruction].first
        for index, tracker in enumerate(self.trackers):
            if variable in tracker.variables:
                states[index] = tracker.following(states[index], entries, at, self.pattern.variables[variable])

    def _values(self, running: list[Any], final: list[Any], number: int) -> Any:
        read = [self.trackers[index].result((final if is_final else running)[index]) for index, is_final in self.reads]
        return self.compute((number, *read)) or (None,) * self.count
