"""Confluent's framing, against confluent-kafka's own serializers."""

import base64
import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from rejoinder.cluster.versions.preflight import schema_obstacles
from rejoinder.formats import responses
from rejoinder.formats.messages import Unavailable
from rejoinder.formats.registry import Registry
from tests.formats.random_avro import encoded, record
from tests.formats.registry import NO_PATH, client_of, confluent_serializer
from tests.formats.topics import NEW_YEAR, SKIPPED, Topic, compile_text, message

APP = """
events:
  Order: {fields: {ref: string, count: long, note: {type: string, default: none}}}
  Refund: {fields: {ref: string, amount: 'decimal(9,2)', at: timestamp}}
sources: {s: {topic: s, types: [Order, Refund]}}
sinks:
  one: {types: [Refund], topic: refunds, format: avro}
  both: {types: [Order, Refund], topic: all, format: avro}
"""
ORDER = record("shop.Order", count="int", gone="double", ref="string")
REFUND = record(
    "shop.Refund",
    ref="string",
    amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    at={"type": "long", "logicalType": "timestamp-millis"},
)
AN_ORDER, READ = {"ref": "a", "count": 3, "gone": 1.0}, {"ref": "a", "count": 3, "note": "none"}
A_REFUND = {"ref": "a", "amount": Decimal("-1.50"), "at": datetime(2026, 1, 1, tzinfo=UTC)}


def test_each_record_is_resolved_from_its_writers_schema_which_is_fetched_once(real_registry):
    order = confluent_serializer(real_registry, ORDER)(AN_ORDER)
    refund = confluent_serializer(real_registry, REFUND)(A_REFUND)
    other = confluent_serializer(real_registry, record("Viewed", page="string"))({"page": "/"})
    topic = Topic(APP)
    for _ in range(2):
        assert topic.data(order) == READ
        assert topic.data(refund) == {"ref": "a", "amount": "-1.50", "at": NEW_YEAR}
        assert topic.data(other) == SKIPPED
        real_registry.clear()


def test_the_schema_may_be_named_in_a_header(registry):
    headers = []
    data = confluent_serializer(registry, ORDER, headers, **{"schema.id.serializer": header_schema_id_serializer})(
        AN_ORDER
    )
    assert data == encoded(ORDER, AN_ORDER)
    assert Topic(APP).data(data, headers=headers) == READ


def test_a_union_of_references_holds_several_types_under_one_subject(registry):
    client = client_of(registry)
    for schema in (ORDER, REFUND):
        client.register_schema(schema["name"], Schema(json.dumps(schema), "AVRO"))
    names = [REFUND["name"], ORDER["name"]]
    serialize = confluent_serializer(
        registry, Schema(json.dumps(names), "AVRO", [SchemaReference(n, n, 1) for n in names])
    )
    topic = Topic(APP)
    assert [topic.read(serialize(value))["type"] for value in (AN_ORDER, A_REFUND)] == ["Order", "Refund"]


def test_confluents_deserializer_reads_what_sinks_write(real_registry):
    topic = Topic(APP)
    event = topic.outcome(message(confluent_serializer(real_registry, REFUND)(A_REFUND)))
    deserialize = AvroDeserializer(client_of(real_registry), conf={"subject.name.strategy.type": "TOPIC"})
    for sink in topic.compiled.program.sinks.values():
        data = responses.encoder(sink, topic.application)(event)
        assert deserialize(data, SerializationContext(str(sink.topic), MessageField.VALUE)) == A_REFUND
    assert set(client_of(real_registry).get_subjects()) == {"s-value", "refunds-value", "all-Refund"}


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error_code": 50001, "message": "store error"}),
        (502, b"<html>"),
        (200, b"<html>"),
        (200, {}),
        (429, {}),
        NO_PATH,
    ],
)
def test_an_outage_makes_no_dead_letter_and_the_same_records_are_read_after_it(registry, failure):
    data, topic = confluent_serializer(registry, ORDER)(AN_ORDER), Topic(APP)
    registry.failure = failure
    for value in (data, b"\1" + (1).to_bytes(16) + data[5:]):
        with pytest.raises(Unavailable, match=f"the Schema Registry at {registry.url}"):
            topic.decoder.decode(0, [message(value)])
    registry.failure = None
    assert topic.data(data) == READ


def test_a_registry_that_is_gone_is_named_without_its_password(registry, monkeypatch):
    monkeypatch.setenv("REJOINDER_SCHEMA_REGISTRY", registry.url.replace("//", "//me:secret@"))
    registry.shutdown()
    registry.server_close()
    with pytest.raises(Unavailable, match="cannot be reached") as raised:
        Topic(APP).decoder.decode(0, [message(b"\0\0\0\0\1")])
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("server", ["real_registry", "registry"])  # only the stand-in knows GUIDs
@pytest.mark.parametrize("frame", [b"\0\0\1\0\x63", b"\0\xff\xff\xff\xff", b"\1" + b"\7" * 16])
def test_a_schema_that_does_not_exist_is_the_records_fault(request, server, frame):
    request.getfixturevalue(server)
    assert Topic(APP).data(frame + b"data").startswith("the Schema Registry has no schema ")


def test_a_schema_in_another_language_is_the_records_fault(real_registry):
    schema = Schema('syntax = "proto3"; message Order {}', "PROTOBUF")
    number = client_of(real_registry).register_schema("s-value", schema)
    assert Topic(APP).data(b"\0" + number.to_bytes(4) + b"\0") == f"schema {number} is PROTOBUF, not Avro"


@pytest.mark.parametrize(
    ("settings", "header"),
    [
        ({"USERNAME": "me", "PASSWORD": "p:w@"}, "Basic " + base64.b64encode(b"me:p:w@").decode()),
        ({"TOKEN": "t"}, "Bearer t"),
    ],
)
def test_authentication(registry, monkeypatch, settings, header):
    data = confluent_serializer(registry, ORDER)(AN_ORDER)
    registry.authorization = header
    with pytest.raises(Unavailable, match=r"refuses access \(401\); check REJOINDER_SCHEMA_REGISTRY_USERNAME"):
        Topic(APP).data(data)
    for name, value in settings.items():
        monkeypatch.setenv(f"REJOINDER_SCHEMA_REGISTRY_{name}", value)
    assert Topic(APP).data(data) == READ


def test_a_deploy_asks_only_about_the_schemas_that_sinks_would_register_anew(monkeypatch):
    asked = []
    monkeypatch.setenv("REJOINDER_SCHEMA_REGISTRY", "http://localhost:1")
    monkeypatch.setattr(Registry, "would_take", lambda _, subject, entry: asked.append((subject, entry.type)))
    app = "events: {A: {fields: {n: %s}}, B: {fields: {n: int}}}\n"
    app += "sinks: {a: {topic: a, format: avro, types: [A, B]}, b: {topic: b, format: json, types: [A]}}"
    (obstacle,) = schema_obstacles(compile_text(app % "int"), compile_text(app % "string"))
    assert "a-A incompatible" in obstacle
    assert asked == [("a-A", "AVRO")]


PAIR = "events: {Pair: {fields: {a: string, b: string}}}\nsources: {s: {topic: s, type: Pair%s}}"
SWAPPED = record("Pair", b="string", a="string")
A_PAIR = {"a": "first", "b": "second"}


def test_apicurios_headers_and_its_long_prefix_name_the_writers_schema(real_registry):
    for name in ("one", "two"):  # the same content twice, so that the two kinds of id differ from here on
        real_registry.add(name, "AVRO", json.dumps(record("Other", n="int")))
    ids = real_registry.add("s-value", "AVRO", json.dumps(SWAPPED))
    assert ids["globalId"] != ids["contentId"]
    topic, data = Topic(PAIR % ""), encoded(SWAPPED, A_PAIR)
    assert topic.data(encoded(record("Pair", a="string", b="string"), A_PAIR)) == A_PAIR
    assert topic.data(b"\0" + ids["globalId"].to_bytes(8) + data) == A_PAIR
    for kind in ("globalId", "contentId"):
        assert topic.data(data, headers={f"apicurio.value.{kind}": ids[kind].to_bytes(8)}) == A_PAIR
        missing = topic.data(data, headers={f"apicurio.value.{kind}": (10**6).to_bytes(8)})
        assert missing == f"the Schema Registry has no schema with the {kind} 1000000"
        keyed = Topic(PAIR % ", format: json, fields: {a: 'key:a'}")
        assert keyed.data({"b": "second"}, key=data, headers={f"apicurio.key.{kind}": ids[kind].to_bytes(8)}) == A_PAIR


def test_apicurios_references_are_followed(registry, monkeypatch):
    monkeypatch.setenv("REJOINDER_SCHEMA_REGISTRY", registry.url + "/apis/ccompat/v7")
    registry.apicurio = {
        "ids/globalIds/7": ["Pair"],
        "ids/globalIds/7/references": [{"groupId": None, "artifactId": "p", "version": "2", "name": "Pair"}],
        "groups/default/artifacts/p/versions/2": SWAPPED,
        "groups/default/artifacts/p/versions/2/references": [],
    }
    assert Topic(PAIR % "").data(b"\0" + (7).to_bytes(8) + encoded([SWAPPED], A_PAIR)) == A_PAIR
    with pytest.raises(Unavailable, match="answers 404"):  # not Apicurio's word that there is no such schema
        Topic(PAIR % "").data(b"\0" + (8).to_bytes(8) + b"data")


def test_apicurios_header_is_not_passed_over_without_apicurio(registry, monkeypatch):
    data, headers = encoded(SWAPPED, A_PAIR), {"apicurio.value.globalId": (1).to_bytes(8)}
    assert "does not hold `/apis/ccompat`" in Topic(PAIR % "").data(data, headers=headers)
    monkeypatch.delenv("REJOINDER_SCHEMA_REGISTRY")
    assert "REJOINDER_SCHEMA_REGISTRY is not set" in Topic(PAIR % "").data(data, headers=headers)


def test_a_schema_that_refers_to_a_softly_deleted_version_is_read(registry):
    client_of(registry).register_schema("pair", Schema(json.dumps(SWAPPED), "AVRO"))
    data = confluent_serializer(registry, Schema('["Pair"]', "AVRO", [SchemaReference("Pair", "pair", 1)]))(A_PAIR)
    registry.deleted.add("pair")
    assert Topic(PAIR % "").data(data) == A_PAIR


def test_an_id_is_looked_up_with_its_subject_since_contexts_repeat_ids(registry):
    confluent_serializer(registry, record("Pair", a="string", b="string"), topic="other")(A_PAIR)
    data = confluent_serializer(registry, SWAPPED)(A_PAIR)
    registry.contexts["s-value"] = {1: 2}
    assert Topic(PAIR % "").data(b"\0\0\0\0\1" + data[5:]) == A_PAIR
