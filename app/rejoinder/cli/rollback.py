"""`rejoinder rollback`."""

from typing import Annotated

import typer

from rejoinder.cli import deploying
from rejoinder.cli.deploying import Author, Base, Cold, DryRun, Message, Reset, Restart, Wait
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, load


def rollback(
    app: App,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="Its number in `history`.", show_default=False)],
    message: Message = "",
    author: Author = None,
    reset: Reset = None,
    cold: Cold = False,
    base: Base = None,
    restart: Restart = False,
    dry_run: DryRun = False,
    wait: Wait = 30,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Deploy the files of an earlier version again. State goes on from the present."""
    with clear_errors():
        versions = deploying.versions_of(load(app, params), brokers)
        files, message = versions.version(version).files, message or f"Roll back to version {version}"
        # To undo what came later is its purpose, so that needs no --base.
        request = deploying.DeployOptions(
            message, author, reset or [], base or "latest", restart, dry_run, wait, as_json, cold, rolling_back=True
        )
        deploying.carry_out(versions, files, request)
