"""One partition of a source, and how its time moves."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.sense.habits import Habits
from rejoinder.kernel.sense.lateness import HARMLESS, KEPT, KEPT_OF_HISTORY
from rejoinder.kernel.sense.look_ahead import LookAhead, ReadRun
from rejoinder.kernel.sense.wrong_clocks import Lag, Newest
from rejoinder.model.channels import Source
from rejoinder.model.times import MINUTE, SECOND
from rejoinder.model.types import TIME, Event

_MOMENT = SECOND  # an end offset that is older says nothing of the present
_LIVE = 10 * SECOND  # records are history unless the partition was read to its end this recently


class End(NamedTuple):
    offset: int
    known_at: int  # by the wall clock


class Load(NamedTuple):
    """The rows that a `table` partition had at the start. Those with no time of their own apply at `time`."""

    end: int
    time: int


class Arrivals(NamedTuple):
    """Events that were read together."""

    events: Sequence[Event]
    times: list[int]  # their own, in the same order
    sorted_times: list[int]

    @staticmethod
    def of(events: Sequence[Event]) -> "Arrivals":
        times = [event[TIME] for event in events]
        return Arrivals(events, times, sorted(times))


class SourcePartition:
    """A file has no wall clock, so there the newest event stands for it: the partition does not `follow_clock`."""

    def __init__(self, source: Source, lane: int, habits: Habits, follows_clock: bool, position: int, time: int):
        self.source, self.lane, self.habits, self._follows_clock = source, lane, habits, follows_clock
        self.position = position  # the next offset to read
        self.time = time  # it never falls; an older event is late
        self.newest, self.look_ahead = Newest(), LookAhead()
        self.first = NEVER  # the time of its earliest event
        self.late = 0  # events, ever
        self.load: Load | None = None
        self.trail: Sequence[Sequence[int]] = ()  # its last times, by which the reader tells a repeated hour's passes
        self.follow_from = DAWN  # it does not follow the wall clock before then
        self.end = 0  # the end offset that came with the last records
        self.ahead: deque[tuple[int, int]] = deque()  # (its time after a feed, that feed's bytes)
        self.bytes_ahead = 0
        self._quiet_since: int | None = None
        self._awaited: End | None = None  # asked for while it was quiet, and not reached yet
        self._chased: End | None = None  # came with records, and not reached yet
        self._at_end = DAWN  # all that is read from now on was written after this wall time
        self._read_at = self._caught_up_at = DAWN

    def runs_of(self, times: Sequence[int]) -> Iterator[slice]:
        """Cuts events that arrive one by one into runs, of which only the first event can be late."""
        start, edge = 0, max([self.newest.time, *self.newest.leaps])
        slack = HARMLESS if self.source.max_lateness else self.source.lateness
        for index, time in enumerate(times):
            if time > edge:
                edge = time
            elif time < edge - slack and index > start:
                yield slice(start, index)
                start = index
        yield slice(start, len(times))

    def take(self, arrivals: Arrivals, size: int, end: int | None, wall: int, sharers: int) -> None:
        """Learns from events that were just handed on, as `size` packed bytes, and moves its time."""
        if end is None and not arrivals.times:  # only its position has changed
            self.end = 0
            return
        if self._follows_clock:
            self.habits.stalls.watch(wall)
        else:
            wall = NEVER
        if arrivals.times:
            self._quiet_since = self._awaited = None
            self._read_at = wall
            self._observe(arrivals, wall)
        if self._is_caught_up(end, wall):
            self._caught_up_at = wall
            self._follow_events(NEVER, wall)
            self.look_ahead.spans.clear()
        elif self.source.table:  # its rows keep their order, so none can be late
            self._follow_events(NEVER, wall)
        elif arrivals.times:
            span = ReadRun.of(arrivals.sorted_times, self.time, size)
            self._follow_events(self.look_ahead.add(span, sharers, self.lateness(wall)), wall)
            if span.oldest == NEVER:  # or a backlog of late events would pile up in the services, in one instant
                self.time += 1

    def _is_caught_up(self, end: int | None, wall: int) -> bool:
        """A busy partition is seldom read to its very end, so it is enough to reach the end of a moment ago."""
        self.end, chased = end or 0, self._chased
        if self.position >= self.end:
            self._chased = None
            return True
        if chased and self.position < chased.offset:
            return False
        self._chased = End(self.end, wall)
        return chased is not None and wall - chased.known_at <= _MOMENT

    def _observe(self, arrivals: Arrivals, wall: int) -> None:
        source, (events, times, ordered) = self.source, arrivals
        before, lags = self.newest.time, []
        self.first = min(self.first, ordered[0])
        if not source.table:
            lateness = self.lateness(wall)
            far = max(lateness, MINUTE if source.max_lateness else 5 * MINUTE)
            lags = self.newest.take(times, times == ordered, self.time + lateness, far, source.max_lateness)
        if source.max_lateness:
            self._learn(lags, ordered, wall)
        arrived = wall if self._follows_clock else before
        self.habits.stalls.note(events, times, ordered[-1], self._now(wall), arrived)

    def _learn(self, lags: list[Lag], ordered: list[int], wall: int) -> None:
        habits = self.habits
        # What a stall or an outage held up, while time waited for it, is no habit.
        excused = self.time if habits.stalls.stall or wall < self.follow_from else NEVER
        kept = (
            KEPT if not self._follows_clock or wall - max(self._at_end, self._caught_up_at) < _LIVE else KEPT_OF_HISTORY
        )
        for time, behind in lags:
            if time < excused and (now := min(behind, wall)) - time > HARMLESS:
                habits.disorder.learn(now - time, now, kept)
        oldest = bisect_left(ordered, self._at_end - self.source.max_lateness)
        if oldest < len(ordered) and ordered[oldest] < min(excused, self._at_end - HARMLESS):
            habits.delay.learn(self._at_end - ordered[oldest], wall, KEPT)

    def _now(self, wall: int) -> int:
        return wall if self._follows_clock else self.newest.time

    def present(self, wall: int) -> int:
        """The time that it has come to, be it by its events or by the wall clock."""
        return min(wall, max(self.newest.time, self.time))

    def lateness(self, wall: int) -> int:
        return self.habits.behind_events(self.present(wall))

    def _follow_events(self, limit: int, wall: int) -> None:
        if self.newest.time > DAWN:
            lateness = self.habits.behind_clock(wall) if self.newest.time > wall else self.lateness(wall)
            self._move_to(min(limit, min(self.newest.time, wall) - lateness), wall, lateness)

    def _move_to(self, time: int, wall: int, lateness: int) -> None:
        if time > self.time or self.habits.stalls.stall:
            self.time = max(self.time, self.habits.stalls.limit(time, self._now(wall), lateness))

    def wait_for_clock(self, wall: int) -> None:
        """It is paused until its early events are due, so it cannot look further than its last records."""
        spans = self.look_ahead.spans
        self._follow_events(spans[-1].oldest if spans else NEVER, wall)

    def saw_end(self, end: int, asked_at: int) -> None:
        """Takes an end offset. One that is reached later counts too: records that are skipped may never stop coming."""
        if end < self.end and self.position < self.end:
            return  # its last records came with a later one
        for known in filter(None, (self._awaited, End(end, asked_at))):
            if self.position >= known.offset:
                self._awaited = None
                self.reached_end(known.known_at)
            elif not self._awaited:
                self._awaited = known

    def reached_end(self, asked_at: int) -> None:
        """The position is an end offset, open transactions counted, fetched after the wall time `asked_at`."""
        self.habits.stalls.watch(asked_at)
        self._at_end = max(self._at_end, asked_at)
        if self._quiet_since is None:
            self._quiet_since = asked_at
        if asked_at - self._read_at >= _MOMENT:
            self.newest.believe(asked_at)
        self.look_ahead.spans.clear()
        if asked_at - self._quiet_since >= self.source.idle and asked_at >= self.follow_from:
            lateness = self.habits.behind_clock(asked_at)
            self._move_to(asked_at - lateness, asked_at, lateness)
        self._follow_events(NEVER, asked_at)

    def count_ahead(self, size: int) -> None:
        if size:
            self.ahead.append((self.time, size))
            self.bytes_ahead += size

    def saved(self) -> dict[str, Any]:
        return {
            "leaps": self.newest.leaps,
            "spans": self.look_ahead.spans,
            "first": self.first,
            "late": self.late,
            "load": self.load,
            "trail": list(self.trail),
        }

    def restore(self, newest: int, saved: Mapping[str, Any]) -> None:
        self.newest, self.look_ahead = Newest(newest, saved.get("leaps", ())), LookAhead(saved.get("spans", ()))
        self.first, self.late = saved.get("first", NEVER), saved.get("late", 0)
        self.trail = saved.get("trail", ())
        self.load = Load(*saved["load"]) if saved.get("load") else None

    def take_over(self, before: "SourcePartition") -> None:
        """At a deploy: what is not saved goes on too."""
        self.ahead, self.bytes_ahead, self.follow_from = before.ahead, before.bytes_ahead, before.follow_from
        self.end, self._quiet_since = before.end, before._quiet_since
        self._at_end, self._read_at = before._at_end, before._read_at
