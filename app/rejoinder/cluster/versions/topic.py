"""Reads and writes `<name>.versions`."""

import time
from threading import RLock

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import END, Probe, new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import VERSIONS, Topics
from rejoinder.cluster.versions.ledger import Ledger, Record, decode, encode

MOST_BYTES = int(VERSIONS["max.message.bytes"])
_TIMEOUT = 15


class VersionsTopic:
    """Threads may share it. Its methods block, and raise KafkaException where trying again may help."""

    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        self._settings, self._topics, self.name = settings, topics, topics.versions
        self.ledger = Ledger()
        self._probe = Probe(settings, topics.group("versions"))
        self._consumer: Consumer | None = None
        self._producer: Producer | None = None
        self.position = 0
        self._reading, self._writing = RLock(), RLock()

    def create(self) -> None:
        administrator = Administrator(self._settings, self._topics)
        administrator.create({self.name: VERSIONS}, 1)
        administrator.check_settings({self.name: VERSIONS})

    def reach(self) -> None:
        """Raises CannotRun, with the likely cause, unless a broker answers."""
        with self._reading:
            self._probe.reach(self.name)

    def catch_up(self) -> Ledger:
        """Reads all that was written before the call. A topic that does not exist is empty."""
        with self._reading:
            if self._consumer is None and not self._probe.partitions_if_any(self.name):
                return self.ledger
            end, deadline = self._probe.offsets([(self.name, 0)], END)[self.name, 0], time.monotonic() + _TIMEOUT
            while self.position < end:
                if not self.poll(0.1) and time.monotonic() > deadline:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"{self.name} could not be read to its end"))
        return self.ledger

    def poll(self, seconds: float) -> bool:
        """Takes what arrives within that time, and returns as soon as anything has. The topic must exist."""
        with self._reading:
            if self._consumer is None:
                options = {
                    "fetch.wait.max.ms": 5000,
                    "isolation.level": "read_uncommitted",
                }  # there are no transactions
                consumer = new_consumer(self._settings, self._topics.group("versions"), options)
                consumer.list_topics(self.name, _TIMEOUT)
                consumer.assign([TopicPartition(self.name, 0, OFFSET_BEGINNING)])
                self._consumer = consumer
            first = self._consumer.poll(seconds)
            messages = [] if first is None else [first, *self._consumer.consume(1000, 0)]
            for message in (message for message in messages if not message.error()):
                if not self.position and message.offset():
                    raise CannotRun(f"the first records of {self.name} were deleted; start afresh under another `name`")
                if record := decode(message.value() or b""):
                    self.ledger.add(record)
                self.position = (message.offset() or 0) + 1
            return any(not message.error() for message in messages)

    def write(self, *records: Record) -> None:
        """Returns once Kafka has them. After an exception it may have them too."""
        failures: list[KafkaError] = []

        def report(error: KafkaError | None, _: Message) -> None:
            failures.extend([error] if error else [])

        with self._writing:
            if self._producer is None:
                options = {"linger.ms": 0, "message.max.bytes": 2 * MOST_BYTES, "message.timeout.ms": _TIMEOUT * 1000}
                self._producer = Producer(self._settings.for_librdkafka() | options)
            self._producer.list_topics(self.name, _TIMEOUT)
            for record in records:
                self._producer.produce(self.name, encode(record), partition=0, on_delivery=report)
            self._producer.flush()
        if failures:
            raise KafkaException(failures[0])
