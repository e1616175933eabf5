"""Source topics as other people write and keep them."""

import json
import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from rejoinder.cluster.clock import wall
from rejoinder.model.times import DAY, HOUR, MILLISECOND, MINUTE, SECOND
from tests.kafka.service import envelope, until
from tests.kafka.shop import outcomes, shop

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")


def ping(order):
    return envelope("Ping", wall(), order=order)


def test_codecs_transactions_bad_records_and_new_partitions(deploy):
    service = deploy(shop(timer="1s"))
    service.create(service.source, 1)
    start = wall() - HOUR
    for codec in CODECS:
        producer = service.producer(compression_type=codec)
        producer.produce(service.source, envelope("Ping", start, order=codec) + " " * 2000)
        assert producer.flush(30) == 0
    service.send(b"\xff not JSON", key=b"k", headers={"trace": b"t1"})
    service.send(None)
    writer = service.producer(transactional_id=service.name)
    writer.init_transactions(30)

    def begin(*values):
        writer.begin_transaction()
        for value in values:
            writer.produce(service.source, value, partition=0)
        assert writer.flush(30) == 0

    begin(envelope("Placed", start, order="a"), envelope("Placed", start, order="b"))
    writer.commit_transaction(30)
    begin(envelope("Shipped", start, order="a"), ping("aborted"))
    writer.abort_transaction(30)
    begin(envelope("Shipped", start + SECOND, order="b"))

    worker = service.start("--partitions=2")
    pongs = sorted(f"Pong {codec}" for codec in CODECS)
    assert outcomes(service.wait_for_responses(len(CODECS))) == pongs
    service.wait_for_time(start - 2 * SECOND)
    time.sleep(2.5)  # more than `idle`
    assert len(service.responses()) == len(CODECS) and service.time() < start + SECOND, (
        "an open transaction holds time back"
    )
    writer.commit_transaction(30)
    begin(ping("aborted at the end"))
    writer.abort_transaction(30)
    service.wait_for_time(wall() - MINUTE)
    assert outcomes(service.responses()) == ["InTime b", "Overdue a", *pongs]

    (letter,) = service.records(service.topics.dead_letters)
    headers = dict(letter.headers())
    assert (letter.key(), letter.value(), headers["trace"]) == (b"k", b"\xff not JSON", b"t1")
    assert (headers["rejoinder.topic"], headers["rejoinder.offset"]) == (service.source.encode(), b"5")
    assert headers["rejoinder.reason"]
    assert worker.metric("rejoinder_skipped_records_total") == 1

    service.admin.create_partitions([NewPartitions(service.source, 4)])[service.source].result()
    until(lambda: service.probe.partitions(service.source) == 4, "the new partitions")
    for number in range(4):
        service.send(envelope("Placed", wall(), order=f"p{number}"), partition=number)
    new = [outcome for outcome in outcomes(service.wait_for_responses(11)) if " p" in outcome]
    assert new == [f"Overdue p{number}" for number in range(4)]
    assert worker.log.count(" is working") == 4, "no task was restarted"


def test_start_applies_once_and_records_that_retention_took_are_reported(deploy):
    service = deploy(shop(source="start: latest"))
    service.create(service.source, 1)
    service.send(ping("before"))
    assert service.start("--partitions=1", "--role=sense").ready().stop() == 0

    service.send(ping("lost"), ping("lost too"), ping("kept"))
    (deletion,) = service.admin.delete_records([TopicPartition(service.source, 0, 3)]).values()
    deletion.result()
    worker = service.start("--role=sense")
    assert outcomes(service.wait_for_responses(1)) == ["Pong kept"]
    assert f"ERROR   records are lost in {service.source}[0]: offsets 1 to 2 were deleted" in worker.log
    assert worker.metric("rejoinder_lost_offsets_total") == 2
    (letter,) = map(json.loads, service.cli("tail", "--dead-letters", "--no-follow").stdout.splitlines())
    assert letter["reason"] == "offsets 1 to 2 were deleted before they were read"


def test_a_time_finds_its_records_behind_a_segment_that_was_deleted(deploy):
    service = deploy(shop())
    service.create(service.source, 1, retention_ms=-1)
    now, day = wall() // MILLISECOND, DAY // MILLISECOND
    place = (service.source, 0)
    for age in (30, 20, 10):  # so far apart that each begins a segment
        service.send(ping("old"), timestamp=now - age * day)
    since = [service.probe.offsets_since([place], now - age * day)[place] for age in (40, 25, 15, 5)]
    assert since == [0, 1, 2, 3]

    (deletion,) = service.admin.delete_records([TopicPartition(*place, 1)]).values()
    deletion.result()
    assert service.probe.offsets_since([place], now - 40 * day) == {place: 1}
    assert service.probe.offsets_since([place], now - 15 * day) == {place: 2}
