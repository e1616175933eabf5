"""The sense role: reads the source topics, and asks the cluster how they stand."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaException

from rejoinder.cluster import progress
from rejoinder.cluster.clock import next_beat, wall
from rejoinder.cluster.local_copy import LocalCopy
from rejoinder.cluster.probe import Probe, describe
from rejoinder.cluster.reader import Cursor, Fetcher
from rejoinder.cluster.troubles import Trouble
from rejoinder.formats.records import RecordDecoder
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.sense.owners import task_of
from rejoinder.kernel.sense.stalls import AFTER_OUTAGE
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.kernel.store import Store
from rejoinder.model.times import MILLISECOND, SECOND
from rejoinder_agents import metrics
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.identity import Identity
from rejoinder_agents.runtime.outputs import Outputs
from rejoinder_agents.runtime.role import Role
from rejoinder_agents.runtime.runner import BEHIND, BUSY
from rejoinder_agents.sense import follow
from rejoinder_agents.sense.runner import SenseRunner
from rejoinder_agents.sense.survey import Surveyor
from rejoinder_agents.sense.table_sources import ASSUMED_RETENTION
from rejoinder_agents.sense.timing import Round
from rejoinder_agents.sense.upstream import Upstream

log = logging.getLogger(__name__)
QUIET = 0.4  # seconds between checkpoints while no source has had a record for STILL_ACTIVE
IDLE = 1.0  # and while nothing has been due within SOON for as long
SOON = 2 * SECOND
STILL_ACTIVE = 3 * SECOND
RETENTIONS_EVERY = 60  # seconds
ATTRIBUTES_EVERY = 2  # seconds


class SenseRole(Role[SenseRunner]):
    def __init__(self, deployment: Deployment) -> None:
        super().__init__(deployment, SENSE)
        program, self._versions = deployment.compiled.program, deployment.versions
        self._decoders: dict[int, dict[str, RecordDecoder]] = {}  # by version and source
        self.decoders("", self._versions.running)  # a registry's settings are checked at the start
        self.progress = progress.ProgressFollower(deployment.settings, deployment.topics, deployment.partitions)
        self._followers = {name: follow.Follower(deployment, s) for name, s in program.sources.items() if s.file}
        self.upstream = Upstream(deployment.settings, deployment.topics, self._learning_topics)
        self._readers: list[Fetcher] = []
        self._paused: set[tuple[str, int]] = set()
        self._trouble_ended = DAWN
        self._awaited_at = wall()  # when something last waited for the time to pass
        self._retentions: dict[str, int] = {}  # of tombstones, by topic
        metrics.PAUSED.set_function(lambda: len(self._paused))

    def build(self, partition: int, copy: LocalCopy, outputs: Outputs, probe: Probe) -> SenseRunner:
        identity = Identity(self.deployment, SENSE, partition, copy)
        store, program_of = Store(copy.rows), self._versions.program
        program = program_of(store.progress.version)
        task = SenseTask(program, partition, self.deployment.partitions, store, program_of=program_of)
        self._learn_retentions()
        return SenseRunner(self, task, outputs, probe, identity)

    def _learn_retentions(self) -> None:
        """Blocks."""
        tables = {topic for number in self._versions.running for topic in self._versions.topics(number).tables}
        there = [topic for topic, facts in self.deployment.watch.look(tables).items() if facts.partitions]
        for topic, settings in self.deployment.administrator.settings_of(there).items():
            if milliseconds := settings.get("delete.retention.ms"):
                self._retentions[topic] = int(milliseconds) * MILLISECOND

    def tombstone_retention(self, topic: str) -> int:
        return self._retentions.get(topic, ASSUMED_RETENTION)

    async def _watch_retentions(self) -> None:
        while True:
            await asyncio.sleep(RETENTIONS_EVERY)
            with suppress(KafkaException):
                await asyncio.to_thread(self._learn_retentions)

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
        watches = self._survey(), self._watch_retentions(), self._watch_attributes()
        return [self._read_sources(set()), *following, *watches, self.upstream.run()]

    async def _watch_attributes(self) -> None:
        """Tells of the optional attributes that seem to be misnamed, in the newest version that it reads for."""
        while True:
            await asyncio.sleep(ATTRIBUTES_EVERY)
            newest = max((runner.task.program.version for runner in self.runners.values()), default=-1)
            troubles = [
                Trouble("attribute", f"{source}.{miss.attribute}", f"in the source {source}, {miss.cause}", miss.remedy)
                for source, decoder in self._decoders.get(newest, {}).items()
                for miss in decoder.unseen.near_misses()
            ]
            self.deployment.troubles.set("attributes", troubles)

    def _learning_topics(self) -> set[str]:
        """Those of the sources whose lateness is learned."""
        runners = self.runners.values()
        return {r.topics[name] for r in runners for name, each in r.task.program.sources.items() if each.max_lateness}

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
            reader = Fetcher(self.deployment.settings, self.group, {topic for _, topic in share}, report_ends=True)
            self._readers.append(reader)
            reading.append(self.read(reader, partial(self._cursors, share)))
        await asyncio.gather(*reading, self._read_sources(known | new()))

    @property
    def behind(self) -> bool:
        return any(time.monotonic() - reader.full_at < 0.25 for reader in self._readers)

    def _cursors(self, sources: set[tuple[str, str]]) -> list[Cursor]:
        """Flow control: a partition that is too far ahead of the application's time waits in its topic."""
        self.progress.catch_up([SENSE, *(services := self._versions.agreed_services)])
        runners = self.runners.values()
        least = self.progress.least if services else wall()
        self._paused = {name for runner in runners for name in runner.task.too_far_ahead(least)}
        cursors = (
            cursor for runner in runners for cursor in runner.readable if (cursor.source, cursor.topic) in sources
        )
        return [cursor for cursor in cursors if (cursor.source, cursor.partition) not in self._paused]

    def _pace(self) -> float:
        """While any source is active, the quiet ones must keep step, or they would delay its responses."""
        active = max([self.progress.active, *(runner.active for runner in self.runners.values())])
        if self.behind:
            return BEHIND / 2
        if (now := wall()) - active < STILL_ACTIVE:
            return BUSY
        if self.progress.due < now + SOON or self._versions.running[1:]:
            self._awaited_at = now
        return QUIET if now - self._awaited_at < STILL_ACTIVE else IDLE

    async def _next_beat(self) -> None:
        """A slow beat gives way as soon as the pace quickens."""
        began = time.monotonic()
        while (wait := next_beat(began + 0.002, self._pace()) - time.monotonic()) > 0.001:
            await asyncio.sleep(wait if wait < 1.5 * BUSY else BUSY)

    async def _survey(self) -> None:
        surveyor, troubled = Surveyor(self.deployment, self.group), False
        while True:
            await self._next_beat()
            runners = list(self.runners.values())
            cursors = [cursor for runner in runners for cursor in runner.cursors]
            topics = {runner.topics[source] for runner in runners for source in runner.task.source_settings}
            files = {(source, follow.PARTITION): f.read_until for source, f in self._followers.items()}
            try:
                survey, saw_outage = await asyncio.to_thread(surveyor.ask, topics or {self.changelog}, cursors, files)
            except KafkaException as error:
                if not troubled:
                    log.warning("time waits, since the end of the sources is unknown: %s", describe(error))
                troubled = True
                continue
            if troubled or saw_outage:
                log.info("quiet sources follow the clock again in %d s", AFTER_OUTAGE // SECOND)
                troubled, self._trouble_ended = False, wall()
            others = Round(self.progress.by_task(SENSE), self.partitions, survey.answered)
            for runner in (runner for runner in runners if not runner.closed):
                runner.learn(survey, others, max(self._trouble_ended, self.deployment.outage.ended) + AFTER_OUTAGE)
