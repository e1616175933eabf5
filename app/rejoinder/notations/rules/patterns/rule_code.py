"""Generates all the code of one rule, and finds what the planner needs to know of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from rejoinder.expressions.code import Generated, Unit, tuple_of
from rejoinder.expressions.emitter import EVENT_FACTS
from rejoinder.expressions.gates import Gate, equality_in, never_fails, tests_of
from rejoinder.expressions.tree import Binder, Expr, Path, conjuncts
from rejoinder.kernel.order import sortable
from rejoinder.kernel.packing import pack
from rejoinder.kernel.table import WAKE
from rejoinder.model.problems import Place
from rejoinder.model.types import EventType
from rejoinder.notations.rules.lowering.twins import Fingerprint
from rejoinder.notations.rules.nodes.event_condition import EventCondition
from rejoinder.notations.rules.nodes.kind import lay_out
from rejoinder.notations.rules.nodes.object_condition import Mender, ObjectCondition
from rejoinder.notations.rules.nodes.scheduler import Scheduler
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.nodes.timer import Timer, length_name
from rejoinder.notations.rules.operators.patterns import RuleCode, SchedulerNode, Slots, Step, TimerNode
from rejoinder.notations.rules.operators.pausing import prefer_running
from rejoinder.notations.rules.operators.sessions import KEY, RULES
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.patterns.graph import Aggregate, Node, Pattern
from rejoinder.notations.rules.patterns.ports import PortWriter, Trigger
from rejoinder.notations.rules.patterns.step import StepWriter
from rejoinder.planner.dispatch import Guard
from rejoinder.planner.operators import Wires, attribute_name

N = TypeVar("N", Timer, Scheduler)
F = TypeVar("F")


class RuleWriter:
    def __init__(self, name: str, top: Pattern, place: Place, tracing: bool, optimising: bool) -> None:
        self.name, self.top, self.layout = name, top, lay_out(top, optimising)
        self._tracing, self.optimising = tracing, optimising
        self._plain = tracing or not optimising  # it then has no twins, guards or gates
        self.firings = {node: node.firing for node in top.own_nodes(Signal) if node.firing}
        self.in_session = bool(top.correlation or any(top.all_nodes(Timer)))
        taken = [kind for node in top.all_nodes() if node.can_listen for kinds in node.takes.values() for kind in kinds]
        self.watched = list(dict.fromkeys(node.object for node in top.all_nodes(ObjectCondition) if node.can_listen))
        triggers: list[Trigger] = [*(top.correlation.members if top.correlation else dict.fromkeys(taken))]
        triggers += [*self.watched, *top.all_nodes(Timer), *top.all_nodes(Scheduler)]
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
            writer = StepWriter(unit, layout, self.top, self.name, self._tracing)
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
    def fingerprint(self) -> Fingerprint | None:
        """None unless an event can do nothing but change slots, whose values never change in place."""
        top, layout = self.top, self.layout
        lengths = {layout.slot(node, "running") or 0: node.fixed_length or 0 for node in top.all_nodes(Timer)}
        if self._on_events is None or self._plain or layout.mergeable or top.aggregates or 0 in lengths.values():
            return None
        if not lengths or top.own.kinds or any(node.calendar for node in top.all_nodes()) or not self._only_tests():
            return None
        return Fingerprint(pack((self._on_events, sorted(lengths))), lengths)

    def _only_tests(self) -> bool:
        """The conditions of a signal's steps do not count, since no event leads to them."""
        nodes = list(self.top.all_nodes())
        tests = (test for node in nodes if not node.ends_pattern for test, _ in node.conditions)
        safe = all(never_fails(part) and part.op != "object" for test in tests for part in test.walk())
        return safe and all(node.only_tests for node in nodes)

    def bind(self, wires: Wires, twins: Twins | None = None) -> RuleCode:
        """With `twins`, of which it is one, the code works on the state that they share."""
        generated = self.code
        if twins:
            lengths = {length_name(slot): length for slot, length in twins.shortest.items()}
            generated = generated.given(own_name=twins.number, **lengths)
        functions, holding = generated.bind(wires)
        layout, steps = self.layout, dict(zip(self.triggers, functions, strict=True))
        watching = [node for node in self.top.all_nodes(ObjectCondition) if self.top.correlation]
        code = RuleCode(
            self.name,
            sortable(self.name),
            {kind.name: step for kind, step in steps.items() if isinstance(kind, EventType)},
            {kind.name: steps[kind] for kind in self.watched if kind in steps},
            tuple(slot.merge for slot in layout.slots),
            self._timers(steps),
            tuple(SchedulerNode(n.beat, n.path, step) for n, step in self._steps_of(Scheduler, steps)),
            self.watches,
        )
        return replace(code, holding=holding, mend=self._mender(watching) if layout.mergeable else None)

    @property
    def watches(self) -> tuple[tuple[int, str], ...]:
        """The slot and the business object of each object condition that waits in a session."""
        watching = self.top.all_nodes(ObjectCondition) if self.top.correlation else ()
        return tuple((self.layout.slot(node, "watches") or 0, node.object.name) for node in watching)

    def _mender(self, watching: list[ObjectCondition]) -> Callable[[Slots], None]:
        layout, pausing = self.layout, [node for node in self.top.all_nodes(Timer) if node.switches]
        pairs = [(layout.slot(node, "running") or 0, layout.slot(node, "paused") or 0) for node in pausing]
        mend_watches = Mender(layout, watching)

        def mend(slots: Slots) -> None:
            mend_watches(slots)
            for running, paused in pairs:
                prefer_running(slots, running, paused)

        return mend

    def _timers(self, steps: Mapping[Trigger, Step]) -> tuple[TimerNode, ...]:
        rank = sortable(self.name)
        return tuple(
            TimerNode(self.layout.slot(node, "running") or 0, rank + sortable(node.path), node.path, step)
            for node, step in self._steps_of(Timer, steps)
        )

    def _steps_of(self, kind: type[N], steps: Mapping[Trigger, F]) -> list[tuple[N, F]]:
        return [(node, steps[node]) for node in self.top.all_nodes(kind) if node in steps]

    def attributes(self) -> dict[EventType, set[str]]:
        """What its code reads of each event type."""
        found: dict[EventType, set[str]] = {kind: set() for kind in self.triggers if isinstance(kind, EventType)}
        for node in self.top.all_nodes():
            paths = [*self.layout.fields[node.binder], *_paths_of(node.binder, node.expressions())]
            for operand, kinds in node.takes.items():
                for kind in found.keys() & kinds:
                    found[kind] |= {str(path[-1]) for path in paths if not operand or path[0] == operand}
        for aggregate in self.top.all_aggregates():
            for kind in aggregate.takes:
                found[kind] |= {str(path[0]) for e in (aggregate.where, aggregate.value) for _, path in e.fields()}
        return {kind: (names | self._read_of_opener()) & kind.attributes.keys() for kind, names in found.items()}

    def _read_of_opener(self) -> set[str]:
        nodes = self.top.all_nodes(ObjectCondition)
        return {str(path[0]) for node in nodes for path in _paths_of(node.opener, node.instance or ())}

    def _takers(self, kind: EventType) -> list[Node]:
        return [node for node in self.top.all_nodes() if any(kind in kinds for kinds in node.takes.values())]

    def _counting(self, kind: EventType) -> list[Aggregate]:
        return [aggregate for aggregate in self.top.all_aggregates() if kind in aggregate.takes]

    def guard(self, kind: EventType) -> Guard | None:
        """The values that an event must have to concern the rule where it has no state yet."""
        opens = self.top.correlation and any(not node.gated for node in self.top.all_nodes(ObjectCondition))
        takers = self._takers(kind)
        if self._counting(kind) or opens or self._plain or not all(node.only_tests for node in takers):
            return None
        return _guard_of(kind, [self._equality(node) for node in takers if not node.gated])

    def gate(self, kind: EventType) -> Gate | None:
        """What an event must pass to concern the rule, whatever its state."""
        looks_by_itself = any(self.top.all_nodes(ObjectCondition)) or any(self.top.all_nodes(Scheduler))
        takers = self._takers(kind)
        if self._plain or self.layout.mergeable or looks_by_itself or not all(map(self._only_filters, takers)):
            return None
        counting = (tests_of(aggregate.where, aggregate.counted) for aggregate in self._counting(kind))
        return *counting, *(tests_of(node.when, node.binder) for node in takers)

    def _only_filters(self, node: Node) -> bool:
        return isinstance(node, EventCondition) and not self.layout.is_wanted(node.ports["false"])

    def _equality(self, node: Node) -> tuple[str, list[object]] | None:
        for field, values in filter(None, map(equality_in, conjuncts(node.when))) if self._only_filters(node) else ():
            if (name := attribute_name(field)) and field.value[0] is node.binder:
                return name, list(values)
        return None


def _paths_of(binder: Binder | None, exprs: Iterable[Expr]) -> list[Path]:
    return [path for expr in exprs for read, path in expr.fields() if read is binder]


def _guard_of(kind: EventType, tests: list[tuple[str, list[object]] | None]) -> Guard | None:
    names = {test and test[0] for test in tests}
    if None in names or len(names) > 1:
        return None
    values = dict.fromkeys(value for test in tests if test for value in test[1])
    return Guard(kind.position(names.pop() or "") if names else 0, tuple(values))


class WrittenRules(dict[str, RuleWriter]):
    """The YAML rules that are enabled, by name."""


class SwitchedOff(dict[str, Pattern]):
    """The patterns of the others."""
