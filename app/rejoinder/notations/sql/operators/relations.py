"""What is computed over windows. Each relation turns the changes of its inputs into its own.

What they remember is in the `contents` of one key's summary. That is not saved, but worked out again from the windows
when it is missing, so nothing here may depend on the order of changes.
"""

from collections.abc import Iterable
from typing import Any, Protocol

from rejoinder.kernel.indexes import FEW, Index, Search
from rejoinder.kernel.summaries import Contents
from rejoinder.notations.sql.operators.faults import Faults
from rejoinder.notations.sql.operators.rows import Changes, Function, Row, RowStep, through
from rejoinder.notations.sql.operators.witnesses import Both, Why, Witnesses


class Relation(Protocol):
    def changes(self, contents: Contents) -> Changes:
        """Since the last call. A row never leaves before it has entered."""


class Bag:
    """Rows with their counts. `identity` gives what is hashed, where the rows themselves cannot be."""

    __slots__ = ("_identity", "entries")

    def __init__(self, identity: Function | None, entries: dict[Any, tuple[Row, int, Witnesses]]) -> None:
        self._identity, self.entries = identity, entries

    def add(self, row: Row, times: int, why: Why) -> tuple[int, Witnesses]:
        """Returns the row's new count, and what is behind it."""
        key = self._identity(row) if self._identity else row
        _, count, witnesses = self.entries.get(key) or (row, 0, Witnesses())
        witnesses.add(why, times)
        if count := count + times:
            self.entries[key] = row, count, witnesses
        else:
            del self.entries[key]
        return count, witnesses

    def add_all(self, changes: Changes) -> Changes:
        """Returns all that it then holds."""
        for row, times, why in changes:
            self.add(row, times, why)
        return list(self.entries.values())


class RowByRow:
    def __init__(self, source: Relation, step: RowStep) -> None:
        self._source, self._steps, self._faults = source, (step,), step.faults

    def changes(self, contents: Contents) -> Changes:
        steps, changes = self._steps, self._source.changes(contents)
        result = [(new, times, why) for row, times, why in changes if (new := through(steps, row)) is not None]
        if self._faults:
            self._faults.forget_leaving(changes)
        return result


class Distinct:
    def __init__(self, source: Relation, identity: Function | None) -> None:
        self._source, self._identity = source, identity

    def changes(self, contents: Contents) -> Changes:
        changes: Changes = []
        bag = Bag(self._identity, contents[self])
        for row, times, why in self._source.changes(contents):
            count, witnesses = bag.add(row, times, why)
            if count in (0, times):
                changes.append((row, 1 if count else -1, witnesses))
        return changes


class _Partners(Bag):
    """The rows of one side that have one key. Once they are many, the other conditions look them up."""

    def __init__(self, identity: Function | None, search: Search | None) -> None:
        super().__init__(identity, {})
        self._search = search
        self._index: Index | None = None
        self._numbers: dict[Any, int] = {}  # by key of an entry, and the other way round
        self._keys: dict[int, Any] = {}
        self._next_number = 0

    def add(self, row: Row, times: int, why: Why) -> tuple[int, Witnesses]:
        added = super().add(row, times, why)
        if self._index:
            self._follow(self._index, self._identity(row) if self._identity else row)
        return added

    def _follow(self, index: Index, key: Any) -> None:
        if key not in self.entries:
            index.remove(number := self._numbers.pop(key))
            del self._keys[number]
        elif key not in self._numbers:
            number = self._next_number = self._next_number + 1
            self._numbers[key], self._keys[number] = number, key
            index.add(number, self.entries[key][0])

    def fitting(self, probe: Row) -> Iterable[tuple[Row, int, Witnesses]]:
        if self._search and not self._index and len(self.entries) > FEW:
            self._index = Index(self._search)
            for key in self.entries:
                self._follow(self._index, key)
        found = self._index.find(probe) if self._index else None
        return [self.entries[self._keys[at]] for at in sorted(found.numbers)] if found else self.entries.values()


class JoinSide:
    def __init__(self, source: Relation, key: Function, identity: Function | None, search: Search | None) -> None:
        self.source, self.key, self.identity, self.search = source, key, identity, search


class Join:
    """Pairs rows with equal keys. A key is a tuple, and one that holds a null equals none."""

    def __init__(self, faults: Faults, left: JoinSide, right: JoinSide) -> None:
        self._faults = faults
        self._sides = (left, right, True), (right, left, False)

    def changes(self, contents: Contents) -> Changes:
        changes: Changes = []
        for side, other, is_left in self._sides:
            ours: dict[Any, _Partners] = contents[side]
            theirs: dict[Any, _Partners] = contents[other]
            for row, times, why in side.source.changes(contents):
                key = side.key(row)
                if key is None or None in key:
                    if self._faults:
                        self._faults.forget_leaving([(row, times, why)])
                    continue
                bag = ours.get(key) or ours.setdefault(key, _Partners(side.identity, side.search))
                _, own = bag.add(row, times, why)
                if not bag.entries:
                    del ours[key]
                if partners := theirs.get(key):
                    pairs = partners.fitting(row)
                    if is_left:
                        changes += [(row + to, times * n, Both(own, its)) for to, n, its in pairs]
                    else:
                        changes += [(to + row, times * n, Both(its, own)) for to, n, its in pairs]
        return changes
