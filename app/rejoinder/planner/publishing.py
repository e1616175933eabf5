"""Tells the kernel who takes an event."""

from collections.abc import Sequence
from typing import Protocol

from rejoinder.expressions.gates import any_of, condition_of
from rejoinder.kernel.context import Emitted, TaskContext
from rejoinder.kernel.late_ids import LateId, as_late, unmarked, with_mark
from rejoinder.kernel.order import Handler, Item, Provenance
from rejoinder.kernel.packing import HASHES
from rejoinder.kernel.routing import Group, Push, Respond, Shuffle, Takers, Test
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, Event, EventType
from rejoinder.native import KeepAlives, Publisher
from rejoinder.planner import routes
from rejoinder.planner.operators import KEY, Operator
from rejoinder.planner.plan import Channel, Destinations, Plan, Taker


class Outlets(Protocol):
    plan: Plan
    task: TaskContext
    optimising: bool

    def keep_alives_of(self, operator: Operator) -> KeepAlives: ...


class Publishing:
    """For one type of event in one task."""

    def __init__(self, outlets: Outlets, kind: EventType) -> None:
        self._outlets, self._task, self._kind = outlets, outlets.task, kind

    def publisher(self, delivery: Destinations, inline: Sequence[Handler]) -> Publisher:
        takers = Takers(
            respond=self._respond(tuple(delivery.sinks)) if delivery.sinks else None,
            as_late=None if self._kind.internal else as_late,  # a table's rows are never late
            gate=self._gate(delivery.inline) if inline else None,
            inline=inline,
            fail=self._task.fail_in,
            circles=[self._push(channel) for channel in delivery.channels if channel.circle],
            shuffles=[self._shuffle(channel) for channel in delivery.channels if not channel.circle],
        )
        return Publisher(takers)

    def _respond(self, sinks: tuple[str, ...]) -> Respond:
        add, width = self._task.responses.append, FIRST_ATTRIBUTE + len(self._kind.attributes)
        make = tuple.__new__  # several times quicker than the class's own constructor

        def respond(order: Item, event: Event, rule: str | None, provenance: Provenance | None) -> None:
            sent, why = tuple(event[:width]), provenance or ()
            if type(sent[ID]) is LateId:
                sent, why = unmarked(sent), with_mark(why)
            add(make(Emitted, (order, sent, sinks, rule, why, None)))

        return respond

    def _push(self, channel: Channel) -> Push:
        push, number, route = self._task.stages[channel.stage[1]].push, channel.number, channel.groups[0][0][1].route
        key = routes.key_function(route, self._kind) if route.how == KEY else None
        return lambda order, event, rule: push((*order, number, event, key(event) if key else None, rule))

    def _shuffle(self, channel: Channel) -> Shuffle:
        groups = [self._group(takers) for takers in channel.groups]
        return Shuffle(self._task.outboxes[channel.stage], HASHES, channel.number, self._carried(channel), groups)

    def _group(self, takers: Sequence[Taker]) -> Group:
        """Where it concerns none of the group, the event is not sent, but keeps their sessions alive."""
        plan, count, route = self._outlets.plan, self._task.partitions, takers[0][1].route
        expiring = [operator for operator, _ in takers if operator.expire is not None]
        gate = None if expiring and route.how != KEY else self._gate(takers)
        keep_alives = [self._outlets.keep_alives_of(operator) for operator in expiring] if gate else []
        group = Group(
            gate, routes.key_of(route, self._kind), routes.only_partition(plan, takers[0], count), keep_alives
        )
        if group.partitions is None and not routes.goes_by_key(route):
            return group._replace(partitions=routes.partitions_function(plan, takers[0], self._kind, count))
        return group

    def _gate(self, takers: Sequence[Taker]) -> Test | None:
        condition = condition_of(any_of(intake.gate for _, intake in takers)) if self._outlets.optimising else None
        return routes.gate_test(condition, self._kind) if condition else None

    def _carried(self, channel: Channel) -> list[bool] | None:
        """Attributes that nobody there reads stay behind."""
        read = channel.attributes
        if read is None or not self._outlets.optimising or read >= set(self._kind.attributes):
            return None
        carried = [True] * FIRST_ATTRIBUTE + [name in read for name in self._kind.attributes]
        while not carried[-1]:
            carried.pop()
        return carried
