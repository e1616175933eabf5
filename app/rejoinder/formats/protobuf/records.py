"""A Protobuf message as a source's record."""

from typing import Any

from rejoinder.formats import registry
from rejoinder.formats.format import Reader
from rejoinder.formats.framing import RegisteredSchemas, prefix_length, schema_header
from rejoinder.formats.mapping import Record, reads_envelopes
from rejoinder.formats.naming import name_type, type_of_bare
from rejoinder.formats.protobuf import connect
from rejoinder.formats.protobuf.export import descriptor_of
from rejoinder.formats.protobuf.fields import MessageField, field_for, parse
from rejoinder.formats.protobuf.writers import WriterFile
from rejoinder.model.channels import Source
from rejoinder.model.values import BadValue


class ProtobufReader(Reader):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._schemas = RegisteredSchemas(registry.PROTOBUF, WriterFile, source.topic)
        self._pool = next((kind.proto.descriptor.file.pool for kind in source.event_types() if kind.proto), None)

    def fill(self, record: Record, data: bytes) -> None:
        if framed := self._schemas.framed(data, schema_header(record.headers)):
            file, start = framed
            descriptor, start = file.message_of(data, start, record.headers, "value")
            message = parse(descriptor, data[start:])
        else:
            message = self._parse_bare(record, data)
        message = self._out_of_wrapper(message)
        descriptor = message.DESCRIPTOR
        record.body = MessageField(message, self._pool)
        if reads_envelopes(self._source):
            name_type(record, self._source, self._label(descriptor) or descriptor.full_name)
        elif not connect.unwrap(record, self._source, message):
            self._check_is_meant(descriptor)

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

    def _out_of_wrapper(self, message: Any) -> Any:
        """Several types under one subject are a message that is nothing but a `oneof` of them."""
        descriptor = message.DESCRIPTOR
        if len(descriptor.oneofs) != 1 or self._label(descriptor) or self._source.fields or self._source.type_from:
            return message
        if not all(field.containing_oneof and field.message_type for field in descriptor.fields):
            return message
        if not any(self._label(field.message_type) for field in descriptor.fields):
            return message
        chosen = message.WhichOneof(descriptor.oneofs[0].name)
        return getattr(message, chosen) if chosen else message

    def _check_is_meant(self, descriptor: Any) -> None:
        """Every field of proto3 has a default, so any other message would be read as an event full of zeros."""
        kind = self._source.type
        if not kind or not kind.attributes or self._source.fields or self._label(descriptor):
            return
        if not any(field_for(descriptor, name, self._pool) for name in kind.attributes):
            raise BadValue(f"the record is a {descriptor.full_name}, which has no field in common with {kind.name}")
