"""How much memory a worker has, and how much of that is for state."""

import re
from contextlib import suppress
from pathlib import Path

from rejoinder.cluster.errors import CannotRun
from rejoinder.kernel.budget import Budget

MEGABYTE = 2**20
USUAL = 512 * MEGABYTE
_BESIDE_STATE = 280 * MEGABYTE  # the interpreter, the clients, and a backlog's records on their way
_LEAST_FOR_STATE = 1 / 8
_OF_A_LIMIT = 3 / 4
_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def read_size(text: str) -> int:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([kmgt])i?b?", text.strip().lower())
    if not found or not float(found[1]):
        raise CannotRun(f"--memory takes a size such as 512MB or 2GB, not `{text}`")
    return int(float(found[1]) * _UNITS[found[2]])


def usual_size() -> int:
    for path in _LIMITS:
        with suppress(OSError, ValueError):  # a container without a limit says `max`
            return min(USUAL, int(int(path.read_text()) * _OF_A_LIMIT))
    return USUAL


def budget_within(memory: int) -> Budget:
    return Budget(max(memory - _BESIDE_STATE, int(memory * _LEAST_FOR_STATE)))
