"""The Kafka commands, where things are not as they should be."""

import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from rejoinder.cluster.clock import wall
from rejoinder.cluster.local_kafka.node import HOST, free_ports
from rejoinder.cluster.publisher import Pace
from rejoinder.model.times import MILLISECOND, SECOND
from rejoinder_agents import metrics
from tests.kafka.service import ROOT, envelope, until
from tests.kafka.shop import shop


def one_error(done):
    assert done.returncode == 2, done.stderr
    (line,) = [line for line in done.stderr.splitlines() if " INFO " not in line]
    assert line.startswith("error: ")
    return line


def test_an_unreachable_broker_is_one_line_and_a_worker_waits_for_it(deploy):
    service, nowhere = deploy(shop()), f"{HOST}:{free_ports(1)[0]}"
    worker = service.start(REJOINDER_BROKERS=nowhere)
    assert f"cannot reach Kafka at {nowhere}" in one_error(service.cli("tail", "--brokers", nowhere))
    worker.until(lambda: nowhere in worker.get("/readyz")[1], "the worker to notice")
    assert (worker.get("/livez")[0], worker.get("/readyz")[0]) == (200, 503)
    assert worker.stop() == 0
    assert [nowhere in line for line in worker.log.splitlines() if " INFO " not in line] == [True]


def test_a_worker_refuses_what_would_lose_state(deploy):
    service = deploy(shop())
    assert "did you mean `rules`?" in one_error(service.cli("worker", "--role=rule", "--port=0"))
    service.create(service.topics.changelog("sense"), 2, cleanup_policy="delete")
    assert "has 2 partitions, not 3" in one_error(service.cli("worker", "--partitions=3", "--port=0"))
    assert "cleanup.policy=delete" in one_error(service.cli("worker", "--port=0"))


def test_publish_sorts_keeps_ties_together_and_names_bad_lines(deploy, tmp_path):
    service, start = deploy(shop()), wall()
    lines = [envelope("Ping", start - n // 3 * SECOND, order=str(n)) for n in range(12)]
    (tmp_path / "pings.jsonl").write_text("\n".join([*lines, "{broken"]))
    done = service.cli("publish", f"shop={tmp_path / 'pings.jsonl'}")
    assert done.returncode == 1
    assert "pings.jsonl:13" in done.stderr and f"published 12 events to {service.source}; 1 not sent" in done.stderr
    partitions = [[], [], [], []]
    for record in service.records(service.source):
        partitions[record.partition()].append(int(re.search(rb'"order":"(\d+)"', record.value())[1]))
    assert partitions == [[9, 10, 11], [6, 7, 8], [3, 4, 5], [0, 1, 2]]


def test_the_pace_divides_gaps_keeps_ties_and_starts_afresh_after_a_stall():
    now = [100 * SECOND]

    def wait(seconds):
        now[0] += round(seconds * SECOND)

    pace = Pace(10, wait, lambda: now[0])
    assert [pace.await_turn(time * SECOND) for time in (0, 5, 5)] == [
        n * MILLISECOND for n in (100_000, 100_500, 100_500)
    ]
    wait(60)
    assert [pace.await_turn(time * SECOND) for time in (6, 16)] == [160_500 * MILLISECOND, 161_500 * MILLISECOND]


def test_the_docs_list_every_metric():
    listed = set(re.findall(r"^\| `(rejoinder_\w+)`", (ROOT / "docs" / "kafka.md").read_text(), re.M))
    families = [family for family in metrics.REGISTRY.collect() if family.name.startswith("rejoinder_")]
    assert listed == {family.name + "_total" * (family.type == "counter") for family in families}


def test_dev_brings_its_own_kafka_and_leaves_nothing_behind(tmp_path):
    app, log, scratch = tmp_path / "shop", tmp_path / "log", tmp_path / "scratch"
    app.mkdir()
    scratch.mkdir()
    (app / "app.yaml").write_text(shop(timer="1s").replace("NAME", "shop"))
    (tmp_path / "old.jsonl").write_text(envelope("Placed", 0, order="a"))
    env = {name: value for name, value in os.environ.items() if name != "REJOINDER_TEST_BROKERS"}
    rejoinder = [sys.executable, "-m", "rejoinder"]
    with log.open("w") as file:
        command = [*rejoinder, "dev", app, "--kafka-port=0", "--partitions=1"]
        elsewhere = {"REJOINDER_SECURITY_PROTOCOL": "SSL", "REJOINDER_REPLICATION_FACTOR": "3"}  # for another cluster
        dev = subprocess.Popen(command, stdout=file, stderr=file, env=env | {"TMPDIR": str(scratch)} | elsewhere)

    def shown(pattern):
        assert dev.poll() is None, log.read_text()
        return re.search(pattern, log.read_text())

    try:
        brokers = until(lambda: shown(r"--brokers (\S+)"), "dev to be ready", 180)[1]
        publish = ["publish", app, tmp_path / "old.jsonl", "--shift-to-now", "--brokers", brokers]
        subprocess.run([*rejoinder, *publish], check=True)
        until(lambda: shown('"type":"Overdue"'), "the response")
        started = psutil.Process(dev.pid).children(recursive=True)
    finally:
        dev.send_signal(signal.SIGINT)
        status = dev.wait(60)
    assert status == 0 and "Traceback" not in log.read_text()
    assert started and not [process for process in started if process.is_running()]
    assert [path.name for path in scratch.iterdir()] == []


@pytest.mark.parametrize("command", [["-m", "rejoinder", "dev", "topologies/order-deadlines"], ["topologies/demo.py"]])
def test_with_no_way_to_run_kafka_dev_says_what_to_install_and_the_demo_uses_the_file(command):
    env = {"PATH": "", "REJOINDER_LOCAL_KAFKA": "java"}
    done = subprocess.run([sys.executable, *command], cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)
    assert "start Docker, install Java 17" in done.stdout + done.stderr
    assert (done.returncode, "DeadlineMissed" in done.stdout) == ((2, False) if "dev" in command else (0, True))
