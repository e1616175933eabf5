"""Moves instances on within one step: requests what is due, ends what is decided, and tells the parents.

`compiler.dura.runs` says the same as constraints, so a change here is a change there.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.late_ids import following
from rejoinder.kernel.order import DAWN, NEVER, Item, consequence, derived_id, ordinal
from rejoinder.kernel.table import WAKE, Row
from rejoinder.model.times import LATEST
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TYPE, Event
from rejoinder.notations.dura.operators.instances import ActionInstances, has_ended, parent_of
from rejoinder.notations.dura.operators.matching import DEADLINE, HELD, Match, Situation
from rejoinder.notations.dura.operators.plans import (
    ARGUMENTS,
    FAILED,
    INITIATED,
    INITIATED_ON,
    QUERIES,
    REQUESTED,
    SCOPE,
    SUCCEEDED,
    SUCCEEDS_ON,
    TIMES,
    ActionPlan,
    StepPlan,
    due_point,
)

_KINDS = ("request", "init", "succ", "fail")


def _due(step: StepPlan, times: Mapping[str, int]) -> int | None:
    """When its dependencies will have passed: NEVER if they cannot, and None if that is not known yet."""
    due, undecided = NEVER, False
    for needs in step.needs:
        if any(times.get(point) == NEVER for point, _ in needs):
            continue
        if all(point in times for point, _ in needs):
            due = min(due, max((times[point] + delay for point, delay in needs), default=times[REQUESTED]))
        else:
            undecided = True
    return None if undecided and due == NEVER else due


def next_times(plan: ActionPlan, row: Row, now: int) -> tuple[int, int]:
    """An open instance's next timer, and the next end of a time bound of its queries."""
    times, setting = row[TIMES], Situation(now, row[SCOPE], row[TIMES])
    held = [state[HELD][0][DEADLINE] for state in row[QUERIES].values() if state[HELD]]
    closings = [plan.queries[name].closing(state, setting) for name, state in row[QUERIES].items()]
    timers = [_due(step, times) for step in plan.steps if due_point(step.label) not in times]
    if plan.timeout is not None:
        timers.append(times[REQUESTED] + plan.timeout)
    if plan.succeeds_after is not None and INITIATED in times:
        timers.append(times[INITIATED] + plan.succeeds_after)
    (closings if plan.steps else timers).extend(held)
    return min((time for time in timers if time is not None), default=NEVER), min(closings, default=NEVER)


class ActionProgress:
    """One step. What it publishes follows the step, in the order in which it happened."""

    def __init__(
        self,
        task: TaskContext,
        plans: Mapping[str, ActionPlan],
        instances: ActionInstances,
        rank: bytes,
        item: Item,
        cause: str,
    ) -> None:
        self._cause = cause  # the id of the event at hand, or of the request whose timer this is
        self._task, self._plans, self._instances, self._rank = task, plans, instances, rank
        self.item, self._now, self._places = item, item[0], 0
        self._touched: dict[str, Row] = {}
        self._told: deque[Row] = deque()  # parents that have news of a sub-action

    def setting(self, row: Row) -> Situation:
        self._touched[row[SCOPE][ID]] = row
        return Situation(self._now, row[SCOPE], row[TIMES])

    def finish(self) -> None:
        """An ended instance stays until its sub-actions have ended too, so that its id is not given out again."""
        self.tell_parents()
        rows = self._instances.rows
        for instance, row in self._touched.items():
            if not has_ended(row):
                wake = min(next_times(self._plan(row), row, self._now))
                rows.set_wake(instance, row, max(wake, self._now))
            else:
                rows.set_wake(instance, row, NEVER)
                self._drop_if_done(instance)

    def _drop_if_done(self, instance: str | None) -> None:
        rows = self._instances.rows
        while instance and (row := rows.get(instance)) and has_ended(row):
            if any(rows.get(f"{instance}.{step.label}") for step in self._plan(row).steps):
                return
            rows.drop(instance)
            row[WAKE], instance = NEVER, parent_of(instance)

    def _plan(self, row: Row) -> ActionPlan:
        return self._plans[row[SCOPE][TYPE]]

    def tell_parents(self) -> None:
        while self._told:
            self._advance(self._told.popleft())

    # The life of one instance

    def request(self, plan: ActionPlan, instance: str, values: Sequence[Any]) -> None:
        """`values` are the inputs, then the times of the triggers. A rule's request keeps its place in the order."""
        scope = (plan.name, self._now, following(instance, None, (self._cause, instance)), *values[: plan.width])
        times = dict(zip(plan.triggers, values[plan.width :], strict=True))
        path = self._next_path() if parent_of(instance) else self.item[3]
        queries = {name: matcher.new_state() for name, matcher in plan.queries.items()}
        row = self._instances.rows.create(instance, [NEVER, scope, [*self.item[:3], path], times, queries, {}])
        self._instances.open(scope)
        self._note(row, {REQUESTED: self._now})
        self._publish(row, REQUESTED, self._deadline(plan, row), path=path)
        if INITIATED_ON in queries:
            self._look_again(row, INITIATED_ON)
        else:
            self._initiate(row)

    def _deadline(self, plan: ActionPlan, row: Row) -> int | None:
        """When it will have failed unless it has succeeded, as far as its request can tell."""
        times = row[TIMES] if INITIATED_ON in plan.queries else row[TIMES] | {INITIATED: self._now}
        deadline = NEVER if plan.timeout is None else self._now + plan.timeout
        if SUCCEEDS_ON in plan.queries:
            state = row[QUERIES][SUCCEEDS_ON]
            deadline = min(deadline, plan.queries[SUCCEEDS_ON].closing(state, Situation(self._now, row[SCOPE], times)))
        return deadline if self._now <= deadline <= LATEST else None

    def _initiate(self, row: Row) -> None:
        plan = self._plan(row)
        row[QUERIES].pop(INITIATED_ON, None)
        self._note(row, {INITIATED: self._now})
        self._publish(row, INITIATED)
        if plan.steps:
            self._advance(row)
        elif plan.succeeds_after == 0:
            self.end(row, None)
        else:
            self._look_again(row, SUCCEEDS_ON, backlog=False)

    def end(self, row: Row, failure: str | None) -> None:
        """Ends it as a success, or with the reason for its failure."""
        if failure is None and INITIATED not in row[TIMES]:
            self._initiate(row)  # what has succeeded has begun
        outcome, other = (SUCCEEDED, FAILED) if failure is None else (FAILED, SUCCEEDED)
        self._note(row, {INITIATED: row[TIMES].get(INITIATED, NEVER), outcome: self._now, other: NEVER})
        self._publish(row, outcome, *([failure] if failure is not None and self._plan(row).explains else []))
        self._instances.close(row[SCOPE])
        row[QUERIES].clear()
        row[ARGUMENTS].clear()

    def _note(self, row: Row, times: dict[str, int]) -> None:
        """Settles time points of the instance, for itself and for its parent."""
        self.setting(row)
        row[TIMES].update(times)
        above, _, label = row[SCOPE][ID].rpartition(".")
        if above and (parent := self._instances.running(above)):
            parent[TIMES].update({name.replace("(self)", f"({label})"): time for name, time in times.items()})
            if not self._told or self._told[-1] is not parent:
                self._told.append(parent)

    def _next_path(self) -> bytes:
        self._places += 1
        return consequence(self.item[3], self._rank + ordinal(self._places))

    def _publish(self, row: Row, point: str, *more: Any, path: bytes | None = None) -> None:
        scope, item = row[SCOPE], self.item
        if outlet := self._plan(row).outlets.get(point):
            instance = str(scope[ID])
            identity = instance if point == REQUESTED else derived_id(instance, point)
            identity = following(identity, self._cause, (scope[ID],))
            event: Event = (outlet.type, self._now, identity, *scope[FIRST_ATTRIBUTE:], instance, parent_of(instance))
            path = self._next_path() if path is None else path
            outlet.publish(item[0], item[1], item[2], path, (*event, *more), scope[TYPE], (scope[ID], self._cause))

    # Queries

    def _look_again(self, row: Row, name: str, backlog: bool = True) -> None:
        if state := row[QUERIES].get(name):
            self.matched(
                row, name, self._plan(row).queries[name].look_again(state, self.item, self.setting(row), backlog)
            )

    def matched(self, row: Row, name: str, matches: Sequence[Match]) -> None:
        """Only a query's first match counts."""
        if not matches:
            return
        del row[QUERIES][name]
        if name == SUCCEEDS_ON:
            self.end(row, None)
        elif name == INITIATED_ON:
            self._initiate(row)
        else:
            number, combination = matches[0]
            result = self._plan(row).queries[name].alternatives[number].result
            row[ARGUMENTS][name] = self._arguments(row, result, combination)
            self._told.append(row)

    def _release(self, row: Row, name: str) -> None:
        """A combination that has waited out its `not` is a match."""
        state = row[QUERIES].get(name)
        if state and state[HELD] and state[HELD][0][DEADLINE] <= self._now:
            self.matched(row, name, [tuple(state[HELD][0][3:])])

    def _closing(self, row: Row, name: str) -> int:
        state = row[QUERIES].get(name)
        return self._plan(row).queries[name].closing(state, self.setting(row)) if state else NEVER

    # Time

    def fire_timers(self, row: Row) -> None:
        plan, times = self._plan(row), self.setting(row).times
        if plan.steps:
            return self._advance(row)
        self._release(row, INITIATED_ON)
        self._release(row, SUCCEEDS_ON)
        if has_ended(row):
            return None
        if plan.succeeds_after is not None and times.get(INITIATED, NEVER) + plan.succeeds_after <= self._now:
            self.end(row, None)
        elif plan.timeout is not None and times[REQUESTED] + plan.timeout <= self._now:
            self.end(row, "it timed out")
        return None

    def end_bounds(self, row: Row) -> None:
        """Comes after the instant's timers and the sub-actions' own bounds, so all that is in time still counts."""
        self.fire_timers(row)
        for step in self._plan(row).steps:
            self._release(row, step.label)
            if self._closing(row, step.label) <= self._now:
                self._skip(row, step, "its `IF` did not match in time")
                self._told.append(row)
            self.tell_parents()
        self._release(row, SUCCEEDS_ON)
        for name in (INITIATED_ON, SUCCEEDS_ON):
            if (closing := self._closing(row, name)) <= self._now:
                self.end(row, f"`{name}` " + ("can no longer match" if closing == DAWN else "did not match in time"))

    # Sub-actions

    def _advance(self, row: Row) -> None:
        plan, times = self._plan(row), row[TIMES]
        if has_ended(row) or INITIATED not in times:
            return
        self.setting(row)
        for step in plan.steps:
            if f"request({step.label})" not in times:
                self._start_if_due(row, step)
        if SUCCEEDS_ON in plan.queries:
            # A match that a time point completes waits for the end of the instant, so no step that is due loses out.
            state, matcher = row[QUERIES][SUCCEEDS_ON], plan.queries[SUCCEEDS_ON]
            for match in matcher.look_again(state, self.item, self.setting(row)):
                matcher.hold(state, match, self._now, self.item)
        elif all(f"fail({step.label})" in times for step in plan.steps):
            failed = [s.label for s in plan.steps if times[f"fail({s.label})"] != NEVER and not s.handled]
            self.end(row, f"`{failed[0]}` failed" if failed else None)

    def _start_if_due(self, row: Row, step: StepPlan) -> None:
        due, label = _due(step, row[TIMES]), step.label
        if is_due := due is not None and due <= self._now:
            row[TIMES].setdefault(due_point(label), self._now)
        if due != NEVER:
            self._look_again(row, label)
        if due == NEVER or self._closing(row, label) == DAWN:
            self._skip(row, step, "what it waits for cannot come" if due == NEVER else "its `IF` can no longer match")
        elif is_due and label not in row[QUERIES]:
            values = self._arguments(row, step.arguments, ()) if step.arguments else row[ARGUMENTS].pop(label)
            if values is None:
                self._skip(row, step, "its inputs cannot be worked out")
                row[TIMES][f"fail({label})"] = self._now
            else:
                self.request(self._plans[step.action], following(f"{row[SCOPE][ID]}.{label}", row[SCOPE][ID]), values)

    def _arguments(self, row: Row, result: Any, combination: Sequence[Any]) -> Sequence[Any] | None:
        """A sub-action that cannot be requested is a dead letter, and counts as failed."""
        try:
            values: Sequence[Any] = result(combination, self.setting(row))
        except Exception as why:
            self._task.fail(self.item, row[SCOPE][TYPE], why, row[SCOPE][ID])
            return None
        return values

    def _skip(self, row: Row, step: StepPlan, why: str) -> None:
        if self._task.trace:
            self._task.trace(self.item, row[SCOPE][TYPE], row[SCOPE][ID], step.label, f"is skipped: {why}", {})
        row[TIMES].update({f"{kind}({step.label})": NEVER for kind in _KINDS} | {due_point(step.label): NEVER})
        row[QUERIES].pop(step.label, None)
        row[ARGUMENTS].pop(step.label, None)
