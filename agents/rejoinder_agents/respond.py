"""The respond role: delivers what waits in the outboxes of webhook, mail and command sinks, at least once."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
from confluent_kafka import Message, TopicPartition

from rejoinder.adapters.courier import Courier
from rejoinder.cluster import dead_letters
from rejoinder.cluster.catalogue import READ
from rejoinder.cluster.checkpoint import StartAgain, Writes
from rejoinder.cluster.clock import next_beat
from rejoinder.cluster.dead_letters import DeadLetter
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_copy import LocalCopy
from rejoinder.cluster.probe import BEGINNING, Probe
from rejoinder.cluster.reader import Cursor, Fetched, Fetcher
from rejoinder.cluster.troubles import Trouble, loss_record
from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import facts_of_record
from rejoinder.kernel.batches import Incompatible
from rejoinder.model.deliveries import RESPOND, Command
from rejoinder_agents import metrics
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.notices import Notices
from rejoinder_agents.runtime.outputs import Outputs
from rejoinder_agents.runtime.role import Role
from rejoinder_agents.runtime.writer import Lease

log = logging.getLogger(__name__)
FORMAT = 2  # of a stored position: this number, the offset, and the id of the topic. Format 1 differs only in fencing
CHECKPOINT_EVERY = 0.2  # seconds; a crash repeats what was delivered since the last
LAST_ATTEMPT = 2  # seconds that attempts under way get at shutdown
MOST_UNSAVED = 2000  # deliveries; so a worker that has lost Kafka, or its partitions, soon stops
MOST_WAITING = 2**20  # bytes, beyond which the rest of a partition stays in its outbox


def couriers_of(compiled: Compiled, allow_commands: bool) -> dict[str, Courier]:
    """By sink. Raises CannotRun or Mistake, so that a worker which could not deliver does not start."""
    sinks = {name: sink for name, sink in compiled.program.sinks.items() if sink.delivery}
    for name, sink in sinks.items():
        if sink.delivery and isinstance(sink.delivery.target, Command) and not allow_commands:
            raise CannotRun(f"the sink `{name}` runs a command, which needs --allow-commands")
    return {name: Courier(sink, compiled.application) for name, sink in sinks.items()}


class Lane:
    """One partition of one outbox. Lanes share nothing that could make one wait for another."""

    def __init__(self, cursor: Cursor, courier: Courier, notices: Notices) -> None:
        self.cursor, self.sink, self._courier, self._notices = cursor, cursor.source, courier, notices
        self.position = cursor.taken  # all before it is delivered, or among `letters`
        self.letters: list[DeadLetter] = []
        self.losses: list[Trouble] = []
        self.waiting_bytes = 0
        self._waiting = deque[Message]()
        self._under_way = deque[tuple[Message, asyncio.Task[DeadLetter | None]]]()
        self._unsaved = 0
        self._stopped = False
        self._error: BaseException | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    def take(self, batch: Fetched) -> None:
        if batch.jumped and batch.position > batch.follows:
            reason = f"offsets {batch.follows} to {batch.position - 1} were deleted before they were delivered"
            self.letters.append(DeadLetter(reason, {"sink": self.sink, "topic": self.cursor.topic}, value=b""))
            self.note_loss(reason)
        self._waiting += batch.messages
        self.waiting_bytes += sum(map(len, batch.messages))
        self._advance()

    def note_loss(self, reason: str) -> None:
        cause = f"responses of the sink `{self.sink}` may be lost in {self.cursor.topic}: {reason}"
        self.losses.append(Trouble("records", self.cursor.topic, cause, "Tell the receiver what it may have missed"))

    def checkpoint(self) -> list[DeadLetter]:
        """The dead letters before `position`. They must be committed together."""
        if self._error:
            raise self._error
        letters, self.letters = self.letters, []
        return letters

    def saved(self) -> None:
        self._unsaved = 0
        self._advance()

    def stop(self, abruptly: bool) -> None:
        self._stopped = True
        for _, attempt in self._under_way if abruptly else ():
            attempt.cancel()

    def _advance(self, _: object = None) -> None:
        while self._under_way and (attempt := self._under_way[0][1]).done():
            if attempt.cancelled() or attempt.exception():
                self._error = None if attempt.cancelled() else attempt.exception()
                return
            self.waiting_bytes -= len(self._under_way.popleft()[0])
            self.letters += filter(None, [attempt.result()])
            self._unsaved += 1
        room = self._courier.delivery.in_flight if self._unsaved < MOST_UNSAVED and not self._stopped else 0
        while self._waiting and len(self._under_way) < room:
            attempt = asyncio.create_task(self._deliver(message := self._waiting.popleft()))
            attempt.add_done_callback(self._advance)
            self._under_way.append((message, attempt))
        oldest = self._under_way[0][0] if self._under_way else self._waiting[0] if self._waiting else None
        self.position = self.cursor.taken if oldest is None else oldest.offset() or 0

    @property
    def age(self) -> float:
        """Of the oldest response that is being delivered, in seconds."""
        return time.time() - self._under_way[0][0].timestamp()[1] / 1000 if self._under_way else 0

    async def _deliver(self, message: Message) -> DeadLetter | None:
        written, why = message.timestamp()[1] / 1000, facts_of_record(message)
        undelivered = await self._courier.deliver(message.value() or b"", written, self._failed, why)
        metrics.DELIVERIES.labels(self.sink, "dead-letter" if undelivered else "delivered").inc()
        if not undelivered:
            return None
        place = {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
        origin = {"sink": self.sink, **place, "attempts": undelivered.attempts}
        return DeadLetter(undelivered.reason, origin, message.key(), message.value(), dead_letters.headers_of(message))

    def _failed(self, reason: str) -> None:
        metrics.DELIVERIES.labels(self.sink, "retried").inc()
        self._notices.add(f"failed `{self.sink}` attempt", 1, f"{reason}; trying again")


class RespondRunner:
    """A task has no state but its lanes' positions. Those and the dead letters are committed in one transaction."""

    def __init__(self, role: "RespondRole", lanes: list[Lane], limit: int, outboxes: dict[str, str]) -> None:
        self._outboxes = outboxes  # the ids of those that could be read when it began
        self._role, self._limit, self.lanes = role, limit, {lane.cursor: lane for lane in lanes}
        self.cursors = list(self.lanes)
        self._saved: dict[Cursor, int] = {}
        self._finishing = asyncio.Event()

    async def wait_for_room(self) -> bool:
        return not self._finishing.is_set()  # a full lane is paused instead, since waiting would hold up the others

    async def take(self, batch: Fetched) -> None:
        self.lanes[batch.cursor].take(batch)

    async def run(self, lease: Lease, started: Callable[[], None]) -> None:
        await self._checkpoint(lease)
        started()
        while not self._finishing.is_set():
            with suppress(TimeoutError):
                now = time.monotonic()
                await asyncio.wait_for(self._finishing.wait(), next_beat(now + 0.002, CHECKPOINT_EVERY) - now)
            await self._checkpoint(lease)
            if self._role.readable_outboxes() != self._outboxes:
                raise StartAgain("one of its outboxes has come or gone")
        deadline = time.monotonic() + LAST_ATTEMPT
        while any(lane.is_busy for lane in self.lanes.values()) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        await self._checkpoint(lease)

    async def _checkpoint(self, lease: Lease) -> None:
        letters = [letter for lane in self.lanes.values() for letter in lane.checkpoint()]
        moved = {c: lane.position for c, lane in self.lanes.items() if lane.position != self._saved.get(c)}
        for cursor, lane in self.lanes.items():
            metrics.OUTBOX_AGE.labels(lane.sink, cursor.partition).set(lane.age)
        losses = [lane.losses.pop() for lane in self.lanes.values() if lane.losses]
        if not moved and not letters and not losses:
            return
        await lease.commit(self._writes(lease.partition, moved, letters, losses))
        self._saved |= moved
        for lane in self.lanes.values():
            lane.saved()
        for loss in losses:
            log.error("%s", loss)
            metrics.LAST_LOSS.labels(loss.kind, loss.subject).set_to_current_time()
        if letters:
            metrics.count_dead_letters(RESPOND, len(letters))
            self._role.notices.add("dead letter", len(letters), f"the last is from {letters[-1]}")

    def _writes(
        self, partition: int, moved: dict[Cursor, int], letters: list[DeadLetter], losses: list[Trouble]
    ) -> Writes:
        topics, readable = self._role.deployment.topics, self._role.readable_outboxes()
        records = [letter.record(topics.dead_letters, 0, self._limit) for letter in letters]
        return Writes(
            self._role.changelog,
            partition,
            records + [loss_record(topics.progress, loss) for loss in losses],
            [(_row(c.source, c.partition), msgspec.json.encode([FORMAT, at, c.topic_id])) for c, at in moved.items()],
            [TopicPartition(c.topic, c.partition, at) for c, at in moved.items() if c.topic in readable],
        )

    def finish(self) -> None:
        self._finishing.set()
        for lane in self.lanes.values():
            lane.stop(abruptly=False)

    def close(self) -> None:
        self._finishing.set()
        for cursor, lane in self.lanes.items():
            lane.stop(abruptly=True)
            metrics.OUTBOX_AGE.remove(lane.sink, cursor.partition)


def _row(sink: str, partition: int) -> bytes:
    return f"{sink}/{partition}".encode()


class RespondRole(Role[RespondRunner]):
    def __init__(self, deployment: Deployment, couriers: dict[str, Courier]) -> None:
        super().__init__(deployment, RESPOND)
        self._couriers = couriers

    def build(self, partition: int, copy: LocalCopy, outputs: Outputs, probe: Probe) -> RespondRunner:
        topics, lanes = self.deployment.topics, list[Lane]()
        found = self.deployment.watch.look([topics.sinks[sink] for sink in self._couriers])
        outboxes = {topic: facts.id for topic, facts in found.items() if facts.allows(READ)}
        for sink in (sink for sink in self._couriers if topics.sinks[sink] in outboxes):
            topic = topics.sinks[sink]
            for number in range(partition, found[topic].partitions, self.partitions):
                cursor = Cursor(partition, topic, number, 0, sink, outboxes[topic])
                lanes.append(self._lane(cursor, copy.get(_row(sink, number)), probe))
        return RespondRunner(self, lanes, outputs.limits[topics.dead_letters], outboxes)

    def _lane(self, cursor: Cursor, row: bytes | None, probe: Probe) -> Lane:
        version, position, *identity = msgspec.json.decode(row) if row else (FORMAT, None)
        if version > FORMAT:
            raise Incompatible(f"{self.changelog} was written by a later version of Rejoinder")
        is_recreated = identity not in ([], [cursor.topic_id])
        if position is None or is_recreated:
            position = probe.offsets([place := (cursor.topic, cursor.partition)], BEGINNING)[place]
        lane = Lane(replace(cursor, fetched=position), self._couriers[cursor.source], self.notices)
        if is_recreated:
            lane.note_loss("it was deleted and made again")
        return lane

    def readable_outboxes(self) -> dict[str, str]:
        """With their ids. One that cannot be read must not hold up the others."""
        topics = [self.deployment.topics.sinks[sink] for sink in self._couriers]
        facts = self.deployment.watch.facts
        return {topic: facts[topic].id for topic in topics if facts[topic].allows(READ)}

    def activities(self) -> list[Coroutine[Any, Any, None]]:
        outboxes = [self.deployment.topics.sinks[sink] for sink in self._couriers]
        return [self.read(Fetcher(self.deployment.settings, self.group, outboxes, report_ends=True), self._cursors)]

    def _cursors(self) -> list[Cursor]:
        lanes = (lane for runner in self.runners.values() for lane in runner.lanes.values())
        return [lane.cursor for lane in lanes if lane.waiting_bytes < MOST_WAITING]

    async def stop(self) -> None:
        await super().stop()
        await asyncio.gather(*(courier.close() for courier in self._couriers.values()))
