"""Sees through Debezium's envelope, so that a row's columns need no paths."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from rejoinder.formats.connect import mongodb
from rejoinder.formats.connect.described import DescribedField
from rejoinder.formats.fields import Field, steps_of
from rejoinder.formats.mapping import Record
from rejoinder.formats.unseen import Named
from rejoinder.model.channels import Source
from rejoinder.model.types import Attribute, Type
from rejoinder.model.values import BadValue

WRAPPER = ("schema", "payload")  # Kafka Connect's JSON converter with `schemas.enable`
CHANGE = ("op", "source", "after")
ROWLESS_CHANGE = ("op", "source", "ts_ms")  # a truncation or a logical message may lack `after`
SHAPES = (WRAPPER, CHANGE, ROWLESS_CHANGE)
HOLDERS = frozenset(("payload", "before", "after"))  # the fields that a row may stand in
_ROWS = ("before", "after")


@dataclass(slots=True)
class Layers:
    """A part of a record, and what is around it. The part is asked first, except for the `outer_names`."""

    inner: Field
    outer: Field
    outer_names: Container[str] = ()

    def find(self, where: str) -> Field | None:
        if steps_of(where)[0] in self.outer_names:
            return self.outer.find(where) or self.inner.find(where)
        return self.inner.find(where) or self.outer.find(where)

    def member(self, attribute: Attribute) -> Field | None:
        if attribute.name in self.outer_names:
            return self.outer.member(attribute)
        return self.inner.member(attribute) or self.outer.member(attribute)

    def names(self) -> Iterator[str]:
        return self.inner.names() if isinstance(self.inner, Named) else iter(())

    def scalar(self) -> Any:
        return self.inner.scalar()

    def read(self, kind: Type) -> Any:
        return self.inner.read(kind)


def has(names: Container[str], shape: tuple[str, ...]) -> bool:
    return all(map(names.__contains__, shape))


def operation_of(envelope: Field, names: Container[str]) -> str | None:
    """None unless the record, whose fields are the `names`, is a change event."""
    if "op" not in names or "source" not in names or not ("after" in names or "ts_ms" in names):
        return None
    found = envelope.find("op")
    operation = found.scalar() if found else None
    if "after" in names:
        return operation if type(operation) is str else ""
    return operation if operation in ("d", "t", "m") and envelope.find("source.ts_ms") else None


def open_envelope(record: Record, source: Source, operation: str, names: Container[str]) -> None:
    """The record's body is a change event. Its own fields win over columns, as they do on the fast paths."""
    envelope = record.body
    if operation in ("t", "m"):
        _open_rowless(record, source, operation, names)
        return
    record.deletes = operation == "d"
    holder = "before" if record.deletes else "after"
    row = envelope.find(holder)
    content = row.scalar() if row else None
    if type(content) is str:
        envelope = _with_documents(envelope)
        row = envelope.find(holder)
    elif content is None and source.table and not record.deletes:
        raise BadValue("the change has no `after`; for MongoDB, set `capture.mode` to change_streams_update_full")
    elif content is None and record.key:
        row = record.key()  # all that MongoDB tells of a deleted document
    record.body = Layers(row, envelope, names) if row else envelope


def _with_documents(envelope: Field) -> Field:
    texts = {name: found.scalar() for name in _ROWS if (found := envelope.find(name))}
    documents = {name: mongodb.document(text) for name, text in texts.items() if type(text) is str}
    return Layers(DescribedField({name: found for name, found in documents.items() if found}), envelope)


def _open_rowless(record: Record, source: Source, operation: str, names: Container[str]) -> None:
    """Such a change is an event only where the source asks for it."""
    record.truncates = operation == "t"
    is_labelled = bool(source.type_from) and steps_of(source.type_from or "")[-1] == "op"
    record.lacks_row = not is_labelled and (record.truncates or not _takes_messages(source))
    if message := record.body.find("message"):
        record.body = Layers(message, record.body, names)


def _takes_messages(source: Source) -> bool:
    if source.table:
        return False
    if any("message" in steps_of(path)[:-1] for path in source.paths()):
        return True
    return bool(source.type and ("prefix" in source.type.attributes or list(source.type.attributes) == ["content"]))
