"""Drives the same tasks as a cluster does, in one process, and gives their outputs in order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rejoinder.engine.order import DAWN, NEVER
from rejoinder.engine.program import Program
from rejoinder.engine.sense import SenseTask
from rejoinder.engine.service import ServiceTask
from rejoinder.engine.task import Failure, Response, Task
from rejoinder.model.channels import Source
from rejoinder.model.types import TIME, Event

Output = Response | Failure


class Driver:
    """Each of `inputs` is one partition of its source. Ties go by source name, then by the place among the inputs."""

    def __init__(self, program: Program, inputs: Sequence[Source], partitions: int = 1) -> None:
        self._inputs = [source.name for source in inputs]
        program = replace(program, sources=program.sources | {source.name: source for source in inputs})
        # Events on a file happened already, so none waits for the wall clock; `feed` holds them to `max_ahead`.
        self._senses = [SenseTask(program, partition, partitions, {}, follows_clock=False) for partition in range(partitions)]
        self._services = {
            (service, partition): ServiceTask(program, service, partition, partitions, {})
            for service in program.services
            for partition in range(partitions)
        }
        self._tasks: list[Task] = [*self._senses, *self._services.values()]
        for index, source in enumerate(self._inputs):
            self._sense(index).add_partition(source, index, 0)
        self._outputs: list[Output] = []
        self.last_time: int | None = None

    def _sense(self, index: int) -> SenseTask:
        return self._senses[index % len(self._senses)]

    def feed(self, index: int, offsets: Sequence[int], events: Sequence[Event], wall: int) -> list[tuple[int, str]]:
        """Returns the offset and the reason of each event that is refused."""
        if not events:
            return []
        refused = self._sense(index).feed(self._inputs[index], index, offsets, events, offsets[-1] + 1, wall)
        dead = {offset for offset, _ in refused}
        taken = [event for offset, event in zip(offsets, events, strict=True) if offset not in dead] if dead else events
        if taken:
            self.last_time = max(max(event[TIME] for event in taken), DAWN if self.last_time is None else self.last_time)
        return refused

    def finish(self, index: int) -> None:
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
        for task in self._tasks if settle else ():
            for tell in task.input_ends:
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
            yield from self._settled(min(limit, *(task.watermark for task in self._tasks)))

    def _deliver(self, task: Task) -> None:
        checkpoint = task.checkpoint(saving=False)
        self._outputs += checkpoint.responses
        self._outputs += checkpoint.failures
        for service, partition, record in checkpoint.batches:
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
        return sum(count() for task in self._tasks for count in task.timer_counts)
