"""The `rejoinder` command. Each module in COMMANDS holds a function of its name, and imports what it needs late."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from rejoinder.model.problems import InvalidApplication, Mistake, counted

COMMANDS = [
    "init",
    "check",
    "run",
    "test",
    "plan",
    "keys",
    "worker",
    "dev",
    "console",
    "publish",
    "tail",
    "deploy",
    "history",
    "rollback",
    "rescale",
    "explain",
    "backtest",
    "audit",
    "sessions",
    "objects",
    "search",
    "status",
    "topics",
    "reset",
    "schemas",
    "asyncapi",
    "redrive",
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rejoinder {version('rejoinder')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Senses situations in streams of business events, and responds to them."""


def build(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    command_line = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    command_line.callback()(_options)
    for name in commands:
        command_line.command(name)(getattr(import_module(f"rejoinder.cli.{name}"), name))
    return command_line


def main() -> None:
    named = [name for name in sys.argv[1:2] if name in COMMANDS]
    is_brief = named == ["check"]
    gc.set_threshold(500_000 if is_brief else 20_000)  # at its default, the collector takes a tenth of the start-up
    try:
        build(named or COMMANDS)()
    except InvalidApplication as invalid:
        errors = sum(problem.severity == "error" for problem in invalid.problems)
        print(f"{invalid}\n\n{counted(errors, 'error')}", file=sys.stderr)
        sys.exit(2)
    except Mistake as mistake:
        print(mistake.problem, file=sys.stderr)
        sys.exit(2)
    finally:
        if is_brief:
            gc.freeze()  # or the interpreter's exit would walk all that was imported
