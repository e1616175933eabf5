"""Reads .avsc files into event types. A file may refer to what any other defines."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rejoinder.model import logical_types, types, values
from rejoinder.model.problems import Mistake, Place, Problems, nearest
from rejoinder.model.types import Attribute, EventType, Type

_PRIMITIVES = {"null": types.NULL} | {
    k: Type(k) for k in ("boolean", "int", "long", "float", "double", "string", "bytes")
}
_NAMED = ("record", "error", "enum", "fixed")
_TIME_UNITS = ("millis", "micros", "nanos")
_LOGICAL = {
    ("int", "date"): types.DATE,
    ("int", "time-millis"): types.DURATION,
    ("long", "time-micros"): types.DURATION,
    ("long", "duration-micros"): types.DURATION,
    ("string", "uuid"): types.UUID,
    ("bytes", "big-decimal"): types.DECIMAL,
    **{
        ("long", f"{kind}-{unit}"): types.TIMESTAMP for kind in ("timestamp", "local-timestamp") for unit in _TIME_UNITS
    },
}


def full_name(name: str, namespace: str) -> str:
    return name if "." in name or not namespace else f"{namespace}.{name}"


class _File:
    def __init__(self, name: str, text: str) -> None:
        self.name, self.lines = name, text.splitlines()

    def find(self, word: Any, after: Place | None = None) -> Place:
        """JSON keeps no positions, so this takes the first line that has the word."""
        quoted = json.dumps(word, ensure_ascii=False)
        for row in range(max(after.line - 1, 0) if after else 0, len(self.lines)):
            if (column := self.lines[row].find(quoted)) >= 0:
                return Place(self.name, row + 1, column + 1, len(quoted), self.lines[row])
        return after or Place(self.name, 1, source=self.lines[0])


class AvroSchemas:
    def __init__(self, problems: Problems) -> None:
        self.records: dict[str, EventType] = {}  # by full name
        self.definitions: dict[str, dict[str, Any]] = {}  # every named type as written, by full name
        self._problems = problems
        self._files: dict[str, _File] = {}
        self._filled: set[str] = set()

    def add_file(self, name: str, text: str) -> None:
        file = _File(name, text)
        try:
            written = json.loads(text)
            json.dumps(written, ensure_ascii=False).encode()
            definitions = list(_named_types(written, "", file))
        except json.JSONDecodeError as error:
            source = file.lines[error.lineno - 1] if error.lineno <= len(file.lines) else ""
            raise Mistake(f"this is not JSON: {error.msg}", Place(name, error.lineno, error.colno, 1, source)) from None
        except ValueError:
            raise Mistake("this schema holds half of a surrogate pair, or too long a number", Place(name)) from None
        except RecursionError:
            raise Mistake("this schema is nested too deeply", Place(name)) from None
        for full, definition in definitions:
            place = file.find(definition["name"])
            if full not in self.definitions:
                self.definitions[full], self._files[full] = definition, file
                if definition["type"] in ("record", "error"):
                    short = full.rpartition(".")[2]
                    self.records[full] = EventType(short, full_name=full, declared=definition, place=place)
            elif _shape(definition) != _shape(self.definitions[full]):
                first = self._files[full].find(self.definitions[full]["name"])
                self._problems.error(f"`{full}` is defined twice, differently", place, also=first)

    def resolve(self) -> None:
        """Gives every record its attributes, once all files are added."""
        for full in self.records:
            self._fill(full)

    def _fill(self, full: str) -> None:
        if full in self._filled:
            return
        self._filled.add(full)
        record, file, namespace = self.records[full], self._files[full], full.rpartition(".")[0]
        names = [field["name"] for field in self.definitions[full]["fields"]]
        for field in self.definitions[full]["fields"]:
            place = file.find(field["name"], record.place)
            with self._problems.part():
                if field["name"] in record.attributes:
                    raise Mistake(f"`{field['name']}` is defined twice", place)
                record.attributes[field["name"]] = self._attribute(field, namespace, place, names)

    def _attribute(self, field: dict[str, Any], namespace: str, place: Place, names: list[str]) -> Attribute:
        """An alias that is also a field's name is dropped: that field has the first claim."""
        kind, aliases = self.type_of(field["type"], namespace, place), field.get("aliases")
        free = [a for a in aliases if isinstance(a, str) and a not in names] if isinstance(aliases, list) else []
        attribute = Attribute(field["name"], kind, aliases=tuple(free))
        if "default" not in field:
            return attribute
        try:
            return replace(
                attribute, default=self._default(field["type"], namespace, field["default"]), has_default=True
            )
        except (ValueError, TypeError, AttributeError, KeyError):
            raise Mistake(f"the default of `{field['name']}` is not a value of type {kind}", place) from None

    def look_up(self, schema: Any, namespace: str) -> tuple[Any, str]:
        """Follows a name to its definition. Returns that and the namespace inside it."""
        if isinstance(schema, dict) and schema.get("type") in _NAMED:
            return schema, _name_of(schema, namespace).rpartition(".")[0]
        if isinstance(schema, dict) and not isinstance(schema.get("type"), str):
            return self.look_up(schema.get("type"), namespace)
        name = schema["type"] if isinstance(schema, dict) else schema
        if isinstance(name, str) and name not in _PRIMITIVES:
            for full in (full_name(name, namespace), name):
                if full in self.definitions:
                    return self.definitions[full], full.rpartition(".")[0]
        return schema, namespace

    def type_of(self, schema: Any, namespace: str, place: Place) -> Type:
        schema, namespace = self.look_up(schema, namespace)
        if isinstance(schema, list):
            branches = [self.type_of(branch, namespace, place) for branch in schema]
            real = tuple(branch for branch in branches if branch.kind != "null")
            kind = real[0] if len(real) == 1 else Type("union", members=real) if real else types.NULL
            return kind.or_null(len(real) < len(branches))
        details = schema if isinstance(schema, dict) else {"type": schema}
        name, logical = details["type"], details.get("logicalType")
        if not isinstance(name, str):
            raise Mistake("this is not an Avro type", place)
        if name == "fixed" and (type(details.get("size")) is not int or not 0 <= details["size"] < 2**31):
            raise Mistake("this fixed needs `size`, a number of bytes", place)
        if logical == "decimal" and name in ("bytes", "fixed"):
            precision, scale = details.get("precision"), details.get("scale", 0)
            if type(precision) is not int or type(scale) is not int or not 0 <= scale <= precision or not precision:
                raise Mistake("a decimal needs a `precision`, and a `scale` no greater than that", place)
            return Type("decimal", precision=precision, scale=scale, avro=details)
        if isinstance(logical, str) and (name, logical) in _LOGICAL:
            return replace(_LOGICAL[name, logical], avro=details)
        if name in _PRIMITIVES:
            return _PRIMITIVES[name]
        return self._complex(details, namespace, place)

    def _complex(self, details: dict[str, Any], namespace: str, place: Place) -> Type:
        match details:
            case {"type": "record" | "error", "name": name}:
                return Type("record", record=self.records[full_name(name, namespace)])
            case {"type": "enum", "symbols": [*symbols]} if symbols and all(isinstance(s, str) for s in symbols):
                return Type("string", symbols=tuple(symbols), avro=details)
            case {"type": "fixed", "size": 16, "logicalType": "uuid"}:
                return replace(types.UUID, avro=details)
            case {"type": "fixed", "size": 12, "logicalType": "duration"}:
                return replace(types.DURATION, avro=details)
            case {"type": "fixed", "size": int(size)}:
                return Type("bytes", size=size, avro=details)
            case {"type": "array", "items": items}:
                return types.list_of(self.type_of(items, namespace, place))
            case {"type": "map", "values": items}:
                return Type("map", members=(types.STRING, self.type_of(items, namespace, place)))
        name = details["type"]
        needs = {"enum": "symbols", "array": "items", "map": "values"}
        if name in needs:
            raise Mistake(f"this {name} needs `{needs[name]}`", place)
        raise Mistake(f"there is no Avro type `{name}`", place, nearest(name, [*_PRIMITIVES, *self.definitions]))

    def _default(self, schema: Any, namespace: str, default: Any) -> Any:
        """Avro writes a default in the underlying type: bytes as code points, times as counts."""
        schema, namespace = self.look_up(schema, namespace)
        kind = self.type_of(schema, namespace, Place(""))
        if default is None:
            return values.read(kind, None)
        if isinstance(schema, list):
            for index, branch in enumerate(b for b in schema if b not in ("null", {"type": "null"})):
                try:
                    value = self._default(branch, namespace, default)
                except (ValueError, TypeError, AttributeError, KeyError):
                    continue
                return [index, value] if kind.kind == "union" else value
            raise ValueError
        if kind.record:
            self._fill(kind.record.full_name)
            fields = kind.record.declared["fields"] if kind.record.declared else []
            return {
                f["name"]: self._default(f["type"], namespace, default.get(f["name"], f.get("default"))) for f in fields
            }
        if kind.kind == "list" and isinstance(default, list):
            return [self._default(schema["items"], namespace, item) for item in default]
        if kind.kind == "map":
            return {key: self._default(schema["values"], namespace, item) for key, item in default.items()}
        underlying = schema["type"] if isinstance(schema, dict) else schema
        if underlying in ("bytes", "fixed"):
            default = default.encode("latin-1")
        if kind.avro and (logical := logical_types.name_of(kind.avro)):
            default = logical_types.read(logical, default, kind.scale)
        return values.read(kind, default)


def _name_of(definition: dict[str, Any], namespace: str) -> str:
    return full_name(definition["name"], definition.get("namespace", namespace) or "")


def _named_types(schema: Any, namespace: str, file: _File) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(schema, list):
        for branch in schema:
            yield from _named_types(branch, namespace, file)
    elif isinstance(schema, dict) and schema.get("type") in _NAMED:
        if not isinstance(schema.get("name"), str) or not isinstance(schema.get("namespace") or "", str):
            raise Mistake(f"this {schema['type']} needs a `name`", file.find(schema["type"]))
        full, fields = (
            _name_of(schema, namespace),
            schema.get("fields") if schema["type"] in ("record", "error") else [],
        )
        if not isinstance(fields, list) or not all(_is_field(field) for field in fields):
            raise Mistake(f"`{full}` needs `fields`, each with a `name` and a `type`", file.find(schema["name"]))
        yield full, schema
        for field in fields:
            yield from _named_types(field["type"], full.rpartition(".")[0], file)
    elif isinstance(schema, dict):
        for key in ("type", "items", "values"):
            yield from _named_types(schema.get(key), namespace, file)


def _is_field(field: Any) -> bool:
    return isinstance(field, dict) and isinstance(field.get("name"), str) and "type" in field


def _shape(schema: Any, outermost: bool = True) -> Any:
    """What two definitions of one name must share: files that stand alone often repeat a type."""
    if isinstance(schema, list):
        return [_shape(part, False) for part in schema]
    if not isinstance(schema, dict):
        return schema.rpartition(".")[2] if isinstance(schema, str) else schema
    if schema.get("type") in _NAMED and not outermost:
        return _shape(schema["name"])
    return {key: _shape(value, False) for key, value in schema.items() if key not in ("doc", "namespace")}
