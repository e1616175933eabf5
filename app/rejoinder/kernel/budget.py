"""The memory that the state of all tasks in a process may take, and each task's share of it."""

from threading import Lock
from weakref import WeakKeyDictionary

from rejoinder.native import BlockCache

_ROWS, _BUFFERS, _BLOCKS = 0.6, 0.22, 0.18
_GATHERING = 0.8  # of the memory for changes; the rest is for those that come while these are written


class Pool:
    """Bytes that several users draw on. One may take what the others leave, and an equal share in any case."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._used = WeakKeyDictionary[object, int]()
        self._lock = Lock()

    @property
    def free(self) -> int:
        with self._lock:
            return max(0, self.size - sum(self._used.values()))

    def excess(self, user: object, used: int, borrowed: int = 0) -> int:
        """Notes what a user has now, and tells how much of that it must give back."""
        size = self.size + borrowed
        with self._lock:
            self._used[user] = used
            return max(0, min(sum(self._used.values()) - size, used - size // len(self._used)))

    def leave(self, user: object) -> None:
        with self._lock:
            self._used.pop(user, None)


class Budget:
    def __init__(self, size: int) -> None:
        self.rows = Pool(int(size * _ROWS))
        self.buffers = Pool(int(size * _BUFFERS * _GATHERING))  # of changes for the disk
        self.blocks = BlockCache(int(size * _BLOCKS))

    def is_buffer_full(self, user: object, used: int) -> bool:
        """Changes may also wait in the memory that rows leave free."""
        return self.buffers.excess(user, used, borrowed=int(self.rows.free * _GATHERING)) > 0
