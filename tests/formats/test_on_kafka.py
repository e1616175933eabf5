"""A worker with a Schema Registry, on a real broker."""

from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.formats.random_avro import record
from tests.formats.registry import client_of, confluent_serializer
from tests.kafka.conftest import brokers, deploy  # noqa: F401

APP = """
events: {Order: {fields: {n: long}}, Seen: {fields: {n: long}}}
sources: {in: {topic: NAME.in, type: Order}}
sinks: {out: {types: [Seen], topic: NAME.out, format: avro}}
rules: {see: {event: Order, then: [{emit: Seen}]}}
"""


def test_a_worker_waits_out_a_registry_outage_and_loses_nothing(deploy, registry):  # noqa: F811
    service, serialize = deploy(APP), confluent_serializer(registry, record("Order", n="int", other="string"))
    values = [serialize({"n": n, "other": ""}) for n in range(3)]
    registry.failure = 503, {"error_code": 50003, "message": "no leader"}
    worker = service.start("--partitions=1").ready()
    registry.requests.clear()
    service.send(values[0], b"\0\0\0\0\x63", *values[1:])
    worker.until(lambda: len(registry.requests) > 1 and "answers 503: no leader" in worker.log, "a second attempt")
    assert service.records(service.topics.dead_letters) == service.records(service.topics.sinks["out"]) == []

    registry.failure = None
    service.wait_for_responses(3)
    deserialize = AvroDeserializer(client_of(registry), conf={"subject.name.strategy.type": "TOPIC"})
    context = SerializationContext(service.topics.sinks["out"], MessageField.VALUE)
    assert [deserialize(m.value(), context) for m in service.records(context.topic)] == [{"n": n} for n in range(3)]
    (letter,) = service.records(service.topics.dead_letters)
    assert dict(letter.headers())["rejoinder.reason"] == b"the Schema Registry has no schema 99"
