"""JSON records: plain objects, envelopes and structured CloudEvents."""

from collections.abc import Mapping, Sequence
from typing import Any

from rejoinder.formats import json_values
from rejoinder.formats.connect import in_json
from rejoinder.formats.fast import FastReader
from rejoinder.formats.fields import JsonField
from rejoinder.formats.format import Reader
from rejoinder.formats.framing import prefix_length
from rejoinder.formats.json.fast import FastJson
from rejoinder.formats.mapping import NOTHING, Record, reads_envelopes
from rejoinder.formats.messages import Message
from rejoinder.model import values
from rejoinder.model.channels import Source
from rejoinder.model.types import BYTES, Event
from rejoinder.model.values import BadValue


class JsonReader(Reader):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._fast = FastJson(source)
        self._is_typed = not reads_envelopes(source)

    def fill(self, record: Record, data: bytes) -> None:
        """Confluent's JSON Schema serializer puts its frame before plain JSON."""
        fill(record, self._source, data[prefix_length(data) :])

    def fast_reader(self, data: bytes, headers: Mapping[str, bytes]) -> FastReader:
        if "ce_type" in headers and not self._is_typed:
            return self._fast.data_reader(headers["ce_type"].decode())
        return self._fast.read

    def read_batch(
        self, messages: Sequence[Message], values: list[bytes], prefix: str, offsets: list[int]
    ) -> list[Event | None]:
        return self._fast.read_all(values, prefix, offsets, messages)


def fill(record: Record, source: Source, data: bytes) -> Record:
    """Gives the record its body. One that has an envelope already, from its headers, holds only the data."""
    value = json_values.parse(data) if reads_envelopes(source) else in_json.parse(data)
    if not isinstance(value, dict):
        raise BadValue("the record is not a JSON object")
    if record.envelope is NOTHING and (reads_envelopes(source) or _is_cloud_event(value)):
        record.envelope = JsonField(value)
        value = _data_of(value)
    record.body = JsonField(value)
    record.json = value
    if not reads_envelopes(source):
        in_json.unwrap(record, source, value)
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
