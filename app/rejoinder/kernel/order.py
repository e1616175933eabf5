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

from collections.abc import Callable
from enum import IntEnum
from typing import Any, Protocol, TypeAlias

from rejoinder import native
from rejoinder.kernel.packing import HASHES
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


# The native parts of an order key, and of an event that a step makes. `native.pyi` describes them.
consequence = native.consequence
ordinal = native.ordinal
sortable = native.sortable
root_of = native.root_of
timer_offset = native.timer_offset
derived_id = HASHES.derived_id
