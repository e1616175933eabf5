"""Tells the native reader how to make an event's values from the tree that it parses of Avro or Protobuf.

A recipe that does not fit the value at hand refuses the record.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from rejoinder.formats.connect import unchanged
from rejoinder.formats.layouts import Finder, Reading, Types, types_of
from rejoinder.formats.mapping import reads_envelopes
from rejoinder.model.channels import Source


class Refusal(NamedTuple):
    pass


class Constant(NamedTuple):
    value: Any


class Timestamp(NamedTuple):
    """Of Protobuf's message."""

    reading: Reading  # of its microseconds


class Part(NamedTuple):
    """Goes on in one field of a record."""

    place: int
    recipe: Recipe
    absent: Constant | Refusal | None = None  # takes the recipe's place for a field that is not there
    is_column: bool = False  # it may hold Debezium's placeholder, which refuses the record


class Branches(NamedTuple):
    recipes: list[Recipe]  # for each of the writer's union


class Tagged(NamedTuple):
    """Makes the value of a union."""

    place: int  # of the branch
    recipe: Recipe


class Items(NamedTuple):
    recipe: Recipe


class Entries(NamedTuple):
    """Makes a map. Both recipes are given a record of a key and a value."""

    key: Recipe
    value: Recipe
    finish: Callable[[dict[Any, Any]], Any] | None


class Nested(NamedTuple):
    place: int  # among the layout's `records`


Recipe: TypeAlias = Refusal | Constant | Reading | Timestamp | Part | Branches | Tagged | Items | Entries | Nested


class BinaryLayout(NamedTuple):
    schema: list[Any]  # the format's own description of each of its types
    types: Types[Recipe]
    records: list[dict[str, Recipe]]  # each by attribute
    placeholders: list[bytes] = sorted(map(str.encode, unchanged.TEXTS))
    placeholder_items: int = len(unchanged.BYTES)


class Records:
    """Each is described once and named by its place, since a record may hold itself."""

    def __init__(self) -> None:
        self.recipes: list[dict[str, Recipe]] = []
        self._places: dict[Hashable, int] = {}

    def nested(self, key: Hashable, describe: Callable[[], dict[str, Recipe]]) -> Nested:
        if key not in self._places:
            self._places[key] = len(self.recipes)
            self.recipes.append(attributes := {})
            attributes.update(describe())
        return Nested(self._places[key])


def constant(read: Callable[[], Any]) -> Constant | Refusal:
    try:
        return Constant(read())
    except Exception:
        return Refusal()


def symbols(read: Callable[[int], Any]) -> Reading:
    """Of an enum, whose values are read once for each number."""
    return Reading(None, cache(read))


def types_by_schema(source: Source, finder: Finder[Recipe], label: str) -> Types[Recipe]:
    """`label` is what the source calls the writer's record. Raises NoFastPath."""
    if not reads_envelopes(source):
        return types_of(source, finder, source.type)
    if label in source.types:
        return types_of(source, finder, source.types[label])
    return Types(Constant(label), [], [], source.listed, None)
