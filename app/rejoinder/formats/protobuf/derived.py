"""The .proto file of an event type that has none. It stands alone, and numbers the fields in their order."""

import re
from typing import Any

from rejoinder.model import values
from rejoinder.model.types import EventType, Type

_SCALARS = {"boolean": "bool", "int": "int32", "long": "int64", "float": "float", "double": "double"}
_SCALARS |= {"string": "string", "bytes": "bytes"}
_KEYS = ("boolean", "int", "long", "string")  # the other kinds of key are written as text
_IMPORTED = {
    "timestamp": ("google.protobuf.Timestamp", "google/protobuf/timestamp.proto"),
    "duration": ("google.protobuf.Duration", "google/protobuf/duration.proto"),
    "date": ("google.type.Date", "google/type/date.proto"),
    "decimal": ("confluent.type.Decimal", "confluent/type/decimal.proto"),
    "null": ("google.protobuf.Empty", "google/protobuf/empty.proto"),
}
_BOX, _CHOICE = "BoxOf_", "ChoiceOf_"  # an attribute's name follows, so a new attribute renames no other's message


def identifier(name: str) -> str:
    if name.isascii() and name.isidentifier():
        return name
    return re.sub(r"^(?=\d)|\W", lambda found: f"_{ord(found[0]):x}_" if found[0] else "_", name, flags=re.ASCII)


def is_box(descriptor: Any) -> bool:
    """Whether it only holds a value for which Protobuf has no place otherwise, such as a list in a list."""
    return descriptor.name.startswith(_BOX) and len(descriptor.fields) == 1


def is_choice(descriptor: Any) -> bool:
    """Whether it stands for a union."""
    return bool(descriptor.name.startswith(_CHOICE))


def full_name_of(kind: EventType) -> str:
    return ".".join(map(identifier, filter(None, (kind.full_name or kind.name).split("."))))


def text_of(kind: EventType) -> str:
    return _File(kind).text


class _File:
    """All other messages lie inside the type's own, so the files of two types never clash."""

    def __init__(self, kind: EventType) -> None:
        self._top = full_name_of(kind)
        self._imports: set[str] = set()
        self._taken = set(map(identifier, kind.attributes))
        self._records = {kind: self._top}
        self._nested: list[str] = []
        self._owner = ""  # the attribute whose field is being written
        package, _, name = self._top.rpartition(".")
        message = _block(f"message {name}", [*self._fields(kind), *self._nested])
        imports = "\n".join(f'import "{path}";' for path in sorted(self._imports))
        parts = ['syntax = "proto3";', package and f"package {package};", imports, "\n".join(message)]
        self.text = "\n\n".join(filter(None, parts)) + "\n"

    def _fields(self, kind: EventType) -> list[str]:
        """One that has a default is marked as optional too, so that a zero differs from no value."""
        outer, lines = self._owner, []
        for number, (name, attribute) in enumerate(kind.attributes.items(), 1):
            self._owner = identifier(name)
            lines.append(f"{self._field(attribute.type, not attribute.required)} {identifier(name)} = {number};")
        self._owner = outer
        return lines

    def _field(self, kind: Type, may_lack: bool) -> str:
        if kind.kind in ("list", "map") and kind.optional:
            return self._box(kind.required())
        if kind.kind == "list":
            return f"repeated {self._item(kind.item)}"
        if kind.kind == "map":
            key = kind.members[0].kind
            return f"map<{_SCALARS[key] if key in _KEYS else 'string'}, {self._item(kind.item)}>"
        return ("optional " if may_lack and kind.kind in _SCALARS else "") + self._single(kind)

    def _item(self, kind: Type) -> str:
        return self._box(kind) if kind.optional or kind.kind in ("list", "map") else self._single(kind)

    def _single(self, kind: Type) -> str:
        if kind.kind in _SCALARS:
            return _SCALARS[kind.kind]
        if kind.kind in _IMPORTED:
            name, path = _IMPORTED[kind.kind]
            self._imports.add(path)
            return f".{name}"
        return self._record(kind.record) if kind.record else self._choice(kind)

    def _record(self, record: EventType) -> str:
        if record not in self._records:
            name = self._free(full_name_of(record).rpartition(".")[2])
            self._records[record] = f"{self._top}.{name}"
            self._add(name, self._fields(record))
        return f".{self._records[record]}"

    def _box(self, kind: Type) -> str:
        field = f"{self._field(kind, kind.optional)} value = 1;"
        return self._add(self._free(_BOX + self._owner), [field])

    def _choice(self, union: Type) -> str:
        fields = [
            f"{self._item(branch)} {identifier('as_' + values.branch_name(branch))} = {number};"
            for number, branch in enumerate(union.members, 1)
        ]
        return self._add(self._free(_CHOICE + self._owner), _block("oneof value", fields))

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _add(self, name: str, lines: list[str]) -> str:
        self._nested += ["", *_block(f"message {name}", lines)]
        return f".{self._top}.{name}"


def _block(head: str, lines: list[str]) -> list[str]:
    return [head + " {", *(line and "  " + line for line in lines), "}"]
