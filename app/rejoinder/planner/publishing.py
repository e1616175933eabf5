"""Generates the function that hands an event to all that take it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from rejoinder.expressions.code import Unit, tuple_of
from rejoinder.expressions.gates import any_of, condition_of
from rejoinder.kernel.context import Emitted, TaskContext
from rejoinder.kernel.late_ids import LateId, as_late, unmarked, with_mark
from rejoinder.kernel.order import Handler
from rejoinder.model.types import FIRST_ATTRIBUTE, EventType
from rejoinder.planner.keep_alives import KeepAlives
from rejoinder.planner.operators import KEY, Operator
from rejoinder.planner.plan import Channel, Destinations, Plan, Taker
from rejoinder.planner.routes import RouteWriter


class Outlets(Protocol):
    plan: Plan
    task: TaskContext
    optimising: bool

    def keep_alives_of(self, operator: Operator) -> KeepAlives: ...


class PublisherWriter:
    """`entrance` asks for the shorter form that sense calls for an input."""

    def __init__(self, outlets: Outlets, kind: EventType, entrance: bool) -> None:
        self._outlets, self._plan, self._task = outlets, outlets.plan, outlets.task
        self._kind, self._entrance = kind, entrance
        self._unit = Unit()
        self._routes = RouteWriter(self._unit, self._plan, kind, self._task.partitions)
        self._order = 'time, lane, offset, b""' if entrance else "time, lane, offset, path"

    def write(self, delivery: Destinations, inline: Sequence[Handler]) -> Any:
        unit = self._unit
        parameters = "event" if self._entrance else "path, event, rule, provenance=()"
        with unit.block(f"def publish(time, lane, offset, {parameters})"):
            if delivery.sinks:
                respond, sinks = unit.constant(self._task.responses.append, "respond"), unit.constant(delivery.sinks)
                made = "None" if self._entrance else "rule, why"
                whole = "event" if self._entrance else f"event[:{FIRST_ATTRIBUTE + len(self._kind.attributes)}]"
                unit.line(f"sent = tuple({whole})")
                if not self._entrance:
                    unit.line("why = provenance")
                    with unit.block(f"if event[2].__class__ is {unit.use(LateId)}"):
                        unit.line(f"sent, why = {unit.use(unmarked)}(sent), {unit.use(with_mark)}(why)")
                unit.line(f"{respond}({unit.use(Emitted)}(({self._order}), sent, {sinks}, {made}))")
            if self._entrance and not self._kind.internal:  # a table's rows are never late
                with unit.block("if event[1] < time"):
                    unit.line(f"event = {unit.use(as_late)}(event, time)")
            if inline:
                with unit.block(f"if {self._gate(delivery.inline) or True}"):
                    unit.line(f"item = {self._order}")
                    for handler in inline:
                        self._call(unit.constant(handler, "stateless"))
            for channel in delivery.channels:
                if channel.circle:
                    push = unit.constant(self._task.stages[channel.stage[1]].push, "push")
                    route = channel.groups[0][0][1].route
                    key = self._routes.key(route) if route.how == KEY else "None"
                    unit.line(f"{push}(({self._order}, {channel.number}, event, {key}, rule))")
                else:
                    self._send(channel)
        return unit.finish("publish").bind()

    def _call(self, handler: str) -> None:
        unit = self._unit
        with unit.block("try"):
            unit.line(f"{handler}(item, event)")
        with unit.block("except Exception as why"):
            unit.line(f"{unit.constant(self._task.fail_in, 'fail_in')}({handler}, item, event, why)")

    def _send(self, channel: Channel) -> None:
        unit, groups, outboxes = self._unit, channel.groups, self._task.outboxes[channel.stage]
        head = f"{self._order}, {channel.number}, {self._cut_down(channel)}"
        boxes = unit.constant(outboxes, "outboxes")
        if len(groups) == 1:
            with self._if_concerned(channel, groups[0]):
                self._routes.for_each(groups[0][0], lambda at: unit.line(f"{boxes}[{at}].append(({head}))"))
            return
        unit.line("masks = {}")
        for bit, group in enumerate(groups):

            def mark(at: str, bit: int = bit) -> None:
                unit.line(f"at = {at}")
                unit.line(f"masks[at] = masks.get(at, 0) | {1 << bit}")

            with self._if_concerned(channel, group):
                self._routes.for_each(group[0], mark)
        with unit.block("if masks"):
            unit.line(f"carried = {self._cut_down(channel)}")
            with unit.block("for at in masks"):
                unit.line(f"{boxes}[at].append(({self._order}, {channel.number}, carried, masks[at]))")

    def _gate(self, takers: Sequence[Taker]) -> str | None:
        if not self._outlets.optimising:
            return None
        condition = condition_of(any_of(intake.gate for _, intake in takers))
        return self._routes.emitter([condition]).holds(condition) if condition else None

    @contextmanager
    def _if_concerned(self, channel: Channel, group: list[Taker]) -> Iterator[None]:
        """Where it concerns none of the group, the event is not sent, but keeps their sessions alive."""
        unit, route = self._unit, group[0][1].route
        expiring = [operator for operator, _ in group if operator.expire is not None]
        gate = None if expiring and route.how != KEY else self._gate(group)
        with unit.block(f"if {gate or True}"):
            yield
        if gate and expiring:
            with unit.block("else"):
                unit.line(f"key = {self._routes.key(route)}")
                for operator in expiring:
                    keep_alives = self._outlets.keep_alives_of(operator)
                    unit.line(f"span = {unit.constant(keep_alives.spans, 'spans')}.get(key)")
                    unit.line("if span and span[0] <= time <= span[1]: span[0] = time")
                    unit.line(f"else: {unit.constant(keep_alives, 'keep_alives')}.note(key, time)")

    def _cut_down(self, channel: Channel) -> str:
        """The event without the attributes that nobody there reads."""
        read = channel.attributes
        if read is None or not self._outlets.optimising or read >= set(self._kind.attributes):
            return "event"
        kept = [True] * FIRST_ATTRIBUTE + [name in read for name in self._kind.attributes]
        while not kept[-1]:
            kept.pop()
        return tuple_of([f"event[{at}]" if keep else "None" for at, keep in enumerate(kept)])
