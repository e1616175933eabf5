"""A signal: `{after: deadline, signal: {order: =placed.order}}`. It sets off steps, or a port of its sub-pattern."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from operator import add
from typing import ClassVar

from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.conversions import as_key
from rejoinder.expressions.emitter import Emitter
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Expr, Path
from rejoinder.expressions.values import read_count, read_duration, read_expression, read_value
from rejoinder.model.business_objects import internal_type
from rejoinder.model.problems import Mistake
from rejoinder.model.reading import Flag, Text, Texts, Value
from rejoinder.model.times import format_duration
from rejoinder.model.types import STRING, TIME, Attribute, EventType
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.patterns.effects import EffectWriter, Reaction
from rejoinder.notations.rules.patterns.graph import CAUSES, Node
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter
from rejoinder.notations.rules.patterns.scopes import NEEDS_SESSION, Checking
from rejoinder.notations.rules.steps import ThenStep
from rejoinder.sections import meters
from rejoinder.sections.recent import RecentKeys


class SignalDeclaration(NodeDeclaration):
    signal: dict[Text, Value] | None  # None in the short form of a rule
    """The outputs that the rule's steps can read."""
    reset: Flag = False
    """`true` clears the pattern's ports, timers, joins and aggregates in the session."""
    limit: Text | None = None
    """It fires at most this often in a session."""
    silence: Value | None = None
    """Further firings are dropped for this long."""
    silence_per: Texts | None = None
    """The silence is kept for each value of these expressions, across all sessions."""


@dataclass(eq=False, repr=False)
class Signal(NodeKind[SignalDeclaration]):
    kind, key, declaration, needs = "signal", "signal", SignalDeclaration, "after"
    acts_at_once = ends_pattern = only_tests = True
    sayings: ClassVar = {
        "limit reached": lambda note: "does not fire: its `limit` is reached",
        "silenced": lambda note: "is silenced",
        "fired": lambda note: "fires",
        "reset": lambda note: "resets the pattern",
    }

    outputs: dict[str, Expr] = field(default_factory=dict)
    causes: list[Expr] = field(default_factory=list)  # the ids of its events
    scope: Scope | None = None  # what its steps see
    steps: list[tuple[int, ThenStep]] = field(default_factory=list)  # each with its place in the rule's `then`
    limit: int | None = None
    silence: int | None = None
    silence_per: tuple[Expr, ...] | None = None  # set if its silence spans sessions
    firing: EventType | None = None  # then, at the top of a rule: what it sends to the operator that decides on that

    def check(self, checking: Checking, scope: Scope) -> None:
        assert self.after
        self.causes = [n.binder.read(*path, optional=True) for n in self.after.ancestors for path in n.ids()]
        self.scope = self._scope_of_steps(checking, scope)
        self.broken = False
        with checking.problems.part():
            self.limit = read_count(self.declared.limit, checking.scope, "limit") if self.declared.limit else None
        self._check_silence(checking, self.scope)
        for key in ("limit", "reset") if not self.pattern.correlation else ():
            if getattr(self.declared, key):
                checking.problems.warn(f"`{key}` has no session to work on", self.declared.given[key], NEEDS_SESSION)

    def _scope_of_steps(self, checking: Checking, scope: Scope) -> Scope:
        if self.declared.signal is None:  # they read the event's own attributes
            return replace(scope, nodes={"cause": scope.nodes["cause"]}, out_of_reach={})
        for name, written in self.declared.signal.items():
            with checking.problems.part():
                self.outputs[name.text] = read_value(written, scope)
        failed = {name.text: "" for name in self.declared.signal if name not in self.outputs}
        return replace(scope, bare=None, names=self.outputs, out_of_reach=failed, spare=scope.all_bare_names())

    def _check_silence(self, checking: Checking, scope: Scope) -> None:
        per = self.declared.silence_per
        if self.declared.silence is not None:
            self.silence = read_duration(self.declared.silence, checking.scope, "silence")
            if per is not None or not self.pattern.correlation:
                self.silence_per = tuple(as_key(read_expression(text, scope), text.place) for text in per or ())
        elif per is not None:
            raise Mistake("`silence_per` needs `silence`", self.declared.given["silence_per"])

    def take_steps(self, steps: list[tuple[int, ThenStep]]) -> None:
        self.steps = steps
        self.conditions += [(step.when, self.place) for _, outer in steps for step in outer.walk()]

    def head(self, rule: str) -> None:
        """It is at the top of that rule."""
        if self.silence_per is not None:
            attributes = (Attribute(name, STRING.or_null()) for name in ("key", "effects", "session"))
            self.firing = internal_type(f"{rule}${self.name}$firing", attributes)

    @property
    def reaction(self) -> Reaction:
        has_other_causes = self.declared.signal is not None
        return Reaction(self.steps, self.causes, has_other_causes, self.firing, self.silence_per or ())

    def expressions(self) -> Iterator[Expr]:
        yield from (*(self.silence_per or ()), *self.causes)
        yield from self.outputs.values() if self.pattern.node else ()
        yield from (expr for _, step in self.steps for expr in step.expressions())

    def add_slots(self, layout: Layout) -> None:
        if self.limit:
            layout.add(self, "firings", add, None)
        if self.silence is not None and self.silence_per is None:
            layout.add(self, "silent", max, None)

    def act(self, ports: PortWriter, held: Held) -> None:
        unit, layout = ports.unit, ports.layout
        under_limit = "True"
        if self.limit:
            under_limit = f"({layout.at(self, 'firings')} or 0) < {unit.constant(self.limit, 'limit')}"
            if ports.tracing:
                with unit.block(f"if not {under_limit}"):
                    ports.note(self, "limit reached")
        with unit.block(f"if {under_limit}"):
            if self.limit:
                unit.line(f"{layout.at(self, 'firings')} = ({layout.at(self, 'firings')} or 0) + 1")
            if self.declared.reset:
                unit.line(f"{ports.resets.setdefault(self, unit.name('reset', self.path))} = True")
            emitter = ports.emitter(held)
            with self._unless_silent(ports, emitter):
                ports.note(self, "fired")
                if self.pattern.node:
                    self._activate_outer(ports, self.pattern.node, emitter, held)
                else:
                    EffectWriter(ports, self.reaction, emitter).write(
                        ports.counted(ports.layout.evidence[self], emitter)
                    )

    @contextmanager
    def _unless_silent(self, ports: PortWriter, emitter: Emitter) -> Iterator[None]:
        unit = ports.unit
        if self.silence is None or self.firing:
            yield
            return
        span = unit.constant(self.silence, "silence", format_duration(self.silence))
        if self.silence_per is None:
            silent = ports.layout.at(self, "silent")
            with unit.block(f"if {silent} is None or now > {silent}"):
                unit.line(f"{silent} = now + {span}")
                yield
        else:
            table = self.table("silence", ports.rule)
            recent = unit.wire("recent", lambda wires: RecentKeys(wires.task.store, table, wires.stage), self)
            per = tuple_of([emitter.value(part) for part in self.silence_per])
            with unit.block(f"if {recent}.first({per}, now, {span})"):
                yield
        with unit.block("else"):
            unit.line(f"{unit.wire('counts', lambda wires: wires.task.counts)}[{meters.SILENCED!r}] += 1")
            ports.note(self, "silenced")

    def _activate_outer(self, ports: PortWriter, outer: Node, emitter: Emitter, held: Held) -> None:
        def own(path: Path) -> str:
            if path == (CAUSES,):
                counted = ports.counted(ports.layout.evidence[self], emitter)
                return tuple_of([*counted, *map(emitter.stored, self.causes)])
            output = self.outputs.get(str(path[0]))
            return "now" if path == (TIME,) else emitter.value(output) if output else "None"

        gate, through = held.groups.get(self.pattern.gate), ports.layout.through[self.pattern]
        around = Held({binder: f"({gate} and {gate}[{at}])" for at, binder in enumerate(through)})
        ports.activate(outer.ports[self.name], own, around)
