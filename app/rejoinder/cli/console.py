"""`rejoinder console`."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rejoinder.cli.kafka import clear_errors, exit_on_signals, start_log
from rejoinder.cli.options import App, Params, fail

log = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
USUAL_PORT = 8470
Port = Annotated[
    int | None, typer.Option(min=0, max=65535, metavar="N", help=f"Default: {USUAL_PORT}, or any if that is taken.")
]


def console(
    app: App,
    port: Port = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs authentication.")] = LOOPBACK,
    brokers: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT,…", help="Kafka's address. Default: REJOINDER_BROKERS, else the folder alone."),
    ] = None,
    deployed: Annotated[
        bool,
        typer.Option("--deployed", help="Edit the deployed version, not the files. A read-only folder implies it."),
    ] = False,
    params: Params = None,
) -> None:
    """Serve the web console: edit and try rules, and with Kafka also watch, explain and deploy them."""
    if not app.exists():
        fail(f"there is no folder `{app}`; `rejoinder init {app}` writes one")
    start_log(stamped=False)
    exit_on_signals()
    brokers = brokers or os.environ.get("REJOINDER_BROKERS")
    if deployed and not brokers:
        fail("--deployed needs Kafka's address: give --brokers")
    deployed = deployed or bool(brokers and not os.access(app, os.W_OK))
    with clear_errors(), running_console(app, params, brokers, port, host, deployed) as url:
        log.info("the console is at %s%s", url, "" if brokers else ", on the folder alone (see --brokers)")
        threading.Event().wait()


@contextmanager
def running_console(
    app: Path, params: Path | None, brokers: str | None, port: int | None, host: str = LOOPBACK, deployed: bool = False
) -> Iterator[str]:
    """Gives its URL. Raises CannotRun."""
    from rejoinder.cluster.local_kafka.node import is_free
    from rejoinder.cluster.settings import read_settings
    from rejoinder.console import server
    from rejoinder.console.access import read_access
    from rejoinder.console.deployed import DeployedFolder
    from rejoinder.console.folder import Folder
    from rejoinder.console.service import Service

    folder, access = Folder(app, params), read_access(host)
    service = Service(folder, read_settings(brokers)) if brokers else None
    served = server.build_app(DeployedFolder(service) if service and deployed else folder, access, service)
    if port is None:
        port = USUAL_PORT if host != LOOPBACK or is_free(USUAL_PORT) else 0
    if not (server.PAGE / "index.html").is_file():
        log.warning("warning: %s\nOnly the console's API is served.", server.NO_PAGE)
    with server.listen(host, port) as listener, server.serving(served, listener) as url:
        yield url
