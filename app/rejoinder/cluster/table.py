"""Reads one partition of a compacted topic into the rows that it stands for."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from threading import Event
from typing import NamedTuple, Protocol

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from rejoinder.cluster.probe import BEGINNING, END, Probe, new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.settling import once_settled

ASIDE = b"\xc1"  # begins the key of a record that is no row, such as a claim. Neither MessagePack nor UTF-8 uses it


class Abandoned(Exception):
    """Nobody waits for the rows any more."""


class Aside(NamedTuple):
    offset: int
    value: bytes


class Replica(Protocol):
    """What has been read of a partition. `LocalCopy` explains each."""

    @property
    def position(self) -> int: ...
    @property
    def asides(self) -> dict[bytes, Aside]: ...
    def check_within(self, beginning: int, end: int) -> None: ...
    def follow(self, messages: Sequence[Message]) -> None: ...
    def reached(self, end: int) -> None: ...


class InMemory:
    position = 0

    def __init__(self) -> None:
        self.rows: dict[bytes, bytes] = {}
        self.asides: dict[bytes, Aside] = {}

    def check_within(self, beginning: int, end: int) -> None:
        pass

    def follow(self, messages: Sequence[Message]) -> None:
        rows = self.rows
        for message in messages:
            key, value = message.key() or b"", message.value()
            if value is None:
                if rows.pop(key, None) is None:
                    self.asides.pop(key, None)
            elif key[:1] == ASIDE:
                self.asides[key] = Aside(message.offset() or 0, value)
            else:
                rows[key] = value

    def reached(self, end: int) -> None:
        pass


def hand_to(replica: Replica, messages: list[Message]) -> int | None:
    """Takes what a consumer gave for one partition. Returns where that last found an end, if it did."""
    start, end = 0, None
    for at in [at for at, message in enumerate(messages) if message.error()]:
        if (error := messages[at].error()) and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        replica.follow(messages[start:at])
        start, end = at + 1, messages[at].offset() or 0
        replica.reached(end)
    replica.follow(messages[start:])
    return end


class TableReader:
    """Reads partitions one after the other, with the same clients. After an exception it can only be closed."""

    def __init__(self, settings: KafkaSettings, group: str, committed: bool = True) -> None:
        self.probe = Probe(settings, group)
        self._settings, self._group, self._committed = settings, group, committed
        self._consumer: Consumer | None = None

    def read(self, topic: str, partition: int, patience: float = 60) -> dict[bytes, bytes]:
        self.catch_up(replica := InMemory(), topic, partition, patience=patience)
        return replica.rows

    def catch_up(
        self,
        replica: Replica,
        topic: str,
        partition: int,
        *,
        is_final: Callable[[Mapping[bytes, Aside], int], bool] | None = None,
        abandoned: Event | None = None,
        on_progress: Callable[[int], None] = lambda remaining: None,
        patience: float = 60,
    ) -> None:
        """Blocks until it has read to the partition's true end, and so waits out any transaction that is open now.

        With `is_final`, the end is the one after that has said yes. It is asked whenever nothing more can be read.
        Raises KafkaException for a transaction that stays open for `patience` seconds, long after its timeout.
        """
        once_settled(lambda: self.probe.partitions(topic), 5)  # for a topic that is missing, its error has the name
        end = self._end(topic, partition)
        if replica.position:
            replica.check_within(self.probe.offsets([(topic, partition)], BEGINNING)[topic, partition], end)
        if not end:
            return
        consumer = self._assigned(topic, partition, replica.position or OFFSET_BEGINNING)
        reached, moved_at = None, time.monotonic()
        try:
            while not (abandoned and abandoned.is_set()):
                if messages := consumer.consume(10_000, 0.01):
                    on_progress(max(0, end - (messages[0].offset() or 0)))
                    found_end = hand_to(replica, messages)
                    reached, moved_at = reached if found_end is None else found_end, time.monotonic()
                if reached is None:
                    continue
                if is_final and is_final(replica.asides, reached):
                    is_final, end = None, self._end(topic, partition)
                if reached >= end and not is_final:
                    consumer.unassign()
                    return
                if reached < end and not messages and time.monotonic() - moved_at > patience:
                    place = f"{topic}[{partition}] at offset {reached}"
                    reason = f"a transaction hangs in {place}, which `kafka-transactions.sh find-hanging` can show"
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, reason))
            raise Abandoned
        finally:
            on_progress(0)

    def _end(self, topic: str, partition: int) -> int:
        return self.probe.offsets([(topic, partition)], END)[topic, partition]

    def _assigned(self, topic: str, partition: int, offset: int) -> Consumer:
        if self._consumer is None:
            options = {
                "enable.partition.eof": True,  # the last offset is often a transaction's marker, which is not delivered
                "fetch.wait.max.ms": 10,
                "isolation.level": "read_committed" if self._committed else "read_uncommitted",
            }
            self._consumer = new_consumer(self._settings, self._group, options)
        self._consumer.list_topics(topic, 10)  # with the leader unknown, the first fetch comes 500 ms late
        self._consumer.assign([TopicPartition(topic, partition, offset)])
        return self._consumer

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()


def read_table(
    settings: KafkaSettings, group: str, topic: str, partition: int, *, committed: bool = True, patience: float = 60
) -> dict[bytes, bytes]:
    """As `TableReader.catch_up`, into memory and with clients of its own."""
    with closing(TableReader(settings, group, committed)) as reader:
        return reader.read(topic, partition, patience=patience)
