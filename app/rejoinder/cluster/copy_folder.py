"""The folder of one local copy. A process that uses it holds a lock on it."""

import fcntl
import os
import shutil
import weakref
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from rejoinder.cluster.errors import CannotRun
from rejoinder.native import BlockCache, DiskDamaged, DiskTree

_merger = ThreadPoolExecutor(1, "merging")  # one, so that merges take at most a core


@contextmanager
def words_for_lack_of_room(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (os error")[0]
        remedy = "Nothing is lost, since Kafka has it. Make room there, or name another folder with --data-dir"
        raise CannotRun(f"cannot write state to {folder}: {cause}. {remedy}") from None


def lock(folder: Path) -> int | None:
    """Gives a descriptor to be closed, or None if another holds the folder or it is gone."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


class CopyFolder:
    """It holds the lock for as long as anything uses it. Making it raises DiskDamaged or OSError."""

    def __init__(self, path: Path, locked: int, cache: BlockCache) -> None:
        self.path, self.is_discarded = path, False
        weakref.finalize(self, os.close, locked)
        self.tree = DiskTree(path, cache)
        self._merge: Future[None] | None = None
        self._failure: Exception | None = None

    def merge_soon(self) -> None:
        if self._merge is None or self._merge.running() or self._merge.done():
            self._merge = _merger.submit(self._merge_files)

    def _merge_files(self) -> None:
        try:
            with words_for_lack_of_room(self.path):
                self.tree.merge()
        except CannotRun as error:
            self._failure = CannotRun(str(error))  # without its traceback, which would keep the lock
        except DiskDamaged as damage:
            self._failure = DiskDamaged(str(damage))
            self.discard()

    def check(self) -> None:
        if self._failure:
            raise type(self._failure)(str(self._failure))

    def discard(self) -> None:
        """No other folder ever gets its name."""
        self.is_discarded = True
        remove(self.path)
