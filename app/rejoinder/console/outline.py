"""What the page needs to know of a draft: its declarations, the names it can use, and what `check` says of it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel

from rejoinder.console import remarks
from rejoinder.console.clashes import Clash
from rejoinder.console.differences import FileDifference, compare
from rejoinder.console.draft import Draft
from rejoinder.console.openness import is_open
from rejoinder.console.processing_map import ProcessingMap, processing_map
from rejoinder.console.spans import Item, Value, column_of, index_of, read_spans
from rejoinder.console.splicing import TESTS, declaration_text, find_declaration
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
    saved: str  # its YAML as saved, or as the last rename has left it: the `base` for the next edit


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
    hint: str = ""
    file: str = ""
    line: int = 0
    column: int = 1
    width: int = 0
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
    is_readable: bool  # if not, a file cannot be read, and there are only the findings
    has_hidden_sources: bool


def outline_of(draft: Draft) -> Outline:
    folder, checked, changed = draft.folder, draft.checked, draft.changed
    places = checked.context.rules if checked.context else {}
    texts = [
        TextFile(
            file=folder.label(path),
            editable=folder.owns(path),
            text=text,
            saved=draft.bases.get(path, ""),
            rules=[rule for rule, place in places.items() if place.file == str(path)],
        )
        for path, text in draft.texts.items()
        if path.suffix.lower() in NOTATIONS
    ]
    declarations = list(_declarations(draft))
    shown = sum(declared.section == "sources" for declared in declarations)
    return Outline(
        name=str(checked.context.application.name) if checked.context else folder.root.name,
        revision=draft.saved.revision,
        declarations=declarations,
        texts=texts,
        vocabulary=vocabulary_of(checked.context) if checked.context else Vocabulary(),
        findings=[_finding(draft, problem) for problem in checked.problems] + _remarks(draft, declarations),
        map=processing_map(checked.compiled) if checked.compiled else None,
        differences=compare(
            {folder.label(path): draft.before[path] for path in changed if path in draft.before},
            {folder.label(path): text for path, text in changed.items() if text is not None},
            draft.secret_params,
            folder.opens_sources,
        ),
        clashes=draft.clashes,
        is_readable=bool(draft.saved.texts),
        has_hidden_sources=bool(checked.context and len(checked.context.application.sources) > shown),
    )


def declarations_in(text: str, opens_sources: bool = False) -> Iterator[tuple[str, Item]]:
    """Those that the page may see, each with its section."""
    for section in (item for root in read_spans(text.replace("\r\n", "\n")) for item in root.items):
        shown = (item for item in section.content.items if is_open(section.name, item.content.value, opens_sources))
        yield from ((section.name, item) for item in shown if section.name != TESTS)


def _declarations(draft: Draft) -> Iterator[Declared]:
    def items_in(path: Path, text: str) -> Iterator[tuple[str, Item]]:
        if draft.folder.is_test(path):
            return ((TESTS, item) for root in read_spans(text) for item in root.items if item.key)
        return declarations_in(text, draft.folder.opens_sources)

    for path, text in (draft.yaml_texts | draft.texts_with(TESTS)).items():
        file, editable, before = draft.folder.label(path), draft.folder.owns(path), draft.bases.get(path, "")
        saved = {(section, item.name): declaration_text(before, item) for section, item in items_in(path, before)}
        for section, item in items_in(path, text):
            if section == "params" and item.name in draft.secret_params:
                continue
            texts = {"yaml": declaration_text(text, item), "saved": saved.get((section, item.name), "")}
            value = item.content.value
            yield Declared(section=section, name=item.name, file=file, editable=editable, value=value, **texts)


def _remarks(draft: Draft, declarations: list[Declared]) -> list[Finding]:
    edited = (declared for declared in declarations if declared.yaml != declared.saved)
    found = [remark for each in edited for remark in remarks.on_declaration(each.section, each.name, each.value)]
    if draft.changed and draft.checked.compiled and (saved := draft.compiled_as_saved()):
        found += remarks.on_lost_inputs(saved, draft.checked.compiled)
    return [Finding(severity="warning", message=message, path=path) for message, path in found]


def _field(name: str, kind: Type, required: bool = True) -> FormField:
    inner = list(kind.record.attributes) if kind.record else []
    return FormField(name=name, type=str(kind.required()), required=required, choices=list(kind.symbols), fields=inner)


def _fields(attributes: Mapping[str, Attribute]) -> list[FormField]:
    return [_field(name, attribute.type, attribute.required) for name, attribute in attributes.items()]


def vocabulary_of(context: Context) -> Vocabulary:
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
        hint=problem.hint.replace("give it in `with`", "fill it in"),
        file=draft.folder.label(path) if place.file else "",
        line=place.line,
        column=place.column,
        width=place.width,
    )
    if place.line and (text := draft.yaml_texts.get(path)):
        index = index_of(text, place.line, place.column)
        finding.path = next(filter(None, (root.path_to(index) for root in read_spans(text))), [])
        if item := find_declaration(text, *finding.path[:2]) if finding.path[1:] else None:
            finding.row = place.line - text.count("\n", 0, item.start)
            finding.offset = max(place.column - 1 - column_of(text, item.start), 0)
        is_shown = item and is_open(finding.path[0], item.content.value, draft.folder.opens_sources)
        if finding.path[:1] in (["sources"], ["sinks"]) and not is_shown:  # the words may quote a credential
            finding.message = f"there is a problem in `{'.'.join(finding.path)}`"
            finding.hint = "`rejoinder check` shows it"
    return finding
