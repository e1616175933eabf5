"""OVER in the order of time: each row gains what its partition's earlier rows give.

A row that arrives ends with one argument for each call, and is sent with the results in their place. Its partition's
log holds the rows of this instant that still wait for their peers, as (cause, causes, *row).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from rejoinder.kernel.late_ids import own_time
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import MOST_CAUSES, Item
from rejoinder.kernel.table import Row
from rejoinder.notations.sql.operators.rows import LOG
from rejoinder.notations.sql.operators.standard.flow import Arrival, Causes, RowChange
from rejoinder.notations.sql.operators.standard.keyed import EXTRA, LAST, SLOTS, DueTable, Post
from rejoinder.notations.sql.operators.standard.totals import Total

_ROWS, _CAUSES = 0, 1  # of a partition's extra: how many rows it has had, and a log of (place, id) of the latest


class Lag(NamedTuple):
    """Its argument is (value, default), and its state a log of the latest values."""

    offset: int


class RowNumber(NamedTuple):
    pass


@dataclass(frozen=True)
class OverPlan:
    calls: tuple[Total | Lag | RowNumber, ...]
    counts_rows: bool  # whether the frame is ROWS
    span: int | None  # of the frame
    keep: int | None  # how long a partition lasts after its last row


class OverPartitions:
    def __init__(self, plan: OverPlan, post: Post) -> None:
        self._plan, self._post, self._store = plan, post, post.wires.task.store
        self._aggregates = any(isinstance(call, Total) for call in plan.calls)
        self._waits = self._aggregates and not plan.counts_rows  # RANGE takes in all rows of the same time
        self._partitions = DueTable(post, self._due, pending=False)

    def take(self, item: Item, arrival: Arrival) -> None:
        partitions, key = self._partitions, arrival.key
        partition = partitions.open(key, len(self._plan.calls))
        partition[LAST], partition[EXTRA] = item[0], partition[EXTRA] or [0, Log()]
        partition[LOG].entries.append((arrival.cause, arrival.causes, *arrival.row))
        if self._waits and not partitions.has_passed(item, item[0]):
            partitions.wake_by(key, partition, item[0])
            return
        self._answer(item, key, partition)
        if self._plan.keep is not None:
            partitions.wake_by(key, partition, item[0] + max(self._plan.keep, 1))

    def _due(self, item: Item, key: Any, partition: Row) -> None:
        if partition[LOG].entries:
            self._answer(item, key, partition)
        self._partitions.forget_if_idle(item[0], key, partition, self._plan.keep)

    def _answer(self, item: Item, key: Any, partition: Row) -> None:
        log, width = partition[LOG], len(self._plan.calls)
        waiting = [log.pop() for _ in range(len(log.entries))]
        in_turn = [self._enter(item[0], partition, cause, causes, row[-width:]) for cause, causes, *row in waiting]
        changes = []
        for (cause, causes, *row), results in zip(waiting, in_turn, strict=True):
            place, own = self._place(item[0], partition, cause)
            for at, call in enumerate(self._plan.calls):
                if isinstance(call, Total):
                    results[at] = call.result(partition[SLOTS][at], place, own)
            if self._partitions.tracing:
                self._post.note(item, key, "works out the row", results)
            counted = self._counted(partition, place) if self._aggregates else causes
            changes.append(RowChange((*row[:-width], *results), 1, counted))
        self._post.send(item, waiting[-1][0], key, changes)

    def _place(self, now: int, partition: Row, cause: str) -> tuple[int, int | None]:
        """Where the latest row stands in the frame's terms, and where it counts if it is late."""
        return (partition[EXTRA][_ROWS], None) if self._plan.counts_rows else (now, own_time(cause, now))

    def _enter(self, now: int, partition: Row, cause: str, causes: Causes, arguments: Any) -> list[Any]:
        """Gives the results that do not depend on the row's peers."""
        states, serial = partition[SLOTS], self._store.next_serial()
        partition[EXTRA][_ROWS] += 1
        place, own = self._place(now, partition, cause)
        results: list[Any] = [None] * len(states)
        for at, call in enumerate(self._plan.calls):
            if isinstance(call, Total):
                states[at] = call.add(states[at], place, serial, arguments[at], own)
            elif isinstance(call, Lag):
                states[at] = states[at] or Log()
                results[at] = _lagging(states[at], call.offset, *arguments[at])
            else:
                results[at] = partition[EXTRA][_ROWS]
        if self._aggregates:
            partition[EXTRA][_CAUSES].entries.extend((place, identity) for identity in causes)
        return results

    def _counted(self, partition: Row, place: int) -> Causes:
        log, span = partition[EXTRA][_CAUSES], self._plan.span
        while len(log.entries) > MOST_CAUSES or (span is not None and log.entries and log.entries[0][0] < place - span):
            log.pop()
        return [identity for _, identity in log.entries]


def _lagging(latest: Log, offset: int, value: object, default: object) -> object:
    latest.entries.append(value)
    return latest.pop() if len(latest.entries) > offset else default
