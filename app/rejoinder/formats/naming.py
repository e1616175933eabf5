"""Which of a source's types a record is, in the formats whose schemas have names."""

from rejoinder.formats.fields import JsonField
from rejoinder.formats.mapping import Record
from rejoinder.model.channels import Source
from rejoinder.model.types import EventType


def type_of_bare(source: Source, record: Record) -> EventType | None:
    """For a record without a frame: the source's only type, or the one that a header names."""
    if source.table:
        return None
    header = (source.type_from or "header:ce_type").partition("header:")[2]
    label = record.headers.get(header, b"").decode("utf-8", "replace")
    only = source.event_types() if source.listed else []
    return source.type or source.types.get(label) or (only[0] if len(only) == 1 else None)


def is_type_of_all_bare(source: Source, kind: EventType) -> bool:
    """Whether no header could give a record without a frame another type."""
    return source.event_types() == [kind] and type_of_bare(source, Record("")) is kind


def name_type(record: Record, source: Source, label: str) -> None:
    """A CloudEvent's type counts if the source knows it; else the label that the record's schema gives does."""
    given = record.envelope.value if isinstance(record.envelope, JsonField) else {}
    if given.get("type") not in source.types:
        record.envelope = JsonField(given | {"type": label})
