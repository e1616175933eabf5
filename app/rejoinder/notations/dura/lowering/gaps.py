"""Time points, and conditions that bound the gap between two of them, in whatever spelling."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import NOWHERE, Mistake, Place

SELF = "self"
OF_EVENTS = ("begin", "end")
OF_ACTIONS = ("request", "init", "succ", "fail")
Durations: TypeAlias = Callable[[Syntax], int | None]  # the value of a duration that is known before the run


class Point(NamedTuple):
    kind: str
    owner: str  # the label of an event or a sub-action, or `self`

    def __str__(self) -> str:
        return f"{self.kind}({self.owner})"


@dataclass(frozen=True)
class Gap:
    """`left <= right + most`, or `<` if strict. `ordered` is for `before`, where the order of events breaks a tie."""

    left: Point
    right: Point
    most: int
    strict: bool = False
    ordered: bool = False
    place: Place = field(default=NOWHERE, compare=False)


@dataclass(frozen=True)
class Formula:
    operator: str  # and, or, not
    parts: tuple[Formula | Gap, ...]
    place: Place = NOWHERE

    def gaps(self) -> list[Gap]:
        return [gap for part in self.parts for gap in (part.gaps() if isinstance(part, Formula) else [part])]


def point_of(syntax: Syntax) -> Point | None:
    if syntax.kind != "call" or syntax.value not in (*OF_EVENTS, *OF_ACTIONS, "time"):
        return None
    if len(syntax.parts) != 1 or syntax.parts[0].kind not in ("name", "sub_action"):
        example = "a" if syntax.value in OF_ACTIONS else "e"
        raise Mistake(f"`{syntax.value}` takes one label", syntax.place, f"as in `{syntax.value}({example})`")
    return Point("end" if syntax.value == "time" else syntax.value, syntax.parts[0].value)


def points_in(syntax: Syntax) -> dict[Point, Place]:
    """The points that a condition names, each with the place of its label."""
    found: dict[Point, Place] = {}
    for node in syntax.walk():
        if point := point_of(node):
            found.setdefault(point, node.parts[0].place)
        elif node.kind in ("before", "span"):
            for name in node.parts[:-1] if node.kind == "span" else node.parts:
                found.setdefault(Point("end", name.value), name.place)
    return found


def gaps_of(syntax: Syntax, durations: Durations) -> list[Gap] | None:
    """Gaps that together say what the condition says, if there are such."""
    place = syntax.place
    if syntax.kind == "before":
        first, second = (part.value for part in syntax.parts)
        return [Gap(Point("end", first), Point("begin", second), 0, strict=True, ordered=True, place=place)]
    if syntax.kind == "span":
        *events, length = syntax.parts
        if (most := durations(length)) is None:
            raise Mistake("`within` takes a fixed duration", length.place, "as in `2 min`, or a parameter")
        return [Gap(Point("end", x.value), Point("begin", y.value), most, place=place) for x in events for y in events]
    if syntax.kind == "binary" and syntax.value in ("<=", "<", ">=", ">", "=="):
        return _gaps_of_comparison(syntax, durations)
    return None


def _gaps_of_comparison(syntax: Syntax, durations: Durations) -> list[Gap] | None:
    place = syntax.place
    left, right = syntax.parts[::-1] if syntax.value in (">=", ">") else syntax.parts
    weights: Counter[Point | None] = Counter()
    if not (_add(left, 1, weights, durations) and _add(right, -1, weights, durations)):
        return None
    most = -weights.pop(None, 0)
    by_weight = sorted((weight, point) for point, weight in weights.items() if weight and point)
    if [weight for weight, _ in by_weight] != [-1, 1]:
        return None
    (_, subtracted), (_, added) = by_weight
    gap = Gap(added, subtracted, most, strict=syntax.value in ("<", ">"), place=place)
    return [gap, Gap(gap.right, gap.left, -most, place=place)] if syntax.value == "==" else [gap]


def _add(syntax: Syntax, sign: int, weights: Counter[Point | None], durations: Durations) -> bool:
    """Adds a sum's points to `weights`, and its durations under None. Returns whether it holds nothing else."""
    if point := point_of(syntax):
        weights[point] += sign
    elif syntax.kind == "negative":
        return _add(syntax.parts[0], -sign, weights, durations)
    elif syntax.kind == "binary" and syntax.value in ("+", "-"):
        second = sign if syntax.value == "+" else -sign
        return _add(syntax.parts[0], sign, weights, durations) and _add(syntax.parts[1], second, weights, durations)
    elif (duration := durations(syntax)) is None:
        return False
    else:
        weights[None] += sign * duration
    return True


def formula_of(syntax: Syntax, durations: Durations, refuse: Callable[[Syntax], Mistake]) -> Formula:
    """Reads `and`, `or` and `not` over gaps."""
    if syntax.kind in ("and", "or", "not"):
        return Formula(syntax.kind, tuple(formula_of(part, durations, refuse) for part in syntax.parts), syntax.place)
    if syntax.kind in ("before", "span") or (gaps := gaps_of(syntax, durations)) is None:
        raise refuse(syntax)
    return Formula("and", tuple(gaps), syntax.place)
