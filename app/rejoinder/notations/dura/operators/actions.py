"""The operator of a family of actions: those that nest in each other. It runs on one partition."""

from collections.abc import Callable, Mapping
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.order import (
    DAWN,
    Handler,
    Item,
    Phase,
    consequence,
    derived_id,
    ordinal,
    root_of,
    sortable,
    timer_offset,
)
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.table import Row
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TIME, TYPE, Event
from rejoinder.notations.dura.operators.instances import ActionInstances
from rejoinder.notations.dura.operators.matching import entry_of
from rejoinder.notations.dura.operators.plans import QUERIES, REQUEST_ORDER, SCOPE, ActionPlan
from rejoinder.notations.dura.operators.progress import ActionProgress, next_times
from rejoinder.sections import meters


class Actions:
    def __init__(
        self,
        task: TaskContext,
        stage: Stage,
        owner: OperatorId,
        stage_number: int,
        plans: Mapping[str, ActionPlan],
        faults: list[Exception],
    ) -> None:
        self._name, self._faults = owner.title, faults  # those of conditions that could not be worked out in this step
        self._task, self._stage, self._plans, self._rank = task, stage, plans, sortable(owner.title)
        self._ends = ordinal(stage_number) + self._rank  # bounds end after those of the queries that they read
        self._instances = ActionInstances(task.store, owner.table(), stage, plans, self._wake)
        self._last: Item = (DAWN,)  # the order key of the latest step
        task.gauges[meters.TIMERS].append(self._instances.count_running)

    def _step(self, item: Item, cause: str) -> ActionProgress:
        self._last = item[:4]
        return ActionProgress(self._task, self._plans, self._instances, self._rank, item, cause)

    def _finish(self, progress: ActionProgress, rule: str, cause: str) -> None:
        progress.finish()
        if self._faults:
            self._task.fail(progress.item, rule, self._faults[0], cause)
            self._faults.clear()

    def requests(self, plan: ActionPlan) -> Handler:
        """Handles what `do` and `ON … DO` make."""

        def handle(item: Item, event: Event) -> None:
            instance = derived_id(event[ID], plan.name, item[0])
            while self._instances.rows.get(instance):  # two inputs may come with one id
                instance = derived_id(instance)
            progress = self._step(item, event[ID])
            progress.request(plan, instance, event[FIRST_ATTRIBUTE:])
            self._finish(progress, plan.name, event[ID])

        return handle

    def events(self, kind: str, answers: ActionPlan | None, begin_of: Callable[[Event], int]) -> Handler:
        """Handles a type that queries read, or that is the feedback which `answers` an action, or both."""
        listeners = [
            (plan, number, listener)
            for plan in self._plans.values()
            for number, listener in enumerate(plan.listeners)
            if kind in listener.types
        ]

        def handle(item: Item, event: Event) -> None:
            progress, order = self._step(item, event[ID]), list(item[:4])
            if answers:
                self._feedback(progress, answers, event, order)
            # A late event counts at the time when it is handled, or what `hence` proves would not hold.
            entry = entry_of(item, item[0], event, item[0] - (event[TIME] - begin_of(event)))
            is_awaited = False
            for row, concerned in self._instances.listening(listeners, event, order):
                is_awaited = True
                for name in dict.fromkeys(listener.query for listener in concerned):
                    if state := row[QUERIES].get(name):
                        setting, matcher = progress.setting(row), self._plans[row[SCOPE][TYPE]].queries[name]
                        operands = [
                            x.operand for x in concerned if x.query == name and x.operand.admits(entry, setting)
                        ]
                        progress.matched(row, name, matcher.offer(state, operands, entry, item, setting))
                        progress.tell_parents()
            if self._task.trace and not is_awaited and not answers:
                for name in dict.fromkeys(plan.name for plan, _, _ in listeners):
                    self._task.trace(item, name, None, "", "no running action waits for this event", {})
            self._finish(progress, self._name, event[ID])

        return handle

    def _feedback(self, progress: ActionProgress, plan: ActionPlan, event: Event, order: list[Any]) -> None:
        inputs = event[FIRST_ATTRIBUTE : FIRST_ATTRIBUTE + plan.width]
        ok, instance, *reason = event[FIRST_ATTRIBUTE + plan.width :][: 3 if plan.explains else 2]
        if row := self._instances.answered(plan, inputs, instance, order):
            progress.end(row, None if ok else next(filter(None, reason), "its actuator reported a failure"))
            progress.tell_parents()
        else:
            self._task.counts[meters.FEEDBACK_IGNORED] += 1

    def _wake(self, now: int, instance: str, row: Row) -> None:
        plan, requested = self._plans[row[SCOPE][TYPE]], row[REQUEST_ORDER]
        name = sortable(requested)
        key: Item
        if next_times(plan, row, now)[0] <= now:
            offset = timer_offset(requested[0], root_of(*requested[:3]), self._rank + sortable(instance))
            key, step = (now, Phase.TIMERS, offset, b""), self._fire_timers
        else:
            key, step = (now, Phase.WINDOW_ENDS, self._ends + ordinal(plan.height) + name, b""), self._end_bounds
        if key <= self._last:  # its turn has passed, so it follows the step that made it due
            key = *self._last[:3], consequence(self._last[3], self._rank + ordinal(0) + ordinal(plan.height) + name)
        self._stage.schedule(key, step, instance)

    def _fire_timers(self, item: Item, instance: str) -> None:
        self._move(item, instance, ActionProgress.fire_timers)

    def _end_bounds(self, item: Item, instance: str) -> None:
        self._move(item, instance, ActionProgress.end_bounds)

    def _move(self, item: Item, instance: str, move: Callable[[ActionProgress, Row], None]) -> None:
        if row := self._instances.running(instance):
            progress = self._step(item, instance)
            move(progress, row)
            self._finish(progress, row[SCOPE][TYPE], instance)
