"""Random Avro schemas, later versions of them, and data in fastavro's terms."""

import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import fastavro

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PRIMITIVES = ["boolean", "int", "long", "float", "double", "string", "bytes"]
LOGICAL = [
    {"type": "int", "logicalType": "date"},
    {"type": "int", "logicalType": "time-millis"},
    {"type": "long", "logicalType": "time-micros"},
    {"type": "long", "logicalType": "timestamp-millis"},
    {"type": "long", "logicalType": "timestamp-micros"},
    {"type": "string", "logicalType": "uuid"},
    {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 4},
]
PROMOTED = {"int": ["long", "double"], "float": ["double"], "string": ["bytes"]}
TEXTS = ["", "a", "NA", " padded ", "Größe & <Co>", "two\nlines ", "日本語😀", "x" * 70, "y" * 9000, "12", "true"]


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": kind} for n, kind in fields.items()]}


def encoded(schema, datum):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, datum)
    return stream.getvalue()


def single_object(schema, datum):
    mark = fastavro.schema.fingerprint(fastavro.schema.to_parsing_canonical_form(schema), "CRC-64-AVRO")
    return b"\xc3\x01" + bytes.fromhex(mark) + encoded(schema, datum)


class Maker:
    def __init__(self, random):
        self.random, self.named = random, {}

    def record(self, depth=0):
        schema = self._name({"type": "record"})
        schema["fields"] = [
            {"name": f"f{n}", "type": self._type(depth + 1)} for n in range(self.random.randint(1, 3 if depth else 8))
        ]
        if self.random.random() < 0.15:
            schema["fields"].append({"name": "next", "type": ["null", schema["name"]]})
        return schema

    def _name(self, schema):
        schema["name"] = f"test.N{len(self.named)}"
        self.named[schema["name"]] = schema
        return schema

    def _type(self, depth):
        choose = self.random.choice
        match choose(["plain"] * 4 + ["logical"] * 2 + ["named"] + ["record", "array", "map", "union"] * (depth < 4)):
            case "plain":
                return choose(PRIMITIVES)
            case "logical":
                return choose(LOGICAL)
            case "named":
                return self._symbols_or_fixed()
            case "record":
                return self.record(depth)
            case "array":
                return {"type": "array", "items": self._type(depth + 1)}
            case "map":
                return {"type": "map", "values": self._type(depth + 1)}
        # fastavro promotes to the first branch that would do, and not to one of the same type, so these never could.
        branches = [choose(["long", "double", LOGICAL[3]]), choose(["string", "bytes"]), "boolean", "null"]
        branches = self.random.sample(branches, self.random.randint(0, 3))
        branches += [self.record(depth) for _ in range(self.random.randint(0 if branches else 1, 2))]
        if self.random.random() < 0.3:
            branches.append({"type": "array", "items": self._type(depth + 1)})
        self.random.shuffle(branches)
        return branches

    def _symbols_or_fixed(self):
        decimal = {"type": "fixed", "size": 9, "logicalType": "decimal", "precision": 20, "scale": 4}
        choices = [{"type": "enum", "symbols": ["RED", "AMBER", "GREEN"]}, {"type": "fixed", "size": 3}, decimal]
        return self._name(self.random.choice(choices))

    def evolved(self, schema, in_union=False):
        """A reader's schema: with fields dropped, added, renamed and reordered, and with types promoted."""
        random = self.random
        if isinstance(schema, list):
            return random.sample([self.evolved(branch, True) for branch in schema], len(schema))
        if isinstance(schema, str):
            return schema if in_union or random.random() < 0.6 else random.choice(PROMOTED.get(schema, [schema]))
        if schema["type"] == "enum":
            return schema | {"symbols": ["GREEN", "OTHER", "RED"], "default": "OTHER"}
        if schema["type"] != "record":
            return schema | {key: self.evolved(schema[key]) for key in ("items", "values") if key in schema}
        fields = [{"name": "added", "type": "long", "default": 5}] * (random.random() < 0.5)
        for field in (field for field in schema["fields"] if random.random() < 0.8):
            renamed = {"name": field["name"] + "New", "aliases": [field["name"]]} if random.random() < 0.2 else {}
            fields.append(field | renamed | {"type": self.evolved(field["type"])})
        return schema | {"fields": random.sample(fields, len(fields))}

    def datum(self, schema, depth=0):
        random = self.random
        if isinstance(schema, list):
            branch = "null" if depth > 6 and "null" in schema else random.choice(schema)
            value, branch = self.datum(branch, depth), self.named.get(str(branch), branch)
            return (branch["name"], value) if "fields" in branch else value
        schema = self.named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        match schema.get("logicalType") or schema["type"]:
            case "record":
                return {field["name"]: self.datum(field["type"], depth + 1) for field in schema["fields"]}
            case "array":
                return [self.datum(schema["items"], depth + 1) for _ in range(random.randint(0, 3))]
            case "map":
                keys = random.sample(TEXTS[:5], random.randint(0, 3))
                return {key: self.datum(schema["values"], depth + 1) for key in keys}
            case "enum":
                return random.choice(schema["symbols"])
            case "fixed":
                return random.randbytes(schema["size"])
            case kind:
                return self._scalar(kind)

    def _scalar(self, kind):
        random = self.random

        def whole(bits):
            size = random.randint(0, bits)
            return random.choice([-(2**size), 2**size - 1, random.randrange(-(2**size), 2**size)])

        moment = EPOCH + timedelta(microseconds=random.choice([whole(55), 1_767_225_600_000_000 + whole(40)]))
        in_milliseconds = moment.replace(microsecond=moment.microsecond // 1000 * 1000)
        return {
            "null": None,
            "boolean": random.random() < 0.5,
            "int": whole(31),
            "long": whole(63),
            "float": round(random.uniform(-1e4, 1e4) * 4) / 4,  # exact in 32 bits, and short in text
            "double": random.choice([0.0, 2.0, random.uniform(-1, 1) * 10.0 ** random.randint(-30, 30)]),
            "string": random.choice(TEXTS),
            "bytes": random.randbytes(random.choice([0, 1, 5, 200])),
            "date": moment.date(),
            "time-millis": in_milliseconds.time(),
            "time-micros": moment.time(),
            "timestamp-millis": in_milliseconds,
            "timestamp-micros": moment,
            "uuid": UUID(bytes=random.randbytes(16)),
            "decimal": Decimal(whole(63)).scaleb(-4),
        }[kind]


def as_fastavro(kind, value):
    """A value of the engine as fastavro gives it with `return_record_name`."""
    if value is None:
        return None
    if kind.record:
        return {name: as_fastavro(part.type, value[name]) for name, part in kind.record.attributes.items()}
    match kind.kind:
        case "union":
            branch = kind.members[value[0]]
            inner = as_fastavro(branch, value[1])
            return (branch.record.full_name, inner) if branch.record else inner
        case "list":
            return [as_fastavro(kind.item, item) for item in value]
        case "map":
            return {key: as_fastavro(kind.item, item) for key, item in value.items()}
        case "timestamp":
            return EPOCH + timedelta(microseconds=value)
        case "date":
            return date(1970, 1, 1) + timedelta(value)
        case "duration":
            return (datetime.combine(date.min, time()) + timedelta(microseconds=value)).time()
    return UUID(value) if kind.uuid else value


def without_lone_names(schema, value, named):
    """A union of null and one other type is just an optional value, so its branch has no name."""
    if isinstance(schema, str):
        schema = named.get(schema, schema)
    if value is None or isinstance(schema, str):
        return value
    if isinstance(schema, list):
        real = [branch for branch in schema if branch != "null"]
        if isinstance(value, tuple):
            inner = without_lone_names(value[0], value[1], named)
            return (value[0], inner) if real[1:] else inner
        arrays = [branch for branch in real if "items" in branch]
        return without_lone_names(arrays[0], value, named) if isinstance(value, list) else value
    match schema["type"]:
        case "record":
            return {f["name"]: without_lone_names(f["type"], value[f["name"]], named) for f in schema["fields"]}
        case "array":
            return [without_lone_names(schema["items"], item, named) for item in value]
        case "map":
            return {key: without_lone_names(schema["values"], item, named) for key, item in value.items()}
    return value
