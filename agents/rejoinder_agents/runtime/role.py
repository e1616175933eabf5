"""A role in one worker: its membership of the group, the tasks that it runs, and those for which it stands by."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet

from confluent_kafka import KafkaException

from rejoinder.cluster.checkpoint import StartAgain
from rejoinder.cluster.claims import Claim, Succession
from rejoinder.cluster.local_copy import ChangelogFacts, LocalCopy
from rejoinder.cluster.needs import GRANT
from rejoinder.cluster.probe import Probe, describe
from rejoinder.cluster.reader import AT_ONCE, Cursor, Fetched, Fetcher
from rejoinder.cluster.table import TableReader
from rejoinder.cluster.topics import TABLE
from rejoinder.cluster.troubles import Trouble
from rejoinder.cluster.versions.ledger import Handover
from rejoinder.kernel.batches import MOST_BYTES
from rejoinder.kernel.handover import is_handed_over
from rejoinder.model.deliveries import RESPOND
from rejoinder.native import DiskDamaged
from rejoinder_agents import metrics
from rejoinder_agents.runtime import collector
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.group import GroupLost, Member
from rejoinder_agents.runtime.notices import Notices
from rejoinder_agents.runtime.outputs import Outputs
from rejoinder_agents.runtime.readers import Readers
from rejoinder_agents.runtime.rescaling import HandedOver
from rejoinder_agents.runtime.seating import Seating
from rejoinder_agents.runtime.standbys import Standbys
from rejoinder_agents.runtime.writer import Lease, Writers

log = logging.getLogger(__name__)
PASSING_ON, LAST_CHECKPOINT, WITHDRAWING, LEAVING = 20, 3, 0.5, 2  # the seconds that each may take at shutdown
RETRY = 1  # seconds after which a task that has failed starts again
SAME_TROUBLE = 45  # seconds within which a second failure shows that the first was no accident
SETTLING = 10  # seconds for which a task that has failed so must work, before that is over
LONGEST_WAIT = 25  # seconds for a topic of the application's own, before the task tries again


class Working(Protocol):
    """What a role asks of a task's runner; `Runner` explains each."""

    cursors: list[Cursor]

    async def run(self, lease: Lease, started: Callable[[], None]) -> None: ...
    async def wait_for_room(self) -> bool: ...
    async def take(self, batch: Fetched) -> None: ...
    def finish(self) -> None: ...
    def close(self) -> None: ...


R = TypeVar("R", bound=Working)


@contextmanager
def ending_on_damage(runner: Working) -> Iterator[None]:
    """Its next checkpoint then fails, and it is restored."""
    try:
        yield
    except DiskDamaged:
        runner.cursors = []
        runner.finish()


class Role(Generic[R]):
    """A kind of role says how to build a task's runner, what to read, and what else to do meanwhile."""

    def __init__(self, deployment: Deployment, name: str) -> None:
        self.deployment, self.name = deployment, name
        self.group, self.changelog = deployment.topics.group(name), deployment.topics.changelog(name)
        self.members, self.partitions = deployment.topics.members(name), deployment.versions.tasks_of(name)
        self.runners: dict[int, R] = {}  # the tasks that are working
        self.notices = Notices()
        self._owners: dict[int, asyncio.Task[None]] = {}  # one for each partition that this worker holds
        self._endings: dict[int, asyncio.Task[None]] = {}  # of the tasks that it is giving up
        self._at_work: WeakSet[asyncio.Task[None]] = WeakSet()  # the owners, with those that are given up
        self._spawned: set[asyncio.Task[None]] = set()
        self._member: Member | None = None
        self.is_stopping = False
        self._failed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._writers = Writers(deployment, name, self._fail)
        self.readers = Readers(deployment.settings, self.group)
        self._facts: ChangelogFacts | None = None
        self._standbys = Standbys(deployment, name, self.changelog_facts, lambda: self._seating.reconsider())
        self._seating: Seating = Seating(deployment, name, self._standbys, self._assign)
        metrics.TASKS.labels(name).set_function(lambda: len(self.runners))
        metrics.RESTARTS.labels(name)
        metrics.DEAD_LETTERS.labels(name)

    def build(self, partition: int, copy: LocalCopy, outputs: Outputs, probe: Probe) -> R:
        """Runs in a thread, and may block."""
        raise NotImplementedError

    def activities(self) -> list[Coroutine[Any, Any, None]]:
        """What runs for as long as a membership does: at least one `read`."""
        raise NotImplementedError

    def changelog_facts(self) -> ChangelogFacts:
        """Blocks, and raises KafkaException."""
        administrator, topic = self.deployment.administrator, self.changelog
        topic_id = administrator.catalogue.look([topic])[topic].id
        if not self._facts or self._facts.id != topic_id:
            settings = TABLE | (administrator.settings_of([topic])[topic] if topic_id else {})
            self._facts = ChangelogFacts(topic, topic_id, int(settings["delete.retention.ms"]) / 1000)
        return self._facts

    async def run(self) -> None:
        """Ends only by being cancelled, or with an error that no retry can mend."""
        self._spawn(self._take_part())
        self._spawn(self._stand_by())
        await self._failed

    async def pass_on(self) -> None:
        """Before `stop`. Each task works until another worker has caught up with it."""
        await self._seating.pass_on(PASSING_ON)

    async def stop(self) -> None:
        """Commits what was done and leaves the group, as far as a few seconds allow. Neither is needed for safety."""
        self.is_stopping = self._writers.is_stopping = True
        for partition in list(self._owners):
            self._give_up(partition)
        if self._endings:
            await asyncio.wait(self._endings.values())
        await self._writers.close(WITHDRAWING)
        self._seating.stand_up()
        if self._member:
            await self._member.leave(LEAVING)
        for task in self._spawned:
            task.cancel()
        versions = self.deployment.versions
        await self._standbys.close(is_outdated=self.name != RESPOND and versions.ledger.epoch != versions.epoch)

    def unready(self) -> list[str]:
        is_in_group = self._member and (self._member.settled or self._seating.misses_a_worker)
        if self.is_stopping or not is_in_group:
            return [f"{self.name} is {'stopping' if self.is_stopping else 'waiting for its group'}"]
        restoring = [f"{self.name} {n} is being restored" for n in list(self._owners) if n not in self.runners]
        return restoring or self._seating.unready()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            self._spawned.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        self._spawned.add(task)
        return task

    def _fail(self, error: BaseException) -> None:
        self.is_stopping = True
        for owner in self._at_work:
            owner.cancel()  # a task may be half-way through a step, and must not be committed so
        if not self._failed.done():
            self._failed.set_exception(error)

    async def _stand_by(self) -> None:
        """Its clients connect first, so that a task that moves here does not wait for them."""
        with suppress(KafkaException):  # a task meets the same, and reports it
            await self._standbys.look_at_disk()
            outputs = await asyncio.to_thread(Outputs, self.deployment, self.name, 0)
            await self._writers.get_ready(_batch_bytes(outputs), self._written_to(outputs))
        await self._standbys.run()

    def _written_to(self, outputs: Outputs) -> list[str]:
        versions = self.deployment.versions
        return [*versions.topics(versions.ready).of_checkpoints(), *outputs.limits]

    async def _take_part(self) -> None:
        deployment = self.deployment
        self._seating.sit()  # without waiting for the group, which a dead member holds up for a whole session
        while not self.is_stopping:
            await deployment.outage.up.wait()
            settings, partitions, folder = deployment.settings, self.partitions, deployment.data_dir
            self._member = Member(settings, self.members, self.changelog, partitions, folder, self._deal, self._agent)
            activities = [self._spawn(activity) for activity in self.activities()]
            try:
                await self._member.run()
            except GroupLost as lost:
                if self.is_stopping:
                    return
                log.warning("%s lost its group and will join it again: %s", self.name, lost)
                if "GroupAuthorizationFailed" in str(lost):
                    cause = f"workers lack the right to Read the group {self.members}"
                    trouble = Trouble("group", self.members, cause, f"Grant it ({GRANT})")
                    deployment.troubles.set(self.group, [trouble], lasts=10)
            for activity in activities:
                activity.cancel()
            self._seating.stand_up()
            await self._member.leave(LEAVING)
            await asyncio.sleep(1)

    async def read(self, reader: Fetcher, cursors: Callable[[], list[Cursor]]) -> None:
        assert self._member
        deliver: Callable[[list[Fetched]], Awaitable[None]] = self._member.deliver
        while not self.is_stopping:
            reader.at_once = min(AT_ONCE, math.ceil(AT_ONCE * 4 * self.deployment.allowance.share))
            wanted = cursors()
            if batches := reader.fetch_ready(wanted) or await asyncio.to_thread(reader.fetch, wanted):
                await deliver(batches)
                del batches
                await asyncio.sleep(0)  # they are handled before the next are fetched, while the cache holds them
            self.notices.flush()

    async def _agent(self, stream: AsyncIterable[list[Fetched]]) -> None:
        async for batches in stream:
            try:
                while batches:
                    await self.hand_out(batches.pop(0))
            except Exception as error:
                self._fail(error)

    async def hand_out(self, batch: Fetched) -> None:
        cursor, runner = batch.cursor, self.runners.get(batch.cursor.task)
        if runner and cursor in runner.cursors and await runner.wait_for_room() and not self.is_stopping:
            if batch.follows != cursor.taken:
                place = f"{cursor.topic}[{cursor.partition}]"
                raise RuntimeError(f"a batch was lost: {place} is at {cursor.taken}, not {batch.follows}")
            cursor.taken = batch.position
            with ending_on_damage(runner):
                await runner.take(batch)

    def _deal(self, partitions: set[int]) -> None:
        if not self.is_stopping:
            self._seating.deal(partitions)

    def _assign(self, partitions: set[int]) -> None:
        """Partitions that stay ours are not disturbed."""
        if self.is_stopping:
            return
        for partition in sorted(self._owners.keys() - partitions):
            log.info("%s %d is given up", self.name, partition)
            self._give_up(partition)
        for partition in sorted(partitions - self._owners.keys()):
            self._standbys.reserve(partition)
            self._owners[partition] = self._spawn(self._own(partition, self._endings.get(partition)))
            self._at_work.add(self._owners[partition])

    def _give_up(self, partition: int) -> None:
        owner, earlier = self._owners.pop(partition), self._endings.get(partition)
        self._endings[partition] = self._spawn(self._end(partition, owner, earlier))

    async def _end(self, partition: int, owner: asyncio.Task[None], earlier: asyncio.Task[None] | None) -> None:
        """After a last checkpoint, so that the next owner does nothing twice."""
        if not earlier and (runner := self.runners.get(partition)):
            runner.finish()
            await asyncio.wait([owner], timeout=LAST_CHECKPOINT)
        owner.cancel()
        await asyncio.wait(filter(None, [owner, earlier]))
        if self._endings[partition] is asyncio.current_task():
            del self._endings[partition]
            if partition not in self._owners:
                self._standbys.release(partition)
        self.deployment.troubles.clear(f"{self.name} {partition}")
        metrics.WATERMARK.remove(self.name, partition)  # not before, since a task that fails falls behind too

    async def _own(self, partition: int, ending: asyncio.Task[None] | None) -> None:
        """`ending` is that of the task's last run in this worker, if it is not over."""
        if ending:
            await asyncio.wait([ending])
        failed_at = -math.inf
        while self._is_owner(partition):
            await self.deployment.outage.up.wait()
            if not await self._seating.confirm(partition):
                return
            try:
                await self._take_over(partition)
            except HandedOver:
                metrics.WATERMARK.remove(self.name, partition)
                self.deployment.versions.say(Handover(self.deployment.topics.epoch.number + 1, self.name, partition))
                await asyncio.to_thread(self.deployment.copies.discard, self.changelog, partition)
                return
            except KafkaException as error:
                if not self._is_owner(partition):
                    return
                log.warning("%s %d starts again from its last checkpoint: %s", self.name, partition, describe(error))
                metrics.RESTARTS.labels(self.name).inc()
                if not isinstance(error, StartAgain) and not self.deployment.outage.trouble:
                    if time.monotonic() - failed_at < SAME_TROUBLE:
                        self._report_failing(f"{self.name} {partition}", error)
                    failed_at = time.monotonic()
                await self._wait_to_retry()

    def _is_owner(self, partition: int) -> bool:
        return not self.is_stopping and self._owners.get(partition) is asyncio.current_task()

    def _report_failing(self, task: str, error: KafkaException) -> None:
        forbidden = "AUTHORIZATION" in error.args[0].name()
        remedy = f"Grant the missing right ({GRANT})" if forbidden else "Mend what Kafka names; the task then goes on"
        trouble = Trouble("task", task, f"the task {task} fails again and again: {describe(error)}", remedy)
        self.deployment.troubles.set(task, [trouble], lasts=SAME_TROUBLE)

    async def _wait_to_retry(self) -> None:
        await asyncio.sleep(RETRY)
        with suppress(KafkaException):
            await asyncio.to_thread(self.deployment.watch.refresh)
        patience = time.monotonic() + LONGEST_WAIT  # the topic that stops others may be none of this task's
        while self.deployment.watch.stops_tasks and time.monotonic() < patience:
            await asyncio.sleep(0.2)

    async def _take_over(self, partition: int) -> None:
        """Runs a task until it is stopped, or Kafka refuses something. Nothing of it is used again."""
        began, abandoned = time.monotonic(), threading.Event()
        lease, runner, copy = None, None, None

        def started() -> None:
            assert runner
            self.runners[partition] = runner
            self.deployment.troubles.shorten(f"{self.name} {partition}", SETTLING)
            metrics.TAKE_OVER.labels(self.name).observe(time.monotonic() - began)
            log.info("%s %d is working, after %.1f s", self.name, partition, time.monotonic() - began)

        try:
            async with self.readers.borrow() as reader:
                outputs = await asyncio.to_thread(Outputs, self.deployment, self.name, partition)
                lease = await self._writers.lease(partition, _batch_bytes(outputs))
                await lease.connect(self._written_to(outputs))
                claim = await lease.claim(self.deployment.pulse.worker)
                restoring = asyncio.to_thread(self._restore, claim, outputs, reader, abandoned)
                runner, copy = await lease.unless_lost(restoring)
            await lease.unless_lost(runner.run(lease, started))
        except DiskDamaged as damage:
            raise StartAgain(f"its state on disk is damaged, and is restored from Kafka: {damage}") from None
        finally:
            abandoned.set()
            if lease:
                lease.release()
            if runner:
                runner.close()
                if self.runners.get(partition) is runner:
                    del self.runners[partition]
            collector.collect_all_soon()
            if copy:
                await asyncio.to_thread(copy.close)

    def _restore(
        self, claim: Claim, outputs: Outputs, reader: TableReader, abandoned: threading.Event
    ) -> tuple[R, LocalCopy]:
        # The order matters: once the earlier owners are shut out, the end of the changelog is final.
        partition = claim.partition
        is_clear = Succession(self._writers.claims, claim, self.deployment.pulse.is_alive).is_clear
        facts, left = self.changelog_facts(), metrics.RESTORE.labels(self.name, partition).set

        def restore_into(copy: LocalCopy) -> tuple[R, LocalCopy]:
            try:
                log.debug("%s %d reads its changelog from offset %d", self.name, partition, copy.position)
                reader.catch_up(copy, facts.topic, partition, is_final=is_clear, abandoned=abandoned, on_progress=left)
                if is_handed_over(copy.rows):
                    raise HandedOver
                self._failed.get_loop().call_soon_threadsafe(self._seating.note_caught_up, partition)
                return copy.build(lambda: self.build(partition, copy, outputs, reader.probe)), copy
            except BaseException:
                copy.close()
                raise

        try:
            return restore_into(self._standbys.take_copy(partition, facts, abandoned))
        except DiskDamaged as why:
            log.warning("%s %d restores all its state from Kafka, since on its disk %s", self.name, partition, why)
            return restore_into(self._standbys.take_copy(partition, facts, abandoned))


def _batch_bytes(outputs: Outputs) -> int:
    return min(MOST_BYTES, *(limit // 2 for limit in outputs.limits.values()))
