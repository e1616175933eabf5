"""The targets. Most are ratios between measurements of the same round."""

import compileall
import subprocess
import time
from collections.abc import Iterator

from benchmarks import engines
from benchmarks.inputs import HERE
from benchmarks.live import live
from benchmarks.measuring import LONG, MEDIUM, SHORT, Bench, Comparison, Cost, Figure, Side, Target
from benchmarks.queries import QUERIES

LATENESS = 1.0  # the default, in seconds
SARI_RATE = 3820  # events a second with 100 complex rules, as its evaluation reports

DEADLINE, SIMPLE = Side("deadline"), Side("simple")


def _short(workload: str, engine: str = "rejoinder") -> Side:
    return Side(workload, engine, SHORT)


def _cpu_ratio(cost: Cost, base: Cost) -> float:
    return cost.cpu / base.cpu


def _cpu(side: Side, base: Side, most: float) -> Target:
    if side.workload == base.workload:
        return Target(f"`{side.workload}`: CPU over that of {base.engine}", (side, base), _cpu_ratio, most)
    return Target(f"CPU of `{side.workload}` over `{base.workload}`", (side, base), _cpu_ratio, most)


def _memory(side: Side, peer: Side, most: float | None) -> Target:
    what = f"`{side.workload}`: memory over that of {peer.engine}"
    return Target(what, (side, peer), lambda ours, theirs: ours.memory / theirs.memory, most)


def _formats() -> Comparison:
    most = {Side("deadline-avro"): 1, Side("deadline-protobuf"): 1, _short("deadline-debezium"): 2}
    return Comparison([_cpu(side, DEADLINE, ratio) for side, ratio in most.items()])


def _deadline() -> Comparison:
    esper, flink = Side("deadline", "esper"), Side("deadline", "flink-timers")
    return Comparison([_cpu(DEADLINE, esper, 1), _cpu(DEADLINE, flink, 1), _memory(DEADLINE, flink, 1 / 3)])


def _sessions() -> Comparison:
    size = Target("resident bytes for each open session", (_short("deadline-open"),), lambda cost: cost.growth, 250)
    return Comparison([_cpu(Side("deadline-crowded"), DEADLINE, 1.3), size])


def _timers() -> Comparison:
    def for_each_response(missed: Cost, met: Cost) -> float:
        return (missed.cpu - met.cpu) / (missed.responses - met.responses)

    what = "CPU µs for a timer that fires a response"
    return Comparison([Target(what, (_short("deadline-missed"), DEADLINE), for_each_response, 15)])


def _complex() -> Comparison:
    few, many = _short("complex10"), _short("complex100")
    scaling = Target("events for each CPU second of `complex100` over `complex10`", (few, many), _cpu_ratio, least=0.64)
    rate = Target("`complex100`: events a second", (many,), lambda cost: cost.rate, least=10 * SARI_RATE)
    return Comparison([scaling, rate])


def _sql(query: str) -> Comparison:
    ours, flink = _short(query), Side(query, "flink-sql", MEDIUM if query == "sql-pattern" else LONG)
    return Comparison([_cpu(ours, flink, 1), _memory(ours, flink, None)])


def _latency(bench: Bench) -> Iterator[Figure]:
    for workload, waits, most in (("simple", 0, 135), ("window200", LATENESS, 234)):
        found = live(bench.cluster, workload, max(6, int(20 * bench.scale)))
        beyond = " beyond `lateness`" if waits else ""
        yield Figure(f"`{workload}`: median latency{beyond}, ms", 1000 * (found.median - waits))
        what = f"`{workload}`: 99th percentile{beyond}, ms"
        yield Figure(what, 1000 * (found.percentile_99 - waits), most)
        yield Figure(f"`{workload}`: cores of the idle worker", found.idle, 0.1)


def _other_peers() -> Comparison:
    streams, cep, quix = Side("deadline", "streams"), Side("deadline", "flink-cep"), _short("deadline", "quix")
    cpu = [_cpu(DEADLINE, streams, 1), _cpu(DEADLINE, cep, 1), _cpu(DEADLINE, quix, 1 / 4)]
    return Comparison([*cpu, _memory(DEADLINE, cep, 1 / 3)], afresh=True)


def _store() -> Comparison:
    sizes = 1_000_000, 8_000_000  # long enough for two flushes
    ours, bare = (Side("deadline-crowded", engine, sizes) for engine in ("rejoinder", "rejoinder-without-store"))
    return Comparison([_cpu(ours, bare, 1.15)])


def _beyond_memory() -> Comparison:
    sizes = 400_000, 4_000_000  # two million sessions are ten times the rows that fit
    ours, theirs = (Side("deadline-scattered", engine, sizes) for engine in ("rejoinder-small", "streams-rocksdb"))
    return Comparison([_cpu(ours, theirs, 1), _memory(ours, theirs, None)])


def _workers() -> Comparison:
    what = "`deadline`: CPU of two workers and 8 partitions over one and 4"
    sides = Side("deadline-wide", "rejoinder-twice"), DEADLINE
    return Comparison([Target(what, sides, _cpu_ratio, 1.2)], afresh=True)


def _files() -> Comparison:
    what = "`deadline`: CPU of `rejoinder run` over the worker's"
    return Comparison([Target(what, (Side("deadline", "file"), DEADLINE), _cpu_ratio, 1)], _checks, afresh=True)


def _checks(bench: Bench) -> Iterator[Figure]:
    for source in ("app/rejoinder", "agents/rejoinder_agents"):  # as installing does; a checkout may have no bytecode
        compileall.compile_dir(HERE.parent / source, quiet=1)
    examples = [folder for folder in sorted((HERE.parent / "topologies").iterdir()) if any(folder.glob("*.yaml"))]
    slowest = max(min(_seconds("check", str(folder)) for _ in range(3)) for folder in examples)
    yield Figure("`rejoinder check` on the slowest example, s", slowest, 1)


def _seconds(*arguments: str) -> float:
    began = time.monotonic()
    subprocess.run([*engines.REJOINDER, *arguments], check=True, capture_output=True)
    return time.monotonic() - began


# They run in this order. The first four share one measurement of `deadline`.
_CORE = {
    "formats": _formats(),
    "deadline": _deadline(),
    "sessions": _sessions(),
    "timers": _timers(),
    "lengths": Comparison([_cpu(_short("lengths10"), _short("lengths10", "esper"), 1 / 5)]),
    "simple": Comparison([_cpu(SIMPLE, Side("simple", "floor"), 1.3), _cpu(SIMPLE, Side("simple", "esper"), 1)]),
    "complex": _complex(),
    **{query: _sql(query) for query in QUERIES},
    "latency": Comparison(timed=_latency),
}
COMPARISONS = _CORE | {
    "other-peers": _other_peers(),
    "store": _store(),
    "beyond-memory": _beyond_memory(),
    "many-rules": Comparison([_cpu(_short("regions1000"), _short("regions10"), 2)]),
    "windows": Comparison([_cpu(_short("window2000"), _short("window200"), 1.3)]),
    "workers": _workers(),
    "files": _files(),
}
GROUPS = {"core": list(_CORE), "sql": list(QUERIES)}
