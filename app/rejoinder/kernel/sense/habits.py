"""What a task knows of how one source's events arrive: how far they lag, and whether they have stalled."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rejoinder.kernel.sense.lateness import Learned
from rejoinder.kernel.sense.stalls import Pulse, Stalls, added_up
from rejoinder.model.channels import Source


class News(NamedTuple):
    """What one task tells the others. It has only what that task saw itself, so that an echo keeps nothing alive."""

    disorder: int
    delay: int
    pulses: Mapping[str, Pulse]


def joined(news: Sequence[News]) -> News:
    """What several tasks tell, as if one had seen it all."""
    pulses = added_up([each.pulses for each in news])
    return News(max(each.disorder for each in news), max(each.delay for each in news), pulses)


class Habits:
    """A steady delay of all events is no disorder, and costs no more time while events keep coming."""

    def __init__(self, source: Source, saved: Mapping[str, Any]) -> None:
        self._source = source
        self.disorder = Learned(saved.get("disorder", ()))  # behind the newest event of the partition
        self.delay = Learned(saved.get("delay", ()))  # behind the wall clock
        self.stalls = Stalls(source.patience, saved.get("stalls", {}))
        self._heard_disorder, self._heard_delay = saved.get("heard", (0, 0))

    def behind_events(self, now: int) -> int:
        """How far a partition's time stays behind its newest event."""
        return self._bounded(max(self.disorder.at(now), self._heard_disorder))

    def behind_clock(self, now: int) -> int:
        """How far a quiet partition's time stays behind the wall clock."""
        return max(self.behind_events(now), self._bounded(max(self.delay.at(now), self._heard_delay)))

    def _bounded(self, lateness: int) -> int:
        return max(self._source.lateness, min(lateness, self._source.max_lateness))

    def news(self, now: int) -> News:
        return News(self.disorder.at(now), self.delay.at(now), self.stalls.recent(now))

    def hear(self, news: Sequence[News]) -> None:
        """Takes the latest of every other task, and of other applications that write to the source."""
        if news:
            self._heard_disorder, self._heard_delay, pulses = joined(news)
            self.stalls.hear(pulses)

    def saved(self) -> dict[str, Any]:
        return {
            "disorder": self.disorder.saved(),
            "delay": self.delay.saved(),
            "stalls": self.stalls.saved(),
            "heard": (self._heard_disorder, self._heard_delay),
        }
