"""Starts that take a row together.

Those with equal threads have the same future. Those that differ only in the value of the ordered tracker have it as
long as every comparison with that value turns out alike. Their threads hold SHARED in its place, and their values are
kept sorted, so the least and the greatest answer for all between.
"""

from bisect import bisect_left, insort
from typing import Any, NamedTuple

from rejoinder.kernel.indexes import has_place
from rejoinder.notations.sql.operators.matcher import RowMatcher, Threads
from rejoinder.notations.sql.operators.navigation import SHARED, Seen

_SHARED_STATE = (SHARED,)


class Cohort:
    __slots__ = ("key", "matched", "starts", "threads", "values")

    def __init__(self, threads: Threads, matched: bool, starts: set[int]) -> None:
        self.threads = threads  # none left: the outcome is certain
        self.matched = matched  # up to any row so far; for an exhaustive matcher, up to the latest
        self.starts = starts
        self.values: SharedValues | None = None
        self.key: Any = None

    @property
    def weight(self) -> int:
        """Its threads, as they count toward the cap."""
        return len(self.threads) * len(self.values.order) if self.values else len(self.threads)


class SharedValues:
    """What SHARED stands for in each start of a cohort."""

    def __init__(self) -> None:
        self.order: list[Any] = []  # each value once
        self.starts: dict[Any, set[int]] = {}
        self.by_start: dict[int, Any] = {}

    def add(self, start: int, value: Any) -> None:
        if value not in self.starts:
            self.starts[value] = set()
            insort(self.order, value)
        self.starts[value].add(start)
        self.by_start[start] = value

    def remove(self, start: int) -> Any:
        value = self.by_start.pop(start)
        self.starts[value].remove(start)
        if not self.starts[value]:
            del self.starts[value], self.order[bisect_left(self.order, value)]
        return value


class Outcome(NamedTuple):
    """Of a row, for the values from the place `first` in their order up to the next outcome's."""

    first: int
    threads: Threads
    found: bool
    signs: list[Any]


def share(matcher: RowMatcher, cohort: Cohort) -> None:
    """Puts SHARED in place of the ordered tracker's value, if the cohort has just one and will get no other."""
    assert matcher.ordered
    number, past = matcher.ordered
    is_first = not matcher.trackers[number].forgets
    if not all(at in past or (is_first and summary[number]) for at, summary in cohort.threads):
        return
    values = {summary[number][0] for _, summary in cohort.threads if summary[number]}
    value = values.pop() if len(values) == 1 else None
    if not has_place(value):
        return
    cohort.threads = {
        (at, (*summary[:number], summary[number] and _SHARED_STATE, *summary[number + 1 :])): ()
        for at, summary in cohort.threads
    }
    cohort.values = SharedValues()
    for start in cohort.starts:
        cohort.values.add(start, value)


def still_shares(matcher: RowMatcher, cohort: Cohort) -> bool:
    assert matcher.ordered
    return any(summary[matcher.ordered.number] is _SHARED_STATE for _, summary in cohort.threads)


def outcomes(matcher: RowMatcher, threads: Threads, order: list[Any], seen: Seen, at: int) -> list[Outcome]:
    """Takes a row for all these values, by halving wherever two differ in a comparison."""

    def tried(place: int) -> Outcome:
        signs: list[Any] = []
        seen.sample, seen.signs = order[place], signs
        following, found = matcher.advance(threads, seen, at, {})
        seen.signs = None
        return Outcome(place, following, found is not None, signs)

    def changes(low: Outcome, high: Outcome) -> list[Outcome]:
        if low.signs == high.signs and None not in low.signs:
            return []
        if high.first == low.first + 1:
            return [high]
        middle = tried((low.first + high.first) // 2)
        return changes(low, middle) + changes(middle, high)

    least = tried(0)
    return [least, *changes(least, tried(len(order) - 1))] if len(order) > 1 else [least]
