"""Kafka Connect's schemas, and the parts of Debezium that the real connectors in the tests do not write."""

import base64
import json
import struct
from random import Random

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from rejoinder.formats import publishing
from rejoinder.formats.connect.fast import FastChanges
from rejoinder.formats.connect.json_schemas import schema_in
from rejoinder.formats.messages import PlainMessage
from rejoinder.kernel.sense.source_partition import Load
from rejoinder.model.problems import Mistake
from tests.formats.random_avro import record, single_object
from tests.formats.topics import NEW_YEAR, NEW_YEAR_MS, SKIPPED, Topic, message

CONNECT, TIME, DATA = "org.apache.kafka.connect.data.", "io.debezium.time.", "io.debezium.data."
AVRO_TYPES = {"int32": "int", "int64": "long"}
PLACEHOLDER = "__debezium_unavailable_value"
TABLE = """
events: {Unused: {fields: {n: int}}}
entities: {Order: {key: {id: KEY}, attributes: {note: optional<string>}}}
sources: {s: {topic: s, format: json, table: Order}}
"""


def topic_of(kind, form="json", settings=""):
    source = f"{{topic: s, format: {form}, type: Row, {settings}}}"
    return Topic(f"events: {{Row: {{fields: {{v: '{kind}'}}}}}}\nsources: {{s: {source}}}")


def wrapped(column, value, field="v"):
    return {"schema": {"type": "struct", "fields": [column | {"field": field}]}, "payload": {field: value}}


def change(value, **more):
    return {"op": "u", "source": {"ts_ms": NEW_YEAR_MS}, "before": None, "after": {"v": value}} | more


@pytest.fixture
def supply(tmp_path, monkeypatch):
    """Makes a writer's schema known."""
    monkeypatch.setenv("REJOINDER_WRITER_SCHEMAS", str(tmp_path))
    return lambda schema, name="writer": (tmp_path / f"{name}.avsc").write_text(json.dumps(schema))


@pytest.mark.parametrize(
    "name, held_as, parameters, raw, kind, expected",
    [
        (TIME + "MicroDuration", "int64", {}, 3600000000, "duration", 3600),
        (TIME + "Timestamp", "int64", {}, 2678400000, "timestamp", "1970-02-01T00:00:00Z"),
        (TIME + "NanoTimestamp", "int64", {}, -1000, "timestamp", "1969-12-31T23:59:59.999999Z"),
        (TIME + "NanoTimestamp", "int64", {}, 9223372036825200, "timestamp", "1970-04-17T18:02:52.036825Z"),
        (TIME + "NanoTime", "int64", {}, 1500000000, "duration", 1.5),
        (TIME + "NanoDuration", "int64", {}, -1500000000, "duration", -1.5),
        (TIME + "MicroTime", "int64", {}, -3020399000000, "string", "-838:59:59"),
        (TIME + "Year", "int32", {}, 1999, "int", 1999),
        (TIME + "Year", "int32", {}, 1999, "date", "1999-01-01"),
        (TIME + "Date", "int32", {}, -365, "timestamp", "1969-01-01T00:00:00Z"),
        (TIME + "ZonedTime", "string", {}, "01:00:00+02:00", "duration", 23 * 3600),
        (TIME + "Interval", "string", {}, "P0Y1M0DT0H0M-1.5S", "duration", 2629798.5),
        (CONNECT + "Timestamp", "int64", {}, 1, "timestamp", "1970-01-01T00:00:00.001Z"),
        (CONNECT + "Date", "int32", {}, 1, "date", "1970-01-02"),
        (CONNECT + "Time", "int32", {}, 1, "duration", 0.001),
        (CONNECT + "Decimal", "bytes", {"scale": "2"}, b"\xd7\x6d\xf8", "double", -26588.24),  # `1234` in base64
        (CONNECT + "Decimal", "bytes", {"scale": "-2"}, b"\x07", "long", 700),
        (DATA + "EnumSet", "string", {"allowed": "a,b,c"}, "a,c", "list<string>", ["a", "c"]),
        (DATA + "EnumSet", "string", {"allowed": "a,b,c"}, "", "list<string>", []),
        (DATA + "Bits", "bytes", {"length": "12"}, b"\x01\x02", "int", 513),
        (DATA + "Json", "string", {}, "[1.5]", "list<double>", [1.5]),
        (TIME + "Date", "int32", {}, 3000000, "date", "`v`: the Date 3000000 is outside the years 1 to 9999"),
        (TIME + "Interval", "string", {}, "P", "duration", "`v`: the schema promises the type Interval, not 'P'"),
        (
            CONNECT + "Decimal",
            "bytes",
            {"scale": "99999"},
            b"\1",
            "string",
            "`v`: the decimal has more than 1,000 digits",
        ),
    ],
)
def test_a_plain_records_schema_decides_in_json_and_in_avro(supply, name, held_as, parameters, raw, kind, expected):
    as_json = base64.b64encode(raw).decode() if held_as == "bytes" else raw
    column = {"type": AVRO_TYPES.get(held_as, held_as), "connect.name": name, "connect.parameters": parameters}
    supply(schema := record("Value", v=["null", column]))
    in_json = wrapped({"type": held_as, "name": name, "parameters": parameters}, as_json)
    for form, value in (("json", in_json), ("avro", single_object(schema, {"v": raw}))):
        found = topic_of(kind, form).data(value)
        assert (found if isinstance(found, str) else found["v"]) == expected, form


@pytest.mark.parametrize("path", ["v", "payload.v"])
def test_the_schema_wins_over_the_sources_unit_and_a_time_without_a_zone_is_in_the_sources(path):
    topic = topic_of(
        "timestamp", settings=f"time: {{field: {path}, unit: s, zone: Europe/Vienna}}, fields: {{v: {path}}}"
    )
    for name, hour in ((TIME + "Timestamp", "2025-12-31T23:00:00Z"), (CONNECT + "Timestamp", NEW_YEAR)):
        event = topic.read(wrapped({"type": "int64", "name": name}, NEW_YEAR_MS))
        assert (event["time"], event["data"]) == (hour, {"v": hour})


def test_meanings_reach_into_structs_arrays_and_maps():
    day = {"type": "int32", "name": TIME + "Date"}
    column = {"type": "map", "keys": day, "values": {"type": "array", "items": wrapped(day, None)["schema"]}}
    topic = Topic(
        "events: {Day: {fields: {v: timestamp}}, Row: {fields: {v: 'map<date, list<Day>>'}}}\n"
        "sources: {s: {topic: s, format: json, type: Row}}"
    )
    assert topic.data(wrapped(column, [[1, [{"v": 2}]]])) == {"v": {"1970-01-02": [{"v": "1970-01-03T00:00:00Z"}]}}


def test_a_map_whose_keys_are_not_text_is_an_array_in_avro(supply):
    supply(schema := record("Value", v={"type": "array", "items": record("MapEntry", key="int", value="string")}))
    data = single_object(schema, {"v": [{"key": 1, "value": "a"}]})
    assert topic_of("map<int, string>", "avro").data(data) == {"v": {"1": "a"}}


def test_columns_and_documents_match_in_any_letter_case():
    day = wrapped({"type": "int32", "name": TIME + "Date"}, 1, "V")
    assert topic_of("timestamp").data(day) == {"v": "1970-01-02T00:00:00Z"}
    assert topic_of("date").data(change(1, after='{"V": {"$date": 86400000}}')) == {"v": "1970-01-02"}
    topic = Topic(
        "events: {Day: {fields: {v: date}}, Row: {fields: {v: Day}}}\nsources: {s: {topic: s, format: json, type: Row}}"
    )
    assert topic.data(wrapped(day["schema"], day["payload"], "V")) == {"v": {"v": "1970-01-02"}}


def test_a_column_may_be_called_payload():
    topic = Topic("events: {Row: {fields: {payload: string}}}\nsources: {s: {topic: s, format: json, type: Row}}")
    assert topic.data(wrapped({"type": "string"}, "text", "payload")) == {"payload": "text"}


def test_a_repeated_schema_is_parsed_once_however_it_is_laid_out():
    topic, value = topic_of("date"), wrapped({"type": "int32", "name": TIME + "Date", "doc": "only here"}, 1)
    before = schema_in.cache_info().misses
    for laid_out in (value, value, dict(reversed(value.items()))):
        assert topic.data(laid_out) == {"v": "1970-01-02"}
    assert schema_in.cache_info().misses == before + 1


def test_schemas_documents_and_json_columns_keep_the_limit_on_nesting():
    column, text = {"type": "bytes"}, '{"a":' * 70 + "1" + "}" * 70
    for _ in range(70):
        column = {"type": "array", "items": column}
    topic = topic_of("optional<map<string, int>>")
    for value in (wrapped(column, []), change(1, after=text), wrapped({"type": "string", "name": DATA + "Json"}, text)):
        assert "nested more than 64 deep" in topic.data(value)


def test_without_a_schema_a_count_needs_its_unit():
    for kind, count, unit, value in [
        ("duration", 3600000000, "us", 3600),
        ("timestamp", 2678400000, "ms", "1970-02-01T00:00:00Z"),
    ]:
        assert "give the attribute its `unit`" in topic_of(kind).data(change(count))
        assert topic_of(kind, settings=f"fields: {{v: {{unit: {unit}}}}}").data(change(count)) == {"v": value}
    assert topic_of("timestamp").data(change(NEW_YEAR_MS * 1000)) == {"v": NEW_YEAR}
    assert topic_of("timestamp").data(change(253402300799000)) == {"v": "9999-12-31T23:59:59Z"}
    assert topic_of("timestamp", settings="time: {field: v, unit: s}").data(change(NEW_YEAR_MS // 1000)) == {
        "v": NEW_YEAR
    }


@pytest.mark.parametrize("settings", ["", "fields: {v: after.v}"])
def test_an_unchanged_value_comes_from_before_or_is_missing(settings):
    required, optional = topic_of("string", settings=settings), topic_of("optional<string>", settings=settings)
    assert required.data(change(PLACEHOLDER, before={"v": "long"})) == {"v": "long"}
    for before in (None, {"v": None}, {"v": ""}, {"v": PLACEHOLDER}):
        assert optional.data(change(PLACEHOLDER, before=before)) == {"v": None}
        assert "REPLICA IDENTITY FULL" in required.data(change(PLACEHOLDER, before=before))


def test_a_row_without_its_envelope_loses_its_placeholders_too(supply):
    assert topic_of("optional<string>").data(wrapped({"type": "string"}, PLACEHOLDER)) == {"v": None}
    assert Topic(TABLE.replace("KEY", "long")).outcome(message({"id": 7, "note": PLACEHOLDER}))[3:] == (
        7,
        None,
        ["note"],
    )
    numbers = {"type": "array", "items": "double"}, list(PLACEHOLDER.encode()), "list<double>"
    for column, value, kind in (("string", PLACEHOLDER, "string"), numbers):
        supply(schema := record("Value", v=column) | {"connect.name": "db.orders.Value"})
        assert topic_of(f"optional<{kind}>", "avro").data(single_object(schema, {"v": value})) == {"v": None}


@pytest.mark.parametrize("has_schema", [False, True])
def test_an_ordinary_change_takes_the_fast_path(has_schema):
    topic, value = topic_of("timestamp", settings="time: source.ts_ms"), change(NEW_YEAR_MS * 1000)
    row = wrapped({"type": "int64", "name": TIME + "MicroTimestamp"}, None)["schema"]
    data = message(wrapped(row, None, "after") | {"payload": value} if has_schema else value).value()
    assert FastChanges(topic.source).read(data, None, "s-0-", 7) == topic.outcome(message(data))
    assert topic.data(data.replace(b"1767225600000000", b"1e999999")).startswith("`v`: ")


def test_a_tables_rows_take_the_fast_path_with_the_time_of_the_first_load():
    topic, row = Topic(TABLE.replace("KEY", "long")), {"id": 7, "note": "a"}
    for value in (row, change(1, after=row), change(1, op="d", before=row, after=None)):
        record = message(value)
        assert FastChanges(topic.source).read(record.value(), NEW_YEAR_MS * 1000, "s-0-", 7) == topic.outcome(record)
        for end, time in ((8, 5), (7, NEW_YEAR_MS * 1000)):
            assert topic.decoder.decode(0, [record], Load(end=end, time=5)).events[0][1] == time


def test_a_null_payload_is_a_tombstone_and_an_update_needs_its_row():
    table, empty = Topic(TABLE.replace("KEY", "long")), {"schema": {"type": "struct"}, "payload": None}
    assert table.outcome(message(empty, "7"))[::3] == ("Order$delete", 7)
    assert topic_of("optional<int>").read(empty) == SKIPPED
    assert "`capture.mode`" in table.outcome(message(change(1, after=None), "7"))


@pytest.mark.parametrize("frame", [b"\0\0\0\0\x2a", b"\1" + bytes(range(16)), bytes(8) + b"\x2a"])
@pytest.mark.parametrize(
    "kind, key, expected",
    [("long", '{"id": 7}', 7), ("string", '{"id": "ab"}', "ab"), ("string", '"ab"', "ab")],
)
def test_a_tombstones_json_key_may_have_the_registrys_prefix(frame, kind, key, expected):
    assert Topic(TABLE.replace("KEY", kind)).outcome(message(None, frame + key.encode()))[3:] == (expected,)


def test_the_registry_tells_a_framed_number_from_a_long_as_java_writes_it(registry):
    number = SchemaRegistryClient({"url": registry.url}).register_schema("s-key", Schema('{"type": "integer"}', "JSON"))
    topic, unknown = Topic(TABLE.replace("KEY", "long")), b"\0\0\0\0\x63123"
    assert topic.outcome(message(None, b"\0" + number.to_bytes(4) + b"123"))[3:] == (123,)
    assert topic.outcome(message(None, unknown))[3:] == (int.from_bytes(unknown),)


def priced(scale, unit):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": scale}
    return record("Sale", price=price, at={"type": "long", "logicalType": f"timestamp-{unit}"})


def test_the_writers_logical_types_decide_in_single_object_framing(supply):
    supply(writer := priced(2, "millis"))
    topic = Topic("sources: {s: {topic: s, type: Sale}}", priced(4, "micros"))
    event = topic.outcome(message(single_object(writer, {"price": (150000).to_bytes(3), "at": NEW_YEAR_MS})))
    assert topic.envelope(event)["data"] == {"price": "1500.0000", "at": NEW_YEAR}
    key, value, headers = publishing.writer(topic.source, topic.application)(event)
    assert topic.outcome(PlainMessage(value, key, headers))[3:] == event[3:]


def test_two_writers_that_a_fingerprint_cannot_tell_apart_are_refused(supply):
    supply(priced(2, "millis"), "one")
    supply(priced(3, "millis"), "two")
    with pytest.raises(Mistake, match=r"one\.avsc has the same fingerprint and other logical types"):
        Topic("sources: {s: {topic: s, type: Sale}}", priced(4, "micros"))


@pytest.mark.parametrize("kind", ["float", "double"])
def test_a_float_is_the_same_number_in_avro_as_in_json(supply, kind):
    supply(schema := record("Value", v="float"))
    random, in_avro, in_json = Random(1), topic_of(kind, "avro"), topic_of(kind)
    short = [float(f"{random.uniform(-1, 1):.6g}e{random.randint(-30, 30)}") for _ in range(200)]
    for number in (0.1, 16777216.0, 1.0000001, 3.4028235e38, *short):
        assert in_avro.data(single_object(schema, {"v": number})) == in_json.data({"v": number}) == {"v": number}
    for _ in range(200):
        bits = random.randrange(0x7F800000).to_bytes(4)
        read = in_avro.data(single_object(schema, {"v": struct.unpack(">f", bits)[0]}))
        assert struct.pack(">f", read["v"]) == bits
