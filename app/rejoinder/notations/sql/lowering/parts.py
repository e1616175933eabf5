"""What an entry of FROM, or a whole query, is while it is being compiled: a stream or a relation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rejoinder.expressions.code import Generated
from rejoinder.expressions.operations import logical
from rejoinder.expressions.tree import Expr
from rejoinder.kernel.state import OperatorId
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.problems import AlreadyReported, Problems
from rejoinder.model.types import EventType, Type
from rejoinder.notations.sql.lowering.rows import Code, Column, Timing, position_of, reads, with_rowtime
from rejoinder.notations.sql.operators import relations
from rejoinder.notations.sql.operators.partition import MatchPlan
from rejoinder.notations.sql.operators.rows import Columns, Reading, RowStep
from rejoinder.notations.sql.operators.standard.flow import RowHandler
from rejoinder.notations.sql.operators.standard.keyed import Post
from rejoinder.notations.sql.operators.windows import WindowPlan
from rejoinder.planner.past import Past
from rejoinder.planner.state import State


class Matching(NamedTuple):
    plan: MatchPlan  # still without its name and its output
    key: tuple[str, ...]  # the attributes that it can be spread by
    bound: str
    shape: Any
    past: Past


class Feed(NamedTuple):
    """One input of a `Producer`."""

    stream: "Stream"
    sender: Generated
    route: str  # how its rows are dealt to partitions


@dataclass(frozen=True)
class Producer:
    """An operator of standard SQL, which makes the rows of a stream."""

    id: OperatorId
    feeds: tuple[Feed, ...]
    build: Callable[[Post], Sequence[RowHandler]]  # gives one for each feed
    key: str = ""  # for people, as is `bound`
    bound: str = ""
    state: State | None = None  # None if it keeps no rows
    objects: Mapping[BusinessObject, bool] = field(default_factory=dict)
    shown: Mapping[str, Type] = field(default_factory=dict)  # the values that `explain` shows, in their order


@dataclass(frozen=True)
class Stream:
    """The events of a type, the matches among them or a producer's rows, after some steps.

    The first column is ROWTIME.
    """

    kind: EventType
    steps: tuple[RowStep, ...]
    columns: tuple[Column, ...]
    matching: Matching | None = None
    producer: Producer | None = None
    updating: bool = False  # whether a row can be taken back

    @classmethod
    def of(cls, kind: EventType, timings: Mapping[str, Timing | None]) -> "Stream":
        columns = (
            Column(name, a.type, name != kind.time, name, timing=timings.get(name), default=a.default)
            for name, a in kind.attributes.items()
        )
        return cls(kind, (), with_rowtime(list(columns)))

    def where(self, code: Code, conditions: Sequence[Expr]) -> "Stream":
        return replace(self, steps=(*self.steps, code.keep(logical("and", list(conditions))))) if conditions else self

    def select(self, code: Code, exprs: Sequence[Expr], columns: Iterable[Column]) -> "Stream":
        return replace(self, steps=(*self.steps, code.select(exprs)), columns=tuple(columns))

    def visible(self, code: Code) -> "Stream":
        """Without the columns that were only passed along."""
        kept = [at for at, column in enumerate(self.columns) if not column.passed]
        if len(kept) == len(self.columns):
            return self
        exprs = reads(self.columns)
        return self.select(code, [exprs[at] for at in kept], [self.columns[at] for at in kept])

    @property
    def reading(self) -> Reading:
        return Reading(len(self.kind.attributes), self.steps)

    @property
    def layout(self) -> Columns:
        return tuple((f"{column.name}: {column.type}", column.default) for column in self.columns)

    def shape(self, partition_by: Iterable[int | None]) -> Any:
        """What saved rows cannot do without."""
        needed = (f"{c.name}: {c.type}" for c in self.columns if not c.type.optional and c.default is None)
        return self.kind.name, sorted(needed), [at and self.layout[at][0] for at in partition_by]


class Leaf(NamedTuple):
    plan: WindowPlan
    kind: EventType
    bound: str
    shape: Any


class Key(NamedTuple):
    """One value by which a relation falls into parts that can be computed apart."""

    columns: frozenset[int]  # those that hold it, if any still does
    attributes: tuple[str, ...]  # where each window's events have it


# Builds a relation in one task, from that task's windows by their names.
Build = Callable[[Mapping[str, relations.Relation]], relations.Relation]


@dataclass(frozen=True)
class RelationPlan:
    columns: tuple[Column, ...]
    leaves: tuple[Leaf, ...]
    keys: tuple[Key, ...]
    build: Build
    remembers: bool = False  # whether it has state beside its windows
    sifts: bool = False  # whether it is a window that need not hold the rows that a condition will drop

    def then(self, step: RowStep) -> "RelationPlan":
        return replace(self, build=lambda windows: relations.RowByRow(self.build(windows), step), sifts=False)

    def where(self, code: Code, condition: Expr) -> "RelationPlan":
        if not self.sifts:
            return self.then(code.keep(condition))
        (leaf,), reading = self.leaves, self.leaves[0].plan.reading
        plan = replace(leaf.plan, reading=reading._replace(steps=(*reading.steps, code.keep(condition))))
        return replace(self, leaves=(leaf._replace(plan=plan),))

    def select(self, code: Code, exprs: Sequence[Expr], columns: Iterable[Column]) -> "RelationPlan":
        keys = tuple(
            key._replace(columns=frozenset(at for at, expr in enumerate(exprs) if position_of(expr) in key.columns))
            for key in self.keys
        )
        return replace(self.then(code.select(exprs)), columns=tuple(columns), keys=keys)

    def keys_within(self, width: int) -> tuple[Key, ...]:
        """Those that one of the first columns holds."""
        keys = (key._replace(columns=frozenset(at for at in key.columns if at < width)) for key in self.keys)
        return tuple(key for key in keys if key.columns)


def all_or_none(problems: Problems, parts: Iterable[Callable[[], Any]]) -> list[Any]:
    """Does every part, so that all their errors are reported, and gives up if there was any."""
    results, failures = [], problems.failures
    for part in parts:
        with problems.part():
            results.append(part())
    if problems.failures > failures:
        raise AlreadyReported
    return results
