"""What the page needs to know of a draft: its declarations, the names it can use, and what `check` says of it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel

from rejoinder.console.clashes import Clash
from rejoinder.console.differences import FileDifference, compare
from rejoinder.console.draft import Draft
from rejoinder.console.edits import OPEN_SECTIONS
from rejoinder.console.processing_map import ProcessingMap, processing_map
from rejoinder.console.spans import Item, Value, column_of, read_spans
from rejoinder.console.splicing import declaration_text, find_declaration
from rejoinder.expressions.checker import FUNCTION_NAMES
from rejoinder.model.application import NOTATIONS
from rejoinder.model.problems import Problem
from rejoinder.model.types import Attribute, Type
from rejoinder.sections.context import Context


class Declared(BaseModel):
    section: str
    name: str
    file: str
    editable: bool
    value: Value
    yaml: str
    saved: str  # its YAML without the edits: the `base` for the next one


class TextFile(BaseModel):
    file: str
    editable: bool
    text: str
    saved: str
    rules: list[str]


class FormField(BaseModel):
    name: str
    type: str
    required: bool
    choices: list[str]  # of an enum
    fields: list[str]  # of a record


class ObjectKind(BaseModel):
    section: str
    key: list[FormField]
    attributes: list[FormField]
    operations: dict[str, str | None]  # the type of each one's argument; null for a mapping of attributes
    history: bool


class Vocabulary(BaseModel):
    types: dict[str, list[FormField]] = {}
    parents: dict[str, str] = {}
    objects: dict[str, ObjectKind] = {}
    requests: dict[str, list[FormField]] = {}  # Dura's actions
    functions: list[str] = sorted(FUNCTION_NAMES)


class Finding(BaseModel):
    """`path` is a section, a declaration's name, and the keys inside it; `row` and `offset` count in its `yaml`."""

    severity: str
    message: str
    hint: str
    file: str
    line: int
    column: int
    width: int
    path: list[str] = []
    row: int = 0
    offset: int = 0


class Outline(BaseModel):
    name: str
    revision: str
    declarations: list[Declared]
    texts: list[TextFile]
    vocabulary: Vocabulary
    findings: list[Finding]
    map: ProcessingMap | None
    differences: list[FileDifference]
    clashes: list[Clash]


def outline_of(draft: Draft) -> Outline:
    folder, checked, changed = draft.folder, draft.checked, draft.changed
    places = checked.context.rules if checked.context else {}
    texts = [
        TextFile(
            file=folder.label(path),
            editable=folder.owns(path),
            text=text,
            saved=draft.saved.texts.get(path, ""),
            rules=[rule for rule, place in places.items() if place.file == str(path)],
        )
        for path, text in draft.texts.items()
        if path.suffix.lower() in NOTATIONS
    ]
    return Outline(
        name=str(checked.context.application.name) if checked.context else folder.root.name,
        revision=draft.saved.revision,
        declarations=list(_declarations(draft)),
        texts=texts,
        vocabulary=_vocabulary(checked.context) if checked.context else Vocabulary(),
        findings=[_finding(draft, problem) for problem in checked.problems],
        map=processing_map(checked.compiled) if checked.compiled else None,
        differences=compare(
            {folder.label(path): draft.saved.texts.get(path, "") for path in changed},
            {folder.label(path): text for path, text in changed.items()},
            draft.secret_params,
        ),
        clashes=draft.clashes,
    )


def declarations_in(text: str) -> Iterator[tuple[str, Item]]:
    """Those of the open sections, each with its section."""
    sections = (item for root in read_spans(text.replace("\r\n", "\n")) for item in root.items)
    return (
        (section.name, item) for section in sections if section.name in OPEN_SECTIONS for item in section.content.items
    )


def _declarations(draft: Draft) -> Iterator[Declared]:
    for path, text in draft.yaml_texts.items():
        file, editable = draft.folder.label(path), draft.folder.owns(path)
        before = draft.saved.texts.get(path, "")
        saved = {(section, item.name): declaration_text(before, item) for section, item in declarations_in(before)}
        for section, item in declarations_in(text):
            if section == "params" and item.name in draft.secret_params:
                continue
            texts = {"yaml": declaration_text(text, item), "saved": saved.get((section, item.name), "")}
            value = item.content.value
            yield Declared(section=section, name=item.name, file=file, editable=editable, value=value, **texts)


def _field(name: str, kind: Type, required: bool = True) -> FormField:
    inner = list(kind.record.attributes) if kind.record else []
    return FormField(name=name, type=str(kind.required()), required=required, choices=list(kind.symbols), fields=inner)


def _fields(attributes: Mapping[str, Attribute]) -> list[FormField]:
    return [_field(name, attribute.type, attribute.required) for name, attribute in attributes.items()]


def _vocabulary(context: Context) -> Vocabulary:
    objects = {
        name: ObjectKind(
            section=kind.section,
            key=[_field(part, part_type) for part, part_type in kind.key.items()],
            attributes=_fields(kind.attributes),
            operations={operation: str(wanted) if wanted else None for operation, wanted in kind.operations.items()},
            history=kind.settings.history,
        )
        for name, kind in context.objects.items()
    }
    return Vocabulary(
        functions=sorted([*FUNCTION_NAMES, *(name.text for name in context.application.functions)]),
        types={kind.name: _fields(kind.attributes) for kind in context.types},
        parents={kind.name: kind.parent.name for kind in context.types if kind.parent},
        objects=objects,
        requests={name: _fields(kind.attributes) for name, kind in context.requests.items()},
    )


def _finding(draft: Draft, problem: Problem) -> Finding:
    place, path = problem.place, Path(problem.place.file)
    finding = Finding(
        severity=problem.severity,
        message=problem.message,
        hint=problem.hint,
        file=draft.folder.label(path) if place.file else "",
        line=place.line,
        column=place.column,
        width=place.width,
    )
    if place.line and (text := draft.yaml_texts.get(path)):
        index = sum(len(line) + 1 for line in text.split("\n")[: place.line - 1]) + place.column - 1
        finding.path = next(filter(None, (root.path_to(index) for root in read_spans(text))), [])
        if len(finding.path) > 1 and (item := find_declaration(text, *finding.path[:2])):
            finding.row = place.line - text.count("\n", 0, item.start)
            finding.offset = max(place.column - 1 - column_of(text, item.start), 0)
        if finding.path[:1] in (["sources"], ["sinks"]):  # the message and the hint may quote a credential
            finding.message = f"there is a problem in `{'.'.join(finding.path)}`"
            finding.hint = "`rejoinder check` shows it"
    return finding
