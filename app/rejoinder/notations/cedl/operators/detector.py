"""Runs one composite in one task: hands each step to its operators, and publishes what they detect."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.failures import CannotDo
from rejoinder.kernel.late_ids import LateId, following
from rejoinder.kernel.order import Handler, Item, Phase, Publish, consequence, derived_id, ordinal, sortable
from rejoinder.kernel.stage import Stage
from rejoinder.model.types import ID, Event
from rejoinder.notations.cedl.operators.occurrences import IDS, OWN_START, START, VALUES, Occurrence, Test, Values
from rejoinder.notations.cedl.operators.operators import Arrivals, SubDetector
from rejoinder.notations.cedl.operators.times import TimesWindow
from rejoinder.notations.cedl.operators.waiting import Memory
from rejoinder.sections import meters

Fill: TypeAlias = Callable[[Event, int], Values | None]  # None if the event fails the operand's filter
NO_KEY: Values = {}  # what a Fill gives for an event whose key is null


class Detector:
    """`describe` gives a detection's key and the composite's attributes. Set `root` and `memory` before the
    first step."""

    def __init__(
        self, task: TaskContext, name: str, describe: Callable[[Values], tuple[Any, Sequence[Any]]], publish: Publish
    ) -> None:
        self._task, self._name, self._describe, self._publish = task, name, describe, publish
        self._rank = sortable(name)
        self._step: tuple[Item, str] = (), ""  # its order key, and the id of its cause
        self.root = SubDetector(0)
        self.memory: Memory | None = None
        self.windows: dict[int, TimesWindow] = {}  # by their numbers

    def guarded(self, test: Test) -> Test:
        """A condition that cannot be worked out does not hold, and becomes a dead letter."""

        def holds(values: Values, now: int) -> Any:
            try:
                return test(values, now)
            except Exception as why:
                return self._fail(why)

        return holds

    def _fail(self, why: Exception) -> None:
        self._task.fail(self._step[0], self._name, why, self._step[1])

    def _note(self, what: str) -> None:
        if self._task.trace:
            self._task.trace(self._step[0], self._name, None, "", what, {})

    def handler(self, operands: Sequence[tuple[int, Fill]]) -> Handler:
        """For the events of one type, with the operands that they may fill."""
        store = self._task.store

        def handle(item: Item, event: Event) -> None:
            now, self._step = item[0], (item, event[ID])
            filled, keyless = [], False
            for number, fill in operands:
                try:
                    values = fill(event, now)
                except Exception as why:
                    self._fail(why)
                    continue
                if values is NO_KEY:
                    keyless = True
                elif values is not None:
                    filled.append((number, values))
            if filled:
                lag = event[ID].lag if type(event[ID]) is LateId else 0
                if lag:
                    filled = [(number, values | {OWN_START: now - lag}) for number, values in filled]
                serial = store.serial = store.serial + 1
                several, ids = len(filled) > 1, (event[ID],)
                self._offer(
                    {n: (now, serial, serial, v, ((serial, n),) if several else (), ids) for n, v in filled}, now, lag
                )
            elif keyless:
                self._task.counts[meters.NO_KEY] += 1
                self._note("the event is left out, since its key is null")
            else:
                self._note("the event is left out, since it passes the filter of no operand")

        return handle

    def window_ends(self, stage: Stage, stage_number: int) -> Callable[[int, int, Any], None]:
        """Windows that end together go by stage, so after those of the composites that they read; then inside out."""
        rank = ordinal(stage_number) + self._rank

        def due(now: int, number: int, key: Any) -> None:
            order = now, Phase.WINDOW_ENDS, rank + ordinal(number) + sortable(key), b""
            stage.schedule(order, self._close, (number, key))

        return due

    def _close(self, item: Item, due: tuple[int, Any]) -> None:
        number, key = due
        window = self.windows[number]
        self._task.store.serial += 1
        self._step = item, derived_id(self._name, window.number, key, item[0])
        if found := window.close(key, item[0]):
            self._offer({window.number: found}, item[0])

    def _offer(self, arrivals: Arrivals, now: int, lag: int = 0) -> None:
        if self.memory:
            self.memory.lag = lag
        try:
            detections = self.root.offer(arrivals, now)
        except CannotDo as why:
            self._fail(why)
            return
        if self._task.trace and not detections and self._step[0][1] != Phase.WINDOW_ENDS:
            self._note("the event fits an operand, but completes no detection now")
        for number, detection in enumerate(detections):
            self._emit(number, detection)

    def _emit(self, number: int, detection: Occurrence) -> None:
        (now, lane, offset, path), cause = self._step[0][:4], self._step[1]
        try:
            key, attributes = self._describe(detection[VALUES])
        except Exception as why:
            return self._fail(why)
        identity = following(derived_id(cause, self._name, number), cause, detection[IDS])
        event = self._name, now, identity, *attributes, detection[START]
        path = consequence(path, self._rank + ordinal(number))
        return self._publish(now, lane, offset, path, event, self._name, (key, cause, tuple(detection[IDS])))
