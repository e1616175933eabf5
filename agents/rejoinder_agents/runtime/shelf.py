"""Keeps the batches that wait for their time on disk, once they outgrow a few megabytes of memory.

Flow control cannot stop these at their source: time moves only if sense reads on, through the look-ahead, a long
`lateness` or a stall. Nothing here needs to last, since a restore reads the inbox again.
"""

import logging
import os
import tempfile
from pathlib import Path
from typing import SupportsBytes

log = logging.getLogger(__name__)
IN_MEMORY = 32 * 2**20  # bytes, for all the tasks of a role
_FILE_SIZE = 16 * 2**20


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: _File | None = None
        self._complained = False
        self.in_memory = 0

    def put(self, data: bytes) -> SupportsBytes:
        """Its room is given back when the result is no longer used."""
        if self.in_memory + len(data) > IN_MEMORY:
            try:
                return self._write(data)
            except OSError as error:
                if not self._complained:
                    log.warning("waiting events stay in memory: cannot write to %s: %s", self._folder, error.strerror)
                self._file, self._complained = None, True
        return _InMemory(self, data)

    def _write(self, data: bytes) -> "_OnDisk":
        if not self._file or self._file.size >= _FILE_SIZE:
            self._file = _File(self._folder)
        return _OnDisk(self._file, self._file.append(data), len(data))


class _File:
    """It has no name, so it goes with its last batch, or with the process."""

    def __init__(self, folder: Path) -> None:
        self.size, self.descriptor = 0, -1
        self.descriptor, name = tempfile.mkstemp(dir=folder)
        os.unlink(name)

    def append(self, data: bytes) -> int:
        start = self.size
        while (written := self.size - start) < len(data):
            self.size += os.write(self.descriptor, data[written:])
        return start

    def __del__(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)


class _OnDisk:
    __slots__ = ("_file", "_size", "_start")

    def __init__(self, file: _File, start: int, size: int) -> None:
        self._file, self._start, self._size = file, start, size

    def __bytes__(self) -> bytes:
        return os.pread(self._file.descriptor, self._size, self._start)


class _InMemory:
    __slots__ = ("_data", "_shelf")

    def __init__(self, shelf: Shelf, data: bytes) -> None:
        self._shelf, self._data = shelf, data
        shelf.in_memory += len(data)

    def __bytes__(self) -> bytes:
        return self._data

    def __del__(self) -> None:
        self._shelf.in_memory -= len(self._data)
