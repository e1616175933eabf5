"""The fast path for JSON: msgspec checks a record against a Struct for its type; generated code makes the event."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Literal, Union

import msgspec
from msgspec import UNSET

from rejoinder.expressions.code import Unit
from rejoinder.formats import json_values
from rejoinder.formats.connect import changes
from rejoinder.formats.fields import steps_of
from rejoinder.formats.generation import (
    SKIPPED,
    FastReader,
    NoFastPath,
    begin_reader,
    emit_full_time,
    emit_return,
    finish_reader,
    reads_outside_the_value,
    refuse,
    time_function,
)
from rejoinder.formats.mapping import TimeReader, reads_envelopes, time_reader
from rejoinder.model.channels import Source
from rejoinder.model.types import Attribute, Event, EventType, Type
from rejoinder.model.values import WHOLE_RANGES

_PARAMETERS = "record, time, prefix, offset"
_SIMPLE: dict[str, Any] = {"boolean": bool, "float": float, "double": float, "string": str}
_SIMPLE |= {k: Annotated[int, msgspec.Meta(ge=span.start, le=span.stop - 1)] for k, span in WHOLE_RANGES.items()}


class FastJson:
    """`read` is a FastReader for a source's JSON records."""

    def __init__(self, source: Source) -> None:
        self.read: FastReader = refuse
        self._source = source
        self._decode: Callable[[bytes], Any] | None = None  # gives a Struct whose method `event` does the rest
        self._by_label: dict[Any, Callable[[bytes], Any]] = {}
        self._for_data: dict[str, FastReader] = {}
        if reads_outside_the_value(source):
            return
        try:
            if source.type:
                self._decode = _decoder(_struct(source, source.type))
            elif reads_envelopes(source) and source.types:
                envelopes = tuple(_struct(source, kind, label) for label, kind in source.types.items())
                self._decode = _decoder(Union[envelopes])  # noqa: UP007
            self._label = _label_reader(source)
        except NoFastPath:
            self._decode = None
        else:
            self.read = self._read_one if source.type else self._read_by_label

    def read_all(self, data: Sequence[bytes], prefix: str, offsets: Sequence[int]) -> list[Event | None]:
        """Reads records that hold their own time. Each one that it refuses is None."""
        events: list[Event | None] = []
        decode = self._decode
        if decode:
            records: list[Any] = []
            with suppress(Exception):  # what was read so far stays, and the last loop goes on from there
                records.extend(map(decode, data))  # in a pass of its own, which is a sixth quicker
            with suppress(Exception):
                for record, offset in zip(records, offsets, strict=False):
                    events.append(record.event(None, prefix, offset))
            data, offsets = data[len(events) :], offsets[len(events) :]
        for value, offset in zip(data, offsets, strict=True):
            try:
                events.append(
                    decode(value).event(None, prefix, offset) if decode else self.read(value, None, prefix, offset)
                )
            except Exception:
                events.append(None)
        return events

    def data_reader(self, label: str) -> FastReader:
        """For the attributes alone, as a CloudEvent in binary mode holds them."""
        if label not in self._for_data:
            self._for_data[label] = FastJson(replace(self._source, type=self._source.types[label])).read
        return refuse if self._source.fields else self._for_data[label]

    def _read_one(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        assert self._decode
        event: Event = self._decode(data).event(time, prefix, offset)
        return event

    def _read_by_label(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        label = self._label(data)
        decode = self._by_label.get(label) or self._decoder_for(label)
        return decode(data).event(time, prefix, offset) if decode else SKIPPED

    def _decoder_for(self, label: str | int) -> Callable[[bytes], Any] | None:
        source = self._source
        if kind := source.types.get(str(label)):
            self._by_label[label] = refuse
            self._by_label[label] = self._decode or _decoder(_struct(source, kind))
            return self._by_label[label]
        if not source.listed or label == "":
            raise NoFastPath
        return None


def _decoder(annotation: Any) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(annotation, float_hook=Decimal).decode


@dataclass
class _Leaf:
    annotation: Any
    default: Any = msgspec.NODEFAULT


@dataclass
class _Object:
    """The fields that are wanted from a JSON object, by name."""

    members: dict[str, "_Leaf | _Object"] = field(default_factory=dict)

    def want(self, steps: Sequence[str], leaf: _Leaf) -> str:
        """Returns the chain of attributes that leads to it in the Struct."""
        member = self.members.setdefault(steps[0], _Object() if steps[1:] else leaf)
        if isinstance(member, _Object) != bool(steps[1:]) or (not steps[1:] and member != leaf):
            raise NoFastPath
        chain = f".f{list(self.members).index(steps[0])}"
        return chain + member.want(steps[1:], leaf) if isinstance(member, _Object) else chain

    def struct(self, **options: Any) -> Any:
        fields: list[Any] = [
            (f"f{n}", member.struct()) if isinstance(member, _Object) else (f"f{n}", member.annotation, member.default)
            for n, member in enumerate(self.members.values())
        ]
        names = {f"f{n}": name for n, name in enumerate(self.members)}
        try:
            return msgspec.defstruct("Fields", fields, rename=names, kw_only=True, gc=False, **options)
        except ValueError:  # a name that would need escaping in JSON
            raise NoFastPath from None


def _top(source: Source) -> _Object:
    top = _Object()
    if not reads_envelopes(source):
        top.want(["specversion"], _Leaf(None, None))  # refuses a CloudEvent, whose attributes lie deeper
    return top


def _label_reader(source: Source) -> Callable[[bytes], Any]:
    top = _top(source)
    unit = begin_reader("data")
    chain = top.want(steps_of(source.type_from or "type"), _Leaf(str | int))
    unit.line(f"return {unit.constant(_decoder(top.struct()))}(data){chain}")
    return finish_reader(unit)


def _struct(source: Source, kind: EventType, label: str | None = None) -> Any:
    """With a label, the Struct is for that envelope."""
    top = _top(source)
    unit = begin_reader(_PARAMETERS)
    body = top
    given_id = ""
    if label is None:
        unit.line("data = record")
    else:
        body = top.members["data"] = _Object()
        unit.line("data = record.f0")
        given_id = "record" + top.want(["id"], _Leaf(str | None, None))
        if not source.time and not kind.time:
            with unit.block(f"if (text := record{top.want(['time'], _Leaf(str | None, None))}) is not None"):
                emit_full_time(unit, "time", "text")
    attributes = {
        name: _emit_attribute(unit, source, body, a, time_reader(source, kind, a))
        for name, a in kind.attributes.items()
    }
    if source.time:
        chain = body.want(steps_of(source.time.field), _Leaf(Any))
        unit.line(f"time = {unit.constant(time_function(source.time))}(data{chain})")
    may_lack = not all(attribute.required for attribute in kind.attributes.values())
    if label is None and (may_lack or not changes.HOLDERS.isdisjoint(top.members)):
        _emit_refusal_of_wrappers(unit, top)
    emit_return(unit, source, kind, attributes, given_id)
    tags = {} if label is None else {"tag_field": "type", "tag": label}
    return top.struct(namespace={"event": finish_reader(unit)}, **tags)


def _emit_refusal_of_wrappers(unit: Unit, top: _Object) -> None:
    """An absent attribute may stand inside, and a present one mean more. A wanted name counts as present."""
    unset = unit.constant(UNSET)
    wanted = set(top.members)
    for shape in changes.SHAPES:
        chains = [top.want([name], _Leaf(msgspec.Raw, UNSET)) for name in shape if name not in wanted]
        unit.line(f"if {' and '.join(f'record{chain} is not {unset}' for chain in chains) or True}: raise NoFastPath")


def _emit_attribute(unit: Unit, source: Source, body: _Object, attribute: Attribute, read: TimeReader | None) -> str:
    """Returns an expression for its value."""
    kind = attribute.type
    where = source.fields.get(attribute.name)
    steps = steps_of(where) if where else (attribute.name,)
    holds_time = source.time is not None and steps == steps_of(source.time.field)
    # A field that the source names may also stand in the envelope, or under a name with dots.
    must_be_there = attribute.required or holds_time or bool(where and reads_envelopes(source))
    annotation = None if holds_time else _annotation(kind)
    if annotation and (must_be_there or attribute.default is None or kind.is_scalar):
        return "data" + body.want(steps, _Leaf(annotation, msgspec.NODEFAULT if must_be_there else attribute.default))
    variable = unit.name()
    unit.line(f"{variable} = data{body.want(steps, _Leaf(Any, msgspec.NODEFAULT if must_be_there else UNSET))}")
    unit.line(f"if {variable} is {unit.constant(UNSET)}: {variable} = {unit.constant(attribute.default)}")
    _emit_conversion(unit, kind, read, variable)
    return variable


def _emit_conversion(unit: Unit, kind: Type, read: TimeReader | None, variable: str) -> None:
    """Goes on with an `if` about the variable."""
    if read:
        unit.line(f"elif {variable} is not None: {variable} = {unit.constant(read)}({variable}, None)")
    elif kind.kind == "timestamp":
        with unit.block(f"elif type({variable}) is str and {variable}[-1] == 'Z'"):
            emit_full_time(unit, variable, variable)
    unit.line(f"else: {variable} = {unit.constant(partial(json_values.read, kind))}({variable})")


def _annotation(kind: Type) -> Any:
    """What msgspec can check and give as the engine holds it, or None."""
    annotation: Any = None
    if kind.symbols:
        annotation = Literal[kind.symbols]
    elif kind.kind in _SIMPLE and not kind.uuid:
        annotation = _SIMPLE[kind.kind]
    elif kind.kind == "list" and (item := _annotation(kind.item)):
        annotation = list[item]  # type: ignore[valid-type]
    elif kind.kind == "map" and _annotation(kind.members[0]) is str and (item := _annotation(kind.item)):
        annotation = dict[str, item]  # type: ignore[valid-type]
    return annotation | None if annotation and kind.optional else annotation
