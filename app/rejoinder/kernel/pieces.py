"""Keeps a changelog's records within what Kafka takes.

A value that is too large is cut into rows of the table `piece`. A row with a very long key is held in the table `long`,
under that key's hash.
"""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b
from operator import itemgetter

from rejoinder.kernel.batches import MOST_BYTES
from rejoinder.kernel.dealing import PackedRows
from rejoinder.kernel.packing import Changes, pack, unpack
from rejoinder.native import sort_some

_LONGEST_KEY = 10_000
_PIECES, _LONG = "piece", "long"
_IN_PIECES = b"\xc1"  # MessagePack never uses this byte; the number of pieces follows


def not_message_pack(rows: dict[bytes, bytes]) -> list[bytes]:
    unused = _IN_PIECES[0]
    return [row for row, value in rows.items() if value[0] == unused]


class Pieces:
    def __init__(self) -> None:
        self._counts: dict[bytes, int] = {}  # how many a row has

    def sorted_into_tables(self, heaps: Iterable[dict[bytes, bytes]]) -> dict[str, PackedRows]:
        """Empties each heap of rows. A row's pieces may be in other heaps."""
        tables: dict[str, PackedRows] = defaultdict(dict)
        counts: dict[bytes, int] = {}
        for rows in heaps:
            counts |= {row: unpack(rows.pop(row)[1:]) for row in not_message_pack(rows)}
            _sort_into(tables, rows)
        pieces = tables.pop(_PIECES, {})
        joined = {row: b"".join(pieces.pop((row, n))[1:] for n in range(count)) for row, count in counts.items()}
        _sort_into(tables, joined)
        _sort_into(tables, dict(map(unpack, tables.pop(_LONG, {}).values())))
        self._counts |= counts
        return dict(tables)

    def within_limits(self, changes: Changes) -> Changes:
        longest_key = max(map(len, map(itemgetter(0), changes)), default=0)
        longest_value = max(map(len, filter(None, map(itemgetter(1), changes))), default=0)
        if self._counts or longest_key > _LONGEST_KEY or longest_value > MOST_BYTES:
            return [change for row, value in changes for change in self._cut(row, value)]
        return changes

    def _cut(self, row: bytes, value: bytes | None) -> Changes:
        if len(row) > _LONGEST_KEY:
            row, value = pack((_LONG, blake2b(row).digest())), value and pack((row, value))
        before = self._counts.pop(row, 0)
        if value is None or len(value) <= MOST_BYTES:
            return [(row, value), *((_piece(row, index), None) for index in range(before))]
        pieces: list[bytes | None] = [b"\0" + value[at : at + MOST_BYTES] for at in range(0, len(value), MOST_BYTES)]
        self._counts[row] = len(pieces)
        head = row, _IN_PIECES + pack(len(pieces))
        return [head, *((_piece(row, n), piece) for n, piece in enumerate(pieces + [None] * (before - len(pieces))))]


def _sort_into(tables: dict[str, PackedRows], rows: dict[bytes, bytes]) -> None:
    while rows:
        sort_some(tables, rows, unpack)


def _piece(row: bytes, index: int) -> bytes:
    return pack((_PIECES, (row, index)))
