"""A console to test: as a process, or in this one."""

import os
import re
import subprocess
import sys
import textwrap

from fastapi.testclient import TestClient

from rejoinder.cluster.local_kafka.node import Leash
from rejoinder.console.access import AccessSettings
from rejoinder.console.folder import Folder
from rejoinder.console.server import build_app

SHOP = """\
# What the shop's systems say.
events:
  Ordered: {fields: {order: string, customer: string, total: double}}
  Shipped: {fields: {order: string}}
  Email: {fields: {to: string, text: string}}

measures:
  Spent: {key: {customer: string}, history: true}

actions:
  Notify:
    description: E-mail {text} to {to}
    inputs: {text: string, to: string}
    steps:
      - {emit: Email}

rules:
  # Finance asked for this one.
  spending:
    event: Ordered
    then:
      - {update: Spent, key: {customer: =customer}, add: =total} # gross
"""
LATE = """\
correlations:
  Order: {match: {Ordered: order, Shipped: order}, expire: 1d}

patterns:
  Late:
    description: An order over {amount} is not shipped within {limit}
    inputs: {amount: {type: double, default: 0}, limit: duration}
    correlation: Order
    nodes:
      placed: {event: Ordered, when: total > $amount} # not the small ones
      shipped: {event: Shipped}
      waiting: {timer: =$limit, start: placed, stop: shipped}
      late: {after: waiting, signal: {order: =placed.order}}

rules:
  late-orders:
    pattern: Late
    with: {limit: 10m}
    then:
      late:
        - {do: Notify, with: {to: shop@example.com, text: ="Order " + placed.order + " is late"}}
"""


def write_app(folder, **files):
    """A keyword's last `_` stands for the dot of a file's name."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(textwrap.dedent(text))
    return folder


def api_of(app, peer="127.0.0.1", **access):
    served = build_app(Folder(app), AccessSettings(**access))
    return TestClient(served, base_url="http://localhost:8470", client=(peer, 50000))


def saving(api, *edits, **headers):
    revision = api.get("/api/status", headers=headers).json().get("revision", "")
    return api.post("/api/save", json={"edits": edits, "revision": revision}, headers=headers)


def command(app, *arguments):
    return [sys.executable, "-m", "rejoinder", "console", str(app), *arguments]


def environment(**env):
    return {name: value for name, value in os.environ.items() if not name.startswith("REJOINDER_")} | env


class Console:
    def __init__(self, app, arguments, env):
        started = command(app, "--port=0", *arguments)
        self._process = subprocess.Popen(started, stderr=subprocess.PIPE, text=True, env=environment(**env))
        self._leash, self._log = Leash("kill", "-9", str(self._process.pid)), ""
        while not (found := re.search(r"is at (http://\S+/)", self._log)):
            line = self._process.stderr.readline()
            assert line, self._log
            self._log += line
        self.url = found[1]

    def stop(self):
        """Gives its log."""
        self._process.terminate()
        self._log += self._process.communicate(timeout=60)[1]
        self._leash.release()
        assert self._process.returncode == 0, self._log
        return self._log
