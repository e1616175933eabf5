"""Reads one partition of a compacted topic into the rows that it stands for."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from threading import Event
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from rejoinder.cluster.probe import END, Probe, new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.settling import once_settled

ASIDE = b"\xc1"  # begins the key of a record that is no row, such as a claim. Neither MessagePack nor UTF-8 uses it


class Abandoned(Exception):
    """Nobody waits for the rows any more."""


class Aside(NamedTuple):
    offset: int
    value: bytes


class _Replay:
    def __init__(self) -> None:
        self.rows: dict[bytes, bytes] = {}
        self.asides: dict[bytes, Aside] = {}
        self.reached: int | None = None  # where the client last found an end
        self.moved_at = time.monotonic()

    def apply(self, messages: list[Message]) -> None:
        rows, self.moved_at = self.rows, time.monotonic()
        for message in messages:
            if error := message.error():
                if error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                self.reached = message.offset() or 0
                continue
            key, value = message.key() or b"", message.value()
            if value is None:
                if rows.pop(key, None) is None:
                    self.asides.pop(key, None)
            elif key[:1] == ASIDE:
                self.asides[key] = Aside(message.offset() or 0, value)
            else:
                rows[key] = value


class TableReader:
    """Reads partitions one after the other, with the same clients. After an exception it can only be closed."""

    def __init__(self, settings: KafkaSettings, group: str, committed: bool = True) -> None:
        self.probe = Probe(settings, group)
        self._settings, self._group, self._committed = settings, group, committed
        self._consumer: Consumer | None = None

    def read(
        self,
        topic: str,
        partition: int,
        *,
        is_final: Callable[[Mapping[bytes, Aside], int], bool] | None = None,
        abandoned: Event | None = None,
        on_progress: Callable[[int], None] = lambda remaining: None,
        patience: float = 60,
    ) -> dict[bytes, bytes]:
        """Blocks until it has read to the partition's true end, and so waits out any transaction that is open now.

        With `is_final`, the end is the one after that has said yes. It is asked whenever nothing more can be read.
        Raises KafkaException for a transaction that stays open for `patience` seconds, long after its timeout.
        """
        once_settled(lambda: self.probe.partitions(topic), 5)  # for a topic that is missing, its error has the name
        if not (end := self._end(topic, partition)):
            return {}
        consumer, replay = self._assigned(topic, partition), _Replay()
        try:
            while not (abandoned and abandoned.is_set()):
                if messages := consumer.consume(10_000, 0.01):
                    on_progress(max(0, end - (messages[0].offset() or 0)))
                    replay.apply(messages)
                if replay.reached is None:
                    continue
                if is_final and is_final(replay.asides, replay.reached):
                    is_final, end = None, self._end(topic, partition)
                if replay.reached >= end and not is_final:
                    consumer.unassign()
                    return replay.rows
                if replay.reached < end and not messages and time.monotonic() - replay.moved_at > patience:
                    place = f"{topic}[{partition}] at offset {replay.reached}"
                    reason = f"a transaction hangs in {place}, which `kafka-transactions.sh find-hanging` can show"
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, reason))
            raise Abandoned
        finally:
            on_progress(0)

    def _end(self, topic: str, partition: int) -> int:
        return self.probe.offsets([(topic, partition)], END)[topic, partition]

    def _assigned(self, topic: str, partition: int) -> Consumer:
        if self._consumer is None:
            options = {
                "enable.partition.eof": True,  # the last offset is often a transaction's marker, which is not delivered
                "fetch.wait.max.ms": 10,
                "isolation.level": "read_committed" if self._committed else "read_uncommitted",
            }
            self._consumer = new_consumer(self._settings, self._group, options)
        self._consumer.list_topics(topic, 10)  # with the leader unknown, the first fetch comes 500 ms late
        self._consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
        return self._consumer

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()


def read_table(
    settings: KafkaSettings, group: str, topic: str, partition: int, *, committed: bool = True, patience: float = 60
) -> dict[bytes, bytes]:
    """As `TableReader.read`, with clients of its own."""
    with closing(TableReader(settings, group, committed)) as reader:
        return reader.read(topic, partition, patience=patience)
