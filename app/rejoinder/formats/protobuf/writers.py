"""A writer's schema from the registry, and which of its messages a record is."""

import base64
from collections.abc import Mapping
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from rejoinder.formats.fields import Field
from rejoinder.formats.framing import Part, is_apicurios, prefix_length, schema_header
from rejoinder.formats.messages import Unavailable
from rejoinder.formats.protobuf import wire
from rejoinder.formats.protobuf.fields import MessageField, ValueField, parse
from rejoinder.formats.registry import Entry
from rejoinder.model.proto.compiler import BadProto, NoCompiler, built_in, link
from rejoinder.model.types import Type
from rejoinder.model.values import BadValue

_MAIN = "writer.schema.proto"
_NAME_HEADER = "apicurio.protobuf.type"  # for a key and for a value; where both have one, the value's is the last
_NAME_TAG = b"\x0a"  # Apicurio's reference is a message whose first field is the name
_NAMELESS = 2  # bytes of a reference that has only the tag and the length of its name


def source_of(name: str, entry: Entry) -> str | FileDescriptorProto:
    """A registry holds a file as text, or as its descriptor in base64. Raises BadValue."""
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(entry.text, validate=True))
    except ValueError:
        return entry.text
    except DecodeError:
        raise BadValue("the writer's schema is neither a .proto file nor the descriptor of one") from None
    file.name = name
    return file


def counted_messages(owner: Any, is_text: bool) -> list[Any]:
    """Those in a file or a message that Confluent's indexes count. A text has none for a map's entries."""
    listed = owner.nested_types if hasattr(owner, "nested_types") else owner.message_types_by_name.values()
    return [message for message in listed if not (is_text and message.GetOptions().map_entry)]


def names_its_message(frame: bytes) -> bool:
    """Whether all records that begin so are of one message, whatever follows and whatever their headers say."""
    way = frame[prefix_length(frame) :]  # Confluent's indexes, or Apicurio's reference
    if way[1:2] == _NAME_TAG and way[0] > _NAMELESS:
        return way[0] == len(way) - 1
    return bool(way) and not is_apicurios(frame, None)


class WriterFile:
    def __init__(self, entry: Entry) -> None:
        """Raises BadValue or Unavailable."""
        others = {name: other for name, other in entry.referred_to().items() if not built_in(name)}
        sources = {name: source_of(name, other) for name, other in (others | {_MAIN: entry}).items()}
        try:
            self._file = link(sources).pool.FindFileByName(_MAIN)
        except BadProto as error:
            raise BadValue(f"the writer's schema does not compile: {error!s:.300}") from None
        except NoCompiler as error:
            raise Unavailable(str(error)) from None
        self._is_text = isinstance(sources[_MAIN], str)
        self._by_indexes: dict[tuple[int, ...], Any] = {}
        self._by_name: dict[bytes, Any] = {}  # the outermost of each short name
        waiting = counted_messages(self._file, True)
        for message in waiting:
            self._by_name.setdefault(message.name.encode(), message)
            waiting += counted_messages(message, True)

    def message_of(self, data: bytes, start: int, headers: Mapping[str, bytes], part: Part) -> tuple[Any, int]:
        """The record's descriptor, and where its message starts. `start` is where the schema's id ends."""
        if data[start + 1 : start + 2] == _NAME_TAG and (named := self._by_reference(data, start)):
            return named
        header = schema_header(headers, part)
        if is_apicurios(data, header):
            name = headers.get(_NAME_HEADER)
            if name and name not in self._by_name and part == "value":
                raise BadValue(f"the writer's schema has no message {name[:60].decode(errors='replace')!r}")
            return self._by_name.get(name or b"") or self._at([0]), start
        if header is not None:
            return self._at(wire.read_indexes(header[prefix_length(header) :] or b"\0", 0)[0]), start
        indexes, start = wire.read_indexes(data, start)
        return self._at(indexes), start

    def _by_reference(self, data: bytes, start: int) -> tuple[Any, int] | None:
        end = start + 1 + data[start]
        name = data[start + 3 : end]
        if name in self._by_name and data[start + 2] == len(name):
            return self._by_name[name], end
        return None

    def _at(self, indexes: list[int]) -> Any:
        key = tuple(indexes)
        if key not in self._by_indexes:
            found = self._file
            for index in indexes:
                listed = counted_messages(found, self._is_text)
                if not 0 <= index < len(listed):
                    raise BadValue(f"the writer's schema has no message at {indexes}")
                found = listed[index]
            self._by_indexes[key] = found
        return self._by_indexes[key]

    def read_key(self, data: bytes, start: int, headers: Mapping[str, bytes]) -> Field:
        descriptor, start = self.message_of(data, start, headers, "key")
        return KeyField(parse(descriptor, data[start:]), None)


class KeyField(MessageField):
    """A key is always a message, so one with a single field stands for that field's value too."""

    def _only(self) -> Field:
        first, *others = self.message.DESCRIPTOR.fields or [None]
        if first is None or others:
            return MessageField(self.message, None)
        return ValueField(first, getattr(self.message, first.name), None)

    def scalar(self) -> Any:
        return self._only().scalar()

    def read(self, kind: Type) -> Any:
        return super().read(kind) if kind.record else self._only().read(kind)
