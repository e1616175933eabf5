"""Keeps glibc from giving each thread a heap of its own.

Checkpoints pass through many threads, and each heap would stay as large as it once was.
"""

import ctypes
import os
import platform

_M_ARENA_MAX = -8  # from malloc.h
_HEAPS = 2


def share_among_threads() -> None:
    """Call it before threads start. An operator's own MALLOC_ARENA_MAX stands."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, _HEAPS)
