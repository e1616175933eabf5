"""Valid records of Kafka Connect and Debezium for the mutation run. Each holds the same order as the run's others."""

import json

from tests.formats.topics import NEW_YEAR_MS

_TIME, _DATA = "io.debezium.time.", "io.debezium.data."
_SOURCE = {"op": "u", "source": {"ts_ms": NEW_YEAR_MS}, "before": None}


def described_change(plain):
    """Every column that can have a meaning has one."""
    columns = {
        "count": ({"type": "bytes", "name": _DATA + "Bits", "parameters": {"length": "8"}}, "Aw=="),
        "weight": ({"type": "struct", "name": _DATA + "VariableScaleDecimal"}, {"scale": 1, "value": "GQ=="}),
        "price": (
            {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
            "BNI=",
        ),
        "at": ({"type": "int64", "name": _TIME + "MicroTimestamp"}, NEW_YEAR_MS * 1000),
        "day": ({"type": "string", "name": _TIME + "IsoDate"}, "2026-01-01Z"),
        "wait": ({"type": "string", "name": _TIME + "Interval"}, "P0Y0M0DT0H0M1.5S"),
        "tags": ({"type": "map", "keys": {"type": "string"}, "values": {"type": "double"}}, [*plain["tags"].items()]),
        "lines": ({"type": "string", "name": _DATA + "Json"}, json.dumps(plain["lines"])),
    }
    row = {
        "field": "after",
        "type": "struct",
        "fields": [kind | {"field": name} for name, (kind, _) in columns.items()],
    }
    after = plain | {name: value for name, (_, value) in columns.items()} | {"ref": "__debezium_unavailable_value"}
    payload = _SOURCE | {"before": {"ref": plain["ref"]}, "after": after}
    return json.loads(json.dumps({"schema": {"type": "struct", "fields": [row]}, "payload": payload}))


def schemaless_change(plain):
    columns = {"price": {"scale": 2, "value": "BNI="}, "at": NEW_YEAR_MS, "day": 20454, "wait": "00:00:01.5Z"}
    return _SOURCE | {"after": plain | columns | {"lines": json.dumps(plain["lines"])}}


def document_change(plain):
    fields = {"_id": {"$oid": "596e275826f08b2730779e1f"}, "count": {"$numberLong": "3"}, "wait": 1.5}
    fields |= {
        "price": {"$numberDecimal": "12.34"},
        "at": {"$date": NEW_YEAR_MS},
        "day": {"$date": "2026-01-01T00:00:00Z"},
    }
    return _SOURCE | {"after": json.dumps(plain | fields | {"blob": {"$binary": "AP8Q", "$type": "00"}})}
