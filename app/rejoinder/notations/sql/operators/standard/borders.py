"""Where the windows of TUMBLE, HOP and CUMULATE begin and end. Each is a run of slices, and holds its start only."""

from dataclasses import dataclass
from functools import cached_property
from math import gcd

from rejoinder.model import times
from rejoinder.model.wall_clocks import first_showing, shift_at

Span = tuple[int, int]
LAST_INSTANT = times.MILLISECOND  # how long before a window's end its `window_time` lies, as in Flink


@dataclass(frozen=True)
class Borders:
    size: int
    step: int  # between the ends of windows
    cumulates: bool
    offset: int
    zone: str

    @cached_property
    def slice(self) -> int:
        return gcd(self.size, self.step)

    @property
    def longest(self) -> int:
        """Clocks have been put back by as much as a day."""
        return self.size + times.DAY if self._by_the_wall_clock else self.size

    @cached_property
    def _by_the_wall_clock(self) -> bool:
        """Windows of an hour or less keep their length when the clocks change."""
        return self.zone != "UTC" and not (self.size <= times.HOUR and times.HOUR % self.step == 0)

    def slice_at(self, time: int) -> Span:
        local, shift = self._local_slice(time)
        return self._instant(local, shift), self._instant(local + self.slice, shift)

    def columns_of_windows(self, time: int) -> list[tuple[int, int, int]]:
        return [(start, end, end - LAST_INSTANT) for start, end in self.windows_at(time)]

    def windows_at(self, time: int) -> list[Span]:
        """Those that hold a time, by their ends."""
        local, shift = self._local_slice(time)
        if self.cumulates:
            start = local - (local - self.offset) % self.size
            spans = [(start, end) for end in range(local + self.step, start + self.size + 1, self.step)]
        else:
            latest = local - (local - self.offset) % self.step
            spans = [(start, start + self.size) for start in range(latest, local - self.size, -self.step)][::-1]
        return list(dict.fromkeys((self._instant(start, shift), self._instant(end, shift)) for start, end in spans))

    def _local_slice(self, time: int) -> tuple[int, int]:
        """The start of a time's slice on the wall clock, and how far that clock is ahead of UTC."""
        shift = 0 if self.zone == "UTC" else shift_at(time, self.zone)
        local = time + shift - (time + shift - self.offset) % self.slice
        while self._by_the_wall_clock and self._instant(local + self.slice, shift) <= time:  # the hour that repeats
            local += self.slice
        return local, shift

    def _instant(self, local: int, shift: int) -> int:
        return first_showing(local, self.zone) if self._by_the_wall_clock else local - shift
