"""A record or a part of one, whatever its format, and the kinds of field that JSON and text give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

from rejoinder.formats import json_values
from rejoinder.formats.json_keys import exactly
from rejoinder.formats.json_keys import item_of as item_of
from rejoinder.formats.json_keys import steps_of as steps_of
from rejoinder.formats.text import read_text
from rejoinder.model.types import Attribute, Type


class Field(Protocol):
    def find(self, where: str) -> Field | None:
        """What a source's `fields`, `time` or `type_from` names: a path, a column or an XPath."""

    def member(self, attribute: Attribute) -> Field | None:
        """The part that has an attribute's name."""

    def scalar(self) -> Any:
        """Its value in the format's own terms, for a label, a time or an id. Null and empty are None."""

    def read(self, kind: Type) -> Any:
        """Its value as that type. Raises BadValue."""


@dataclass(slots=True)
class JsonField:
    value: Any

    def find(self, where: str) -> Field | None:
        steps = steps_of(where)
        if len(steps) == 1 and type(self.value) is dict and steps[0] in self.value:
            return JsonField(self.value[steps[0]])
        if self.value and (found := exactly(self.value, steps)):
            return JsonField(found.value)
        is_a_key = isinstance(self.value, dict) and where in self.value  # one that holds brackets itself
        return JsonField(self.value[where]) if is_a_key else None

    def member(self, attribute: Attribute) -> Field | None:
        if isinstance(self.value, dict) and attribute.name in self.value:
            return JsonField(self.value[attribute.name])
        return None

    def scalar(self) -> Any:
        return None if self.value == "" else self.value

    def read(self, kind: Type) -> Any:
        return json_values.read(kind, self.value)


@dataclass(slots=True)
class TextField:
    text: str
    mark: str | None = "."  # the decimal mark, if it is known

    def find(self, where: str) -> Field | None:
        return JsonField(json_values.parse(self.text)).find(where) if self.text.lstrip()[:1] in ("{", "[") else None

    def member(self, attribute: Attribute) -> Field | None:
        return self.find(attribute.name)

    def scalar(self) -> Any:
        return self.text.strip() or None

    def read(self, kind: Type) -> Any:
        return read_text(kind, self.text, self.mark)


class BytesField(TextField):
    """A key or a header: text, as a rule. Java's serializers write whole numbers as 4 or 8 bytes."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data.decode("utf-8", "surrogateescape"))
        self.data = data

    def read(self, kind: Type) -> Any:
        if kind.kind == "bytes":
            return json_values.read(kind, self.data)
        if kind.is_whole and len(self.data) in (4, 8) and not (self.data.isascii() and self.text.isprintable()):
            return json_values.read(kind, int.from_bytes(self.data, signed=True))
        return super().read(kind)
