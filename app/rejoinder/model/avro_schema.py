"""Parses Avro schemas, both those of an application's .avsc files and those that records were written with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from rejoinder.model import logical_types

Written: TypeAlias = Any  # a schema's JSON, not yet checked
Definition: TypeAlias = dict[str, Written]
PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "string", "bytes")
RECORDS = ("record", "error")
NAMED = (*RECORDS, "enum", "fixed")
CONTENTS = {"array": "items", "map": "values"}  # the key that says what each holds
NO_SIZE = "this fixed needs `size`, a number of bytes"
NO_SCALE = "a decimal needs a `precision`, and a `scale` no greater than that"
NO_SYMBOLS = "this enum needs `symbols`"


class BadSchema(ValueError):
    """`word` stands in the JSON near the fault, if that is known."""

    def __init__(self, cause: str, word: str = "") -> None:
        super().__init__(cause)
        self.word = word


class Undefined(BadSchema):
    """`word` is the name that no schema defines."""


@dataclass(eq=False, repr=False)
class Schema:
    kind: str
    written: Definition = field(default_factory=dict)
    name: str = ""  # in full
    logical: str = ""
    fields: dict[str, Schema] = field(default_factory=dict)
    members: list[Schema] = field(default_factory=list)  # a union's branches, or what an array or a map holds
    symbols: tuple[str, ...] = ()
    size: int | None = None
    scale: int = 0

    def __str__(self) -> str:
        return self.logical or self.name or self.kind

    def branch(self, raw: Any) -> tuple[Schema, Any]:
        """Looks through a union to the value in it."""
        if self.kind != "union":
            return self, raw
        ((index, value),) = raw.items()
        return self.members[int(index)], value


def full_name(name: str, namespace: str) -> str:
    return name if "." in name or not namespace else f"{namespace}.{name}"


def namespace_of(name: str) -> str:
    return name.rpartition(".")[0]


def defined_name(definition: Definition, namespace: str) -> str:
    return full_name(definition["name"], definition.get("namespace", namespace) or "")


def definitions_in(written: Written, namespace: str = "") -> Iterator[tuple[str, Definition]]:
    """Each named type with its full name. Raises BadSchema."""
    if isinstance(written, list):
        for branch in written:
            yield from definitions_in(branch, namespace)
    elif isinstance(written, dict) and written.get("type") in NAMED:
        if not isinstance(written.get("name"), str) or not isinstance(written.get("namespace") or "", str):
            raise BadSchema(f"this {written['type']} needs a `name`", written["type"])
        name = defined_name(written, namespace)
        fields = written.get("fields") if written["type"] in RECORDS else []
        if not isinstance(fields, list) or not all(map(_is_field, fields)):
            raise BadSchema(f"`{name}` needs `fields`, each with a `name` and a `type`", written["name"])
        yield name, written
        for part in fields:
            yield from definitions_in(part["type"], namespace_of(name))
    elif isinstance(written, dict):
        for key in ("type", *CONTENTS.values()):
            yield from definitions_in(written.get(key), namespace)


def _is_field(part: object) -> bool:
    return isinstance(part, dict) and isinstance(part.get("name"), str) and "type" in part


class Parser:
    """Parses schemas that may refer to any of its `definitions`, in any order."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}  # by full name
        self._named: dict[int, Schema] = {}  # by the identity of its definition
        self._unfilled: list[Schema] = []

    def look_up(self, written: Written, namespace: str) -> tuple[Written, str]:
        """Follows a name to its definition. Returns that and the namespace inside it."""
        if isinstance(written, dict) and written.get("type") in NAMED:
            return written, namespace_of(defined_name(written, namespace))
        if isinstance(written, dict) and not isinstance(written.get("type"), str):
            return self.look_up(written.get("type"), namespace)
        name = written["type"] if isinstance(written, dict) else written
        if isinstance(name, str) and name not in PRIMITIVES:
            for full in (full_name(name, namespace), name):
                if full in self.definitions:
                    return self.definitions[full], namespace_of(full)
        return written, namespace

    def parse(self, written: Written, namespace: str = "") -> Schema:
        """Raises BadSchema. Records get their fields only from `fill_records`, so that a fault stays in its field."""
        written, namespace = self.look_up(written, namespace)
        if isinstance(written, list):
            return Schema("union", members=[self.parse(branch, namespace) for branch in written])
        details = written if isinstance(written, dict) else {"type": written}
        if id(details) in self._named:
            return self._named[id(details)]
        schema = _without_parts(details)
        if schema.kind in CONTENTS:
            if CONTENTS[schema.kind] not in details:
                raise BadSchema(f"this {schema.kind} needs `{CONTENTS[schema.kind]}`")
            schema.members = [self.parse(details[CONTENTS[schema.kind]], namespace)]
        elif schema.kind in NAMED and "name" in details:
            schema.name = full_name(details["name"], namespace)
            self._named[id(details)] = schema
            if schema.kind in RECORDS:
                schema.kind = "record"
                self._unfilled.append(schema)
        elif schema.kind not in PRIMITIVES:
            raise Undefined(f"there is no Avro type `{schema.kind}`", schema.kind)
        return schema

    def fill_records(self) -> None:
        while self._unfilled:
            record = self._unfilled.pop()
            for part in record.written["fields"]:
                record.fields[part["name"]] = self.parse(part["type"], namespace_of(record.name))


def _without_parts(details: Definition) -> Schema:
    if not isinstance(details["type"], str):
        raise BadSchema("this is not an Avro type")
    schema = Schema(details["type"], details, logical=logical_types.name_of(details))
    if schema.kind == "fixed":
        schema.size = abs(_whole(details.get("size"), NO_SIZE))
    if schema.logical == "decimal":
        schema.scale = _whole(details.get("scale", 0), NO_SCALE)
    if schema.kind == "enum":
        if not isinstance(details.get("symbols"), list):
            raise BadSchema(NO_SYMBOLS)
        schema.symbols = tuple(map(str, details["symbols"]))
    return schema


def _whole(written: Written, fault: str) -> int:
    try:
        return int(written)
    except (TypeError, ValueError, OverflowError):
        raise BadSchema(fault) from None
