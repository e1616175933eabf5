"""JSON with a registered JSON Schema, against confluent-kafka's own serializers."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError

from rejoinder.formats import publishing, responses
from rejoinder.formats.messages import PlainMessage
from tests.formats.registry import client_of
from tests.formats.topics import NEW_YEAR, SKIPPED, Topic, message

EVENTS = """
events:
  Order: {fields: {ref: string, count: long}}
  Refund: {fields: {ref: string, amount: 'decimal(9,2)', at: optional<timestamp>, earlier: list<Refund>}}
"""
SOURCE = "sources: {s: {topic: s, format: json-schema, %s}}\n"
TOPIC_NAMES = {"subject.name.strategy.type": "TOPIC"}
AN_ORDER = {"ref": "a", "count": 3}
A_REFUND = {"ref": "a", "amount": "1.50", "at": NEW_YEAR, "earlier": []}


def titled(title, *required):
    return {"title": title, "type": "object", "required": list(required), "properties": dict.fromkeys(required, True)}


def serialized(registry, schema, value, headers=None, part=MessageField.VALUE, **settings):
    written = json.dumps(schema) if isinstance(schema, dict) else schema
    serialize = JSONSerializer(written, client_of(registry), conf=TOPIC_NAMES | settings)
    return serialize(value, SerializationContext("s", part, headers))


def test_the_title_names_the_type_whether_an_id_a_guid_or_a_header_names_the_schema(registry):
    topic, headers = Topic(EVENTS + SOURCE % "types: [Order, Refund]"), []
    order = serialized(registry, titled("shop.Order"), AN_ORDER)
    in_header = {"schema.id.serializer": header_schema_id_serializer}
    refund = serialized(registry, titled("Refund"), A_REFUND, headers, **in_header)
    events = [topic.read(order), topic.read(b"\1" + (1).to_bytes(16) + order[5:]), topic.read(refund, headers=headers)]
    assert [(e["type"], e["data"]) for e in events] == [("Order", AN_ORDER)] * 2 + [("Refund", A_REFUND)]
    assert topic.read(serialized(registry, titled("Viewed"), {})) == SKIPPED
    assert topic.read(AN_ORDER).startswith("the record has no frame that names its schema")


def test_a_union_of_references_holds_several_types_under_one_subject(registry):
    for name, schema in (("order", titled("Order", "count")), ("refund", titled("Refund", "amount"))):
        client_of(registry).register_schema(name, Schema(json.dumps(schema), "JSON"))
    union = {"title": "All", "oneOf": [{"$ref": "order.json"}, {"$ref": "refund.json"}]}
    schema = Schema(json.dumps(union), "JSON", [SchemaReference(f"{n}.json", n, 1) for n in ("order", "refund")])
    topic = Topic(EVENTS + SOURCE % "")
    records = [serialized(registry, schema, value) for value in (A_REFUND, AN_ORDER)]
    assert [topic.read(data)["type"] for data in records] == ["Refund", "Order"]
    assert topic.read(records[0][:5] + b"{}") == "the record fits no branch of its schema"


def test_a_reference_is_never_fetched_from_its_address(registry):
    schema = {"oneOf": [{"$ref": f"{registry.url}/elsewhere"}]}
    registry.schemas.append({"schemaType": "JSON", "schema": json.dumps(schema)})
    assert "which the registry does not give" in Topic(EVENTS + SOURCE % "").read(b"\0\0\0\0\1{}")
    assert registry.requests == [("GET", "schemas", "ids", "1")]


def test_apicurios_header_names_a_json_schema(real_registry):
    identity = real_registry.add("s-value", "JSON", json.dumps(titled("Order")))["globalId"].to_bytes(8)
    topic = Topic(EVENTS + SOURCE % "")
    assert topic.data(AN_ORDER, headers={"apicurio.value.globalId": identity}) == AN_ORDER
    assert topic.data(b"\0" + identity + json.dumps(AN_ORDER).encode()) == AN_ORDER


@pytest.mark.parametrize("form", ["json", "json-schema"])
@pytest.mark.parametrize("frame", [b"", b"\0\0\0\0\7", b"\1" + b"{" * 16, bytes(8) + b"\7"])
def test_a_source_that_has_a_type_needs_no_registry(form, frame):
    topic = Topic(EVENTS + f"sources: {{s: {{topic: s, format: {form}, type: Order, fields: {{ref: 'key:id'}}}}}}")
    assert topic.data(frame + b'{"count": 3}', key=frame + b'{"id": "a"}') == AN_ORDER
    topic = Topic(EVENTS + f"sources: {{s: {{topic: s, format: {form}, type: Order}}}}")
    assert topic.data(frame + json.dumps(AN_ORDER).encode()) == AN_ORDER


def test_confluents_deserializer_validates_what_a_sink_writes_and_plain_json_stays_plain(registry):
    sinks = "sinks: {a: {topic: a, format: json-schema, types: [Refund]}, b: {topic: b, format: json, types: [Refund]}}"
    topic, refund = Topic(EVENTS + sinks), A_REFUND | {"earlier": [A_REFUND | {"at": None}]}
    event = topic.outcome(message({"type": "Refund", "time": NEW_YEAR, "data": refund}))
    sinks = topic.compiled.program.sinks
    framed, plain = (responses.encoder(sink, topic.application)(event) for sink in sinks.values())
    assert (framed, list(registry.subjects)) == (b"\0\0\0\0\1" + plain, ["a-value"])
    deserialize = JSONDeserializer(None, schema_registry_client=client_of(registry), conf=TOPIC_NAMES)
    context = SerializationContext("a", MessageField.VALUE)
    assert deserialize(framed, context) == refund
    with pytest.raises(SerializationError, match="not of type 'string'"):
        deserialize(framed.replace(b'"a"', b"1"), context)
    assert json.loads(responses.reader(sinks["a"], topic.application)(message(framed)))["data"] == refund


@pytest.mark.parametrize("server", [None, "registry"])
def test_a_source_reads_back_what_is_published_to_it(server, request):
    server and request.getfixturevalue(server)
    topic, event = Topic(EVENTS + SOURCE % ""), ("Order", 5, "e1", "a", 3)
    key, value, headers = publishing.writer(topic.source, topic.application)(event)
    assert value.startswith(b"\0" if server else b"{")
    assert topic.outcome(PlainMessage(value, key, headers)) == event
