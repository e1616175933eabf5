"""The schema files that the registry gives for a record are an application that reads it."""

import json

import pytest

from rejoinder.formats.discovery import registered_schema_of
from tests.formats.protos import AS_READ, an_order, built, serialized
from tests.formats.random_avro import record
from tests.formats.registry import confluent_serializer
from tests.formats.test_json_schema import serialized as serialized_json
from tests.formats.test_proto_files import OLD
from tests.formats.topics import Topic


def read_by_what_is_found(data):
    found = registered_schema_of(data, {}, "s")
    app = f"sources: {{s: {{topic: s, format: {found.format}, type: {found.type_name}}}}}"
    return found, Topic(app, files=found.files).data(data)


def test_protobuf_comes_as_text_with_its_imports(registry):
    found, data = read_by_what_is_found(serialized(registry, an_order()))
    assert (found.type_name, list(found.files)) == ("shop.Order", ["common/money.proto", "shop.Refund.proto"])
    assert data == AS_READ
    _, data = read_by_what_is_found(serialized(registry, built("Old", {"name": "n", "part": [{}]}, OLD)))
    assert data == {"name": "n", "retries": 3, "share": 0.1, "level": None, "part": [{"done": None}]}


def test_avro_names_the_branch_of_a_union(registry):
    schema = [record("shop.A", n="int"), record("shop.B", s="string")]
    found, data = read_by_what_is_found(confluent_serializer(registry, schema)({"s": "x"}))
    assert (found.format, found.type_name, data) == ("avro", "shop.B", {"s": "x"})


def test_json_schema_comes_with_its_title_and_the_start_of_the_json(registry):
    schema = {"title": "An order", "type": "object"}
    data = serialized_json(registry, schema, {"n": 1})
    found = registered_schema_of(data, {})
    assert (found.format, found.type_name, json.loads(data[found.start :])) == ("json-schema", "An order", {"n": 1})
    assert {name: json.loads(text) for name, text in found.files.items()} == {"An_order.json": schema}


@pytest.mark.parametrize("data", [b"", b'{"n": 1}', b"\xc3\1" + bytes(8)])
def test_a_record_without_a_frame_has_none(registry, data):
    assert registered_schema_of(data, {}) is None
