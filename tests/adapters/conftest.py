import asyncio
import json

import pytest

from rejoinder.adapters.courier import Courier
from rejoinder.adapters.sending import NO_WHY
from rejoinder.compiler.build import compile_folder
from tests.kafka.conftest import brokers, deploy

__all__ = ["brokers", "deploy"]

PAGING = """
name: shop
events:
  Alarm: {fields: {text: string}}
  Page:
    fields:
      text: {type: string, default: disk full}
      who: optional<string>
      count: {type: int, default: 1}
      tags: {type: list<string>, default: []}
      due: optional<timestamp>
rules:
  page: {event: Alarm, then: [{emit: Page}]}
"""
AWKWARD_IDS = ["a  b\r\nBcc: x@example.com", "=?utf-8?q?=0A?=", "€\0\x7f$(date)", "x" * 1500]
WHY = {"rule": "größe", "version": 3, "causes": AWKWARD_IDS}


@pytest.fixture
def compile_text(tmp_path):
    def compile_(text):
        (tmp_path / "app.yaml").write_text(text)
        return compile_folder(tmp_path)

    return compile_


class Outlet:
    """A sink's courier, on a clock that moves only when it sleeps."""

    def __init__(self, compiled):
        self.now, self.pauses, self.failures, self.loop = 1000.0, [], [], asyncio.new_event_loop()
        self.courier = Courier(compiled.program.sinks["out"], compiled.application, lambda: self.now, self._sleep)

    async def _sleep(self, seconds):
        self.pauses.append(seconds)
        self.now += seconds

    def send(self, identity="e1", written=None, why=NO_WHY, **data):
        """None if it was delivered."""
        data = {"text": "disk full", "who": None, "count": 1, "tags": [], "due": None} | data
        self.envelope = json.dumps(
            {"type": "Page", "time": "2026-03-01T10:00:00Z", "id": identity, "data": data}
        ).encode()
        delivery = self.courier.deliver(
            self.envelope, self.now if written is None else written, self.failures.append, why
        )
        return self.loop.run_until_complete(delivery)


@pytest.fixture
def outlet(compile_text):
    """Takes the sink's keys as YAML lines."""
    made = []

    def make(*lines):
        made.append(Outlet(compile_text(PAGING + "\n    ".join(["sinks:\n  out:", "types: [Page]", *lines]))))
        return made[-1]

    yield make
    for one in made:
        one.loop.run_until_complete(one.courier.close())
        one.loop.close()


@pytest.fixture
def tls(tmp_path):
    """A server's context for 127.0.0.1. Its authority is in `ca.pem`, in the test's folder."""
    import ssl

    import trustme

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context
