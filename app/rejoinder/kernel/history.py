"""The updates of business objects that have `history`. They go to a topic of their own, which no task reads.

A checkpoint gives one `Updates` for each instance. It is packed and cut into pieces, which follow each other under
one key. A record's value is the MessagePack array `[format, number of the piece, pieces in all, piece]`.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from rejoinder.kernel.packing import as_key, pack, unpack

FORMAT = 2
MOST_BYTES = 500 * 1024  # of a piece


class HistoryRecord(NamedTuple):
    key: bytes
    value: bytes


class Updates(NamedTuple):
    object: str
    instance: Any
    serial: int  # orders those of one instance
    entries: list[tuple[int, Sequence[Any] | None]]  # times and values; None once the instance is gone


class _Piece(msgspec.Struct, array_like=True):
    format: int
    number: int
    count: int
    data: bytes


def records_of(updates: Updates) -> list[HistoryRecord]:
    key, packed = blake2b(pack((updates.object, updates.instance)), digest_size=16).digest(), pack(updates)
    pieces = [packed[at : at + MOST_BYTES] for at in range(0, len(packed), MOST_BYTES)]
    return [HistoryRecord(key, pack(_Piece(FORMAT, n, len(pieces), piece))) for n, piece in enumerate(pieces)]


def read_history(records: Iterable[HistoryRecord]) -> Iterator[Updates]:
    """Leaves out what Rejoinder did not write, and what has lost its first pieces to the topic's retention."""
    begun: dict[bytes, list[bytes]] = {}
    for record in records:
        try:
            piece = msgspec.msgpack.decode(record.value, type=_Piece)
        except msgspec.DecodeError:
            continue
        pieces = [*begun.pop(record.key, ()), piece.data]
        if piece.format != FORMAT or len(pieces) != piece.number + 1:
            continue
        if len(pieces) < piece.count:
            begun[record.key] = pieces
        else:
            name, instance, serial, entries = unpack(b"".join(pieces))
            yield Updates(name, as_key(instance), serial, entries)
