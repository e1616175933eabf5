"""Lets a table change its layout, or go, without rewriting all its rows at once.

The rows stay in the changelog as they are, and become an *outdated* or a *deleted* generation. The table goes on under
another name there. A row moves to that when it is read, and each checkpoint sweeps up some of the others.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import msgspec

from rejoinder.kernel.dealing import PackedRows
from rejoinder.kernel.logs import Logs
from rejoinder.kernel.packing import Changes, pack, unpack
from rejoinder.kernel.state import StateSpec
from rejoinder.kernel.stored_rows import StoredRows

TABLE = "generation"  # by a name in the changelog: what its rows are. A name that is not here is that of its table
Rewrite: TypeAlias = Callable[[Any], Any]  # gives the row in the present layout, or None if it goes
_AT_ONCE = 1000  # rows


class Generation(msgspec.Struct):
    table: str
    kind: Literal["current", "outdated", "deleted"]
    spec: StateSpec | None = None  # of outdated rows
    is_of_last_version: bool = False  # or else of this one, as another release laid it out
    is_urgent: bool = False  # a rewrite may make a row due sooner, so time must wait for the sweep


@dataclass(eq=False)
class Outdated:
    rows: StoredRows
    generation: Generation
    rewrite: Rewrite | None = None  # a restore has to find it again
    is_wanted: Callable[[Any], bool] | None = None  # asked about each key, whose row goes if not
    is_stored: bool = True  # or else its rows are in the changelog among the present ones, until the next checkpoint


@dataclass(eq=False)
class StoredTable:
    """A key has a row in one generation at most."""

    rows: StoredRows  # those of the present layout
    outdated: list[Outdated] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows) + sum(len(each.rows) for each in self.outdated)


class Generations:
    """All tables of one store. What it changes beside their rows, it adds to `changes`.

    `rows_named` gives the rows that have a name in the changelog, and no rows when it is asked again.
    """

    def __init__(
        self,
        listing: PackedRows,
        names: set[str],
        rows_named: Callable[[str], StoredRows],
        logs: Logs,
        changes: Changes,
    ) -> None:
        self._rows_named, self._logs, self._changes = rows_named, logs, changes
        listed = {name: msgspec.convert(unpack(row), Generation) for name, row in listing.items()}
        self.tables = {name: StoredTable(rows_named(name)) for name in sorted(names - listed.keys())}
        self._deleted = [rows_named(name) for name, generation in listed.items() if generation.kind == "deleted"]
        self._taken = set(listed)  # names in the changelog
        for name, generation in listed.items():
            if generation.kind == "current":
                self.tables[generation.table] = StoredTable(rows_named(name))
        for name, generation in listed.items():
            if generation.kind == "outdated":
                self.table(generation.table).outdated.append(Outdated(rows_named(name), generation))

    def table(self, table: str) -> StoredTable:
        if table not in self.tables:
            self.tables[table] = StoredTable(self._rows_named(self._free_name(table)))
        return self.tables[table]

    def all_rows(self) -> Iterator[StoredRows]:
        yield from (each.rows for each in self.outdated() if each.is_stored)
        yield from (table.rows for table in self.tables.values())
        yield from self._deleted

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

    def _strike(self, rows: StoredRows) -> None:
        """For a generation that has no rows left. Another may get its name."""
        rows.keyed.save(self._changes)
        if rows.name in self._taken:
            self._taken.remove(rows.name)
            self._changes.append((pack((TABLE, rows.name)), None))

    def outdate(self, table: StoredTable, generation: Generation, rewrite: Rewrite) -> None:
        """For those of its rows that have had the present layout."""
        if table.rows:
            table.outdated.append(Outdated(table.rows, generation, rewrite))
            self._list(table.rows.name, generation)
            table.rows = self._rows_named(self._free_name(generation.table))

    def outdate_some(self, table: StoredTable, rows: PackedRows, generation: Generation) -> None:
        """They must be brought to the present layout before the next checkpoint."""
        for key in rows:
            del table.rows[key]
        table.outdated.append(Outdated(StoredRows(table.rows.name, None, 0), generation, is_stored=False))
        table.outdated[-1].rows.restore(rows)

    def delete(self, name: str) -> None:
        table = self.tables[name]
        self.update_all(table)
        del self.tables[name]
        if table.rows:
            self._deleted.append(table.rows)
            self._list(table.rows.name, Generation(name, "deleted"))
        else:
            self._strike(table.rows)

    def look_at(self, outdated: Outdated) -> Iterator[tuple[Any, Any]]:
        """Its keys and rows as they will be, only to be read."""
        for key, packed in outdated.rows.items():
            if (row := _rewritten(outdated, self._logs.copy(packed))) is not None:
                yield key, row

    def peek(self, table: StoredTable, key: Any) -> Any:
        """The key's row as it was last packed, in the present layout; or None. Nothing that is done to it is saved."""
        for outdated in table.outdated:
            if (packed := outdated.rows.get(key)) is not None:
                return _rewritten(outdated, self._logs.copy(packed))
        packed = table.rows.get(key)
        return None if packed is None else self._logs.copy(packed)

    def update(self, table: StoredTable, key: Any) -> bool:
        """Brings the key's row to the present layout. Tells whether it had one that was outdated."""
        for outdated in table.outdated:
            if key in outdated.rows:
                self._move(table, key, outdated)
                return True
        return False

    def _move(self, table: StoredTable, key: Any, outdated: Outdated) -> None:
        row = _rewritten(outdated, self._logs.unpack(outdated.rows.pop(key)))
        if row is not None and (not outdated.is_wanted or outdated.is_wanted(key)):
            table.rows[key] = self._logs.pack(row)

    def update_all(self, table: StoredTable) -> None:
        while table.outdated:
            self._update_some(table, _AT_ONCE)

    def _update_some(self, table: StoredTable, most: int) -> int:
        left = most
        for outdated in table.outdated[:]:
            while left and (keys := outdated.rows.keyed.some_keys(left)):
                left -= len(keys)
                for key in keys:
                    self._move(table, key, outdated)
            if not outdated.rows:
                table.outdated.remove(outdated)
                if outdated.is_stored:
                    self._strike(outdated.rows)
        return most - left

    def outdated(self) -> Iterator[Outdated]:
        return (each for table in self.tables.values() for each in table.outdated)

    @property
    def is_sweeping(self) -> bool:
        return bool(self._deleted) or any(self.outdated())

    def sweep(self, most: int) -> int:
        """Returns how many rows it has taken."""
        left = most
        for table in self.tables.values():
            left -= self._update_some(table, left) if table.outdated else 0
        for rows in self._deleted[:]:
            while left and (keys := rows.keyed.some_keys(left)):
                left -= len(keys)
                for key in keys:
                    self._logs.discard(rows.pop(key))
            if not rows:
                self._deleted = [each for each in self._deleted if each is not rows]
                self._strike(rows)
        return most - left


def _rewritten(outdated: Outdated, row: Any) -> Any:
    assert outdated.rewrite, f"nothing says how the rows of `{outdated.rows.name}` are rewritten"
    return outdated.rewrite(row)
