"""A task of a rule service: merges what its senders send, and lets each stage handle it in order."""

from typing import Any

from rejoinder.engine import counts
from rejoinder.engine.batches import Batch, Incompatible, read_batch
from rejoinder.engine.order import DAWN, NEVER
from rejoinder.engine.program import Program
from rejoinder.engine.stage import Stage
from rejoinder.engine.task import Task

SLICE = 20_000  # steps, after which `advance` returns at the next change of time


class BrokenPromise(Exception):
    """A sender sent an item older than its own watermark. Results could be wrong from here, so this is fatal."""


class ServiceTask(Task):
    """Waiting batches are not saved: `resume` holds the inbox at the oldest of them, and a restore reads them again."""

    def __init__(self, program: Program, role: str, partition: int, partitions: int, rows: dict[bytes, bytes]) -> None:
        super().__init__(program, role, partition, partitions, rows)
        self.position: int = self.saved.get("resume", 0)  # the next inbox offset to read
        self._read_to: int = self.saved.get("read_to", 0)
        self._plans = {plan.number: plan for plan in program.stages if plan.service == role}
        self.stages = {number: Stage(self.saved.get("watermarks", {}).get(number, DAWN)) for number in self._plans}
        # The senders' watermarks, by role and stage and then by partition.
        self._marks = {sender: [DAWN] * partitions for plan in self._plans.values() for sender in plan.senders}
        self._pieces: dict[tuple[str, int], tuple[int, list[bytes]]] = {}  # by sender: its first offset, and its pieces
        channels = program.bind(self).channels
        for stage in self.stages.values():
            stage.channels = channels

    def feed(self, offset: int, record: bytes) -> None:
        """Takes the next record of the inbox. Nothing is handled until `advance`."""
        batch = read_batch(record)
        if batch.shape != self.program.shape:
            raise Incompatible(f"{batch.role} {batch.partition} runs an application of another shape than these files")
        self.position = offset + 1
        if batch.items:
            self._queue(offset, batch)
        for stage, mark in batch.watermarks.items():
            marks = self._marks[batch.role, stage]
            marks[batch.partition] = max(marks[batch.partition], mark)

    def _queue(self, offset: int, batch: Batch) -> None:
        sender, stage = (batch.role, batch.partition), self.stages[batch.stage]
        if batch.latest < stage.watermark and offset < self._read_to:
            return  # handled before the restore, which may even have begun in the middle of its pieces
        if batch.earliest < stage.watermark and offset >= self._read_to:
            raise BrokenPromise(f"{batch.role} {batch.partition} sent an item from before its watermark, at {offset}")
        first, pieces = self._pieces.pop(sender, (offset, []))
        pieces.append(batch.items)
        if batch.continued:
            self._pieces[sender] = first, pieces
        else:
            stage.queue(first, batch.earliest, batch.latest, b"".join(pieces))

    def advance(self, until: int = NEVER, steps: int = SLICE) -> bool:
        """Handles what is older than `until` and than every sender's watermark. Returns whether more of that is left."""
        unfinished = False
        for number, stage in self.stages.items():
            limit = min(until, *(min(self._marks[sender]) for sender in self._plans[number].senders))
            if limit > stage.watermark:
                self.counts[counts.STEPS] += stage.advance(limit, steps)
                unfinished = unfinished or stage.watermark < limit
        return unfinished

    @property
    def resume(self) -> int:
        """Where a restore from the next checkpoint would read from. Once that is committed, the inbox may be trimmed."""
        waiting = [offset for stage in self.stages.values() for offset in stage.waiting_offsets()]
        return min([self.position, *waiting, *(first for first, _ in self._pieces.values())])

    def gauges(self) -> dict[str, int]:
        """`sessions` that are open. Costs nothing."""
        return {"sessions": sum(len(table) for table in self.store.session_tables)}

    def watermarks(self) -> dict[int, int]:
        return {number: stage.watermark for number, stage in self.stages.items()}

    def progress(self) -> dict[str, Any]:
        return {"resume": self.resume, "read_to": max(self._read_to, self.position), "watermarks": self.watermarks()}
