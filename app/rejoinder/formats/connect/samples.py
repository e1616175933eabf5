"""The columns of Kafka Connect's records, by their schemas."""

from typing import Any

from rejoinder.formats.connect import meanings, temporal
from rejoinder.formats.connect.meanings import Meaning, meaning_of
from rejoinder.formats.limits import MOST_DEPTH
from rejoinder.formats.samples import Declared

_PLAIN = {"int8": "long", "int16": "long", "int32": "long", "int64": "long", "float32": "double", "float64": "double"}
_BY_NAME = {
    meanings.VARIABLE_DECIMAL: "decimal(60,20)",
    meanings.JSON: "string",
    meanings.BITS: "string",
    meanings.ENUM_SET: "list<string>",
    temporal.YEAR: "long",
}


def type_of(meaning: Meaning) -> str:
    if meaning.name == meanings.DECIMAL:
        return f"decimal(60,{min(max(meaning.size, 0), 60)})"
    if meaning.name in _BY_NAME:
        return _BY_NAME[meaning.name]
    return (
        "timestamp" if meaning.name.endswith("Timestamp") else "date" if meaning.name.endswith("Date") else "duration"
    )


def declared_by(schema: Any, optional: bool = False, depth: int = 0) -> object:
    """The shape of a value that the JSON converter's schema describes, or None if that is none. Raises BadValue."""
    if type(schema) is not dict or depth > MOST_DEPTH:
        return None
    optional, kind = optional or bool(schema.get("optional")), str(schema.get("type"))
    if meaning := meaning_of(schema.get("name"), schema.get("parameters")):
        return Declared(type_of(meaning), optional)
    if kind == "struct":
        return columns_of(schema, optional, depth)
    if kind == "array":
        return [declared_by(schema.get("items"), False, depth + 1)] if not optional else _list_or_null(schema, depth)
    if kind == "map":
        item = declared_by(schema.get("values"), False, depth + 1)
        return Declared(f"map<optional<{item.type}>>", optional) if isinstance(item, Declared) else None
    known = kind in ("string", "boolean", "bytes", "float", "double")
    return Declared(_PLAIN.get(kind, kind), optional) if known or kind in _PLAIN else None


def _list_or_null(schema: dict[str, Any], depth: int) -> object:
    item = declared_by(schema.get("items"), False, depth + 1)
    return Declared(f"list<optional<{item.type}>>", True) if isinstance(item, Declared) else [item]


def parts_of(struct: Any) -> dict[str, Any]:
    fields = struct.get("fields") if type(struct) is dict else None
    return {str(part.get("field")): part for part in fields if type(part) is dict} if type(fields) is list else {}


def columns_of(struct: Any, optional: bool = False, depth: int = 0) -> dict[str, object]:
    return {name: declared_by(part, optional, depth + 1) for name, part in parts_of(struct).items()}
