"""Generates the Struct for the records of one type, and its method `event`."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from msgspec import NODEFAULT, UNSET

from rejoinder.formats import json_values
from rejoinder.formats.connect import changes
from rejoinder.formats.generation import (
    NoFastPath,
    begin_reader,
    emit_full_time,
    emit_return,
    finish_reader,
    time_function,
)
from rejoinder.formats.json.habits import KeyHabits
from rejoinder.formats.json.structs import Doubt, Leaf, Object
from rejoinder.formats.json_keys import folded, steps_of
from rejoinder.formats.json_readings import takes_members
from rejoinder.formats.mapping import paths_of_attributes, reads_envelopes, time_reader
from rejoinder.model.channels import Source
from rejoinder.model.types import Attribute, EventType, Type
from rejoinder.model.values import WHOLE_RANGES

_SIMPLE: dict[str, Any] = {"boolean": bool, "float": float, "double": float, "string": str}
_SIMPLE |= {k: Annotated[int, msgspec.Meta(ge=span.start, le=span.stop - 1)] for k, span in WHOLE_RANGES.items()}


class _Builder:
    def __init__(self, source: Source, habits: KeyHabits) -> None:
        self.source = source
        self.habits = habits
        self.unit = begin_reader("record, time=None, prefix=None, offset=None")
        self.top = self.body = Object()
        habits.begin()
        if not reads_envelopes(source):
            self.top.want(["specversion"], Leaf(None, None))  # refuses a CloudEvent, whose attributes lie deeper

    def want(self, path: str, leaf: Leaf, has_members: bool = False) -> str:
        """Returns an expression for what stands at the path in the body."""
        steps, keys = steps_of(path), self.habits.keys_of(path)
        if self.habits.has_endless_keys:
            if keys != steps or has_members:
                raise NoFastPath
            leaf.default = NODEFAULT
        elif keys != steps or has_members or leaf.default is not NODEFAULT:
            self.habits.doubts.append(Doubt(path, folded(steps), keys, has_members))
        return "data" + self.body.want(keys, leaf)

    def finish(self, taken: frozenset[str], **options: Any) -> Any:
        if self.habits.doubts:
            self.body.close(self.habits.doubts, self.habits.others, taken, ())
        return self.top.struct(namespace={"event": finish_reader(self.unit)}, **options)

    def refuse_wrappers(self) -> None:
        """An absent attribute may stand inside, and a present one mean more. A name that may be wanted is present."""
        unit, doubts = self.unit, self.habits.doubts
        if not doubts and changes.HOLDERS.isdisjoint(self.top.members):
            return
        wanted = set(self.top.members)
        for shape in changes.SHAPES:
            names = [n for n in shape if n not in wanted and not any(d.may_be((n,)) for d in doubts)]
            names = [n for n in names if not any(doubt.leads_through((n,)) for doubt in doubts)]
            chains = [self.top.want([name], Leaf(msgspec.Raw, UNSET)) for name in names]
            tests = [f"record{chain} is not {unit.constant(UNSET)}" for chain in chains]
            unit.line(f"if {' and '.join(tests) or True}: raise NoFastPath")

    def attribute(self, kind: EventType, attribute: Attribute) -> str:
        """Returns an expression for its value."""
        if attribute.json_name:  # it has two names, and its values have more spellings
            raise NoFastPath
        source, habits, unit, held = self.source, self.habits, self.unit, attribute.type
        path = source.path_of(attribute.name)
        holds_time = source.time is not None and habits.keys_of(path) == habits.keys_of(source.time.field)
        # A field that the source names may also stand in the envelope.
        must_be_there = (
            attribute.required or holds_time or (attribute.name in source.fields and reads_envelopes(source))
        )
        annotation = None if holds_time or habits.is_loose(path) else _annotation(held)
        if annotation and (must_be_there or attribute.default is None or held.is_scalar):
            leaf = Leaf(annotation, NODEFAULT if must_be_there else attribute.default)
            return self.want(path, leaf, takes_members(held))
        variable = unit.name()
        unit.line(
            f"{variable} = {self.want(path, Leaf(Any, NODEFAULT if must_be_there else UNSET), takes_members(held))}"
        )
        unit.line(f"if {variable} is {unit.constant(UNSET)}: {variable} = {unit.constant(attribute.default)}")
        if read := time_reader(source, kind, attribute):
            unit.line(f"elif {variable} is not None: {variable} = {unit.constant(read)}({variable}, None)")
        elif held.kind == "timestamp":
            with unit.block(f"elif type({variable}) is str and {variable}[-1] == 'Z' and {variable}[4] == '-'"):
                emit_full_time(unit, variable, variable, of_event=False)
        unit.line(f"else: {variable} = {unit.constant(partial(json_values.read, held))}({variable})")
        return variable


def label_struct(source: Source, habits: KeyHabits) -> Any:
    """Its method `event` gives the label."""
    builder = _Builder(source, habits)
    if source.type_from:
        habits.wish(source.type_from)
    builder.unit.line("data = record")
    label = builder.want(source.type_from or "type", Leaf(str | int))
    if habits.doubts:
        builder.refuse_wrappers()
    builder.unit.line(f"return {label}")
    return builder.finish(frozenset())


def event_struct(source: Source, kind: EventType, habits: KeyHabits, label: str | None = None) -> Any:
    """With a label, the Struct is for that envelope. Raises NoFastPath."""
    builder = _Builder(source, habits)
    unit, top, taken = builder.unit, builder.top, paths_of_attributes(source, kind)
    for name, attribute in kind.attributes.items():
        habits.wish(source.path_of(name), _annotation(attribute.type), taken)
    if source.time:
        habits.wish(source.time.field)
    given_id = ""
    if label is None:
        unit.line("data = record")
    else:
        builder.body = top.members["data"] = Object()
        unit.line("data = record.f0")
        given_id = "record" + top.want(["id"], Leaf(str | None, None))
        if not source.time and not kind.time:
            with unit.block(f"if (text := record{top.want(['time'], Leaf(str | None, None))}) is not None"):
                emit_full_time(unit, "time", "text")
    attributes = {name: builder.attribute(kind, attribute) for name, attribute in kind.attributes.items()}
    if source.time:
        unit.line(f"time = {unit.constant(time_function(source.time))}({builder.want(source.time.field, Leaf(Any))})")
    if label is None:
        builder.refuse_wrappers()
    emit_return(unit, source, kind, attributes, given_id)
    return builder.finish(taken, **({} if label is None else {"tag_field": "type", "tag": label}))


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
