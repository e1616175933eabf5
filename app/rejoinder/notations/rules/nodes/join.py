"""A join: `{events: {a: Login, b: Login}, within: 1h, when: a.city != b.city}`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.emitter import EVENT_FACTS, event_reader
from rejoinder.expressions.listing import index
from rejoinder.expressions.scope import Qualifier, Scope
from rejoinder.expressions.tree import Binder, Path
from rejoinder.model.calendars.lengths import Span
from rejoinder.model.problems import Mistake
from rejoinder.model.reading import Text
from rejoinder.model.types import TIME, EventType
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.operators.joins import EventJoin
from rejoinder.notations.rules.patterns.aggregates import warn_of_long_span
from rejoinder.notations.rules.patterns.graph import TIMED
from rejoinder.notations.rules.patterns.join_ways import JoinWays
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter, Trigger
from rejoinder.notations.rules.patterns.scopes import NEEDS_SESSION, Checking
from rejoinder.notations.rules.patterns.spans import read_span


class JoinDeclaration(NodeDeclaration):
    events: dict[Text, Text]
    """A name and a type for each event of a combination."""
    when: Text | None = None
    """The condition that a combination must meet."""


@dataclass(eq=False, repr=False)
class JoinNode(NodeKind[JoinDeclaration]):
    kind, key, declaration = "join", "events", JoinDeclaration
    port_names = ("true",)
    waits = takes_events = has_own_within = repeats = True

    span: Span | None = None

    def check(self, checking: Checking, scope: Scope) -> None:
        declared, correlation = self.declared, self.pattern.correlation
        if not correlation:
            raise Mistake("a join needs a session", declared.given["events"], NEEDS_SESSION)
        if len(declared.events) < 2:
            raise Mistake("a join needs at least two events", declared.given["events"])
        self.binder.fields |= TIMED
        for operand, written in declared.events.items():
            kind = checking.take(self, operand.text, written)
            self.binder.fields |= {(operand.text, *path): t for path, t in Binder.of_event(kind).fields.items()}
        with checking.problems.part():
            if declared.within is not None:
                self.span = read_span(declared.within, checking.scope, "within", self.calendar)
                warn_of_long_span(self.pattern, self.span, declared.within.place, scope)
            elif not correlation.lifetime.complete:
                hint = f"add `within`, or give {correlation.name} a `complete`"
                raise Mistake("nothing bounds the events that this join keeps", declared.given["events"], hint)
        operands = {operand: Qualifier(self.binder, True, (operand,)) for operand in self.takes}
        nodes = {**scope.nodes, self.name: Qualifier(self.binder, True), **operands}
        checking.when(self, declared.when, replace(scope, nodes=nodes))

    @property
    def subject(self) -> str:
        return ", ".join(sorted(f"{name}: {kind}" for name, kind in self.declared.events.items()))

    def add_slots(self, layout: Layout) -> None:
        read = [*layout.fields[self.binder], *(path for binder, path in self.when.fields() if binder is self.binder)]
        for operand in self.takes:
            layout.joined[self, operand] = [path for path in dict.fromkeys(read) if path[0] == operand]
        ways = JoinWays(self.when, self.binder, {operand: layout.joined[self, operand] for operand in self.takes})
        join = layout.joins[self] = EventJoin(ways.all(), self.span, layout.mergeable)
        layout.add(self, "events", join.merge, self.pattern, [layout.joined[self, operand] for operand in self.takes])

    def prepare(self, ports: PortWriter, kind: EventType) -> None:
        unit, layout, read = ports.unit, ports.layout, event_reader("event", kind)
        for number, operand in enumerate(self.takes):
            if kind in self.takes[operand]:
                at, add = layout.at(self, "events"), unit.constant(layout.joins[self].add, "add_to", self.path)
                fields = tuple_of([read(path[1:]) for path in layout.joined[self, operand]])
                with ports.if_heard(kind, self.named[operand]):
                    unit.line(f"{at} = {add}({at}, {number}, now, store.serial, {fields}, own)")

    def listen(self, ports: PortWriter, trigger: Trigger) -> Callable[[], None] | None:
        kind = trigger if isinstance(trigger, EventType) and self.hears(trigger) else None
        return partial(self._hear, ports, kind) if kind or ports.forcing else None

    def _hear(self, ports: PortWriter, kind: EventType | None) -> None:
        """`kind` is that of the event, if the join takes it. A merge of sessions brings new combinations too."""
        tests = [ports.heard(kind, *self.named.values())] if kind else []
        if ports.forcing and tests != ["True"]:
            tests.append("rule in sessions.fresh")
        with ports.unit.block(f"if {' or '.join(tests)}"), ports.listening(self) as held:
            self.act(ports, held)

    def act(self, ports: PortWriter, held: Held) -> None:
        unit, layout, port = ports.unit, ports.layout, self.ports["true"]

        def own(path: Path) -> str:
            if path == (TIME,):
                return "now"
            operand = str(path[0])
            words = (EVENT_FACTS[part] if isinstance(part, int) else part for part in path)
            at = index(layout.joined[self, operand].index(path), self.name, *words)
            return f"combination[{index(list(self.takes).index(operand), self.name, operand)}][{at}]"

        if port not in ports.repeating:
            ports.repeating.append(port)
        take = unit.constant(layout.joins[self].take, "combinations", self.path)
        every = ", every=True" * ports.tracing  # `explain` says why each one failed
        emitter = ports.emitter(held, {self.binder: own})
        unit.line(f"fits = lambda combination: {emitter.holds(self.when)}")
        with unit.block(f"for combination in {take}({layout.at(self, 'events')}, now, store.serial, fits{every})"):
            unit.line(f"outcome = {emitter.holds(self.when)}")
            ports.note_condition(self, self.when, emitter, "outcome")
            with unit.block(f"if outcome and {ports.variable(port)}"):
                further = [str(ports.repeating.index(port)), *ports.activation(port, own, held)]
                unit.line(f"passes.append({tuple_of(further)})")
            with unit.block("elif outcome"):
                ports.activate(port, own, held)
