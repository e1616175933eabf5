"""Where a task finds the rows of its changelog: the last value of each key that was not deleted.

A row is *unusual* if its value begins with a byte that MessagePack never uses. It then stands for pieces, a parcel or
a deletion.
"""

from collections.abc import Collection, Iterable
from typing import Protocol, TypeAlias

from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.budget import Budget
from rejoinder.kernel.packing import head_of_keys, pack, unpack
from rejoinder.native import DiskRows, DiskTree

UNUSED = b"\xc1"
_Changes: TypeAlias = Iterable[tuple[bytes, bytes | None]]


class SavedRows(Protocol):
    @property
    def disk(self) -> DiskRows | None:
        """Without one, no row is ever evicted."""

    def is_empty(self) -> bool: ...

    def get(self, row: bytes) -> bytes | None: ...

    def apply(self, changes: _Changes) -> None: ...

    def make_room(self) -> None:
        """While the task is being built, after changes that only say again what the changelog holds."""

    def unusual(self) -> list[bytes]:
        """Only while the task is being built."""

    def load(self, tables: Collection[str] | None) -> tuple[dict[bytes, bytes], dict[str, int]]:
        """Ends the building. Gives the usual rows of those tables at least, or of all, and the others' sizes."""

    def excess(self, memory: int) -> int:
        """Of the bytes that the task's rows take in memory, how many it should evict."""


class RowsInMemory:
    """It takes the dictionary over, and empties it."""

    disk = None

    def __init__(self, rows: dict[bytes, bytes]) -> None:
        self._rows = rows
        self._is_needed = True

    def is_empty(self) -> bool:
        return not self._rows

    def get(self, row: bytes) -> bytes | None:
        return self._rows.get(row)

    def apply(self, changes: _Changes) -> None:
        for row, value in changes if self._is_needed else ():
            if value is None:
                self._rows.pop(row, None)
            else:
                self._rows[row] = value

    def make_room(self) -> None:
        pass

    def unusual(self) -> list[bytes]:
        return [row for row, value in self._rows.items() if value[:1] == UNUSED]

    def load(self, tables: Collection[str] | None) -> tuple[dict[bytes, bytes], dict[str, int]]:
        rows, unusual = self._rows, self.unusual()
        self._is_needed = bool(unusual)  # parcels are compared with it as they are written out
        self._rows = dict(rows) if unusual else {}
        for row in unusual:
            del rows[row]
        return rows, {}

    def excess(self, memory: int) -> int:
        return 0


class RowsOnDisk:
    """Changes gather in memory. `seal` sets those so far apart, and `flush` writes them whole, or not at all.

    Its methods raise `DiskDamaged`, and those that write also OSError. `note` is what the last flush said of the rows.
    """

    def __init__(self, tree: DiskTree, budget: Budget) -> None:
        self.disk = DiskRows(tree)
        self.get, self.apply, self.seal = self.disk.get, self.disk.apply, self.disk.seal
        self.note = self.disk.note() or b""
        self._budget = budget

    def flush(self, note: bytes) -> None:
        """What is sealed must have been committed."""
        self.disk.flush(note)
        self.note = note

    def is_buffer_full(self) -> bool:
        return self._budget.is_buffer_full(self, self.disk.buffered)

    def is_empty(self) -> bool:
        self._flush_all()
        return not self.disk.counts() and not self.disk.unusual()

    def make_room(self) -> None:
        if self.is_buffer_full():
            self._flush_all()

    def _flush_all(self) -> None:
        """The indexes and counts know only of what is flushed."""
        if self.disk.buffered:
            self.seal()
            self.flush(self.note)

    def unusual(self) -> list[bytes]:
        self._flush_all()
        return self.disk.unusual()

    def load(self, tables: Collection[str] | None) -> tuple[dict[bytes, bytes], dict[str, int]]:
        self._flush_all()
        sizes = {_table_of(head): count for head, count in self.disk.counts().items()}
        rows: dict[bytes, bytes] = {}
        for table in [table for table in sizes if tables is None or table in tables]:
            rows |= self.disk.table(head_of_keys(table))
            del sizes[table]
        return rows, sizes

    def excess(self, memory: int) -> int:
        return self._budget.rows.excess(self, memory)

    def close(self) -> None:
        """Drops what is not flushed. A task that still reads or saves then fails."""
        self.disk.close()
        self._budget.rows.leave(self)
        self._budget.buffers.leave(self)


def _table_of(head: bytes) -> str:
    try:
        table: str = unpack(head + pack(None))[0]
    except ValueError:
        raise Incompatible("the changelog holds a row that Rejoinder did not write: its key names no table") from None
    return table
