"""Generates the code of signals, and of the steps that follow them."""

from collections.abc import Iterator
from contextlib import contextmanager

from rejoinder.expressions.aggregates import Window
from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.emitter import Emitter
from rejoinder.expressions.gates import never_fails
from rejoinder.expressions.tree import Path
from rejoinder.kernel import counts
from rejoinder.kernel.failures import reason_of
from rejoinder.kernel.late_ids import LateId, any_late, following
from rejoinder.kernel.order import consequence, derived_id, ordinal, sortable
from rejoinder.kernel.packing import as_key
from rejoinder.model.times import format_duration
from rejoinder.model.types import STRING, TIME, Attribute, EventType
from rejoinder.notations.rules.patterns.graph import CAUSES, Node
from rejoinder.notations.rules.patterns.ports import Held, PortWriter
from rejoinder.notations.rules.steps import Effect, Step
from rejoinder.sections.objects import internal_type
from rejoinder.sections.recent import Recent


def firing_type(rule: str, node: Node) -> EventType:
    """What a signal whose silence spans sessions sends to the operator that decides on it."""
    attributes = (Attribute(name, STRING.or_null()) for name in ("key", "effects", "session"))
    return internal_type(f"{rule}${node.name}$firing", attributes)


def effect_types(node: Node) -> list[EventType]:
    return list(dict.fromkeys(effect.type for _, step in node.steps for effect in step.effects()))


class SignalWriter:
    def __init__(self, ports: PortWriter, firings: dict[Node, EventType]) -> None:
        self._ports, self._unit, self._firings = ports, ports.unit, firings
        self.resets: dict[Node, str] = {}  # the flag of each signal that resets
        self.responds = False

    def write(self, node: Node, held: Held) -> None:
        unit, layout, ports = self._unit, self._ports.layout, self._ports
        under_limit = "True"
        if node.limit:
            under_limit = f"({layout.at(node, 'firings')} or 0) < {unit.constant(node.limit, 'limit')}"
            if ports.tracing:
                with unit.block(f"if not {under_limit}"):
                    ports.note(node, "limit reached")
        with unit.block(f"if {under_limit}"):
            if node.limit:
                unit.line(f"{layout.at(node, 'firings')} = ({layout.at(node, 'firings')} or 0) + 1")
            if node.declared.reset:
                unit.line(f"{self.resets.setdefault(node, unit.name('reset', node.path))} = True")
            emitter = ports.emitter(held)
            with self._unless_silent(node, emitter):
                ports.note(node, "fired")
                if node.pattern.node:
                    self._activate_outer(node, node.pattern.node, emitter, held)
                else:
                    self._respond(node, emitter)

    @contextmanager
    def _unless_silent(self, node: Node, emitter: Emitter) -> Iterator[None]:
        unit = self._unit
        if node.span is None or node in self._firings:
            yield
            return
        span = unit.constant(node.span, "silence", format_duration(node.span))
        if node.key is None:
            silent = self._ports.layout.at(node, "silent")
            with unit.block(f"if {silent} is None or now > {silent}"):
                unit.line(f"{silent} = now + {span}")
                yield
        else:
            table = node.table("silence", self._ports.rule)
            recent = unit.wire("recent", lambda wires: Recent(wires.task.store, table, wires.stage), node)
            with unit.block(f"if {recent}.first({tuple_of([emitter.value(part) for part in node.key])}, now, {span})"):
                yield
        with unit.block("else"):
            unit.line(f"{unit.wire('counts', lambda wires: wires.task.counts)}[{counts.SILENCED!r}] += 1")
            self._ports.note(node, "silenced")

    def _activate_outer(self, node: Node, outer: Node, emitter: Emitter, held: Held) -> None:
        def own(path: Path) -> str:
            if path == (CAUSES,):
                return tuple_of([emitter.stored(cause) for cause in node.causes])
            output = node.outputs.get(str(path[0]))
            return "now" if path == (TIME,) else emitter.value(output) if output else "None"

        gate, through = held.groups.get(node.pattern.gate), self._ports.layout.through[node.pattern]
        around = Held({binder: f"({gate} and {gate}[{at}])" for at, binder in enumerate(through)})
        self._ports.activate(outer.ports[node.name], own, around)

    def _respond(self, node: Node, emitter: Emitter) -> None:
        unit, self.responds = self._unit, True
        rank = sortable(self._ports.rule)
        if self._ports.top.correlation:
            unit.line(f"key = {unit.use(as_key)}(session[2])")
            unit.line(f"element = {unit.constant(rank, 'rank')} + {unit.use(sortable)}(key)")
        else:
            unit.line(f"key, element = None, {unit.constant(rank + sortable(None), 'rank')}")
        unit.line(f"provenance = {tuple_of(['key', *map(emitter.stored, node.causes)])}")
        unit.line(f"late = {self._late(node)}")
        if node in self._firings:
            self._next_path("firing", node.steps[0][0] if node.steps else 0)
            unit.line("effects = []")
        for place, step in node.steps:
            with self._apart(node, place, step):
                self._step(node, place, step, emitter)
        if node in self._firings:
            per = tuple_of([emitter.value(part) for part in node.key or ()])
            event = f'("", now, cause, {per}, effects, key)'
            unit.line(f"{self._publisher(self._firings[node])}(now, item[1], item[2], firing, {event}, rule)")

    def _late(self, node: Node) -> str:
        """Source that tells whether a cause is late, or a window holds a late value."""
        unit, layout = self._unit, self._ports.layout
        tests = [f"cause.__class__ is {unit.use(LateId)}"]
        if node.declared.signal is not None:  # the short form has no other cause
            tests.append(f"{unit.use(any_late)}(provenance[1:])")
        for aggregate in layout.windows:
            assert isinstance(aggregate.aggregator, Window)
            tests.append(f"{unit.constant(aggregate.aggregator.holds_late, 'holds_late')}({layout.at(aggregate)}, now)")
        return " or ".join(tests)

    @contextmanager
    def _apart(self, node: Node, place: int, step: Step) -> Iterator[None]:
        """A `when` or `for_each` that cannot be worked out ends only its own step."""
        exprs = (expr for inner in step.walk() for expr in (inner.when, *(inner.loop or ())[1:]))
        if all(never_fails(part) for expr in exprs for part in expr.walk()):
            yield
            return
        with self._unit.block("try"):
            yield
        with self._unit.block("except Exception as why"):
            self._next_path("path", place)
            self._fail(node, f"{self._unit.use(reason_of)}(why)")

    def _fail(self, node: Node, reason: str) -> None:
        if node in self._firings:
            self._unit.line(f"effects.append((None, path, {reason}, cause))")
        else:
            self._unit.line(f"fail((now, item[1], item[2], path), rule, {reason}, cause)")

    def _next_path(self, variable: str, place: int) -> None:
        unit = self._unit
        unit.line("made += 1")
        unit.line(
            f"{variable} = {unit.use(consequence)}(item[3], element + {ordinal(place)!r} + {unit.use(ordinal)}(made))"
        )

    def _publisher(self, kind: EventType) -> str:
        return self._unit.wire("publish", lambda wires: wires.publisher(kind), kind, kind.name)

    def _step(self, node: Node, place: int, step: Step, emitter: Emitter) -> None:
        unit, loop = self._unit, "if True"
        if step.loop:
            items = unit.name("items")
            unit.line(f"{items} = {emitter.value(step.loop[1])}")
            emitter.locals[step.loop[0].value] = unit.name("element")
            loop = f"for {emitter.locals[step.loop[0].value]} in {items} or ()"
        with unit.block(loop), unit.block(f"if {emitter.holds(step.when)}"):
            for inner in step.inner:
                self._step(node, place, inner, emitter)
            if step.effect:
                self._effect(node, place, step.effect, emitter)

    def _effect(self, node: Node, place: int, effect: Effect, emitter: Emitter) -> None:
        unit, deferred = self._unit, node in self._firings
        self._next_path("path", place)
        unit.line(f"identity = {unit.use(derived_id)}(event[0], cause, now, rule, key, {place}, made)")
        with unit.block("if late"):
            unit.line(f"identity = {unit.use(following)}({unit.use(LateId)}(identity), cause)")
        head = [unit.constant(effect.type.name, "type"), "now", "identity"]
        with unit.block("try"):
            unit.line(f"new = {tuple_of([*head, *map(emitter.value, effect.values)])}")
        with unit.block("except Exception as why"):
            self._fail(node, f"{unit.constant(f'cannot {effect.doing}: ')} + {unit.use(reason_of)}(why)")
        with unit.block("else"):
            if deferred:
                unit.line(f"effects.append(({effect_types(node).index(effect.type)}, path, new, provenance))")
            else:
                unit.line(f"{self._publisher(effect.type)}(now, item[1], item[2], path, new, rule, provenance)")
