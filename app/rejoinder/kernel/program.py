"""What the compiler gives the engine: the plan's stages, and a way to bind the generated code to a task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.order import DAWN, Handler, Item
from rejoinder.kernel.store import Store
from rejoinder.model.channels import Sink, Source
from rejoinder.model.types import Event
from rejoinder.native import Publisher

SENSE = "sense"
Sender: TypeAlias = tuple[str, int]  # a role and one of its stages; sense is stage 0
Entrance: TypeAlias = Callable[[int, int, int, Event], None]  # takes time, lane, offset and event
Reroute: TypeAlias = Callable[[Item], Iterable[tuple[int, Item]]]  # gives the new tasks that get an item that waits


@dataclass(frozen=True)
class StagePlan:
    service: str
    number: int
    senders: tuple[Sender, ...]  # on every partition


@dataclass(frozen=True)
class Bound:
    """The generated code, bound to one task's state."""

    entrances: dict[str, dict[str, Publisher]]  # in sense: by source and event type, if anything reads that
    channels: dict[int, Handler]  # in a service: what handles an item
    first_event: Entrance | None = None  # in sense: told of each event earlier than all before it


class Rehearsal(Protocol):
    """Builds some of a version's state by a replay of what came before its instant."""

    sources: set[str]  # that the replay reads
    services: set[str]  # each of whose tasks gets a share

    def program(self) -> "Program":
        """For the replay."""

    def share(self, store: Store) -> bytes:
        """Takes it from a task of the replay."""


class Warming(Rehearsal, Protocol):
    def graft(self, store: Store, share: bytes) -> None:
        """Follows `Migration.move`."""


class Migration(Protocol):
    """Leads from one version to the next."""

    @property
    def warming(self) -> Warming | None: ...

    @property
    def snapshots(self) -> frozenset[str]:
        """The business objects that have a reader whose copy begins empty."""

    def move(self, store: Store) -> None:
        """Releases a task's store, and has its rows made to fit the next version."""

    def resume(self, store: Store) -> None:
        """For a restored store in which rows of the last version are left."""

    def event(self, event: Event) -> Event | None:
        """The event as the next version holds it, or None if that cannot."""


@dataclass(frozen=True)
class Program:
    sources: dict[str, Source]
    sinks: dict[str, Sink]
    stages: tuple[StagePlan, ...]  # in the order of their numbers
    shape: int  # of the wire: it changes when batches would mean something else
    bind: Callable[[TaskContext], Bound]  # builds the operators of one task
    rerouter: Callable[[int, int, int], Reroute]  # for a task's number, and the numbers of tasks before and after
    version: int = 0  # its number among the deployed versions
    since: int = DAWN  # it handles what is at this time or later, up to the next version's
    migration: Migration | None = None  # from the version before
    responds_from: int = DAWN  # what is earlier only builds state

    @property
    def warming(self) -> Warming | None:
        return self.migration.warming if self.migration else None

    @property
    def services(self) -> list[str]:
        """The services that have something to run. Each is a role with an inbox."""
        return sorted({stage.service for stage in self.stages})
