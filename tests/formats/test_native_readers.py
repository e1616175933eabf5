"""The native readers of Avro, Protobuf and Debezium's JSON beside the general path. `PROPERTY_SEEDS=2000` runs more."""

import json
import math
import struct
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.connect import unchanged
from rejoinder.formats.connect.fast import FastChanges
from rejoinder.formats.mapping import Record
from rejoinder.model.floats import from_single
from rejoinder.model.values import BadValue
from tests.formats import random_protobuf
from tests.formats.mutations import ODD_VALUES, spoil_bytes
from tests.formats.random_avro import Maker, encoded, record, single_object
from tests.formats.topics import NEW_YEAR, NEW_YEAR_MS, Topic, message
from tests.properties.cases import seeds

TIME, CONNECT = "io.debezium.time.", "org.apache.kafka.connect.data."
COUNTS = [0, 1, -1, 7, 20454, 2**31, NEW_YEAR_MS, NEW_YEAR_MS, NEW_YEAR_MS * 1000, 9223372036825200, -(2**63)]
DAYS = [0, 7, 20454, -719162, -719163, 2932896, 2932897, 20260301, -2147472692]
TEXTS = ["a", "a", "b", "", "Größe", "12", NEW_YEAR, "2026-06-01 10:00:00", unchanged.TEXT, unchanged.UUID_TEXT]
MOMENTS = [NEW_YEAR, "2026-01-01T00:00:00.1234567-01:30", "infinity", "0001-01-01T00:00:00+01:00"]
TIME_KINDS = ["timestamp", "timestamp", "long", "string", "date"]
# A writer's type, the name that Kafka Connect gives it, its values, and the types that are likely to fit.
COLUMNS = [
    ("long", None, COUNTS, ["long", "int", "double", "timestamp", "string"]),
    ("int", None, DAYS, ["int", "long", "date", "duration"]),
    ("double", None, [0.0, -0.0, 0.1, 2.0, 1e300, math.nan], ["double", "long", "decimal(20,2)"]),
    ("boolean", None, [True, False], ["boolean"]),
    ("string", None, TEXTS, ["string", "string", "timestamp", "bytes"]),
    ("long", TIME + "Timestamp", COUNTS, TIME_KINDS),
    ("long", TIME + "MicroTimestamp", COUNTS, TIME_KINDS),
    ("long", TIME + "NanoTimestamp", COUNTS, TIME_KINDS),
    ("long", CONNECT + "Timestamp", COUNTS, TIME_KINDS),
    ("int", TIME + "Date", DAYS, ["date", "date", "int", "timestamp"]),
    ("string", TIME + "ZonedTimestamp", MOMENTS, TIME_KINDS),
    ("string", "io.debezium.data.Json", ['{"a": 1}', "{", unchanged.TEXT], ["string", "map<string,int>"]),
    ({"type": "array", "items": "string"}, None, [[], ["a", "b"], [unchanged.TEXT]], ["list<string>"]),
    ({"type": "map", "values": "int"}, None, [{}, {"1": 1}, {unchanged.TEXT: 1}], ["map<string,int>", "map<int,long>"]),
]
LOGICAL = ["timestamp-millis", "timestamp-nanos", "local-timestamp-micros", "time-micros"]
RULES = ["unit: ms", "unit: us", "zone: Europe/Vienna", "format: '%d.%m.%Y'"]


def application(random, form, kinds, prefixes, labels):
    """`kinds` has the likely types of each field, which a path may name after one of the `prefixes`."""
    chosen = {name: random.choice(likely) for name, likely in kinds.items() if random.random() < 0.7}
    declared = {
        "fields": {name: f"optional<{kind}>" if random.random() < 0.8 else kind for name, kind in chosen.items()}
    }
    declared["fields"]["lacking"] = "optional<int>"
    times = [name for name, kind in chosen.items() if kind == "timestamp"]
    for role, names in (("time", times), ("id", [name for name in chosen if chosen[name] in ("string", "long")])):
        if names and random.random() < 0.2:
            declared[role] = names[0]
    paths = {name: random.choice(prefixes) + name for name in chosen if random.random() < 0.3}
    rules = {name: f"{{field: {path}, {random.choice(RULES)}}}" for name, path in paths.items() if name in times}
    settings = [random.choice(labels), f"fields: {{{', '.join(map(': '.join, (paths | rules).items()))}}}"]
    if times and random.random() < 0.4:
        settings.append(f"time: {{field: {random.choice(prefixes)}{times[-1]}, {random.choice([*RULES, '', ''])}}}")
    source = ", ".join(filter(None, settings))
    return f"events: {{E: {json.dumps(declared)}}}\nsources: {{s: {{topic: s, format: {form}, {source}}}}}"


def compare(topic, random, values, read_batch=None):
    """Returns how many good records the native reader took, and how many it left."""
    records = [message(spoil_bytes(random, data) if random.random() < 0.2 else data) for data in values]
    reader, ends = FORMATS[topic.source.format].reader(topic.source, topic.application), Counter()
    for data in values[:10]:  # a reader learns its schemas on the general path
        with suppress(BadValue):
            reader.fill(Record(""), data)
    events = (read_batch or reader.read_batch)(records, [r.value() for r in records], "s-0-", [7] * len(records))
    for each, event in zip(records, events, strict=True):
        try:
            expected = topic.decoder.read_general(each, "s-0-7") or ()
        except BadValue as error:
            expected = str(error)
        assert event is None or repr(event) == repr(expected), (topic.source, each.value())
        ends[event is not None] += not isinstance(expected, str)
    return ends


def assert_takes_most(compare_seed, count):
    ends = sum((compare_seed(Random(seed)) for seed in seeds(count)), Counter())
    assert ends[True] > ends[False] > 0


@pytest.fixture
def frame_of(registry):
    def register(schema, schema_type):
        registry.schemas.append({"schema": schema, "schemaType": schema_type})
        return b"\0" + len(registry.schemas).to_bytes(4)

    return register


def test_avro_of_nested_schemas_that_evolve(frame_of):
    def compare_seed(random):
        maker = Maker(random)
        writer = maker.record()
        topic, frame = (
            Topic("sources: {s: {topic: s, type: N0}}", maker.evolved(writer)),
            frame_of(json.dumps(writer), "AVRO"),
        )
        return compare(topic, random, [frame + encoded(writer, maker.datum(writer)) for _ in range(40)])

    ends = sum((compare_seed(Random(seed)) for seed in seeds(15)), Counter())
    assert ends[True] > 20 * ends[False]


def avro_column(random, held, name):
    written = {"type": held} if isinstance(held, str) else held
    if name:
        return written | {"connect.name": name}
    return written | {"logicalType": random.choice(LOGICAL)} if held == "long" and random.random() < 0.5 else held


def test_avro_of_any_type_read_as_any_other(frame_of):
    def compare_seed(random):
        columns = {name: random.choice(COLUMNS) for name in "pqr"}
        fields = {name: ["null", avro_column(random, *column[:2])] for name, column in columns.items()}
        writer = record("E", kind="string", **fields, inner=["null", record("Inner", **fields)])
        writer |= {"connect.name": "shop.Value"} if random.random() < 0.5 else {}
        labels = ["type: E", "type_from: kind, types: {a: E}", "", "types: {Other: E}"]
        topic = Topic(application(random, "avro", {n: c[3] for n, c in columns.items()}, ["", "inner."], labels))
        schema = random.choice([writer, [record("Unknown"), writer]])
        frame = frame_of(json.dumps(schema), "AVRO") + (b"" if schema is writer else b"\2")
        bare = json.loads(json.dumps(writer).replace("logicalType", "unused"))

        def row():
            return {name: random.choice([None, *column[2]]) for name, column in columns.items()}

        rows = [
            row() | {"kind": random.choice(TEXTS[:4]), "inner": random.choice([None, *[row()] * 9])} for _ in range(80)
        ]
        return compare(topic, random, [frame + encoded(bare, each) for each in rows])

    assert_takes_most(compare_seed, 25)


@pytest.mark.parametrize("has_own_file", [False, True])
def test_protobuf(frame_of, has_own_file):
    def compare_seed(random):
        maker = random_protobuf.Maker(random)
        frame = frame_of(maker.text, "PROTOBUF") + b"\0"
        if has_own_file:
            source = "sources: {s: {topic: s, format: protobuf, type: E}}"
            topic, frame = Topic(source, files={"proto/e.proto": maker.text}), random.choice([frame, b""])
        else:
            labels = ["type: E", "type: E", "type_from: kind, types: {a: E}", ""]
            text = application(random, "protobuf", maker.likely_kinds(), ["", "inner."], labels)
            topic = Topic(text)
        return compare(topic, random, [frame + maker.message() for _ in range(100)])

    assert_takes_most(compare_seed, 15)


def test_text_that_is_not_utf_8_in_proto2_is_a_dead_letter():
    text = """syntax = "proto2";
    message Row { optional string note = 1; }
    message E { map<string, int32> counts = 1; optional Row before = 2; optional Row after = 3;
                optional string op = 4; optional string source = 5; }"""
    topic = Topic("sources: {s: {topic: s, format: protobuf, type: E}}", files={"proto/e.proto": text})
    assert topic.read(b"\n\3\n\1a\n\3\n\1\xff") == "`counts`: a key of the map is not text in UTF-8"
    assert "UTF-8" in topic.read(b"\x12\3\n\1\xff\x1a\x1e\n\x1c" + unchanged.BYTES + b"\x22\1u")


def test_a_maps_entry_with_a_value_that_its_enum_lacks_is_a_dead_letter_though_another_follows():
    text = 'syntax = "proto2"; enum Colour { RED = 0; } message E { map<int32, Colour> colours = 1; }'
    topic = Topic("sources: {s: {topic: s, format: protobuf, type: E}}", files={"proto/e.proto": text})
    assert "another kind of value" in topic.read(b"\n\4\x10\5\x10\0")


def connect_column(name, held, meaning):
    kind = {"long": "int64", "int": "int32"}.get(held, held) if isinstance(held, str) else held["type"]
    return {"field": name, "type": kind} | ({"name": meaning} if meaning else {})


def change_of(random, columns):
    def value(column):
        return random.choice(ODD_VALUES if random.random() < 0.03 else [None, *column[2]])

    def row():
        stray = {random.choice(["LACKING", "lacking", "p.a", "P", "op", "名"]): 1} if random.random() < 0.1 else {}
        own = {name: value(column) for name, column in columns.items() if random.random() < 0.95}
        return own | {"id": 7, "kind": random.choice(TEXTS[:4])} | stray

    if random.random() < 0.05:
        return row()
    change = {"before": row(), "after": row(), "source": row(), "op": random.choice("ccruuuddt"), "ts_ms": NEW_YEAR_MS}
    if random.random() < 0.15:
        change[random.choice([*change, "p", "LACKING", "payload"])] = random.choice([None, 1, "{}"])
    return change


def changes_topic(random, columns):
    kinds = {name: column[3] for name, column in columns.items()}
    if random.random() < 0.25:
        attributes = json.dumps({name: f"optional<{random.choice(likely)}>" for name, likely in kinds.items()})
        entity = f"entities: {{Row: {{key: {{id: long}}, attributes: {attributes}}}}}"
        return Topic(
            f"events: {{E: {{fields: {{n: int}}}}}}\n{entity}\nsources: {{s: {{topic: s, format: json, table: Row}}}}"
        )
    labels = ["type: E", "type_from: op, types: {c: E, d: E}", "type_from: source.kind, types: {a: E}"]
    labels.append("type_from: kind, types: {a: E}")
    return Topic(application(random, "json", kinds, ["", "before.", "after.", "source."], labels))


@pytest.mark.parametrize("has_schema", [False, True])
def test_debeziums_json(has_schema):
    def compare_seed(random):
        columns = {name: random.choice(COLUMNS) for name in "pqr"}
        topic, values = changes_topic(random, columns), [change_of(random, columns) for _ in range(80)]
        row = {"type": "struct", "fields": [connect_column(name, *column[:2]) for name, column in columns.items()]}
        change = {"type": "struct", "fields": [row | {"field": name} for name in ("before", "after", "source")]}
        if has_schema:
            values = [{"schema": change if "source" in value else row, "payload": value} for value in values]
        fast = FastChanges(topic.source)
        written = [json.dumps(value).encode() for value in values]
        return compare(topic, random, written, lambda records, *rest: fast.read_all(*rest, records))

    assert_takes_most(compare_seed, 25)


def test_each_of_many_schemas_is_read_natively():
    topic = Topic("events: {E: {fields: {n: int}}}\nsources: {s: {topic: s, format: json, type: E}}")
    fast, change = FastChanges(topic.source), {"op": "c", "source": {}, "after": {"n": 1}}
    for value in [change, *({"schema": {"version": n}, "payload": change} for n in range(1100)), change]:
        assert fast.read(json.dumps(value).encode(), 5, "s-", 7) == ("E", 5, "s-7", 1)


def test_a_schema_that_the_native_reader_cannot_hold_is_left_to_the_general_path(frame_of):
    writer = record("E", n="int", vast=["null", {"type": "fixed", "name": "Vast", "size": 10**30}])
    topic = Topic("events: {E: {fields: {n: int}}}\nsources: {s: {topic: s, format: avro, type: E}}")
    assert topic.data(frame_of(json.dumps(writer), "AVRO") + b"\2\0") == {"n": 1}


def test_a_float_is_shortened_as_on_the_general_path():
    random, writer = Random(1), record("E", v="float")
    topic = Topic("sources: {s: {topic: s, type: E}}", writer)
    reader = FORMATS["avro"].reader(topic.source, topic.application)
    reader.fill(Record(""), data := single_object(writer, {"v": 0}))
    singles = [random.randbytes(4) for _ in range(5000)]
    singles += [
        struct.pack("<f", number) for number in (0.1, -0.0, 1e-45, 3.4028234e38, 1234.5625, 2.0**-20, 8388607.5)
    ]
    singles = [single for single in singles if math.isfinite(struct.unpack("<f", single)[0])]
    read = reader.fast_reader(data, {})
    for single in singles:
        assert repr(read(data[:-4] + single, 0, "", 0)[3]) == repr(from_single(struct.unpack("<f", single)[0]))
