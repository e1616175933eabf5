"""One partition of a changelog on local disk. It needs no task and no plan, and is only ever a cache."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

import msgspec
from confluent_kafka import Message

from rejoinder.cluster.copy_folder import CopyFolder, words_for_lack_of_room
from rejoinder.cluster.table import ASIDE, Aside
from rejoinder.kernel.budget import Budget
from rejoinder.kernel.packing import Changes
from rejoinder.kernel.saved_rows import RowsOnDisk
from rejoinder.native import DiskDamaged

# Seconds of changes that a restart may have to read again. A row that is gone by then never costs a write.
FLUSH_EVERY = 30.0
_SMALL_BUFFER = 4 * 2**20  # bytes, which a take-over flushes in a moment
_LEAST_PATIENCE = 60  # seconds for which a copy that is being read into may lag, or no restore could end
T = TypeVar("T")
_flushers = ThreadPoolExecutor(2, "flushing")


class ChangelogFacts(NamedTuple):
    topic: str
    id: str
    tombstones_last: float  # seconds


class Outdated(DiskDamaged):
    """The changelog can no longer bring the copy up to date."""


class Note(msgspec.Struct):
    """Where a copy stands. It is flushed with the rows."""

    position: int  # reading on from here makes it right. It may have some of those records already
    as_of: float  # by the wall clock: no record that it lacks and that deletes one of its rows is older
    asides: dict[bytes, Aside]


class LocalCopy:
    """Its methods block, and have one user at a time. After `DiskDamaged`, close it: the next to open it begins anew.

    They raise CannotRun if the disk is full.
    """

    def __init__(self, folder: CopyFolder, facts: ChangelogFacts, budget: Budget) -> None:
        self.facts, self.path = facts, folder.path
        self._folder: CopyFolder | None = folder
        self._opened_at = time.time()
        self.rows = RowsOnDisk(folder.tree, budget)
        self.get = self.rows.get
        stored = self.rows.note
        self._note = msgspec.msgpack.decode(stored, type=Note) if stored else Note(0, self._opened_at, {})
        self.rows.note = msgspec.msgpack.encode(self._note)
        self._flushed_at = time.monotonic()
        self.flushing: Future[None] | None = None  # the last of `flush_soon`

    @property
    def position(self) -> int:
        return self._note.position

    @property
    def asides(self) -> dict[bytes, Aside]:
        return self._note.asides

    @property
    def _is_old(self) -> bool:
        """Whether tombstones that it needs may be gone."""
        as_of, patience = self._note.as_of, self.facts.tombstones_last / 2
        return abs(time.time() - as_of) > (patience if as_of < self._opened_at else max(patience, _LEAST_PATIENCE))

    def check_within(self, beginning: int, end: int) -> None:
        if self.position and not beginning <= self.position <= end:
            self._give_up(f"the copy stands at offset {self.position}, and the changelog has {beginning} to {end}")

    def follow(self, messages: Sequence[Message]) -> None:
        """Takes the next committed records."""
        if not messages:
            return
        note, changes = self._note, Changes()
        for message in messages:
            key, value = message.key() or b"", message.value()
            if key[:1] != ASIDE:
                changes.append((key, value))
            elif value is None:
                note.asides.pop(key, None)
            else:
                note.asides[key] = Aside(message.offset() or 0, value)
        if not self._is_old:
            note.as_of = max(note.as_of, min(time.time(), messages[-1].timestamp()[1] / 1000))
        elif any(self.get(key) != value for key, value in dict(changes).items()):
            # Each checkpoint changes a row that compaction keeps. So if nothing changes, it has missed nothing.
            self._give_up("the copy is older than the changelog's tombstones")
        self.rows.apply(changes)
        note.position = (messages[-1].offset() or 0) + 1
        self.check()
        if self.is_flush_due():
            self.flush()

    def reached(self, end: int) -> None:
        """The reader has found nothing more before that offset."""
        self._note.position = max(self.position, end)
        self._note.as_of = self._opened_at if self._is_old else time.time()

    def stay_ready(self) -> None:
        """For a standby that is current."""
        if self.rows.disk.buffered > _SMALL_BUFFER:
            self.flush()

    def is_flush_due(self) -> bool:
        is_late = time.monotonic() - self._flushed_at > min(FLUSH_EVERY, self.facts.tombstones_last / 8)
        return self.rows.is_buffer_full() or is_late

    def flush(self) -> None:
        """For one who follows."""
        self.seal()
        self._flush_sealed(self.position, self._note.as_of)

    def seal(self) -> None:
        self.rows.seal()
        self._flushed_at = time.monotonic()

    def flush_soon(self, position: int, as_of: float) -> None:
        """For its task. What is sealed must be committed, and hold all that the changelog has before `position`."""
        self.flushing = _flushers.submit(self._flush_sealed, position, as_of)

    def _flush_sealed(self, position: int, as_of: float) -> None:
        self._note.position, self._note.as_of = position, as_of
        with words_for_lack_of_room(self.path):
            self.rows.flush(msgspec.msgpack.encode(self._note))
        if folder := self._folder:
            folder.merge_soon()

    def build(self, build: Callable[[], T]) -> T:
        """Has a task built on its rows, once it has caught up."""
        if self.rows.disk.buffered:
            self.flush()
        with words_for_lack_of_room(self.path):
            return build()

    def check(self) -> None:
        """Raises what has gone wrong in the background."""
        self.rows.disk.check()
        if self.flushing and self.flushing.done():
            self.flushing.result()
        if folder := self._folder:
            folder.check()

    def _give_up(self, reason: str) -> None:
        if folder := self._folder:
            folder.discard()
        raise Outdated(reason)

    def close(self) -> None:
        """Drops what is not flushed or being flushed. Any thread may call it, also twice."""
        wait(filter(None, [self.flushing]))
        folder, damage = self._folder, self.rows.disk.damage
        self.rows.close()
        if folder and damage:
            folder.discard()
        self._folder = self.flushing = None
