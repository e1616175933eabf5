"""Generates all the code of one rule, and finds what the planner needs to know of it."""

from dataclasses import replace
from typing import Any

from rejoinder.expressions.code import Generated, Unit, tuple_of
from rejoinder.expressions.emitter import EVENT_FACTS
from rejoinder.expressions.gates import Gate, equality_in, never_fails, tests_of
from rejoinder.expressions.tree import conjuncts
from rejoinder.kernel.order import sortable
from rejoinder.kernel.packing import pack
from rejoinder.kernel.table import WAKE
from rejoinder.model.problems import Place
from rejoinder.model.types import EventType
from rejoinder.notations.rules.lowering.twins import Likeness
from rejoinder.notations.rules.operators.patterns import RuleCode, SchedulerNode, TimerNode
from rejoinder.notations.rules.operators.sessions import KEY, RULES
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.patterns import graph as g
from rejoinder.notations.rules.patterns.graph import Node, Pattern
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import PortWriter
from rejoinder.notations.rules.patterns.signals import firing_type
from rejoinder.notations.rules.patterns.step import StepWriter, Trigger
from rejoinder.notations.rules.patterns.timers import fixed_length, length_name
from rejoinder.notations.rules.patterns.watches import Mender
from rejoinder.planner.dispatch import Guard
from rejoinder.planner.operators import Wires, attribute_name


class RuleWriter:
    def __init__(self, name: str, top: Pattern, place: Place, tracing: bool) -> None:
        self.name, self.top, self.layout, self._tracing = name, top, Layout(top), tracing
        self.firings = {node: firing_type(name, node) for node in top.signals if node.key is not None}
        self.in_session = bool(top.correlation or any(top.all_nodes(g.TIMER)))
        waiting = [node for node in top.all_nodes() if top.correlation or not node.gated]
        taken = [kind for node in waiting for kinds in node.takes.values() for kind in kinds]
        self.watched = list(dict.fromkeys(node.object for node in waiting if node.object))
        triggers: list[Trigger] = [
            *(top.correlation.members if top.correlation else dict.fromkeys(taken)),
            *self.watched,
        ]
        triggers += top.all_nodes(g.TIMER, g.SCHEDULER)
        self.triggers: list[Trigger] = []
        self._on_events: list[Any] | None = []  # the code of its steps for events; None if one can respond
        self.code = self._write(triggers, Unit(place, f"rule {name}"))

    def _write(self, triggers: list[Trigger], unit: Unit) -> Generated:
        layout, names = self.layout, []
        unit.wire("store", lambda wires: wires.task.store)
        unit.wire("fail", lambda wires: wires.task.fail)
        unit.line(f"rule = {unit.named('own_name', self.name)}")
        unit.line(f"blank = [None] * {len(layout.slots)}")
        unit.name_positions("slots", {at: slot.name for at, slot in enumerate(layout.slots)})
        unit.name_positions("event", EVENT_FACTS)
        unit.name_positions("item", dict(enumerate(["step time", "step lane", "step offset", "step path"])))
        unit.name_positions("session", {WAKE: "wake time", KEY: "session key", RULES: "rules"})
        for trigger in triggers:
            writer = StepWriter(unit, layout, self.top, self.name, self.firings, self._tracing)
            if name := writer.write(trigger, self.in_session):
                self.triggers.append(trigger)
                names.append(name)
            if isinstance(trigger, EventType) and self._on_events is not None:  # these triggers come first
                self._on_events = None if writer.responds else unit.so_far()
        if layout.mergeable:
            ports = PortWriter(unit, layout, self.top, self.name, False)
            with unit.block("def holding(slots, now)"):
                unit.line("bits, own = 0, now")
                for precondition in (p for _, p in layout.preconditions if len(p.ports) > 1):
                    with unit.block(f"if {ports.test(precondition)[0]}"):
                        unit.line(f"bits |= {ports.bit(precondition)}")
                unit.line("return bits")
        return unit.finish(f"{tuple_of(names)}, {'holding' if layout.mergeable else None}")

    @property
    def likeness(self) -> Likeness | None:
        """None unless an event can do nothing but change slots, whose values never change in place."""
        top, layout = self.top, self.layout
        lengths = {layout.slot(node, "running") or 0: fixed_length(node) or 0 for node in top.all_nodes(g.TIMER)}
        if self._on_events is None or self._tracing or layout.mergeable or top.aggregates or 0 in lengths.values():
            return None
        if not lengths or top.own.kinds or any(top.all_nodes(g.JOIN, g.OBJECT, g.SCHEDULER, g.PATTERN)):
            return None
        tests = (test for node in top.all_nodes() for test in (node.when, *node.cases.values()))
        if not all(never_fails(part) and part.op != "object" for test in tests for part in test.walk()):
            return None
        return Likeness(pack((self._on_events, sorted(lengths))), lengths)

    def bind(self, wires: Wires, twins: Twins | None = None) -> RuleCode:
        """With `twins`, of which it is one, the code works on the state that they share."""
        generated = self.code
        if twins:
            lengths = {length_name(slot): length for slot, length in twins.shortest.items()}
            generated = generated.given(own_name=twins.number, **lengths)
        functions, holding = generated.bind(wires)
        layout, steps = self.layout, dict(zip(self.triggers, functions, strict=True))
        nodes = {node: step for node, step in steps.items() if isinstance(node, Node)}
        watching = [node for node in self.top.all_nodes(g.OBJECT) if self.top.correlation]
        code = RuleCode(
            self.name,
            sortable(self.name),
            {kind.name: step for kind, step in steps.items() if isinstance(kind, EventType)},
            {kind.name: steps[kind] for kind in self.watched if kind in steps},
            tuple(slot.merge for slot in layout.slots),
            tuple(TimerNode(layout.slot(n, "running") or 0, n.path, step) for n, step in nodes.items() if n.deadline),
            tuple(SchedulerNode(n.span, n.path, step) for n, step in nodes.items() if n.span),
            tuple((layout.slot(n, "watches") or 0, n.object.name) for n in watching if n.object),
        )
        return replace(code, holding=holding, mend=Mender(layout, watching) if layout.mergeable else None)

    @property
    def shape(self) -> list[object]:
        return [[slot.name, slot.layout] for slot in self.layout.slots]

    def attributes(self) -> dict[EventType, set[str]]:
        """What its code reads of each event type."""
        found: dict[EventType, set[str]] = {kind: set() for kind in self.triggers if isinstance(kind, EventType)}
        for node in self.top.all_nodes():
            paths = [
                *self.layout.fields[node.binder],
                *(p for e in node.expressions() for b, p in e.fields() if b is node.binder),
            ]
            for names in found.values():
                names |= {str(p[0]) for part in node.key or () for b, p in part.fields() if b is node.opener}
            for operand, kinds in node.takes.items():
                for kind in found.keys() & kinds:
                    found[kind] |= {str(path[-1]) for path in paths if not operand or path[0] == operand}
        for aggregate in (aggregate for pattern in self.top.family() for aggregate in pattern.aggregates):
            for kind in aggregate.takes:
                found[kind] |= {str(path[0]) for e in (aggregate.where, aggregate.value) for _, path in e.fields()}
        return {kind: names & kind.attributes.keys() for kind, names in found.items()}

    def guard(self, kind: EventType) -> Guard | None:
        """The values that an event must have to concern the rule where it has no state yet."""
        counted = any(kind in aggregate.takes for pattern in self.top.family() for aggregate in pattern.aggregates)
        opens = self.top.correlation and any(not node.gated for node in self.top.all_nodes(g.OBJECT))
        takers = [node for node in self.top.all_nodes() if any(kind in kinds for kinds in node.takes.values())]
        if counted or opens or self._tracing or any(node.kind == g.JOIN for node in takers):
            return None
        tests = [self._equality(node) for node in takers if not node.gated]
        names = {test and test[0] for test in tests}
        if None in names or len(names) > 1:
            return None
        values = dict.fromkeys(value for test in tests if test for value in test[1])
        return Guard(kind.position(names.pop() or "") if names else 0, tuple(values))

    def gate(self, kind: EventType) -> Gate | None:
        """What an event must pass to concern the rule, whatever its state."""
        if self._tracing or self.layout.mergeable or any(self.top.all_nodes(g.OBJECT, g.SCHEDULER)):
            return None
        counting = [a for pattern in self.top.family() for a in pattern.aggregates if kind in a.takes]
        takers = [node for node in self.top.all_nodes() if any(kind in kinds for kinds in node.takes.values())]
        wanted = self.layout.used | self.layout.lifting
        if any(node.kind != g.EVENT or node.ports["false"] in wanted for node in takers):
            return None
        return (*(tests_of(a.where, a.counted) for a in counting), *(tests_of(n.when, n.binder) for n in takers))

    def _equality(self, node: Node) -> tuple[str, list[object]] | None:
        if node.kind != g.EVENT or node.ports["false"] in self.layout.used | self.layout.lifting:
            return None
        for field, values in filter(None, map(equality_in, conjuncts(node.when))):
            if (name := attribute_name(field)) and field.value[0] is node.binder:
                return name, list(values)
        return None
