"""What the commands that talk to Kafka share."""

import json
import logging
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from rejoinder.cli.options import fail
from rejoinder.cluster.errors import CannotRun

Brokers = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT,…", help="Kafka's address. Default: REJOINDER_BROKERS, else localhost:9092."),
]
AllowCommands = Annotated[
    bool, typer.Option("--allow-commands", envvar="REJOINDER_ALLOW_COMMANDS", help="Let `command` sinks run programs.")
]


@contextmanager
def clear_errors() -> Iterator[None]:
    """Ends the command with one line for what a user can mend."""
    from confluent_kafka import KafkaException

    from rejoinder.cluster.probe import describe
    from rejoinder.formats.messages import Unavailable

    try:
        yield
    except (CannotRun, Unavailable) as error:
        fail(str(error))
    except KafkaException as error:
        fail(f"Kafka says: {describe(error)}")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": self.formatTime(record), "level": record.levelname.lower(), "logger": record.name}
        error = {"error": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps(line | {"message": record.getMessage()} | error)


def start_log(level: str = "info", stamped: bool = True, as_json: bool = False) -> None:
    """To standard error. Faust and aiokafka log each retry of an outage, so they are heard only at `debug`."""
    layout = "%(asctime)s %(levelname)-7s %(message)s" if stamped else "%(message)s"
    formatter = _JsonLines() if as_json else logging.Formatter(layout)
    formatter.converter = time.gmtime
    formatter.default_time_format, formatter.default_msec_format = "%Y-%m-%dT%H:%M:%S", "%s.%03dZ"
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.INFO if level == "debug" else logging.CRITICAL + 1, handlers=[handler])
    for package in ("rejoinder", "rejoinder_agents"):
        logging.getLogger(package).setLevel(level.upper())


def exit_on_signals() -> None:
    """The first Ctrl-C, SIGTERM or hang-up unwinds the command, and further ones do not cut its clean-up short."""
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def leave(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        sys.exit(0)

    for number in signals:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, leave)


def print_lines(batches: Iterable[list[bytes]]) -> None:
    try:
        for lines in batches:
            sys.stdout.buffer.writelines(line + b"\n" for line in lines)
            sys.stdout.buffer.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
