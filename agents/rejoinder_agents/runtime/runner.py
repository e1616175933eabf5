"""Drives one restored task: hands it batches, and commits its checkpoints one at a time."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec
from confluent_kafka import TopicPartition

from rejoinder.cluster import progress
from rejoinder.cluster.catalogue import READ
from rejoinder.cluster.checkpoint import Outbound, StartAgain, Writes, in_thread
from rejoinder.cluster.clock import next_beat, wall
from rejoinder.cluster.dead_letters import DeadLetter
from rejoinder.cluster.reader import Cursor, Fetched
from rejoinder.cluster.troubles import Trouble, loss_record
from rejoinder.cluster.versions.ledger import Arrival
from rejoinder.formats.messages import Unavailable
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.task import Checkpoint, Task
from rejoinder.model.times import SECOND
from rejoinder_agents import metrics
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.flushing import Flushing
from rejoinder_agents.runtime.identity import Identity
from rejoinder_agents.runtime.notices import Notices
from rejoinder_agents.runtime.outputs import Encoded, Outputs
from rejoinder_agents.runtime.rescaling import HandedOver
from rejoinder_agents.runtime.writer import Lease

log = logging.getLogger(__name__)
T = TypeVar("T", bound=Task)
V = TypeVar("V")

# Seconds between checkpoints.
BUSY = 0.1
BEHIND = 1.0  # nobody waits for these responses
UNAWAITED = 1.0  # only time has moved, and no other task waits for it

OFFSETS_EVERY = 1.0


class Runner(Generic[T]):
    """`take` and the start of a checkpoint both run on the event loop, so a checkpoint never splits a batch."""

    def __init__(self, deployment: Deployment, task: T, outputs: Outputs, notices: Notices, identity: Identity) -> None:
        self.deployment, self.task, self.notices = deployment, task, notices
        self.cursors: list[Cursor] = []
        self.letters: list[DeadLetter] = []
        self.losses: list[Trouble] = []  # reported with the checkpoint that accepts them
        self.last_checkpoint = 0.0  # when it began, by the monotonic clock
        self.commit_took = 0.0
        self.closed = False
        self._outputs, self._identity = outputs, identity
        self._flushing = Flushing(identity.copy, task.partition, deployment.administrator.catalogue)
        self._changed, self._emptied = asyncio.Event(), asyncio.Event()
        self._finishing = False
        self._is_drained = False  # for a rescale
        self._obsolete = ""  # why it must start again
        self._awaiting: list[asyncio.Future[None]] = []  # the next checkpoint
        self._looks: list[Callable[[], None]] = []  # at the state, as that is taken
        self._offsets_sent: tuple[float, dict[tuple[str, int], int]] = (0.0, {})

    async def take(self, batch: Fetched) -> None:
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

    def take_topic_ids(self) -> dict[str, str]:
        """Those that topics must still have, for what was read since the last call to be committed."""
        return {}

    def after_commit(self, positions: dict[tuple[str, int], int]) -> None:
        """The checkpoint with these positions is durable."""

    async def change_over(self) -> None:
        """Replaces `task` with that of the next version, when its time has come. It runs beside the checkpoints."""
        raise NotImplementedError

    async def drain(self) -> None:
        """Brings the task to where it `is_drained`, for a rescale. It runs beside the checkpoints."""
        raise NotImplementedError

    async def saved(self) -> None:
        """Returns once all that the task has done so far is committed."""
        self._awaiting.append(done := asyncio.get_running_loop().create_future())
        self.reconsider()
        await done

    async def as_committed(self, look: Callable[[T], V]) -> V:
        """What `look` finds right after the next checkpoint is taken, once that is committed."""
        found: list[V] = []
        self._looks.append(lambda: found.append(look(self.task)))
        await self.saved()
        return found[0]

    def reconsider(self) -> None:
        self._changed.set()

    async def wait_for_room(self) -> bool:
        """So a commit that stalls does not fill memory. Returns False if the task has ended."""
        while self.full and not self.closed:
            self._emptied.clear()
            self.reconsider()
            await self._emptied.wait()
        return not self.closed

    def report_registry(self, error: Unavailable, topic: str) -> None:
        remedy = "Mend the registry or the workers' access to it, or deploy a version that does without"
        trouble = Trouble("registry", topic, f"records of {topic} wait, since {error}", remedy)
        self.deployment.troubles.set(f"registry {topic}", [trouble], lasts=10)

    async def run(self, lease: Lease, started: Callable[[], None]) -> None:
        """Returns after `finish` and a last checkpoint. The first one makes start offsets durable before any read."""
        await self._checkpoint(lease)
        started()
        following, last = asyncio.create_task(self._follow_versions()), False
        following.add_done_callback(lambda _: self.finish())
        draining = asyncio.create_task(self._follow_rescale())
        try:
            while not last:
                await self._wait_until_due()
                if following.done():
                    following.result()  # a task that failed half-way through a change must not be committed
                if self._obsolete:
                    raise StartAgain(self._obsolete)
                last, hands_over = self._finishing, self._is_drained
                await self._checkpoint(lease)
        finally:
            following.cancel()
            draining.cancel()
        if hands_over:
            await self._hand_over(lease)

    async def _follow_rescale(self) -> None:
        await self.deployment.rescaling.begun()
        await self.drain()
        self.cursors, self._is_drained = [], True
        self.finish()

    async def _hand_over(self, lease: Lease) -> None:
        rescaling = self.deployment.rescaling
        await lease.connect(rescaling.written_to(self.task.role))
        portions = rescaling.transactions(self.task, self.deployment.allowance.share)
        while writes := await asyncio.to_thread(next, portions, None):
            await lease.commit(writes)
        log.info("%s %d has handed its state over", self.task.role, self.task.partition)
        raise HandedOver

    async def _follow_versions(self) -> None:
        while True:
            await self.change_over()

    def start_again(self, reason: str) -> None:
        self._obsolete = reason
        self.finish()

    def finish(self) -> None:
        self._finishing = True
        self.reconsider()

    def close(self) -> None:
        self.closed = True
        self._emptied.set()
        for gauge in (metrics.SESSIONS, metrics.TIMERS):
            gauge.remove(self.task.role, self.task.partition)

    async def _wait_until_due(self) -> None:
        while not self._finishing and time.monotonic() < self.deployment.allowance.not_before:
            await asyncio.sleep(BUSY)
        while not self._finishing and not self.full and not self._awaiting:
            rested = self.last_checkpoint + min(2 * self.commit_took, BEHIND)  # slow commits come less often
            if (wait := max(self.due(), rested) - time.monotonic()) <= 0.001:
                return
            self._changed.clear()
            timer = asyncio.get_running_loop().call_later(min(wait, 60), self.reconsider)
            await self._changed.wait()
            timer.cancel()

    async def _checkpoint(self, lease: Lease) -> None:
        task, began = self.task, time.monotonic()
        lease.announce(self.full)
        report, checkpoint, positions = self.before_checkpoint(), task.checkpoint(), self.positions()
        report.changelog, report.epoch = self._identity.changelog, self.deployment.topics.epoch.number
        checkpoint.changes += self._identity.take_changes()
        self._flushing.note_checkpoint(self._finishing and not self._is_drained)
        letters, self.letters, self.last_checkpoint = self.letters, [], began
        losses, self.losses = self.losses, []
        awaiting, self._awaiting = self._awaiting, []
        while self._looks:
            self._looks.pop()()
        arrival = Arrival(task.oldest_version, task.role, task.partition)
        counts = dict(task.counts)
        task.counts.clear()
        self._emptied.set()  # the task goes on while this is written
        topic, offsets = self.deployment.topics.progress, self._offsets(positions)
        reported = Outbound(topic, 0, progress.key_of(task.role, task.partition), msgspec.json.encode(report))
        topic_ids = self.take_topic_ids()
        encoded = await self._encoded(checkpoint, letters)
        for loss in losses:
            encoded.note(loss)
        records = [*encoded.records, *(loss_record(topic, loss) for loss in encoded.losses.values()), reported]
        writes = Writes(
            self.deployment.topics.changelog(task.role), task.partition, records, checkpoint.changes, offsets
        )
        async with self._flushing.around_commit():
            self.last_checkpoint = await lease.commit(writes, topic_ids)  # so tasks that commit together stay together
            self.commit_took = time.monotonic() - self.last_checkpoint
        for loss in losses:
            log.error("%s", loss)
        self._count(encoded, counts, checkpoint.watermark)
        self.after_commit(positions)
        self.deployment.versions.say(arrival)
        for done in awaiting:
            if not done.cancelled():
                done.set_result(None)

    async def _encoded(self, checkpoint: Checkpoint, letters: list[DeadLetter]) -> Encoded:
        """Only responses can block, and other tasks commit meanwhile."""
        if not checkpoint.responses:
            return self._outputs.encode(checkpoint, letters)
        while True:
            try:
                return await in_thread(lambda: self._outputs.encode(checkpoint, letters))
            except Unavailable as error:
                self.report_registry(error, self._outputs.waiting_topic)
                await asyncio.sleep(1)

    def _offsets(self, positions: dict[tuple[str, int], int]) -> list[TopicPartition]:
        """They cost two more requests, and only inform, so most checkpoints go without."""
        when, sent = self._offsets_sent
        if positions == sent or (time.monotonic() < when and not self._finishing):
            return []
        self._offsets_sent = next_beat(time.monotonic(), OFFSETS_EVERY), positions  # when other tasks send theirs
        usable = {topic for topic, facts in self.deployment.watch.facts.items() if facts.allows(READ)}
        return [TopicPartition(topic, n, offset) for (topic, n), offset in positions.items() if topic in usable]

    def _count(self, encoded: Encoded, counts: dict[str, int], watermark: int) -> None:
        role = self.task.role
        metrics.CHECKPOINT.labels(role).observe(self.commit_took)
        if DAWN < watermark < NEVER:
            metrics.WATERMARK.labels(role, self.task.partition).set(watermark / SECOND)
        elif watermark == NEVER:
            metrics.WATERMARK.remove(role, self.task.partition)
        for labels in encoded.losses:
            metrics.LAST_LOSS.labels(*labels).set_to_current_time()
        for labels, count in encoded.responses.items():
            metrics.RESPONSES.labels(*labels).inc(count)
        for name, count in counts.items():
            metrics.ENGINE.labels(role, name).inc(count)
        if letters := encoded.letters:
            metrics.count_dead_letters(role, len(letters))
            self.notices.add("dead letter", len(letters), f"the last is from {letters[-1]}")
