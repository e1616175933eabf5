"""Cuts off rules that feed each other without end."""

from collections import Counter
from typing import Any

from rejoinder.engine.order import Handler, Item
from rejoinder.engine.task import Task
from rejoinder.model.types import ID, Event

MOST_STEPS = 10_000


class Circle:
    """Counts the steps of the current root. Its items carry their key, where the circle keeps one, after the event."""

    def __init__(self, task: Task, rules: list[str]) -> None:
        self._task, self._rules = task, ", ".join(rules)
        self._root: Item = ()
        self._steps: Counter[Any] = Counter()

    def counted(self, handle: Handler) -> Handler:
        def handle_or_cut(item: Item, event: Event) -> None:
            if item[:3] != self._root:
                self._root = item[:3]
                self._steps.clear()
            key = tuple(item[6]) if type(item[6]) is list else item[6]
            self._steps[key] = steps = self._steps[key] + 1
            if steps <= MOST_STEPS:
                handle(item, event)
            elif steps == MOST_STEPS + 1:
                reason = f"one input caused more than {MOST_STEPS:,} steps in the circle of {self._rules}, so it is cut off"
                self._task.fail(item, self._rules, reason, event[ID])

        return handle_or_cut
