"""A task's state, and the rows of its changelog.

A row's key is the MessagePack array `[table, key]`; its value is MessagePack too. Some tables are the store's own:
`progress`, whose one row names the format; `spec`, with the `StateSpec` of each operator; `parent`, for what a task
inherits in a rescale; and those of `generations`, `journal`, `logs`, `parcels` and `pieces`.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import msgspec

from rejoinder.format_1 import state as format_1
from rejoinder.kernel import logs
from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.dealing import Dealer, Dealing, PackedRows, by_key
from rejoinder.kernel.generations import Generation, Generations, Outdated, Rewrite, Saves, StoredTable
from rejoinder.kernel.history import Updates
from rejoinder.kernel.journal import Journal
from rejoinder.kernel.packing import Changes, pack, pack_keys, unpack
from rejoinder.kernel.parcels import Parcels
from rejoinder.kernel.pieces import Pieces
from rejoinder.kernel.progress import FORMAT, Progress
from rejoinder.kernel.state import OperatorId, StateSpec

P = TypeVar("P", bound=Progress)
SWEPT = 500  # outdated or deleted rows, at each checkpoint
_PROGRESS = pack(("progress", None))
_SPECS, _PARENTS = "spec", "parent"


class _Claim(NamedTuple):
    operator: OperatorId | None
    table: Saves
    dealer: Dealer


class _Will(msgspec.Struct):
    """What one task leaves to another, beside its rows."""

    progress: dict[str, Any]
    specs: list[StateSpec]


class Store:
    def __init__(self, rows: dict[bytes, bytes]) -> None:
        self._pieces = Pieces()
        self._claims: dict[str, _Claim] = {}  # by table
        self._moved: Changes = []  # by the store itself, since the last checkpoint
        self.operator: OperatorId | None = None  # the one that is being bound
        try:
            self.is_empty = not rows
            self.journal = Journal(rows)
            self._saved = unpack(rows.pop(_PROGRESS)) if _PROGRESS in rows else {}
            self._parcels = Parcels(rows)
            found = self._pieces.sorted_into_tables(chain([rows], self._parcels.contents()))
            self._wills = self._read_wills(found.pop(_PARENTS, {}))
        except (msgspec.DecodeError, ValueError) as error:
            raise Incompatible(f"the changelog holds a row that Rejoinder did not write: {error}") from None
        stored_format = (self._wills[0].progress if self._wills else self._saved).get("format")
        if not self.is_empty and stored_format not in (FORMAT, format_1.FORMAT):
            raise Incompatible(f"the stored state has format {stored_format}; this version reads {FORMAT}")
        self.progress = self._saved_progress(Progress)
        self.serial = self.progress.serial  # orders steps and names things; never reaches an output
        self.logs = logs.Logs(found.pop(logs.TABLE, {}), self.next_serial)
        self._history = found.pop(format_1.HISTORY, {})
        stored = (msgspec.convert(unpack(row), StateSpec) for row in found.pop(_SPECS, {}).values())
        self.specs = {spec.id: spec for spec in stored}
        for spec in self._wills[0].specs if self._wills else ():
            self.declare(spec)
        self._former: dict[str, PackedRows] = {}  # tables of format 1 that nobody has asked for yet
        self.is_format_1 = self.progress.format == format_1.FORMAT
        if self.is_format_1:
            self._former, found, self.progress.shape = found, {}, None
        self.generations = Generations(found, self.logs, self._moved)
        self._has_mixed_rows = False
        for parent, will in enumerate(self._wills):
            if will.specs != self._wills[0].specs:
                self._outdate_bequest(parent, will)

    def progress_as(self, kind: type[P]) -> P:
        """With the fields of one kind of task."""
        return self.progress if isinstance(self.progress, kind) else self._saved_progress(kind)

    def _saved_progress(self, kind: type[P]) -> P:
        if self._wills:
            return kind.inherited([msgspec.convert(will.progress, kind) for will in self._wills])
        return msgspec.convert(self._saved, kind)

    def _read_wills(self, rows: PackedRows) -> list[_Will]:
        """A task has them until its first checkpoint."""
        wills = [msgspec.convert(unpack(rows[parent]), _Will) for parent in sorted(rows)]
        self._moved += [(pack((_PARENTS, parent)), None) for parent in rows]
        return wills

    def _outdate_bequest(self, parent: int, will: _Will) -> None:
        """During an upgrade, parents can be of releases that lay their rows out differently."""
        self._has_mixed_rows = True
        bequest = Pieces().sorted_into_tables(self._parcels.contents_from(parent))
        for spec in will.specs:
            for name in bequest.keys() & spec.tables.values():
                table = self.generations.table(name)
                table.generations.append(Outdated(table.name, Generation(name, "outdated", spec)))
                table.outdated |= dict.fromkeys(bequest[name], table.generations[-1])

    def next_serial(self) -> int:
        self.serial += 1
        return self.serial

    def declare(self, spec: StateSpec) -> None:
        """Says how an operator's rows are laid out from now on."""
        if self.specs.get(spec.id) != spec:
            self.specs[spec.id] = spec
            self._moved.append((pack((_SPECS, spec.id)), pack(spec)))

    def table(self, name: str) -> StoredTable:
        table = self.generations.table(name)
        if self._former and (rows := format_1.take_rows(self._former, name)):
            table.rows = rows
            if (former := format_1.former_name(name)) != name:
                self._moved[:0] = [(pack((former, key)), None) for key in rows]  # another may get that name now
                self._moved += [(pack((name, key)), packed) for key, packed in rows.items()]
        return table

    def claim(self, name: str, owner: Saves, dealer: Dealer = by_key) -> tuple[StoredTable, Saves | None]:
        """Gives a table to the object that will save it, with the one that had it in the version before."""
        assert name not in self._claims, f"two tables are named `{name}`"
        self._claims[name] = _Claim(self.operator, owner, dealer)
        table = self.table(name)
        before, table.holder = table.holder, owner
        return table, before

    def unclaimed(self, name: str) -> PackedRows:
        """A table's rows, all in the present layout, for one who only looks."""
        table = self.table(name)
        table.take_back()
        self.generations.update_all(table)
        return table.rows

    def get(self, name: str, key: Any) -> Any:
        """A row of a table that is not claimed, or None. One with logs must be `put` back."""
        packed = self._rows_with_current(name, key).get(key)
        return None if packed is None else self.logs.unpack(packed)

    def put(self, name: str, key: Any, packed: bytes) -> None:
        """Sets a row of a table that is not claimed. It has the layout of the program that will claim it."""
        self._rows_with_current(name, key)[key] = packed
        self._moved.append((pack((self.table(name).name, key)), packed))

    def _rows_with_current(self, name: str, key: Any) -> PackedRows:
        table = self.table(name)
        rows = table.take_back()
        if key in table.outdated:
            self.generations.update(table, key)
        return rows

    def history(self) -> Iterator[Updates]:
        """What is still in the changelog."""
        return format_1.history_in(self._history)

    def take_history(self) -> Iterator[Updates]:
        """A portion of that, which the next `changes` delete."""
        taken = format_1.take_history(self._history)
        self._moved += [(pack((format_1.HISTORY, key)), None) for key in taken]
        return format_1.history_in(taken)

    def outdate(self, generation: Generation, rewrite: Rewrite) -> None:
        """For a table that is not claimed. Each row is rewritten when it is next read, or else by a sweep."""
        self.generations.outdate(self.table(generation.table), generation, rewrite)

    @property
    def lacks_migration(self) -> bool:
        """Whether it was restored with rows of the last version, and must be told how they are rewritten."""
        return any(each.generation.is_of_last_version and not each.rewrite for each in self.generations.outdated())

    def update_all(self) -> None:
        """Brings every outdated row to the present layout at once."""
        for table in self.generations.tables.values():
            self.generations.update_all(table)

    def release(self) -> dict[str, OperatorId | None]:
        """Takes all tables back, for another program to claim. Gives each one's operator."""
        self.update_all()
        self._save_tables()
        self._moved += [(pack((_SPECS, operator)), None) for operator in self.specs]
        self.specs, self.is_format_1 = {}, False
        for name in list(self._former):
            self.generations.table(name).rows.update(self._former.pop(name))
        claims, self._claims = self._claims, {}
        return {name: claim.operator for name, claim in claims.items()}

    def delete_unclaimed(self) -> None:
        for name in self.generations.tables.keys() - self._claims.keys():
            self.generations.delete(name)

    def _save_tables(self) -> None:
        for claim in self._claims.values():
            claim.table.save(self._moved)
        self.logs.save(self._moved)  # last: saving the tables tells which logs are still in use

    @property
    def is_sweeping(self) -> bool:
        """Whether checkpoints have work to do, even if nothing else happens."""
        return self.generations.is_sweeping or bool(self._parcels or self.journal)

    def changes(self, progress: Progress) -> Changes:
        if self._has_mixed_rows:  # only the wills tell their layouts apart, and this checkpoint deletes those
            self._has_mixed_rows = False
            self.update_all()
        self.generations.sweep(SWEPT)
        self._save_tables()
        changes = self._pieces.within_limits(self._moved[:])
        self._moved.clear()
        progress.serial = self.serial
        changes.append((_PROGRESS, pack(progress)))
        return self.journal.along_with(self._parcels.along_with(changes) if self._parcels else changes)

    def deal(self, dealing: Dealing) -> Iterator[list[tuple[bytes, bytes]]]:
        """The rows for each new task in turn. Nothing can be saved afterwards."""
        self.update_all()
        self._save_tables()
        shares: list[dict[str, PackedRows]] = [{} for _ in range(dealing.children)]
        for name, claim in self._claims.items():
            tables = [share.setdefault(name, {}) for share in shares]
            if home := claim.operator and self.specs[claim.operator].routing.home:
                tables[dealing.child_for(home)].update(claim.table.packed().items())
            else:
                for child, key, packed in claim.dealer(dealing, claim.table.packed()):
                    tables[child][key] = packed
        shares[dealing.parent % dealing.children][format_1.HISTORY] = self._history
        for share in shares:
            changes: Changes = []
            for name, rows in share.items():
                changes += zip(pack_keys(name, rows), map(self.logs.made_whole, rows.values()), strict=True)
            yield _as_new_rows(changes)

    def last_will(self, parent: int, progress: Progress) -> list[tuple[bytes, bytes]]:
        """The rows that tell a new task where this one was."""
        will = {"progress": progress, "specs": sorted(self.specs.values(), key=lambda spec: spec.id)}
        return _as_new_rows([(pack((_PARENTS, parent)), pack(will))])


Saved: TypeAlias = dict[bytes, bytes] | Store


def _as_new_rows(changes: Changes) -> list[tuple[bytes, bytes]]:
    return cast(list[tuple[bytes, bytes]], Pieces().within_limits(changes))


class Rows:
    """A table of small values that have no timers, all held unpacked."""

    def __init__(self, store: Store, name: str, dealer: Dealer = by_key) -> None:
        table, before = store.claim(name, self, dealer)
        self._name = table.name
        restored, table.rows = table.rows, {}
        self.values: dict[Any, Any] = before.values if isinstance(before, Rows) else {}
        self.values.update((key, unpack(value)) for key, value in restored.items())
        self._changed: dict[Any, bool] = {}  # whether the changelog has the row

    def put(self, key: Any, value: Any) -> None:
        self._changed.setdefault(key, key in self.values)
        self.values[key] = value

    def pop(self, key: Any) -> Any:
        self._changed.setdefault(key, key in self.values)
        return self.values.pop(key, None)

    def save(self, changes: Changes) -> None:
        for key, logged in self._changed.items():
            if key in self.values:
                changes.append((pack((self._name, key)), pack(self.values[key])))
            elif logged:
                changes.append((pack((self._name, key)), None))
        self._changed.clear()

    def packed(self) -> PackedRows:
        return {key: pack(value) for key, value in self.values.items()}
