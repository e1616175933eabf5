"""What reading costs beside a bare parser, and whether the memory of `run` grows with its input. Needs no broker."""

import csv
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import fastavro
from google.protobuf.message_factory import GetMessageClass
from lxml import etree

from rejoinder.compiler.build import Compiled, compile_folder
from rejoinder.formats.avro.export import fingerprint, schema_of
from rejoinder.formats.files.sorting import read_sorted
from rejoinder.formats.messages import PlainMessage
from rejoinder.formats.protobuf.export import descriptor_of
from rejoinder.formats.records import RecordDecoder

COUNT, BATCH, START = 10_000, 1000, 1_767_225_600_000
APP = """
events:
  Sale: {fields: {shop: string, card: string, amount: double, count: int, at: long}, time: at}
  Large: {fields: {card: string}}
sources:
  json: {topic: json, format: json, type: Sale, time: {field: at, unit: ms}}
  avro: {topic: avro, type: Sale, time: {field: at, unit: ms}}
  protobuf: {topic: protobuf, format: protobuf, type: Sale, time: {field: at, unit: ms}}
  xml: {topic: xml, format: xml, type: Sale, time: {field: at, unit: ms}}
  changes: {topic: changes, format: json, type_from: op, types: {c: Sale}, time: {field: source.ts_ms, unit: ms}}
rules:
  large: {event: Sale, when: amount > 999, then: [{emit: Large}]}
"""


def sale(random: Random) -> dict[str, Any]:
    names = {"shop": f"shop-{random.randrange(100)}", "card": f"card-{random.randrange(10**6)}"}
    return names | {"amount": random.randrange(10**5) / 100, "count": 3, "at": START + random.randrange(10**9)}


def schema_of_changes() -> dict[str, Any]:
    """As Kafka Connect's JSON converter writes it into every record."""

    def struct(fields: dict[str, dict[str, Any]]) -> dict[str, Any]:
        listed = [{"optional": False, **written, "field": name} for name, written in fields.items()]
        return {"type": "struct", "fields": listed, "optional": True}

    text, long = {"type": "string"}, {"type": "int64"}
    row = struct({"shop": text, "card": text, "amount": {"type": "double"}, "count": {"type": "int32"}, "at": long})
    return struct({"before": row, "after": row, "source": struct({"ts_ms": long}), "op": text})


def cost(work: Callable[[], object]) -> float:
    """CPU microseconds for each record, at the best of five."""
    taken = []
    for _ in range(5):
        started = time.process_time()
        work()
        taken.append(time.process_time() - started)
    return min(taken) / COUNT * 1e6


def report(name: str, ours: float, parser: str, theirs: float) -> None:
    print(f"| {name} | {ours:.2f} | `{parser}` | {ours / theirs:.1f} |", flush=True)


def on_topic(compiled: Compiled, title: str, records: list[bytes], parse: Callable[[bytes], object], name: str) -> None:
    """The title begins with the source's name."""
    decoder = RecordDecoder(compiled.program.sources[title.split()[0]], compiled.application)
    batches = [[PlainMessage(data) for data in records[n : n + BATCH]] for n in range(0, COUNT, BATCH)]
    assert sum(len(decoder.decode(0, batch).events) for batch in batches) == COUNT
    ours = cost(lambda: deque((decoder.decode(0, batch) for batch in batches), 0))
    report(title, ours, name, cost(lambda: deque(map(parse, records), 0)))


def write_csv(path: Path, count: int) -> None:
    random = Random(1)
    with path.open("w") as file:
        file.write(",".join(sale(random)) + "\n")
        file.writelines(",".join(map(str, sale(random).values())) + "\n" for _ in range(count))


def reading(folder: Path) -> None:
    compiled, random = compile_folder(folder), Random(1)
    sales = [sale(random) for _ in range(COUNT)]
    written = schema_of(compiled.application.types["Sale"], compiled.application.schemas)
    schema, frame = fastavro.parse_schema(written), b"\xc3\x01" + fingerprint(written)

    def as_avro(data: dict[str, Any]) -> bytes:
        fastavro.schemaless_writer(stream := io.BytesIO(), schema, data)
        return frame + stream.getvalue()

    def from_avro(data: bytes) -> object:
        return fastavro.schemaless_reader(io.BytesIO(data[10:]), schema)

    changes = [{"before": None, "after": data, "op": "c", "source": {"ts_ms": data["at"]}} for data in sales]
    wrappers = [{"schema": schema_of_changes(), "payload": change} for change in changes]
    message = GetMessageClass(descriptor_of(compiled.application.types["Sale"]))
    messages = [message(**data).SerializeToString() for data in sales]
    elements = [f"<s>{''.join(f'<{name}>{value}</{name}>' for name, value in data.items())}</s>" for data in sales]
    print("| source | CPU µs for each record | bare parser | ratio |\n|---|--:|---|--:|")
    on_topic(compiled, "json", [json.dumps(data).encode() for data in sales], json.loads, "json.loads")
    on_topic(compiled, "avro", list(map(as_avro, sales)), from_avro, "fastavro")
    on_topic(compiled, "protobuf", messages, message.FromString, "FromString")
    for title, values in (("changes", changes), ("changes with schemas", wrappers)):
        on_topic(compiled, title, [json.dumps(value).encode() for value in values], json.loads, "json.loads")
    on_topic(compiled, "xml", [text.encode() for text in elements], etree.fromstring, "lxml")
    write_csv(path := folder / "sales.csv", COUNT)
    source = compiled.program.sources["json"]
    ours = cost(lambda: deque(read_sorted([path], source, compiled.application, print), 0))
    report("csv, sorted", ours, "csv.DictReader", cost(lambda: deque(csv.DictReader(path.read_text().splitlines()), 0)))


def memory(folder: Path) -> None:
    peaks: list[int] = []
    print("| shuffled rows | CPU µs for each | peak memory, as a ratio |\n|--:|--:|--:|")
    for count in (300_000, 1_500_000):
        write_csv(path := folder / "sales.csv", count)
        command = [sys.executable, "-m", "rejoinder", "run", str(folder), str(path), "--source", "json"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        peaks.append(usage.ru_maxrss)
        print(f"| {count:,} | {(usage.ru_utime + usage.ru_stime) / count * 1e6:.1f} | {peaks[-1] / peaks[0]:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        Path(temporary, "app.yaml").write_text(APP)
        memory(Path(temporary))  # first, since a child's peak starts from this process's size
        print()
        reading(Path(temporary))
