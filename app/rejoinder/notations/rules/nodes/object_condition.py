"""An object condition: `{object: Cpu, key: {host: =host}, when: value > 90}`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.emitter import event_reader
from rejoinder.expressions.listing import index
from rejoinder.expressions.scope import Qualifier, Scope
from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.kernel.packing import pack
from rejoinder.kernel.values import Rows
from rejoinder.model.business_objects import BusinessObject, instance_of
from rejoinder.model.problems import Mistake
from rejoinder.model.reading import Flag, Text, Value
from rejoinder.model.types import STRING, TIME, EventType
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.operators.patterns import Slots, keep_older, later
from rejoinder.notations.rules.patterns.graph import CAUSES, TIMED
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter, Trigger
from rejoinder.notations.rules.patterns.scopes import Checking, looking_at_itself
from rejoinder.notations.rules.patterns.structure import united
from rejoinder.notations.rules.steps import read_key


class ObjectConditionDeclaration(NodeDeclaration):
    object: Text
    """The measure or entity that it watches."""
    key: dict[Text, Value] | None = None
    """The key of the instance."""
    when: Text | None = None
    """The condition that chooses between the ports `true` and `false`."""
    on_change: Flag = False
    """`true` activates a port only when the result changes."""


@dataclass(eq=False, repr=False)
class ObjectCondition(NodeKind[ObjectConditionDeclaration]):
    kind, key, declaration = "object condition", "object", ObjectConditionDeclaration
    port_names = ("true", "false")
    waits = withdraws = True

    object: BusinessObject = field(init=False)
    instance: tuple[Expr, ...] | None = None  # its key; None watches every instance
    opener: Binder | None = None  # the event that opens the session, which its key can read

    def check(self, checking: Checking, scope: Scope) -> None:
        declared = self.declared
        kind = self.object = checking.context.objects.find(declared.object)
        fields = {**kind.key, **{name: attribute.type for name, attribute in kind.attributes.items()}}
        self.binder = Binder(kind.name, TIMED | {(CAUSES,): STRING} | {(name,): t for name, t in fields.items()})
        with checking.problems.part():
            if declared.key is not None or not kind.key:
                place = declared.given.get("key", self.place)
                self.instance = read_key(kind, declared.key or {}, self._when_first_looking(scope), place)
            elif self.pattern.correlation or self.gated:
                hint = "only without a correlation and without `after` can it watch every instance"
                raise Mistake("this object condition needs a `key`", declared.given["object"], hint)
        checking.when(self, declared.when, looking_at_itself(self, scope, optional=True))

    def _when_first_looking(self, scope: Scope) -> Scope:
        """With no precondition, the event at hand is the one that opens the session, which can be of any type in it."""
        if self.gated or not self.pattern.correlation:
            return scope
        fields = [member.event.fields for member in self.pattern.correlation.members.values()]
        shared = {path: kind for path, kind in united(fields).items() if all(path in own for own in fields)}
        self.opener = Binder("some type that can open the session", shared)
        return replace(scope, at_hand=Qualifier(self.opener), bare=Qualifier(self.opener))

    @property
    def subject(self) -> str:
        return f"{self.object.name}[{', '.join(map(str, self.object.key.values()))}]"

    def expressions(self) -> Iterator[Expr]:
        yield from super().expressions()
        yield from self.instance or ()

    def add_slots(self, layout: Layout) -> None:
        if self.pattern.correlation:
            # One that no trigger started goes on watching after a reset.
            triggered = self.after or (self.pattern.node and self.pattern.node.after)
            layout.add(self, "watches", keep_older, self.pattern if triggered else None)
            if self.declared.on_change or layout.mergeable:
                layout.add(self, "result", later, self.pattern)

    def prepare(self, ports: PortWriter, kind: EventType) -> None:
        if self.pattern.correlation and not self.gated:
            opens = f"{ports.sessions}.opening or rule in {ports.sessions}.newcomers"
            with ports.unit.block(f"if {opens}"), ports.listening(self) as held:
                held.cause |= {self.opener: event_reader("event", kind)} if self.opener else {}
                self.act(ports, held)

    def act(self, ports: PortWriter, held: Held) -> None:
        assert self.instance is not None
        unit, emitter = ports.unit, ports.emitter(held)
        parts = [emitter.value(part) for part in self.instance]
        unit.line(f"instance = {parts[0] if len(parts) == 1 else tuple_of(parts)}")
        known = "instance is not None" if len(parts) == 1 else "None not in instance"
        if self.pattern.correlation:
            self._watch(ports, f"{unit.use(pack)}(instance) if {known} else None")
        self._evaluate(ports, held, known, "None")

    def reset(self, ports: PortWriter, cleared: list[int]) -> None:
        if ports.layout.slot(self, "watches") in cleared:
            self._watch(ports, "None")

    def _watch(self, ports: PortWriter, instance: str) -> None:
        slot, name = ports.layout.slot(self, "watches"), ports.unit.constant(self.object.name)
        ports.unit.line(f"{ports.sessions}.watch(session, rule, slots, {slot}, {name}, {instance})")

    def listen(self, ports: PortWriter, trigger: Trigger) -> Callable[[], None] | None:
        return partial(self._hear_change, ports) if trigger is self.object and self.can_listen else None

    def _hear_change(self, ports: PortWriter) -> None:
        unit = ports.unit
        unit.line(f"instance = {unit.use(instance_of)}(event, {len(self.object.key)})")
        if self.pattern.correlation:
            concerned = f"{ports.layout.at(self, 'watches')} == {unit.use(pack)}(instance)"
        else:
            concerned = "True" if self.instance is None else f"instance == {ports.emitter(Held()).key(self.instance)}"
        with unit.block(f"if {concerned}"), ports.listening(self) as held:
            self._evaluate(ports, held, "True", "cause")

    def _evaluate(self, ports: PortWriter, held: Held, known: str, update_id: str) -> None:
        kind, unit, layout = self.object, ports.unit, ports.layout

        def own(path: Path) -> str:
            if path in ((TIME,), (CAUSES,)):
                return "now" if path == (TIME,) else update_id
            if path[0] in kind.key:
                return "instance" if len(kind.key) == 1 else f"instance[{list(kind.key).index(path[0])}]"
            return f"attributes[{index(list(kind.attributes).index(str(path[0])), kind.name, *path)}]"

        emitter = ports.emitter(held, {self.binder: own})
        unit.line(f"attributes = {emitter.copy_of(kind.name)}.get(instance, {unit.constant(kind.initial, 'initial')})")
        unit.line(f"outcome = {emitter.value(self.when)} if {known} else None")
        ports.note_condition(self, self.when, emitter, "outcome")
        with unit.block(f"if {self._note_result(ports)}"):
            if kept := [layout.at(port) for port in self.ports.values() if layout.slot(port) is not None]:
                flag = ports.flag("looked")
                unit.line(f"{flag} = True")
                ports.write(f"{' = '.join(kept)} = None", flag)
            ports.decide(self, emitter, own, held, "outcome")

    def _note_result(self, ports: PortWriter) -> str:
        """Gives the source that tells whether the outcome counts."""
        unit, layout, on_change = ports.unit, ports.layout, self.declared.on_change
        if layout.slot(self, "result") is not None:
            last, watched = layout.at(self, "result"), layout.at(self, "watches")
            if on_change:
                unit.line(f"changed = not {last} or {last}[2] != {watched} or {last}[3] is not outcome")
            unit.line(f"{last} = (now, {ports.stamp()}, {watched}, outcome)")
        elif on_change:
            table = self.table("results", ports.rule)
            results = unit.wire("results", lambda wires: Rows(wires.task.store, table), self)
            unit.line(f"changed = {results}.get(instance, 0) is not outcome")
            with unit.block("if changed"):
                unit.line(f"{results}.put(instance, outcome)")
        return "changed" if on_change else "True"


class Mender:
    """After a merge, an object condition watches what it looked at last, and only that result is active."""

    def __init__(self, layout: Layout, nodes: list[ObjectCondition]) -> None:
        self._slots = [
            (layout.slot(n, "result") or 0, layout.slot(n, "watches") or 0, [layout.slot(p) for p in n.ports.values()])
            for n in nodes
        ]

    def __call__(self, slots: Slots) -> None:
        for result, watches, ports in self._slots:
            if last := slots[result]:
                slots[watches] = last[2]
                for port, outcome in zip(ports, (True, False), strict=True):
                    if port is not None and last[3] is not outcome:
                        slots[port] = None
