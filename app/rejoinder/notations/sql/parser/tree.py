"""What a SQL statement says, before any name is resolved.

Expressions are `Syntax`, with these kinds beside the shared ones:

| kind | value | parts |
|---|---|---|
| quoted | a name in double quotes | |
| star | the name before `.*`, or None | |
| distinct | | an aggregate's argument |
| months | how many | |
| running, final | | a call |
| like | the escape character, or None | the text and the pattern |
| over | an `Over` | the call's arguments, then what PARTITION BY and ORDER BY list |
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rejoinder.expressions.aggregates.table import AGGREGATES
from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Place

SPELLINGS = {"first_value": "first", "last_value": "last", "array_agg": "collect"}  # of aggregates
TTL = "table.exec.state.ttl"


class QuerySettings(NamedTuple):
    """What SET has said so far in a file."""

    most_open_matches: int = 10_000
    ttl: int | None = None
    zone: str = "UTC"


def is_aggregate(syntax: Syntax) -> bool:
    return syntax.kind == "call" and SPELLINGS.get(syntax.value, syntax.value) in AGGREGATES


class Name(NamedTuple):
    text: str
    place: Place

    @property
    def folded(self) -> str:
        return self.text.casefold()


@dataclass(frozen=True)
class PatternClause:
    kind: str  # variable, sequence, either, permute, exclude, repeat, or the anchors start and end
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


class Direction(NamedTuple):
    descending: bool
    nulls_first: bool


class Frame(NamedTuple):
    counts_rows: bool
    start: Syntax | None  # how far back it reaches; None is without bound


@dataclass(frozen=True)
class Over:
    function: str
    arguments: int  # how many there are of these, and of PARTITION BY's expressions
    partition_by: int
    directions: tuple[Direction, ...]
    frame: Frame | None


@dataclass(frozen=True)
class Windowing:
    """TUMBLE, HOP, CUMULATE or SESSION, with the arguments that it was given by their names."""

    function: Name  # in capitals
    rows: FromEntry
    partition_by: tuple[Syntax, ...]
    arguments: dict[str, Syntax]


@dataclass(frozen=True)
class UnionAll:
    branches: tuple[Query, ...]


@dataclass(frozen=True)
class Unnest:
    items: Syntax
    columns: tuple[Name, ...]


@dataclass(frozen=True)
class FromEntry:
    """One entry of FROM, and how it is joined to those before it."""

    place: Place
    origin: Name | Query | Windowing | UnionAll | Unnest
    recognize: Recognize | None = None
    window: Window | None = None
    alias: Name | None = None
    on: Syntax | None = None
    using: tuple[Name, ...] = ()
    outer: Name | None = None  # LEFT, RIGHT or FULL, in capitals
    as_of: Syntax | None = None

    @property
    def label(self) -> str:
        """The name before the dot of its columns."""
        if self.alias:
            return self.alias.text
        return self.origin.text if isinstance(self.origin, Name) else ""


@dataclass(frozen=True)
class Query:
    place: Place
    items: tuple[SelectItem, ...]
    tables: tuple[FromEntry, ...]
    operator: Name | None = None  # ISTREAM, DSTREAM or RSTREAM, in capitals
    distinct: Place | None = None
    where: Syntax | None = None
    group_by: tuple[Syntax, ...] = ()
    having: Syntax | None = None
    qualify: Syntax | None = None
    by_position: bool = False  # whether its columns need no names

    @classmethod
    def all_of(cls, *tables: FromEntry) -> Query:
        place = tables[0].place
        return cls(place, (SelectItem(Syntax("star", place), None),), tables)


@dataclass(frozen=True)
class Definition:
    name: Name
    kind: Literal["stream", "view", "insert"]
    query: Query | None  # None if its text has an error, which is already reported
    settings: QuerySettings
    columns: tuple[Name, ...] = ()  # those that INSERT INTO lists
