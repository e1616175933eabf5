"""Lines in which running instances wait, oldest first.

A line is a list that is linked through stored rows. So to join it, to leave it and to find its first member each take
a few rows, however long it is.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rejoinder.kernel.store import Store
from rejoinder.kernel.values import Rows

# A line's row has its first and its last member. A member's has its two neighbours in each of its lines in turn.
_FIRST, _LAST = 0, 1
_BEFORE, _AFTER = 0, 1


class Line(NamedTuple):
    place: int  # among the lines of each of its members
    action: str
    key: Any


class Lines:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._members_table = store, f"{name} %members"
        self._ends, self._members = Rows(store, f"{name} %lines"), Rows(store, self._members_table)

    def count_members(self) -> int:
        """Also those that are in no line."""
        return self._store.size(self._members_table)

    def join(self, member: str, lines: Sequence[Line]) -> None:
        neighbours: list[str | None] = []
        for line in lines:
            first, last = self._ends.get(tuple(line), (member, None))
            if last:
                self._link(last, line, _AFTER, member)
            self._ends.put(tuple(line), (first, member))
            neighbours += last, None
        self._members.put(member, neighbours)

    def leave(self, member: str, lines: Sequence[Line]) -> None:
        neighbours = self._members.pop(member)
        for line, before, after in zip(lines, neighbours[_BEFORE::2], neighbours[_AFTER::2], strict=True):
            if before:
                self._link(before, line, _AFTER, after)
            if after:
                self._link(after, line, _BEFORE, before)
            if not (before and after):
                ends = self._ends.pop(tuple(line))
                if before or after:
                    self._ends.put(tuple(line), (ends[_FIRST], before) if before else (after, ends[_LAST]))

    def _link(self, member: str, line: Line, side: int, neighbour: str | None) -> None:
        neighbours = list(self._members[member])
        neighbours[2 * line.place + side] = neighbour
        self._members.put(member, neighbours)

    def members(self, line: Line) -> Iterator[str]:
        """None may join or leave meanwhile."""
        member = self._ends.get(tuple(line), (None, None))[_FIRST]
        while member:
            yield member
            member = self._members[member][2 * line.place + _AFTER]
