"""Types one alternative of a query: what its variables stand for, and its conditions as expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from rejoinder.expressions import operations
from rejoinder.expressions.checker import check, check_condition, member
from rejoinder.expressions.conversions import describe
from rejoinder.expressions.scope import Qualifier, Scope
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Binder, Expr, const, operation
from rejoinder.model.problems import NOWHERE, Mistake, nearest
from rejoinder.model.types import BOOLEAN, DURATION, ID, STRING, TIMESTAMP, EventType, Type
from rejoinder.notations.dura.lowering.alternatives import Alternative, Group
from rejoinder.notations.dura.lowering.gaps import OF_EVENTS, Durations, Gap, Point, gaps_of, point_of
from rejoinder.notations.dura.lowering.names import attribute_for, find_attribute
from rejoinder.notations.dura.parser.tree import EventTerm, Field, Term, Valued, Variable
from rejoinder.sections.context import Context

Kinds: TypeAlias = Callable[[EventTerm], EventType]
Names: TypeAlias = tuple[str, ...]  # the way to a value: an attribute, and then those of the records inside it
# Fields of an event's binder that lie in its entry, and not in the event.
ORDER_FIELD, BEGIN_FIELD, END_FIELD = -1, -2, -3
TIMES = Binder("times")  # an instance's time points, by name


@dataclass(frozen=True)
class Outer:
    """The instance that a query or a sub-action belongs to."""

    binder: Binder
    variables: Mapping[str, Expr]
    labels: Sequence[str]


def read(binder: Binder, names: Names) -> Expr:
    expr = binder.read(names[0])
    for name in names[1:]:
        expr = member(expr, name, NOWHERE)
    return expr


def attributes_in(kind: Type) -> list[str]:
    records = [branch.record for branch in (kind.members if kind.kind == "union" else (kind,)) if branch.record]
    return [name for record in records for name in record.attributes]


def whole_variable(field: Term, kind: Type | None) -> Variable | None:
    """`area{var A}` stands for the attribute itself, unless that is a record with an attribute `a`."""
    if len(field.fields) != 1 or not isinstance(inner := field.fields[0], Variable):
        return None
    return None if kind and attribute_for(inner.name, attributes_in(kind)) else inner


def leaves(term: Term, binder: Binder) -> Iterator[tuple[Names, Variable | Valued]]:
    """What a pattern binds and tests."""

    def inside(fields: Sequence[Field], names: Names) -> Iterator[tuple[Names, Variable | Valued]]:
        assert binder.event_type
        kind = read(binder, names).type if names else Type("record", record=binder.event_type)
        for field in fields:
            if kind.kind == "map" and kind.members[0].kind == "string" and not isinstance(field, Variable):
                path = (*names, field.name.text)
            elif kind.record or attributes_in(kind):
                path = (*names, find_attribute(field.name, attributes_in(kind), str(kind.required())))
            else:
                raise Mistake(f"`{names[-1]}` is {describe(kind)}, and has no attributes", field.name.place)
            if not isinstance(field, Term):
                yield path, field
            elif variable := whole_variable(field, read(binder, path).type):
                yield path, variable
            else:
                yield from inside(field.fields, path)

    return inside(term.fields, ())


class QueryScope:
    """Raises Mistake. `conditions` has those of the events that must occur, and then those of each `not`."""

    def __init__(
        self, context: Context, alternative: Alternative, kinds: Kinds, durations: Durations, outer: Outer | None
    ) -> None:
        self._context, self._durations, self._outer = context, durations, outer
        self.binders = {pattern: _binder(kinds(pattern)) for pattern in alternative.patterns}
        self.paths: dict[EventTerm, dict[str, Names]] = {}  # by variable: where each pattern first has it
        self.ties: dict[EventTerm, list[tuple[Expr, Expr]]] = {}  # values of an event that equal the instance's
        variables = dict(outer.variables if outer else {})
        conditions, self.scope = self._group(alternative.present, (), variables)
        negated = (name for group in alternative.absent for p in group.patterns for name in p.term.variables)
        reason = "only an event that must not occur binds it"
        self.scope = replace(self.scope, out_of_reach={name.text: reason for name in negated if name not in variables})
        self.variables, self.conditions = variables, [conditions]
        self.events = {pattern.label.text: self.binders[pattern] for pattern in alternative.present.patterns}
        for group in alternative.absent:
            self.conditions.append(self._group(group, alternative.present.patterns, dict(variables))[0])

    def _group(self, group: Group, known: Sequence[EventTerm], variables: dict[str, Expr]) -> tuple[list[Expr], Scope]:
        fields = [(p, path, leaf) for p in group.patterns for path, leaf in leaves(p.term, self.binders[p])]
        for pattern in group.patterns:
            self.paths[pattern], self.ties[pattern] = {}, []
        equalities: list[tuple[EventTerm, Names, Syntax]] = []
        for pattern, path, leaf in fields:
            if isinstance(leaf, Valued):
                equalities.append((pattern, path, leaf.value))
                continue
            if leaf.type:
                raise Mistake("only an input of `FOR` is given a type", leaf.type.place)
            self.paths[pattern].setdefault(leaf.name.text, path)
            if leaf.name in variables:
                equalities.append((pattern, path, Syntax("name", leaf.name.place, leaf.name.text)))
            else:
                variables[leaf.name.text] = read(self.binders[pattern], path)
        events = {pattern.label.text: self.binders[pattern] for pattern in (*known, *group.patterns)}
        scope = make_scope(self._context, variables, events, self._durations, self._outer)
        conditions = [self._equality(pattern, path, value, scope) for pattern, path, value in equalities]
        conditions += [_gap(gap, events) for gap in group.gaps if not _trivial(gap)]
        return conditions + [check_condition(test, scope) for test in group.tests], scope

    def _equality(self, pattern: EventTerm, path: Names, value: Syntax, scope: Scope) -> Expr:
        own = read(self.binders[pattern], path)
        if value.kind == "literal" and value.value is None:
            return operations.is_null(own)
        equality = operations.binary("==", own, check(value, scope), value.place)
        binders = {binder for binder, _ in equality.args[1].fields()}
        plain = value.kind == "name" or (value.kind == "call" and value.value == "id")
        if self._outer and binders == {self._outer.binder} and plain and equality.args[0].type.is_scalar:
            self.ties[pattern].append((equality.args[0], equality.args[1]))
        return equality


def _binder(kind: EventType) -> Binder:
    binder = Binder.of_event(kind)
    binder.fields |= {(ORDER_FIELD,): STRING, (BEGIN_FIELD,): TIMESTAMP, (END_FIELD,): TIMESTAMP}
    return binder


def _trivial(gap: Gap) -> bool:
    return gap.left == gap.right and gap.most >= 0 and not gap.strict


def time_of(point: Point, events: Mapping[str, Binder]) -> Expr:
    if point.kind in OF_EVENTS and point.owner in events:
        return events[point.owner].read(BEGIN_FIELD if point.kind == "begin" else END_FIELD)
    return Expr("field", TIMESTAMP, value=(TIMES, (str(point),)))


def _gap(gap: Gap, events: Mapping[str, Binder]) -> Expr:
    left, right = time_of(gap.left, events), time_of(gap.right, events)
    if gap.ordered and gap.left.owner in events and gap.right.owner in events:
        first, second = events[gap.left.owner], events[gap.right.owner]
        tie = [
            operation("==", BOOLEAN, left, right),
            operation("==", BOOLEAN, right, second.read(END_FIELD)),
            operation("<", BOOLEAN, first.read(ORDER_FIELD), second.read(ORDER_FIELD)),
        ]
        return operations.logical("or", [operation("<", BOOLEAN, left, right), operations.logical("and", tie)])
    symbol = "<" if gap.strict and not gap.ordered else "<="
    return operation(symbol, BOOLEAN, operation("-", DURATION, left, right), const(gap.most, DURATION))


def make_scope(
    context: Context,
    variables: Mapping[str, Expr],
    events: Mapping[str, Binder],
    durations: Durations,
    outer: Outer | None,
) -> Scope:
    """A variable may have the name of a business object, as in `Zone[Zone]`."""

    def hook(syntax: Syntax, scope: Scope) -> Expr | None:
        if syntax.kind == "name":
            return None if syntax.value in scope.names else variables.get(syntax.value)
        if syntax.kind in ("before", "span"):
            return operations.logical("and", [_gap(gap, events) for gap in gaps_of(syntax, durations) or ()])
        if point := point_of(syntax):
            if point.owner not in events and not outer:
                raise Mistake(f"no event that occurs here is labelled `{point.owner}`", syntax.parts[0].place)
            return time_of(point, events)
        if syntax.kind == "call" and syntax.value == "id" and [part.kind for part in syntax.parts] == ["sub_action"]:
            return _instance_id(syntax.parts[0], outer)
        if syntax.kind == "sub_action":
            raise Mistake("this is not a value", syntax.place, f"write `id(action {syntax.value})`")
        return None

    names = {name: expr for name, expr in variables.items() if name not in context.objects}
    nodes = {label: Qualifier(binder) for label, binder in events.items() if "#" not in label}
    return Scope(context, names=names, nodes=nodes, hook=hook)


def _instance_id(syntax: Syntax, outer: Outer | None) -> Expr:
    labels = ("self", *outer.labels) if outer else ()
    if not outer or syntax.value not in labels:
        raise Mistake(f"there is no sub-action `{syntax.value}` here", syntax.place, nearest(syntax.value, labels))
    own = outer.binder.read(ID)
    return own if syntax.value == "self" else operation("+", STRING, own, const("." + syntax.value, STRING))
