"""Reads records for several versions at once, since only a record's time says which of them it falls to."""

from collections.abc import Mapping, Sequence

from rejoinder.formats.messages import Message
from rejoinder.formats.records import RecordDecoder
from rejoinder.kernel.sense.source_partition import Load
from rejoinder.kernel.sense.task import Reading


def decode_for_each(
    decoders: Mapping[int, RecordDecoder], partition: int, messages: Sequence[Message], load: Load | None = None
) -> tuple[list[int], dict[int, Sequence[Reading]]]:
    """The records' offsets, and by version what it makes of each. Raises Unavailable."""
    offsets = [message.offset() or 0 for message in messages]
    readings: dict[int, Sequence[Reading]] = {}
    for version, decoder in decoders.items():
        decoded = decoder.decode(partition, messages, load)
        found: dict[int | None, Reading] = {message.offset(): reason for message, reason in decoded.rejected}
        found.update(zip(decoded.offsets, decoded.events, strict=True))
        readings[version] = [found.get(offset) for offset in offsets]
    return offsets, readings
