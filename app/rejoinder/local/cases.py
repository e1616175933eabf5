"""Reads the given/expect cases in an application's `tests` folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from rejoinder.compiler.build import Compiled
from rejoinder.expressions.primitives import decimal_key
from rejoinder.model import document, times
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.event_types import read_literal
from rejoinder.model.files import read_text
from rejoinder.model.problems import InvalidApplication, Mistake, Place, Problems, nearest
from rejoinder.model.reading import Declaration, Text, Value, read_declaration
from rejoinder.model.types import Event, EventType, Type

START = times.parse_time("2026-01-01T00:00:00Z")  # of a case that has only offsets


class EventInCase(Declaration):
    at: Text | None = None
    type: Text
    id: Text | None = None
    data: dict[Text, Value] = Field(default_factory=dict)


class CaseDeclaration(Declaration):
    description: Text | None = None
    events: list[EventInCase] = Field(alias="given")
    until: Text | None = None
    params: dict[Text, Value] = Field(default_factory=dict)
    objects: dict[Text, Value] = Field(default_factory=dict)
    expect: list[EventInCase]


@dataclass(frozen=True)
class Expected:
    type: EventType
    time: int | None
    data: dict[str, Any]
    place: Place


def case_files(folder: Path) -> list[Path]:
    return sorted(path for path in (folder / "tests").rglob("*") if path.suffix.lower() in (".yaml", ".yml"))


def read_cases(path: Path) -> dict[Scalar, CaseDeclaration]:
    """Raises InvalidApplication."""
    try:
        return parse_cases(read_text(path), str(path))
    except Mistake as mistake:
        raise InvalidApplication([mistake.problem]) from None


def parse_cases(text: str, file: str) -> dict[Scalar, CaseDeclaration]:
    """Raises InvalidApplication."""
    problems, cases = Problems(), {}
    with problems.part():
        for root in document.parse(text, file, problems):
            if root and not isinstance(root, Entries):
                raise Mistake("expected a mapping of names to cases here", root.place)
            for name, node in root.items() if isinstance(root, Entries) else ():
                with problems.part():
                    cases[name] = read_declaration(CaseDeclaration, node, problems)
    problems.raise_errors()
    return cases


class Case:
    """A case in the engine's terms. Raises InvalidApplication."""

    def __init__(self, declared: CaseDeclaration, compiled: Compiled) -> None:
        self._compiled, problems = compiled, Problems()
        self.start = START
        self.events: list[Event] = []
        self.expected: list[Expected] = []
        self.until: int | None = None
        with problems.part():
            real = [self._time(given.at) for given in declared.events if given.at and not _is_offset(given.at)]
            self.start = min(real, default=START)
            self.until = self._time(declared.until) if declared.until else None
        for number, given in enumerate(declared.events, 1):
            with problems.part():
                self.events.append(self._given(given, f"given-{number}"))
        self.events.sort(key=lambda event: event[1])
        for name, node in declared.objects.items():
            with problems.part():
                kind = compiled.context.objects.find(name)
                self.events[:0] = [self._starting_value(kind, row) for row in _rows(kind, node)]
        for wanted in declared.expect:
            with problems.part():
                kind_of = compiled.application.types.find(wanted.type, wanted.type.place)
                time = self._time(wanted.at) if wanted.at else None
                self.expected.append(Expected(kind_of, time, self._data(kind_of, wanted), wanted.place))
        problems.raise_errors()

    def _time(self, text: Scalar) -> int:
        try:
            if _is_offset(text):
                return times.of_event(self.start + (0 if text == "0" else times.parse_duration(text.lstrip("+"))))
            return times.parse_time(text)
        except ValueError as error:
            raise Mistake(str(error), text.place, "write an offset such as 10m, or a time") from None

    def _value(self, kind: Type, node: Node) -> Any:
        is_offset = kind.kind == "timestamp" and isinstance(node, Scalar) and node[-1:].isalpha() and _is_offset(node)
        return self._time(node) if is_offset and isinstance(node, Scalar) else read_literal(kind, node)

    def _data(self, kind: EventType, written: EventInCase) -> dict[str, Any]:
        for name in written.data:
            if name not in kind.attributes:
                raise Mistake(f"{kind.name} has no attribute `{name}`", name.place, nearest(name, kind.attributes))
        return {name.text: self._value(kind.attributes[name].type, node) for name, node in written.data.items()}

    def _given(self, written: EventInCase, position: str) -> Event:
        kind = self._compiled.application.types.find(written.type, written.type.place)
        data, time = self._data(kind, written), self._time(written.at) if written.at else None
        if kind.time and kind.attributes[kind.time].type.kind == "timestamp":
            time = data.setdefault(kind.time, time)
        if time is None:
            raise Mistake("this event needs `at`", written.place)
        for name, attribute in kind.attributes.items():
            if name not in data and attribute.required:
                raise Mistake(f"{kind.name} needs a value for `{name}`", written.place)
        declared = data.get(kind.id) if kind.id else None
        identity = str(declared) if declared is not None else written.id.text if written.id else position
        return (kind.name, time, identity, *(data.get(name, a.default) for name, a in kind.attributes.items()))

    def _key(self, kind: BusinessObject, row: Entries) -> list[Any]:
        if missing := [part for part in kind.key if part not in row]:
            raise Mistake(f"the key of {kind.name} needs `{missing[0]}`", row.place)
        parts = ((of, self._value(of, row[Scalar(name)])) for name, of in kind.key.items())
        return [decimal_key(part) if of.kind == "decimal" else part for of, part in parts]

    def _starting_value(self, kind: BusinessObject, row: Entries) -> Event:
        """An update without an id, which object conditions do not hear of."""
        known = [*kind.key, *kind.attributes, *kind.operations]
        for name in row:
            if name not in known:
                raise Mistake(f"{kind.name} has no `{name}`", name.place, nearest(name, known))
        key = self._key(kind, row)
        rest = {name.text: node for name, node in row.items() if name not in kind.key}
        time = min((event[1] for event in self.events), default=self.start)
        if kind.section == "entities" and rest.keys() <= kind.attributes.keys():
            argument = {name: self._value(kind.attributes[name].type, node) for name, node in rest.items()}
            return (kind.update.name, time, "", *key, "set", argument, kind.name)
        usual = "set" if "set" in kind.operations else next(iter(kind.operations))
        operation = next((usual if name == "value" else name for name in rest), "")
        if len(rest) != 1 or not (wanted := kind.operations.get(operation)):
            raise Mistake(f"a starting value of {kind.name} has its key and `value`", row.place)
        return (kind.update.name, time, "", *key, operation, self._value(wanted, *rest.values()), kind.name)


def _is_offset(text: str) -> bool:
    return not any(mark in text for mark in "-:/")


def _rows(kind: BusinessObject, node: Node) -> Iterator[Entries]:
    """A list of instances; or, where the key has one part, a mapping from that to a value or to attributes."""
    if isinstance(node, Entries) and len(kind.key) == 1:
        for key, value in node.items():
            row = Entries(value if isinstance(value, Entries) else {Scalar.at("value", value.place): value})
            row[Scalar(next(iter(kind.key)))], row.place = key, key.place
            yield row
        return
    for item in node if isinstance(node, Items) else [node]:
        if not isinstance(item, Entries):
            raise Mistake("expected an instance here: its key's parts and its values", item.place)
        if isinstance(parts := item.get(Scalar("key")), Entries) and "key" not in kind.attributes:  # as in an update
            row = Entries({name: value for name, value in item.items() if name != "key"} | parts)
            row.place = item.place
            yield row
        else:
            yield item
