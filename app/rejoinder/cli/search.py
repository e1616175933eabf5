"""`rejoinder search`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson, Since, SourceName, Until
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, load
from rejoinder.model.problems import counted


def search(
    app: App,
    value: Annotated[str, typer.Argument(metavar="VALUE", help="Of any attribute, or an event's id.")],
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE...]", help=inquiring.FILES_HELP)] = None,
    part: Annotated[bool, typer.Option("--part", help="Find it inside longer text too.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="Show the newest so many events and sessions.")] = 50,
    since: Since = "1d",
    source: SourceName = None,
    until: Until = None,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Find a value in recent events, with their sessions and the sessions linked to those."""
    from rejoinder.inquiry import search as searching

    compiled = load(app, params)
    with clear_errors():
        if files:
            recording = inquiring.file_recording(files, source, until)
        else:
            inquiring.refuse_file_options(source, until)
            compiled, recording = inquiring.live_service(compiled, brokers).past(inquiring.read_since(since), False)
        found = searching.search(compiled, recording, value, part, limit)
    inquiring.answer(found, _lines(found, "" if files or since == "all" else f" of the last {since}"), as_json)


def _lines(found: dict[str, Any], when: str) -> Iterator[str]:
    from rejoinder.inquiry.text import event_line, table

    newest = f"; the newest {len(found['events'])} are shown" if found["found"] > len(found["events"]) else ""
    yield f"Found in {counted(found['found'], 'event')}{when}{newest}."
    for event in found["events"]:
        yield f"{event['time']}  {event_line(event)}{' NOT HANDLED YET' if event.get('waiting') else ''}"
    yield from ("", "Dead letters:") if found["dead_letters"] else ()
    for letter in found["dead_letters"]:
        yield event_line(letter["event"]) if "event" in letter else f"{letter['text']} (at {letter['place']})"
        yield f"    {letter['rule']}: {letter['why']}" if "rule" in letter else f"    {letter['why']}"
    for name, title in (("sessions", "Their sessions:"), ("linked", "Sessions that share an event with those:")):
        columns = ("correlation", "key", "state", "events", "first", "last")
        rows = [[*(session[column] for column in columns), ", ".join(session["rules"])] for session in found[name]]
        yield from ("", title, *table([*columns, "rules"], rows)) if rows else ()
