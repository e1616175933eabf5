"""Reads .avsc files into event types. A file may refer to what any other defines."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rejoinder.model import logical_types, types, values
from rejoinder.model.avro_schema import (
    NAMED,
    NO_SCALE,
    NO_SIZE,
    NO_SYMBOLS,
    PRIMITIVES,
    RECORDS,
    BadSchema,
    Definition,
    Parser,
    Schema,
    Undefined,
    Written,
    definitions_in,
    namespace_of,
)
from rejoinder.model.problems import Mistake, Place, Problems, nearest
from rejoinder.model.types import Attribute, EventType, Type

_LOGICAL = {"date": types.DATE, "uuid": types.UUID, "big-decimal": types.DECIMAL}  # the others are times and spans
_BAD_DEFAULT = (ValueError, TypeError, AttributeError, KeyError)


class _File:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.lines = text.splitlines()

    def find(self, word: str, after: Place | None = None) -> Place:
        """JSON keeps no positions, so this takes the first line that has the word."""
        quoted = json.dumps(word, ensure_ascii=False)
        for row in range(max(after.line - 1, 0) if after else 0, len(self.lines)):
            if (column := self.lines[row].find(quoted)) >= 0:
                return Place(self.name, row + 1, column + 1, len(quoted), self.lines[row])
        return after or Place(self.name, 1, source=self.lines[0])


class AvroSchemas:
    def __init__(self, problems: Problems) -> None:
        self.records: dict[str, EventType] = {}  # by full name
        self.parser = Parser()
        self._problems = problems
        self._files: dict[str, _File] = {}

    def add_file(self, name: str, text: str) -> None:
        file = _File(name, text)
        try:
            written = json.loads(text)
            json.dumps(written, ensure_ascii=False).encode()
            definitions = list(definitions_in(written))
        except BadSchema as error:
            raise Mistake(str(error), file.find(error.word)) from None
        except json.JSONDecodeError as error:
            source = file.lines[error.lineno - 1] if error.lineno <= len(file.lines) else ""
            raise Mistake(f"this is not JSON: {error.msg}", Place(name, error.lineno, error.colno, 1, source)) from None
        except ValueError:
            raise Mistake("this schema holds half of a surrogate pair, or too long a number", Place(name)) from None
        except RecursionError:
            raise Mistake("this schema is nested too deeply", Place(name)) from None
        for full, definition in definitions:
            place = file.find(definition["name"])
            first = self.parser.definitions.setdefault(full, definition)
            if first is definition:
                self._files[full] = file
                if definition["type"] in RECORDS:
                    short = full.rpartition(".")[2]
                    self.records[full] = EventType(short, full_name=full, declared=definition, place=place)
            elif _shape(definition) != _shape(first):
                also = self._files[full].find(first["name"])
                self._problems.error(f"`{full}` is defined twice, differently", place, also=also)

    def resolve(self) -> None:
        """Gives every record its attributes, once all files are added."""
        for full in self.records:
            self._fill(full)

    def _fill(self, full: str) -> None:
        record = self.records[full]
        fields = self.parser.definitions[full]["fields"]
        names = [field["name"] for field in fields]
        for field in fields:
            place = self._files[full].find(field["name"], record.place)
            with self._problems.part():
                if field["name"] in record.attributes:
                    raise Mistake(f"`{field['name']}` is defined twice", place)
                record.attributes[field["name"]] = self._attribute(field, namespace_of(full), place, names)

    def _attribute(self, field: Definition, namespace: str, place: Place, names: list[str]) -> Attribute:
        """An alias that is also a field's name is dropped: that field has the first claim."""
        try:
            schema = self.parser.parse(field["type"], namespace)
            kind = self._type_of(schema)
        except Undefined as error:
            raise Mistake(str(error), place, nearest(error.word, [*PRIMITIVES, *self.parser.definitions])) from None
        except BadSchema as error:
            raise Mistake(str(error), place) from None
        aliases = field.get("aliases")
        free = [a for a in aliases if isinstance(a, str) and a not in names] if isinstance(aliases, list) else []
        attribute = Attribute(field["name"], kind, aliases=tuple(free))
        if "default" not in field:
            return attribute
        try:
            return replace(attribute, default=self._default(schema, field["default"]), has_default=True)
        except _BAD_DEFAULT:
            raise Mistake(f"the default of `{field['name']}` is not a value of type {kind}", place) from None

    def _type_of(self, schema: Schema) -> Type:
        members = [self._type_of(member) for member in schema.members]
        if schema.kind == "union":
            real = tuple(branch for branch in members if branch.kind != "null")
            kind = real[0] if len(real) == 1 else Type("union", members=real) if real else types.NULL
            return kind.or_null(len(real) < len(members))
        if schema.kind == "record":
            return Type("record", record=self.records[schema.name])
        if schema.kind == "array":
            return types.list_of(*members)
        if schema.kind == "map":
            return Type("map", members=(types.STRING, *members))
        return _scalar_type(schema)

    def _default_of_union(self, schema: Schema, kind: Type, default: Written) -> object:
        for index, branch in enumerate(branch for branch in schema.members if branch.kind != "null"):
            with suppress(*_BAD_DEFAULT):
                value = self._default(branch, default)
                return [index, value] if kind.kind == "union" else value
        raise ValueError

    def _default(self, schema: Schema, default: Written) -> Any:
        """Avro writes a default in the underlying type: bytes as code points, times as counts."""
        kind = self._type_of(schema)
        if default is None:
            return values.read(kind, None)
        if schema.kind == "union":
            return self._default_of_union(schema, kind, default)
        if schema.kind == "record":
            parts = {}
            for field in schema.written["fields"]:
                part = self.parser.parse(field["type"], namespace_of(schema.name))
                parts[field["name"]] = self._default(part, default.get(field["name"], field.get("default")))
            return parts
        if schema.kind == "array" and isinstance(default, list):
            return [self._default(schema.members[0], item) for item in default]
        if schema.kind == "map":
            return {key: self._default(schema.members[0], item) for key, item in default.items()}
        if schema.kind in ("bytes", "fixed"):
            default = default.encode("latin-1")
        if schema.logical:
            default = logical_types.read(schema.logical, default, schema.scale)
        return values.read(kind, default)


def _scalar_type(schema: Schema) -> Type:
    """An application's own schemas are held to the specification more strictly than a writer's."""
    written = schema.written
    if schema.kind == "fixed" and (type(written["size"]) is not int or not 0 <= written["size"] < 2**31):
        raise BadSchema(NO_SIZE)
    if schema.logical == "decimal":
        return _decimal_type(schema)
    if schema.logical:
        temporal = types.TIMESTAMP if "timestamp" in schema.logical else types.DURATION
        return replace(_LOGICAL.get(schema.logical, temporal), avro=written)
    if schema.kind == "enum":
        if not schema.symbols or list(schema.symbols) != written["symbols"]:
            raise BadSchema(NO_SYMBOLS)
        return Type("string", symbols=schema.symbols, avro=written)
    if schema.kind == "fixed":
        return Type("bytes", size=schema.size, avro=written)
    return types.NULL if schema.kind == "null" else Type(schema.kind)


def _shape(schema: Written, outermost: bool = True) -> Written:
    """What two definitions of one name must share: files that stand alone often repeat a type."""
    if isinstance(schema, list):
        return [_shape(part, False) for part in schema]
    if not isinstance(schema, dict):
        return schema.rpartition(".")[2] if isinstance(schema, str) else schema
    if schema.get("type") in NAMED and not outermost:
        return _shape(schema["name"])
    return {key: _shape(value, False) for key, value in schema.items() if key not in ("doc", "namespace")}


def _decimal_type(schema: Schema) -> Type:
    precision = schema.written.get("precision")
    is_whole = type(precision) is int and type(schema.written.get("scale", 0)) is int
    if not precision or not is_whole or not 0 <= schema.scale <= precision:
        raise BadSchema(NO_SCALE)
    return Type("decimal", precision=precision, scale=schema.scale, avro=schema.written)
