"""Puts a stream in a topic or a file, and keeps its events, records and right responses for later runs."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from benchmarks.encodings import ENCODINGS
from benchmarks.streams import STREAMS, Answer, Event
from benchmarks.workloads import WORKLOADS, Workload

Item = TypeVar("Item")

HERE = Path(__file__).parent
BUILD = Path(os.environ.get("REJOINDER_BENCH_DIR", HERE.parent / "build" / "bench"))
PARTITIONS = 4
_CHUNK = 10_000


def _version(*files: str) -> str:
    return hashlib.sha256(b"".join((HERE / file).read_bytes() for file in files)).hexdigest()[:6]


def _kept(name: str) -> Path:
    (BUILD / "inputs").mkdir(parents=True, exist_ok=True)
    return BUILD / "inputs" / name


def _stored(name: str, items: Iterable[Item]) -> Iterator[Item]:
    """Goes through `items` only if no earlier run has stored them under this name."""
    path = _kept(name)
    if not path.exists():
        remaining, part = iter(items), path.with_name(f"{name}.part")
        with part.open("wb") as file:
            while chunk := list(islice(remaining, _CHUNK)):
                packed = zlib.compress(msgspec.msgpack.encode(chunk), 1)
                file.write(len(packed).to_bytes(4) + packed)
        part.rename(path)
    with path.open("rb") as file:
        while size := int.from_bytes(file.read(4)):
            yield from msgspec.msgpack.decode(zlib.decompress(file.read(size)), type=list[tuple[Any, ...]])


def _events(workload: Workload, count: int) -> Iterator[Event]:
    return _stored(f"{workload.stream}-{count}-{_version('streams.py')}.events", STREAMS[workload.stream](count))


def right_answers(workload: str, count: int) -> set[Answer]:
    found = WORKLOADS[workload]
    version = _version("streams.py", "workloads.py", "complex_rules.py", "queries.py")
    return set(_stored(f"{workload}-{count}-{version}.answers", found.answers(_events(found, count))))


def _with_ends(workload: Workload, count: int) -> Iterator[Event]:
    """Each partition ends in two records an hour later, for engines that cannot move time on their own."""
    at = 0
    for event in _events(workload, count):
        at = event[0]
        yield event
    for extra in range(2 * workload.partitions):
        yield at + 3_600_000 + extra, "End", {"orderId": f"end{extra}"}


def _input_name(workload: Workload, count: int) -> str:
    """The same for all workloads that read the same records."""
    width = "" if workload.partitions == PARTITIONS else f"-by-{workload.partitions}"
    return f"{workload.stream}-{workload.encoding}-{count}{width}-{_version('streams.py', 'encodings.py')}"


def records_of(workload: Workload, count: int) -> Iterator[tuple[int, bytes]]:
    """The time and the value of each."""
    encode = ENCODINGS[workload.encoding].encode
    records = ((event[0], encode(number, event)) for number, event in enumerate(_with_ends(workload, count), 1))
    return _stored(f"{_input_name(workload, count)}.records", records)


def file_of(workload: Workload, count: int) -> tuple[Path, int]:
    """Also returns the number of its records."""
    path = _kept(f"{_input_name(workload, count)}.jsonl")
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            file.writelines(value + b"\n" for _, value in records_of(workload, count))
        path.with_suffix(".part").rename(path)
    with path.open("rb") as lines:
        return path, sum(1 for _ in lines)


class Cluster:
    def __init__(self, brokers: str) -> None:
        self.brokers = brokers
        self.settings: dict[str, Any] = {"bootstrap.servers": brokers, "enable.metrics.push": False}
        self._admin = AdminClient(self.settings)

    def create(self, topic: str, partitions: int = PARTITIONS) -> None:
        self._admin.create_topics([NewTopic(topic, partitions, config={"retention.ms": "-1"})])[topic].result()

    def delete(self, wanted: Callable[[str], bool]) -> None:
        names = [name for name in self._admin.list_topics(timeout=30).topics if wanted(name)]
        for done in self._admin.delete_topics(names).values() if names else ():
            done.result()

    def topic_of(self, workload: Workload, count: int) -> tuple[str, int]:
        """Records have no key and are dealt round the partitions, so a keyed rule needs a shuffle."""
        topic = f"bench-{_input_name(workload, count)}"
        found = self._admin.list_topics(timeout=30)
        note = _kept(f"{topic}-{found.cluster_id}.json")
        if topic not in found.topics or not note.exists():
            note.unlink(missing_ok=True)
            self.delete(topic.__eq__)
            note.write_text(json.dumps(self._fill(topic, workload, count)))
        return topic, json.loads(note.read_text())

    def _fill(self, topic: str, workload: Workload, count: int) -> int:
        self.create(topic, workload.partitions)
        producer = Producer(self.settings | {"linger.ms": 50, "enable.idempotence": True, "compression.type": "lz4"})
        records = 0
        for records, (at, value) in enumerate(records_of(workload, count), 1):
            producer.produce(topic, value, partition=records % workload.partitions, timestamp=at)
            if records % 50_000 == 0:
                producer.flush()
        if producer.flush(60):
            raise SystemExit(f"could not fill {topic}")
        return records
