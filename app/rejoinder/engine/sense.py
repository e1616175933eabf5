"""A task of sense: gives each input its place in time, and runs or routes what reads it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from typing import Any, TypeAlias
from zlib import crc32

from rejoinder.engine import counts
from rejoinder.engine.eras import Era
from rejoinder.engine.order import DAWN, NEVER, lane_of
from rejoinder.engine.program import SENSE, Program
from rejoinder.engine.store import Rows, Saved
from rejoinder.engine.task import Checkpoint, Task
from rejoinder.model.channels import Source
from rejoinder.model.times import SECOND, format_duration, format_time
from rejoinder.model.types import ID, Event

EARLY = SECOND  # an event further ahead of the wall clock waits here for it
BUDGET = 16 * 2**20  # source bytes that one task may send ahead of the application's time
Reading: TypeAlias = Event | str | None  # of a record: its event, why it cannot be used, or None if it is skipped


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
    `program` is the newest version that it runs; `program_of` gives the earlier ones that a restore still needs.
    """

    def __init__(
        self,
        program: Program,
        partition: int,
        partitions: int,
        rows: Saved,
        follows_clock: bool = True,
        program_of: Callable[[int], Program] | None = None,
    ) -> None:
        super().__init__(program, SENSE, partition, partitions, rows)
        self._follows_clock = follows_clock  # on files, the wall clock only bounds `max_ahead`
        self.sources: dict[tuple[str, int], SourcePartition] = {}
        self._watermark: int = self.saved.get("watermark", DAWN)
        self._first: int = self.saved.get("first", NEVER)
        self._follow_from = DAWN
        self._latest: int = self.saved.get("latest", DAWN)  # no event that was sent is later
        self.proposal: int | None = self.saved.get("proposal")  # the earliest instant for the next version
        eras = self.saved.get("eras", ())
        assert program_of or not eras
        self.eras = [Era(program_of(number), self, *rest) for number, *rest in eras] if program_of else []
        for name, number, position, time, greatest in self.saved.get("sources", ()):
            if name in self.source_settings:
                self.sources[name, number] = SourcePartition(*self._lane(name, number), position, time, greatest)
        self._early = Rows(self.store, "early")  # (time, source, partition, offset): event
        self._early_order = list(self._early.values)
        heapify(self._early_order)
        bound = program.bind(self)
        self._entrances, self._announce_first = bound.entrances, bound.first_event

    def _lane(self, source: str, partition: int) -> tuple[Source, int]:
        rank = sum(name < source for name in self.program.sources)
        return self.source_settings[source], lane_of(rank, partition)

    @property
    def source_settings(self) -> dict[str, Source]:
        """All sources that it reads now, each as the newest version that has it declares it."""
        return {name: source for era in (*self.eras, self) for name, source in era.program.sources.items()}

    def add_partition(self, source: str, partition: int, position: int) -> None:
        """Starts to track a source partition, whose time begins at the watermark."""
        added = next(era.program.since for era in (*self.eras, self) if source in era.program.sources)
        time = max(self._watermark, added)
        self.sources[source, partition] = SourcePartition(*self._lane(source, partition), position, time)

    def forget(self, source: str) -> None:
        """Drops a source's partitions, whose offsets mean nothing once its topic has been made again."""
        self.sources = {name: part for name, part in self.sources.items() if name[0] != source}

    def abandon(self, source: str) -> None:
        """Lets the versions that have a removed source end without the rest of its records."""
        until = max(era.until for era in self.eras if source in era.program.sources)
        for (name, _), part in self.sources.items():
            if name == source:
                part.time = max(part.time, until)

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
        Only for a partition whose `versions` are just the newest.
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
        part.time, self._latest = edge - lateness, max(self._latest, min(edge, wall))
        self.pack_outboxes()
        if size:
            part.ahead.append((part.time, size))
            part.bytes_ahead += size
        return refused

    def versions(self, source: str, partition: int) -> list[int]:
        """Those that an event of this partition can still fall to, oldest first."""
        time = self.sources[source, partition].time
        return [*(era.program.version for era in self.eras if time < era.until), self.program.version]

    def feed_versions(
        self,
        source: str,
        partition: int,
        offsets: Sequence[int],
        readings: Mapping[int, Sequence[Reading]],
        position: int,
        wall: int,
        size: int = 0,
    ) -> list[tuple[int, str]]:
        """`feed`, while a deploy is under way. `readings` has what each of `versions` makes of the records, if it has
        the source. The version in whose time a record falls decides its fate, be it to skip or to refuse it."""
        part, refused = self.sources[source, partition], list[tuple[int, str]]()
        part.position = position
        spans = [(era.program, era.until) for era in self.eras if part.time < era.until] + [(self.program, NEVER + 1)]
        for index, offset in enumerate(offsets):
            found = [readings[p.version][index] if p.version in readings else None for p, _ in spans]
            times = [reading[1] if isinstance(reading, tuple | list) else None for reading in found]
            known = next((time for time in times if time is not None), DAWN)
            floor = max(part.time, part.greatest) if part.source.table else part.time
            at = next(n for n, time in enumerate(times) if max(floor, known if time is None else time) < spans[n][1])
            if isinstance(event := found[at], str):
                refused.append((offset, event))
            elif event:
                part.quiet_since = part.awaited = None
                self.counts[counts.EVENTS] += 1
                if max(floor, int(event[1])) < (since := spans[at][0].since):  # the versions read its time differently
                    event = (event[0], since, *event[2:])
                if (time := self._place(source, partition, offset, event, wall, refused)) is not None:
                    self._enter(source, partition, time, offset, event)
            elif source not in spans[at][0].sources:  # it is removed, and must not hold up the versions that have it
                part.time = max(part.time, min(known, wall) - part.source.lateness)
        if size:
            part.ahead.append((part.time, size))
            part.bytes_ahead += size
        return refused

    def _enter(self, source: str, partition: int, time: int, offset: int, event: Event) -> None:
        self._latest = max(self._latest, time)
        if era := next((era for era in self.eras if time < era.until), None):
            era.enter(source, partition, time, offset, event)
        elif source in self._entrances:
            _, lane = self._lane(source, partition)
            self._note_first(time, lane, offset)
            if entrance := self._entrances[source].get(event[0]):
                entrance(time, lane, offset, event)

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
            if not self.late or (*self.late[-1][:2], self.late[-1][3]) != (name, partition, part.time):
                self.late.append((name, partition, offset, part.time))  # it stands for the late ones that follow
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
        self._latest = max(self._latest, time)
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
        if self.proposal is not None:
            return
        while self._early_order and self._early_order[0][0] - wall <= EARLY:
            time, name, partition, offset = key = heappop(self._early_order)
            event = self._early.pop(key)
            if name in self.source_settings:
                self._enter(name, partition, time, offset, event)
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

    def propose(self) -> int:
        """Finds the earliest instant at which it could change to the next version. Nothing may be fed from now until
        `succeeded_by`, and the proposal may be made known only once a checkpoint has saved it."""
        if self.proposal is None:
            self.proposal = max(self._watermark, self.program.since, self._latest + (self._latest > DAWN))
        return self.proposal

    def succeeded_by(self, program: Program) -> SenseTask:
        """The task of the next version, whose instant is the greatest of all proposals. A checkpoint must have taken
        the outputs. This one must not be used again."""
        assert program.migration and not self.has_output and program.since >= (self.proposal or DAWN)
        unfit = []
        for key in [key for key in self._early_order if key[0] >= program.since]:
            event = self._early.pop(key)
            if converted := program.migration.event(event):
                self._early.put(key, converted)
            else:
                unfit.append((key, event))
        progress, programs = self.progress(), {era.program.version: era.program for era in (*self.eras, self)}
        progress["eras"].append((self.program.version, program.since, self._first))
        self.store.release()
        self.store.progress = progress | {"shape": program.shape, "proposal": None, "first": NEVER}
        task = SenseTask(
            program, self.partition, self.partitions, self.store, self._follows_clock, programs.__getitem__
        )
        task.counts.update(self.counts)
        task.hold(self._follow_from)
        for name, part in task.sources.items():
            before = self.sources[name]
            part.quiet_since, part.ahead, part.bytes_ahead = before.quiet_since, before.ahead, before.bytes_ahead
        for (time, source, _, offset), event in unfit:
            reason = f"this {event[0]} came ahead of its time, and does not fit version {program.version}"
            task.fail((time, 0, offset, b""), source, reason, event[ID])
        if program.since > DAWN:
            task._note_first(program.since, 0, 0)  # schedulers need not wait for another event
        return task

    @property
    def oldest_version(self) -> int:
        return (self.eras[0] if self.eras else self).program.version

    @property
    def has_output(self) -> bool:
        return super().has_output or any(era.has_output for era in self.eras)

    def checkpoint(self, saving: bool = True) -> Checkpoint:
        if not (eras := self.eras):
            return super().checkpoint(saving)
        self.eras = [era for era in eras if self._watermark < era.until]
        read = self.source_settings
        self.sources = {name: part for name, part in self.sources.items() if name[0] in read}
        checkpoint = super().checkpoint(saving)
        for era in reversed(eras):
            era.add_to(checkpoint, self._watermark)
        return checkpoint

    @property
    def watermark(self) -> int:
        return self._watermark

    def watermarks(self) -> dict[int, int]:
        return {0: max(self._watermark, self.program.since)}

    def progress(self) -> dict[str, Any]:
        sources = [(*name, part.position, part.time, part.greatest) for name, part in self.sources.items()]
        return {
            "watermark": self._watermark,
            "first": self._first,
            "sources": sources,
            "begun": sorted(self.source_settings),  # `start` no longer applies to these
            "latest": self._latest,
            "proposal": self.proposal,
            "eras": [(era.program.version, era.until, era.first) for era in self.eras],
        }
