"""Describes all that take an event, for the native `Publisher` that hands it to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.order import Handler, Item, Provenance
from rejoinder.model.types import Event
from rejoinder.native import Hashes, KeepAlives, Outboxes

Reading: TypeAlias = int | Callable[[Event], Any]  # a position in the event, or a function of it
Respond: TypeAlias = Callable[[Item, Event, str | None, Provenance | None], None]  # also takes the rule
Push: TypeAlias = Callable[[Item, Event, str | None], None]  # likewise


class PlainTest(NamedTuple):
    """A comparison or `in` of the value at a position with a constant, or `and` or `or` of a list of tests."""

    op: str
    operand: Any
    position: int = 0


Test: TypeAlias = PlainTest | Callable[[Event], Any]


class Group(NamedTuple):
    """Operators that get an event on the same partitions."""

    gate: Test | None
    key: Reading
    partitions: int | Callable[[Event], Iterable[int]] | None  # None stands for that of the key
    keep_alives: Sequence[KeepAlives]  # each gets the key of an event that does not pass the gate


class Shuffle(NamedTuple):
    """With more than one group, an item ends in a mask that has a bit for each group that it is for."""

    outboxes: Outboxes
    hashes: Hashes
    channel: int
    carried: Sequence[bool] | None  # by position; what is not carried arrives as null. None is all
    groups: Sequence[Group]


class Takers(NamedTuple):
    respond: Respond | None  # for sinks
    as_late: Callable[[Event, int], Event] | None  # marks an input that is handled after its own time
    gate: Test | None  # for `inline`
    inline: Sequence[Handler]  # rules without state, which run at once
    fail: Callable[[object, Item, Any, Exception], None]  # gets one of those that raised
    circles: Sequence[Push]
    shuffles: Sequence[Shuffle]
