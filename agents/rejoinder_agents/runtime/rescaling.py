"""A worker's part in a rescale: it makes the new tasks' topics, writes its tasks' state there, and later clears up."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress

from confluent_kafka import KafkaException

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.checkpoint import Outbound, Writes
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.needs import unmet
from rejoinder.cluster.probe import describe
from rejoinder.cluster.progress import key_of
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.troubles import Trouble
from rejoinder.cluster.versions.preflight import new_needs
from rejoinder.kernel.handover import hand_over, is_done
from rejoinder.kernel.task import Task
from rejoinder_agents.runtime.following import RETRY, Following
from rejoinder_agents.runtime.troubles import Troubles

log = logging.getLogger(__name__)
MOST_BYTES = 16 * 2**20  # in one transaction
KEEP_OLD_TOPICS = 10  # seconds, in which the last workers leave them


class HandedOver(Exception):
    """The task has given its state to those that take its place, and never runs again."""


class Rescaling:
    def __init__(self, versions: Following, administrator: Administrator, troubles: Troubles) -> None:
        self._versions, self._administrator, self._troubles = versions, administrator, troubles
        self._next_topics: asyncio.Future[Topics] = asyncio.get_running_loop().create_future()

    async def begun(self) -> None:
        """Returns once a rescale is stored, and the new tasks' topics are there."""
        await asyncio.shield(self._next_topics)

    async def run(self) -> None:
        await asyncio.gather(self._prepare(), self._clear_up())

    async def _prepare(self) -> None:
        ledger, epoch = self._versions.ledger, self._versions.epoch
        await self._versions.until(lambda: ledger.epochs[epoch.number + 1 :])
        following = ledger.epochs[epoch.number + 1]
        log.info("the number of tasks changes to %d", following.partitions)
        while not self._next_topics.done():
            try:
                topics = Topics(await asyncio.to_thread(self._versions.compiled, following.version), following)
                await asyncio.to_thread(self._provide, topics)
                self._troubles.clear("rescale")
                self._next_topics.set_result(topics)
            except (CannotRun, KafkaException) as error:
                why = describe(error) if isinstance(error, KafkaException) else error
                cause = f"the rescale to {following.partitions} tasks waits: {why}"
                self._troubles.set("rescale", [Trouble("rescale", str(following.number), cause, "Mend that")])
                await asyncio.sleep(RETRY)

    def _provide(self, topics: Topics) -> None:
        needs = new_needs(self._versions.topics(topics.epoch.version), topics)
        refusals = self._administrator.provide(topics, topics.epoch.partitions, lambda source: True)
        self._administrator.verify(topics, topics.epoch.partitions)
        for trouble in unmet(needs, self._administrator.catalogue.look({need.topic for need in needs})):
            raise CannotRun(refusals.get(trouble.subject, trouble.cause))

    def transactions(self, task: Task, share: float) -> Iterator[Writes]:
        """For a task that is drained. Each must be committed before the next is taken."""
        topics = self._next_topics.result()
        children, changelog, inbox = topics.epoch.partitions, topics.changelog(task.role), topics.inbox(task.role)
        own_changelog = self._versions.topics(topics.epoch.version).changelog(task.role)
        for portion in hand_over(task, children, int(MOST_BYTES * share)):
            records = [Outbound(changelog, *bequest) for bequest in portion.bequests]
            records += [Outbound(inbox, mail.partition, None, mail.record) for mail in portion.mail]
            if is_done(portion) and task.partition >= children:
                records.append(Outbound(topics.progress, 0, key_of(task.role, task.partition), None))
            yield Writes(own_changelog, task.partition, records, portion.changes)

    def written_to(self, role: str) -> list[str]:
        topics = self._next_topics.result()
        return [topic for topic in (topics.changelog(role), topics.inbox(role)) if topic in topics.of_tasks()]

    async def _clear_up(self) -> None:
        """Without the right to delete them, the topics of earlier epochs only take room."""
        ledger, epoch = self._versions.ledger, self._versions.epoch
        if not epoch.number:
            return
        await asyncio.sleep(KEEP_OLD_TOPICS)
        services = {service for stored in ledger.stored for service in stored.services}
        current = self._versions.topics(self._versions.ready)
        old = [topic for each in ledger.epochs[: epoch.number] for topic in current.of_epoch(each, services)]
        with suppress(KafkaException):
            for topic, why in (await asyncio.to_thread(self._administrator.delete, old)).items():
                log.warning("%s is no longer used, and may be deleted; this worker cannot do that: %s", topic, why)
