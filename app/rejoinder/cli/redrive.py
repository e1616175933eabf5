"""`rejoinder redrive`."""

import sys
from collections.abc import Collection, Iterator
from typing import Annotated

import typer

from rejoinder.cli.kafka import Brokers, clear_errors, print_lines
from rejoinder.cli.options import App, Params, fail, load
from rejoinder.model.problems import counted, nearest


def redrive(
    app: App,
    source: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this source's; repeat it.")] = None,
    sink: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this sink's; repeat it.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print those that are due, and change nothing.")] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Pass over them for good, and send nothing.")] = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Send dead letters in again: a record to its source, a response to its sink."""
    compiled = load(app, params)
    from rejoinder.cluster.redrive import Redrive
    from rejoinder.cluster.settings import read_settings
    from rejoinder.cluster.tail import dead_letter_line

    only = [*_origins("source", source, compiled.program.sources), *_origins("sink", sink, compiled.program.sinks)]
    with clear_errors():
        outcome = Redrive(read_settings(brokers), compiled, only).run(
            dry_run, skip, lambda letter: print_lines([[dead_letter_line(letter)]] if dry_run else [])
        )
    verb = ("would skip" if skip else "would send") if dry_run else "skipped" if skip else "sent"
    for origin, count in outcome.sent.items():
        print(f"{verb} {counted(count, 'dead letter')} of the {origin.replace('.', ' `', 1)}`", file=sys.stderr)
    for why, count in outcome.left.items():
        print(f"left {counted(count, 'dead letter')}: {why}", file=sys.stderr)
    if not outcome.sent:
        print("no dead letter is waiting to be sent", file=sys.stderr)


def _origins(noun: str, asked: list[str] | None, known: Collection[str]) -> Iterator[str]:
    for name in asked or ():
        if name not in known:
            fail(f"there is no {noun} `{name}`; {nearest(name, known)}".rstrip("; "))
        yield f"{noun}.{name}"
