"""`rejoinder status`."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, load
from rejoinder.cluster.errors import CannotRun
from rejoinder.kernel.order import NEVER
from rejoinder.model.times import SECOND, format_duration, format_time

if TYPE_CHECKING:
    from rejoinder.cluster.operating.status import Status, WorkerStatus


def status(
    app: App,
    wait: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="Wait this long for all to be well.")] = 0,
    since: Annotated[str, typer.Option(metavar="DURATION", help="How far back a loss counts as trouble.")] = "1h",
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Show how far event time has come, and what holds it back. Exits with 1 if anything needs an operator."""
    deadline, back = time.monotonic() + wait, inquiring.read_since(since)
    with clear_errors():
        service = inquiring.live_service(load(app, params), brokers)
        while True:
            try:
                if (found := service.status(NEVER if back is None else back)).is_well or time.monotonic() > deadline:
                    break
            except CannotRun:
                if time.monotonic() > deadline:
                    raise
            time.sleep(1)
    inquiring.answer(found.plain(), _lines(found), as_json)
    raise typer.Exit(0 if found.is_well else 1)


def _lines(found: "Status") -> Iterator[str]:
    from rejoinder.inquiry.text import table

    def behind(at: int | None) -> str:
        return "no time yet" if at is None else format_duration(max(0, found.now - at) // SECOND * SECOND)

    reached = "has not begun" if found.time is None else f"is {format_time(found.time)}, {behind(found.time)} behind"
    yield f"{found.name}: event time {reached}."
    yield f"Held back: {found.held_by}." if found.held_by else "It keeps up."
    yield from [f"A deploy is under way: {found.warming}."] if found.warming else ()
    for trouble in (trouble for trouble in found.troubles if trouble.kind != "replication"):
        when = "Trouble" if trouble.time is None else f"At {format_time(trouble.time // SECOND * SECOND)}"
        yield from ("", f"{when}: {trouble.cause}.", f"  {trouble.remedy}.")
    if found.unsafe:
        yield from ("", f"The guarantee does not hold: {found.unsafe.cause}.", f"  {found.unsafe.remedy}.")
    yield ""
    roles = [[r.role, "?" if r.workers is None else r.workers, ", ".join(map(behind, r.times))] for r in found.roles]
    yield from table(["role", "workers", "each task is behind by"], roles)
    yield ""
    if workers := [row for worker in found.workers for row in _rows_of(worker)]:
        yield from table(["worker", "node", "role", "runs", "stands by (offsets behind)", "disk"], workers)
        yield ""
    sources = [
        [s.source, f"{s.topic}[{s.partition}]", s.unread, behind(s.time), format_duration(s.lateness), s.late]
        for s in found.sources
    ]
    yield from table(["source", "partition", "unread", "behind by", "lateness", "late events"], sources)


def _rows_of(worker: "WorkerStatus") -> Iterator[list[str]]:
    """One for each of its roles. Only the first names the worker."""
    host, node, disk = worker.host, worker.node, ""
    if worker.disk_used is not None and worker.disk_free is not None:
        disk = f"{worker.disk_used / 2**20:,.0f} MB used, {worker.disk_free / 2**20:,.0f} MB free"
    for role, tasks in worker.tasks.items():
        standbys = ", ".join(f"{task} ({lag:,})" for task, lag in worker.standbys[role].items())
        yield [host, node, role, ", ".join(map(str, tasks)), standbys, disk]
        host = node = disk = ""
