"""The application that is being worked out, and its text."""

import json
import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from rejoinder.model.files import Files

_PLAIN = re.compile(r"[A-Za-z_][\w.<>-]*", re.ASCII)
_NOT_TEXT = ("true", "false", "null")


@dataclass
class DraftAttribute:
    name: str
    type: str
    optional: bool
    path: str
    time_format: str | None = None

    @property
    def written_type(self) -> str:
        return f"optional<{self.type}>" if self.optional else self.type


@dataclass
class DraftType:
    attributes: list[DraftAttribute]
    parent: str | None = None


@dataclass
class ApplicationDraft:
    name: str
    source: str
    topic: str
    format: str
    types: dict[str, DraftType] = field(default_factory=dict)
    schema_files: dict[str, str] = field(default_factory=dict)
    read: dict[str, str] = field(default_factory=dict)  # the types that the source gives, by their labels
    columns: Sequence[str] = ()
    type_from: str | None = None
    names_its_type: bool = False  # whether each record does, as an envelope or by its schema
    time: DraftAttribute | None = None
    time_unit: str | None = None
    remarks: list[str] = field(default_factory=list)  # what the user should look at

    @property
    def files(self) -> Files:
        return Files({**self.schema_files, "app.yaml": "\n".join(self._lines()) + "\n"})

    def attributes(self) -> list[DraftAttribute]:
        return [attribute for kind in self.types.values() for attribute in kind.attributes]

    def _lines(self) -> Iterator[str]:
        yield from (f"# {''.join(filter(str.isprintable, remark))}" for remark in self.remarks)
        yield from [""] if self.remarks else ()
        yield from (f"name: {_scalar(self.name)}", "", "events:")
        for name, kind in self.types.items():
            yield f"  {name}:" if kind.attributes or kind.parent else f"  {name}: {{}}"
            yield from [f"    extends: {kind.parent}"] if kind.parent else ()
            yield from ["    fields:"] if kind.attributes else ()
            yield from (f"      {_scalar(one.name)}: {_scalar(one.written_type)}" for one in kind.attributes)
        first = next(iter(self.read.values()))
        first = self.types[first].parent or first if first in self.types else first
        noticed = free_name("Noticed", [*self.types, *(name.rpartition(".")[2] for name in self.read.values())])
        yield from (f"  {noticed}:", "    fields: {what: string}", "", "sources:", f"  {self.source}:")
        yield from (f"    {line}" for line in self._source_lines())
        yield from ("", "rules:", "  # Add a `when`, or put a rule of your own in its place.", "  notice:")
        yield from (f"    event: {first}", f"    then: [{{emit: {noticed}, with: {{what: =type()}}}}]")

    def _source_lines(self) -> Iterator[str]:
        yield from (f"topic: {_scalar(self.topic)}", f"format: {self.format}")
        if self.type_from or self.names_its_type:
            yield from [f"type_from: {_scalar(self.type_from)}"] if self.type_from else ()
            yield "types:  # records of other types are skipped"
            yield from (f"  {_scalar(label)}: {name}" for label, name in self.read.items())
        else:
            yield f"type: {next(iter(self.read.values()))}"
        if self.columns:
            yield f"columns: [{', '.join(self.columns)}]"
        if self.time:
            yield f"time: {_place(self.time.path, self.time.time_format, self.time_unit)}"
        placed = {one.name: one for one in self.attributes() if one.path != one.name or one.time_format}
        yield from ["fields:"] if placed else ()
        yield from (f"  {_scalar(name)}: {_place(one.path, one.time_format)}" for name, one in placed.items())


def _scalar(text: str) -> str:
    return (
        text
        if _PLAIN.fullmatch(text) and text.lower() not in _NOT_TEXT
        else json.dumps(text, ensure_ascii=not text.isprintable())
    )


def _place(path: str, time_format: str | None, unit: str | None = None) -> str:
    more = f", format: {_scalar(time_format)}" if time_format else f", unit: {unit}" if unit else ""
    return f"{{field: {_scalar(path)}{more}}}" if more else _scalar(path)


def words_of(text: str) -> list[str]:
    """Its letters and digits, without their accents."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.findall(r"[A-Za-z0-9]+", plain)


def free_name(wanted: str, taken: Container[str]) -> str:
    names = (wanted if number == 1 else f"{wanted}{number}" for number in range(1, 10**6))
    return next(name for name in names if name not in taken)


def type_name(text: str, taken: Container[str]) -> str:
    name = "".join(word[0].upper() + word[1:] for word in words_of(text))[:60]
    return free_name(name if name[:1].isalpha() and name != "Event" else f"Record{name.removeprefix('Event')}", taken)
