"""Generates the function that takes a rule through one step, for one kind of trigger."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from rejoinder.expressions.code import Unit, tuple_of
from rejoinder.expressions.emitter import EVENT_FACTS, event_reader
from rejoinder.expressions.listing import index
from rejoinder.expressions.tree import Path
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import derived_id
from rejoinder.model.types import TIME, EventType
from rejoinder.notations.rules.operators.patterns import STAMP_BITS
from rejoinder.notations.rules.patterns import graph as g
from rejoinder.notations.rules.patterns import timers, watches
from rejoinder.notations.rules.patterns.graph import Node, Pattern
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter
from rejoinder.notations.rules.patterns.signals import SignalWriter
from rejoinder.sections.objects import BusinessObject
from rejoinder.sections.own_subtypes import is_own

Trigger = EventType | BusinessObject | Node  # an event, a change of an instance, or a timer or scheduler
_FEW_SLOTS = 6  # up to this many are quicker to spell out than to copy and compare as a list


class StepWriter:
    def __init__(
        self, unit: Unit, layout: Layout, top: Pattern, rule: str, firings: dict[Node, EventType], tracing: bool
    ) -> None:
        self._unit, self._layout, self._top = unit, layout, top
        self._ports = PortWriter(unit, layout, top, rule, tracing)
        self._signals = SignalWriter(self._ports, firings)
        self._passes: list[Node] = []  # the joins that can ask for a further pass

    @property
    def responds(self) -> bool:
        return self._signals.responds

    def write(self, trigger: Trigger, in_session: bool) -> str | None:
        """Gives the function's name; None if the trigger means nothing to the rule."""
        unit, name = self._unit, self._unit.name("on", trigger.path if isinstance(trigger, Node) else trigger.name)
        with unit.aside() as whole, unit.block(f"def {name}(item, event{', session' * in_session})"):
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
        is_tick = isinstance(trigger, Node) and trigger.kind == g.SCHEDULER
        unit.line("now = item[0]")
        unit.line(f"cause = {unit.use(derived_id)}(event[2], now)" if is_tick else "cause = event[2]")
        if self._layout.narrowed or self._layout.windows or self._layout.joins:
            unit.line(f"own = now - cause.lag if cause.__class__ is {unit.use(LateId)} else now")
        if self._layout.slots:
            unit.line("slots = " + "session[3].get(rule) or " * in_session + self._no_slots())
        if self._layout.ordered:
            unit.line(f"stamp = store.serial << {STAMP_BITS}")
        if unset := [*ports.fresh.values(), *ports.flags, *self._signals.resets.values()]:
            unit.line(" = ".join([*unset, "None"]))
        if ports.forcing:
            unit.line(f"forced = {unit.wire('sessions', lambda wires: wires.held['sessions'])}.fresh.get(rule, 0)")
        if self._signals.responds:
            unit.line("made = 0")
        if self._passes:
            unit.line("passes = []")

    def _body(self, trigger: Trigger) -> None:
        unit, ports = self._unit, self._ports
        if isinstance(trigger, EventType):
            ports.forcing = self._layout.mergeable
            self._remember(trigger)
            self._open(trigger)
        waiting = list(self._waiting(trigger))
        ports.put_off = [] if len(waiting) > 1 else None
        for write in waiting:
            write()
        for line in ports.put_off or ():
            unit.line(line)
        ports.put_off = None
        with self._each_pass(any(self._top.all_nodes(g.JOIN))):
            self._pass(self._top, None)
        for signal, flag in self._signals.resets.items():
            with unit.block(f"if {flag}"):
                self._reset(signal)

    def _remember(self, kind: EventType) -> None:
        unit, layout, read = self._unit, self._layout, event_reader("event", kind)
        for aggregate in (a for pattern in self._top.family() for a in pattern.aggregates if kind in a.takes):
            emitter, at = self._ports.emitter(Held(), {aggregate.counted: read}), layout.at(aggregate)
            with self._if_heard(kind, aggregate.counted.event_type), unit.block(f"if {emitter.holds(aggregate.where)}"):
                unit.line(f"value = {emitter.value(aggregate.value)}")
                with unit.block("if value is not None" if aggregate.value.type.optional else "if True"):
                    add = unit.constant(aggregate.aggregator.add, "add_to", aggregate.binder.label)
                    unit.line(f"{at} = {add}({at}, now, store.serial, value{', own' * aggregate.slides})")
        for node in self._top.all_nodes(g.JOIN):
            for number, operand in enumerate(node.takes):
                if kind in node.takes[operand]:
                    at, add = layout.at(node, "events"), unit.constant(layout.joins[node].add, "add_to", node.path)
                    fields = tuple_of([read(path[1:]) for path in layout.joined[node, operand]])
                    with self._if_heard(kind, node.named[operand]):
                        unit.line(f"{at} = {add}({at}, {number}, now, store.serial, {fields}, own)")

    def _heard(self, kind: EventType, *named: EventType | None) -> str:
        """Source that tells whether a part of the rule that reads one of these types hears the event."""
        passes = all(self._top.own.pass_by(each, kind) for each in named)
        return f"not {self._unit.use(is_own)}(item, rule)" if passes else "True"

    def _if_heard(self, kind: EventType, named: EventType | None) -> AbstractContextManager[None]:
        return self._unit.block(f"if {self._heard(kind, named)}")

    def _open(self, kind: EventType) -> None:
        nodes = [node for node in self._top.all_nodes(g.OBJECT) if self._top.correlation and not node.gated]
        if nodes:
            sessions = self._unit.wire("sessions", lambda wires: wires.held["sessions"])
            with self._unit.block(f"if {sessions}.opening or rule in {sessions}.newcomers"):
                for node in nodes:
                    with self._ports.listening(node) as held:
                        held.cause |= {node.opener: event_reader("event", kind)} if node.opener else {}
                        watches.write_look(self._ports, node, held)

    # Nodes that wait

    def _waiting(self, trigger: Trigger) -> Iterator[Callable[[], None]]:
        for node in self._top.all_nodes():
            takes = any(trigger in kinds for kinds in node.takes.values())
            if node is trigger:
                yield partial(timers.write_firing, self._ports, node) if node.deadline else partial(self._tick, node)
            elif node.gated and not self._top.correlation:
                continue
            elif node.object is trigger:
                yield partial(watches.write_update, self._ports, node)
            elif node.kind == g.JOIN and (takes or self._ports.forcing):
                yield partial(self._hear_join, node, trigger if takes and isinstance(trigger, EventType) else None)
            elif takes and isinstance(trigger, EventType):
                yield partial(self._hear, node, trigger)

    def _tick(self, node: Node) -> None:
        if self._top.correlation or not node.gated:
            with self._ports.listening(node) as held:
                self._ports.activate(node.ports["tick"], lambda _: "now", held)

    def _hear(self, node: Node, kind: EventType) -> None:
        unit, ports, own = self._unit, self._ports, event_reader("event", kind)
        with self._if_heard(kind, node.named[""]), ports.listening(node) as held:
            emitter = ports.emitter(held, {node.binder: own})
            if node.kind == g.EVENT:
                ports.decide(node, emitter, own, held)
                return
            unit.line("unmatched = True")
            for case, condition in node.cases.items():
                unit.line(f"outcome = {emitter.holds(condition)}")
                ports.note_condition(
                    node, condition, emitter, "outcome", case=unit.constant(case) if ports.tracing else "None"
                )
                with unit.block("if outcome"):
                    unit.line("unmatched = False")
                    ports.activate(node.ports[case], own, held)
            with unit.block("if unmatched"):
                ports.activate(node.ports["default"], own, held)

    def _hear_join(self, node: Node, kind: EventType | None) -> None:
        """`kind` is that of the event, if the join takes it."""
        tests = [self._heard(kind, *node.named.values())] if kind else []
        tests += ["rule in sessions.fresh"] * (self._ports.forcing and tests != ["True"])
        with self._unit.block(f"if {' or '.join(tests)}"), self._ports.listening(node) as held:
            self._combine(node, held)

    def _combine(self, node: Node, held: Held) -> None:
        unit, layout, ports, port = self._unit, self._layout, self._ports, node.ports["true"]

        def own(path: Path) -> str:
            if path == (TIME,):
                return "now"
            operand = str(path[0])
            words = (EVENT_FACTS[part] if isinstance(part, int) else part for part in path)
            at = index(layout.joined[node, operand].index(path), node.name, *words)
            return f"combination[{index(list(node.takes).index(operand), node.name, operand)}][{at}]"

        self._passes += [node] * (node not in self._passes)
        take = unit.constant(layout.joins[node].take, "combinations", node.path)
        with unit.block(f"for combination in {take}({layout.at(node, 'events')}, now, store.serial)"):
            emitter = ports.emitter(held, {node.binder: own})
            unit.line(f"outcome = {emitter.holds(node.when)}")
            ports.note_condition(node, node.when, emitter, "outcome")
            with unit.block(f"if outcome and {ports.variable(port)}"):
                unit.line(
                    f"passes.append({tuple_of([str(self._passes.index(node)), *ports.activation(port, own, held)])})"
                )
            with unit.block("elif outcome"):
                ports.activate(port, own, held)

    # Nodes that are triggered

    @contextmanager
    def _each_pass(self, repeats: bool) -> Iterator[None]:
        """Each further combination of a join triggers the later nodes on its own."""
        unit, ports = self._unit, self._ports
        if not repeats:
            yield
            return
        unit.line("done = 0")
        with unit.block("while True"):
            yield
            with unit.block("if done == len(passes)" if self._passes else "if 1"):
                unit.line("break")
            unit.line("further, done, forced = passes[done], done + 1, 0")
            unit.line(" = ".join([*ports.fresh.values(), "_", "None"]))
            for number, node in enumerate(self._passes):
                with unit.block(f"if further[0] == {number}"):
                    ports.activate_with(node.ports["true"], ["*further[1:]"])

    def _pass(self, pattern: Pattern, started: tuple[str, Held] | None) -> None:
        """`started` is the flag that says whether a sub-pattern was just triggered, and what its first nodes get."""
        unit, ports = self._unit, self._ports
        for node in pattern.nodes.values():
            inside = None
            if node.kind == g.TIMER:
                timers.write_stop_and_start(ports, node)
            elif node.kind not in (g.EVENT, g.CASES, g.SCHEDULER) and (
                ports.trigger(node.after) if node.after else started
            ):
                if node.inner:
                    inside = unit.name("started", node.path), Held({node.inner.gate: unit.name("gate", node.path)})
                    unit.line(f"{inside[0]} = False")
                with ports.triggered(node, node.after) if node.after else self._on_start(started) as held:
                    if inside:
                        self._start_inner(node, held, *inside)
                    else:
                        self._act(node, held)
            if node.inner:
                self._pass(node.inner, inside)

    @contextmanager
    def _on_start(self, started: tuple[str, Held] | None) -> Iterator[Held]:
        assert started
        with self._unit.block(f"if {started[0]}"):
            yield started[1]

    def _start_inner(self, node: Node, held: Held, flag: str, gate: Held) -> None:
        [(binder, variable)] = gate.groups.items()
        self._unit.line(f"{flag}, {variable} = True, {self._ports.gate(node, held).groups.get(binder)}")
        if node.arguments:
            values = map(self._ports.emitter(held).value, node.arguments.values())
            self._unit.line(f"{self._layout.at(node, 'inputs')} = {tuple_of(['now', self._ports.stamp(), *values])}")

    def _act(self, node: Node, held: Held) -> None:
        if node.kind == g.CHECK:
            assert node.after
            own = held.cause.get(node.after.cause, str)
            self._ports.decide(node, self._ports.emitter(held), own, held)
        elif node.kind == g.OBJECT:
            watches.write_look(self._ports, node, held)
        elif node.kind == g.JOIN:
            self._combine(node, held)
        else:
            self._signals.write(node, held)

    def _reset(self, signal: Node) -> None:
        unit, layout, family = self._unit, self._layout, list(signal.pattern.family())
        self._ports.note(signal, "reset")
        cleared = [at for at, slot in enumerate(layout.slots) if slot.cleared_by in family]
        for node in signal.pattern.all_nodes(g.OBJECT):
            if node.object and (watch := layout.slot(node, "watches")) in cleared:
                sessions = unit.wire("sessions", lambda wires: wires.held["sessions"])
                unit.line(f"{sessions}.watch(session, rule, slots, {watch}, {unit.constant(node.object.name)}, None)")
        if cleared:
            unit.line(" = ".join([*(f"slots[{at}]" for at in cleared), "None"]))
