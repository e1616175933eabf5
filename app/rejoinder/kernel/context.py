"""All that the operators of a task are given. They never see the task itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

from rejoinder.kernel.failures import reason_of
from rejoinder.kernel.history import Updates
from rejoinder.kernel.order import Item, Provenance
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.model.channels import Source
from rejoinder.model.types import ID, Event
from rejoinder.native import Outboxes

Trace: TypeAlias = Callable[[Item, str, Any, str, str, dict[str, Any]], None]  # item, rule, key, node, what, values


class Emitted(NamedTuple):
    """An event for sinks. Sorting responses by `order` gives the order of "Time and order"."""

    order: Item
    event: Event
    sinks: tuple[str, ...]
    rule: str | None  # None for an input that a sink takes as it is
    provenance: Provenance = ()
    version: int | None = None  # None stands for that of its checkpoint


class Failure(NamedTuple):
    """A step that could not be done: a dead letter that has no input record of its own."""

    order: Item
    rule: str
    reason: str
    cause: str  # the id of the event that led to it


class Buffer(Protocol):
    def flush(self) -> None:
        """Adds what it has held back to the outboxes."""


@dataclass(eq=False)
class TaskContext:
    role: str
    partition: int
    partitions: int
    store: Store
    sources: Mapping[str, Source]  # a run on files has others than the plan
    outboxes: Mapping[tuple[str, int], Outboxes]  # by the receiving service and stage
    stages: Mapping[int, Stage] = field(default_factory=dict)  # by number; sense has none
    snapshots: Collection[str] = ()  # the objects whose readers must be told of every instance, as the version begins
    trace: Trace | None = None

    # What operators put out
    responses: list[Emitted] = field(default_factory=list)  # publishers hold this very list
    failures: list[Failure] = field(default_factory=list)
    history: dict[tuple[str, Any], Updates] = field(default_factory=dict)  # by object and instance
    counts: Counter[str] = field(default_factory=Counter)

    # What operators register while they are built
    has_history: bool = False  # without it, there may be no topic for history
    gauges: dict[str, list[Callable[[], int]]] = field(default_factory=lambda: defaultdict(list))  # to be added up
    buffers: list[Buffer] = field(default_factory=list)  # each is flushed before a watermark is sent
    input_ends: list[Callable[[int], None]] = field(default_factory=list)  # each is told when a finite input will end
    rules_of: dict[object, str] = field(default_factory=dict)  # by handler, for its dead letters

    def fail(self, item: Item, rule: str, reason: object, cause: str | None) -> None:
        self.failures.append(Failure(item[:4], rule, reason_of(reason), cause or ""))

    def fail_in(self, handler: object, item: Item, event: object, why: Exception) -> None:
        """For what a handler has let out. `event` is what it was given, if anything."""
        cause = event[ID] if isinstance(event, tuple | list) and event[ID:] else None
        self.fail(item, self.rules_of.get(handler, self.role), why, cause if isinstance(cause, str) else None)
