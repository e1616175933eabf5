"""The wall clock, which the engine never reads itself."""

import time


def wall() -> int:
    """Microseconds since the epoch."""
    return time.time_ns() // 1000


def next_beat(after: float, interval: float) -> float:
    """The first monotonic time past `after` at which the wall clock shows a multiple of `interval`.

    A stage waits for the last of its senders, so it pays for all of them to checkpoint at the same moment.
    """
    return after + interval - (after + time.time() - time.monotonic()) % interval
