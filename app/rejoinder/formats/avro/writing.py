"""Writes events as Avro: in Confluent's framing with a registry, else in single-object encoding."""

import math
import struct
from collections.abc import Callable
from typing import Any

from rejoinder.formats.avro import registry
from rejoinder.formats.avro.export import fingerprint, schema_of
from rejoinder.formats.avro.framing import CONFLUENT, SINGLE_OBJECT
from rejoinder.formats.avro.schema import Schema, parse
from rejoinder.model import logical_types, values
from rejoinder.model.application import Application
from rejoinder.model.channels import Setting
from rejoinder.model.types import FIRST_ATTRIBUTE, TYPE, Event, EventType, Type
from rejoinder.model.values import WHOLE_RANGES, BadValue


def subject_of(topic: str, kind: EventType, kinds: list[EventType]) -> str:
    """Confluent's default for a topic of one type, else its strategy for several."""
    return f"{topic}-value" if len(kinds) == 1 else f"{topic}-{kind.full_name}"


def avro_encoder(topic: Setting, kinds: list[EventType], application: Application) -> Callable[[Event], bytes]:
    """`kinds` are the types that the topic may hold. The encoder raises BadValue or Unavailable."""
    client = registry.from_environment()
    known: dict[str, tuple[bytes, Schema, Type]] = {}

    def prepare(kind: EventType) -> tuple[bytes, Schema, Type]:
        written = schema_of(kind, application.schemas)
        if client:
            prefix = CONFLUENT + client.register(subject_of(topic.resolve(), kind, kinds), written).to_bytes(4)
        else:
            prefix = SINGLE_OBJECT + fingerprint(written)
        return prefix, parse(written), Type("record", record=kind)

    def encode(event: Event) -> bytes:
        if event[TYPE] not in known:
            known[event[TYPE]] = prepare(application.types[event[TYPE]])
        prefix, schema, kind = known[event[TYPE]]
        assert kind.record
        attributes = dict(zip(kind.record.attributes, event[FIRST_ATTRIBUTE:], strict=True))
        return prefix + schema.write(_raw(schema, kind, attributes))

    return encode


def _raw(schema: Schema, kind: Type, value: Any) -> Any:
    """The schema is the type's own, so the two have the same shape."""
    if schema.kind == "union":
        indexes = [n for n, branch in enumerate(schema.members) if (branch.kind == "null") == (value is None)]
        index = indexes[0] if indexes else 0
        if value is not None and kind.kind == "union":
            index, kind, value = indexes[value[0]], kind.members[value[0]], value[1]
        return schema.in_branch(index, _raw(schema.members[index], kind, value))
    if value is None:
        return values.read(Type(kind.kind, optional=schema.kind == "null"), None)
    if kind.record:
        return {
            name: _field(name, schema.fields[name], a.type, value[name]) for name, a in kind.record.attributes.items()
        }
    if kind.kind == "list":
        return [_raw(schema.members[0], kind.item, item) for item in value]
    if kind.kind == "map":
        keys, items = kind.members
        return {values.write_key(keys, key): _raw(schema.members[0], items, item) for key, item in value.items()}
    try:
        raw = logical_types.write(schema.logical, value, schema.scale, schema.size) if schema.logical else value
        if schema.kind == "float" and math.isinf(struct.unpack("<f", struct.pack("<f", raw))[0]):
            raise OverflowError
        if schema.kind in WHOLE_RANGES and int(raw) not in WHOLE_RANGES[schema.kind]:
            raise OverflowError
    except (ArithmeticError, ValueError, struct.error):
        raise BadValue(f"the value overflows Avro's {schema}") from None
    if schema.kind in ("enum", "fixed") and not schema.logical:
        return values.read(kind, raw)
    return raw


def _field(name: str, schema: Schema, kind: Type, value: Any) -> Any:
    try:
        return _raw(schema, kind, value)
    except BadValue as error:
        raise error.inside("." + name) from None
