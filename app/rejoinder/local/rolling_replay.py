"""A replay that builds a version's warm state while the service runs on, and follows it to the instant."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rejoinder.compiler.warming import Rehearsal
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.task import Mail
from rejoinder.local.driver import Driver, as_logged
from rejoinder.model.types import Event
from rejoinder.planner.rehearsal import IdleWatch

Place = tuple[str, int]  # a source and a partition
MARGINS = tuple(3 * 6**step for step in range(24))  # to try in turn, until the replay `is_sure`
_LAST_PARTITION = 2**20 - 1
_BETWEEN_RUNS = 2_000  # events for each task


class RollingReplay:
    """It goes in rounds, each with what the service has read since the one before, and up to the service's time.

    `present` is the end of the first round. No event from `begins` on is left out; DAWN says that none is at all.
    """

    def __init__(self, rehearsal: Rehearsal, partitions: int, present: int, margin: int, begins: int) -> None:
        self._rehearsal, self._is_whole = rehearsal, begins == DAWN
        ancestry, watches, self._is_covered = rehearsal.ancestry, {}, True
        for operator, stretch in () if self._is_whole else ancestry.stretches(margin).items():
            (span, slides), right_from = ancestry.reaches[operator], present - stretch.start
            if stretch.stop >= NEVER or begins + span > right_from:
                self._is_covered = False
            elif not slides:
                watches[operator] = IdleWatch(span, max(begins, present - stretch.stop), right_from)
        self._watches = list(watches.values())
        program = rehearsal.program(watches)
        program = replace(program, sources={name: as_logged(source) for name, source in program.sources.items()})
        self._driver = Driver(program, [], partitions)
        # One in each task of sense holds its time at the round's end, where a partition that appears later can begin.
        self._anchors = [self._driver.add_input(min(program.sources), _LAST_PARTITION) for _ in range(partitions)]
        self._inputs: dict[Place, int] = {}
        self._until, self._unhandled, self._most_unhandled = DAWN, 0, _BETWEEN_RUNS * partitions

    @property
    def is_sure(self) -> bool:
        """After the first round: whether older events could not have changed the state."""
        return self._is_covered and all(watch.is_sure for watch in self._watches)

    def begin_round(self, places: Iterable[Place], until: int) -> None:
        for place in (place for place in places if place not in self._inputs):
            self._inputs[place] = self._driver.add_input(*place)
        for anchor in self._anchors:
            self._driver.raise_time(anchor, until)
        self._until = until

    def feed(self, place: Place, offsets: Sequence[int], events: Sequence[Event], floor: int | None) -> None:
        """Those of the events that are before `floor` were late, and handled at that time."""
        if floor is not None:
            self._driver.raise_time(self._inputs[place], floor)
        self._driver.feed(self._inputs[place], offsets, events, NEVER // 2)
        self._unhandled += len(events)
        if self._unhandled >= self._most_unhandled:
            self._unhandled = 0
            self._driver.rehearse(self._until)

    def end_round(self) -> None:
        for index in self._inputs.values():
            self._driver.raise_time(index, self._until)
        has_arrived = self._driver.rehearse(self._until)
        assert has_arrived

    def shares(self, version: int, attempt: str) -> Iterator[Mail]:
        """After the round that ends at the instant."""
        return self._driver.shares(version, self._rehearsal, attempt)


def needed_from(rehearsal: Rehearsal, present: int, margin: int) -> int:
    """The time of the oldest event that a replay is to read."""
    back = rehearsal.ancestry.back(margin)
    return DAWN if back >= NEVER else max(DAWN, present - back)
