"""What the changelog holds, and what a restore takes from it."""

import asyncio
import random
import threading

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, Producer

from rejoinder.cluster import checkpoint
from rejoinder.cluster.claims import Claimant, Claims
from rejoinder.cluster.clock import wall
from rejoinder.cluster.table import read_table
from rejoinder.model.times import DAY, HOUR, SECOND
from tests.kafka.service import envelope, until
from tests.kafka.shop import shop

NOTES = """
time: {idle: 1d}
events:
  Note: {fields: {file: string, text: string}}
  Close: {fields: {file: string}}
  Tick: {fields: {}}
  Summary: {fields: {name: long, notes: long, size: long}}
  Whole: {fields: {texts: list<string>}}
correlations:
  File: {match: {Note: file, Close: file}, expire: 1h}
rules:
  summary:
    event: Close
    correlation: File
    then:
      - {emit: Summary, with: {name: =len(file), notes: =count(Note), size: =sum(len(t) for t in collect(Note.text))}}
      - {emit: Whole, when: count(Note) > 1, with: {texts: =collect(Note.text)}}
"""


def test_large_sessions_outlive_a_restart_without_group_offsets_and_expired_ones_leave(deploy):
    service, start, rng = deploy(NOTES), wall() - DAY, random.Random(1)
    changelog, group = service.topics.changelog("rules"), service.topics.group("sense")
    service.create(service.source, 1)
    large = [envelope("Note", start, file="large", text=rng.randbytes(400_000).hex()) for _ in range(4)]
    small = [envelope("Note", start, file=name, text="x") for name in ("small", "k" * 600_000)]
    service.send(*large, *small, envelope("Tick", start + 2 * SECOND))
    first = service.start("--partitions=1")
    service.wait_for_time(start)
    first.until(lambda: first.metric("rejoinder_open_sessions") == 3, "the sessions to be counted")
    assert first.stop() == 0

    (offsets,) = service.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)]).values()
    assert [part.offset for part in offsets.result().topic_partitions] == [7], "tools that show lag see the position"
    service.admin.delete_consumer_groups([group])[group].result()
    # As a worker leaves it that dies in a checkpoint.
    dead = Producer({"bootstrap.servers": service.brokers, "transactional.id": f"{service.name}.rules.dead"})
    dead.init_transactions(30)
    claims = Claims(service.settings, service.topics, "rules")
    claims.make(0, Claimant(f"{service.name}.rules.dead", 0, "gone"))
    dead.begin_transaction()
    dead.produce(changelog, b"half of a checkpoint", b"row", 0)
    assert dead.flush(30) == 0

    closes = [envelope("Close", start + 3 * SECOND, file=name) for name in ("large", "small", "k" * 600_000)]
    service.send(*closes, envelope("Tick", start + 2 * HOUR))
    second = service.start()
    service.wait_for_time(start + HOUR + 4 * SECOND)
    summaries = sorted((r["data"]["name"], r["data"]["notes"], r["data"]["size"]) for r in service.responses())
    assert summaries == [(5, 1, 1), (5, 4, 3_200_000), (600_000, 1, 1)]
    (letter,) = service.records(service.topics.dead_letters)
    assert b"max.message.bytes" in dict(letter.headers())["rejoinder.reason"]
    assert second.metric("rejoinder_events_total") == 4, "the position came from the changelog"

    assert len(read_table(service.settings, "test", changelog, 0)) == 3, "its position, topics and spec are left"
    until(lambda: second.metric("rejoinder_open_sessions") == 0, "the sessions to be gone")


def test_a_restore_names_a_transaction_that_never_ends(deploy):
    service = deploy(NOTES)
    service.create(service.source, 1)
    producer = service.producer(transactional_id=service.name)
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(service.source, b"value", b"row")
    assert producer.flush(30) == 0
    with pytest.raises(KafkaException, match=rf"a transaction hangs in {service.source}\[0\] at offset 0"):
        read_table(service.settings, "test", service.source, 0, patience=0.2)
    producer.commit_transaction(30)
    assert read_table(service.settings, "test", service.source, 0) == {b"row": b"value"}


def test_a_commit_that_hangs_is_given_up(monkeypatch):
    async def commit():
        with pytest.raises(KafkaException, match="a commit has hung"):
            await checkpoint.in_thread(lambda: released.wait(30))
        released.set()

    released = threading.Event()
    monkeypatch.setattr(checkpoint, "LONGEST_COMMIT", 0.01)
    asyncio.run(commit())


def test_a_compacted_sink_takes_no_response_without_a_key_and_the_task_goes_on(deploy):
    sinks = """sinks:
  plain: {topic: NAME.plain, types: [Pong]}
  keyed: {topic: NAME.keyed, types: [Pong], key: =order}
"""
    service = deploy(shop() + sinks)
    for topic in service.topics.sinks.values():
        service.create(topic, 1, cleanup_policy="compact")
    service.create(service.source, 1)
    service.send(envelope("Ping", wall(), order="o1"))
    service.start("--partitions=1")
    (letter,) = until(lambda: service.records(service.topics.dead_letters), "the dead letter")
    assert b".plain is compacted" in dict(letter.headers())["rejoinder.reason"]
    assert [record.key() for record in service.records(service.topics.sinks["keyed"])] == [b"o1"]


def test_a_worker_refuses_a_compacted_topic_for_dead_letters(deploy):
    service = deploy(shop())
    service.create(service.topics.dead_letters, 1, cleanup_policy="compact")
    worker = service.start("--partitions=1")
    assert worker.wait() != 0
    assert f"{service.topics.dead_letters} is compacted" in worker.log
