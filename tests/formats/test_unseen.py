"""An optional attribute that is in no record, while a field with a near name is."""

import io
import json

import fastavro
import pytest

from tests.commands import rejoinder
from tests.formats.protos import built, serialized
from tests.formats.random_avro import record
from tests.formats.topics import NEW_YEAR, Topic, message

APP = """
events: {Read: {fields: {n: int, celsius: optional<double>}}, Hot: {fields: {n: int}}}
sources: {s: {topic: s, format: json, type: Read, time: at}}
rules: {hot: {event: Read, when: celsius > 30, then: [{emit: Hot}]}}
"""
MISSPELT = {"n": 1, "celcius": 45.5, "at": NEW_YEAR}


def container():
    stream = io.BytesIO()
    fastavro.writer(stream, record("Read", n="int", celcius="double", at="string"), [MISSPELT])
    return stream.getvalue()


FILES = {
    "lines": json.dumps(MISSPELT).encode(),
    "array": json.dumps([MISSPELT], indent=1).encode(),
    "change": json.dumps({"op": "c", "source": {}, "after": MISSPELT}).encode(),
    "csv": f"n,celcius,at\n1,45.5,{NEW_YEAR}\n".encode(),
    "xml": f'<r><e n="1" at="{NEW_YEAR}"><celcius>45.5</celcius></e></r>'.encode(),
    "avro": container(),
}


@pytest.mark.parametrize("form", FILES)
def test_run_reports_it(form, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/app.yaml").write_text(APP)
    (tmp_path / "input").write_bytes(FILES[form])
    done = rejoinder("run", tmp_path / "app", tmp_path / "input", "--source", "s")
    assert done.status == 0
    assert "note: source s: `celsius` was in no record, but `celcius` was" in done.err
    assert "`fields: {celsius: celcius}`" in done.err


def misses(topic, *records):
    topic.decoder.decode(0, list(map(message, records)))
    return [miss.field for miss in topic.decoder.unseen.near_misses()]


def test_a_protobuf_message_with_a_near_name(registry):
    topic = Topic(
        "events: {Refund: {fields: {cents: long, orderReff: optional<string>}}}\n"
        "sources: {s: {topic: s, format: protobuf, type: Refund}}"
    )
    assert misses(topic, serialized(registry, built("shop.Refund", {"order_ref": "a1", "cents": 5}), [])) == [
        "order_ref"
    ]


def test_any_record_that_has_the_attribute_ends_the_watch():
    topic = Topic(APP)
    assert misses(topic, *[MISSPELT] * 1000) == ["celcius"]
    assert misses(topic, MISSPELT, MISSPELT | {"celsius": 1}, MISSPELT) == []
    assert not topic.decoder.unseen.is_watching


def test_a_field_that_comes_late_is_found():
    topic = Topic(APP)
    assert misses(topic, *[{"n": 1, "at": NEW_YEAR}] * 1000) == []
    assert misses(topic, *[MISSPELT] * 4000) == ["celcius"]


def test_naming_the_attribute_in_fields_says_that_it_is_right():
    assert misses(Topic(APP.replace("time: at", "time: at, fields: {celsius: celsius}")), MISSPELT) == []


@pytest.mark.parametrize(
    ("attribute", "fields", "near"),
    [
        ("userId", {"user_id": 1}, ["user_id"]),
        ("userId", {"user": {"id": 1}}, ["user.id"]),
        ("level", {"log": {"level": 1}}, ["log.level"]),
        ("duration", {"duration_ms": 1}, ["duration_ms"]),
        ("temperature", {"temp": 1}, ["temp"]),
        ("amount", {"amuont": 1}, ["amuont"]),
        ("amount", {"count": 1}, []),
        ("minTemperature", {"maxTemperature": 1}, []),
        ("address2", {"address1": 1}, []),
        ("name", {"host": {"name": 1}}, []),
        ("note", {"note": None, "notes": 1}, []),
    ],
)
def test_which_names_are_near(attribute, fields, near):
    assert misses(Topic(APP.replace("celsius", attribute)), {"n": 1, "at": NEW_YEAR} | fields) == near
