"""MATCH_RECOGNIZE in a task: keeps its partitions, wakes them and emits what they find."""

import logging
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.dealing import by_part, parts_at
from rejoinder.kernel.order import NEVER, Item, Phase, ordinal, sortable
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.table import WAKE, Table
from rejoinder.model.times import format_time
from rejoinder.model.types import ID, Event
from rejoinder.notations.sql.operators.partition import CAPPED, MatchPlan, Partition, new_state
from rejoinder.notations.sql.operators.results import Results, as_session
from rejoinder.notations.sql.operators.rows import through
from rejoinder.sections import meters

_log = logging.getLogger(__name__)


class Recognizer:
    """`rank` places its deadlines among the window ends of other queries."""

    def __init__(self, plan: MatchPlan, task: TaskContext, stage: Stage, rank: bytes, results: Results) -> None:
        self._plan, self._task, self._stage, self._rank, self._results = plan, task, stage, rank, results
        self._table = Table(task.store, plan.name, stage, self._wake, by_part(parts_at(plan.routed_by)))
        self._input_ends = NEVER
        # A row that starts no match is of no use to a partition that has none open, unless it is kept or given.
        uses_all = task.trace or plan.history or plan.measures.rows == "WITH"
        self._may_open = None if uses_all else plan.matcher.may_open
        task.gauges[meters.TIMERS].append(lambda: sum(state[WAKE] < NEVER for _, state in self._table.scan()))
        task.input_ends.append(self._end_input_at)

    def handle(self, item: Item, event: Event) -> None:
        row = self._plan.reading.row(event)
        key = row and self._plan.partition(row)
        if row is None or key is None:
            self._results.report(item, event[ID])
            return
        state = self._table.get(key)
        if state is None:
            if self._may_open and not self._may_open(row):
                return
            state = self._table.create(key, new_state())
        partition = Partition(self._plan, state, item[0])
        partition.arrive(row, event[ID])
        after_end = item[1] >= Phase.WINDOW_ENDS and item[1:3] >= (Phase.WINDOW_ENDS, self._rank + sortable(key))
        self._finish(item, event[ID], key, state, partition, item[0] + 1 if after_end else item[0])

    def _wake(self, now: int, key: Any, state: list[Any] | None = None) -> None:
        self._stage.schedule((now, Phase.WINDOW_ENDS, self._rank + sortable(key), b""), self._pass_time, key)

    def _pass_time(self, item: Item, key: Any) -> None:
        if state := self._table.get(key):
            partition = Partition(self._plan, state, item[0])
            partition.pass_time()
            if item[0] == self._input_ends:
                partition.end_input()
            self._finish(item, None, key, state, partition, item[0] + 1)

    def _end_input_at(self, time: int) -> None:
        self._input_ends = time
        self._stage.alarm(time, self._schedule_end, None)

    def _schedule_end(self, now: int, _: None) -> None:
        self._stage.schedule((now, Phase.WINDOW_ENDS, self._rank, b""), self._end)

    def _end(self, item: Item, _: None) -> None:
        for key in self._table.list_keys():  # the stage puts these steps in order
            self._wake(item[0], key)

    def _finish(
        self, item: Item, cause: str | None, key: Any, state: list[Any], partition: Partition, earliest: int
    ) -> None:
        if self._task.trace:
            self._task.trace(item, self._results.rule, as_session(key), "PATTERN", str(partition), {})
        if partition.dropped:
            self._report_cap(item[0], key, state, partition.dropped)
        if partition.is_empty:
            self._table.drop(key)
        elif (wake := max(partition.deadline, earliest)) < state[WAKE] or wake == NEVER:
            self._table.set_wake(key, state, wake)  # one that is too early finds nothing due, and is set again
        for index, (row, ids) in enumerate(partition.rows):
            if (output := through(self._plan.output, row)) is not None:
                self._results.emit(
                    item, cause, sortable(key) + ordinal(index), output[1:], (as_session(key), ids, cause), ids
                )
        for fault in partition.faults:
            self._results.fail(item, cause, fault)
        if self._results.faults:
            self._results.report(item, cause)

    def _report_cap(self, now: int, key: Any, state: list[Any], dropped: int) -> None:
        self._task.counts[meters.MATCHES_CAPPED] += dropped
        if not state[CAPPED]:
            state[CAPPED] = True
            _log.warning(
                "%s reached its cap of %d open matches at %s, for the key %.200r, and ends the oldest early; "
                "shorten WITHIN, or SET MAX_OPEN_MATCHES higher",
                *(self._results.rule, self._plan.most_open, format_time(now), as_session(key)),
            )
