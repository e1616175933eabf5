"""What the tasks of sense and of rule services share: outputs, state, and checkpoints of both."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from rejoinder.kernel import counts
from rejoinder.kernel.batches import FORMAT, Incompatible, Piece, Watermarks, batches_of, new_outboxes, take_pieces
from rejoinder.kernel.context import Emitted, Failure, TaskContext
from rejoinder.kernel.history import HistoryRecord, records_of
from rejoinder.kernel.order import DAWN, NEVER, Item
from rejoinder.kernel.packing import Changes, pack
from rejoinder.kernel.program import Program
from rejoinder.kernel.progress import Progress
from rejoinder.kernel.store import Saved, Store

_UNPACKED_STEPS = 300_000


Loaded: TypeAlias = tuple[str, int, int, int]  # a table's source and partition, an end offset, and its rows' time


class Mail(NamedTuple):
    """A record for an inbox."""

    service: str
    partition: int
    record: bytes


class WaitingItems(NamedTuple):
    offset: int  # in the inbox
    stage: int
    items: list[Item]


class Late(NamedTuple):
    """From this offset on, each older event of the partition was handled at `time`."""

    source: str
    partition: int
    offset: int
    time: int
    edge: int | None = None  # the newest event or the wall clock, which `time` had followed


class Start(NamedTuple):
    """Where the reading of a partition began. One without a partition says that the source has a new topic."""

    source: str
    partition: int | None
    offset: int


@dataclass
class Checkpoint:
    """All that a task has done since its last checkpoint. It must be written in one transaction, or not at all."""

    batches: list[Mail]  # in order
    responses: list[Emitted]
    failures: list[Failure]
    changes: Changes
    watermark: int  # the least of the task's stages: its entry in the application's progress
    version: int = 0
    late: list[Late] = field(default_factory=list)
    history: list[HistoryRecord] = field(default_factory=list)  # in order
    loads: list[Loaded] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    watermarks: bytes | None = None  # packed `Watermarks`, if one that others wait for has moved


class Task:
    """One partition of one role. It is not thread-safe, and after any failed commit it must be built afresh.

    `rows` are the changes of earlier checkpoints, compacted: the last value of each key that was not deleted.
    The task takes the dictionary over and empties it. At a deploy it gets its predecessor's store instead.
    """

    def __init__(self, program: Program, role: str, partition: int, partitions: int, rows: Saved) -> None:
        self.program, self.role, self.partition, self.partitions = program, role, partition, partitions
        self.store = rows if isinstance(rows, Store) else Store(rows)
        if self.store.progress.shape not in (None, program.shape):
            raise Incompatible(
                "the stored state belongs to an application of another shape: its event types, correlations "
                "or rules differ from these files"
            )
        outboxes = {
            (stage.service, stage.number): new_outboxes(partitions)
            for stage in program.stages
            if any(sender == role for sender, _ in stage.senders)
        }
        self.context = TaskContext(role, partition, partitions, self.store, program.sources, outboxes)
        self.late: list[Late] = []
        self.loads: list[Loaded] = []
        self.starts: list[Start] = []
        self._saved_at_step = 0
        self._announced: dict[int, int] = {}  # after a restore, receivers are told again
        self._awaited = sorted({n for stage in program.stages for sender, n in stage.senders if sender == role})
        self.sent = self.store.progress.sent
        self.unsent: list[Mail] = []  # the last word of the version before

    @property
    def counts(self) -> Counter[str]:
        """Since this object was made."""
        return self.context.counts

    def gauge(self, name: str) -> int:
        return sum(read() for read in self.context.gauges[name])

    def watermarks(self) -> dict[int, int]:
        """By stage: nothing older will follow."""
        raise NotImplementedError

    def progress(self) -> Progress:
        return Progress()

    def progress_for(self, child: int, children: int) -> Progress:
        """What it leaves to one of the tasks that take its place in a rescale."""
        raise NotImplementedError

    def waiting_items(self, first_offset: int) -> Iterator[WaitingItems]:
        """In the order of the inbox."""
        return iter(())

    @property
    def is_drained(self) -> bool:
        """Whether sense has stopped for a rescale, and this task has done all that it can."""
        raise NotImplementedError

    @property
    def watermark(self) -> int:
        return min(self.watermarks().values(), default=NEVER)

    @property
    def oldest_version(self) -> int:
        """It has finished with all before this one."""
        return self.program.version

    @property
    def has_output(self) -> bool:
        """Whether a checkpoint would carry more than the passing of time."""
        sends = self.unsent or any(self.context.outboxes.values())
        return bool(self.context.responses or self.context.failures or self.context.history or sends)

    @property
    def packed_bytes(self) -> int:
        """Of items for other tasks, since this object was made."""
        return sum(outboxes.size for outboxes in self.context.outboxes.values())

    def checkpoint(self, saving: bool = True, is_last: bool = False) -> Checkpoint:
        """A task that will never be restored need not be `saving`; it then packs its state only to keep it small.

        `is_last` says that its watermarks are the last of its version.
        """
        context = self.context
        responses, failures = context.responses[:], context.failures[:]
        if (first := self.program.responds_from) > DAWN:
            responses = [response for response in responses if response.order[0] >= first]
            failures = [failure for failure in failures if failure.order[0] >= first]
        context.responses.clear()
        context.failures.clear()
        updates = [*self.store.take_history(), *context.history.values()] if saving and context.has_history else []
        history = [record for each in updates for record in records_of(each)]
        context.history.clear()
        batches = self.take_mail(to_all=is_last)
        changes: Changes = []
        if saving or self.counts[counts.STEPS] - self._saved_at_step > _UNPACKED_STEPS:
            self._saved_at_step = self.counts[counts.STEPS]
            progress = self.progress()
            progress.shape, progress.version, progress.sent = self.program.shape, self.program.version, self.sent
            changes = self.store.changes(progress)
        checkpoint = Checkpoint(batches, responses, failures, changes, self.watermark, self.program.version)
        checkpoint.history, checkpoint.watermarks = history, self._announcement()
        checkpoint.late, self.late = self.late, []
        checkpoint.loads, self.loads = self.loads, []
        checkpoint.starts, self.starts = self.starts, []
        return checkpoint

    def _awaited_watermarks(self) -> dict[int, int]:
        watermarks = self.watermarks()
        return {stage: watermarks[stage] for stage in self._awaited}

    def _announcement(self) -> bytes | None:
        """Silence while nothing moves lets a service that feeds itself rest."""
        if (marks := self._awaited_watermarks()) == self._announced:
            return None
        self._announced = marks
        sent = {service: self.sent[service] for service, _ in self.context.outboxes}
        return pack(Watermarks(FORMAT, self.role, self.partition, self.program.version, marks, sent))

    def take_mail(self, to_all: bool, stops: bool = False) -> list[Mail]:
        """A receiver gets a batch without items only twice: as its first, which puts the sender's `Watermarks` behind
        all that the inbox held before, and `to_all`, at the end of a version or when it `stops`."""
        mail, self.unsent = self.unsent, []
        shape, version, marks = self.program.shape, self.program.version, self._awaited_watermarks()
        for buffer in self.context.buffers:
            buffer.flush()
        for service in dict.fromkeys(service for service, _ in self.context.outboxes):
            sent = self.sent.setdefault(service, [0] * self.partitions)
            for target in range(self.partitions):
                stages = self._take_pieces(service, target)
                if stages or to_all or not sent[target]:
                    batches = batches_of(shape, self.role, self.partition, stages, marks, version)
                    batches[-1].stops = stops
                    for batch in batches:
                        batch.number = sent[target] = sent[target] + 1
                        mail.append(Mail(service, target, pack(batch)))
        return mail

    def _take_pieces(self, service: str, target: int) -> dict[int, list[Piece]]:
        """By stage."""
        stages = ((stage, boxes) for (name, stage), boxes in self.context.outboxes.items() if name == service)
        return {stage: pieces for stage, boxes in stages if (pieces := take_pieces(boxes, target))}
