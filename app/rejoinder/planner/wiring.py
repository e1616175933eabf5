"""Binds a plan's operators to one task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.dealing import by_key, to_all
from rejoinder.kernel.order import Handler, Item, Publish
from rejoinder.kernel.packing import HASHES, partition_of
from rejoinder.kernel.program import SENSE, Bound
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.values import Rows
from rejoinder.model.business_objects import BusinessObject, instance_of
from rejoinder.model.channels import Source
from rejoinder.model.types import Event, EventType
from rejoinder.native import KeepAlives, Publisher
from rejoinder.planner.cut_off import CutOff
from rejoinder.planner.dispatch import indexed
from rejoinder.planner.operators import FIRST_EVENT, KEEP_ALIVE, Operator, Traced
from rejoinder.planner.origins import ENVELOPES, first_source_of, unchecked_origin
from rejoinder.planner.plan import Channel, Circle, Destinations, Plan, Taker
from rejoinder.planner.publishing import Publishing
from rejoinder.planner.restoring import restore
from rejoinder.planner.tracing import telling_of_arrivals, telling_of_events_made

_MOST_MASKS = 1024  # for which a channel remembers the handlers


class OperatorWires:
    def __init__(self, wiring: Wiring, operator: Operator) -> None:
        self.task, self._wiring, self._operator = wiring.task, wiring, operator
        self.optimising = wiring.optimising
        self.held: dict[str, Any] = {}
        self.copies = {
            kind.name: Rows(self.task.store, operator.id.table_of_copy(kind.name), by_key if is_split else to_all)
            for kind, is_split in operator.objects.items()
        }

    @property
    def stage(self) -> Stage:
        return self.task.stages[self.stage_number]

    @property
    def stage_number(self) -> int:
        return self._wiring.plan.stage_of[self._operator][1]

    def publisher(self, kind: EventType) -> Publish:
        publish: Publish = self._wiring.publisher(kind, self._wiring.plan.delivery_from(self._operator, kind)).publish
        return telling_of_events_made(self.task, kind, publish) if self.task.trace else publish

    def copy_of(self, name: str) -> Rows:
        return self.copies[name]

    def owns(self, key: Any) -> bool:
        return bool(self._operator.single) or partition_of(key, self.task.partitions) == self.task.partition


class Wiring:
    def __init__(self, plan: Plan, task: TaskContext) -> None:
        self.plan, self.task = plan, task
        self.optimising = not plan.optimised and not task.trace  # a trace must see the events that change nothing, too
        self._handlers: dict[Operator, Mapping[str, Handler]] = {}
        self._publishers: dict[int, Publisher] = {}
        self._keep_alives: dict[Operator, KeepAlives] = {}
        self._cut_offs: dict[Circle, CutOff] = {}

    def bind(self) -> Bound:
        if self.task.role == SENSE:
            entrances = {name: self._entrances(source) for name, source in self.task.sources.items()}
            return Bound(entrances, {}, self._entrance(FIRST_EVENT, None))
        restore(self.plan, self.task.store, self.task.role)
        for operator in self.plan.operators_of(self.task.role):
            self._bound(operator)  # also one that takes nothing, since it may have timers
        channels = [channel for channel in self.plan.channels.values() if channel.stage[0] == self.task.role]
        handlers = {channel.number: self._receiver(channel) for channel in channels}
        for operator, number in self.plan.keep_alive_channels.items():
            if self.plan.stage_of[operator][0] == self.task.role:
                handlers[number] = self._bound(operator)[KEEP_ALIVE]
        return Bound({}, handlers)

    def _entrances(self, source: Source) -> dict[str, Publisher]:
        found = {}
        for kind in source.event_types():
            giver = first_source_of(self.task.sources, kind) if source.name == ENVELOPES else source
            unchecked = giver and giver.dedupe is not None and kind.id
            origin = (unchecked_origin(giver.name) if unchecked else giver.name) if giver else None
            if entrance := self._entrance(kind, origin):
                found[kind.name] = entrance
        return found

    def _entrance(self, kind: EventType, origin: str | None) -> Publisher | None:
        delivery = self.plan.delivery(kind, origin)
        return self.publisher(kind, delivery) if delivery.sinks or delivery.inline or delivery.channels else None

    def publisher(self, kind: EventType, delivery: Destinations) -> Publisher:
        if id(delivery) not in self._publishers:
            self._publishers[id(delivery)] = Publishing(self, kind).publisher(delivery, self._takers(delivery.inline))
        return self._publishers[id(delivery)]

    def keep_alives_of(self, operator: Operator) -> KeepAlives:
        if operator not in self._keep_alives:
            outboxes = self.task.outboxes[self.plan.stage_of[operator]]
            channel = self.plan.keep_alive_channels[operator]
            self._keep_alives[operator] = KeepAlives(outboxes, HASHES, channel, operator.expire or 0)
            self.task.buffers.append(self._keep_alives[operator])
        return self._keep_alives[operator]

    def _takers(self, takers: Sequence[Taker]) -> list[Handler]:
        return indexed([(intake.guard, self._bound(operator)[intake.type.name]) for operator, intake in takers])

    def _bound(self, operator: Operator) -> Mapping[str, Handler]:
        if operator not in self._handlers:
            store = self.task.store
            around, store.operator = store.operator, operator.id
            wires = OperatorWires(self, operator)
            handlers = dict(operator.bind(wires))
            store.operator = around
            if self.task.trace and operator.traced is not Traced.BY_ITSELF:
                handlers = telling_of_arrivals(self.task, operator, handlers)
            for kind in operator.objects:
                name = kind.changed.name
                handlers[name] = _keeping(wires.copies[kind.name], kind, handlers.get(name))
            self._handlers[operator] = handlers
            self.task.rules_of |= dict.fromkeys(handlers.values(), ", ".join(operator.rules) or operator.name)
        return self._handlers[operator]

    def _receiver(self, channel: Channel) -> Handler:
        groups = [_in_turn(self.task, self._takers(group)) for group in channel.groups]
        if channel.circle:
            if channel.circle not in self._cut_offs:
                self._cut_offs[channel.circle] = CutOff(self.task, channel.circle.rules)
            return self._cut_offs[channel.circle].counted(groups[0])
        if len(groups) == 1:
            return groups[0]
        chosen: dict[int, list[Handler]] = {}

        def by_mask(item: Item, event: Event) -> None:
            if (mask := item[6]) not in chosen:
                if len(chosen) > _MOST_MASKS:
                    chosen.clear()
                chosen[mask] = [handle for bit, handle in enumerate(groups) if mask >> bit & 1]
            for handle in chosen[mask]:
                try:
                    handle(item, event)
                except Exception as why:
                    self.task.fail_in(handle, item, event, why)

        return by_mask


def _in_turn(task: TaskContext, handlers: list[Handler]) -> Handler:
    def each(item: Item, event: Event) -> None:
        for handle in handlers:
            try:
                handle(item, event)
            except Exception as why:
                task.fail_in(handle, item, event, why)

    return handlers[0] if len(handlers) == 1 else each


def _keeping(copy: Rows, kind: BusinessObject, then: Handler | None) -> Handler:
    width = len(kind.key)

    def keep(item: Item, change: Event) -> None:
        if change[-1] is None:
            copy.pop(instance_of(change, width))
        else:
            copy.put(instance_of(change, width), change[-1])
        if then and change[2]:  # a test case's starting value has no id, and is no news
            then(item, change)

    return keep
