"""Business objects: the owner that applies updates, and the kinds that are built in.

An update is an internal event `(…, *key, operation, argument, rule)`. The owner answers it, at the same place in the
order, with a change `(…, *key, values)`, from which each reader keeps its own copy. `values` is None once it is gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import isfinite
from typing import Any

from rejoinder.expressions.aggregates.windows import SlidingWindow
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.failures import CannotDo, reason_of
from rejoinder.kernel.history import Updates
from rejoinder.kernel.late_ids import LateId, following
from rejoinder.kernel.order import NEVER, Item, Phase, Publish, consequence, derived_id, sortable
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.table import Row, Table
from rejoinder.model import values
from rejoinder.model.business_objects import ObjectSettings, instance_of
from rejoinder.model.types import ID, Event, Type

DELETE = "delete"
UPDATED, STATE, VALUES = 1, 2, 3  # of an instance's row


@dataclass(frozen=True)
class Measure:
    type: Type
    initial: Any

    def apply(self, state: Any, operation: str, argument: Any, time: int) -> tuple[Any, Sequence[Any]]:
        if operation == "add":
            before = self.initial if state is None else state
            argument = values.EXACT.add(before, argument) if self.type.kind == "decimal" else before + argument
            if not (isfinite(argument) if isinstance(argument, float) else self._fits(argument)):
                raise CannotDo(f"`value` overflows {self.type}")
        return argument, (argument,)

    def _fits(self, number: Any) -> bool:
        try:
            values.read(self.type, number)
        except values.BadValue:
            return False
        return True


class WindowedMeasure:
    def __init__(self, kind: Type, span: int) -> None:
        self.span, self._mean = span, SlidingWindow("avg", kind.kind, span)

    def apply(
        self, state: Any, operation: str, argument: Any, time: int, own: int | None = None
    ) -> tuple[Any, Sequence[Any]]:
        """The window ends at the newest sample, which a late one need not be."""
        state = self._mean.add(state, time, 0, argument, own)
        return state, (self._mean.result(state, time, self._mean.newest(state, time)),)

    def holds_late(self, state: Any, time: int) -> bool:
        return self._mean.holds_late(state, time)


@dataclass(frozen=True)
class Entity:
    initial: dict[str, Any]

    def apply(self, state: Any, operation: str, argument: Any, time: int) -> tuple[Any, Sequence[Any]]:
        state = (state or {}) | argument
        return state, [state.get(name, initial) for name, initial in self.initial.items()]


class Owner:
    def __init__(self, task: TaskContext, stage: Stage, table: str, settings: ObjectSettings, publish: Publish) -> None:
        self._task, self._stage, self._settings, self._publish = task, stage, settings, publish
        self._instances = Table(task.store, table, stage, self._wake)
        task.has_history = task.has_history or settings.history
        if settings.name in task.snapshots:
            stage.schedule((stage.watermark, Phase.SNAPSHOTS, b"", b""), self._send_snapshot)

    def _send_snapshot(self, item: Item, _: None) -> None:
        """Tells readers of every instance. A change with no id only goes into their copies."""
        for key, row in self._instances.scan():
            parts, offset = (key,) if self._settings.width == 1 else key, sortable((self._settings.name, key))
            self._publish(item[0], Phase.SNAPSHOTS, offset, b"", ("", item[0], "", *parts, row[VALUES]), None)

    def update(self, item: Item, event: Event) -> None:
        settings, now = self._settings, item[0]
        key, (operation, argument, rule) = instance_of(event, settings.width), event[-3:]
        row = self._instances.get(key)
        if operation == DELETE:
            if row:
                self._instances.drop(key)
            return self._announce(item, event[ID], key, None)
        apply = settings.behaviour.apply
        if type(event[ID]) is LateId and isinstance(settings.behaviour, WindowedMeasure):
            apply = partial(settings.behaviour.apply, own=now - event[ID].lag)
        try:
            state, attributes = apply(row[STATE] if row else None, operation, argument, now)
        except Exception as why:
            return self._task.fail(item, rule, f"cannot update {settings.name}: {reason_of(why)}", event[ID])
        if row is None:
            row = self._instances.create(key, [NEVER, now, state, attributes])
            self._instances.set_wake(key, row, NEVER if settings.expire is None else now + settings.expire)
        row[UPDATED:] = now, state, attributes
        cause = event[ID]
        if type(settings.behaviour) is WindowedMeasure and settings.behaviour.holds_late(state, now):
            cause = following(LateId(cause), cause)
        return self._announce(item, cause, key, attributes)

    def delete_all(self, item: Item, cause: str) -> None:
        """Each deletion has its key in its place in the order, which is then the same on any number of partitions."""
        for key in sorted(self._instances.list_keys(), key=sortable):
            self._instances.get(key)  # so that its logs go with it
            self._instances.drop(key)
            self._announce((*item[:3], consequence(item[3], sortable(key))), derived_id(cause, key), key, None)

    def _announce(self, item: Item, cause: str, key: Any, attributes: Sequence[Any] | None) -> None:
        if self._settings.history:
            self._updates_of(key).entries.append((item[0], attributes))
        parts = (key,) if self._settings.width == 1 else key
        self._publish(item[0], item[1], item[2], item[3], ("", item[0], cause, *parts, attributes), None)

    def _updates_of(self, key: Any) -> Updates:
        task, instance = self._task, (self._settings.name, key)
        if instance not in task.history:
            task.history[instance] = Updates(*instance, task.store.next_serial(), [])
        return task.history[instance]

    def _wake(self, now: int, key: Any, row: Row) -> None:
        offset = sortable(self._settings.name) + sortable(key)
        self._stage.schedule((now, Phase.OBJECT_EXPIRY, offset, b""), self._expire, key)

    def _expire(self, item: Item, key: Any) -> None:
        row = self._instances.get(key)
        if row is None:
            return
        end = row[UPDATED] + self._settings.expire
        if end > item[0]:
            self._instances.set_wake(key, row, end)
        else:
            self._instances.drop(key)
            self._announce(item, derived_id(self._settings.name, key), key, None)
