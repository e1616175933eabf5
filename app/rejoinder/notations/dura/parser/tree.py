"""What a `.dura` file says, with no name resolved.

Conditions are `Syntax`, with three more kinds: `before` (two names), `span` (names, then a duration: `within`), and
`sub_action` (the `action a` of `id(action a)`; its value is the name).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Place


@dataclass(frozen=True)
class Variable:
    """`var Area`"""

    name: Scalar
    type: Scalar | None = None


@dataclass(frozen=True)
class Valued:
    """`area{"north"}`"""

    name: Scalar
    value: Syntax


@dataclass(frozen=True)
class Term:
    """`smoke{…}`, and inside it `area{…}` with fields of its own."""

    name: Scalar
    fields: tuple[Field, ...]

    def walk(self) -> Iterator[Field]:
        for field in self.fields:
            yield field
            if isinstance(field, Term):
                yield from field.walk()

    @property
    def variables(self) -> list[Scalar]:
        return [field.name for field in self.walk() if isinstance(field, Variable)]

    @property
    def values(self) -> list[Syntax]:
        return [field.value for field in self.walk() if isinstance(field, Valued)]


Field: TypeAlias = Variable | Valued | Term


@dataclass(frozen=True, eq=False)
class EventTerm:
    """`event e: smoke{…}`. One without a label gets one that no condition can name."""

    label: Scalar
    term: Term


@dataclass(frozen=True)
class CompositeQuery:
    operator: str  # and, or, not; a lone `where` is an `and` of nothing
    place: Place
    operands: tuple[Query, ...]
    conditions: tuple[Syntax, ...] = ()


Query: TypeAlias = EventTerm | CompositeQuery


def patterns_of(query: Query) -> Iterator[EventTerm]:
    if isinstance(query, EventTerm):
        yield query
    else:
        for operand in query.operands:
            yield from patterns_of(operand)


def conditions_of(query: Query) -> Iterator[Syntax]:
    if isinstance(query, CompositeQuery):
        yield from query.conditions
        for operand in query.operands:
            yield from conditions_of(operand)


def place_of(query: Query) -> Place:
    return query.term.name.place if isinstance(query, EventTerm) else query.place


@dataclass(frozen=True)
class SubActionClause:
    """A sub-action: `IF condition THEN action label: term`."""

    label: Scalar
    term: Term
    condition: Query | None = None


@dataclass(frozen=True)
class Body:
    steps: tuple[SubActionClause, ...]
    dependencies: tuple[Syntax, ...] = ()
    succeeds_on: Query | None = None
    assertions: tuple[Syntax, ...] = ()

    @property
    def queries(self) -> list[Query]:
        return [query for query in (*(step.condition for step in self.steps), self.succeeds_on) if query]


@dataclass(frozen=True)
class Detection:
    head: Term
    query: Query


@dataclass(frozen=True)
class ReactiveRule:
    place: Place
    query: Query
    body: Body


@dataclass(frozen=True)
class Complex:
    head: Term
    body: Body


@dataclass(frozen=True)
class Atomic:
    name: Scalar
    inputs: tuple[tuple[Scalar, Scalar], ...]  # names and types
    timeout: Syntax | None = None
    initiated_on: Query | None = None
    succeeds_on: Query | None = None
    succeeds_after: Syntax | None = None
    knowing: tuple[Syntax, ...] = ()


Rule: TypeAlias = Detection | ReactiveRule | Complex | Atomic
