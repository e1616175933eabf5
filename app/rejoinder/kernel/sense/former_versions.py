"""What sense keeps of a version that has been succeeded, for inputs from before the instant that are yet to come."""

from rejoinder.kernel.order import DAWN, lane_of
from rejoinder.kernel.program import SENSE, Program
from rejoinder.kernel.progress import FormerProgress
from rejoinder.kernel.sense.wrong_clocks import FirstEvent
from rejoinder.kernel.task import Checkpoint, Task
from rejoinder.model.types import Event


class FormerVersion(Task):
    """It runs and routes inputs as its version does. Its watermark stops at `until`, and so do its stages."""

    def __init__(self, program: Program, sense: Task, saved: FormerProgress) -> None:
        super().__init__(program, SENSE, sense.partition, sense.partitions, {})
        self.until, self.reached = saved.until, DAWN
        self.context.counts, self.sent = sense.counts, sense.sent
        self._bound = program.bind(self.context)
        self.first = FirstEvent(self._bound.first_event, saved.first, saved.doubted)
        self._ranks = {name: rank for rank, name in enumerate(sorted(program.sources))}

    def enter(self, source: str, partition: int, time: int, offset: int, event: Event) -> None:
        lane = lane_of(self._ranks[source], partition)
        self.first.note(time, lane, offset)
        if entrance := self._bound.entrances[source].get(event[0]):
            entrance(time, lane, offset, event)

    def checkpoint_at(self, watermark: int) -> Checkpoint:
        self.reached = min(watermark, self.until)
        return self.checkpoint(saving=False, is_last=watermark >= self.until)

    def watermarks(self) -> dict[int, int]:
        return {0: max(self.reached, self.program.since)}

    def saved(self) -> FormerProgress:
        return FormerProgress(self.program.version, self.until, self.first.told, tuple(self.first.doubted()))
