"""`rejoinder sessions`."""

from collections.abc import Iterator
from heapq import nlargest
from typing import Annotated, Any

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, load
from rejoinder.model.document import Scalar
from rejoinder.notations.rules.correlations import Correlations


def sessions(
    app: App,
    correlation: Annotated[str | None, typer.Argument(metavar="[SET]", help="Only this correlation set.")] = None,
    key: Annotated[str | None, typer.Option(metavar="K", help="Show the session with this key in full.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="List the so many with the newest events.")] = 50,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """List the sessions of the running service, or show one."""
    from rejoinder.inquiry import lookups

    with clear_errors():
        service = inquiring.live_service(load(app, params), brokers)
        compiled = service.deployed()
        if correlation:
            compiled.context.of(Correlations).find(Scalar(correlation))
        every = lookups.sessions(service, compiled, correlation, key)
        found = nlargest(limit, every, key=lambda session: session["last"].rstrip("Z"))
    inquiring.answer(found, (_in_full(found) if key else _listed(found)) if found else ["No session."], as_json)


def _listed(found: list[dict[str, Any]]) -> Iterator[str]:
    from rejoinder.inquiry.text import table

    def next_timer(session: dict[str, Any]) -> str | None:
        return min((due for rule in session["rules"].values() for due in rule.get("timers", {}).values()), default=None)

    rows = [[s["correlation"], s["key"], s["state"], s["last"], next_timer(s), ", ".join(s["rules"])] for s in found]
    return table(["correlation", "key", "state", "last event", "next timer", "rules with state"], rows)


def _in_full(found: list[dict[str, Any]]) -> Iterator[str]:
    from rejoinder.inquiry.text import plain

    sayings = {"ports": "active since", "timers": "due at", "firings": "has fired", "silent": "silent until"}
    sayings["paused"] = "is paused, and has left"
    for session in found:
        keys = " = ".join(session["keys"])
        yield f"{session['correlation']} {keys}: {session['state']}, last event {session['last']}"
        for rule, parts in session["rules"].items():
            yield f"  {rule}"
            for part, entries in parts.items():
                for name, value in entries.items():
                    yield f"    {name} {sayings[part]} {value}" if part in sayings else f"    {name} = {plain(value)}"
