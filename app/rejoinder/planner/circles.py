"""Finds operators that feed each other, and proves where they keep one key."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from rejoinder.expressions.tree import Binder
from rejoinder.planner.operators import ANY, EACH, KEY, Intake, Operator, Output, Route


@dataclass(frozen=True)
class Edge:
    producer: Operator
    output: Output
    consumer: Operator

    @property
    def intake(self) -> Intake:
        return next(intake for intake in self.consumer.intakes if intake.type is self.output.type)


class Named(Protocol):
    @property
    def name(self) -> str: ...


N = TypeVar("N", bound=Named)
Keys = dict[Operator, tuple[str, ...]]  # the attributes by which operators without a key of their own can be routed


def components(operators: Iterable[N], after: Callable[[N], Iterable[N]]) -> list[list[N]]:
    """Strongly connected components, producers first. Tarjan's algorithm, without recursion."""
    index: dict[N, int] = {}
    low: dict[N, int] = {}  # of those that are in no component yet
    found: list[list[N]] = []
    for root in operators:
        path: list[tuple[N, Iterator[N]]] = [] if root in index else [(root, iter(after(root)))]
        while path:
            operator, following = path[-1]
            if operator not in index:
                index[operator] = low[operator] = len(index)
            if (other := next(following, None)) is not None:
                if other not in index:
                    path.append((other, iter(after(other))))
                elif other in low:
                    low[operator] = min(low[operator], index[other])
                continue
            path.pop()
            if low[operator] == index[operator]:
                found.append([])
                while operator in low:
                    found[-1].append(low.popitem()[0])
            else:
                low[path[-1][0]] = min(low[path[-1][0]], low[operator])
    return [sorted(component, key=lambda operator: operator.name) for component in reversed(found)]


def keeps_its_key(circle: Sequence[Operator], edges: Sequence[Edge]) -> bool:
    """Whether every edge copies one key unchanged. If so, operators that had no key are given that one."""
    if any(operator.single for operator in circle):
        return False
    keyless = [operator for operator in circle if any(intake.route.how == ANY for intake in operator.intakes)]
    given = _keys_for(keyless, edges)
    for edge in edges:
        own = given.get(edge.producer) if edge.producer in keyless else _key_parts(edge.producer)
        if not (copied := _copied(edge, given)) or own != copied:
            return False
    return _spread(keyless, given)


def _copied(edge: Edge, given: Keys) -> tuple[int | str | None, ...]:
    """For each part of the consumer's key, what the producer copies into it."""
    route = edge.intake.route
    wanted = given.get(edge.consumer) if route.how == ANY else route.attributes
    return tuple(edge.output.copies.get(name) for name in wanted or ())


def _keys_for(keyless: Sequence[Operator], edges: Sequence[Edge]) -> Keys:
    """A key spreads backwards along the edges, by at least one operator in each round."""
    given: Keys = {}
    outgoing = [edge for edge in edges if edge.producer in keyless]
    for _ in keyless:
        for edge in outgoing:
            copied = _copied(edge, given)
            if copied and all(isinstance(name, str) for name in copied):
                given.setdefault(edge.producer, tuple(map(str, copied)))
    return given


def _spread(keyless: Sequence[Operator], given: Keys) -> bool:
    """Routes them by those keys, if all their events have the attributes."""
    intakes = [(operator, intake) for operator in keyless for intake in operator.intakes if intake.route.how == ANY]
    if not all(name in intake.type.attributes for operator, intake in intakes for name in given[operator]):
        return False
    for operator, intake in intakes:
        route = Route.by(Binder.of_event(intake.type), given[operator])
        operator.intakes[operator.intakes.index(intake)] = replace(intake, route=route)
        operator.key = ", ".join(given[operator])
    return True


def _key_parts(operator: Operator) -> tuple[int, ...] | None:
    widths = {len(intake.route.key) for intake in operator.intakes if intake.route.how in (KEY, EACH)}
    return tuple(range(widths.pop())) if len(widths) == 1 else None
