"""The records of `<name>.versions`, and what they add up to.

The topic has one partition and is never compacted. Everyone reads it in the same order, and of two records that claim
the same thing the first counts. That is the only agreement that deploys need.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count, product
from typing import TypeAlias

import msgspec

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.topics import FIRST_EPOCH, Epoch
from rejoinder.cluster.versions import stored_files
from rejoinder.cluster.versions.warmth import Learning, Warmth, Warmths
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE
from rejoinder.model.files import Files

FORMAT = 2


class Stored(msgspec.Struct, frozen=True, tag="version", omit_defaults=True):
    """A version. It counts only if its number is the next, and none of those that it skips has an instant."""

    number: int
    author: str
    time: int  # by the wall clock
    message: str
    reset: tuple[str, ...]
    services: tuple[str, ...]
    files: bytes  # compressed JSON
    token: str  # by which its writer knows it
    skips: int = 0  # how many of the versions before it never take effect
    awaits: tuple[str, ...] = ()  # the services that must have a worker for it, before it gets an instant
    warm: tuple[str, ...] = ()  # the names whose state is built from history


class Proposal(msgspec.Struct, frozen=True, tag="proposal"):
    """A task of sense has sent nothing from this time on, and waits. The greatest proposal is the version's instant."""

    version: int
    partition: int
    partitions: int
    time: int


class Arrival(msgspec.Struct, frozen=True, tag="arrival"):
    """A task has committed all that the versions before this one had to do."""

    version: int
    role: str
    partition: int


class Readiness(msgspec.Struct, frozen=True, tag="readiness"):
    """A worker of this role can run the version."""

    version: int
    role: str


class Obstacle(msgspec.Struct, frozen=True, tag="obstacle"):
    """Why a worker finds that the version has to wait."""

    version: int
    reason: str


class Rescale(msgspec.Struct, frozen=True, tag="rescale"):
    """It counts only if its number is the next, and its version is the latest and in effect. Later ones wait for it."""

    number: int
    before: int  # tasks in each role
    partitions: int
    version: int
    author: str
    time: int
    token: str


class Handover(msgspec.Struct, frozen=True, tag="handover"):
    """A task has committed all that it leaves to the new tasks. These begin once every task has."""

    rescale: int
    role: str
    partition: int


Record: TypeAlias = Rescale | Handover | Stored | Proposal | Arrival | Readiness | Obstacle | Warmth | Learning


class _Framed(msgspec.Struct):
    format: int
    record: msgspec.Raw


def encode(record: Record) -> bytes:
    """In the oldest format that holds it, so that a reader of that stops only where it would go wrong."""
    needs_format_2 = isinstance(record, Stored) and bool(record.skips or record.awaits or record.warm)
    needs_format_2 |= isinstance(record, Rescale | Handover | Warmth | Learning)
    return msgspec.json.encode({"format": FORMAT if needs_format_2 else 1, "record": record})


def decode(value: bytes) -> Record | None:
    """None for what Rejoinder did not write."""
    try:
        framed = msgspec.json.decode(value, type=_Framed)
        if framed.format > FORMAT:
            raise CannotRun(f"the versions topic holds a record of format {framed.format}; this release reads {FORMAT}")
        record: Record = msgspec.json.decode(framed.record, type=Record)
    except msgspec.DecodeError:
        return None
    return record


def pack_files(files: Files) -> bytes:
    return stored_files.pack(files)


@dataclass(frozen=True)
class Version:
    number: int
    author: str
    time: int
    message: str
    reset: tuple[str, ...]
    instant: int | None  # of event time, once the tasks of sense have agreed on it
    in_effect: bool  # every task has changed over
    packed: bytes = field(repr=False)
    follows: int = 0  # the version that it takes over from
    is_skipped: bool = False
    obstacle: str = ""  # why it waits, or waited until it was skipped
    warm: tuple[str, ...] = ()
    warmth: Warmth | None = None  # once a worker has begun to warm it

    @property
    def is_warming(self) -> bool:
        is_delivered = self.warmth and self.warmth.step == "delivered"
        return bool(self.warm) and not (self.is_skipped or self.in_effect or is_delivered)

    @property
    def files(self) -> Files:
        return stored_files.unpack(self.packed)


class Ledger:
    """One thread may add while others read."""

    def __init__(self) -> None:
        self.stored: list[Stored] = []
        self._proposals: dict[int, dict[int, int]] = {}  # by version and partition
        self._instants = {1: DAWN}
        self._arrivals: dict[tuple[str, int], int] = {}
        self._partitions = 0
        self._skipped: set[int] = set()
        self._ready: set[Readiness] = set()
        self._obstacles: dict[int, list[str]] = {}  # by version
        self.agreed = 1  # the newest version that has an instant
        self.warmths = Warmths()
        self._setbacks = Counter[int]()  # by version
        self.responds_from = DAWN
        self.rescales: list[Rescale] = []
        self.epochs = [FIRST_EPOCH]  # and one after each rescale
        self.epoch = FIRST_EPOCH  # that of the tasks which may run
        self._handovers: set[Handover] = set()

    @property
    def latest(self) -> int:
        return len(self.stored)

    def add(self, record: Record) -> None:
        if self.has(record):
            return
        if isinstance(record, Stored):
            self._store(record)
        elif isinstance(record, Rescale):
            self._store_rescale(record)
        elif isinstance(record, Handover):
            self._note_handover(record)
        elif isinstance(record, Warmth):
            self.warmths.add(record)
            # A worker that still has an obstacle says so again.
            self._setbacks[record.version] += bool(self._obstacles.pop(record.version, None))
        elif isinstance(record, Learning):
            self.responds_from = record.until
        elif isinstance(record, Arrival):
            self._arrivals[record.role, record.partition] = record.version
        elif isinstance(record, Readiness):
            self._ready.add(record)
        elif isinstance(record, Obstacle):
            self._obstacles.setdefault(record.version, []).append(record.reason)
        elif record.version not in self._skipped:
            times, self._partitions = self._proposals.setdefault(record.version, {}), record.partitions
            times[record.partition] = record.time
            if len(times) == record.partitions:
                self._instants[record.version] = max(times.values())
                self.agreed = max(self.agreed, record.version)

    def _store(self, record: Stored) -> None:
        skipped = range(record.number - record.skips, record.number)
        if record.number == self.latest + 1 and not any(number in self._instants for number in skipped):
            self._skipped = self._skipped.union(skipped)
            self.stored.append(record)

    def _store_rescale(self, record: Rescale) -> None:
        is_next = record.number == len(self.rescales) + 1
        if is_next and record.version == self.latest and self.is_in_effect(self.latest):
            self.epochs.append(self.epoch_after(record))
            self.rescales.append(record)

    def epoch_after(self, rescale: Rescale) -> Epoch:
        first = self.rescales[0] if self.rescales else rescale
        return Epoch(rescale.number, rescale.partitions, first.before, rescale.version)

    def _note_handover(self, record: Handover) -> None:
        self._handovers.add(record)
        if self.next_rescale and not self.not_handed_over():
            self.epoch = self.epochs[self.epoch.number + 1]

    @property
    def next_rescale(self) -> Rescale | None:
        """The one that is under way."""
        return next(iter(self.rescales[self.epoch.number :]), None)

    def not_handed_over(self) -> list[tuple[str, int]]:
        if not (rescale := self.next_rescale):
            return []
        tasks = product((SENSE, *self.services(rescale.version)), range(rescale.before))
        return [task for task in tasks if Handover(rescale.number, *task) not in self._handovers]

    def has(self, record: Record) -> bool:
        """Whether this, or what takes its place, is there."""
        if isinstance(record, Stored):
            return record.number <= self.latest
        if isinstance(record, Rescale):
            return record.number <= len(self.rescales)
        if isinstance(record, Handover):
            return record in self._handovers
        if isinstance(record, Warmth):
            return record.version in self.warmths.delivered
        if isinstance(record, Learning):
            return self.responds_from > DAWN
        if isinstance(record, Arrival):
            return record.version <= self._arrived_at((record.role, record.partition))
        if isinstance(record, Readiness):
            return record in self._ready
        if isinstance(record, Obstacle):
            return record.reason in self._obstacles.get(record.version, ())
        return record.partition in self._proposals.get(record.version, ())

    def instant(self, number: int) -> int | None:
        return self._instants.get(number)

    def after(self, number: int) -> int:
        """The version that takes over from this one. It may not be stored yet."""
        return next(later for later in count(number + 1) if later not in self._skipped)

    def before(self, number: int) -> int:
        return number - 1 - self.stored[number - 1].skips

    def since(self, first: int) -> list[int]:
        """That version and the later ones, without those that are skipped."""
        skipped = self._skipped
        return [number for number in range(first, self.latest + 1) if number not in skipped]

    @property
    def waiting(self) -> list[int]:
        return self.since(self.agreed + 1)

    def obstacle(self, number: int) -> str:
        return self._obstacles.get(number, [""])[-1] if number not in self._instants else ""

    def has_failed(self, number: int) -> bool:
        """Whether a replay for it has had to begin again after an obstacle more than once."""
        return self._setbacks[number] > 1

    def services(self, number: int) -> tuple[str, ...]:
        return self.stored[number - 1].services if 0 < number <= self.latest else ()

    def unmanned(self, number: int) -> list[str]:
        """The services that the version awaits a worker for."""
        return [role for role in self.stored[number - 1].awaits if Readiness(number, role) not in self._ready]

    def may_get_instant(self, number: int) -> bool:
        is_cold = self.stored[number - 1].warm and number not in self.warmths.caught_up
        return not is_cold and not self.unmanned(number)

    @property
    def to_warm(self) -> int:
        """The version that needs a replay now, or 0. It follows the service from the version before."""
        later = (number for number in self.since(self.oldest_running + 1) if self.before(number) <= self.agreed)
        return next((n for n in later if self.stored[n - 1].warm and n not in self.warmths.delivered), 0)

    def awaited(self, number: int) -> list[tuple[str, int]]:
        """The tasks that have not changed to a version whose instant is agreed."""
        roles = dict.fromkeys([SENSE, *self.services(self.before(number)), *self.services(number)])
        tasks = ((role, partition) for role in roles for partition in range(self._partitions))
        return [task for task in tasks if self._arrived_at(task) < number]

    def _arrived_at(self, task: tuple[str, int]) -> int:
        return max(self._arrivals.get(task, 1), self.epochs[-1].version)

    def is_in_effect(self, number: int) -> bool:
        return number in self._instants and number <= self.latest and not self.awaited(number)

    @property
    def oldest_running(self) -> int:
        """No task that has anything to do is at an earlier version."""
        return next((n for n in self.since(1) if not self.is_in_effect(self.after(n))), 0)

    def version(self, number: int) -> Version:
        stored = self.stored[number - 1]
        return Version(
            number=number,
            author=stored.author,
            time=stored.time,
            message=stored.message,
            reset=stored.reset,
            instant=self.instant(number),
            in_effect=self.is_in_effect(number),
            packed=stored.files,
            follows=self.before(number),
            is_skipped=number in self._skipped,
            obstacle=self.obstacle(number),
            warm=stored.warm,
            warmth=self.warmths.of(number),
        )
