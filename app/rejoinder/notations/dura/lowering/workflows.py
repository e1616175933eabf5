"""Actions as far as time goes: what each waits for and what bounds it. No type plays a part here."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.document import Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, Place, Problems, nearest
from rejoinder.notations.dura.lowering import fairness
from rejoinder.notations.dura.lowering.alternatives import combinations
from rejoinder.notations.dura.lowering.dependencies import Needs, check_labels, needs_of
from rejoinder.notations.dura.lowering.gaps import (
    OF_ACTIONS,
    OF_EVENTS,
    SELF,
    Durations,
    Formula,
    Point,
    formula_of,
    points_in,
)
from rejoinder.notations.dura.lowering.timing import Spans, Timed, time_query
from rejoinder.notations.dura.parser import tree

REQUESTED, INITIATED = Point("request", SELF), Point("init", SELF)
MOST_STEPS = 200
_BOUND_EXAMPLE = "add a condition such as `end(e) - init(self) <= 5 min`"


@dataclass(frozen=True)
class SubAction:
    written: tree.SubActionClause
    action: Workflow
    needs: Needs
    condition: list[Timed] | None

    @property
    def label(self) -> str:
        return self.written.label.text


@dataclass(frozen=True, eq=False)
class Workflow:
    """An atomic action has no steps."""

    name: Scalar
    timeout: int | None = None
    succeeds_after: int | None = None
    initiated_on: list[Timed] | None = None
    succeeds_on: list[Timed] | None = None
    knowing: tuple[Formula, ...] = ()
    steps: tuple[SubAction, ...] = ()  # each after those that it waits for
    assertions: tuple[Formula, ...] = ()
    triggers: tuple[Point, ...] = ()  # the times of the events of its `ON` that an anonymous action names
    height: int = 0  # how deep sub-actions nest below it

    @property
    def reports(self) -> bool:
        """Whether its actuator says how it ended."""
        return not self.steps and self.succeeds_on is None and self.succeeds_after is None

    @property
    def handled_failures(self) -> set[str]:
        points = (need.point for step in self.steps for way in step.needs for need in way)
        return {point.owner for point in points if point.kind == "fail"}

    @property
    def surely_ends(self) -> bool:
        """Of an atomic action: whether it ends even if no event ever comes."""
        starts = self.initiated_on is None or _bounded(self.initiated_on, [REQUESTED])
        points = [REQUESTED, INITIATED] if starts else [REQUESTED]
        judged = self.succeeds_on is not None and _bounded(self.succeeds_on, points)
        return self.timeout is not None or judged or (starts and self.succeeds_after is not None)


def _bounded(query: Sequence[Timed], points: Collection[Point]) -> bool:
    return all(timed.bounded_by(points) for timed in query)


def check_points(query: tree.Query, allowed: Collection[Point], labels: Collection[str] | None) -> None:
    """`labels` are those of the sub-actions, or None outside an action."""
    events = {pattern.label.text for pattern in tree.patterns_of(query)}
    values = [value for pattern in tree.patterns_of(query) for value in pattern.term.values]
    for syntax in (*tree.conditions_of(query), *values):
        if labels is not None:
            check_labels(syntax, labels)
        for point, place in points_in(syntax).items():
            if point not in allowed and not (point.kind in OF_EVENTS and point.owner in events):
                raise _unknown_point(point, place, events, labels)


def _unknown_point(point: Point, place: Place, events: set[str], labels: Collection[str] | None) -> Mistake:
    if point.kind in OF_EVENTS:
        if point.owner in (labels or ()):
            hint = f"write `init({point.owner})` or `succ({point.owner})`"
        else:
            hint = nearest(point.owner, (label for label in events if "#" not in label))
        return Mistake(f"no event of this query is labelled `{point.owner}`", place, hint)
    if labels is None:
        return Mistake(f"`{point.kind}` is a time of an action, and this query belongs to none", place)
    return Mistake(f"`{point}` is never known while this query runs", place)


def check_values(term: tree.Term, known: Collection[Point], labels: Collection[str]) -> None:
    for value in term.values:
        check_labels(value, labels)
        for point, place in points_in(value).items():
            if point not in known:
                raise Mistake(f"`{point}` need not be known when `{term.name}` is requested", place)


class Workflows:
    def __init__(self, durations: Durations, spans: Spans, problems: Problems) -> None:
        self._durations, self._spans, self._problems = durations, spans, problems

    def atomic(self, written: tree.Atomic, inputs: Collection[str]) -> Workflow:
        """Raises Mistake."""
        timeout = self._duration(written.timeout, "timeout", 1)
        after = self._duration(written.succeeds_after, "succeeds after", 0)
        if written.timeout and timeout is not None and after is not None and after > timeout:
            self._problems.warn(f"`{written.name}` always times out before it succeeds", written.timeout.place)
        return Workflow(
            written.name,
            timeout,
            after,
            self._query(written.initiated_on, inputs, [REQUESTED], ()),
            self._query(written.succeeds_on, inputs, [REQUESTED, INITIATED], ()),
            tuple(self._formula(part, "knowing", (), ()) for part in written.knowing),
        )

    def complex(
        self, name: Scalar, body: tree.Body, actions: Sequence[Workflow], inputs: Collection[str], triggers: list[Point]
    ) -> Workflow:
        """`actions` are those of the body's steps. Raises Mistake or AlreadyReported."""
        labels, failures = _labels(body), self._problems.failures
        points = [REQUESTED, INITIATED, *triggers, *(Point(kind, label) for label in labels for kind in OF_ACTIONS)]
        needs, steps = needs_of(body.dependencies, labels, self._durations, self._problems), {}
        for step, action in zip(body.steps, actions, strict=True):
            with self._problems.part():
                condition = self._query(step.condition, inputs, points, labels)
                steps[step.label.text] = SubAction(step, action, needs[step.label], condition)
        succeeds_on, assertions = None, []
        with self._problems.part():
            succeeds_on = self._query(body.succeeds_on, inputs, points, labels)
        for part in body.assertions:
            with self._problems.part():
                assertions.append(self._formula(part, "hence", labels, triggers))
        if len(steps) == len(labels):
            waits = {label: _waits(step) for label, step in steps.items()}
            for label, reason in fairness.never_starting(waits).items():
                self._problems.error(f"`{label}` can never start: {reason}", steps[label].written.label.place)
        if self._problems.failures > failures:
            raise AlreadyReported
        workflow = Workflow(
            name,
            succeeds_on=succeeds_on,
            steps=tuple(steps[label] for label in fairness.in_order(waits)),
            assertions=tuple(assertions),
            triggers=tuple(triggers),
            height=1 + max(action.height for action in actions),
        )
        _check_ends(workflow, body)
        return workflow

    def _duration(self, written: Syntax | None, clause: str, least: int) -> int | None:
        if written is None:
            return None
        if (duration := self._durations(written)) is None:
            raise Mistake(f"`{clause}` takes a fixed duration", written.place, "as in `30 sec`, or a parameter")
        if duration < least:
            raise Mistake(f"`{clause}` must be {'more than' if least else 'at least'} zero", written.place)
        return duration

    def _query(
        self, query: tree.Query | None, inputs: Collection[str], points: Collection[Point], labels: Collection[str]
    ) -> list[Timed] | None:
        if query is None:
            return None
        check_points(query, points, labels)
        return time_query(query, inputs, self._durations, self._spans)

    def _formula(self, written: Syntax, clause: str, labels: Collection[str], triggers: Collection[Point]) -> Formula:
        def refuse(part: Syntax) -> Mistake:
            example = "succ(b) - init(a)" if labels else "succ(self) - init(self)"
            return Mistake(f"`{clause}` compares two time points", part.place, f"as in `{example} <= 20 sec`")

        check_labels(written, labels)
        for point, place in points_in(written).items():
            if point.kind in OF_EVENTS and point not in triggers:
                raise Mistake(
                    f"`{clause}` speaks of the times of actions", place, "`request`, `init`, `succ` or `fail`"
                )
        return formula_of(written, self._durations, refuse)


def _labels(body: tree.Body) -> list[str]:
    labels: list[str] = []
    for step in body.steps:
        if step.label in labels:
            raise Mistake(f"`{step.label}` labels two sub-actions", step.label.place)
        if step.label == SELF:
            raise Mistake("`self` is the action itself, and cannot label a sub-action", step.label.place)
        if len(labels) == MOST_STEPS:
            raise Mistake(f"an action has at most {MOST_STEPS} sub-actions", step.label.place, "nest them")
        labels.append(step.label.text)
    return labels


def _waits(step: SubAction) -> list[list[Point]]:
    """A sub-action also waits for the points that its `IF` names."""
    anchors = [timed.alternative.anchors for timed in step.condition or ()] or [[]]
    ways = [[need.point for need in way] for way in step.needs]
    return [
        [point for point in (*way, *named) if point.kind in OF_ACTIONS and point.owner != SELF]
        for way, named in combinations([ways, anchors], step.written.label.place)
    ]


def _check_ends(workflow: Workflow, body: tree.Body) -> None:
    """An `IF` may lack a time bound only where `succeeds on` ends the action whether or not it matches."""
    settled, open_ended = {REQUESTED, INITIATED, *workflow.triggers}, []
    for step in workflow.steps:
        if step.written.condition and not _bounded(step.condition or (), settled):
            open_ended.append(step.written.condition)
        elif all(need.point in settled for way in step.needs for need in way):
            settled |= {Point(kind, step.label) for kind in OF_ACTIONS}
    if workflow.succeeds_on is not None and _bounded(workflow.succeeds_on, settled):
        return
    if open_ended:
        message = "this query could hold its action for ever: an `IF` needs a time bound"
        raise Mistake(message, tree.place_of(open_ended[0]), _BOUND_EXAMPLE)
    if body.succeeds_on:
        message = "this query could hold its action for ever: `succeeds on` needs a time bound"
        raise Mistake(message, tree.place_of(body.succeeds_on), _BOUND_EXAMPLE)
