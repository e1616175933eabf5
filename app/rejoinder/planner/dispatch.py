"""Finds the few rules that an event concerns among many that differ in an equality."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rejoinder.expressions.gates import FEW
from rejoinder.kernel.order import Handler, Item
from rejoinder.kernel.table import Row
from rejoinder.model.types import Event
from rejoinder.notations.rules.operators.patterns import Step
from rejoinder.notations.rules.operators.sessions import RULES


class Guard(NamedTuple):
    """Unless the rule has state in the session, it acts only on events with one of these values at this position."""

    position: int
    values: tuple[Any, ...]


class Taker(NamedTuple):
    names: list[str | int]  # under which a session may hold its state
    guard: Guard | None
    step: Step


def indexed(handlers: Sequence[tuple[Guard | None, Handler]]) -> list[Handler]:
    """Handlers that do what all these do, for rules that keep no state between events."""
    guarded = [(guard, handle) for guard, handle in handlers if guard]
    if len(guarded) <= FEW:
        return [handle for _, handle in handlers]
    indexes: dict[int, dict[Any, list[Handler]]] = {}
    for guard, handle in guarded:
        for value in guard.values:
            indexes.setdefault(guard.position, {}).setdefault(value, []).append(handle)
    look_ups = [(position, index.get) for position, index in indexes.items()]

    def dispatch(item: Item, event: Event) -> None:
        for position, look_up in look_ups:
            for handle in look_up(event[position], ()):
                handle(item, event)

    return [*(handle for guard, handle in handlers if not guard), dispatch]


def dispatched(rules: Sequence[Taker]) -> tuple[Step, ...]:
    """Steps that do what all the rules' steps do. Their order is free, because every output carries its own."""
    guarded = [(names, guard, step) for names, guard, step in rules if guard]
    if len(guarded) <= FEW:
        return tuple(rule.step for rule in rules)
    step_of = {name: step for names, _, step in guarded for name in names}.get
    indexes: dict[int, dict[Any, list[Step]]] = {}
    for _, guard, step in guarded:
        for value in guard.values:
            indexes.setdefault(guard.position, {}).setdefault(value, []).append(step)
    look_ups = [(position, index.get) for position, index in indexes.items()]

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
