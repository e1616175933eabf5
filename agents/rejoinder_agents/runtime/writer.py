"""Commits the checkpoints of a role's tasks together: those that are due at one time share a transaction."""

import asyncio
import logging
import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import KafkaException

from rejoinder.cluster.checkpoint import Answers, StartAgain, Transactions, Writes, in_thread
from rejoinder.cluster.claims import Claim, Claimant, Claims
from rejoinder.cluster.probe import describe, new_consumer
from rejoinder.cluster.troubles import Trouble
from rejoinder_agents.runtime.deployment import Deployment

log = logging.getLogger(__name__)
MOST_BYTES = 16 * 2**20  # in one transaction, at the full allowance. A larger checkpoint has one to itself
GATHER, LONGEST_GATHER = 0.002, 0.05  # seconds for which a checkpoint waits for others: due, and being encoded
THROTTLED, QUOTA_SHOWS_FOR = 1.0, 20  # seconds
T = TypeVar("T")


class Intent(NamedTuple):
    """Of a checkpoint, as it is taken."""

    began: float  # by the monotonic clock
    share: float  # of the allowance
    was_full: bool


@dataclass(eq=False)
class _Entry:
    """A checkpoint that waits for its transaction."""

    lease: "Lease"
    intent: Intent
    writes: Writes
    size: int
    topic_ids: Mapping[str, str]
    done: asyncio.Future[float] = field(default_factory=asyncio.Future)


class Lease:
    """One task's use of a writer, from its claim until it is released."""

    def __init__(self, writer: "Writer", partition: int) -> None:
        self._writer, self.partition = writer, partition
        self._working: asyncio.Future[Any] | None = None
        self.intent: Intent | None = None  # of a checkpoint that is being encoded
        self.last_transaction: asyncio.Future[bool] | None = None  # whether it is known to have ended
        self._claiming: asyncio.Future[Claim] | None = None

    async def claim(self, worker: str) -> Claim:
        writer = self._writer
        claimant = Claimant(writer.id, writer.generation, worker)
        self._claiming = asyncio.get_running_loop().run_in_executor(None, writer.claims.make, self.partition, claimant)
        return await asyncio.shield(self._claiming)

    async def unless_lost(self, work: Coroutine[Any, Any, T]) -> T:
        """Cancels the work and raises KafkaException if the writer fails, as it may for another task."""
        self._working = asyncio.ensure_future(work)
        if self._writer.error:
            self.interrupt()
        try:
            result: T = await self._working
            return result
        except asyncio.CancelledError:
            if self._writer.error and (caller := asyncio.current_task()) and not caller.cancelling():
                raise KafkaException(*self._writer.error.args) from None
            raise
        finally:
            self._working = None

    def interrupt(self) -> None:
        if self._working:
            self._working.cancel()

    async def connect(self, topics: Collection[str]) -> None:
        """To those that it is about to write to."""
        await self._writer.connect(topics)

    def announce(self, was_full: bool) -> None:
        """A checkpoint is about to come, for which the others wait a moment."""
        self.intent = Intent(time.monotonic(), self._writer.allowance.share, was_full)

    async def commit(self, writes: Writes, topic_ids: Mapping[str, str] | None = None) -> float:
        """Returns when the first checkpoint of its transaction was taken. After an exception, discard the task.

        It belongs within `unless_lost`. It commits only if the topics that the task has read from still have these ids.
        """
        intent, self.intent = self.intent or Intent(time.monotonic(), self._writer.allowance.share, False), None
        entry = _Entry(self, intent, writes, writes.size, topic_ids or {})
        self._writer.queue(entry)
        return await entry.done

    async def withdraw(self) -> None:
        """If it cannot, the task's next owner fences the writer."""
        if self._claiming:
            with suppress(KafkaException):
                claim = await self._claiming
                if self.last_transaction is None or await self.last_transaction:
                    await asyncio.to_thread(self._writer.claims.withdraw, claim)

    def release(self) -> None:
        """Nothing more is committed for the task, but for a transaction that is under way."""
        self._writer.release(self)


class Writer:
    """One transactional producer. Its first failure ends it, and all the tasks that it wrote for."""

    def __init__(self, writers: "Writers", transactional_id: str, generation: int) -> None:
        self._writers, self._deployment = writers, writers.deployment
        self.claims, self.allowance = writers.claims, writers.deployment.allowance
        self.id, self.generation = transactional_id, generation
        self.error: KafkaException | None = None
        self.ended = asyncio.Event()
        self._transactions: Transactions | None = None
        self._opened, self._queued = asyncio.Event(), asyncio.Event()
        self._leases: set[Lease] = set()
        self._queue = deque[_Entry]()
        self._unsettled: asyncio.Future[bool] | None = None  # a transaction that may be open

    async def connect(self, topics: Collection[str]) -> None:
        await self._opened.wait()
        if self._transactions:
            await asyncio.to_thread(self._transactions.connect, topics)

    async def lease(self, partition: int) -> Lease:
        await self._opened.wait()
        if self.error:
            raise KafkaException(*self.error.args)
        self._leases.add(lease := Lease(self, partition))
        return lease

    def queue(self, entry: _Entry) -> None:
        if self.error:
            raise KafkaException(*self.error.args)
        assert entry.lease in self._leases, "a task commits after its release"
        self._queue.append(entry)
        self._queued.set()

    def release(self, lease: Lease) -> None:
        self._leases.remove(lease)
        self._queue = deque(entry for entry in self._queue if entry.lease is not lease)
        self._writers.start(lease.withdraw(), self._writers.withdrawals)

    async def run(self, former: "Writer | None", batch_bytes: int) -> None:
        try:
            if former:
                await former.ended.wait()  # its last fence must not hit this one
                del former
            self._transactions = await asyncio.to_thread(self._open, batch_bytes)
            self._opened.set()
            while True:
                await self._gather()
                if entries := self._next_entries():
                    await self._commit(self._transactions, entries)
                    del entries
        except KafkaException as error:
            self._fail(KafkaException(*error.args))  # without the traceback, which holds the checkpoints
            await self._settle()
        finally:
            self.ended.set()
            last_use, self._transactions = [self._transactions], None
            asyncio.get_running_loop().run_in_executor(None, last_use.clear)  # a client blocks while its threads end

    def _open(self, batch_bytes: int) -> Transactions:
        transactions = Transactions(self._deployment.settings, self.id, batch_bytes, self.allowance.has_met_quota)
        transactions.connect([self.claims.changelog])
        transactions.fence()
        self.claims.note_fenced(self.id, self.generation - 1)
        return transactions

    async def _gather(self) -> None:
        while not self._queue:
            self._queued.clear()
            await self._queued.wait()
        while time.monotonic() < self.allowance.not_before and not self._writers.is_stopping:
            await asyncio.sleep(LONGEST_GATHER)
        deadline = time.monotonic() + LONGEST_GATHER
        while len(self._queue) < len(self._leases) and time.monotonic() < deadline:
            await asyncio.sleep(GATHER)
            recently = time.monotonic() - LONGEST_GATHER
            if not any(lease.intent and lease.intent.began > recently for lease in self._leases):
                return

    def _next_entries(self) -> list[_Entry]:
        entries: list[_Entry] = []
        room = MOST_BYTES * self.allowance.share
        while self._queue and (not entries or self._queue[0].size <= room):
            entries.append(self._queue.popleft())
            room -= entries[-1].size
        return entries

    async def _commit(self, transactions: Transactions, entries: list[_Entry]) -> None:
        began, answers, is_full = time.monotonic(), transactions.answers, bool(self._queue)
        share = max(entry.intent.share for entry in entries)
        self._unsettled = settled = asyncio.Future[bool]()
        for entry in entries:
            entry.lease.last_transaction = settled
        try:
            refused = await in_thread(lambda: self._write(transactions, entries))
        except KafkaException:
            self.allowance.failed(share, time.monotonic() - began, answers.throttled)
            self._writers.suspects |= {entry.lease.partition for entry in self._culprits(entries, answers)}
            raise
        finally:
            self._heed(answers)
        self._unsettled = None
        settled.set_result(True)
        is_full |= any(entry.intent.was_full for entry in entries)
        self.allowance.committed(share, time.monotonic() - began, is_full, answers.throttled)
        first = min(entry.intent.began for entry in entries)
        for entry in (entry for entry in entries if not entry.done.cancelled()):
            if topic := refused.get(entry):
                entry.done.set_exception(StartAgain(f"{topic} was deleted and made again"))
            else:
                entry.done.set_result(first)

    def _write(self, transactions: Transactions, entries: list[_Entry]) -> dict[_Entry, str]:
        """Blocks. Returns the entries that it has left out, each with the topic that is no longer the same."""
        found = self._deployment.administrator.catalogue.look({topic for e in entries for topic in e.topic_ids})
        refused = {
            entry: topic
            for entry in entries
            for topic, expected in entry.topic_ids.items()
            if found[topic].partitions and found[topic].id != expected
        }
        if checkpoints := [entry.writes for entry in entries if entry not in refused]:
            transactions.commit(checkpoints, self._writers.group_metadata)
        return refused

    def _culprits(self, entries: list[_Entry], answers: Answers) -> list[_Entry]:
        if entries[0].size > MOST_BYTES * self.allowance.share and len(entries) == 1:
            return entries
        refusing = answers.refusing
        return [entry for entry in entries if any(record.topic in refusing for record in entry.writes.records)]

    def _heed(self, answers: Answers) -> None:
        for topic, reason in answers.rejections.items():
            self._deployment.watch.note_rejection(topic, reason)
        if answers.throttled > THROTTLED:
            name = self._deployment.topics.name
            cause = f"a quota throttles the writes to the topics of {name}, so it works slowly and in small steps"
            trouble = Trouble("quota", name, cause, "Raise producer_byte_rate for the workers' user or client")
            self._deployment.troubles.set("quota", [trouble], lasts=QUOTA_SHOWS_FOR)

    def _fail(self, error: KafkaException) -> None:
        self.error = error
        self._opened.set()
        self._queue.clear()
        for lease in self._leases:
            lease.interrupt()

    async def _settle(self) -> None:
        """Fences itself, so that its last transaction hides nothing from readers, and its claims can be withdrawn."""
        if self._unsettled:
            try:
                await asyncio.to_thread(self.claims.fence, Claimant(self.id, self.generation, ""))
                self._unsettled.set_result(True)
            except KafkaException as error:
                log.debug("the last transaction of %s may still be open: %s", self.id, describe(error))
                self._unsettled.set_result(False)


class Writers:
    """Those of one role in one worker. There is one, and a second for tasks whose checkpoints made the first fail.

    Each keeps its transactional id while the worker lives, so that failures leave no ids behind.
    """

    def __init__(self, deployment: Deployment, role: str, fail: Callable[[BaseException], None]) -> None:
        """`fail` is told of an error that no retry can mend."""
        self.deployment, self._fail, group = deployment, fail, deployment.topics.group(role)
        self.claims = Claims(deployment.settings, deployment.topics, role)
        # Of a consumer that is in no generation, so that a rebalance does not fail a checkpoint.
        self.group_metadata = new_consumer(deployment.settings, group).consumer_group_metadata()
        self.suspects: set[int] = set()  # partitions, until their next take-over
        self.withdrawals: set[asyncio.Task[None]] = set()
        self.is_stopping = False
        self._id = f"{group}.{uuid.uuid4().hex[:16]}"
        self._writers: dict[str, Writer] = {}  # by id
        self._running: set[asyncio.Task[None]] = set()

    async def lease(self, partition: int, batch_bytes: int) -> Lease:
        """Raises KafkaException."""
        name = f"{self._id}-apart" if partition in self.suspects else self._id
        self.suspects.discard(partition)
        return await self._writer(name, batch_bytes).lease(partition)

    async def get_ready(self, batch_bytes: int, topics: Collection[str]) -> None:
        """Does beforehand what the first lease would have to wait for. Raises KafkaException."""
        writer = self._writer(self._id, batch_bytes)
        await asyncio.to_thread(self.claims.connect)
        await writer.connect(topics)

    def _writer(self, name: str, batch_bytes: int) -> Writer:
        former = self._writers.get(name)
        if former is None or former.error:
            self._writers[name] = Writer(self, name, former.generation + 1 if former else 0)
            self.start(self._writers[name].run(former, batch_bytes), self._running)
        return self._writers[name]

    def start(self, work: Coroutine[Any, Any, None], among: set[asyncio.Task[None]]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            among.remove(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        among.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)

    async def close(self, patience: float) -> None:
        """After the tasks have ended."""
        if self.withdrawals:
            await asyncio.wait(self.withdrawals, timeout=patience)
        for task in (*self._running, *self.withdrawals):
            task.cancel()
