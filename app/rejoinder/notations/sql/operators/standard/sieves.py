"""Holds back, where they are read, the rows that cannot be among the top of their window."""

from bisect import insort
from typing import Any

MOST_RANKS = 100  # beyond which too few rows would be held back
_MOST_VALUES = 50_000


class Sieve:
    """It remembers the best values that it has let through. To forget them costs only more rows, so none is saved."""

    def __init__(self, limit: int, descending: bool) -> None:
        self._limit, self._descending = limit, descending
        self._best: dict[Any, list[Any]] = {}  # by partition, in rising order

    def is_beaten(self, partition: Any, value: Any) -> bool:
        """Whether as many rows as count have a better value. If not, the row must be sent."""
        if value is None or value != value:
            return False
        best = self._best.get(partition)
        if best is None:
            if len(self._best) * self._limit >= _MOST_VALUES:
                self._best.clear()
            best = self._best[partition] = []
        elif len(best) == self._limit:
            if value < best[0] if self._descending else value > best[-1]:
                return True
            del best[0 if self._descending else -1]
        insort(best, value)
        return False


def no_sieve(partition: Any, value: Any) -> bool:
    return False
