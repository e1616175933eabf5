"""Matching with NEXT in a condition, or with `$`.

A thread whose condition reads a row that has not come goes on as if it held, and carries that doubt until the row
comes. One that reaches the pattern's end with doubts, or at a `$`, keeps its place among the threads until it is sure.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from rejoinder.notations.sql.operators.matcher import RowMatcher, Summary, Threads, Trail
from rejoinder.notations.sql.operators.navigation import EVENT_ID, Seen
from rejoinder.notations.sql.operators.pattern import AT_END, MATCH


class Doubt(NamedTuple):
    settled_at: int  # the position of the last row that the condition reads
    variable: int
    position: int
    states: Summary


@dataclass(frozen=True)
class AheadMatcher(RowMatcher):
    """A summary ends with the thread's doubts."""

    def start(self, is_first: bool) -> tuple[Threads, Trail | None]:
        threads, empty = super().start(is_first)
        return {(target, (*states, ())): trail for (target, states), trail in threads.items()}, empty

    def advance(
        self, threads: Threads, seen: Seen, at: int, known: dict[Any, Summary | None], trails: bool = False
    ) -> tuple[Threads, Trail | None]:
        following: Threads = {}
        for (taking, before), trail in threads.items():
            summary = None if taking == AT_END else self._settled(before, seen, seen.log.head + at)
            if summary is None:
                continue
            if taking == MATCH:
                if not summary[-1]:
                    return following, trail
                following.setdefault((MATCH, summary), trail)
                continue
            variable = self.pattern.instructions[taking].first
            if (variable, summary) not in known:
                known[variable, summary] = self.takers[variable](self, summary, seen, at)
            taken = known[variable, summary]
            longer = (trail, taking) if trails else ()
            if taken is not None and self._follow(taking, taken, longer, following):
                return following, longer
            if len(following) > self.most_threads:
                break
        return following, None

    def finish(self, threads: Threads, seen: Seen) -> Trail | None:
        for (target, summary), trail in threads.items():
            if target < 0 and all(self._holds(doubt, seen) for doubt in summary[-1]):
                return trail
        return None

    def _settled(self, summary: Summary, seen: Seen, position: int) -> Summary | None:
        """Without the doubts that this row settles, or None if one of their conditions fails."""
        if not (doubts := summary[-1]):
            return summary
        if not all(self._holds(doubt, seen) for doubt in doubts if doubt.settled_at == position):
            return None
        return *summary[:-1], tuple([doubt for doubt in doubts if doubt.settled_at > position])

    def judge(self, variable: int, summary: Summary, read: list[Any], seen: Seen, at: int) -> Summary | None:
        """For a taker whose condition has `read` these values."""
        condition = self.conditions[variable]
        assert condition
        position = seen.log.head + at
        pairs = zip(condition.reads, read, strict=True)
        wanted = [value for (index, _), value in pairs if self.trackers[index].deferred and value is not None]
        remembered = {index for index, at_hand in condition.reads if not at_hand}
        states = tuple([state if index in remembered else None for index, state in enumerate(summary)])
        doubt = Doubt(max(wanted, default=position), variable, position, states)
        if doubt.settled_at > position:
            return *summary[:-1], (*summary[-1], doubt)
        return summary if self._holds(doubt, seen) else None

    def _holds(self, doubt: Doubt, seen: Seen) -> bool:
        condition, name = self.conditions[doubt.variable], self.pattern.variables[doubt.variable]
        assert condition
        at, read = doubt.position - seen.log.head, []
        for index, at_hand in condition.reads:
            tracker = self.trackers[index]
            value = tracker.value_at(seen, at, name) if at_hand else tracker.result(doubt.states[index])
            read.append(tracker.value_of(seen, value) if tracker.deferred else value)
        return bool(condition.holds((*seen.entries[at][:EVENT_ID], *read)))

    def _follow(self, taken: int, summary: Summary, trail: Trail, threads: Threads) -> bool:
        *states, doubts = summary
        for target in self.pattern.following(taken):
            if target == MATCH and not doubts:
                return True
            needed = self.needed.get(target)
            kept = (None if target < 0 or (needed and not needed[at]) else state for at, state in enumerate(states))
            threads.setdefault((target, (*kept, doubts)), trail)
            if target == MATCH:  # the less preferred ways have the same doubts
                break
        return False
