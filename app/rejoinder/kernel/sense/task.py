"""A task of sense: gives each input its place in time, and runs or routes what reads it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import TypeAlias

from msgspec.structs import replace

from rejoinder.kernel import counts
from rejoinder.kernel.order import DAWN, NEVER, lane_of
from rejoinder.kernel.program import SENSE, Program
from rejoinder.kernel.progress import FormerProgress, SenseProgress, SourcePosition, SourceTiming
from rejoinder.kernel.sense.early import EARLY, EarlyEvents, EarlyKey
from rejoinder.kernel.sense.former_versions import FormerVersion
from rejoinder.kernel.sense.habits import Habits, News
from rejoinder.kernel.sense.owners import task_of
from rejoinder.kernel.sense.source_partition import Arrivals, Load, SourcePartition
from rejoinder.kernel.sense.wrong_clocks import FirstEvent, Input
from rejoinder.kernel.store import Saved
from rejoinder.kernel.task import Checkpoint, Late, Start, Task
from rejoinder.model.channels import Source
from rejoinder.model.times import format_duration, format_time
from rejoinder.model.types import ID, TIME, Event
from rejoinder.native import enter_all

BUDGET = 16 * 2**20  # source bytes that one task may send ahead of the application's time
Reading: TypeAlias = Event | str | None  # of a record: its event, why it cannot be used, or None if it is skipped
Refused: TypeAlias = list[tuple[int, str]]  # the offset and the reason of each event that must become a dead letter
_time_of = itemgetter(TIME)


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
        self.saved = saved = self.store.progress_as(SenseProgress)
        self._follows_clock = follows_clock  # on files, the wall clock only bounds `max_ahead`
        self.sources: dict[tuple[str, int], SourcePartition] = {}
        self.habits: dict[str, Habits] = {}  # by source
        self.backlogs_elsewhere = 0  # the partitions of other tasks that share the look-ahead with its own
        self._watermark = saved.watermark
        self._follow_from = DAWN
        self.latest = saved.latest  # no event that was sent is later
        self.proposal = saved.proposal  # the earliest instant for the next version
        self.is_stopped = saved.is_stopped  # for a rescale
        assert program_of or not saved.former
        self.former = (
            [FormerVersion(program_of(each.version), self, each) for each in saved.former] if program_of else []
        )
        timing = {(name, number): own for name, number, own in saved.timing}
        for name, number, position, time, newest in saved.sources:
            if name in self.source_settings:
                self._track(name, number, position, time).restore(newest, timing.get((name, number), {}))
        self._early = EarlyEvents(self.store)
        self.waiting_for_clock: set[tuple[str, int]] = set()  # partitions that are paused for their early events
        self._measured = 0  # of `packed_bytes`, which the look-ahead has counted
        bound = program.bind(self.context)
        self._entrances = bound.entrances
        self.first = FirstEvent(bound.first_event, saved.first, saved.doubted)

    def _track(self, name: str, partition: int, position: int, time: int) -> SourcePartition:
        source, lane = self._lane(name, partition)
        if name not in self.habits or not self._follows_clock:  # files are not read in step, so they share nothing
            self.habits[name] = Habits(source, self.saved.habits.get(name, {}))
        part = SourcePartition(source, lane, self.habits[name], self._follows_clock, position, time)
        part.follow_from = self._follow_from
        self.sources[name, partition] = part
        return part

    def _lane(self, source: str, partition: int) -> tuple[Source, int]:
        rank = sum(name < source for name in self.program.sources)
        return self.source_settings[source], lane_of(rank, partition)

    @property
    def source_settings(self) -> dict[str, Source]:
        """All sources that it reads now, each as the newest version that has it declares it."""
        return {name: source for version in (*self.former, self) for name, source in version.program.sources.items()}

    def add_partition(self, source: str, partition: int, position: int) -> None:
        """Starts to track a source partition, whose time begins at the watermark."""
        added = next(version.program.since for version in (*self.former, self) if source in version.program.sources)
        self._track(source, partition, position, max(self._watermark, added))
        self.starts.append(Start(source, partition, position))

    def load_table(self, source: str, partition: int, load: Load) -> None:
        """Notes when the first rows of a `table` partition apply, for the next owner and for replays."""
        self.sources[source, partition].load = load
        self.loads.append((source, partition, *load))

    def forget(self, source: str) -> None:
        """Drops a source's partitions, whose offsets mean nothing once its topic has been made again."""
        self.sources = {name: part for name, part in self.sources.items() if name[0] != source}
        self.starts.append(Start(source, None, 0))

    def abandon(self, source: str) -> None:
        """Lets the versions that have a removed source end without the rest of its records."""
        until = max(version.until for version in self.former if source in version.program.sources)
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
        end: int | None = None,
    ) -> Refused:
        """Takes the next events of a partition; `position` is the offset to read next and `size` the bytes read.

        `end` is the partition's end offset when they were read. Without it, they arrive one by one.
        Only for a partition whose `versions` are just the newest.
        """
        part, refused = self.sources[source, partition], Refused()
        part.position = position
        self.counts[counts.EVENTS] += len(events)
        times = list(map(_time_of, events))
        for run in part.runs_of(times) if end is None else [slice(None)]:
            arrivals = self._hand_on(source, partition, offsets[run], events[run], times[run], wall, refused)
            packed, self._measured = self.packed_bytes - self._measured, self.packed_bytes
            part.take(arrivals, packed, end, wall, 1 if end is None else self._sharers(part))
        part.count_ahead(size)
        return refused

    def _hand_on(
        self,
        source: str,
        partition: int,
        offsets: Sequence[int],
        events: Sequence[Event],
        times: list[int],
        wall: int,
        refused: Refused,
    ) -> Arrivals:
        part, ordered = self.sources[source, partition], sorted(times)
        entrances, lane = self._entrances.get(source, {}), part.lane  # a removed source has none
        # Only what is late, ahead of the clock, in a table or the first of all needs a closer look.
        since, until = part.time, DAWN if part.source.table else wall
        if self.first.cares_for(since):
            since = self.first.told
        if ordered and since <= ordered[0] and ordered[-1] <= until:
            enter_all(entrances, lane, offsets, events)
            self.latest = max(self.latest, ordered[-1])
            return Arrivals(events, times, ordered)
        taken = []
        for offset, event in zip(offsets, events, strict=True):
            if since <= (time := event[1]) <= until:
                self.latest = max(self.latest, time)
                if entrance := entrances.get(event[0]):
                    entrance(time, lane, offset, event)
            elif not self._place(source, partition, offset, event, wall, refused):
                continue
            taken.append(event)
        return Arrivals.of(taken)

    def _sharers(self, part: SourcePartition) -> int:
        """How many partitions of the application look ahead, with this one."""
        others = sum(bool(other.look_ahead.spans) for other in self.sources.values() if other is not part)
        return 1 + others + self.backlogs_elsewhere

    def versions(self, source: str, partition: int) -> list[int]:
        """Those that an event of this partition can still fall to, oldest first."""
        return [program.version for program, _ in self._spans(self.sources[source, partition].time)]

    def _spans(self, time: int) -> list[tuple[Program, int]]:
        """The versions that handle this time or a later one, each with the time at which it ends."""
        former = [(version.program, version.until) for version in self.former if time < version.until]
        return [*former, (self.program, NEVER + 1)]

    def feed_versions(
        self,
        source: str,
        partition: int,
        offsets: Sequence[int],
        readings: Mapping[int, Sequence[Reading]],
        position: int,
        wall: int,
        size: int = 0,
        end: int | None = None,
    ) -> Refused:
        """`feed`, while a deploy is under way. `readings` has what each of `versions` makes of the records, if it has
        the source. The version in whose time a record falls decides its fate, be it to skip or to refuse it."""
        part, refused, taken = self.sources[source, partition], Refused(), list[Event]()
        part.position = position
        spans = self._spans(part.time)
        for index, offset in enumerate(offsets):
            found = [readings[p.version][index] if p.version in readings else None for p, _ in spans]
            floor = max(part.time, part.newest.time) if part.source.table else part.time
            at, known = _decider(found, [until for _, until in spans], floor)
            if isinstance(event := found[at], str):
                refused.append((offset, event))
            elif event:
                self.counts[counts.EVENTS] += 1
                if max(floor, int(event[1])) < (since := spans[at][0].since):  # the versions read its time differently
                    event = (event[0], since, *event[2:])
                if self._place(source, partition, offset, event, wall, refused):
                    taken.append(event)
            elif source not in spans[at][0].sources and known > DAWN:
                taken.append(("", known))  # it is removed, and must not hold up the versions that have it
            if taken and end is None:
                part.take(Arrivals.of([taken.pop()]), 0, end, wall, 1)
        part.take(Arrivals.of(taken), size, end, wall, self._sharers(part))
        part.count_ahead(size)
        return refused

    def _place(self, name: str, partition: int, offset: int, event: Event, wall: int, refused: Refused) -> bool:
        """Sends an unusual event on, keeps it or refuses it. Returns whether its time tells of the partition's."""
        part, time = self.sources[name, partition], int(event[1])
        source = part.source
        if time - wall > source.max_ahead:
            limit = format_duration(source.max_ahead)
            refused.append((offset, f"its time {format_time(time)} is more than {limit} (`max_ahead`) in the future"))
            return False
        if source.table:
            if max(time, part.newest.time) < part.time:
                self._log_time(name, partition, offset, wall)
            time = part.newest.time = max(time, part.newest.time, part.time)
        elif time < part.time:
            self.counts[counts.LATE] += 1
            part.late += 1
            self._log_time(name, partition, offset, wall)
            if source.late != "process":
                reason = f"it is late: {format_time(time)} is before the partition's {format_time(part.time)}"
                refused.append((offset, reason))
                return True
            time = part.time
        if self._follows_clock and time - wall > EARLY:
            self._early.put(EarlyKey(time, name, partition, offset), event)
        else:
            self._enter(EarlyKey(time, name, partition, offset), event)
        return True

    def _log_time(self, name: str, partition: int, offset: int, wall: int) -> None:
        part, last = self.sources[name, partition], self.late[-1] if self.late else None
        if not last or (last.source, last.partition, last.time) != (name, partition, part.time):
            edge = min(wall, part.time + part.habits.behind_clock(part.present(wall)))
            self.late.append(Late(name, partition, offset, part.time, edge))

    def _enter(self, place: EarlyKey, event: Event) -> None:
        time, source, partition, offset = place
        self.latest = max(self.latest, time)
        if version := next((version for version in self.former if time < version.until), None):
            version.enter(source, partition, time, offset, event)
        elif source in self._entrances:
            part = self.sources.get((source, partition))  # an early event outlives a topic that is made again
            lane = part.lane if part else self._lane(source, partition)[1]
            self.first.note(time, lane, offset)
            if entrance := self._entrances[source].get(event[0]):
                entrance(time, lane, offset, event)

    def saw_end(self, source: str, partition: int, end: int, asked_at: int) -> None:
        """Takes an end offset, open transactions counted, which was fetched after the wall time `asked_at`."""
        self.sources[source, partition].saw_end(end, asked_at)

    def reached_end(self, source: str, partition: int, asked_at: int) -> None:
        """`saw_end`, where the position is that end."""
        self.sources[source, partition].reached_end(asked_at)

    def news(self, wall: int) -> dict[str, News]:
        """By source, for the other tasks."""
        presents: dict[str, int] = {}
        for (name, _), part in self.sources.items():
            presents[name] = min(part.present(wall), presents.get(name, NEVER))
        return {name: self.habits[name].news(present) for name, present in presents.items()}

    def hear(self, others: Sequence[Mapping[str, News]]) -> None:
        for name, habits in self.habits.items():
            habits.hear([news[name] for news in others if name in news])

    @property
    def next_due(self) -> int:
        """The time of the first event that waits for the wall clock."""
        return self._early.earliest

    def hold(self, until: int) -> None:
        """No partition follows the wall clock before then: after an outage, producers are still retrying."""
        self._follow_from = max(self._follow_from, until)
        for part in self.sources.values():
            part.follow_from = self._follow_from

    def finish(self, source: str, partition: int) -> None:
        """Says that a partition has no more events, ever: the end of a file."""
        self.sources[source, partition].time = NEVER

    def tick(self, wall: int) -> None:
        """Releases events that were early, and moves the watermark. Call it before each checkpoint."""
        if self.stands_still:
            return
        for place, event in self._early.due(wall):
            if place.source in self.source_settings:
                self._enter(place, event)
        for name in self.waiting_for_clock:
            if part := self.sources.get(name):
                part.wait_for_clock(wall)
        # With no partition it follows the clock, so that one which appears later can still begin in the present.
        alone = wall - max(source.lateness for source in self.program.sources.values())
        least = min((part.time for part in self.sources.values()), default=alone)
        self._watermark = max(self._watermark, min(least, self._early.earliest))
        for first in (*(version.first for version in self.former), self.first):
            first.settle(self._watermark)

    def too_far_ahead(self, least: int, budget: int = BUDGET) -> set[tuple[str, int]]:
        """The partitions to pause, given the least watermark of all the application's tasks."""
        sizes = self._early.size
        self.waiting_for_clock = {name for name in self.sources if sizes[name] * len(self.sources) > budget}
        paused = set(self.waiting_for_clock)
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
            reached = self._watermark if self._bounds_instant else DAWN
            self.proposal = max(reached, self.program.since, self.latest + (self.latest > DAWN))
        return self.proposal

    @property
    def _bounds_instant(self) -> bool:
        """A task without partitions follows the clock, which would put off a deploy on old events. Services wait for
        the slowest task, so it is enough that one never passes the instant, even if none has a partition."""
        return bool(self.sources) or task_of(min(self.program.sources), 0, self.partitions) == self.partition

    def stop(self) -> None:
        """For a rescale, which only begins while no deploy is under way. Nothing may be fed from now on."""
        if not self.is_stopped:
            self.is_stopped = True
            self.unsent = self.take_mail(to_all=True, stops=True)

    @property
    def stands_still(self) -> bool:
        return self.is_stopped or self.proposal is not None

    @property
    def is_drained(self) -> bool:
        return self.is_stopped

    def progress_for(self, child: int, children: int) -> SenseProgress:
        own = self.progress()
        own.sources = [each for each in own.sources if task_of(each.source, each.partition, children) == child]
        own.timing = [each for each in own.timing if task_of(each.source, each.partition, children) == child]
        own.habits = {each.source: own.habits[each.source] for each in own.sources}
        return replace(own, is_stopped=False, doubted=[] if child else own.doubted)

    def succeeded_by(self, program: Program) -> SenseTask:
        """The task of the next version, whose instant is the greatest of all proposals. A checkpoint must have taken
        the outputs. This one must not be used again."""
        assert program.migration and not self.has_output and program.since >= (self.proposal or DAWN)
        unfit = []
        for key, event in self._early.take_from(program.since):
            if converted := program.migration.event(event):
                self._early.put(key, converted)
            else:
                unfit.append((key, event))
        progress = self.progress()
        progress.watermark = min(progress.watermark, program.since)  # an added source begins at the instant
        programs = {version.program.version: version.program for version in (*self.former, self)}
        progress.former.append(
            FormerProgress(self.program.version, program.since, progress.first, (*progress.doubted,))
        )
        self.store.release()
        self.store.progress = replace(progress, sent=self.sent, proposal=None, first=NEVER, doubted=[])
        task = SenseTask(
            program, self.partition, self.partitions, self.store, self._follows_clock, programs.__getitem__
        )
        task.counts.update(self.counts)
        task.hold(self._follow_from)
        for name, part in task.sources.items():
            part.take_over(self.sources[name])
        for (time, source, _, offset), event in unfit:
            reason = f"this {event[0]} came ahead of its time, and does not fit version {program.version}"
            task.context.fail((time, 0, offset, b""), source, reason, event[ID])
        if program.since > DAWN:
            task.first.tell(Input(program.since, 0, 0))  # schedulers need not wait for another event
        return task

    @property
    def oldest_version(self) -> int:
        return (self.former[0] if self.former else self).program.version

    @property
    def has_output(self) -> bool:
        return super().has_output or any(version.has_output for version in self.former)

    def checkpoint(self, saving: bool = True, is_last: bool = False) -> Checkpoint:
        if not self.former:
            return super().checkpoint(saving, is_last)
        earlier = [version.checkpoint_at(self._watermark) for version in self.former]  # their batches go first
        ended = sum(self._watermark >= version.until for version in self.former)
        self.former = self.former[ended:]
        read = self.source_settings
        self.sources = {name: part for name, part in self.sources.items() if name[0] in read}
        checkpoint = super().checkpoint(saving, is_last)
        checkpoint.watermarks = [*earlier, checkpoint][ended].watermarks  # later versions stand at their instants
        for own in reversed(earlier):
            checkpoint.batches[:0] = own.batches
            checkpoint.responses[:0] = [response._replace(version=own.version) for response in own.responses]
            checkpoint.failures[:0] = own.failures
        return checkpoint

    @property
    def watermark(self) -> int:
        return self._watermark

    def watermarks(self) -> dict[int, int]:
        return {0: max(self._watermark, self.program.since)}

    def progress(self) -> SenseProgress:
        parts = self.sources.items()
        return SenseProgress(
            watermark=self._watermark,
            latest=self.latest,
            proposal=self.proposal,
            first=self.first.told,
            doubted=self.first.doubted(),
            sources=[SourcePosition(*name, part.position, part.time, part.newest.time) for name, part in parts],
            timing=[SourceTiming(*name, part.saved()) for name, part in parts],
            habits={name: part.habits.saved() for (name, _), part in parts},
            begun=sorted(self.source_settings),
            former=[version.saved() for version in self.former],
            is_stopped=self.is_stopped,
        )


def _decider(readings: Sequence[Reading], ends: Sequence[int], floor: int) -> tuple[int, int]:
    """Of the versions that read a record: the number of the one in whose time it falls, and a time that one found."""
    times = [reading[1] if isinstance(reading, tuple | list) else None for reading in readings]
    known = next((time for time in times if time is not None), DAWN)
    return next(n for n, time in enumerate(times) if max(floor, known if time is None else time) < ends[n]), known
