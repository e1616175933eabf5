"""ROW_NUMBER, RANK and DENSE_RANK in any order but that of time: the top rows of each partition.

A partition's log holds (times, causes, *row). A row is sent with its rank after it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from rejoinder.expressions.primitives import frozen
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import Item, sortable
from rejoinder.kernel.table import Row
from rejoinder.notations.sql.operators.rows import LOG, Function
from rejoinder.notations.sql.operators.standard.flow import Arrival, RowChange
from rejoinder.notations.sql.operators.standard.keyed import EXTRA, LAST, DueTable, Post
from rejoinder.notations.sql.parser.tree import Direction

_INVERSE = bytes(range(255, -1, -1))
_SLACK = 8  # entries that a log may hold beyond twice those that count
_SHOWN = EXTRA  # the top rows before this instant, while their change waits for its end
_order_of = attrgetter("order")


@dataclass(frozen=True)
class RankPlan:
    function: str
    sort_values: Function
    directions: tuple[Direction, ...]
    newest_wins: bool  # among equals
    limit: int | None
    keeps_all: bool  # since rows can be taken back, and others then move up
    window: Function | None  # gives when a row's partition ends, and then the times that tell it from others
    ttl: int | None


class _Ranked(NamedTuple):
    order: bytes
    entry: Any


class RankedPartitions:
    def __init__(self, plan: RankPlan, post: Post) -> None:
        self._plan, self._post = plan, post
        self._partitions = DueTable(post, self._due, pending=bool(plan.window), timed=bool(plan.window))

    def take(self, item: Item, arrival: Arrival) -> None:
        entry = (arrival.times, arrival.causes, *arrival.row)
        if self._plan.sort_values(arrival.row) is None:
            return
        if self._plan.window:
            self._take_in_window(item, arrival.key, entry, self._plan.window(arrival.row))
        else:
            self._take_at_once(item, arrival, entry)

    def _take_in_window(self, item: Item, routed: Any, entry: Any, window: Any) -> None:
        due, *times = window
        if self._partitions.has_passed(item, due):
            return self._post.leave_out(item, routed)
        key = routed, *times
        partition = self._partitions.open(key)
        self._partitions.wake_by(key, partition, due)
        return self._add(item, routed, partition, entry)

    def _take_at_once(self, item: Item, arrival: Arrival, entry: Any) -> None:
        partition = self._partitions.open(arrival.key)
        partition[LAST] = item[0]
        if self._plan.ttl is not None:
            self._partitions.wake_by(arrival.key, partition, item[0] + self._plan.ttl)
        if not self._plan.keeps_all:
            before = list(self._top(self._sorted(partition[LOG])))
            self._add(item, arrival.key, partition, entry)
            self._send_changes(item, arrival.cause, arrival.key, before, partition)
            return
        if partition[_SHOWN] is None:  # it answers at the end of the instant, so that no half of a change shows
            partition[_SHOWN] = list(self._top(self._sorted(partition[LOG])))
        self._add(item, arrival.key, partition, entry)
        due = item[0] + 1 if self._partitions.has_passed(item, item[0]) else item[0]
        self._partitions.wake_by(arrival.key, partition, due)

    def _send_changes(self, item: Item, cause: str, key: Any, before: list[Any], partition: Row) -> None:
        after = list(self._top(self._sorted(partition[LOG])))
        same = 0
        while same < min(len(before), len(after)) and frozen(before[same][0]) == frozen(after[same][0]):
            same += 1
        changes = [RowChange(tuple(row), -1, causes) for row, causes in before[same:]]
        changes += [RowChange(row, 1, causes) for row, causes in after[same:]]
        if changes:
            self._post.send(item, cause, key, changes)

    def _add(self, item: Item, key: Any, partition: Row, entry: Any) -> None:
        log = partition[LOG]
        ranked = self._sorted(log)
        counts = self._apply(ranked, entry)
        if counts:
            log.entries.append(entry)
        if len(log.entries) > 2 * len(ranked) + _SLACK:
            partition[LOG] = Log(one.entry for one in (reversed(ranked) if self._plan.newest_wins else ranked))
            partition[LOG].summary = ranked
        if self._partitions.tracing and entry[0] > 0:
            self._post.note(item, key, "ranks the row" if counts else f"the row is not in the top {self._plan.limit}")

    def _sorted(self, log: Log) -> list[_Ranked]:
        if log.summary is None:
            log.summary = []
            for entry in log.entries:
                self._apply(log.summary, entry)
        ranked: list[_Ranked] = log.summary
        return ranked

    def _apply(self, ranked: list[_Ranked], entry: Any) -> bool:
        """Returns whether it changes what is kept."""
        plan, order = self._plan, self._order(entry[2:])
        first, end = bisect_left(ranked, order, key=_order_of), bisect_right(ranked, order, key=_order_of)
        if entry[0] < 0:
            row = frozen(entry[2:])
            found = next((at for at in range(first, end) if frozen(ranked[at].entry[2:]) == row), None)
            return found is not None and bool(ranked.pop(found))
        at = first if plan.newest_wins else end
        ranked.insert(at, _Ranked(order, entry))
        if plan.limit is not None and not plan.keeps_all and len(ranked) > plan.limit:
            del ranked[self._kept(ranked, plan.limit) :]
        return at < len(ranked)

    def _kept(self, ranked: list[_Ranked], limit: int) -> int:
        """How many rows have a rank within the limit."""
        if self._plan.function == "row_number":
            return limit
        if self._plan.function == "rank":
            return bisect_right(ranked, ranked[limit - 1].order, key=_order_of)
        end = 0
        for _ in range(limit):
            end = bisect_right(ranked, ranked[min(end, len(ranked) - 1)].order, key=_order_of)
        return end

    def _order(self, row: Any) -> bytes:
        parts = []
        for value, (descending, nulls_first) in zip(self._plan.sort_values(row), self._plan.directions, strict=True):
            if value is None:
                parts.append(b"\0" if nulls_first else b"\2")
            else:
                key = sortable(frozen(value))
                parts += [b"\1", key.translate(_INVERSE) if descending else key]
        return b"".join(parts)

    def _top(self, ranked: list[_Ranked]) -> Iterator[tuple[Any, Any]]:
        """Each row with its rank after it, and its causes."""
        function, limit, rank = self._plan.function, self._plan.limit, 0
        for at, (order, entry) in enumerate(ranked):
            if function == "row_number" or not at or order != ranked[at - 1].order:
                rank = rank + 1 if function == "dense_rank" else at + 1
            if limit is not None and rank > limit:
                return
            yield (*entry[2:], rank), entry[1]

    def _due(self, item: Item, key: Any, partition: Row) -> None:
        if self._plan.window:
            self._partitions.drop(key)
            top = self._top(self._sorted(partition[LOG]))
            self._post.send(item, "", key[0], [RowChange((item[0], *row[1:]), 1, causes) for row, causes in top])
            return
        if partition[_SHOWN] is not None:
            before, partition[_SHOWN] = partition[_SHOWN], None
            self._send_changes(item, "", key, before, partition)
        if self._sorted(partition[LOG]):
            self._partitions.forget_if_idle(item[0], key, partition, self._plan.ttl)
        else:
            self._partitions.drop(key)
