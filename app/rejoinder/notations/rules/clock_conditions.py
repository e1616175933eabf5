"""Warns of a condition that waits for `now()` to move on, although nothing looks at it again when it has."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

from rejoinder.expressions import primitives
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.model.types import TIME, EventType
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.patterns.graph import Node
from rejoinder.notations.rules.patterns.rule_code import WrittenRules
from rejoinder.notations.rules.steps import ThenStep
from rejoinder.sections.context import Context

_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}
_SIGNS = {"+": 1, "-": -1}
_HINT = "to wait, use a pattern with a timer, such as {timer: 90s, start: opened}"


class _Term(NamedTuple):
    factor: int
    value: Expr


def warn_of_clock_conditions(context: Context) -> None:
    for rule in context.of(WrittenRules).values():
        for node in rule.top.all_nodes():
            for condition, place in node.conditions:
                if any(part.op == "now" for part in condition.walk()) and _Instant(context, node).defeats(condition):
                    moment = "the object changes" if isinstance(node, ObjectCondition) else "the event is handled"
                    cause = f"this test of `now()` can hardly hold, since it is made only at the moment when {moment}"
                    context.problems.warn(cause, place, _HINT)


def _steps(node: Signal) -> Iterator[ThenStep]:
    return (step for _, outer in node.steps for step in outer.walk())


class _Instant:
    """The moment at which a node's conditions are looked at, and the values that are that moment."""

    def __init__(self, context: Context, node: Node) -> None:
        self._context, self._node = context, node
        self._binders = list(_binders_of_the_moment(node))

    def defeats(self, condition: Expr, wanted: bool = True) -> bool:
        """Whether the condition, or one of its alternatives, needs time to have passed."""
        if condition.op in ("and", "or"):
            return any(self.defeats(part, wanted) for part in condition.args)
        if condition.op == "not":
            return self.defeats(condition.args[0], not wanted)
        if condition.op not in _TESTS:
            return False
        terms = [*_terms(condition.args[0], 1), *_terms(condition.args[1], -1)]
        sign = self._sign_of(terms) if any(term.value.op == "now" for term in terms) else None
        return sign is not None and _TESTS[condition.op](sign, 0) != wanted

    def _sign_of(self, terms: list[_Term]) -> int | None:
        """Its sign, or None unless the times cancel out. An amount that is not known is taken as positive."""
        moments, known = 0, 0.0
        signs = set[bool]()
        for factor, value in terms:
            if self._is_now(value):
                moments += factor
            elif value.type.kind in ("timestamp", "date"):
                return None
            elif value.op == "const" and value.value is not None:
                known += factor * float(value.value)
            elif any(part.type.kind in ("timestamp", "date") for part in value.walk()):
                return None
            else:
                signs.add(factor > 0)
        signs |= {known > 0} if known else set()
        if moments or len(signs) > 1:
            return None
        return (1 if signs.pop() else -1) if signs else 0

    def _is_now(self, value: Expr) -> bool:
        if value.op != "field":
            return value.op == "now"
        binder, path = value.value
        if binder not in self._binders:
            return False
        if path == (TIME,):
            return True
        if binder.event_type:
            return _has_new_event(self._node) and path[0] in self._time_attributes(binder.event_type)
        return self._is_stamped(path[0])

    def _time_attributes(self, kind: EventType) -> set[str | None]:
        sources = [source for source in self._context.application.sources.values() if source.type == kind.name]
        return {kind.time, *(source.time.field for source in sources if source.time)}

    def _is_stamped(self, attribute: str) -> bool:
        """Whether the node looks only at updates, each of which sets this attribute to its own moment."""
        if not isinstance(self._node, ObjectCondition) or self._node.gated or self._node.pattern.correlation:
            return False
        kind, stamps = self._node.object, []
        if any(source.table == kind.name for source in self._context.application.sources.values()):
            return False
        for signal in (node for rule in self._context.of(WrittenRules).values() for node in rule.top.own_nodes(Signal)):
            for effect in (step.effect for step in _steps(signal) if step.effect and step.effect.type is kind.update):
                value = _set_by(effect.values[-2], attribute)
                stamps.append(value is not None and _Instant(self._context, signal)._is_now(value))
        return bool(stamps) and all(stamps)


def _set_by(argument: Expr, attribute: str) -> Expr | None:
    """What an update's argument gives to an attribute, without the test of whether it fits."""
    if argument.value is not primitives.record or attribute not in argument.args[0].value:
        return None
    value: Expr = argument.args[1].args[argument.args[0].value.index(attribute)]
    return value.args[0] if value.op in ("call", "coalesce") else value


def _binders_of_the_moment(node: Node) -> Iterator[Binder]:
    """The node's own, and those of the nodes that set it off without any wait."""
    yield node.binder
    if node.after and node.acts_at_once:
        yield node.after.cause
        if len(node.after.ports) == 1:
            yield from _binders_of_the_moment(node.after.ports[0].node)


def _has_new_event(node: Node) -> bool:
    """A timer passes on the attributes of the event that started it, which are from an earlier moment."""
    if node.after and node.acts_at_once:
        return all(_has_new_event(port.node) for port in node.after.ports)
    return node.hears_new_events


def _terms(value: Expr, factor: int) -> Iterator[_Term]:
    if value.op in _SIGNS:
        yield from _terms(value.args[0], factor)
        yield from _terms(value.args[1], factor * _SIGNS[value.op])
    elif _is_scaled(value):
        yield from _terms(value.args[0], factor)
    else:
        yield _Term(factor, value)


def _is_scaled(value: Expr) -> bool:
    """As in `seconds(d)` or `d / 1m`, which keep a duration's sign."""
    if not value.args or value.args[0].type.kind != "duration":
        return False
    divisor = value.args[-1]
    is_quotient = value.op == "/" or value.value is primitives.divide
    return is_quotient and divisor.op == "const" and divisor.value > 0
