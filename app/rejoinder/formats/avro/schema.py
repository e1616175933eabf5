"""A writer's schema as a graph, and the raw reading and writing that fastavro does for it."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rejoinder.formats.limits import MOST_DEPTH, MOST_EMPTY_ITEMS, too_deep
from rejoinder.model import logical_types
from rejoinder.model.avsc import full_name
from rejoinder.model.logical_types import read_long
from rejoinder.model.values import BadValue

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "string", "bytes")
WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}


@dataclass(eq=False, repr=False)
class Schema:
    kind: str
    name: str = ""  # in full
    logical: str = ""
    fields: dict[str, Schema] = field(default_factory=dict)
    members: list[Schema] = field(default_factory=list)  # a union's branches, or what an array or a map holds
    symbols: tuple[str, ...] = ()
    size: int | None = None
    scale: int = 0

    def __str__(self) -> str:
        return self.logical or self.name or self.kind

    @cached_property
    def _for_fastavro(self) -> Any:
        import fastavro

        return fastavro.parse_schema(_bare(self, {}))

    def read(self, data: bytes, start: int = 0) -> Any:
        """Underlying values only, with each union's as `{branch index as text: value}`. Raises BadValue."""
        import fastavro

        if (end := end_of(self, data, start)) < len(data):
            raise BadValue(f"not Avro of the schema {self}: {len(data) - end} bytes are left over")
        stream = io.BytesIO(data[start:])
        return fastavro.schemaless_reader(stream, self._for_fastavro, handle_unicode_errors="surrogateescape")

    def write(self, raw: Any) -> bytes:
        """Takes what `read` gives."""
        import fastavro

        stream = io.BytesIO()
        fastavro.schemaless_writer(stream, self._for_fastavro, raw)
        return stream.getvalue()

    def branch(self, raw: Any) -> tuple[Schema, Any]:
        """Looks through a union to the value in it."""
        if self.kind != "union":
            return self, raw
        ((index, value),) = raw.items()
        return self.members[int(index)], value

    def in_branch(self, index: int, raw: Any) -> Any:
        """A union's value for `write`."""
        return f"u{id(self)}_{index}", {str(index): raw}


def _bare(schema: Schema, named: dict[Schema, str]) -> Any:
    """The same encoding without logical types, which fastavro reads in the host's zone.

    A record around each branch of a union takes no bytes, and tells which branch was written.
    """
    if schema in named:
        return named[schema]
    if schema.kind == "union":
        names = [schema.in_branch(index, None)[0] for index in range(len(schema.members))]
        return [
            {"type": "record", "name": name, "fields": [{"name": str(index), "type": _bare(branch, named)}]}
            for index, (name, branch) in enumerate(zip(names, schema.members, strict=True))
        ]
    if schema.kind in ("array", "map"):
        return {"type": schema.kind, "items" if schema.kind == "array" else "values": _bare(schema.members[0], named)}
    if schema.kind in PRIMITIVES:
        return schema.kind
    head = {"type": schema.kind, "name": named.setdefault(schema, f"n{len(named)}")}
    if schema.kind == "record":
        return head | {"fields": [{"name": name, "type": _bare(part, named)} for name, part in schema.fields.items()]}
    return head | ({"symbols": list(schema.symbols)} if schema.kind == "enum" else {"size": schema.size})


def parse(written: Any, references: Iterable[Any] = ()) -> Schema:
    """Reads a schema's JSON, after those that it refers to. Raises BadValue."""
    named: dict[str, Schema] = {}
    try:
        for reference in references:
            _parse(reference, "", named)
        schema = _parse(written, "", named)
        schema._for_fastavro  # noqa: B018 - so that what fastavro refuses is refused now
    except BadValue:
        raise
    except Exception as error:
        raise BadValue(f"the writer's schema is not valid Avro: {error!r:.200}") from None
    return schema


def _parse(written: Any, namespace: str, named: dict[str, Schema]) -> Schema:
    if isinstance(written, list):
        return Schema("union", members=[_parse(branch, namespace, named) for branch in written])
    details = written if isinstance(written, dict) else {"type": written}
    kind = details["type"]
    if not isinstance(kind, str):
        return _parse(kind, namespace, named)
    schema = Schema(kind, logical=logical_types.name_of(details))
    if schema.logical == "decimal":
        schema.scale = int(details.get("scale", 0))
    if kind in ("array", "map"):
        schema.members = [_parse(details["items" if kind == "array" else "values"], namespace, named)]
    elif kind in ("record", "error", "enum", "fixed"):
        schema.name = full_name(details["name"], details.get("namespace", namespace) or "")
        named[schema.name] = schema
        if kind == "enum":
            schema.symbols = tuple(map(str, details["symbols"]))
        elif kind == "fixed":
            schema.size = abs(int(details["size"]))
        else:
            schema.kind, inner = "record", schema.name.rpartition(".")[0]
            schema.fields = {str(part["name"]): _parse(part["type"], inner, named) for part in details["fields"]}
    elif kind not in PRIMITIVES:
        if not (found := named.get(full_name(kind, namespace)) or named.get(kind)):
            raise BadValue(f"the writer's schema uses {kind[:60]!r}, which it does not define")
        return found
    return schema


def end_of(schema: Schema, data: bytes, start: int) -> int:
    """Where a value ends. It checks what fastavro takes on trust: nesting, counts and indexes. Raises BadValue."""
    try:
        end = skip(schema, data, start, 0)
    except IndexError:
        end = len(data) + 1
    if end > len(data):
        raise BadValue(f"not Avro of the schema {schema}: the data ends too soon")
    return end


def skip(schema: Schema, data: bytes, position: int, depth: int) -> int:
    kind = schema.kind
    if kind in WIDTHS or kind == "fixed":
        return position + (schema.size or WIDTHS.get(kind, 0))
    if kind in ("record", "array", "map"):
        if depth > MOST_DEPTH:
            raise too_deep()
        for part in schema.fields.values():
            position = skip(part, data, position, depth + 1)
        return position if kind == "record" else _skip_items(schema, data, position, depth + 1)
    number, position = read_long(data, position)
    if kind in ("int", "long"):
        return position
    if kind in ("string", "bytes"):
        if number < 0:
            raise BadValue("not Avro: a length in it is negative")
        return position + number
    if not 0 <= number < len(schema.members or schema.symbols):
        raise BadValue(
            f"not Avro: it chooses number {number} in a{'n' * (kind == 'enum')} {kind} that has no such part"
        )
    return skip(schema.members[number], data, position, depth) if kind == "union" else position


_KEY = Schema("string")


def _skip_items(schema: Schema, data: bytes, position: int, depth: int) -> int:
    empty = 0
    while True:
        count, position = read_long(data, position)
        if not count:
            return position
        if count < 0:
            position = read_long(data, position)[1]
        for _ in range(abs(count)):
            start = position
            if schema.kind == "map":
                position = skip(_KEY, data, position, depth)
            position = skip(schema.members[0], data, position, depth)
            empty += position == start
            if empty > MOST_EMPTY_ITEMS:
                raise BadValue(f"an array holds more than {MOST_EMPTY_ITEMS} items that take no bytes")
            if position > len(data):
                raise IndexError
