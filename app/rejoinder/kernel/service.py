"""A task of a rule service: merges what its senders send, and lets each stage handle it in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from heapq import merge
from typing import SupportsBytes

from rejoinder.kernel import counts
from rejoinder.kernel.batches import FORMAT, Batch, Incompatible, Watermarks, join_pieces, read_batch
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.program import SENSE, Program
from rejoinder.kernel.progress import ServiceProgress
from rejoinder.kernel.senders import Senders
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Saved
from rejoinder.kernel.task import Task, WaitingItems
from rejoinder.kernel.warm_shares import SharePiece, read_piece, whole_share

SLICE = 2_500  # steps, after which `advance` returns at the next change of time


class BrokenPromise(Exception):
    """A sender sent an item older than its own watermark. Results could be wrong from here, so this is fatal."""


class ServiceTask(Task):
    """Waiting batches are not saved: `resume` holds the inbox at the oldest of them, and a restore reads them again."""

    def __init__(self, program: Program, role: str, partition: int, partitions: int, rows: Saved) -> None:
        super().__init__(program, role, partition, partitions, rows)
        saved = self.store.progress_as(ServiceProgress)
        self.position = saved.resume  # the next inbox offset to read
        self._read_to = saved.read_to
        self._plans = {plan.number: plan for plan in program.stages if plan.service == role}
        reached = saved.watermarks
        self.stages = {
            number: Stage(reached.get(number, program.since), self.context.fail_in) for number in self._plans
        }
        self.context.stages = self.stages
        self.context.snapshots = saved.snapshots if self.watermark == program.since else []
        self._senders = Senders((sender for plan in self._plans.values() for sender in plan.senders), partitions, saved)
        self._pieces: dict[tuple[str, int], tuple[int, list[bytes]]] = {}  # by sender: its first offset, and its pieces
        self._later: list[tuple[int, bytes]] = []  # inbox offsets and records that belong to a later version
        self._shares: list[tuple[int, SharePiece]] = []  # the same, for what a replay has built for one
        self._stopped: dict[int, int] = {}  # the tasks of sense that have said so, each with the inbox offset
        self.keep: Callable[[bytes], SupportsBytes] = bytes  # holds items while they wait for their time
        self._recall()
        if self.store.lacks_migration:
            assert program.migration
            program.migration.resume(self.store)
        channels = program.bind(self.context).channels
        for stage in self.stages.values():
            stage.channels = channels

    def feed(self, offset: int, record: bytes) -> None:
        """Takes the next record of the inbox. Nothing is handled until `advance`."""
        self.position = offset + 1
        if piece := read_piece(record):
            self._shares += [(offset, piece)] if piece.version > self.program.version else []
            self._recall()
            return
        batch = read_batch(record)
        self._senders.count(batch)
        if batch.version == self.program.version:
            self._take(offset, batch)
        elif batch.version > self.program.version:
            self._later.append((offset, record))
        self._recall()

    def hear(self, news: Watermarks) -> None:
        """Takes a sender's latest. A restored task needs that of every sender again."""
        if sent := news.sent.get(self.role):
            self._senders.waiting[news.role, news.partition] = sent[self.partition], news

    def _recall(self) -> None:
        if self.position >= self._read_to:
            self._senders.recall()

    def _take(self, offset: int, batch: Batch) -> None:
        if batch.format == FORMAT and batch.shape != self.program.shape:
            raise Incompatible(f"{batch.role} {batch.partition} runs an application of another shape than these files")
        if batch.items:
            self._queue(offset, batch)
        self._senders.take(batch.role, batch.partition, batch.watermarks)
        if batch.stops:
            self._stopped[batch.partition] = offset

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
            stage.queue(first, batch.earliest, self.keep(join_pieces(pieces, batch.format)))

    def advance(self, until: int = NEVER, steps: int = SLICE) -> bool:
        """Handles what is older than `until` and than every sender's watermark. Returns whether more is left."""
        if any(each.generation.is_urgent for each in self.store.generations.outdated()):
            self.counts[counts.STEPS] += self.store.generations.sweep(steps)
            return True
        self._senders.take_waiting(self.program.version)
        unfinished = False
        for number, stage in self.stages.items():
            limit = min(until, *map(self._senders.least, self._plans[number].senders))
            if limit > stage.watermark:
                self.counts[counts.STEPS] += stage.advance(limit, steps)
                unfinished = unfinished or stage.watermark < limit
        self.store.cool()
        return unfinished

    @property
    def resume(self) -> int:
        """Where a restore from the next checkpoint would read from. Once committed, the inbox may be trimmed."""
        waiting = [offset for stage in self.stages.values() if (offset := stage.oldest_offset) is not None]
        waiting += [offset for offset, _ in (*self._later[:1], *self._shares[:1])]
        waiting += self._stopped.values()
        return min([self.position, *waiting, *(first for first, _ in self._pieces.values())])

    def is_ready_for(self, program: Program) -> bool:
        """Whether all stages have reached the next version's instant, and any share of its state has come."""
        is_warmed = program.warming and self.role in program.warming.services
        return self.watermark >= program.since and (not is_warmed or bool(self._share_for(program)))

    def _share_for(self, program: Program) -> list[bytes]:
        return whole_share(program.version, (piece for _, piece in self._shares))

    def succeeded_by(self, program: Program) -> ServiceTask:
        """The task of the next version, once it is ready for that and a checkpoint has taken the outputs. This one
        must not be used again."""
        assert program.migration and self.is_ready_for(program) and not self.has_output
        last_word = self.take_mail(to_all=True)
        program.migration.move(self.store)
        if program.warming and (share := self._share_for(program)):
            program.warming.graft(self.store, b"".join(share))
        unsent = self.context.snapshots if program.since == self.program.since else ()  # this version never ran
        snapshots = sorted({*program.migration.snapshots, *unsent})
        self.store.progress = ServiceProgress(resume=self.position, read_to=self._read_to, snapshots=snapshots)
        self.store.progress.sent, self.store.progress.read = self.sent, self._senders.read
        task = ServiceTask(program, self.role, self.partition, self.partitions, self.store)
        task.store.delete_unclaimed()
        task.counts.update(self.counts)
        task.keep, task.unsent = self.keep, last_word
        for offset, record in self._later:
            task.feed(offset, record)
        task._shares = [(offset, piece) for offset, piece in self._shares if piece.version > program.version]
        task.position = self.position
        task._senders.waiting = self._senders.waiting
        task._recall()
        return task

    @property
    def is_drained(self) -> bool:
        return len(self._stopped) == self.partitions and self.watermark >= self._senders.least((SENSE, 0))

    def waiting_items(self, first_offset: int) -> Iterator[WaitingItems]:
        def of_stage(number: int) -> Iterator[WaitingItems]:
            return (WaitingItems(at, number, items) for at, items in self.stages[number].waiting_from(first_offset))

        return merge(*map(of_stage, self.stages), key=lambda waiting: waiting.offset)

    def progress_for(self, child: int, children: int) -> ServiceProgress:
        return ServiceProgress(watermarks=self.watermarks(), snapshots=self.progress().snapshots)

    @property
    def next_due(self) -> int:
        """Until then, the passing of time gives it nothing to do."""
        return min((stage.next_due for stage in self.stages.values()), default=NEVER)

    def watermarks(self) -> dict[int, int]:
        return {number: stage.watermark for number, stage in self.stages.items()}

    def progress(self) -> ServiceProgress:
        return ServiceProgress(
            resume=self.resume,
            read_to=max(self._read_to, self.position),
            watermarks=self.watermarks(),
            heard=self._senders.heard,
            read=self._senders.read,
            snapshots=list(self.context.snapshots) if self.watermark <= self.program.since else [],
        )
