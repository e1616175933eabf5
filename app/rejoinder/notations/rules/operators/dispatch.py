"""Finds the few rules of a session that an event concerns, among many that differ in an equality."""

from collections.abc import Sequence
from typing import NamedTuple

from rejoinder.expressions.gates import FEW
from rejoinder.kernel.order import Item
from rejoinder.kernel.table import Row
from rejoinder.model.types import Event
from rejoinder.notations.rules.operators.patterns import Step
from rejoinder.notations.rules.operators.sessions import RULES
from rejoinder.planner.dispatch import Guard, index_of


class GuardedStep(NamedTuple):
    names: list[str | int]  # under which a session may hold its state
    guard: Guard | None
    step: Step


def dispatched(rules: Sequence[GuardedStep]) -> tuple[Step, ...]:
    """Steps that do what all the rules' steps do. Their order is free, because every output carries its own."""
    guarded = [(names, guard, step) for names, guard, step in rules if guard]
    if len(guarded) <= FEW:
        return tuple(rule.step for rule in rules)
    step_of = {name: step for names, _, step in guarded for name in names}.get
    look_ups = index_of((guard, step) for _, guard, step in guarded)

    def dispatch(item: Item, event: Event, session: Row) -> None:
        with_state = dict.fromkeys(map(step_of, session[RULES])) if session[RULES] else ()
        for step in with_state:
            if step:
                step(item, event, session)
        for position, look_up in look_ups:
            for step in look_up(event[position], ()):
                if step not in with_state:
                    step(item, event, session)

    return (*(rule.step for rule in rules if not rule.guard), dispatch)
