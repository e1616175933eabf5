"""Drives the same tasks as a cluster does, in one process, and gives their outputs in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from rejoinder.kernel.batches import read_watermarks
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.program import Program, Rehearsal, Warming
from rejoinder.kernel.sense.task import Reading, SenseTask
from rejoinder.kernel.service import ServiceTask
from rejoinder.kernel.task import Mail, Task
from rejoinder.kernel.warm_shares import records_of_share
from rejoinder.model.channels import Source
from rejoinder.model.times import LONGEST
from rejoinder.model.types import TIME, Event
from rejoinder.sections import meters

Output = Emitted | Failure


class Driver:
    """Each of `inputs` is one partition of its source. Ties go by source name, then by the place among the inputs.

    The `later` versions take over in turn, each at its instant. With those, the inputs must be declared sources. For
    one that starts warm, a second driver plays the same inputs to the operators that are warmed.
    """

    def __init__(
        self, program: Program, inputs: Sequence[Source], partitions: int = 1, later: Sequence[Program] = ()
    ) -> None:
        self._inputs: list[tuple[str, int]] = []  # source and partition
        program = _reading(program, inputs, later)
        self._programs = [program, *(_timed_as(version, inputs) for version in later)]
        # Events on a file happened already, so none waits for the wall clock; `feed` holds them to `max_ahead`.
        self._senses = [SenseTask(program, n, partitions, {}, follows_clock=False) for n in range(partitions)]
        self._services = {
            (service, partition): ServiceTask(program, service, partition, partitions, {})
            for service in sorted({service for version in self._programs for service in version.services})
            for partition in range(partitions)
        }
        self._outputs: list[Output] = []
        self._settle_at: int | None = None
        for version in self._programs[1:]:
            for sense in self._senses:
                self._deliver(sense)
            self._senses = [sense.succeeded_by(version) for sense in self._senses]
        for index, source in enumerate(inputs):
            self.add_input(source.name, index)
        self.last_time: int | None = None
        self._rehearsals = {
            version.version: _side_replay(version, version.warming, inputs, partitions, self._programs)
            for version in self._programs[1:]
            if version.warming
        }

    def add_input(self, source: str, partition: int) -> int:
        """Gives its index. Its time begins at the watermark."""
        self._inputs.append((source, partition))
        self._sense(index := len(self._inputs) - 1).add_partition(source, partition, 0)
        return index

    @property
    def _tasks(self) -> list[Task]:
        return [*self._senses, *self._services.values()]

    def _sense(self, index: int) -> SenseTask:
        return self._senses[index % len(self._senses)]

    def feed(self, index: int, offsets: Sequence[int], events: Sequence[Event], wall: int) -> list[tuple[int, str]]:
        """Returns the offset and the reason of each event that is refused. Events are as the first version has them."""
        if not events:
            return []
        if self._programs[1:]:
            return self.feed_versions(index, offsets, self._converted(events), wall)
        refused = self._sense(index).feed(*self._inputs[index], offsets, events, offsets[-1] + 1, wall)
        dead = {offset for offset, _ in refused}
        taken = [event for offset, event in zip(offsets, events, strict=True) if offset not in dead] if dead else events
        if taken:
            self.last_time = max(
                max(event[TIME] for event in taken), DAWN if self.last_time is None else self.last_time
            )
        return refused

    def _converted(self, events: Sequence[Event]) -> dict[int, Sequence[Reading]]:
        converted: list[Event | None] = [*events]
        readings: dict[int, Sequence[Reading]] = {}
        for version in self._programs:
            if version is not self._programs[0] and version.migration:
                converted = [event and version.migration.event(event) for event in converted]
            readings[version.version] = [event or f"it does not fit version {version.version}" for event in converted]
        return readings

    def feed_versions(
        self, index: int, offsets: Sequence[int], readings: Mapping[int, Sequence[Reading]], wall: int
    ) -> list[tuple[int, str]]:
        """`feed`, with what each version makes of the records."""
        (source, partition), sense = self._inputs[index], self._sense(index)
        if not offsets or (source, partition) not in sense.sources:
            return []
        for version, rehearsal in self._rehearsals.items():
            if source in rehearsal.warming.sources:
                rehearsal.driver.feed_versions(rehearsal.inputs[index], offsets, {0: readings[version]}, wall)
        readings = {p.version: readings[p.version] for p in self._programs if source in p.sources}
        refused = sense.feed_versions(source, partition, offsets, readings, offsets[-1] + 1, wall)
        if sense.latest > DAWN:
            self.last_time = max(sense.latest, DAWN if self.last_time is None else self.last_time)
        return refused

    def raise_time(self, index: int, time: int) -> None:
        """Moves an input's time on, as the wall clock did on a service, so that the same events are late."""
        for driver, own in self._rehearsing(index):
            driver.raise_time(own, time)
        if part := self._sense(index).sources.get(self._inputs[index]):
            part.time = max(part.time, time)
            self.last_time = max(time, DAWN if self.last_time is None else self.last_time)

    def finish(self, index: int) -> None:
        for driver, own in self._rehearsing(index):
            driver.finish(own)
        if self._inputs[index] in self._sense(index).sources:  # unless a later version has removed it
            self._sense(index).finish(*self._inputs[index])

    def _rehearsing(self, index: int) -> list[tuple[Driver, int]]:
        return [(each.driver, each.inputs[index]) for each in self._rehearsals.values() if index in each.inputs]

    def rehearse(self, limit: int) -> bool:
        """Handles what it can before `limit`, and drops the outputs. Returns whether all tasks have come that far."""
        for _ in self._run(limit):
            pass
        return all(task.watermark >= limit for task in self._services.values())

    def shares(self, version: int, rehearsal: Rehearsal, attempt: str = "") -> Iterator[Mail]:
        """For the inboxes of a version, once this has rehearsed up to its instant. It cannot be used afterwards."""
        for (service, partition), task in self._services.items():
            if service in rehearsal.services:
                for record in records_of_share(version, attempt, rehearsal.share(task.store)):
                    yield Mail(service, partition, record)

    def advance(self) -> Iterator[Output]:
        """The outputs that nothing can come before any more."""
        return self._run(DAWN if self.last_time is None else self.last_time)

    def close(self, until: int | None = None, settle: bool = False) -> Iterator[Output]:
        """Ends all inputs, and runs time on to `until` inclusively, or to the last event if that is later.

        With `settle`, open SQL matches are then decided as if no row could follow.
        """
        for index in range(len(self._inputs)):
            self.finish(index)
        end = max(time for time in (until, self.last_time, DAWN) if time is not None)
        self._settle_at = end if settle else None
        for task in self._tasks if settle else ():
            for tell in task.context.input_ends:
                tell(end)
        return self._run(end + 1)

    def _run(self, limit: int) -> Iterator[Output]:
        for sense in self._senses:
            sense.tick(NEVER)
            self._deliver(sense)
        for version, (driver, warming, instant, _) in list(self._rehearsals.items()):
            if driver.rehearse(min(limit, instant)) and limit >= instant:
                self._post(driver.shares(version, warming))
                del self._rehearsals[version]
        moving = True
        while moving:
            moving = False
            for task in self._services.values():
                before = task.watermarks()
                task.advance(limit)
                if task.watermarks() != before:
                    moving = True
                    self._deliver(task)
            moving = self._change_over() or moving
            yield from self._settled(min(limit, *(task.watermark for task in self._tasks)))

    def _change_over(self) -> bool:
        changed = False
        for before, version in pairwise(self._programs):
            for name, task in self._services.items():
                if task.program is before and task.is_ready_for(version):
                    self._services[name], changed = task.succeeded_by(version), True
                    self._services[name].store.update_all()  # so that a trace has every step in its order
                    self._deliver(self._services[name])
                    for tell in self._services[name].context.input_ends:
                        if self._settle_at is not None:
                            tell(self._settle_at)
        return changed

    def _deliver(self, task: Task) -> None:
        checkpoint = task.checkpoint(saving=False)
        if version := checkpoint.version:
            checkpoint.responses = [
                r._replace(version=version) if r.version is None else r for r in checkpoint.responses
            ]
        self._outputs += checkpoint.responses
        self._outputs += checkpoint.failures
        self._post(checkpoint.batches)
        if checkpoint.watermarks:
            news = read_watermarks(checkpoint.watermarks)
            for receiver in self._services.values():
                receiver.hear(news)

    def _post(self, mail: Iterable[Mail]) -> None:
        for service, partition, record in mail:
            receiver = self._services[service, partition]
            receiver.feed(receiver.position, record)

    def _settled(self, before: int) -> list[Output]:
        settled = [output for output in self._outputs if output.order[0] < before]
        self._outputs = [output for output in self._outputs if output.order[0] >= before]
        return sorted(settled, key=lambda output: (output.order, output[1:] if type(output) is Failure else ()))

    @property
    def counts(self) -> Counter[str]:
        return sum((task.counts for task in self._tasks), Counter())

    def pending_timers(self) -> int:
        return sum(task.gauge(meters.TIMERS) for task in self._tasks)


class _SideReplay(NamedTuple):
    driver: Driver
    warming: Warming
    instant: int
    inputs: dict[int, int]  # the index of each among its own


def _side_replay(
    version: Program, warming: Warming, inputs: Sequence[Source], partitions: int, versions: Sequence[Program]
) -> _SideReplay:
    driver = Driver(replace(warming.program(), sources=version.sources), [], partitions)
    own = {at: driver.add_input(source.name, at) for at, source in enumerate(inputs) if source.name in warming.sources}
    for at, index in own.items():  # a source's events from before its first version were late
        driver.raise_time(index, next(each.since for each in versions if inputs[at].name in each.sources))
    return _SideReplay(driver, warming, version.since, own)


def in_order(source: Source) -> Source:
    """For sorted input, which has nothing to learn from and never stalls."""
    return replace(source, max_lateness=0, patience=0)


def as_logged(source: Source) -> Source:
    """For input whose time moves only by `raise_time`."""
    return replace(in_order(source), lateness=LONGEST)


def _reading(program: Program, inputs: Sequence[Source], later: Sequence[Program]) -> Program:
    """With the inputs as its sources, but for those that only a later version brings."""
    added = {name for version in later for name in version.sources} - program.sources.keys()
    return replace(program, sources=program.sources | {s.name: s for s in inputs if s.name not in added})


def _timed_as(program: Program, inputs: Sequence[Source]) -> Program:
    """How far out of order the inputs are is the caller's to say."""
    sources = {given.name: own.timed_as(given) for given in inputs if (own := program.sources.get(given.name))}
    return replace(program, sources=program.sources | sources)
