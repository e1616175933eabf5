"""`rejoinder objects`."""

from heapq import nlargest
from typing import Annotated

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, fail, load
from rejoinder.model.document import Scalar


def objects(
    app: App,
    name: Annotated[str | None, typer.Argument(metavar="[OBJECT]", help="Only this measure or entity.")] = None,
    key: Annotated[str | None, typer.Option(metavar="K", help="Only this instance; commas between parts.")] = None,
    history: Annotated[bool, typer.Option("--history", help="List its updates, not its present values.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="List the newest so many.")] = 50,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """List the business objects of the running service, or a measure's history."""
    from rejoinder.inquiry import lookups
    from rejoinder.inquiry.text import plain, table

    with clear_errors():
        service = inquiring.live_service(load(app, params), brokers)
        compiled = service.deployed()
        kinds = [compiled.context.objects.find(Scalar(name))] if name else list(compiled.context.objects.values())
        if history and not (name and kinds[0].settings.history):
            fail("--history needs the name of an object that has `history: true`")
        if history:
            found = lookups.history(service, compiled, kinds[0], key)[-limit:]
        else:
            every = (instance for kind in kinds for instance in lookups.instances(service, compiled, kind, key))
            found = nlargest(limit, every, key=lambda instance: instance["time"].rstrip("Z"))
    rows = [[row["object"], plain(row["key"]), row["time"], plain(row["values"])] for row in found]
    inquiring.answer(found, table(["object", "key", "updated", "values"], rows) if rows else ["No instance."], as_json)
