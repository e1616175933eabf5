"""Random schemas and data, with fastavro as the oracle. `PROPERTY_SEEDS=5000` runs more."""

import io
import os
from random import Random

import fastavro
import pytest

from rejoinder.formats import publishing, responses
from rejoinder.formats.avro.encoding import parse
from rejoinder.formats.avro.export import fingerprint, schema_of
from rejoinder.formats.avro.records import fast_reader, fill
from rejoinder.formats.envelope.writing import envelope
from rejoinder.formats.mapping import Record, make_event
from rejoinder.formats.messages import PlainMessage
from rejoinder.model.types import Type
from tests.formats.random_avro import Maker, as_fastavro, encoded, without_lone_names
from tests.formats.topics import NEW_YEAR_MS, Topic, message

each_seed = pytest.mark.parametrize("seed", range(*map(int, os.environ.get("PROPERTY_SEEDS", "40").split(":"))))
SOURCE = "sources: {s: {topic: s, type: N0}}\n"
SINKS = "sinks:\n" + "".join(
    f"  {form}: {{types: [N0], topic: {form}, format: {form}}}\n" for form in ("avro", "json", "envelope", "xml")
)


def oracle(data, writer, reader):
    named = {}
    parsed = fastavro.parse_schema(reader, named)
    value = fastavro.schemaless_reader(io.BytesIO(data), writer, parsed, return_record_name=True)
    return without_lone_names(reader, value, named)


def attributes(topic, event):
    kind = topic.source.type
    return as_fastavro(Type("record", record=kind), dict(zip(kind.attributes, event[3:], strict=True)))


@each_seed
@pytest.mark.parametrize("evolves", [False, True])
def test_both_readers_give_what_fastavro_gives(seed, evolves):
    maker = Maker(Random(seed))
    writer = maker.record()
    reader = maker.evolved(writer) if evolves else writer
    topic, schema = Topic(SOURCE, reader), parse(writer)
    native = fast_reader(topic.source, schema)
    for _ in range(10):
        data = encoded(writer, maker.datum(writer))
        event = native(data, 5, "s-", 1)
        assert attributes(topic, event) == oracle(data, writer, reader)
        general = make_event(topic.source, fill(topic.source, schema, Record("s-1", timestamp=5), data))
        assert repr(general) == repr(event)


@each_seed
def test_every_sink_format_carries_every_value(seed):
    maker = Maker(Random(seed))
    writer = maker.record()
    topic = Topic(SOURCE + SINKS, writer)
    application = topic.application
    exported = schema_of(topic.source.type, application.schemas)
    canonical = fastavro.schema.to_parsing_canonical_form(writer)
    assert fingerprint(exported).hex() == fastavro.schema.fingerprint(canonical, "CRC-64-AVRO")
    sinks = [
        (sink, *(make(sink, application) for make in (responses.encoder, responses.headers, responses.reader)))
        for sink in topic.compiled.program.sinks.values()
    ]
    for _ in range(5):
        data = b"\xc3\x01" + fingerprint(writer) + encoded(writer, maker.datum(writer))
        event = topic.outcome(message(data))
        assert publishing.writer(topic.source, application)(event).value == data
        for sink, encode, headers, read in sinks:
            record = PlainMessage(encode(event), None, headers(event), milliseconds=NEW_YEAR_MS)
            assert read(record) == envelope(application, event), (sink.name, record)
            assert sink.format != "avro" or record.data == data
