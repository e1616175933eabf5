"""`init` writes an application that passes `check`, and reads the records that it was made from."""

import io
import json
import uuid
from pathlib import Path
from random import Random

import fastavro
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from rejoinder.compiler.build import compile_folder
from tests.commands import rejoinder
from tests.formats.protos import an_order, serialized
from tests.formats.random_avro import record
from tests.formats.registry import confluent_serializer
from tests.formats.test_json_schema import serialized as serialized_json
from tests.kafka.conftest import brokers  # noqa: F401

TOPOLOGIES = Path(__file__).parents[2] / "topologies"
AT = "2026-03-01T10:00:00Z"


def types_of(folder):
    """Of the source: each type's attributes as text, and where the time is."""
    compiled = compile_folder(folder)
    assert compiled.warnings == []
    [source] = compiled.program.sources.values()
    kinds = {k.name: " ".join(f"{a.name}:{a.type}" for a in k.attributes.values()) for k in source.event_types()}
    return kinds, source.time and source.time.field


def from_file(tmp_path, name, content, refused=0):
    file, folder = tmp_path / name, tmp_path / "app"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    made = rejoinder("init", folder, "--from", file)
    assert made.status == 0, made.err
    print((folder / "app.yaml").read_text(), made.out)
    ran = rejoinder("run", folder, "--source", next(iter(compile_folder(folder).program.sources)), file)
    assert (ran.err.count("dead letter:"), bool(ran.envelopes)) == (refused, True), ran.err
    assert ("cannot be read" in made.out) == bool(refused)
    return types_of(folder)


def lines(*records):
    return "".join(json.dumps(one) + "\n" for one in records)


def test_nested_and_dotted_keys_become_attributes_of_the_narrowest_types(tmp_path):
    first = {"expires": AT, "@timestamp": AT, "log": {"level": "a"}, "n": 1, "x": 1, "code": "007", "tags": "t"}
    second = {"@timestamp": AT, "log.level": "b", "N": 2, "x": 0.5, "code": 7, "tags": ["u"], "day": "2026-03-01"}
    third = second | {"odd": True, "items": [{"sku": "a", "n": 1}, {"sku": "b"}], "seen_at": 1772359200000}
    kinds, time = from_file(tmp_path, "My logs.jsonl", lines(first, second | {"odd": 0.5}, third))
    assert time == "@timestamp"
    assert kinds == {
        "MyLogs": "expires:optional<timestamp> timestamp:timestamp log_level:string n:long x:double code:string "
        "tags:list<string> day:optional<date> items:optional<list<ItemsItem>> seen_at:optional<timestamp>"
    }
    assert "`odd` is left out" in (tmp_path / "app/app.yaml").read_text()


def test_a_field_that_names_the_type_gives_one_type_for_each(tmp_path):
    records = {"type": "order placed", "ts": 1772359200, "total": 1}, {"type": "null", "ts": 1772359201, "why": "x"}
    kinds, time = from_file(tmp_path, "shop.json", json.dumps(records, indent=1))
    shared = "type:string ts:timestamp"
    assert (kinds, time) == ({"OrderPlaced": f"{shared} total:long", "Null": f"{shared} why:string"}, "ts")


def test_cloud_events_keep_their_types(tmp_path):
    event = {"specversion": "1.0", "type": "com.shop.placed", "time": AT, "id": "1", "data": {"n": 1}}
    assert from_file(tmp_path, "a.jsonl", lines(event)) == ({"ComShopPlaced": "n:long"}, None)


@pytest.mark.parametrize(
    ("content", "attributes", "time", "refused"),
    [
        (
            "Report\n\nRef;Betrag €;Gebucht;PLZ\na;1.250,50;02.01.2026 09:30;01067\nb;3;13.01.2026 10:00;\n"
            + "c;4;14.01.2026 10:00;1\nSumme;1.257,50;;\n",
            "Ref:string Betrag:double Gebucht:timestamp PLZ:optional<string>",
            "Gebucht",
            1,
        ),
        ("at,ok\n01/02/2026 1:30 PM,TRUE\n01/13/2026 2:00 AM,false\n", "at:timestamp ok:boolean", "at", 0),
        (f"{AT}\ta\t1\n{AT}\tb\t2\n", "column1:timestamp column2:string column3:long", "column1", 0),
        ('"time","v"\n"1",Mar  1 10:00:00,2\n"2",Mar  1 10:00:01,3\n', "time:timestamp v:long", "time", 0),
    ],
)
def test_a_table_as_people_save_it(tmp_path, content, attributes, time, refused):
    assert from_file(tmp_path, "t.csv", content, refused) == ({"T": attributes}, time)


def test_xml_and_avro_files(tmp_path):
    xml = f'<all><Sale at="{AT}"><shop><id>1</id></shop><tag>a</tag><tag>b</tag></Sale></all>'
    assert from_file(tmp_path, "s.xml", xml) == ({"Sale": "at:timestamp shop_id:long tag:list<string>"}, "@at")
    (other := tmp_path / "other").mkdir()
    fastavro.writer(data := io.BytesIO(), record("a.Tick", n="int", ts="long"), [{"n": 1, "ts": 1772359200000}])
    assert from_file(other, "s.avro", data.getvalue()) == ({"Tick": "n:int ts:long"}, "ts")


def test_debeziums_columns_take_the_types_of_its_schema(tmp_path):
    kinds, time = from_file(tmp_path, "o.jsonl", (TOPOLOGIES / "order-changes/orders.debezium.jsonl").read_text())
    assert (list(kinds), time) == (["OrdersCreated", "OrdersChanged", "OrdersDeleted", "OrdersRead"], "source.ts_ms")
    assert "total:optional<decimal(60,2)> status:optional<string> promised:optional<timestamp>" in kinds["OrdersRead"]


@pytest.mark.parametrize("seed", range(25))
def test_any_keys_and_values_give_an_application_that_reads_them(tmp_path, seed):
    random = Random(seed)
    keys = [
        "a",
        "A",
        "a.b",
        "b",
        "if",
        "key",
        "key:x",
        "${env:HOME}",
        "1",
        "é",
        "名",
        "x[0]",
        'q"',
        "a: #",
        "",
        "\n",
        "=a",
    ]
    scalars = [None, True, 0, 2**70, 1.5, "", "x", "12", AT, "2026-03-01", "0000-00-00", "01/02/2026"]

    def value(depth):
        kind = random.choice("ssslo"[: 5 if depth < 3 else 1])
        if kind == "l":
            return [value(depth + 1) for _ in range(random.randrange(3))]
        return random.choice(scalars) if kind == "s" else {k: value(depth + 1) for k in random.sample(keys, 3)}

    records = [{key: value(0) for key in random.sample(keys, 5)} | {"timestamp": AT} for _ in range(4)]
    assert from_file(tmp_path, "r.jsonl", lines(*records))[1] == "timestamp"


def test_what_cannot_be_done_is_said_and_nothing_is_overwritten(tmp_path):
    (file := tmp_path / "a.jsonl").write_text('{"n": 1}\n')
    assert "there is no such file" in rejoinder("init", tmp_path / "x", "--from", tmp_path / "b").err
    assert "No field was found to hold the time" in rejoinder("init", tmp_path / "x", "--from", file).out
    again = rejoinder("init", tmp_path / "x", "--from", file)
    assert (again.status, "exists already" in again.err) == (2, True)


@pytest.fixture
def from_topic(brokers, tmp_path):  # noqa: F811
    admin, topics = AdminClient({"bootstrap.servers": brokers, "log_level": 0}), []

    def make(*values, name=None):
        topics.append(topic := name or f"init-{uuid.uuid4().hex}")
        admin.create_topics([NewTopic(topic, 2)])[topic].result()
        producer, folder = Producer({"bootstrap.servers": brokers, "log_level": 0}), tmp_path / topic
        for value in values:
            producer.produce(topic, value)
        assert producer.flush(30) == 0
        made = rejoinder("init", folder, "--from-topic", topic, "--brokers", brokers)
        if made.status:
            return made.err
        ran = rejoinder("run", folder, folder / "events.jsonl")
        assert (ran.status, "cannot be read" in made.out, bool(ran.envelopes)) == (0, False, bool(values)), made.out
        kinds, time = types_of(folder)
        return list(kinds.values()), time

    yield make
    admin.delete_topics(topics)


def test_a_topic_without_a_registry(from_topic):
    found = from_topic(b'{"at": 1772359200, "n": 1}', None, b'{"at": 1772359201}')
    assert found == (["at:timestamp n:optional<long>"], "at")
    assert from_topic(json.dumps({"expires": AT}).encode()) == (["expires:timestamp"], None)
    assert "neither JSON nor XML" in from_topic(b"\0\0\0\0\1\2")
    assert "has no records" in from_topic()


def test_a_topic_with_the_registrys_schemas(from_topic, registry):
    union = confluent_serializer(registry, [record("shop.A", n="int", ts="long"), record("shop.B", ts="long")])
    assert from_topic(union({"n": 1, "ts": 1772359200000})) == (["n:int ts:long", "ts:long"], "ts")
    assert "total:" in from_topic(serialized(registry, an_order()))[0][0]
    properties = {"at": {"type": "string", "format": "date-time"}, "n": {"type": ["integer", "null"]}}
    schema = {"title": "An order", "type": "object", "properties": properties, "required": ["at"]}
    assert from_topic(serialized_json(registry, schema, {"at": AT})) == (["at:timestamp n:optional<long>"], "at")


def test_an_empty_topic_takes_the_latest_schema_of_its_subject(from_topic, registry):
    name, schema = f"init-{uuid.uuid4().hex}", record("Tick", at={"type": "long", "logicalType": "timestamp-millis"})
    SchemaRegistryClient({"url": registry.url}).register_schema(f"{name}-value", Schema(json.dumps(schema), "AVRO"))
    assert from_topic(name=name) == (["at:timestamp"], "at")
