"""Turns one composite into an operator of the plan."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import inf
from typing import Any

from rejoinder.expressions.checker import check
from rejoinder.expressions.conversions import as_key, convert
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.storing import stored
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr
from rejoinder.expressions.values import fixed_duration
from rejoinder.kernel.dealing import parts_at
from rejoinder.kernel.order import NEVER, Handler
from rejoinder.kernel.state import OperatorId
from rejoinder.model.problems import AlreadyReported, Mistake
from rejoinder.model.times import format_duration
from rejoinder.model.types import DURATION, EventType, Type
from rejoinder.notations.cedl.lowering.filters import place_conditions
from rejoinder.notations.cedl.lowering.generation import Generator
from rejoinder.notations.cedl.lowering.parameters import distinct
from rejoinder.notations.cedl.lowering.slots import Slots
from rejoinder.notations.cedl.lowering.tree import OperandNode, TreeBuilder, spread_key
from rejoinder.notations.cedl.operators.detector import Detector
from rejoinder.notations.cedl.operators.waiting import Memory
from rejoinder.notations.cedl.parser.declarations import Composite, Word
from rejoinder.planner.carrying import same
from rejoinder.planner.operators import ANY, KEY, ONE, Intake, Operator, Output, Route, Wires
from rejoinder.planner.past import Past
from rejoinder.planner.state import State
from rejoinder.sections.context import Context
from rejoinder.sections.own_subtypes import own_subtypes


def build_tree(context: Context, composite: Composite, type_of: Callable[[Word], EventType]) -> OperandNode:
    def length_of(syntax: Syntax) -> int:
        length = convert(check(syntax, Scope(context)), DURATION, syntax.place, "within")
        return fixed_duration(length, syntax.place, "within")

    return TreeBuilder(context.problems, type_of, length_of).build(composite.body)


def composite_operator(context: Context, composite: Composite, kind: EventType | None) -> Operator:
    """`kind` is the type that it makes, or None if that could not be worked out; then this only finds more errors."""
    problems, name, failures = context.problems, composite.name.text, context.problems.failures
    root = build_tree(context, composite, lambda word: context.types.find(*word))
    slots = Slots(root, problems)
    outputs = slots.outputs(list(distinct(composite.attributes, problems).values()))
    place_conditions(root, problems)
    generator = Generator(context, root, slots, outputs.values(), composite.continuous)
    if kind is None or problems.failures > failures:
        raise AlreadyReported
    attributes = [
        _attribute(slots.binders[root].read(outputs[word.text]), kind.attributes[word.text].type, word)
        for word in composite.attributes
    ]
    waits = [node for node in root.walk() if node.parts and node.operator != "OR"]
    key = spread_key(root) if waits else ()
    context.spans[kind] = _span(root) if waits else 0
    owner = OperatorId("composite", name)
    describe = generator.describer(key, attributes)
    operands = _operands_by_type(context, root)
    routing_keys = {node.number: _routing_key(node, key) for node in waits}

    def bind(wires: Wires) -> Mapping[str, Handler]:
        detector = Detector(wires.task, name, describe.bind(wires), wires.publisher(kind))
        memory = Memory(wires.task, wires.stage, owner, routing_keys) if waits else None
        detector.memory = memory
        detector.root = generator.assemble(wires, detector, memory)
        readers = {node: (node.number, generator.code[node].bind(wires)) for node in root.events()}
        return {member.name: detector.handler([readers[node] for node in nodes]) for member, nodes in operands.items()}

    operator = Operator(
        owner,
        bind,
        context.service_of(name),
        [name],
        [_intake(generator, member, nodes, key, bool(waits)) for member, nodes in operands.items()],
        [Output(kind, {attribute: key.index(slot) for attribute, slot in outputs.items() if slot in key})],
        stateless=not waits,
        key=", ".join(key),
        single="no parameter is a key of all its operands" if waits and not key else "",
        bound=_describe_bound(waits),
        state=_state(root, generator),
        code=[*generator.code.values(), describe],
        place=composite.name.place,
        unheard=own_subtypes(context, name, filter(None, (node.type for node in root.events())), [kind]).unheard,
    )
    operator.reads_objects_in(test for tests in generator.conditions.values() for test in tests)
    return operator


def _routing_key(node: OperandNode, key: tuple[str, ...]) -> Callable[[Any], Any]:
    return same if len(node.key) == 1 else parts_at([node.key.index(name) for name in key])


def _attribute(value: Expr, kind: Type, word: Word) -> Expr:
    if value.type == kind:
        return value
    if (kind.item if kind.kind == "list" else kind).kind == "null":
        hint = f"write it in its operand, such as `String {word.text}`"
        raise Mistake(f"`{word.text}` comes from a query or from a circle, so it needs a plain type", word.place, hint)
    return stored(convert(value, kind, word.place, word.text), kind, word.text, word.place)


def _intake(
    generator: Generator, kind: EventType, nodes: list[OperandNode], key: tuple[str, ...], waits: bool
) -> Intake:
    read = [expr for node in nodes for expr in (*generator.kept_of(node).values(), *generator.conditions[node])]
    attributes = frozenset(path[0] for expr in read for _, path in expr.fields() if isinstance(path[0], str))
    if not key:
        return Intake(kind, Route(ONE if waits else ANY), attributes)
    values, place = generator.parameters(nodes[0]), nodes[0].written.word.place
    return Intake(kind, Route(KEY, tuple(as_key(values[name], place) for name in key)), attributes)


def _state(root: OperandNode, generator: Generator) -> State:
    layout = {"slots": sorted(generator.kept), "operators": [_shape(node, generator) for node in root.walk()]}
    windows = [node.within for node in root.walk() if node.parts and node.operator != "OR"]
    return State(layout, past=Past(sum(windows), windows=windows))


def _shape(node: OperandNode, generator: Generator) -> list[object]:
    kept = generator.kept_of(node) if node.type else {}
    sources = [
        [word.text, attribute.name, str(kept[word.text].type)] for word, attribute in node.bound if word.text in kept
    ]
    return [node.operator, node.key, node.written.count, node.type and node.type.name, sources]


def _describe_bound(waits: list[OperandNode]) -> str:
    longest = max((node.within for node in waits), default=0)
    if longest == NEVER:
        return "nothing: a TIMES without `within` keeps its events until they are consumed"
    return f"an event waits at most {format_duration(longest)}" if waits else ""


def _operands_by_type(context: Context, root: OperandNode) -> dict[EventType, list[OperandNode]]:
    operands: dict[EventType, list[OperandNode]] = defaultdict(list)
    for node in root.events():
        for member in context.types.family(node.type) if node.type else ():
            operands[member].append(node)
    return operands


def _span(root: OperandNode) -> float:
    return inf if root.within == NEVER else root.within
