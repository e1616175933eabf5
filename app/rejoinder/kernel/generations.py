"""Lets a table change its layout, or go, without rewriting all its rows at once.

The rows stay in the changelog as they are, and become an *outdated* or a *deleted* generation. The table goes on under
another name there. A row moves to that when it is read, and each checkpoint sweeps up some of the others.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

import msgspec

from rejoinder.kernel.dealing import PackedRows
from rejoinder.kernel.logs import Logs
from rejoinder.kernel.packing import Changes, pack, unpack
from rejoinder.kernel.state import StateSpec

TABLE = "generation"  # by a name in the changelog: what its rows are. A name that is not here is that of its table
Rewrite: TypeAlias = Callable[[Any], Any]  # gives the row in the present layout, or None if it goes


class Saves(Protocol):
    def save(self, changes: Changes) -> None:
        """Adds the rows that changed since the last call."""

    def packed(self) -> PackedRows:
        """Right after a `save`: its rows."""


class Generation(msgspec.Struct):
    table: str
    kind: Literal["current", "outdated", "deleted"]
    spec: StateSpec | None = None  # of outdated rows
    is_of_last_version: bool = False  # or else of this one, as another release laid it out
    is_urgent: bool = False  # a rewrite may make a row due sooner, so time must wait for the sweep


@dataclass(eq=False)
class Outdated:
    name: str
    generation: Generation
    rewrite: Rewrite | None = None  # a restore has to find it again


@dataclass(eq=False)
class StoredTable:
    name: str  # in the changelog, for rows of the present layout
    rows: PackedRows = field(default_factory=dict)
    outdated: dict[Any, Outdated] = field(default_factory=dict)  # by the keys of those rows that are
    generations: list[Outdated] = field(default_factory=list)
    holder: Saves | None = None  # it has the rows, and may have more about them in memory

    def take_back(self) -> PackedRows:
        """Whoever claims it next begins from the packed rows."""
        if self.holder is not None:  # an empty table is false
            self.rows, self.holder = self.holder.packed(), None
        return self.rows


class Generations:
    """All tables of one store. What it changes, it adds to `changes`."""

    def __init__(self, found: dict[str, PackedRows], logs: Logs, changes: Changes) -> None:
        self._logs, self._changes = logs, changes
        self.tables: dict[str, StoredTable] = {}
        self._deleted: dict[str, PackedRows] = {}  # by their name in the changelog
        listed = {name: msgspec.convert(unpack(row), Generation) for name, row in found.pop(TABLE, {}).items()}
        self._taken = set(listed)  # names in the changelog
        for name, generation in listed.items():
            if generation.kind == "current":
                self.tables[generation.table] = StoredTable(name, found.pop(name, {}))
            elif generation.kind == "deleted":
                self._deleted[name] = found.pop(name, {})
        outdated = [(Outdated(name, each), found.pop(name, {})) for name, each in listed.items() if each.spec]
        self.tables |= {name: StoredTable(name, rows) for name, rows in found.items()}
        for each, rows in outdated:
            table = self.table(each.generation.table)
            table.generations.append(each)
            table.rows.update(rows)
            table.outdated |= dict.fromkeys(rows, each)

    def table(self, table: str) -> StoredTable:
        if table not in self.tables:
            self.tables[table] = StoredTable(self._free_name(table))
        return self.tables[table]

    def _free_name(self, table: str) -> str:
        name, number = table, 0
        while name in self._taken:
            number += 1
            name = f"{table} %{number}"
        if number:
            self._list(name, Generation(table, "current"))
        return name

    def _list(self, name: str, generation: Generation) -> None:
        self._taken.add(name)
        self._changes.append((pack((TABLE, name)), pack(generation)))

    def _strike(self, name: str) -> None:
        if name in self._taken:
            self._taken.remove(name)
            self._changes.append((pack((TABLE, name)), None))

    def outdate(self, table: StoredTable, generation: Generation, rewrite: Rewrite) -> None:
        """For those of its rows that have had the present layout."""
        outdated = Outdated(table.name, generation, rewrite)
        if len(table.rows) > len(table.outdated):
            table.outdated = dict.fromkeys(table.rows, outdated) | table.outdated
            table.generations.append(outdated)
            self._list(table.name, generation)
            table.name = self._free_name(generation.table)

    def delete(self, name: str) -> None:
        table = self.tables[name]
        self.update_all(table)
        del self.tables[name]
        if rows := table.take_back():
            self._deleted[table.name] = rows
            self._list(table.name, Generation(name, "deleted"))
        else:
            self._strike(table.name)

    def look_at(self, table: StoredTable, key: Any) -> Any:
        """An outdated row as it will be, only to be read."""
        return _rewritten(table.outdated[key], self._logs.copy(table.rows[key]))

    def update(self, table: StoredTable, key: Any) -> None:
        """Brings an outdated row to the present layout."""
        self._move(table, key, table.outdated.pop(key))

    def _move(self, table: StoredTable, key: Any, outdated: Outdated) -> None:
        row = _rewritten(outdated, self._logs.unpack(table.rows.pop(key)))
        self._changes.append((pack((outdated.name, key)), None))
        if row is not None:
            table.rows[key] = packed = self._logs.pack(row)
            self._changes.append((pack((table.name, key)), packed))

    def update_all(self, table: StoredTable) -> None:
        self._update_some(table, len(table.outdated))

    def _update_some(self, table: StoredTable, most: int) -> int:
        count = min(most, len(table.outdated))
        for _ in range(count):
            self._move(table, *table.outdated.popitem())
        while table.generations and not table.outdated:
            self._strike(table.generations.pop().name)
        return count

    def outdated(self) -> Iterator[Outdated]:
        return (each for table in self.tables.values() for each in table.generations)

    @property
    def is_sweeping(self) -> bool:
        return bool(self._deleted) or any(self.outdated())

    def sweep(self, most: int) -> int:
        """Returns how many rows it has taken."""
        left = most
        for table in self.tables.values():
            left -= self._update_some(table, left)
        for name, rows in list(self._deleted.items()):
            while rows and left:
                key, packed = rows.popitem()
                self._logs.discard(packed)
                self._changes.append((pack((name, key)), None))
                left -= 1
            if not rows:
                del self._deleted[name]
                self._strike(name)
        return most - left


def _rewritten(outdated: Outdated, row: Any) -> Any:
    assert outdated.rewrite, f"nothing says how the rows of `{outdated.name}` are rewritten"
    return outdated.rewrite(row)
