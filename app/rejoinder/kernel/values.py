"""A table of small values that have no timers."""

from collections.abc import Iterator
from typing import Any

from rejoinder.kernel.dealing import Dealer, by_key
from rejoinder.kernel.store import Store


class Rows:
    """A value that `get` gave must not be changed in place. After a checkpoint, its tuples come back as lists."""

    def __init__(self, store: Store, name: str, dealer: Dealer = by_key) -> None:
        table = store.claim(name, dealer)
        store.generations.update_all(table)
        self._rows = table.rows
        self.get, self.put = table.rows.keyed.value, table.rows.keyed.put_value

    def __contains__(self, key: Any) -> bool:
        return key in self._rows.keyed

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        return self.get(key)

    def __iter__(self) -> Iterator[Any]:
        """Over its keys as they are now."""
        return iter(list(self._rows))

    def pop(self, key: Any) -> Any:
        value = self.get(key)
        self._rows.keyed.forget(key)
        return value
