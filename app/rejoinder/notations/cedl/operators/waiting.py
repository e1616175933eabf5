"""The occurrences that wait in one operator, by key. A row is `[wake, occurrences, the end of its window]`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.dealing import Dealing, Dealt, PackedRows
from rejoinder.kernel.logs import Log, pack_whole
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import as_key
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.table import WAKE, Row, Table
from rejoinder.kernel.values import Rows
from rejoinder.notations.cedl.operators.occurrences import MARKS, START, Occurrence, clashes, roles_in
from rejoinder.sections import meters

LOG, END = 1, 2


class Memory:
    """All that one composite holds. It knows where each event waits that fitted several operands.

    `routing_keys` give, for the key of each operator, the one by which the composite is spread.
    """

    def __init__(
        self, task: TaskContext, stage: Stage, owner: OperatorId, routing_keys: Mapping[int, Callable[[Any], Any]]
    ) -> None:
        self._routing_keys = routing_keys
        self.task, self.store, self.stage, self.owner = task, task.store, stage, owner
        self.lag = 0  # of the event at hand, if it is late
        self.operators: dict[int, Waiting] = {}
        # By serial: operator, key, and how often it is there.
        self._places = Rows(task.store, owner.table("places"), self._deal_places)

    def _deal_places(self, dealing: Dealing, rows: PackedRows) -> Iterator[Dealt]:
        for serial, renumbered in dealing.renumbered(rows).items():
            operator, key, _ = self._places[serial][0]
            yield dealing.child_for(self._routing_keys[operator](key)), renumbered, rows[serial]

    def deal_waiting(self, operator: int, dealing: Dealing, rows: PackedRows) -> Iterator[Dealt]:
        """Another task may have given its events the same serials."""
        serials = dealing.renumbered(self._places)
        for key, packed in rows.items():
            child = dealing.child_for(self._routing_keys[operator](key))
            yield child, key, pack_whole(_with_serials(dealing.logs.read(packed), serials)) if serials else packed

    def note(self, occurrence: Occurrence, operator: int, key: Any, change: int) -> None:
        for serial, _ in occurrence[MARKS]:
            places = {(number, as_key(at)): count for number, at, count in self._places.get(serial, ())}
            places[operator, key] = places.get((operator, key), 0) + change
            if left := [(*place, count) for place, count in places.items() if count]:
                self._places.put(serial, left)
            else:
                self._places.pop(serial)

    def consume(self, detections: Sequence[Occurrence], operators: range) -> None:
        """Ends what waits in those operators with one of the detections' events in another operand."""
        if roles := roles_in(detections):
            places = (place for serial in roles for place in self._places.get(serial, ()))
            for number, key in dict.fromkeys((number, as_key(key)) for number, key, _ in places if number in operators):
                self.operators[number].remove(key, lambda occurrence: clashes(occurrence, roles))


def _with_serials(row: Row, serials: Mapping[int, int]) -> Row:
    """An occurrence whose serials have no place has been spent."""
    log = Log(map(list, row[LOG].entries))
    log.head = row[LOG].head
    for occurrence in log.entries:
        occurrence[MARKS] = [(serials.get(serial, 0), operand) for serial, operand in occurrence[MARKS]]
    return [row[WAKE], log, row[END]]


class Waiting:
    """Occurrences that are older than `within` are forgotten some time later, so readers must skip them."""

    def __init__(
        self, memory: Memory, number: int, within: int, wake: Callable[[int, Any, Row], None] | None = None
    ) -> None:
        self._memory, self._number, self._within = memory, number, within
        name, dealer = memory.owner.table(str(number)), partial(memory.deal_waiting, number)
        self.table = Table(memory.store, name, memory.stage, wake or self._expire, dealer)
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
            self.table.drop(key)

    def take(self, key: Any) -> Sequence[Occurrence]:
        row = self.table.get(key)
        if row is None:
            return ()
        self.table.drop(key)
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
                self.table.drop(key)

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
