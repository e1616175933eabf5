"""Keeps a role's seat in step with the other workers' beats, and has the role do what the placement asks of it."""

import asyncio
import logging
import time
from collections.abc import Callable

from rejoinder.cluster.beats import Hold, Seat
from rejoinder_agents import metrics
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.placement import Duties, duties_of
from rejoinder_agents.runtime.roster import View
from rejoinder_agents.runtime.standbys import Standbys

log = logging.getLogger(__name__)


class Seating:
    """`assign` is told all the tasks that this worker holds, whenever that may have changed."""

    def __init__(
        self, deployment: Deployment, role: str, standbys: Standbys, assign: Callable[[set[int]], None]
    ) -> None:
        self._pulse, self._role, self._standbys, self._assign = deployment.pulse, role, standbys, assign
        self._group, self._partitions = deployment.topics.members(role), deployment.versions.tasks_of(role)
        self._holds: dict[int, Hold] = {}
        self._dealt: frozenset[int] = frozenset()
        self._is_seated = self._is_leaving = self._was_ready = False
        self._considered: tuple[Seat, View] | None = None
        self._duties: Duties | None = None
        metrics.SUSPICIONS.labels(role)

    def sit(self) -> None:
        self._is_seated = True
        self.reconsider()

    def stand_up(self) -> None:
        """Gives all tasks up at once."""
        self._is_seated, self._considered, self._duties = False, None, None
        self._holds, self._dealt = {}, frozenset()
        self._assign(set())
        self._standbys.follow(set(), set())
        self._pulse.stand_up(self._group)

    def deal(self, partitions: set[int]) -> None:
        """Those that the role's group has dealt to this worker."""
        self._dealt = frozenset(partitions)
        self.sit()

    def note_caught_up(self, partition: int) -> None:
        if hold := self._holds.get(partition):
            self._holds = self._holds | {partition: Hold(hold.term)}
            self.reconsider()

    async def confirm(self, partition: int) -> bool:
        """Whether the task is still this worker's, which would otherwise fence its successor."""
        while True:
            await self._pulse.catch_up()
            if self._pulse.view(self._group):
                return partition in self._holds

    async def pass_on(self, patience: float) -> None:
        """Goes on with its tasks until others have taken them, if there are others."""
        self._is_leaving, deadline = True, time.monotonic() + patience
        self.reconsider()
        while self._holds and self._has_heirs() and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    def _has_heirs(self) -> bool:
        view = self._pulse.view(self._group)
        return view is not None and not all(seat.is_leaving for seat in view.living.values())

    @property
    def misses_a_worker(self) -> bool:
        """The role's group may then be held up for a whole session."""
        considered = self._considered
        return considered is not None and bool(considered[1].suspected)

    def unready(self) -> list[str]:
        """Standbys count only at the start, so that a rolling update waits for them. Any thread may ask."""
        if not (duties := self._duties) or duties.lacks_owners:
            return [f"{self._role} is waiting for the other workers"]
        awaited = set() if self._was_ready else duties.awaits | self._standbys.behind(duties.follows)
        self._was_ready = not awaited
        return [f"{self._role} {task} is being copied" for task in sorted(awaited)]

    def reconsider(self) -> None:
        while self._is_seated:
            seat, view = self._seat(), self._pulse.view(self._group)
            self._pulse.sit(self._group, seat, self.reconsider)
            if view is None or (seat, view) == self._considered:
                return
            self._report_suspicions(view)
            self._considered, self._duties = (seat, view), duties_of(self._pulse.worker, seat, view, self._partitions)
            self._holds = self._duties.holds
            self._assign(set(self._holds))
            self._standbys.follow(self._duties.follows, self._duties.spare)

    def _seat(self) -> Seat:
        copies = {task: state for task, state in self._standbys.freshness().items() if task not in self._holds}
        return Seat(self._pulse.node, self._holds, copies, self._dealt, self._is_leaving)

    def _report_suspicions(self, view: View) -> None:
        before = self._considered[1].living if self._considered else {}
        for worker in view.suspected.keys() & before.keys():
            log.warning("%s has lost the worker %s on %s, which is silent", self._role, worker, before[worker].node)
            metrics.SUSPICIONS.labels(self._role).inc()
