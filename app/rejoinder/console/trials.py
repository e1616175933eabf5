"""Tries a rule or a pattern of a draft on sample events. No sink is called, and Kafka is not needed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from rejoinder.compiler.build import Compiled
from rejoinder.console.draft import Checked, Draft
from rejoinder.console.edits import SetValue
from rejoinder.console.errors import CannotMeet
from rejoinder.console.folder import Folder
from rejoinder.console.spans import Value, read_spans
from rejoinder.console.splicing import find_declaration
from rejoinder.console.stories import Story, story_of
from rejoinder.inquiry.explain import explain
from rejoinder.inquiry.recordings import Listed
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.program import Bound
from rejoinder.local.cases import Case, CaseDeclaration, case_files
from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.files import read_text
from rejoinder.model.problems import AlreadyReported, InvalidApplication, Mistake, Place, Problems
from rejoinder.model.reading import read_declaration

MOST_EVENTS = 500
MOST_NOTES = 200_000
TOO_MANY_STEPS = "This trial takes too many steps. Let time run on for less, or use fewer events."
TRIED = "(the pattern)"  # a rule without actions, which stands in for those that may be made of a pattern


class SampleEvent(BaseModel):
    at: str = ""
    type: str
    id: str | None = None
    data: dict[str, Value] = {}


class Sample(BaseModel):
    """A test case without its expectations."""

    name: str = ""
    given: list[SampleEvent] = Field(max_length=MOST_EVENTS)
    until: str = ""
    objects: dict[str, Value] = {}
    params: dict[str, Value] = {}


def samples_in(folder: Folder) -> Iterator[Sample]:
    """The application's test cases, and the first envelopes of its JSON Lines files. What does not fit is left out."""
    for path in filter(folder.owns, case_files(folder.root)):
        with suppress(Mistake, CannotMeet):
            for case in (item for root in read_spans(read_text(path).replace("\r\n", "\n")) for item in root.items):
                with suppress(ValueError):
                    if isinstance(case.content.value, dict):
                        yield Sample.model_validate({**case.content.value, "name": case.name})
    for path in filter(folder.owns, sorted(folder.root.glob("[!.]*.jsonl"))):
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            yield Sample(name=path.name, given=_envelopes(path))


def _envelopes(path: Path) -> list[SampleEvent]:
    with path.open(encoding="utf-8-sig") as file:
        lines = [json.loads(line, parse_int=str, parse_float=str) for line in islice(file, MOST_EVENTS) if line.strip()]
    return [
        SampleEvent(
            at=line.get("time", ""),
            type=line["type"],
            id=line.get("id"),
            data={name: as_value(value) for name, value in line["data"].items()},
        )
        for line in lines
    ]


def as_value(plain: Any) -> Value:
    if isinstance(plain, dict):
        return {name: as_value(inner) for name, inner in plain.items()}
    if isinstance(plain, list):
        return [as_value(inner) for inner in plain]
    return plain if isinstance(plain, str) else json.dumps(plain)


def try_pattern(draft: Draft, pattern: str, inputs: dict[str, Value], sample: Sample) -> Story:
    draft.checked.require()
    draft.apply(SetValue(section="rules", name=TRIED, value={"pattern": pattern, "with": inputs, "then": {}}))
    return try_rule(draft, TRIED, sample)


def try_rule(draft: Draft, rule: str, sample: Sample) -> Story:
    """A rule that is switched off is tried as if it were on."""
    for path, text in draft.yaml_texts.items():
        item = find_declaration(text, "rules", rule)
        if item and isinstance(value := item.content.value, dict) and "enabled" in value and draft.folder.owns(path):
            draft.apply(SetValue(section="rules", name=rule, value={**value, "enabled": "true"}))
    compiled, case = case_of(draft, sample, tracing=True)
    try:
        return story_of(explain(for_trial(compiled), Listed(case.events, lambda last: case.until or last), rule))
    except TooManySteps:
        raise CannotMeet(TOO_MANY_STEPS) from None


def case_of(draft: Draft, sample: Sample, tracing: bool) -> tuple[Compiled, Case]:
    try:
        declared = _declared(sample)
        compiled = Checked(draft, tracing, declared.params).require()
        return compiled, Case(declared, compiled)
    except InvalidApplication as invalid:
        problem = invalid.problems[0]
        where = f"Event {problem.place.line}" if problem.place.line else "The sample"
        hint = f"; {problem.hint}" if problem.hint else ""
        raise CannotMeet(f"{where}: {problem.message}{hint}") from None


def _declared(sample: Sample) -> CaseDeclaration:
    """The line of a place is the number of its event."""
    whole: dict[str, Value] = {"objects": sample.objects, "params": sample.params, "expect": []}
    root = _node({**whole, "until": sample.until} if sample.until else whole, Place(""))
    assert isinstance(root, Entries)
    given = [{key: value for key, value in event.model_dump().items() if value} for event in sample.given]
    root[Scalar("given")] = Items(_node(event, Place("", number)) for number, event in enumerate(given, 1))
    problems = Problems()
    try:
        return read_declaration(CaseDeclaration, root, problems)
    except AlreadyReported:
        raise InvalidApplication(problems.in_order()) from None


def _node(value: Value, place: Place) -> Node:
    if isinstance(value, str):
        return Scalar.at(value, place, quoted=not value)
    node: Node
    if isinstance(value, list):
        node = Items(_node(inner, place) for inner in value)
    else:
        node = Entries({Scalar.at(key, place): _node(inner, place) for key, inner in value.items()})
    node.place = place
    return node


class TooManySteps(BaseException):
    """An Exception would only make a dead letter of the step that raises it."""


def for_trial(compiled: Compiled) -> Compiled:
    """It takes the starting values of objects as input, and gives up before a fast scheduler fills the memory."""
    notes = count()

    def bind(task: TaskContext) -> Bound:
        trace = task.trace

        def counting(*note: Any) -> None:
            if next(notes) > MOST_NOTES:
                raise TooManySteps
            if trace:
                trace(*note)

        task.trace = counting
        return compiled.program.bind(task)

    updates = {kind.update.name: kind.update for kind in compiled.context.objects.values()}
    envelopes = replace(compiled.envelopes, types=compiled.envelopes.types | updates)
    return replace(compiled, envelopes=envelopes, program=replace(compiled.program, bind=bind))
