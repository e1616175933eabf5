"""The fast path for Avro: a reader generated for one writer's schema and one event type.

In the generated code `b` is the data, `p` the position in it, and `n` a number that was just read.
"""

import struct
from functools import partial

from rejoinder.expressions.code import Unit
from rejoinder.formats.avro import connect
from rejoinder.formats.avro.encoding import WIDTHS, skip
from rejoinder.formats.avro.resolution import branch_for, connect_meaning, field_for, natural, resolve_scalar
from rejoinder.formats.connect import unchanged
from rejoinder.formats.generation import (
    FastReader,
    NoFastPath,
    begin_reader,
    emit_return,
    finish_reader,
    needs_general_path,
    refuse,
    time_function,
)
from rejoinder.formats.limits import MOST_DEPTH
from rejoinder.model import times, values
from rejoinder.model.avro_schema import Schema
from rejoinder.model.channels import Source
from rejoinder.model.floats import from_single
from rejoinder.model.logical_types import NANOSECONDS, read_long
from rejoinder.model.problems import Mistake
from rejoinder.model.types import STRING, Attribute, EventType, Type
from rejoinder.model.values import BadValue

_NAMES = {
    "read_long": read_long,
    "skip": skip,
    "from_single": from_single,
    "unpack_float": struct.Struct("<f").unpack_from,
    "unpack_double": struct.Struct("<d").unpack_from,
    "SMALL": tuple((n >> 1) ^ -(n & 1) for n in range(2**14)),  # every number of one or two bytes
}


def generate(source: Source, schema: Schema, kind: EventType, start: int) -> FastReader:
    """Reads records whose Avro data begins at `start`."""
    if needs_general_path(source) or source.type_from or schema.kind != "record" or connect.is_change(schema):
        return refuse
    unit = begin_reader("b, time, prefix, offset")
    for name, value in _NAMES.items():
        unit.named(name, value)
    unit.line(f"p = {start}")
    emitter = _Emitter(unit)
    try:
        attributes = emitter.fields(schema, kind, source)
        unit.line("if p != len(b): raise NoFastPath")
        if connect.is_row(schema):
            _emit_refusal_of_placeholders(unit, kind, attributes)
        emit_return(unit, source, kind, attributes)
        emitter.write_functions()
        return finish_reader(unit)
    except (NoFastPath, BadValue, RecursionError, Mistake):  # the last two if it is nested too deeply
        return refuse


def _emit_refusal_of_placeholders(unit: Unit, kind: EventType, attributes: dict[str, str]) -> None:
    unit.line(f"if {unit.constant(unchanged.BYTES)} in b: raise NoFastPath")
    for name, value in attributes.items():
        if kind.attributes[name].type.kind == "list":
            as_uuid = unit.constant([unchanged.UUID_TEXT])
            unit.line(f"if len({value} or ()) == {len(unchanged.BYTES)} or {value} == {as_uuid}: raise NoFastPath")


def _may_be_empty(schema: Schema, depth: int = 0) -> bool:
    if schema.kind == "record":
        return depth > MOST_DEPTH or all(_may_be_empty(part, depth + 1) for part in schema.fields.values())
    return schema.kind == "null" or schema.size == 0


class _Emitter:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.depth = "1"
        self._functions: dict[tuple[Schema, Type], str] = {}
        self._unwritten: list[tuple[Schema, Type]] = []

    def fields(self, schema: Schema, kind: EventType, source: Source | None = None) -> dict[str, str]:
        """Returns the variable or constant that holds each attribute."""
        unit = self.unit
        results = {}
        wanted: dict[str, list[tuple[str, Type | None]]] = {name: [] for name in schema.fields}
        for name, attribute in kind.attributes.items():
            found = _field_of(schema, attribute, source)
            results[name] = unit.name() if found else unit.constant(attribute.default)
            if found:
                wanted[found].append((results[name], attribute.type))
        if source and source.time:
            if source.time.field not in wanted:
                raise NoFastPath
            wanted[source.time.field].append(("time", None))
        for name, part in schema.fields.items():
            self._field(part, wanted[name])
        if source and source.time:
            unit.line(f"time = {unit.constant(time_function(source.time))}(time)")
        return results

    def _field(self, schema: Schema, targets: list[tuple[str, Type | None]]) -> None:
        if not targets:
            self._skip(schema)
        if targets[1:]:
            self.unit.line("start = p")
        for index, (target, kind) in enumerate(targets):
            if index:
                self.unit.line("p = start")
            self._value(schema, kind, target)

    def _value(self, schema: Schema, kind: Type | None, target: str) -> None:
        """With no type, it reads the value in the writer's own terms."""
        unit = self.unit
        if schema.kind == "union":
            unit.line("n = b[p]; p += 1")
            for index, branch in enumerate(schema.members[:64]):
                with unit.block(f"{'elif' if index else 'if'} n == {2 * index}"):
                    self._value(branch, kind, target)
            unit.line("else: raise NoFastPath" if schema.members else "raise NoFastPath")
        elif schema.kind == "null":
            unit.line(f"{target} = None" if kind and kind.optional else "raise NoFastPath")
        elif kind and kind.kind == "union":
            try:
                index = branch_for(schema, kind)
            except BadValue:
                unit.line("raise NoFastPath")
            else:
                self._value(schema, kind.members[index], target)
                unit.line(f"{target} = [{index}, {target}]")
        elif schema.kind in ("record", "array", "map"):
            if kind and kind.kind == schema.kind.replace("array", "list"):
                unit.line(f"{target}, p = {self._function(schema, kind)}(b, p, {self.depth})")
            else:
                unit.line("raise NoFastPath")
        else:
            self._raw(schema, target)
            self._convert(schema, kind, target)

    def _number(self, target: str) -> None:
        self.unit.line(
            f"if (n := b[p]) < 128: {target} = SMALL[n]; p += 1",
            f"elif (m := b[p + 1]) < 128: {target} = SMALL[n + (m << 7) - 128]; p += 2",
            f"else: {target}, p = read_long(b, p)",
        )

    def _span(self) -> None:
        """Leaves text or bytes between `q` and `p`. If they run past the end, the last check finds it."""
        with self.unit.block("if (n := b[p]) & 129"):
            self.unit.line("n, q = read_long(b, p); p = q + n", "if n < 0: raise NoFastPath")
        self.unit.line("else: q = p + 1; p = q + SMALL[n]")

    def _raw(self, schema: Schema, target: str) -> None:
        unit = self.unit
        kind = schema.kind
        if kind in ("string", "bytes"):
            self._span()
            unit.line(f"{target} = b[q:p].decode()" if kind == "string" else f"{target} = b[q:p]")
        elif kind in ("float", "double"):
            unit.line(f"{target}, = unpack_{kind}(b, p); p += {WIDTHS[kind]}")
        elif kind == "boolean":
            unit.line(f"{target} = (False, True)[b[p]]; p += 1")
        elif kind == "fixed":
            unit.line(f"{target} = b[p:p + {schema.size}]; p += {schema.size}")
        elif schema.logical.startswith("timestamp"):
            unit.line(f"{target}, p = read_long(b, p)")
        else:
            self._number(target)
        if kind == "enum":
            unit.line(f"{target} = {unit.constant(dict(enumerate(schema.symbols)))}[{target}]")

    def _convert(self, schema: Schema, kind: Type | None, target: str) -> None:
        unit = self.unit
        if kind is None:
            if schema.logical or schema.kind == "float" or connect_meaning(schema):
                unit.line(f"{target} = {unit.constant(partial(natural, schema))}({target})")
        elif kind.kind == "timestamp" and "timestamp" in schema.logical:
            size = NANOSECONDS[schema.logical.rpartition("-")[2]]
            unit.line(f"{target} *= {size // 1000}" if size > 1 else f"{target} //= 1000")
            unit.line(f"if not {times.EARLIEST} <= {target} <= {times.LATEST}: raise NoFastPath")
        elif schema.kind in ("float", "double") and kind.kind in ("float", "double"):
            unit.line(f"if {target} - {target}: raise NoFastPath")  # true of NaN and the infinities
            if schema.kind == "float":
                unit.line(f"{target} = from_single({target})")
        elif schema.kind in ("int", "long") and kind.is_whole:
            if kind.kind == "int":
                unit.line(f"if not {-(2**31)} <= {target} < {2**31}: raise NoFastPath")
        elif not _is_held_alike(schema, kind):
            unit.line(f"{target} = {unit.constant(partial(resolve_scalar, schema, kind))}({target})")

    def _skip(self, schema: Schema) -> None:
        if schema.kind in ("string", "bytes"):
            self._span()
        elif schema.kind in ("int", "long"):
            self._number("n")
        elif schema.kind in WIDTHS:
            self.unit.line(f"p += {WIDTHS[schema.kind]}")
        else:
            self.unit.line(f"p = skip({self.unit.constant(schema)}, b, p, {self.depth})")

    def _function(self, schema: Schema, kind: Type) -> str:
        """Each record, array and map has a function of its own, since schemas may be recursive."""
        if (schema, kind) not in self._functions:
            self._functions[schema, kind] = self.unit.name("read")
            self._unwritten.append((schema, kind))
        return self._functions[schema, kind]

    def write_functions(self) -> None:
        unit = self.unit
        self.depth = "depth + 1"
        while self._unwritten:
            schema, kind = self._unwritten.pop()
            unit.define(self._functions[schema, kind], "b, p, depth")
            try:
                with unit.aside() as body:
                    self._body(schema, kind)
            except NoFastPath:
                unit.line("raise NoFastPath")
            else:
                unit.extend(body)

    def _body(self, schema: Schema, kind: Type) -> None:
        unit = self.unit
        unit.line(f"if depth > {MOST_DEPTH}: raise NoFastPath")
        if kind.record:
            parts = [f"{unit.constant(name)}: {value}" for name, value in self.fields(schema, kind.record).items()]
            unit.line(f"return {{{', '.join(parts)}}}, p")
        else:
            self._items(schema, kind)

    def _items(self, schema: Schema, kind: Type) -> None:
        unit = self.unit
        is_map = schema.kind == "map"
        if not is_map and _may_be_empty(schema.members[0]):
            raise NoFastPath
        unit.line("items = {}" if is_map else "items = []")
        with unit.block("while True"):
            self._number("count")
            unit.line("if not count: return items, p", "if count < 0: count = -count; p = read_long(b, p)[1]")
            unit.line("if count > len(b) - p: raise NoFastPath")
            with unit.block("for _ in range(count)"):
                if is_map:
                    self._raw(Schema("string"), "key")
                    if kind.members[0] != STRING:
                        unit.line(f"key = {unit.constant(partial(values.read_key, kind.members[0]))}(key)")
                self._value(schema.members[0], kind.item, "item")
                unit.line("items[key] = item" if is_map else "items.append(item)")


def _is_held_alike(schema: Schema, kind: Type) -> bool:
    if schema.kind in ("string", "enum") and kind.kind == "string" and not kind.uuid:
        return not kind.symbols or (schema.kind == "enum" and set(schema.symbols) <= set(kind.symbols))
    return schema.kind == kind.kind == "boolean" or (schema.kind == kind.kind == "bytes" and kind.size is None)


def _require_zoned_time(schema: Schema) -> None:
    """The unit, format and zone of a source's `time` may bear on any other way of writing a time."""
    if not all(part.kind == "null" or part.logical.startswith("timestamp") for part in schema.members or [schema]):
        raise NoFastPath


def _field_of(schema: Schema, attribute: Attribute, source: Source | None) -> str | None:
    """None if the attribute takes its default. Raises NoFastPath."""
    where = source.fields.get(attribute.name) if source else None
    found = where or field_for(schema, attribute)
    if found in schema.fields:
        if source and source.time and attribute.type.kind == "timestamp":
            _require_zoned_time(schema.fields[found])
        return found
    if where or attribute.required:
        raise NoFastPath
    return None
