"""`rejoinder audit`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, load

_LATE_EVENTS_SHOWN = 3


def audit(
    app: App,
    since: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only the responses of this much event time before now.")
    ] = None,
    correct: Annotated[bool, typer.Option("--correct", help="Write each difference to <name>.corrections.")] = False,
    examples: Annotated[int, typer.Option(min=0, help="How many differences the text shows.")] = 20,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Find the responses that were false or missed, as when events came late. Exits with 1 if there are any."""
    from rejoinder.inquiry.audit.report import Audit

    back = inquiring.read_since(since)
    with clear_errors():
        service = inquiring.live_service(load(app, params), brokers)
        service.deployed()
        # Before anything is read, so that of two audits at once only the later can write.
        corrections = service.corrections() if correct else None
        done = Audit(service, back)
        found = done.plain()
        if corrections:
            found["corrections"] = corrections.write(done.corrections(), done.period if done.is_whole else None)
    inquiring.answer(found, _lines(found, examples), as_json)
    raise typer.Exit(1 if found["differences"] else 0)


def _lines(found: dict[str, Any], examples: int) -> Iterator[str]:
    from rejoinder.inquiry.text import plain

    differences = found["differences"]
    verdict = f"{found['false']:,} false, and {found['missed']:,} missed" if differences else "none false or missed"
    yield f"Responses up to {found['until']}: {found['responses']:,} committed; {verdict}."
    yield f"Late events: {found['late_events']:,}."
    for difference in differences[:examples]:
        response, late = difference["response"], difference["late"]
        rule = f", by {difference['rule']}" if difference["rule"] else ""
        yield from ("", f"{difference['how']:7}{response['time']}  {response['type']} {plain(response['data'])}{rule}")
        for event in late[:_LATE_EVENTS_SHOWN]:
            place = f"{event['source']}[{event['partition']}] offset {event['offset']}"
            yield f"  late {event['time']}  {event['type']} {event['id']} lagged by {event['lag']}, at {place}"
        if len(late) > _LATE_EVENTS_SHOWN:
            yield f"  and {len(late) - _LATE_EVENTS_SHOWN:,} more late events"
        if not late:
            yield "  No late event is known behind it; look at `rejoinder status` and the dead letters."
    if len(differences) > examples:
        yield from ("", f"And {len(differences) - examples:,} more; --json lists all.")
    for source, lateness in found["lateness"].items():
        yield from (
            "",
            f"With a `lateness` of {lateness}, these events of the source `{source}` would have been on time.",
        )
    if "corrections" in found:
        yield from ("", f"New corrections written: {found['corrections']:,}.")
