"""Asks the Schema Registry what a topic's records are, for an application that is yet to be written."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from rejoinder.formats import registry
from rejoinder.formats.avro.format import AVRO
from rejoinder.formats.avro.samples import sample_of
from rejoinder.formats.avro.writers import parse_entry
from rejoinder.formats.framing import RegisteredSchemas, schema_header
from rejoinder.formats.protobuf.format import PROTOBUF
from rejoinder.formats.registered_json.format import JSON_SCHEMA
from rejoinder.formats.registered_json.samples import Properties
from rejoinder.formats.registered_json.titles import Titles
from rejoinder.formats.registry import Entry
from rejoinder.formats.samples import Sample
from rejoinder.model.settings import Setting
from rejoinder.model.values import BadValue

if TYPE_CHECKING:
    from rejoinder.formats.protobuf.writers import WriterFile


class FoundSchema(NamedTuple):
    format: str  # as a source's `format` has it
    samples: list[Sample]  # one for each type


def schema_of_record(data: bytes, headers: Mapping[str, bytes], topic: str) -> FoundSchema | None:
    """None if the record has no frame, or no registry is set. Raises BadValue or Unavailable."""
    client = registry.from_environment()
    if not client or not (framed := _schemas(client.address, topic).framed(data, schema_header(headers))):
        return None
    entry, start = framed
    if entry.type != registry.PROTOBUF:
        return _of_entry(entry)
    return _of_message(entry, _writer_file(entry).message_of(data, start, headers, "value")[0])


def latest_schema(topic: str) -> FoundSchema | None:
    """For a topic without records. Of a .proto file, the first message is taken. Raises BadValue or Unavailable."""
    client = registry.from_environment()
    if not client or not (entry := client.latest(f"{topic}-value")):
        return None
    if entry.type != registry.PROTOBUF:
        return _of_entry(entry)
    return _of_message(entry, _writer_file(entry).message_of(b"\0", 0, {}, "value")[0])


@lru_cache(64)
def _of_entry(entry: Entry) -> FoundSchema:
    if entry.type == registry.JSON_SCHEMA:
        Titles(entry)  # refuses what is no JSON Schema
        others = {name: json.loads(other.text) for name, other in entry.referred_to().items()}
        titled = Properties(json.loads(entry.text), others).by_title()
        return FoundSchema(JSON_SCHEMA.name, [Sample(fields, label=title) for title, fields in titled.items()])
    if entry.type != registry.AVRO:
        raise BadValue(f"the record's schema is {entry.type}, which Rejoinder does not read")
    schema = parse_entry(entry)
    files = _files(entry, schema.name or "union", ".avsc")
    records = (branch for branch in (schema.members or [schema]) if branch.kind == "record")
    return FoundSchema(AVRO.name, [sample_of(record, files) for record in records])


@lru_cache(8)
def _schemas(address: str, topic: str | None) -> RegisteredSchemas[Entry]:
    """One for each registry, so that a sample of records asks for each schema once."""
    return RegisteredSchemas(None, lambda entry: entry, Setting(topic) if topic else None)


def _files(entry: Entry, own_name: str, suffix: str) -> dict[str, str]:
    files: dict[str, str] = {}
    for name, other in (*entry.referred_to().items(), (own_name, entry)):
        files[_free_name(name, suffix, files)] = json.dumps(json.loads(other.text), indent=2) + "\n"
    return files


def _free_name(name: str, suffix: str, taken: Mapping[str, str]) -> str:
    stem = re.sub(r"^\W|[^\w.-]", "_", PurePosixPath(name).name.removesuffix(suffix), flags=re.ASCII)[:100] or "schema"
    while stem + suffix in taken:
        stem += "_"
    return stem + suffix


@lru_cache(64)
def _writer_file(entry: Entry) -> "WriterFile":
    """Compiling it also refuses an import's name that would lead out of a folder."""
    from rejoinder.formats.protobuf.writers import WriterFile

    return WriterFile(entry)


@lru_cache(256)
def _of_message(entry: Entry, descriptor: Any) -> FoundSchema:
    from rejoinder.formats.protobuf import printing
    from rejoinder.formats.protobuf.writers import source_of
    from rejoinder.model.proto.compiler import built_in

    def text_of(name: str, other: Entry) -> str:
        source = source_of(name, other)
        return source if isinstance(source, str) else printing.text_of(source)

    files = {name: text_of(name, other) for name, other in entry.referred_to().items() if not built_in(name)}
    first = next(iter(descriptor.file.message_types_by_name))  # the same name for all messages of the file
    name = _free_name(f"{descriptor.file.package}.{first}".lstrip("."), ".proto", files)
    return FoundSchema(
        PROTOBUF.name, [Sample(label=descriptor.full_name, schema_files=files | {name: text_of(name, entry)})]
    )
