"""What a replay of history has built for one task of a new version, on its way through that task's inbox.

A share comes in pieces, outside any transaction. A worker that dies leaves some behind, and the next one begins again
under another `attempt`. Any attempt that is complete will do.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from rejoinder.kernel.batches import MOST_BYTES
from rejoinder.kernel.packing import pack

_MARK = b"\xc1"  # MessagePack never uses this byte, so no batch begins with it


class SharePiece(msgspec.Struct, array_like=True):
    version: int
    attempt: str
    number: int
    pieces: int
    content: bytes


_decode = msgspec.msgpack.Decoder(SharePiece).decode


def records_of_share(version: int, attempt: str, share: bytes) -> Iterator[bytes]:
    starts = range(0, len(share), MOST_BYTES)
    for number, start in enumerate(starts):
        yield _MARK + pack(SharePiece(version, attempt, number, len(starts), share[start : start + MOST_BYTES]))


def read_piece(record: bytes) -> SharePiece | None:
    """None for a batch."""
    return _decode(record[len(_MARK) :]) if record.startswith(_MARK) else None


def whole_share(version: int, pieces: Iterable[SharePiece]) -> list[bytes]:
    """The contents of the first attempt that is complete, in order. Empty while there is none."""
    attempts: dict[str, dict[int, bytes]] = defaultdict(dict)
    for piece in (piece for piece in pieces if piece.version == version):
        found = attempts[piece.attempt]
        found[piece.number] = piece.content
        if len(found) == piece.pieces:
            return [found[number] for number in range(piece.pieces)]
    return []
