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


class Bench:
    def __init__(self, cluster: Cluster, scale: float, peers: bool) -> None:
        self.cluster, self.scale, self.peers = cluster, scale, peers
        self.costs: dict[tuple[str, str], Cost] = {}

    def cost(self, workload: str, engine: str = "rejoinder", sizes: tuple[int, int] = LONG) -> Cost:
        if (workload, engine) not in self.costs:
            small, large = (self._run(workload, engine, int(size * self.scale)) for size in sizes)
            events = large.events - small.events
            cpu, rate = (large.cpu - small.cpu) / events * 1e6, events / (large.wall - small.wall)
            self.costs[workload, engine] = Cost(cpu, rate, large.memory / 1e6, (large.memory - small.memory) / events)
        return self.costs[workload, engine]

    def _run(self, workload: str, engine: str, count: int) -> runs.Reading:
        if engine == "file":
            reading = runs.from_file(workload, count)
        else:
            reading = runs.through_kafka(self.cluster, engine, workload, count)
        used = f"{reading.cpu:.1f} s of CPU in {reading.wall:.1f} s, {reading.memory / 1e6:.0f} MB"
        print(f"{engine} on {workload}, {reading.events:,} events: {used}", file=sys.stderr)
        return reading

    def beside(
        self, workload: str, peer: str, most: float | None = None, sizes: tuple[int, int] = LONG
    ) -> Iterator[Figure]:
        ours = self.cost(workload).cpu
        if self.peers:
            yield Figure(f"`{workload}`: CPU over that of {peer}", ours / self.cost(workload, peer, sizes).cpu, most)

    def ratio(self, workload: str, other: str, most: float, sizes: tuple[int, int] = LONG) -> Figure:
        ratio = self.cost(workload, sizes=sizes).cpu / self.cost(other, sizes=sizes).cpu
        return Figure(f"CPU of `{workload}` over `{other}`", ratio, most)


def deadline(bench: Bench) -> Iterator[Figure]:
    yield from bench.beside("deadline", "streams", 1)
    yield from bench.beside("deadline", "flink-cep", 1)
    yield from bench.beside("deadline", "quix", 1 / 4, SHORT)
    yield from bench.beside("deadline", "flink-timers")
    yield from bench.beside("deadline", "esper")
    for peer in ("flink-cep", "flink-timers") if bench.peers else ():
        ratio = bench.cost("deadline").memory / bench.cost("deadline", peer).memory
        yield Figure(f"`deadline`: memory over that of {peer}", ratio, 1 / 3)


def lengths(bench: Bench) -> Iterator[Figure]:
    bench.cost("lengths10", sizes=SHORT)
    yield from bench.beside("lengths10", "esper", 1 / 2, SHORT)


def simple(bench: Bench) -> Iterator[Figure]:
    yield from bench.beside("simple", "floor", 3)
    yield from bench.beside("simple", "esper")


def complex_rules(bench: Bench) -> Iterator[Figure]:
    few, many = (bench.cost(workload, sizes=SHORT).cpu for workload in ("complex10", "complex100"))
    yield Figure("events for each CPU second of `complex100` over `complex10`", few / many, least=0.64)


def many_rules(bench: Bench) -> Iterator[Figure]:
    yield bench.ratio("regions1000", "regions10", 2, SHORT)


def avro(bench: Bench) -> Iterator[Figure]:
    yield bench.ratio("deadline-avro", "deadline", 1.5)


def state(bench: Bench) -> Iterator[Figure]:
    yield bench.ratio("deadline-crowded", "deadline", 1.3)
    yield bench.ratio("window2000", "window200", 1.3, SHORT)
    yield Figure("resident bytes for each open session", bench.cost("deadline-open", sizes=SHORT).growth, 500)


def workers(bench: Bench) -> Iterator[Figure]:
    ratio = bench.cost("deadline-wide", "rejoinder-twice").cpu / bench.cost("deadline").cpu
    yield Figure("`deadline`: CPU of two workers and 8 partitions over one and 4", ratio, 1.2)


def latency(bench: Bench) -> Iterator[Figure]:
    for workload, waits, most in (("simple", 0, 250), ("window200", LATENESS, 400)):
        found = live(bench.cluster, workload, max(6, int(30 * bench.scale)))
        beyond = " beyond `lateness`" if waits else ""
        yield Figure(f"`{workload}`: median latency{beyond}, ms", 1000 * (found.median - waits))
        what = f"`{workload}`: 99th percentile of {found.responses} responses, ms"
        yield Figure(what, 1000 * (found.percentile_99 - waits), most)
        yield Figure(f"`{workload}`: cores of the idle worker", found.idle, 0.1)


def files(bench: Bench) -> Iterator[Figure]:
    ratio = bench.cost("deadline", "file").cpu / bench.cost("deadline").cpu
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
