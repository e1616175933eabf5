"""Who runs each task of a role, and who stands by. It does no I/O.

There is no leader. Each worker works the whole placement out from the same seats, and does its own part of it.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from rejoinder.cluster.beats import Freshness, Hold, Seat
from rejoinder_agents.runtime.roster import View


class Duties(NamedTuple):
    """Of one worker. All are tasks."""

    holds: dict[int, Hold]
    follows: set[int]  # it keeps its copies of these current
    awaits: set[int]  # these are to move to it
    spare: set[int]  # nobody needs its copies of these
    lacks_owners: bool = False  # some task has no worker yet


def duties_of(worker: str, own: Seat, view: View, partitions: int) -> Duties:
    seats = view.living | {worker: replace(own, is_resting=view.is_resting)}
    placement = Placement(seats, view.suspected.values(), partitions)
    holds = {task: hold for task, hold in own.holds.items() if placement.owners.get(task) == worker}
    inherits = {task for task, heir in placement.heirs.items() if heir == worker}
    for task in inherits:
        is_current = placement.freshness(worker, task) == Freshness.CURRENT
        if is_current or task not in placement.owners:
            holds[task] = Hold(placement.last_term(task) + 1, is_cold=not is_current)
    follows = {task for task in range(partitions) if task not in holds and placement.is_follower(worker, task)}
    spare = own.copies.keys() - holds.keys() - follows if placement.is_settled and not own.is_leaving else set()
    return Duties(holds, follows, inherits - holds.keys(), spare, len(placement.owners) < partitions)


class Placement:
    """An **heir** is a task's next owner. It takes over at once if there is no owner, or else when it has caught up."""

    def __init__(self, living: Mapping[str, Seat], suspected: Iterable[Seat], partitions: int) -> None:
        self._seats, self._every_seat = living, [*living.values(), *suspected]
        self._tasks = range(partitions)
        self._staying = sorted(worker for worker, seat in living.items() if not seat.is_leaving)
        holds = sorted((hold.term, worker, task) for worker in living for task, hold in living[worker].holds.items())
        self.owners = {task: worker for _, worker, task in holds if task in self._tasks}
        self.heirs: dict[int, str] = {}
        self.standbys: dict[int, str] = {}
        self._load = Counter(self.owners.values())  # as it will be when the heirs have taken over
        if self._staying:
            self._find_heirs()
            self._balance()
            self._choose_standbys()

    def freshness(self, worker: str, task: int) -> Freshness:
        seat = self._seats[worker]
        if hold := seat.holds.get(task):
            return Freshness.BEHIND if hold.is_cold else Freshness.CURRENT
        return seat.copies.get(task, Freshness.NONE)

    def last_term(self, task: int) -> int:
        return max((seat.holds[task].term for seat in self._every_seat if task in seat.holds), default=0)

    def is_follower(self, worker: str, task: int) -> bool:
        """A standby that is being replaced goes on until the new one has caught up."""
        if worker in (self.heirs.get(task), self.standbys.get(task)):
            return True
        if worker not in self._staying or not (freshness := self.freshness(worker, task)):
            return False
        if self._is_cold(task):
            return True  # it may well catch up first
        return freshness == Freshness.CURRENT and not self._has_current_standby(task)

    @property
    def is_settled(self) -> bool:
        return not self.heirs and all(map(self._has_current_standby, self._tasks))

    def _has_current_standby(self, task: int) -> bool:
        return task in self.standbys and self.freshness(self.standbys[task], task) == Freshness.CURRENT

    def _is_cold(self, task: int) -> bool:
        return task in self.owners and self._seats[self.owners[task]].holds[task].is_cold

    def _find_heirs(self) -> None:
        for task in filter(self._needs_heir, self._tasks):
            self._bequeath(task, max(self._staying, key=lambda worker: self._fitness(worker, task)))

    def _needs_heir(self, task: int) -> bool:
        if (owner := self.owners.get(task)) is None:
            # One of which no worker knows waits for the group, whose other members may not write beats.
            return any(task in seat.holds or task in seat.copies or task in seat.dealt for seat in self._every_seat)
        if self._seats[owner].is_leaving:
            return True
        return self._is_cold(task) and any(
            self.freshness(worker, task) == Freshness.CURRENT for worker in self._staying
        )

    def _fitness(self, worker: str, task: int) -> tuple[int, ...]:
        seat = self._seats[worker]
        return self.freshness(worker, task), not seat.is_resting, -self._load[worker], task in seat.dealt

    def _bequeath(self, task: int, heir: str) -> None:
        self.heirs[task] = heir
        self._load[heir] += 1
        if owner := self.owners.get(task):
            self._load[owner] -= 1

    def _balance(self) -> None:
        """Moves tasks from the fullest workers to the emptiest, and first those of which these have copies."""
        takers = [worker for worker in self._staying if not self._seats[worker].is_resting]
        movable = {task: owner for task, owner in sorted(self.owners.items()) if task not in self.heirs}
        while takers and movable:
            most, least = max(map(self._load.__getitem__, movable.values())), min(map(self._load.__getitem__, takers))
            if most - least < 2:
                return
            emptiest = [worker for worker in takers if self._load[worker] == least]
            moves = [(heir, task) for task, owner in movable.items() if self._load[owner] == most for heir in emptiest]
            heir, task = self._freshest(moves)
            self._bequeath(task, heir)
            del movable[task]

    def _freshest(self, moves: list[tuple[str, int]]) -> tuple[str, int]:
        return max(moves, key=lambda move: self._seats[move[0]].copies.get(move[1], Freshness.NONE))

    def _choose_standbys(self) -> None:
        """Those that have a copy keep the duty, up to an even share."""
        share, load = math.ceil(len(self._tasks) / len(self._staying)), Counter[str]()
        candidates = {task: self._apart_from_owner(task) for task in self._tasks}
        for task, workers in candidates.items():
            if keepers := [worker for worker in workers if load[worker] < share and self.freshness(worker, task)]:
                self.standbys[task] = max(keepers, key=lambda worker: self.freshness(worker, task))
                load[self.standbys[task]] += 1
        for task, workers in candidates.items():
            if workers and task not in self.standbys:
                self.standbys[task] = max(workers, key=lambda w: (load[w] < share, self.freshness(w, task), -load[w]))
                load[self.standbys[task]] += 1

    def _apart_from_owner(self, task: int) -> list[str]:
        """The other workers, and of them only those on other nodes, if there are any."""
        if (owner := self.owners.get(task, self.heirs.get(task))) is None:
            return []
        others = [worker for worker in self._staying if worker != owner]
        return [worker for worker in others if self._seats[worker].node != self._seats[owner].node] or others
