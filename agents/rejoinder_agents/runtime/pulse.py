"""Writes this worker's beats and reads everyone's, on a thread, so that a busy event loop is not taken for dead."""

import asyncio
import logging
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from msgspec.structs import replace

from rejoinder.cluster.beats import Disk, Seat, beat_in
from rejoinder.cluster.clock import wall
from rejoinder.cluster.probe import new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from rejoinder_agents.runtime.roster import QUICK, SLOW, Roster, View

log = logging.getLogger(__name__)
DEAF_AFTER = 5  # seconds without an answer, after which it connects afresh


class Pulse:
    """Its methods belong to the event loop, unless they say otherwise."""

    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        self._settings, self._topic, self._group = settings, topics.workers, topics.group("workers")
        self.worker, self._host = uuid.uuid4().hex[:16], socket.gethostname()
        self.node = settings.node or self._host
        self.lags: dict[str, dict[int, int]] = {}  # by group and task. Replace it, and never change it
        self.disk: Disk | None = None
        self._roster = Roster(self.worker, settings.session_timeout)
        self._seats: dict[str, Seat] = {}
        self._listeners: dict[str, Callable[[], None]] = {}
        self._producer: Producer | None = None  # only while it can read
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._heard = asyncio.Event()
        self._is_beat_coming = False

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        await asyncio.to_thread(self._keep_in_touch, lambda: loop.call_soon_threadsafe(self._tell))

    def sit(self, group: str, seat: Seat, on_news: Callable[[], None]) -> None:
        """Tells the others soon. `on_news` is called whenever the group's view may have changed."""
        self._listeners[group] = on_news
        if seat != self._seats.get(group):
            self._seats = self._seats | {group: seat}
            self._beat_soon()

    def stand_up(self, group: str) -> None:
        if self._listeners.pop(group, None):
            self._seats = {other: seat for other, seat in self._seats.items() if other != group}
            self.lags = {other: lags for other, lags in self.lags.items() if other != group}
            self._beat_soon()

    def view(self, group: str) -> View | None:
        """None while its own beats do not come back, as what it knows may then be stale."""
        with self._lock:
            now = time.monotonic()
            return (
                self._roster.view(group, now) if self._producer is not None and self._roster.is_in_touch(now) else None
            )

    def is_alive(self, worker: str) -> bool:
        """Any thread may ask."""
        with self._lock:
            return self._roster.is_alive(worker)

    async def catch_up(self) -> None:
        """Returns when the others can know its seats, and its listeners have heard all that was said before that."""
        serial = self._roster.serial
        self._beat_soon()
        while True:
            await self._heard.wait()
            if self._roster.echoed > serial:
                return

    def sign_off(self) -> None:
        """Blocks for a moment. Without it the others would have to suspect this worker first."""
        self._ended.set()
        with self._lock:
            producer, self._producer = self._producer, None
        if producer is not None:
            self._send(producer, self.worker, None)
            producer.flush(1)

    def _tell(self) -> None:
        for on_news in list(self._listeners.values()):
            on_news()
        heard, self._heard = self._heard, asyncio.Event()
        heard.set()

    def _beat_soon(self) -> None:
        """Once for all that changes in one turn of the event loop."""

        def beat() -> None:
            self._is_beat_coming = False
            self._beat()

        if not self._is_beat_coming:
            self._is_beat_coming = True
            asyncio.get_running_loop().call_soon(beat)

    def _beat(self) -> None:
        with self._lock:
            if (producer := self._producer) is not None:
                beat = self._roster.beat(self._seats, time.monotonic())
                beat = replace(beat, host=self._host, written=wall(), lags=self.lags, disk=self.disk)
                self._send(producer, self.worker, msgspec.json.encode(beat))
                for worker in self._roster.take_forgotten():
                    self._send(producer, worker, None)

    def _send(self, producer: Producer, worker: str, value: bytes | None) -> None:
        with suppress(KafkaException, BufferError):  # it is noticed when the beat does not come back
            producer.produce(self._topic, value, worker.encode(), 0)
            producer.poll(0)

    # The thread

    def _keep_in_touch(self, tell: Callable[[], object]) -> None:
        options = {
            "isolation.level": "read_uncommitted",
            "fetch.wait.max.ms": int(SLOW * 1000) + 1000,  # a broker answers as soon as it has a record
        }
        while not self._ended.is_set():
            try:
                with closing(new_consumer(self._settings, self._group, options)) as consumer:
                    self._listen(consumer, tell)
            except KafkaException as error:
                log.debug("%s cannot be used: %s", self._topic, error)  # the outage or the topic is reported elsewhere
                self._ended.wait(1)

    def _listen(self, consumer: Consumer, tell: Callable[[], object]) -> None:
        """It beats only while it can read, or the others would leave tasks to a worker that does not hear of them."""
        options = {"acks": 1, "linger.ms": 0, "retry.backoff.ms": 10, "message.timeout.ms": DEAF_AFTER * 1000}
        producer = Producer(self._settings.for_librdkafka() | options | {"log.queue": True})
        for client in (consumer, producer):
            if error := client.list_topics(self._topic, DEAF_AFTER).topics[self._topic].error:
                raise KafkaException(error)
        consumer.assign([TopicPartition(self._topic, 0, OFFSET_BEGINNING)])
        self._read_past(consumer, producer)
        connected_at, self._producer = time.monotonic(), producer
        try:
            self._beat()
            while not self._ended.is_set() and not self._is_deaf(connected_at):
                with self._lock:
                    wait = self._roster.next_beat - time.monotonic()
                if wait <= 0:
                    self._beat()
                if records := _next_records(consumer, min(max(wait, 0), QUICK)):
                    self._hear(records)
                    tell()
        finally:
            self._producer = None

    def _is_deaf(self, connected_at: float) -> bool:
        with self._lock:
            now = time.monotonic()
            return min(self._roster.overdue(now), now - connected_at) > DEAF_AFTER

    def _read_past(self, consumer: Consumer, producer: Producer) -> None:
        """As far as the farewell of a worker that never was, which it writes to mark the present."""
        self._send(producer, mark := uuid.uuid4().hex, None)
        last: dict[bytes | None, Message] = {}
        while records := _next_records(consumer, DEAF_AFTER):
            last |= {record.key(): record for record in records}
            if mark.encode() in last:
                self._hear(list(last.values()))
                return
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    def _hear(self, records: list[Message]) -> None:
        with self._lock:
            now = time.monotonic()
            for record in records:
                self._roster.hear((record.key() or b"").decode(errors="replace"), beat_in(record.value()), now)


def _next_records(consumer: Consumer, patience: float) -> list[Message]:
    if (first := consumer.poll(patience)) is None:
        return []
    records = [first, *consumer.consume(10_000, 0)]
    for error in filter(None, map(Message.error, records)):
        raise KafkaException(error)
    return records
