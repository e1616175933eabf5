"""Reads one partition of a compacted topic into the rows that it stands for."""

import time
from collections.abc import Callable
from threading import Event

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from rejoinder.cluster.probe import END, Probe, new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.settling import once_settled


class Abandoned(Exception):
    """Nobody waits for the rows any more."""


def read_table(
    settings: KafkaSettings,
    group: str,
    topic: str,
    partition: int,
    *,
    committed: bool = True,
    abandoned: Event | None = None,
    on_progress: Callable[[int], None] = lambda remaining: None,
    patience: float = 60,
) -> dict[bytes, bytes]:
    """Blocks until it has read to the partition's true end, and so waits out any transaction that is open now.

    Raises KafkaException for one that stays open for `patience` seconds, long after the broker should have ended it.
    """
    probe = Probe(settings, group)
    once_settled(lambda: probe.partitions(topic), 5)  # for a topic that is missing, its error has the name
    end = probe.offsets([(topic, partition)], END)[topic, partition]
    rows: dict[bytes, bytes] = {}
    if not end:
        return rows
    options = {
        "enable.partition.eof": True,  # the last offset is often a transaction's marker, which is never delivered
        "fetch.wait.max.ms": 10,
        "isolation.level": "read_committed" if committed else "read_uncommitted",
    }
    consumer = new_consumer(settings, group, options)
    stopped = None  # where and when an open transaction last kept it from the end
    try:
        consumer.list_topics(topic, 10)  # with the leader unknown, the first fetch comes 500 ms late
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
        while not (abandoned and abandoned.is_set()):
            if messages := consumer.consume(10_000, 0.02):
                on_progress(max(0, end - (messages[0].offset() or 0)))
            if (reached := _apply(messages, rows)) is not None:
                if reached >= end:
                    return rows
                stopped = reached, time.monotonic()
            if not messages and stopped and time.monotonic() - stopped[1] > patience:
                place = f"{topic}[{partition}] at offset {stopped[0]}"
                reason = f"a transaction hangs in {place}, which `kafka-transactions.sh find-hanging` can show"
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, reason))
        raise Abandoned
    finally:
        on_progress(0)
        consumer.close()


def _apply(messages: list[Message], rows: dict[bytes, bytes]) -> int | None:
    """Returns the offset at which the client found an end, if it did."""
    reached = None
    for message in messages:
        if error := message.error():
            if error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            reached = message.offset() or 0
        elif (value := message.value()) is None:
            rows.pop(message.key() or b"", None)
        else:
            rows[message.key() or b""] = value
    return reached
