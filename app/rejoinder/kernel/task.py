"""What the tasks of sense and of rule services share: outputs, state, and checkpoints of both."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from rejoinder.kernel import counts
from rejoinder.kernel.batches import Incompatible, Piece, pieces_of, write_batches
from rejoinder.kernel.context import Emitted, Failure, TaskContext
from rejoinder.kernel.history import HistoryRecord, records_of
from rejoinder.kernel.order import NEVER, Item
from rejoinder.kernel.packing import Changes
from rejoinder.kernel.program import Program
from rejoinder.kernel.progress import Progress
from rejoinder.kernel.store import Saved, Store

_UNPACKED_STEPS = 300_000
_WORTH_PACKING = 64  # items in an outbox


Loaded: TypeAlias = tuple[str, int, int, int]  # a table's source and partition, an end offset, and its rows' time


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

    batches: list[tuple[str, int, bytes]]  # service, partition of its inbox, record; in order
    responses: list[Emitted]
    failures: list[Failure]
    changes: Changes
    watermark: int  # the least of the task's stages: its entry in the application's progress
    version: int = 0
    late: list[Late] = field(default_factory=list)
    history: list[HistoryRecord] = field(default_factory=list)  # in order
    loads: list[Loaded] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)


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
        outboxes: dict[tuple[str, int], list[list[Item]]] = {
            (stage.service, stage.number): [[] for _ in range(partitions)]
            for stage in program.stages
            if any(sender == role for sender, _ in stage.senders)
        }
        self.context = TaskContext(role, partition, partitions, self.store, program.sources, outboxes)
        self.late: list[Late] = []
        self.loads: list[Loaded] = []
        self.starts: list[Start] = []
        self.packed_bytes = 0  # of items for other tasks, since this object was made
        self._packed: dict[tuple[str, int], dict[int, list[Piece]]] = {}  # by service and partition, then by stage
        self._saved_at_step = 0
        self._announced: dict[int, int] | None = None  # after a restore, receivers are told again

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
        sends = self._packed or any(map(any, self.context.outboxes.values()))
        return bool(self.context.responses or self.context.failures or self.context.history or sends)

    def pack_outboxes(self, least: int = _WORTH_PACKING) -> None:
        """Items are packed faster while the processor's cache still holds them, and then take far less room."""
        for (service, stage), boxes in self.context.outboxes.items():
            for target, items in enumerate(boxes):
                if len(items) >= least:
                    pieces = list(pieces_of(items))
                    self._packed.setdefault((service, target), {}).setdefault(stage, []).extend(pieces)
                    self.packed_bytes += sum(len(packed) for _, _, packed, _ in pieces)
                    items.clear()

    def checkpoint(self, saving: bool = True) -> Checkpoint:
        """A task that will never be restored need not be `saving`; it then packs its state only to keep it small."""
        watermarks = self.watermarks()
        context = self.context
        responses, failures = context.responses[:], context.failures[:]
        context.responses.clear()
        context.failures.clear()
        updates = [*self.store.take_history(), *context.history.values()] if saving and context.has_history else []
        history = [record for each in updates for record in records_of(each)]
        context.history.clear()
        changes: Changes = []
        if saving or self.counts[counts.STEPS] - self._saved_at_step > _UNPACKED_STEPS:
            self._saved_at_step = self.counts[counts.STEPS]
            progress = self.progress()
            progress.shape, progress.version = self.program.shape, self.program.version
            changes = self.store.changes(progress)
        batches = self._batches(watermarks)
        late, self.late = self.late, []
        loads, self.loads = self.loads, []
        starts, self.starts = self.starts, []
        version = self.program.version
        return Checkpoint(batches, responses, failures, changes, self.watermark, version, late, history, loads, starts)

    def _batches(self, watermarks: dict[int, int]) -> list[tuple[str, int, bytes]]:
        """Every receiver hears of a watermark that moved. Silence otherwise lets a service that feeds itself rest."""
        batches: list[tuple[str, int, bytes]] = []
        shape, version = self.program.shape, self.program.version
        for buffer in self.context.buffers:
            buffer.flush()
        self.pack_outboxes(1)
        for service in dict.fromkeys(service for service, _ in self.context.outboxes):
            awaited = {
                n for s in self.program.stages if s.service == service for role, n in s.senders if role == self.role
            }
            marks = {stage: watermarks[stage] for stage in sorted(awaited)}
            moved = self._announced is None or any(self._announced[stage] != mark for stage, mark in marks.items())
            for target in range(self.partitions):
                stages = self._packed.pop((service, target), {})
                if stages or moved:
                    records = write_batches(shape, self.role, self.partition, stages, marks, version)
                    batches += [(service, target, record) for record in records]
        self._announced = watermarks
        return batches
