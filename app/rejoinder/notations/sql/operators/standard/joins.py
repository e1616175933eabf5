"""Joins of streams. Each side keeps a row for as long as a partner can come.

A side's log holds (until, causes, *row), and `until` never falls along it. Beside it, a second log marks entries by
their positions: in an outer join those that have had a partner, and otherwise those that were taken back.
"""

from dataclasses import dataclass
from typing import Any

from rejoinder.expressions.primitives import frozen
from rejoinder.kernel.failures import CannotDo, check_misses
from rejoinder.kernel.indexed_logs import fitting
from rejoinder.kernel.indexes import Search
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import Item
from rejoinder.kernel.table import Row
from rejoinder.model.problems import counted
from rejoinder.model.times import format_time
from rejoinder.notations.sql.operators.rows import LOG, Function
from rejoinder.notations.sql.operators.standard.flow import Arrival, Causes, RowChange
from rejoinder.notations.sql.operators.standard.keyed import EXTRA, DueTable, Post

UNTIL, CAUSES, FIRST_COLUMN = 0, 1, 2
_MARKS = EXTRA
_EQUAL = Search(lambda entry: (frozen(entry[FIRST_COLUMN:]), None), frozen, ())


@dataclass(frozen=True)
class SidePlan:
    width: int
    preserved: bool  # whether a row without a partner is sent too
    needed_until: Function | None  # gives, for each condition that bounds a row's partners, the last time for one
    search: Search | None  # finds its entries for a row of the other side


@dataclass(frozen=True)
class JoinPlan:
    """A joined row is (time, *left[1:], *right): the left side brings its own ROWTIME as a further column."""

    sides: tuple[SidePlan, SidePlan]
    key_parts: int
    condition: Function | None  # beyond the equal keys
    ttl: int | None
    updating: bool


class StreamJoin:
    def __init__(self, plan: JoinPlan, post: Post) -> None:
        self._plan, self._post = plan, post
        self._tables = (
            DueTable(post, self._expire_left, 0, plan.sides[0].preserved),
            DueTable(post, self._expire_right, 1, plan.sides[1].preserved),
        )

    def take_left(self, item: Item, arrival: Arrival) -> None:
        self._take(0, item, arrival)

    def take_right(self, item: Item, arrival: Arrival) -> None:
        self._take(1, item, arrival)

    def _take(self, side: int, item: Item, arrival: Arrival) -> None:
        key, table = arrival.key, self._tables[side]
        has_key = key is not None if self._plan.key_parts == 1 else None not in key
        if arrival.times < 0 and not (has_key and self._take_back(table, arrival)):
            return
        try:
            changes = self._pairs(side, item[0], arrival) if has_key else []
        except CannotDo as why:
            self._post.results.fail(item, arrival.cause, why)
            return
        until = self._until(side, item[0], arrival.row) if has_key or self._plan.sides[side].preserved else None
        is_kept = until is not None and not table.has_passed(item, until) and arrival.times > 0
        if until is not None and is_kept:
            self._keep(table, arrival, until, marked=bool(changes) and self._plan.sides[side].preserved)
        elif not changes and self._plan.sides[side].preserved:
            changes = [self._alone(side, item[0], arrival.row, arrival.causes)]
        if table.tracing:
            waits = f", and waits for more until {format_time(until)}" if until is not None and is_kept else ""
            does = f"{'gives' if arrival.times > 0 else 'takes back'} {counted(len(changes), 'row')}"
            self._post.note(item, key, f"a row on the {('left', 'right')[side]} {does}{waits}")
        if changes:
            self._post.outlet.send(item, arrival.cause, key, changes)

    def _until(self, side: int, now: int, row: Any) -> int | None:
        """None if a bound is null, so that no row can be its partner."""
        needed_until, ttl = self._plan.sides[side].needed_until, self._plan.ttl
        bounds = needed_until(row) if needed_until else ()
        if bounds is None or None in bounds:
            return None
        return int(min(bounds) if bounds or ttl is None else now + ttl)

    def _pairs(self, side: int, now: int, arrival: Arrival) -> list[RowChange]:
        """Raises CannotDo past the cap; but not for rows that can be taken back, whose pairs must be found again."""
        held, plan = self._tables[1 - side].get(arrival.key), self._plan
        if not held:
            return []
        changes: dict[int, RowChange] = {}  # by the partner's position
        misses = 0
        taken_back = _marks(held) if plan.updating else ()
        for position, entry in fitting(held[LOG], plan.sides[1 - side].search, arrival.row, taken_back):
            left, right = (entry[FIRST_COLUMN:], arrival.row) if side else (arrival.row, entry[FIRST_COLUMN:])
            row = (max(left[0], right[0]) if plan.updating else now, *left[1:], *right)
            if not plan.condition or plan.condition(row):
                changes[position] = RowChange(row, arrival.times, (*entry[CAUSES], *arrival.causes))
            elif not plan.updating:
                check_misses(misses := misses + 1)
        for position in changes if plan.sides[1 - side].preserved else ():
            _mark(held, position)
        return list(changes.values())

    def _keep(self, table: DueTable, arrival: Arrival, until: int, marked: bool) -> None:
        held = table.open(arrival.key)
        log = held[LOG]
        if marked:
            _mark(held, log.head + len(log.entries))
        log.entries.append((max(until, log.entries[-1][UNTIL]) if log.entries else until, arrival.causes, *arrival.row))
        table.wake_by(arrival.key, held, log.entries[0][UNTIL])

    def _take_back(self, table: DueTable, arrival: Arrival) -> bool:
        """Returns whether the row was still kept. Of equal ones, the newest goes."""
        if held := table.get(arrival.key):
            row = frozen(arrival.row)
            for position, entry in reversed(list(fitting(held[LOG], _EQUAL, arrival.row, _marks(held)))):
                if frozen(entry[FIRST_COLUMN:]) == row:
                    _mark(held, position)
                    return True
        return False

    def _alone(self, side: int, now: int, row: Any, causes: Causes) -> RowChange:
        nulls = [None] * self._plan.sides[1 - side].width
        left, right = (nulls, row) if side else (row, nulls)
        return RowChange((now, *left[1:], *right), 1, causes)

    def _expire_left(self, item: Item, key: Any, held: Row) -> None:
        self._expire(0, item, key, held)

    def _expire_right(self, item: Item, key: Any, held: Row) -> None:
        self._expire(1, item, key, held)

    def _expire(self, side: int, item: Item, key: Any, held: Row) -> None:
        table, log, marks, changes = self._tables[side], held[LOG], _marks(held), []
        while log.entries and log.entries[0][UNTIL] <= item[0]:
            is_alone = self._plan.sides[side].preserved and log.head not in marks
            entry = log.pop()
            if is_alone:
                changes.append(self._alone(side, item[0], entry[FIRST_COLUMN:], entry[CAUSES]))
        while held[_MARKS] and held[_MARKS].entries and held[_MARKS].entries[0] < log.head:
            marks.discard(held[_MARKS].pop())
        if log.entries:
            table.set_wake(key, held, log.entries[0][UNTIL])
        else:
            table.drop(key)
        if changes:
            if table.tracing:
                self._post.note(item, key, f"no partner can come any more for {len(changes)} of its rows")
            self._post.outlet.send(item, "", key, changes)


def _marks(held: Row) -> set[int]:
    log: Log | None = held[_MARKS]
    if log is None:
        return set()
    if log.summary is None:
        log.summary = set(log.entries)
    marks: set[int] = log.summary
    return marks


def _mark(held: Row, position: int) -> None:
    held[_MARKS] = held[_MARKS] or Log()
    if position not in (marks := _marks(held)):
        marks.add(position)
        held[_MARKS].entries.append(position)
