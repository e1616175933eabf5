"""Sets of keys, by a key of their own. Each membership is a row, so a set may be of any size."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from rejoinder.kernel.dealing import Dealer, Dealing, Dealt, PackedRows
from rejoinder.kernel.packing import pack
from rejoinder.kernel.store import Store

_ROW = pack(True)


def add_unclaimed(store: Store, name: str, group: Any, member: Any) -> None:
    store.put(name, (group, member), _ROW)


class Memberships:
    """`dealer` is that of a table whose keys are the members.

    A deploy may outdate the table. Its sweep then keeps only the pairs for which `belongs(group, member)` holds.
    """

    def __init__(
        self, store: Store, name: str, dealer: Dealer, belongs: Callable[[Any, Any], bool] | None = None
    ) -> None:
        self._table = store.claim(name, partial(_with_members, dealer))
        if belongs:
            for outdated in self._table.outdated:
                outdated.is_wanted = lambda key: belongs(*key)

    def add(self, group: Any, member: Any) -> None:
        for outdated in self._table.outdated:
            outdated.rows.keyed.forget((group, member))
        self._table.rows.keyed.put_packed((group, member), _ROW)

    def discard(self, group: Any, member: Any) -> None:
        for outdated in self._table.outdated:
            outdated.rows.keyed.forget((group, member))
        self._table.rows.keyed.forget((group, member))

    def of(self, group: Any) -> list[Any]:
        """In no order."""
        members = self._table.rows.keyed.members(group)
        for outdated in self._table.outdated:
            members += outdated.rows.keyed.members(group)
        return members


def _with_members(dealer: Dealer, dealing: Dealing, rows: PackedRows) -> Iterator[Dealt]:
    for (group, member), packed in rows.items():
        yield from ((child, (group, member), packed) for child, _, _ in dealer(dealing, {member: packed}))
