"""Changes the number of an application's tasks. The command only records that; the workers carry it out."""

import time
import uuid

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.clock import wall
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.operating.status import workers_in
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.versions.ledger import Rescale
from rejoinder.cluster.versions.preflight import WorkersView
from rejoinder.cluster.versions.store import Versions
from rejoinder.kernel.program import SENSE

_LOOK_EVERY = 2  # seconds, for workers


class Rescales:
    """Its methods block, and raise CannotRun or KafkaException."""

    def __init__(self, settings: KafkaSettings, versions: Versions) -> None:
        if not versions.latest():
            raise CannotRun(f"`{versions.name}` has never run on this cluster; give its first worker --partitions")
        self._versions, self.ledger = versions, versions.topic.ledger
        self._topics = versions.topics(self.ledger.agreed)
        self._administrator = Administrator(settings, self._topics)

    @property
    def partitions(self) -> int:
        """Once the rescales that are stored have been carried out."""
        if self.ledger.rescales:
            return self.ledger.rescales[-1].partitions
        changelog = self._topics.changelog(SENSE)
        if not (count := self._administrator.catalogue.look([changelog])[changelog].partitions):
            raise CannotRun(f"no worker of `{self._versions.name}` has started yet; give the first one --partitions")
        return count

    def plan(self, partitions: int, author: str) -> Rescale:
        """Raises CannotRun unless the workers could carry it out."""
        ledger = self.ledger
        if not ledger.is_in_effect(ledger.latest):
            raise CannotRun(f"version {ledger.latest} is not in effect yet. Rescale when `rejoinder history` says so")
        number = len(ledger.rescales) + 1
        rescale = Rescale(number, self.partitions, partitions, ledger.latest, author, wall(), uuid.uuid4().hex)
        after = Topics(self._versions.compiled(ledger.latest), ledger.epoch_after(rescale))
        if reasons := [*WorkersView(self._administrator, self._topics).obstacles(self._topics, after, {})]:
            hint = f"`rejoinder topics APP --partitions {partitions} --rescale {number}` prints what it needs"
            raise CannotRun("nothing was changed, because" + "".join(f"\n  - {why}" for why in reasons) + f"\n{hint}")
        self._administrator.verify(after, partitions)
        return rescale

    def store(self, rescale: Rescale) -> None:
        self._versions.topic.write(rescale)
        if rescale not in self._versions.topic.catch_up().rescales:
            raise CannotRun("nothing was changed, because someone else has just deployed or rescaled; try again")

    def wait(self, number: int, timeout: float) -> bool:
        """Until that rescale is done, the time is up, or no worker runs. Returns whether any does."""
        deadline = time.monotonic() + timeout
        while self.ledger.epoch.number < number and time.monotonic() < deadline:
            if not self._has_workers():
                return False
            next_look = min(deadline, time.monotonic() + _LOOK_EVERY)
            while self.ledger.epoch.number < number and time.monotonic() < next_look:
                self._versions.topic.poll(0.1)
        return True

    def _has_workers(self) -> bool:
        """In the groups of any epoch, since they change over between two rescales."""
        compiled = self._versions.compiled(self.ledger.agreed)
        epochs = [Topics(compiled, epoch) for epoch in self.ledger.epochs]
        groups = {topics.members(role) for topics in epochs for role in topics.roles}
        return any(count != 0 for count in workers_in(self._administrator.new_client(), [*groups]).values())
