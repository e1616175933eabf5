"""The inputs of each action, and the event types that it has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from rejoinder.expressions.checker import check, literal
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Binder
from rejoinder.model.document import Scalar
from rejoinder.model.event_types import parse_type
from rejoinder.model.problems import AlreadyReported, Mistake
from rejoinder.model.types import BOOLEAN, DOUBLE, DURATION, STRING, TIMESTAMP, Attribute, EventType, Type
from rejoinder.notations.dura.lowering import names
from rejoinder.notations.dura.lowering.catalogue import Circular, Definitions, name_of
from rejoinder.notations.dura.lowering.reading import leaves, read
from rejoinder.notations.dura.lowering.terms import syntax_of
from rejoinder.notations.dura.parser import tree

_RESERVED = ("instance", "parent", "deadline", "ok")
_REASON = Attribute("reason", STRING.or_null())


@dataclass(frozen=True)
class Signature:
    name: Scalar
    inputs: dict[str, Attribute]
    variables: dict[str, str]  # the input that each variable stands for
    call: EventType  # what a rule makes to request the action
    events: dict[str, EventType]  # by suffix, such as `Requested`

    @property
    def explains(self) -> bool:
        return _REASON.name not in self.inputs


def call_type(name: Scalar, inputs: Mapping[str, Attribute]) -> EventType:
    return EventType(f"do {name}", dict(inputs), place=name.place, internal=True)


def suffixes_of(action: tree.Atomic | tree.Complex) -> list[str]:
    return [*names.SUFFIXES.values(), *([names.FEEDBACK] if isinstance(action, tree.Atomic) else [])]


def signature_of(action: tree.Atomic | tree.Complex, catalogue: Definitions) -> Signature:
    name = name_of(action)
    circle = f"`{name}` needs itself: actions nest, but not in a circle"
    return catalogue.once(("signature", name), name.place, circle, lambda: _declare(action, catalogue))


def _attributes(
    action: tree.Atomic | tree.Complex, catalogue: Definitions
) -> tuple[dict[str, Attribute], dict[str, str]]:
    """An action's inputs by their names, and the input that each variable stands for."""
    inputs: dict[str, Attribute] = {}
    variables: dict[str, str] = {}
    for written, variable, kind in _inputs(action, catalogue):
        names.check_declarable(written)
        if (own := names.new_attribute(written)) in _RESERVED:
            raise Mistake(
                f"`{own}` cannot name an input: an action's events have that attribute already", written.place
            )
        if own in inputs or variable in variables:
            raise Mistake(f"`{written}` is given twice", written.place)
        inputs[own], variables[variable] = Attribute(own, kind), own
    if isinstance(action, tree.Atomic):
        queries = filter(None, (action.initiated_on, action.succeeds_on))
        used = (v for query in queries for pattern in tree.patterns_of(query) for v in pattern.term.variables)
        variables |= {v.text: same for v in used if (same := names.attribute_for(v, inputs))}
    return inputs, variables


def _declare(action: tree.Atomic | tree.Complex, catalogue: Definitions) -> Signature:
    context, name = catalogue.context, name_of(action)
    if other := next((other for other in context.application.actions if other == name), None):
        context.problems.error(f"`{name}` is defined twice", name.place, also=other.place)
        raise AlreadyReported
    inputs, variables = _attributes(action, catalogue)
    reason = [] if _REASON.name in inputs else [_REASON]
    ids = [Attribute("instance", STRING), Attribute("parent", STRING.or_null())]
    more = {
        "Requested": [*ids, Attribute("deadline", TIMESTAMP.or_null())],
        "Failed": [*ids, *reason],
        names.FEEDBACK: [Attribute("ok", BOOLEAN), Attribute("instance", STRING.or_null()), *reason],
    }
    events = {
        suffix: catalogue.declare(
            names.pascal_case(name) + suffix, [*inputs.values(), *more.get(suffix, ids)], name.place
        )
        for suffix in suffixes_of(action)
    }
    call = context.requests[name.text] = context.types.add(call_type(name, inputs))
    return Signature(name, inputs, variables, call, events)


def _inputs(action: tree.Atomic | tree.Complex, catalogue: Definitions) -> Iterator[tuple[Scalar, str, Type]]:
    """Each input's name, its variable and its type."""
    if isinstance(action, tree.Atomic):
        for name, written in action.inputs:
            yield name, names.pascal_case(name), _parsed(written, catalogue)
        return
    for field in action.head.fields:
        if isinstance(field, tree.Valued) and field.value.kind == "name":  # as in an `ACTION`
            written = Scalar.at(field.value.value, field.value.place)
            yield field.name, names.pascal_case(field.name), _parsed(written, catalogue)
            continue
        variable = field.fields[0] if isinstance(field, tree.Term) and len(field.fields) == 1 else field
        if not isinstance(variable, tree.Variable):
            raise Mistake("an input of `FOR` is a variable", field.name.place, "as in `var Area`, or `area{var A}`")
        kind = _parsed(variable.type, catalogue) if variable.type else _implied(action, field, variable.name, catalogue)
        yield field.name, variable.name.text, kind


def _parsed(written: Scalar, catalogue: Definitions) -> Type:
    for word in written.replace(">", "<").replace(",", "<").split("<"):
        if maker := catalogue.makers.get(word.strip()):
            maker()
    return parse_type(written, catalogue.context.types)


def _implied(action: tree.Complex, field: tree.Field, variable: str, catalogue: Definitions) -> Type:
    """The type that the first of these implies: the sub-actions, the patterns, the callers, the conditions; or text."""
    if passed := list(_passed_on(action.body, variable, catalogue, whole=True)):
        return min(passed, key=lambda kind: (kind.optional, not kind.is_whole))
    for clues in (
        (kind.required() for kind in _bound(action.body, variable, catalogue)),
        _given(action, field.name, catalogue),
        _compared(action.body, variable, catalogue),
        _passed_on(action.body, variable, catalogue, whole=False),
    ):
        if kind := next(clues, None):
            return kind
    return STRING


def _is(syntax: Syntax | None, variable: str) -> bool:
    return syntax is not None and syntax.kind == "name" and syntax.value == variable


def _passed_on(body: tree.Body, variable: str, catalogue: Definitions, whole: bool) -> Iterator[Type]:
    def inside(term: tree.Term, attributes: Mapping[str, Attribute]) -> Iterator[Type]:
        for field in term.fields:
            if name := names.attribute_for(field.name, attributes):
                kind = attributes[name].type
                if syntax := syntax_of(field, kind):
                    yield from (kind for part in ([syntax] if whole else syntax.walk()) if _is(part, variable))
                elif kind.record and isinstance(field, tree.Term):
                    yield from inside(field, kind.record.attributes)

    for step in body.steps:
        yield from inside(step.term, signature_of(catalogue.action(step.term.name), catalogue).inputs)


def _bound(body: tree.Body, variable: str, catalogue: Definitions) -> Iterator[Type]:
    for pattern in (pattern for query in body.queries for pattern in tree.patterns_of(query)):
        with suppress(Circular):
            binder = Binder.of_event(catalogue.kinds(pattern))
            for path, leaf in leaves(pattern.term, binder):
                if leaf.name == variable if isinstance(leaf, tree.Variable) else _is(leaf.value, variable):
                    yield read(binder, path).type


def _given(action: tree.Complex, name: Scalar, catalogue: Definitions) -> Iterator[Type]:
    for reaction in catalogue.reactions:
        steps = (s for s in reaction.body.steps if catalogue.actions.get(names.pascal_case(s.term.name)) is action)
        for field in (field for step in steps for field in step.term.fields):
            if names.new_attribute(field.name) == names.new_attribute(name) and (syntax := syntax_of(field, None)):
                with suppress(Mistake):  # it is reported where the rule is compiled
                    kind = check(syntax, catalogue.readings(reaction.query)[0].scope).type
                    yield DOUBLE if syntax.kind == "literal" and kind.is_number else kind


def _compared(body: tree.Body, variable: str, catalogue: Definitions) -> Iterator[Type]:
    conditions = [condition for query in body.queries for condition in tree.conditions_of(query)]
    yield from (BOOLEAN for condition in conditions if _is(condition, variable))
    for condition in conditions:
        for node in condition.walk():
            yield from _implied_by(node, body, variable, catalogue)


def _implied_by(node: Syntax, body: tree.Body, variable: str, catalogue: Definitions) -> Iterator[Type]:
    """The variable's type, if it is an object's key here, or one side of an operator."""
    if node.kind == "index":
        name, *key = node.parts
        if name.kind == "name" and (owner := catalogue.context.objects.get(name.value)):
            yield from (kind for part, kind in zip(key, owner.key.values(), strict=False) if _is(part, variable))
    elif node.kind == "binary" and node.value != "in" and any(_is(part, variable) for part in node.parts):
        left, right = node.parts
        other = right if _is(left, variable) else left
        kinds = _bound(body, other.value, catalogue) if other.kind == "name" else _plain_type(other, node.value)
        yield from (DOUBLE if kind.is_number else kind.required() for kind in kinds if kind.kind != "null")


def _plain_type(syntax: Syntax, operator: str) -> Iterator[Type]:
    if syntax.kind == "literal":
        yield literal(syntax.value).type
    elif any(
        part.kind == "duration" or (part.kind == "call" and part.value in ("end", "init")) for part in syntax.walk()
    ):
        yield DURATION
    elif operator not in ("==", "!="):
        yield DOUBLE
