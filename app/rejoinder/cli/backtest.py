"""`rejoinder backtest`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson, Since, SourceName, Until
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, AsArrived, Params, load


def backtest(
    app: App,
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE...]", help=inquiring.FILES_HELP)] = None,
    since: Since = "7d",
    against: Annotated[
        Path | None, typer.Option(metavar="APP", help="Compare with this folder, not with the deployed version.")
    ] = None,
    examples: Annotated[int, typer.Option(min=0, help="How many differences of each rule the text shows.")] = 3,
    source: SourceName = None,
    until: Until = None,
    as_arrived: AsArrived = False,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Compare these rules' responses to past events with those of the deployed rules. Nothing is written to Kafka."""
    from rejoinder.inquiry import backtest as comparing

    candidate = load(app, params)
    with clear_errors():
        other = load(against, params) if against else None
        if files:
            before = other or inquiring.live_service(candidate, brokers).deployed()
            found = comparing.backtest(before, candidate, inquiring.file_recording(files, source, until, as_arrived))
        else:
            inquiring.refuse_file_options(source, until, as_arrived)
            service = inquiring.live_service(candidate, brokers)
            found = comparing.backtest_on_kafka(service, other, candidate, inquiring.read_since(since))
    inquiring.answer(found, _lines(found, examples, "other" if against else "deployed"), as_json)


def _lines(found: dict[str, Any], examples: int, other: str) -> Iterator[str]:
    from rejoinder.inquiry.backtest import COLUMNS
    from rejoinder.inquiry.text import plain, table

    rows = [[rule, *counted.values()] for rule, counted in found["rules"].items()]
    header = ["rule", other, "candidate", *COLUMNS[2:]]
    if sent := found.get("sent"):
        header, rows = [*header, "sent in fact"], [[*row, sent[row[0]]] for row in rows]
    yield from table(header, rows)
    if any((dead := found["dead_letters"]).values()):
        yield f"Steps that could not be done: {dead['before']} {other}, {dead['after']} candidate."
    for rule in found["rules"]:
        differences = [difference for difference in found["differences"] if difference["rule"] == rule]
        yield from ("", f"{rule}:") if differences and examples else ()
        for difference in differences[:examples]:
            for sign, side in (("-", "before"), ("+", "after")):
                if seen := difference.get(side):
                    yield f"  {difference['how']:8}{sign} {seen['time']}  {seen['type']} {plain(seen['data'])}"
        if len(differences) > examples > 0:
            yield f"  and {len(differences) - examples:,} more; --json lists all"
