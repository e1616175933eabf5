"""What an operator works out from all rows of a key, such as the groups of a window.

A summary is never saved. It counts towards the memory budget, and one that was evicted is worked out again.
"""

from collections import OrderedDict, defaultdict
from typing import Any, TypeAlias

Contents: TypeAlias = defaultdict[object, dict[Any, Any]]  # a dictionary for each part of the operator that keeps one
_OWN_BYTES, _ENTRY_BYTES = 1000, 300  # of memory, roughly
_REDONE = 100  # entries. A summary is spared for one checkpoint for each so many, since it is worked out whole


class Summary:
    __slots__ = ("contents", "entries", "used_in")

    def __init__(self, used_in: int) -> None:
        self.contents: Contents = defaultdict(dict)
        self.entries = 0  # that it was worked out from
        self.used_in = used_in  # the number of a save


class Summaries:
    """Those of one operator, by key. They are evicted only at a checkpoint."""

    def __init__(self) -> None:
        self._held: OrderedDict[Any, Summary] = OrderedDict()  # the last is the latest that was used
        self._entries = self.saves = 0

    def get(self, key: Any) -> Summary | None:
        if summary := self._held.get(key):
            self._held.move_to_end(key)
            summary.used_in = self.saves
        return summary

    def create(self, key: Any) -> Summary:
        """`resize` must follow within the step."""
        summary = self._held[key] = Summary(self.saves)
        return summary

    def resize(self, key: Any, summary: Summary, more_entries: int) -> None:
        """One without entries goes."""
        self._entries += more_entries
        summary.entries += more_entries
        if not summary.entries:
            del self._held[key]

    @property
    def memory(self) -> int:
        return len(self._held) * _OWN_BYTES + self._entries * _ENTRY_BYTES

    def evict(self, memory: float) -> None:
        """Those that were used longest ago go first."""
        evicted = []
        for key, summary in self._held.items():
            if memory <= 0:
                break
            if self.saves - summary.used_in > summary.entries // _REDONE:
                evicted.append(key)
                memory -= _OWN_BYTES + summary.entries * _ENTRY_BYTES
        for key in evicted:
            self._entries -= self._held.pop(key).entries
