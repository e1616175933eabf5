"""Viability: only a dependency that holds back the start of a sub-action can be made to hold."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake, Place, Problems, nearest
from rejoinder.notations.dura.lowering.alternatives import combinations
from rejoinder.notations.dura.lowering.gaps import (
    OF_ACTIONS,
    SELF,
    Durations,
    Formula,
    Gap,
    Point,
    formula_of,
    points_in,
)

_FORM = "write `succ(a) + d <= init(b)` or `fail(a) + d <= init(b)`"


class Dependency(NamedTuple):
    point: Point
    delay: int


Needs: TypeAlias = list[tuple[Dependency, ...]]  # a sub-action is due once all the needs of any one entry have passed


def check_labels(syntax: Syntax, labels: Collection[str]) -> None:
    for point, place in points_in(syntax).items():
        if point.kind in OF_ACTIONS and point.owner not in (*labels, SELF):
            hint = nearest(point.owner, (*labels, SELF))
            raise Mistake(f"there is no sub-action `{point.owner}`", place, hint)


def needs_of(
    dependencies: Sequence[Syntax], labels: Sequence[str], durations: Durations, problems: Problems
) -> dict[str, Needs]:
    """By label. A dependency with an error is reported and left out."""
    needs: dict[str, Needs] = {label: [()] for label in labels}
    waiting = list(dependencies)
    while waiting:
        dependency = waiting.pop(0)
        if dependency.kind == "and" or (dependency.kind == "or" and len(dependency.parts) == 1):
            waiting += dependency.parts
            continue
        with problems.part():
            check_labels(dependency, labels)
            formula = formula_of(dependency, durations, lambda part: _not_viable(part.place, _FORM))
            ways = _ways(formula)
            first, *others = dict.fromkeys(gap.right.owner for gap in formula.gaps())
            if others:
                hint = f"this `or` could hold back `{first}` or `{others[0]}`; a join names one `init`"
                raise _not_viable(dependency.place, hint)
            needs[first] = [old + new for old, new in combinations([needs[first], ways], dependency.place)]
    return needs


def _ways(part: Formula | Gap) -> Needs:
    if isinstance(part, Gap):
        return [(_need(part),)]
    if part.operator == "not":
        raise _not_viable(part.place, _FORM)
    choices = [_ways(each) for each in part.parts]
    if part.operator == "or":
        return [way for ways in choices for way in ways]
    return [tuple(need for way in chosen for need in way) for chosen in combinations(choices, part.place)]


def _need(gap: Gap) -> Dependency:
    if gap.right.kind != "init" or gap.right.owner == SELF:
        hint = f"nothing can hold back `{gap.right}`; to have this proved instead, put it after `hence`"
    elif gap.left.kind not in ("succ", "fail") or gap.left.owner == SELF:
        hint = f"a start can wait only for another sub-action's end: {_FORM}"
    elif gap.most > 0:
        hint = f"`{gap.left}` is not known ahead of time, so the delay cannot be negative"
    elif gap.strict:
        hint = "write `<=`, with a delay if there must be a gap"
    else:
        return Dependency(gap.left, -gap.most)
    raise _not_viable(gap.place, hint)


def _not_viable(place: Place, hint: str) -> Mistake:
    return Mistake("this dependency is not viable", place, hint)
