"""A cluster without a broker: the engine's tasks, logs in memory, and a seeded choice of what happens next."""

import os
from collections import Counter, defaultdict, deque
from random import Random

from rejoinder.kernel.batches import read_watermarks
from rejoinder.kernel.dealing import Dealing
from rejoinder.kernel.handover import hand_over, is_handed_over
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.sense.owners import task_of
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.kernel.service import ServiceTask
from tests.properties.disks import disks_for, evicted_in
from tests.reference.events import SECOND

MOST_ROUNDS = 5000
EVENT_BYTES = 100


class Cluster:
    """Only what a checkpoint committed outlives a crash.

    `crashes` is the chance of one after each thing that a task does; with `restless`, a task is also rebuilt after
    each commit, so that all its state goes through the changelog. `budget` is that of flow control, in events.
    `delays` is the chance that a partition's next events are held up while its time follows the clock, so that they
    are late. `handled_at` has the time at which each event was taken in, by source partition and offset.
    A cluster that crashes also changes its number of tasks, twice, unless `rescales` says to which numbers.
    With every other seed, or with ON_DISK=1 always, tasks keep their state on disk and evict nearly all of it.
    """

    def __init__(
        self,
        program,
        topics,
        until,
        partitions,
        seed,
        crashes=0.0,
        restless=False,
        budget=10**6,
        delays=0.0,
        rescales=None,
    ):
        self.delays, self.handled_at = delays, {name: {} for name in topics}
        self.program, self.topics, self.until, self.partitions = program, topics, until, partitions
        self.random, self.crashes, self.restless, self.budget = Random(seed), crashes, restless, budget
        self.wall = until + 3600 * SECOND
        self.responses, self.failures, self.seen = [], [], Counter()
        self.history = []
        self.seed, self.is_on_disk = seed, int(os.environ.get("ON_DISK", seed % 2))
        self.roles = (SENSE, *program.services)
        self._plan_rescales(rescales)
        self._begin(defaultdict(dict), defaultdict(list))

    def _plan_rescales(self, counts):
        if counts is None:
            counts = [self.random.choice([1, 2, 3, 4, 7]) for _ in range(2 if self.crashes else 0)]
        events = sum(map(len, self.topics.values()))
        self.rescales = [*zip(sorted(self.random.randrange(events + 1) for _ in counts), counts, strict=True)]
        self.children = None  # their number, while a rescale is under way

    def _begin(self, changelogs, inboxes):
        self.names = [(role, number) for role in self.roles for number in range(self.partitions)]
        self.changelogs = {name: changelogs[name] for name in self.names}
        self.disks = disks_for(self.changelogs, self.seed) if self.is_on_disk else {}
        self.progress = dict.fromkeys(self.names, DAWN)
        self.inboxes = {name: inboxes[name] for name in self.names}
        self.on_the_way = {name: defaultdict(deque) for name in self.names}  # by receiver, then by sender
        self.watermarks = {}  # the latest of each sender
        self.next_changelogs, self.next_inboxes = defaultdict(dict), defaultdict(list)
        self.tasks = {name: self._restore(name) for name in self.names}

    def run(self):
        for _ in range(MOST_ROUNDS):
            if min(self.progress.values()) > self.until:
                return self._swept()
            self.wall += SECOND
            for name in self.random.choices(self.names, k=len(self.names)):
                if name in self.tasks:
                    self._turn(name)
                    self._hand_over(name)
            self._rescale()
        raise AssertionError(f"time has stopped: {self.progress}")

    def _swept(self):
        """So that a test finds only true rows in the changelogs."""
        for name in self.tasks:
            while name[0] != SENSE and not self.children and self.tasks[name].store.is_sweeping:
                self._commit(name, self.tasks[name])
        return self

    def _parts(self):
        return [part for (role, _), task in self.tasks.items() if role == SENSE for part in task.sources.values()]

    def _may_rescale(self):
        return True

    def _rescale(self):
        if self.children and not self.tasks:
            self.partitions, self.children = self.children, None
            self.seen["rescales"] += 1
            self._begin(self.next_changelogs, self.next_inboxes)
        read = sum(part.position for part in self._parts())
        if self.rescales and read >= self.rescales[0][0] and not self.children and self._may_rescale():
            _, self.children = self.rescales.pop(0)

    def _check_dealers(self, name):
        """Dealt to as many tasks as there are, every row stays where its events have put it."""
        disks, self.disks = self.disks, {}  # its task goes on
        store, number = self._restore(name).store, name[1]
        self.disks = disks
        shares = store.deal(Dealing(number, self.partitions, self.partitions, store.logs, 0))
        strays = [row for child, row, _ in shares if child != number]
        assert not strays, strays

    def _hand_over(self, name):
        task = self.tasks[name]
        if not self.children or self.random.random() < 0.3:
            return
        if name[0] == SENSE:
            task.stop()
        if not task.is_drained and (name[0] == SENSE or task.stages):
            return
        self._commit(name, task)
        self._check_dealers(name)
        for portion in hand_over(task, self.children, 300) if task.is_drained else ():
            for partition, row, value in portion.bequests:
                self.next_changelogs[name[0], partition][row] = value
            for service, partition, record in portion.mail:
                self.next_inboxes[service, partition].append(record)
                self.seen["batches handed over"] += 1
            self.changelogs[name] |= dict(portion.changes)
            if self.disks:
                self.disks[name].records += portion.changes
            if not is_handed_over(self.changelogs[name]) and self.random.random() < self.crashes:
                self.seen["crashes in a handover"] += 1
                self.tasks[name] = self._restore(name)
                return
        del self.tasks[name]

    def _turn(self, name):
        works = (self._read_sources,) if name[0] == SENSE else (self._read_inbox, self._advance)
        for work in (*works, self._commit):
            if self.random.random() < 0.8:
                work(name, self.tasks[name])
            if self.random.random() < self.crashes:
                self.seen["crashes"] += 1
                self.tasks[name] = self._restore(name)

    def _saved(self, name):
        return self.disks[name].restored() if self.disks else dict(self.changelogs[name])

    def _restore(self, name):
        role, number = name
        rows = self._saved(name)
        if role != SENSE:
            return ServiceTask(self.program, role, number, self.partitions, rows)
        task = SenseTask(self.program, number, self.partitions, rows)
        for source, partition in self.topics:
            if task_of(source, partition, self.partitions) == number and (source, partition) not in task.sources:
                task.add_partition(source, partition, 0)
        return task

    def _read_sources(self, name, task):
        paused = task.too_far_ahead(min(self.progress.values()), self.budget * EVENT_BYTES)
        self.seen["pauses"] += len(paused)
        for (source, partition), part in () if task.stands_still else task.sources.items():
            log, start = self.topics[source, partition], part.position
            if start == len(log):
                task.reached_end(source, partition, self.wall)
            elif (source, partition) not in paused and self.random.random() < 0.7:
                events = log[start : start + self.random.choice([1, 1, 2, 3, 8])]
                end = start + len(events)
                rest = end, self.wall, len(events) * EVENT_BYTES, self._await(task, source, partition, events)
                assert not task.feed(source, partition, range(start, end), events, *rest)

    def _await(self, task, source, partition, events):
        """Comes before the events are fed. After a crash they are fed again, and the last time counts.

        Returns the partition's end offset: they are the last that were written, or part of a backlog.
        """
        part = task.sources[source, partition]
        if self.delays and self.random.random() < self.delays:
            clock = min(self._delayed_to(events[0][1]), self.until - SECOND) + part.source.lateness
            task.reached_end(source, partition, clock - part.source.idle)
            task.reached_end(source, partition, clock)
        time, greatest = part.time, part.newest.time
        for offset, event in enumerate(events, part.position):
            handled = max(event[1], time, greatest) if part.source.table else max(event[1], time)
            self.handled_at[source, partition][offset] = handled
            self.seen["late"] += handled > event[1]
            greatest = max(greatest, handled)
        self.seen["looking ahead"] += bool(part.look_ahead.spans)
        return self.random.choice([part.position + len(events), len(self.topics[source, partition])])

    def _delayed_to(self, time):
        return time + self.random.choice([0, 1, 1, 2, 5]) * SECOND

    def _read_inbox(self, name, task):
        inbox, senders = self.inboxes[name], self.on_the_way[name]
        while (ready := [records for records in senders.values() if records]) and self.random.random() < 0.97:
            inbox.append(self.random.choice(ready).popleft())
        end = len(inbox) if self.random.random() < 0.7 else self.random.randint(task.position, len(inbox))
        for offset in range(task.position, end):
            assert inbox[offset] is not None, "it needs a record that was trimmed"
            task.feed(offset, inbox[offset])
        for news in self.watermarks.values():
            if self.random.random() < 0.8:
                task.hear(news)

    def _advance(self, name, task):
        steps = self.random.choice([1, 1, 2, 5, 1000])
        while task.advance(self.until + 1, steps):
            self.seen["slices"] += 1
            if self.random.random() < 0.3:
                break

    def _commit(self, name, task):
        if name[0] == SENSE:
            task.tick(self.wall)
        checkpoint = task.checkpoint()
        for service, partition, record in checkpoint.batches:
            self.on_the_way[service, partition][name].append(record)
        if checkpoint.watermarks:
            self.watermarks[name] = read_watermarks(checkpoint.watermarks)
        for row, value in checkpoint.changes:
            if value is None:
                self.changelogs[name].pop(row, None)
            else:
                self.changelogs[name][row] = value
        if self.disks:
            self.disks[name].commit(checkpoint.changes)
            self.seen["evicted"] += evicted_in(task.store)
        self.responses += checkpoint.responses
        self.failures += checkpoint.failures
        self.history += checkpoint.history
        assert checkpoint.watermark >= self.progress[name]
        self.progress[name] = checkpoint.watermark
        if name[0] != SENSE:
            self.inboxes[name][: task.resume] = [None] * task.resume
        if self.restless and len(checkpoint.changes) > 1 and not task.is_drained:
            self.seen["restores"] += 1
            self.tasks[name] = self._restore(name)
