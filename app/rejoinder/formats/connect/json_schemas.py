"""Turns the schema that the JSON converter puts into every record into a function that marks the record's values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

from rejoinder.formats import json_values
from rejoinder.formats.connect.described import Meant
from rejoinder.formats.connect.meanings import BINARY, Meaning, meaning_of
from rejoinder.formats.limits import MOST_DEPTH, too_deep
from rejoinder.model.values import BadValue

Mark: TypeAlias = Callable[[Any], Any]  # takes a value that is not null, which it may change
NOT_FINITE = {"NaN": float("nan"), "Infinity": float("inf"), "-Infinity": float("-inf")}
_MOST_SCHEMAS = 256


@dataclass(frozen=True, slots=True)
class MeaningMark:
    meaning: Meaning

    def __call__(self, value: Any) -> Meant:
        return Meant(self.meaning, value)


@dataclass(frozen=True, slots=True)
class StructMark:
    marks: dict[str, Mark]  # of the fields that have one

    def __call__(self, value: Any) -> Any:
        if type(value) is dict:
            for name, mark in self.marks.items():
                if (part := value.get(name)) is not None:
                    value[name] = mark(part)
        return value


class WrapperSchema(NamedTuple):
    written: Any
    mark: Mark | None  # None if every value is what it seems
    has_rows: bool  # it describes a change event's columns

    @property
    def is_connects(self) -> bool:
        """Other producers, too, have fields called `schema` and `payload`."""
        return type(self.written) is dict and self.written.get("type") == "struct"


@lru_cache(_MOST_SCHEMAS)
def schema_in(text: bytes) -> WrapperSchema:
    """Raises BadValue."""
    written = json_values.parse(text)
    parts = _parts(written)
    row = parts.get("after") or parts.get("before")
    if not row:
        return WrapperSchema(written, _mark(written, 0), False)
    return WrapperSchema(written, _struct({"before": row, "after": row} | parts, 0), True)


def _parts(written: Any) -> dict[str, Any]:
    fields = written.get("fields") if type(written) is dict else None
    listed = fields if type(fields) is list else []
    return {part["field"]: part for part in listed if type(part) is dict and type(part.get("field")) is str}


def _mark(written: Any, depth: int) -> Mark | None:
    if type(written) is not dict:
        return None
    if depth > MOST_DEPTH:
        raise too_deep()
    if meaning := meaning_of(written.get("name"), written.get("parameters")):
        return MeaningMark(meaning)
    kind = written.get("type")
    if kind == "bytes":
        return MeaningMark(Meaning(BINARY))
    if kind in ("float", "double", "float32", "float64"):
        return real
    if kind == "struct":
        return _struct(_parts(written), depth)
    if kind == "array":
        item = _mark(written.get("items"), depth + 1)
        return item and partial(_mark_items, item)
    if kind == "map":
        return partial(_mark_entries, _mark(written.get("keys"), depth + 1), _mark(written.get("values"), depth + 1))
    return None


def _struct(parts: dict[str, Any], depth: int) -> Mark | None:
    marks = {name: mark for name, part in parts.items() if (mark := _mark(part, depth + 1))}
    return StructMark(marks) if marks else None


def real(value: Any) -> Any:
    return NOT_FINITE.get(value, value) if type(value) is str else value


def marked(mark: Mark | None, value: Any) -> Any:
    return mark(value) if mark and value is not None else value


def _mark_items(mark: Mark, value: Any) -> Any:
    return [marked(mark, item) for item in value] if type(value) is list else value


def _mark_entries(mark_key: Mark | None, mark: Mark | None, value: Any) -> Any:
    """A map whose keys are not text is written as a list of pairs."""
    if type(value) is list and all(type(pair) is list and len(pair) == 2 for pair in value):
        try:
            value = {_key(marked(mark_key, key)): item for key, item in value}
        except (TypeError, BadValue):  # the keys are structs, so it stays a list
            return value
    return {key: marked(mark, item) for key, item in value.items()} if type(value) is dict else value


def _key(key: Any) -> Any:
    return key.meaning.natural(key.raw) if type(key) is Meant else key
