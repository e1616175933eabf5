"""A `table` source must not keep a row that its topic has deleted, by a truncation or by an unseen tombstone."""

import json

import pytest

from rejoinder.cluster.clock import wall
from rejoinder.cluster.local_kafka.java import find_java, java_cluster
from rejoinder.cluster.local_kafka.node import free_ports
from tests.commands import rejoinder
from tests.helm.alerts import assert_alerts, scrape
from tests.kafka.service import Service, envelope, until

APP = """
time: {lateness: 100ms}
events:
  Login: {fields: {user: string}}
  Granted: {fields: {user: string}}
entities:
  Allowed: {key: {user: string}, attributes: {ok: {type: boolean, initial: false}}}
sources:
  logins: {topic: NAME.logins, format: json}
  allowed: {topic: NAME.allowed, format: json, table: Allowed}
rules:
  grant: {event: Login, when: "Allowed[user].ok", then: [{emit: Granted}]}
"""
EAGER = {"cleanup_policy": "compact", "delete_retention_ms": 1, "segment_ms": 100, "min_cleanable_dirty_ratio": 0}


class AllowList:
    def __init__(self, service):
        self.service, self.topic = service, service.topics.sources["allowed"]

    def put(self, *users, partition=0):
        for user in users:
            self.service.send(json.dumps({"user": user, "ok": True}), topic=self.topic, key=user, partition=partition)

    def granted(self, *users):
        service, before = self.service, {response["id"] for response in self.service.responses()}
        service.wait_for_time(wall())
        service.send(*(envelope("Login", wall(), user=user) for user in users))
        service.wait_for_time(wall())
        return sorted(response["data"]["user"] for response in service.responses() if response["id"] not in before)

    def status(self):
        return rejoinder("status", self.service.app, "--brokers", self.service.brokers)


@pytest.fixture
def cleaning(tmp_path):
    """On a broker that compacts at once."""
    with java_cluster(find_java(), tmp_path, free_ports(1), {"log.cleaner.backoff.ms": 100}) as cluster:
        service = Service(cluster.address, tmp_path, APP)
        yield service
        service.close(keep_topics=True)
        print(*(worker.log for worker in service.workers))


def test_a_row_goes_although_its_tombstone_was_compacted_away_during_a_stop(cleaning):
    service, table = cleaning, AllowList(cleaning)
    service.create(table.topic, 1, **EAGER)
    table.put("ann", "bob")
    worker = service.start("--partitions=2").ready()
    assert table.granted("ann", "bob") == ["ann", "bob"]
    assert worker.stop() == 0
    service.send(None, topic=table.topic, key="bob")

    def is_compacted():
        table.put("cy")  # only closed segments are
        return b"bob" not in [message.key() for message in service.records(table.topic)]

    until(is_compacted, "the tombstone to go")
    worker = service.start().ready()
    assert table.granted("ann", "bob", "cy") == ["ann", "cy"]
    said = table.status()
    assert said.status == 1 and f"rows left the table {table.topic}" in said.out and "delete.retention.ms" in said.out
    assert table.topic in worker.log
    assert_alerts(scrape(worker), firing=["RejoinderLostSourceRecords"])


def test_a_table_that_is_made_again_holds_only_the_new_rows(deploy):
    table = AllowList(service := deploy(APP))
    service.create(table.topic, 3, cleanup_policy="compact")
    table.put("ann", "bob", partition=2)
    worker = service.start("--partitions=2").ready()
    assert table.granted("ann", "bob") == ["ann", "bob"]
    assert table.status().status == 0
    assert worker.stop() == 0
    service.admin.delete_topics([table.topic])[table.topic].result()
    until(lambda: not service.probe.partitions_if_any(table.topic), "the topic to go")
    service.create(table.topic, 2, cleanup_policy="compact")
    table.put("ann", "cy", partition=1)
    service.start().ready()
    assert table.granted("ann", "bob", "cy") == ["ann", "cy"]


def test_a_truncation_empties_the_table_on_all_partitions_and_an_unchanged_value_stays(deploy):
    table = AllowList(service := deploy(APP))
    service.create(table.topic, 2)
    table.put("ann", "bob", "cy", partition=1)
    worker = service.start("--partitions=3").ready()
    assert table.granted("ann", "bob", "cy") == ["ann", "bob", "cy"]
    truncation = {"op": "t", "source": {}, "before": None, "after": None}
    service.send(json.dumps(truncation), topic=table.topic, partition=0)
    table.put("bob")
    service.send(json.dumps({"user": "bob", "ok": "__debezium_unavailable_value"}), topic=table.topic, partition=0)
    assert table.granted("ann", "bob", "cy") == ["bob"]
    assert worker.stop() == 0
    service.start().ready()
    assert table.granted("ann", "bob", "cy") == ["bob"]
    assert table.status().status == 0
