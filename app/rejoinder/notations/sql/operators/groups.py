"""GROUP BY. A row that enters or leaves costs the same in a large group as in a small one, but for a heap's depth."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

from rejoinder.model.types import Type
from rejoinder.notations.sql.operators.relations import Relation
from rejoinder.notations.sql.operators.rows import Changes, Function, Row, frozen
from rejoinder.notations.sql.operators.totals import Total


class Aggregate(NamedTuple):
    function: str
    of: Type
    distinct: bool


class _Descending(NamedTuple):
    value: Any

    def __lt__(self, other: Any) -> bool:
        return bool(other[0] < self[0])


class _Extreme:
    """A state is the values' counts and a heap of them. One that has left stays in the heap until it is on top."""

    def __init__(self, greatest: bool) -> None:
        self._entry: Any = _Descending if greatest else lambda value: (value,)

    def add(self, state: Any, value: Any, times: int) -> Any:
        state = state or ({}, [])
        counts, heap = state
        count = counts[value] = counts.get(value, 0) + times
        if count == times:
            heappush(heap, self._entry(value))
        elif not count:
            del counts[value]
            if len(heap) > 2 * len(counts) + 16:
                heap[:] = map(self._entry, counts)
                heapify(heap)
        return state if counts else None

    def result(self, state: Any) -> Any:
        if state is None:
            return None
        counts, heap = state
        while heap[0][0] not in counts:
            heappop(heap)
        return heap[0][0]


class _EachOnce:
    def __init__(self, total: Total) -> None:
        self._total = total

    def add(self, state: Any, value: Any, times: int) -> Any:
        state = state or ({}, None)
        counts, total = state
        key = frozen(value)
        count = counts[key] = counts.get(key, 0) + times
        if not count:
            del counts[key]
        return counts, self._total.add(total, value, 1 if count else -1) if count in (0, times) else total

    def result(self, state: Any) -> Any:
        return self._total.result(state and state[1])


def _accumulator(aggregate: Aggregate) -> Total | _Extreme | _EachOnce:
    if aggregate.function in ("min", "max"):
        return _Extreme(aggregate.function == "max")
    total = Total(aggregate.function, aggregate.of.kind, aggregate.of.scale)
    return _EachOnce(total) if aggregate.distinct else total


class _Group:
    __slots__ = ("key", "row", "size", "states")

    def __init__(self, key: Row, aggregates: int) -> None:
        self.key, self.size = key, 0
        self.states: list[Any] = [None] * aggregates
        self.row: Row | None = None


class Groups:
    """Each row of `source` is a group's key, then one value for each aggregate. So is each row of the result."""

    def __init__(self, source: Relation, width: int, identity: Function | None, aggregates: Sequence[Aggregate]):
        self._source, self._width, self._identity = source, width, identity
        self._accumulators = [_accumulator(aggregate) for aggregate in aggregates]
        self._groups: dict[Any, _Group] = {}

    def changes(self) -> Changes:
        groups, width, identity, accumulators = self._groups, self._width, self._identity, self._accumulators
        touched: dict[Any, _Group] = {}
        for row, times in self._source.changes():
            key = identity(row[:width]) if identity else row[:width]
            group = touched[key] = groups.get(key) or groups.setdefault(key, _Group(row[:width], len(accumulators)))
            group.size += times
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
                changes += [(row, times) for row, times in ((old, -1), (group.row, 1)) if row is not None]
        return changes
