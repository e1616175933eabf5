"""`rejoinder run`: the application on files, with no broker."""

import codecs
import gc
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rejoinder.cli.options import App, AsArrived, Params, Why, fail, load
from rejoinder.model import times
from rejoinder.model.problems import nearest

if TYPE_CHECKING:
    from rejoinder.compiler.build import Compiled
    from rejoinder.model.channels import Source

_FILES = (
    "JSON Lines, a JSON array, CSV, XML, Avro containers or delimited Protobuf, gzipped or not; - is standard input. "
    "SOURCE=FILE reads one file as that source's records."
)


def run(
    app: App,
    files: Annotated[list[str], typer.Argument(metavar="FILE", help=_FILES, show_default=False)],
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="The files hold this source's records, not envelopes.")
    ] = None,
    as_arrived: AsArrived = False,
    until: Annotated[
        str | None, typer.Option(metavar="TIME|+DURATION|now", help="Run time on after the last event.")
    ] = None,
    close: Annotated[bool, typer.Option("--close", help="Settle the SQL matches that are open at the end.")] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The text files' encoding, if not Unicode or Windows-1252.")
    ] = None,
    why: Why = False,
    params: Params = None,
) -> None:
    """Run the application on files, and print what its sinks would take."""
    from rejoinder.local.file_run import FileRun
    from rejoinder.local.summary import Summary

    stop = read_until(until)
    check_encoding(encoding)
    compiled = load(app, params)
    inputs = inputs_of(compiled, files, source)
    summary = Summary(sys.stderr, (rule for operator in compiled.plan.operators for rule in operator.rules))
    # Events hold no cycles, and looking for some among so many would take a good part of the time.
    gc.freeze()
    gc.set_threshold(500_000, 50, 100)
    try:
        file_run = FileRun(compiled, inputs, sys.stdout.buffer, summary, as_arrived, encoding, why)
        file_run.feed()
        file_run.close(stop, close)
        if summary.dead_letters and not file_run.taken and compiled.application.sources and not inputs[0][1].name:
            summary.note(inputs[0][0], "it was read as envelopes; for a source's own records, add `--source NAME`")
    except BrokenPipeError:  # whoever reads the output has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        fail(f"cannot go on: {error.strerror}")
    finally:
        summary.clear_progress()
    raise typer.Exit(1 if summary.dead_letters else 0)


def read_until(text: str | None) -> Callable[[int], int]:
    """The time to stop at, as a function of the last event's."""
    try:
        if text is None or text.startswith("+"):
            more = times.parse_duration(text[1:]) if text else 0
            return lambda last: min(last + more, times.LATEST)
        moment = time.time_ns() // 1000 if text == "now" else times.parse_time(text)
    except ValueError:
        fail(f"--until takes a time such as 2026-03-01T10:00:00Z, a duration such as +1h, or now; not `{text}`")
    return lambda last: moment


def check_encoding(encoding: str | None) -> None:
    try:
        if encoding and not isinstance(codecs.decode(b"", encoding), str):
            raise LookupError
    except (LookupError, TypeError):
        fail(f"`{encoding}` is not a text encoding such as utf-8, cp1251 or shift-jis")


def inputs_of(compiled: "Compiled", files: list[str], name: str | None) -> list[tuple[str, "Source"]]:
    sources = compiled.program.sources
    if name is not None and name not in sources:
        fail(f"there is no source `{name}`; {nearest(name, sources)}")
    inputs, envelopes = [], compiled.envelopes
    if len(sources) == 1:  # then envelopes can have come only from there
        (only,) = sources.values()
        envelopes = envelopes.timed_as(only)
    for file in files:
        own, equals, path = file.partition("=")
        if equals and own in sources and not Path(file).exists():
            inputs.append((path, sources[own]))
        else:
            inputs.append((file, envelopes if name is None else sources[name]))
    if sum(path == "-" for path, _ in inputs) > 1:
        fail("standard input can be read only once")
    return inputs
