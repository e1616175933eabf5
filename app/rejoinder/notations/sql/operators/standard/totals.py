"""Aggregates whose states are stored. They are those of rules' sessions, but for what SQL gives of no values."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from rejoinder.expressions.aggregates.running import Aggregator, DistinctCount, Folded
from rejoinder.expressions.aggregates.table import fold
from rejoinder.expressions.aggregates.windows import SlidingWindow, aggregator
from rejoinder.expressions.code import Unit
from rejoinder.expressions.primitives import distinct
from rejoinder.kernel.logs import Log
from rejoinder.kernel.packing import as_key
from rejoinder.notations.sql.operators.groups import AggregateCall

Adder: TypeAlias = Callable[[list[Any], Sequence[Any]], None]
# The next state of the commonest aggregates, which would cost several times as much through their calls.
_IN_PLACE = {
    "count": "1 if state is None else state + 1",
    "sum": "value if state is None else state + value",
    "min": "value if state is None or value < state else state",
    "max": "value if state is None or value > state else state",
}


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
        is_plain = type(self._aggregator) is Folded and self._kind != "decimal"
        self.in_place = _IN_PLACE.get(name) if is_plain else None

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


def adder(totals: Sequence[Total], first: int, next_serial: Callable[[], int]) -> Adder:
    """Generates what adds a row to their states. Its values begin at `first`."""
    unit = Unit()
    with unit.block("def add(states, row)"):
        if not all(total.in_place for total in totals):
            unit.line(f"serial = {unit.constant(next_serial, 'next_serial')}()")
        for at, total in enumerate(totals):
            unit.line(f"state, value = states[{at}], row[{first + at}]")
            added = total.in_place or f"{unit.constant(total.add, 'add')}(state, 0, serial, value)"
            with unit.block("if value is not None"):
                unit.line(f"states[{at}] = {added}")
    add: Adder = unit.finish("add").bind()
    return add


def results_of(totals: Sequence[Total], states: Sequence[Any]) -> list[Any]:
    return [total.result(state) for total, state in zip(totals, states, strict=True)]
