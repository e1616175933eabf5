"""Takes the threads of one start over one row, as a backtracking matcher would try them, but all at once."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from rejoinder.notations.sql.operators.navigation import EVENT_ID, SHARED, Seen, Tracker
from rejoinder.notations.sql.operators.pattern import MATCH, RowPattern
from rejoinder.notations.sql.operators.rows import Function

Summary: TypeAlias = tuple[Any, ...]  # the state of each tracker
Trail: TypeAlias = tuple[Any, ...]  # the instructions that took the rows, as nested pairs (earlier ones, the last)
# By instruction and summary, the most preferred first. Of two equal threads only the preferred one can ever win.
Threads: TypeAlias = dict[tuple[int, Summary], Trail]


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


@dataclass(frozen=True)
class RowMatcher:
    pattern: RowPattern
    conditions: tuple[Condition | None, ...]  # by variable
    trackers: tuple[Tracker, ...]
    updates: tuple[tuple[int, ...], ...]  # by variable: the trackers that its rows change
    needed: dict[int, tuple[bool, ...]]  # by instruction, unless all are: the states that can still be read
    exhaustive: bool  # whether a match leaves the less preferred threads alive
    most_threads: int
    ordered: OrderedTracker | None = None
    ahead: int = 0  # how many rows after a match may decide on it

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
        found, instructions = None, self.pattern.instructions
        for (taking, summary), trail in threads.items():
            case = instructions[taking].first, summary
            taken = known[case] if case in known else known.setdefault(case, self._take(*case, seen, at))
            if taken is not None:
                longer = (trail, taking) if trails else ()
                if self._follow(taking, taken, longer, following) and found is None:
                    found = longer
                    if not self.exhaustive:
                        break
                if len(following) > self.most_threads:
                    break
        return following, found

    def finish(self, threads: Threads, seen: Seen) -> Trail | None:
        """The preferred match that the end of the partition completes."""
        return None

    def _take(self, variable: int, summary: Summary, seen: Seen, at: int) -> Summary | None:
        """The summary with this row as the variable, or None if its condition does not hold."""
        trackers, name = self.trackers, self.pattern.variables[variable]
        if self.updates[variable]:
            states = list(summary)
            for index in self.updates[variable]:
                states[index] = trackers[index].following(states[index], seen, at, name)
            summary = tuple(states)
        if (condition := self.conditions[variable]) is None:
            return summary
        if not condition.reads:
            return summary if condition.holds(seen.entries[at]) else None
        read = [
            trackers[index].value_at(seen, at, name) if at_hand else trackers[index].result(summary[index])
            for index, at_hand in condition.reads
        ]
        return self._judge(condition, variable, summary, read, seen, at)

    def _judge(
        self, condition: Condition, variable: int, summary: Summary, read: list[Any], seen: Seen, at: int
    ) -> Summary | None:
        if seen.signs is not None and condition.signs:
            read = [seen.sample if value is SHARED else value for value in read]
            seen.signs.append(condition.signs((*seen.entries[at][:EVENT_ID], *read)))
        return summary if condition.holds((*seen.entries[at][:EVENT_ID], *read)) else None

    def _follow(self, taken: int, summary: Summary, trail: Trail, threads: Threads) -> bool:
        matched = False
        for target in self.pattern.following(taken):
            if target == MATCH:
                if not self.exhaustive:
                    return True
                matched = True
            elif needed := self.needed.get(target):
                kept = tuple([state if needed[index] else None for index, state in enumerate(summary)])
                threads.setdefault((target, kept), trail)
            else:
                threads.setdefault((target, summary), trail)
        return matched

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


def complete(threads: Threads) -> Threads:
    """Those that take no more rows, and only wait to see what follows."""
    return {thread: trail for thread, trail in threads.items() if thread[0] < 0}
