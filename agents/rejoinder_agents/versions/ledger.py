"""The records of `<name>.versions`, and what they add up to.

The topic has one partition and is never compacted. Everyone reads it in the same order, and of two records that claim
the same thing the first counts. That is the only agreement that deploys need.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

import msgspec

from rejoinder.compiler import stored_files
from rejoinder.engine.order import DAWN
from rejoinder.engine.program import SENSE
from rejoinder.model.files import Files
from rejoinder_agents.errors import CannotRun

FORMAT = 1


class Stored(msgspec.Struct, frozen=True, tag="version"):
    """A version. It counts only if its number is the next."""

    number: int
    author: str
    time: int  # by the wall clock
    message: str
    reset: tuple[str, ...]
    services: tuple[str, ...]
    files: bytes  # compressed JSON
    token: str  # by which its writer knows it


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


Record: TypeAlias = Stored | Proposal | Arrival


class _Framed(msgspec.Struct):
    format: int
    record: msgspec.Raw


def encode(record: Record) -> bytes:
    return msgspec.json.encode({"format": FORMAT, "record": record})


def decode(value: bytes) -> Record | None:
    """None for what Rejoinder did not write."""
    try:
        framed = msgspec.json.decode(value, type=_Framed)
        if framed.format != FORMAT:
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

    @property
    def latest(self) -> int:
        return len(self.stored)

    def add(self, record: Record) -> None:
        if self.has(record):
            return
        if isinstance(record, Stored):
            self.stored += [record] if record.number == self.latest + 1 else []
        elif isinstance(record, Arrival):
            self._arrivals[record.role, record.partition] = record.version
        else:
            times, self._partitions = self._proposals.setdefault(record.version, {}), record.partitions
            times[record.partition] = record.time
            if len(times) == record.partitions:
                self._instants[record.version] = max(times.values())

    def has(self, record: Record) -> bool:
        """Whether this, or what takes its place, is there."""
        if isinstance(record, Stored):
            return record.number <= self.latest
        if isinstance(record, Arrival):
            return record.version <= self._arrivals.get((record.role, record.partition), 1)
        return record.partition in self._proposals.get(record.version, ())

    def instant(self, number: int) -> int | None:
        return self._instants.get(number)

    def services(self, number: int) -> tuple[str, ...]:
        return self.stored[number - 1].services if 0 < number <= self.latest else ()

    def awaited(self, number: int) -> list[tuple[str, int]]:
        """The tasks that have not changed to a version whose instant is agreed."""
        roles = dict.fromkeys([SENSE, *self.services(number - 1), *self.services(number)])
        tasks = ((role, partition) for role in roles for partition in range(self._partitions))
        return [task for task in tasks if self._arrivals.get(task, 1) < number]

    def is_in_effect(self, number: int) -> bool:
        return number in self._instants and not self.awaited(number)

    @property
    def oldest_running(self) -> int:
        """No task that has anything to do is at an earlier version."""
        return next((n for n in range(1, self.latest) if not self.is_in_effect(n + 1)), self.latest)

    def version(self, number: int) -> Version:
        s, state = self.stored[number - 1], (self.instant(number), self.is_in_effect(number))
        return Version(s.number, s.author, s.time, s.message, s.reset, *state, s.files)
