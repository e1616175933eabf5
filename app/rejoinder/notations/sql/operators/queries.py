"""A query over windows: takes its steps, and turns its relation back into a stream."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rejoinder.expressions.primitives import frozen
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.dealing import by_part, key_of_parts
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import DAWN, Handler, Item, Phase, ordinal, sortable
from rejoinder.kernel.stage import Stage
from rejoinder.model.types import ID, Event
from rejoinder.notations.sql.operators.relations import Bag, Relation
from rejoinder.notations.sql.operators.results import Results, as_session
from rejoinder.notations.sql.operators.rows import Function, Row
from rejoinder.notations.sql.operators.windows import RowWindow, WindowPlan
from rejoinder.notations.sql.operators.witnesses import ids_behind
from rejoinder.sections import meters
from rejoinder.sections.recent import RecentKeys


@dataclass(frozen=True)
class QueryPlan:
    operator: str  # ISTREAM, DSTREAM or RSTREAM
    windows: tuple[WindowPlan, ...]
    relation: Callable[[Mapping[str, Relation]], Relation]  # builds it over the windows, by their names
    identity: Function | None  # of its rows
    remembers: bool  # whether the relation has state beside its windows
    key: tuple[int, ...]  # the columns by which the query is spread


class WindowQuery:
    """One for each task, whatever keys it holds. `rank` places its window ends among those of other queries.

    A step's outputs are ordered and named by their values, which hold the key. So it does not matter which keys share
    a task.
    """

    def __init__(self, plan: QueryPlan, task: TaskContext, stage: Stage, rank: bytes, results: Results) -> None:
        self._plan, self._stage, self._rank, self._results = plan, stage, rank, results
        whole = plan.operator == "RSTREAM"
        self._windows = [RowWindow(window, task.store, stage, self._schedule, whole) for window in plan.windows]
        self._relation = plan.relation({window.plan.name: window for window in self._windows})
        self._whole = Bag(plan.identity) if whole else None
        self._sign = -1 if plan.operator == "DSTREAM" else 1
        self._task, self._scheduled = task, DAWN
        self._late_keys = RecentKeys(task.store, f"{plan.windows[0].name} %late", stage, by_part(key_of_parts))
        self._longest = max((window.range or 0) + (window.slide or 0) for window in plan.windows)
        self._saw_late = bool(self._late_keys)
        task.gauges[meters.TIMERS] += [window.count_timers for window in self._windows]
        if whole or plan.remembers:
            for window in self._windows:
                window.replay()
            held = self._relation.changes()
            if self._whole:
                self._whole.add_all(held)
            results.faults.take()  # they were reported when their rows came

    def handler(self, indexes: Sequence[int], key: Sequence[int]) -> Handler:
        """For a type that these windows read. Its event enters them all in one step, and has its `key` at
        those positions."""
        windows, end = [self._windows[index] for index in indexes], (Phase.WINDOW_ENDS, self._rank)
        faults = self._results.faults

        def handle(item: Item, event: Event) -> None:
            stepped, after_end = False, item[1:3] >= end
            for window in windows:
                if (row := window.plan.reading.row(event)) is not None:
                    entered = window.arrive(row, item[0], after_end, event[ID])
                    stepped = stepped or entered
                    if type(event[ID]) is LateId:
                        self._note_late(tuple([event[at] for at in key]), item[0])
            if stepped:
                self._step(item, event[ID])
            if faults:
                self._results.report(item, event[ID])

        return handle

    def _note_late(self, key: Row, now: int) -> None:
        self._saw_late = True
        self._late_keys.first(frozen(key), now, self._longest, prolong=True)

    def _late_rows(self, row: Row, now: int) -> tuple[str, ...]:
        """A mark if the windows may hold a late row of this result's key."""
        key = frozen(tuple([row[at] for at in self._plan.key]))
        return (LateId(""),) if self._late_keys.holds(key, now) else ()

    def _schedule(self, now: int) -> None:
        if self._scheduled != now:
            self._scheduled = now
            self._stage.schedule((now, Phase.WINDOW_ENDS, self._rank, b""), self._end)

    def _end(self, item: Item, _: None) -> None:
        if sum(window.end(item[0]) for window in self._windows):
            self._step(item, None)
            for why in self._results.faults.take():  # this step is that of all keys
                self._results.fail(item, None, why)

    def _step(self, item: Item, cause: str | None) -> None:
        changes = self._relation.changes()
        if self._whole:
            changes = self._whole.add_all(changes)
        elif len(changes) > 1:
            changes = Bag(self._plan.identity).add_all(changes)
        for row, times, why in changes:
            if self._task.trace and not self._whole:
                what = f"a row {'enters' if times > 0 else 'leaves'} the result"
                self._task.trace(item, self._results.rule, self._session(row), self._plan.operator, what, {})
            if times * self._sign > 0:
                counted = ids_behind(why) if times > 0 else ()  # of a row that left, they are gone
                place, provenance = sortable(frozen(row)), (self._session(row), counted, cause)
                earlier = self._late_rows(row, item[0]) if self._saw_late else ()
                for repetition in range(abs(times)):
                    self._results.emit(item, cause, place + ordinal(repetition), row, provenance, earlier)

    def _session(self, row: Row) -> Any:
        return as_session(tuple([row[at] for at in self._plan.key]))
