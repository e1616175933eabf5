"""Puts a stream in a topic or a file, and keeps it and its right responses for later runs."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import fastavro
import msgspec
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from fastavro.schema import fingerprint, to_parsing_canonical_form

from benchmarks.streams import STREAMS, Event
from benchmarks.workloads import FIELDS, WORKLOADS, Answer, Workload

HERE = Path(__file__).parent
BUILD = Path(os.environ.get("REJOINDER_BENCH_DIR", HERE.parent / "build" / "bench"))
PARTITIONS = 4


def _version(*files: str) -> str:
    return hashlib.sha256(b"".join((HERE / file).read_bytes() for file in files)).hexdigest()[:6]


def _kept(name: str) -> Path:
    (BUILD / "inputs").mkdir(parents=True, exist_ok=True)
    return BUILD / "inputs" / name


def right_answers(workload: str, count: int) -> set[Answer]:
    path = _kept(f"{workload}-{count}-{_version('streams.py', 'workloads.py', 'complex_rules.py')}.json")
    if not path.exists():
        found = WORKLOADS[workload]
        path.write_bytes(msgspec.json.encode(list(found.answers(STREAMS[found.stream](count)))))
    return msgspec.json.decode(path.read_bytes(), type=set[Answer])


@lru_cache(maxsize=8)
def _second(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()[:19]


def envelope(number: int, event: Event) -> bytes:
    at, kind, data = event
    time = f"{_second(at // 1000)}.{at % 1000:03}Z"
    return msgspec.json.encode({"type": kind, "time": time, "id": f"e{number}", "data": data})


@cache
def _avro_schema(kind: str) -> tuple[bytes, fastavro.types.Schema]:
    schema = {"type": "record", "name": kind, "fields": [{"name": n, "type": t} for n, t in FIELDS[kind].items()]}
    mark = bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
    return b"\xc3\x01" + mark, fastavro.parse_schema(schema)


def _single_object(number: int, event: Event) -> bytes:
    (head, schema), body = _avro_schema(event[1]), io.BytesIO()
    fastavro.schemaless_writer(body, schema, event[2])
    return head + body.getvalue()


_ENCODERS: dict[str, Callable[[int, Event], bytes]] = {"json": envelope, "avro": _single_object}


def _with_ends(workload: Workload, count: int) -> Iterator[Event]:
    """Each partition ends in two records an hour later, for engines that cannot move time on their own."""
    at = 0
    for event in STREAMS[workload.stream](count):
        at = event[0]
        yield event
    for extra in range(2 * workload.partitions):
        yield at + 3_600_000 + extra, "End", {"orderId": f"end{extra}"}


def file_of(workload: Workload, count: int) -> tuple[Path, int]:
    """Also returns the number of its records."""
    path = _kept(f"{workload.stream}-{count}-{_version('streams.py')}.jsonl")
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            file.writelines(envelope(n, event) + b"\n" for n, event in enumerate(_with_ends(workload, count)))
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
        width = "" if workload.partitions == PARTITIONS else f"-by-{workload.partitions}"
        topic = f"bench-{workload.stream}-{workload.format}-{count}{width}-{_version('streams.py')}"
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
        encode, records = _ENCODERS[workload.format], 0
        for records, event in enumerate(_with_ends(workload, count), 1):
            producer.produce(topic, encode(records, event), partition=records % workload.partitions, timestamp=event[0])
            if records % 50_000 == 0:
                producer.flush()
        if producer.flush(60):
            raise SystemExit(f"could not fill {topic}")
        return records
