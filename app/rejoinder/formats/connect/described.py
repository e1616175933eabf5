"""JSON in which some values have a meaning beside them. Each is converted only if an attribute reads it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rejoinder.formats.connect.meanings import JSON, Meaning, parse_column
from rejoinder.formats.fields import Field, JsonField, steps_of
from rejoinder.formats.json_readings import with_own_keys
from rejoinder.formats.limits import check_nesting
from rejoinder.model.types import Attribute, Type
from rejoinder.model.values import BadValue


@dataclass(slots=True)
class Meant:
    meaning: Meaning
    raw: Any
    document: Any = None  # what JSON text holds, if that has meanings of its own; or the BadValue that reading it gives

    def __str__(self) -> str:
        return str(self.raw)

    def opened(self) -> Any:
        """What paths lead into. Raises BadValue."""
        if self.meaning.name != JSON:
            return self.raw
        if isinstance(self.document, BadValue):
            raise self.document
        return parse_column(self.raw) if self.document is None else self.document


@dataclass(slots=True)
class DescribedField:
    value: Any

    def find(self, where: str) -> Field | None:
        if found := _described(JsonField(self._opened()).find(where)):
            return found
        steps = steps_of(where)
        for cut in range(1, len(steps)):
            holder = _described(JsonField(self._opened()).find(".".join(steps[:cut])))
            if holder and type(holder.value) is Meant:
                return holder.find(".".join(steps[cut:]))
        return None

    def member(self, attribute: Attribute) -> Field | None:
        return _described(JsonField(self._opened()).member(attribute))

    def scalar(self) -> Any:
        value = self.value
        if type(value) is Meant:
            value = value.meaning.natural(value.raw) if value.document is None else value.opened()
        return None if value == "" else value

    def read(self, kind: Type) -> Any:
        if not kind.is_scalar:
            check_nesting(self.value)
        return JsonField(_converted(self.value, kind)).read(kind)

    def _opened(self) -> Any:
        return self.value.opened() if type(self.value) is Meant else self.value


def _described(found: Field | None) -> DescribedField | None:
    return DescribedField(found.value) if isinstance(found, JsonField) else None


def _converted(value: Any, kind: Type) -> Any:
    if kind.kind == "union":
        return _natural(value)
    if type(value) is Meant:
        if value.document is None or kind.kind in ("string", "bytes"):
            return value.meaning.read(value.raw, kind)
        value = value.opened()
    if kind.kind == "list" and type(value) is list:
        return [_converted(item, kind.item) for item in value]
    if kind.kind == "map" and type(value) is dict:
        return {key: _converted(item, kind.item) for key, item in value.items()}
    if kind.kind == "list" and type(value) is dict and kind.item.record:
        return _converted(value, kind.item)
    if kind.record and type(value) is dict:
        known, parts = kind.record.attributes, with_own_keys(kind, value)
        return {name: _converted(part, known[name].type) for name, part in parts.items() if name in known}
    return value


def _natural(value: Any) -> Any:
    if type(value) is Meant:
        return value.meaning.natural(value.raw)
    if type(value) is list:
        return list(map(_natural, value))
    return {key: _natural(item) for key, item in value.items()} if type(value) is dict else value
