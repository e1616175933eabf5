"""Writes events as Avro: in Confluent's framing with a registry, else in single-object encoding."""

import math
import struct
from typing import Any

from rejoinder.formats.avro.encoding import in_branch, parse, write_raw
from rejoinder.formats.avro.export import fingerprint, registry_entry, schema_of
from rejoinder.formats.avro.writers import SINGLE_OBJECT
from rejoinder.formats.format import Encoder
from rejoinder.formats.framing import Prefixes
from rejoinder.model import logical_types, values
from rejoinder.model.application import Application
from rejoinder.model.avro_schema import Schema
from rejoinder.model.settings import Setting
from rejoinder.model.types import FIRST_ATTRIBUTE, TYPE, Event, EventType, Type
from rejoinder.model.values import WHOLE_RANGES, BadValue


def encoder(topic: Setting, kinds: list[EventType], application: Application) -> Encoder:
    prefixes = Prefixes(topic, kinds, lambda kind: registry_entry(kind, application))
    by_name = {kind.name: kind for kind in (*application.types, *kinds)}  # a table's types are not the application's
    known: dict[str, tuple[bytes, Schema, Type]] = {}

    def prepare(kind: EventType) -> tuple[bytes, Schema, Type]:
        written = schema_of(kind, application.schemas)
        prefix = prefixes.of(kind) or SINGLE_OBJECT + fingerprint(written)
        return prefix, parse(written), Type("record", record=kind)

    def encode(event: Event) -> bytes:
        if event[TYPE] not in known:
            known[event[TYPE]] = prepare(by_name[event[TYPE]])
        prefix, schema, kind = known[event[TYPE]]
        assert kind.record
        attributes = dict(zip(kind.record.attributes, event[FIRST_ATTRIBUTE:], strict=True))
        return prefix + write_raw(schema, _raw(schema, kind, attributes))

    return encode


def _raw(schema: Schema, kind: Type, value: Any) -> Any:
    """The schema is the type's own, so the two have the same shape."""
    if schema.kind == "union":
        indexes = [n for n, branch in enumerate(schema.members) if (branch.kind == "null") == (value is None)]
        index = indexes[0] if indexes else 0
        if value is not None and kind.kind == "union":
            index = indexes[value[0]]
            kind = kind.members[value[0]]
            value = value[1]
        return in_branch(schema, index, _raw(schema.members[index], kind, value))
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
    return _raw_scalar(schema, kind, value)


def _raw_scalar(schema: Schema, kind: Type, value: Any) -> Any:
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
