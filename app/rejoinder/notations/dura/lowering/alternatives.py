"""Multiplies out a query's `or`s, and gives each condition to the events that must occur or to those that must not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import TypeVar

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake, Place
from rejoinder.notations.dura.lowering.gaps import OF_EVENTS, Durations, Gap, Point, gaps_of, points_in
from rejoinder.notations.dura.parser.tree import EventTerm, Query, patterns_of, place_of

MOST_ALTERNATIVES = 256
MOST_EVENTS = 16
T = TypeVar("T")


@dataclass(frozen=True)
class Group:
    """Events that occur together, and what holds of them."""

    patterns: tuple[EventTerm, ...]
    gaps: tuple[Gap, ...]
    tests: tuple[Syntax, ...]  # the conditions that are not gaps

    @property
    def points(self) -> list[Point]:
        values = (*self.tests, *(value for pattern in self.patterns for value in pattern.term.values))
        named = [point for gap in self.gaps for point in (gap.left, gap.right)]
        return list(dict.fromkeys(named + [point for value in values for point in points_in(value)]))


@dataclass(frozen=True)
class Alternative:
    present: Group
    absent: tuple[Group, ...]

    @property
    def patterns(self) -> list[EventTerm]:
        return [pattern for group in (self.present, *self.absent) for pattern in group.patterns]

    @property
    def anchors(self) -> list[Point]:
        """The points that it names and that are not of its own events. It cannot match before all have come."""
        labels = {pattern.label for pattern in self.patterns}
        points = (point for group in (self.present, *self.absent) for point in group.points)
        return list(dict.fromkeys(p for p in points if p.kind not in OF_EVENTS or p.owner not in labels))


@dataclass(frozen=True)
class _Draft:
    patterns: tuple[EventTerm, ...] = ()
    conditions: tuple[Syntax, ...] = ()
    absent: tuple[_Draft, ...] = ()


def combinations(choices: Sequence[Sequence[T]], place: Place) -> Iterator[tuple[T, ...]]:
    if prod(map(len, choices)) > MOST_ALTERNATIVES:
        raise Mistake(f"the `or`s here multiply to more than {MOST_ALTERNATIVES} alternatives", place)
    return product(*choices)


def alternatives_of(query: Query, given: Iterable[str], durations: Durations) -> list[Alternative]:
    """`given` are the variables that are bound before the query begins. Raises Mistake."""
    place, outer = place_of(query), set(given)
    everywhere, found = _names(patterns_of(query)), []
    for draft in _drafts(query):
        _check_labels(draft, place)
        present, negated = _deal_conditions(draft, _names(draft.patterns) | outer, everywhere)
        absent = tuple(
            group
            for part, conditions in zip(draft.absent, negated, strict=True)
            for group in _groups(part.patterns, conditions, durations, place)
        )
        found += [Alternative(group, absent) for group in _groups(draft.patterns, present, durations, place)]
    return [alternative for (alternative,) in combinations([found], place)]


def _deal_conditions(draft: _Draft, bound: set[str], everywhere: set[str]) -> tuple[list[Syntax], list[list[Syntax]]]:
    """The conditions on the events that must come, and those of each `not`."""
    own = [_names(absent.patterns) - bound for absent in draft.absent]
    only_absent = set[str]().union(*own)
    missing = everywhere - bound - only_absent
    present, negated = [], [list(_applicable(absent.conditions, missing)) for absent in draft.absent]
    for condition in _applicable(draft.conditions, missing):
        concerned = [number for number, names in enumerate(own) if names & names_in(condition)]
        if not concerned:
            present.append(condition)
        for number in concerned:
            others = only_absent - own[number]
            if condition.kind != "span" and others & names_in(condition):
                hint = "write one condition for each, or put both in one `not and{…}`"
                raise Mistake("this condition names events of two different `not`s", condition.place, hint)
            negated[number] += _applicable([condition], others)
    return present, negated


def _drafts(query: Query) -> list[_Draft]:
    if isinstance(query, EventTerm):
        return [_Draft((query,))]
    operands = [_drafts(operand) for operand in query.operands]
    if query.operator == "or":
        return [draft for drafts in operands for draft in drafts]
    if query.operator == "not":
        if any(draft.absent or not draft.patterns for draft in operands[0]):
            raise Mistake("a `not` holds events, and no further `not`", query.place)
        return [_Draft(absent=tuple(operands[0]))]
    return [_together(chosen, query.conditions) for chosen in combinations(operands, query.place)]


def _together(drafts: Sequence[_Draft], conditions: Iterable[Syntax]) -> _Draft:
    return _Draft(
        tuple(pattern for draft in drafts for pattern in draft.patterns),
        (*(condition for draft in drafts for condition in draft.conditions), *conditions),
        tuple(absent for draft in drafts for absent in draft.absent),
    )


def _check_labels(draft: _Draft, place: Place) -> None:
    if len(draft.patterns) + sum(len(absent.patterns) for absent in draft.absent) > MOST_EVENTS:
        raise Mistake(f"this query joins more than {MOST_EVENTS} events", place)
    for absent in draft.absent or (_Draft(),):
        labels = [pattern.label for pattern in (*draft.patterns, *absent.patterns)]
        for number, label in enumerate(labels):
            if label in labels[:number]:
                raise Mistake(f"`{label}` labels two events of this query", label.place)


def _names(patterns: Iterable[EventTerm]) -> set[str]:
    return {name for pattern in patterns for name in (pattern.label, *pattern.term.variables)}


def names_in(syntax: Syntax) -> set[str]:
    return {node.value for node in syntax.walk() if node.kind == "name"}


def _applicable(conditions: Iterable[Syntax], missing: set[str]) -> Iterator[Syntax]:
    """The single conditions, less what they say about the events of other alternatives."""
    for condition in conditions:
        if condition.kind == "and":
            yield from _applicable(condition.parts, missing)
        elif not names_in(condition) & missing:
            yield condition
        elif condition.kind == "span":
            events = [event for event in condition.parts[:-1] if event.value not in missing]
            yield from [replace(condition, parts=(*events, condition.parts[-1]))] if events else []
        elif condition.kind == "or":
            kept = [parts for part in condition.parts if (parts := tuple(_applicable([part], missing)))]
            options = tuple(Syntax("and", condition.place, None, parts) for parts in kept)
            yield from [replace(condition, parts=options)] if options else []


def _groups(
    patterns: tuple[EventTerm, ...], conditions: Sequence[Syntax], durations: Durations, place: Place
) -> Iterator[Group]:
    """One group for each way through the `or`s that speak of time, since each way has bounds of its own."""
    for way in _ways(Syntax("and", place, None, tuple(conditions))):
        read = [(condition, gaps_of(condition, durations)) for condition in way]
        gaps = tuple(gap for _, gaps in read for gap in gaps or ())
        yield Group(patterns, gaps, tuple(condition for condition, gaps in read if gaps is None))


def _ways(condition: Syntax) -> list[list[Syntax]]:
    if condition.kind == "and":
        choices = [_ways(part) for part in condition.parts]
        return [[part for way in chosen for part in way] for chosen in combinations(choices, condition.place)]
    if condition.kind == "or" and points_in(condition):
        return [way for part in condition.parts for way in _ways(part)]
    return [[condition]]
