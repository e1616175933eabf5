"""Spoils valid records at random. Each must become an event that every sink can take, a skip or a dead letter.

`python -m tests.formats.mutations COUNT [NAME...]` runs that many of each format, and as many in files of each form.
"""

import base64
import gzip
import io
import json
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import fastavro

from rejoinder.formats import responses
from rejoinder.kernel.packing import pack
from rejoinder.model.problems import Mistake
from rejoinder.model.values import BadValue
from tests.formats import protos
from tests.formats.connect_records import described_change, document_change, schemaless_change
from tests.formats.random_avro import encoded, record, single_object
from tests.formats.registry import Registry, confluent_serializer
from tests.formats.topics import NEW_YEAR, NEW_YEAR_MS, SKIPPED, Topic, message

PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
ORDER = record(
    "Order",
    ref="string",
    count="int",
    weight=["null", "double"],
    price=PRICE,
    at={"type": "long", "logicalType": "timestamp-millis"},
    day={"type": "int", "logicalType": "date"},
    wait={"type": "int", "logicalType": "time-millis"},
    state={"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
    tags={"type": "map", "values": ["long", "string"]},
    lines={"type": "array", "items": record("Line", sku="string", gift="boolean", next=["null", "Line"])},
)
LINES = [{"sku": "Größe", "gift": True, "next": {"sku": "b", "gift": False, "next": None}}]
PLAIN = {"ref": "a1", "count": 3, "weight": 2.5, "state": "NEW", "tags": {"n": 1, "s": "x"}, "lines": LINES}
AS_AVRO = PLAIN | {"price": b"\x04\xd2", "at": NEW_YEAR_MS, "day": 20454, "wait": 1500}
AS_JSON = PLAIN | {"price": "12.34", "at": NEW_YEAR, "day": "2026-01-01", "wait": 1.5}
AS_XML = f"""<o xmlns:x="urn:x" ref="a1" at="{NEW_YEAR}"><x:count>3</x:count><weight>2.5</weight><price>12.34</price>
<day>2026-01-01</day><wait>1.5</wait><state>NEW</state><tags><n>1</n><s>x</s></tags>
<lines><l sku="Größe" gift="true"><next sku="b" gift="false"/></l></lines></o>"""
CONTEXT = {"specversion": "1.0", "type": "Order", "time": NEW_YEAR, "id": "e1"}
LOGGED = {name.upper(): value for name, value in AS_JSON.items() if name not in ("ref", "weight")}
LOGGED |= {"logged": "Oct 26 02:30:00", "a": {"b.c": "a1"}, "W.kg": "2.5", "COUNT": "3", "WAIT": 1500}
LOGGED |= {"AT": "[01/Jan/2026:01:00:00 +0100]", "DAY": "01.01.2026 CET"}
CHANGES = "format: json, type_from: op, types: {u: Order}, time: source.ts_ms"
SINKS = "sinks:\n" + "".join(
    f"  {f}: {{types: [Order], topic: {f}, format: {f}}}\n" for f in ("avro", "envelope", "xml", "protobuf")
)

ODD_VALUES = [None, True, "", " ", "x", "1", -1, 0, 1.5, 2**31, 2**63, -(2**63), 10**30, 1e308, float("nan"), [], {}]
ODD_VALUES += [
    [[]],
    [None],
    {"": {}},
    "\ud800",
    "\0",
    "0001-01-01T00:00:00+23:59",
    "9999-12-31T23:59:59Z",
    "2026-02-30",
    "Feb 29 00:00:00 CST",
    "0000-00-00",
    "/Date(-62135596800000-2359)/",
    "9999-12-31 23:59:59 America/Adak",
    "P9999999DT1S",
    20260301100000,
]
ODD_BYTES = [
    b"\0",
    b"\xff" * 9,
    b"\xfe" * 8 + b"\x7f",
    b"\xc3",
    b'"',
    b"\\",
    b"\n",
    b"\r",
    b",",
    b";",
    b"-",
    b"e999999",
]
ODD_BYTES += [b"9" * 30, b"[" * 99, b"{", b"}", b"<", b"</o>", b"<a>" * 99, b"&x;", b"<!--", b"\xef\xbb\xbf", b" "]


def spoil_bytes(random, data):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 1, 2, 5])):
        start, other = random.randrange(len(data) + 1), random.randrange(len(data) + 1)
        width = random.choice([0, 1, 1, 1, 4, len(data)])
        choices = [b"", random.randbytes(1), random.randbytes(1), random.choice(ODD_BYTES), data[other : other + 9]]
        data[start : start + width] = random.choice([*choices, bytes([random.choice(b"0123456789")])])
    return bytes(data)


def spoil_value(random, value):
    if not value or not isinstance(value, dict | list) or random.random() < 0.1:
        return random.choice(ODD_VALUES)
    value = value.copy()
    key = random.choice(list(value)) if isinstance(value, dict) else 0
    if random.random() < 0.2:
        del value[key]
    else:
        value[key] = spoil_value(random, value[key])
    return value


def spoil(random, part):
    if isinstance(part, dict):
        if random.random() < 0.6:
            return json.dumps(spoil_value(random, part)).encode()
        part = json.dumps(part)
    return spoil_bytes(random, part.encode() if isinstance(part, str) else part)


def _with_json_schema(registry):
    union = {"oneOf": [{"title": "Order", "required": ["ref"]}, {"title": "Other", "required": ["other"]}]}
    registry.schemas.append({"schemaType": "JSON", "schema": json.dumps(union)})
    return b"\0" + len(registry.schemas).to_bytes(4) + json.dumps(AS_JSON).encode()


def _with_protobuf_schema(registry):
    """The order of a map's entries would differ from run to run."""
    body = protos.an_order().SerializeToString(deterministic=True)
    return protos.serialized(registry, protos.an_order())[: -len(body)] + body


# The source's settings; then a valid record's value, or a function that registers its schema; its key and its headers.
FORMATS = {
    "envelope": ("format: json", CONTEXT | {"data": AS_JSON}, None, {}),
    "json": ("format: json, type: Order, time: at", AS_JSON, None, {}),
    "logged json": (
        "format: json, type: Order, time: {field: logged, zone: Europe/Vienna}, "
        "fields: {ref: 'a[\"b.c\"]', weight: w.kg, wait: {unit: ms}, day: {format: '%d.%m.%Y %Z'}}",
        LOGGED,
        None,
        {},
    ),
    "keys and headers": (
        "format: json, type_from: 'header:t', time: 'header:at', fields: {ref: 'key:a.b', count: 'header:n'}",
        AS_JSON,
        {"a": {"b": "a1"}},
        {"t": "Order", "at": NEW_YEAR, "n": "3"},
    ),
    "binary CloudEvent": ("format: json", AS_JSON, None, {f"ce_{name}": text for name, text in CONTEXT.items()}),
    "structured CloudEvent": (
        "format: json, type: Order",
        CONTEXT | {"data_base64": base64.b64encode(json.dumps(AS_JSON).encode()).decode()},
        None,
        {"content-type": "application/cloudevents+json"},
    ),
    "debezium": (CHANGES, described_change(PLAIN), None, {}),
    "debezium without a schema": (CHANGES, schemaless_change(PLAIN), None, {}),
    "mongodb": (CHANGES, document_change(PLAIN), None, {}),
    "xml": ("format: xml, type: Order, time: '@at', fields: {count: 'x:count[1]'}", AS_XML, None, {}),
    "bare avro": ("type: Order, time: at", encoded(ORDER, AS_AVRO), None, {}),
    "single-object avro": ("", single_object(ORDER, AS_AVRO), None, {}),
    "confluent avro": ("", lambda registry: confluent_serializer(registry, ORDER)(AS_AVRO), None, {}),
    "json schema": ("format: json-schema", _with_json_schema, None, {}),
    "bare protobuf": (
        "format: protobuf, type: Order",
        protos.an_order().SerializeToString(deterministic=True),
        None,
        {},
    ),
    "confluent protobuf": ("format: protobuf", _with_protobuf_schema, None, {}),
    "protobuf in json": ("format: json, type: Order", protos.AS_PROTO_JSON, None, {}),
}


def needs_registry(name):
    return callable(FORMATS[name][1])


def topic_with(name, settings):
    """The source, and what it makes of the valid record. Protobuf has an Order with all kinds of field of its own."""
    app = f"sources: {{s: {{topic: s, {settings}}}}}\n{SINKS}"
    return (Topic(app, files=protos.FILES), protos.AS_READ) if "protobuf" in name else (Topic(app, ORDER), AS_JSON)


def mutate_records(name, count, registry=None):
    """Returns how many came to each end, and the seconds that the slowest took."""
    settings, value, key, headers = FORMATS[name]
    value = value(registry) if needs_registry(name) else value
    topic, expected = topic_with(name, settings)
    random, ends, slowest = Random(name), Counter(), 0
    encoders = [responses.encoder(sink, topic.application) for sink in topic.compiled.program.sinks.values()]
    valid = {"value": value, "key": json.dumps(key) if key else None, **headers}
    assert topic.data(value, key=valid["key"], headers=headers) == expected
    for _ in range(count):
        target = random.choice(["value"] * 3 + [part for part in valid if valid[part]])
        parts = valid | {target: spoil(random, key if target == "key" else valid[target])}
        started = time.process_time()
        outcome = topic.outcome(message(parts.pop("value"), parts.pop("key"), parts))
        slowest = max(slowest, time.process_time() - started)
        ends["skipped" if outcome == SKIPPED else "dead letters" if isinstance(outcome, str) else "events"] += 1
        if not isinstance(outcome, str):
            pack(outcome)
            for encode in encoders:
                with suppress(BadValue):  # a dead letter too: XML holds no control character
                    encode(outcome)
    return ends, slowest


def _container(count):
    stream = io.BytesIO()
    fastavro.writer(stream, ORDER, [AS_AVRO] * count, "deflate", sync_interval=100)
    return stream.getvalue()


def _csv(count):
    cells = (
        json.dumps(part).replace('"', '""').join('""') if isinstance(part, dict | list) else part
        for part in AS_JSON.values()
    )
    return (",".join(AS_JSON) + "\n" + (",".join(map(str, cells)) + "\n") * count).encode()


FILES = {
    "csv": _csv(3),
    "padded csv": _csv(3).replace(b",NEW,", b" , NEW\t, ").replace(NEW_YEAR.encode(), b"Thu Jan 1 01:00:00 CET 2026"),
    "gzipped csv": gzip.compress(_csv(3), mtime=0),
    "json lines": (json.dumps(AS_JSON) + "\n").encode() * 3,
    "json array": json.dumps([AS_JSON] * 3, indent=1).encode(),
    "xml file": f'<?xml version="1.0" encoding="UTF-8"?><r>{AS_XML * 3}</r>'.encode(),
    "avro container": _container(3),
    "delimited protobuf": protos.delimited([protos.an_order()] * 3),
}


def mutate_files(name, count, folder):
    """A file as a whole may also be refused, with a message."""
    settings = "format: protobuf, time: placed_at" if "protobuf" in name else "time: at"
    topic, expected = topic_with(name, f"type: Order, {settings}")
    random, ends, slowest = Random(name), Counter(), 0
    events, problems = topic.read_file(folder / "file", FILES[name])
    assert ([event["data"] for event in events], problems) == ([expected] * 3, [])
    for _ in range(count):
        started = time.process_time()
        try:
            events, problems = topic.read_file(folder / "file", spoil_bytes(random, FILES[name]))
            ends.update({"events": len(events), "dead letters": len(problems)})
        except Mistake:
            ends["files refused"] += 1
        slowest = max(slowest, time.process_time() - started)
    return ends, slowest


def main(count, names):
    def report(name, ends, slowest):
        print(
            f"{name}: {', '.join(f'{n:,} {end}' for end, n in sorted(ends.items()))}; slowest {slowest:.3f} s",
            flush=True,
        )

    with Registry() as registry, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        for name in (name for name in names if name in FORMATS):
            os.environ["REJOINDER_SCHEMA_REGISTRY"] = registry.url if needs_registry(name) else ""
            report(name, *mutate_records(name, count, registry))
        for name in (name for name in names if name in FILES):
            report(name, *mutate_files(name, count // 3, Path(folder)))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] or [*FORMATS, *FILES])
