"""`rejoinder schemas`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rejoinder.cli.options import App, Params, fail, load
from rejoinder.model.problems import nearest

if TYPE_CHECKING:
    from rejoinder.compiler.build import Compiled
    from rejoinder.model.types import EventType


class Language(StrEnum):
    AVRO = "avro"
    PROTOBUF = "protobuf"
    JSON_SCHEMA = "json-schema"


def schemas(
    app: App,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[TYPE]...", help="Only these event types.", show_default=False)
    ] = None,
    language: Annotated[
        Language, typer.Option("--format", metavar="avro|protobuf|json-schema", help="The schemas' language.")
    ] = Language.AVRO,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a file for each there.")] = None,
    register: Annotated[
        bool, typer.Option("--register", help="Register those that topics hold with REJOINDER_SCHEMA_REGISTRY.")
    ] = False,
    params: Params = None,
) -> None:
    """Print, export or register the schemas of the event types."""
    compiled = load(app, params)
    known = compiled.application.types
    for name in names or ():
        if known.get(name) in (None, known.root):
            fail(f"there is no event type `{name}`; {nearest(name, (kind.name for kind in known))}")
    kinds = [kind for kind in known if not names or kind in map(known.get, names)]
    if out:
        if odd := next((kind.name for kind in kinds if Path(kind.name).name != kind.name), None):
            fail(f"`{odd}` cannot name a file")
        _write(_exported(compiled, kinds, language, indent=2), out)
    if register:
        _register(compiled, kinds)
    if not (out or register):
        for name, text in _exported(compiled, kinds, language, indent=None).items():
            print(f"// {name}\n{text}" if language is Language.PROTOBUF else text)


def _exported(compiled: "Compiled", kinds: list["EventType"], language: Language, indent: int | None) -> dict[str, str]:
    """The files' texts by their names."""
    from rejoinder.formats.avro.export import marked_schema_of
    from rejoinder.formats.registered_json.format import schema_of

    if language is Language.PROTOBUF:
        from rejoinder.formats.protobuf.export import files_of

        return {name: text for kind in kinds for name, text in files_of(kind).items()}
    if language is Language.JSON_SCHEMA:
        return {f"{kind.name}.json": json.dumps(schema_of(kind), indent=indent) for kind in kinds}
    own = compiled.application.schemas
    return {f"{kind.name}.avsc": json.dumps(marked_schema_of(kind, own), indent=indent) for kind in kinds}


def _write(exported: dict[str, str], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in exported.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.rstrip() + "\n", encoding="utf-8")
            print(path)
    except OSError as error:
        fail(f"cannot write {error.filename}: {error.strerror}")


def _register(compiled: "Compiled", wanted: list["EventType"]) -> None:
    """Under the subjects that the worker and `publish` use, so that they then need only to read the registry."""
    from rejoinder.formats import registry
    from rejoinder.formats.catalogue import registrations
    from rejoinder.formats.messages import Unavailable
    from rejoinder.formats.responses import types_of

    application, program = compiled.application, compiled.program
    if not (client := registry.from_environment()):
        fail(f"--register needs the registry's address in {registry.VARIABLE}")
    sources = (registrations(s, s.event_types(), application) for s in program.sources.values() if not s.table)
    sinks = (registrations(sink, types_of(sink, application), application) for sink in program.sinks.values())
    entries = [found for topic in (*sources, *sinks) for found in topic if found.kind in wanted]
    if not entries:
        fail("there is nothing to register: no source or sink holds these types as Avro, Protobuf or JSON Schema")
    for subject, kind, entry in entries:
        try:
            number = client.register(subject.resolve(), entry)
        except Unavailable as error:
            fail(f"{kind.name} is not registered: {error}")
        print(f"{subject}: {kind.name} is schema {number}")
