"""The manual's examples in Python do what their pages say. Those of the client get a real broker and worker."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

from rejoinder.cluster.clock import wall
from tests.commands import responses
from tests.kafka.conftest import brokers, deploy  # noqa: F401
from tests.kafka.service import envelope, private_copy
from tests.test_docs import PAGES, ROOT, blocks


def example_of(page):
    (text,) = blocks(ROOT / "docs" / page, "python")
    return text


def test_no_example_is_left_out():
    pages = [page.name for page in PAGES for _ in blocks(page, "python")]
    in_other_tests = ["applications.md"]
    assert pages == [*in_other_tests, "architecture.md", "cedl.md", "client.md", "dura.md"]


def test_a_kind_of_business_object(tmp_path, monkeypatch):
    (tmp_path / "manual_values.py").write_text(example_of("architecture.md"))
    (package := tmp_path / "manual_values-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: manual-values\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[rejoinder.objects]\nlatest = manual_values:define\n")
    monkeypatch.syspath_prepend(tmp_path)
    app = """
    events: {Login: {fields: {user: string, city: string}}, Seen: {fields: {cities: list<string>}}}
    latest: {Cities: {key: {user: string}, size: 3}}
    rules:
      note:
        event: Login
        then: [{update: Cities, key: {user: =user}, push: =city}, {emit: Seen, with: {cities: "=Cities[user]"}}]
    """
    logins = [(f"{second}s", "Login", {"user": "ann", "city": city}) for second, city in enumerate("abcde")]
    assert responses(app, logins)[-1] == (4, "Seen", ["b", "c", "d"])


def test_a_method_event(deploy, tmp_path, monkeypatch):  # noqa: F811
    service = deploy(private_copy(ROOT / "topologies" / "online-shop", tmp_path))
    service.create(service.source, 1)
    monkeypatch.setenv("REJOINDER_BROKERS", service.brokers)
    names = {}
    exec(example_of("cedl.md").replace("topologies/online-shop", str(service.app)), names)
    with names["client"]:
        names["check_out"]("ann", "cart-1")
    (record,) = service.records(service.source)
    assert b"ann" in record.value() and b"cart-1" in record.value()


def test_publishing_and_reading(deploy):  # noqa: F811
    service = deploy("""
events: {Ordered: {fields: {order: long}}, Delayed: {fields: {order: long}}}
rules: {at-once: {event: Ordered, then: [{emit: Delayed}]}}
""")
    worker = service.start("--partitions=1").ready()
    script = (
        example_of("client.md").replace('"shop"', repr(str(service.app))).replace("localhost:9092", service.brokers)
    )
    printed = service.folder / "printed"
    with printed.open("w") as out, subprocess.Popen([sys.executable, "-u", "-c", script], stdout=out) as program:
        try:
            worker.until(lambda: printed.read_text().endswith("\n") or program.poll() is not None, "a line")
        finally:
            program.kill()
    assert printed.read_text().endswith("+00:00 1\n")


def test_an_actuator(deploy, tmp_path, monkeypatch):  # noqa: F811
    page, plant = ROOT / "docs" / "dura.md", tmp_path / f"plant-{wall()}"
    plant.mkdir()
    (plant / "app.yaml").write_text(blocks(page, "yaml")[0])
    (plant / "plant.dura").write_text(blocks(page, "dura")[0])
    service = deploy(plant)
    worker = service.start("--partitions=1").ready()
    monkeypatch.setenv("REJOINDER_BROKERS", service.brokers)
    names = {"valves": {"north": Mock()}}
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(exec, example_of("dura.md").replace('"plant"', repr(str(plant))), names)
        try:
            service.send(envelope("Leak", wall(), zone="north"))
            worker.until(lambda: "CloseValveSucceeded" in [one["type"] for one in service.responses()], "success")
        finally:
            names["actuator"].stop()
    running.result()
    names["valves"]["north"].close.assert_called_once()
