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
from rejoinder.kernel.saved_rows import UNUSED, SavedRows
from rejoinder.native import sort_some

_LONGEST_KEY = 10_000
TABLES = _PIECES, _LONG = "piece", "long"
_IN_PIECES = UNUSED  # the number of pieces follows


def record_limits() -> tuple[int, int]:
    """The most bytes of a key and of a value."""
    return _LONGEST_KEY, MOST_BYTES


def is_one_record(row: bytes, value: bytes) -> bool:
    return len(row) <= _LONGEST_KEY and len(value) <= MOST_BYTES


def counts_in(saved: SavedRows) -> dict[bytes, int]:
    """Of the rows that are in pieces."""
    return counts_among((row, saved.get(row) or b"") for row in saved.unusual())


def counts_among(rows: Iterable[tuple[bytes, bytes]]) -> dict[bytes, int]:
    return {row: unpack(value[1:]) for row, value in rows if value[:1] == _IN_PIECES and value[1:2] != UNUSED}


class Pieces:
    def __init__(self, counts: dict[bytes, int] | None = None) -> None:
        self._counts = counts or {}  # how many a row has

    def sorted_into_tables(self, rows: dict[bytes, bytes]) -> dict[str, PackedRows]:
        """Empties `rows`, which are usual ones, and must hold all of its own tables."""
        tables: dict[str, PackedRows] = defaultdict(dict)
        _sort_into(tables, rows)
        pieces, counts = tables.pop(_PIECES, {}), self._counts.items()
        _sort_into(tables, {row: b"".join(pieces.pop((row, n))[1:] for n in range(count)) for row, count in counts})
        _sort_into(tables, dict(map(unpack, tables.pop(_LONG, {}).values())))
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
