"""The occurrences that wait in one operator, by key. A row is `[wake, occurrences, the end of its window]`."""

from collections.abc import Callable, Sequence
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import as_key
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.store import Rows
from rejoinder.kernel.table import WAKE, Row, Table
from rejoinder.notations.cedl.operators.occurrences import MARKS, START, Occurrence, clashes, roles_in
from rejoinder.sections import meters

LOG, END = 1, 2


class Memory:
    """All that one composite holds. It knows where each event waits that fitted several operands."""

    def __init__(self, task: TaskContext, stage: Stage, owner: OperatorId) -> None:
        self.task, self.store, self.stage, self.owner = task, task.store, stage, owner
        self.lag = 0  # of the event at hand, if it is late
        self.operators: dict[int, Waiting] = {}
        self._places = Rows(task.store, owner.table("places"))  # by serial: operator, key, and how often it is there

    def note(self, occurrence: Occurrence, operator: int, key: Any, change: int) -> None:
        for serial, _ in occurrence[MARKS]:
            places = {(number, as_key(at)): count for number, at, count in self._places.values.get(serial, ())}
            places[operator, key] = places.get((operator, key), 0) + change
            if left := [(*place, count) for place, count in places.items() if count]:
                self._places.put(serial, left)
            else:
                self._places.pop(serial)

    def consume(self, detections: Sequence[Occurrence], operators: range) -> None:
        """Ends what waits in those operators with one of the detections' events in another operand."""
        if roles := roles_in(detections):
            places = (place for serial in roles for place in self._places.values.get(serial, ()))
            for number, key in dict.fromkeys((number, as_key(key)) for number, key, _ in places if number in operators):
                self.operators[number].remove(key, lambda occurrence: clashes(occurrence, roles))


class Waiting:
    """Occurrences that are older than `within` are forgotten some time later, so readers must skip them."""

    def __init__(
        self, memory: Memory, number: int, within: int, wake: Callable[[int, Any, Row], None] | None = None
    ) -> None:
        self._memory, self._number, self._within = memory, number, within
        self.table = Table(memory.store, memory.owner.table(str(number)), memory.stage, wake or self._expire)
        memory.operators[number] = self
        memory.task.gauges[meters.SESSIONS].append(self.table.__len__)

    def at(self, key: Any) -> Sequence[Occurrence]:
        """Oldest first."""
        row = self.table.get(key)
        return row[LOG].entries if row else ()

    def add(self, key: Any, occurrence: Occurrence, end: int | None = None) -> None:
        """`end` is that of the window, should this occurrence open one."""
        row = self.table.get(key)
        if row is None:
            row = self.table.create(key, [NEVER, Log(), end])
            self.table.set_wake(key, row, self._expiry(occurrence[START]) if end is None else end)
        row[LOG].entries.append(occurrence)
        if occurrence[MARKS]:
            self._memory.note(occurrence, self._number, key, 1)

    def pop_oldest(self, key: Any) -> None:
        row = self.table[key]
        self._memory.note(row[LOG].pop(), self._number, key, -1)
        if not row[LOG].entries:
            self.table.drop(key, row[WAKE])

    def take(self, key: Any) -> Sequence[Occurrence]:
        row = self.table.get(key)
        if row is None:
            return ()
        self.table.drop(key, row[WAKE])
        entries: Sequence[Occurrence] = row[LOG].entries
        for occurrence in entries:
            if occurrence[MARKS]:
                self._memory.note(occurrence, self._number, key, -1)
        return entries

    def remove(self, key: Any, goes: Callable[[Occurrence], bool]) -> None:
        kept: list[Occurrence] = []
        entries = self.at(key)
        for occurrence in entries:
            if goes(occurrence):
                self._memory.note(occurrence, self._number, key, -1)
            else:
                kept.append(occurrence)
        if len(kept) < len(entries):
            row = self.table[key]
            row[LOG] = Log(kept)
            if not kept:
                self.table.drop(key, row[WAKE])

    def trim(self, key: Any, now: int) -> Sequence[Occurrence]:
        """Forgets the oldest occurrences as far as their time is up, and gives the others."""
        row = self.table.get(key)
        entries: Sequence[Occurrence] = row[LOG].entries if row else ()
        while entries and now - entries[0][START] > self._within:
            self.pop_oldest(key)
        return entries

    def _expiry(self, start: int) -> int:
        return NEVER if self._within == NEVER else start + self._within + 1

    def _expire(self, now: int, key: Any, row: Row) -> None:
        if entries := self.trim(key, now):
            self.table.set_wake(key, row, self._expiry(entries[0][START]))
