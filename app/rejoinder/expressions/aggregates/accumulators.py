"""What follows values as they enter and leave. It is exact, so a value that has left leaves no trace.

An accumulator holds no state: it is given one, None for no values, and returns the new one. Where values never leave,
a state never changes and can be hashed, so matches can share it.
"""

from collections import deque
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from heapq import heapify, heappop, heappush
from math import sqrt
from typing import Any, Literal, NamedTuple, Protocol

from rejoinder.expressions import primitives
from rejoinder.model.values import EXACT

_BITS = 1074  # every double is a whole multiple of two to the minus this


class Values(NamedTuple):
    """What an aggregate is taken of."""

    kind: str
    leave: Literal["never", "in order", "in any order"] = "never"
    places: int | None = None  # if given, a sum of decimals has no trailing zeros beyond so many places

    @property
    def are_real(self) -> bool:
        return self.kind in ("float", "double")


class Accumulator(Protocol):
    def add(self, state: Any, value: Any, times: int) -> Any:
        """The value is not null, and leaves if `times` is negative. One that is added up must be finite."""

    def result(self, state: Any) -> Any: ...


class Counting:
    def add(self, state: int | None, value: object, times: int) -> int | None:
        return (state or 0) + times or None

    def result(self, state: int | None) -> int:
        return state or 0


class Sum:
    """A state is (count, sum). Real numbers are scaled up to whole ones."""

    def __init__(self, values: Values) -> None:
        self._values, self._real, self._decimal = values, values.are_real, values.kind == "decimal"

    def add(self, state: Any, value: Any, times: int) -> Any:
        count, total = state or (0, 0)
        if count + times == 0:
            return None
        if self._decimal:
            return count + times, EXACT.fma(value, times, total)
        if self._real:
            numerator, denominator = value.as_integer_ratio()
            return count + times, total + (numerator * times << _BITS + 1 - denominator.bit_length())
        return count + times, total + value * times

    def result(self, state: Any) -> Any:
        if state is None:
            return None
        _, total = state
        return primitives.divide(total, 1 << _BITS) if self._real else self._tidy(total) if self._decimal else total

    def _tidy(self, total: Decimal) -> Decimal:
        """Trailing zeros would tell of values that have left."""
        if self._values.places is None:
            return total
        exponent = int(EXACT.normalize(total).as_tuple().exponent)
        return EXACT.plus(EXACT.quantize(total, Decimal(1).scaleb(min(exponent, -self._values.places))))


class Mean(Sum):
    def result(self, state: Any) -> Any:
        if state is None:
            return None
        count, total = state
        if self._real:
            return primitives.divide(total, count << _BITS)
        return primitives.mean(self._tidy(total) if self._decimal else total, count, self._values.kind)


class Spread:
    """A variance, or with `root` a standard deviation. A state is (count, sum, sum of squares)."""

    def __init__(self, values: Values, sample: bool, root: bool) -> None:
        self._sum, self._lost_freedom, self._root = Sum(values), 1 if sample else 0, root
        self._real, self._decimal = values.are_real, values.kind == "decimal"

    def add(self, state: Any, value: Any, times: int) -> Any:
        _, once = self._sum.add(None, value, 1)
        if self._decimal:
            square = EXACT.multiply(once, once)
            return self.merge(state, (times, EXACT.multiply(once, times), EXACT.multiply(square, times)))
        return self.merge(state, (times, once * times, once * once * times))

    def merge(self, first: Any, second: Any) -> Any:
        (count, total, squares), (more, more_total, more_squares) = first or (0, 0, 0), second
        if count + more == 0:
            return None
        if self._decimal:
            return count + more, EXACT.add(total, more_total), EXACT.add(squares, more_squares)
        return count + more, total + more_total, squares + more_squares

    def result(self, state: Any) -> float | None:
        count, total, squares = state or (0, 0, 0)
        scale = 1 << 2 * _BITS if self._real else 1
        try:
            deviations = Fraction(squares) - Fraction(total) ** 2 / count
            variance = float(deviations / ((count - self._lost_freedom) * scale))
        except ArithmeticError:  # no values, a sample of one, or an overflow
            return None
        return sqrt(variance) if self._root else variance


def extreme(values: Values, greatest: bool) -> Accumulator:
    if values.leave == "never":
        return _Best(max if greatest else min)
    return _Candidates(greatest) if values.leave == "in order" else _Heap(greatest)


class _Best:
    def __init__(self, better: Callable[[Any, Any], object]) -> None:
        self._better = better

    def add(self, state: object, value: object, times: int) -> object:
        return value if state is None else self._better(state, value)

    def result(self, state: object) -> object:
        return state


class _Candidates:
    """A state is the values that can still become the extreme, best first."""

    def __init__(self, greatest: bool) -> None:
        self._greatest = greatest

    def add(self, state: deque[Any] | None, value: Any, times: int) -> deque[Any]:
        candidates = deque() if state is None else state
        if times > 0:
            while candidates and (candidates[-1] < value if self._greatest else candidates[-1] > value):
                candidates.pop()
            candidates.append(value)
        elif candidates[0] == value:
            candidates.popleft()
        return candidates

    def result(self, state: deque[object] | None) -> object:
        return state[0] if state else None


class _Descending(NamedTuple):
    value: Any

    def __lt__(self, other: Any) -> bool:
        return bool(other[0] < self[0])


class _Heap:
    """A state is the values' counts and a heap of them. One that has left stays in the heap until it is on top."""

    def __init__(self, greatest: bool) -> None:
        self._entry: Callable[[object], tuple[object]] = _Descending if greatest else lambda value: (value,)

    def add(self, state: Any, value: object, times: int) -> object:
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

    def result(self, state: Any) -> object:
        if state is None:
            return None
        counts, heap = state
        while heap[0][0] not in counts:
            heappop(heap)
        return heap[0][0]


class EachOnce:
    """Gives another accumulator each distinct value once. A state is what it has seen, and the other's state."""

    def __init__(self, inner: Accumulator, values: Values) -> None:
        self._inner, self._leaving = inner, values.leave != "never"
        self._hashable = values.kind not in ("list", "map", "record", "union")

    def add(self, state: Any, value: object, times: int) -> object:
        key = value if self._hashable and type(value) not in (tuple, list) else primitives.frozen(value)
        if not self._leaving:
            seen, inner = state or (frozenset(), None)
            return state if key in seen else (seen | {key}, self._inner.add(inner, value, 1))
        state = state or ({}, None)
        counts, inner = state
        count = counts[key] = counts.get(key, 0) + times
        if not count:
            del counts[key]
        return (counts, self._inner.add(inner, value, 1 if count else -1)) if count in (0, times) else state

    def result(self, state: Any) -> object:
        return self._inner.result(state and state[1])


class Accumulation:
    """An accumulator together with its state."""

    __slots__ = ("accumulator", "state")

    def __init__(self, accumulator: Accumulator) -> None:
        self.accumulator = accumulator
        self.state: object = None

    def enter(self, value: object) -> None:
        self.state = self.accumulator.add(self.state, value, 1)

    def leave(self, value: object) -> None:
        self.state = self.accumulator.add(self.state, value, -1)
