"""Tells a stall from an absence: time waits for a source, or one of its event types, that was busy and fell silent.

It cannot wait until a silence is plainly a stall, since time would then have passed the events that are held up. So
time never passes the moment at which a busy type's next event is due, which costs nothing while events keep coming.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from math import exp
from operator import floordiv, itemgetter
from typing import Any, NamedTuple

from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.model.times import MINUTE, SECOND
from rejoinder.model.types import TYPE, Event

WHOLE = ""  # stands for all of a source's types together
SLOT = SECOND // 4
BUSY_FOR = MINUTE
BUSY_RATE = 1.5  # events a second of a source; half of it does for one of its types. A heartbeat is slower
LONGEST_GAP = 5 * SECOND  # of a stream that counts as steady
PLAINLY = 2 * SECOND  # beyond the usual gap, a silence is a stall
CATCHING_UP = 3 * SECOND  # after a stall's first events, while those for other partitions are on their way
AFTER_OUTAGE = 30 * SECOND  # that producers get to try again
_UNWATCHED = 5 * SECOND  # a longer time without a look may have been an outage
_MEMORY = 20 * SECOND  # of the rate
_SLOTS = (BUSY_FOR + LONGEST_GAP) // SLOT
_type_of = itemgetter(TYPE)


class Pulse(NamedTuple):
    """When the recent events of one type happened. The pulses of several tasks add up to that of the source."""

    slot: int  # of the newest event
    beats: int  # bit n says that there was an event n slots before that
    weight: float  # the number of events, in which older ones count for less
    arrived: int  # when the last came, by the wall clock

    def plus(self, other: "Pulse") -> "Pulse":
        new, old = (self, other) if self.slot >= other.slot else (other, self)
        shift = min(new.slot - old.slot, _SLOTS)
        beats = (new.beats | old.beats << shift) & (1 << _SLOTS) - 1
        weight = new.weight + old.weight * exp((old.slot - new.slot) * SLOT / _MEMORY)
        return Pulse(new.slot, beats, weight, max(new.arrived, old.arrived))

    @property
    def rate(self) -> float:
        """Events a second, at the time of the newest."""
        return self.weight * SECOND / _MEMORY

    def usual_gap(self, whole: "Pulse") -> int | None:
        """None unless it has been steadily busy. `whole` is the pulse of its source."""
        missed = self.rate * (1 - exp((self.slot - whole.slot) * SLOT / _MEMORY))  # by the source, in its silence
        if self.rate < BUSY_RATE / 2 or whole.rate + missed < BUSY_RATE:
            return None
        return _usual_gap(self.beats, is_dense=self.rate >= 2 * BUSY_RATE)


@lru_cache(maxsize=1024)
def _usual_gap(beats: int, is_dense: bool) -> int | None:
    """Time waits out every longer gap. In a dense stream that costs little, so a tenth of its gaps may be longer."""
    if beats.bit_length() * SLOT < BUSY_FOR:
        return None
    empty = sorted(map(len, f"{beats:b}".split("1")[1:-1]))
    if not empty or empty[-1] * SLOT > LONGEST_GAP:
        return None
    return (empty[len(empty) * 9 // 10 if is_dense else -1] + 2) * SLOT


def added_up(pulses: Sequence[Mapping[str, Pulse]]) -> dict[str, Pulse]:
    total: dict[str, Pulse] = {}
    for name, pulse in (entry for each in pulses for entry in each.items()):
        total[name] = total[name].plus(pulse) if name in total else pulse
    return total


class Stall(NamedTuple):
    type: str
    last: int  # the time of its last event, to a slot
    due: int  # time waits here


class Stalls:
    """Those of one source. `patience` is the longest that time waits; `now` is the wall clock in every method."""

    def __init__(self, patience: int, saved: Mapping[str, Any]) -> None:
        self._patience = patience
        self._own = {name: Pulse(*pulse) for name, pulse in saved.get("own", {}).items()}
        self._others = {name: Pulse(*pulse) for name, pulse in saved.get("others", {}).items()}
        self.stall = Stall(*saved["stall"]) if saved.get("stall") else None
        self._stalled_at: int = saved.get("stalled_at", DAWN)  # when it was last seen to be silent
        self._watched_at: int = saved.get("watched_at", NEVER)
        self._away_since, self._back_at = saved.get("away", (DAWN, DAWN))

    def watch(self, now: int) -> None:
        """Says that the source can be read now. Time in which it could not does not use up the patience."""
        if now - self._watched_at > _UNWATCHED:
            if self._watched_at > self._back_at + AFTER_OUTAGE:
                self._away_since = self._watched_at
            self._back_at, self._stalled_at = now, now
        self._watched_at = now if self._watched_at == NEVER else max(now, self._watched_at)

    def _given_up_before(self, now: int) -> int:
        return int(self._away_since if now < self._back_at + AFTER_OUTAGE else now) - self._patience

    def note(self, events: Sequence[Event], times: Sequence[int], newest: int, now: int, earliest_arrival: int) -> None:
        """An event arrived at `earliest_arrival`, or at its own time if that is later."""
        horizon = self._given_up_before(now) - _SLOTS * SLOT
        if not self._patience or newest < horizon:
            return
        slots = map(floordiv, times, repeat(SLOT))
        for (kind, slot), count in Counter(zip(map(_type_of, events), slots, strict=True)).items():
            if horizon <= slot * SLOT <= now + SECOND:
                pulse = Pulse(slot, 1, count, max(earliest_arrival, slot * SLOT))
                for name in (WHOLE, kind):
                    self._own[name] = self._own[name].plus(pulse) if name in self._own else pulse

    def recent(self, time: int) -> dict[str, Pulse]:
        """Its own pulses that may still matter at this event time."""
        return {
            name: pulse for name, pulse in self._own.items() if (pulse.slot + _SLOTS) * SLOT > time - self._patience
        }

    def hear(self, others: Mapping[str, Pulse]) -> None:
        """Takes the sum of the other tasks' pulses. After a restart, reports may come that are older than it knows."""
        for name, pulse in others.items():
            if name not in self._others or pulse.slot >= self._others[name].slot:
                self._others[name] = pulse

    def limit(self, time: int, now: int, lateness: int) -> int:
        """`time`, or the earlier one at which a busy type's next event is due."""
        if not self._patience:
            return time
        given_up, silent, pulses = self._given_up_before(now), [], added_up([self._own, self._others])
        for name, pulse in pulses.items():
            if given_up < (last := pulse.slot * SLOT) < now - lateness and (
                gap := pulse.usual_gap(pulses.get(WHOLE, pulse))
            ):
                due = last + max(0, gap - lateness)
                time = min(time, due)
                if now - pulse.arrived > gap + PLAINLY:
                    silent.append(Stall(name, last, due))
        self._follow(silent, now, given_up)
        return min(time, self.stall.due) if self.stall else time

    def _follow(self, silent: list[Stall], now: int, given_up: int) -> None:
        if self.stall and any(stall[:2] == self.stall[:2] for stall in silent):
            self._stalled_at = now
        elif not self.stall or self.stall.last <= given_up or now > self._stalled_at + CATCHING_UP:
            # If all types are silent, the source is named, and time waits for the earliest of them.
            first = min(silent, key=lambda stall: (stall.type != WHOLE, stall.due), default=None)
            self.stall = first and first._replace(due=min(stall.due for stall in silent))
            self._stalled_at = now

    def saved(self) -> dict[str, Any]:
        return {
            "own": self._own,
            "others": self._others,
            "stall": self.stall,
            "stalled_at": self._stalled_at,
            "watched_at": self._watched_at,
            "away": (self._away_since, self._back_at),
        }
