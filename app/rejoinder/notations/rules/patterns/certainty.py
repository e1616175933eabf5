"""Finds what a rule does at once for every event of a type, whatever the event holds."""

from collections.abc import Iterator

from rejoinder.expressions.tree import Expr
from rejoinder.model.types import EventType
from rejoinder.notations.rules.nodes.event_condition import EventCondition
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.patterns.graph import Formula, Port
from rejoinder.notations.rules.steps import Effect, ThenStep


def _always(condition: Expr) -> bool:
    return condition.op == "const" and condition.value is True


def certain_effects(step: ThenStep) -> Iterator[Effect]:
    if _always(step.when) and not step.loop:
        yield from [step.effect] if step.effect else ()
        yield from (effect for inner in step.inner for effect in certain_effects(inner))


def certain_causes(signal: Signal, own: bool) -> frozenset[EventType]:
    """The types whose every event fires it. With `own`, the events are those that the rule has emitted."""
    if signal.limit or signal.silence is not None or not signal.after or signal.after.unless:
        return frozenset()
    return frozenset(_causes(signal.after.formula, own))


def _causes(formula: Formula, own: bool) -> set[EventType]:
    if not isinstance(formula, Port):
        word, parts = formula
        each = [_causes(part, own) for part in parts]
        return set.union(*each) if word == "any" else set.intersection(*each) if word == "all" else set()
    node = formula.node
    if formula.name != "true" or node.gated or not _always(node.when):
        return set()
    if isinstance(node, EventCondition):
        return {kind for kind in node.takes[""] if not (own and node.pattern.own.pass_by(node.named[""], kind))}
    if isinstance(node, ObjectCondition) and not node.instance and not node.declared.on_change:
        return {node.object.changed}
    return set()
