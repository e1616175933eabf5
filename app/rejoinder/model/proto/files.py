"""Reads an application's .proto files into event types. Every message is one."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from os.path import abspath, commonpath
from pathlib import PurePath
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Fields

from rejoinder.model import types, values
from rejoinder.model.floats import from_single
from rejoinder.model.problems import Place, Problems
from rejoinder.model.proto import json_spelling
from rejoinder.model.proto.compiler import BadProto, NoCompiler, built_in, imports_of, is_file_name, link
from rejoinder.model.proto.well_known import UNSIGNED_LONG, WELL_KNOWN, WRAPPERS
from rejoinder.model.types import Attribute, EventType, ProtoMessage, Type

_NUMBERS = {
    Fields.CPPTYPE_INT32: Type("int"),
    Fields.CPPTYPE_INT64: types.LONG,
    Fields.CPPTYPE_UINT32: types.LONG,
    Fields.CPPTYPE_UINT64: UNSIGNED_LONG,
    Fields.CPPTYPE_FLOAT: Type("float"),
    Fields.CPPTYPE_DOUBLE: types.DOUBLE,
}
_MESSAGES, _NESTED, _NAME = 4, 3, 1  # the steps of a location in a file's descriptor


def read_proto_files(texts: Mapping[str, str], problems: Problems) -> list[EventType] | None:
    """`texts` are by path. None if the files have errors."""
    paths = _paths_by_name(texts)
    sources = {name: texts[path] for name, path in paths.items()}

    def place(name: str, line: int, column: int) -> Place:
        source = "".join(sources.get(name, "").split("\n")[line - 1 : line]).rstrip().expandtabs() if line else ""
        word = re.match(r'[\w.]+|"[^"]*"', source[column - 1 :])
        return Place(paths.get(name, name), line, max(column, 1), word.end() if word else 1, source)

    try:
        linked = link(sources)
    except BadProto as error:
        for fault in error.faults:
            problems.error(fault.message, place(fault.file, fault.line, fault.column))
        return None
    except NoCompiler as error:
        problems.error(str(error), Place(next(iter(texts))))
        return None
    records = _Records(sources)
    found = []
    for name in sources:
        file = linked.files[name]
        spans = {tuple(location.path): location.span for location in file.source_code_info.location}
        for steps, full_name in _messages(file.message_type, (_MESSAGES,), file.package):
            record = records.of(linked.pool.FindMessageTypeByName(full_name))
            line, column, *_ = spans[*steps, _NAME]
            record.name = full_name.rpartition(".")[2]
            record.place = place(name, line + 1, column + 1)
            found.append(record)
    records.fill()
    return found


def _paths_by_name(texts: Mapping[str, str]) -> dict[str, str]:
    """A file goes by the name that another imports it by, so that no folder has to be named as the root.

    A copy of a file that is built in is left out.
    """
    steps = {path: PurePath(abspath(path)).parts for path in texts}
    own = [path for path in texts if not any(built_in("/".join(steps[path][-n:])) for n in (2, 3, 4))]
    paths: dict[str, str] = {}
    for importer in own:
        for name in filter(is_file_name, imports_of(texts[importer])):
            ending = PurePath(name).parts
            free = [path for path in own if path != importer and path not in paths.values()]
            if name not in paths and (fitting := [path for path in free if steps[path][-len(ending) :] == ending]):
                paths[name] = max(fitting, key=partial(_nearness, importer))
    for path in own:
        if path not in paths.values():
            name = re.sub(r"^\W|[^\w.-]", "_", steps[path][-1], flags=re.ASCII)[-100:].lstrip(".-")
            while name in paths:
                name = "_" + name
            paths[name] = path
    return dict(sorted(paths.items(), key=lambda pair: own.index(pair[1])))


def _nearness(importer: str, path: str) -> tuple[int, int]:
    return len(commonpath([abspath(importer), abspath(path)])), -len(PurePath(path).parts)


def _messages(listed: Any, steps: tuple[int, ...], scope: str) -> Iterator[tuple[tuple[int, ...], str]]:
    """The location and the full name of each, and of those in it."""
    for index, message in enumerate(listed):
        if not message.options.map_entry:
            full_name = f"{scope}.{message.name}".lstrip(".")
            yield (*steps, index), full_name
            yield from _messages(message.nested_type, (*steps, index, _NESTED), full_name)


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


class _Records:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._known: dict[str, EventType] = {}
        self._unfilled: list[EventType] = []

    def of(self, descriptor: Any) -> EventType:
        name = descriptor.full_name
        if name not in self._known:
            message = ProtoMessage(descriptor, self._texts)
            self._known[name] = EventType(name, full_name=name, proto=message, has_json_names=True)
            self._unfilled.append(self._known[name])
        return self._known[name]

    def fill(self) -> None:
        while self._unfilled:
            record = self._unfilled.pop()
            assert record.proto
            record.attributes = {field.name: self._attribute(field) for field in record.proto.descriptor.fields}

    def _attribute(self, field: Any) -> Attribute:
        is_free = field.json_name not in field.containing_type.fields_by_name
        attribute = partial(Attribute, field.name, json_name=field.json_name if is_free else field.name)
        default: Any
        if is_map(field):
            kind, default = Type("map", members=tuple(map(self._type, field.message_type.fields))), {}
        elif field.is_repeated:
            kind, default = types.list_of(self._type(field)), []
        else:
            kind, default = self._type(field), field.default_value
            if field.is_required:
                return attribute(kind)
            is_finite = not isinstance(default, float) or math.isfinite(default)
            if field.has_presence and (field.containing_oneof or not (field.has_default_value and is_finite)):
                return attribute(kind.or_null())
            if field.type == Fields.TYPE_FLOAT:
                default = from_single(default)
        kind = replace(kind, respell=partial(_or_default, kind.respell, default))
        return attribute(kind, values.read(kind, default), has_default=True)

    def _type(self, field: Any) -> Type:
        if field.message_type:
            return self._message_type(field.message_type)
        if enum := field.enum_type:
            symbols = tuple(one.name for one in enum.values)
            return Type("string", symbols=symbols, respell=partial(json_spelling.symbol, enum))
        if field.type == Fields.TYPE_BYTES:
            return replace(types.BYTES, respell=json_spelling.base64)
        if field.cpp_type in _NUMBERS:
            return replace(_NUMBERS[field.cpp_type], respell=json_spelling.number)
        return types.BOOLEAN if field.type == Fields.TYPE_BOOL else types.STRING

    def _message_type(self, descriptor: Any) -> Type:
        name = descriptor.full_name
        if name in WRAPPERS:
            return self._type(descriptor.fields[0])
        if name in WELL_KNOWN:
            return replace(WELL_KNOWN[name].type, respell=partial(json_spelling.well_known, descriptor))
        respell = partial(json_spelling.any_message, descriptor) if name == json_spelling.ANY else None
        return Type("record", record=self.of(descriptor), respell=respell)


def _or_default(respell: Callable[[Any], Any] | None, default: Any, value: Any) -> Any:
    """In Protobuf's JSON, null leaves a field unset."""
    value = default if value is None else value
    return respell(value) if respell else value
