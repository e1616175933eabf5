"""Avro without a registry: framings, evolution, logical types, and schemas in files."""

import io
import json
import struct

import fastavro
import pytest

from rejoinder.model.problems import InvalidApplication
from tests.formats.random_avro import encoded, record, single_object
from tests.formats.topics import NEW_YEAR, NEW_YEAR_MS, Topic

SOURCE = "sources: {s: {topic: s, type: E}}\n"


def logical(underlying, name, /, **more):
    return {"type": underlying, "logicalType": name, **more}


@pytest.mark.parametrize(
    ("schema", "plain", "raw", "read"),
    [
        (logical("long", "local-timestamp-millis"), "long", NEW_YEAR_MS, NEW_YEAR),
        (logical("long", "timestamp-nanos"), "long", NEW_YEAR_MS * 10**6 + 1999, "2026-01-01T00:00:00.000001Z"),
        (logical("int", "time-millis"), "int", 1500, 1.5),
        (logical("bytes", "big-decimal"), "bytes", b"\x04\x04\xd2\x04", "12.34"),
        (logical("fixed", "uuid", name="U", size=16), None, bytes(15) + b"\1", "00000000-0000-0000-0000-000000000001"),
        (logical("fixed", "duration", name="D", size=12), None, struct.pack("<III", 1, 1, 500), 31 * 86400 + 0.5),
        (logical("string", "made-up"), "string", "a", "a"),
    ],
)
def test_logical_types_that_fastavro_lacks_or_reads_in_the_hosts_zone(schema, plain, raw, read):
    assert Topic(SOURCE, record("E", v=schema)).data(encoded(plain, raw) if plain else raw) == {"v": read}


def test_defaults_are_read_as_their_logical_types():
    schema = record("E", n="int")
    schema["fields"] += [
        {"name": "price", "type": logical("bytes", "decimal", precision=6, scale=2), "default": "\u0004\u00d2"},
        {"name": "at", "type": logical("long", "timestamp-millis"), "default": NEW_YEAR_MS},
    ]
    older = single_object(record("E", n="int"), {"n": 1})
    assert Topic(SOURCE, schema).data(older) == {"n": 1, "price": "12.34", "at": NEW_YEAR}


def test_a_union_keeps_the_branch_of_records_that_look_alike():
    schema = record("E", by=[record("Card", n="int"), record("Cash", n="int")])
    assert Topic(SOURCE, schema).data(single_object(schema, {"by": ("Cash", {"n": 1})})) == {"by": {"Cash": {"n": 1}}}


def test_a_record_may_refer_to_a_later_file_and_mark_its_time_and_id():
    order = record("shop.E", ref="string", at=logical("long", "timestamp-millis"), to="Place") | {
        "time": "at",
        "id": "ref",
    }
    event = Topic(SOURCE, order, record("shop.Place", town="string")).read(b"\2a\xd0\x0f\2b")
    assert (event["id"], event["time"], event["data"]["to"]) == ("a", "1970-01-01T00:00:01Z", {"town": "b"})


def test_another_writers_schema_comes_from_a_folder_and_aliases_apply(tmp_path, monkeypatch):
    reader = {
        "type": "record",
        "name": "E",
        "aliases": ["Old"],
        "fields": [{"name": "n", "type": "long", "aliases": ["m"]}],
    }
    writer, app = record("Old", m="int", other="string"), "sources: {s: {topic: s}}"
    data = single_object(writer, {"m": 4, "other": ""})
    assert "put the writer's .avsc file in a folder named by REJOINDER_WRITER_SCHEMAS" in Topic(app, reader).read(data)
    (tmp_path / "old.avsc").write_text(json.dumps(writer))
    monkeypatch.setenv("REJOINDER_WRITER_SCHEMAS", str(tmp_path))
    event = Topic(app, reader).read(data)
    assert (event["type"], event["data"]) == ("E", {"n": 4})


def test_the_default_source_reads_avro_beside_envelopes():
    topic = Topic("events: {A: {fields: {n: int}}, B: {fields: {n: int}}}")
    records = [single_object(record("A", n="int"), {"n": 1}), {"type": "B", "data": {"n": 2}}]
    assert [(event["type"], event["data"]["n"]) for event in map(topic.read, records)] == [("A", 1), ("B", 2)]


def test_a_header_may_name_the_type_of_a_bare_record():
    topic = Topic("sources: {s: {topic: s, type_from: 'header:t'}}", record("A", n="int"), record("B", s="string"))
    assert [topic.data(b"\0", headers={"t": name}) for name in "AB"] == [{"n": 0}, {"s": ""}]


@pytest.mark.parametrize(
    ("schema", "data", "cause"),
    [
        ("string", b"\x0aab", "the data ends too soon"),
        ("string", b"\x02ab", "1 bytes are left over"),
        ("string", b"\x02\xff", "`v`: expected text in UTF-8"),
        ("string", b"\0\0\0\0\1\2a", "seems to be in Confluent's framing, but REJOINDER_SCHEMA_REGISTRY is not set"),
        ("string", b'{"v": "a"}', "seems to be JSON, but the source's `format` is avro"),
        ({"type": "array", "items": "null"}, b"\xfe" * 8 + b"\x7f\0", "more than 64 items that take no bytes"),
        ({"type": "array", "items": "int"}, b"\xfe" * 8 + b"\x7f\0", "the data ends too soon"),
        (["null", "E"], b"\2" * 5000 + b"\0", "nested more than 64 deep"),
        (["null", "int"], b"\4", "chooses number 2 in a union that has no such part"),
        (logical("long", "timestamp-millis"), b"\xfe" * 8 + b"\x7f", "outside the range of timestamp-millis"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_records(schema, data, cause):
    assert cause in Topic(SOURCE, record("E", v=schema)).data(data)


@pytest.mark.parametrize(
    ("schemas", "error"),
    [
        ([record("E", v="strng")], "there is no Avro type `strng`(?s:.*)did you mean `string`"),
        ([record("E", v="int"), record("E", v="long")], "`E` is defined twice, differently"),
        ([record("E", v=logical("bytes", "decimal"))], "a decimal needs a `precision`"),
        ([record("E", v=logical("fixed", "decimal", name="F", precision=2))], "this fixed needs `size`"),
        ([record("E\ud800", v="int")], "half of a surrogate pair"),
        ([{"type": "record", "name": "E", "fields": [{"name": "v", "type": "int", "default": "a"}]}], "default of `v`"),
    ],
)
def test_bad_schemas(schemas, error):
    with pytest.raises(InvalidApplication, match=error):
        Topic(SOURCE, *schemas)


def container(records, codec="null"):
    stream = io.BytesIO()
    fastavro.writer(stream, record("Other", at="long", n="long"), records, codec, sync_interval=1)
    return stream.getvalue()


IN_FILE = "events: {E: {fields: {n: int}}}\nsources: {s: {topic: s, format: json, type: E, time: {field: at, unit: s}}}"


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_containers(tmp_path, codec):
    data = container([{"at": 2, "n": 2}, {"at": 0, "n": 2**40}, {"at": -1, "n": 1}], codec)
    events, problems = Topic(IN_FILE).read_file(tmp_path / "a", data)
    assert ([event["data"]["n"] for event in events], problems) == ([1, 2], ["2: `n`: the number overflows int"])


def test_a_container_that_is_cut_short_gives_what_it_has(tmp_path):
    events, problems = Topic(IN_FILE).read_file(tmp_path / "a", container([{"at": n, "n": n} for n in range(3)])[:-18])
    assert len(events) == 2
    assert problems[0].startswith("3: cannot read the rest of the file: the Avro container is damaged or cut short")
