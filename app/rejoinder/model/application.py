"""Loads an application's folder: finds its files, merges their sections, and reads each declaration."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from rejoinder.model import declarations as d
from rejoinder.model import document
from rejoinder.model.avsc import AvroSchemas
from rejoinder.model.calendars.calendar import Calendar
from rejoinder.model.calendars.declaring import CalendarDeclaration, read_calendar
from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.event_types import build_event_types
from rejoinder.model.files import Disk
from rejoinder.model.problems import AlreadyReported, Mistake, Place, Problems, nearest
from rejoinder.model.reading import D, read_declaration
from rejoinder.model.secrets import secret_places
from rejoinder.model.settings import Setting
from rejoinder.model.types import EventType, EventTypes

NOTATIONS = (".cedl", ".sql", ".dura")
SCHEMA_SUFFIXES = (".avsc", ".proto")
_SUFFIXES = (*SCHEMA_SUFFIXES, ".yaml", ".yml", *NOTATIONS)
SECTIONS: tuple[str, ...] = ("params", "time", "events", "sources", "services", "sinks", "correlations", "knowledge")
SECTIONS += ("calendars", "functions", "patterns", "actions", "rules")


T = TypeVar("T")


class Section(dict[Scalar, T]):
    """The declarations of one section, by name."""

    def __init__(self, noun: str) -> None:
        super().__init__()
        self.noun = noun
        self.broken: set[str] = set()

    def find(self, name: Scalar) -> T:
        if name in self.broken:
            raise AlreadyReported
        if name not in self:
            raise Mistake(f"there is no {self.noun} `{name}`", name.place, nearest(name, self))
        return self[name]


@dataclass
class Application:
    """What the files declare. Apart from event types, the names in it are resolved by the compiler."""

    folder: Path
    disk: Disk
    name: Setting
    schemas: AvroSchemas
    types: EventTypes
    time: d.TimeSettings
    params: Section[d.Typed]
    sources: Section[d.SourceDeclaration]
    services: Section[d.ServiceDeclaration]
    sinks: Section[d.SinkDeclaration]
    correlations: Section[d.CorrelationDeclaration]
    knowledge: Section[d.KnowledgeDeclaration]
    calendars: Section[Calendar]
    functions: Section[d.FunctionDeclaration]
    patterns: Section[d.PatternDeclaration]
    actions: Section[d.ActionDeclaration]
    rules: Section[d.RuleDeclaration]
    other_sections: dict[Scalar, Entries]  # `measures`, `entities`, and those of plugged-in kinds of business object
    texts: dict[str, str] = field(default_factory=dict)  # the files in a text notation, by path
    files: list[Path] = field(default_factory=list)  # all that were loaded


def load_application(
    folder: Path, problems: Problems, drafts: Mapping[Path, str | None] | None = None, disk: Disk | None = None
) -> Application:
    """Raises InvalidApplication only if a file cannot be read at all; other errors are left in `problems`.

    `drafts` are unsaved texts, which stand in for files whether those exist or not.
    """
    files = _Files(problems, disk or Disk(folder, drafts))
    files.load(folder, Place(str(folder)))
    messages = files.messages()
    if files.unreadable:
        problems.raise_errors()
    if not files.loaded:
        problems.error(
            "this folder holds no .yaml, .avsc or .proto file", Place(str(folder)), "`rejoinder init` writes one"
        )
        problems.raise_errors()

    def section(name: str, noun: str, model: type[D]) -> Section[D]:
        found = Section[D](noun)
        for key, node in files.sections.pop(Scalar(name), Entries()).items():
            try:
                found[key] = read_declaration(model, node, problems)
            except AlreadyReported:
                found.broken.add(key)
        return found

    events = section("events", "event type", d.EventDeclaration)
    types = EventTypes()
    types.broken |= events.broken
    files.schemas.resolve()
    build_event_types([*files.schemas.records.values(), *messages], events, types, problems)
    time = d.TimeSettings.model_construct()
    with problems.part():
        time = read_declaration(d.TimeSettings, files.sections.pop(Scalar("time"), Entries()), problems)
    return Application(
        folder=folder,
        disk=files.disk,
        name=_name(files.name, files.disk, problems),
        schemas=files.schemas,
        types=types,
        time=time,
        params=section("params", "parameter", d.Typed),
        sources=section("sources", "source", d.SourceDeclaration),
        services=section("services", "service", d.ServiceDeclaration),
        sinks=section("sinks", "sink", d.SinkDeclaration),
        correlations=section("correlations", "correlation set", d.CorrelationDeclaration),
        knowledge=section("knowledge", "knowledge", d.KnowledgeDeclaration),
        calendars=_calendars(section("calendars", "calendar", CalendarDeclaration), files.disk, problems),
        functions=section("functions", "function", d.FunctionDeclaration),
        patterns=section("patterns", "pattern", d.PatternDeclaration),
        actions=section("actions", "action", d.ActionDeclaration),
        rules=section("rules", "rule", d.RuleDeclaration),
        other_sections=files.sections,
        texts=files.texts,
        files=files.loaded,
    )


def _calendars(declared: Section[CalendarDeclaration], disk: Disk, problems: Problems) -> Section[Calendar]:
    found = Section[Calendar](declared.noun)
    found.broken = declared.broken
    for name, written in declared.items():
        failures = problems.failures
        found[name] = read_calendar(name, written, disk, problems)
        if problems.failures > failures:
            found.broken.add(name)
    return found


def _name(written: Scalar | None, disk: Disk, problems: Problems) -> Setting:
    if written is None:
        return Setting(re.sub(r"[^A-Za-z0-9._-]+", "-", disk.title))
    name = Setting(written.text, written.place)
    if name.is_fixed and not re.fullmatch(r"[A-Za-z0-9._-]{1,150}", written):
        problems.error(
            f"`{written}` cannot begin a topic's name", written.place, "use letters, digits, `.`, `_` and `-`"
        )
    return name


class _Files:
    def __init__(self, problems: Problems, disk: Disk) -> None:
        self.problems = problems
        self.disk = disk
        self.schemas = AvroSchemas(problems)
        self.sections: dict[Scalar, Entries] = {}
        self.texts: dict[str, str] = {}
        self.name: Scalar | None = None
        self.unreadable = False
        self.loaded: list[Path] = []
        self._protos: dict[str, str] = {}  # texts by path
        self._seen: set[str] = set()

    def load(self, root: Path, named_at: Place) -> None:
        if not (self.disk.is_file(root) or self.disk.is_folder(root)):
            self.unreadable = True
            self.problems.error(f"there is no folder or file `{root}`", named_at)
            return
        for path in self._walk(root):
            self.loaded.append(path)
            try:
                self._load_file(path)
            except Mistake as mistake:
                self.unreadable = True  # whatever it declares would be missed everywhere else
                self.problems.add(mistake.problem)
        self.disk.keep(root)

    def messages(self) -> list[EventType]:
        """Those of the .proto files, once all are loaded."""
        if not self._protos:
            return []
        from rejoinder.model.proto.files import read_proto_files

        found = read_proto_files(self._protos, self.problems)
        self.unreadable |= found is None
        return found or []

    def _walk(self, path: Path) -> Iterator[Path]:
        if self.disk.identity(path) in self._seen:
            return
        self._seen.add(self.disk.identity(path))
        if self.disk.is_folder(path):
            for child in self.disk.children(path):
                if not child.name.startswith(".") and child.name not in ("tests", "__pycache__"):
                    yield from self._walk(child)
        elif path.suffix.lower() in _SUFFIXES:
            yield path

    def _load_file(self, path: Path) -> None:
        text = self.disk.read(path)
        if path.suffix.lower() == ".avsc":
            self.schemas.add_file(str(path), text)
        elif path.suffix.lower() == ".proto":
            self._protos[str(path)] = text
        elif path.suffix.lower() in NOTATIONS:
            self.texts[str(path)] = text
        else:
            for root in document.parse(text, str(path), self.problems):
                for place in secret_places(root):
                    self.problems.conceal(place)
                if isinstance(root, Entries):
                    for key, node in root.items():
                        with self.problems.part():
                            self._merge(key, node, path)
                elif root:
                    raise Mistake("expected sections such as `events:` and `rules:` here", root.place)

    def _merge(self, section: Scalar, node: Node, path: Path) -> None:
        if section == "include":
            for item in node if isinstance(node, Items) else [node]:
                if not isinstance(item, Scalar) or not item:
                    raise Mistake("`include` takes a list of folders and files", item.place)
                self.load(Path(os.path.normpath(path.parent / item)), item.place)
        elif section == "name":
            if not isinstance(node, Scalar):
                raise Mistake("`name` takes one value", node.place)
            if self.name is not None:
                self.problems.error("`name` is defined twice", node.place, also=self.name.place)
            self.name = node
        elif isinstance(node, Entries):
            self._merge_names(self.sections.setdefault(section, Entries()), node)
        elif section not in SECTIONS:
            self.sections.setdefault(section, Entries())
            if node:
                self.sections.pop(section)
                raise Mistake(
                    f"`{section}` is not a section with names in it", section.place, nearest(section, SECTIONS)
                )
        elif node:
            raise Mistake(f"`{section}` takes a mapping of names", node.place)

    def _merge_names(self, merged: Entries, more: Entries) -> None:
        for key, value in more.items():
            if key in merged:
                first = next(other for other in merged if other == key)
                self.problems.error(f"`{key}` is defined twice", key.place, also=first.place)
            merged.setdefault(key, value)
