"""Arguments that several commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from rejoinder.compiler.build import Compiled

App = Annotated[Path, typer.Argument(metavar="APP", help="The application's folder.", show_default=False)]
Params = Annotated[
    Path | None,
    typer.Option("--params", metavar="FILE", envvar="REJOINDER_PARAMS", help="A YAML file of values for `params`."),
]


AsArrived = Annotated[bool, typer.Option("--as-arrived", help="Take each file as a live stream, instead of sorting.")]
Why = Annotated[bool, typer.Option("--why", help="Add each response's rule, session and the ids of its causes.")]


def load(app: Path, params: Path | None, tracing: bool = False) -> "Compiled":
    """Compiles the application and prints its warnings. `main` prints the errors."""
    from rejoinder.compiler.build import compile_folder

    compiled = compile_folder(app, params, tracing=tracing)
    for warning in compiled.warnings:
        print(warning, end="\n\n", file=sys.stderr)
    return compiled


def fail(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    raise typer.Exit(2)
