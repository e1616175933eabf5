"""JSON Schema (draft 7) for values as Rejoinder writes them. It reads more spellings than these."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from rejoinder.model import values
from rejoinder.model.types import Attribute, EventType, Type

Json: TypeAlias = dict[str, Any]
TEXT: Json = {"type": "string"}
TIME: Json = {"type": "string", "format": "date-time"}
_SCALARS: dict[str, Json] = {
    "null": {"type": "null"},
    "boolean": {"type": "boolean"},
    "int": {"type": "integer", "format": "int32"},
    "long": {"type": "integer", "format": "int64"},
    "float": {"type": "number"},
    "double": {"type": "number"},
    "decimal": {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?$"},
    "string": TEXT,
    "bytes": {"type": "string", "contentEncoding": "base64"},
    "timestamp": TIME,
    "duration": {"type": "number", "description": "Seconds"},
    "date": {"type": "string", "format": "date"},
}


def object_of(members: Iterable[tuple[tuple[str, ...], Json, bool]]) -> Json:
    """Each member is the steps of its path, its schema, and whether it is required."""
    top: Json = {"type": "object"}
    for steps, schema, is_required in members:
        parent = top
        for depth, step in enumerate(steps, 1):
            if step.isdigit() and parent is not top:  # a list's item: nothing is said of what lies in it
                parent["type"] = ["array", "object"]
                break
            if is_required and step not in parent.setdefault("required", []):
                parent["required"].append(step)
            fresh = dict(schema) if depth == len(steps) else {"type": ["object", "null"]}
            parent = parent.setdefault("properties", {}).setdefault(step, fresh)
    return top


def envelope_of(labels: Iterable[str], data: Json, *required: str) -> Json:
    """`type` and `data` are always required."""
    parts = {"type": TEXT | {"enum": list(labels)}, "time": TIME, "id": TEXT, "data": data}
    return object_of(((key,), part, key in ("type", "data", *required)) for key, part in parts.items())


class JsonSchemas:
    """Records are referred to as `prefix` and their name, and gathered in `records`."""

    def __init__(self, prefix: str) -> None:
        self.records: dict[str, Json] = {}
        self._prefix = prefix

    def of_record(self, kind: EventType) -> Json:
        if kind.name not in self.records:
            self.records[kind.name] = {}  # a record may hold itself
            members = [((name,), self.of_attribute(a), a.required) for name, a in kind.attributes.items()]
            self.records[kind.name] = object_of(members)
        return {"$ref": self._prefix + kind.name}

    def of_attribute(self, attribute: Attribute) -> Json:
        schema = self.of_type(attribute.type)
        if attribute.has_default and "$ref" not in schema:
            return schema | {"default": values.write(attribute.type, attribute.default)}
        return schema

    def of_type(self, kind: Type) -> Json:
        if kind.optional and kind.kind != "null":
            return {"anyOf": [self.of_type(kind.required()), {"type": "null"}]}
        if kind.record:
            return self.of_record(kind.record)
        if kind.kind == "list":
            return {"type": "array", "items": self.of_type(kind.item)}
        if kind.kind == "map":
            return {"type": "object", "additionalProperties": self.of_type(kind.item)}
        if kind.kind == "union":
            named = [object_of([((values.branch_name(part),), self.of_type(part), True)]) for part in kind.members]
            return {"anyOf": [*map(self.of_type, kind.members), *named]}
        if kind.symbols:
            return {"type": "string", "enum": list(kind.symbols)}
        return {"type": "string", "format": "uuid"} if kind.uuid else dict(_SCALARS[kind.kind])
