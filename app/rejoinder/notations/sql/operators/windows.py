"""A window: the only state that a query over windows saves.

Its table has a row `[wake, log, entered]` for each partition. The log holds `(time, *row, (serial, id))`. With SLIDE,
those from position `entered` on still wait for their first step. A log is in the order of time, so the late rows of a
RANGE have logs of their own, with their own time as the key.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import Any

from rejoinder.kernel.dealing import Dealing, Dealt, PackedRows, parts_at
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.logs import Log, pack_whole
from rejoinder.kernel.order import NEVER, sortable
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import WAKE, Table
from rejoinder.notations.sql.operators.rows import LOG, Changes, Columns, Function, Reading, Row
from rejoinder.notations.sql.operators.witnesses import UNKNOWN

ENTERED = 2
_WHY = itemgetter(2)  # of a change; it sorts rows as their events came


@dataclass(frozen=True, eq=False)
class WindowPlan:
    name: str
    reading: Reading
    layout: Columns
    partition: Function | None  # only ROWS needs it: time passes alike in all partitions
    rows: int | None
    range: int | None
    slide: int | None
    attributes: tuple[str | None, ...]  # by column: the one of the event that it copies
    routed_by: tuple[str, ...] = ()  # the attributes by which its query is spread


class RowWindow:
    """`on_due` is told the time when something is due. With `every_slide`, each slide is due while it holds rows."""

    def __init__(self, plan: WindowPlan, store: Store, stage: Stage, on_due: Callable[[int], None], every_slide: bool):
        self.plan, self._on_due, self._every_slide = plan, on_due, every_slide
        self._table = Table(store, plan.name, stage, self._wake, self._deal)
        self._store, self._end = store, 1 + len(plan.layout)
        self._changes: Changes = []
        self._due: dict[Any, None] = {}

    def changes(self) -> Changes:
        changes, self._changes = self._changes, []
        return changes

    def replay(self) -> None:
        """After a restore, lets all that the relation holds enter it again."""
        for state in self._table.scan_with_logs():
            entries = islice(state[LOG].entries, state[ENTERED] - state[LOG].head if self.plan.slide else None)
            self._changes += [self._change(entry, 1) for entry in entries]
        self._changes.sort(key=_WHY)

    def _change(self, entry: Row, times: int) -> tuple[Row, int, Any]:
        return tuple(entry[1 : self._end]), times, tuple(entry[-1]) if len(entry) > self._end else UNKNOWN

    def arrive(self, row: Row, now: int, after_end: bool, event_id: str) -> bool:
        """Returns whether the row enters at once. One that comes `after_end` of this instant has missed that step, and
        waits for the next."""
        plan, table = self.plan, self._table
        key = plan.partition(row) if plan.partition else None
        earliest = now + 1 if after_end else now  # of the steps that it can still take part in
        time = earliest if plan.slide or not plan.range else now
        if type(event_id) is LateId and event_id.lag and plan.range and not plan.rows:
            key = time = now - event_id.lag
            if time + plan.range < earliest:
                return False
        state = table.get(key) or table.create(key, [NEVER, Log(), 0])
        why = self._store.next_serial(), str(event_id)
        state[LOG].entries.append((time, *row, why))
        if not plan.slide:
            self._enter(row, why, state[LOG])
        if plan.range is not None and key not in self._due:
            wake = self._next_due(state, earliest)
            table.set_wake(key, state, min(wake, state[WAKE]) if plan.slide else wake)
        return not plan.slide

    def _enter(self, row: Row, why: tuple[int, str], log: Log) -> None:
        self._changes.append((row, 1, why))
        while self.plan.rows and len(log.entries) > self.plan.rows:
            self._changes.append(self._change(log.pop(), -1))

    def _next_due(self, state: list[Any], earliest: int) -> int:
        """A row can be overdue, if a new version has shortened the window."""
        log, slide = state[LOG], self.plan.slide
        due: int = max(log.entries[0][0] + self.plan.range, earliest)
        if not slide:
            return due
        if state[ENTERED] < log.head + len(log.entries):
            due = min(due, max(log.entries[-1][0], earliest))  # all that wait do so for the same step
        return due + -due % slide

    def _wake(self, now: int, key: Any, state: list[Any]) -> None:
        self._due[key] = None
        self._on_due(now)

    def end(self, now: int) -> bool:
        """Does what is due. Returns whether anything was."""
        due, self._due, stepped = self._due, {}, False
        slide, table = self.plan.slide, self._table
        entering: Changes = []
        for key in due:
            state = table[key]
            log, oldest = state[LOG], now - (self.plan.range or 0)
            stepped = stepped or bool(slide) or log.entries[0][0] <= oldest
            while log.entries and log.entries[0][0] <= oldest:
                entry = log.pop()
                if not slide or log.head <= state[ENTERED]:
                    self._changes.append(self._change(entry, -1))
            if slide:
                end = log.head + len(log.entries)
                waiting = islice(reversed(log.entries), end - max(state[ENTERED], log.head))
                entering += [self._change(entry, 1) for entry in waiting]
                state[ENTERED] = end
            if not log.entries:
                table.drop(key)
            else:
                table.set_wake(key, state, now + slide if slide and self._every_slide else self._next_due(state, now))
        self._changes += sorted(entering, key=_WHY)
        return stepped

    def _deal(self, dealing: Dealing, rows: PackedRows) -> Iterator[Dealt]:
        """Without ROWS, a log holds the rows of many keys. It is split, and the parts get keys of their own."""
        routing_key = parts_at([1 + self.plan.attributes.index(name) for name in self.plan.routed_by])
        serials = dealing.renumbered(range(len(rows)))
        for place, key in enumerate(sorted(rows, key=sortable)):
            state = dealing.logs.read(rows[key])
            parts: dict[int, list[Any]] = defaultdict(lambda: [NEVER, Log(), 0])
            for position, entry in enumerate(state[LOG].entries, state[LOG].head):
                part = parts[dealing.child_for(routing_key(entry))]
                part[LOG].entries.append(entry)
                part[ENTERED] += position < state[ENTERED]
            for child, part in parts.items():
                part[WAKE] = state[WAKE]
                yield child, key if self.plan.rows else (serials[place],), pack_whole(part)

    def count_timers(self) -> int:
        return len(self._table) if self.plan.range is not None else 0
