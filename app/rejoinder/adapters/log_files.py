"""Follows a log file line by line, through rotation and truncation."""

import codecs
import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

_READ_SIZE = 2**20  # in one read, apart from the line that passes it
_SAMPLE = 1024
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip", ".lz4")


class Position(NamedTuple):
    """A file is known by what has been read of it: its name changes in a rotation, and inodes are used again."""

    offset: int = 0
    fingerprint: str = ""
    since: int = 0  # before anything has been read: files written from then on, in nanoseconds, are still to come


class Line(NamedTuple):
    text: bytes  # without its line break; of one that is too long, the beginning
    offset: int
    size: int


def _position(file: BinaryIO, offset: int) -> Position:
    length = min(offset, _SAMPLE)
    sample = os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, offset - length)
    return Position(offset, hashlib.sha256(sample).hexdigest()[:32] if offset else "")


class LogFile:
    """Its methods block, and raise OSError if the file cannot be read. `warn` hears of lines that may be lost."""

    def __init__(self, path: Path, position: Position, longest: int, warn: Callable[[str], None]) -> None:
        self.path = path
        self.position = position
        self._longest = longest
        self._warn = warn
        self._file: BinaryIO | None = None

    def read(self) -> list[Line]:
        """The next whole lines that are not blank, with `position` after them. None means that it is at the end."""
        if not (self._file and self._fits(self._file)):
            self._hold(self._find())
        while self._file:
            before = self.position
            if lines := self._lines(self._file, finished=False):
                return lines
            if self.position == before:
                if not (successor := self._successor(self._file)):
                    break
                if lines := self._lines(self._file, finished=True):
                    successor.close()
                    return lines
                replaced = not os.fstat(self._file.fileno()).st_nlink and self._fits(successor)  # as editors save
                self.position = self.position if replaced else Position()
                self._hold(successor)
        return []

    def begin(self, at_end: bool) -> None:
        """Takes the position of a first start."""
        self.position = Position(since=time.time_ns())
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            stat = os.fstat(file.fileno())
            start = file.seek(max(0, stat.st_size - self._longest))
            offset = start + file.read().rfind(b"\n") + 1 if at_end else 0
            since = stat.st_mtime_ns if stat.st_size else stat.st_mtime_ns + 1
            self.position = _position(file, offset) if offset else Position(since=since)

    def close(self) -> None:
        self._hold(None)

    def _hold(self, file: BinaryIO | None) -> None:
        if self._file:
            self._file.close()
        self._file = file

    def _fits(self, file: BinaryIO) -> bool:
        return _position(file, self.position.offset).fingerprint == self.position.fingerprint

    def _find(self) -> BinaryIO:
        """The file that the position is in, under its own name or a rotated one; else the present one, afresh."""
        for path in (self.path, *self._relatives()) if self.position.offset else ():
            with suppress(FileNotFoundError):
                if self._fits(file := path.open("rb")):
                    return file
                file.close()
        since = self.position.since
        written = sorted((path.stat().st_mtime_ns, path) for path in self._relatives()) if since else []
        file = next((path for when, path in written if when >= since), self.path).open("rb")
        if self.position.offset:
            self._warn("was emptied or replaced, and no copy of it is beside it; the new one is read from its start")
            self.position = Position()
        return file

    def _relatives(self) -> Iterator[Path]:
        """Such as app.log.1, app.log-20260301 and app-2026-03-01.log."""
        stem, suffix = re.escape(self.path.stem), re.escape(self.path.suffix)
        rotated = re.compile(rf"{stem}(?:{suffix}[._-](?:\d.*|old|bak)|[._-]\d[\dT._-]*{suffix})")
        for path in self.path.parent.iterdir():
            if rotated.fullmatch(path.name) and path.suffix not in _COMPRESSED and path.is_file():
                yield path

    def _successor(self, file: BinaryIO) -> BinaryIO | None:
        """The next file, once it has begun: until then the writer may still be adding to this one."""
        ours = os.fstat(file.fileno())
        with suppress(FileNotFoundError):
            if os.path.samestat(ours, self.path.stat()):
                return None
            found = {path: path.stat() for path in self._relatives()}
            names = {_shape(path) for path, stat in found.items() if os.path.samestat(stat, ours)}
            between = [p for p, stat in found.items() if _shape(p) in names and stat.st_mtime_ns > ours.st_mtime_ns]
            for path in (*sorted(between, key=lambda path: found[path].st_mtime_ns), self.path):
                if not os.path.samestat(ours, stat := path.stat()) and stat.st_size:
                    return path.open("rb")
        return None

    def _lines(self, file: BinaryIO, finished: bool) -> list[Line]:
        """A last line without its break is still being written, unless the file is `finished`."""
        lines = []
        start = self.position.offset
        file.seek(0, os.SEEK_END)  # drops what is buffered, which a truncation may have made stale
        at = file.seek(start)
        while at - start < _READ_SIZE and (text := file.readline(self._longest + 2)):
            last = text
            while last and not last.endswith(b"\n"):
                last = file.readline(_READ_SIZE)
                text += last[: max(0, self._longest + 2 - len(text))]
            if not last and not finished:
                break
            size = file.tell() - at
            if (text := (text if at else text.removeprefix(codecs.BOM_UTF8)).rstrip(b"\r\n")).strip():
                lines.append(Line(text, at, size))
            at += size
        after = _position(file, at)
        if not self._fits(file):  # truncated meanwhile; the next read looks for its copy
            return []
        self.position = after if at else self.position
        return lines


def _shape(path: Path) -> str:
    return re.sub(r"\d+", "0", path.name)
