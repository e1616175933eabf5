"""Remembers keys for a while: the state of `dedupe` and of `silence_per`, and the keys of late rows."""

from typing import Any

from rejoinder.kernel.dealing import Dealer, by_key
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import Row, Table

_UNTIL = 1


class RecentKeys:
    def __init__(self, store: Store, name: str, stage: Stage, dealer: Dealer = by_key) -> None:
        self._keys = Table(store, name, stage, self._wake, dealer)

    def __len__(self) -> int:
        return len(self._keys)

    def first(self, key: Any, now: int, span: int, prolong: bool = False) -> bool:
        """Whether the key is new, in which case it is remembered for `span`, inclusively."""
        row = self._keys.get(key)
        if row is None:
            row = self._keys.create(key, [NEVER, now + span])
            self._keys.set_wake(key, row, now + span + 1)
            return True
        new: bool = row[_UNTIL] < now
        if new or prolong:
            row[_UNTIL] = now + span
        return new

    def holds(self, key: Any, now: int) -> bool:
        row = self._keys.get(key)
        return row is not None and row[_UNTIL] >= now

    def _wake(self, now: int, key: Any, row: Row) -> None:
        if row[_UNTIL] < now:
            self._keys.drop(key)
        else:
            self._keys.set_wake(key, row, row[_UNTIL] + 1)
