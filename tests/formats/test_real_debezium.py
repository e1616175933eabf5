"""What Debezium really writes. PostgreSQL at the defaults runs now; `make debezium` records the rest."""

import base64
import json
import os
from pathlib import Path
from random import Random

import pytest

from rejoinder.formats.avro.export import fingerprint
from tests.commands import rejoinder
from tests.formats.mutations import spoil_bytes
from tests.formats.real_debezium import postgres_changes, recorded
from tests.formats.topics import SKIPPED, Topic, message

COPIES = 3 * int(os.environ.get("PROPERTY_SEEDS", "15"))
UID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
FIRST, LAST = "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"
KINDS = {  # each column's type here, and its value in the first row
    "small": ("int", -7),
    "whole": ("long", 2147483647),
    "flag": ("boolean", True),
    "single": ("float", 0.1),
    "twice": ("double", 0.1),
    "price": ("decimal(14,4)", "1500.2500"),
    "loose": ("decimal(38,9)", "-12345678901234567890.123456789"),
    "cash": ("decimal(12,2)", "12.34"),
    "word": ("string", "Grüße"),
    "padded": ("string", "ab  "),
    "prose": ("string", "some text"),
    "blob": ("bytes", "AP8Q"),
    "born": ("date", "1969-01-01"),
    "clock3": ("duration", 36672.345),
    "clock": ("duration", 86399.999999),
    "zoned_clock": ("duration", 29472.5),
    "at3": ("timestamp", "1970-02-01T00:00:00Z"),
    "at6": ("timestamp", "1975-01-01T01:02:03.456789Z"),
    "zoned": ("timestamp", "2026-03-01T09:00:00.123456Z"),
    "span": ("duration", 3600),
    "doc": ("Doc", {"a": [1, 2], "b": "x"}),
    "doc_text": ("string", '{"a": [3], "b": "y"}'),
    "markup": ("string", "<a>b</a>"),
    "uid": ("string", UID),
    "feeling": ("string", "ok"),
    "address": ("string", "10.0.0.1"),
    "bit1": ("boolean", True),
    "bits": ("string", "1000000011"),
    "varbits": ("long", 5),
    "pairs": ("map<string, string>", {"k": "v"}),
    "spot": ("Spot", {"x": 1.5, "y": 2.0}),
    "during": ("string", "[1,5)"),
    "wholes": ("list<optional<int>>", [1, None, 3]),
    "words": ("list<string>", ["a", "b"]),
    "prices": ("list<decimal(12,2)>", ["1.50", "-2.00"]),
    "looses": ("list<decimal(9,3)>", ["0.001", "100.000"]),
    "days": ("list<date>", ["1900-01-01", "2026-03-01"]),
    "ats": ("list<timestamp>", ["1960-01-01T00:00:00.500Z"]),
    "zoneds": ("list<timestamp>", ["2026-03-01T09:00:00Z"]),
    "docs": ("list<Doc>", [{"a": [], "b": "z"}]),
    "uids": ("list<string>", [UID]),
    "clocks": ("list<duration>", [3600]),
}
ROW = {name: value for name, (_, value) in KINDS.items()}
EDGES = [
    {"born": "0001-01-01", "at3": FIRST, "at6": "1500-06-01T12:00:00Z", "zoned": FIRST, "span": -36543293.211}
    | {"clock": 86400, "price": "-0.0100"},
    {"born": "9999-12-31", "at3": "9999-12-31T23:59:59.999Z", "at6": LAST, "zoned": LAST, "span": 0}
    | {"clock": 0, "price": "0.0000"},
    {"born": "9999-12-31", "at3": LAST, "at6": LAST, "zoned": LAST},
    {"born": "0001-01-01", "at3": FIRST, "at6": FIRST, "zoned": FIRST},
]
LARGE = {"status": "string", "prose": "string", "blob": "bytes", "doc": "Doc", "pairs": "map<string, string>"}
LARGE |= {"words": "list<string>", "wholes": "list<int>", "longs": "list<long>", "uids": "list<string>"}
LARGE |= {"blobs": "list<bytes>", "docs": "list<string>", "days": "list<date>"}
DOCUMENT = {
    "_id": ("string", "596e275826f08b2730779e1f"),
    "status": ("string", "new"),
    "count": ("int", 3),
    "big": ("long", 9007199254740993),
    "weight": ("double", 0.1),
    "odd": ("double", None),
    "far": ("double", None),
    "price": ("decimal(12,2)", "1500.25"),
    "gift": ("boolean", True),
    "placed": ("timestamp", "2026-03-01T10:00:00.123Z"),
    "born": ("date", "1969-01-01"),
    "blob": ("bytes", "AP8Q"),
    "uid": ("string", UID),
    "stamp": ("timestamp", "2026-03-01T00:00:00Z"),
    "pattern": ("string", "^a"),
    "lines": ("list<Line>", [{"sku": "a", "at": "1975-01-01T00:00:00Z"}]),
}
PARTS = """
  Doc: {fields: {a: list<int>, b: string}}
  Spot: {fields: {x: double, y: double}}
  Line: {fields: {sku: string, at: timestamp}}
"""
with_schemas = pytest.mark.parametrize("form", ["wrapped", "avro"])
in_all_forms = pytest.mark.parametrize("form", ["wrapped", "plain", "avro"])


@pytest.fixture(scope="module")
def postgres():
    return postgres_changes()


@pytest.fixture
def read(form, tmp_path, monkeypatch):
    """Gives the source and what it makes of a topic's records, as one of the converters writes them."""
    monkeypatch.setenv("REJOINDER_WRITER_SCHEMAS", str(tmp_path))

    def converted(forms):
        if not forms or form != "avro":
            return forms and forms[form]
        mark = fingerprint(json.loads(forms["avsc"]))
        (tmp_path / f"{mark.hex()}.avsc").write_text(forms["avsc"])
        return b"\xc3\x01" + mark + base64.b64decode(forms["avro"])

    def read_topic(records, name, columns, settings="type: Row", key="id: long", spoil=lambda data: data):
        chosen = [record for record in records if record["topic"].endswith("." + name)]
        messages = [message(converted(record.get("value")), converted(record.get("key"))) for record in chosen]
        messages = [message(*(part and spoil(part) for part in (each.value(), each.key()))) for each in messages]
        fields = json.dumps({column: f"optional<{kind}>" for column, kind in columns.items()})
        entity = f"entities: {{E: {{key: {{{key}}}, attributes: {fields}}}}}"
        row = f"  Row: {{fields: {fields}}}" if "Row" in settings else entity
        source = f"topic: s, format: {'avro' if form == 'avro' else 'json'}, time: {{field: source.ts_ms, unit: ms}}"
        topic = Topic(f"events:{PARTS}{row}\nsources: {{s: {{{source}, {settings}}}}}")
        outcomes = list(map(topic.outcome, messages))
        if topic.source.table:
            return [found if isinstance(found, str) else (found[0], *found[3:]) for found in outcomes]
        return [found if isinstance(found, str) else without_nulls(topic.envelope(found)["data"]) for found in outcomes]

    return read_topic


def without_nulls(data):
    return {name: value for name, value in data.items() if value is not None}


def types_of(columns):
    return {name: kind for name, (kind, _) in columns.items()}


@with_schemas
def test_changes_to_a_table_with_every_common_column_type_arrive_with_their_right_values(postgres, read):
    assert read(postgres, "kinds", types_of(KINDS)) == [ROW, {}, SKIPPED, ROW, {}, *EDGES]


@with_schemas
def test_the_connectors_other_modes_give_the_same_values(read):
    as_text = read(recorded()["text"], "kinds", types_of(KINDS))
    assert (as_text[0], as_text[5], as_text[6]) == (ROW, EDGES[0] | {"clock": 0}, EDGES[1])  # it writes 24:00 as 00:00
    in_milliseconds = read(recorded()["connect"], "kinds", types_of(KINDS))
    assert in_milliseconds[0] == ROW | {"clock": 86399.999, "at6": "1975-01-01T01:02:03.456Z"}
    assert in_milliseconds[-2:] == EDGES[-2:]
    assert read(recorded()["text"], "kinds", types_of({name: KINDS[name] for name in EDGES[-1]}))[-2:] == EDGES[-2:]


@pytest.mark.parametrize("form", ["plain"])
def test_without_a_schema_a_value_is_right_or_refused_with_its_remedy(postgres, read):
    refused = {}
    for name, (kind, value) in KINDS.items():
        if name not in ("bits", "varbits") and (found := read(postgres, "kinds", {name: kind})[0]) != {name: value}:
            refused[name] = found
    assert all("set the converter's `schemas.enable` to true" in cause for cause in refused.values()), refused
    assert [name for name in refused if "decimal.handling.mode" in refused[name]] == ["price", "cash", "prices"]
    needs_unit = ["clock3", "clock", "at3", "at6", "span", "ats", "clocks"]
    assert [name for name in refused if "`unit`" in refused[name]] == needs_unit


@with_schemas
def test_a_column_may_be_read_as_text_as_a_number_or_by_a_path(postgres, read):
    columns = dict.fromkeys(("price", "born", "clock3", "at6", "span"), "string") | {"at3": "long", "second": "int"}
    assert read(postgres, "kinds", columns | {"zoned": "date"}, "type: Row, fields: {second: 'doc.a[1]'}")[0] == {
        "price": "1500.25",
        "born": "1969-01-01",
        "clock3": "10:11:12.345",
        "at6": "1975-01-01T01:02:03.456789Z",
        "span": "1h",
        "at3": 2678400000,
        "second": 2,
        "zoned": "2026-03-01",
    }


@in_all_forms
def test_an_unchanged_large_value_is_never_taken_for_the_value(postgres, read):
    created, changed = read(postgres, "large", LARGE)
    assert (list(created), changed) == (list(LARGE), {"status": "paid"})
    assert read(postgres, "large_in_full", LARGE) == [created, created | changed]
    assert read(postgres, "large", LARGE, "table: E")[1][-1] == list(LARGE)[1:]


@with_schemas
def test_a_table_follows_keys_of_any_type_and_truncations(postgres, read):
    found = read(postgres, "days", {"note": "string"}, "table: E", "day: date, price: 'decimal(6,2)'")
    assert [tuple(map(str, outcome)) for outcome in found] == [
        ("E$put", "20513", "1.50", "first"),
        ("E$put", "20514", "2.50", "second"),
        ("E$delete", "20513", "1.50"),
        ("E$delete", "20513", "1.50"),
        ("E$delete", "None", "None"),
        ("E$put", "20515", "3.50", "third"),
    ]


@with_schemas
def test_truncations_and_messages_are_events_only_where_they_are_asked_for(postgres, read):
    assert read(postgres, "days", {"note": "string"})[4] == SKIPPED
    assert read(postgres, "message", {"note": "string"}) == read(postgres, "message", {}, "table: E") == [SKIPPED]
    truncated = "type_from: op, types: {t: Row}, fields: {name: source.table}"
    assert read(postgres, "days", {"name": "string"}, truncated)[4] == {"name": "days"}
    for settings in ("type: Row", "type_from: op, types: {m: Row}"):
        found = read(postgres, "message", {"prefix": "string", "content": "string"}, settings)
        assert found == [{"prefix": "audit", "content": "hello"}]


@in_all_forms
def test_a_mongodb_document_is_the_row(read):
    document = without_nulls({name: value for name, (_, value) in DOCUMENT.items()})
    assert read(recorded()["mongodb"], "orders", types_of(DOCUMENT) | {"_id": "string"})[:3] == [
        document,
        document | {"status": "paid"},
        {"_id": "A-1", "status": "new"},
    ]
    by_path = read(recorded()["mongodb"], "orders", {"at": "timestamp"}, "type: Row, fields: {at: 'after.lines[0].at'}")
    assert by_path[0] == {"at": "1975-01-01T00:00:00Z"}
    deletions = read(recorded()["mongodb"], "orders", {"_id": "string"}, "type_from: op, types: {d: Row}")
    assert {found["_id"] for found in deletions if found != SKIPPED} == {document["_id"], "A-1", "7", "8"}


@in_all_forms
@pytest.mark.parametrize("name", ["id", "_id"])
def test_a_table_of_documents_deletes_what_it_has_put(read, name):
    found = read(recorded()["mongodb"], "orders", {"status": "string"}, "table: E", f"{name}: string")
    identities = [DOCUMENT["_id"][1], "A-1", "7", "8"]
    assert [outcome[1] for outcome in found if outcome[0] == "E$put"] == [identities[0], *identities]
    assert sorted(outcome[1] for outcome in found if outcome[0] == "E$delete") == sorted(identities * 2)


@in_all_forms
def test_spoilt_values_and_keys_give_only_events_and_dead_letters(read):
    random = Random(1)

    def spoil(data):
        return spoil_bytes(random, data) if random.random() < 0.6 else data

    scalars = {name: kind for name, kind in types_of(KINDS).items() if name not in ("doc", "spot", "pairs")}
    readable = {"word": "string", "born": "date", "zoned": "timestamp", "loose": "decimal(38,9)"}
    rows, documents = recorded()["connect"][:4] * COPIES, recorded()["mongodb"] * COPIES
    found = [outcome for columns in (scalars, readable) for outcome in read(rows, "kinds", columns, spoil=spoil)]
    found += read(documents, "orders", {"status": "string", "placed": "timestamp"}, "table: E", "id: string", spoil)
    refused = sum(isinstance(outcome, str) for outcome in found)
    assert 100 < refused < len(found) - 100


def test_the_example_responds_to_its_sample_of_changes():
    app = Path(__file__).parents[2] / "topologies" / "order-changes"
    done = rejoinder("run", app, *(f"{name}={app / name}.debezium.jsonl" for name in ("orders", "customers")))
    assert [(envelope["type"], envelope["data"]) for envelope in done.envelopes] == [
        ("OverCredit", {"id": 2, "excess": "200.50"}),
        ("ShippedLate", {"id": 1, "delay": 5400}),
    ]
