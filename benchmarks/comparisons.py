"""The targets, each a ratio between measurements of the same run."""

import compileall
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks import engines, runs
from benchmarks.inputs import HERE, Cluster
from benchmarks.live import live

SHORT, LONG = (250_000, 1_000_000), (1_000_000, 4_000_000)  # a JVM needs millions of events to settle
LATENESS = 1.0  # the default, in seconds


class Cost(NamedTuple):
    """The larger run less the smaller, so start-up and compilation are left out."""

    cpu: float  # microseconds for each event
    rate: float  # events a second
    memory: float  # the larger run's peak, in MB
    growth: float  # resident bytes for each event


class Figure(NamedTuple):
    what: str
    value: float
    most: float | None = None
    least: float | None = None

    @property
    def met(self) -> bool:
        return (self.most is None or self.value <= self.most) and (self.least is None or self.value >= self.least)


class Side(NamedTuple):
    workload: str
    engine: str = "rejoinder"
    sizes: tuple[int, int] = LONG


class Bench:
    def __init__(self, cluster: Cluster, scale: float, peers: bool) -> None:
        self.cluster, self.scale, self.peers = cluster, scale, peers
        self.costs: dict[tuple[str, str], list[Cost]] = {}

    def measure(self, *sides: Side) -> list[Cost]:
        """Afresh and in turns: the speed of shared cores drifts too much to compare with an earlier measurement."""
        smalls, larges = (
            [self._run(side.workload, side.engine, int(side.sizes[size] * self.scale)) for side in sides]
            for size in (0, 1)
        )
        costs = [_between(small, large) for small, large in zip(smalls, larges, strict=True)]
        for side, cost in zip(sides, costs, strict=True):
            self.costs.setdefault((side.workload, side.engine), []).append(cost)
        return costs

    def _run(self, workload: str, engine: str, count: int) -> runs.Reading:
        if engine == "file":
            reading = runs.from_file(workload, count)
        else:
            reading = runs.through_kafka(self.cluster, engine, workload, count)
        used = f"{reading.cpu:.1f} s of CPU in {reading.wall:.1f} s, {reading.memory / 1e6:.0f} MB"
        print(f"{engine} on {workload}, {reading.events:,} events: {used}", file=sys.stderr)
        return reading

    def ratio(self, side: Side, other: Side) -> float:
        cost, base = self.measure(side, other)
        return cost.cpu / base.cpu


def _between(small: runs.Reading, large: runs.Reading) -> Cost:
    events = large.events - small.events
    cpu, rate = (large.cpu - small.cpu) / events * 1e6, events / (large.wall - small.wall)
    return Cost(cpu, rate, large.memory / 1e6, (large.memory - small.memory) / events)


def _against_peers(bench: Bench, ours: Side, targets: dict[Side, float | None]) -> Iterator[Figure]:
    our_cost, *theirs = bench.measure(ours, *(targets if bench.peers else ()))
    for (peer, most), cost in zip(targets.items(), theirs, strict=False):
        yield Figure(f"`{ours.workload}`: CPU over that of {peer.engine}", our_cost.cpu / cost.cpu, most)
        if peer.engine.startswith("flink"):
            yield Figure(f"`{ours.workload}`: memory over that of {peer.engine}", our_cost.memory / cost.memory, 1 / 3)


def _against(bench: Bench, workload: str, other: str, most: float, sizes: tuple[int, int] = LONG) -> Figure:
    ratio = bench.ratio(Side(workload, sizes=sizes), Side(other, sizes=sizes))
    return Figure(f"CPU of `{workload}` over `{other}`", ratio, most)


def deadline(bench: Bench) -> Iterator[Figure]:
    peers = {"streams": 1.0, "flink-cep": 1.0, "flink-timers": None, "esper": None}
    targets = {Side("deadline", peer): most for peer, most in peers.items()}
    yield from _against_peers(bench, Side("deadline"), targets | {Side("deadline", "quix", SHORT): 1 / 4})


def lengths(bench: Bench) -> Iterator[Figure]:
    yield from _against_peers(bench, Side("lengths10", sizes=SHORT), {Side("lengths10", "esper", SHORT): 1 / 2})


def simple(bench: Bench) -> Iterator[Figure]:
    yield from _against_peers(bench, Side("simple"), {Side("simple", "floor"): 3, Side("simple", "esper"): None})


def complex_rules(bench: Bench) -> Iterator[Figure]:
    ratio = bench.ratio(Side("complex10", sizes=SHORT), Side("complex100", sizes=SHORT))
    yield Figure("events for each CPU second of `complex100` over `complex10`", ratio, least=0.64)


def many_rules(bench: Bench) -> Iterator[Figure]:
    yield _against(bench, "regions1000", "regions10", 2, SHORT)


def avro(bench: Bench) -> Iterator[Figure]:
    yield _against(bench, "deadline-avro", "deadline", 1.5)


def state(bench: Bench) -> Iterator[Figure]:
    yield _against(bench, "deadline-crowded", "deadline", 1.3)
    yield _against(bench, "window2000", "window200", 1.3, SHORT)
    (cost,) = bench.measure(Side("deadline-open", sizes=SHORT))
    yield Figure("resident bytes for each open session", cost.growth, 500)


def workers(bench: Bench) -> Iterator[Figure]:
    ratio = bench.ratio(Side("deadline-wide", "rejoinder-twice"), Side("deadline"))
    yield Figure("`deadline`: CPU of two workers and 8 partitions over one and 4", ratio, 1.2)


def latency(bench: Bench) -> Iterator[Figure]:
    for workload, waits, most in (("simple", 0, 250), ("window200", LATENESS, 400)):
        found = live(bench.cluster, workload, max(6, int(30 * bench.scale)))
        beyond = " beyond `lateness`" if waits else ""
        yield Figure(f"`{workload}`: median latency{beyond}, ms", 1000 * (found.median - waits))
        what = f"`{workload}`: 99th percentile{beyond}, ms"
        yield Figure(what, 1000 * (found.percentile_99 - waits), most)
        yield Figure(f"`{workload}`: cores of the idle worker", found.idle, 0.1)


def files(bench: Bench) -> Iterator[Figure]:
    ratio = bench.ratio(Side("deadline", "file"), Side("deadline"))
    yield Figure("`deadline`: CPU of `rejoinder run` over the worker's", ratio, 1)
    for source in ("app/rejoinder", "agents/rejoinder_agents"):  # as installing does; a checkout may have no bytecode
        compileall.compile_dir(HERE.parent / source, quiet=1)
    examples = [folder for folder in sorted((HERE.parent / "topologies").iterdir()) if any(folder.glob("*.yaml"))]
    slowest = max(min(_seconds("check", str(folder)) for _ in range(3)) for folder in examples)
    yield Figure("`rejoinder check` on the slowest example, s", slowest, 1)


def _seconds(*arguments: str) -> float:
    began = time.monotonic()
    subprocess.run([*engines.REJOINDER, *arguments], check=True, capture_output=True)
    return time.monotonic() - began


COMPARISONS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "deadline": deadline,
    "lengths": lengths,
    "simple": simple,
    "complex": complex_rules,
    "many-rules": many_rules,
    "avro": avro,
    "state": state,
    "workers": workers,
    "latency": latency,
    "files": files,
}
