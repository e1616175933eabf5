"""`rejoinder status`."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, load
from rejoinder.model.times import SECOND, format_duration, format_time
from rejoinder_agents.errors import CannotRun

if TYPE_CHECKING:
    from rejoinder_agents.operating.status import Status


def status(
    app: App,
    wait: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="Wait this long for every role to run.")] = 0,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Show how far event time has come, and what holds it back. Exits with 1 if a role is not running."""
    deadline = time.monotonic() + wait
    with clear_errors():
        service = inquiring.live_service(load(app, params), brokers)
        while True:
            try:
                if (found := service.status()).running or time.monotonic() > deadline:
                    break
            except CannotRun:
                if time.monotonic() > deadline:
                    raise
            time.sleep(1)
    inquiring.answer(found.plain(), _lines(found), as_json)
    raise typer.Exit(0 if found.running else 1)


def _lines(found: "Status") -> Iterator[str]:
    from rejoinder.inquiry.text import table

    def behind(at: int | None) -> str:
        return "no time yet" if at is None else format_duration(max(0, found.now - at) // SECOND * SECOND)

    reached = "has not begun" if found.time is None else f"is {format_time(found.time)}, {behind(found.time)} behind"
    yield f"{found.name}: event time {reached}."
    yield f"Held back: {found.held_by}." if found.held_by else "It keeps up."
    yield ""
    roles = [[r.role, "?" if r.workers is None else r.workers, ", ".join(map(behind, r.times))] for r in found.roles]
    yield from table(["role", "workers", "each task is behind by"], roles)
    yield ""
    sources = [[s.source, f"{s.topic}[{s.partition}]", s.unread, behind(s.time)] for s in found.sources]
    yield from table(["source", "partition", "unread", "behind by"], sources)
