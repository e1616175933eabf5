"""The aggregates that are sums. They are exact, so a value that leaves a window leaves no trace.

A state is the tuple (count, sum, sum of squares), or None for no values. It never changes, so matches can share it.
"""

from decimal import Decimal
from fractions import Fraction
from math import sqrt
from typing import Any

from rejoinder.expressions import primitives
from rejoinder.model.values import EXACT

SPREADS = ("var_pop", "var_samp", "stddev_pop", "stddev_samp")
_BITS = 1074  # every double is a whole multiple of two to the minus this
_EMPTY = 0, 0, 0


class Total:
    """`function` is count, sum, avg or one of `SPREADS`; `kind` is that of the values."""

    def __init__(self, function: str, kind: str, scale: int = 0) -> None:
        self._function, self._kind, self._scale = function, kind, scale
        self._counts, self._squares = function == "count", function in SPREADS
        self._real, self._decimal = kind in ("float", "double"), kind == "decimal"

    def add(self, state: Any, value: Any, times: int = 1) -> Any:
        count, total, squares = state or _EMPTY
        if count + times == 0:
            return None
        if self._counts:
            return count + times, 0, 0
        if self._decimal:
            squares = EXACT.fma(EXACT.multiply(value, value), times, squares) if self._squares else 0
            return count + times, EXACT.fma(value, times, total), squares
        if self._real:
            numerator, denominator = value.as_integer_ratio()
            value = numerator << (_BITS + 1 - denominator.bit_length())
        return count + times, total + value * times, squares + value * value * times if self._squares else 0

    def result(self, state: Any) -> Any:
        if state is None:
            return 0 if self._counts else None
        count, total, squares = state
        if self._counts:
            return count
        if self._squares:
            return self._spread(count, Fraction(total), Fraction(squares))
        if self._real:
            return primitives.divide(total, (count if self._function == "avg" else 1) << _BITS)
        if self._decimal:
            total = _with_places(total, self._scale)
        return primitives.mean(total, count, self._kind) if self._function == "avg" else total

    def _spread(self, count: int, total: Fraction, squares: Fraction) -> float | None:
        freedom = count - self._function.endswith("samp")
        try:
            variance = float((squares - total * total / count) / (freedom << 2 * _BITS * self._real))
        except ArithmeticError:  # a sample of one, or an overflow
            return None
        return sqrt(variance) if self._function.startswith("stddev") else variance


def _with_places(number: Decimal, least: int) -> Decimal:
    """Trailing zeros would otherwise tell of values that have left."""
    exponent = int(EXACT.normalize(number).as_tuple().exponent)
    return EXACT.plus(EXACT.quantize(number, Decimal(1).scaleb(min(exponent, -least))))
