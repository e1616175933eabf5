"""One process of the service: some or all of an application's roles."""

import asyncio
import logging
import signal
import socket
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_copies import LocalCopies
from rejoinder.cluster.needs import GRANT
from rejoinder.cluster.probe import Probe, describe
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.troubles import Trouble
from rejoinder.cluster.versions.store import Versions
from rejoinder.compiler.build import Compiled
from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.service import BrokenPromise
from rejoinder.model.deliveries import RESPOND
from rejoinder.model.problems import nearest
from rejoinder.native import DiskDamaged
from rejoinder_agents.respond import RespondRole, couriers_of
from rejoinder_agents.rules import ServiceRole
from rejoinder_agents.runtime import collector
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.disk_watch import watch_disk
from rejoinder_agents.runtime.following import Following, NotYet
from rejoinder_agents.runtime.group import hush_cancelled_threads
from rejoinder_agents.runtime.outage import OutageWatch
from rejoinder_agents.runtime.pulse import Pulse
from rejoinder_agents.runtime.rescaling import Rescaling
from rejoinder_agents.runtime.role import Role
from rejoinder_agents.runtime.topic_watch import TopicWatch
from rejoinder_agents.runtime.troubles import Troubles
from rejoinder_agents.sense.intake import PostIntake
from rejoinder_agents.sense.role import SenseRole
from rejoinder_agents.warming.duty import WarmingDuty

log = logging.getLogger(__name__)
BLOCKED = 120  # seconds without a turn of the event loop, after which the worker is not alive


class Worker:
    def __init__(
        self,
        compiled: Compiled,
        settings: KafkaSettings,
        roles: Sequence[str],
        partitions: int | None,
        data_dir: Path,
        copies: LocalCopies,
        allow_commands: bool = False,
        first_partitions: int | None = None,
        learns_history: bool = False,
    ) -> None:
        """`partitions` must be the application's number of tasks. `first_partitions` counts only at its first start."""
        self._first_partitions, self._learns_history = first_partitions, learns_history
        self._versions = Versions(settings, compiled)
        delivers = any(sink.delivery for sink in compiled.program.sinks.values())
        known = [SENSE, *compiled.program.services, *([RESPOND] if delivers else [])]
        for role in roles:
            if role not in known:
                hint = nearest(role, known) or f"its roles are {', '.join(known)}"
                raise CannotRun(f"this application has no role `{role}`; {hint}")
        self._compiled, self._settings, self._partitions, self._data_dir = compiled, settings, partitions, data_dir
        self._copies = copies
        self._names = list(dict.fromkeys(roles)) or known
        self._all_roles = not roles
        self._topics = Topics(compiled)
        self._couriers = couriers_of(compiled, allow_commands) if RESPOND in self._names else {}
        self.intake = PostIntake(compiled) if SENSE in self._names else None
        self._outage = OutageWatch(Probe(settings, self._topics.group(SENSE), timeout=3), self._topics.progress)
        self._troubles = Troubles(settings, self._topics.progress)
        self._pulse = Pulse(settings, self._topics)
        self._roles: list[Role[Any]] = []
        self._turned = time.monotonic()

    def dead(self) -> list[str]:
        """Why a restart would help. An outage is no such reason. Any thread may ask."""
        return ["the event loop is blocked"] if time.monotonic() - self._turned > BLOCKED else []

    def unready(self) -> list[str]:
        """Why it is not yet doing all of its share. Any thread may ask."""
        if self._outage.trouble or not self._roles:
            return [self._outage.trouble or "starting"]
        return [reason for role in self._roles for reason in role.unready()]

    async def run(self) -> None:
        """Returns after SIGTERM or SIGINT. Threads may then still be blocked in a client: do not wait for them."""
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        hush_cancelled_threads()
        loop.set_default_executor(ThreadPoolExecutor(4096))  # made on demand; each task has one call in flight
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        work = asyncio.gather(self._serve(), self._outage.run(), self._troubles.run(), self._watch(), collector.run())
        endings: list[asyncio.Future[Any]] = [work, asyncio.ensure_future(stop.wait())]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            await asyncio.gather(*(role.pass_on() for role in self._roles))
        error = _in_words(work.exception()) if work.done() else None
        await asyncio.gather(*(role.stop() for role in self._roles))
        if not self._outage.trouble:
            await asyncio.to_thread(self._pulse.sign_off)
            why = Trouble("worker", socket.gethostname(), f"a worker ended: {error}"[:1000], "See its log")
            await asyncio.to_thread(self._troubles.sign_off, why if error else None)
        if error:
            raise error
        log.info("stopped")

    async def _serve(self) -> None:
        deployment = await self._prepare()
        await asyncio.gather(self._pulse.run(), watch_disk(self._copies, self._pulse), self._serve_epochs(deployment))

    async def _serve_epochs(self, deployment: Deployment) -> None:
        while True:
            await self._serve_epoch(deployment)
            roles, self._roles = self._roles, []
            stopping = asyncio.gather(*(role.stop() for role in roles))
            deployment = await self._prepare()
            await stopping
            collector.collect_all_soon()

    async def _serve_epoch(self, deployment: Deployment) -> None:
        """Returns when a rescale has ended it."""
        versions = deployment.versions
        ended = asyncio.ensure_future(versions.until(lambda: versions.ledger.epoch != versions.epoch))
        duties = [
            versions.run(),
            deployment.watch.run(self._outage, self._settings.replication_factor),
            deployment.rescaling.run(),
            self._update_intake(deployment),
            self._run_roles(deployment),
            WarmingDuty(deployment, self._has_first_task).run(),
        ]
        working = asyncio.gather(*duties)
        endings: list[asyncio.Future[Any]] = [ended, working]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            working.result()
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working

    def _has_first_task(self) -> bool:
        return any(role.name == SENSE and 0 in role.runners for role in self._roles)

    async def _run_roles(self, deployment: Deployment) -> None:
        """Starts its roles, and again whenever a version brings a service that is to run here."""
        versions = deployment.versions

        def new() -> list[str]:
            names = self._names
            if self._all_roles:
                services = filter(versions.has_python_for, versions.services)
                names = [SENSE, *services, *([RESPOND] if RESPOND in self._names else [])]
            return [name for name in names if all(name != role.name for role in self._roles)]

        await versions.until(new)
        log.info("%s runs %s, each with %d partitions", self._topics.name, ", ".join(new()), deployment.partitions)
        for name in (name for name in versions.services if not versions.has_python_for(name)):
            log.warning("its own files lack the Python of the service %s, which another worker must run", name)
        roles = [self._role(deployment, name) for name in new()]
        self._roles = [*self._roles, *roles]
        versions.runs([role.name for role in self._roles])
        await asyncio.gather(*(role.run() for role in roles), self._run_roles(deployment))

    async def _update_intake(self, deployment: Deployment) -> None:
        versions, checks_by = deployment.versions, 0

        def is_outdated() -> bool:
            return min(versions.agreed, versions.ready) > checks_by

        while self.intake and self.intake.endpoints:
            await versions.until(is_outdated)
            checks_by = min(versions.agreed, versions.ready)
            self.intake.check_by(versions.compiled(checks_by))

    def _role(self, deployment: Deployment, name: str) -> Role[Any]:
        if name == RESPOND:
            return RespondRole(deployment, self._couriers)
        return SenseRole(deployment) if name == SENSE else ServiceRole(deployment, name)

    async def _prepare(self) -> Deployment:
        while True:
            await self._outage.up.wait()
            try:
                deployment = await self._open()
                self._troubles.clear("start")
                return deployment
            except NotYet:
                pass  # it has said why
            except KafkaException as error:
                log.warning("the topics are not ready, trying again: %s", describe(error))
                if "AUTHORIZATION" in error.args[0].name():
                    cause = f"a worker cannot start, for lack of a right: {describe(error)}"
                    self._troubles.set("start", [Trouble("topic", self._topics.name, cause, f"Grant it ({GRANT})")])
            await asyncio.sleep(3)

    async def _open(self) -> Deployment:
        topic, troubles = self._versions.topic, self._troubles
        await asyncio.to_thread(topic.create)
        topics = Topics(self._compiled, (await asyncio.to_thread(topic.catch_up)).epoch)
        administrator = Administrator(self._settings, topics)
        count = await asyncio.to_thread(administrator.settle_partitions, self._partitions or self._first_partitions)
        self._check_partitions(count)
        versions = Following(self._versions, count, administrator, troubles)
        await asyncio.to_thread(versions.open)
        if self._learns_history:
            await asyncio.to_thread(self._versions.learn_history, administrator)
        watch = TopicWatch(administrator, troubles, lambda: list(map(versions.topics, versions.running)), count)
        await asyncio.to_thread(watch.refresh)
        shared = administrator, self._outage, self._data_dir, versions, watch, troubles
        rescaling = Rescaling(versions, administrator, troubles)
        lasting = self._copies, self._pulse
        deployment = Deployment(self._compiled, self._settings, topics, count, *shared, rescaling, *lasting)
        if self.intake:
            await asyncio.to_thread(self.intake.open, deployment)
        return deployment

    def _check_partitions(self, count: int) -> None:
        """Only as it starts. A worker that runs follows every rescale."""
        ledger = self._versions.topic.ledger
        coming = [rescale.partitions for rescale in ledger.rescales[ledger.epoch.number :]]
        if self._partitions and self._partitions not in (count, *coming):
            raise CannotRun(
                f"`{self._topics.name}` has {count} partitions, not {self._partitions}. Its state is dealt by that "
                "number: leave --partitions out, or change it with `rejoinder rescale`"
            )
        self._partitions = None

    async def _watch(self) -> None:
        was_ready = False
        while True:
            self._turned, ready = time.monotonic(), not self.unready()
            if ready and not was_ready:
                log.info("ready")
            was_ready = ready
            await asyncio.sleep(1 if ready else 0.1)


def _in_words(error: BaseException | None) -> BaseException | None:
    if isinstance(error, Incompatible):
        return CannotRun(f"{error}. Run the files that wrote it, or start afresh under another `name`")
    if isinstance(error, DiskDamaged):
        return CannotRun(f"the state on its disk is damaged: {error}. The next start restores it from Kafka")
    if isinstance(error, BrokenPromise):
        cause = "a changelog was deleted, or the broker has lost the end of a transaction (KAFKA-20734)"
        return CannotRun(f"{error}. Either {cause}; start afresh under another `name`")
    return error
