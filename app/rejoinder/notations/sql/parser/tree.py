"""What a SQL statement says, before any name is resolved.

Expressions are `Syntax`, with these kinds beside the shared ones:

| kind | value | parts |
|---|---|---|
| quoted | a name in double quotes | |
| star | the name before `.*`, or None | |
| distinct | | an aggregate's argument |
| running, final | | a call |
| like | the escape character, or None | the text and the pattern |
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Place

MOST_OPEN_MATCHES = 10_000


class Name(NamedTuple):
    text: str
    place: Place

    @property
    def folded(self) -> str:
        return self.text.casefold()


@dataclass(frozen=True)
class PatternClause:
    kind: str  # variable, sequence, either, permute, exclude or repeat
    parts: tuple[PatternClause, ...] = ()
    variable: Name | None = None
    least: int = 1
    most: int | None = 1
    reluctant: bool = False


@dataclass(frozen=True)
class SelectItem:
    expression: Syntax
    alias: Name | None


@dataclass
class Recognize:
    place: Place
    pattern: PatternClause = field(default_factory=lambda: PatternClause("sequence"))
    partition_by: tuple[Syntax, ...] = ()
    order_by: Syntax | None = None
    measures: tuple[SelectItem, ...] = ()
    rows: str = "ONE"  # or, for ALL ROWS PER MATCH: SHOW or OMIT (empty matches), WITH (unmatched rows)
    skip: str = "PAST"  # or NEXT, FIRST, LAST
    skip_to: Name | None = None
    within: Syntax | None = None
    duration: Syntax | None = None
    multiples: bool = False
    subsets: tuple[tuple[Name, tuple[Name, ...]], ...] = ()
    definitions: tuple[tuple[Name, Syntax], ...] = ()
    clauses: dict[str, Place] = field(default_factory=dict)  # those that were written, by their rule in the grammar


@dataclass(frozen=True)
class Window:
    place: Place
    partition_by: tuple[Syntax, ...]
    rows: int | None
    range: Syntax | None  # [NOW] is a range of zero
    slide: Syntax | None


@dataclass(frozen=True)
class FromEntry:
    """One entry of FROM, and how it is joined to those before it."""

    place: Place
    origin: Name | Query
    recognize: Recognize | None
    window: Window | None
    alias: Name | None
    on: Syntax | None = None
    using: tuple[Name, ...] = ()


@dataclass(frozen=True)
class Query:
    place: Place
    operator: Name | None  # ISTREAM, DSTREAM or RSTREAM, in capitals
    distinct: Place | None
    items: tuple[SelectItem, ...]
    tables: tuple[FromEntry, ...]
    where: Syntax | None
    group_by: tuple[Syntax, ...]
    having: Syntax | None


@dataclass(frozen=True)
class Definition:
    name: Name
    is_view: bool
    query: Query | None  # None if its text has an error, which is already reported
    most_open_matches: int = MOST_OPEN_MATCHES
