"""What waits in AND or SEQ. Where much does, a closing occurrence looks up those that it may fit.

A long log is not written anew when a detection takes something from its middle. The row's third field is then a second
log, of the positions that are gone, until those are half of all.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rejoinder.kernel.indexes import FEW, Index, Search
from rejoinder.kernel.logs import Log
from rejoinder.kernel.table import Row
from rejoinder.notations.cedl.operators.occurrences import SIDE, VALUES, Occurrence
from rejoinder.notations.cedl.operators.waiting import LOG, Memory, Waiting

GONE = 2


class _Indexed:
    """The occurrences of a log that are not gone. It is never saved."""

    def __init__(self, row: Row, searches: Sequence[Search]) -> None:
        self.by_position: dict[int, Occurrence] = {}
        self.positions: dict[int, int] = {}  # by an occurrence's identity
        self.by_side = [Index(search) for search in searches]
        gone = set(row[GONE].entries if row[GONE] else ())
        for position, occurrence in enumerate(row[LOG].entries, row[LOG].head):
            if position not in gone:
                self.add(position, occurrence)

    def add(self, position: int, occurrence: Occurrence) -> None:
        self.by_position[position], self.positions[id(occurrence)] = occurrence, position
        self.by_side[occurrence[SIDE]].add(position, occurrence[VALUES])

    def remove(self, position: int) -> Occurrence | None:
        if occurrence := self.by_position.pop(position, None):
            del self.positions[id(occurrence)]
            self.by_side[occurrence[SIDE]].remove(position)
        return occurrence


class OpenDetections(Waiting):
    """`searches` find the occurrences of each side, for the values of one of the other."""

    def __init__(self, memory: Memory, number: int, within: int, searches: Sequence[Search]) -> None:
        super().__init__(memory, number, within)
        self._searches = searches

    def _indexed(self, key: Any) -> _Indexed | None:
        row = self.table.get(key)
        if row is None:
            return None
        if row[LOG].summary is None and (row[GONE] or len(row[LOG].entries) > FEW):
            row[LOG].summary = _Indexed(row, self._searches)
        indexed: _Indexed | None = row[LOG].summary
        return indexed

    def at(self, key: Any) -> Sequence[Occurrence]:
        indexed = self._indexed(key)
        return list(indexed.by_position.values()) if indexed else super().at(key)

    def add(self, key: Any, occurrence: Occurrence, end: int | None = None) -> None:
        super().add(key, occurrence)
        log = self.table[key][LOG]
        if log.summary:
            log.summary.add(log.head + len(log.entries) - 1, occurrence)

    def fitting(self, key: Any, closers: Iterable[tuple[Any, Occurrence]], now: int) -> Sequence[Occurrence]:
        """Oldest first: at least those that fit one of the closers with this key."""
        entries = self.trim(key, now)
        if not entries or not (indexed := self._indexed(key)):
            return entries
        positions: set[int] = set()
        for closer in (closer for its_key, closer in closers if its_key == key):
            if (found := indexed.by_side[1 - closer[SIDE]].find(closer[VALUES])) is None:
                return self.at(key)
            positions.update(found.numbers)
        return [indexed.by_position[position] for position in sorted(positions)]

    def spend(self, key: Any, occurrences: Sequence[Occurrence]) -> None:
        """Removes these, which `fitting` gave."""
        if not (indexed := self._indexed(key)):
            spent = set(map(id, occurrences))
            return self.remove(key, lambda occurrence: id(occurrence) in spent)
        row = self.table[key]
        row[GONE] = row[GONE] or Log()
        for occurrence in occurrences:
            row[GONE].entries.append(position := indexed.positions[id(occurrence)])
            indexed.remove(position)
            self._memory.note(occurrence, self._number, key, -1)
        if len(row[GONE].entries) >= len(indexed.by_position):
            self._compact(key)
        return None

    def _compact(self, key: Any) -> None:
        if (row := self.table.get(key)) and row[GONE]:
            row[LOG], row[GONE] = Log(self.at(key)), None
            if not row[LOG].entries:
                self.table.drop(key)

    def pop_oldest(self, key: Any) -> None:
        if (indexed := self._indexed(key)) and not indexed.remove((row := self.table[key])[LOG].head):
            row[LOG].pop()
            if not row[LOG].entries:
                self.table.drop(key)
        else:
            super().pop_oldest(key)

    def take(self, key: Any) -> Sequence[Occurrence]:
        self._compact(key)
        return super().take(key)

    def remove(self, key: Any, goes: Callable[[Occurrence], bool]) -> None:
        self._compact(key)
        super().remove(key, goes)
