"""JSON in the Schema Registry's framing, as a format."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from rejoinder.formats import json_values, registry
from rejoinder.formats.fast import FastReader, refuse
from rejoinder.formats.fields import JsonField
from rejoinder.formats.format import Content, Encoder, Format, Publisher, Reader
from rejoinder.formats.framing import Prefixes, RegisteredSchemas, prefix_length, schema_header
from rejoinder.formats.json.format import JSON
from rejoinder.formats.json_schema import Json, JsonSchemas
from rejoinder.formats.mapping import NOTHING, Record, reads_envelopes
from rejoinder.formats.messages import Message
from rejoinder.formats.naming import name_type, type_of_bare
from rejoinder.formats.registered_json.titles import Titles
from rejoinder.formats.registry import Entry
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.settings import Setting
from rejoinder.model.types import TYPE, Event, EventType
from rejoinder.model.values import BadValue

_DRAFT = "http://json-schema.org/draft-07/schema#"


class JsonSchemaFormat(Format):
    name = "json-schema"
    title = "JSON with a schema"
    content_type = JSON.content_type
    uses = ("source", "sink")
    reads_back_all = True

    def reader(self, source: Source, application: Application) -> Reader:
        plain = JSON.reader(source, application)
        return _TitledReader(source, plain) if reads_envelopes(source) else _TypedReader(plain)

    def guess_type(self, kinds: Sequence[EventType], data: bytes) -> EventType | None:
        return None if prefix_length(data) else JSON.guess_type(kinds, data)

    def posted_as(self, content_type: str) -> Format:
        return JSON

    def encoder(self, topic: Setting, kinds: list[EventType], application: Application) -> Encoder:
        prefixes = Prefixes(topic, kinds, partial(self.registry_entry, application=application))
        return lambda event: prefixes.of(application.types[event[TYPE]]) + JSON.write(application, event)

    def publisher(self, source: Source, application: Application) -> Publisher:
        """A record whose attributes stand at other places does not fit its type's schema, so it gets no frame."""
        if source.table or source.paths():
            return JSON.publisher(source, application)
        return super().publisher(source, application)

    def registry_entry(self, kind: EventType, application: Application) -> Entry:
        return Entry(registry.JSON_SCHEMA, json.dumps(schema_of(kind)))

    def describe(self, content: Content) -> list[Json]:
        return [{"contentType": self.content_type, "title": content.kind.full_name, "payload": content.body()}]


def schema_of(kind: EventType) -> Json:
    """It stands alone. Its records are closed, since a registry lets only those gain an optional property."""
    schemas = JsonSchemas("#/definitions/")
    own = schemas.of_record(kind)["$ref"]
    records = {name: record | {"additionalProperties": False} for name, record in schemas.records.items()}
    top = {"$schema": _DRAFT, "title": kind.full_name} | records[kind.name]
    if json.dumps(own) not in json.dumps(records):
        del records[kind.name]
    return top | {"definitions": records} if records else top


class _TypedReader(Reader):
    """The source says which type a record is, so the registry is not asked."""

    def __init__(self, plain: Reader) -> None:
        self._plain = plain

    def fill(self, record: Record, data: bytes) -> None:
        self._plain.fill(record, data)

    def fast_reader(self, data: bytes, headers: Mapping[str, bytes]) -> FastReader:
        cut = prefix_length(data)
        read = self._plain.fast_reader(data[cut:], headers)
        return refuse if read is refuse else lambda data, *rest: read(data[cut:], *rest)

    def read_batch(
        self, messages: Sequence[Message], values: list[bytes], prefix: str, offsets: list[int]
    ) -> Sequence[Event | None]:
        unframed = [value and value[prefix_length(value) :] for value in values]
        return self._plain.read_batch(messages, unframed, prefix, offsets)


class _TitledReader(Reader):
    """The title of a record's schema names its type."""

    def __init__(self, source: Source, plain: Reader) -> None:
        self._source = source
        self._plain = plain
        self._schemas = RegisteredSchemas(registry.JSON_SCHEMA, Titles, source.topic)

    def fill(self, record: Record, data: bytes) -> None:
        if record.envelope is NOTHING or not self._is_known(record.envelope.find("type")):
            name_type(record, self._source, self._label(record, data))
        self._plain.fill(record, data)

    def _is_known(self, label: Any) -> bool:
        return isinstance(label, JsonField) and label.value in self._source.types

    def _label(self, record: Record, data: bytes) -> str:
        types = self._source.types
        header = schema_header(record.headers)
        if self._schemas.registry and (framed := self._schemas.framed(data, header)):
            titles, start = framed
            names = titles.of(lambda: json_values.parse(data[start:]))
            if known := [label for name in names for label in (name, name.rpartition(".")[2]) if label in types]:
                return known[0]
            if names:
                return names[0]
            cause = "the record's schema has no `title`"
        elif prefix_length(data) or header:
            raise BadValue(f"only the record's schema can name its type, but {registry.VARIABLE} is not set")
        else:
            cause = "the record has no frame that names its schema"
        if kind := type_of_bare(self._source, record):
            return next(label for label, other in types.items() if other is kind)
        raise BadValue(f"{cause}, and the source has neither `type` nor `type_from`")


JSON_SCHEMA = JsonSchemaFormat()
