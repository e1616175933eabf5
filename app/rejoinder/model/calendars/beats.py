"""When schedulers tick."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol

from rejoinder.model import times
from rejoinder.model.calendars.calendar import COVERED, Calendar
from rejoinder.model.wall_clocks import first_showing, next_clock_change, shift_at

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0"}
_NICKNAMES |= {"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *"}
_LONGEST_SILENCE = 30 * 366 * times.DAY  # dates and weekdays repeat within 28 years


class Beat(Protocol):
    """Equal beats tick at the same times."""

    def after(self, time: int) -> int | None:
        """The first tick that is later; None if there is none."""


@dataclass(frozen=True, slots=True)
class Multiples:
    every: int

    def after(self, time: int) -> int:
        return time - time % self.every + self.every


def _next_shown(time: int, zone: str, clock_after: Callable[[int], int | None]) -> int | None:
    """When the wall clock next shows one of some times: twice for one that repeats, and never for a skipped one."""
    while time in COVERED:
        shift = shift_at(time + 1, zone)
        clock = clock_after(time + shift)
        if clock is None:
            break
        change = next_clock_change(time + 1, clock - shift, zone)
        if change is None:
            return clock - shift
        time = change - 1
    return None


@dataclass(frozen=True)
class LocalMultiples:
    """On a zone's clock. An interval that divides an hour also ticks in an hour that repeats."""

    every: int
    zone: str

    def after(self, time: int) -> int | None:
        if time + self.every not in COVERED:
            return None
        if times.HOUR % self.every == 0:
            return _next_shown(time, self.zone, Multiples(self.every).after)
        clock = Multiples(self.every).after(time + shift_at(time, self.zone))
        while first_showing(clock, self.zone) <= time:
            clock += self.every
        return first_showing(clock, self.zone)


@dataclass(frozen=True)
class Cron:
    fields: str
    zone: str

    @classmethod
    def read(cls, text: str, zone: str) -> Cron:
        """Raises ValueError."""
        from cronsim import CronSim, CronSimError

        fields = _NICKNAMES.get(text.strip().lower(), text).replace("?", "*")
        try:
            CronSim(fields, datetime(2000, 1, 1, tzinfo=UTC))
        except CronSimError as error:
            raise ValueError(str(error).lower()) from None
        return cls(fields, zone)

    def after(self, time: int) -> int | None:
        """As in Debian's cron, a fixed time of day comes once, even if the clocks skip or repeat it."""
        if time not in COVERED:
            return None
        minute, hour = self.fields.split()[-5:-3]
        if minute.startswith("*") or hour.startswith("*"):
            return _next_shown(time, self.zone, lambda clock: next(self._clocks_after(clock), None))
        clocks = self._clocks_after(time + shift_at(time, self.zone))
        ticks = (first_showing(clock, self.zone) for clock in clocks)
        return next((tick for tick in ticks if tick > time), None)

    def _clocks_after(self, clock: int) -> Iterator[int]:
        """The library gets no zone, since it loses ticks where clocks change by half an hour."""
        from cronsim import CronSim

        return map(times.from_datetime, CronSim(self.fields, times.to_datetime(clock)))


@dataclass(frozen=True)
class InWorkingTime:
    beat: Beat
    calendar: Calendar

    def after(self, time: int) -> int | None:
        tick = self.beat.after(time)
        while tick is not None and not self.calendar.is_open(tick):
            opening = self.calendar.next_open(tick)
            if opening is None or opening - time > _LONGEST_SILENCE:
                return None
            tick = self.beat.after(opening - 1)
        return tick


@dataclass(frozen=True)
class Openings:
    """Of every so many working days, counted from 1970."""

    days: int
    calendar: Calendar

    def after(self, time: int) -> int | None:
        opened = self.calendar.place_of(time + 1, 0).days if self.days > 1 else 0
        return self.calendar.opening(time + 1, self.days - opened % self.days)


@dataclass(frozen=True)
class Remembered:
    """All sessions ask for the same few ticks."""

    beat: Beat
    _answers: deque[range] = field(default_factory=lambda: deque(maxlen=4), compare=False, repr=False)

    def after(self, time: int) -> int | None:
        silence = next((answer for answer in tuple(self._answers) if time in answer), None)
        if silence is None:
            tick = self.beat.after(time)
            silence = range(time, times.LAST if tick is None else tick)
            self._answers.appendleft(silence)
        return None if silence.stop == times.LAST else silence.stop
