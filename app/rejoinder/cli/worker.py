"""`rejoinder worker`."""

import logging
import os
import sys
import tempfile
import traceback
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rejoinder.cli.kafka import AllowCommands, Brokers, exit_on_signals, start_log
from rejoinder.cli.options import App, Params, fail, load
from rejoinder.cluster.errors import CannotRun

if TYPE_CHECKING:
    from rejoinder_agents.worker import Worker

log = logging.getLogger(__name__)
USUAL_PORT = 9464


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Form(StrEnum):
    TEXT = "text"
    JSON = "json"


def worker(
    app: App,
    role: Annotated[
        list[str] | None, typer.Option(metavar="sense|respond|SERVICE", help="A role; repeat it. Default: all.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            envvar="REJOINDER_WORKER_PORT",
            metavar="N",
            help=f"For /livez, /readyz, /metrics and `http` sources. Default: {USUAL_PORT}, or any if that is taken.",
        ),
    ] = None,
    host: Annotated[str, typer.Option(envvar="REJOINDER_WORKER_HOST", help="The address to serve on.")] = "127.0.0.1",
    data_dir: Annotated[
        Path | None,
        typer.Option(envvar="REJOINDER_DATA_DIR", metavar="DIR", help="For its copy of the state, which Kafka keeps."),
    ] = None,
    memory: Annotated[
        str | None,
        typer.Option(
            envvar="REJOINDER_MEMORY",
            metavar="SIZE",
            help="State beyond it stays on disk. Default: 512MB, or three quarters of a container's lower limit.",
        ),
    ] = None,
    partitions: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1024,
            envvar="REJOINDER_PARTITIONS",
            metavar="N",
            help="Tasks in each role: 4 by default at the first start, and later it must be the present number.",
        ),
    ] = None,
    first_partitions: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1024,
            envvar="REJOINDER_FIRST_PARTITIONS",
            metavar="N",
            help="The same, but only the first start heeds it.",
        ),
    ] = None,
    learn_history: Annotated[
        bool,
        typer.Option(
            "--learn-history",
            envvar="REJOINDER_LEARN_HISTORY",
            help="At the first start, build state from the sources' past without responding to it.",
        ),
    ] = False,
    allow_commands: AllowCommands = False,
    params: Params = None,
    brokers: Brokers = None,
    log_level: Annotated[Level, typer.Option(envvar="REJOINDER_LOG_LEVEL", help="How much to log.")] = Level.INFO,
    log_format: Annotated[Form, typer.Option(envvar="REJOINDER_LOG_FORMAT", help="Of each line.")] = Form.TEXT,
) -> None:
    """Run the application as a service on Kafka."""
    exit_on_signals()
    compiled = load(app, params)
    start_log(log_level, as_json=log_format == Form.JSON)
    from rejoinder.cluster.local_copies import LocalCopies
    from rejoinder.cluster.settings import read_settings
    from rejoinder_agents.runtime import heaps
    from rejoinder_agents.runtime.memory import budget_within, read_size, usual_size
    from rejoinder_agents.worker import Worker

    heaps.share_among_threads()
    try:
        settings, scratch, at_first = read_settings(brokers), _scratch(data_dir), (first_partitions, learn_history)
        copies = LocalCopies(scratch, budget_within(read_size(memory) if memory else usual_size()))
        service = Worker(compiled, settings, role or (), partitions, scratch, copies, allow_commands, *at_first)
        if service.intake:
            service.intake.check_exposure(host)
    except CannotRun as error:
        fail(str(error))
    _serve_health(service, host, port)
    status = _run(service)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # an ordinary exit would wait for threads that an outage keeps blocked


def _scratch(given: Path | None) -> Path:
    folder = given or Path(tempfile.gettempdir()) / f"rejoinder-{os.getuid()}"
    try:
        folder.mkdir(0o777 if given else 0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        fail(f"cannot write to {folder}: {error.strerror}; --data-dir names another folder")
    if not given and folder.lstat().st_uid != os.getuid():  # anybody can make it first, and so read or forge state
        fail(f"{folder} is another user's; --data-dir names another folder")
    return folder.resolve()


def _serve_health(service: "Worker", host: str, port: int | None) -> None:
    from rejoinder.adapters.health import serve
    from rejoinder_agents.metrics import REGISTRY

    routes = service.intake.routes() if service.intake else []
    paths = "".join(f"{route.path}, " for route in routes)
    for candidate in (USUAL_PORT, 0) if port is None else (port,):
        try:
            log.info(
                "serving %s/livez, /readyz and /metrics on %s:%d",
                paths,
                host,
                serve(host, candidate, service.dead, service.unready, REGISTRY, routes),
            )
            return
        except OSError as error:
            reason = error.strerror
    fail(f"cannot serve on {host}:{candidate}: {reason}")


def _run(service: "Worker") -> int:
    import uvloop

    try:
        uvloop.new_event_loop().run_until_complete(service.run())
    except CannotRun as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except Exception:
        traceback.print_exc()
        return 1
    return 0
