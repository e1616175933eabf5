"""Takes the threads of one start over one row, as a backtracking matcher would try them, but all at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from rejoinder.notations.sql.operators.navigation import Seen, Tracker
from rejoinder.notations.sql.operators.pattern import MATCH, RowPattern
from rejoinder.notations.sql.operators.rows import Function

Summary: TypeAlias = tuple[Any, ...]  # the state of each tracker
Trail: TypeAlias = tuple[Any, ...]  # the instructions that took the rows, as nested pairs (earlier ones, the last)
# By instruction and summary, the most preferred first. Of two equal threads only the preferred one can ever win.
Threads: TypeAlias = dict[tuple[int, Summary], Trail]
# Given the matcher: a summary with the row at a place as its variable, or None if the condition does not hold.
Taker: TypeAlias = Callable[[Any, Summary, Seen, int], Summary | None]
CutDown: TypeAlias = Callable[[Summary], Summary]


class Condition(NamedTuple):
    """A variable's definition. `holds` takes the row at hand, and then what it `reads`."""

    holds: Function
    # A tracker's index, and whether just its value at the row at hand is meant. That needs no state.
    reads: tuple[tuple[int, bool], ...]
    signs: Function | None = None  # takes the same, and gives the outcome of each comparison with the ordered tracker


class OrderedTracker(NamedTuple):
    """One that conditions only compare, so that starts which differ in nothing else can be kept in its order."""

    number: int
    past: frozenset[int]  # the instructions from which no row of its variables can be reached


class _Ways(NamedTuple):
    """Of a thread that is at a `row` instruction."""

    variable: int
    take: Taker
    onward: tuple[tuple[int, CutDown | None], ...]  # where it can be next, and what of its summary is needed there
    matches: bool  # whether the pattern can end there too


@dataclass(frozen=True)
class RowMatcher:
    pattern: RowPattern
    conditions: tuple[Condition | None, ...]  # by variable
    trackers: tuple[Tracker, ...]
    takers: tuple[Taker, ...]  # by variable
    may_open: Function | None  # if it is false of a row, no match starts there
    needed: dict[int, tuple[bool, ...]]  # by instruction, unless all are: the states that can still be read
    exhaustive: bool  # whether a match leaves the less preferred threads alive
    most_threads: int
    ordered: OrderedTracker | None = None
    ahead: int = 0  # how many rows after a match may decide on it
    _ways: dict[int, _Ways] = field(default_factory=dict, compare=False)  # by instruction, as they are needed

    def start(self, is_first: bool) -> tuple[Threads, Trail | None]:
        """The threads before a row, which may be the partition's first, and the empty match if there is one."""
        threads: Threads = {}
        for target in self.pattern.opening(is_first):
            if target != MATCH:
                threads[target, (None,) * len(self.trackers)] = ()
            elif not self.exhaustive:
                return threads, ()
        return threads, () if MATCH in self.pattern.opening(is_first) else None

    def advance(
        self, threads: Threads, seen: Seen, at: int, known: dict[Any, Summary | None], trails: bool = False
    ) -> tuple[Threads, Trail | None]:
        """The threads after a row, and the preferred match that ends with it. `known` is shared within one row."""
        following: Threads = {}
        found = None
        for (taking, summary), trail in threads.items():
            variable, take, onward, matches = self._ways.get(taking) or self._ways_on(taking)
            case = variable, summary
            if case in known:
                taken = known[case]
            else:
                taken = known[case] = take(self, summary, seen, at)
            if taken is None:
                continue
            longer = (trail, taking) if trails else ()
            for target, cut_down in onward:
                following.setdefault((target, cut_down(taken) if cut_down else taken), longer)
            if matches and found is None:
                found = longer
                if not self.exhaustive:
                    break
            if len(following) > self.most_threads:
                break
        return following, found

    def finish(self, threads: Threads, seen: Seen) -> Trail | None:
        """The preferred match that the end of the partition completes."""
        return None

    def _ways_on(self, taken: int) -> _Ways:
        targets = self.pattern.following(taken)
        if MATCH in targets and not self.exhaustive:
            targets = targets[: targets.index(MATCH) + 1]
        variable = self.pattern.instructions[taken].first
        onward = tuple((target, _keeping(self.needed.get(target))) for target in targets if target != MATCH)
        ways = self._ways[taken] = _Ways(variable, self.takers[variable], onward, MATCH in targets)
        return ways

    def classify(self, seen: Seen, start: int, cut: int | None, ended: bool) -> list[int]:
        """The instructions that take the rows of the best match from a start that is known to have one. It takes no
        row from the position `cut` on, and with `ended` the partition has no more.

        Open matches keep no trails, since that would tell them all apart. Only a match that is emitted pays for this.
        """
        threads, best = self.start(is_first=not start)
        head = seen.log.head
        for at in range(start - head, len(seen.entries)):
            if at + head == cut:
                threads = complete(threads)
            threads, found = self.advance(threads, seen, at, {}, trails=True)
            best = best if found is None else found
            if not threads:
                break
        if ended and (found := self.finish(threads, seen)) is not None:
            best = found
        taken = []
        while best:
            best, instruction = best
            taken.append(instruction)
        return taken[::-1]


def _keeping(needed: tuple[bool, ...] | None) -> CutDown | None:
    if not needed:
        return None
    if not any(needed):
        nothing = (None,) * len(needed)
        return lambda summary: nothing
    return lambda summary: tuple([state if needed[index] else None for index, state in enumerate(summary)])


def complete(threads: Threads) -> Threads:
    """Those that take no more rows, and only wait to see what follows."""
    return {thread: trail for thread, trail in threads.items() if thread[0] < 0}
