"""Keeps a lone record with a wrong time from moving a partition's time, or from starting the schedulers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.program import Entrance
from rejoinder.kernel.sense.lateness import HALF_LIFE, HARMLESS
from rejoinder.model.times import DAY, HOUR

AGES = 3652 * DAY  # no stream has a gap this long
PLAUSIBLE = 978_307_200_000_000  # the year 2001; clocks that were never set show 1970, 1980 or 2000
_MOST_WITNESSES = 4


class Lag(NamedTuple):
    time: int  # of an event
    behind: int  # the newest time before it


class Newest:
    """A partition's newest time. A leap, which is a time far beyond it, counts once the next records leap too."""

    def __init__(self, time: int = DAWN, leaps: Sequence[int] = ()) -> None:
        self.time, self.leaps = time, list(leaps)

    def take(self, times: Sequence[int], in_order: bool, followed: int, far: int, limit: int) -> list[Lag]:
        """Takes times as they came, and returns their worst lags up to `limit`. The partition has `followed` the
        wall clock that far, so a time near it is no leap."""
        if in_order and len(times) > _MOST_WITNESSES and times[0] >= self.time:
            self.time, self.leaps = times[-_MOST_WITNESSES], []
            times = times[1 - _MOST_WITNESSES :]
        lags: list[Lag] = []
        worst, worst_until = HARMLESS, NEVER
        for time in times:
            if time > self.time + far and time > followed + far:
                lags += self._leap(time, followed, far)
                continue
            if self.leaps:
                lags.append(Lag(time, self.leaps[0]))
                self.leaps = []
            if time >= self.time:
                self.time = time
            elif HARMLESS < (lag := self.time - time) <= limit and (lag > worst or self.time > worst_until):
                lags.append(Lag(time, self.time))
                worst, worst_until = lag, self.time + HALF_LIFE
        return [lag for lag in lags if HARMLESS < lag.behind - lag.time <= limit]

    def _leap(self, time: int, followed: int, far: int) -> list[Lag]:
        self.leaps.append(time)
        least, known = min(self.leaps), max(self.time, followed)
        is_long = self.time > DAWN and least - known > HOUR
        if len(self.leaps) < (_MOST_WITNESSES if is_long else 2):
            return []
        at = self.leaps.index(least)
        before, after = self.leaps[:at], self.leaps[at + 1 :]
        self.time = max([least, *(leap for leap in before if leap <= least + far)])
        for leap in after:
            if leap <= self.time + far:
                self.time = max(self.time, leap)
        self.leaps = [leap for leap in after if leap > self.time + far]
        return [Lag(least, leap) for leap in before]

    def believe(self, wall: int) -> None:
        """No record has come to gainsay the leaps. One into the future still waits for its time."""
        if self.leaps and self.leaps[-1] <= wall:
            self.time, self.leaps = self.leaps[-1], []


class Input(NamedTuple):
    time: int
    lane: int
    offset: int


class FirstEvent:
    """Tells the schedulers of each input that is earlier than all before it, since they tick from the first on.

    An implausible one is told only when time passes it, and not at all if the next thing to happen is ages later.
    """

    def __init__(self, announce: Entrance | None, told: int = NEVER, doubted: Sequence[Sequence[int]] = ()) -> None:
        self._announce, self.told = announce, told
        self._doubted = {Input(*entry).time // AGES: Input(*entry) for entry in doubted}  # the earliest of each age

    def cares_for(self, time: int) -> bool:
        return self._announce is not None and time < self.told

    def note(self, time: int, lane: int, offset: int) -> None:
        if not self.cares_for(time):
            return
        found = Input(time, lane, offset)
        if time >= PLAUSIBLE:
            self.tell(found)
        else:
            self._doubted[time // AGES] = min(found, self._doubted.get(time // AGES, found))

    def settle(self, watermark: int) -> None:
        """Call it before the watermark is made known."""
        if not self._doubted or min(self._doubted.values()).time >= watermark:
            return
        following = self.told if self.told < NEVER else watermark
        age = following // AGES if following < NEVER else max(self._doubted)
        for doubted in sorted(self._doubted.values(), reverse=True):
            if doubted.time // AGES >= age - 1:
                age = doubted.time // AGES
                self.tell(doubted)
        self._doubted = {}

    def tell(self, first: Input) -> None:
        if self._announce and first.time < self.told:
            self.told = first.time
            self._announce(*first, ("", first.time, ""))

    def doubted(self) -> list[Any]:
        return list(self._doubted.values())
