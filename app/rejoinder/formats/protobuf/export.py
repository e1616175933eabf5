"""The Protobuf schema of an event type: as its .proto file has it, or derived from its attributes."""

import base64
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from rejoinder.formats.messages import Unavailable
from rejoinder.formats.protobuf import derived
from rejoinder.formats.registry import PROTOBUF, Entry
from rejoinder.model.proto.compiler import BadProto, NoCompiler, link
from rejoinder.model.types import EventType, Type
from rejoinder.model.values import BadValue

_KNOWN_TO_REGISTRIES = ("google/protobuf/", "google/type/", "confluent/")
_DERIVED = "derived.proto"


@lru_cache(1024)
def descriptor_of(kind: EventType) -> Any:
    """Raises BadValue or Unavailable."""
    if kind.proto:
        return kind.proto.descriptor
    try:
        return link({_DERIVED: derived.text_of(kind)}).pool.FindMessageTypeByName(derived.full_name_of(kind))
    except BadProto as error:
        raise BadValue(f"{kind.name} cannot be a Protobuf message: {error.faults[0].message}") from None
    except NoCompiler as error:
        raise Unavailable(str(error)) from None


def registry_entry(kind: EventType) -> Entry:
    if kind.proto:
        return _entry(kind.proto.descriptor.file, kind.proto.texts, {})
    return Entry(PROTOBUF, derived.text_of(kind))


def _entry(file: Any, texts: Mapping[str, str], made: dict[str, Entry]) -> Entry:
    if file.name not in made:
        imported = [other for other in file.dependencies if not other.name.startswith(_KNOWN_TO_REGISTRIES)]
        text = texts.get(file.name) or base64.b64encode(file.serialized_pb).decode()
        made[file.name] = Entry(PROTOBUF, text, tuple((other.name, _entry(other, texts, made)) for other in imported))
    return made[file.name]


def files_of(kind: EventType) -> dict[str, str]:
    """The type's file and those that it imports, by name. Files that are built in are left out."""
    if not kind.proto:
        return {f"{kind.name}.proto": derived.text_of(kind)}
    names = [kind.proto.descriptor.file.name, *registry_entry(kind).referred_to()]
    return {name: kind.proto.texts[name] for name in names if name in kind.proto.texts}


def moved_field(old: EventType, new: EventType) -> str | None:
    """Says which field would get another number. A registry takes that for a renaming, and lets it pass."""
    before = {record.full_name: _numbers(record, old) for record in _records(old)}
    for record in _records(new):
        for name, number in _numbers(record, new).items():
            if (was := before.get(record.full_name, {}).get(name, number)) != number:
                return (
                    f"`{name}` of {record.name} would move from field {was} to field {number}, and readers would take "
                    "it for another. Add attributes at the end, or keep the numbers in a .proto file"
                )
    return None


def _numbers(record: EventType, top: EventType) -> dict[str, int]:
    if top.proto and record.proto:
        return {field.name: field.number for field in record.proto.descriptor.fields}
    return {name: number for number, name in enumerate(record.attributes, 1)}


def _records(kind: EventType) -> list[EventType]:
    """Itself, and all that it holds."""
    found = [kind]
    for record in found:
        held = (inner for attribute in record.attributes.values() for inner in _records_in(attribute.type))
        found += [inner for inner in dict.fromkeys(held) if inner not in found]
    return found


def _records_in(kind: Type) -> Iterator[EventType]:
    if kind.record:
        yield kind.record
    for member in kind.members:
        yield from _records_in(member)
