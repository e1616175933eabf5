"""Rows that a task has inherited in a rescale. They come in parcels, each one record of its changelog.

So a million rows move in a few hundred records. The task's own rows count before those of a parcel. It writes one
parcel out at each checkpoint, and until the last is gone it marks a row as deleted, since a tombstone would expire.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec

from rejoinder.kernel.packing import Changes, pack, unpack
from rejoinder.kernel.pieces import not_message_pack

MOST_BYTES = 256 * 1024  # of a parcel, unless one row is larger
_MOST_MARKS = 5000  # that one checkpoint deletes
_UNUSED = b"\xc1"  # MessagePack never uses this byte
_PARCEL, _DELETED = _UNUSED * 2, _UNUSED * 3
_unpack_rows = msgspec.msgpack.Decoder(dict[bytes, bytes]).decode


def parcels_of(parent: int, rows: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[bytes, bytes]]:
    for number, held in enumerate(_in_heaps(rows)):
        yield pack(("parcel", (parent, number))), _PARCEL + pack(held)


def _in_heaps(rows: Iterable[tuple[bytes, bytes]]) -> Iterator[dict[bytes, bytes]]:
    held: dict[bytes, bytes] = {}
    size = 0
    for row, value in rows:
        size += len(row) + len(value) + 8
        if size > MOST_BYTES and held:
            yield held
            held, size = {}, len(row) + len(value)
        held[row] = value
    if held:
        yield held


class Parcels:
    def __init__(self, rows: dict[bytes, bytes]) -> None:
        """Takes the parcels and marks out of `rows`."""
        found = {row: rows.pop(row) for row in not_message_pack(rows) if rows[row].startswith(_PARCEL)}
        self._marks = {row for row, value in found.items() if value == _DELETED}
        self._parcels = {row: value for row, value in found.items() if value != _DELETED}
        self._overtaken = {*rows, *self._marks} if self._parcels else set()

    def contents(self) -> Iterator[dict[bytes, bytes]]:
        """Each parcel's rows, but for those that the task has since changed or deleted."""
        for parcel in self._parcels.values():
            held = _unpack_rows(parcel[len(_PARCEL) :])
            for row in held.keys() & self._overtaken if self._overtaken else ():
                del held[row]
            yield held

    def __bool__(self) -> bool:
        return bool(self._parcels or self._marks)

    def contents_from(self, parent: int) -> Iterator[dict[bytes, bytes]]:
        """Before any is written out."""
        for name, parcel in self._parcels.items():
            _, (sender, _) = unpack(name)
            if sender == parent:
                yield _unpack_rows(parcel[len(_PARCEL) :])

    def along_with(self, changes: Changes) -> Changes:
        """A checkpoint's changes, with the next step of writing the parcels out."""
        latest = dict(changes)
        self._marks -= latest.keys()
        if not self._parcels:
            cleared = list(islice(self._marks, _MOST_MARKS))
            self._marks.difference_update(cleared)
            return [*((row, None) for row in cleared), *changes]
        self._overtaken |= latest.keys()
        self._marks |= {row for row, value in latest.items() if value is None}
        name, parcel = self._parcels.popitem()
        held = _unpack_rows(parcel[len(_PARCEL) :])
        written: Changes = [(row, value) for row, value in held.items() if row not in self._overtaken]
        if not self._parcels:
            self._overtaken = set()
        return [*written, (name, None), *((row, value or _DELETED) for row, value in changes)]
