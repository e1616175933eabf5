"""Generates the function that hands an event to all that take it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol
from zlib import crc32

from rejoinder.expressions.code import Unit, tuple_of
from rejoinder.expressions.emitter import Emitter, event_reader
from rejoinder.expressions.gates import any_of, condition_of
from rejoinder.expressions.tree import Expr
from rejoinder.kernel.context import Emitted, TaskContext
from rejoinder.kernel.late_ids import LateId, as_late, unmarked, with_mark
from rejoinder.kernel.order import Handler
from rejoinder.kernel.packing import partition_of
from rejoinder.model.types import FIRST_ATTRIBUTE, EventType
from rejoinder.planner.keep_alives import KeepAlives
from rejoinder.planner.operators import ALL, ANY, EACH, KEY, ONE, Operator, Route
from rejoinder.planner.plan import Channel, Destinations, Plan, Taker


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
                    key = self._key(route) if route.how == KEY else "None"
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
                self._for_partitions(groups[0][0], lambda at: unit.line(f"{boxes}[{at}].append(({head}))"))
            return
        unit.line("masks = {}")
        for bit, group in enumerate(groups):

            def mark(at: str, bit: int = bit) -> None:
                unit.line(f"at = {at}")
                unit.line(f"masks[at] = masks.get(at, 0) | {1 << bit}")

            with self._if_concerned(channel, group):
                self._for_partitions(group[0], mark)
        with unit.block("if masks"):
            unit.line(f"carried = {self._cut_down(channel)}")
            with unit.block("for at in masks"):
                unit.line(f"{boxes}[at].append(({self._order}, {channel.number}, carried, masks[at]))")

    def _gate(self, takers: Sequence[Taker]) -> str | None:
        if not self._outlets.optimising:
            return None
        condition = condition_of(any_of(intake.gate for _, intake in takers))
        return self._emitter([condition]).holds(condition) if condition else None

    def _emitter(self, exprs: Sequence[Expr]) -> Emitter:
        """Each binder in them stands for the event."""
        read = event_reader("event", self._kind)
        return Emitter(self._unit, {binder: read for expr in exprs for binder, _ in expr.fields()})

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
                unit.line(f"key = {self._key(route)}")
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

    def _for_partitions(self, taker: Taker, write: Callable[[str], None]) -> None:
        unit, count, route = self._unit, self._task.partitions, taker[1].route
        if count == 1:
            write("0")
        elif route.how == ONE:
            write(str(partition_of(self._plan.home(taker[0]), count)))
        elif route.how == ANY:
            write(f"{unit.use(crc32)}(event[2].encode()) % {count}")
        elif route.how == ALL:
            with unit.block(f"for partition in range({count})"):
                write("partition")
        elif route.null_to_all:
            owner = f"[{unit.use(partition_of)}({self._key(route)}, {count})]"
            with unit.block(f"for partition in range({count}) if event[{FIRST_ATTRIBUTE}] is None else {owner}"):
                write("partition")
        elif route.how == EACH:
            keys = f"[key for key in {self._key(route, bound=True)} or () if key is not None] or [None]"
            with unit.block(f"for partition in {{{unit.use(partition_of)}(key, {count}) for key in {keys}}}"):
                write("partition")
        elif route.attributes and [(part.type.kind, part.type.optional) for part in route.key] == [("string", False)]:
            write(f"{unit.use(crc32)}({self._key(route)}.encode()) % {count}")
        else:
            write(f"{unit.use(partition_of)}({self._key(route)}, {count})")

    def _key(self, route: Route, bound: bool = False) -> str:
        unit = self._unit
        source = self._emitter(route.key).key(route.key)
        if route.attributes and not bound:
            return source
        with unit.block("try"):
            unit.line(f"routed = {source}")
        with unit.block("except Exception"):
            unit.line("routed = None")  # the receiver meets the same fault, and reports it
        return "routed"
