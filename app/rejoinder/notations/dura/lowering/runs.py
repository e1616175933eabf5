"""Every run of an action, as constraints for z3. It mirrors `operators.actions`, and a property test ties the two.

What the outside world decides is free: when an actuator answers and what it says, when events come, and whether
conditions on data hold. Everything else follows from that. Times count from the action's request.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, TypeAlias

import z3

from rejoinder.model.problems import Mistake
from rejoinder.notations.dura.lowering.alternatives import Group
from rejoinder.notations.dura.lowering.bounds import Bounds
from rejoinder.notations.dura.lowering.gaps import OF_ACTIONS, SELF, Formula, Gap, Point
from rejoinder.notations.dura.lowering.timing import Limits, Timed
from rejoinder.notations.dura.lowering.workflows import INITIATED, REQUESTED, SubAction, Workflow

Term: TypeAlias = Any  # of z3, which has no types; or a plain bool or int
MOST_ACTIONS = 2000
FAR = 2**62  # beyond every time that a run can reach
_VERBS = {"request": "is requested", "init": "is initiated", "succ": "succeeds", "fail": "fails"}


@dataclass(frozen=True)
class Moment:
    """A time point. If it does not come, `at` is when that becomes certain."""

    comes: Term
    at: Term

    def only_if(self, condition: Term) -> Moment:
        return Moment(z3.And(self.comes, condition), self.at)


Moments: TypeAlias = dict[Point, Moment]


@dataclass(frozen=True)
class TimelineEntry:
    """What a timeline may show."""

    point: Point  # its owner is the path of labels from the outermost action
    moment: Moment
    text: str


def _least(times: Iterable[Term]) -> Term:
    return reduce(lambda a, b: z3.If(a <= b, a, b), times, z3.IntVal(FAR))


def _greatest(times: Iterable[Term]) -> Term:
    return reduce(lambda a, b: z3.If(a >= b, a, b), times)


def _all(moments: Sequence[Moment]) -> Moment:
    comes = z3.And([moment.comes for moment in moments])
    ruled_out = _least(z3.If(moment.comes, FAR, moment.at) for moment in moments)
    return Moment(comes, z3.If(comes, _greatest(moment.at for moment in moments), ruled_out))


def _first(moments: Sequence[Moment]) -> Moment:
    comes = z3.Or([moment.comes for moment in moments])
    first = _least(z3.If(moment.comes, moment.at, FAR) for moment in moments)
    return Moment(comes, z3.If(comes, first, _greatest(moment.at for moment in moments)))


def holds(part: Formula | Gap, moments: Moments) -> Term:
    """A time point that never comes is infinite."""
    if isinstance(part, Formula):
        parts = [holds(each, moments) for each in part.parts]
        return z3.Not(parts[0]) if part.operator == "not" else (z3.And if part.operator == "and" else z3.Or)(parts)
    left, right = moments[part.left], moments[part.right]
    if part.strict and not part.ordered:
        return z3.And(left.comes, z3.Or(z3.Not(right.comes), left.at < right.at + part.most))
    return z3.Or(z3.Not(right.comes), z3.And(left.comes, left.at <= right.at + part.most))


@dataclass
class Runs:
    facts: list[Term] = field(default_factory=list)
    lines: list[TimelineEntry] = field(default_factory=list)
    # What makes a run easy to read and to replay: no outside event at the very time of another, or of a timer.
    outside: list[Moment] = field(default_factory=list)
    timers: list[Term] = field(default_factory=list)
    preferred: list[Term] = field(default_factory=list)
    _actions: int = 0

    def of(self, workflow: Workflow) -> Moments:
        """Adds the runs of an action that is requested at time 0, and gives the points that it can name."""
        triggers = {point: Moment(z3.BoolVal(True), z3.FreshInt()) for point in workflow.triggers}
        for point, moment in triggers.items():
            self.facts.append(moment.at <= triggers.get(Point("end", point.owner), Moment(True, 0)).at)
            self.facts.append(moment.at <= 0)
            self.lines.append(TimelineEntry(point, moment, "what triggers the rule"))
        return self._action(workflow, "", Moment(z3.BoolVal(True), z3.IntVal(0)), triggers)

    def _named(self, moment: Moment) -> Moment:
        """A variable for a term that is used often, which keeps the problem small."""
        named = Moment(z3.FreshBool(), z3.FreshInt())
        self.facts += [named.comes == moment.comes, named.at == moment.at]
        return named

    def _timer(self, at: Term) -> Term:
        self.timers.append(at)
        return at

    def _from_outside(self, start: Moment, occurs: Term = True) -> Term:
        at, earliest = z3.FreshInt(), start.at
        self.facts += [at >= earliest, z3.Implies(earliest < FAR // 2, at < FAR // 2)]
        self.preferred.append(at > earliest)
        self.outside.append(Moment(z3.And(start.comes, occurs), at))
        return at

    def _action(self, workflow: Workflow, path: str, request: Moment, moments: Moments) -> Moments:
        self._actions += 1
        if self._actions > MOST_ACTIONS:
            raise Mistake(f"more than {MOST_ACTIONS:,} nested actions are too many for a proof", workflow.name.place)
        first = len(self.lines)
        moments[REQUESTED] = request
        init, end = (self._complex if workflow.steps else self._atomic)(workflow, path, moments)
        init, end = self._named(init), self._named(end)
        at = z3.If(request.comes, end.at, request.at)
        moments[INITIATED] = Moment(z3.And(request.comes, init.comes), z3.If(request.comes, init.at, request.at))
        moments[Point("succ", SELF)] = Moment(z3.And(request.comes, end.comes), at)
        moments[Point("fail", SELF)] = Moment(z3.And(request.comes, z3.Not(end.comes)), at)
        self.facts += [z3.Implies(request.comes, holds(formula, moments)) for formula in workflow.knowing]
        own = [
            TimelineEntry(Point(kind, path or SELF), moments[Point(kind, SELF)], f"{workflow.name} {_VERBS[kind]}")
            for kind in OF_ACTIONS
        ]
        if workflow.timeout is not None:
            late = end.at == request.at + workflow.timeout
            failure = own.pop()
            own.append(replace(failure, moment=failure.moment.only_if(z3.Not(late))))
            own.append(TimelineEntry(failure.point, failure.moment.only_if(late), f"{workflow.name} times out"))
        self.lines[first:] = [*own[:2], *self.lines[first:], *own[2:]]
        return moments

    def _atomic(self, workflow: Workflow, path: str, moments: Moments) -> tuple[Moment, Moment]:
        """Its initiation, and its end, which comes if it is a success."""
        init = request = moments[REQUESTED]
        first = len(self.lines)
        if workflow.initiated_on is not None:
            init = self._query(workflow.initiated_on, path, moments)
        moments[INITIATED] = init
        if workflow.succeeds_on is not None:
            end = self._query(workflow.succeeds_on, path, moments, after=init)
        elif workflow.succeeds_after is not None:
            end = Moment(init.comes, z3.If(init.comes, self._timer(init.at + workflow.succeeds_after), init.at))
        else:
            end = Moment(z3.FreshBool(), self._from_outside(request))
            in_time = z3.Or(init.comes, end.at <= init.at)
            end = Moment(z3.And(end.comes, in_time), z3.If(in_time, end.at, init.at))
            init = _first([init, end])  # what has succeeded has begun
        if workflow.timeout is not None:
            deadline = self._timer(request.at + workflow.timeout)
            end = Moment(z3.And(end.comes, end.at <= deadline), _least([end.at, deadline]))
        self._show_only(first, lambda line: line.moment.at <= end.at)
        initiated = z3.And(init.comes, init.at <= end.at)
        return Moment(initiated, z3.If(initiated, init.at, end.at)), end

    def _complex(self, workflow: Workflow, path: str, moments: Moments) -> tuple[Moment, Moment]:
        """The steps are first run as if the action never ended, which changes nothing before its end."""
        moments[INITIATED] = request = moments[REQUESTED]
        lines = []
        for step in workflow.steps:
            first, inner = len(self.lines), f"{path}.{step.label}".lstrip(".")
            own = self._action(step.action, inner, self._named(self._request(step, inner, moments)), {})
            moments |= {Point(kind, step.label): own[Point(kind, SELF)] for kind in OF_ACTIONS}
            lines.append((first, len(self.lines)))
        if workflow.succeeds_on is None:
            return request, _default_success(workflow, moments)
        first, earlier = len(self.lines), len(self.outside)
        end = self._query(workflow.succeeds_on, path, moments)
        # Only an event can end the action before all else that happens at its instant.
        by_event = z3.And(end.comes, z3.Or([z3.And(e.comes, e.at == end.at) for e in self.outside[earlier:]]))
        self._show_only(first, lambda line: line.moment.at <= end.at)
        needed = set.intersection(*({p.owner for p in timed.alternative.anchors} for timed in workflow.succeeds_on))
        for step, (first, last) in zip(workflow.steps, lines, strict=True):
            due, wins_tie = moments[Point("request", step.label)], z3.FreshBool()
            sure = step.label in needed or (step.condition is None and not any(step.needs))
            self.preferred.append(wins_tie)
            in_time = z3.Or(due.at < end.at, z3.And(due.at == end.at, z3.Or(wins_tie, sure, z3.Not(by_event))))
            self.lines[first:last] = [replace(x, moment=x.moment.only_if(in_time)) for x in self.lines[first:last]]
            moments |= {Point(k, step.label): moments[Point(k, step.label)].only_if(in_time) for k in OF_ACTIONS}
        return request, end

    def _request(self, step: SubAction, path: str, moments: Moments) -> Moment:
        def passed(point: Point, delay: int) -> Moment:
            moment = moments[point]
            at = self._timer(moment.at + delay) if delay else moment.at
            return Moment(moment.comes, z3.If(moment.comes, at, moment.at))

        due = _first([_all([moments[REQUESTED], *(passed(*need) for need in way)]) for way in step.needs])
        return due if step.condition is None else _all([due, self._query(step.condition, path, moments, due=due)])

    def _show_only(self, first: int, condition: Callable[[TimelineEntry], Term]) -> None:
        self.lines[first:] = [replace(x, moment=x.moment.only_if(condition(x))) for x in self.lines[first:]]

    def _query(
        self,
        query: Sequence[Timed],
        path: str,
        moments: Moments,
        after: Moment | None = None,
        due: Moment | None = None,
    ) -> Moment:
        """Its first match, or the end of its time bound."""
        ways = [self._alternative(timed, path, dict(moments), after, due) for timed in query]
        return self._named(_first(ways))

    def _alternative(
        self, timed: Timed, path: str, moments: Moments, after: Moment | None, due: Moment | None
    ) -> Moment:
        alternative, start = timed.alternative, moments[REQUESTED]
        waits = [start, *(moments[point] for point in alternative.anchors), *([after] if after else [])]
        ready = _all(waits + ([due] if due and not alternative.patterns else []))
        present, chosen = alternative.present, z3.FreshBool()
        ends = self._events(present, timed.present, path, moments, chosen)
        fits = z3.And([ready.comes, *(holds(gap, moments) for gap in present.gaps)])
        if not alternative.patterns:
            return Moment(z3.And(fits, chosen if present.tests else True), ready.at)
        closing = _greatest(self._limit(limits, moments, known_from=True) for limits in timed.closing())
        closing = _least([closing, z3.If(ready.comes, FAR, ready.at)])
        at = _greatest([ready.at, *ends, *(self._limit(limits, moments) for _, _, limits in timed.waits())])
        fits = z3.And(fits, at <= closing, _greatest(ends) >= after.at if after and ends else True)
        closing = _greatest([closing, start.at])
        if ends:
            self.facts.append(z3.Implies(chosen, fits))  # events that lead to no match change nothing
            return Moment(chosen, z3.If(chosen, at, closing))
        fits = z3.And(fits, *self._absences(timed, path, moments, at), chosen if present.tests else True)
        return Moment(fits, z3.If(fits, at, closing))

    def _absences(self, timed: Timed, path: str, moments: Moments, until: z3.ArithRef) -> list[z3.BoolRef]:
        """For each `not`, the fact that its events do not come."""
        absences = []
        for group, bounds in timed.groups()[1:]:
            occurs, inner = z3.FreshBool(), dict(moments)
            last = _greatest(self._events(group, bounds, path, inner, occurs))
            self.facts.append(z3.Implies(occurs, z3.And([last <= until, *(holds(gap, inner) for gap in group.gaps)])))
            absences.append(z3.Not(occurs))
        return absences

    def _events(self, group: Group, bounds: Bounds, path: str, moments: Moments, occur: Term) -> list[Term]:
        """Adds the group's events to `moments`, and gives their ends."""
        start, ends = moments[REQUESTED], []
        for pattern in group.patterns:
            label, end, begin = pattern.label.text, self._from_outside(start, occur), z3.FreshInt()
            span = bounds.most(Point("begin", label), Point("end", label))
            self.facts += [begin <= end, end - begin <= int(min(span, FAR))]
            self.preferred.append(begin == end)
            moments[Point("end", label)], moments[Point("begin", label)] = Moment(True, end), Moment(True, begin)
            point = Point("end", f"{path}.{label.partition('#')[0]}".lstrip("."))
            self.lines.append(
                TimelineEntry(point, Moment(z3.And(start.comes, occur), end), f"{pattern.term.name} occurs")
            )
            ends.append(end)
        return ends

    def _limit(self, limits: Limits, moments: Moments, known_from: bool = False) -> Term:
        """A bound cannot end before the point that it counts from is known."""
        ends = []
        for point, most in limits.items():
            moment = moments[point]
            at = self._timer(moment.at + most) if most > 0 else moment.at + (0 if known_from else most)
            ends.append(z3.If(moment.comes, at, FAR))
        return _least(ends)


def _default_success(workflow: Workflow, moments: Moments) -> Moment:
    """Without `succeeds on`, an action succeeds once no step can fail any more, unless one did unhandled."""
    failures = {step.label: moments[Point("fail", step.label)] for step in workflow.steps}
    unhandled = [failure.comes for label, failure in failures.items() if label not in workflow.handled_failures]
    return Moment(z3.Not(z3.Or(unhandled)), _greatest(failure.at for failure in failures.values()))
