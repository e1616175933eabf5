"""What the commands that ask about the past share."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rejoinder.cli.options import fail
from rejoinder.model import times

if TYPE_CHECKING:
    from rejoinder.compiler.build import Compiled
    from rejoinder.inquiry.live import LiveService
    from rejoinder.inquiry.recordings import Recording

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
Since = Annotated[
    str | None, typer.Option(metavar="DURATION", help="How far back to read the source topics; `all` for everything.")
]
SourceName = Annotated[
    str | None, typer.Option("--source", metavar="NAME", help="The files hold this source's records, not envelopes.")
]
Until = Annotated[
    str | None, typer.Option(metavar="TIME|+DURATION|now", help="With files: run time on after the last event.")
]
FILES_HELP = "Files as `run` takes them. Without any, the source topics are read."


def live_service(own: "Compiled", brokers: str | None) -> "LiveService":
    from rejoinder.cluster.settings import read_settings
    from rejoinder.inquiry.live import LiveService

    return LiveService(read_settings(brokers), own)


def read_since(text: str | None) -> int | None:
    try:
        return None if text in (None, "all") else times.parse_duration(text or "")
    except ValueError:
        fail(f"--since takes a duration such as 7d, or all; not `{text}`")


def file_recording(files: list[str], source: str | None, until: str | None, as_arrived: bool = False) -> "Recording":
    from rejoinder.cli.run import inputs_of, read_until
    from rejoinder.inquiry.recordings import RecordedFiles

    if "-" in files:
        fail("this command may read its input twice, so it cannot take standard input")
    return RecordedFiles(lambda compiled: inputs_of(compiled, files, source), read_until(until), as_arrived=as_arrived)


def refuse_file_options(source: str | None, until: str | None, as_arrived: bool = False) -> None:
    for option, given in (("--source", source), ("--until", until), ("--as-arrived", as_arrived)):
        if given:
            fail(f"{option} goes with files")


def answer(found: Any, lines: Iterable[str], as_json: bool) -> None:
    from rejoinder.cli.kafka import print_lines
    from rejoinder.inquiry.text import printable

    for caveat in found.get("caveats", ()) if isinstance(found, dict) and not as_json else ():
        print(f"note: {caveat}", file=sys.stderr)
    shown = [json.dumps(found, ensure_ascii=False, indent=2, default=str)] if as_json else map(printable, lines)
    print_lines([[line.encode(errors="replace") for line in shown]])
