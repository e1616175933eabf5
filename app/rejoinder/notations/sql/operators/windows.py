"""A window: the only state that a query over windows saves.

Its table has a row `[wake, log, entered]` for each partition of ROWS, or else for each of the query's keys. The log
holds `(time, *row, (serial, id))`. With SLIDE, those from position `entered` on still wait for their first step. A log
is in the order of time, so the late rows of a RANGE have logs of their own, with their own time after the key.

A row's *address* is its key in the table. Addresses other than the query's key are listed under that key.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import Any

from rejoinder.kernel.dealing import by_part, key_of_parts
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.logs import Log
from rejoinder.kernel.memberships import Memberships
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.kernel.summaries import Contents
from rejoinder.kernel.table import WAKE, Table
from rejoinder.notations.sql.operators.rows import LOG, Changes, Columns, Function, Reading, Row
from rejoinder.notations.sql.operators.witnesses import UNKNOWN

ENTERED = 2
_WHY = itemgetter(2)  # of a change; it sorts rows as their events came
_FAULTY = ("", 0)  # in place of the parts of a partition that cannot be worked out; no value has this form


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
    partitioned_by: tuple[str | None, ...]  # the same, by part of `partition`
    routed_by: tuple[str, ...] = ()  # the attributes by which its query is spread
    every_slide: bool = False  # whether each slide is due while it holds rows

    def next_due(self, state: list[Any], earliest: int) -> int:
        """A row can be overdue, if a new version has shortened the window."""
        log, slide = state[LOG], self.slide
        due: int = max(log.entries[0][0] + self.range, earliest)
        if not slide:
            return due
        if self.every_slide and state[ENTERED] > log.head:
            due = earliest
        elif state[ENTERED] < log.head + len(log.entries):
            due = min(due, max(log.entries[-1][0], earliest))  # all that wait do so for the same step
        return due + -due % slide


class RowWindow:
    """`on_due` is told the time when something is due. A `key` is the query's, and is empty if that has none.

    It notes changes for one key at a time.
    """

    def __init__(self, plan: WindowPlan, store: Store, stage: Stage, on_due: Callable[[int], None]) -> None:
        self.plan, self._on_due = plan, on_due
        parts = plan.partitioned_by if plan.rows else plan.routed_by
        self._key_places = [parts.index(name) for name in plan.routed_by]  # in an address
        self._is_under_key = parts == plan.routed_by  # whether the key is the address of rows that are on time
        dealer = by_part(lambda address: key_of_parts(self._key_of(address)))
        self._table = Table(store, plan.name, stage, self._wake, dealer)
        self._addresses = Memberships(store, f"{plan.name} %addresses", dealer) if plan.routed_by else None
        self._store, self._end = store, 1 + len(plan.layout)
        self._changes: Changes = []
        self._due: dict[Any, None] = {}  # addresses
        if store.is_format_1 and plan.routed_by:
            self._part_by_key()

    def changes(self, contents: Contents) -> Changes:
        changes, self._changes = self._changes, []
        return changes

    def growth(self) -> int:
        """By the changes that have not been taken."""
        return sum([times for _, times, _ in self._changes])

    def replay(self, key: Row) -> None:
        """Lets all that the relation holds of a key enter it again."""
        for state in self._states_of(key):
            entered = max(state[ENTERED] - state[LOG].head, 0) if self.plan.slide else None
            self._changes += [self._change(entry, 1) for entry in islice(state[LOG].entries, entered)]
        self._changes.sort(key=_WHY)

    def _states_of(self, key: Row) -> Iterable[list[Any]]:
        if not self._addresses:
            return self._table.scan_with_logs()
        own = [key] if self._is_under_key else []
        return filter(None, map(self._table.get, own + self._addresses.of(key)))

    def _change(self, entry: Row, times: int) -> tuple[Row, int, Any]:
        return tuple(entry[1 : self._end]), times, tuple(entry[-1]) if len(entry) > self._end else UNKNOWN

    # Addresses

    def _key_of(self, address: Any) -> Row:
        return tuple([address[at] for at in self._key_places])

    def _address_of_faulty(self, key: Row) -> Row | None:
        known = dict[str | None, Any](zip(self.plan.routed_by, key, strict=False))
        return tuple(known.get(name, _FAULTY) for name in self.plan.partitioned_by) if key else None

    def _is_listed(self, key: Row, address: Any) -> bool:
        return not self._is_under_key or address != key

    def _create(self, key: Row, address: Any) -> list[Any]:
        if self._addresses and self._is_listed(key, address):
            self._addresses.add(key, address)
        return self._table.create(address, [NEVER, Log(), 0])

    def _drop(self, key: Row, address: Any) -> None:
        if self._addresses and self._is_listed(key, address):
            self._addresses.discard(key, address)
        self._table.drop(address)

    def _part_by_key(self) -> None:
        """Format 1 listed no addresses, and only a partition of ROWS had a log of its own."""
        plan, table = self.plan, self._table
        places = [1 + plan.attributes.index(name) for name in plan.routed_by]
        self._store.journal.expect_many()
        for former in table.list_keys():
            shared = table[former]
            wake = shared[WAKE]
            table.drop(former)
            for position, entry in enumerate(shared[LOG].entries, shared[LOG].head):
                key = tuple([entry[at] for at in places])
                if plan.rows:
                    address = former or self._address_of_faulty(key)
                else:
                    address = key if former is None else (*key, former)
                state = table.get(address) or self._create(key, address)
                state[LOG].entries.append(entry)
                state[ENTERED] += position < shared[ENTERED]
                table.set_wake(address, state, wake)

    # Rows that come and go

    def arrive(self, key: Row, row: Row, now: int, after_end: bool, event_id: str) -> bool:
        """Returns whether the row enters at once. One that comes `after_end` of this instant has missed that step, and
        waits for the next."""
        plan, table = self.plan, self._table
        address = (plan.partition(row) or self._address_of_faulty(key)) if plan.partition else key or None
        earliest = now + 1 if after_end else now  # of the steps that it can still take part in
        time = earliest if plan.slide or not plan.range else now
        if type(event_id) is LateId and event_id.lag and plan.range and not plan.rows:
            time = now - event_id.lag
            address = (*key, time)
            if time + plan.range < earliest:
                return False
        state = table.get(address) or self._create(key, address)
        why = self._store.next_serial(), str(event_id)
        state[LOG].entries.append((time, *row, why))
        if not plan.slide:
            self._enter(row, why, state[LOG])
        if plan.range is not None and address not in self._due:
            wake = plan.next_due(state, earliest)
            table.set_wake(address, state, min(wake, state[WAKE]) if plan.slide else wake)
        return not plan.slide

    def _enter(self, row: Row, why: tuple[int, str], log: Log) -> None:
        self._changes.append((row, 1, why))
        while self.plan.rows and len(log.entries) > self.plan.rows:
            self._changes.append(self._change(log.pop(), -1))

    def _wake(self, now: int, address: Any, state: list[Any]) -> None:
        self._due[address] = None
        self._on_due(now)

    def take_due(self) -> dict[Row, list[Any]]:
        """The addresses that must be given to `end`, by key."""
        due: dict[Row, list[Any]] = {}
        for address in self._due:
            due.setdefault(self._key_of(address), []).append(address)
        self._due.clear()
        return due

    def end(self, key: Row, addresses: Iterable[Any], now: int) -> bool:
        """Does what is due. Returns whether anything was."""
        plan, slide, table, stepped = self.plan, self.plan.slide, self._table, False
        entering: Changes = []
        for address in addresses:
            state = table[address]
            log, oldest = state[LOG], now - (plan.range or 0)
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
            if log.entries:
                table.set_wake(address, state, plan.next_due(state, now + 1))
            else:
                self._drop(key, address)
        if entering:
            self._changes += sorted(entering, key=_WHY)
        return stepped

    def count_timers(self) -> int:
        return len(self._table) if self.plan.range is not None else 0
