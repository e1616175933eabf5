"""Questions to the cluster: whether it answers, which partitions a topic has, and where they begin and end."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.settling import once_settled

Partition: TypeAlias = tuple[str, int]  # a topic, and a number
END, BEGINNING = -1, -2  # Kafka's own names for them, in place of a timestamp


def new_consumer(settings: KafkaSettings, group: str, options: dict[str, Any] | None = None) -> Consumer:
    """A consumer that is told what to read. It never joins `group`, and never commits."""
    usual = {
        "group.id": group,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,  # the default stalls for a second after a full queue
        "fetch.error.backoff.ms": 100,
        "queued.max.messages.kbytes": 8192,
        # A fetch is unpacked at once, and small records then take thirty times their compressed size.
        "max.partition.fetch.bytes": 256 * 1024,
        "fetch.max.bytes": 2 * 2**20,
    }
    return Consumer(settings.for_librdkafka() | usual | (options or {}))


def describe(error: KafkaException) -> str:
    cause = error.args[0]
    return str(cause.str() if isinstance(cause, KafkaError) else cause)


class _Trouble:
    """What the client has reported. It is apart from the probe, since a cycle would keep the client's threads alive."""

    outage, last = False, ""

    def note(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.outage = True
        else:
            self.last = error.str()

    def note_refusal(self) -> None:
        self.outage = True  # a partition without a leader refuses its producers too


class Probe:
    """Every method blocks, and raises KafkaException after `timeout` seconds. One thread may use it at a time."""

    def __init__(self, settings: KafkaSettings, group: str, timeout: float = 5) -> None:
        self._settings, self._timeout = settings, timeout
        self._trouble = _Trouble()
        # Uncommitted, so that an end offset counts open transactions.
        options = {"isolation.level": "read_uncommitted", "error_cb": self._trouble.note}
        self._consumer = new_consumer(settings, group, options)

    def saw_outage(self) -> bool:
        """Whether every broker was down, or a partition waited for its leader, at some time since the last call."""
        self._consumer.poll(0)
        seen, self._trouble.outage = self._trouble.outage, False
        return seen

    def reach(self, topic: str) -> None:
        """Raises CannotRun unless a broker answers. The topic need not exist; naming one keeps the answer small."""
        try:
            self._consumer.list_topics(topic, self._timeout)
        except KafkaException as error:
            self._consumer.poll(0)
            cause = self._settings.explain(self._trouble.last or describe(error))
            raise CannotRun(f"cannot reach Kafka at {self._settings.brokers}: {cause}") from None
        self._consumer.poll(0)

    def brokers(self, topic: str) -> int:
        """How many are in service. The topic need not exist."""
        if count := len(self._consumer.list_topics(topic, self._timeout).brokers):
            return count
        raise KafkaException(KafkaError(KafkaError.BROKER_NOT_AVAILABLE, "no broker is in service"))

    def partitions(self, topic: str) -> int:
        found = self._consumer.list_topics(topic, self._timeout).topics[topic]
        if found.error:
            raise KafkaException(KafkaError(found.error.code(), f"topic {topic}: {found.error.str()}"))
        return len(found.partitions)

    def partitions_if_any(self, topic: str) -> int:
        """0 for a topic that does not exist."""
        try:
            return self.partitions(topic)
        except KafkaException as error:
            if error.args[0].code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.LEADER_NOT_AVAILABLE):
                return 0
            raise

    def offsets(self, partitions: Iterable[Partition], at: int) -> dict[Partition, int]:
        """`at` is END, BEGINNING, or milliseconds since the epoch. A time that finds no record gives -1."""
        places = set(partitions)
        return once_settled(lambda: self._offsets(places, at), self._timeout, self._trouble.note_refusal)

    def offsets_since(self, partitions: Iterable[Partition], milliseconds: int) -> dict[Partition, int]:
        """Where to begin so as to miss no record with this timestamp or a later one. It can be the end."""
        ends = self.offsets(partitions, END)
        found = self.offsets(ends, max(0, milliseconds))
        # Kafka's search stops at a segment whose records are deleted, for as long as its file is there.
        from_zero = self.offsets((place for place in ends if found[place] < 0), 0)
        oldest = self.offsets((place for place, offset in from_zero.items() if offset < 0), BEGINNING)
        return {place: found[place] if found[place] >= 0 else oldest.get(place, end) for place, end in ends.items()}

    def _offsets(self, places: set[Partition], at: int) -> dict[Partition, int]:
        asked = [TopicPartition(topic, number, at) for topic, number in places]
        answers = self._consumer.offsets_for_times(asked, self._timeout) if asked else []
        for answer in answers:
            if answer.error:
                raise KafkaException(answer.error)
        return {(answer.topic, answer.partition): answer.offset for answer in answers}
