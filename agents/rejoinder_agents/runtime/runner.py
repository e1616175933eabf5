"""Drives one restored task: hands it batches, and commits its checkpoints one at a time."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec
from confluent_kafka import TopicPartition

from rejoinder.engine.order import DAWN, NEVER
from rejoinder.engine.task import Task
from rejoinder.formats.records import Unavailable
from rejoinder.model.times import SECOND
from rejoinder_agents import metrics
from rejoinder_agents.runtime import progress
from rejoinder_agents.runtime.checkpoint import Record, Transactions, Writes, in_thread
from rejoinder_agents.runtime.clock import wall
from rejoinder_agents.runtime.dead_letters import DeadLetter
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.notices import Notices
from rejoinder_agents.runtime.outputs import Encoded, Outputs
from rejoinder_agents.runtime.reader import Batch, Cursor
from rejoinder_agents.versions.ledger import Arrival

T = TypeVar("T", bound=Task)

# Seconds between checkpoints.
BUSY = 0.1
BEHIND = 1.0  # nobody waits for these responses
UNAWAITED = 1.0  # only time has moved, and no other task waits for it

OFFSETS_EVERY = 1.0


class Runner(Generic[T]):
    """`take` and the start of a checkpoint both run on the event loop, so a checkpoint never splits a batch."""

    def __init__(self, deployment: Deployment, task: T, outputs: Outputs, notices: Notices) -> None:
        self.deployment, self.task, self.notices = deployment, task, notices
        self.cursors: list[Cursor] = []
        self.letters: list[DeadLetter] = []
        self.last_checkpoint = 0.0  # when it began, by the monotonic clock
        self.commit_took = 0.0
        self.closed = False
        self._outputs = outputs
        self._changed, self._emptied = asyncio.Event(), asyncio.Event()
        self._finishing = False
        self._awaiting: list[asyncio.Future[None]] = []  # the next checkpoint
        self._offsets_sent: tuple[float, dict[tuple[str, int], int]] = (0.0, {})

    async def take(self, batch: Batch) -> None:
        raise NotImplementedError

    def due(self) -> float:
        """When the next checkpoint is, by the monotonic clock. Call `reconsider` when that may have changed."""
        raise NotImplementedError

    @property
    def full(self) -> bool:
        """Whether so much waits for the next checkpoint that no more should be done before it."""
        raise NotImplementedError

    def before_checkpoint(self) -> progress.Report:
        """The last word before the task's state is taken."""
        watermark = self.task.watermark  # NEVER in a service that the version has no use for
        return progress.Report(progress.FORMAT, wall() if watermark == NEVER else watermark, wall())

    def positions(self) -> dict[tuple[str, int], int]:
        """By topic and partition: where a restore would read from."""
        raise NotImplementedError

    def after_commit(self, positions: dict[tuple[str, int], int]) -> None:
        """The checkpoint with these positions is durable."""

    async def change_over(self) -> None:
        """Replaces `task` with that of the next version, when its time has come. It runs beside the checkpoints."""
        raise NotImplementedError

    async def saved(self) -> None:
        """Returns once all that the task has done so far is committed."""
        self._awaiting.append(done := asyncio.get_running_loop().create_future())
        self.reconsider()
        await done

    def reconsider(self) -> None:
        self._changed.set()

    async def wait_for_room(self) -> bool:
        """So a commit that stalls does not fill memory. Returns False if the task has ended."""
        while self.full and not self.closed:
            self._emptied.clear()
            self.reconsider()
            await self._emptied.wait()
        return not self.closed

    async def wait_for_registry(self, error: Unavailable) -> None:
        self.notices.add("failed call", 1, f"{error}; trying again")
        await asyncio.sleep(1)

    async def run(self, transactions: Transactions, group_metadata: object, started: Callable[[], None]) -> None:
        """Returns after `finish` and a last checkpoint. The first one makes start offsets durable before any read."""
        await self._checkpoint(transactions, group_metadata)
        started()
        following, last = asyncio.create_task(self._follow_versions()), False
        following.add_done_callback(lambda _: self.finish())
        try:
            while not last:
                await self._wait_until_due()
                if following.done():
                    following.result()  # a task that failed half-way through a change must not be committed
                last = self._finishing
                await self._checkpoint(transactions, group_metadata)
        finally:
            following.cancel()

    async def _follow_versions(self) -> None:
        while True:
            await self.change_over()

    def finish(self) -> None:
        self._finishing = True
        self.reconsider()

    def close(self) -> None:
        self.closed = True
        self._emptied.set()
        for gauge in (metrics.WATERMARK, metrics.SESSIONS, metrics.TIMERS):
            with suppress(KeyError):
                gauge.remove(self.task.role, self.task.partition)

    async def _wait_until_due(self) -> None:
        while not self._finishing and not self.full and not self._awaiting:
            rested = self.last_checkpoint + min(2 * self.commit_took, BEHIND)  # slow commits come less often
            if (wait := max(self.due(), rested) - time.monotonic()) <= 0.001:
                return
            self._changed.clear()
            timer = asyncio.get_running_loop().call_later(min(wait, 60), self.reconsider)
            await self._changed.wait()
            timer.cancel()

    async def _checkpoint(self, transactions: Transactions, group_metadata: object) -> None:
        task, began = self.task, time.monotonic()
        report, checkpoint, positions = self.before_checkpoint(), task.checkpoint(), self.positions()
        letters, self.letters, self.last_checkpoint = self.letters, [], began
        awaiting, self._awaiting = self._awaiting, []
        arrival = Arrival(task.oldest_version, task.role, task.partition)
        counts = dict(task.counts)
        task.counts.clear()
        self._emptied.set()  # the task goes on while this is written
        key, offsets = progress.key_of(task.role, task.partition), self._offsets(positions)
        reported = Record(self.deployment.topics.progress, 0, key, msgspec.json.encode(report))

        def write() -> Encoded:
            encoded = self._outputs.encode(checkpoint, letters)
            transactions.commit(Writes([*encoded.records, reported], checkpoint.changes, offsets), group_metadata)
            return encoded

        while True:
            try:
                encoded = await in_thread(write)
                break
            except Unavailable as error:
                await self.wait_for_registry(error)
        self.commit_took = time.monotonic() - began
        self._count(encoded, counts, checkpoint.watermark)
        self.after_commit(positions)
        self.deployment.versions.say(arrival)
        for done in awaiting:
            done.set_result(None)

    def _offsets(self, positions: dict[tuple[str, int], int]) -> list[TopicPartition]:
        """They cost two more requests, and only inform, so most checkpoints go without."""
        when, sent = self._offsets_sent
        if positions == sent or (time.monotonic() - when < OFFSETS_EVERY and not self._finishing):
            return []
        self._offsets_sent = time.monotonic(), positions
        return [TopicPartition(*place, offset) for place, offset in positions.items()]

    def _count(self, encoded: Encoded, counts: dict[str, int], watermark: int) -> None:
        role = self.task.role
        metrics.CHECKPOINT.labels(role).observe(self.commit_took)
        if DAWN < watermark < NEVER:
            metrics.WATERMARK.labels(role, self.task.partition).set(watermark / SECOND)
        for labels, count in encoded.responses.items():
            metrics.RESPONSES.labels(*labels).inc(count)
        for name, count in counts.items():
            metrics.ENGINE.labels(role, name).inc(count)
        if letters := encoded.letters:
            metrics.DEAD_LETTERS.labels(role).inc(len(letters))
            self.notices.add("dead letter", len(letters), f"the last is from {letters[-1]}")
