"""The application's own topics: how they are made, and what happens when they go."""

import os
import subprocess
from pathlib import Path

import pytest

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.clock import wall
from rejoinder.cluster.local_kafka import jars
from rejoinder.cluster.local_kafka.java import find_java, java_cluster
from rejoinder.cluster.local_kafka.node import free_ports
from tests.adapters.servers import Endpoint
from tests.commands import rejoinder
from tests.helm.alerts import assert_alerts, scrape
from tests.kafka.service import Service, envelope, until
from tests.kafka.shop import shop


def status(service):
    return rejoinder("status", service.app, "--brokers", service.brokers)


def delete(service, topic):
    service.admin.delete_topics([topic])[topic].result()


@pytest.fixture
def three_brokers(tmp_path, monkeypatch):
    """With Apache Kafka's own default of one copy, and a policy for the topics that begin with `managed.`."""
    kafka = jars.fetch(jars.pinned(), jars.cache_folder())
    policy = Path(__file__).with_name("Managed.java")
    subprocess.run(["javac", "-proc:none", "-cp", os.pathsep.join(map(str, kafka)), "-d", tmp_path, policy], check=True)
    monkeypatch.setattr(jars, "fetch", lambda *_: [*kafka, tmp_path])
    settings = {"default.replication.factor": 1, "min.insync.replicas": 1, "create.topic.policy.class.name": "Managed"}
    with java_cluster(find_java(), tmp_path, free_ports(3), settings) as cluster:
        yield cluster.address


def test_topics_are_safe_where_the_cluster_allows_it_and_status_says_where_they_are_not(three_brokers, tmp_path):
    def made(name):
        (folder := tmp_path / name).mkdir()
        service = Service(three_brokers, folder, f"name: {name}\n{shop()}")
        service.start("--partitions=1").ready()
        return service

    safe = made("safe")
    try:
        administrator = Administrator(safe.settings, safe.topics)
        assert {facts.copies for facts in administrator.catalogue.look(safe.topics.own(1)).values()} == {3}
        assert {found["min.insync.replicas"] for found in administrator.settings_of(safe.topics.own(1)).values()} == {
            "2"
        }
        assert (said := status(safe)).status == 0 and "guarantee" not in said.out, said.out
    finally:
        safe.close(keep_topics=True)

    managed = made("managed")
    try:
        changelog = managed.topics.changelog("rules")
        assert administrator.catalogue.look([changelog])[changelog].copies == 3
        assert administrator.compacted([changelog]) == {changelog}
        until(lambda: status(managed).status == 1, "status to object")
        assert "The guarantee does not hold" in (said := status(managed).out) and "min.insync.replicas=1" in said
        assert_alerts(scrape(managed.workers[0]), firing=["RejoinderNeedsAnOperator"])
    finally:
        managed.close(keep_topics=True)


@pytest.mark.parametrize("kind", ["changelog", "inbox"])
def test_state_that_was_deleted_is_not_taken_for_a_fresh_start(deploy, kind):
    service = deploy(shop())
    worker = service.start("--partitions=1").ready()
    service.wait_for_time(wall())
    assert worker.stop() == 0
    delete(service, topic := f"{service.name}.rules.{kind}")
    until(lambda: not service.probe.partitions_if_any(topic), "the topic to go")
    assert service.start().wait() == 2
    assert (said := status(service)).status == 1 and f"{topic} was deleted" in said.out and "reset" in said.out


def test_alerts_are_quiet_while_all_is_well_and_fire_for_each_role_without_a_worker(deploy):
    delivered = []
    with Endpoint(lambda request: delivered.append(request) or (200, {}, b"")) as hook:
        service = deploy(shop() + f"sinks:\n  hook: {{types: [Pong], webhook: {{url: '{hook.url}'}}}}\n")
        workers = {role: service.start("--partitions=1", f"--role={role}") for role in ("sense", "rules", "respond")}
        for worker in workers.values():
            worker.ready()
        service.wait_for_time(wall())
        assert_alerts(scrape(*workers.values()))
        assert (said := status(service)).status == 0 and "has only one copy" in said.out
        for role in ("rules", "respond"):
            others = [worker for name, worker in workers.items() if name != role]
            assert_alerts(scrape(*others), firing=["RejoinderTasksAreMissing"])

        # An outbox that is deleted comes back, and is read from its beginning.
        service.send(*(envelope("Ping", wall(), order=order) for order in "abc"))
        until(lambda: len(delivered) == 3, "the deliveries")
        delete(service, outbox := service.topics.sinks["hook"])
        until(lambda: f"may be lost in {outbox}" in status(service).out, "the loss to show")
        service.send(envelope("Ping", wall(), order="d"))
        until(lambda: any(b'"d"' in request.body for request in delivered), "the next delivery")


def test_topics_lists_what_redrive_needs(deploy):
    service = deploy(shop())
    needs = rejoinder("topics", service.app, "--json").json
    assert service.topics.redriven in {topic["name"] for topic in needs["topics"]} & {a["name"] for a in needs["acls"]}
