"""The sense role: reads the source topics, and tells its tasks when a partition is quiet."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import KafkaException, Message

from rejoinder.engine import counts
from rejoinder.engine.order import DAWN
from rejoinder.engine.program import SENSE
from rejoinder.engine.sense import SenseTask, task_of
from rejoinder.engine.store import Store
from rejoinder.formats.eras import decode_for_each
from rejoinder.formats.records import RecordDecoder, Unavailable
from rejoinder.model.channels import Source
from rejoinder.model.times import MILLISECOND, SECOND, format_time
from rejoinder_agents import follow, metrics
from rejoinder_agents.runtime import dead_letters, progress
from rejoinder_agents.runtime.clock import next_beat, wall
from rejoinder_agents.runtime.dead_letters import DeadLetter
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.outputs import Outputs
from rejoinder_agents.runtime.probe import BEGINNING, END, Partition, Probe, describe
from rejoinder_agents.runtime.reader import Batch, Cursor, Reader
from rejoinder_agents.runtime.role import Role
from rejoinder_agents.runtime.runner import BEHIND, BUSY, UNAWAITED, Runner
from rejoinder_agents.versions.ledger import Proposal

log = logging.getLogger(__name__)
QUIET = 0.4  # seconds between checkpoints while no source has had a record for STILL_ACTIVE
STILL_ACTIVE = 3 * SECOND
AFTER_OUTAGE = 30 * SECOND  # for which no partition follows the wall clock: producers are retrying too
STALL = SECOND  # a broker that kept us waiting longer did the same to producers, who get as long again to catch up
MOST_BYTES = 4 * 2**20  # of source records in one checkpoint
RECORD_COST = 50  # bytes that a record counts for beside its value


class Survey(NamedTuple):
    """What the cluster said of the source topics, in answer to questions sent after `asked`."""

    asked: int
    partitions: dict[str, int]  # by topic
    ends: dict[Partition, int]
    answered: int
    files: dict[tuple[str, int], int | None]  # for followed files: `Follower.read_until`, as it was before `asked`


class SenseRunner(Runner[SenseTask]):
    def __init__(self, role: "SenseRole", task: SenseTask, outputs: Outputs, probe: Probe) -> None:
        super().__init__(role.deployment, task, outputs, role.notices)
        self._role, self._versions = role, role.deployment.versions
        self.active = DAWN  # when it last read a record
        self._surveyed = wall()
        self._unsaved = 0  # bytes read since the last checkpoint
        self._saved_watermark = DAWN
        self._adopt(task)
        for source, number in self._new_partitions({topic: probe.partitions(topic) for topic in self.topics.values()}):
            place, begun = (self.topics[source], number), source in task.saved.get("begun", ())
            self._add(source, number, 0 if begun else _start(task.source_settings[source], place, probe))
        if task.proposal is not None or self._versions.ready > task.program.version:
            self._propose()  # before it reads, so that a first start runs the latest version from the beginning

    def _adopt(self, task: SenseTask) -> None:
        versions = (self._versions.topics(era.program.version) for era in (*task.eras, task))
        self.task, self.topics = task, {name: topic for topics in versions for name, topic in topics.sources.items()}
        self.cursors = [
            Cursor(task.partition, self.topics[source], number, part.position, source)
            for (source, number), part in task.sources.items()
        ]

    def _propose(self) -> int:
        self.cursors = []  # so that batches on their way here are dropped
        return self.task.propose()

    async def change_over(self) -> None:
        task, versions = self.task, self._versions
        await versions.until(lambda: task.proposal is not None or versions.ready > task.program.version)
        proposal = Proposal(task.program.version + 1, task.partition, task.partitions, self._propose())
        await self.saved()
        versions.say(proposal)
        program = await versions.successor(task.program.version)
        added = [source for name, source in program.sources.items() if name not in task.source_settings]
        starts = await asyncio.to_thread(self._starts, added, versions.topics(program.version).sources) if added else []
        self._adopt(task.succeeded_by(program))
        for start in starts:
            self._add(*start)
        self._unsaved += 1  # asks for a checkpoint
        self.reconsider()

    def _starts(self, sources: list[Source], topics: Mapping[str, str]) -> list[tuple[str, int, int]]:
        probe, task = Probe(self.deployment.settings, self._role.group), self.task
        return [
            (source.name, number, _start(source, (topics[source.name], number), probe))
            for source in sources
            for number in range(probe.partitions(topics[source.name]))
            if task_of(source.name, number, task.partitions) == task.partition
        ]

    def _new_partitions(self, partitions: Mapping[str, int]) -> list[tuple[str, int]]:
        task = self.task
        return [
            (source, number)
            for source, topic in self.topics.items()
            for number in range(partitions.get(topic, 0) if source in task.source_settings else 0)
            if (source, number) not in task.sources and task_of(source, number, task.partitions) == task.partition
        ]

    def _add(self, source: str, number: int, position: int) -> None:
        self.task.add_partition(source, number, position)
        self.cursors.append(Cursor(self.task.partition, self.topics[source], number, position, source))

    async def take(self, batch: Batch) -> None:
        source, number, task = batch.cursor.source, batch.cursor.partition, self.task
        if not self._takes(batch):
            return
        if batch.jumped:
            self._report_jump(batch)
        if not batch.messages:
            task.feed(source, number, (), (), batch.position, wall())
            self._unsaved += batch.position != batch.follows
            return
        late = task.counts[counts.LATE]
        while True:
            try:
                size = self._feed(batch) + RECORD_COST * len(batch.messages)
                break
            except Unavailable as error:
                await self.wait_for_registry(error)
                if self.closed or not self._takes(batch):
                    return
                late = task.counts[counts.LATE]
        if late := task.counts[counts.LATE] - late:
            self._report_late(batch, late)
        if not self._unsaved or size + self._unsaved > MOST_BYTES:
            self.reconsider()
        self._unsaved += size

    def _takes(self, batch: Batch) -> bool:
        """A deploy may have stopped its cursor, or removed its source."""
        return batch.cursor in self.cursors and (batch.cursor.source, batch.cursor.partition) in self.task.sources

    def _feed(self, batch: Batch) -> int:
        """Returns the bytes of the records. If it raises Unavailable, it has done nothing."""
        source, number, task = batch.cursor.source, batch.cursor.partition, self.task
        decoders = self._role.decoders(source, versions := task.versions(source, number))
        if versions[1:] or not decoders:
            return self._feed_versions(batch, decoders)
        decoded, self.active = decoders[versions[0]].decode(number, batch.messages), wall()
        refused = task.feed(source, number, decoded.offsets, decoded.events, batch.position, self.active, decoded.size)
        if refused or decoded.rejected:
            reasons: dict[int | None, str] = {message.offset(): reason for message, reason in decoded.rejected}
            self._reject(source, batch.messages, reasons | dict(refused))
        metrics.EVENTS.labels(source).inc(len(decoded.events))
        metrics.SKIPPED.labels(source).inc(decoded.skipped)
        return decoded.size

    def _feed_versions(self, batch: Batch, decoders: Mapping[int, RecordDecoder]) -> int:
        source, number, task = batch.cursor.source, batch.cursor.partition, self.task
        offsets, readings = decode_for_each(decoders, number, batch.messages)
        self.active, size, before = wall(), sum(map(len, batch.messages)), task.counts[counts.EVENTS]
        refused = task.feed_versions(source, number, offsets, readings, batch.position, self.active, size)
        self._reject(source, batch.messages, dict(refused))
        metrics.EVENTS.labels(source).inc(events := task.counts[counts.EVENTS] - before)
        metrics.SKIPPED.labels(source).inc(max(0, len(offsets) - events - len(refused)))
        return size

    def _reject(self, source: str, messages: list[Message], reasons: dict[int | None, str]) -> None:
        self.letters += [
            dead_letters.of_record(source, m, reasons[m.offset()]) for m in messages if m.offset() in reasons
        ]

    def _report_late(self, batch: Batch, count: int) -> None:
        cursor = batch.cursor
        part = self.task.sources[cursor.source, cursor.partition]
        metrics.LATE.labels(cursor.source).inc(count)
        fate = "handled at that time" if part.source.late == "process" else "dead letters"
        where = f"{cursor.topic}[{cursor.partition}] has reached {format_time(part.time)}"
        self.notices.add("late event", count, f"{where} at offset {batch.position}, and older events are {fate}")

    def _report_jump(self, batch: Batch) -> None:
        cursor = batch.cursor
        if batch.position > batch.follows:
            metrics.LOST.labels(cursor.source).inc(batch.position - batch.follows)
            reason = f"offsets {batch.follows} to {batch.position - 1} were deleted before they were read"
        else:
            reason = f"the log no longer reaches offset {batch.follows}, so it is read again from {batch.position}"
        log.error("records are lost in %s[%d]: %s", cursor.topic, cursor.partition, reason)
        origin = {"source": cursor.source, "topic": cursor.topic, "partition": cursor.partition}
        self.letters.append(DeadLetter(reason, origin | {"offset": batch.follows}, value=b""))

    def learn(self, survey: Survey, hold_until: int) -> None:
        task = self.task
        if task.proposal is not None:
            return
        self.cursors = [cursor for cursor in self.cursors if (cursor.source, cursor.partition) in task.sources]
        for source, number in self._new_partitions(survey.partitions):
            log.info("%s has gained partition %d", self.topics[source], number)
            self._add(source, number, 0)
        task.hold(hold_until)
        if (took := survey.answered - survey.asked) > STALL:
            task.hold(survey.answered + min(took, AFTER_OUTAGE))
        for (source, number), part in task.sources.items():
            if (end := survey.ends.get((self.topics[source], number))) is not None:
                metrics.LAG.labels(source, number).set(max(0, end - part.position))
                if (asked := survey.files.get((source, number), survey.asked)) is not None:
                    task.saw_end(source, number, end, asked)
        if all(self.topics[source] in survey.partitions for source in task.source_settings):
            self._surveyed = max(self._surveyed, survey.asked)
        self._tick()
        self.reconsider()

    def _tick(self) -> None:
        # A task with no partition follows the clock only as far as it knows that none has appeared.
        self.task.tick(wall() if self.task.sources else self._surveyed)

    @property
    def full(self) -> bool:
        return self._unsaved > MOST_BYTES

    def due(self) -> float:
        if self._unsaved or self.task.has_output:
            return next_beat(self.last_checkpoint + 0.002, BEHIND if self._role.behind else BUSY)
        if self.task.watermark == self._saved_watermark:
            return math.inf
        return self.last_checkpoint + (BUSY / 2 if self.task.outboxes else UNAWAITED)  # surveys set the pace

    def before_checkpoint(self) -> progress.Report:
        self._tick()
        self._unsaved, self._saved_watermark = 0, self.task.watermark
        sources = [progress.SourceReport(*name, part.position, part.time) for name, part in self.task.sources.items()]
        return progress.Report(progress.FORMAT, self.task.watermark, wall(), self.active, sources)

    def positions(self) -> dict[Partition, int]:
        return {(self.topics[source], number): part.position for (source, number), part in self.task.sources.items()}

    def close(self) -> None:
        super().close()
        for name in self.task.sources:
            with suppress(KeyError):
                metrics.LAG.remove(*name)


def _start(source: Source, place: Partition, probe: Probe) -> int:
    if source.table or source.start == "earliest":
        return probe.offsets([place], BEGINNING)[place]
    end = probe.offsets([place], END)[place]
    if isinstance(source.start, str):
        return end
    found = probe.offsets([place], max(0, (wall() - source.start) // MILLISECOND))[place]
    return end if found < 0 else found


class SenseRole(Role[SenseRunner]):
    def __init__(self, deployment: Deployment) -> None:
        super().__init__(deployment, SENSE)
        program, self._versions = deployment.compiled.program, deployment.versions
        self._decoders: dict[int, dict[str, RecordDecoder]] = {}  # by version and source
        self.decoders("", self._versions.running)  # a registry's settings are checked at the start
        self._progress = progress.ProgressFollower(deployment.settings, deployment.topics, deployment.partitions)
        self._followers = {name: follow.Follower(deployment, s) for name, s in program.sources.items() if s.file}
        self._readers: list[Reader] = []
        self._paused: set[tuple[str, int]] = set()
        self._trouble_ended = DAWN
        metrics.PAUSED.set_function(lambda: len(self._paused))

    def build(self, partition: int, rows: dict[bytes, bytes], outputs: Outputs, probe: Probe) -> SenseRunner:
        store, program_of = Store(rows), self._versions.program
        program = program_of(store.progress.get("version", 1))
        task = SenseTask(program, partition, self.deployment.partitions, store, program_of=program_of)
        return SenseRunner(self, task, outputs, probe)

    def decoders(self, source: str, versions: Sequence[int]) -> dict[int, RecordDecoder]:
        """Of those versions that have the source."""
        for version in (version for version in versions if version not in self._decoders):
            self._decoders = {n: d for n, d in self._decoders.items() if n in versions or n in self._versions.running}
            compiled = self._versions.compiled(version)
            sources = compiled.program.sources.items()
            self._decoders[version] = {name: RecordDecoder(each, compiled.application) for name, each in sources}
        return {version: self._decoders[version][source] for version in versions if source in self._decoders[version]}

    def activities(self) -> list[Coroutine[Any, Any, None]]:
        self._readers = []
        following = [
            follower.run(partial(self.runners.get, task_of(source, follow.PARTITION, self.deployment.partitions)))
            for source, follower in self._followers.items()
        ]
        return [self._read_sources(set()), *following, self._survey()]

    async def _read_sources(self, known: set[tuple[str, str]]) -> None:
        """Starts readers for the sources that are not known, and again whenever a version brings more."""

        def new() -> set[tuple[str, str]]:
            return {pair for n in self._versions.running for pair in self._versions.topics(n).sources.items()} - known

        await self._versions.until(new)
        # One consumer cannot be at two places in a partition, so a topic's second source gets a second reader.
        shares: dict[int, set[tuple[str, str]]] = {}
        seen = Counter[str]()
        for source, topic in sorted(new()):
            shares.setdefault(seen[topic], set()).add((source, topic))
            seen[topic] += 1
        reading = []
        for share in shares.values():
            reader = Reader(self.deployment.settings, self.group, {topic for _, topic in share}, report_ends=True)
            self._readers.append(reader)
            reading.append(self.read(reader, partial(self._cursors, share)))
        await asyncio.gather(*reading, self._read_sources(known | new()))

    @property
    def behind(self) -> bool:
        return any(time.monotonic() - reader.full_at < 0.25 for reader in self._readers)

    def _cursors(self, sources: set[tuple[str, str]]) -> list[Cursor]:
        """Flow control: a partition that is too far ahead of the application's time waits in its topic."""
        self._progress.catch_up([SENSE, *(services := self._versions.services)])
        runners = self.runners.values()
        least = self._progress.least if services else wall()
        self._paused = {name for runner in runners for name in runner.task.too_far_ahead(least)}
        cursors = (
            cursor for runner in runners for cursor in runner.cursors if (cursor.source, cursor.topic) in sources
        )
        return [cursor for cursor in cursors if (cursor.source, cursor.partition) not in self._paused]

    def _pace(self) -> float:
        """While any source is active, the quiet ones must keep step, or they would delay its responses."""
        active = max([self._progress.active, *(runner.active for runner in self.runners.values())])
        return BEHIND / 2 if self.behind else BUSY if wall() - active < STILL_ACTIVE else QUIET

    async def _survey(self) -> None:
        probe, troubled = Probe(self.deployment.settings, self.group), False

        def ask(topics: set[str], places: list[Partition]) -> tuple[Survey, bool]:
            files = {(source, follow.PARTITION): f.read_until for source, f in self._followers.items()}
            asked = wall()
            partitions = {topic: probe.partitions(topic) for topic in topics}
            return Survey(asked, partitions, probe.offsets(places, END), wall(), files), probe.saw_outage()

        while True:
            now = time.monotonic()
            await asyncio.sleep(next_beat(now + 0.002, self._pace()) - now)
            places = [(c.topic, c.partition) for runner in self.runners.values() for c in runner.cursors]
            topics = {t for r in self.runners.values() for s, t in r.topics.items() if s in r.task.source_settings}
            try:
                survey, saw_outage = await asyncio.to_thread(ask, topics or {self.changelog}, places)
            except KafkaException as error:
                if not troubled:
                    log.warning("time waits, since the end of the sources is unknown: %s", describe(error))
                troubled = True
                continue
            if troubled or saw_outage:
                log.info("quiet sources follow the clock again in %d s", AFTER_OUTAGE // SECOND)
                troubled, self._trouble_ended = False, wall()
            for runner in self.runners.values():
                runner.learn(survey, max(self._trouble_ended, self.deployment.outage.ended) + AFTER_OUTAGE)
