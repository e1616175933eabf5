"""The records that tasks send each other through inboxes.

A record is one MessagePack array: `Batch`. Items stay packed until a stage needs them, which keeps waiting batches
small. A run of items too large for one record is cut into several, marked `continued`.

A receiver for which a checkpoint has no items gets no batch. It reads the checkpoint's one `Watermarks` instead.
"""

from typing import Any, TypeAlias

import msgspec

from rejoinder.format_1 import state as format_1
from rejoinder.kernel.packing import pack, pack_with_marks, read_extension
from rejoinder.native import Outboxes

FORMAT = 2
MOST_ITEMS = 1024  # in a record; a stage holds the whole record in memory from its first item to its last
MOST_BYTES = 512 * 1024
Piece: TypeAlias = tuple[int, int, bytes, bool]  # the fields of a Batch from `earliest` to `continued`


class Incompatible(Exception):
    """Stored data belongs to another format, or to an application of another shape."""


class Batch(msgspec.Struct, array_like=True, gc=False):
    format: int
    shape: int  # of the sender's program: channels and events mean nothing under another
    role: str
    partition: int
    stage: int  # which stage the items are for
    earliest: int  # the least and the greatest time among them
    latest: int
    items: bytes
    continued: bool
    watermarks: dict[int, int]  # by the sender's stage; only in the last record of a checkpoint
    version: int = 0  # of the sender's program
    number: int = 0  # among all from this sender to this receiver, from 1 on
    stops: bool = False  # its sender has stopped for a rescale


class Watermarks(msgspec.Struct, array_like=True, gc=False):
    """For all receivers at once. It replaces the sender's last one."""

    format: int
    role: str
    partition: int
    version: int
    by_stage: dict[int, int]
    sent: dict[str, list[int]]  # by service and partition: the number of the last batch, which must be read first


_decode_batch = msgspec.msgpack.Decoder(Batch).decode
unpack_items = msgspec.msgpack.Decoder(list[tuple[Any, ...]], ext_hook=read_extension).decode


def read_batch(record: bytes) -> Batch:
    try:
        batch = _decode_batch(record)
    except msgspec.DecodeError as error:
        raise Incompatible(f"an inbox holds a record that is not a batch of format {FORMAT}: {error}") from None
    if batch.format not in (FORMAT, format_1.FORMAT):
        raise Incompatible(f"an inbox holds a batch of format {batch.format}; this version reads {FORMAT}")
    return batch


def read_watermarks(record: bytes) -> Watermarks:
    try:
        found = msgspec.msgpack.decode(record, type=Watermarks)
    except msgspec.DecodeError as error:
        raise Incompatible(f"the topic of watermarks holds a record not of format {FORMAT}: {error}") from None
    if found.format != FORMAT:
        raise Incompatible(f"a task's watermarks have format {found.format}; this version reads {FORMAT}")
    return found


def join_pieces(pieces: list[bytes], format: int) -> bytes:
    """The items of a run of records, as this format packs them."""
    packed = b"".join(pieces)
    return packed if format == FORMAT else pack(format_1.with_keep_alives_apart(unpack_items(packed)))


def batches_of(
    shape: int, role: str, partition: int, stages: dict[int, list[Piece]], watermarks: dict[int, int], version: int
) -> list[Batch]:
    """Those for one receiver: at least one, and only the last moves the watermarks."""
    batches = [
        Batch(FORMAT, shape, role, partition, stage, *piece, {}, version)
        for stage, pieces in stages.items()
        for piece in pieces
    ] or [Batch(FORMAT, shape, role, partition, 0, 0, 0, b"", False, {}, version)]
    batches[-1].watermarks = watermarks
    return batches


def new_outboxes(partitions: int) -> Outboxes:
    return Outboxes(partitions, pack_with_marks)


def take_pieces(outboxes: Outboxes, partition: int) -> list[Piece]:
    return [
        (earliest, latest, packed[at : at + MOST_BYTES], at + MOST_BYTES < len(packed))
        for earliest, latest, packed in outboxes.take(partition, MOST_ITEMS)
        for at in range(0, len(packed), MOST_BYTES)
    ]
