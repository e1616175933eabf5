"""Debezium's change events, Kafka Connect's wrapper, and `table` sources."""

import pytest

from tests.formats.registry import confluent_serializer
from tests.formats.topics import NEW_YEAR_MS, SKIPPED, Topic, message

CHANGES = """
events:
  Row: {fields: {id: optional<long>, status: optional<string>, was: optional<string>}}
  Created: {extends: Row}
  Changed: {extends: Row}
  Deleted: {extends: Row}
sources:
  s: {topic: s, format: FORMAT, type_from: op, types: {c: Created, u: Changed, d: Deleted}, time: source.ts_ms, FIELDS}
"""
TABLE = """
events: {Unused: {fields: {n: int}}}
entities: {Order: {key: {KEY}, attributes: {status: optional<string>}}}
sources: {s: {topic: s, format: FORMAT, table: Order, FIELDS}}
"""
ROW = {
    "type": "record",
    "name": "Value",
    "fields": [{"name": "id", "type": "long"}, {"name": "status", "type": "string"}],
}
ENVELOPE = {
    "type": "record",
    "name": "Envelope",
    "namespace": "db.shop.orders",
    "fields": [
        {"name": "before", "type": ["null", ROW]},
        {"name": "after", "type": ["null", "Value"]},
        {"name": "source", "type": {"type": "record", "name": "Source", "fields": [{"name": "ts_ms", "type": "long"}]}},
        {"name": "op", "type": "string"},
    ],
}
NEW, PAID = {"id": 7, "status": "new"}, {"id": 7, "status": "paid"}


def change(op, before, after):
    return {"before": before, "after": after, "source": {"ts_ms": NEW_YEAR_MS + 1000}, "op": op}


@pytest.fixture(params=["json", "wrapped", "avro"])
def connector(request):
    """The source's format, and what a converter makes of a change."""
    if request.param == "avro":
        return "avro", confluent_serializer(request.getfixturevalue("real_registry"), ENVELOPE)
    return "json", lambda value: value if request.param == "json" else {"schema": {"type": "struct"}, "payload": value}


def topic_for(text, form="json", fields="", key="id: long"):
    return Topic(text.replace("FORMAT", form).replace("FIELDS", fields).replace("KEY", key))


@pytest.mark.parametrize("fields", ["", "fields: {was: before.status}"])
def test_attributes_are_the_rows_columns(connector, fields):
    form, convert = connector
    topic = topic_for(CHANGES, form, fields)
    changes = [change("c", None, NEW), change("u", NEW, PAID), change("d", PAID, None)]
    events = [topic.read(convert(value)) for value in changes]
    was = [None, "new", "paid"] if fields else [None] * 3
    assert [(event["type"], event["data"]) for event in events] == [
        ("Created", NEW | {"was": was[0]}),
        ("Changed", PAID | {"was": was[1]}),
        ("Deleted", PAID | {"was": was[2]}),
    ]
    assert events[0]["time"] == "2026-01-01T00:00:01Z"
    assert topic.read(convert(change("r", None, NEW))) == topic.read(None, key="7") == SKIPPED


def test_one_type_for_all_changes(connector):
    form, convert = connector
    topic = Topic(CHANGES.partition("sources")[0] + f"sources: {{s: {{topic: s, format: {form}, type: Row}}}}")
    assert topic.data(convert(change("u", NEW, PAID))) == PAID | {"was": None}


@pytest.mark.parametrize("fields", ["", "fields: {id: after.id, status: after.status}"])
def test_a_change_keeps_a_table_and_a_deletion_deletes(connector, fields):
    form, convert = connector
    topic = topic_for(TABLE, form, fields)
    put, deletion = (topic.outcome(message(convert(c))) for c in (change("u", NEW, PAID), change("d", PAID, None)))
    assert (put[0], *put[3:]) == (topic.source.table.put.name, 7, "paid")
    assert (deletion[0], *deletion[3:]) == (topic.source.table.delete.name, 7)


@pytest.mark.parametrize("key", ["7", '{"id": 7}', '{"schema": {}, "payload": {"id": 7}}', b"\0\0\0\0\0\0\0\7"])
def test_a_tombstone_deletes_the_instance_that_its_key_names(key):
    topic = topic_for(TABLE)
    deletion, put = topic.outcome(message(None, key)), topic.outcome(message({"status": "new"}, key))
    assert (deletion[0], *deletion[3:]) == (topic.source.table.delete.name, 7)
    assert put[3:] == (7, "new")


def test_a_key_may_be_composite_or_avro(real_registry):
    topic = topic_for(TABLE, key="id: long, status2: string")
    assert topic.outcome(message(None, '{"status2": "a", "id": 7}'))[3:] == (7, "a")
    assert topic.outcome(message(None, '{"id": 7}')) == "`status2`: missing, and Order requires it"
    assert topic.outcome(message(None)) == "the tombstone has no key"
    assert topic_for(TABLE, "avro").outcome(message(None, confluent_serializer(real_registry, ROW)(NEW)))[3:] == (7,)
