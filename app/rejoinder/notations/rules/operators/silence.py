"""Decides on the firings of a signal whose silence spans sessions.

A firing is an internal event `(…, key, effects, session key)`. Its effects are worked out already, each as
`(index of its type, path, event, provenance)`, or for a step that cannot be done as `(None, path, reason, cause)`.
"""

from collections.abc import Sequence

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.order import Item, Publish
from rejoinder.kernel.packing import as_key
from rejoinder.model.types import Event
from rejoinder.sections import meters
from rejoinder.sections.recent import RecentKeys

SILENCE = "silence"  # the kind of operator


class Silence:
    def __init__(
        self, task: TaskContext, recent: RecentKeys, rule: str, signal: str, span: int, outputs: Sequence[Publish]
    ) -> None:
        self._task, self._recent, self._outputs = task, recent, outputs
        self._rule, self._signal, self._span = rule, signal, span

    def handle(self, item: Item, firing: Event) -> None:
        now, lane, offset = item[:3]
        if not self._recent.first(as_key(firing[3]), now, self._span):
            self._task.counts[meters.SILENCED] += 1
            if self._task.trace:
                self._task.trace(item, self._rule, as_key(firing[5]), self._signal, "silenced", {"per": firing[3]})
            return
        for index, path, made, detail in firing[4]:
            if index is None:
                self._task.fail((now, lane, offset, path), self._rule, made, detail)
            else:
                self._outputs[index](now, lane, offset, path, tuple(made), self._rule, as_key(detail))
