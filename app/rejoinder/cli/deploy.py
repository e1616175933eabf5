"""`rejoinder deploy`."""

from rejoinder.cli import deploying
from rejoinder.cli.deploying import Author, Base, Cold, DryRun, Message, Reset, Restart, Wait
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, load


def deploy(
    app: App,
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
    """Make these files the next version of the running service."""
    with clear_errors():
        versions = deploying.versions_of(load(app, params), brokers)
        request = deploying.DeployOptions(message, author, reset or [], base, restart, dry_run, wait, as_json, cold)
        deploying.carry_out(versions, versions.own.files, request)
