"""JSON records on the general path: plain objects, envelopes and structured CloudEvents."""

from typing import Any

from rejoinder.formats import changes, json_values
from rejoinder.formats.fields import JsonField
from rejoinder.formats.mapping import NOTHING, Record, reads_envelopes
from rejoinder.model import values
from rejoinder.model.channels import Source
from rejoinder.model.types import BYTES
from rejoinder.model.values import BadValue


def fill(record: Record, source: Source, data: bytes) -> Record:
    """Gives the record its body. One that has an envelope already, from its headers, holds only the data."""
    value = json_values.parse(data)
    if not isinstance(value, dict):
        raise BadValue("the record is not a JSON object")
    if record.envelope is NOTHING and (reads_envelopes(source) or _is_cloud_event(value)):
        record.envelope, value = JsonField(value), _data_of(value)
    record.body = JsonField(value)
    if not reads_envelopes(source):
        changes.unwrap(record, value)
    return record


def _is_cloud_event(value: dict[str, Any]) -> bool:
    return value.get("specversion") is not None and ("data" in value or "data_base64" in value)


def _data_of(envelope: dict[str, Any]) -> dict[str, Any]:
    data = envelope.get("data")
    if data is None and envelope.get("data_base64"):
        try:
            data = json_values.parse(values.read(BYTES, envelope["data_base64"]))
        except BadValue as error:
            raise error.inside("data_base64") from None
    if data is not None and not isinstance(data, dict):
        raise BadValue("expected an object that holds the event's attributes", "data")
    return data or {}
