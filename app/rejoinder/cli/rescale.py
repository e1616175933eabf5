"""`rejoinder rescale`."""

import sys
from typing import Annotated

import typer

from rejoinder.cli import deploying
from rejoinder.cli.deploying import Author, Wait
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, fail, load
from rejoinder.model.problems import counted


def rescale(
    app: App,
    partitions: Annotated[int, typer.Option(min=1, max=1024, metavar="N", help="How many tasks each role gets.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    author: Author = None,
    wait: Wait = 120,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Change the number of tasks, and keep all state. Workers may run or be stopped."""
    from rejoinder.cluster.settings import read_settings
    from rejoinder.cluster.versions.rescales import Rescales

    with clear_errors():
        versions = deploying.versions_of(load(app, params), brokers)
        rescales, tasks = Rescales(read_settings(brokers), versions), counted(partitions, "task")
        if (before := rescales.partitions) != partitions:
            planned = rescales.plan(partitions, author or deploying.login())
            print(f"{versions.name} goes from {counted(before, 'task')} in each role to {partitions}.")
            print("All state is kept, and responses pause while it moves. Start no worker with other --partitions.")
            if not yes:
                _confirm()
            rescales.store(planned)
        ledger = rescales.ledger
        has_workers = rescales.wait(len(ledger.rescales), wait)
    if not ledger.next_rescale:
        print(f"{versions.name} has {tasks} in each role.")
    elif not has_workers:
        print(f"The rescale is stored. No worker runs; the next ones to start change to {tasks}.")
    else:
        roles = ", ".join(dict.fromkeys(role for role, _ in ledger.not_handed_over()))
        print(f"The rescale is stored, and waits for the tasks of {roles}. `rejoinder status` shows when it is done.")
        raise typer.Exit(1 if wait else 0)


def _confirm() -> None:
    print("Go on? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        fail("nothing was changed; --yes does not ask")
