"""One run of one engine on one workload. It fails unless the responses are exactly the right ones."""

import os
import shutil
import subprocess
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks import engines
from benchmarks.inputs import BUILD, PARTITIONS, Cluster, file_of, right_answers
from benchmarks.registry import schema_registry
from benchmarks.streams import Answer
from benchmarks.workloads import WORKLOADS

STALL = 120  # seconds without a response, and nearly without work


class WrongResponses(Exception):
    pass


class Reading(NamedTuple):
    events: int
    cpu: float  # seconds
    wall: float
    memory: int  # the peak, in resident bytes
    responses: int


@dataclass
class Running:
    children: list[subprocess.Popen[bytes]]
    processes: list[psutil.Process]
    responses: Consumer

    def usage(self) -> tuple[float, int]:
        cpu, memory = 0.0, 0
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                cpu += sum(process.cpu_times()[:4])
                memory += process.memory_info().rss
        return cpu, memory

    @property
    def exited(self) -> bool:
        return any(process.status() == psutil.STATUS_ZOMBIE for process in self.processes)


@contextmanager
def _scratch() -> Iterator[Path]:
    folder = BUILD / f"run{uuid.uuid4().hex[:10]}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def started(cluster: Cluster, engine: str, workload: str, topic: str, records: int = 0) -> Iterator[Running]:
    """Its topics and state are new, and are deleted afterwards. Its log stays in the build folder."""
    with _scratch() as folder, (BUILD / f"{engine}-{workload}.log").open("w") as log, ExitStack() as services:
        name, output = folder.name, f"{folder.name}-out"
        application = WORKLOADS[workload].write(folder / "app", name, topic, output)
        given = {"BROKERS": cluster.brokers, "INPUT": topic, "OUTPUT": output, "GROUP": name, "WORKLOAD": workload}
        given |= {"RECORDS": str(records), "PARTITIONS": str(PARTITIONS), "STATE": str(folder)}
        if query := WORKLOADS[workload].query:
            given |= {"QUERY": query.text, "STREAM": query.stream}
        environment = os.environ | {f"PEER_{key}": value for key, value in given.items()}
        if WORKLOADS[workload].encoding == "protobuf":
            environment["REJOINDER_SCHEMA_REGISTRY"] = services.enter_context(schema_registry())
        commands = engines.commands(engine, application, cluster.brokers)
        cluster.create(output)
        options = {"group.id": f"{name}-check", "enable.auto.commit": False, "fetch.wait.max.ms": 100}
        responses = Consumer(cluster.settings | options | {"isolation.level": "read_committed"})
        responses.assign([TopicPartition(output, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
        children = [subprocess.Popen(command, env=environment, stdout=log, stderr=log) for command in commands]
        try:
            yield Running(children, [psutil.Process(child.pid) for child in children], responses)
        finally:
            for child in children:
                child.kill()
                child.wait()
            responses.close()
            cluster.delete(lambda other: name in other)


def through_kafka(cluster: Cluster, engine: str, workload: str, count: int, listen: float) -> Reading:
    """Drains a backlog. The reading is taken when the last right response has been committed.

    It then listens for that many seconds, for wrong responses that follow.
    """
    answer_in = WORKLOADS[workload].answer_in
    topic, records = cluster.topic_of(WORKLOADS[workload], count)
    right = set() if engine == "floor" else right_answers(workload, count)
    with started(cluster, engine, workload, topic, records) as running:
        seen, missing = Counter[Answer](), set(right)
        began = busy_at = time.monotonic()
        peak, busy_cpu, reading, ends = 0, 0.0, None, float("inf")
        while (now := time.monotonic()) < min(ends, busy_at + STALL):
            batch = [answer_in(m.value() or b"") for m in running.responses.consume(20_000, 0.1) if not m.error()]
            exited, (cpu, memory) = running.exited, running.usage()
            peak = max(peak, memory)
            seen.update(batch)
            missing.difference_update(batch)
            if batch or cpu - busy_cpu > 0.25 * STALL:
                busy_at, busy_cpu = now, cpu
            if reading is None and (exited or (right and not missing)):
                reading, ends = Reading(records, cpu, time.monotonic() - began, peak, len(right)), now + listen
        failed = any(child.poll() for child in running.children)
    judge(f"{engine} on {workload}", seen, right)
    if reading is None or failed:
        raise WrongResponses(f"{engine} on {workload} stopped before the end; its log is in {BUILD}")
    return reading


def from_file(workload: str, count: int) -> Reading:
    path, records = file_of(WORKLOADS[workload], count)
    with _scratch() as folder, (folder / "out").open("w+b") as out:
        application, began = WORKLOADS[workload].write(folder / "app", "bench", "in", "out"), time.monotonic()
        with (BUILD / f"file-{workload}.log").open("w") as log:
            child = subprocess.Popen([*engines.REJOINDER, "run", application, path], stdout=out, stderr=log)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - began
        out.seek(0)
        seen = Counter(map(WORKLOADS[workload].answer_in, out))
    judge(f"file on {workload}", seen, right_answers(workload, count))
    return Reading(records, usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * 1024, len(seen))


def judge(what: str, seen: Counter[Answer], right: set[Answer]) -> None:
    faults = {
        "missing": sorted(right - seen.keys()),
        "wrong": sorted(seen.keys() - right),
        "repeated": sorted(answer for answer, times in seen.items() if times > 1),
    }
    if found := [f"{len(answers)} {fault}, such as {answers[0]}" for fault, answers in faults.items() if answers]:
        raise WrongResponses(f"{what} should give {len(right)} responses: {'; '.join(found)}. Its log is in {BUILD}")
