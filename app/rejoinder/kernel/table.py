"""Keyed state whose rows wake at a time.

A row is a list that begins with its wake time. Rows touched since the last checkpoint are *hot*, as Python objects; the
others are *cold*, as the bytes that go to the changelog. So memory is small, a restore unpacks nearly nothing, and a
restored task cannot differ from one that kept running.
"""

from collections.abc import Callable, Iterable, Iterator, MutableMapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.dealing import Dealer, PackedRows, by_key
from rejoinder.kernel.generations import Outdated
from rejoinder.kernel.packing import Changes, head_of_keys, pack
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.native import KeyedRows

Row: TypeAlias = list[Any]
_Seen: TypeAlias = tuple[Any, Row | None, bytes | None]  # as `KeyedRows.look` gives it
WAKE = 0
_WORTH_COOLING = 16  # new rows
_AT_A_LOOK = 1000  # places, so that a scan needs little memory


class Holder(NamedTuple):
    """What `KeyedRows` needs of its table."""

    pack: Callable[[Any], bytes]  # these two are for the unusual values in a row
    unpack: Callable[[bytes], Any]
    stage: Stage
    ring: Callable[[int, None], None]  # for its alarms
    wake: Callable[[int, Any, Row], None]
    outdated: dict[Any, Outdated]
    update: Callable[[Any], None]  # takes the key of an outdated row, which then no longer is
    mostly_idle: bool


class Table:
    """`wake(time, key, row)` is called at a row's wake time, which is then `NEVER` until it is set again.

    A row that `get` or `create` gave may be changed in place until the end of the instant.
    """

    def __init__(
        self,
        store: Store,
        name: str,
        stage: Stage,
        wake: Callable[[int, Any, Row], None],
        dealer: Dealer = by_key,
        mostly_idle: bool = False,
    ) -> None:
        """`mostly_idle` says that few new rows are used again before the next checkpoint.

        They are then packed while the processor's cache still holds them. One that is used again stays hot.
        """
        stored, _ = store.claim(name, self, dealer)
        if not isinstance(stored.rows, _Packed):  # or else the table of the last version has left them, all filed
            stored.rows = _Packed(stored.rows)
        self.rows = rows = stored.rows.rows
        self._stored, self._head_of_keys = stored, head_of_keys(stored.name)
        self._logs, self._generations = store.logs, store.generations
        self.get, self.create, self.drop, self.list_keys = rows.get, rows.create, rows.drop, rows.keys
        self.set_wake, self.refile = rows.set_wake, rows.refile
        update = partial(store.generations.update, stored)
        logs = store.logs
        rows.attach(Holder(logs.pack, logs.unpack, stage, rows.ring, wake, stored.outdated, update, mostly_idle))
        if mostly_idle:
            stage.pauses.append(partial(rows.cool, _WORTH_COOLING))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Row:
        row = self.get(key)
        if row is None:
            raise KeyError(key)
        return row

    def scan_with_logs(self) -> Iterator[Row]:
        """Every row, only to be read."""
        return (row for _, row in self._read(_all_of(self.rows), self._logs.read))

    def scan(self) -> Iterator[tuple[Any, Row]]:
        """Every row, only to be read, and without its logs."""
        return self._read(_all_of(self.rows), self._logs.peek)

    def sample(self, about: int) -> list[Row]:
        """As `scan`, but only every so many rows."""
        return [row for _, row in self._read(self.rows.sample(max(1, len(self) // about)), self._logs.peek)]

    def _read(self, seen: Iterable[_Seen], read: Callable[[Any], Row]) -> Iterator[tuple[Any, Row]]:
        stored = self._stored
        for key, row, packed in seen:
            if row is None:
                row = self._generations.look_at(stored, key) if key in stored.outdated else read(packed)
            if row is not None:
                yield key, row

    def packed(self) -> PackedRows:
        return self._stored.rows

    def save(self, changes: Changes) -> None:
        self.rows.save(changes, self._head_of_keys, pack)


class _Packed(MutableMapping[Any, bytes]):
    """A table's rows as they were last packed. Whoever changes them here also changes the changelog."""

    def __init__(self, restored: PackedRows) -> None:
        self.rows = KeyedRows()
        while restored:
            self.rows.restore_some(restored)

    def __len__(self) -> int:
        return len(self.rows) - self.rows.never_packed

    def __iter__(self) -> Iterator[Any]:
        if not self.rows.never_packed:
            return iter(self.rows.keys())
        return (key for key, _, packed in _all_of(self.rows) if packed)

    def items(self) -> Iterator[tuple[Any, bytes]]:  # type: ignore[override]
        """The inherited one would look each key up."""
        return ((key, packed) for key, _, packed in _all_of(self.rows) if packed)

    def __getitem__(self, key: Any) -> bytes:
        packed = self.rows.get_packed(key)
        if packed is None:
            raise KeyError(key)
        return packed

    def __setitem__(self, key: Any, packed: bytes) -> None:
        self.rows.put_packed(key, packed)

    def __delitem__(self, key: Any) -> None:
        self.rows.forget(key)

    def popitem(self) -> tuple[Any, bytes]:
        """The inherited one would list all keys each time."""
        for key, _, _ in self.rows.look(max(0, self.rows.places - 1), self.rows.places):
            return key, self.pop(key)
        raise KeyError("there are no rows")


def _all_of(rows: KeyedRows) -> Iterator[_Seen]:
    for start in range(0, rows.places, _AT_A_LOOK):
        yield from rows.look(start, start + _AT_A_LOOK)
