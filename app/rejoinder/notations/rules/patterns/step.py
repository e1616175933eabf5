"""Generates the function that takes a rule through one step, for one kind of trigger."""

from collections.abc import Iterator
from contextlib import contextmanager

from rejoinder.expressions.code import Unit
from rejoinder.expressions.emitter import event_reader
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import derived_id
from rejoinder.model.types import EventType
from rejoinder.notations.rules.nodes.kind import NodeKind, write_pass
from rejoinder.notations.rules.nodes.scheduler import Scheduler
from rejoinder.notations.rules.operators import counted
from rejoinder.notations.rules.operators.patterns import STAMP_BITS
from rejoinder.notations.rules.patterns.graph import Aggregate, Node, Pattern
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter, Trigger

_FEW_SLOTS = 6  # up to this many are quicker to spell out than to copy and compare as a list


class StepWriter:
    def __init__(self, unit: Unit, layout: Layout, top: Pattern, rule: str, tracing: bool) -> None:
        self._unit, self._layout, self._top = unit, layout, top
        self._ports = PortWriter(unit, layout, top, rule, tracing)

    @property
    def responds(self) -> bool:
        return self._ports.responds

    def write(self, trigger: Trigger, in_session: bool) -> str | None:
        """Gives the function's name; None if the trigger means nothing to the rule."""
        unit, name = self._unit, self._unit.name("on", trigger.path if isinstance(trigger, Node) else trigger.name)
        with unit.aside() as whole, unit.block(f"def {name}(item, event{', session' if in_session else ''})"):
            with unit.aside() as body, unit.block("try"):
                self._body(trigger)
            if body[1].strip() == "pass":
                return None
            self._prologue(trigger, in_session)
            unit.extend(body)
            with unit.block("except Exception as why"):
                unit.line("fail(item, rule, why, cause)")
            if in_session and self._layout.slots:
                with unit.block(f"if {self._holds_something()}"):
                    unit.line("session[3][rule] = slots")
                with unit.block("elif rule in session[3]"):
                    unit.line("del session[3][rule]")
        unit.extend(whole)
        return name

    def _no_slots(self) -> str:
        count = len(self._layout.slots)
        return f"[{', '.join(['None'] * count)}]" if count <= _FEW_SLOTS else "blank[:]"

    def _holds_something(self) -> str:
        tests = [f"slots[{at}] is not None" for at in range(len(self._layout.slots))]
        return " or ".join(tests) if len(tests) <= _FEW_SLOTS else "slots != blank"

    def _prologue(self, trigger: Trigger, in_session: bool) -> None:
        unit, ports = self._unit, self._ports
        is_tick = isinstance(trigger, Scheduler)
        unit.line("now = item[0]")
        unit.line(f"cause = {unit.use(derived_id)}(event[2], now)" if is_tick else "cause = event[2]")
        if self._layout.narrowed or self._layout.windows or self._layout.joins:
            unit.line(f"own = now - cause.lag if cause.__class__ is {unit.use(LateId)} else now")
        if self._layout.slots:
            unit.line(f"slots = {'session[3].get(rule) or ' if in_session else ''}{self._no_slots()}")
        if self._layout.ordered:
            unit.line(f"stamp = store.serial << {STAMP_BITS}")
        if unset := [*ports.fresh.values(), *ports.flags, *ports.resets.values()]:
            unit.line(" = ".join([*unset, "None"]))
        if ports.forcing:
            unit.line(f"forced = {ports.sessions}.fresh.get(rule, 0)")
        if ports.responds:
            unit.line("made = 0")
        if ports.repeating:
            unit.line("passes = []")

    def _body(self, trigger: Trigger) -> None:
        unit, ports, nodes = self._unit, self._ports, list(self._top.all_nodes(NodeKind))
        if isinstance(trigger, EventType):
            ports.forcing = self._layout.mergeable
            self._aggregate(trigger, at_end=False)
            for node in nodes:
                node.prepare(ports, trigger)
        listeners = [write for node in nodes if (write := node.listen(ports, trigger))]
        ports.put_off = [] if len(listeners) > 1 else None
        for write in listeners:
            write()
        for line in ports.put_off or ():
            unit.line(line)
        ports.put_off = None
        with self._each_pass(any(node.repeats for node in nodes)):
            write_pass(ports, self._top, None)
        if isinstance(trigger, EventType):
            self._aggregate(trigger, at_end=True)
        for signal, flag in ports.resets.items():
            with unit.block(f"if {flag}"):
                self._reset(signal)

    def _aggregate(self, kind: EventType, at_end: bool) -> None:
        unit, ports, read = self._unit, self._ports, event_reader("event", kind)
        for aggregate in (aggregate for aggregate in self._top.all_aggregates() if kind in aggregate.takes):
            if aggregate.excludes_current != at_end:
                continue
            emitter = ports.emitter(Held(), {aggregate.counted: read})
            with ports.if_heard(kind, aggregate.counted.event_type), unit.block(f"if {emitter.holds(aggregate.where)}"):
                unit.line(f"value = {emitter.value(aggregate.value)}")
                with unit.block("if value is not None" if aggregate.value.type.optional else "if True"):
                    self._add_to(aggregate)

    def _add_to(self, aggregate: Aggregate) -> None:
        unit, layout, at = self._unit, self._layout, self._layout.at(aggregate)
        add = unit.constant(aggregate.aggregator.add, "add_to", aggregate.binder.label)
        if aggregate not in layout.noted_with:
            unit.line(f"{at} = {add}({at}, now, store.serial, value, {'own' if aggregate.slides else None}, cause)")
            return
        unit.line(f"{at} = {add}({at}, now, store.serial, value)")
        if layout.noted_with[aggregate] is aggregate:
            ids = layout.at(aggregate, "ids")
            if layout.mergeable:
                unit.line(f"{ids} = {unit.use(counted.note_in_order)}({ids}, store.serial, cause)")
            else:
                unit.line(f"{ids} = {unit.use(counted.note)}({ids}, cause)")

    @contextmanager
    def _each_pass(self, repeats: bool) -> Iterator[None]:
        """Each further activation of one port triggers the later nodes on its own."""
        unit, ports = self._unit, self._ports
        if not repeats:
            yield
            return
        unit.line("done = 0")
        with unit.block("while True"):
            yield
            with unit.block("if done == len(passes)" if ports.repeating else "if 1"):
                unit.line("break")
            unit.line("further, done, forced = passes[done], done + 1, 0")
            unit.line(" = ".join([*ports.fresh.values(), "_", "None"]))
            for number, port in enumerate(ports.repeating):
                with unit.block(f"if further[0] == {number}"):
                    ports.activate_with(port, ["*further[1:]"])

    def _reset(self, signal: Node) -> None:
        family = list(signal.pattern.family())
        self._ports.note(signal, "reset")
        cleared = [at for at, slot in enumerate(self._layout.slots) if slot.cleared_by in family]
        for node in signal.pattern.all_nodes(NodeKind):
            node.reset(self._ports, cleared)
        if cleared:
            self._unit.line(" = ".join([*(f"slots[{at}]" for at in cleared), "None"]))
