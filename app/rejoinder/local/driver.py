"""Drives the same tasks as a cluster does, in one process, and gives their outputs in order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from rejoinder.kernel.batches import read_watermarks
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.program import Program
from rejoinder.kernel.sense.task import Reading, SenseTask
from rejoinder.kernel.service import ServiceTask
from rejoinder.kernel.task import Task
from rejoinder.model.channels import Source
from rejoinder.model.types import TIME, Event
from rejoinder.sections import meters

Output = Emitted | Failure


class Driver:
    """Each of `inputs` is one partition of its source. Ties go by source name, then by the place among the inputs.

    The `later` versions take over in turn, each at its instant. With those, the inputs must be declared sources.
    """

    def __init__(
        self, program: Program, inputs: Sequence[Source], partitions: int = 1, later: Sequence[Program] = ()
    ) -> None:
        self._inputs = [source.name for source in inputs]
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
        for index, source in enumerate(self._inputs):
            self._sense(index).add_partition(source, index, 0)
        self.last_time: int | None = None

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
        refused = self._sense(index).feed(self._inputs[index], index, offsets, events, offsets[-1] + 1, wall)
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
        source, sense = self._inputs[index], self._sense(index)
        if not offsets or (source, index) not in sense.sources:
            return []
        readings = {p.version: readings[p.version] for p in self._programs if source in p.sources}
        refused = sense.feed_versions(source, index, offsets, readings, offsets[-1] + 1, wall)
        if sense.latest > DAWN:
            self.last_time = max(sense.latest, DAWN if self.last_time is None else self.last_time)
        return refused

    def raise_time(self, index: int, time: int) -> None:
        """Moves an input's time on, as the wall clock did on a service, so that the same events are late."""
        if part := self._sense(index).sources.get((self._inputs[index], index)):
            part.time = max(part.time, time)
            self.last_time = max(time, DAWN if self.last_time is None else self.last_time)

    def finish(self, index: int) -> None:
        if (self._inputs[index], index) in self._sense(index).sources:  # unless a later version has removed it
            self._sense(index).finish(self._inputs[index], index)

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
                if task.program is before and task.watermark >= version.since:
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
        for service, partition, record in checkpoint.batches:
            receiver = self._services[service, partition]
            receiver.feed(receiver.position, record)
        if checkpoint.watermarks:
            news = read_watermarks(checkpoint.watermarks)
            for receiver in self._services.values():
                receiver.hear(news)

    def _settled(self, before: int) -> list[Output]:
        settled = [output for output in self._outputs if output.order[0] < before]
        self._outputs = [output for output in self._outputs if output.order[0] >= before]
        return sorted(settled, key=lambda output: (output.order, output[1:] if type(output) is Failure else ()))

    @property
    def counts(self) -> Counter[str]:
        return sum((task.counts for task in self._tasks), Counter())

    def pending_timers(self) -> int:
        return sum(task.gauge(meters.TIMERS) for task in self._tasks)


def in_order(source: Source) -> Source:
    """For sorted input, which has nothing to learn from and never stalls."""
    return replace(source, max_lateness=0, patience=0)


def _reading(program: Program, inputs: Sequence[Source], later: Sequence[Program]) -> Program:
    """With the inputs as its sources, but for those that only a later version brings."""
    added = {name for version in later for name in version.sources} - program.sources.keys()
    return replace(program, sources=program.sources | {s.name: s for s in inputs if s.name not in added})


def _timed_as(program: Program, inputs: Sequence[Source]) -> Program:
    """How far out of order the inputs are is the caller's to say."""
    sources = {given.name: own.timed_as(given) for given in inputs if (own := program.sources.get(given.name))}
    return replace(program, sources=program.sources | sources)
