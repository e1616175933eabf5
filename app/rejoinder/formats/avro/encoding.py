"""Avro's binary encoding: fastavro reads and writes it, once the data is known to be within the limits."""

import io
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from rejoinder.formats.limits import MOST_DEPTH, MOST_EMPTY_ITEMS, too_deep
from rejoinder.model.avro_schema import (
    CONTENTS,
    PRIMITIVES,
    BadSchema,
    Parser,
    Schema,
    Undefined,
    Written,
    definitions_in,
)
from rejoinder.model.logical_types import read_long
from rejoinder.model.values import BadValue

WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}


@lru_cache(4096)
def _for_fastavro(schema: Schema) -> Any:
    import fastavro

    return fastavro.parse_schema(_bare(schema, {}))


def read_raw(schema: Schema, data: bytes, start: int) -> Any:
    """Underlying values only, with each union's as `{branch index as text: value}`. Raises BadValue."""
    import fastavro

    if (end := end_of(schema, data, start)) < len(data):
        raise BadValue(f"not Avro of the schema {schema}: {len(data) - end} bytes are left over")
    stream = io.BytesIO(data[start:])
    return fastavro.schemaless_reader(stream, _for_fastavro(schema), handle_unicode_errors="surrogateescape")


def write_raw(schema: Schema, raw: object) -> bytes:
    import fastavro

    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, _for_fastavro(schema), raw)
    return stream.getvalue()


def in_branch(union: Schema, index: int, raw: object) -> tuple[str, object]:
    """A union's value for `write_raw`."""
    return f"u{id(union)}_{index}", {str(index): raw}


def _bare(schema: Schema, named: dict[Schema, str]) -> Written:
    """The same encoding without logical types, which fastavro reads in the host's zone.

    A record around each branch of a union takes no bytes, and tells which branch was written.
    """
    if schema in named:
        return named[schema]
    if schema.kind == "union":
        names = [in_branch(schema, index, None)[0] for index in range(len(schema.members))]
        return [
            {"type": "record", "name": name, "fields": [{"name": str(index), "type": _bare(branch, named)}]}
            for index, (name, branch) in enumerate(zip(names, schema.members, strict=True))
        ]
    if schema.kind in CONTENTS:
        return {"type": schema.kind, CONTENTS[schema.kind]: _bare(schema.members[0], named)}
    if schema.kind in PRIMITIVES:
        return schema.kind
    head = {"type": schema.kind, "name": named.setdefault(schema, f"n{len(named)}")}
    if schema.kind == "record":
        return head | {"fields": [{"name": name, "type": _bare(part, named)} for name, part in schema.fields.items()]}
    return head | ({"symbols": list(schema.symbols)} if schema.kind == "enum" else {"size": schema.size})


def parse(written: Written, references: Iterable[Written] = ()) -> Schema:
    """A writer's schema, which may use what the `references` define. Raises BadValue."""
    parser = Parser()
    try:
        parser.definitions.update(definitions_in([*references, written]))
        schema = parser.parse(written)
        parser.fill_records()
        _for_fastavro(schema)  # so that what fastavro refuses is refused now
    except Undefined as error:
        raise BadValue(f"the writer's schema uses {error.word[:60]!r}, which it does not define") from None
    except Exception as error:
        cause = str(error) if isinstance(error, BadSchema) else repr(error)
        raise BadValue(f"the writer's schema is not valid Avro: {cause:.200}") from None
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
        what = "an enum" if kind == "enum" else "a union"
        raise BadValue(f"not Avro: it chooses number {number} in {what} that has no such part")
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
            if position == start:
                empty += 1
            if empty > MOST_EMPTY_ITEMS:
                raise BadValue(f"an array holds more than {MOST_EMPTY_ITEMS} items that take no bytes")
            if position > len(data):
                raise IndexError
