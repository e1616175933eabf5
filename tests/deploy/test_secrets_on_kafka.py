"""Secrets, from the files to the versions topic and back, with a real worker."""

import zlib

import msgspec

from rejoinder.cluster.clock import wall
from rejoinder.cluster.versions.ledger import Stored
from rejoinder.cluster.versions.store import Versions
from tests.adapters.servers import Endpoint
from tests.deploy.test_on_kafka import cli
from tests.kafka.service import envelope

APP = """
time: {lateness: 200ms}
events: {Ping: {fields: {n: long}}, Pong: {fields: {n: long}}}
sources: {pings: {topic: NAME.pings, format: json}}
rules: {echo: {event: Ping, then: [{emit: Pong}]}}
sinks:
  pager: {types: [Pong], webhook: {url: "ADDRESS/hush-old", headers: {X-Key: hush-key}}}
"""


def test_a_secret_that_format_1_stored_is_never_shown_nor_stored_again_and_can_be_replaced(deploy, tmp_path):
    with Endpoint() as endpoint:
        endpoint.answer = lambda request: (404, {}, f"no {request.path} for {request.headers['X-Key']}".encode())
        service = deploy(APP.replace("ADDRESS", endpoint.url))
        versions = Versions(service.settings, service.compiled)
        versions.topic.create()
        packed = zlib.compress(msgspec.json.encode(service.compiled.files))
        versions.topic.write(Stored(1, "ann", wall(), "", (), (), packed, "token"))

        first = service.start("--partitions=1").ready()
        service.send(envelope("Ping", wall(), n=1))
        first.until(lambda: "answered 404" in first.log, "a dead letter")
        assert "its own files are" not in first.log
        shown = [cli(service, "deploy"), cli(service, "history", 1, "--json")]
        shown += [cli(service, "history", 1, "--export", tmp_path / "export")]
        shown += [cli(service, "tail", "--dead-letters", "--no-follow")]
        assert "Nothing to change" in shown[0].out and "answered 404" in shown[-1].out
        first.stop()

        file = service.app / "app.yaml"
        file.write_text(file.read_text().replace(f"{endpoint.url}/hush-old", "${env:PAGER_URL}"))
        second = service.start("--partitions=1", PAGER_URL=f"{endpoint.url}/hush-new").ready()
        shown += [cli(service, "deploy", "--restart"), cli(service, "rollback", 1, "--restart")]
        service.send(envelope("Ping", wall(), n=2))
        second.until(lambda: endpoint.requests[-1].path == "/hush-new", "a delivery to the new address")

    assert [done.status for done in shown] == [0] * 6
    stored = [zlib.decompress(version.packed).decode() for version in versions.history()[1:]]
    assert len(stored) == 2
    texts = [*stored, first.log, second.log, second.get("/metrics")[1], (tmp_path / "export/app.yaml").read_text()]
    assert not [text for text in (*texts, *(done.out + done.err for done in shown)) if "hush" in text]
