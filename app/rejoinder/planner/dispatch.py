"""Finds the few rules that an event concerns among many that differ in an equality."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from rejoinder.expressions.gates import FEW
from rejoinder.kernel.order import Handler, Item
from rejoinder.model.types import Event

T = TypeVar("T")


class Guard(NamedTuple):
    """Unless the rule has state in the session, it acts only on events with one of these values at this position."""

    position: int
    values: tuple[Any, ...]


def index_of(guarded: Iterable[tuple[Guard, T]]) -> list[tuple[int, Callable[[Any, tuple[()]], Sequence[T]]]]:
    """For each position that a guard tests: the `get` that gives, for a value, all whose guard has it."""
    indexes: dict[int, dict[Any, list[T]]] = {}
    for guard, taker in guarded:
        for value in guard.values:
            indexes.setdefault(guard.position, {}).setdefault(value, []).append(taker)
    return [(position, index.get) for position, index in indexes.items()]


def indexed(handlers: Sequence[tuple[Guard | None, Handler]]) -> list[Handler]:
    """Handlers that do what all these do, for rules that keep no state between events."""
    guarded = [(guard, handle) for guard, handle in handlers if guard]
    if len(guarded) <= FEW:
        return [handle for _, handle in handlers]
    look_ups = index_of(guarded)

    def dispatch(item: Item, event: Event) -> None:
        for position, look_up in look_ups:
            for handle in look_up(event[position], ()):
                handle(item, event)

    return [*(handle for guard, handle in handlers if not guard), dispatch]
