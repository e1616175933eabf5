"""Plays events into the source topics, in a way that keeps their order."""

import time
from collections import Counter
from collections.abc import Callable, Iterable

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.checkpoint import BY_KEY, Outbound
from rejoinder.cluster.clock import wall
from rejoinder.cluster.dead_letters import size_of
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import Probe
from rejoinder.cluster.progress import read_reports
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import PARTITIONS, Topics
from rejoinder.compiler.build import Compiled
from rejoinder.formats.publishing import writer
from rejoinder.kernel.order import DAWN
from rejoinder.model.channels import Source
from rejoinder.model.times import MILLISECOND, SECOND
from rejoinder.model.types import TIME, Event
from rejoinder.model.values import BadValue

DELIVERY_TIMEOUT = 60  # seconds
SLACK = 200 * MILLISECOND  # that sending may fall behind before the rest is moved later
SOON = 3 * SECOND


class Publisher:
    """Its methods raise CannotRun or KafkaException if Kafka does not take the records."""

    def __init__(self, settings: KafkaSettings, compiled: Compiled, partitions: int | None = None) -> None:
        self._settings, self._sources, self.topics = settings, compiled.program.sources, Topics(compiled)
        self._probe = Probe(settings, self.topics.group("publish"))
        self._probe.reach(self.topics.progress)
        administrator = Administrator(settings, self.topics)
        self._partitions = administrator.create(self.topics.of_sources(), partitions or PARTITIONS)
        self._limits = administrator.size_limits(self._partitions)
        self._writers = {name: writer(source, compiled.application) for name, source in self._sources.items()}
        self._turns: dict[str, tuple[int, int]] = {}  # by topic: the last millisecond, and its partition
        self._errors: list[KafkaError] = []
        self.sent = Counter[str]()  # by topic
        options = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "compression.type": "lz4",
            "batch.size": min(self._limits.values()) // 2,
            "message.max.bytes": 10**9,
            "message.timeout.ms": DELIVERY_TIMEOUT * 1000,
            "delivery.report.only.error": True,
            "on_delivery": self._note_failure,
        }
        self._producer = Producer(settings.for_librdkafka() | options)
        for topic in self._partitions:
            self._producer.list_topics(topic, 10)  # or the first record may wait a second, and be late

    def _note_failure(self, error: KafkaError | None, _: Message) -> None:
        if error:
            self._errors.append(error)

    def times_reached(self) -> dict[str, int]:
        """By source: an older event may be late. It leaves out those that the service has not begun."""
        if not self._probe.partitions_if_any(self.topics.progress):
            return {}
        deadline = wall() + 2 * SOON
        while True:
            reached: dict[str, int] = {}
            starting = False
            for report in read_reports(self._settings, self.topics).values():
                for part in report.sources:
                    if (source := self._sources.get(part.source)) and not source.table:
                        reached[part.source] = max(part.time, reached.get(part.source, DAWN))
                        # A worker that has just started is about to follow the wall clock.
                        starting |= part.time == DAWN and source.idle <= SOON and wall() - report.written < 2 * SOON
            if not starting or wall() > deadline:
                return {source: time for source, time in reached.items() if time > DAWN}
            time.sleep(0.2)

    def send(self, source: Source, event: Event) -> None:
        """Raises BadValue for an event that the source's form or topic cannot hold."""
        topic = self.topics.sources[source.name]
        key, value, headers = self._writers[source.name](event)
        partition = BY_KEY if source.table else self._partition_for(topic, event[TIME])
        if (size := size_of(Outbound(topic, partition, key, value, headers))) > self._limits[topic]:
            raise BadValue(f"the record has {size} bytes, and {topic} takes {self._limits[topic]} (max.message.bytes)")
        while True:
            self._check()
            try:
                self._producer.produce(topic, value, key, partition, headers=[*headers] or None)
                break
            except BufferError:
                self._producer.poll(0.1)
        self.sent[topic] += 1

    def _partition_for(self, topic: str, event_time: int) -> int:
        """In turn, but events of one time share a partition: there, offsets break their ties as a file's lines do."""
        last, partition = self._turns.get(topic, (DAWN, -1))
        if event_time // MILLISECOND != last:
            partition = (partition + 1) % self._partitions[topic]
            self._turns[topic] = event_time // MILLISECOND, partition
        return partition

    def wait(self, seconds: float) -> None:
        self._producer.poll(min(seconds, 0.2))
        self._check()

    def flush(self) -> None:
        while self._producer.flush(0.2):
            self._check()
        self._check()

    def _check(self) -> None:
        if self._errors and self._errors[0].code() == KafkaError._MSG_TIMED_OUT:
            raise CannotRun(f"Kafka at {self._settings.brokers} has taken no record for {DELIVERY_TIMEOUT} s")
        if self._errors:
            raise KafkaException(self._errors[0])


class Pace:
    """Says when each of a rising series of event times is due, with its gaps divided by `speed`."""

    def __init__(self, speed: float, wait: Callable[[float], None], clock: Callable[[], int] = wall) -> None:
        self._speed, self._wait, self._clock = speed, wait, clock
        self._origin: tuple[int, int] | None = None  # an event time, and the wall time that it is played at
        self._last = DAWN, DAWN

    def await_turn(self, event_time: int) -> int:
        """Blocks until then, and returns that wall time in whole milliseconds. Equal times stay equal."""
        if event_time == self._last[0]:
            return self._last[1]
        first, start = self._origin = self._origin or (event_time, self._clock())
        due = start + round((event_time - first) / self._speed)
        if (now := self._clock()) - due > SLACK:  # or it would be late by the time that it arrives
            self._origin, due = (event_time, now), now
        while (left := due - self._clock()) >= MILLISECOND:
            self._wait(left / SECOND)
        self._last = event_time, due - due % MILLISECOND
        return self._last[1]


def first_late(events: Iterable[tuple[Source, Event]], reached: dict[str, int]) -> tuple[Source, Event] | None:
    """Of events in order of time. It reads no further than it must."""
    latest = max(reached.values(), default=DAWN)
    for source, event in events:
        if event[TIME] >= latest:
            break
        if event[TIME] < reached.get(source.name, DAWN):
            return source, event
    return None
