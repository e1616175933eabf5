"""Kafka Connect's records in JSON, with or without the wrapper that holds their schema."""

from typing import Any

from rejoinder.formats import json_values
from rejoinder.formats.connect import changes
from rejoinder.formats.fields import Field, JsonField
from rejoinder.formats.mapping import Record
from rejoinder.model.channels import Source


def parse(data: bytes) -> Any:
    return json_values.parse(data)


def unwrap(record: Record, source: Source, value: dict[str, Any]) -> None:
    """`value` is what the record's body holds."""
    changes.unwrap(record, value)


def read_key(data: bytes) -> Field | None:
    if data[:1] == b'"':  # the JSON converter quotes a plain key
        return JsonField(json_values.parse(data))
    if data[:1] == b"{" and changes.has(wrapper := parse(data), changes.WRAPPER):
        return changes.Layers([JsonField(wrapper), JsonField(wrapper["payload"])])
    return None
