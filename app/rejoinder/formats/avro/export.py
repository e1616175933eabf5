"""The Avro schema of an event type: as its .avsc file has it, or made from the short form."""

import json
from typing import Any

from rejoinder.formats.registry import Entry
from rejoinder.model import logical_types, values
from rejoinder.model.application import Application
from rejoinder.model.avro_schema import (
    CONTENTS,
    NAMED,
    PRIMITIVES,
    Definition,
    Written,
    defined_name,
    full_name,
    namespace_of,
)
from rejoinder.model.avsc import AvroSchemas
from rejoinder.model.types import Attribute, EventType, Type

SCHEMA_TYPE = "AVRO"  # as the Schema Registry calls it
_LOGICAL: dict[str, Definition] = {
    "timestamp": {"type": "long", "logicalType": "timestamp-micros"},
    "duration": {"type": "long", "logicalType": "duration-micros"},
    "date": {"type": "int", "logicalType": "date"},
}


def schema_of(kind: EventType, schemas: AvroSchemas, inherited: bool = True) -> Definition:
    """A schema that stands alone. A record of an .avsc file gains the fields that it inherits and does not repeat."""
    schema: Definition = _Export(schemas, inherited).record(kind, "")
    return schema


def marked_schema_of(kind: EventType, schemas: AvroSchemas) -> Definition:
    """Also with `extends`, `time` and `id`, so that another application can load it as the same type."""
    schema: Definition = _Export(schemas, True, marked=True).record(kind, "")
    return schema


def registry_entry(kind: EventType, application: Application) -> Entry:
    return Entry(SCHEMA_TYPE, json.dumps(schema_of(kind, application.schemas)))


def fingerprint(schema: Written) -> bytes:
    """CRC-64-AVRO of the canonical form, as single-object encoding carries it."""
    from fastavro.schema import fingerprint as digest

    text = json.dumps(_canonical(schema, ""), ensure_ascii=False, separators=(",", ":"))
    return bytes.fromhex(digest(text, "CRC-64-AVRO"))


def _canonical(schema: Written, namespace: str) -> Written:
    """Unlike fastavro's, this does not first validate defaults, of which Avro's own tools accept more."""
    if isinstance(schema, list):
        return [_canonical(branch, namespace) for branch in schema]
    if not isinstance(schema, dict):
        return schema if schema in PRIMITIVES else full_name(schema, namespace)
    kind = schema["type"]
    if kind in CONTENTS:
        return {"type": kind, CONTENTS[kind]: _canonical(schema[CONTENTS[kind]], namespace)}
    if kind not in NAMED:
        return _canonical(kind, namespace)
    name = defined_name(schema, namespace)
    if kind in ("enum", "fixed"):
        detail = "symbols" if kind == "enum" else "size"
        return {"name": name, "type": kind, detail: schema[detail]}
    fields = [{"name": f["name"], "type": _canonical(f["type"], namespace_of(name))} for f in schema["fields"]]
    return {"name": name, "type": "record", "fields": fields}


class _Export:
    """Defines each named type where it is first used."""

    def __init__(self, schemas: AvroSchemas, inherited: bool, marked: bool = False) -> None:
        self._schemas = schemas
        self._inherited = inherited
        self._marked = marked
        self._defined: set[str] = set()

    def _head(self, name: str, written: Definition, outer: str) -> Definition:
        self._defined.add(name)
        namespace, _, short = name.rpartition(".")
        head = {"type": written["type"], "name": short} | ({"namespace": namespace} if namespace or outer else {})
        return head | {key: value for key, value in written.items() if key not in ("name", "namespace")}

    def record(self, kind: EventType, outer: str) -> Written:
        if kind.full_name in self._defined:
            return kind.full_name
        head = self._head(kind.full_name, (kind.declared or {}) | {"type": "record"}, outer)
        if self._marked:
            parent = kind.parent.full_name if kind.parent and kind.parent.parent else None
            head |= {key: mark for key, mark in (("extends", parent), ("time", kind.time), ("id", kind.id)) if mark}
        own = [field["name"] for field in head.get("fields", ())]
        others = [name for name in kind.attributes if name not in own] if self._inherited or not kind.declared else []
        return head | {"fields": [self._field(kind, kind.attributes[name]) for name in (*others, *own)]}

    def _field(self, kind: EventType, attribute: Attribute) -> Definition:
        outer = namespace_of(kind.full_name)
        if found := _declaration(kind, attribute.name):
            return found[0] | {"type": self._written(found[0]["type"], found[1], outer)}
        schema = self._type(attribute.type, outer)
        if attribute.required:
            return {"name": attribute.name, "type": schema}
        if attribute.default is not None and isinstance(schema, list):
            schema.reverse()  # a default belongs to the first branch
        return {"name": attribute.name, "type": schema, "default": _default(attribute.type, attribute.default)}

    def _written(self, schema: Written, namespace: str, outer: str) -> Written:
        schema, namespace = self._schemas.parser.look_up(schema, namespace)
        if isinstance(schema, list):
            return [self._written(branch, namespace, outer) for branch in schema]
        if not isinstance(schema, dict):
            return schema
        if schema["type"] in NAMED:
            name = full_name(schema["name"], namespace)
            if name in self._schemas.records:
                return self.record(self._schemas.records[name], outer)
            return name if name in self._defined else self._head(name, schema, outer)
        return schema | {k: self._written(schema[k], namespace, outer) for k in CONTENTS.values() if k in schema}

    def _type(self, kind: Type, outer: str) -> Written:
        if kind.optional and kind.kind != "null":
            return ["null", self._type(kind.required(), outer)]
        if kind.record:
            return self.record(kind.record, outer)
        if kind.kind == "list":
            return {"type": "array", "items": self._type(kind.item, outer)}
        if kind.kind == "map":
            return {"type": "map", "values": self._type(kind.item, outer)}
        return _scalar(kind)


def _declaration(kind: EventType, name: str) -> tuple[Definition, str] | None:
    """The field as an .avsc file has it, and the namespace around it."""
    for ancestor in kind.lineage():
        for field in (ancestor.declared or {}).get("fields", ()):
            if field["name"] == name:
                return field, namespace_of(ancestor.full_name)
    return None


def _scalar(kind: Type) -> Written:
    if kind.kind == "decimal" and kind.precision:
        return {"type": "bytes", "logicalType": "decimal", "precision": kind.precision, "scale": kind.scale}
    if kind.kind == "decimal":
        return {"type": "bytes", "logicalType": "big-decimal"}
    return {"type": "string", "logicalType": "uuid"} if kind.uuid else _LOGICAL.get(kind.kind, kind.kind)


def _default(kind: Type, value: Any) -> Any:
    if value is None:
        return None
    if kind.record:
        return {name: _default(part.type, value[name]) for name, part in kind.record.attributes.items()}
    if kind.kind == "list":
        return [_default(kind.item, item) for item in value]
    if kind.kind == "map":
        return {values.write_key(kind.members[0], key): _default(kind.item, item) for key, item in value.items()}
    if kind.kind == "union":
        return _default(kind.members[value[0]], value[1])
    schema = kind.avro or _scalar(kind)
    if isinstance(schema, dict) and (logical := logical_types.name_of(schema)):
        value = logical_types.write(logical, value, kind.scale, schema.get("size"))
    return value.decode("latin-1") if isinstance(value, bytes) else value
