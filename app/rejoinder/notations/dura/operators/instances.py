"""The running instances of a family of actions, and the ways to find those that an event concerns.

A sub-action's id is its parent's, a dot and its label. An instance waits in one line for each of its listeners, and
in one for its feedback.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rejoinder.expressions.primitives import frozen
from rejoinder.kernel.order import derived_id
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import Row, Table
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TYPE, Event
from rejoinder.notations.dura.operators.lines import Line, Lines
from rejoinder.notations.dura.operators.plans import REQUEST_ORDER, SCOPE, SUCCEEDED, TIMES, ActionPlan, QueryListener


def parent_of(instance: str) -> str | None:
    return instance.rpartition(".")[0] or None


def has_ended(row: Row) -> bool:
    return SUCCEEDED in row[TIMES]


def _for_feedback(plan: ActionPlan, inputs: Sequence[Any]) -> Line:
    return Line(len(plan.listeners), plan.name, frozen(inputs))


def _lines_name(table: str, plans: Mapping[str, ActionPlan]) -> str:
    """A version whose instances wait by other keys has tables of its own for the lines."""
    keys = [(name, plan.reports, [each.key_shape for each in plan.listeners]) for name, plan in sorted(plans.items())]
    return f"{table} {derived_id(keys)[:12]}"


class ActionInstances:
    def __init__(
        self, store: Store, name: str, stage: Stage, plans: Mapping[str, ActionPlan], wake: Callable[..., None]
    ) -> None:
        self.rows, self._plans = Table(store, name, stage, wake), plans
        self._lines = Lines(store, _lines_name(name, plans))
        if self.rows and not self.count_running():  # after such a deploy, and in format 1
            store.journal.expect_many()
            running = [(row[REQUEST_ORDER], row[SCOPE]) for _, row in self.rows.scan() if not has_ended(row)]
            for _, scope in sorted(running, key=lambda pair: pair[0]):
                self.open(scope)

    def count_running(self) -> int:
        return self._lines.count_members()

    def _lines_of(self, scope: Event) -> list[Line]:
        plan = self._plans[scope[TYPE]]
        lines = [Line(at, plan.name, frozen(each.key_of_scope(scope))) for at, each in enumerate(plan.listeners)]
        return [*lines, _for_feedback(plan, scope[FIRST_ATTRIBUTE:])] if plan.reports else lines

    def open(self, scope: Event) -> None:
        self._lines.join(str(scope[ID]), self._lines_of(scope))

    def close(self, scope: Event) -> None:
        self._lines.leave(str(scope[ID]), self._lines_of(scope))

    def running(self, instance: str) -> Row | None:
        row = self.rows.get(instance)
        return None if row is None or has_ended(row) else row

    def answered(self, plan: ActionPlan, inputs: Sequence[Any], instance: str | None, order: list[Any]) -> Row | None:
        """The instance that feedback is for: the one that it names, else the oldest with its inputs."""
        candidates = self._lines.members(_for_feedback(plan, inputs)) if instance is None else (instance,)
        for row in map(self.running, candidates if plan.reports else ()):
            if row and row[SCOPE][TYPE] == plan.name and row[REQUEST_ORDER] < order:
                return row
        return None

    def listening(
        self, listeners: Sequence[tuple[ActionPlan, int, QueryListener]], event: Event, order: list[Any]
    ) -> list[tuple[Row, list[QueryListener]]]:
        """The instances requested before an event that it may concern, oldest first."""
        found: dict[str, list[QueryListener]] = {}
        for plan, number, listener in listeners:
            for instance in self._lines.members(Line(number, plan.name, frozen(listener.key_of_event(event)))):
                found.setdefault(instance, []).append(listener)
        rows = ((self.rows.get(instance), concerned) for instance, concerned in found.items())
        earlier = [(row, concerned) for row, concerned in rows if row and row[REQUEST_ORDER] < order]
        return sorted(earlier, key=lambda pair: pair[0][REQUEST_ORDER])
