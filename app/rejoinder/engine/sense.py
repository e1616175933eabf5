"""A task of sense: gives each input its place in time, and runs or routes what reads it."""

from collections import deque
from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import Any
from zlib import crc32

from rejoinder.engine import counts
from rejoinder.engine.order import DAWN, NEVER, lane_of
from rejoinder.engine.program import SENSE, Program
from rejoinder.engine.store import Rows
from rejoinder.engine.task import Task
from rejoinder.model.channels import Source
from rejoinder.model.times import SECOND, format_duration, format_time
from rejoinder.model.types import Event

EARLY = SECOND  # an event further ahead of the wall clock waits here for it
BUDGET = 16 * 2**20  # source bytes that one task may send ahead of the application's time


def task_of(source: str, partition: int, partitions: int) -> int:
    """Which task reads a source partition. Stored positions depend on this, so it can never change."""
    return (crc32(source.encode()) + partition) % partitions


class SourcePartition:
    def __init__(self, source: Source, lane: int, position: int, time: int, greatest: int = DAWN) -> None:
        self.source, self.lane = source, lane
        self.position = position  # the next offset to read
        self.time = time  # it never falls; an older event is late
        self.greatest = greatest
        self.quiet_since: int | None = None
        self.awaited: tuple[int, int] | None = None  # an end offset not reached yet, and when it was asked for
        self.ahead: deque[tuple[int, int]] = deque()  # (its time after a feed, that feed's bytes)
        self.bytes_ahead = 0


class SenseTask(Task):
    """Its watermark is the least time of its source partitions.

    The caller adds every partition that it knows before the first `tick`, and tells the wall clock in microseconds.
    """

    def __init__(
        self, program: Program, partition: int, partitions: int, rows: dict[bytes, bytes], follows_clock: bool = True
    ) -> None:
        super().__init__(program, SENSE, partition, partitions, rows)
        self._follows_clock = follows_clock  # on files, the wall clock only bounds `max_ahead`
        self.sources: dict[tuple[str, int], SourcePartition] = {}
        self._watermark: int = self.saved.get("watermark", DAWN)
        self._first: int = self.saved.get("first", NEVER)
        self._follow_from = DAWN
        for name, number, position, time, greatest in self.saved.get("sources", ()):
            if name in program.sources:
                self.sources[name, number] = SourcePartition(*self._lane(name, number), position, time, greatest)
        self._early = Rows(self.store, "early")  # (time, source, partition, offset): event
        self._early_order = list(self._early.values)
        heapify(self._early_order)
        bound = program.bind(self)
        self._entrances, self._announce_first = bound.entrances, bound.first_event

    def _lane(self, source: str, partition: int) -> tuple[Source, int]:
        return self.program.sources[source], lane_of(sorted(self.program.sources).index(source), partition)

    def add_partition(self, source: str, partition: int, position: int) -> None:
        """Starts to track a source partition, whose time begins at the watermark."""
        self.sources[source, partition] = SourcePartition(*self._lane(source, partition), position, self._watermark)

    def feed(
        self,
        source: str,
        partition: int,
        offsets: Sequence[int],
        events: Sequence[Event],
        position: int,
        wall: int,
        size: int = 0,
    ) -> list[tuple[int, str]]:
        """Takes the next events of a partition; `position` is the offset to read next and `size` the bytes read.

        Returns the offset and the reason of each event that must become a dead letter.
        """
        part = self.sources[source, partition]
        part.position = position
        if not events:
            return []
        part.quiet_since = part.awaited = None
        self.counts[counts.EVENTS] += len(events)
        entrance_of, lane, lateness = self._entrances[source].get, part.lane, part.source.lateness
        refused: list[tuple[int, str]] = []
        # `edge` is the partition's time plus lateness. Only what is late or ahead of the clock needs a look.
        edge, first = part.time + lateness, self._first if self._announce_first else DAWN
        usual_until = wall if part.source.table is None else DAWN
        for offset, event in zip(offsets, events, strict=True):
            time = event[1]
            if edge <= time <= usual_until:
                edge = time
            elif not edge - lateness <= time <= usual_until:
                part.time = edge - lateness
                time = self._place(source, partition, offset, event, wall, refused)
                edge = part.time + lateness
                if time is None:
                    continue
            if time < first:
                first = self._note_first(time, lane, offset)
            if entrance := entrance_of(event[0]):
                entrance(time, lane, offset, event)
        part.time = edge - lateness
        if size:
            part.ahead.append((part.time, size))
            part.bytes_ahead += size
        return refused

    def _place(
        self, name: str, partition: int, offset: int, event: Event, wall: int, refused: list[tuple[int, str]]
    ) -> int | None:
        """The time at which to handle an unusual event, or None if not now."""
        part, time = self.sources[name, partition], int(event[1])
        source = part.source
        if time - wall > source.max_ahead:
            limit = format_duration(source.max_ahead)
            refused.append((offset, f"its time {format_time(time)} is more than {limit} (`max_ahead`) in the future"))
            return None
        if source.table:
            time = max(time, part.greatest, part.time)
        elif time < part.time:
            self.counts[counts.LATE] += 1
            if source.late == "process":
                return part.time
            refused.append(
                (offset, f"it is late: {format_time(time)} is before the partition's {format_time(part.time)}")
            )
            return None
        wall = wall if self._follows_clock else NEVER
        part.greatest = max(part.greatest, time)
        part.time = max(part.time, min(time, wall) - source.lateness)
        if time - wall > EARLY:
            self._early.put((time, name, partition, offset), event)
            heappush(self._early_order, (time, name, partition, offset))
            return None
        return time

    def _note_first(self, time: int, lane: int, offset: int) -> int:
        if self._announce_first and time < self._first:
            self._first = time
            self._announce_first(time, lane, offset, ("", time, ""))
        return time

    def saw_end(self, source: str, partition: int, end: int, asked_at: int) -> None:
        """Takes an end offset. One that is reached later counts too: records that are skipped may never stop coming."""
        part = self.sources[source, partition]
        for offset, asked in filter(None, (part.awaited, (end, asked_at))):
            if part.position >= offset:
                part.awaited = None
                self.reached_end(source, partition, asked)
            elif not part.awaited:
                part.awaited = offset, asked

    def reached_end(self, source: str, partition: int, asked_at: int) -> None:
        """The position is an end offset, open transactions counted, fetched after the wall time `asked_at`."""
        part = self.sources[source, partition]
        if part.quiet_since is None:
            part.quiet_since = asked_at
        if asked_at - part.quiet_since >= part.source.idle and asked_at >= self._follow_from:
            part.time = max(part.time, asked_at - part.source.lateness)

    def hold(self, until: int) -> None:
        """No partition follows the wall clock before then: after an outage, producers are still retrying."""
        self._follow_from = max(self._follow_from, until)

    def finish(self, source: str, partition: int) -> None:
        """Says that a partition has no more events, ever: the end of a file."""
        self.sources[source, partition].time = NEVER

    def tick(self, wall: int) -> None:
        """Releases events that were early, and moves the watermark. Call it before each checkpoint."""
        while self._early_order and self._early_order[0][0] - wall <= EARLY:
            time, name, partition, offset = key = heappop(self._early_order)
            event = self._early.pop(key)
            if part := self.sources.get((name, partition)):
                self._note_first(time, part.lane, offset)
                if entrance := self._entrances[name].get(event[0]):
                    entrance(time, part.lane, offset, event)
        for part in self.sources.values():
            part.time = max(part.time, min(part.greatest, wall) - part.source.lateness)
        # With no partition it follows the clock, so that one which appears later can still begin in the present.
        alone = wall - max(source.lateness for source in self.program.sources.values())
        least = min((part.time for part in self.sources.values()), default=alone)
        self._watermark = max(self._watermark, min(least, self._early_order[0][0] if self._early_order else NEVER))

    def too_far_ahead(self, least: int, budget: int = BUDGET) -> set[tuple[str, int]]:
        """The partitions to pause, given the least watermark of all the application's tasks."""
        paused = set()
        for name, part in self.sources.items():
            while part.ahead and part.ahead[0][0] <= least:
                part.bytes_ahead -= part.ahead.popleft()[1]
            if part.bytes_ahead * len(self.sources) > budget:
                paused.add(name)
        return paused

    def watermarks(self) -> dict[int, int]:
        return {0: self._watermark}

    def progress(self) -> dict[str, Any]:
        sources = [(*name, part.position, part.time, part.greatest) for name, part in self.sources.items()]
        begun = sorted(self.program.sources)  # `start` no longer applies to these
        return {"watermark": self._watermark, "first": self._first, "sources": sources, "begun": begun}
