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
from rejoinder.kernel.summaries import Summaries, Summary
from rejoinder.model.types import ID, Event
from rejoinder.notations.sql.operators.left_out import telling_what_is_left_out
from rejoinder.notations.sql.operators.relations import Bag, Relation
from rejoinder.notations.sql.operators.results import Results, as_session
from rejoinder.notations.sql.operators.rows import Function, Row
from rejoinder.notations.sql.operators.windows import RowWindow, WindowPlan
from rejoinder.notations.sql.operators.witnesses import ids_behind
from rejoinder.sections import meters
from rejoinder.sections.recent import RecentKeys

_WHOLE = "whole"  # in a summary, for RSTREAM: the rows of the relation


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

    Each key's part of the relation is a summary of its rows in the windows, which is worked out when a step needs it.
    """

    def __init__(self, plan: QueryPlan, task: TaskContext, stage: Stage, rank: bytes, results: Results) -> None:
        self._plan, self._stage, self._rank, self._results = plan, stage, rank, results
        self._windows = [RowWindow(window, task.store, stage, self._schedule) for window in plan.windows]
        self._relation = plan.relation({window.plan.name: window for window in self._windows})
        self._is_whole = plan.operator == "RSTREAM"
        self._remembers = self._is_whole or plan.remembers
        self._summaries, self._no_summary = Summaries(), Summary(0)
        task.store.logs.summaries.add(self._summaries)
        self._sign = -1 if plan.operator == "DSTREAM" else 1
        self._task, self._scheduled = task, DAWN
        self._late_keys = RecentKeys(task.store, f"{plan.windows[0].name} %late", stage, by_part(key_of_parts))
        self._longest = max((window.range or 0) + (window.slide or 0) for window in plan.windows)
        self._saw_late = bool(self._late_keys)
        task.gauges[meters.TIMERS] += [window.count_timers for window in self._windows]

    def handler(self, indexes: Sequence[int], key_places: Sequence[int]) -> Handler:
        """For a type that these windows read. Its event enters them all in one step, and has its key at
        those places."""
        windows, end = [self._windows[index] for index in indexes], (Phase.WINDOW_ENDS, self._rank)
        faults, is_spread = self._results.faults, bool(windows[0].plan.routed_by)

        def handle(item: Item, event: Event) -> None:
            stepped, after_end = False, item[1:3] >= end
            values = tuple([event[at] for at in key_places])
            key, summary = values if is_spread else (), None
            for window in windows:
                if (row := window.plan.reading.row(event)) is not None:
                    if not summary and not window.plan.slide:
                        summary = self._summary_of(key)
                    entered = window.arrive(key, row, item[0], after_end, event[ID])
                    stepped = stepped or entered
                    if self._task.trace and window.plan.slide:
                        self._results.note(item, "its row waits for the window's next slide")
                    if type(event[ID]) is LateId:
                        self._note_late(values, item[0])
            if summary:
                self._step(item, event[ID], key, summary, stepped)
            if faults:
                self._results.report(item, event[ID])

        return telling_what_is_left_out(handle, [window.plan.reading for window in windows], self._results)

    def _summary_of(self, key: Row) -> Summary:
        """Comes before the key's rows change, and `_step` must follow."""
        if not self._remembers:
            return self._no_summary
        if summary := self._summaries.get(key):
            return summary
        summary = self._summaries.create(key)
        for window in self._windows:
            window.replay(key)
        if entries := self._growth():
            self._summaries.resize(key, summary, entries)
            noted = self._results.faults.count()
            held = self._relation.changes(summary.contents)
            if self._is_whole:
                Bag(self._plan.identity, summary.contents[_WHOLE]).add_all(held)
            self._results.faults.keep_first(noted)  # the others were reported when their rows came
        return summary

    def _growth(self) -> int:
        return sum(map(RowWindow.growth, self._windows))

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
        due = [(window, window.take_due()) for window in self._windows]
        for key in dict.fromkeys(key for _, addresses in due for key in addresses):
            summary = self._summary_of(key)
            ended = [window.end(key, addresses[key], item[0]) for window, addresses in due if key in addresses]
            self._step(item, None, key, summary, any(ended))
        for why in self._results.faults.take():  # this step is that of all keys
            self._results.fail(item, None, why)

    def _step(self, item: Item, cause: str | None, key: Row, summary: Summary, has_moved: bool) -> None:
        if self._remembers:
            self._summaries.resize(key, summary, self._growth())
        if not has_moved:
            return
        changes = self._relation.changes(summary.contents)
        if self._is_whole:
            changes = Bag(self._plan.identity, summary.contents[_WHOLE]).add_all(changes)
        elif len(changes) > 1:
            changes = Bag(self._plan.identity, {}).add_all(changes)
        if self._task.trace and cause and not changes:
            self._results.note(item, "its row enters the window, and the result does not change")
        for row, times, why in changes:
            if self._task.trace and not self._is_whole:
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
