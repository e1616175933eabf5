"""A sub-pattern: `{pattern: overdue, with: {limit: 2d}}`. Each of its signals is a port."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import Field

from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Expr, Path
from rejoinder.expressions.values import (
    folded,
    read_arguments,
)
from rejoinder.model.declarations import PatternDeclaration
from rejoinder.model.problems import Mistake
from rejoinder.model.reading import Text, Value
from rejoinder.model.types import STRING, Type
from rejoinder.notations.rules.correlations import Correlations
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind, Started, write_pass
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.operators.patterns import later
from rejoinder.notations.rules.patterns.graph import CAUSES, TIMED, Pattern, Port
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter
from rejoinder.notations.rules.patterns.scopes import NEEDS_SESSION, Checking
from rejoinder.notations.rules.patterns.structure import united
from rejoinder.notations.rules.steps import read_inputs

MOST_NODES, MOST_LEVELS = 2000, 16


class SubPatternDeclaration(NodeDeclaration):
    pattern: Text
    """The pattern that it runs, whose signals are its ports."""
    arguments: dict[Text, Value] = Field(default_factory=dict, alias="with")
    """Values for that pattern's inputs."""


@dataclass(eq=False, repr=False)
class SubPattern(NodeKind[SubPatternDeclaration]):
    kind, key, declaration = "sub-pattern", "pattern", SubPatternDeclaration
    waits = True

    arguments: dict[str, Expr] = field(default_factory=dict)  # those that each trigger works out

    def check(self, checking: Checking, scope: Scope) -> None:
        name, written = self.declared.pattern, self._find(checking)
        inner = self.inner = Pattern(self.pattern.correlation, self)
        wanted = read_inputs(checking.context, written.inputs)
        given = read_arguments(wanted, self.declared.arguments, scope, name.place, name, "input")
        inputs = {key: folded(value, name.place) for key, value in given.items()}
        for key, value in inputs.items():
            if self.after and value.op not in ("const", "unknown"):
                self.arguments[key], inner.inputs.fields[key,] = value, value.type
                inputs[key] = inner.inputs.read(key, optional=True)
        checking.check_inner(inner, written, inputs, (*checking.around, name.text))
        signals = inner.own_nodes(Signal)
        self.ports = {signal.name: Port(self, signal.name) for signal in signals}
        outputs: list[dict[Path, Type]] = [{(n,): e.type for n, e in s.outputs.items()} for s in signals]
        self.binder.fields |= united(outputs) | TIMED | {(CAUSES,): STRING}
        self.broken = not signals or any(s.broken or (s.scope and s.scope.out_of_reach) for s in signals)

    def _find(self, checking: Checking) -> PatternDeclaration:
        context, name, correlation = checking.context, self.declared.pattern, self.pattern.correlation
        written = context.application.patterns.find(name)
        context.used.add(("pattern", name.text))
        if name in checking.around:
            raise Mistake(f"the pattern {name} contains itself", name.place)
        if written.correlation and not correlation:
            raise Mistake(f"{name} runs in the sessions of {written.correlation}", name.place, NEEDS_SESSION)
        if written.correlation and correlation and written.correlation != correlation.name:
            context.of(Correlations).find(written.correlation)
            cause = f"here {name} runs in the sessions of {correlation.name}, not in those of {written.correlation}"
            context.problems.warn(cause, name.place)
        top = self.pattern
        while top.node:
            top = top.node.pattern
        if sum(len(pattern.nodes) for pattern in top.family()) > MOST_NODES or len(checking.around) > MOST_LEVELS:
            raise Mistake("with its sub-patterns, this pattern has too many nodes or levels", name.place)
        return written

    def expressions(self) -> Iterator[Expr]:
        yield from self.arguments.values()

    def add_slots(self, layout: Layout) -> None:
        if self.arguments:
            layout.add(self, "inputs", later, None, list(self.arguments))

    def follow(self, ports: PortWriter, started: Started | None) -> None:
        assert self.inner
        unit, gate, inside = ports.unit, self.inner.gate, None
        if self.may_be_triggered(ports, started):
            flag, variable = unit.name("started", self.path), unit.name("gate", self.path)
            inside = Started(flag, Held({gate: variable}))
            unit.line(f"{flag} = False")
            with self.triggered(ports, started) as held:
                unit.line(f"{flag}, {variable} = True, {ports.gate(self, held).groups.get(gate)}")
                if self.arguments:
                    values = map(ports.emitter(held).value, self.arguments.values())
                    unit.line(f"{ports.layout.at(self, 'inputs')} = {tuple_of(['now', ports.stamp(), *values])}")
        write_pass(ports, self.inner, inside)
