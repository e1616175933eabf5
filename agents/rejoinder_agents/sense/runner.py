"""Drives one task of sense: feeds it the records of its source partitions, and tells it when they are quiet."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import Protocol

from confluent_kafka import KafkaException, Message

from rejoinder.cluster import dead_letters, progress
from rejoinder.cluster.catalogue import READ, TopicFacts
from rejoinder.cluster.clock import next_beat, wall
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.past import PastRecords
from rejoinder.cluster.probe import Partition, Probe
from rejoinder.cluster.reader import Cursor, Fetched
from rejoinder.cluster.versions.ledger import Proposal
from rejoinder.formats.messages import Unavailable
from rejoinder.formats.records import RecordDecoder
from rejoinder.formats.time_context import Tie, Trail
from rejoinder.formats.versions import decode_for_each
from rejoinder.kernel import counts
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.sense.stalls import AFTER_OUTAGE
from rejoinder.kernel.sense.task import Reading, SenseTask
from rejoinder.model.channels import Source
from rejoinder.model.times import SECOND, format_time
from rejoinder.model.types import Event
from rejoinder_agents import metrics
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.identity import Identity
from rejoinder_agents.runtime.notices import Notices
from rejoinder_agents.runtime.outputs import Outputs
from rejoinder_agents.runtime.readers import Readers
from rejoinder_agents.runtime.runner import BEHIND, BUSY, UNAWAITED, Runner
from rejoinder_agents.sense import losses, table_sources
from rejoinder_agents.sense.source_topics import SourceTopics, start_of
from rejoinder_agents.sense.survey import Survey
from rejoinder_agents.sense.table_sources import Scan, TableSources
from rejoinder_agents.sense.timing import Round, Timing, awaits_events
from rejoinder_agents.sense.upstream import Upstream

log = logging.getLogger(__name__)
AFTER_RETURN = 5 * SECOND  # for which no partition follows the wall clock, when a source's topic has come back
WAITING = 5  # seconds between checkpoints while time stands still, so that the reports say why
STALL = SECOND  # a broker that kept us waiting longer did the same to producers, who get as long again to catch up
MOST_BYTES = 4 * 2**20  # of source records in one checkpoint
RECORD_COST = 50  # bytes that a record counts for beside its value


class Sensing(Protocol):
    """What a runner asks of its role."""

    deployment: Deployment
    group: str
    notices: Notices
    progress: progress.ProgressFollower
    readers: Readers
    upstream: Upstream

    @property
    def behind(self) -> bool: ...
    def decoders(self, source: str, versions: Sequence[int]) -> dict[int, RecordDecoder]: ...
    def tombstone_retention(self, topic: str) -> int: ...


class SenseRunner(Runner[SenseTask]):
    def __init__(self, role: Sensing, task: SenseTask, outputs: Outputs, probe: Probe, identity: Identity) -> None:
        super().__init__(role.deployment, task, outputs, role.notices, identity)
        self._role, self._versions = role, role.deployment.versions
        self.active = DAWN  # when it last read a record
        self._surveyed = wall()
        self._unsaved = 0  # bytes read since the last checkpoint
        self._saved_watermark = DAWN
        self._sources = SourceTopics()
        self._prompted: set[Cursor] = set()
        self._adopt(task)
        found = self.deployment.watch.look(set(self.topics.values()))
        for source, declared in task.source_settings.items():
            self._meet(declared, facts := found[self.topics[source]])
            is_begun = source in task.saved.begun
            for number in self._sources.new_partitions(source, facts):
                self._add(source, number, 0 if is_begun else start_of(declared, (self.topics[source], number), probe))
        if task.is_stopped:
            self.cursors = []
        elif task.proposal is not None or self._versions.upcoming(task.program.version):
            self._propose()  # before it reads, so that a first start runs the latest version from the beginning

    def _adopt(self, task: SenseTask) -> None:
        versions = (self._versions.topics(each.program.version) for each in (*task.former, task))
        self.task, self.topics = task, {name: topic for topics in versions for name, topic in topics.sources.items()}
        self._sources.adopt(task, self.topics)
        self._tables = TableSources(task)
        self._timing = Timing(task, self.topics, self._role.progress, self._role.upstream)
        self.cursors = [self._cursor(*place, part.position) for place, part in task.sources.items()]
        for source in self.topics:
            for counter in (metrics.EVENTS, metrics.LATE, metrics.LOST):
                counter.labels(source)

    def _cursor(self, source: str, number: int, position: int) -> Cursor:
        topic_id = self._sources.id_of(source)
        return Cursor(self.task.partition, self.topics[source], number, position, source, topic_id)

    def _renew(self, cursor: Cursor, position: int) -> Cursor:
        """Batches on their way here are dropped, and an empty one comes first."""
        renewed = self.cursors[self.cursors.index(cursor)] = self._cursor(cursor.source, cursor.partition, position)
        return renewed

    @property
    def readable(self) -> list[Cursor]:
        waiting = {place for place, part in self.task.sources.items() if awaits_events(part)}
        cursors = (cursor for cursor in self.cursors if (cursor.source, cursor.partition) not in waiting)
        return [cursor for cursor in cursors if self._sources.can_read(cursor.source)]

    # Topics

    def _meet(self, declared: Source, facts: TopicFacts) -> None:
        """At a restore. It blocks."""
        source = declared.name
        if not facts.allows(READ):
            self._sources.unreadable.add(source)
            return
        if self._sources.is_recreated(source, facts):
            if declared.table:
                try:
                    self._delete_missing(source, self._scan(source, {}))
                except Unavailable as error:
                    self.report_registry(error, self.topics[source])
                    self._sources.unreadable.add(source)
                    return
            self._forget(source)
            self.losses.append(losses.recreated(self.topics[source]))
        self._identify(source, facts)

    def _identify(self, source: str, facts: TopicFacts) -> None:
        if self._sources.identify(source, facts):
            for cursor in (cursor for cursor in self.cursors if cursor.source == source):
                cursor.topic_id = facts.id

    def _forget(self, source: str) -> None:
        self.task.forget(source)
        self.task.hold(wall() + AFTER_RETURN)
        self._tables.forget(source)
        self._sources.forget(source)
        self.cursors = [cursor for cursor in self.cursors if cursor.source != source]

    def take_topic_ids(self) -> dict[str, str]:
        return self._sources.take_ids_read()

    def _add(self, source: str, number: int, position: int) -> None:
        self.task.add_partition(source, number, position)
        self._tables.begin((source, number), wall())
        self.cursors.append(self._cursor(source, number, position))

    # Versions

    def _propose(self) -> int:
        self.cursors = []  # so that batches on their way here are dropped
        return self.task.propose()

    async def change_over(self) -> None:
        task, versions, version = self.task, self._versions, self.task.program.version
        await versions.until(lambda: task.proposal is not None or versions.upcoming(version))
        earliest = self._propose()
        await self.saved()
        await versions.agree(version, lambda number: Proposal(number, task.partition, task.partitions, earliest))
        program = await versions.successor(version)
        added = [source for name, source in program.sources.items() if name not in task.source_settings]
        topics = versions.topics(program.version).sources
        found, starts = dict[str, TopicFacts](), list[tuple[str, int, int]]()
        if added:
            async with self._role.readers.borrow() as reader:
                found, starts = await asyncio.to_thread(self._starts, added, topics, reader.probe)
        for source in added:
            self._tables.forget(source.name)
            self._sources.forget(source.name)
        self._timing.close()
        self._adopt(task.succeeded_by(program))
        for source in added:
            self._meet(source, found[topics[source.name]])
        for start in starts:
            self._add(*start)
        self._unsaved += 1  # asks for a checkpoint
        self.reconsider()

    async def drain(self) -> None:
        self.cursors = []
        self.task.stop()

    def _starts(
        self, sources: list[Source], topics: Mapping[str, str], probe: Probe
    ) -> tuple[dict[str, TopicFacts], list[tuple[str, int, int]]]:
        found = self.deployment.watch.look({topics[source.name] for source in sources})
        self._sources.unreadable -= {source.name for source in sources}
        return found, [
            (source.name, number, start_of(source, (topics[source.name], number), probe))
            for source in sources
            if found[topics[source.name]].allows(READ)
            for number in self._sources.new_partitions(source.name, found[topics[source.name]])
        ]

    # Records

    async def take(self, batch: Fetched) -> None:
        cursor = batch.cursor
        if not self._takes(batch):
            return
        try:
            if self.task.source_settings[cursor.source].table:
                await self._check_table(batch)
            if not self.closed and self._takes(batch):
                self._take(batch)
        except Unavailable as error:
            self.report_registry(error, cursor.topic)
            self._sources.rest(cursor.source)
            if self._takes(batch):
                self._renew(cursor, batch.follows)

    def _takes(self, batch: Fetched) -> bool:
        """A deploy may have stopped its cursor, or removed its source."""
        return batch.cursor in self.cursors and (batch.cursor.source, batch.cursor.partition) in self.task.sources

    def _take(self, batch: Fetched) -> None:
        """If it raises Unavailable, it has done nothing."""
        source, number, task = batch.cursor.source, batch.cursor.partition, self.task
        if batch.position != batch.follows:
            self._sources.note_read(batch.cursor.topic)
        if batch.jumped:
            self._report_jump(batch)
        if not batch.messages:
            task.feed(source, number, (), (), batch.position, wall(), end=batch.end)
            self._unsaved += batch.position != batch.follows
            return
        late = task.counts[counts.LATE]
        size = self._feed(batch) + RECORD_COST * len(batch.messages)
        self._sources.decoded(source)
        if late := task.counts[counts.LATE] - late:
            self._report_late(batch, late)
        was_idle = not self._unsaved
        self._unsaved += size
        if was_idle or self.full:
            self.reconsider()

    def _feed(self, batch: Fetched) -> int:
        """Returns the bytes of the records. If it raises Unavailable, it has done nothing."""
        source, number, task = batch.cursor.source, batch.cursor.partition, self.task
        decoders = self._role.decoders(source, versions := task.versions(source, number))
        part = task.sources[source, number]
        for decoder in decoders.values():
            decoder.trails[number] = Trail(Tie(*tie) for tie in part.trail)
        if versions[1:] or not decoders:
            size = self._feed_versions(batch, decoders)
        else:
            size = self._feed_newest(batch, decoders[versions[0]])
        if decoders:
            part.trail = decoders[max(decoders)].trails[number]
        return size

    def _feed_newest(self, batch: Fetched, decoder: RecordDecoder) -> int:
        source, number, task = batch.cursor.source, batch.cursor.partition, self.task
        decoded = decoder.decode(number, batch.messages, task.sources[source, number].load)
        offsets, events, self.active = decoded.offsets, decoded.events, wall()
        refused = task.feed(source, number, offsets, events, batch.position, self.active, decoded.size, batch.end)
        if task.source_settings[source].table:
            self._tables.note((source, number), _without(refused, offsets, events))
        if refused or decoded.rejected:
            reasons: dict[int | None, str] = {message.offset(): reason for message, reason in decoded.rejected}
            self._reject(source, batch.messages, reasons | dict(refused))
        metrics.EVENTS.labels(source).inc(len(decoded.events))
        metrics.SKIPPED.labels(source).inc(decoded.skipped)
        return decoded.size

    def _feed_versions(self, batch: Fetched, decoders: Mapping[int, RecordDecoder]) -> int:
        source, number, task = batch.cursor.source, batch.cursor.partition, self.task
        offsets, readings = decode_for_each(decoders, number, batch.messages, task.sources[source, number].load)
        self.active, size, before = wall(), sum(map(len, batch.messages)), task.counts[counts.EVENTS]
        refused = task.feed_versions(source, number, offsets, readings, batch.position, self.active, size, batch.end)
        if task.source_settings[source].table and readings:
            self._tables.note((source, number), _without(refused, offsets, readings[max(readings)]))
        self._reject(source, batch.messages, dict(refused))
        metrics.EVENTS.labels(source).inc(events := task.counts[counts.EVENTS] - before)
        metrics.SKIPPED.labels(source).inc(max(0, len(offsets) - events - len(refused)))
        return size

    def _reject(self, source: str, messages: list[Message], reasons: dict[int | None, str]) -> None:
        self.letters += [
            dead_letters.of_record(source, m, reasons[m.offset()]) for m in messages if m.offset() in reasons
        ]

    def _report_late(self, batch: Fetched, count: int) -> None:
        cursor = batch.cursor
        part = self.task.sources[cursor.source, cursor.partition]
        metrics.LATE.labels(cursor.source).inc(count)
        fate = "handled at that time" if part.source.late == "process" else "dead letters"
        where = f"{cursor.topic}[{cursor.partition}] has reached {format_time(part.time)}"
        self.notices.add("late event", count, f"{where} at offset {batch.position}, and older events are {fate}")

    def _report_jump(self, batch: Fetched) -> None:
        metrics.LOST.labels(batch.cursor.source).inc(max(0, batch.position - batch.follows))
        loss, letter = losses.jump(batch)
        self.losses.append(loss)
        self.letters.append(letter)

    # Tables

    async def _check_table(self, batch: Fetched) -> None:
        source, topic = batch.cursor.source, batch.cursor.topic
        if not self._tables.needs_scan(batch, self._role.tombstone_retention(topic), wall()):
            return
        log.info("%s may have lost tombstones that were not read, so it is read again whole", topic)
        positions = {number: part.position for (name, number), part in self.task.sources.items() if name == source}
        found = await asyncio.to_thread(self._scan, source, positions)
        self._prompted.discard(batch.cursor)
        if not self.closed and self._takes(batch):
            self._sources.note_read(topic)
            self._delete_missing(source, found)

    def _scan(self, source: str, positions: dict[int, int]) -> Scan:
        topic, declared = self.topics[source], self.task.source_settings[source]
        version = max(each.program.version for each in (*self.task.former, self.task) if source in each.program.sources)
        try:
            records = PastRecords(self.deployment.settings, self._role.group, {topic: None})
        except (CannotRun, KafkaException) as error:
            raise Unavailable(f"it cannot be read again whole: {error}") from None
        decoder = RecordDecoder(declared, self._versions.compiled(version).application)
        return table_sources.scan(records, topic, decoder, positions)

    def _delete_missing(self, source: str, found: Scan) -> None:
        task, deletions = self.task, self._tables.deletions(source, found)
        for number, events in deletions.items():
            position = task.sources[source, number].position
            readings = dict.fromkeys(task.versions(source, number), events)
            task.feed_versions(source, number, [position] * len(events), readings, position, wall())
        self._unsaved += 1
        if count := sum(map(len, deletions.values())):
            self.losses.append(losses.unseen_deletions(self.topics[source], count))

    # Time

    def learn(self, survey: Survey, others: Round, hold_until: int) -> None:
        task = self.task
        if task.stands_still:
            return
        self.cursors = [cursor for cursor in self.cursors if (cursor.source, cursor.partition) in task.sources]
        for source in task.source_settings:
            if facts := survey.topics.get(self.topics[source]):
                self._learn_topic(source, facts)
        for source in self._sources.abandon_removed():
            self.losses.append(losses.abandoned(source, self.topics[source]))
            self._unsaved += 1
        task.hold(hold_until)
        if (took := survey.answered - survey.asked) > STALL:
            task.hold(survey.answered + min(took, AFTER_OUTAGE))
        self._timing.listen(others)
        for cursor in [cursor for cursor in self.cursors if cursor.source not in self._sources.unreadable]:
            if (end := survey.ends.get((cursor.topic, cursor.partition))) is not None:
                self._learn_end(cursor, end, survey)
        if all(self.topics[source] in survey.topics for source in task.source_settings):
            self._surveyed = max(self._surveyed, survey.asked)
        self._tick()
        self.reconsider()

    def _learn_topic(self, source: str, facts: TopicFacts) -> None:
        if not facts.allows(READ):
            self._sources.unreadable.add(source)
        elif self._sources.is_recreated(source, facts):
            self._sources.unreadable.add(source)
            if source in self.task.program.sources:
                self.start_again(f"{self.topics[source]} was deleted and made again")
        else:
            if source in self._sources.unreadable:
                self._sources.unreadable.remove(source)
                self.task.hold(wall() + AFTER_RETURN)
            self._identify(source, facts)
            for number in self._sources.new_partitions(source, facts):
                log.info("%s has gained partition %d", self.topics[source], number)
                self._add(source, number, 0)

    def _learn_end(self, cursor: Cursor, end: int, survey: Survey) -> None:
        place = cursor.source, cursor.partition
        part = self.task.sources[place]
        metrics.LAG.labels(*place).set(max(0, end - part.position))
        if part.source.table and part.position >= end:
            retention = self._role.tombstone_retention(cursor.topic)
            if not self._tables.reached_end(place, retention, survey.asked):
                self._prompt(cursor)
                return
        if (asked := survey.files.get(place, survey.asked)) is not None:
            self._timing.saw_end(place, end, asked)

    def _prompt(self, cursor: Cursor) -> None:
        """Has an empty batch come for a cursor, unless one is on its way."""
        if cursor not in self._prompted:
            self._prompted = {*self._prompted.intersection(self.cursors), self._renew(cursor, cursor.taken)}

    def _tick(self) -> None:
        if not self._sources.holds_time:
            # A task with no partition follows the clock only as far as it knows that none has appeared.
            self.task.tick(wall() if self.task.sources else self._surveyed)

    @property
    def full(self) -> bool:
        return self._unsaved > MOST_BYTES * self.deployment.allowance.share

    def due(self) -> float:
        if self._unsaved or self.task.has_output:
            return next_beat(self.last_checkpoint + 0.002, BEHIND if self._role.behind else BUSY)
        if self.task.watermark == self._saved_watermark:
            return next_beat(self.last_checkpoint + 0.002, WAITING)
        if self.task.context.outboxes:
            return self.last_checkpoint + BUSY / 2  # surveys set the pace
        return next_beat(self.last_checkpoint + 0.002, UNAWAITED)

    def before_checkpoint(self) -> progress.Report:
        self._tick()
        self._unsaved, self._saved_watermark = 0, self.task.watermark
        return self._timing.report(self.active, self._versions.topics(self.task.program.version).sinks.values())

    def positions(self) -> dict[Partition, int]:
        return {(self.topics[source], number): part.position for (source, number), part in self.task.sources.items()}

    def close(self) -> None:
        super().close()
        self._timing.close()
        for name in self.task.sources:
            metrics.LAG.remove(*name)


def _without(refused: list[tuple[int, str]], offsets: Sequence[int], readings: Sequence[Reading]) -> list[Event]:
    dead = dict(refused)
    taken = (reading for offset, reading in zip(offsets, readings, strict=True) if offset not in dead)
    return [reading for reading in taken if reading and not isinstance(reading, str)]
