"""Aggregates of all the events of a session. Their states are stored, so their forms are part of the format."""

from collections.abc import Callable
from decimal import Decimal
from functools import reduce
from math import isfinite
from operator import add
from typing import Any, Protocol

from rejoinder.expressions import primitives
from rejoinder.expressions.aggregates.accumulators import Spread, Values
from rejoinder.kernel.logs import Log
from rejoinder.model.values import EXACT


class Aggregator(Protocol):
    """It holds no state: it is given a slot's content, None at first, and returns the new one. The cost of adding a
    value or reading the result does not grow with the session."""

    layout: str  # names the form of its states where a plan is stored

    def add(self, state: Any, time: int, serial: int, value: Any) -> Any: ...

    def result(self, state: Any, time: int) -> Any: ...

    def merge(self, older: Any, newer: Any) -> Any:
        """Neither side is None. Of two logs it may change the longer, or the older if they are as long."""


class Running(Aggregator, Protocol):
    def of_list(self, values: list[Any]) -> object:
        """What these values would give. There is at least one."""


def zero_of(values: Values) -> object:
    return 0.0 if values.are_real else Decimal(0) if values.kind == "decimal" else 0


def adding(values: Values) -> Callable[[Any, Any], object]:
    """One by one, since the rounding of the built-in sum differs between versions of Python."""
    return EXACT.add if values.kind == "decimal" else add


class Folded:
    layout = "_Folded"

    def __init__(self, fold: Callable[[Any, Any], object], nothing: object = None) -> None:
        self._fold, self._nothing = fold, nothing

    def add(self, state: object, time: int, serial: int, value: object) -> object:
        return value if state is None else self._fold(state, value)

    def result(self, state: object, time: int) -> object:
        return self._nothing if state is None else state

    def merge(self, older: object, newer: object) -> object:
        return self._fold(older, newer)

    def of_list(self, values: list[object]) -> object:
        return reduce(self._fold, values if self._nothing is None else [self._nothing, *values])


class RunningMean:
    """A state is (sum, count)."""

    layout = "_Mean"

    def __init__(self, values: Values) -> None:
        self._kind, self._add = values.kind, adding(values)

    def add(self, state: tuple[object, int] | None, time: int, serial: int, value: object) -> object:
        return (value, 1) if state is None else (self._add(state[0], value), state[1] + 1)

    def result(self, state: tuple[object, int] | None, time: int) -> object:
        return None if state is None else primitives.mean(*state, self._kind)

    def merge(self, older: tuple[object, int], newer: tuple[object, int]) -> object:
        return self._add(older[0], newer[0]), older[1] + newer[1]

    def of_list(self, values: list[object]) -> object:
        return primitives.mean(reduce(self._add, [0, *values]), len(values), self._kind)


class RunningSpread:
    layout = "_Spread"

    def __init__(self, spread: Spread, values: Values) -> None:
        self._spread, self._real = spread, values.are_real

    def add(self, state: object, time: int, serial: int, value: float) -> object:
        return state if self._real and not isfinite(value) else self._spread.add(state, value, 1)

    def result(self, state: object, time: int) -> object:
        return self._spread.result(state)

    def merge(self, older: object, newer: object) -> object:
        return self._spread.merge(older, newer)

    def of_list(self, values: list[float]) -> object:
        state: object = None
        for value in values:
            state = self.add(state, 0, 0, value)
        return self._spread.result(state)


class FirstOrLast:
    """A state is (serial, value)."""

    layout = "_End"

    def __init__(self, last: bool) -> None:
        self._last = last

    def add(self, state: object, time: int, serial: int, value: object) -> object:
        return (serial, value) if self._last or state is None else state

    def result(self, state: tuple[int, object] | None, time: int) -> object:
        return None if state is None else state[1]

    def merge(self, older: tuple[int, object], newer: tuple[int, object]) -> object:
        return newer if (newer[0] > older[0]) == self._last else older

    def of_list(self, values: list[object]) -> object:
        return values[-1 if self._last else 0]


class DistinctCount:
    """A state is a log of the distinct values."""

    layout = "_Distinct"

    def add(self, state: Log | None, time: int, serial: int, value: object) -> Log:
        log = state or Log()
        if log.summary is None:
            log.summary = set(log.entries)
        if value not in log.summary:
            log.summary.add(value)
            log.entries.append(value)
        return log

    def result(self, state: Log | None, time: int) -> int:
        return len(state.entries) if state else 0

    def merge(self, older: Log, newer: Log) -> Log:
        shorter, longer = sorted((newer, older), key=lambda log: len(log.entries))
        for value in shorter.entries:
            self.add(longer, 0, 0, value)
        return longer

    def of_list(self, values: list[object]) -> int:
        return len(primitives.distinct(values))
