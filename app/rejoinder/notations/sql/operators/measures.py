"""The rows that MATCH_RECOGNIZE gives for a match: ROWTIME, the input's columns, then the measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from rejoinder.notations.sql.operators.navigation import EVENT_ID, Seen, Tracker
from rejoinder.notations.sql.operators.pattern import RowPattern
from rejoinder.notations.sql.operators.rows import Function, Row

Labels: TypeAlias = Sequence[Sequence[Any]]  # for each row of a match: its variable's name, and whether it is excluded


@dataclass(frozen=True)
class Measures:
    pattern: RowPattern
    trackers: tuple[Tracker, ...]
    reads: tuple[tuple[int, bool], ...]  # a tracker's index, and whether its FINAL result is meant
    compute: Function  # the measures, from the match's number and what they read
    count: int
    rows: str  # ONE; or, for all rows: SHOW or OMIT (empty matches), WITH (unmatched rows)
    ahead: tuple[tuple[int, bool], ...]  # those of `reads` that need a later row

    @cached_property
    def _updates(self) -> dict[str, list[int]]:
        """By a variable's name, the trackers that its rows change."""
        return {
            name: [index for index, tracker in enumerate(self.trackers) if variable in tracker.variables]
            for variable, name in enumerate(self.pattern.variables)
        }

    def last_read(self, start: int, labels: Labels) -> int:
        """The position of the last row that must have come."""
        last = start
        for index, is_final in self.ahead:
            tracker, state = self.trackers[index], None
            for position, (name, excluded) in enumerate(labels, start):
                if index in self._updates.get(name, ()):
                    state = tracker.add(state, position - tracker.back)
                if self.rows != "ONE" and not is_final and not excluded:
                    last = max(last, tracker.result(state) or 0)
            if self.rows == "ONE" or is_final:
                last = max(last, tracker.result(state) or 0)
        return last

    def of_match(self, seen: Seen, start: int, labels: Labels, now: int) -> Iterator[Row]:
        entries, number = seen.entries, seen.number
        final: list[Any] = [None] * len(self.trackers)
        for place in range(len(labels)):
            self._take(final, seen, start, labels, place)
        if self.rows == "ONE":
            yield now, *entries[start][1:EVENT_ID], *self._values(final, final, number)
            return
        if not labels and self.rows != "OMIT":
            yield *entries[start][:EVENT_ID], *self._values(final, final, number)
        running: list[Any] = [None] * len(self.trackers)
        for place, (_, excluded) in enumerate(labels):
            self._take(running, seen, start, labels, place)
            if not excluded:
                yield *entries[start + place][:EVENT_ID], *self._values(running, final, number)

    def of_unmatched(self, entry: Sequence[Any]) -> Row:
        return *entry[:EVENT_ID], *[None] * self.count

    def _take(self, states: list[Any], seen: Seen, start: int, labels: Labels, place: int) -> None:
        for index in self._updates.get(labels[place][0], ()):  # a match that waited may be of an older version
            tracker = self.trackers[index]
            name = labels[place - tracker.back][0] if 0 <= place - tracker.back < len(labels) else None
            states[index] = tracker.following(states[index], seen, start + place, name)

    def _values(self, running: list[Any], final: list[Any], number: int) -> Any:
        read = [self.trackers[index].result((final if is_final else running)[index]) for index, is_final in self.reads]
        return self.compute((number, *read)) or (None,) * self.count
