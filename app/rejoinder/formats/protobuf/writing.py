"""Writes events as Protobuf: in Confluent's framing with a registry, else bare."""

import math
import struct
from collections.abc import Iterable
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from rejoinder.formats.format import Encoder
from rejoinder.formats.framing import Prefixes
from rejoinder.formats.protobuf import wire
from rejoinder.formats.protobuf.derived import is_box, is_choice
from rejoinder.formats.protobuf.export import descriptor_of, registry_entry
from rejoinder.formats.protobuf.writers import counted_messages
from rejoinder.model import values
from rejoinder.model.application import Application
from rejoinder.model.proto.files import is_map
from rejoinder.model.proto.well_known import WELL_KNOWN, WRAPPERS
from rejoinder.model.settings import Setting
from rejoinder.model.types import FIRST_ATTRIBUTE, TYPE, Event, EventType, Type
from rejoinder.model.values import BadValue


def encoder(topic: Setting, kinds: list[EventType], application: Application) -> Encoder:
    by_name = {kind.name: kind for kind in (*application.types, *kinds)}  # a table's types are not the application's
    prefixes = Prefixes(topic, kinds, registry_entry)
    known: dict[str, tuple[bytes, Any]] = {}

    def encode(event: Event) -> bytes:
        kind = by_name[event[TYPE]]
        if kind.name not in known:
            descriptor = descriptor_of(kind)
            prefix = prefixes.of(kind)
            known[kind.name] = prefix and prefix + wire.write_indexes(_indexes(descriptor)), GetMessageClass(descriptor)
        frame, message_class = known[kind.name]
        message = message_class()
        _fill_record(message, kind, event[FIRST_ATTRIBUTE:])
        return frame + bytes(message.SerializeToString(deterministic=True))

    return encode


def _indexes(descriptor: Any) -> list[int]:
    owner = descriptor.containing_type
    index = counted_messages(owner or descriptor.file, is_text=True).index(descriptor)
    return [*_indexes(owner), index] if owner else [index]


def _fill_record(message: Any, kind: EventType, parts: Iterable[Any]) -> None:
    """The message's fields are in the order of the type's attributes."""
    for field, attribute, value in zip(message.DESCRIPTOR.fields, kind.attributes.values(), parts, strict=False):
        try:
            oneof = field.containing_oneof
            if value is not None and oneof and (other := message.WhichOneof(oneof.name)):
                raise BadValue(f"`{other}` is set too, and the oneof `{oneof.name}` holds only one of them")
            _set(message, field, attribute.type, value)
        except BadValue as error:
            raise error.inside("." + attribute.name) from None
        except (ValueError, ArithmeticError):
            raise BadValue("the value does not fit its Protobuf field", attribute.name) from None


def _set(message: Any, field: Any, kind: Type, value: Any) -> None:
    if value is None:
        return
    if is_map(field):
        _fill_map(getattr(message, field.name), field.message_type, kind, value)
    elif field.is_repeated and field.message_type:
        for item in value:
            _fill(getattr(message, field.name).add(), kind.item, item)
    elif field.is_repeated:
        getattr(message, field.name).extend(_scalar(field, item) for item in value)
    elif field.message_type:
        inner = getattr(message, field.name)
        inner.SetInParent()
        _fill(inner, kind, value)
    else:
        setattr(message, field.name, _scalar(field, value))


def _fill_map(entries: Any, entry: Any, kind: Type, value: dict[Any, Any]) -> None:
    key_field, value_field = entry.fields
    is_text = key_field.type == key_field.TYPE_STRING
    for key, item in value.items():
        written = values.write_key(kind.members[0], key) if is_text else _scalar(key_field, key)
        if value_field.message_type:
            _fill(entries[written], kind.item, item)
        else:
            entries[written] = _scalar(value_field, item)


def _fill(message: Any, kind: Type, value: Any) -> None:
    descriptor = message.DESCRIPTOR
    if descriptor.full_name in WELL_KNOWN:
        WELL_KNOWN[descriptor.full_name].write(message, value)
    elif descriptor.full_name in WRAPPERS or is_box(descriptor):
        _set(message, descriptor.fields[0], kind, value)
    elif is_choice(descriptor):
        branch, chosen = value
        _set(message, descriptor.fields[branch], kind.members[branch], chosen)
    elif kind.record:
        _fill_record(message, kind.record, (value[name] for name in kind.record.attributes))


def _scalar(field: Any, value: Any) -> Any:
    """Raises ValueError or ArithmeticError for one that does not fit."""
    if field.enum_type:
        return field.enum_type.values_by_name[value].number
    if field.type == field.TYPE_FLOAT and math.isinf(struct.unpack("<f", struct.pack("<f", value))[0]):
        raise OverflowError
    return int(value) if field.cpp_type == field.CPPTYPE_UINT64 else value
