"""GROUP BY without a window: a group's row is taken back and given again as it changes.

A row that arrives is (*keys, *arguments). One that is sent is (time of the change, *keys, *aggregates).
"""

from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from rejoinder.expressions.primitives import frozen
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import MOST_CAUSES, Item
from rejoinder.kernel.table import Row
from rejoinder.notations.sql.operators.groups import AggregateCall
from rejoinder.notations.sql.operators.rows import LOG
from rejoinder.notations.sql.operators.standard.flow import Arrival, Causes, RowChange
from rejoinder.notations.sql.operators.standard.keyed import EXTRA, LAST, SLOTS, DueTable, Post
from rejoinder.notations.sql.operators.standard.totals import Total, adder, results_of

_SLACK = 16  # entries that a log may hold beyond twice those that count


@dataclass(frozen=True)
class RunningPlan:
    width: int  # of the keys
    calls: tuple[AggregateCall, ...]
    ttl: int


def _replace(post: Post, item: Item, cause: str, key: Any, group: Row, row: Any, causes: Causes) -> None:
    """`row` is without its time, and None if the group has no rows left."""
    before = group[EXTRA] and tuple(group[EXTRA])
    if before and row is not None and frozen(before[1:]) == frozen(row):
        return
    changes = [RowChange(before, -1, causes)] if before else []
    group[EXTRA] = None if row is None else (item[0], *row)
    if group[EXTRA]:
        changes.append(RowChange(group[EXTRA], 1, causes))
    if post.wires.task.trace and row is None:
        post.note(item, key, "the group has no rows left")
    elif post.wires.task.trace:
        post.note(item, key, "the group changes" if before else "the group begins", row[len(row) - len(post.shown) :])
    post.send(item, cause, key, changes)


class RunningGroups:
    """For rows that are never taken back. The log has the latest causes."""

    def __init__(self, plan: RunningPlan, post: Post) -> None:
        self._plan, self._post, self._totals = plan, post, [Total(call) for call in plan.calls]
        self._add = adder(self._totals, plan.width, post.wires.task.store.next_serial)
        self._groups = DueTable(post, self._due, pending=False)

    def take(self, item: Item, arrival: Arrival) -> None:
        plan, key, row = self._plan, arrival.key, arrival.row
        group = self._groups.open(key, len(plan.calls))
        group[LAST] = item[0]
        self._groups.wake_by(key, group, item[0] + plan.ttl)
        self._add(group[SLOTS], row)
        causes = arrival.causes
        if plan.calls:
            group[LOG].entries.extend(causes)
            while len(group[LOG].entries) > MOST_CAUSES:
                group[LOG].pop()
            causes = tuple(group[LOG].entries)
        result = (*row[: plan.width], *results_of(self._totals, group[SLOTS]))
        _replace(self._post, item, arrival.cause, key, group, result, causes)

    def _due(self, item: Item, key: Any, group: Row) -> None:
        self._groups.forget_if_idle(item[0], key, group, self._plan.ttl)


class _HeldRows:
    """The summary of a log of (times, causes, *row): the rows that still count, and their accumulators' states."""

    def __init__(self, accumulators: int) -> None:
        self.entries: dict[Any, list[Any]] = {}  # by row
        self.count = 0
        self.states: list[Any] = [None] * accumulators


class RevisedGroups:
    """For rows that can be taken back. It answers at the end of an instant, so that no half of a change shows."""

    def __init__(self, plan: RunningPlan, post: Post) -> None:
        self._plan, self._post = plan, post
        self._accumulators = [call.accumulator(rows_leave=True) for call in plan.calls]
        self._groups = DueTable(post, self._due, pending=False)

    def take(self, item: Item, arrival: Arrival) -> None:
        if arrival.times < 0 and not self._groups.get(arrival.key):
            return
        group = self._groups.open(arrival.key)
        log, entry = group[LOG], (arrival.times, arrival.causes[-1:], *arrival.row)
        held = self._held(log)
        if self._apply(held, entry):
            log.entries.append(entry)
        if len(log.entries) > 2 * held.count + _SLACK:
            group[LOG] = Log(entry for equal in held.entries.values() for entry in equal)
        group[LAST] = item[0]
        self._groups.wake_by(arrival.key, group, item[0] + 1 if self._groups.has_passed(item, item[0]) else item[0])

    def _held(self, log: Log) -> _HeldRows:
        if log.summary is None:
            log.summary = _HeldRows(len(self._accumulators))
            for entry in log.entries:
                self._apply(log.summary, entry)
        held: _HeldRows = log.summary
        return held

    def _apply(self, held: _HeldRows, entry: Any) -> bool:
        """A row that is taken back may be unknown, if its group was forgotten meanwhile."""
        times, _, *row = entry
        identity = frozen(row)
        if times > 0:
            held.entries.setdefault(identity, []).append(entry)
        elif identity not in held.entries:
            return False
        elif held.entries[identity].pop() and not held.entries[identity]:
            del held.entries[identity]
        held.count += times
        for at, value in enumerate(row[self._plan.width :]):
            if value is not None:
                held.states[at] = self._accumulators[at].add(held.states[at], value, times)
        return True

    def _due(self, item: Item, key: Any, group: Row) -> None:
        held, row, causes = self._held(group[LOG]), None, list[str]()
        if held.count:
            latest = list(islice(chain.from_iterable(map(reversed, reversed(held.entries.values()))), MOST_CAUSES))
            _, _, *values = latest[0]
            results = (of.result(state) for of, state in zip(self._accumulators, held.states, strict=True))
            row, causes = (
                (*values[: self._plan.width], *results),
                [cause for _, own, *_ in latest[::-1] for cause in own],
            )
        _replace(self._post, item, "", key, group, row, causes)
        if held.count:
            self._groups.forget_if_idle(item[0], key, group, self._plan.ttl)
        else:
            self._groups.drop(key)
