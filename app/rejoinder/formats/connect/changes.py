"""Sees through Kafka Connect's wrapper and Debezium's envelope, so that a row's columns need no paths."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from rejoinder.formats.fields import Field
from rejoinder.formats.mapping import Record
from rejoinder.model.types import Attribute, Type

WRAPPER = ("schema", "payload")  # Kafka Connect's JSON converter with `schemas.enable`
CHANGE = ("op", "source", "after")
ROWLESS_CHANGE = ("op", "source", "ts_ms")  # a truncation or a logical message may lack `after`
SHAPES = (WRAPPER, CHANGE, ROWLESS_CHANGE)
HOLDERS = frozenset(("payload", "before", "after"))  # the fields that a row may stand in


@dataclass(slots=True)
class Layers:
    """A record and what it wraps. The outermost that has a name wins, so the fast paths agree where they find it."""

    layers: list[Field]

    def find(self, where: str) -> Field | None:
        for layer in self.layers:
            if found := layer.find(where):
                return found
        return None

    def member(self, attribute: Attribute) -> Field | None:
        for layer in self.layers:
            if found := layer.member(attribute):
                return found
        return None

    def scalar(self) -> Any:
        return self.layers[-1].scalar()

    def read(self, kind: Type) -> Any:
        return self.layers[-1].read(kind)


def has(names: Container[str], shape: tuple[str, ...]) -> bool:
    return all(map(names.__contains__, shape))


def may_wrap(names: Container[str]) -> bool:
    return has(names, WRAPPER) or has(names, CHANGE)


def unwrap(record: Record, names: Container[str]) -> None:
    """`names` are the fields of the record's body."""
    layers = [record.body]
    if has(names, WRAPPER) and (payload := record.body.find("payload")):
        layers.append(payload)
        names = [name for name in CHANGE if payload.find(name)]
    if has(names, CHANGE):
        operation = layers[-1].find("op")
        record.deletes = bool(operation and operation.scalar() == "d")
        record.lacks_row = bool(operation and operation.scalar() in ("t", "m"))
        layers += filter(None, [layers[-1].find("before" if record.deletes else "after")])
    if layers[1:]:
        record.body = Layers(layers)
