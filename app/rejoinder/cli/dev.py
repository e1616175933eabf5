"""`rejoinder dev`."""

import logging
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rejoinder.cli.console import Port, running_console
from rejoinder.cli.kafka import AllowCommands, clear_errors, exit_on_signals, print_lines, start_log
from rejoinder.cli.options import App, Params, load
from rejoinder.cli.tail import response_readers
from rejoinder.cluster.errors import CannotRun

log = logging.getLogger(__name__)
USUAL_KAFKA_PORT = 9092


def dev(
    app: App,
    kafka_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help=f"Default: {USUAL_KAFKA_PORT}, or any if that is taken."),
    ] = None,
    console_port: Port = None,
    partitions: Annotated[int | None, typer.Option(min=1, max=1024, metavar="N", help="Default: 4.")] = None,
    allow_commands: AllowCommands = False,
    params: Params = None,
) -> None:
    """Run the application and its console on a local Kafka, and print its responses. Ctrl-C stops and removes all."""
    compiled = load(app, params)
    start_log(stamped=False)
    exit_on_signals()
    from rejoinder.cluster.local_kafka.choice import local_kafka
    from rejoinder.cluster.local_kafka.node import is_free
    from rejoinder.cluster.settings import read_settings
    from rejoinder.cluster.tail import Tail
    from rejoinder.cluster.topics import Topics

    if kafka_port is None and is_free(USUAL_KAFKA_PORT):
        kafka_port = USUAL_KAFKA_PORT
    topics = Topics(compiled)
    forget_settings_of_other_clusters()
    with (
        clear_errors(),
        local_kafka(kafka_port) as brokers,
        running_worker(app, brokers, partitions, params, allow_commands) as (process, url),
        running_console(app, params, brokers, console_port) as console,
    ):
        readers = response_readers(compiled, topics.sinks, []) or {topics.dead_letters: []}
        responses = Tail(read_settings(brokers), topics.group("tail"), readers, new=True)
        options = ["--params", str(params)] if params else []
        publish = shlex.join(
            ["rejoinder", "publish", str(app), "FILE", "--shift-to-now", *options, "--brokers", brokers]
        )
        log.info("ready: Kafka is at %s, metrics are at %s/metrics", brokers, url)
        log.info("the console is at %s", console)
        log.info("send events with: %s", publish)
        for source in compiled.program.sources.values():
            if source.http:
                log.info("or POST them to: %s%s", url, source.http.path)
        log.info("responses follow; Ctrl-C stops")
        print_lines(lines for lines in responses.follow() if _is_running(process))


def forget_settings_of_other_clusters() -> None:
    """A broker of our own has one node, and takes neither TLS nor a password."""
    from rejoinder.cluster.settings import KafkaSettings

    for name in () if os.environ.get("REJOINDER_TEST_BROKERS") else KafkaSettings.model_fields:
        os.environ.pop(f"REJOINDER_{name.upper()}", None)


@contextmanager
def running_worker(
    app: Path, brokers: str, partitions: int | None = None, params: Path | None = None, allow_commands: bool = False
) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """Gives a worker's process and its URL, once it is ready."""
    from rejoinder.cluster.local_kafka.node import HOST, Leash, free_ports

    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="rejoinder-worker-") as scratch:
        options = {"brokers": brokers, "host": HOST, "port": port, "data-dir": scratch, "log-level": "warning"}
        options |= {"partitions": partitions, "params": params}
        command = [sys.executable, "-P", "-m", "rejoinder", "worker", str(app)]
        command += [f"--{name}={value}" for name, value in options.items() if value]
        command += ["--allow-commands"] * allow_commands
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        leash = Leash("kill", str(process.pid))
        try:
            while _is_running(process) and not _is_ready(HOST, port):
                time.sleep(0.1)
            yield process, f"http://{HOST}:{port}"
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
            leash.release()


def _is_running(process: subprocess.Popen[bytes]) -> bool:
    if process.poll() is not None:
        raise CannotRun(f"the worker has ended, with status {process.returncode}")
    return True


def _is_ready(host: str, port: int) -> bool:
    from http.client import HTTPConnection

    connection = HTTPConnection(host, port, timeout=2)
    try:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
