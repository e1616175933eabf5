"""Random .proto files, and messages that are written field by field, also in the ways that no library writes them."""

import math
import struct
from typing import NamedTuple

from rejoinder.formats.connect import unchanged
from rejoinder.formats.protobuf.wire import write_varint
from tests.formats.topics import NEW_YEAR, NEW_YEAR_MS

WHOLES = [0, 1, 1, 2, 7, 7, -1, 20454, 2**31, 2**32 + 1, NEW_YEAR_MS, -(2**63)]
REALS = [0.0, -0.0, 0.1, 0.1, 2.0, 1e30, math.nan]
TEXTS = [b"a", b"a", b"a", b"b", b"", "Größe".encode(), NEW_YEAR.encode(), b"12"]
SIZES = {"fixed32": 4, "sfixed32": 4, "fixed64": 8, "sfixed64": 8}
VARINTS = ["int32", "int64", "uint32", "uint64", "sint32", "sint64"]
TIMESTAMP, DURATION, WRAPPER = (f"google.protobuf.{name}" for name in ("Timestamp", "Duration", "StringValue"))
LIKELY = dict.fromkeys([*VARINTS, *SIZES], ("long", "long", "int", "double", "date", "timestamp"))
LIKELY |= dict.fromkeys(["float", "double"], ("double", "decimal(20,2)"))
LIKELY |= dict.fromkeys(["string", "bytes", WRAPPER], ("string", "string", "bytes"))
LIKELY |= {"bool": ("boolean",), "Colour": ("string", "int"), TIMESTAMP: ("timestamp",), DURATION: ("duration",)}
KEYS = {"string": "string", "sint32": "long", "bool": "boolean"}
HEAD = """syntax = "{}";
import "google/protobuf/duration.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
enum Colour {{ option allow_alias = true; RED = 0; GREEN = 1; LIME = 1; BLUE = 7; }}
"""


class Field(NamedTuple):
    name: str
    number: int
    held: str
    form: str = "plain"  # or "optional", "repeated", "oneof", or the type of a map's keys


WELL_KNOWN = {
    TIMESTAMP: [Field("seconds", 1, "int64"), Field("nanos", 2, "int32")],
    DURATION: [Field("seconds", 1, "int64"), Field("nanos", 2, "int32")],
    WRAPPER: [Field("value", 1, "string")],
}


class Maker:
    """Its file has the message `E`, which holds itself as `inner`."""

    def __init__(self, random):
        self.random, self.syntax = random, random.choice(["proto3", "proto3", "proto2"])
        forms = ["plain"] * 4 + ["optional", "repeated", "repeated", "oneof", "oneof", random.choice(list(KEYS))]
        held = [*LIKELY, "string", TIMESTAMP, TIMESTAMP, "Colour"]
        numbers = random.sample([3, 4, 5, 6, 7, 300], 5)
        self.drawn = [Field(f"f{n}", n, random.choice(held), random.choice(forms)) for n in numbers]
        self.fields = [Field("kind", 1, "string"), Field("inner", 2, "E"), *self.drawn]
        chosen = [self._declared(field) for field in self.fields if field.form == "oneof"]
        lines = [self._declared(field) for field in self.fields if field.form != "oneof"]
        lines += [f"oneof choice {{ {' '.join(chosen)} }}"] if chosen else []
        self.text = HEAD.format(self.syntax) + f"message E {{ {' '.join(lines)} }}"

    def _declared(self, field):
        if field.form in KEYS:
            return f"map<{field.form}, {field.held}> {field.name} = {field.number};"
        label = {"plain": "optional" * (self.syntax == "proto2"), "oneof": ""}.get(field.form, field.form)
        has_default = self.syntax == "proto2" and field.form == "plain" and field.held in VARINTS
        return f"{label} {field.held} {field.name} = {field.number}{' [default = 7]' * has_default};"

    def likely_kinds(self):
        def likely(field):
            shape = (
                f"map<{KEYS[field.form]},{{}}>"
                if field.form in KEYS
                else "list<{}>"
                if field.form == "repeated"
                else "{}"
            )
            return [shape.format(kind) for kind in LIKELY[field.held]]

        return {field.name: likely(field) for field in self.drawn}

    def message(self, fields=None, depth=0):
        random, parts = self.random, []
        for field in fields or self.fields:
            chance = {"oneof": 0.3}.get(field.form, 0.6 / (1 + 3 * depth) if field.held == "E" else 0.8)
            count = random.randrange(4) if field.form in ("repeated", *KEYS) else random.random() < chance
            parts += [self._field(field, depth) for _ in range(count + (random.random() < 0.02))]
        if random.random() < 0.03:  # unknown, or with the wire type of another field
            parts.append(self._field(Field("", random.choice([1, 3, 4, 99]), random.choice(list(LIKELY))), depth))
        random.shuffle(parts)
        return b"".join(parts)

    def _field(self, field, depth):
        if field.form in KEYS:
            wire_type, data = 2, self.message([Field("key", 1, field.form), Field("value", 2, field.held)], depth)
        else:
            wire_type, data = self._value(field.held, depth)
        if field.form == "repeated" and wire_type != 2 and self.random.random() < 0.5:
            wire_type, data = 2, data + self._value(field.held, depth)[1]
        return write_varint(field.number << 3 | wire_type) + (write_varint(len(data)) if wire_type == 2 else b"") + data

    def _value(self, held, depth):
        choose = self.random.choice
        if held in SIZES:
            return {4: 5, 8: 1}[SIZES[held]], (choose(WHOLES) % 2**64).to_bytes(8, "little")[: SIZES[held]]
        if held in ("float", "double"):
            return {"float": 5, "double": 1}[held], struct.pack(f"<{held[0]}", choose(REALS))
        if held in ("string", "bytes"):
            return 2, choose([b"\xff", unchanged.BYTES] if self.random.random() < 0.02 else TEXTS)
        if held == "E" or held in WELL_KNOWN:
            return 2, self.message(WELL_KNOWN.get(held), depth + 1)
        return 0, write_varint(choose(WHOLES[:6] if self.random.random() < 0.7 else WHOLES) % 2**64)
