"""`rejoinder reset`."""

import sys
from typing import Annotated

import typer

from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, Params, fail, load


def reset(
    app: App,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Delete the application's state and versions from Kafka. Its sources, sinks and dead letters stay."""
    from rejoinder.cluster.operating.reset import Reset
    from rejoinder.cluster.settings import read_settings
    from rejoinder.cluster.topics import Topics

    topics = Topics(load(app, params))
    with clear_errors():
        settings = read_settings(brokers)
        removal = Reset(settings, topics)
        if not removal.topics:
            print(f"{topics.name} keeps nothing on {settings.brokers}.")
            return
        print(f"This deletes from {settings.brokers}:", *removal.topics, sep="\n  ")
        print("Sessions, timers, business objects, versions and undelivered responses are lost. The next worker reads")
        print("the sources from their `start`, and responds to those events again.")
        if not yes:
            print(f"Type {topics.name} to go on: ", end="", flush=True)
            if sys.stdin.readline().strip() != topics.name:
                fail("nothing was deleted")
        removal.carry_out()
    print("Deleted.")
