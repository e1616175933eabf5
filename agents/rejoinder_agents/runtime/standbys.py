"""Keeps this worker's copies of other workers' tasks current, with one reader for all of a role's."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from threading import Event, Lock

from confluent_kafka import KafkaException

from rejoinder.cluster.beats import Freshness
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_copy import ChangelogFacts, LocalCopy
from rejoinder.cluster.probe import BEGINNING, END, Probe, describe
from rejoinder.cluster.reader import Cursor, Fetched, Fetcher
from rejoinder.cluster.table import Abandoned
from rejoinder.native import DiskDamaged
from rejoinder_agents import metrics
from rejoinder_agents.runtime.deployment import Deployment

log = logging.getLogger(__name__)
AT_ONCE = 4000  # records
NEAR = 10_000  # offsets from the end, which a take-over reads in a moment
STILL_CURRENT = 3  # seconds after it was near the end, since a large checkpoint arrives all at once
SETTLING = 1  # seconds before it counts, in which its worker connects and a small task is restored without it
RETRY = 1  # seconds


class _Standby:
    def __init__(self, copy: LocalCopy, task: int, offsets: range) -> None:
        """`offsets` are those that the changelog has. Raises DiskDamaged."""
        copy.check_within(offsets.start, offsets.stop)
        self.copy = copy
        self.cursor = Cursor(task, copy.facts.topic, task, copy.position or offsets.start, topic_id=copy.facts.id)
        self._end, self._near_at, self._began = offsets.stop, -math.inf, time.monotonic()
        self._first_end = offsets.stop  # being near that is not enough, since a rescale leaves large records

    @property
    def lag(self) -> int:
        return max(0, self._end - self.cursor.taken)

    def freshness(self) -> Freshness:
        has_caught_up = self.cursor.taken >= self._first_end  # the present end may never be seen under steady traffic
        if has_caught_up and self.lag <= NEAR and time.monotonic() - self._began > SETTLING:
            self._near_at = time.monotonic()
        return Freshness.CURRENT if time.monotonic() - self._near_at < STILL_CURRENT else Freshness.BEHIND

    def apply(self, batch: Fetched) -> None:
        self.copy.follow(batch.messages)
        self.cursor.taken = batch.position
        if batch.end is not None:
            self._end = batch.end
            if batch.position >= batch.end:
                self.copy.reached(batch.position)
        if self.lag <= NEAR:
            self.copy.stay_ready()


class Standbys:
    """A task's copy passes between its standby and the task itself. Whoever opens, follows or closes it holds its lock.

    `on_change` is called whenever `freshness` may have changed. Methods belong to the event loop, unless they block.
    """

    def __init__(
        self, deployment: Deployment, role: str, facts: Callable[[], ChangelogFacts], on_change: Callable[[], None]
    ) -> None:
        self._deployment, self._role, self._facts, self._on_change = deployment, role, facts, on_change
        self._changelog, self._group = deployment.topics.changelog(role), deployment.topics.group(role)
        self._locks = [Lock() for _ in range(deployment.versions.tasks_of(role))]
        self._wanted: set[int] = set()
        self._spare: set[int] = set()
        self._reserved: set[int] = set()
        self._on_disk: set[int] = set()
        self._open: dict[int, _Standby] = {}
        self._woken = asyncio.Event()

    def follow(self, tasks: set[int], spare: set[int]) -> None:
        """The copies of the `spare` tasks are of no more use."""
        self._wanted, self._spare = tasks, spare
        self._woken.set()

    def reserve(self, task: int) -> None:
        """The task is to run in this worker, which leaves its copy alone until `release`."""
        self._reserved.add(task)
        self._on_disk.add(task)

    def release(self, task: int) -> None:
        self._reserved.discard(task)
        self._woken.set()

    def take_copy(self, task: int, facts: ChangelogFacts, abandoned: Event) -> LocalCopy:
        """Blocks. For the take-over of a task that is reserved."""
        with self._locks[task]:
            if abandoned.is_set():
                raise Abandoned  # opening would close the copy for whoever has it now
            if (standby := self._open.pop(task, None)) and standby.copy.facts == facts:
                return standby.copy
            return self._deployment.copies.open(facts, task)

    def freshness(self) -> dict[int, Freshness]:
        """Any thread may ask."""
        followed = {task: standby.freshness() for task, standby in self._followed().items()}
        return dict.fromkeys(self._on_disk.copy(), Freshness.BEHIND) | followed

    def behind(self, tasks: Iterable[int]) -> set[int]:
        freshness = self.freshness()
        return {task for task in tasks if freshness.get(task) != Freshness.CURRENT}

    def _followed(self) -> dict[int, _Standby]:
        return {task: standby for task, standby in self._open.copy().items() if self._is_to_follow(task)}

    def _is_to_follow(self, task: int) -> bool:
        return task in self._wanted and task not in self._reserved

    async def look_at_disk(self) -> None:
        """Finds what an earlier worker has left there. Raises KafkaException."""
        held = await asyncio.to_thread(lambda: self._deployment.copies.held(self._facts()))
        self._on_disk |= held.intersection(range(len(self._locks)))
        self._on_change()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            try:
                await self._keep_current()
                await self._woken.wait()
            except KafkaException as error:
                log.debug("the standbys of %s wait: %s", self._role, describe(error))  # its owners report the cause
                await asyncio.sleep(RETRY)
                await self._deployment.outage.up.wait()

    async def close(self, is_outdated: bool) -> None:
        """After `run`. `is_outdated` says that a rescale has replaced the changelog."""
        self.follow(set(), self._on_disk.copy() if is_outdated else set())
        self._report()
        with suppress(CannotRun):  # the disk is full, and the next start reads a longer tail
            await asyncio.to_thread(self._put_away)

    async def _keep_current(self) -> None:
        """Returns when there is nothing to follow."""
        reader = None
        while True:
            if self._wanted - self._reserved:
                reader = reader or self._new_reader()
            await asyncio.to_thread(self._step, reader)
            self._report()
            self._on_change()
            if not self._wanted - self._reserved:
                return

    def _new_reader(self) -> Fetcher:
        for standby in self._open.copy().values():
            standby.cursor.fetched = standby.cursor.taken
        reader = Fetcher(self._deployment.settings, self._group, [self._changelog], report_ends=True)
        reader.at_once = AT_ONCE
        return reader

    def _report(self) -> None:
        pulse, group = self._deployment.pulse, self._deployment.topics.members(self._role)
        lags = {task: standby.lag for task, standby in self._followed().items()}
        if lags == pulse.lags.get(group, {}):
            return
        for task in pulse.lags.get(group, {}).keys() - lags.keys():
            metrics.STANDBY_LAG.remove(self._role, task)
        for task, lag in lags.items():
            metrics.STANDBY_LAG.labels(self._role, task).set(lag)
        pulse.lags = pulse.lags | {group: lags}

    # All that follows blocks

    def _step(self, reader: Fetcher | None) -> None:
        self._put_away()
        if reader is None:
            return
        if new := [task for task in self._wanted if self._is_to_follow(task) and task not in self._open]:
            self._begin(new)
        followed = self._followed()
        for batch in reader.fetch([standby.cursor for standby in followed.values()]):
            self._apply(followed[batch.cursor.task], batch)

    def _put_away(self) -> None:
        """Closes the copies that are not to be followed, or whose topic is gone, and deletes the spare ones."""
        topic = self._deployment.watch.facts.get(self._changelog)
        for task, standby in self._open.copy().items():
            if task not in self._wanted or (topic and topic.id != standby.copy.facts.id):
                with self._locks[task], suppress(DiskDamaged):
                    if task not in self._reserved and self._open.get(task) is standby:
                        del self._open[task]
                        with closing(standby.copy):
                            standby.copy.flush()
        for task in self._spare & self._on_disk:
            with self._locks[task]:
                if task not in self._reserved and task not in self._open:
                    self._on_disk.discard(task)
                    self._deployment.copies.discard(self._changelog, task)

    def _begin(self, tasks: list[int]) -> None:
        topic, probe = self._changelog, Probe(self._deployment.settings, self._group)
        self._deployment.watch.look([topic])
        facts, places = self._facts(), [(topic, task) for task in tasks]
        starts, ends = probe.offsets(places, BEGINNING), probe.offsets(places, END)
        for task in tasks:
            with self._locks[task], suppress(DiskDamaged):  # it is empty when it is opened again
                if self._is_to_follow(task):
                    copy = self._deployment.copies.open(facts, task)
                    self._on_disk.add(task)
                    self._open[task] = _Standby(copy, task, range(starts[topic, task], ends[topic, task]))

    def _apply(self, standby: _Standby, batch: Fetched) -> None:
        task = batch.cursor.task
        with self._locks[task]:
            if self._open.get(task) is not standby:
                return
            try:
                if batch.jumped:
                    raise DiskDamaged(f"the changelog no longer has offset {batch.follows}")
                standby.apply(batch)
            except DiskDamaged as why:
                log.warning("the standby of %s %d begins anew, since on its disk %s", self._role, task, why)
                del self._open[task]
                self._deployment.copies.discard(self._changelog, task)
