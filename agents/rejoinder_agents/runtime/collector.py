"""Runs Python's cycle collector by the clock.

Left to itself it walks all sessions again and again, and takes a fifth of a busy worker's time. Events and state hold
no cycles, so young objects are looked at only now and then, and old ones only once a task has been discarded.
"""

import asyncio
import gc
import time

YOUNG_EVERY, ALL_EVERY = 5, 3600  # seconds
_discarded = asyncio.Event()


def collect_all_soon() -> None:
    _discarded.set()


async def run() -> None:
    gc.collect()
    gc.freeze()
    gc.disable()
    everything_at = time.monotonic()
    while True:
        await asyncio.sleep(YOUNG_EVERY)
        if _discarded.is_set() or time.monotonic() - everything_at > ALL_EVERY:
            _discarded.clear()
            gc.collect()
            everything_at = time.monotonic()
        else:
            gc.collect(0)
