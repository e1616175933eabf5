"""Generates the code of the steps that follow a signal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rejoinder.expressions.aggregates.windows import SlidingWindow
from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.emitter import Emitter
from rejoinder.expressions.gates import never_fails
from rejoinder.expressions.tree import Expr
from rejoinder.kernel.failures import reason_of
from rejoinder.kernel.late_ids import LateId, following
from rejoinder.kernel.order import consequence, derived_id, ordinal, sortable
from rejoinder.kernel.packing import as_key
from rejoinder.model.types import EventType
from rejoinder.native import any_late
from rejoinder.notations.rules.patterns.ports import PortWriter
from rejoinder.notations.rules.steps import Effect, ThenStep


class Reaction(NamedTuple):
    steps: Sequence[tuple[int, ThenStep]]  # each with its place in the rule's `then`
    causes: Sequence[Expr]
    has_other_causes: bool  # than the event at hand
    firing: EventType | None  # if set, the effects go in one such event to the operator that decides on its silence
    silence_per: Sequence[Expr]

    @property
    def types(self) -> list[EventType]:
        return list(dict.fromkeys(effect.type for _, step in self.steps for effect in step.effects()))


class EffectWriter:
    def __init__(self, ports: PortWriter, reaction: Reaction, emitter: Emitter) -> None:
        self._ports, self._unit, self._reaction, self._emitter = ports, ports.unit, reaction, emitter

    def write(self, counted: Sequence[str]) -> None:
        """`counted` is the source of the ids that its aggregates counted."""
        unit, reaction, emitter = self._unit, self._reaction, self._emitter
        self._ports.responds = True
        rank = sortable(self._ports.rule)
        if self._ports.top.correlation:
            unit.line(f"key = {unit.use(as_key)}(session[2])")
            unit.line(f"element = {unit.constant(rank, 'rank')} + {unit.use(sortable)}(key)")
        else:
            unit.line(f"key, element = None, {unit.constant(rank + sortable(None), 'rank')}")
        unit.line(f"provenance = {tuple_of(['key', *counted, *map(emitter.stored, reaction.causes)])}")
        unit.line(f"late = {self._late(1 + len(counted))}")
        if reaction.firing:
            self._next_path("firing", reaction.steps[0][0] if reaction.steps else 0)
            unit.line("effects = []")
        for place, step in reaction.steps:
            with self._apart(place, step):
                self._step(place, step)
        if reaction.firing:
            per = tuple_of([emitter.value(part) for part in reaction.silence_per])
            event = f'("", now, cause, {per}, effects, key)'
            unit.line(f"{self._publisher(reaction.firing)}(now, item[1], item[2], firing, {event}, rule)")

    def _late(self, first_bound: int) -> str:
        """Source that tells whether a cause is late, or a window holds a late value."""
        unit, layout = self._unit, self._ports.layout
        tests = [f"cause.__class__ is {unit.use(LateId)}"]
        if self._reaction.has_other_causes:
            tests.append(f"{unit.use(any_late)}(provenance[{first_bound}:])")
        for aggregate in layout.windows:
            assert isinstance(aggregate.aggregator, SlidingWindow)
            tests.append(f"{unit.constant(aggregate.aggregator.holds_late, 'holds_late')}({layout.at(aggregate)}, now)")
        return " or ".join(tests)

    @contextmanager
    def _apart(self, place: int, step: ThenStep) -> Iterator[None]:
        """A `when` or `for_each` that cannot be worked out ends only its own step."""
        exprs = (expr for inner in step.walk() for expr in (inner.when, *(inner.loop or ())[1:]))
        if all(never_fails(part) for expr in exprs for part in expr.walk()):
            yield
            return
        with self._unit.block("try"):
            yield
        with self._unit.block("except Exception as why"):
            self._next_path("path", place)
            self._fail(f"{self._unit.use(reason_of)}(why)")

    def _fail(self, reason: str) -> None:
        if self._reaction.firing:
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

    def _step(self, place: int, step: ThenStep) -> None:
        unit, emitter, loop = self._unit, self._emitter, "if True"
        if step.loop:
            items = unit.name("items")
            unit.line(f"{items} = {emitter.value(step.loop[1])}")
            emitter.locals[step.loop[0].value] = unit.name("element")
            loop = f"for {emitter.locals[step.loop[0].value]} in {items} or ()"
        with unit.block(loop), unit.block(f"if {emitter.holds(step.when)}"):
            for inner in step.inner:
                self._step(place, inner)
            if step.effect:
                self._effect(place, step.effect)

    def _effect(self, place: int, effect: Effect) -> None:
        unit, emitter = self._unit, self._emitter
        self._next_path("path", place)
        unit.line(f"identity = {unit.use(derived_id)}(event[0], cause, now, rule, key, {place}, made)")
        with unit.block("if late"):
            unit.line(f"identity = {unit.use(following)}({unit.use(LateId)}(identity), cause)")
        head = [unit.constant(effect.type.name, "type"), "now", "identity"]
        with unit.block("try"):
            unit.line(f"new = {tuple_of([*head, *map(emitter.value, effect.values)])}")
        with unit.block("except Exception as why"):
            self._fail(f"{unit.constant(f'cannot {effect.doing}: ')} + {unit.use(reason_of)}(why)")
        with unit.block("else"):
            if self._reaction.firing:
                unit.line(f"effects.append(({self._reaction.types.index(effect.type)}, path, new, provenance))")
            else:
                unit.line(f"{self._publisher(effect.type)}(now, item[1], item[2], path, new, rule, provenance)")
