"""`rejoinder schemas`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rejoinder.cli.options import App, Params, fail, load
from rejoinder.model.problems import nearest

if TYPE_CHECKING:
    from rejoinder.compiler.build import Compiled
    from rejoinder.model.types import EventType


def schemas(
    app: App,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[TYPE]...", help="Only these event types.", show_default=False)
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write one TYPE.avsc for each there.")] = None,
    register: Annotated[
        bool, typer.Option("--register", help="Register those of Avro topics with REJOINDER_SCHEMA_REGISTRY.")
    ] = False,
    params: Params = None,
) -> None:
    """Print, export or register the Avro schemas of the event types. Each stands alone."""
    from rejoinder.formats.avro.export import marked_schema_of

    compiled = load(app, params)
    known = compiled.application.types
    for name in names or ():
        if known.get(name) in (None, known.root):
            fail(f"there is no event type `{name}`; {nearest(name, (kind.name for kind in known))}")
    kinds = [kind for kind in known if not names or kind in map(known.get, names)]
    exported = {kind.name: marked_schema_of(kind, compiled.application.schemas) for kind in kinds}
    if out:
        _write(exported, out)
    if register:
        _register(compiled, kinds)
    if not (out or register):
        for schema in exported.values():
            print(json.dumps(schema))


def _write(exported: dict[str, Any], folder: Path) -> None:
    if odd := next((name for name in exported if Path(name).name != name), None):
        fail(f"`{odd}` cannot name a file")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, schema in exported.items():
            path = folder / f"{name}.avsc"
            path.write_text(json.dumps(schema, indent=2) + "\n")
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
        fail("there is nothing to register: no source or sink holds these types as Avro")
    for subject, kind, entry in entries:
        try:
            number = client.register(subject.resolve(), entry)
        except Unavailable as error:
            fail(f"{kind.name} is not registered: {error}")
        print(f"{subject}: {kind.name} is schema {number}")
