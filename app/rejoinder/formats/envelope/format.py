"""Envelopes as a sink's format, and the format of the source that an application has if it declares none."""

from collections.abc import Mapping, Sequence

from rejoinder.formats.avro.format import AVRO
from rejoinder.formats.avro.writers import frame_length
from rejoinder.formats.envelope.writing import envelope
from rejoinder.formats.fast import FastReader
from rejoinder.formats.format import Content, Format, Reader
from rejoinder.formats.framing import schema_header
from rejoinder.formats.json.format import JSON, JsonFormat
from rejoinder.formats.json_schema import Json, envelope_of
from rejoinder.formats.mapping import Record
from rejoinder.formats.messages import Message
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.types import Event


class EnvelopeFormat(Format):
    name = title = "envelope"
    content_type = JsonFormat.content_type
    uses = ("sink", "webhook")
    writes_envelopes = True

    def write(self, application: Application, event: Event) -> bytes:
        return envelope(application, event)

    def describe(self, content: Content) -> list[Json]:
        payload = envelope_of([content.name], content.body(), "time", "id")
        return [{"contentType": self.content_type, "payload": payload}]


class EnvelopesOrAvro(EnvelopeFormat):
    name = title = "envelopes or avro"
    uses = ()  # type: ignore[assignment]
    reads_back_all = True
    takes_envelopes = True
    registry_entry = staticmethod(AVRO.registry_entry)

    def reader(self, source: Source, application: Application) -> Reader:
        return _EitherReader(JSON.reader(source, application), AVRO.reader(source, application))

    def describe(self, content: Content) -> list[Json]:
        return [*JSON.describe(content), *({"name": f"{content.name}.avro"} | avro for avro in AVRO.describe(content))]


class _EitherReader(Reader):
    def __init__(self, json: Reader, avro: Reader) -> None:
        self._json = json
        self._avro = avro

    def _choose(self, data: bytes, headers: Mapping[str, bytes]) -> Reader:
        return self._avro if data[:1] in (b"\0", b"\1", b"\xc3") or schema_header(headers) is not None else self._json

    def fill(self, record: Record, data: bytes) -> None:
        self._choose(data, record.headers).fill(record, data)

    def fast_reader(self, data: bytes, headers: Mapping[str, bytes]) -> FastReader:
        return self._choose(data, headers).fast_reader(data, headers)

    def read_batch(
        self, messages: Sequence[Message], values: list[bytes], prefix: str, offsets: list[int]
    ) -> Sequence[Event | None]:
        reader = self._avro if frame_length(values[0] or b"") else self._json
        return reader.read_batch(messages, values, prefix, offsets)


ENVELOPE = EnvelopeFormat()
ENVELOPES_OR_AVRO = EnvelopesOrAvro()
