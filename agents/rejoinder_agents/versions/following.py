"""A worker's view of the versions: it follows the topic, makes each version ready, and speaks for its tasks."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress

from confluent_kafka import KafkaException

from rejoinder.compiler.build import Compiled
from rejoinder.compiler.own_parts import lacking, storable
from rejoinder.engine.order import DAWN
from rejoinder.engine.program import Program
from rejoinder.model.problems import InvalidApplication, Mistake
from rejoinder.model.times import format_time
from rejoinder_agents import metrics
from rejoinder_agents.errors import CannotRun
from rejoinder_agents.runtime.probe import describe
from rejoinder_agents.runtime.topics import Administrator, Topics
from rejoinder_agents.settings import KafkaSettings
from rejoinder_agents.versions.errors import Conflict
from rejoinder_agents.versions.ledger import Record
from rejoinder_agents.versions.store import Versions

log = logging.getLogger(__name__)
RETRY = 3  # seconds


class Following:
    """Methods that say so block; the others belong to the event loop."""

    def __init__(self, settings: KafkaSettings, own: Compiled, partitions: int) -> None:
        self._settings, self._own, self._partitions = settings, own, partitions
        self._versions = Versions(settings, own)
        self.ledger, self.compiled = self._versions.topic.ledger, self._versions.compiled
        self.ready = 0  # the newest version that this worker can run: it is compiled, and its topics exist
        self._topics: dict[int, Topics] = {}
        self._unsaid: set[Record] = set()
        self._changed, self._noted = asyncio.Event(), asyncio.Event()
        self.agreed = 0  # the newest version that has an instant
        self._trouble = ""

    def open(self) -> None:
        """Blocks. Stores the worker's own files if there is no version yet. Raises CannotRun or KafkaException."""
        self._versions.topic.create()
        if not self._versions.topic.catch_up().latest:
            with suppress(Conflict):
                self._versions.store(self._own, 0, f"worker on {socket.gethostname()}", "First start")
        self.ready = self.ledger.oldest_running - 1
        while self.ready < self.ledger.latest and not self._trouble:
            self._prepare_next()
        if self.ready < self.ledger.latest and self.ledger.instant(self.ready + 1) is not None:
            raise CannotRun(self._trouble)
        latest, files = self._versions.version(self.ledger.latest), storable(self._own)
        self.agreed = max(n for n in range(1, self.ready + 1) if self.ledger.instant(n) is not None)
        if files != latest.files:
            same = [version.number for version in self._versions.history() if version.files == files]
            log.warning(
                "this worker follows the deployed version %d, by %s; its own files are %s",
                *(latest.number, latest.author),
                f"those of version {same[-1]}" if same else "different, and take effect with `rejoinder deploy`",
            )

    def _prepare_next(self) -> None:
        number, trouble = self.ready + 1, ""
        try:
            compiled = self.compiled(number)
            # One that runs already may have a Python service that this worker lacks; it then leaves that role out.
            if missing := lacking(compiled, self._own, services=self.ledger.instant(number) is None):
                raise CannotRun(f"its own files lack {' and '.join(missing)}; restart it with that version's files")
            self._topics[number] = Topics(compiled)
            Administrator(self._settings, self._topics[number]).prepare(self._partitions)
            self.ready = number
        except (CannotRun, InvalidApplication, Mistake) as error:
            trouble = f"this worker cannot run version {number}: {getattr(error, 'problem', error)}"
        if trouble and trouble != self._trouble:
            log.error("%s", trouble)
        self._trouble = trouble

    async def run(self) -> None:
        await asyncio.gather(self._read(), self._prepare(), self._write())

    async def _read(self) -> None:
        seen = None
        while True:
            await asyncio.to_thread(self._versions.topic.poll, 0.25)
            if seen != (seen := self._versions.topic.position):  # another thread may have read, too
                self._tell()

    async def _prepare(self) -> None:
        while True:
            await self.until(lambda: self.ready < self.ledger.latest)
            try:
                await asyncio.to_thread(self._prepare_next)
            except KafkaException as error:
                log.warning("the topics of version %d are not ready: %s", self.ready + 1, describe(error))
                await asyncio.sleep(RETRY)
            self._tell()
            await asyncio.sleep(RETRY if self._trouble else 0)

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

    def _tell(self) -> None:
        while (instant := self.ledger.instant(self.agreed + 1)) is not None:
            self.agreed += 1
            version = self._versions.version(self.agreed)
            when = format_time(instant) if instant > DAWN else "the beginning"
            log.info("version %d, by %s, handles event time from %s on", version.number, version.author, when)
        metrics.VERSION.set(self.ledger.oldest_running)
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()

    async def until(self, holds: Callable[[], object]) -> None:
        """For a condition on the ledger and on `ready`. It does not yield if that holds already."""
        while not holds():
            await self._changed.wait()

    async def successor(self, version: int) -> Program:
        """Waits until the next version has an instant and can run here."""
        await self.until(lambda: self.ready > version and self.ledger.instant(version + 1) is not None)
        return await asyncio.to_thread(self._versions.program, version + 1, migrating=True)

    def say(self, record: Record) -> None:
        """Has it written soon, unless it is there. Only for what a committed checkpoint holds."""
        if not self.ledger.has(record) and record not in self._unsaid:
            self._unsaid.add(record)
            self._noted.set()

    def program(self, number: int) -> Program:
        """Blocks. For a task that is restored; another worker may have taken it further than this one has read."""
        self.topics(number)
        return self._versions.program(number)

    def topics(self, number: int) -> Topics:
        """Blocks, unless the version is ready or a task of this worker is at it."""
        if number not in self._topics:
            if missing := lacking(self.compiled(number), self._own, services=False):
                raise CannotRun(f"version {number} needs {' and '.join(missing)}, which this worker's own files lack")
            self._topics[number] = Topics(self.compiled(number))
        return self._topics[number]

    @property
    def running(self) -> range:
        """The versions that tasks are at, or will be at."""
        return range(min(self.ledger.oldest_running, self.ready), self.ready + 1)

    @property
    def services(self) -> list[str]:
        return sorted({service for number in self.running for service in self.ledger.services(number)})

    def has_python_for(self, service: str) -> bool:
        return all(f"service {service}" not in self.compiled(n).context.python.missing for n in self.running)
