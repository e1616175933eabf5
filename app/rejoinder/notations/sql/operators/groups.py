"""GROUP BY. A row that enters or leaves costs the same in a large group as in a small one, but for a heap's depth."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rejoinder.expressions.aggregates.accumulators import Accumulator, EachOnce, Values
from rejoinder.expressions.aggregates.table import find_aggregate
from rejoinder.kernel.summaries import Contents
from rejoinder.model.types import Type
from rejoinder.notations.sql.operators.relations import Relation
from rejoinder.notations.sql.operators.rows import Changes, Function, Row
from rejoinder.notations.sql.operators.witnesses import Witnesses


class AggregateCall(NamedTuple):
    function: str
    of: Type
    distinct: bool

    def accumulator(self, rows_leave: bool) -> Accumulator:
        values = Values(self.of.kind, "in any order" if rows_leave else "never", self.of.scale)
        make = find_aggregate(self.function).accumulator
        assert make
        if not self.distinct or self.function in ("min", "max"):
            return make(values)
        return EachOnce(make(values), values)


class _Group:
    __slots__ = ("key", "row", "size", "states", "witnesses")

    def __init__(self, key: Row, aggregates: int) -> None:
        self.key, self.size = key, 0
        self.states: list[Any] = [None] * aggregates
        self.row: Row | None = None
        self.witnesses = Witnesses()


class GroupBy:
    """Each row of `source` is a group's key, then one value for each aggregate. So is each row of the result."""

    def __init__(self, source: Relation, width: int, identity: Function | None, aggregates: Sequence[AggregateCall]):
        self._source, self._width, self._identity = source, width, identity
        self._accumulators = [aggregate.accumulator(rows_leave=True) for aggregate in aggregates]

    def changes(self, contents: Contents) -> Changes:
        groups: dict[Any, _Group] = contents[self]
        width, identity, accumulators = self._width, self._identity, self._accumulators
        touched: dict[Any, _Group] = {}
        for row, times, why in self._source.changes(contents):
            key = identity(row[:width]) if identity else row[:width]
            group = touched[key] = groups.get(key) or groups.setdefault(key, _Group(row[:width], len(accumulators)))
            group.size += times
            group.witnesses.add(why, times)
            states = group.states
            for index, value in enumerate(row[width:]):
                if value is not None:
                    states[index] = accumulators[index].add(states[index], value, times)
        changes: Changes = []
        for key, group in touched.items():
            old = group.row
            if group.size:
                group.row = (*group.key, *[of.result(group.states[at]) for at, of in enumerate(accumulators)])
            else:
                group.row = None
                del groups[key]
            if old != group.row:
                changes += [
                    (row, times, group.witnesses) for row, times in ((old, -1), (group.row, 1)) if row is not None
                ]
        return changes
