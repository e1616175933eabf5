"""Kafka Connect's records in JSON, with or without the wrapper that holds their schema."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from rejoinder.formats import json_values
from rejoinder.formats.connect import changes, mongodb, schemaless, unchanged
from rejoinder.formats.connect.changes import Layers
from rejoinder.formats.connect.described import DescribedField
from rejoinder.formats.connect.json_schemas import WrapperSchema, marked, schema_in
from rejoinder.formats.fields import BytesField, Field, JsonField
from rejoinder.formats.framing import RegisteredSchemas, prefix_length
from rejoinder.formats.limits import too_deep
from rejoinder.formats.mapping import Record
from rejoinder.model.channels import Source

_JAVA_LONG = 8  # bytes of a key that may seem to be framed


class _Wrapper(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    schema: msgspec.Raw
    payload: msgspec.Raw


_split = msgspec.json.Decoder(_Wrapper).decode


def parse(data: bytes) -> Any:
    """Any JSON. A wrapper's schema is most of each record, so it stays the bytes by which it is looked up."""
    if wrapper := _wrapper_in(data):
        return {"schema": bytes(wrapper.schema), "payload": json_values.parse(bytes(wrapper.payload))}
    return json_values.parse(data)


def schema_of_wrapper(data: bytes) -> bytes | None:
    return bytes(wrapper.schema) if (wrapper := _wrapper_in(data)) else None


def _wrapper_in(data: bytes) -> _Wrapper | None:
    try:
        return _split(data) if b'"schema"' in data[:20] else None
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def unwrap(record: Record, source: Source, value: dict[str, Any]) -> None:
    """`value` is what the record's body holds."""
    if "payload" not in value or "schema" not in value:
        if _open(record, source, value, may_leave_out=bool(source.table)):
            record.vet = schemaless.vet
        return
    payload, schema = payload_of(value)
    record.body = DescribedField(payload) if schema.mark else JsonField(payload)
    if payload is None and schema.is_connects:  # a tombstone that has kept its schema
        record.deletes = True
        record.lacks_row = not source.table
    elif type(payload) is dict and _open(record, source, payload, may_leave_out=True) and not schema.has_rows:
        record.vet = schemaless.vet
    record.body = Layers(record.body, DescribedField(value | {"schema": schema.written, "payload": payload}))


def payload_of(wrapper: dict[str, Any]) -> tuple[Any, WrapperSchema]:
    """Its values are given their meanings in place. Raises BadValue."""
    written = wrapper["schema"]
    try:
        schema = schema_in(written if type(written) is bytes else json.dumps(written, default=str).encode())
    except RecursionError:
        raise too_deep() from None
    return marked(schema.mark, wrapper["payload"]), schema


def _open(record: Record, source: Source, value: dict[str, Any], may_leave_out: bool) -> bool:
    """Whether it is a change event. If not, it may be a row that a transformation has taken out of one."""
    operation = changes.operation_of(record.body, value)
    if operation is None:
        if may_leave_out:
            record.unchanged = _take_out_placeholders(value, None)
        return False
    if before := value.get("before"):
        record.unchanged = _take_out_placeholders(before, None)
    if after := value.get("after"):
        record.unchanged = _take_out_placeholders(after, before)
    changes.open_envelope(record, source, operation, value)
    return True


def _take_out_placeholders(row: Any, before: Any) -> frozenset[str]:
    if type(row) is not dict or not any(map(unchanged.is_placeholder, row.values())):
        return frozenset()
    names = [name for name, value in row.items() if unchanged.is_placeholder(value)]
    earlier = before if type(before) is dict else {}
    # Where `before` has only the key, its other columns are null or empty, which no large value is.
    known = {name: earlier[name] for name in names if getattr(earlier.get(name), "raw", earlier.get(name))}
    return unchanged.take_out(row, names, known)


class JsonKeys:
    """Reads the keys that are more than text."""

    def __init__(self, source: Source) -> None:
        self._schemas = RegisteredSchemas("JSON", lambda entry: entry, source.topic, "key")

    def read(self, data: bytes, headers: Mapping[str, bytes]) -> Field | None:
        """Raises BadValue or Unavailable."""
        if start := prefix_length(data):
            rest = data[start:]
            is_evident = rest.startswith((b'{"', b'"')) and len(data) != _JAVA_LONG
            if not is_evident and not (rest.strip(b"-").isdigit() and self._schemas.framed(data, None)):
                return None
            return self.read(rest, headers) or JsonField(json_values.parse(rest))
        if data[:1] == b'"':  # the JSON converter quotes a plain key
            return JsonField(json_values.parse(data))
        if data[:1] != b"{":
            return None
        value = parse(data)
        if not changes.has(value, changes.WRAPPER):
            return with_document_id(BytesField(data), value)
        payload, _ = payload_of(value)
        return with_document_id(Layers(DescribedField(payload), DescribedField({"payload": payload})), payload)


def with_document_id(key: Field, fields: Any) -> Field:
    """The key, and in place of its text the id, if it is that of a MongoDB document."""
    identity = mongodb.key(fields["id"]) if type(fields) is dict and list(fields) == ["id"] else None
    return Layers(key, identity, ("id", "_id")) if identity else key
