"""An event as the value of a Kafka record, in each format that a workload reads."""

import io
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

import fastavro
import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form
from google.protobuf import descriptor_pb2, message_factory

from benchmarks.streams import FIELDS, Event

_PROTO_TYPES = {"string": "string", "int": "int32", "double": "double"}
_TABLES = {"OrderPlaced": "orders", "OrderShipped": "shipments", "End": "ends"}


@lru_cache(maxsize=8)
def _second(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()[:19]


def envelope(number: int, event: Event) -> bytes:
    at, kind, data = event
    time = f"{_second(at // 1000)}.{at % 1000:03}Z"
    return msgspec.json.encode({"type": kind, "time": time, "id": f"e{number}", "data": data})


@cache
def _avro_schema(kind: str) -> tuple[bytes, fastavro.types.Schema]:
    schema = {"type": "record", "name": kind, "fields": [{"name": n, "type": t} for n, t in FIELDS[kind].items()]}
    mark = bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
    return b"\xc3\x01" + mark, fastavro.parse_schema(schema)


def _single_object(number: int, event: Event) -> bytes:
    (head, schema), body = _avro_schema(event[1]), io.BytesIO()
    fastavro.schemaless_writer(body, schema, event[2])
    return head + body.getvalue()


def proto_files() -> dict[int, str]:
    """The text of each type's schema, by its id in the registry."""
    files = {}
    for schema_id, (kind, fields) in enumerate(FIELDS.items(), 1):
        lines = [f"{_PROTO_TYPES[of]} {name} = {number};" for number, (name, of) in enumerate(fields.items(), 1)]
        files[schema_id] = f'syntax = "proto3"; message {kind} {{ {" ".join(lines)} }}'
    return files


@cache
def _proto_message(kind: str) -> tuple[bytes, Any]:
    """Confluent's prefix for the first message of the type's file, and the message's class."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{kind}.proto", syntax="proto3")
    message = file.message_type.add(name=kind)
    for number, (name, of) in enumerate(FIELDS[kind].items(), 1):
        message.field.add(name=name, number=number, type=f"TYPE_{_PROTO_TYPES[of].upper()}", label="LABEL_OPTIONAL")
    schema_id = list(FIELDS).index(kind) + 1
    return b"\0" + schema_id.to_bytes(4) + b"\0", message_factory.GetMessages([file])[kind]


def _framed_protobuf(number: int, event: Event) -> bytes:
    head, message = _proto_message(event[1])
    return head + bytes(message(**event[2]).SerializeToString())


def _columns(types: dict[str, str], optional: bool = False) -> list[dict[str, Any]]:
    return [{"type": of, "optional": optional, "field": name} for name, of in types.items()]


def _struct(name: str, fields: list[dict[str, Any]], optional: bool = True) -> dict[str, Any]:
    return {"type": "struct", "fields": fields, "optional": optional, "name": name}


@cache
def _change_schema(kind: str) -> msgspec.Raw:
    """As Debezium 3 describes the changes of a PostgreSQL table."""
    table = f"db.public.{_TABLES[kind]}"
    row = _struct(f"{table}.Value", _columns({name: _PROTO_TYPES[of] for name, of in FIELDS[kind].items()}))
    phases = "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"
    snapshot = {"type": "string", "optional": True, "name": "io.debezium.data.Enum", "version": 1}
    origin = [
        *_columns({"version": "string", "connector": "string", "name": "string", "ts_ms": "int64"}),
        snapshot | {"parameters": {"allowed": phases}, "default": "false", "field": "snapshot"},
        *_columns({"db": "string"}),
        *_columns({"sequence": "string", "ts_us": "int64", "ts_ns": "int64"}, optional=True),
        *_columns({"schema": "string", "table": "string"}),
        *_columns({"txId": "int64", "lsn": "int64", "xmin": "int64"}, optional=True),
    ]
    transaction = _columns({"id": "string", "total_order": "int64", "data_collection_order": "int64"})
    fields = [
        row | {"field": "before"},
        row | {"field": "after"},
        _struct("io.debezium.connector.postgresql.Source", origin, optional=False) | {"version": 1, "field": "source"},
        _struct("event.block", transaction) | {"version": 1, "field": "transaction"},
        *_columns({"op": "string"}),
        *_columns({"ts_ms": "int64", "ts_us": "int64", "ts_ns": "int64"}, optional=True),
    ]
    return msgspec.Raw(msgspec.json.encode(_struct(f"{table}.Envelope", fields, optional=False) | {"version": 2}))


def _change(number: int, event: Event) -> bytes:
    at, kind, data = event
    times, position = {"ts_ms": at, "ts_us": at * 1000, "ts_ns": at * 1_000_000}, 22_000_000 + 200 * number
    origin = {
        "version": "3.3.1.Final",
        "connector": "postgresql",
        "name": "db",
        "snapshot": "false",
        "db": "postgres",
        "sequence": f'[null,"{position}"]',
        **times,
        "schema": "public",
        "table": _TABLES[kind],
        "txId": number,
        "lsn": position,
        "xmin": None,
    }
    payload = {"before": None, "after": data, "source": origin, "transaction": None, "op": "c", **times}
    return msgspec.json.encode({"schema": _change_schema(kind), "payload": payload})


class Encoding(NamedTuple):
    encode: Callable[[int, Event], bytes]
    source: dict[str, Any]  # the settings of a source that reads it


_CHANGES = {
    "format": "json",
    "type_from": "source.table",
    "types": {table: kind for kind, table in _TABLES.items()},
    "time": {"field": "source.ts_ms", "unit": "ms"},
}
ENCODINGS = {
    "json": Encoding(envelope, {"format": "json"}),
    "avro": Encoding(_single_object, {"format": "avro"}),
    "protobuf": Encoding(_framed_protobuf, {"format": "protobuf"}),
    "debezium": Encoding(_change, _CHANGES),
}
