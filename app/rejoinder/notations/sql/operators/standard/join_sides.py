"""The rows that one side of a join keeps.

A key's log holds (until, causes, *row), and `until` never falls along it. Beside it, a second log marks entries by
their positions: in an outer join those that have had a partner, and otherwise those that were taken back.
"""

from collections.abc import Callable, Container, Iterable
from itertools import takewhile
from typing import Any

from rejoinder.expressions.primitives import frozen
from rejoinder.kernel.indexed_logs import fitting
from rejoinder.kernel.indexes import Search
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import DAWN, NEVER, Item
from rejoinder.kernel.table import Row
from rejoinder.notations.sql.operators.rows import LOG
from rejoinder.notations.sql.operators.standard.flow import Arrival, Causes, RowChange
from rejoinder.notations.sql.operators.standard.keyed import EXTRA, DueTable, Post, QueryTable

UNTIL, CAUSES, FIRST_COLUMN = 0, 1, 2
_MARKS = EXTRA
_EQUAL = Search(lambda entry: (frozen(entry[FIRST_COLUMN:]), None), frozen, ())


class PlainSide:
    """Nothing follows from a row that leaves, so that takes no step. Whoever looks at a key first clears it out.

    Most keys only ever have one entry. It lies in a plain list, which is far cheaper to make and to save than a log.
    """

    def __init__(self, post: Post, number: int, updating: bool) -> None:
        self._table, self._has_marks = QueryTable(post, self._wake, number), updating
        self.has_passed = self._table.has_passed
        # By key, the entries that leave in the instant in which they came. No checkpoint falls within an instant.
        self._fleeting: dict[Any, list[Any]] = {}
        self._instant = DAWN

    def find(self, item: Item, key: Any) -> Row | None:
        now, held = item[0], self._table.get(key)
        if held is None:
            if self._instant != now or key not in self._fleeting:
                return None
            held = self._open(key, self._fleeting.pop(key))
        kept = held[LOG]
        entries = kept if type(kept) is list else kept.entries
        if entries and entries[0][UNTIL] <= now:
            _with_log(held)
            _forget(held, now if self.has_passed(item, now) else now - 1)
        return held

    def keep(self, item: Item, arrival: Arrival, until: int, has_partner: bool) -> None:
        key, now = arrival.key, item[0]
        if self._instant != now:
            self._instant = now
            self._fleeting.clear()
        if held := self._table.get(key):
            _append(_with_log(held), arrival, until)
            return
        entries = self._fleeting.pop(key, [])
        entries.append((until, arrival.causes, *arrival.row))
        if until == now:
            self._fleeting[key] = entries
        else:
            self._open(key, entries)

    def _open(self, key: Any, entries: list[Any]) -> Row:
        kept = Log(entries) if self._has_marks or len(entries) > 1 else entries
        held = self._table.create(key, [NEVER, kept, [], None, None])
        self._table.set_wake(key, held, entries[0][UNTIL] + 1)
        return held

    def _wake(self, now: int, key: Any, held: Row) -> None:
        kept = held[LOG]
        entries = kept if type(kept) is list else kept.entries
        if not entries or entries[-1][UNTIL] < now:
            self._table.drop(key)
        else:
            _forget(_with_log(held), now - 1)
            self._table.set_wake(key, held, held[LOG].entries[0][UNTIL] + 1)


class PreservedSide:
    """Of an outer join: a row that leaves without having had a partner is sent `alone`."""

    def __init__(self, post: Post, number: int, alone: Callable[[int, Any, Causes], RowChange]) -> None:
        self._post, self._alone = post, alone
        self._table = DueTable(post, self._expire, number)
        self.has_passed = self._table.has_passed

    def find(self, item: Item, key: Any) -> Row | None:
        return self._table.get(key)

    def keep(self, item: Item, arrival: Arrival, until: int, has_partner: bool) -> None:
        held = self._table.open(arrival.key)
        log = held[LOG]
        if has_partner:
            mark(held, log.head + len(log.entries))
        _append(held, arrival, until)
        self._table.wake_by(arrival.key, held, log.entries[0][UNTIL])

    def _expire(self, item: Item, key: Any, held: Row) -> None:
        log, marks, now = held[LOG], marks_of(held), item[0]
        leaving = takewhile(lambda pair: pair[1][UNTIL] <= now, enumerate(log.entries, log.head))
        changes = [self._alone(now, entry[FIRST_COLUMN:], entry[CAUSES]) for at, entry in leaving if at not in marks]
        _forget(held, now)
        if log.entries:
            self._table.set_wake(key, held, log.entries[0][UNTIL])
        else:
            self._table.drop(key)
        if changes:
            if self._table.tracing:
                self._post.note(item, key, f"no partner can come any more for {len(changes)} of its rows")
            self._post.send(item, "", key, changes)


def take_back(held: Row | None, row: Any) -> bool:
    """Returns whether the row was still kept. Of equal ones, the newest goes."""
    if held:
        wanted = frozen(row)
        for position, entry in reversed(list(fitting(held[LOG], _EQUAL, row, marks_of(held)))):
            if frozen(entry[FIRST_COLUMN:]) == wanted:
                mark(held, position)
                return True
    return False


def partners_in(held: Row, search: Search | None, probe: Any, gone: Container[int]) -> Iterable[tuple[int, Any]]:
    """At least the entries that fit the probe, oldest first, with their positions."""
    kept = held[LOG]
    return enumerate(kept) if type(kept) is list else fitting(kept, search, probe, gone)


def _with_log(held: Row) -> Row:
    if type(held[LOG]) is list:
        held[LOG] = Log(held[LOG])
    return held


def _append(held: Row, arrival: Arrival, until: int) -> None:
    entries = held[LOG].entries
    entries.append((max(until, entries[-1][UNTIL]) if entries else until, arrival.causes, *arrival.row))


def _forget(held: Row, time: int) -> None:
    """Drops the entries that are needed until that time at most, and their marks."""
    log, marked = held[LOG], held[_MARKS]
    while log.entries and log.entries[0][UNTIL] <= time:
        log.pop()
    while marked and marked.entries and marked.entries[0] < log.head:
        marks_of(held).discard(marked.pop())


def marks_of(held: Row) -> set[int]:
    log: Log | None = held[_MARKS]
    if log is None:
        return set()
    if log.summary is None:
        log.summary = set(log.entries)
    marks: set[int] = log.summary
    return marks


def mark(held: Row, position: int) -> None:
    held[_MARKS] = held[_MARKS] or Log()
    if position not in (marks := marks_of(held)):
        marks.add(position)
        held[_MARKS].entries.append(position)
