"""Workers that share one role, with the real roster and placement, a list for their topic, and a clock of their own."""

import random
from dataclasses import dataclass

import pytest

from rejoinder.cluster.beats import Freshness, Hold, Seat
from rejoinder_agents.runtime.placement import duties_of
from rejoinder_agents.runtime.roster import Roster

STEP, SESSION, ROLE = 0.0625, 6, "rules"


@dataclass
class Move:
    time: float
    task: int
    worker: "Worker"
    is_cold: bool


class Worker:
    def __init__(self, fleet, node, disk=()):
        self.fleet, self.node, self.name = fleet, node, f"{fleet.rng.getrandbits(32):08x}"
        self.roster, self.position = Roster(self.name, SESSION), 0
        self.holds, self.follows = {}, set()
        self.behind = dict.fromkeys(disk, 0.2)  # by task: the seconds that its copy needs to catch up
        self.is_leaving, self.frozen_until, self.cut_until = False, 0, 0
        self.unsent, self.said, self.considered = [], None, None

    def step(self, now):
        if now < self.frozen_until:
            return
        self._copy()
        if self.seat() != self.said or now >= self.roster.next_beat:
            self.said = self.seat()
            self.unsent.append((self.name, self.roster.beat({ROLE: self.said}, now)))
        if now >= self.cut_until:
            self.fleet.topic += self.unsent
            for record in self.fleet.topic[self.position :]:
                self.roster.hear(*record, now)
            self.position = len(self.fleet.topic)
            self.unsent = [(worker, None) for worker in self.roster.take_forgotten()]
        known = self.seat(), self.roster.view(ROLE, now)
        if self.roster.is_in_touch(now) and known != self.considered:
            self.considered = known
            self._act(duties_of(self.name, *known, self.fleet.tasks), now)

    def seat(self):
        copies = {task: Freshness.CURRENT if self.is_current(task) else Freshness.BEHIND for task in self.behind}
        copies = {task: freshness for task, freshness in copies.items() if task not in self.holds}
        dealt = range(self.fleet.tasks) if self is self.fleet.workers[0] else ()
        return Seat(self.node, self.holds, copies, frozenset(dealt), self.is_leaving)

    def is_current(self, task):
        return self.behind.get(task, 1) <= 0

    def _copy(self):
        for task in {*self.behind, *self.follows, *self.holds}:
            if task in self.follows or task in self.holds:
                self.behind[task] = self.behind.get(task, self.fleet.rng.uniform(*self.fleet.copying)) - STEP
            else:
                self.behind[task] = max(self.behind[task], 0.2)
        self.holds = {task: Hold(hold.term) if self.is_current(task) else hold for task, hold in self.holds.items()}

    def _act(self, duties, now):
        taken = sorted(duties.holds.keys() - self.holds.keys())
        self.fleet.moves += [Move(now, task, self, duties.holds[task].is_cold) for task in taken]
        self.holds, self.follows = duties.holds, duties.follows
        self.behind = {task: left for task, left in self.behind.items() if task not in duties.spare}


class Fleet:
    def __init__(self, seed, workers, tasks, nodes=99):
        self.rng, self.tasks, self.nodes = random.Random(seed), tasks, nodes
        self.copying = 1, 4  # the least and the most seconds that it takes, from nothing
        self.now, self.topic, self.workers, self.moves, self.started = 0, [], [], [], 0
        for _ in range(workers):
            self.start()
        self.settle()

    def start(self, disk=()):
        self.started += 1
        self.workers.append(Worker(self, f"node-{self.started % self.nodes}", disk))
        return self.workers[-1]

    def run(self, seconds):
        """Gives the moves of that time."""
        before, end = len(self.moves), self.now + seconds
        while self.now < end:
            self.now += STEP
            for worker in self.rng.sample(self.workers, len(self.workers)):
                worker.step(self.now)
                if worker.is_leaving and not worker.holds:
                    self.workers.remove(worker)
                    self.topic.append((worker.name, None))
        return self.moves[before:]

    def settle(self):
        """Until all is as it should be, and has stayed so."""
        before, deadline, last = len(self.moves), self.now + 120, None
        while self.flaws() or last != (last := [(dict(w.holds), w.follows, set(w.behind)) for w in self.workers]):
            assert self.now < deadline, self.flaws() or "it never comes to rest"
            self.run(1.5)
        return self.moves[before:]

    def flaws(self):
        loads = [len(worker.holds) for worker in self.workers]
        found = [f"loads of {loads}"] if max(loads) - min(loads) > 1 else []
        for task in range(self.tasks):
            owners = [worker for worker in self.workers if task in worker.holds]
            keepers = [worker for worker in self.workers if task in worker.behind and worker not in owners]
            if len(owners) != 1 or len(keepers) != min(1, len(self.workers) - 1):
                found.append(f"task {task} has {len(owners)} owners and {len(keepers)} other copies")
            elif not all(worker.is_current(task) for worker in (*owners, *keepers)):
                found.append(f"a copy of task {task} is behind")
            elif keepers and keepers[0].node == owners[0].node and len({w.node for w in self.workers}) > 1:
                found.append(f"task {task} and its standby share a node")
        return found


@pytest.mark.parametrize(("workers", "tasks"), [(2, 1), (2, 4), (3, 4), (5, 12)])
def test_the_standbys_of_a_killed_worker_take_its_tasks_within_a_second_and_a_half(workers, tasks):
    fleet = Fleet(1, workers, tasks)
    fleet.workers.remove(killed := max(fleet.workers, key=lambda worker: len(worker.holds)))
    moves = fleet.run(1.5)
    assert {move.task for move in moves} >= killed.holds.keys() != set()
    assert not any(move.is_cold for move in moves + fleet.settle())


def test_the_standbys_of_a_whole_node_are_elsewhere():
    fleet = Fleet(1, 6, 12, nodes=3)
    fleet.workers = [worker for worker in fleet.workers if worker.node != "node-1"]
    moves = fleet.settle()
    assert len(moves) >= 4 and not any(move.is_cold for move in moves)


def test_scaling_out_moves_only_the_newcomers_share_and_only_once_it_has_caught_up():
    fleet = Fleet(1, 2, 12)
    newcomer, joined = fleet.start(), fleet.now
    moves = fleet.settle()
    assert [(move.worker, move.is_cold) for move in moves] == [(newcomer, False)] * 4
    assert min(move.time for move in moves) > joined + 1


@pytest.mark.parametrize("workers", [1, 3])
def test_a_rolling_update_that_does_not_wait_restores_no_task_from_nothing(workers):
    fleet = Fleet(1, workers, 4)
    before = len(fleet.moves)
    for old in list(fleet.workers):
        fleet.start()
        fleet.run(0.5)
        old.is_leaving = True
        fleet.run(6)
        assert old not in fleet.workers
    fleet.settle()
    assert not any(move.is_cold for move in fleet.moves[before:])


def test_after_all_were_killed_each_task_ends_up_where_its_disk_is():
    fleet = Fleet(1, 4, 8)
    disks, fleet.workers = [set(worker.behind) for worker in fleet.workers], []
    fleet.copying = 10, 20
    fleet.start(disks[0])
    fleet.run(1.5)
    assert len(fleet.workers[0].holds) == 8
    for disk in disks[1:]:
        fleet.start(disk)
    fleet.run(2)
    assert not any(hold.is_cold for worker in fleet.workers for hold in worker.holds.values())
    fleet.settle()


def test_outages_and_short_faults_move_nothing():
    fleet = Fleet(1, 3, 6)
    before = len(fleet.moves)
    for _ in range(10):
        setattr(fleet.rng.choice(fleet.workers), fleet.rng.choice(["cut_until", "frozen_until"]), fleet.now + 0.6)
        fleet.run(1.5)
    for outage in (2, 20):
        for number, worker in enumerate(fleet.workers):
            worker.cut_until = fleet.now + outage + 1.5 * number  # they find their way back one by one
        fleet.run(outage + 10)
    assert fleet.moves[before:] == []


@pytest.mark.parametrize("fault", ["cut_until", "frozen_until"])
@pytest.mark.parametrize(("length", "most_losses"), [(2, 1), (8, 3)])
def test_a_worker_that_stalls_again_and_again_sets_off_no_storm(fault, length, most_losses):
    fleet = Fleet(1, 2, 2)
    shaky, before = fleet.workers[1], len(fleet.moves)
    for _ in range(12):
        setattr(shaky, fault, fleet.now + length)
        fleet.run(length + 6)
    assert 1 <= sum(move.worker is not shaky for move in fleet.moves[before:]) <= most_losses
    fleet.settle()


def test_a_worker_of_another_role_may_beat_slowly():
    quick, slow = Roster("quick", SESSION), Roster("slow", SESSION)
    quick.hear("slow", slow.beat({"sense": Seat("node")}, 0), 0)
    for tick in range(40):
        quick.hear("quick", quick.beat({ROLE: Seat("node")}, tick / 4), tick / 4)
    assert quick.is_alive("slow") and quick.next_beat > 15


@pytest.mark.parametrize("seed", range(12))
def test_whatever_happens_it_comes_to_rest_with_one_owner_and_one_standby_for_each_task(seed):
    rng = random.Random(seed)
    fleet = Fleet(seed, rng.randint(1, 4), rng.randint(1, 13), nodes=rng.randint(1, 4))
    for _ in range(10):
        worker, fault = rng.choice(fleet.workers), rng.choice(["join", "restart", "leave", "kill", "cut", "freeze"])
        has_others = any(not other.is_leaving for other in fleet.workers if other is not worker)
        if fault in ("join", "restart") and len(fleet.workers) < 6:
            fleet.start(worker.behind if fault == "restart" else ())
            has_others = True
        if fault in ("restart", "kill") and has_others:
            fleet.workers.remove(worker)
        worker.is_leaving |= fault == "leave" and has_others
        worker.cut_until = fleet.now + rng.uniform(0, 8) * (fault == "cut")
        worker.frozen_until = fleet.now + rng.uniform(0, 8) * (fault == "freeze")
        fleet.run(rng.uniform(0, 3))
    fleet.run(9)
    fleet.settle()
    assert fleet.run(5) == []
