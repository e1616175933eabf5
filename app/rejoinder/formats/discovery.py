"""Asks the Schema Registry what a topic's records are, for an application that is yet to be written."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from rejoinder.formats import json_values, registry
from rejoinder.formats.avro.encoding import read_raw
from rejoinder.formats.avro.format import AVRO
from rejoinder.formats.avro.writers import parse_entry
from rejoinder.formats.framing import RegisteredSchemas, schema_header
from rejoinder.formats.protobuf.format import PROTOBUF
from rejoinder.formats.registered_json.format import JSON_SCHEMA
from rejoinder.formats.registered_json.titles import Titles
from rejoinder.formats.registry import Entry
from rejoinder.model.settings import Setting
from rejoinder.model.values import BadValue


class FoundSchema(NamedTuple):
    format: str  # as a source's `format` has it
    files: dict[str, str]  # texts by a relative path, which may have folders in it; the schema itself is the last
    type_name: str  # in full; empty for a JSON Schema that has no title
    start: int  # where the record's own data begins, after its frame


def registered_schema_of(data: bytes, headers: Mapping[str, bytes], topic: str | None = None) -> FoundSchema | None:
    """None if the record has no frame, or no registry is set. Raises BadValue or Unavailable.

    An application can load the .avsc and .proto files as they are. It does not load JSON Schemas.
    """
    header = schema_header(headers)
    client = registry.from_environment()
    if not client or not (framed := _schemas(client.address, topic).framed(data, header)):
        return None
    entry, start = framed
    if entry.type == registry.PROTOBUF:
        return _protobuf(entry, data, start, headers)
    if entry.type == registry.JSON_SCHEMA:
        titles = Titles(entry).of(lambda: json_values.parse(data[start:]))
        return FoundSchema(
            JSON_SCHEMA.name, _files(entry, titles[-1] if titles else "", ".json"), "".join(titles[:1]), start
        )
    if entry.type != registry.AVRO:
        raise BadValue(f"the record's schema is {entry.type}, which Rejoinder does not read")
    schema = parse_entry(entry)
    branch, _ = schema.branch(read_raw(schema, data, start))
    if branch.kind != "record":
        raise BadValue(f"the Avro value is {branch}, not a record")
    return FoundSchema(AVRO.name, _files(entry, schema.name or "union", ".avsc"), branch.name, start)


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


def _protobuf(entry: Entry, data: bytes, start: int, headers: Mapping[str, bytes]) -> FoundSchema:
    from rejoinder.formats.protobuf import printing
    from rejoinder.formats.protobuf.writers import WriterFile, source_of
    from rejoinder.model.proto.compiler import built_in

    def text_of(name: str, other: Entry) -> str:
        source = source_of(name, other)
        return source if isinstance(source, str) else printing.text_of(source)

    # Compiling it also refuses an import's name that would lead out of a folder.
    descriptor, start = WriterFile(entry).message_of(data, start, headers, "value")
    files = {name: text_of(name, other) for name, other in entry.referred_to().items() if not built_in(name)}
    first = next(iter(descriptor.file.message_types_by_name))  # the same name for all messages of the file
    name = _free_name(f"{descriptor.file.package}.{first}".lstrip("."), ".proto", files)
    return FoundSchema(PROTOBUF.name, files | {name: text_of(name, entry)}, descriptor.full_name, start)
