"""Holds a partition's time back while it has unread records, so that what is already in the topic is not late.

The events themselves are not held: they are sent on at once, and wait as packed batches in the services. Only the
partition's time trails behind what was read, by a window of records, so one pass is enough.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.sense.wrong_clocks import AGES

MOST_EVENTS = 1_000_000  # in the windows of all the application's partitions together
MOST_BYTES = 64 * 2**20  # the same, as packed events
_SPANS = 32  # in a window


class ReadRun(NamedTuple):
    """Some events that were read in a row."""

    oldest: int  # of those that were not late
    most: int  # about nine in ten are no newer; unlike the newest, a few wrong clocks do not move it
    events: int
    size: int  # packed

    def share(self, sharers: int) -> float:
        """How much of a partition's window it fills."""
        return sharers * max(self.events / MOST_EVENTS, self.size / MOST_BYTES)

    @staticmethod
    def of(times: Sequence[int], reached: int, size: int) -> "ReadRun":
        """`times` are sorted, and `reached` is the partition's time."""
        most = times[len(times) * 9 // 10]
        first = bisect_left(times, max(reached, most - AGES))
        return ReadRun(times[first] if first < len(times) else NEVER, most, len(times), size)


class LookAhead:
    def __init__(self, saved: Iterable[Sequence[int]] = ()) -> None:
        self.spans = [ReadRun(*span) for span in saved]

    def add(self, span: ReadRun, sharers: int, lateness: int) -> int:
        """Returns a time that the partition may move to. `sharers` partitions of the application have a backlog."""
        if self.spans and (last := self.spans[-1]).share(sharers) < 1 / _SPANS:
            oldest, most = min(last.oldest, span.oldest), min(last.most, span.most)
            self.spans[-1] = ReadRun(oldest, most, last.events + span.events, last.size + span.size)
            return DAWN
        self.spans.append(span)
        return self._time(sharers, lateness)

    def _time(self, sharers: int, lateness: int) -> int:
        """That of the oldest event in the window. Old events that never stop coming would hold it for good, and fill
        the services, so it also passes what nearly all events of two windows are newer than."""
        filled, oldest, most, time = 0.0, NEVER, NEVER, None
        for count, span in enumerate(reversed(self.spans), 1):
            filled += span.share(sharers)
            oldest, most = min(oldest, span.oldest), min(most, span.most)
            if filled >= 1 and time is None:
                time = oldest
            if filled >= 2 and time is not None:
                del self.spans[:-count]
                return max(time, most - lateness)
        return DAWN if time is None else time
