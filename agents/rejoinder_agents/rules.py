"""The role of a rule service: reads its inbox, and trims it behind its checkpoints."""

import asyncio
import math
from collections.abc import Coroutine, Iterable
from typing import Any

from confluent_kafka import KafkaException, TopicPartition

from rejoinder.cluster import progress
from rejoinder.cluster.clock import next_beat
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_copy import LocalCopy
from rejoinder.cluster.probe import Partition, Probe, describe
from rejoinder.cluster.reader import Cursor, Fetched, Fetcher
from rejoinder.kernel import counts
from rejoinder.kernel.batches import Watermarks
from rejoinder.kernel.service import SLICE, ServiceTask
from rejoinder.kernel.store import Store
from rejoinder.sections import meters
from rejoinder_agents import metrics
from rejoinder_agents.runtime.answering import Answering
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.identity import Identity
from rejoinder_agents.runtime.outputs import Outputs
from rejoinder_agents.runtime.role import Role, ending_on_damage
from rejoinder_agents.runtime.runner import BUSY, UNAWAITED, Runner
from rejoinder_agents.runtime.shelf import Shelf
from rejoinder_agents.runtime.watermarks import WatermarksFollower

MOST_STEPS, MOST_RESPONSES = 100_000, 7_500  # in one checkpoint; a response on its way takes over 1 KB
MOST_CHANGED_ROWS = 20_000  # the same; each takes some 500 bytes until it is committed
CATCHING_UP = 2.0  # seconds between checkpoints; a session that opens and closes in between is never written
COUNT_TIMERS_EVERY = 5  # seconds
A_BACKLOG = 5000  # steps since the last checkpoint; live traffic brings a task fewer
TRIM_EVERY = 10  # seconds


class ServiceRunner(Runner[ServiceTask]):
    def __init__(self, role: "ServiceRole", task: ServiceTask, outputs: Outputs, identity: Identity) -> None:
        super().__init__(role.deployment, task, outputs, role.notices, identity)
        self.inbox: Partition = role.deployment.topics.inbox(task.role), task.partition
        self.cursors = [Cursor(task.partition, *self.inbox, task.position)]
        self.committed = self.trimmed = 0  # inbox offsets
        self._adopt(task)
        self._unheard: Iterable[Watermarks] = role.watermarks.latest.values()  # they come with the first batch
        self._advancing = False
        self._missing: int | None = None  # an inbox offset that is needed and gone
        self._doomed = False
        self._timers_counted = -math.inf

    def _adopt(self, task: ServiceTask) -> None:
        self.task, self._saved_watermarks = task, task.watermarks()
        self._awaited = {stage for plan in task.program.stages for sender, stage in plan.senders if sender == task.role}

    async def change_over(self) -> None:
        program = await self.deployment.versions.successor(self.task.program.version)
        while not self.task.is_ready_for(program):
            await asyncio.sleep(0.02)
        while self.task.store.generations.is_sweeping:  # or one transaction would have to hold the rest
            await self.saved()
        await self.saved()  # other tasks wait for its last watermarks
        self._adopt(self.task.succeeded_by(program))
        await self.saved()
        await self._advance()

    async def drain(self) -> None:
        while not self.task.is_drained:
            await asyncio.sleep(0.02)

    async def take(self, batch: Fetched) -> None:
        if batch.jumped:
            self.cursors, self._missing = [], batch.follows
            self.reconsider()
        else:
            feed: Any = self.task.feed
            for message in batch.messages:
                feed(message.offset(), message.value())
            unheard, self._unheard = self._unheard, ()
            await self.hear(unheard)

    async def hear(self, news: Iterable[Watermarks]) -> None:
        for each in news:
            self.task.hear(each)
        await self._advance()

    async def _advance(self) -> None:
        self._advancing = True
        while self.task.advance(steps=min(SLICE, math.ceil(MOST_STEPS * self.deployment.allowance.share))):
            await asyncio.sleep(0)  # lets checkpoints and the other roles in between slices
            if not await self.wait_for_room():
                return
        self._advancing = False
        self.reconsider()

    @property
    def full(self) -> bool:
        share = self.deployment.allowance.share
        return (
            self.task.counts[counts.STEPS] > MOST_STEPS * share
            or len(self.task.context.responses) > MOST_RESPONSES * share
            or self.task.store.changed_rows > MOST_CHANGED_ROWS
        )

    def due(self) -> float:
        if self._missing is not None:
            return 0
        task, watermarks = self.task, self.task.watermarks()
        moved = {stage for stage, mark in watermarks.items() if mark != self._saved_watermarks[stage]}
        if task.counts[counts.STEPS] or task.has_output or task.store.is_sweeping or moved & self._awaited:
            # A little under the senders' interval, so that it follows their beat and does not drift behind it.
            behind = self._advancing or (task.counts[counts.STEPS] > A_BACKLOG and not self._awaited)
            return self.last_checkpoint + (CATCHING_UP if behind else 0.7 * BUSY)
        return next_beat(self.last_checkpoint + 0.002, UNAWAITED) if moved else math.inf

    def before_checkpoint(self) -> progress.Report:
        self._saved_watermarks, self._doomed = self.task.watermarks(), self._missing is not None
        report = super().before_checkpoint()
        report.due = self.task.next_due
        return report

    def positions(self) -> dict[Partition, int]:
        return {self.inbox: self.task.resume}

    def after_commit(self, positions: dict[Partition, int]) -> None:
        if self._doomed:
            # A successor may have trimmed the inbox, but then this commit would have been refused.
            raise CannotRun(
                f"{self.inbox[0]}[{self.inbox[1]}] no longer holds offset {self._missing}, which is not handled yet. "
                "An inbox or changelog was deleted or has expired; start afresh under another `name`"
            )
        self.committed = positions[self.inbox]
        metrics.SESSIONS.labels(self.task.role, self.task.partition).set(self.task.gauge(meters.SESSIONS))
        if self.last_checkpoint - self._timers_counted > COUNT_TIMERS_EVERY:
            self._timers_counted = self.last_checkpoint
            metrics.TIMERS.labels(self.task.role, self.task.partition).set(self.task.gauge(meters.TIMERS_ESTIMATED))


class ServiceRole(Role[ServiceRunner]):
    def __init__(self, deployment: Deployment, name: str) -> None:
        super().__init__(deployment, name)
        self._shelf = Shelf(deployment.data_dir)
        self.watermarks = WatermarksFollower(deployment)

    def build(self, partition: int, copy: LocalCopy, outputs: Outputs, probe: Probe) -> ServiceRunner:
        identity = Identity(self.deployment, self.name, partition, copy)
        store, versions = Store(copy.rows), self.deployment.versions
        saved = version = versions.epoch.version if store.is_empty else store.progress.version
        # It skips the versions that lack this service, but for the last, from which it takes over in the usual way.
        ledger = versions.ledger
        while ledger.instant(later := ledger.after(version)) is not None:
            if self.name in (*ledger.services(version), *ledger.services(later)):
                break
            version = later
        program = versions.program(version, store.lacks_migration)
        if version != saved:
            store.progress.shape = None
        task = ServiceTask(program, self.name, partition, self.deployment.partitions, store)
        task.keep = self._shelf.put
        return ServiceRunner(self, task, outputs, identity)

    def activities(self) -> list[Coroutine[Any, Any, None]]:
        topics = self.deployment.topics
        self.watermarks.begin_again()
        reader = Fetcher(self.deployment.settings, self.group, [topics.inbox(self.name), topics.watermarks], False)
        return [
            self.read(reader, self._cursors),
            self._trim(),
            Answering(self.deployment, self.name, self.runners).run(),
        ]

    def _cursors(self) -> list[Cursor]:
        return [self.watermarks.cursor, *(cursor for runner in self.runners.values() for cursor in runner.cursors)]

    async def hand_out(self, batch: Fetched) -> None:
        if batch.cursor.topic != self.deployment.topics.watermarks:
            await super().hand_out(batch)
        elif news := self.watermarks.take(batch):
            for runner in list(self.runners.values()):
                if await runner.wait_for_room() and not self.is_stopping:
                    with ending_on_damage(runner):
                        await runner.hear(news)

    async def _trim(self) -> None:
        client = self.deployment.administrator.new_client()
        while True:
            await asyncio.sleep(TRIM_EVERY)
            await self.deployment.outage.up.wait()
            client.poll(0)  # or its notes of lost connections pile up
            for runner in [runner for runner in self.runners.values() if runner.committed > runner.trimmed]:
                behind = TopicPartition(*runner.inbox, runner.committed)
                try:
                    await asyncio.wrap_future(*client.delete_records([behind], request_timeout=10).values())
                    runner.trimmed = behind.offset
                except KafkaException as error:
                    self.notices.add("failed trim", 1, f"{behind.topic} keeps what was handled: {describe(error)}")
                    client = self.deployment.administrator.new_client()
