"""Generates the code that tests preconditions and activates ports."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field

from rejoinder.expressions.code import Unit, tuple_of
from rejoinder.expressions.emitter import EVENT_FACTS, Emitter, Reader
from rejoinder.expressions.listing import index
from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.kernel.packing import as_key
from rejoinder.model import values
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.calendars.lengths import Span
from rejoinder.model.times import format_duration
from rejoinder.model.types import EventType
from rejoinder.notations.rules.operators import counted
from rejoinder.notations.rules.operators.patterns import last_activated, last_bound, last_serial
from rejoinder.notations.rules.patterns.collected import RuleEmitter
from rejoinder.notations.rules.patterns.evidence import IDS, counted_by
from rejoinder.notations.rules.patterns.graph import COUNTED, Aggregate, Formula, Node, Pattern, Port, Precondition
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.sections.own_subtypes import is_own

Trigger = EventType | BusinessObject | Node  # an event, a change of an instance, or a timer or scheduler


@dataclass
class Held:
    """The bindings of a precondition that holds, as source."""

    groups: dict[Binder, str] = field(default_factory=dict)
    cause: dict[Binder, Reader] = field(default_factory=dict)


class PortWriter:
    """Writes into one function, in which a port that was activated in the current pass has a variable that says so."""

    def __init__(self, unit: Unit, layout: Layout, top: Pattern, rule: str, tracing: bool) -> None:
        self.unit, self.layout, self.top, self.rule, self.tracing = unit, layout, top, rule, tracing
        self.fresh: dict[Port, str] = {}
        self.flags: list[str] = []  # further variables that begin as None
        self.resets: dict[Node, str] = {}  # the flag of each signal that resets
        self.repeating: list[Port] = []  # those that can ask for a further pass
        self.responds = False
        self.put_off: list[str] | None = None  # writes to slots that must wait until all waiting nodes have looked
        self.forcing = False  # whether a merge can have come before this step
        self._aggregates = {aggregate.binder: aggregate for aggregate in top.all_aggregates()}
        self._state: dict[Binder, Reader] = {}
        for pattern in top.family():
            for aggregate in pattern.aggregates:
                self._state[aggregate.binder] = self._result_of(aggregate)
            if pattern.node and pattern.inputs.fields:
                self._state[pattern.inputs] = self._inputs_of(pattern.node, list(pattern.inputs.fields))

    def _result_of(self, aggregate: Aggregate) -> Reader:
        def read(path: Path) -> str:
            """Each field is the aggregator's method of that name."""
            if path == (IDS,) and (noting := self.layout.noted_with.get(aggregate)):
                return f"{self.unit.use(counted.ids)}({self.layout.at(noting, 'ids')}, {self.layout.mergeable})"
            name = str(path[0])
            method = self.unit.constant(getattr(aggregate.aggregator, name), name, aggregate.binder.label)
            return f"{method}({self.layout.at(aggregate)}, now{', own' if aggregate.slides else ''})"

        return read

    def _inputs_of(self, node: Node, paths: list[Path]) -> Reader:
        at = self.layout.at(node, "inputs")
        return lambda path: f"({at} and {at}[{index(2 + paths.index(path), node.path, *path)}])"

    def emitter(self, held: Held, own: Mapping[Binder, Reader] | None = None) -> Emitter:
        groups = {binder: self.group_reader(binder, source) for binder, source in held.groups.items()}
        return RuleEmitter(self.unit, {**self._state, **groups, **held.cause, **(own or {})}, self._aggregates)

    def counted(self, evidence: Sequence[Expr], emitter: Emitter) -> list[str]:
        """Source that gives the ids of each."""
        sources = ((ids.op == "field", emitter.value(ids)) for ids in evidence)
        return [ids if is_safe else f"{self.unit.use(counted.if_possible)}(lambda: {ids})" for is_safe, ids in sources]

    def group_reader(self, binder: Binder, group: str) -> Reader:
        return lambda path: f"({group} and {group}[{self._in_group(binder, path)}])"

    def _in_group(self, binder: Binder, path: Path) -> str:
        words = (EVENT_FACTS.get(part, "causes") if isinstance(part, int) else part for part in path)
        return index(self.layout.fields[binder].index(path), "kept", *words)

    def _in_activation(self, port: Port, binder: Binder) -> str:
        return index(2 + self.layout.carried[port].index(binder), binder.label, "in", port.node.name)

    def group_of(self, binder: Binder, own: Reader) -> str:
        return tuple_of([own(path) for path in self.layout.fields[binder]])

    @property
    def sessions(self) -> str:
        return self.unit.wire("sessions", lambda wires: wires.held["sessions"])

    def flag(self, hint: str) -> str:
        self.flags.append(self.unit.name(hint))
        return self.flags[-1]

    def heard(self, kind: EventType, *named: EventType | None) -> str:
        """Source that tells whether a part of the rule that reads one of these types hears the event."""
        passes = all(self.top.own.pass_by(each, kind) for each in named)
        return f"not {self.unit.use(is_own)}(item, rule)" if passes else "True"

    def if_heard(self, kind: EventType, named: EventType | None) -> AbstractContextManager[None]:
        return self.unit.block(f"if {self.heard(kind, named)}")

    # Activations

    def stamp(self) -> str:
        return "(stamp := stamp + 1)" if self.layout.ordered else "0"

    def activation(self, port: Port, own: Reader, held: Held) -> list[str]:
        binder = port.node.binder
        carried = self.layout.carried[port]

        def read(path: Path) -> str:
            if path == (COUNTED,):
                return tuple_of(self.counted(counted_by(port.node, self.top), self.emitter(held, {binder: own})))
            return own(path)

        return [self.group_of(b, read) if b is binder else held.groups.get(b, "None") for b in carried]

    def activate(self, port: Port, own: Reader, held: Held) -> None:
        self.activate_with(port, self.activation(port, own, held))

    def activate_with(self, port: Port, groups: list[str]) -> None:
        self.note(port.node, "activated", port=self.unit.constant(port.name) if self.tracing else "")
        if not self.layout.is_wanted(port):
            return
        name = self.variable(port)
        self.unit.line(f"{name} = {tuple_of(['own' if self.layout.narrowed else 'now', self.stamp(), *groups])}")
        for purpose, value in (("", name), ("lifts", "store.serial")):
            if self.layout.slot(port, purpose) is not None:
                self.write(f"{self.layout.at(port, purpose)} = {value}", name)

    def variable(self, port: Port) -> str:
        if port not in self.fresh:
            self.fresh[port] = self.unit.name("fresh", port.node.path, port.name)
        return self.fresh[port]

    def write(self, assignment: str, flag: str) -> None:
        if self.put_off is None:
            self.unit.line(assignment)
        elif (line := f"if {flag}: {assignment}") not in self.put_off:
            self.put_off.append(line)

    def decide(self, node: Node, emitter: Emitter, own: Reader, held: Held, result: str = "") -> None:
        """Activates `true` or `false` by the node's condition, or by a `result` that is worked out already."""
        unit, both = self.unit, self.layout.is_wanted(node.ports["false"])
        if not result and (both or self.tracing):
            unit.line(f"{(result := unit.name('result'))} = {emitter.value(node.when)}")
            self.note_condition(node, node.when, emitter, result)
        with unit.block(f"if {result or emitter.holds(node.when)}"):
            self.activate(node.ports["true"], own, held)
        if both or self.tracing:
            with unit.block(f"if {result} is False" if result != "True" else "if False"):
                self.activate(node.ports["false"], own, held)

    # Preconditions

    def trigger(self, precondition: Precondition) -> str | None:
        """What tells that it may have come to hold in this pass; None if it cannot have."""
        signs = [self.fresh[port] for port in precondition.ports if port in self.fresh]
        if self.forcing and len(precondition.ports) > 1:
            signs.append(f"forced & {self.bit(precondition)}")
        return " or ".join(signs) or None

    def bit(self, precondition: Precondition) -> int:
        return 1 << [other for _, other in self.layout.preconditions].index(precondition)

    @contextmanager
    def triggered(self, node: Node, precondition: Precondition) -> Iterator[Held]:
        [port, *others] = precondition.ports
        with self.unit.about(f"node {node.path}"), self.unit.block(f"if {self.trigger(precondition)}"):
            if others or port.node.withdraws or not isinstance(precondition.formula, Port):
                with self.holding(node, precondition) as held:
                    yield held
            else:
                yield self._bindings(precondition, {port: self.fresh[port]})

    @contextmanager
    def holding(self, node: Node, precondition: Precondition) -> Iterator[Held]:
        test, active = self.test(precondition, node.hears_new_events)
        with self.unit.block(f"if {test}"):
            yield self._bindings(precondition, active)
        if self.tracing:
            with self.unit.block("else"):
                names = self.unit.constant([f"{port.node.name}.{port.name}" for port in active])
                flags = ", ".join(f"{name} is not None" for name in active.values())
                self.note(node, "precondition does not hold", ports=f"dict(zip({names}, [{flags}]))")

    @contextmanager
    def listening(self, node: Node) -> Iterator[Held]:
        """For a node that waits: its own precondition, and those of the sub-patterns around it."""
        about = self.unit.about(f"node {node.path}")
        if not (outer := node.pattern.node):
            with about, self.holding(node, node.after) if node.after else nullcontext(Held()) as held:
                yield held
            return
        with (
            about,
            self.listening(outer) as around,
            self.holding(node, node.after) if node.after else nullcontext(self.gate(outer, around)) as held,
        ):
            yield held

    def gate(self, outer: Node, around: Held) -> Held:
        """What the first nodes of a sub-pattern get."""
        assert outer.inner
        through = [around.groups.get(binder, "None") for binder in self.layout.through[outer.inner]]
        return Held({outer.inner.gate: tuple_of(through)} if through else {})

    def test(self, precondition: Precondition, follows: bool = False) -> tuple[str, dict[Port, str]]:
        """Its test, and the variables of the activations that count. `follows` is for an event that must come after
        them, as a late one may not have."""
        unit = self.unit
        active = {port: unit.name("active", port.node.path, port.name) for port in precondition.ports}
        for port, name in active.items():
            unit.line(
                f"{name} = {self.layout.at(port) if self.layout.slot(port) is not None else self.fresh.get(port)}"
            )
            if precondition.within is not None:
                then = f"{name}[{index(0, 'activated at')}]"
                with unit.block(f"if {name} and not {self._is_recent(then, precondition.within, follows)}"):
                    unit.line(f"{name} = None")

        def true(formula: Formula) -> str:
            if isinstance(formula, Port):
                return f"({active[formula]} is not None)"
            word, parts = formula[0], [true(part) for part in formula[1]]
            if word == "one":
                return f"({' + '.join(parts)} == 1)"
            return f"({(' or ' if word == 'any' else ' and ').join(parts)})"

        tests = [true(precondition.formula)]
        for port in precondition.unless:
            last = f"{unit.use(last_serial)}({', '.join(active.values())})"
            tests.append(f"({self.layout.at(port, 'lifts')} or 0) <= {last}")
        return " and ".join(tests), active

    def _is_recent(self, then: str, span: Span, follows: bool) -> str:
        if isinstance(span, int):
            within = self.unit.constant(span, "within", format_duration(span))
            return f"{'0' if follows else f'-{within}'} <= own - {then} <= {within}"
        within = self.unit.constant(span, "within", str(span))
        return f"({then} <= own{'' if follows else f' + {within}'} and own <= {then} + {within})"

    def _bindings(self, precondition: Precondition, active: dict[Port, str]) -> Held:
        unit, carried, held = self.unit, self.layout.carried, Held()
        for binder in self.layout.wanted[precondition]:
            places = [
                (name, self._in_activation(port, binder)) for port, name in active.items() if binder in carried[port]
            ]
            if len(places) > 1:
                source = f"{unit.use(last_bound)}({', '.join(f'({name}, {at})' for name, at in places)})"
            else:
                source = "".join(
                    f"{name} and {name}[{at}]" if len(active) > 1 else f"{name}[{at}]" for name, at in places
                )
            held.groups[binder] = unit.name("bound", binder.label)
            unit.line(f"{held.groups[binder]} = {source or None}")

        def own_reader(port: Port) -> Reader:
            own = port.node.binder

            def read(path: Path) -> str:
                if path not in own.fields:
                    return "None"
                return f"{active[port]}[{self._in_activation(port, own)}][{self._in_group(own, path)}]"

            return read

        cause = precondition.cause
        if len(active) == 1:
            held.cause[cause] = own_reader(precondition.ports[0])
        elif self.layout.fields[cause]:
            last, group = unit.name("last"), unit.name("cause")
            unit.line(f"{last} = {unit.use(last_activated)}({', '.join(active.values())})")
            options = [f"{self.group_of(cause, own_reader(port))} if {last} == {at}" for at, port in enumerate(active)]
            unit.line(f"{group} = {' else '.join(options)} else None")
            held.cause[cause] = self.group_reader(cause, group)
        return held

    # Tracing

    def note(self, node: Node, what: str, **details: str) -> None:
        if self.tracing:
            shown = ", ".join(f"{name!r}: {source}" for name, source in details.items())
            key = f"{self.unit.use(as_key)}(session[2])" if self.top.correlation else "None"
            names = self.unit.constant(self.rule), self.unit.constant(node.path)
            self.unit.wire("task", lambda wires: wires.task)
            self.unit.line(f"task.trace and task.trace(item, {names[0]}, {key}, {names[1]}, {what!r}, {{{shown}}})")

    def note_condition(self, node: Node, condition: Expr, emitter: Emitter, result: str, **details: str) -> None:
        if self.tracing:
            reads = {
                p.text: p for p in condition.walk() if p.text and p.op in ("field", "object") and not _has_local(p)
            }
            reads |= node.settings
            write, constant = self.unit.use(values.write), self.unit.constant
            shown = ", ".join(
                f"{constant(t)}: {write}({constant(p.type)}, {emitter.value(p)})" for t, p in reads.items()
            )
            self.note(node, "condition", result=result, values=f"{{{shown}}}", **details)


def _has_local(expr: Expr) -> bool:
    return any(part.op == "local" for part in expr.walk())
