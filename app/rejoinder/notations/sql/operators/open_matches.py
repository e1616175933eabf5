"""The open matches of one partition, each known by the position of its first row.

A row costs one step for each cohort, however many starts there are.
"""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from rejoinder.notations.sql.operators.cohorts import Cohort, SharedValues, outcomes, share, still_shares
from rejoinder.notations.sql.operators.matcher import RowMatcher, Threads, Trail, complete
from rejoinder.notations.sql.operators.navigation import Seen

FEW = 6  # cohorts, which are quicker to take one by one than to keep in order
_FINISHED = (), True


class OpenMatches:
    def __init__(self, matcher: RowMatcher, opening: tuple[Threads, Trail | None], seen: Seen) -> None:
        self._matcher, self._opening, self.seen = matcher, opening, seen
        self.by_start: OrderedDict[int, Cohort] = OrderedDict()
        self._cohorts: dict[Any, Cohort] = {}
        self._sharing = False  # all cohorts that can do so, or none: the count of threads is then the same either way
        self.threads = 0  # of all cohorts
        self.deadlines: list[tuple[int, int]] = []  # for DURATION MULTIPLES: a heap of (time, start)
        self.cuts: dict[int, int] = {}  # for a start whose time is up: the first row that it cannot take
        self.uncut = 0  # no earlier start takes rows

    @property
    def oldest(self) -> int | None:
        return next(iter(self.by_start), None)

    def add(self, at: int, start: int | None) -> bool:
        """Takes the row `entries[at]`, which opens `start`. Returns whether the oldest start has a new match."""
        matcher, by_start, cohorts, seen = self._matcher, self.by_start, list(self._cohorts.values()), self.seen
        if start is not None and (not matcher.may_open or matcher.may_open(seen.entries[at])):
            threads, empty = self._opening if start else matcher.start(is_first=True)
            cohorts.append(Cohort(threads, empty is not None, {start}))
            by_start[start] = cohorts[-1]
        oldest, extended = next(iter(by_start), -1), False
        known: dict[Any, Any] = {}
        self._cohorts, self.threads = {}, 0
        if matcher.ordered:
            self._sharing = len(cohorts) > FEW or (self._sharing and len(by_start) > 1)
        for cohort in cohorts:
            if cohort.values:
                extended = self._add_in_order(cohort, cohort.values, at, oldest) or extended
                continue
            cohort.threads, found = matcher.advance(cohort.threads, seen, at, known)
            cohort.matched = found is not None or (cohort.matched and not matcher.exhaustive)
            extended = extended or (found is not None and oldest in cohort.starts)
            if self._sharing:
                share(matcher, cohort)
            self._keep(cohort)
        return extended

    def _add_in_order(self, cohort: Cohort, values: SharedValues, at: int, oldest: int) -> bool:
        """The values with the commonest outcome stay, so that only the others cost anything."""
        order, stays_matched = values.order, cohort.matched and not self._matcher.exhaustive
        found, extended = outcomes(self._matcher, cohort.threads, order, self.seen, at), False
        places: dict[Any, list[range]] = {}
        for outcome, end in zip(found, [*(later.first for later in found[1:]), len(order)], strict=True):
            key = tuple(outcome.threads), outcome.found or stays_matched
            places.setdefault(key, []).append(range(outcome.first, end))
            if outcome.found and oldest in cohort.starts:
                extended = extended or order[outcome.first] <= values.by_start[oldest] <= order[end - 1]
        threads, cohort.matched = commonest = max(places, key=lambda key: sum(map(len, places[key])))
        cohort.threads = dict.fromkeys(threads, ())
        del places[commonest]
        leaving = {
            key: [order[place] for stretch in stretches for place in stretch] for key, stretches in places.items()
        }
        parting = [self._part(cohort, values, threads, matched, its) for (threads, matched), its in leaving.items()]
        for part in (cohort, *parting):
            if not still_shares(self._matcher, part):
                part.values = None
            self._keep(part)
        return extended

    def _part(self, cohort: Cohort, values: SharedValues, threads: Any, matched: bool, leaving: list[Any]) -> Cohort:
        part = Cohort(
            dict.fromkeys(threads, ()), matched, {start for value in leaving for start in values.starts[value]}
        )
        cohort.starts -= part.starts
        part.values = SharedValues()
        for start in part.starts:
            part.values.add(start, values.remove(start))
            self.by_start[start] = part
        return part

    def _keep(self, cohort: Cohort) -> None:
        if not cohort.threads and not cohort.matched:
            for failed in cohort.starts:
                del self.by_start[failed]
            return
        key = cohort.key = tuple(cohort.threads), cohort.matched
        equal = self._cohorts.setdefault(key, cohort)
        if equal is cohort:
            self.threads += cohort.weight if cohort.values else len(cohort.threads)
            return
        small, large = (cohort, equal) if len(cohort.starts) < len(equal.starts) else (equal, cohort)
        self._cohorts[key] = large
        large.starts |= small.starts
        for start in small.starts:
            self.by_start[start] = large
        if small.values and large.values:
            self.threads -= equal.weight
            for start, value in small.values.by_start.items():
                large.values.add(start, value)
            self.threads += large.weight

    def close(self, starts: Iterable[int]) -> None:
        for start in starts:
            if cohort := self.by_start.pop(start, None):
                self._leave(cohort, start)

    def _leave(self, cohort: Cohort, start: int) -> None:
        self.threads -= cohort.weight
        cohort.starts.remove(start)
        if cohort.values:
            cohort.values.remove(start)
        if cohort.starts:
            self.threads += cohort.weight
        else:
            del self._cohorts[cohort.key]

    def cut(self, start: int, position: int) -> None:
        """The start takes no row from this position on. It stays open if it has a match, or may have."""
        if cohort := self.by_start.get(start):
            self._leave(cohort, start)
            self.cuts[start] = position
            self.by_start[start] = Cohort(complete(cohort.threads), cohort.matched, {start})
            self._keep(self.by_start[start])

    def finish(self) -> None:
        """The partition has no more rows."""
        for cohort in self._cohorts.values():
            cohort.matched = cohort.matched or self._matcher.finish(cohort.threads, self.seen) is not None

    def finished(self) -> list[int]:
        """The starts that have a match and can find no other."""
        return sorted(self._cohorts[_FINISHED].starts) if _FINISHED in self._cohorts else []

    def matched(self) -> list[int]:
        return sorted(start for cohort in self._cohorts.values() if cohort.matched for start in cohort.starts)
