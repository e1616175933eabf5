"""Fairness: every sub-action can start, whichever alternative of each join is taken.

Trying every choice of alternatives would take exponential time. A cycle passes each sub-action once, so the graph of
all alternatives has the same cycles. A conflict is two paths that share one choice wherever they meet, so it is found
by walking both at once.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TypeAlias

from rejoinder.notations.dura.lowering.gaps import Point

Waits: TypeAlias = Mapping[str, Sequence[Sequence[Point]]]  # by label: alternatives, each with the points it waits for


def in_order(waits: Waits) -> list[str]:
    """Each sub-action after those it waits for, and else as written. Those in or behind a cycle are left out."""
    done: dict[str, None] = {}
    earlier = {label: set(_earlier(label, waits)) for label in waits}
    while ready := next((label for label in waits if label not in done and earlier[label] <= done.keys()), None):
        done[ready] = None
    return list(done)


def never_starting(waits: Waits) -> dict[str, str]:
    """The sub-actions that can never start, each with the reason."""
    order = {label: place for place, label in enumerate(in_order(waits))}
    reasons = {label: _cycle(label, waits, order) for label in waits if label not in order}
    clear: set[tuple[Point, Point]] = set()
    for label in order:
        if stuck := next((other for other in _earlier(label, waits) if other in reasons), None):
            reasons[label] = f"it waits for `{stuck}`, which can never start"
        elif both := _conflict(label, waits, order, clear):
            reasons[label] = f"it needs both the success and the failure of `{both}`"
    return reasons


def _earlier(label: str, waits: Waits) -> list[str]:
    return [point.owner for points in waits[label] for point in points]


def _cycle(label: str, waits: Waits, order: Mapping[str, int]) -> str:
    paths = [[label]]
    for path in paths:
        for other in _earlier(path[-1], waits):
            if other == label:
                return "it waits for " + "".join(f"`{step}`, which waits for " for step in path[1:]) + f"`{label}`"
            if all(other != known[-1] for known in paths):
                paths.append([*path, other])
    stuck = next(other for other in _earlier(label, waits) if other not in order)
    return f"it waits for `{stuck}`, which can never start"


def _conflict(label: str, waits: Waits, order: Mapping[str, int], clear: set[tuple[Point, Point]]) -> str | None:
    """`clear` holds the pairs of points that are known to go together."""
    pairs = [pair for points in waits[label] for pair in combinations(points, 2)]
    seen: set[tuple[Point, Point]] = set()
    while pairs:
        early, late = sorted(pairs.pop(), key=lambda point: (order[point.owner], point.kind))
        if (early, late) in seen or (early, late) in clear:
            continue
        seen.add((early, late))
        if early.owner != late.owner:
            pairs += [(early, point) for points in waits[late.owner] for point in points]
        elif {early.kind, late.kind} == {"succ", "fail"}:
            return early.owner
    clear |= seen
    return None
