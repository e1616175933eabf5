"""How a table's rows are dealt to another number of tasks. Each table says so as it is made."""

from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rejoinder.kernel.logs import Logs
from rejoinder.kernel.packing import partition_of

PackedRows: TypeAlias = MutableMapping[Any, bytes]
Dealt: TypeAlias = tuple[int, Any, bytes]  # the new task, and the row's key and value there


@dataclass
class Dealing:
    """By one task, the `parent`. It must give the same each time, since a parent that crashes begins again."""

    parent: int
    parents: int
    children: int
    logs: Logs
    serial: int  # no greater one has been given out

    def child_for(self, routing_key: Any) -> int:
        return partition_of(routing_key, self.children)

    def renumbered(self, serials: Iterable[int]) -> dict[int, int]:
        """New serials in the same order, which no other parent gives."""
        numbers = {serial: place * self.parents + self.parent for place, serial in enumerate(sorted(serials), 1)}
        self.serial = max(self.serial, (len(numbers) + 1) * self.parents)
        return numbers


Dealer: TypeAlias = Callable[[Dealing, PackedRows], Iterable[Dealt]]


def by_key(dealing: Dealing, rows: PackedRows) -> Iterator[Dealt]:
    """For rows whose key is the one that routes their events."""
    children = dealing.children
    return ((partition_of(key, children), key, packed) for key, packed in rows.items())


def by_part(routing_key: Callable[[Any], Any]) -> Dealer:
    """For rows whose key holds the one that routes their events."""
    return lambda dealing, rows: ((dealing.child_for(routing_key(key)), key, packed) for key, packed in rows.items())


def to_all(dealing: Dealing, rows: PackedRows) -> Iterator[Dealt]:
    """For rows that every task has."""
    for child in range(dealing.parent, dealing.children, dealing.parents):
        yield from ((child, key, packed) for key, packed in rows.items())


def key_of_parts(parts: Sequence[Any]) -> Any:
    """As an event is routed: by a lone value or a tuple, and by null if a part is null."""
    if len(parts) == 1:
        return parts[0]
    return None if None in parts else tuple(parts)


def parts_at(places: Sequence[int]) -> Callable[[Sequence[Any]], Any]:
    return lambda values: key_of_parts([values[at] for at in places])
