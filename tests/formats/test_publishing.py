"""Events to the records of a source or a sink."""

import pytest

from rejoinder.formats import publishing, responses
from rejoinder.formats.messages import ENVELOPE_HEADER, PlainMessage
from rejoinder.model.values import BadValue
from tests.formats.topics import NEW_YEAR, NEW_YEAR_MS, Topic

EVENTS = "events: {Order: {fields: {ref: string, count: int, note: optional<string>}}}\n"
EVENT = ("Order", NEW_YEAR_MS * 1000 + 123_456, "e1", "a", 3, None)


@pytest.mark.parametrize(
    ("settings", "is_its_own_form"),
    [
        ("format: json", True),
        ("format: avro", True),
        ("format: xml", True),
        ("format: json, type_from: a.kind, types: {placed: Order}, time: {field: a.at, unit: ms}", True),
        ("format: json, type: Order, time: {field: at, format: '%d.%m.%Y', zone: Asia/Tokyo}", True),
        ("format: json, type_from: 'header:t', fields: {ref: key, count: 'header:n'}", True),
        ("""format: xml, type: Order, time: '@at', fields: {ref: "p[@key='Id']", count: a/@n}""", True),
        ("format: xml, type: Order, fields: {count: 'count(line)'}", False),
        ("format: avro, type: Order, time: sent", True),
    ],
)
def test_a_source_reads_back_what_is_published_to_it(settings, is_its_own_form):
    topic = Topic(EVENTS + f"sources: {{s: {{topic: s, {settings}}}}}")
    key, value, headers = publishing.writer(topic.source, topic.application)(EVENT)
    assert topic.outcome(PlainMessage(value, key, headers)) == EVENT
    assert (ENVELOPE_HEADER not in dict(headers)) == is_its_own_form


def sink_of(form):
    topic = Topic(EVENTS + f"sinks: {{out: {{types: [Order], topic: out, format: {form}}}}}")
    sink = topic.compiled.program.sinks["out"]
    return responses.encoder(sink, topic.application), responses.headers(sink, topic.application)


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("envelope", f'{{"type":"Order","time":"{NEW_YEAR}","id":"e1","data":{{"ref":"<a>","count":3,"note":null}}}}'),
        ("json", '{"ref":"<a>","count":3,"note":null}'),
        ("xml", f'<Order time="{NEW_YEAR}" id="e1"><ref>&lt;a&gt;</ref><count>3</count></Order>'),
    ],
)
def test_what_a_sink_writes(form, value):
    encode, headers = sink_of(form)
    event = ("Order", NEW_YEAR_MS * 1000, "e1", "<a>", 3, None)
    assert encode(event).decode() == value
    context = [dict(headers(event) or ()).get(f"ce_{name}") for name in ("type", "time", "id")]
    assert context == ([None] * 3 if form == "envelope" else [b"Order", NEW_YEAR.encode(), b"e1"])


@pytest.mark.parametrize(
    ("form", "attributes", "cause"),
    [("xml", ("\0", 3, None), "`ref`: XML cannot hold"), ("avro", ("a", 2**31, None), "`count`: the value overflows")],
)
def test_a_value_that_the_format_cannot_hold_is_named(form, attributes, cause):
    with pytest.raises(BadValue, match=cause):
        sink_of(form)[0]((*EVENT[:3], *attributes))
