"""Rows that a task has inherited in a rescale. They come in parcels, each one record of its changelog.

So a million rows move in a few hundred records. The task's own rows count before those of a parcel. It writes one
parcel out at each checkpoint, and until the last is gone it marks a row as deleted, since a tombstone would expire.
"""

from itertools import islice

import msgspec

from rejoinder.kernel.packing import Changes, pack, unpack
from rejoinder.kernel.saved_rows import UNUSED, SavedRows

MOST_BYTES = 256 * 1024  # of a parcel, unless one row is larger
_MOST_MARKS = 5000  # that one checkpoint deletes
TABLE = "parcel"
_PARCEL, _DELETED = UNUSED * 2, UNUSED * 3
_unpack_rows = msgspec.msgpack.Decoder(dict[bytes, bytes]).decode


class Parcel:
    """Gathers the rows that one task leaves to another."""

    def __init__(self, parent: int) -> None:
        self._parent, self._number = parent, 0
        self._held: dict[bytes, bytes] = {}
        self._size = 0

    def add(self, row: bytes, value: bytes) -> tuple[bytes, bytes] | None:
        """Gives the record of the rows before, if this one does not fit beside them."""
        size = len(row) + len(value) + 8
        full = self.close() if self._size + size > MOST_BYTES else None
        self._held[row] = value
        self._size += size
        return full

    def close(self) -> tuple[bytes, bytes] | None:
        if not self._held:
            return None
        record = pack((TABLE, (self._parent, self._number))), _PARCEL + pack(self._held)
        self._number, self._held, self._size = self._number + 1, {}, 0
        return record


class Parcels:
    def __init__(self, saved: SavedRows, has_own_rows: bool) -> None:
        """Adds each parcel's rows to the saved ones, but for those that the task has since changed or deleted."""
        self._saved = saved
        self._marks: set[bytes] = set()
        self._names: list[bytes] = []
        for row in saved.unusual():
            value = saved.get(row) or b""
            if value == _DELETED:
                self._marks.add(row)
            elif value.startswith(_PARCEL):
                self._names.append(row)
        for name in self._names:
            held = self._contents(name).items()
            saved.apply([(row, value) for row, value in held if saved.get(row) is None] if has_own_rows else held)
            saved.make_room()

    def _contents(self, name: bytes) -> dict[bytes, bytes]:
        return _unpack_rows((self._saved.get(name) or b"")[len(_PARCEL) :])

    def __bool__(self) -> bool:
        return bool(self._names or self._marks)

    def contents_from(self, parent: int) -> dict[bytes, bytes]:
        """Before any is written out."""
        own = (name for name in self._names if unpack(name)[1][0] == parent)
        return {row: value for name in own for row, value in self._contents(name).items()}

    def along_with(self, changes: Changes) -> Changes:
        """A checkpoint's changes, which the saved rows have already, with the next step of writing the parcels out."""
        latest = dict(changes)
        self._marks -= latest.keys()
        if not self._names:
            cleared = list(islice(self._marks, _MOST_MARKS))
            self._marks.difference_update(cleared)
            self._saved.apply((row, None) for row in cleared)
            return [*((row, None) for row in cleared), *changes]
        deleted = {row for row, value in latest.items() if value is None}
        self._marks |= deleted
        name = self._names.pop()
        held = self._contents(name).items()
        written: Changes = [(row, value) for row, value in held if self._saved.get(row) == value]
        self._saved.apply([(name, None), *((row, _DELETED) for row in deleted)])
        return [*written, (name, None), *((row, value or _DELETED) for row, value in changes)]
