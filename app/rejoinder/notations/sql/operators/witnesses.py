"""The events behind the rows of a relation. Only a row that is emitted pays for naming them.

A summary that is worked out again gets its rows in another order, so the ids go by the events' serials alone.
"""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple, TypeAlias
from weakref import ref

from sortedcontainers import SortedList  # type: ignore[import-untyped]

from rejoinder.kernel.order import MOST_CAUSES

# A window's row has the Mark of its event. Any other has Witnesses or Both, which stay the same while it does.
Why: TypeAlias = Any
Mark: TypeAlias = tuple[int, str]  # an event's serial and id
UNKNOWN = (0, "")  # of a row that was saved without its event's id
_TRIMMED_AT = MOST_CAUSES * 5 // 4  # marks; to sort after each one would cost more than it saves


class Both(NamedTuple):
    left: Why
    right: Why


class _Rank(NamedTuple):
    latest: Mark
    tie_break: int
    why: Why


class _Ranking:
    """The entries of one Witnesses, by the latest event behind each. Those that are `unranked` wait to be asked for."""

    __slots__ = ("in_order", "ranks", "unranked")

    def __init__(self, unranked: set[Why]) -> None:
        self.unranked = unranked
        self.ranks: dict[Why, _Rank] = {}
        self.in_order = SortedList()


class Witnesses:
    """Of a group, or of equal rows. It counts the Marks and the other Witnesses behind their rows."""

    __slots__ = ("__weakref__", "_counts", "_is_plain", "_last", "_ranked_by", "_ranking", "_was_asked")

    def __init__(self) -> None:
        self._counts: dict[Why, int] = {}
        self._is_plain = True  # while it holds only Marks, which came in their order
        self._last = UNKNOWN
        self._was_asked = False
        self._ranking: _Ranking | None = None
        self._ranked_by: set[ref[Witnesses]] | None = None  # weak, so that an evicted summary is freed at once

    def add(self, why: Why, times: int) -> None:
        if type(why) is Both:
            self.add(why.left, times)
            self.add(why.right, times)
            return
        before = self._counts.get(why, 0)
        if count := before + times:
            self._counts[why] = count
        else:
            del self._counts[why]
        if not before and self._is_plain:
            self._is_plain = type(why) is tuple and times > 0 and why >= self._last
            self._last = why if self._is_plain else UNKNOWN
        if (self._ranking or self._ranked_by) and not (before and count):
            self._unrank(why)

    def _unrank(self, why: Why) -> None:
        """This entry has come or gone, or other events are behind it. That can happen though its row stays the same."""
        if ranking := self._ranking:
            if rank := ranking.ranks.pop(why, None):
                ranking.in_order.remove(rank)
                if type(why) is not tuple and why._ranked_by:
                    why._ranked_by.discard(ref(self))
            if why in self._counts:
                ranking.unranked.add(why)
            else:
                ranking.unranked.discard(why)
        rankers, self._ranked_by = self._ranked_by, None
        for weak in rankers or ():
            if ranker := weak():
                ranker._unrank(self)

    def _latest_first(self) -> Iterator[_Rank]:
        ranking = self._ranking = self._ranking or _Ranking(set(self._counts))
        for why in ranking.unranked:
            latest = why if type(why) is tuple else why._latest_for(self)
            rank = ranking.ranks[why] = _Rank(latest, id(why), why)
            ranking.in_order.add(rank)
        ranking.unranked.clear()
        ranks: Iterator[_Rank] = reversed(ranking.in_order)
        return ranks

    def _latest_for(self, ranker: "Witnesses") -> Mark:
        """The ranker is told of the next change."""
        self._ranked_by = self._ranked_by or set()
        self._ranked_by.add(ref(ranker))
        if not self._counts:
            return UNKNOWN
        latest: Mark = next(reversed(self._counts)) if self._is_plain else next(self._latest_first()).latest
        return latest

    def gather(self, found: "_Latest") -> None:
        if self._is_plain:
            found.take_rising(self._counts)
        elif self._was_asked and len(self._counts) > MOST_CAUSES:
            for rank in self._latest_first():
                if rank.latest <= found.floor:
                    break
                found.take(rank.why)
        else:
            self._was_asked = True  # those of one step's net changes are asked only once, and so need no ranking
            for why, count in reversed(self._counts.items()):
                if count > 0:
                    found.take(why)


class _Latest:
    """Marks, among which are the latest of all that it was offered. None up to `floor` can be one of those."""

    __slots__ = ("floor", "marks")

    def __init__(self) -> None:
        self.marks: set[Mark] = set()
        self.floor: Mark = (-1, "")

    def take(self, why: Why) -> None:
        if type(why) is tuple:
            self.marks.add(why)
        elif type(why) is Both:
            self.take(why.left)
            self.take(why.right)
        else:
            why.gather(self)
        if len(self.marks) >= _TRIMMED_AT:
            kept = sorted(self.marks)[-MOST_CAUSES:]
            self.marks, self.floor = set(kept), kept[0]

    def take_rising(self, marks: dict[Mark, int]) -> None:
        self.marks.update(takewhile(self.floor.__lt__, islice(reversed(marks), MOST_CAUSES)))


def ids_behind(why: Why) -> list[str]:
    """Of the latest events, oldest first."""
    found = _Latest()
    found.take(why)
    return [identity for _, identity in sorted(found.marks)[-MOST_CAUSES:]]
