"""Replays the source topics for a version, follows the service to that version's instant, and hands out the state."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from msgspec.structs import replace

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.past import PastRecords
from rejoinder.cluster.probe import BEGINNING, Partition, Probe
from rejoinder.cluster.versions.store import Versions
from rejoinder.cluster.versions.warmth import Warmth
from rejoinder.compiler.warming import Rehearsal
from rejoinder.inquiry.topics import TopicRecording
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.task import Mail
from rejoinder.local.rolling_replay import MARGINS, Place, RollingReplay, needed_from
from rejoinder.model.times import MILLISECOND
from rejoinder_agents.warming.order import Order
from rejoinder_agents.warming.trail import Reached, Trail

FEW_RECORDS, SHORT_ROUND = 5_000, 1.0  # in a round, or its seconds: either says that the replay has caught up
BETWEEN_ROUNDS = 0.1  # seconds
TELL_EVERY = (1, 10)  # seconds, at first and at most; the records stay for good
_PASSES = 3  # over each record: to copy it, to find what was late, and to play it
_IN_FLIGHT = 32  # pieces of shares


class _Extent(NamedTuple):
    """Of the records that a first round reads."""

    offsets: dict[Place, range]
    has_older: bool  # whether the topics hold any that it leaves out
    cut: list[Place]  # the partitions whose oldest records it would have read, had they been there


class Warmer:
    def __init__(self, order: Order) -> None:
        self._order, self._number = order, order.version
        self._versions = versions = Versions(order.settings, order.own())
        version = versions.version(self._number)
        self._new, self._topics = versions.compiled(self._number), versions.topics(self._number)
        self._rehearsal = Rehearsal(versions.compiled(version.follows), self._new, version.warm)
        self._group = self._topics.group("warming")
        self._probe = Probe(order.settings, self._group)
        self._trail = Trail(order.settings, self._group, self._topics, order.partitions)
        self._warmth = Warmth(self._number, "replaying")
        self._passed: Callable[[], int] = lambda: 0  # records of the present round, in all passes
        self._played: dict[Place, int] = {}  # the next offsets

    def run(self) -> None:
        threading.Thread(target=self._tell_progress, daemon=True).start()
        replay, reached = self._replay_history()
        while reached.time != self._versions.topic.ledger.instant(self._number):
            began, reached = time.monotonic(), self._reached()
            offsets = self._unplayed(reached)
            self._play(replay, self._copy(offsets, reached.time))
            is_near = sum(map(len, offsets.values())) <= FEW_RECORDS or time.monotonic() - began <= SHORT_ROUND
            if is_near and self._warmth.step == "replaying":
                self._warmth = replace(self._warmth, step="caught up")
                self._versions.topic.write(self._warmth)
            time.sleep(BETWEEN_ROUNDS if is_near else 0)
        self._send(replay.shares(self._number, uuid.uuid4().hex))
        self._versions.topic.write(replace(self._warmth, step="delivered"))

    def _reached(self) -> Reached:
        """Sense can pass the instant only once that is stored, so the ledger is read second."""
        until, sources = self._trail.reached()
        instant = self._versions.topic.catch_up().instant(self._number)
        sources = {place: part for place, part in sources.items() if place[0] in self._rehearsal.sources}
        return Reached(until if instant is None else min(until, instant), sources)

    def _replay_history(self) -> tuple[RollingReplay, Reached]:
        """It begins again further back, for as long as older events could matter and are there."""
        reached = self._reached()
        starts = dict.fromkeys(needed_from(self._rehearsal, reached.time, margin) for margin in MARGINS)
        for since, margin in zip(starts, MARGINS, strict=False):
            extent = self._extent(reached, since)
            self._warmth = Warmth(self._number, "replaying", since if extent.has_older else DAWN)
            recording = self._copy(extent.offsets, reached.time)
            cut_at = max((self._first_time(recording, reached, place) for place in extent.cut), default=DAWN)
            begins = max(cut_at, self._warmth.since)
            replay = RollingReplay(self._rehearsal, self._order.partitions, reached.time, margin, begins)
            self._play(replay, recording)
            if replay.is_sure or not extent.has_older:
                break
        self._warmth = replace(self._warmth, begins=None if replay.is_sure else begins)
        return replay, reached

    def _extent(self, reached: Reached, since: int) -> _Extent:
        """Kafka finds records by their timestamps, which an event's time can be ahead of."""
        begun, offsets, has_older, cut = self._trail.decisions().starts, {}, False, []
        for name in {name for name, _ in reached.sources}:
            source = self._new.program.sources[name]
            partitions = {place: self._partition(place) for place in reached.sources if place[0] == name}
            oldest = self._probe.offsets([*partitions.values()], BEGINNING)
            stamp = 0 if source.table else (since - source.max_ahead) // MILLISECOND
            found = self._probe.offsets_since(partitions.values(), stamp) if stamp > 0 else oldest
            for place, partition in partitions.items():
                first, end = max(oldest[partition], begun.get(place, 0)), reached.sources[place].position
                start = max(first, min(found[partition], end))
                offsets[place], has_older = range(start, end), has_older or start > first
                if start == oldest[partition] > begun.get(place, 0) and not source.table:
                    cut.append(place)
        return _Extent(offsets, has_older, cut)

    def _first_time(self, recording: TopicRecording, reached: Reached, place: Place) -> int:
        """From when on a partition that has lost records is whole."""
        return min(recording.first_time(self._new, place), reached.sources[place].newest + 1, reached.time)

    def _partition(self, place: Place) -> Partition:
        return self._topics.sources[place[0]], place[1]

    def _unplayed(self, reached: Reached) -> dict[Place, range]:
        offsets = {place: range(self._played.get(place, 0), part.position) for place, part in reached.sources.items()}
        for place in (place for place, unplayed in offsets.items() if unplayed.stop < unplayed.start):
            raise CannotRun(f"the topic {self._partition(place)[0]} was made again during the replay")
        return offsets

    def _copy(self, offsets: dict[Place, range], until: int) -> TopicRecording:
        wanted: dict[Partition, range] = {}
        for place, own in ((place, own) for place, own in offsets.items() if own):
            other = wanted.get(self._partition(place), own)  # two sources can have one topic
            wanted[self._partition(place)] = range(min(own.start, other.start), max(own.stop, other.stop))
        before, copied = _PASSES * self._warmth.records, [0]
        self._passed = lambda: before + copied[0]
        self._warmth = replace(self._warmth, records=self._warmth.records + sum(map(len, offsets.values())))
        topics = dict.fromkeys(topic for topic, _ in wanted)
        records = PastRecords(
            self._order.settings, self._group, topics, lambda n: copied.__setitem__(0, n), only=wanted
        )
        self._passed = lambda: before + records.count + records.passed
        return TopicRecording(records, self._trail.decisions(), until, [], offsets=offsets)

    def _play(self, replay: RollingReplay, recording: TopicRecording) -> None:
        assert recording.offsets is not None
        replay.begin_round(recording.offsets, recording.now)
        places = [(source.name, number) for source, number in recording.places(self._new)]
        for stretch in recording.play(self._new)[1]:
            replay.feed(places[stretch.input], stretch.offsets, stretch.events, stretch.floor)
        replay.end_round()
        self._played = {place: max(offsets.start, offsets.stop) for place, offsets in recording.offsets.items()}

    def _tell_progress(self) -> None:
        began, told = time.monotonic(), self._warmth
        while (warmth := self._warmth).step == "replaying":
            if (warmth := replace(warmth, done=self._passed() // _PASSES)) != told:
                with suppress(KafkaException):
                    self._versions.topic.write(told := warmth)
            time.sleep(min(TELL_EVERY[0] + (time.monotonic() - began) / 20, TELL_EVERY[1]))

    def _send(self, mail: Iterable[Mail]) -> None:
        failures: list[KafkaError] = []

        def report(error: KafkaError | None, _: Message) -> None:
            failures.extend([error] if error else [])

        options = {"acks": "all", "compression.type": "lz4", "message.timeout.ms": 60_000}
        producer = Producer(self._order.settings.for_librdkafka() | options)
        for service, partition, record in mail:
            producer.produce(self._topics.inbox(service), record, partition=partition, on_delivery=report)
            while len(producer) > _IN_FLIGHT:
                producer.poll(0.1)
        producer.flush()
        if failures:
            raise KafkaException(failures[0])
