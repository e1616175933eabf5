"""Keeps one broker for all processes of a test run, for as long as the process PID lives.

python -m tests.kafka.keeper PID      prints the broker's address, or `error: …`
"""

import fcntl
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from rejoinder.cli.kafka import exit_on_signals
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_kafka.choice import local_kafka


def shared_broker(note, owner):
    """The first caller starts the keeper, and leaves its answer in the file `note` for the others."""
    with note.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not note.read_text():
            command, quiet = [sys.executable, "-m", __name__, str(owner)], subprocess.DEVNULL
            options = {"stdin": quiet, "stderr": quiet, "cwd": Path(__file__).parents[2], "start_new_session": True}
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as starter:
                note.write_text(starter.stdout.readline().strip() or "error: the broker's keeper did not start")
        return note.read_text()


def _keep(owner):
    exit_on_signals()
    try:
        with local_kafka() as address:
            print(address, flush=True)
            while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
    except CannotRun as error:
        print(f"error: {error}", flush=True)


if __name__ == "__main__" and not os.fork():  # nobody's child, since the process that asked may end before the others
    _keep(psutil.Process(int(sys.argv[1])))
