"""Aggregates whose states are stored. They are those of rules' sessions, but for what SQL gives of no values."""

from collections.abc import Sequence
from typing import Any

from rejoinder.expressions.aggregates.running import Aggregator, DistinctCount
from rejoinder.expressions.aggregates.table import fold
from rejoinder.expressions.aggregates.windows import SlidingWindow, aggregator
from rejoinder.expressions.primitives import distinct
from rejoinder.kernel.logs import Log
from rejoinder.kernel.packing import as_key
from rejoinder.notations.sql.operators.groups import AggregateCall


class Total:
    """Of all the values, or with a `span` of those whose times or numbers are at most that far back."""

    def __init__(self, call: AggregateCall, span: int | None = None) -> None:
        name, self._kind = call.function, call.of.kind
        if call.distinct and name == "count":
            name = "count_distinct"
        self._name, self._span = name, span
        self._once_each = call.distinct and name not in ("count_distinct", "min", "max")
        self._nothing = 0 if name in ("count", "count_distinct") else None
        self._aggregator: Aggregator = aggregator("collect" if self._once_each else name, self._kind, span)
        if self._once_each and span is None:
            self._aggregator = DistinctCount()

    def add(self, state: Any, time: int, serial: int, value: Any, own: int | None = None) -> Any:
        """`own` is the time by which a late row counts."""
        if value is None:
            return state
        if self._name == "count":
            value = 1
        elif self._name == "count_distinct":
            value = as_key(value)
        if own is not None and isinstance(self._aggregator, SlidingWindow) and self._span is not None:
            return self._aggregator.add(state, time, serial, value, own)
        return self._aggregator.add(state, time, serial, value)

    def result(self, state: Any, time: int = 0, own: int | None = None) -> Any:
        if state is None:
            return self._nothing
        if isinstance(self._aggregator, SlidingWindow) and self._span is not None:
            found = self._aggregator.result(state, time, own)
            if not state.entries:
                return self._nothing
        else:
            found = list(state.entries) if self._once_each else self._aggregator.result(state, time)
        return fold(self._name, self._kind, distinct(found or [])) if self._once_each else found

    def merge(self, older: Any, newer: Any) -> Any:
        """Leaves the newer state as it is."""
        if newer is None:
            return older
        if older is None:
            return Log(newer.entries) if type(newer) is Log else newer
        is_longer = type(newer) is Log and len(newer.entries) > len(older.entries)
        return self._aggregator.merge(older, Log(newer.entries) if is_longer else newer)


def add_all(totals: Sequence[Total], states: list[Any], serial: int, values: Sequence[Any]) -> None:
    for at, total in enumerate(totals):
        states[at] = total.add(states[at], 0, serial, values[at])


def results_of(totals: Sequence[Total], states: Sequence[Any]) -> list[Any]:
    return [total.result(state) for total, state in zip(totals, states, strict=True)]
