"""What an engine costs on a workload, and the figures that are made of such costs."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from benchmarks import engines, inputs, runs
from benchmarks.workloads import WORKLOADS

# A JVM needs several seconds of work to settle, so the cheaper an event is, the more of them it gets.
SHORT, MEDIUM, LONG = (200_000, 800_000), (500_000, 1_500_000), (1_000_000, 3_000_000)
LISTEN = 1.5  # seconds, which is longer than a commit takes to come round


class Side(NamedTuple):
    workload: str
    engine: str = "rejoinder"
    sizes: tuple[int, int] = LONG


class Cost(NamedTuple):
    """The larger run less the smaller, so start-up and compilation are left out."""

    cpu: float  # microseconds for each event
    rate: float  # events a second
    memory: float  # the larger run's peak, in MB
    growth: float  # resident bytes for each event
    responses: float  # for each event


class Figure(NamedTuple):
    what: str
    value: float
    most: float | None = None
    least: float | None = None

    @property
    def met(self) -> bool:
        """A cost below zero is noise, from runs that are too short."""
        return (self.most is None or 0 <= self.value <= self.most) and (self.least is None or self.value >= self.least)


class Target(NamedTuple):
    what: str
    sides: tuple[Side, ...]
    value: Callable[..., float]  # of their costs
    most: float | None = None
    least: float | None = None


class Comparison(NamedTuple):
    targets: Sequence[Target] = ()
    timed: Callable[["Bench"], Iterable[Figure]] | None = None  # figures that are not made of costs
    afresh: bool = False  # it comes too long after the others to share their measurements


class Bench:
    def __init__(self, cluster: inputs.Cluster, scale: float, peers: bool) -> None:
        self.cluster, self.scale, self.peers = cluster, scale, peers
        self.costs: dict[tuple[str, str], list[Cost]] = {}
        self._recent: dict[Side, Cost] = {}

    def prepare(self, comparison: Comparison) -> None:
        """Builds its peers, works out its right answers and fills its topics."""
        for side in self._sides(comparison):
            if side.engine in engines.PEERS:
                engines.build(engines.PEERS[side.engine][0])
            for count in self._counts(side):
                inputs.right_answers(side.workload, count)
                self.cluster.topic_of(WORKLOADS[side.workload], count)

    def begin_round(self) -> None:
        """The speed of shared cores drifts too much to compare with an earlier round."""
        self._recent.clear()

    def compare(self, comparison: Comparison) -> Iterator[Figure]:
        if comparison.afresh:
            self._recent.clear()
        self._measure([side for side in self._sides(comparison) if side not in self._recent])
        for target in comparison.targets:
            if all(side in self._recent for side in target.sides):
                value = target.value(*(self._recent[side] for side in target.sides))
                yield Figure(target.what, value, target.most, target.least)
        if comparison.timed:
            yield from comparison.timed(self)

    def _sides(self, comparison: Comparison) -> list[Side]:
        """Those that are measured come before those that they are compared with."""
        columns = zip_longest(*(target.sides for target in comparison.targets))
        sides = dict.fromkeys(side for column in columns for side in column if side)
        return [side for side in sides if self.peers or side.engine not in engines.PEERS]

    def _counts(self, side: Side) -> list[int]:
        return [int(size * self.scale) for size in side.sizes]

    def _measure(self, sides: list[Side]) -> None:
        """In turns, so that the larger runs, which weigh most, lie next to each other."""
        smalls = [self._run(side, self._counts(side)[0], LISTEN) for side in sides]
        larges = [self._run(side, self._counts(side)[1], 0) for side in sides]
        for side, small, large in zip(sides, smalls, larges, strict=True):
            self._recent[side] = _between(small, large)
            self.costs.setdefault((side.workload, side.engine), []).append(self._recent[side])

    def _run(self, side: Side, count: int, listen: float) -> runs.Reading:
        if side.engine == "file":
            reading = runs.from_file(side.workload, count)
        else:
            reading = runs.through_kafka(self.cluster, side.engine, side.workload, count, listen)
        used = f"{reading.cpu:.1f} s of CPU in {reading.wall:.1f} s, {reading.memory / 1e6:.0f} MB"
        print(f"{side.engine} on {side.workload}, {reading.events:,} events: {used}", file=sys.stderr)
        return reading


def _between(small: runs.Reading, large: runs.Reading) -> Cost:
    events = large.events - small.events
    return Cost(
        cpu=(large.cpu - small.cpu) / events * 1e6,
        rate=events / (large.wall - small.wall),
        memory=large.memory / 1e6,
        growth=(large.memory - small.memory) / events,
        responses=(large.responses - small.responses) / events,
    )
