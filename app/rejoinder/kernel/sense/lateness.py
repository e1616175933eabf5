"""A lateness that is learned from the events: it rises at once, is kept for a while, and then fades."""

from collections.abc import Iterable, Sequence

from rejoinder.model.times import MINUTE, SECOND

KEPT = 10 * MINUTE  # for what was seen live
KEPT_OF_HISTORY = 30 * SECOND  # the disorder of a backlog says little about the present
HALF_LIFE = 15 * SECOND
HARMLESS = SECOND * 4 // 5  # a lag that asks for no more than the least lateness


def allowance_for(lag: int) -> int:
    """A quarter more, since the next event may lag a little further; in whole seconds."""
    return -(-lag * 5 // 4 // SECOND) * SECOND


def _faded(lateness: int, age: int) -> int:
    return lateness if age <= 0 else int(lateness * 0.5 ** (age / HALF_LIFE))


class Learned:
    """It keeps each peak apart, so that a small lag that recurs outlasts a large one that came once."""

    def __init__(self, saved: Iterable[Sequence[int]] = ()) -> None:
        self._peaks = {peak[0]: peak[1] for peak in saved}  # by the time until which each is kept

    def learn(self, lag: int, now: int, kept: int) -> None:
        lateness, until = allowance_for(lag), now + kept
        until += -until % HALF_LIFE  # so that there are few peaks
        if self._peaks.get(until, 0) < lateness and self.at(until) < lateness:
            self._peaks = {
                end: peak
                for end, peak in self._peaks.items()
                if (end > until or peak > lateness) and _faded(peak, now - end) > SECOND
            }
            self._peaks[until] = lateness

    def at(self, now: int) -> int:
        return max(_faded(peak, now - end) for end, peak in self._peaks.items()) if self._peaks else 0

    def saved(self) -> list[tuple[int, int]]:
        return list(self._peaks.items())
