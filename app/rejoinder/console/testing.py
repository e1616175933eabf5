"""Runs the application's test cases on a draft, and makes a case of a trial."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rejoinder.compiler.build import Compiled
from rejoinder.console.draft import Checked, Draft
from rejoinder.console.errors import CannotMeet
from rejoinder.console.spans import Value
from rejoinder.console.trials import TOO_MANY_STEPS, Sample, TooManySteps, as_value, case_of, for_trial
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.local.case_run import differences_in, outputs_of
from rejoinder.local.cases import Case, CaseDeclaration, parse_cases
from rejoinder.model import values
from rejoinder.model.problems import InvalidApplication, Problem
from rejoinder.model.times import format_duration, format_time
from rejoinder.model.types import FIRST_ATTRIBUTE, TIME, TYPE, Event

MOST_EXPECTED = 500
_NULLS = ("null", "Null", "NULL", "~")
_TOO_LONG = "it takes too many steps for the console; `rejoinder test` runs it"


class Result(BaseModel):
    name: str  # empty for a file that cannot be read
    file: str
    differences: list[str]  # none if it passed


def run_tests(draft: Draft, texts: Mapping[Path, str]) -> Iterator[Result]:
    draft.checked.require()
    for path, text in texts.items():
        file = draft.folder.label(path)
        try:
            cases = parse_cases(text, file)
        except InvalidApplication as invalid:
            yield Result(name="", file=file, differences=[*map(_in_words, invalid.problems)])
        else:
            yield from (Result(name=name, file=file, differences=_run(draft, case)) for name, case in cases.items())


def _run(draft: Draft, declared: CaseDeclaration) -> list[str]:
    checked = Checked(draft, overrides=declared.params) if declared.params else draft.checked
    try:
        if not checked.compiled:
            return [_in_words(problem) for problem in checked.problems if problem.severity == "error"]
        return differences_in(Case(declared, checked.compiled), for_trial(checked.compiled))
    except InvalidApplication as invalid:
        return [*map(_in_words, invalid.problems)]
    except TooManySteps:
        return [_TOO_LONG]


def _in_words(problem: Problem) -> str:
    return f"line {problem.place.line}: " + "; ".join(filter(None, (problem.message, problem.hint)))


def case_from(draft: Draft, sample: Sample) -> dict[str, Value]:
    """It expects all that the application now gives for the sample."""
    compiled, case = case_of(draft, sample, tracing=False)
    try:
        outputs = outputs_of(case, for_trial(compiled))
    except TooManySteps:
        raise CannotMeet(TOO_MANY_STEPS) from None
    for failure in (output for output in outputs if isinstance(output, Failure)):
        raise CannotMeet(f"A dead letter fails a test, and `{failure.rule}` makes one: {failure.reason}")
    if len(outputs) > MOST_EXPECTED:
        raise CannotMeet(f"This trial gives {len(outputs):,} responses, and a test from here holds {MOST_EXPECTED}.")
    is_dated = any("-" in event.at for event in sample.given)
    expected = [_expected(compiled, case, each.event, is_dated) for each in outputs if isinstance(each, Emitted)]
    given = [{key: value for key, value in event.model_dump().items() if value} for event in sample.given]
    written: dict[str, Any] = {
        "params": sample.params,
        "objects": sample.objects,
        "given": given,
        "until": sample.until,
    }
    return {key: value for key, value in written.items() if value or key == "given"} | {"expect": expected}


def _expected(compiled: Compiled, case: Case, event: Event, is_dated: bool) -> Value:
    """Less the attributes that YAML would read as null."""
    kind, data = compiled.application.types[event[TYPE]], {}
    for attribute, value in zip(kind.attributes.values(), event[FIRST_ATTRIBUTE:], strict=True):
        if value is not None:
            is_duration = attribute.type.kind == "duration"
            data[attribute.name] = (
                format_duration(value) if is_duration else as_value(values.write(attribute.type, value))
            )
    at = format_time(event[TIME]) if is_dated else format_duration(event[TIME] - case.start)
    return {"at": at, "type": kind.name, "data": {name: text for name, text in data.items() if text not in _NULLS}}
