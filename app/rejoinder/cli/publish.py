"""`rejoinder publish`."""

import math
import sys
from collections.abc import Iterator
from functools import cache
from itertools import tee
from typing import TYPE_CHECKING, Annotated

import typer

from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, fail, load
from rejoinder.cli.run import check_encoding, inputs_of
from rejoinder.model.problems import counted
from rejoinder.model.times import format_time
from rejoinder.model.types import TIME, TYPE

if TYPE_CHECKING:
    from rejoinder.cluster.publisher import Pace, Publisher
    from rejoinder.compiler.build import Compiled
    from rejoinder.formats.files.sorting import FileEvent
    from rejoinder.model.channels import Source

Routed = Iterator[tuple["Source", "FileEvent"]]
MOST_SHOWN = 100


class Refusals:
    def __init__(self) -> None:
        self.count = 0

    def add(self, file: object, line: int, reason: str) -> None:
        self.count += 1
        if self.count <= MOST_SHOWN:
            print(f"not sent: {file}:{line}: {reason}", file=sys.stderr)


def publish(
    app: App,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="As for `run`, SOURCE=FILE and - too.")],
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="The files hold this source's records, and not envelopes.")
    ] = None,
    speed: Annotated[
        float | None, typer.Option(metavar="X", help="Keep the gaps between events, divided by X.")
    ] = None,
    shift_to_now: Annotated[
        bool, typer.Option("--shift-to-now", help="Restamp events as they are sent; --speed is then 1 by default.")
    ] = False,
    late: Annotated[bool, typer.Option("--late", help="Send events that the service's time has passed.")] = False,
    partitions: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="For source topics that are missing. Default: 4.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="As for `run`.")] = None,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Play files into the source topics, sorted by time. Exit 1 if some records could not be sent."""
    if speed is not None and not 0 < speed < math.inf:
        fail("--speed takes a number above 0")
    check_encoding(encoding)
    compiled = load(app, params)
    inputs = inputs_of(compiled, files, source)
    from rejoinder.cluster.publisher import Pace, Publisher
    from rejoinder.cluster.settings import read_settings

    refusals = Refusals()
    with clear_errors():
        publisher = Publisher(read_settings(brokers), compiled, partitions)
        routed = _read(compiled, inputs, encoding, refusals)
        if not (late or shift_to_now):
            routed = _unless_late(routed, publisher)
        pace = Pace(speed or 1, publisher.wait) if speed or shift_to_now else None
        try:
            _send(publisher, routed, pace, shift_to_now, refusals)
        finally:
            publisher.flush()
    sent = ", ".join(f"{counted(count, 'event')} to {topic}" for topic, count in publisher.sent.items())
    unsent = f"; {refusals.count} not sent" if refusals.count else ""
    print(f"published {sent or 'no events'}{unsent}", file=sys.stderr)
    raise typer.Exit(1 if refusals.count else 0)


def _send(publisher: "Publisher", routed: Routed, pace: "Pace | None", shift_to_now: bool, refusals: Refusals) -> None:
    from rejoinder.model.values import BadValue

    for target, read in routed:
        event = read.event
        if pace:
            now = pace.await_turn(event[TIME])
            event = (event[TYPE], now, *event[TIME + 1 :]) if shift_to_now else event
        try:
            publisher.send(target, event)
        except BadValue as error:
            refusals.add(read.file, read.line, str(error))


def _read(compiled: "Compiled", inputs: list[tuple[str, "Source"]], encoding: str | None, refusals: Refusals) -> Routed:
    from rejoinder.formats.files.blocks import Listener
    from rejoinder.formats.files.sorting import read_sorted

    source_of, envelopes = cache(compiled.source_of), compiled.envelopes
    listener = Listener(on_note=lambda file, note: print(f"note: {file}: {note}", file=sys.stderr), encoding=encoding)
    for read in read_sorted(inputs, envelopes, compiled.application, refusals.add, listener):
        kind = read.event[TYPE]
        if target := source_of(kind) if read.source.name == envelopes.name else read.source:
            yield target, read
        else:
            refusals.add(read.file, read.line, f"no source takes {kind}")


def _unless_late(routed: Routed, publisher: "Publisher") -> Routed:
    """Refuses before anything is sent."""
    from rejoinder.cluster.publisher import first_late

    ahead, routed = tee(routed)
    reached = publisher.times_reached()
    if found := first_late(((source, read.event) for source, read in ahead), reached):
        source, event = found
        fail(
            f"nothing was sent: the service's time has reached {format_time(reached[source.name])} in the source "
            f"`{source.name}`, so events from {format_time(event[TIME])} would be late. Use --shift-to-now to restamp "
            "them, `rejoinder run` to see what the rules make of them, or --late to send them anyway"
        )
    return routed
