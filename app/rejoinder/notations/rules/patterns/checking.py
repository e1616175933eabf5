"""Checks one use of a pattern, node by node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from rejoinder.expressions import operations
from rejoinder.expressions.conversions import as_key, convert, describe
from rejoinder.expressions.scope import Record, Scope
from rejoinder.expressions.tree import NOW, Binder, Expr, Path
from rejoinder.expressions.values import (
    folded,
    read_arguments,
    read_condition,
    read_count,
    read_duration,
    read_expression,
    read_value,
)
from rejoinder.model.declarations import NodeDeclaration, PatternDeclaration
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake
from rejoinder.model.types import DURATION, ID, STRING, TIME, TIMESTAMP, EventType, Type
from rejoinder.notations.rules.patterns import graph as g
from rejoinder.notations.rules.patterns.aggregates import Aggregates, warn_of_long_span
from rejoinder.notations.rules.patterns.graph import Node, Pattern, Port
from rejoinder.notations.rules.patterns.structure import find_port, in_order, kind_of, read_precondition, united
from rejoinder.notations.rules.steps import read_inputs, read_key
from rejoinder.sections.context import Context

MOST_NODES = 2000
_TIMED: dict[Path, Type] = {(TIME,): TIMESTAMP}
_NEEDS_SESSION = "give the pattern a `correlation`; without one, each event is looked at alone"


class PatternChecker:
    """Errors are left in the context's problems; the pattern can be compiled only if there were none."""

    def __init__(self, context: Context, pattern: Pattern, inputs: Mapping[str, Expr], around: tuple[str, ...]) -> None:
        self._context, self._pattern, self._around = context, pattern, around
        self._scope = Scope(context, inputs=inputs, hook=Aggregates(pattern).hook)

    def check(self, declared: PatternDeclaration) -> None:
        problems, nodes = self._context.problems, self._pattern.nodes
        ordered, in_cycle = in_order(declared.nodes, problems)
        for name in (*ordered, *in_cycle):
            node = Node(name.text, "", self._pattern, declared.nodes[name], name.place, Binder(name.text), broken=True)
            nodes[name.text] = node
        for name in (*ordered, *in_cycle):
            with problems.part():
                self._node(name, nodes[name])
        for node in nodes.values():
            with problems.part():
                self._unless(node)
        if not any("signal" in node.given for node in declared.nodes.values()):
            problems.error("this pattern has no signal", declared.place, "add a node such as {signal: {}, after: …}")

    def _node(self, name: Scalar, node: Node) -> None:
        declared, problems = node.declared, self._context.problems
        node.kind, ports = kind_of(name, declared, problems)
        node.ports = {port: Port(node, port) for port in ports}
        if name == "cause":
            problems.error("`cause` cannot name a node", name.place, "it stands for the port that was activated last")
        failures = problems.failures
        with problems.part():
            self._preconditions(node, declared)
        scope = self._scope_after(node)
        if problems.failures > failures:
            if node.kind not in (g.EVENT, g.CASES, g.JOIN):
                return
            scope = replace(scope, out_of_reach=dict.fromkeys([*self._pattern.nodes, "cause"], ""))
        {
            g.EVENT: self._event,
            g.CASES: self._event,
            g.CHECK: self._check,
            g.JOIN: self._join,
            g.OBJECT: self._object,
            g.TIMER: self._timer,
            g.SCHEDULER: self._scheduler,
            g.PATTERN: self._sub_pattern,
            g.SIGNAL: self._signal,
        }[node.kind](node, declared, scope)
        node.broken = node.broken or bool(declared.after and not node.after)

    def _preconditions(self, node: Node, declared: NodeDeclaration) -> None:
        written = declared.start if node.kind == g.TIMER else declared.after
        if written is not None:
            node.after = read_precondition(written, self._pattern.nodes)
        if declared.stop is not None and node.kind == g.TIMER:
            node.stop = read_precondition(declared.stop, self._pattern.nodes)
        node.ancestors = list(dict.fromkeys(n for p in (node.after, node.stop) if p for n in p.ancestors))
        if node.after and declared.within is not None and node.kind != g.JOIN:
            with self._context.problems.part():
                node.after.within = read_duration(declared.within, self._scope, "within")
                warn_of_long_span(self._pattern, node.after.within, declared.within.place, self._scope)
        if node.after and node.kind in (g.EVENT, g.CASES, g.SCHEDULER) and not self._pattern.correlation:
            self._context.problems.error(
                f"this {node.kind} can never follow another node", node.declared.given["after"], _NEEDS_SESSION
            )

    def _unless(self, node: Node) -> None:
        if node.after:
            node.after.unless = [find_port(port, self._pattern.nodes) for port in node.declared.unless or ()]

    def _scope_after(self, node: Node) -> Scope:
        """What a node sees when its precondition holds; the event at hand is the cause."""
        visible = {n.name: Record(n.binder, optional=True) for n in (node.after.ancestors if node.after else ())}
        why = "it does not come before this node; add it to `after`"
        hidden = {name: why for name in self._pattern.nodes if name not in visible and name != node.name}
        scope = replace(self._scope, nodes=visible, out_of_reach=hidden)
        if not node.after:
            return scope
        cause = Record(node.after.cause, optional=True)
        return replace(scope, at_hand=cause, bare=cause, nodes={**visible, "cause": cause})

    def _looking_at_itself(self, node: Node, scope: Scope) -> Scope:
        own = Record(node.binder, optional=node.kind == g.OBJECT)
        return replace(scope, at_hand=own, bare=own, nodes={**scope.nodes, node.name: own})

    def _family(self, written: Scalar) -> tuple[EventType, list[EventType]]:
        kind, correlation = self._context.types.find(written, written.place), self._pattern.correlation
        return kind, correlation.family(kind, written.place) if correlation else self._context.types.family(kind)

    def _when(self, node: Node, scope: Scope) -> None:
        node.broken = False
        with self._context.problems.part():
            node.when = read_condition(node.declared.when, scope)

    def _event(self, node: Node, declared: NodeDeclaration, scope: Scope) -> None:
        assert declared.event
        kind, node.takes[""] = self._family(declared.event)
        node.named[""], node.binder = kind, Binder.of_event(kind)
        scope = self._looking_at_itself(node, scope)
        self._when(node, scope)
        for case, written in (declared.cases or {}).items():
            with self._context.problems.part():
                if case == "default":
                    raise Mistake("`default` is the port for when no case holds", case.place)
                node.cases[case.text] = read_condition(written, scope)

    def _check(self, node: Node, declared: NodeDeclaration, scope: Scope) -> None:
        assert node.after
        node.binder = replace(node.after.cause)
        self._when(node, scope)

    def _join(self, node: Node, declared: NodeDeclaration, scope: Scope) -> None:
        correlation = self._pattern.correlation
        if not correlation:
            raise Mistake("a join needs a session", declared.given["events"], _NEEDS_SESSION)
        if len(declared.events or ()) < 2:
            raise Mistake("a join needs at least two events", declared.given["events"])
        node.binder.fields |= _TIMED
        for operand, written in (declared.events or {}).items():
            kind, node.takes[operand.text] = self._family(written)
            node.named[operand.text] = kind
            node.binder.fields |= {(operand.text, *path): t for path, t in Binder.of_event(kind).fields.items()}
        with self._context.problems.part():
            if declared.within is not None:
                node.span = read_duration(declared.within, self._scope, "within")
                warn_of_long_span(self._pattern, node.span, declared.within.place, scope)
            elif not correlation.lifetime.complete:
                hint = f"add `within`, or give {correlation.name} a `complete`"
                raise Mistake("nothing bounds the events that this join keeps", declared.given["events"], hint)
        operands = {operand: Record(node.binder, True, (operand,)) for operand in node.takes}
        self._when(node, replace(scope, nodes={**scope.nodes, node.name: Record(node.binder, True), **operands}))

    def _object(self, node: Node, declared: NodeDeclaration, scope: Scope) -> None:
        assert declared.object
        kind = node.object = self._context.objects.find(declared.object)
        fields = {**kind.key, **{name: attribute.type for name, attribute in kind.attributes.items()}}
        node.binder = Binder(kind.name, _TIMED | {(g.CAUSES,): STRING} | {(name,): t for name, t in fields.items()})
        with self._context.problems.part():
            if declared.key is not None or not kind.key:
                place = declared.given.get("key", node.place)
                node.key = read_key(kind, declared.key or {}, self._when_first_looking(node, scope), place)
            elif self._pattern.correlation or node.gated:
                hint = "only without a correlation and without `after` can it watch every instance"
                raise Mistake("this object condition needs a `key`", declared.given["object"], hint)
        self._when(node, self._looking_at_itself(node, scope))

    def _when_first_looking(self, node: Node, scope: Scope) -> Scope:
        """With no precondition, the event at hand is the one that opens the session, which can be of any type in it."""
        if node.gated or not self._pattern.correlation:
            return scope
        fields = [member.event.fields for member in self._pattern.correlation.members.values()]
        shared = {path: kind for path, kind in united(fields).items() if all(path in own for own in fields)}
        node.opener = Binder("some type that can open the session", shared)
        return replace(scope, at_hand=Record(node.opener), bare=Record(node.opener))

    def _timer(self, node: Node, declared: NodeDeclaration, scope: Scope) -> None:
        assert node.after and declared.timer is not None
        node.binder = replace(node.after.cause, fields=node.after.cause.fields | _TIMED)
        node.broken, place = False, declared.timer.place
        if node.stop and not self._pattern.correlation:
            cause = "no later event can stop this timer"
            self._context.problems.warn(cause, declared.given["stop"], _NEEDS_SESSION)
        if isinstance(declared.timer, Scalar) and declared.timer.startswith("="):
            when = read_value(declared.timer, scope)
        else:
            when = Expr("const", DURATION, value=read_duration(declared.timer, scope, "timer"))
        if when.type.kind in ("duration", "null") or (when.op == "const" and when.type.kind == "string"):
            when = operations.binary("+", NOW, convert(when, DURATION, place), place)
        elif when.type.kind not in ("timestamp", "date"):
            hint = "multiply a number by a unit, as in n * 1s" if when.type.is_number else ""
            raise Mistake(f"a timer needs a duration or a time, but this is {describe(when.type)}", place, hint)
        node.deadline = convert(when, TIMESTAMP, place)

    def _scheduler(self, node: Node, declared: NodeDeclaration, scope: Scope) -> None:
        assert declared.every is not None
        node.binder.fields |= _TIMED
        node.broken, node.span = False, read_duration(declared.every, self._scope, "every")
        if not node.span:
            raise Mistake("`every` cannot be zero", declared.every.place)

    def _sub_pattern(self, node: Node, declared: NodeDeclaration, scope: Scope) -> None:
        context, name, correlation = self._context, declared.pattern, self._pattern.correlation
        assert name
        written = context.application.patterns.find(name)
        context.used.add(("pattern", name.text))
        if name in self._around:
            raise Mistake(f"the pattern {name} contains itself", name.place)
        if written.correlation and not correlation:
            raise Mistake(f"{name} runs in the sessions of {written.correlation}", name.place, _NEEDS_SESSION)
        if written.correlation and correlation and written.correlation != correlation.name:
            context.correlations.find(written.correlation)
            cause = f"here {name} runs in the sessions of {correlation.name}, not in those of {written.correlation}"
            context.problems.warn(cause, name.place)
        top = self._pattern
        while top.node:
            top = top.node.pattern
        if sum(len(pattern.nodes) for pattern in top.family()) > MOST_NODES or len(self._around) > 16:
            raise Mistake("with its sub-patterns, this pattern has too many nodes or levels", name.place)
        inner = node.inner = Pattern(correlation, node)
        given = read_arguments(
            read_inputs(context, written.inputs), declared.arguments, scope, name.place, name, "input"
        )
        inputs = {key: folded(value, name.place) for key, value in given.items()}
        for key, value in inputs.items():
            if node.after and value.op not in ("const", "unknown"):
                node.arguments[key], inner.inputs.fields[key,] = value, value.type
                inputs[key] = inner.inputs.read(key, optional=True)
        PatternChecker(context, inner, inputs, (*self._around, name.text)).check(written)
        node.ports = {signal.name: Port(node, signal.name) for signal in inner.signals}
        outputs: list[dict[Path, Type]] = [{(n,): e.type for n, e in s.outputs.items()} for s in inner.signals]
        node.binder.fields |= united(outputs) | _TIMED | {(g.CAUSES,): STRING}
        node.broken = not inner.signals or any(s.broken or (s.scope and s.scope.out_of_reach) for s in inner.signals)

    def _signal(self, node: Node, declared: NodeDeclaration, scope: Scope) -> None:
        assert node.after
        failed = {}
        for name, written in (declared.signal or {}).items():
            failed[name.text] = ""
            with self._context.problems.part():
                node.outputs[name.text] = read_value(written, scope)
                del failed[name]
        node.causes = [n.binder.read(*path, optional=True) for n in node.after.ancestors for path in _ids_of(n)]
        if declared.signal is None:  # the short form, whose steps read the event's own attributes
            node.scope = replace(scope, nodes={"cause": scope.nodes["cause"]}, out_of_reach={})
        else:
            node.scope = replace(
                scope, bare=None, names=node.outputs, out_of_reach=failed, spare=scope.all_bare_names()
            )
        node.broken = False
        with self._context.problems.part():
            node.limit = read_count(declared.limit, self._scope, "limit") if declared.limit else None
        if declared.silence is not None:
            node.span = read_duration(declared.silence, self._scope, "silence")
            if declared.silence_per is not None or not self._pattern.correlation:
                per = declared.silence_per or ()
                node.key = tuple(as_key(read_expression(text, node.scope), text.place) for text in per)
        elif declared.silence_per is not None:
            raise Mistake("`silence_per` needs `silence`", declared.given["silence_per"])
        for key in ("limit", "reset") if not self._pattern.correlation else ():
            if getattr(declared, key):
                self._context.problems.warn(f"`{key}` has no session to work on", declared.given[key], _NEEDS_SESSION)


def _ids_of(node: Node) -> list[Path]:
    if node.kind == g.JOIN:
        return [(operand, ID) for operand in node.takes]
    return [(ID,)] if node.takes else [(g.CAUSES,)] if node.kind in (g.PATTERN, g.OBJECT) else []
