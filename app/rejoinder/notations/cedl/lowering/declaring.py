"""Declares the event types of CEDL files, before anything that reads them is checked."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from rejoinder.model.problems import AlreadyReported
from rejoinder.model.types import ROOT, Attribute, EventType
from rejoinder.notations.cedl.lowering.composites import build_tree, composite_operator
from rejoinder.notations.cedl.lowering.parameters import as_written, primitive_attributes
from rejoinder.notations.cedl.lowering.slots import Slots
from rejoinder.notations.cedl.parser.declarations import Composite, Operand, Word
from rejoinder.notations.cedl.parser.parser import parse
from rejoinder.sections.context import Context


def declare(context: Context, texts: Mapping[str, str]) -> Callable[[], None]:
    problems, types = context.problems, context.types
    files = [parse(path, text, problems) for path, text in texts.items()]
    for name in (name for file in files for name in file.broken):
        types.broken.add(name)
    declared: dict[str, Word] = {}
    for primitive in (primitive for file in files for primitive in file.primitives):
        failures, attributes = problems.failures, primitive_attributes(primitive, problems)
        if problems.failures > failures:
            types.broken.add(primitive.name.text)
        if _is_new(context, primitive.name, declared):
            types.add(EventType(primitive.name.text, attributes, place=primitive.name.place))
    composites = {c.name.text: c for file in files for c in file.composites if _is_new(context, c.name, declared)}
    made: dict[str, EventType] = {}
    for name in _read_ones_first(composites):
        context.declare_rule(name, composites[name].name.place)
        with suppress(AlreadyReported):
            made[name] = types.add(_type_of(context, composites[name]))
        if name not in made:
            types.broken.add(name)

    def add_operators() -> None:
        for name, composite in composites.items():
            with problems.part():
                context.operators.append(composite_operator(context, composite, made.get(name)))

    return add_operators


def _is_new(context: Context, name: Word, declared: dict[str, Word]) -> bool:
    if name.text == ROOT:
        context.problems.error("`Event` is the root of all types and cannot be declared", name.place)
    elif not name.text.isascii():
        context.problems.error(f"`{name.text}` cannot name an event type", name.place, "use letters, digits and `_`")
    elif first := declared.get(name.text) or context.types.get(name.text):
        context.problems.error(f"`{name.text}` is defined twice", name.place, also=first.place)
    else:
        declared[name.text] = name
    return declared.get(name.text) is name


def _read_ones_first(composites: Mapping[str, Composite]) -> list[str]:
    needs = {name: {event.word.text for event in _events(c.body)} - {name} for name, c in composites.items()}
    ordered: list[str] = []
    while needs:
        ready = [name for name, read in needs.items() if needs.keys().isdisjoint(read)] or [next(iter(needs))]
        ordered += ready
        for name in ready:
            del needs[name]
    return ordered


def _events(operand: Operand) -> Iterator[Operand]:
    if operand.operator == "event":
        yield operand
    for inner in operand.operands:
        yield from _events(inner)


def _type_of(context: Context, composite: Composite) -> EventType:
    """An operand that is not known yet, such as a query's stream, is taken as written."""
    failures = context.problems.failures
    written = {event.word.place: event.parameters for event in _events(composite.body)}

    def operand_type(word: Word) -> EventType:
        if word.text in context.types.broken:
            raise AlreadyReported
        return context.types.get(word.text) or EventType(word.text, as_written(written[word.place]))

    root = build_tree(context, composite, operand_type)
    slots = Slots(root, context.problems)
    outputs, fields = slots.outputs(composite.attributes), slots.binders[root].fields
    if context.problems.failures > failures:
        raise AlreadyReported
    attributes = {name: Attribute(name, fields[(slot,)]) for name, slot in outputs.items()}
    return EventType(composite.name.text, attributes, place=composite.name.place)
