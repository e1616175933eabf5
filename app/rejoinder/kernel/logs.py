"""Queues inside state that can grow large: a window's values, a join's events.

A log is saved inside its owner's row with just its newest entries. Older ones are sealed into chunks with rows of their
own and written once, so a checkpoint costs what changed. A long log stays in memory while its owner is packed,
until it is evicted.
"""

import re
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, MutableMapping
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakSet

from msgspec.msgpack import Decoder, Ext

from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.packing import LOG, pack_with_marks, packer, read_extension, unpack, write_late_id
from rejoinder.kernel.summaries import Summaries

CHUNK = 64
_SHORT = 8  # a shorter log is cheaper to unpack again than to keep
_ENTRY_BYTES = 300  # of memory, roughly
_RELOADED = 1000  # entries. A log is spared for one checkpoint for each so many, since it is read back whole
TABLE = "chunk"
# The header of MessagePack's extension LOG, and a serial that is not 0. It may also match inside other values.
# It looks behind, because a search is several times quicker if it begins with a fixed byte.
_LONG_LOG = re.compile(rb"%c(?:(?<=\xc7..)|(?<=\xc8...)|(?<=\xc9.....)|(?<=\xd8.))(?!\0{8})" % LOG, re.DOTALL)


class Log:
    """Entries are appended to `entries` and leave through `pop`. They never change."""

    __slots__ = ("entries", "first_chunk", "head", "sealed", "serial", "summary")

    def __init__(self, entries: Iterable[Any] = ()) -> None:
        self.entries = deque(entries)
        self.summary: Any = None  # what its user derives from the entries; never saved
        self.serial = 0
        # Counted over all entries ever appended: the oldest one left, and the stretch that chunks hold.
        self.head = self.first_chunk = self.sealed = 0

    def pop(self) -> Any:
        self.head += 1
        return self.entries.popleft()


def _write_whole(log: Log | LateId) -> Ext:
    if isinstance(log, LateId):
        return write_late_id(log)
    return Ext(LOG, bytes(8) + pack_with_marks((log.head, log.head, log.head, list(log.entries))))


pack_whole = packer(_write_whole)  # for another task: the row holds all entries of its logs


class _Resident(NamedTuple):
    log: Log
    entries: int  # when it was last packed
    used_in: int  # the number of a save


class Logs:
    """Packs and unpacks rows that hold logs. A log that was unpacked and not packed again is deleted."""

    def __init__(self, chunks: MutableMapping[Any, bytes], next_serial: Callable[[], int]) -> None:
        self._chunks, self._next_serial = chunks, next_serial
        self._resident: OrderedDict[int, _Resident] = OrderedDict()  # the last is the latest that was packed
        self._in_doubt: dict[int, Log] = {}
        self._entries = self._saves = 0
        self.summaries = WeakSet[Summaries]()  # of several logs each; they are counted and evicted along with logs
        self.pack = packer(self._write)
        self.unpack = Decoder(ext_hook=self._read).decode
        self.read = Decoder(ext_hook=self._find).decode  # for a row that stays packed as it is
        self.peek = Decoder(ext_hook=lambda code, data: None if code == LOG else read_extension(code, data)).decode

    def _write(self, log: Log | LateId) -> Ext:
        if isinstance(log, LateId):
            return write_late_id(log)
        if not log.serial and len(log.entries) >= _SHORT:
            log.serial = self._next_serial()
        if log.serial:
            self._in_doubt.pop(log.serial, None)
            self._let_go(log.serial)
            self._resident[log.serial] = _Resident(log, len(log.entries), self._saves)
            self._entries += len(log.entries)
        while log.first_chunk < log.sealed and log.first_chunk + CHUNK <= log.head:
            del self._chunks[log.serial, log.first_chunk]
            log.first_chunk += CHUNK
        if log.head >= log.sealed:
            log.first_chunk = log.sealed = log.head
        tail = list(islice(reversed(log.entries), log.head + len(log.entries) - log.sealed))[::-1]
        whole = len(tail) // CHUNK * CHUNK
        for start in range(0, whole, CHUNK):
            self._chunks[log.serial, log.sealed] = pack_with_marks(tail[start : start + CHUNK])
            log.sealed += CHUNK
        return Ext(LOG, log.serial.to_bytes(8) + pack_with_marks((log.head, log.first_chunk, log.sealed, tail[whole:])))

    def _read(self, code: int, data: memoryview) -> Any:
        found = self._find(code, data)
        if code == LOG and found.serial:
            self._in_doubt[found.serial] = found
        return found

    def _find(self, code: int, data: memoryview) -> Any:
        if code != LOG:
            return read_extension(code, data)
        serial = int.from_bytes(data[:8])
        if resident := self._resident.get(serial):
            return resident.log
        head, first_chunk, sealed, tail = unpack(data[8:])
        older = [entry for at in range(first_chunk, sealed, CHUNK) for entry in unpack(self._chunks[serial, at])]
        log = Log(older[head - first_chunk :] + tail)
        log.serial, log.head, log.first_chunk, log.sealed = serial, head, first_chunk, sealed
        return log

    def _let_go(self, serial: int) -> None:
        if resident := self._resident.pop(serial, None):
            self._entries -= resident.entries

    def made_whole(self, packed: bytes) -> bytes:
        """As `pack_whole` would give it."""
        return pack_whole(self.read(packed)) if _LONG_LOG.search(packed) else packed

    def copy(self, packed: bytes) -> Any:
        """Nothing that is done to it is saved."""
        return self.read(self.made_whole(packed))

    def discard(self, packed: bytes) -> None:
        """Deletes the row's logs."""
        if _LONG_LOG.search(packed):
            self.unpack(packed)

    def delete_unused(self) -> None:
        """Comes when all rows have been packed."""
        for serial, log in self._in_doubt.items():
            self._let_go(serial)
            for at in range(log.first_chunk, log.sealed, CHUNK):
                del self._chunks[serial, at]
        self._in_doubt.clear()
        self._saves += 1
        for summaries in self.summaries:
            summaries.saves += 1

    @property
    def memory(self) -> int:
        return self._entries * _ENTRY_BYTES + sum(summaries.memory for summaries in self.summaries)

    def evict(self, memory: float) -> None:
        """Right after `delete_unused`. Those that were used longest ago go first."""
        share = memory / max(self.memory, 1)
        for summaries in self.summaries:
            memory -= share * summaries.memory
            summaries.evict(share * summaries.memory)
        evicted = []
        for serial, (_, entries, used_in) in self._resident.items():
            if memory <= 0:
                break
            if self._saves - used_in > entries // _RELOADED:
                evicted.append(serial)
                memory -= entries * _ENTRY_BYTES
        for serial in evicted:
            self._let_go(serial)
