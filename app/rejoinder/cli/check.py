"""`rejoinder check`."""

from typing import Annotated

import typer

from rejoinder.cli.options import App, Params, fail, load
from rejoinder.model.problems import counted


def check(
    app: App,
    role: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Fail unless these are just its roles; repeat it.")
    ] = None,
    params: Params = None,
) -> None:
    """Check names, types, keys and cycles, and report every error."""
    compiled = load(app, params)
    delivers = any(sink.delivery for sink in compiled.program.sinks.values())
    roles = ["sense", *compiled.program.services, *(["respond"] if delivers else [])]
    if role and set(role) != set(roles):
        fail(f"this application's roles are {', '.join(roles)}, and each needs a worker; not {', '.join(role)}")
    sizes = {"event type": len(list(compiled.application.types)), "rule": len(compiled.context.rules)}
    sizes |= {"warning": len(compiled.warnings)} if compiled.warnings else {}
    print("ok: " + ", ".join(counted(size, noun) for noun, size in sizes.items()))
