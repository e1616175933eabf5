"""`rejoinder schemas` and `rejoinder asyncapi`."""

import json

import fastavro
import jsonschema
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from rejoinder.adapters.asyncapi import describe
from rejoinder.cli.main import build
from rejoinder.formats import publishing, responses
from rejoinder.formats.avro.export import marked_schema_of
from tests.formats import mutations
from tests.formats.random_avro import record, single_object
from tests.formats.registry import client_of, confluent_serializer
from tests.formats.topics import Topic, compile_text, message

APP = """
name: shop
events:
  Line: {fields: {sku: string, count: {type: int, default: 1}}}
  Order: {fields: {ref: string, at: timestamp, lines: list<Line>}, time: at, id: ref}
  Refund: {extends: Order, fields: {amount: 'optional<decimal(9,2)>'}}
sources:
  orders: {topic: orders, type: Order}
  refunds: {topic: '${env:REFUNDS}', format: json, type: Refund}
sinks:
  all: {types: [Order], topic: all, format: avro}
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/app.yaml").write_text(APP)
    return lambda verb, *arguments: CliRunner().invoke(build(), [verb, str(tmp_path / "app"), *map(str, arguments)])


def test_each_exported_schema_stands_alone_and_together_they_load_as_the_same_types(command, tmp_path):
    assert command("schemas", "--out", tmp_path / "out").exit_code == 0
    exported = {path.stem: json.loads(path.read_text()) for path in (tmp_path / "out").glob("*.avsc")}
    assert {fastavro.parse_schema(schema)["name"] for schema in exported.values()} == {"Line", "Order", "Refund"}
    assert json.loads(command("schemas", "Refund").stdout) == exported["Refund"]
    loaded = compile_text("", *exported.values()).application
    refund = loaded.types["Refund"]
    assert (refund.parent.name, refund.time, refund.id) == ("Order", "at", "ref")
    assert {kind.name: marked_schema_of(kind, loaded.schemas) for kind in loaded.types} == exported


def test_a_type_is_registered_only_if_it_is_compatible_with_its_subject(command, real_registry):
    real_registry.set_compatibility("BACKWARD")
    confluent_serializer(real_registry, record("Order", ref="long"), topic="orders")({"ref": 1})
    refused = command("schemas", "--register")
    assert (refused.exit_code, "409" in refused.stderr) == (2, True)
    real_registry.set_compatibility("NONE")
    assert command("schemas", "--register").exit_code == 0
    assert client_of(real_registry).get_versions("orders-value") == [1, 2]


def test_after_registering_a_sink_needs_only_to_read_the_registry(command, registry):
    assert sorted(command("schemas", "--register").stdout.splitlines()) == [
        "all-Order: Order is schema 1",
        "all-Refund: Refund is schema 2",
        "orders-value: Order is schema 1",
    ]
    topic = Topic(APP.replace("name: shop", ""))
    registry.requests.clear()
    encode = responses.encoder(topic.compiled.program.sinks["all"], topic.application)
    assert encode(("Order", 0, "a", "a", 0, [])) == b"\0\0\0\0\1\2a\0\0"
    assert registry.requests == [("POST", "subjects", "all-Order")]


def test_what_cannot_be_exported_is_one_line(command, registry, monkeypatch):
    registry.failure = 409, {"error_code": 409, "message": "Schema being registered is incompatible"}
    results = [command("schemas", "Oder"), command("schemas", "--register")]
    monkeypatch.delenv("REJOINDER_SCHEMA_REGISTRY")
    results.append(command("schemas", "--register"))
    for result, error in zip(
        results, ["did you mean `Order`?", "is incompatible", "needs the registry's"], strict=True
    ):
        assert (result.exit_code, error in result.stderr.splitlines()[-1]) == (2, True)


def test_the_document_lists_the_topics_and_shows_nothing_of_the_environment(command, monkeypatch):
    monkeypatch.setenv("REFUNDS", "private")
    text = command("asyncapi").stdout
    document = YAML(typ="safe").load(text)
    assert document == json.loads(command("asyncapi", "--json").stdout)
    assert {name: (c["address"], list(c["messages"])) for name, c in document["channels"].items()} == {
        "source.orders": ("orders", ["Order"]),
        "source.refunds": (None, ["Refund"]),
        "sink.all": ("all", ["Order", "Refund"]),
        "dead-letters": ("shop.dead-letters", ["DeadLetter"]),
    }
    assert document["operations"]["receive.source.orders"]["channel"] == {"$ref": "#/channels/source.orders"}
    assert "private" not in text


def test_the_default_sink_has_only_the_types_that_are_made():
    compiled = compile_text("events: {A: {fields: {}}, B: {fields: {}}}\nrules: {r: {event: A, then: [{emit: B}]}}")
    assert list(describe(compiled, "1")["channels"]["sink.responses"]["messages"]) == ["B"]


def test_real_records_fit_the_described_payloads_and_wrong_ones_do_not():
    channels = """
sources:
  s: {topic: s}
  mapped: {topic: m, format: json, type_from: m.t, types: {o: Order}, time: {field: ts, unit: ms}, fields: {ref: a.b}}
  envelopes: {topic: e, format: json}
sinks:
  json: {types: [Order], topic: json, format: json}
  envelope: {types: [Order], topic: envelope}
"""
    topic = Topic(channels, mutations.ORDER)
    application, program = topic.application, topic.compiled.program
    event = topic.outcome(message(single_object(mutations.ORDER, mutations.AS_AVRO)))
    records = {f"sink.{name}": responses.encoder(sink, application)(event) for name, sink in program.sinks.items()}
    for name in ("mapped", "envelopes"):
        records[f"source.{name}"] = publishing.writer(program.sources[name], application)(event).value
    document = describe(topic.compiled, "1")
    for channel, data in records.items():
        payload = document["channels"][channel]["messages"]["Order"]["payload"]
        validator = jsonschema.Draft7Validator(payload | {"components": document["components"]})
        validator.validate(json.loads(data))
        assert not validator.is_valid(json.loads(data.replace(b'"gift":false', b'"gift":0')))
        assert not validator.is_valid(json.loads(data.replace(b'"count"', b'"other"')))
