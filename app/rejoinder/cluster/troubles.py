"""What is wrong, in words for an operator. Each trouble goes to the log, to a metric, and through Kafka to `status`.

They share `<name>.progress` with the tasks' reports, under keys that no role can have.
"""

import asyncio
import logging
import math
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from threading import Lock
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaException, Producer

from rejoinder.cluster.checkpoint import Record
from rejoinder.cluster.clock import wall
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.model.times import SECOND
from rejoinder_agents import metrics

log = logging.getLogger(__name__)
REPEAT = 5  # seconds after which a worker says again what is still wrong
_FORGOTTEN = 4 * REPEAT * SECOND  # a worker that has been silent for so long is gone
_PRESENT, _LOSS, _ENDED = b"!troubles/", b"!loss/", b"!ended"
_LONGEST_CAUSE = 1000


class Trouble(msgspec.Struct, frozen=True):
    kind: str  # docs/operations.md lists them
    subject: str  # a topic, sink, rule, task or version
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


class _Said(msgspec.Struct):
    time: int  # by the wall clock
    troubles: list[Trouble]


def loss_key(kind: str, subject: str) -> bytes:
    return _LOSS + f"{kind}/{subject}".encode(errors="replace")


def loss_record(progress: str, loss: Trouble) -> Record:
    """For the checkpoint that accepts the loss. It replaces the last one of its kind and subject."""
    brief = msgspec.structs.replace(loss, cause=loss.cause[:_LONGEST_CAUSE].encode(errors="replace").decode())
    return Record(progress, 0, loss_key(loss.kind, loss.subject), _encode([brief]))


def _encode(troubles: Iterable[Trouble]) -> bytes:
    return msgspec.json.encode(_Said(wall(), list(troubles)))


class Heard(NamedTuple):
    present: list[Trouble]
    losses: dict[Trouble, int]  # with the wall time of each
    last_words: dict[Trouble, int]  # of the last worker that ended with an error


def heard_in(rows: Mapping[bytes, bytes]) -> Heard:
    """`rows` are those of the progress topic."""
    heard = Heard([], {}, {})
    for key, value in sorted(rows.items()):
        with suppress(msgspec.DecodeError):
            said = msgspec.json.decode(value, type=_Said)
            if key.startswith(_LOSS):
                heard.losses.update(dict.fromkeys(said.troubles, said.time))
            elif key == _ENDED:
                heard.last_words.update(dict.fromkeys(said.troubles, said.time))
            elif wall() - said.time < _FORGOTTEN:
                heard.present.extend(said.troubles)
    return heard


class _Entry(NamedTuple):
    troubles: list[Trouble]
    until: float  # by the monotonic clock


class Troubles:
    """Those that one worker has now. Threads may share it."""

    def __init__(self, settings: KafkaSettings, progress: str) -> None:
        self._settings, self._topic = settings, progress
        self._key = _PRESENT + uuid.uuid4().hex.encode()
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
                await asyncio.to_thread(self._say, {self._key: _encode(present) if present else None})
            await asyncio.sleep(0.5)

    def sign_off(self, why: Trouble | None) -> None:
        """Blocks for a moment. `why` is the error that ends the worker."""
        rows: dict[bytes, bytes | None] = {self._key: None} if self._shown else {}
        if why:
            rows[_ENDED] = _encode([why])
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
