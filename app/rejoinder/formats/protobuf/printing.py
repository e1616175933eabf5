"""Prints a file's descriptor as .proto text, without its options, extensions and services."""

import json
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Fields
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from rejoinder.model.values import BadValue

_LABELS = {Fields.LABEL_OPTIONAL: "optional ", Fields.LABEL_REQUIRED: "required ", Fields.LABEL_REPEATED: "repeated "}


def text_of(file: FileDescriptorProto) -> str:
    """Raises BadValue for a file of an edition, whose options decide what its fields mean."""
    if file.syntax == "editions":
        raise BadValue("the registry has only the descriptor of this schema, which uses a Protobuf edition")
    lines = [f'syntax = "{file.syntax or "proto2"}";']
    if file.package:
        lines.append(f"package {file.package};")
    for index, name in enumerate(file.dependency):
        lines.append(f"import {'public ' if index in file.public_dependency else ''}{json.dumps(name)};")
    for enum in file.enum_type:
        lines += ["", *_enum(enum)]
    for message in file.message_type:
        lines += ["", *_block(f"message {message.name}", _Message(message, file.syntax == "proto3").lines())]
    return "\n".join(lines) + "\n"


def _block(head: str, lines: list[str]) -> list[str]:
    return [head + " {", *("  " + line for line in lines), "}"]


def _enum(enum: Any) -> list[str]:
    options = ["option allow_alias = true;"] if enum.options.allow_alias else []
    return _block(f"enum {enum.name}", [*options, *(f"{value.name} = {value.number};" for value in enum.value)])


def _type(field: Any) -> str:
    return str(field.type_name or Fields.Type.Name(field.type).removeprefix("TYPE_").lower())


def _options(field: Any) -> str:
    options = []
    if field.HasField("default_value"):
        default = field.default_value
        quoted = {Fields.TYPE_STRING: json.dumps(default, ensure_ascii=False), Fields.TYPE_BYTES: f'"{default}"'}
        options.append(f"default = {quoted.get(field.type, default)}")
    first, *others = field.name.split("_")
    if field.json_name not in ("", first + "".join(word[:1].upper() + word[1:] for word in others)):
        options.append(f"json_name = {json.dumps(field.json_name, ensure_ascii=False)}")
    return f" [{', '.join(options)}]" if options else ""


class _Message:
    def __init__(self, message: Any, is_proto3: bool) -> None:
        self._message = message
        self._is_proto3 = is_proto3
        self._nested = {inner.name: inner for inner in message.nested_type}  # but for those that a field has printed

    def lines(self) -> list[str]:
        """The fields keep their order, which is that of the type's attributes."""
        lines = []
        oneofs: dict[int, list[Any]] = {}
        for field in self._message.field:
            if field.HasField("oneof_index") and not field.proto3_optional:
                oneofs.setdefault(field.oneof_index, []).append(field)
        for field in self._message.field:
            members = oneofs.get(field.oneof_index, []) if field.HasField("oneof_index") else []
            if not members:
                is_implicit = self._is_proto3 and field.label == Fields.LABEL_OPTIONAL and not field.proto3_optional
                lines += self._field(field, "" if is_implicit else _LABELS[field.label])
            elif field == members[0]:
                inside = [line for member in members for line in self._field(member, "")]
                lines += _block(f"oneof {self._message.oneof_decl[field.oneof_index].name}", inside)
        for enum in self._message.enum_type:
            lines += _enum(enum)
        for inner in self._nested.values():
            lines += _block(f"message {inner.name}", _Message(inner, self._is_proto3).lines())
        return lines

    def _field(self, field: Any, label: str) -> list[str]:
        inner = self._nested.get(field.type_name.rpartition(".")[2])
        if inner and inner.options.map_entry:
            key, value = map(_type, self._nested.pop(inner.name).field)
            return [f"map<{key}, {value}> {field.name} = {field.number}{_options(field)};"]
        if inner and field.type == Fields.TYPE_GROUP:
            inside = _Message(self._nested.pop(inner.name), self._is_proto3).lines()
            return _block(f"{label}group {inner.name} = {field.number}", inside)
        return [f"{label}{_type(field)} {field.name} = {field.number}{_options(field)};"]
