"""A worker's view of the versions: it follows the topic, makes each version ready, and speaks for its tasks."""

import asyncio
import logging
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import takewhile

from confluent_kafka import KafkaException

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.clock import wall
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.needs import Use
from rejoinder.cluster.probe import describe
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.troubles import Trouble
from rejoinder.cluster.versions.errors import Conflict
from rejoinder.cluster.versions.ledger import Obstacle, Proposal, Readiness, Record
from rejoinder.cluster.versions.preflight import lacking_right, new_needs, schema_obstacles
from rejoinder.cluster.versions.store import Versions
from rejoinder.compiler.own_parts import lacking, storable
from rejoinder.formats.messages import Unavailable
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE, Program
from rejoinder.model.deliveries import RESPOND
from rejoinder.model.problems import InvalidApplication, Mistake
from rejoinder.model.times import SECOND, format_time
from rejoinder_agents import metrics
from rejoinder_agents.runtime.troubles import Troubles

log = logging.getLogger(__name__)
RETRY = 3  # seconds
UNMANNED = 10 * SECOND  # for which a version may wait for a service's worker, before that is trouble


class NotYet(Exception):
    """This worker cannot run a version until an operator has acted."""


class Following:
    """Methods that say so block; the others belong to the event loop."""

    def __init__(self, versions: Versions, partitions: int, administrator: Administrator, troubles: Troubles) -> None:
        """It belongs to the administrator's epoch."""
        self._own, self._partitions, self.epoch = versions.own, partitions, administrator.epoch
        self._administrator, self._troubles = administrator, troubles
        self._versions = versions
        self.ledger, self.compiled = self._versions.topic.ledger, self._versions.compiled
        self._prepared: set[int] = set()  # they are compiled, and what they need anew is there
        self._topics: dict[int, Topics] = {}
        self._roles: Collection[str] = ()
        self._unsaid: set[Record] = set()
        self._changed, self._noted = asyncio.Event(), asyncio.Event()
        self.agreed = 0  # the newest version that has an instant

    def open(self) -> None:
        """Blocks. Stores the worker's own files if there is no version yet.

        Raises CannotRun, KafkaException, or NotYet if it cannot run a version that has an instant.
        """
        if not self._versions.topic.catch_up().latest:
            self._start_first()
        for number in self.ledger.since(self.ledger.oldest_running):
            try:
                self._prepare(number)
            except NotYet as why:
                if self.ledger.instant(number) is None:
                    break  # `run` tries again, and says so
                self._report(number, why)
                raise
        self._troubles.clear("version")
        self.agreed = self.ledger.agreed
        latest, files = self._versions.version(self.ledger.latest), storable(self._own)
        if files != latest.files:
            self._provide(Topics(self._own, self.epoch))  # for a role or an outbox that a deploy has yet to bring
            same = [version.number for version in self._versions.history() if version.files == files]
            log.warning(
                "this worker follows the deployed version %d, by %s; its own files are %s",
                *(latest.number, latest.author),
                f"those of version {same[-1]}" if same else "different, and take effect with `rejoinder deploy`",
            )

    def _start_first(self) -> None:
        """With no version stored, other files can still take the place of these."""
        topics = Topics(self._own, self.epoch)
        if refusals := self._provide(topics):
            raise CannotRun(next(iter(refusals.values())))
        self._administrator.verify(topics, self._partitions)
        with suppress(Conflict):
            self._versions.store_first(f"worker on {socket.gethostname()}", "First start")

    def _provide(self, topics: Topics) -> dict[str, str]:
        def was_read(topic: str) -> bool:
            return self._administrator.has_run() and topic in self._versions.sources_read()

        return self._administrator.provide(topics, self._partitions, was_read)

    def _prepare(self, number: int) -> None:
        """Blocks. A version with an instant must run whatever its sources and sinks do; one without may wait."""
        is_waiting = self.ledger.instant(number) is None
        try:
            compiled = self.compiled(number)
            # One that runs already may have a Python service that this worker lacks; it then leaves that role out.
            if missing := lacking(compiled, self._own, services=is_waiting):
                raise NotYet(f"its own files lack {' and '.join(missing)}. Restart it with that version's files")
            topics = self._topics[number] = Topics(compiled, self.epoch)
        except (InvalidApplication, Mistake) as error:
            raise NotYet(f"{getattr(error, 'problem', error)}. Mend that") from None
        refusals = self._provide(topics)
        try:
            self._administrator.verify(topics, self._partitions)
            if is_waiting:
                self._check_beforehand(number, refusals)
        except (CannotRun, Unavailable) as error:
            if not is_waiting:
                raise
            raise NotYet(f"{error}. Mend that") from None
        self._prepared.add(number)

    def _check_beforehand(self, number: int, refusals: dict[str, str]) -> None:
        before = self.ledger.before(number)
        needs = new_needs(self.topics(before), self._topics[number])
        found = self._administrator.catalogue.look({need.topic for need in needs})
        for need in needs:
            if any(map(found[need.topic].denies, need.rights)):
                raise NotYet(lacking_right(need, found[need.topic]))
            if not found[need.topic].partitions:
                noun = "source topic" if need.use is Use.SOURCE else "topic"
                gone = f"the {noun} {need.topic} does not exist"
                raise NotYet(f"{refusals.get(need.topic, gone)}. Create it")
        for obstacle in schema_obstacles(self.compiled(before), self.compiled(number)):
            raise NotYet(obstacle)

    def _report(self, number: int, why: object) -> None:
        """`why` is a cause and a remedy, in two sentences."""
        cause, _, remedy = f"a worker cannot run version {number}: {why}".rpartition(". ")
        if self.ledger.instant(number) is None:
            remedy += f", or go back with `rejoinder rollback APP {self.ledger.agreed}`"
        self._troubles.set("version", [Trouble("version", str(number), cause, remedy)])

    async def run(self) -> None:
        await asyncio.gather(self._read(), self._prepare_each(), self._watch_roles(), self._write())

    async def _read(self) -> None:
        seen = None
        while True:
            await asyncio.to_thread(self._versions.topic.poll, 0.25)
            if seen != (seen := self._versions.topic.position):  # another thread may have read, too
                self._tell()

    def _unprepared(self) -> int:
        return next((n for n in self.ledger.since(self.ledger.oldest_running) if n not in self._prepared), 0)

    async def _prepare_each(self) -> None:
        while True:
            await self.until(self._unprepared)
            number = self._unprepared()
            try:
                await asyncio.to_thread(self._prepare, number)
                self._troubles.clear("version")
                self._tell()
                continue
            except NotYet as why:
                self._report(number, why)
                self.say(Obstacle(number, str(why)))
            except KafkaException as error:
                log.warning("the topics of version %d are not ready: %s", number, describe(error))
            with suppress(TimeoutError):
                await asyncio.wait_for(self.until(lambda: self._unprepared() != number), RETRY)  # noqa: B023

    async def _watch_roles(self) -> None:
        while True:
            troubles = []
            for number in (number for number in self.ledger.waiting[:1] if number in self._prepared):
                roles = self.ledger.unmanned(number)
                if roles and wall() - self.ledger.version(number).time > UNMANNED:
                    cause = f"no worker can run the service {' and '.join(roles)} for it"
                    remedy = f"Start one with that version's files and --role {roles[0]}"
                    self.say(Obstacle(number, f"{cause}. {remedy}"))
                    back = f", or go back with `rejoinder rollback APP {self.ledger.agreed}`"
                    troubles.append(Trouble("version", str(number), f"version {number} waits: {cause}", remedy + back))
            self._troubles.set("roles", troubles)
            await asyncio.sleep(1)

    async def _write(self) -> None:
        while True:
            await self._noted.wait()
            self._noted.clear()
            records = [*self._unsaid]
            try:
                await asyncio.to_thread(self._versions.topic.write, *records)
                self._unsaid.difference_update(records)
            except KafkaException as error:
                log.warning(
                    "a deploy waits, since %s cannot be written: %s", self._versions.topic.name, describe(error)
                )
                await asyncio.sleep(RETRY)
                self._noted.set()

    def runs(self, roles: Collection[str]) -> None:
        """Says which roles this worker has."""
        self._roles = roles
        self._tell()

    def _tell(self) -> None:
        while (instant := self.ledger.instant(number := self.ledger.after(self.agreed))) is not None:
            self.agreed, version = number, self._versions.version(number)
            when = format_time(instant) if instant > DAWN else "the beginning"
            log.info("version %d, by %s, handles event time from %s on", version.number, version.author, when)
        for number in self._prepared.intersection(self.ledger.waiting):
            for role in set(self._roles).intersection(self.ledger.unmanned(number)):
                self.say(Readiness(number, role))
        metrics.VERSION.set(self.ledger.oldest_running)
        metrics.WANTED.clear()
        delivers = any(self._topics[number].outboxes for number in self.running if number <= self.agreed)
        for role in (SENSE, *self.agreed_services, *([RESPOND] if delivers else [])):
            metrics.WANTED.labels(role).set(self.tasks_of(role))
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()

    def tasks_of(self, role: str) -> int:
        return self.epoch.first_partitions if role == RESPOND and self.epoch.number else self._partitions

    def has_ended(self) -> bool:
        """Blocks. Whether a rescale has ended its epoch."""
        return self._versions.topic.catch_up().epoch != self.epoch

    async def until(self, holds: Callable[[], object]) -> None:
        """For a condition on the ledger and on `ready`. It does not yield if that holds already."""
        while not holds():
            await self._changed.wait()

    def upcoming(self, version: int) -> bool:
        """Whether sense should stop for the version after this one."""
        later = self.ledger.after(version)
        if self.ledger.rescales[self.epoch.number :] and later > self.ledger.epochs[self.epoch.number + 1].version:
            return False  # the tasks of the next epoch take it up
        return later <= self.ready and (self.ledger.instant(later) is not None or self.ledger.may_get_instant(later))

    async def agree(self, version: int, proposal: Callable[[int], Proposal]) -> None:
        """Proposes an instant until the next version has one. If that is skipped, it proposes it for the one after."""
        while self.ledger.instant(later := self.ledger.after(version)) is None:
            if self.upcoming(version):
                self.say(proposal(later))
            await self._changed.wait()

    async def successor(self, version: int) -> Program:
        """Waits until the next version has an instant and can run here."""
        await self.until(lambda: self.upcoming(version) and self.ledger.instant(self.ledger.after(version)) is not None)
        return await asyncio.to_thread(self._versions.program, self.ledger.after(version), migrating=True)

    def say(self, record: Record) -> None:
        """Has it written soon, unless it is there. Of a task, only what a committed checkpoint holds."""
        if not self.ledger.has(record) and record not in self._unsaid:
            self._unsaid.add(record)
            self._noted.set()

    def program(self, number: int, migrating: bool = False) -> Program:
        """Blocks. For a task that is restored; another worker may have taken it further than this one has read."""
        self.topics(number)
        return self._versions.program(number, migrating=migrating)

    def topics(self, number: int) -> Topics:
        """Blocks, unless the version is ready or a task of this worker is at it."""
        if number not in self._topics:
            if missing := lacking(self.compiled(number), self._own, services=False):
                raise CannotRun(f"version {number} needs {' and '.join(missing)}, which this worker's own files lack")
            self._topics[number] = Topics(self.compiled(number), self.epoch)
        return self._topics[number]

    @property
    def running(self) -> list[int]:
        """The versions that tasks are at, or will be at, as far as this worker can run them."""
        numbers = list(takewhile(self._prepared.__contains__, self.ledger.since(self.ledger.oldest_running)))
        return numbers or [max(number for number in self._prepared.copy() if self.ledger.instant(number) is not None)]

    @property
    def ready(self) -> int:
        """The newest version that this worker can run."""
        return self.running[-1]

    @property
    def services(self) -> list[str]:
        return sorted({service for number in self.running for service in self.ledger.services(number)})

    @property
    def agreed_services(self) -> list[str]:
        """Those that time waits for."""
        agreed = (number for number in self.running if number <= self.ledger.agreed)
        return sorted({service for number in agreed for service in self.ledger.services(number)})

    def has_python_for(self, service: str) -> bool:
        return all(f"service {service}" not in self.compiled(n).context.python.missing for n in self.running)
