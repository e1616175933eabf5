"""Avro as a format."""

import os
from collections.abc import Iterator, Mapping

from rejoinder.formats.avro import connect, files, samples, writing
from rejoinder.formats.avro.encoding import read_raw
from rejoinder.formats.avro.export import registry_entry, schema_of
from rejoinder.formats.avro.records import AvroReader
from rejoinder.formats.avro.writers import FOLDER_VARIABLE, Writers
from rejoinder.formats.fields import Field
from rejoinder.formats.files.blocks import Block, FileInput
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.format import Content, Format, KeyReader
from rejoinder.formats.framing import schema_header
from rejoinder.formats.json.format import JSON
from rejoinder.formats.json_schema import Json
from rejoinder.formats.mapping import Record
from rejoinder.formats.samples import Sample
from rejoinder.model.application import Application
from rejoinder.model.channels import Source

_SCHEMA_FORMAT = "application/vnd.apache.avro+json;version=1.9.0"  # the one version that AsyncAPI's tools must know


class AvroFormat(Format):
    name = "avro"
    title = "Avro"
    content_type = "application/avro"
    uses = ("source", "sink")
    may_round = True
    magic = b"Obj\1"
    encoder = staticmethod(writing.encoder)
    registry_entry = staticmethod(registry_entry)

    @property
    def reads_back_all(self) -> bool:  # type: ignore[override]
        """A writer's schema may have the fingerprint of one of ours, and other logical types."""
        return not os.environ.get(FOLDER_VARIABLE)

    def reader(self, source: Source, application: Application) -> AvroReader:
        return AvroReader(source, Writers(application, source.topic))

    def key_reader(self, source: Source, application: Application) -> KeyReader:
        writers = Writers(application, source.topic, "key")

        def read_key(data: bytes, headers: Mapping[str, bytes]) -> Field | None:
            if not (framed := writers.framed(data, schema_header(headers, "key"))):
                return None
            schema, start = framed
            return connect.key(schema, read_raw(schema, data, start))

        return read_key

    def posted_as(self, content_type: str) -> Format:
        is_binary = content_type.startswith((self.content_type, "avro/binary", "application/octet-stream"))
        return self if is_binary else JSON

    def read_file(self, file: FileInput, opened: OpenFile) -> Iterator[Block]:
        return file.collect(files.read(file, opened))

    def sample(self, record: Record, data: bytes) -> Sample | None:
        return samples.sample_in_file(record.body)

    def describe(self, content: Content) -> list[Json]:
        schema = schema_of(content.kind, content.application.schemas)
        if content.kind.internal:
            schema = {"type": "record", "name": content.name, "fields": schema["fields"]}
        return [{"contentType": self.content_type, "payload": {"schemaFormat": _SCHEMA_FORMAT, "schema": schema}}]


AVRO = AvroFormat()
