"""Indexes of a log's entries. They lie in its summary, so they are never saved, and catch up when they are asked."""

from collections.abc import Container, Iterable
from itertools import islice
from typing import Any

from rejoinder.kernel.indexes import FEW, Index, Search
from rejoinder.kernel.logs import Log


class IndexedLog:
    """Entries are known by their positions."""

    def __init__(self, head: int) -> None:
        self.entries: dict[int, Any] = {}
        self._head = self._end = head
        self._indexes: dict[Search, Index] = {}

    def follow(self, log: Log) -> None:
        for position in range(self._head, min(log.head, self._end)):
            self.discard(position)
        self._head, end = log.head, log.head + len(log.entries)
        new = list(islice(reversed(log.entries), end - max(self._end, log.head)))
        for position, entry in enumerate(reversed(new), end - len(new)):
            self._add(position, entry)
        self._end = end

    def _add(self, position: int, entry: Any) -> None:
        self.entries[position] = entry
        for index in self._indexes.values():
            index.add(position, entry)

    def discard(self, position: int) -> None:
        self.entries.pop(position, None)
        for index in self._indexes.values():
            index.remove(position)

    def index(self, search: Search) -> Index:
        if search not in self._indexes:
            index = self._indexes[search] = Index(search)
            for position, entry in self.entries.items():
                index.add(position, entry)
        return self._indexes[search]


def fitting(log: Log, search: Search | None, probe: Any, gone: Container[int] = ()) -> Iterable[tuple[int, Any]]:
    """At least the entries that fit the probe, oldest first, with their positions. What is `gone` must stay so."""
    if len(log.entries) <= FEW or not (search or gone):
        entries = enumerate(log.entries, log.head)
        return [pair for pair in entries if pair[0] not in gone] if gone else entries
    indexed = log.summary = log.summary or IndexedLog(log.head)
    indexed.follow(log)
    found = indexed.index(search).find(probe) if search else None
    kept = []
    for position in sorted(found.numbers if found else indexed.entries):
        if position in gone:
            indexed.discard(position)
        else:
            kept.append((position, indexed.entries[position]))
    return kept
