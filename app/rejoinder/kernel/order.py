"""The one order of all steps.

An item is what a step handles: `(time, lane, offset, path, channel, event)`. Its first four fields are its order key,
and compare as they stand:

    time     the event time of the step
    lane     a source partition, or a `Phase`, which comes before or after all inputs of that time
    offset   an input's offset; in a phase, bytes that break ties (for timers: start time, root input, rule, …).
             All offsets of one lane have one type, or they could not be compared
    path     empty for the root; for a consequence, its depth and then one element for each step that led to it

Comparing depth before elements gives first in, first out.
"""

import struct
from collections.abc import Callable
from decimal import Decimal
from enum import IntEnum
from hashlib import blake2b
from typing import Any, Protocol, TypeAlias

from rejoinder.kernel.packing import pack
from rejoinder.model.types import Event

Item: TypeAlias = tuple[Any, ...]
Handler: TypeAlias = Callable[[Item, Event], Any]
Provenance: TypeAlias = tuple[Any, ...]  # the session's key, then ids of causes: each text, null, or a tuple of such


class Publish(Protocol):
    def __call__(
        self,
        time: int,
        lane: int,
        offset: int | bytes,
        path: bytes,
        event: Event,
        rule: str | None,
        provenance: Provenance = ...,
        /,
    ) -> None:
        """Hands an event, at an order key, to the sinks and operators that take it."""


MAKER = 7  # an item that stays in a circle has two more fields: its key, and the rule that made its event
DAWN = -(2**62)  # before every time
NEVER = 2**62  # after every time

_BIAS = 2**63
_ROOT = struct.Struct(">QIQ")
_DEPTH_ONE = (1).to_bytes(4)

MOST_CAUSES = 100  # that a response names


class Phase(IntEnum):
    """The lanes that are not source partitions. Those lie between the second and the third."""

    KEEP_ALIVES = -2  # what only keeps a session alive
    SNAPSHOTS = -1  # what a new reader of an object is told, at a deploy's instant
    TIMERS = 2**31
    TICKS = 2**31 + 1
    WINDOW_ENDS = 2**31 + 2
    OBJECT_EXPIRY = 2**31 + 3
    SESSION_EXPIRY = 2**31 + 4


def lane_of(source: int, partition: int) -> int:
    """`source` is the source's place among the sorted names of sources."""
    return source << 20 | partition


def sort_items(items: list[Item]) -> None:
    """Order keys can be equal, as when a topic is read again from its beginning. Events do not always compare."""
    try:
        items.sort()
    except TypeError:
        items.sort(key=lambda item: (item[:5], pack(item[5:])))


def consequence(path: bytes, element: bytes) -> bytes:
    """The path of what a step causes. No element may be the start of another."""
    if not path:
        return _DEPTH_ONE + element
    return (int.from_bytes(path[:4]) + 1).to_bytes(4) + path[4:] + element


def sortable(key: Any) -> bytes:
    """Bytes that compare as keys of one type do, and of which none is the start of another."""
    if isinstance(key, str):
        return b"s" + key.encode().replace(b"\0", b"\0\xff") + b"\0\0"
    if isinstance(key, int):
        size = key.bit_length() // 8 + 1
        if size > 65535:
            head = b"k" + size.to_bytes(8) if key >= 0 else b"h" + (2**63 - size).to_bytes(8)
            return head + key.to_bytes(size, signed=True)
        return (b"j" + size.to_bytes(2) if key >= 0 else b"i" + (65535 - size).to_bytes(2)) + key.to_bytes(
            size, signed=True
        )
    if key is None:
        return b"\1"
    if isinstance(key, tuple | list):
        return b"t" + b"".join(map(sortable, key)) + b"\0"
    if isinstance(key, bytes):
        return b"b" + key.replace(b"\0", b"\0\xff") + b"\0\0"
    bits = int.from_bytes(struct.pack(">d", float(key)))
    ordered = b"f" + (bits ^ (2**64 - 1 if bits >= _BIAS else _BIAS)).to_bytes(8)
    return ordered + sortable(str(key)) if isinstance(key, Decimal) else ordered


def ordinal(number: int) -> bytes:
    """A count that is nearly always small, as sortable bytes."""
    return bytes((number,)) if number < 255 else b"\xff" + number.to_bytes(4)


def root_of(time: int, lane: int, offset: int | bytes) -> bytes:
    """The input at the root of a step, as sortable bytes. A timer's firing has the root of its start."""
    if isinstance(offset, int):
        return _ROOT.pack(time + _BIAS, lane, offset)
    return offset[8 : 8 + _ROOT.size] if lane == Phase.TIMERS else _ROOT.pack(time + _BIAS, lane, 0)


def timer_offset(started: int, root: bytes, rest: bytes) -> bytes:
    """The `offset` of a timer's item."""
    return (started + _BIAS).to_bytes(8) + root + rest


def derived_id(*cause: Any) -> str:
    """An id made from what caused an event, and so the same in every run."""
    return blake2b(pack(cause), digest_size=16).hexdigest()
