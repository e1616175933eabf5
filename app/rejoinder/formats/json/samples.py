"""A JSON record as a sample: plain, an envelope or CloudEvent, or one of Kafka Connect's."""

from typing import Any

from rejoinder.formats import json_values
from rejoinder.formats.connect import changes, mongodb
from rejoinder.formats.connect.described import Meant
from rejoinder.formats.connect.samples import columns_of, parts_of, type_of
from rejoinder.formats.fields import JsonField
from rejoinder.formats.framing import prefix_length
from rejoinder.formats.limits import check_nesting
from rejoinder.formats.mapping import NOTHING, Record
from rejoinder.formats.samples import Declared, Sample

_OF_ENVELOPES = frozenset(("type", "time", "id", "data", "why"))


def sample(record: Record, data: bytes) -> Sample | None:
    value, schema = json_values.parse(data[prefix_length(data) :]), None
    check_nesting(value)
    if record.envelope is not NOTHING:
        label = record.envelope.find("type")
        return Sample(record.json or {}, kind="envelope", label=str(label.scalar() if label else ""))
    if {"type", "time", "data"} <= value.keys() <= _OF_ENVELOPES and type(value["data"]) is dict:
        return Sample(value["data"], kind="envelope", label=str(value["type"]))
    if changes.has(value, changes.WRAPPER) and (value["schema"] is None or parts_of(value["schema"])):
        value, schema = value["payload"], value["schema"]
    if type(value) is not dict:
        return None
    if changes.operation_of(JsonField(value), value) is None:
        return Sample(columns_of(schema) if schema else value)
    return sample_of_change(value, columns_of(parts_of(schema).get("after")))


def sample_of_change(change: dict[str, Any], columns: dict[str, object]) -> Sample | None:
    """`columns` are those of its schema, if that has any. A deletion may hold nothing but the key."""
    row, source = change.get("after"), change["source"] if type(change["source"]) is dict else {}
    if type(row) is str and (document := mongodb.document(row)):
        row = _without_meanings(document.opened())
    if not columns and type(row) is not dict:
        return None
    return Sample(
        columns or dict(row or {}), kind="change", label=str(source.get("table") or source.get("collection") or "")
    )


def _without_meanings(value: Any) -> Any:
    if type(value) is Meant:
        return Declared("bytes" if value.meaning.name == "bytes" else type_of(value.meaning))
    if type(value) is list:
        return list(map(_without_meanings, value))
    return {key: _without_meanings(item) for key, item in value.items()} if type(value) is dict else value
