"""How a rule's state lies in a session, and what generated code needs to work on it.

A rule's state is a list of slots, all None at first.

    a port      its last activation: (time, stamp, a group of fields for each node that it carries)
    a timer     (due, start time, lane and offset of the start, id of its cause, stamp, the groups that it carries);
                while it is paused, `due` is the time that it has left
    a watch     the packed key of the instance that an object condition waits on

A stamp orders activations: it is the step's serial, shifted left by `STAMP_BITS`, plus a count within the step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.order import NEVER, Item
from rejoinder.kernel.table import Row
from rejoinder.model.calendars.beats import Beat
from rejoinder.model.types import Event

STAMP_BITS = 24
DUE, STARTED, START_LANE, START_OFFSET, CAUSE, STAMP, FIRST_GROUP = range(7)  # of a timer
Slots: TypeAlias = list[Any]
Step: TypeAlias = Callable[[Item, Event, Row], None]  # handles an event, update, timer or tick in one session
Merge: TypeAlias = Callable[[Any, Any], Any]  # of two slots that are not None; the older session's comes first


class TimerNode(NamedTuple):
    """The native `SessionTimers` reads its first two fields."""

    slot: int
    rank: bytes  # of its rule and its name, for the order of firings
    name: str
    fire: Step


@dataclass(frozen=True)
class SchedulerNode:
    beat: Beat
    name: str
    tick: Step


@dataclass(frozen=True)
class RuleCode:
    name: str
    rank: bytes  # its place among the sorted names of all rules
    events: dict[str, Step]  # by event type
    updates: dict[str, Step]  # by business object
    merges: tuple[Merge, ...]  # by slot
    timers: tuple[TimerNode, ...] = ()
    schedulers: tuple[SchedulerNode, ...] = ()
    watches: tuple[tuple[int, str], ...] = ()  # slot and business object
    holding: Callable[[Slots, int], int] | None = None  # a bit for each precondition that holds at that time
    mend: Callable[[Slots], None] | None = None  # after a merge, makes slots that belong together agree

    def timer_at(self, slot: int) -> TimerNode:
        return next(node for node in self.timers if node.slot == slot)


def next_tick(beat: Beat, after: int) -> int:
    tick = beat.after(after)
    return NEVER if tick is None else tick


def later(older: Any, newer: Any) -> Any:
    return newer if newer[1] > older[1] else older


def earlier_deadline(older: Any, newer: Any) -> Any:
    return newer if newer[DUE] < older[DUE] else older


def started_later(older: Any, newer: Any) -> Any:
    return newer if newer[STAMP] > older[STAMP] else older


def keep_older(older: Any, newer: Any) -> Any:
    return older


def last_activated(*activations: Sequence[Any] | None) -> int:
    """The index of the latest activation."""
    found, serial = 0, -1
    for index, activation in enumerate(activations):
        if activation is not None and activation[1] >= serial:
            found, serial = index, activation[1]
    return found


def last_bound(*candidates: tuple[Sequence[Any] | None, int]) -> Any:
    """A node's group from the latest activation that binds it; each comes with the group's place in it."""
    found, serial = None, -1
    for activation, at in candidates:
        if activation is not None and activation[at] is not None and activation[1] >= serial:
            found, serial = activation[at], activation[1]
    return found


def last_serial(*activations: Sequence[Any] | None) -> int:
    """The serial of the step of the latest activation."""
    stamp: int = max((activation[1] for activation in activations if activation is not None), default=0)
    return stamp >> STAMP_BITS
