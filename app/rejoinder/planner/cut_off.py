"""Cuts off rules that feed each other without end."""

from collections import Counter
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.order import Handler, Item, sortable
from rejoinder.model.types import ID, Event

MOST_STEPS = 10_000
_DEEP, _KEPT_BYTES = 128, 256


class CutOff:
    """Counts the steps of the current root. Its items carry their key, where the circle keeps one, after the event."""

    def __init__(self, task: TaskContext, rules: list[str]) -> None:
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
                try:
                    handle(item if int.from_bytes(item[3][:4]) % _DEEP else _shortened(item, key, steps), event)
                except Exception as why:
                    self._task.fail_in(handle, item, event, why)
            elif steps == MOST_STEPS + 1:
                reason = (
                    f"one input caused more than {MOST_STEPS:,} steps in the circle of {self._rules}, so it is cut off"
                )
                self._task.fail(item, self._rules, reason, event[ID])

        return handle_or_cut


def _shortened(item: Item, key: Any, steps: int) -> Item:
    """A path grows with each round, so a long circle would need quadratic memory. Its count keeps the same order."""
    if len(item[3]) <= _KEPT_BYTES:
        return item
    return (*item[:3], item[3][:_KEPT_BYTES] + b"\0" + sortable(key) + steps.to_bytes(4), *item[4:])
