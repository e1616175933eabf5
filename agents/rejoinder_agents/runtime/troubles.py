"""The troubles that a worker has now: it logs them, exports them, and tells `status` through Kafka."""

import asyncio
import logging
import math
import time
from collections.abc import Iterable, Mapping
from threading import Lock
from typing import NamedTuple

from confluent_kafka import KafkaException, Producer

from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.troubles import ENDED, REPEAT, Trouble, encode, present_key
from rejoinder_agents import metrics

log = logging.getLogger(__name__)


class _Entry(NamedTuple):
    troubles: list[Trouble]
    until: float  # by the monotonic clock


class Troubles:
    """Those that one worker has now. Threads may share it."""

    def __init__(self, settings: KafkaSettings, progress: str) -> None:
        self._settings, self._topic = settings, progress
        self._key = present_key()
        self._entries: dict[str, _Entry] = {}
        self._shown: dict[tuple[str, str], Trouble] = {}  # by kind and subject
        self._producer: Producer | None = None
        self._lock = Lock()

    def set(self, reporter: str, troubles: Iterable[Trouble], lasts: float = math.inf) -> None:
        """Replaces what this reporter said before. They end by themselves after `lasts` seconds."""
        with self._lock:
            self._entries[reporter] = _Entry(list(troubles), time.monotonic() + lasts)
        self._show()

    def shorten(self, reporter: str, lasts: float) -> None:
        if entry := self._entries.get(reporter):
            self.set(reporter, entry.troubles, min(lasts, entry.until - time.monotonic()))

    def clear(self, reporter: str) -> None:
        self.shorten(reporter, 0)

    def _show(self) -> list[Trouble]:
        with self._lock:
            self._entries = {name: entry for name, entry in self._entries.items() if entry.until > time.monotonic()}
            present = {(t.kind, t.subject): t for entry in self._entries.values() for t in entry.troubles}
            for labels, trouble in present.items():
                if labels not in self._shown:
                    metrics.TROUBLE.labels(*labels).set(1)
                if trouble != self._shown.get(labels):
                    log.error("%s", trouble)
            for labels in self._shown.keys() - present.keys():
                metrics.TROUBLE.remove(*labels)
                log.info("the trouble with the %s %s is over", *labels)
            self._shown = present
            return list(present.values())

    async def run(self) -> None:
        said: list[Trouble] = []
        said_at = 0.0
        while True:
            present = self._show()
            if present != said or (present and time.monotonic() - said_at > REPEAT):
                said, said_at = present, time.monotonic()
                await asyncio.to_thread(self._say, {self._key: encode(present) if present else None})
            await asyncio.sleep(0.5)

    def sign_off(self, why: Trouble | None) -> None:
        """Blocks for a moment. `why` is the error that ends the worker."""
        rows: dict[bytes, bytes | None] = {self._key: None} if self._shown else {}
        if why:
            rows[ENDED] = encode([why])
        if rows:
            self._say(rows)

    def _say(self, rows: Mapping[bytes, bytes | None]) -> None:
        """If Kafka does not take them, the log and the metrics still tell."""
        if self._producer is None:
            options = {"linger.ms": 0, "message.timeout.ms": REPEAT * 1000}
            self._producer = Producer(self._settings.for_librdkafka() | options)
        try:
            self._producer.list_topics(self._topic, 1)
            for key, value in rows.items():
                self._producer.produce(self._topic, value, key, 0)
            self._producer.flush(1)
        except KafkaException:
            self._producer = None
