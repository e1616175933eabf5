"""What is computed over windows. Each relation turns the changes of its inputs into its own.

None of this is saved: a restore rebuilds it from the windows, so nothing here may depend on the order of changes.
"""

from collections.abc import Iterable
from typing import Any, Protocol

from rejoinder.notations.sql.operators.faults import Faults
from rejoinder.notations.sql.operators.rows import Changes, Function, Row, RowStep, through


class Relation(Protocol):
    def changes(self) -> Changes:
        """Since the last call. A row never leaves before it has entered."""


class Bag:
    """Rows with their counts. `identity` gives what is hashed, where the rows themselves cannot be."""

    __slots__ = ("_identity", "entries")

    def __init__(self, identity: Function | None) -> None:
        self._identity = identity
        self.entries: dict[Any, tuple[Row, int]] = {}

    def add(self, row: Row, times: int) -> int:
        """Returns the row's new count."""
        key = self._identity(row) if self._identity else row
        if held := self.entries.get(key):
            times += held[1]
        if times:
            self.entries[key] = row, times
        else:
            del self.entries[key]
        return times

    def add_all(self, changes: Iterable[tuple[Row, int]]) -> Changes:
        """Returns all that it then holds."""
        for row, times in changes:
            self.add(row, times)
        return list(self.entries.values())


class RowByRow:
    def __init__(self, source: Relation, step: RowStep) -> None:
        self._source, self._steps, self._faults = source, (step,), step.faults

    def changes(self) -> Changes:
        steps, changes = self._steps, self._source.changes()
        result = [(new, times) for row, times in changes if (new := through(steps, row)) is not None]
        if self._faults:
            self._faults.forget_leaving(changes)
        return result


class Distinct:
    def __init__(self, source: Relation, identity: Function | None) -> None:
        self._source, self._bag = source, Bag(identity)

    def changes(self) -> Changes:
        changes: Changes = []
        for row, times in self._source.changes():
            count = self._bag.add(row, times)
            if count in (0, times):
                changes.append((row, 1 if count else -1))
        return changes


class JoinSide:
    def __init__(self, source: Relation, key: Function, identity: Function | None) -> None:
        self.source, self.key, self.identity = source, key, identity
        self.by_key: dict[Any, Bag] = {}


class Join:
    """Pairs rows with equal keys. A key is a tuple, and one that holds a null equals none."""

    def __init__(self, faults: Faults, left: JoinSide, right: JoinSide) -> None:
        self._faults = faults
        self._sides = (left, right, True), (right, left, False)

    def changes(self) -> Changes:
        changes: Changes = []
        for side, other, is_left in self._sides:
            for row, times in side.source.changes():
                key = side.key(row)
                if key is None or None in key:
                    if self._faults:
                        self._faults.forget_leaving([(row, times)])
                    continue
                bag = side.by_key.get(key) or side.by_key.setdefault(key, Bag(side.identity))
                bag.add(row, times)
                if not bag.entries:
                    del side.by_key[key]
                if partners := other.by_key.get(key):
                    changes += [(row + to if is_left else to + row, times * n) for to, n in partners.entries.values()]
        return changes
