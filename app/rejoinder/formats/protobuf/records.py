"""A Protobuf message as a source's record."""

from collections.abc import Mapping, Sequence
from typing import Any

from rejoinder.formats import registry
from rejoinder.formats.fast import FastReader, NativeReader, refuse
from rejoinder.formats.format import Reader
from rejoinder.formats.framing import BY_GUID, BY_ID, RegisteredSchemas, prefix_length, schema_header
from rejoinder.formats.mapping import Record, reads_envelopes
from rejoinder.formats.messages import Message
from rejoinder.formats.naming import is_type_of_all_bare, name_type, type_of_bare
from rejoinder.formats.protobuf import connect
from rejoinder.formats.protobuf.export import descriptor_of
from rejoinder.formats.protobuf.fields import MessageField, field_for, parse
from rejoinder.formats.protobuf.layouts import layout_of
from rejoinder.formats.protobuf.writers import WriterFile, names_its_message
from rejoinder.model.channels import Source
from rejoinder.model.types import Event
from rejoinder.model.values import BadValue


class ProtobufReader(Reader):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._schemas = RegisteredSchemas(registry.PROTOBUF, WriterFile, source.topic)
        self._pool = next((kind.proto.descriptor.file.pool for kind in source.event_types() if kind.proto), None)
        self._native = NativeReader([BY_ID, BY_GUID])

    def read_batch(
        self, messages: Sequence[Message], values: list[bytes], prefix: str, offsets: list[int]
    ) -> list[Event | None]:
        return self._native.read_all(values, prefix, offsets, messages)

    def fast_reader(self, data: bytes, headers: Mapping[str, bytes]) -> FastReader:
        return self._native.read if schema_header(headers) is None else refuse

    def fill(self, record: Record, data: bytes) -> None:
        source, header = self._source, schema_header(record.headers)
        if framed := self._schemas.framed(data, header):
            file, start = framed
            descriptor, start = file.message_of(data, start, record.headers, "value")
            outermost, frame = parse(descriptor, data[start:]), data[:start]
            is_telling = header is None and names_its_message(frame)
        else:
            outermost, frame = self._parse_bare(record, data), b""
            is_telling = any(is_type_of_all_bare(source, kind) for kind in source.event_types()[:1])
        is_wrapper = self._is_wrapper(outermost.DESCRIPTOR)
        message = _chosen_in(outermost) if is_wrapper else outermost
        descriptor = message.DESCRIPTOR
        label = self._label(descriptor) or descriptor.full_name
        record.body = MessageField(message, self._pool)
        if reads_envelopes(source):
            name_type(record, source, label)
        elif not connect.unwrap(record, source, message):
            self._check_is_meant(descriptor)
        if is_telling and not is_wrapper:
            self._native.learn(frame, lambda: layout_of(source, descriptor, label, self._pool))

    def _parse_bare(self, record: Record, data: bytes) -> Any:
        """No message begins as a frame does, since no field has the number 0."""
        if prefix_length(data):
            is_set = self._schemas.registry
            cause = "it is cut short" if is_set else f"{registry.VARIABLE} is not set"
            raise BadValue(f"the record seems to be in the Schema Registry's framing, but {cause}")
        if not (kind := type_of_bare(self._source, record)):
            raise BadValue("the record has no frame that names its message, and the source has no `type`")
        try:
            return parse(descriptor_of(kind), data)
        except BadValue:
            if data.lstrip()[:1] == b"{":
                raise BadValue("the record seems to be JSON, but the source's `format` is protobuf") from None
            raise

    def _label(self, descriptor: Any) -> str | None:
        return next((name for name in (descriptor.full_name, descriptor.name) if name in self._source.types), None)

    def _is_wrapper(self, descriptor: Any) -> bool:
        """Several types under one subject are a message that is nothing but a `oneof` of them."""
        if len(descriptor.oneofs) != 1 or self._label(descriptor) or self._source.fields or self._source.type_from:
            return False
        if not all(field.containing_oneof and field.message_type for field in descriptor.fields):
            return False
        return any(self._label(field.message_type) for field in descriptor.fields)

    def _check_is_meant(self, descriptor: Any) -> None:
        """Every field of proto3 has a default, so any other message would be read as an event full of zeros."""
        kind = self._source.type
        if not kind or not kind.attributes or self._source.fields or self._label(descriptor):
            return
        if not any(field_for(descriptor, name, self._pool) for name in kind.attributes):
            raise BadValue(f"the record is a {descriptor.full_name}, which has no field in common with {kind.name}")


def _chosen_in(wrapper: Any) -> Any:
    chosen = wrapper.WhichOneof(wrapper.DESCRIPTOR.oneofs[0].name)
    return getattr(wrapper, chosen) if chosen else wrapper
