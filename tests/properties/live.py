"""The cluster without a broker, in real time: while its tasks run, producers lag, stall or have wrong clocks."""

from bisect import bisect_right
from dataclasses import dataclass

from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE
from rejoinder.local.driver import Driver, in_order
from rejoinder.model.times import SECOND
from tests.properties.simulation import EVENT_BYTES, Cluster

BEAT = SECOND // 4


@dataclass
class Producer:
    """Times are microseconds. It writes each of `events`, whose times are true."""

    source: str
    events: list
    lag: int = 0
    stall: tuple[int, int] = (0, 0)  # all that it would write between these times is written at their end
    clock: int = 0  # how far ahead its clock is

    def writes(self):
        for kind, time, *rest in self.events:
            due = time + self.lag
            yield self.stall[1] if self.stall[0] <= due < self.stall[1] else due, (kind, time + self.clock, *rest)


class LiveCluster(Cluster):
    """The workers run from `start` on, but not while they are `away`. What was written before is a backlog."""

    def __init__(self, program, producers, start, until, seed=0, partitions=2, logs=3, away=(0, 0), **faults):
        topics = {(source, number): [] for source in program.sources for number in range(logs)}
        self.written = {name: [] for name in topics}
        writes = ((at, producer.source, event) for producer in producers for at, event in producer.writes())
        for count, (at, source, event) in enumerate(sorted(writes, key=lambda write: write[0])):
            name = source, (count + count // logs + seed) % logs
            topics[name].append(event)
            self.written[name].append(at)
        super().__init__(program, topics, until, partitions, seed, rescales=(), **faults)
        self.wall, self.away, self._deadline = start, away, max(start, until) + 900 * SECOND
        self.news, self.late, self.answered_at = {}, [], []

    def run(self, to=None):
        while self.wall < to if to else min(self.progress.values()) <= self.until:
            self.wall += BEAT
            assert self.wall < self._deadline, f"time has stopped: {self.progress}"
            if self.wall == self.away[1]:
                self.tasks = {name: self._restore(name) for name in self.names}
            if not self.away[0] <= self.wall < self.away[1]:
                for name in self.names * 2:
                    self._turn(name)
        return self

    def _read_sources(self, name, task):
        task.hear([news for other, news in self.news.items() if other != name])
        paused = task.too_far_ahead(min(self.progress.values()), self.budget * EVENT_BYTES)
        self.seen["pauses"] += len(paused)
        for place, part in task.sources.items():
            start, end = part.position, bisect_right(self.written[place], self.wall)
            if place not in paused and start < end:
                stop = min(end, start + self.random.choice([20, 50, 200]))
                events = self.topics[place][start:stop]
                task.feed(*place, range(start, stop), events, stop, self.wall, len(events) * EVENT_BYTES, end)
            task.saw_end(*place, end, self.wall)

    def _commit(self, name, task):
        if name[0] == SENSE:
            self.news[name] = task.news(self.wall)
            self.late += task.late
        super()._commit(name, task)
        if len(self.responses) > len(self.answered_at) == 0:
            self.seen["read before the first response"] = sum(self.positions().values())
        self.answered_at += [self.wall] * (len(self.responses) - len(self.answered_at))

    def positions(self):
        disks, self.disks = self.disks, {}  # their tasks go on
        tasks = [self._restore(name) for name in self.names if name[0] == SENSE]
        self.disks = disks
        return {place: part.position for task in tasks for place, part in task.sources.items()}

    def late_events(self):
        """By partition and offset, the time at which each was handled. It knows only what a replay knows."""
        found = {}
        for source, partition, first, time, _ in self.late:
            log = self.topics[source, partition]
            found |= {(source, partition, n): time for n in range(first, len(log)) if log[n][1] < time}
        return found

    def on_a_file(self, as_handled=False):
        """The responses of `run`, on the events in their true order or at the times that the log of late ones gives."""
        names, late = sorted(self.topics), self.late_events() if as_handled else {}
        driver = Driver(self.program, [in_order(self.program.sources[source]) for source, _ in names])
        for index, name in enumerate(names):
            log = self.topics[name][: self.positions()[name] if as_handled else None]
            timed = sorted((late.get((*name, n), event[1]), n, event) for n, event in enumerate(log))
            for time, offset, event in timed:
                driver.raise_time(index, time if time > event[1] else DAWN)
                driver.feed(index, [offset], [event], self.wall)
        return [response for response in driver.close(self.until) if response.order[0] <= self.until]
