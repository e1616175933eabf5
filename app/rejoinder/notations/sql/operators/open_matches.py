"""The open matches of one partition, each known by the position of its first row.

Starts whose threads are equal have the same future, so they form one cohort and take each row together. A row costs
one step for each cohort, however many starts there are.
"""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from rejoinder.notations.sql.operators.matcher import RowMatcher, Threads, Trail
from rejoinder.notations.sql.operators.navigation import Entries

_FINISHED = (), True


class Cohort:
    __slots__ = ("key", "matched", "starts", "threads")

    def __init__(self, threads: Threads, matched: bool, start: int) -> None:
        self.threads = threads  # none left: the outcome is certain
        self.matched = matched  # up to any row so far; for an exhaustive matcher, up to the latest
        self.starts = {start}
        self.key: Any = None


class OpenMatches:
    def __init__(self, matcher: RowMatcher, opening: tuple[Threads, Trail | None]) -> None:
        self._matcher, self._opening = matcher, opening
        self.by_start: OrderedDict[int, Cohort] = OrderedDict()
        self._cohorts: dict[Any, Cohort] = {}
        self.threads = 0  # of all cohorts
        self.deadlines: list[tuple[int, int]] = []  # for DURATION MULTIPLES: a heap of (time, start)

    @property
    def oldest(self) -> int | None:
        return next(iter(self.by_start), None)

    def add(self, entries: Entries, at: int, start: int | None) -> bool:
        """Takes the row `entries[at]`, which opens `start`. Returns whether the oldest start matches up to this row."""
        matcher, by_start, cohorts = self._matcher, self.by_start, list(self._cohorts.values())
        if start is not None:
            cohorts.append(Cohort(self._opening[0], self._opening[1] is not None, start))
            by_start[start] = cohorts[-1]
        oldest, extended = next(iter(by_start.values()), None), False
        known: dict[Any, Any] = {}
        self._cohorts, self.threads = {}, 0
        for cohort in cohorts:
            cohort.threads, found = matcher.advance(cohort.threads, entries, at, known)
            cohort.matched = found is not None or (cohort.matched and not matcher.exhaustive)
            extended = extended or (found is not None and cohort is oldest)
            if cohort.threads or cohort.matched:
                self._keep(cohort)
            else:
                for failed in cohort.starts:
                    del by_start[failed]
        return extended

    def _keep(self, cohort: Cohort) -> None:
        key = cohort.key = tuple(cohort.threads), cohort.matched
        equal = self._cohorts.setdefault(key, cohort)
        if equal is cohort:
            self.threads += len(cohort.threads)
            return
        small, large = (cohort, equal) if len(cohort.starts) < len(equal.starts) else (equal, cohort)
        self._cohorts[key] = large
        large.starts |= small.starts
        for start in small.starts:
            self.by_start[start] = large

    def close(self, starts: Iterable[int]) -> None:
        for start in starts:
            if cohort := self.by_start.pop(start, None):
                cohort.starts.remove(start)
                if not cohort.starts:
                    del self._cohorts[cohort.key]
                    self.threads -= len(cohort.threads)

    def finished(self) -> list[int]:
        """The starts that have a match and can find no other."""
        return sorted(self._cohorts[_FINISHED].starts) if _FINISHED in self._cohorts else []

    def matched(self) -> list[int]:
        return sorted(start for cohort in self._cohorts.values() if cohort.matched for start in cohort.starts)
