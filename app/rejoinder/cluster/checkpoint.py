"""Fencing, and the one transaction of a checkpoint. Exactly-once delivery rests on this and `claims.py`."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

from confluent_kafka import KafkaError, KafkaException, Message, Producer, ThrottleEvent, TopicPartition

from rejoinder.cluster.settings import KafkaSettings
from rejoinder.kernel.packing import Changes

Headers: TypeAlias = list[tuple[str, Any]]  # a value is bytes, or None
BY_KEY = -1  # in place of a partition: murmur2 of the key chooses, as in Java's clients
TIMEOUT = 20  # seconds that a transaction may stay open, and that each call may block
LONGEST_COMMIT = 2 * TIMEOUT
_FIRST_FENCE = 0.06  # seconds
_REJECTIONS = (  # a topic would give them again for the same records
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_MSG,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_EXCEPTION,
)
_REFUSALS = (*_REJECTIONS, KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART)
_RECORD_BYTES = 50  # that a record counts for beside its key and value
T = TypeVar("T")


class Outbound(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None


@dataclass
class Writes:
    """One checkpoint of one task."""

    changelog: str
    partition: int
    records: list[Outbound]  # for inboxes, sinks and dead letters, and the task's report of progress
    changes: Changes  # for its changelog; the input position is one of these rows
    offsets: list[TopicPartition] = field(default_factory=list)  # only for tools that show a group's lag

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        parts = chain(chain.from_iterable(self.changes), chain.from_iterable(map(itemgetter(2, 3), self.records)))
        return sum(map(len, filter(None, parts))) + _RECORD_BYTES * (len(self.records) + len(self.changes))


class StartAgain(KafkaException):
    """A topic has changed under a task, which is dropped like one whose commit has failed."""

    def __init__(self, reason: str) -> None:
        super().__init__(KafkaError(KafkaError._STATE, reason))


@dataclass
class Answers:
    """What the brokers said during the last commit."""

    throttled: float = 0  # seconds for which a quota held it up
    failed: dict[str, KafkaError] = field(default_factory=dict)  # by topic

    @property
    def rejections(self) -> dict[str, str]:
        return {topic: error.str() for topic, error in self.failed.items() if error.code() in _REJECTIONS}

    @property
    def refusing(self) -> set[str]:
        """The topics that are to blame, as none is in an outage."""
        return {topic for topic, error in self.failed.items() if error.code() in _REFUSALS}

    def note_throttle(self, event: ThrottleEvent) -> None:
        self.throttled = max(self.throttled, event.throttle_time)

    def note_failure(self, error: KafkaError | None, message: Message) -> None:
        if error and error.code() not in (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT):
            self.failed.setdefault(message.topic() or "", error)


class Transactions:
    """The use of one transactional id. Its methods block.

    After any KafkaException this object and all the tasks that it wrote for must be discarded: whether the transaction
    was committed is unknown, and only a new fence followed by a new restore can tell.
    """

    def __init__(
        self, settings: KafkaSettings, transactional_id: str, batch_bytes: int, under_quota: bool = False
    ) -> None:
        self._connected: set[str] = set()
        self.answers = Answers()
        options = {
            "throttle_cb": self.answers.note_throttle,
            "on_delivery": self.answers.note_failure,
            "delivery.report.only.error": True,
            "topic.metadata.propagation.max.ms": 2000,  # a topic that is deleted fails the commit, and does not hang it
            "transactional.id": transactional_id,
            "transaction.timeout.ms": TIMEOUT * 1000,
            "log.queue": True,  # which nobody reads: it would print that it was fenced, whatever its log level
            # By default it forgets its brokers in an outage, and then waits for ever to send offsets to the old one.
            "metadata.recovery.strategy": "none",
            # Offsets for a coordinator that has left wait until some connection opens or closes (librdkafka 2.16).
            # But a broker that throttles a connection is silent on it, and closing it then fails the transaction.
            "connections.max.idle.ms": TIMEOUT * 1000 if under_quota else 5000,
            "partitioner": "murmur2_random",
            "compression.type": "lz4",
            "linger.ms": 50,  # the commit does not wait for it
            "retry.backoff.ms": 10,
            "batch.size": batch_bytes,
            "message.max.bytes": 10**9,  # records are held to their topic's own limit before they come here
            "queue.buffering.max.messages": 0,  # no limit: the size of a checkpoint is bounded
            "queue.buffering.max.kbytes": 2**31 - 1,
        }
        self._producer = Producer(settings.for_librdkafka() | options)

    def connect(self, topics: Iterable[str]) -> None:
        """Without it, the first record for a topic may wait a second for its leader. Threads may share this."""
        for topic in set(topics) - self._connected:
            if not self._connected:  # the first answer replaces the connection, and a fence without one waits 500 ms
                self._producer.list_topics(topic, TIMEOUT)
            self._producer.list_topics(topic, TIMEOUT)
            self._connected.add(topic)

    def fence(self, patience: float = TIMEOUT) -> None:
        """Shuts out every earlier producer with this id, and settles its last transaction."""
        self._producer.init_transactions(patience)

    def commit(self, checkpoints: Sequence[Writes], group_metadata: object) -> None:
        self.answers.throttled = 0
        try:
            self._commit(checkpoints, group_metadata)
        except KafkaException:
            self._producer.poll(0)
            if not self.answers.failed:
                raise
            topic, error = next(iter(self.answers.failed.items()))
            raise KafkaException(KafkaError(error.code(), f"cannot write to {topic}: {error.str()}")) from None
        self._producer.poll(0)

    def _commit(self, checkpoints: Sequence[Writes], group_metadata: object) -> None:
        """A crash before step 5 leaves an open transaction, unseen by committed readers. The next fence aborts it."""
        producer, produce = self._producer, self._producer.produce
        # 1. Begin.
        producer.begin_transaction()
        # 2. The outputs. Each record is stamped with the present, since retention goes by that.
        for writes in checkpoints:
            for topic, partition, key, value, headers in writes.records:
                produce(topic, value, key, partition, None, None, 0, headers)  # keywords would cost a third more
        # 3. The state that changed, with the input position that it reflects.
        for writes in checkpoints:
            topic, partition = writes.changelog, writes.partition
            for row, value in writes.changes:
                produce(topic, value, row, partition)
        # 4. The group's offsets.
        if offsets := {(each.topic, each.partition): each for writes in checkpoints for each in writes.offsets}:
            producer.send_offsets_to_transaction(list(offsets.values()), group_metadata, TIMEOUT)
        # 5. Commit. From here a crash loses nothing, and the next owner repeats nothing.
        producer.commit_transaction(TIMEOUT)


def fence(settings: KafkaSettings, transactional_id: str, topic: str) -> None:
    """Shuts out whoever uses that id now. Asking about `topic`, which may be any, makes the client connect at once."""

    def attempt(patience: float) -> None:
        transactions = Transactions(settings, transactional_id, 2**16)
        transactions.connect([topic])
        transactions.fence(patience)

    # While an open transaction is aborted, a client is told to ask again, and waits 500 ms. A new client is quicker.
    with suppress(KafkaException):
        return attempt(_FIRST_FENCE)
    return attempt(TIMEOUT)


async def in_thread(commit: Callable[[], T]) -> T:
    """Gives up on a commit that outlasts all its timeouts, as the client's can when a coordinator disappears.

    The thread may live on, but the task's next fence shuts it out.
    """
    try:
        async with asyncio.timeout(LONGEST_COMMIT):
            return await asyncio.to_thread(commit)
    except TimeoutError:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"a commit has hung for {LONGEST_COMMIT} s")) from None
