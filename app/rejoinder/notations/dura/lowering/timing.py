"""How long a query must keep each event, how long it waits for one that must not occur, and when it can end."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from math import inf
from typing import TypeAlias

from rejoinder.model.problems import Mistake
from rejoinder.notations.dura.lowering.alternatives import Alternative, Group, alternatives_of
from rejoinder.notations.dura.lowering.bounds import Bounds
from rejoinder.notations.dura.lowering.gaps import Durations, Point
from rejoinder.notations.dura.parser.tree import EventTerm, Query, place_of

Spans: TypeAlias = Callable[[EventTerm], float]  # how long an event that fits the pattern can last
Limits: TypeAlias = dict[Point, int]  # an event ends no later than this long after each of these points


def end_of(pattern: EventTerm) -> Point:
    return Point("end", pattern.label.text)


@dataclass(frozen=True)
class Timed:
    """An alternative with its bounds. Those of a `not` take in the conditions of the events that must occur."""

    alternative: Alternative
    present: Bounds
    absent: tuple[Bounds, ...]

    def groups(self) -> list[tuple[Group, Bounds]]:
        """The events that must occur, then those of each `not`."""
        return [(self.alternative.present, self.present), *zip(self.alternative.absent, self.absent, strict=True)]

    def keep(self, pattern: EventTerm, group: Group, bounds: Bounds) -> float:
        """How long after an event another can come that completes a combination with it. Below 0 if none can."""
        others = {*self.alternative.present.patterns, *group.patterns} - {pattern}
        return max((bounds.most(end_of(pattern), end_of(other)) for other in others), default=-1)

    def waits(self) -> list[tuple[EventTerm, Group, Limits]]:
        """For each event that must not occur, how long the points of a combination leave it possible."""
        points = [Point(kind, p.label.text) for p in self.alternative.present.patterns for kind in ("begin", "end")]
        return [
            (pattern, group, _limits(pattern, bounds, points + self.alternative.anchors))
            for group, bounds in self.groups()[1:]
            for pattern in group.patterns
        ]

    def closing(self) -> list[Limits]:
        """For each event, its limits from outside the query. The time bound ends when all events are past one."""
        anchors = self.alternative.anchors
        return [_limits(pattern, bounds, anchors) for group, bounds in self.groups() for pattern in group.patterns]

    def bounded_by(self, owners: Collection[Point]) -> bool:
        """Whether its time bound ends, given that each of these points comes or is known never to."""
        if not self.alternative.patterns:
            return all(point in owners for point in self.alternative.anchors)
        return all(any(point in owners for point in limits) for limits in self.closing())

    @property
    def span(self) -> float:
        """How long after the earliest begin among its events a match can come."""
        patterns = self.alternative.present.patterns
        begins = [Point("begin", pattern.label.text) for pattern in patterns]
        return max(
            (b.most(begin, end_of(p)) for group, b in self.groups() for p in group.patterns for begin in begins),
            default=0,
        )


def _limits(pattern: EventTerm, bounds: Bounds, points: Iterable[Point]) -> Limits:
    return {point: int(most) for point in points if (most := bounds.most(point, end_of(pattern))) < inf}


def time_query(query: Query, given: Iterable[str], durations: Durations, spans: Spans) -> list[Timed]:
    """The alternatives that can match. Raises Mistake."""
    found = []
    for alternative in alternatives_of(query, given, durations):
        present = alternative.present
        bounds = [
            Bounds((*present.gaps, *group.gaps), {p.label.text: spans(p) for p in (*present.patterns, *group.patterns)})
            for group in (present, *alternative.absent)
        ]
        if not bounds[0].contradictory:
            found.append(_without_idle_negations(alternative, bounds))
    if not found:
        raise Mistake("this query can never match: its time conditions contradict each other", place_of(query))
    for timed in found:
        for pattern, _, limits in timed.waits():
            if not limits:
                raise Mistake(
                    f"this query could hold events for ever: nothing says how long to wait for `{_shown(pattern)}`",
                    pattern.label.place,
                    _example(pattern, timed, "end({late}) - {early} <= 5 min"),
                )
    return found


def _without_idle_negations(alternative: Alternative, bounds: list[Bounds]) -> Timed:
    """A `not` whose conditions can never hold is an error, unless it is one of several ways through an `or`."""
    possible = [(group, b) for group, b in zip(alternative.absent, bounds[1:], strict=True) if not b.contradictory]
    for group in alternative.absent:
        if all(group.patterns != other.patterns for other, _ in possible):
            message = "this `not` rules nothing out: its time conditions contradict each other"
            raise Mistake(message, group.patterns[0].label.place)
    kept = Alternative(alternative.present, tuple(group for group, _ in possible))
    return Timed(kept, bounds[0], tuple(b for _, b in possible))


def check_lets_go(timed: Timed, query: Query) -> None:
    """For a query outside an action, whose events nothing else would ever clear away."""
    if not timed.alternative.present.patterns:
        raise Mistake("each alternative of this query needs an event that does occur", place_of(query))
    for group, bounds in timed.groups():
        for pattern in group.patterns:
            if timed.keep(pattern, group, bounds) == inf:
                form = "{{{other}, {late}}} within 5 min"
                raise Mistake(
                    f"this query could hold events for ever: no time bound lets it forget `{_shown(pattern)}`",
                    pattern.label.place,
                    _example(pattern, timed, form if group is timed.alternative.present else "{other} before {late}"),
                )


def _shown(pattern: EventTerm) -> str:
    return pattern.label.partition("#")[0]


def _example(pattern: EventTerm, timed: Timed, form: str) -> str:
    other = next((p for p in timed.alternative.present.patterns if p is not pattern), None)
    if "#" in pattern.label or (other and "#" in other.label):
        return "label the events, as in `event e: …`, and bound their times"
    early = f"end({other.label})" if other else "init(self)"
    return f"add a condition such as `{form.format(late=pattern.label, early=early, other=other and other.label)}`"
