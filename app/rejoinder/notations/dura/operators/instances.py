"""The running instances of a family of actions, and the ways to find those that an event concerns.

A sub-action's id is its parent's, a dot and its label. Only the rows are saved; the indexes are rebuilt from them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import Row, Table
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TYPE, Event
from rejoinder.notations.dura.operators.plans import REQUEST_ORDER, SCOPE, SUCCEEDED, TIMES, ActionPlan, QueryListener


def parent_of(instance: str) -> str | None:
    return instance.rpartition(".")[0] or None


def has_ended(row: Row) -> bool:
    return SUCCEEDED in row[TIMES]


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value


class ActionInstances:
    def __init__(
        self, store: Store, name: str, stage: Stage, plans: Mapping[str, ActionPlan], wake: Callable[..., None]
    ) -> None:
        self.rows, self._plans = Table(store, name, stage, wake), plans
        self._index: dict[tuple[Any, ...], dict[str, None]] = {}  # open instances, in the order of their requests
        running = [(row[REQUEST_ORDER], row[SCOPE]) for _, row in self.rows.scan() if not has_ended(row)]
        for _, scope in sorted(running, key=lambda pair: pair[0]):
            self.open(scope)

    def _keys(self, scope: Event) -> Iterator[tuple[Any, ...]]:
        plan = self._plans[scope[TYPE]]
        if plan.reports:
            yield plan.name, _hashable(scope[FIRST_ATTRIBUTE:])
        for number, listener in enumerate(plan.listeners):
            yield plan.name, number, listener.key_of_scope(scope)

    def open(self, scope: Event) -> None:
        for key in self._keys(scope):
            self._index.setdefault(key, {})[scope[ID]] = None

    def close(self, scope: Event) -> None:
        for key in self._keys(scope):
            del self._index[key][scope[ID]]
            if not self._index[key]:
                del self._index[key]

    def running(self, instance: str) -> Row | None:
        row = self.rows.get(instance)
        return None if row is None or has_ended(row) else row

    def answered(self, plan: ActionPlan, inputs: Sequence[Any], instance: str | None, order: list[Any]) -> Row | None:
        """The instance that feedback is for: the one that it names, else the oldest with its inputs."""
        candidates = self._index.get((plan.name, _hashable(inputs)), ()) if instance is None else (instance,)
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
            for instance in self._index.get((plan.name, number, listener.key_of_event(event)), ()):
                found.setdefault(instance, []).append(listener)
        rows = ((self.rows.get(instance), concerned) for instance, concerned in found.items())
        earlier = [(row, concerned) for row, concerned in rows if row and row[REQUEST_ORDER] < order]
        return sorted(earlier, key=lambda pair: pair[0][REQUEST_ORDER])
