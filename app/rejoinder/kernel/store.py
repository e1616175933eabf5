"""A task's state, and the rows of its changelog.

A row's key is the MessagePack array `[table, key]`; its value is MessagePack too. Some tables are the store's own:
`progress`, whose one row names the format; `spec`, with the `StateSpec` of each operator; `parent`, for what a task
inherits in a rescale; `topics`, which a worker writes; and those of `generations`, `journal`, `logs`, `parcels` and
`pieces`. With its rows on disk, a store begins with only those in memory, and the rows that are more than one record.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import msgspec

from rejoinder.format_1 import state as format_1
from rejoinder.kernel import generations, journal, logs, pieces
from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.dealing import Dealer, Dealing, Dealt, PackedRows, by_key
from rejoinder.kernel.eviction import evict
from rejoinder.kernel.generations import Generation, Generations, Rewrite, StoredTable
from rejoinder.kernel.history import Updates
from rejoinder.kernel.journal import Journal
from rejoinder.kernel.packing import Changes, head_of_keys, pack, unpack
from rejoinder.kernel.parcels import Parcels
from rejoinder.kernel.pieces import Pieces
from rejoinder.kernel.progress import FORMAT, Progress
from rejoinder.kernel.saved_rows import RowsInMemory, SavedRows
from rejoinder.kernel.state import OperatorId, StateSpec
from rejoinder.kernel.stored_rows import StoredRows

P = TypeVar("P", bound=Progress)
SWEPT = 500  # outdated or deleted rows, at each checkpoint
_MOST_HOT = 5000  # rows, in a table that does not fit into memory
_PROGRESS, _SPECS, _PARENTS, TOPICS = "progress", "spec", "parent", "topics"
_PROGRESS_ROW = pack((_PROGRESS, None))
_LOADED = {_PROGRESS, _SPECS, _PARENTS, generations.TABLE, format_1.HISTORY, *pieces.TABLES}


class _Claim(NamedTuple):
    operator: OperatorId | None
    dealer: Dealer


class _Will(msgspec.Struct):
    """What one task leaves to another, beside its rows."""

    progress: dict[str, Any]
    specs: list[StateSpec]


class Store:
    def __init__(self, rows: dict[bytes, bytes] | SavedRows) -> None:
        self._rows = RowsInMemory(rows) if isinstance(rows, dict) else rows
        self._claims: dict[str, _Claim] = {}  # by table
        self._moved: Changes = []  # since the tables were last saved
        self._written: Changes = []  # before that, but since the last checkpoint
        self.operator: OperatorId | None = None  # the one that is being bound
        try:
            self.is_empty = self._rows.is_empty()
            self.journal = Journal(self._rows)
            self._parcels = Parcels(self._rows, has_own_rows=self._rows.get(_PROGRESS_ROW) is not None)
            self._pieces = Pieces(pieces.counts_in(self._rows))
            self._saved = unpack(progress) if (progress := self._rows.get(_PROGRESS_ROW)) else {}
            self.is_format_1 = self._saved.get("format") == format_1.FORMAT
            loaded, self._on_disk = self._rows.load(None if self.is_format_1 else _LOADED)
            self._found = found = self._pieces.sorted_into_tables(loaded)
            self._wills = self._read_wills(found.pop(_PARENTS, {}))
        except (msgspec.DecodeError, ValueError) as error:
            raise Incompatible(f"the changelog holds a row that Rejoinder did not write: {error}") from None
        stored_format = (self._wills[0].progress if self._wills else self._saved).get("format")
        if not self.is_empty and stored_format not in (FORMAT, format_1.FORMAT):
            raise Incompatible(f"the stored state has format {stored_format}; this version reads {FORMAT}")
        self.progress = self._saved_progress(Progress)
        self.serial = self.progress.serial  # orders steps and names things; never reaches an output
        self._chunks = self._rows_named(logs.TABLE)
        self.logs = logs.Logs(self._chunks, self.next_serial)
        self._history = found.pop(format_1.HISTORY, {})
        stored = (msgspec.convert(unpack(row), StateSpec) for row in found.pop(_SPECS, {}).values())
        self.specs = {spec.id: spec for spec in stored}
        for spec in self._wills[0].specs if self._wills else ():
            self.declare(spec)
        listing = found.pop(generations.TABLE, {})
        names = (found.keys() | self._on_disk.keys()) - {_PROGRESS, TOPICS, journal.TABLE}
        self._former: dict[str, PackedRows] = {}  # tables of format 1 that nobody has asked for yet
        if self.is_format_1:
            self._former, names, self.progress.shape = {name: found.pop(name) for name in names}, set(), None
        self.generations = Generations(listing, names, self._rows_named, self.logs, self._moved)
        self._has_mixed_rows = False
        for parent, will in enumerate(self._wills):
            if will.specs != self._wills[0].specs:
                self._outdate_bequest(parent, will)

    def _rows_named(self, name: str) -> StoredRows:
        rows = StoredRows(name, self._rows.disk, self._on_disk.pop(name, 0))
        rows.restore(self._found.pop(name, {}))
        return rows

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
        rows = self._parcels.contents_from(parent)
        counts = pieces.counts_among(rows.items())
        bequest = Pieces(counts).sorted_into_tables({row: rows[row] for row in rows.keys() - counts.keys()})
        for spec in will.specs:
            for name in bequest.keys() & spec.tables.values():
                self.generations.outdate_some(self.table(name), bequest[name], Generation(name, "outdated", spec))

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
            if (former := format_1.former_name(name)) != name:
                self._moved[:0] = [(pack((former, key)), None) for key in rows]  # another may get that name now
                self._moved += [(pack((name, key)), packed) for key, packed in rows.items()]
            table.rows.restore(rows)
        return table

    def claim(self, name: str, dealer: Dealer = by_key) -> StoredTable:
        """Gives a table to the operator that is being bound."""
        assert name not in self._claims, f"two tables are named `{name}`"
        self._claims[name] = _Claim(self.operator, dealer)
        return self.table(name)

    def unclaimed(self, name: str) -> PackedRows:
        """A table's rows, all in the present layout, for one who only looks."""
        table = self.table(name)
        self.generations.update_all(table)
        return table.rows

    def peek(self, name: str, key: Any) -> Any:
        """A copy of a row as of the last checkpoint, or None. The table may be claimed."""
        table = self.generations.tables.get(name)
        return None if table is None else self.generations.peek(table, key)

    def peek_at_all(self, name: str) -> Iterator[tuple[Any, Any]]:
        """As `peek`, for each key. The rows may lack their logs."""
        if (table := self.generations.tables.get(name)) is not None:
            yield from ((key, self.logs.peek(packed)) for key, packed in table.rows.items())
            for outdated in table.outdated:
                yield from self.generations.look_at(outdated)

    def size(self, name: str) -> int:
        return len(self.generations.tables.get(name, ()))

    def get(self, name: str, key: Any) -> Any:
        """A row of a table that is not claimed, or None. One with logs must be `put` back."""
        packed = self._rows_with_current(name, key).get(key)
        return None if packed is None else self.logs.unpack(packed)

    def put(self, name: str, key: Any, packed: bytes) -> None:
        """Sets a row of a table that is not claimed. It has the layout of the program that will claim it."""
        self._rows_with_current(name, key)[key] = packed

    def _rows_with_current(self, name: str, key: Any) -> PackedRows:
        table = self.table(name)
        self.generations.update(table, key)
        return table.rows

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
            self.generations.table(name).rows.restore(self._former.pop(name))
        claims, self._claims = self._claims, {}
        return {name: claim.operator for name, claim in claims.items()}

    def delete_unclaimed(self) -> None:
        for name in self.generations.tables.keys() - self._claims.keys():
            self.generations.delete(name)

    def _save_tables(self) -> None:
        for rows in self.generations.all_rows():
            rows.keyed.save(self._moved)
        self.logs.delete_unused()  # saving the tables has told which logs are still in use
        self._chunks.keyed.save(self._moved)
        changes = self._pieces.within_limits(self._moved)
        self._rows.apply(changes)  # a table now forgets what it has deleted, and would find it on disk
        self._written += changes
        self._moved.clear()

    def cool(self) -> None:
        """Between instants. Where state outgrows memory, few rows are used twice before the next checkpoint."""
        for table in self.generations.tables.values() if self._rows.disk else ():
            if table.rows.keyed.on_disk:
                table.rows.keyed.cool_all(_MOST_HOT)

    @property
    def changed_rows(self) -> int:
        """Since the last checkpoint."""
        return sum([table.rows.keyed.changed for table in self.generations.tables.values()])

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
        if self._rows.disk:
            self._rows.disk.check()  # a step that could not read its row has become a dead letter
            evict(self._rows, [rows.keyed for rows in (self._chunks, *self.generations.all_rows())], self.logs)
        changes, self._written = self._written, []
        progress.serial = self.serial
        changes.append((_PROGRESS_ROW, pack(progress)))
        self._rows.apply(changes[-1:])
        return self.journal.along_with(self._parcels.along_with(changes) if self._parcels else changes)

    def deal(self, dealing: Dealing) -> Iterator[tuple[int, bytes, bytes]]:
        """Each record for the changelog of a new task, after that task's number. Nothing can be saved afterwards."""
        self.update_all()
        self._save_tables()
        made_whole = self.logs.made_whole
        for name, dealt in self._dealt_tables(dealing):
            head = head_of_keys(name)
            for child, key, packed in dealt:
                row, value = head + pack(key), made_whole(packed)
                if pieces.is_one_record(row, value):
                    yield child, row, value
                else:
                    yield from ((child, *record) for record in _as_new_rows([(row, value)]))

    def _dealt_tables(self, dealing: Dealing) -> Iterator[tuple[str, Iterable[Dealt]]]:
        for name, claim in self._claims.items():
            rows = self.table(name).rows
            if home := claim.operator and self.specs[claim.operator].routing.home:
                yield name, _all_to(dealing.child_for(home), rows)
            else:
                yield name, claim.dealer(dealing, rows)
        yield format_1.HISTORY, _all_to(dealing.parent % dealing.children, self._history)

    def last_will(self, parent: int, progress: Progress) -> list[tuple[bytes, bytes]]:
        """The rows that tell a new task where this one was."""
        will = {"progress": progress, "specs": sorted(self.specs.values(), key=lambda spec: spec.id)}
        return _as_new_rows([(pack((_PARENTS, parent)), pack(will))])


Saved: TypeAlias = dict[bytes, bytes] | SavedRows | Store


def _all_to(child: int, rows: PackedRows) -> Iterator[Dealt]:
    return ((child, key, packed) for key, packed in rows.items())


def _as_new_rows(changes: Changes) -> list[tuple[bytes, bytes]]:
    return cast(list[tuple[bytes, bytes]], Pieces().within_limits(changes))
