"""Finds the other applications that write to this one's sources, and follows how far their time trails.

Their timers' responses are dated by that time, so even the first of them is on time here. It is only advice: without
the right to read their progress, a source learns the same from its first late event.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from confluent_kafka import OFFSET_END, KafkaException, TopicPartition

from rejoinder.cluster.probe import describe, new_consumer
from rejoinder.cluster.progress import Report, key_of, reports_in
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.sense.lateness import allowance_for
from rejoinder.model.times import SECOND

log = logging.getLogger(__name__)
_SUFFIX = ".progress"
_ON_THE_WAY = SECOND  # for a response to be committed and read
# Seconds.
_LISTEN_EVERY, _LIST_AT_FIRST, _LIST_EVERY, _AT_FIRST, _ASK_AGAIN = 0.5, 2, 30, 60, 300


class Writer(NamedTuple):
    name: str
    time: int  # all its responses before this are written

    def lateness(self, now: int) -> int:
        return allowance_for(now - self.time) + _ON_THE_WAY


@dataclass
class _Application:
    times: dict[bytes, int] = field(default_factory=dict)  # of its services' tasks
    about: Report | None = None  # that of its first task of sense


class Upstream:
    """`topics` gives those of the sources whose lateness is learned."""

    def __init__(self, settings: KafkaSettings, own: Topics, topics: Callable[[], set[str]]) -> None:
        self._name, self._topics = own.name, topics
        options = {"isolation.level": "read_uncommitted", "fetch.min.bytes": 2**16, "fetch.wait.max.ms": 500}
        self._new_consumer = partial(new_consumer, settings, own.group(SENSE), options)
        self._followed: dict[str, _Application] = {}
        self._left_at: dict[str, float] = {}  # those that write to none of the topics, or may not be read
        self.writers: dict[str, Writer] = {}  # by topic, the one that trails most
        self.names: list[str] = []  # of all whose responses reach this application, directly or through others

    async def run(self) -> None:
        while not self._topics():
            await asyncio.sleep(_LIST_AT_FIRST)
        self._consumer, self._followed = self._new_consumer(), {}
        began, listed, topics = time.monotonic(), 0.0, set[str]()
        while True:
            now = time.monotonic()
            if added := self._topics() - topics:  # none is dropped, since tasks come and go
                topics, self._left_at, listed = topics | added, {}, 0.0
            try:
                if now - listed > (_LIST_AT_FIRST if now - began < _AT_FIRST else _LIST_EVERY):
                    listed = now
                    self._follow(set((await asyncio.to_thread(self._consumer.list_topics, None, 5)).topics))
                self._listen(topics)
            except KafkaException as error:
                log.debug("cannot look for applications that write to the sources: %s", describe(error))
            await asyncio.sleep(_LISTEN_EVERY)

    def _follow(self, topics: set[str]) -> None:
        names = {topic.removesuffix(_SUFFIX) for topic in topics if topic.endswith(_SUFFIX)} - {self._name}
        for name in self._followed.keys() - names:
            self._leave(name)
        self._left_at = {name: at for name, at in self._left_at.items() if time.monotonic() - at < _ASK_AGAIN}
        for name in names - self._followed.keys() - self._left_at.keys():
            self._consumer.incremental_assign([TopicPartition(name + _SUFFIX, 0, OFFSET_END)])
            self._followed[name] = _Application()

    def _leave(self, name: str) -> None:
        self._consumer.incremental_unassign([TopicPartition(name + _SUFFIX, 0)])
        del self._followed[name]
        self._left_at[name] = time.monotonic()

    def _listen(self, topics: set[str]) -> None:
        rows: dict[str, dict[bytes, bytes]] = {}
        for message in self._consumer.consume(100_000, 0):
            name = (message.topic() or "").removesuffix(_SUFFIX)
            if not message.error():
                rows.setdefault(name, {})[message.key() or b""] = message.value() or b""
            elif name in self._followed:
                self._leave(name)
        for name in rows.keys() & self._followed.keys():
            other, reports = self._followed[name], reports_in(rows[name])
            other.about = reports.get(key_of(SENSE, 0), other.about)
            other.times |= {key: r.watermark for key, r in reports.items() if not key.startswith(f"{SENSE}/".encode())}
            other.times = {key: time for key, time in other.times.items() if rows[name].get(key) != b""}  # a rescale
            if topics.isdisjoint(other.about.sinks) if other.about else not (reports or other.times):
                self._leave(name)
        self._conclude()

    def _conclude(self) -> None:
        writers: dict[str, Writer] = {}
        names: set[str] = set()
        for name, other in self._followed.items():
            if not other.about:
                continue
            names |= {name, *other.about.upstream}
            services = {service.encode() for service in other.about.services}
            times = [time for key, time in other.times.items() if key.rpartition(b"/")[0] in services]
            if times and self._name not in other.about.upstream:  # in a circle, each would wait for the other
                for topic in other.about.sinks:
                    if topic not in writers or min(times) < writers[topic].time:
                        writers[topic] = Writer(name, min(times))
        self.writers, self.names = writers, sorted(names)
