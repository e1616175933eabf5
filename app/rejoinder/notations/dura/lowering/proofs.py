"""Entailment: asks z3 for a run that breaks an assertion. Import this only where there is something to prove."""

import os
from collections.abc import Iterable
from threading import Lock
from time import monotonic

import z3

from rejoinder.model.problems import NOWHERE, Mistake, Place, Problems
from rejoinder.model.times import LONGEST, SECOND, format_duration
from rejoinder.notations.dura.lowering.gaps import SELF, Formula, Point
from rejoinder.notations.dura.lowering.runs import FAR, Moment, Runs, Term, holds
from rejoinder.notations.dura.lowering.workflows import Workflow

TIME_LIMIT = "REJOINDER_PROOF_SECONDS"
_DEFAULT_SECONDS = 20.0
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
        moments, facts = runs.of(workflow), z3.And(runs.facts)
        for assertion in workflow.assertions:
            with problems.part():
                if (solver := _solve([facts, z3.Not(holds(assertion, moments))], assertion.place)) is not None:
                    timeline = _timeline(runs, _tidied(runs, solver), assertion)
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


def _solve(facts: list[Term], place: Place) -> Term | None:
    """A solver that has found a run which fits the facts, or None if there is none."""
    seconds, solver = _seconds(place), z3.SimpleSolver()
    solver.set("timeout", max(1, round(seconds * 1000)))
    solver.set("arith.solver", 2)  # the simplex that is several times as quick on problems of this kind
    solver.set("ctrl_c", False)  # z3 would leave the signal set up so that it no longer ends a wait
    solver.add(facts)
    answer = solver.check()
    if answer == z3.unknown:
        message = f"this could be neither proved nor refuted within the time limit of {seconds:g} s"
        raise Mistake(message, place, f"split the action or the assertion, or raise {TIME_LIMIT}")
    return solver if answer == z3.sat else None


def _tidied(runs: Runs, solver: Term) -> Term:
    """A run with round times, and no outside event at the very time of another or of a timer, as far as can be."""
    model, stop = solver.model(), monotonic() + _seconds(NOWHERE)
    wishes: dict[Term, int] = {}  # a switch for each, with its weight

    def wish(terms: Iterable[Term], weight: int) -> None:
        for term in terms:
            wishes[switch := z3.FreshBool()] = weight
            solver.add(z3.Implies(switch, term))

    wish((moment.at == SECOND * z3.FreshInt() for moment in runs.outside), 0)
    wish(runs.preferred, 2)
    ruled_out: set[tuple[int, int]] = set()
    while monotonic() < stop and (answer := solver.check(*wishes)) != z3.unknown:
        if answer == z3.unsat:
            core = list(solver.unsat_core())
            lightest = min(wishes[switch] for switch in core)
            yielding = [switch for switch in core if wishes[switch] == lightest]
            for switch in yielding if lightest == 0 else yielding[:1]:
                del wishes[switch]
        elif ties := _ties(runs, model := solver.model(), ruled_out):
            wish(ties, 1)
        else:
            break
    return model


def _ties(runs: Runs, model: Term, ruled_out: set[tuple[int, int]]) -> list[Term]:
    """What would rule out the ties of this run that are new. Ruling out all from the start makes the search slow."""
    taken: dict[int, list[Term]] = {}
    for at in runs.timers:
        taken.setdefault(_time(model, at), []).append(at)
    wishes = []
    for at in (moment.at for moment in runs.outside if _comes(model, moment)):
        others = taken.setdefault(_time(model, at), [])
        pairs = {(at.get_id(), other.get_id()): other for other in others}
        wishes += [at != other for pair, other in pairs.items() if pair not in ruled_out]
        ruled_out |= pairs.keys()
        others.append(at)
    return wishes


def _comes(model: Term, moment: Moment) -> bool:
    return bool(z3.is_true(model.eval(moment.comes, model_completion=True)))


def _time(model: Term, at: Term) -> int:
    return int(model.eval(at, model_completion=True).as_long())


def _timeline(runs: Runs, model: Term, assertion: Formula) -> list[str]:
    happened = [(_time(model, line.moment.at), line) for line in runs.lines if _comes(model, line.moment)]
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
