"""Avro on the general path: resolves what a writer wrote to the type that the application has."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rejoinder.formats.connect.described import DescribedField, Meant
from rejoinder.formats.connect.meanings import JSON, Meaning, meaning_of
from rejoinder.formats.fields import Field, item_of, steps_of
from rejoinder.model import logical_types, values
from rejoinder.model.avro_schema import Schema
from rejoinder.model.floats import from_single
from rejoinder.model.types import Attribute, EventType, Type
from rejoinder.model.values import BadValue

_PROMOTIONS = {
    "int": ("int", "long", "float", "double"),
    "long": ("long", "float", "double"),
    "float": ("float", "double"),
    "string": ("string", "bytes"),
    "bytes": ("bytes", "string"),
    "array": ("list",),
    "enum": ("string",),
    "fixed": ("bytes",),
}
_AS_WRITTEN = ("string", "long", "int", "double", "boolean")  # unless a schema says more than its type
_HELD_AS = {"int": int, "long": int, "bytes": bytes, "fixed": bytes, "string": str}


def short(name: str) -> str:
    return name.rpartition(".")[2]


def is_named(kind: EventType, name: str) -> bool:
    """Whether a writer's record of that name is this type, as Avro decides it: namespaces do not count."""
    aliases = (kind.declared or {}).get("aliases")
    names = [kind.full_name, *(aliases if isinstance(aliases, list) else ())]
    return any(short(str(own)) == short(name) for own in names)


def field_for(schema: Schema, attribute: Attribute) -> str | None:
    """The writer's field for an attribute."""
    if attribute.name in schema.fields:
        return attribute.name
    return next((name for name in attribute.aliases if name in schema.fields), None)


def branch_for(schema: Schema, union: Type) -> int:
    """The reader's branch for what was written: one of its own name or logical type, else the nearest promotion."""
    kinds = _PROMOTIONS.get(schema.kind, (schema.kind,))

    def distance(branch: Type) -> int | None:
        written = branch.avro or {}
        if branch.record:
            if branch.record.full_name == schema.name:
                return -3
            return -2 if is_named(branch.record, schema.name) else None
        if schema.name and short(str(written.get("name"))) == short(schema.name):
            return -3
        if logical := logical_types.name_of(written):
            if logical == schema.logical:
                return -2
            if logical.rpartition("-")[0] == schema.logical.rpartition("-")[0] != "":
                return -1
            return 9 if written["type"] == schema.kind else None
        if branch.kind not in kinds:
            return None
        return 2 * kinds.index(branch.kind) + (1 if written else 0)  # a plain type before an enum or a fixed

    found = [(near, index) for index, branch in enumerate(union.members) if (near := distance(branch)) is not None]
    if not found:
        raise BadValue(f"expected {' or '.join(map(str, union.members))}, found {schema}")
    return min(found)[1]


def connect_meaning(schema: Schema) -> Meaning | None:
    """What Kafka Connect's converter has noted in the schema. Raises BadValue."""
    written = schema.written
    if "connect.name" not in written:
        return None
    return meaning_of(written["connect.name"], written.get("connect.parameters") or written)


def natural(schema: Schema, raw: Any) -> Any:
    """A value in the writer's own terms."""
    if meaning := connect_meaning(schema):
        return meaning.natural(raw)
    if schema.kind == "float":
        return from_single(raw)
    return logical_types.read(schema.logical, raw, schema.scale) if schema.logical else raw


def resolve_scalar(schema: Schema, kind: Type, raw: Any) -> Any:
    if meaning := connect_meaning(schema):
        return DescribedField(Meant(meaning, raw)).read(kind)
    written = kind.avro or {}
    if schema.kind in ("record", "array", "map") or not kind.is_scalar:
        raise BadValue(f"expected {kind.required()}, found {schema}")
    if schema.kind == "float":
        raw = from_single(raw)
    elif schema.logical:
        if kind.kind != "bytes" and (not kind.is_number or schema.logical.endswith("decimal")):
            raw = natural(schema, raw)
    elif written and (logical := logical_types.name_of(written)) and type(raw) is _HELD_AS[written["type"]]:
        raw = logical_types.read(logical, raw, kind.scale)  # a writer that names no logical type means the reader's
    raw = _as_text_or_bytes(raw, kind)
    if kind.symbols and isinstance(raw, str) and raw not in kind.symbols:
        raw = written.get("default", raw)
    return values.read(kind, raw)


def resolve(schema: Schema, kind: Type, raw: Any) -> Any:
    """Raises BadValue."""
    schema, raw = schema.branch(raw)
    if schema.kind == kind.kind and kind.kind in _AS_WRITTEN and len(schema.written) == 1 and not kind.avro:
        return values.read(kind, raw)
    if schema.kind == "null":
        return values.read(kind, None)
    if kind.kind == "union":
        index = branch_for(schema, kind)
        value = resolve(schema, kind.members[index].or_null(kind.optional), raw)
        return None if value is None else [index, value]
    if kind.record and schema.kind == "record":
        return {name: _attribute(schema, kind.record, part, raw) for name, part in kind.record.attributes.items()}
    if kind.kind == "list" and schema.kind == "array":
        return [_inside(f"[{index}]", schema.members[0], kind.item, item) for index, item in enumerate(raw)]
    if kind.kind == "map" and schema.kind == "map":
        return {
            values.read_key(kind.members[0], key): _inside(f"[{key!r:.40}]", schema.members[0], kind.item, item)
            for key, item in raw.items()
        }
    if kind.kind == "map" and schema.kind == "array" and list(schema.members[0].fields) == ["key", "value"]:
        return _entries(schema.members[0], kind, raw)
    return resolve_scalar(schema, kind, raw)


def _entries(entry: Schema, kind: Type, raw: list[dict[str, Any]]) -> dict[Any, Any]:
    """Kafka Connect writes a map whose keys are not text as an array."""
    keys = [_inside(f"[{n}]", entry.fields["key"], kind.members[0], pair["key"]) for n, pair in enumerate(raw)]
    items = [_inside(f"[{n}]", entry.fields["value"], kind.item, pair["value"]) for n, pair in enumerate(raw)]
    return dict(zip(keys, items, strict=True))


def _attribute(schema: Schema, owner: EventType, attribute: Attribute, raw: dict[str, Any]) -> Any:
    if (name := field_for(schema, attribute)) and name in raw:  # Debezium's placeholders are taken out
        return _inside("." + attribute.name, schema.fields[name], attribute.type, raw[name])
    if attribute.required:
        raise BadValue(f"missing, and {owner.name} requires it", "." + attribute.name)
    return attribute.default


def _inside(step: str, schema: Schema, kind: Type, raw: Any) -> Any:
    try:
        return resolve(schema, kind, raw)
    except BadValue as error:
        raise error.inside(step) from None


@dataclass(slots=True)
class AvroField:
    schema: Schema
    raw: Any

    def find(self, where: str) -> Field | None:
        schema, raw = self.schema, self.raw
        steps = steps_of(where)
        for taken, step in enumerate(steps):
            schema, raw = schema.branch(raw)
            if schema.kind in ("record", "map") and step in raw:
                schema, raw = schema.fields.get(step) or schema.members[0], raw[step]
            elif schema.kind == "array" and (item := item_of(raw, step)):
                schema, raw = schema.members[0], item[0]
            elif (meaning := connect_meaning(schema)) and meaning.name == JSON:
                return DescribedField(Meant(meaning, raw)).find(".".join(steps[taken:]))
            else:
                return None
        return AvroField(schema, raw)

    def member(self, attribute: Attribute) -> Field | None:
        schema, raw = self.schema.branch(self.raw)
        name = field_for(schema, attribute)
        return AvroField(schema.fields[name], raw[name]) if name and name in raw else None

    def names(self) -> Iterator[str]:
        schema, raw = self.schema.branch(self.raw)
        for name, part in schema.fields.items() if schema.kind == "record" else ():
            yield name
            if name in raw:  # Debezium's placeholders are taken out
                yield from (f"{name}.{inner}" for inner in AvroField(part, raw[name]).names())

    def scalar(self) -> Any:
        value = natural(*self.schema.branch(self.raw))
        return None if value == "" else value

    def read(self, kind: Type) -> Any:
        return resolve(self.schema, kind, self.raw)


def _as_text_or_bytes(raw: object, kind: Type) -> object:
    if isinstance(raw, bytes) and kind.kind == "string":
        return raw.decode("utf-8", "surrogateescape")
    return raw.encode("utf-8", "surrogateescape") if isinstance(raw, str) and kind.kind == "bytes" else raw
