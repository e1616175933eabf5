"""What the tasks of sense and of rule services share: outputs, state, and checkpoints of both."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from rejoinder.engine import counts
from rejoinder.engine.batches import Incompatible, write_batches
from rejoinder.engine.order import Item, Provenance
from rejoinder.engine.program import Program
from rejoinder.engine.store import Changes, Store
from rejoinder.model.types import Event

_UNPACKED_STEPS = 300_000


class Response(NamedTuple):
    """An event for sinks. Sorting responses by `order` gives the order of "Time and order"."""

    order: Item
    event: Event
    sinks: tuple[str, ...]
    rule: str | None  # None for an input that a sink takes as it is
    provenance: Provenance = ()


class Failure(NamedTuple):
    """A step that could not be done: a dead letter that has no input record of its own."""

    order: Item
    rule: str
    reason: str
    cause: str  # the id of the event that led to it


@dataclass
class Checkpoint:
    """All that a task has done since its last checkpoint. It must be written in one transaction, or not at all."""

    batches: list[tuple[str, int, bytes]]  # service, partition of its inbox, record; in order
    responses: list[Response]
    failures: list[Failure]
    changes: Changes
    watermark: int  # the least of the task's stages: its entry in the application's progress


class Task:
    """One partition of one role. It is not thread-safe, and after any failed commit it must be built afresh.

    `rows` are the changes of earlier checkpoints, compacted: the last value of each key that was not deleted.
    The task takes the dictionary over and empties it.
    """

    def __init__(self, program: Program, role: str, partition: int, partitions: int, rows: dict[bytes, bytes]) -> None:
        self.program, self.role, self.partition, self.partitions = program, role, partition, partitions
        self.store = Store(rows)
        self.saved: dict[str, Any] = self.store.progress
        if self.saved and self.saved["shape"] != program.shape:
            raise Incompatible(
                "the stored state belongs to an application of another shape: its event types, correlations, "
                "rules or nodes differ from these files"
            )
        self.counts: Counter[str] = Counter()  # since this object was made; `engine.counts` names them
        self.timer_counts: list[Callable[[], int]] = []  # each counts one operator's running timers, slowly
        self.input_ends: list[Callable[[int], None]] = []  # each is told the time at which a finite input will end
        # Told by code that was compiled for tracing: item, rule, session key, node, what happened, and its values.
        self.trace: Callable[[Item, str, Any, str, str, dict[str, Any]], None] | None = None
        self.responses: list[Response] = []
        self.failures: list[Failure] = []
        # By the receiving service and stage, then by partition. Generated code holds these lists.
        self.outboxes: dict[tuple[str, int], list[list[Item]]] = {
            (stage.service, stage.number): [[] for _ in range(partitions)]
            for stage in program.stages
            if any(sender == role for sender, _ in stage.senders)
        }
        self._saved_at_step = 0
        self._announced: dict[int, int] | None = None  # after a restore, receivers are told again

    def fail(self, item: Item, rule: str, reason: object, cause: str | None) -> None:
        self.failures.append(Failure(item[:4], rule, str(reason), cause or ""))

    def watermarks(self) -> dict[int, int]:
        """By stage: nothing older will follow."""
        raise NotImplementedError

    def progress(self) -> dict[str, Any]:
        """What the next owner needs beside the tables, to go on from here."""
        raise NotImplementedError

    @property
    def watermark(self) -> int:
        return min(self.watermarks().values())

    @property
    def has_output(self) -> bool:
        """Whether a checkpoint would carry more than the passing of time."""
        return bool(self.responses or self.failures or any(any(boxes) for boxes in self.outboxes.values()))

    def checkpoint(self, saving: bool = True) -> Checkpoint:
        """A task that will never be restored need not be `saving`; it then packs its state only to keep it small."""
        watermarks = self.watermarks()
        responses, failures = self.responses[:], self.failures[:]
        self.responses.clear()
        self.failures.clear()
        changes: Changes = []
        if saving or self.counts[counts.STEPS] - self._saved_at_step > _UNPACKED_STEPS:
            self._saved_at_step = self.counts[counts.STEPS]
            changes = self.store.changes({"shape": self.program.shape, **self.progress()})
        return Checkpoint(self._batches(watermarks), responses, failures, changes, self.watermark)

    def _batches(self, watermarks: dict[int, int]) -> list[tuple[str, int, bytes]]:
        """Every receiver hears of a watermark that moved. Silence otherwise lets a service that feeds itself rest."""
        batches: list[tuple[str, int, bytes]] = []
        for service in dict.fromkeys(service for service, _ in self.outboxes):
            awaited = {
                n for s in self.program.stages if s.service == service for role, n in s.senders if role == self.role
            }
            marks = {stage: watermarks[stage] for stage in sorted(awaited)}
            moved = self._announced is None or any(self._announced[stage] != mark for stage, mark in marks.items())
            for target in range(self.partitions):
                stages = {n: boxes[target] for (s, n), boxes in self.outboxes.items() if s == service and boxes[target]}
                if stages or moved:
                    records = write_batches(self.program.shape, self.role, self.partition, stages, marks)
                    batches += [(service, target, record) for record in records]
                for items in stages.values():
                    items.clear()
        self._announced = watermarks
        return batches
