"""Protobuf on topics, against confluent-kafka's own serializers."""

import json
import tempfile
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.serialization import MessageField
from google.protobuf.json_format import MessageToDict

from rejoinder.cluster.versions.preflight import schema_obstacles
from rejoinder.formats import publishing, responses
from rejoinder.formats.messages import ENVELOPE_HEADER, PlainMessage, Unavailable
from rejoinder.formats.protobuf.wire import write_varint
from rejoinder.model.values import BadValue
from tests.formats.protos import AS_READ, FILES, an_order, built, deserialized, serialized
from tests.formats.random_avro import record
from tests.formats.registry import client_of
from tests.formats.topics import NEW_YEAR, SKIPPED, Topic, compile_text, message

SOURCE = "sources: {s: {topic: s, format: protobuf, %s}}\n"
SINK = "sinks: {out: {topic: out, format: protobuf, types: [%s]}}\n"
SINK_OF_A = "events: {A: {fields: {%s}}}\n" + SINK % "A"
REFUND = {"order_ref": "a1", "cents": -5}


def shop(settings="type: Order", sink="Order"):
    return Topic(SOURCE % settings + SINK % sink, files=FILES)


def written(topic, event):
    return responses.encoder(topic.compiled.program.sinks["out"], topic.application)(event)


def test_a_bare_message_is_read_and_written_back_as_it_was():
    topic, data = shop(), an_order().SerializeToString(deterministic=True)
    assert topic.data(data) == AS_READ
    back = type(an_order()).FromString(written(topic, topic.outcome(message(data))))
    back.total.amount.ClearField("precision")
    assert back.SerializeToString(deterministic=True) == data


def test_an_empty_message_has_the_defaults():
    data = shop().data(b"")
    assert [data[name] for name in ("order_ref", "hash", "state", "lines", "notes")] == ["", "0", "NEW", [], {}]
    assert [data[name] for name in ("rate", "account", "total", "placed_at", "stock")] == [None] * 5


@pytest.mark.parametrize("in_header", [False, True])
def test_the_frame_says_which_message_of_a_schema_with_references_a_record_is(registry, in_header):
    topic = shop("types: [Order, Refund, Line]")
    settings = {"schema.id.serializer": header_schema_id_serializer} if in_header else {}

    def read(sent):
        headers = []
        event = topic.read(serialized(registry, sent, headers, **settings), headers=headers)
        return event if event == SKIPPED else (event["type"], event["data"])

    assert read(an_order()) == ("Order", AS_READ)
    assert read(built("shop.Refund", REFUND)) == ("Refund", REFUND)
    assert read(built("shop.Order.Line", {"sku": "b"})) == ("Line", {"sku": "b", "next": None})
    assert read(built("common.Money", {})) == SKIPPED


def test_a_short_form_type_takes_fields_by_name_and_path(real_registry):
    text = """syntax = "proto3"; import "google/protobuf/struct.proto";
    message Sale { message Item { string sku = 1; } enum Kind { A = 0; B = 7; }
      Kind kind = 9; repeated Item items = 2; uint64 order_id = 3; map<string, int32> counts = 4;
      google.protobuf.Struct extra = 5; int64 at = 6; float share = 7; }"""
    app = """events: {Sale: {fields: {orderId: long, sku: string, kind: int, apples: long, colour: string,
      share: double, extra: 'map<string>', note: {type: string, default: none}}}}\n"""
    app += SOURCE % "time: at, fields: {sku: 'items[1].sku', apples: counts.apple, colour: extra.colour}"
    sale = {"kind": "B", "items": [{}, {"sku": "b"}], "orderId": 5, "counts": {"apple": 2}, "extra": {"colour": "red"}}
    sale = built("Sale", sale | {"at": 1_767_225_600, "share": 0.3}, text)
    event = Topic(app).read(serialized(real_registry, sale), milliseconds=0)
    expected = {"orderId": 5, "sku": "b", "kind": 7, "apples": 2, "colour": "red", "share": 0.3}
    assert (event["time"], event["data"]) == (NEW_YEAR, expected | {"extra": {"colour": "red"}, "note": "none"})


def test_a_writer_may_have_renamed_fields_and_values_and_added_others(registry):
    own = 'syntax = "proto3"; enum E { A = 0; B = 1; } message M { string name = 1; E e = 2; int32 gone = 3; }'
    newer = 'syntax = "proto3"; enum E { A = 0; BEE = 1; C = 2; } message M { bool on = 4; string n = 1; E e = 2; }'
    topic = Topic(SOURCE % "type: M", files={"m.proto": own})
    assert topic.data(serialized(registry, built("M", {"n": "x", "e": 1}, newer))) == {"name": "x", "e": "B", "gone": 0}
    assert "'C' is not a symbol of the enum" in topic.data(serialized(registry, built("M", {"e": 2}, newer)))


def test_a_oneof_of_messages_holds_several_types_under_one_subject(registry):
    text = """syntax = "proto3"; message Any { oneof event { A a = 1; B b = 2; } }
    message A { int32 n = 1; } message B { string s = 1; }"""
    topic = Topic("events: {A: {fields: {n: int}}, B: {fields: {s: string}}}\n" + SOURCE % "types: [A, B]")
    events = [topic.read(serialized(registry, built("Any", one, text))) for one in ({"a": {}}, {"b": {"s": "x"}})]
    assert [(event["type"], event["data"]) for event in events] == [("A", {"n": 0}), ("B", {"s": "x"})]


# What Apicurio 2.3.1's Java serializer has registered and written.
APICURIOS_SCHEMA = """syntax = "proto3"; package p; message A { int32 n = 1; }
message Bee {
  string t = 1; string s = 2; repeated .p.Bee.MEntry m = 3; optional int32 o = 4;
  message MEntry { option map_entry = true; string key = 1; int32 value = 2; }
}"""
APICURIOS_MESSAGE = bytes.fromhex("0a0374656512036573731a050a016110012000")
APICURIOS_NAME = bytes.fromhex("050a03426565")


def test_apicurio_names_the_message_in_a_header_or_before_it(real_registry):
    identity = real_registry.add("s-value", "PROTOBUF", APICURIOS_SCHEMA)["globalId"].to_bytes(8)
    topic = Topic("events: {Bee: {fields: {s: string, m: 'map<int>', o: optional<int>}}}\n" + SOURCE % "")
    expected, headers = {"s": "ess", "m": {"a": 1}, "o": 0}, {"apicurio.value.globalId": identity}
    assert topic.data(b"\0" + identity + APICURIOS_NAME + APICURIOS_MESSAGE) == expected
    assert topic.data(APICURIOS_MESSAGE, headers=headers | {"apicurio.protobuf.type": "Bee"}) == expected
    unknown = topic.data(APICURIOS_MESSAGE, headers=headers | {"apicurio.protobuf.type": "Wasp"})
    assert unknown == "the writer's schema has no message 'Wasp'"


def test_debeziums_envelope_and_its_key_fill_a_table(registry):
    text = """syntax = "proto3"; message Key { int32 id = 1; }
    message Envelope { Value before = 1; Value after = 2; Source source = 3; string op = 4;
      message Value { int32 id = 1; string level = 2; } message Source { int64 ts_ms = 1; } }"""
    app = "entities: {Customer: {key: {id: long}, attributes: {level: {type: string, initial: basic}}}}\n"
    topic = Topic(app + SOURCE % "table: Customer")
    table, row = topic.source.table, {"id": 7, "level": "gold"}

    def outcome(change, key=None):
        event = topic.outcome(message(change and serialized(registry, built("Envelope", change, text)), key))
        return event[0], *event[3:]

    assert outcome({"op": "c", "after": row, "source": {}}) == (table.put.name, 7, "gold")
    assert outcome({"op": "d", "before": row, "source": {}}) == (table.delete.name, 7)
    left_out = {"op": "u", "after": row | {"level": "__debezium_unavailable_value"}, "source": {}}
    assert outcome(left_out)[-1] == ["level"]
    assert outcome(left_out | {"before": row}) == (table.put.name, 7, "gold")
    spans = Topic("events: {A: {fields: {id: duration}}}\n" + SOURCE % "type: A")
    created = serialized(registry, built("Envelope", {"op": "c", "after": row}, text))
    assert "could count milliseconds, microseconds" in spans.data(created)
    key = serialized(registry, built("Key", {"id": 7}, text), part=MessageField.KEY)
    assert outcome(None, key) == (table.delete.name, 7)
    keyed = Topic("events: {A: {fields: {n: long}}}\nsources: {s: {topic: s, format: json, type: A, fields: {n: key}}}")
    assert keyed.data({}, key=key) == {"n": 7}


def test_a_sink_registers_its_file_and_those_that_it_imports(registry):
    topic = shop(sink="Order, Line")
    event = topic.outcome(message(an_order().SerializeToString()))
    data = written(topic, event)
    assert deserialized(data, type(an_order())).lines[0].sku == "Größe"
    assert topic.data(data) == AS_READ
    assert written(topic, ("Line", 0, "", "b", None))[5:] == b"\4\2\0\x0a\1b"
    assert list(registry.subjects) == ["common/money.proto", "out-shop.Order", "out-shop.Order.Line"]
    (reference,) = registry.schemas[1]["references"]
    assert reference == {"name": "common/money.proto", "subject": "common/money.proto", "version": 1}
    tail = responses.reader(topic.compiled.program.sinks["out"], topic.application)
    assert json.loads(tail(message(data)))["data"] == AS_READ


EVERY_KIND = """
events:
  Part: {fields: {n: int, next: optional<Part>}}
  All:
    fields:
      a-b: string
      Part: Part
      at: timestamp
      wait: duration
      day: date
      price: decimal(9,2)
      share: float
      token: bytes
      ref: uuid
      zero: {type: int, default: 5}
      none: {type: optional<string>, default: x}
      empty: optional<list<int>>
      absent: optional<map<int>>
      rows: list<list<optional<long>>>
      parts: list<optional<Part>>
      by_day: map<date,list<string>>
      by_flag: map<boolean,Part>
      either: Either
"""
EITHER = record("Either", one=["null", "long", "string", {"type": "array", "items": "int"}], two=["int", "string"])
PART = {"n": 0, "next": None}
ALL = {
    "a-b": "",
    "Part": {"n": 1, "next": PART},
    "at": "1969-12-31T23:59:59.500000Z",
    "wait": -0.25,
    "day": "0001-01-01",
}
ALL |= {"price": "-1.28", "share": 0.1, "token": "AA==", "ref": "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "zero": 0}
ALL |= {"none": None, "empty": [], "absent": None, "rows": [[], [None, 0]], "parts": [None, PART]}
ALL |= {"by_day": {"2026-01-01": ["a"]}, "by_flag": {"false": PART}, "either": {"one": [], "two": ""}}


@pytest.mark.parametrize("server", [None, "real_registry"])
def test_every_short_form_type_comes_back_from_its_derived_message(server, request):
    server and request.getfixturevalue(server)
    event = Topic(EVERY_KIND, EITHER).outcome(message({"type": "All", "time": NEW_YEAR, "data": ALL}))
    topic = Topic(EVERY_KIND + SOURCE % "types: [All, Part]", EITHER)
    key, value, headers = publishing.writer(topic.source, topic.application)(event)
    assert ENVELOPE_HEADER not in dict(headers)
    assert value.startswith(b"\0") == bool(server)
    assert topic.outcome(PlainMessage(value, key, headers)) == event


def test_another_system_compiles_what_a_sink_registers(real_registry):
    app = "events: {Alert: {fields: {user: string, at: timestamp, sum: 'decimal(9,2)', n: optional<int>}}}\n"
    data = written(Topic(app + SINK % "Alert"), ("Alert", 0, "", "ada", 1_500_000, Decimal("2.56"), 0))
    text = client_of(real_registry).get_latest_version("out-value").schema.schema_str
    alert = MessageToDict(deserialized(data, type(built("Alert", {}, text))))
    total = {"value": "AQA=", "precision": 3, "scale": 2}
    assert alert == {"user": "ada", "at": "1970-01-01T00:00:01.500Z", "sum": total, "n": 0}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"card": "c"}, "`account`: `card` is set too, and the oneof `payer` holds only one of them"),
        ({"small": -1}, "`small`: the value does not fit its Protobuf field"),
        ({"hash": Decimal(2**64)}, "`hash`: the value does not fit its Protobuf field"),
        ({"weight": 1e39}, "`weight`: the value does not fit its Protobuf field"),
        ({"extra": "[1]"}, "`extra`: expected the JSON text of a Struct"),
        ({"opens": -1}, "`opens`: -1us is not a time of day"),
    ],
)
def test_a_value_that_its_field_cannot_hold_is_named(change, cause):
    topic = shop()
    event = list(topic.outcome(message(an_order().SerializeToString())))
    for name, value in change.items():
        event[topic.source.type.position(name)] = value
    with pytest.raises(BadValue, match=cause):
        written(topic, event)


def nested_lines(depth):
    data = b""
    for level in range(depth - 1):
        data = (b"\x52" if level == depth - 2 else b"\x12") + write_varint(len(data)) + data
    return data


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"order_ref": "a"}', "the record seems to be JSON, but the source's `format` is protobuf"),
        (b"\0\0\0\0\1\0", "the record seems to be in the Schema Registry's framing, but REJOINDER_SCHEMA_REGISTRY is"),
        (b"\x0a\x05a", "this is not a whole Protobuf message of the type shop.Order"),
        (b"\x08\x01", "`order_ref`: field 1 holds another kind of value than shop.Order.order_ref has"),
        (b"\x48\x09", "`state`: the enum shop.Order.State has no value 9"),
        (b"\x7a\x07\x08" + write_varint(2**40), "`placed_at`: the time is outside the years 1 to 9999"),
        (b"\xba\x01\x02\x10\x02", "`due`: 0000-02-00 is not a whole date"),
        (nested_lines(65), "the record is nested more than 64 deep"),
        (nested_lines(20_000), "the record is nested more than 64 deep"),
        (b"\x38\x01" * 500_001, "the record is larger than 1,000,000 bytes"),
    ],
    ids=lambda part: part[:30] if isinstance(part, str) else "",
)
def test_a_bad_record_is_a_dead_letter_with_its_cause(data, cause):
    assert shop().data(data).startswith(cause)


def test_nesting_up_to_the_limit_is_read():
    assert json.dumps(shop().data(nested_lines(64))).count("sku") == 63


def test_a_frame_or_a_schema_that_does_not_fit_is_the_records_fault(registry):
    other = serialized(registry, built("Other", {"x": 1}, 'syntax = "proto3"; message Other { int32 x = 1; }'))
    topic = shop()
    assert topic.data(other) == "the record is a Other, which has no field in common with Order"
    assert topic.data(other[:5] + b"\2\x08") == "the writer's schema has no message at [4]"
    registry.schemas.append({"schemaType": "PROTOBUF", "schema": 'import "/etc/hosts"; message {'})
    assert topic.data(b"\0\0\0\0\2\0").startswith("the writer's schema does not compile: ")


def test_a_compiler_that_cannot_run_makes_no_dead_letter(registry, monkeypatch, tmp_path):
    registry.schemas.append({"schemaType": "PROTOBUF", "schema": 'syntax = "proto3"; message Late { int32 n = 1; }'})
    topic, data = Topic("events: {Late: {fields: {n: int}}}\n" + SOURCE % ""), b"\0\0\0\0\1\0\x08\x02"
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="protoc cannot run"):
        patch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
        topic.decoder.decode(0, [message(data)])
    assert topic.data(data) == {"n": 2}


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"])
def test_the_first_and_the_last_timestamp_are_read(time):
    assert shop().data(built("shop.Order", {"placedAt": time}).SerializeToString())["placed_at"] == time


@pytest.mark.parametrize("form", ["protobuf", "json-schema", "avro"])
@pytest.mark.parametrize("server", [None, "registry"])
def test_a_table_reads_back_what_is_published_to_it(server, form, request):
    server and request.getfixturevalue(server)
    app = "entities: {Customer: {key: {id: long}, attributes: {level: {type: string, initial: basic}}}}\n"
    topic = Topic(app + SOURCE.replace("protobuf", form) % "table: Customer")
    event = (topic.source.table.put.name, 5, "e1", 7, "gold")
    key, value, headers = publishing.writer(topic.source, topic.application)(event)
    assert topic.outcome(PlainMessage(value, key, headers)) == event


def test_a_deploy_refuses_to_move_a_field_to_another_number():
    def obstacles(fields):
        old, new = (SINK_OF_A % part for part in ("a: int, b: int", fields))
        return list(schema_obstacles(compile_text(old), compile_text(new)))

    assert obstacles("a: int, b: int, c: int") == []
    assert obstacles("a: int, c: int, b: int")[0].startswith("in out, `b` of A would move from field 2 to field 3")


def test_a_deploy_refuses_to_move_a_sources_field_unless_a_registry_gives_the_numbers(request):
    app = "events: {A: {fields: {%s}}}\n" + SOURCE % "type: A"
    app += "sinks: {out: {topic: out, types: [A]}}"
    old, new = (compile_text(app % fields) for fields in ("a: int, b: int", "b: int, a: int"))
    (obstacle,) = schema_obstacles(old, new)
    assert obstacle.startswith("in s, `b` of A would move from field 2 to field 1")
    request.getfixturevalue("registry")
    assert list(schema_obstacles(old, new)) == []


def test_a_deploy_asks_the_registry_about_a_changed_message(real_registry):
    old, *news = (compile_text(SINK_OF_A % fields) for fields in ("a: int", "a: string", "a: int, b: int"))
    responses.encoder(old.program.sinks["out"], old.application)(("A", 0, "", 1))
    real_registry.set_compatibility("BACKWARD")
    assert [len(list(schema_obstacles(old, new))) for new in news] == [1, 0]
