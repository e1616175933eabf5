"""Accumulators that keep their values sorted. A value enters or leaves by a binary search and a move of memory."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor
from typing import Any, TypeAlias

from rejoinder.expressions.aggregates.accumulators import Accumulator, Values
from rejoinder.kernel.packing import pack, unpack
from rejoinder.model.values import EXACT

Read: TypeAlias = Callable[[Sequence[Any]], object]


class Sorted:
    """A state is the values in ascending order. `entry` makes what is kept of one."""

    def __init__(self, values: Values, read: Read, entry: Callable[[Any], object] | None = None) -> None:
        self._read, self._entry, self._shared = read, entry, values.leave == "never"

    def add(self, state: Any, value: Any, times: int) -> Any:
        entry: Any = self._entry(value) if self._entry else value
        if self._shared:
            at = bisect_right(state, entry) if state else 0
            return (*state[:at], entry, *state[at:]) if state else (entry,)
        entries = state or []
        for _ in range(times):
            insort(entries, entry)
        if times < 0:
            at = bisect_left(entries, entry)
            del entries[at : at - times]
        return entries or None

    def result(self, state: Any) -> object:
        return self._read(state) if state else None


def interpolated(ascending: Sequence[Any], share: Fraction, kind: str) -> object:
    """The percentile that lies between the two nearest values."""
    position = share * (len(ascending) - 1)
    low, high = ascending[floor(position)], ascending[ceil(position)]
    exact = Fraction(low) + (Fraction(high) - Fraction(low)) * (position - floor(position))
    if kind == "decimal":
        return EXACT.divide(Decimal(exact.numerator), exact.denominator)
    return round(exact) if kind == "duration" else float(exact)


def nearest_rank(ascending: Sequence[Any], share: Fraction, kind: str) -> object:
    """The least value that this share of them does not exceed."""
    value = ascending[max(ceil(share * len(ascending)) - 1, 0)]
    if kind == "decimal":  # equal values may be spelt differently, and any of them may be the one that has left
        return EXACT.plus(EXACT.normalize(value))
    return value + 0.0 if kind in ("float", "double") else value


def keyed(value: object, key: object) -> tuple[object, bytes] | None:
    """What `max_by` and `min_by` keep of a row. Packed, any value can be compared and hashed."""
    return None if key is None or key != key else (key, pack(value))


class BestByKey:
    """The running form of `max_by` and `min_by`. A state is (key, packed value, serial)."""

    layout = "_Keyed"

    def __init__(self, greatest: bool) -> None:
        self._greatest = greatest

    def add(self, state: Any, time: int, serial: int, value: Any) -> Any:
        return (*value, serial) if state is None or self.beats(value, state) else state

    def beats(self, one: Any, other: Any) -> bool:
        return bool(one[0] > other[0] if self._greatest else one[0] < other[0])

    def result(self, state: Any, time: int = 0) -> object:
        return None if state is None else unpack(state[1])

    def merge(self, older: Any, newer: Any) -> Any:
        earlier, later = (older, newer) if older[2] <= newer[2] else (newer, older)
        return later if self.beats(later, earlier) else earlier

    def of_list(self, values: list[Any]) -> object:
        return self.result((max if self._greatest else min)(values, key=lambda pair: pair[0]))


class _Staying:
    """Makes an accumulator of a function that gives the next state, for values that never leave."""

    def __init__(self, following: Callable[[Any, Any], object], read: Callable[[Any], object]) -> None:
        self._following, self._read = following, read

    def add(self, state: Any, value: Any, times: int) -> object:
        return self._following(state, value)

    def result(self, state: Any) -> object:
        return None if state is None else self._read(state)


def best_by_key(values: Values, greatest: bool) -> Accumulator:
    """Among equal keys the earliest wins. Where values leave, each comes as (*its place in the order, value)."""
    if values.leave == "never":
        best = BestByKey(greatest)
        return _Staying(lambda state, value: best.add(state, 0, 0, value), best.result)

    def entry(placed: Sequence[Any]) -> object:
        *place, (key, packed) = placed
        return key, *place, packed

    def read(entries: Sequence[Any]) -> object:
        return unpack(entries[bisect_left(entries, entries[-1][:1]) if greatest else 0][-1])

    return Sorted(values, read, entry)


class _InOrder(Sequence[Any]):
    """The values of entries that end with them, packed."""

    def __init__(self, entries: Sequence[Any]) -> None:
        self._entries = entries

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: Any) -> Any:
        return unpack(self._entries[index][-1])


def in_order(values: Values, read: Read, most: int | None = None) -> Accumulator:
    """For what depends on the order of the values. Where they leave, each comes as (its time, value), and those of one
    time are in the order of their values. `most` says how many of the first values `read` looks at."""
    if values.leave == "never":

        def following(state: Any, value: object) -> object:
            return state if state and len(state) == most else (*(state or ()), (pack(value),))

        return _Staying(following, lambda entries: read(_InOrder(entries)))
    comparable = values.kind not in ("list", "map", "record", "union")

    def entry(placed: Sequence[Any]) -> object:
        time, value = placed
        return time, value if comparable else 0, pack(value)

    return Sorted(values, lambda entries: read(_InOrder(entries)), entry)
