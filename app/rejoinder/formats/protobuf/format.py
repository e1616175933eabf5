"""Protobuf as a format. Its library is slow to import, so each method imports what it needs."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rejoinder.formats.fields import Field
from rejoinder.formats.files.blocks import Block, FileInput
from rejoinder.formats.files.opening import OpenFile
from rejoinder.formats.format import Content, Encoder, Format, KeyReader, Reader
from rejoinder.formats.framing import RegisteredSchemas, schema_header
from rejoinder.formats.json.format import JSON
from rejoinder.formats.json_schema import Json
from rejoinder.formats.protobuf import wire
from rejoinder.formats.registry import PROTOBUF as SCHEMA_TYPE
from rejoinder.formats.registry import Entry
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.settings import Setting
from rejoinder.model.types import EventType

if TYPE_CHECKING:
    from rejoinder.formats.protobuf.writers import WriterFile

_SUFFIXES = {".pb", ".binpb", ".protobuf"}
# The tags of the first fields are control characters. This finds a file whose first message is damaged, too.
_NOT_TEXT = re.compile(rb"(?!\xff\xfe|\xfe\xff|\0\0\xfe\xff).{0,200}[\x08\x10\x12\x18]", re.DOTALL)


class ProtobufFormat(Format):
    name = "protobuf"
    title = "Protobuf"
    content_type = "application/x-protobuf"
    uses = ("source", "sink")
    may_round = True
    reads_back_all = True

    def reader(self, source: Source, application: Application) -> Reader:
        from rejoinder.formats.protobuf.records import ProtobufReader

        return ProtobufReader(source)

    def key_reader(self, source: Source, application: Application) -> KeyReader:
        schemas = RegisteredSchemas(SCHEMA_TYPE, _writer_file, source.topic, "key")

        def read_key(data: bytes, headers: Mapping[str, bytes]) -> Field | None:
            if not (framed := schemas.framed(data, schema_header(headers, "key"))):
                return None
            file, start = framed
            return file.read_key(data, start, headers)

        return read_key

    def posted_as(self, content_type: str) -> Format:
        is_binary = content_type.startswith((self.content_type, "application/protobuf", "application/octet-stream"))
        return self if is_binary else JSON

    def claims(self, file: FileInput, head: bytes) -> bool:
        """Such a file has no mark, so two signs are needed: its source's format, its name, or how it begins."""
        signs = (file.source.format == self.name) + bool(_SUFFIXES.intersection(Path(file.path.lower()).suffixes))
        return signs == 2 or (signs == 1 and (bool(_NOT_TEXT.match(head)) or wire.begins_delimited(head)))

    def read_file(self, file: FileInput, opened: OpenFile) -> Iterator[Block]:
        from rejoinder.formats.protobuf import files

        return file.collect(files.read(file, opened))

    def encoder(self, topic: Setting, kinds: list[EventType], application: Application) -> Encoder:
        from rejoinder.formats.protobuf import writing

        return writing.encoder(topic, kinds, application)

    def registry_entry(self, kind: EventType, application: Application) -> Entry:
        from rejoinder.formats.protobuf import export

        return export.registry_entry(kind)

    def fault_of_change(self, old: EventType, new: EventType) -> str | None:
        from rejoinder.formats.protobuf import export

        return export.moved_field(old, new)

    def describe(self, content: Content) -> list[Json]:
        text = self.registry_entry(content.kind, content.application).text
        version = 3 if "proto3" in text else 2
        payload = {"schemaFormat": f"application/vnd.google.protobuf;version={version}", "schema": text}
        return [{"contentType": self.content_type, "title": content.kind.full_name, "payload": payload}]


def _writer_file(entry: Entry) -> "WriterFile":
    from rejoinder.formats.protobuf.writers import WriterFile

    return WriterFile(entry)


PROTOBUF = ProtobufFormat()
