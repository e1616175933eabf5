"""Entailment: asks z3 for a run that breaks an assertion. Import this only where there is something to prove."""

import os
from threading import Lock
from time import monotonic

import z3

from rejoinder.compiler.dura.gaps import SELF, Formula, Point
from rejoinder.compiler.dura.runs import FAR, Runs, Term, holds
from rejoinder.compiler.dura.workflows import Workflow
from rejoinder.model.problems import Mistake, Place, Problems
from rejoinder.model.times import LONGEST, MILLISECOND, SECOND, format_duration

TIME_LIMIT = "REJOINDER_PROOF_SECONDS"
_DEFAULT_SECONDS = 20.0
_TIDYING_SECONDS = 2.0  # for each try at a counter-example that is easier to read
_one_at_a_time = Lock()  # z3's terms all live in one context


def check_knowledge(workflow: Workflow) -> None:
    """Knowledge that no run fits would prove every assertion. Raises Mistake."""
    with _one_at_a_time:
        runs = Runs()
        runs.of(workflow)
        if _solve(runs.facts, workflow.knowing[0].place) is None:
            message = f"no run of `{workflow.name}` fits what is said to be known of it"
            raise Mistake(message, workflow.knowing[0].place, "it contradicts itself, or the other clauses")


def known_to_end(workflow: Workflow) -> bool:
    """Whether an atomic action's `knowing` bounds how long it runs."""
    with _one_at_a_time:
        runs = Runs()
        end = runs.of(workflow)[Point("succ", SELF)]
        return _solve([*runs.facts, end.at > LONGEST], workflow.knowing[0].place) is None


def check_assertions(workflow: Workflow, problems: Problems) -> None:
    with _one_at_a_time:
        runs = Runs()
        moments = runs.of(workflow)
        for assertion in workflow.assertions:
            with problems.part():
                broken = [*runs.facts, z3.Not(holds(assertion, moments))]
                if (model := _solve(broken, assertion.place)) is not None:
                    timeline = _timeline(runs, _tidied(runs, broken, model), assertion)
                    message = f"this assertion is not entailed: a run of `{workflow.name}` can break it"
                    raise Mistake(message, assertion.place, "\n   = ".join(["as this one does:", *timeline]))


def _seconds(place: Place) -> float:
    written = os.environ.get(TIME_LIMIT) or _DEFAULT_SECONDS
    try:
        if 0 < float(written) < 1e6:
            return float(written)
    except ValueError:
        pass
    raise Mistake(f"{TIME_LIMIT} is `{written}`, which is not a number of seconds to spend on this proof", place)


def _ask(facts: list[Term], seconds: float) -> tuple[Term, Term]:
    solver = z3.SimpleSolver()
    solver.set("timeout", max(1, round(seconds * 1000)))
    solver.add(facts)
    return solver.check(), solver


def _solve(facts: list[Term], place: Place) -> Term | None:
    """A run that fits the facts, or None if there is none."""
    seconds = _seconds(place)
    answer, solver = _ask(facts, seconds)
    if answer == z3.unknown:
        message = f"this could be neither proved nor refuted within the time limit of {seconds:g} s"
        raise Mistake(message, place, f"split the action or the assertion, or raise {TIME_LIMIT}")
    return solver.model() if answer == z3.sat else None


def _tidied(runs: Runs, facts: list[Term], model: Term) -> Term:
    """Prefers round times, and no outside event at the very time of another or of a timer."""
    stop = monotonic() + 3 * _TIDYING_SECONDS
    for unit in (SECOND, MILLISECOND, 1):
        wishes = runs.preferred + [at == unit * z3.FreshInt() for at in runs.outside]
        while (left := min(stop - monotonic(), _TIDYING_SECONDS)) > 0:
            answer, solver = _ask(facts + wishes, left)
            if answer != z3.sat:
                break
            model = solver.model()
            if not (ties := _ties(runs, model)):
                return model
            wishes += ties
    return model


def _ties(runs: Runs, model: Term) -> list[Term]:
    """What would rule out the ties of this run. Ruling out all from the start makes the search slow."""
    taken: dict[int, list[Term]] = {}
    for at in runs.timers:
        taken.setdefault(_time(model, at), []).append(at)
    wishes = []
    for at in runs.outside:
        others = taken.setdefault(_time(model, at), [])
        wishes += [at != other for other in others]
        others.append(at)
    return wishes


def _time(model: Term, at: Term) -> int:
    return int(model.eval(at, model_completion=True).as_long())


def _timeline(runs: Runs, model: Term, assertion: Formula) -> list[str]:
    happened = [
        (_time(model, line.moment.at), line)
        for line in runs.lines
        if z3.is_true(model.eval(line.moment.comes, model_completion=True))
    ]
    named = dict.fromkeys(point for gap in assertion.gaps() for point in (gap.left, gap.right))
    rows = [
        (format_duration(at), str(line.point), line.text)
        for at, line in sorted(happened, key=lambda entry: entry[0])
        if at < FAR
    ]
    came = {line.point for _, line in happened}
    rows += [("never", str(point), "") for point in named if point not in came]
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    return [f"{at:>{first}}  {point:<{second}}  {text}".rstrip() for at, point, text in rows]
