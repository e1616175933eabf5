"""What the generated functions of a query could not work out. They give null then, so that no step stops halfway."""

from collections.abc import Iterable
from threading import get_ident
from typing import Any


class Faults(dict[int, list[tuple[Exception, Any]]]):
    """Each with its row, until the end of the step. They go by thread, since all tasks share a query's functions."""

    def note(self, why: Exception, row: Any) -> None:
        self.setdefault(get_ident(), []).append((why, row))

    def take(self) -> list[Exception]:
        return [why for why, _ in self.pop(get_ident(), ())]

    def count(self) -> int:
        return len(self.get(get_ident(), ()))

    def keep_first(self, count: int) -> None:
        if kept := self.pop(get_ident(), [])[:count]:
            self[get_ident()] = kept

    def forget_leaving(self, changes: Iterable[tuple[Any, int, Any]]) -> None:
        """A row that leaves fails as it did when it entered, and that is reported already."""
        leaving = {id(row) for row, times, _ in changes if times < 0}
        if kept := [fault for fault in self.pop(get_ident(), ()) if id(fault[1]) not in leaving]:
            self[get_ident()] = kept
