"""A task's state, and the rows of its changelog.

A row's key is the MessagePack array `[table, key]`; its value is MessagePack too. These tables are the store's
own: `progress`, whose one row names the format; `spec`, with the `StateSpec` of each operator; `piece`, for values too
large for one Kafka record; `long`, which holds a row with a very long key under that key's hash; and `parcel` and
`parent`, for what a task inherits in a rescale.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from hashlib import blake2b
from operator import itemgetter
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, cast

import msgspec

from rejoinder.format_1 import state as format_1
from rejoinder.kernel import logs
from rejoinder.kernel.batches import MOST_BYTES, Incompatible
from rejoinder.kernel.dealing import Dealer, Dealing, PackedRows, by_key
from rejoinder.kernel.history import Updates
from rejoinder.kernel.packing import Changes, as_key, pack, pack_keys, unpack
from rejoinder.kernel.parcels import Parcels
from rejoinder.kernel.progress import FORMAT, Progress
from rejoinder.kernel.state import OperatorId, StateSpec

P = TypeVar("P", bound=Progress)
_PROGRESS = pack(("progress", None))
_SPECS, _PARENTS = "spec", "parent"
_LONGEST_KEY = 10_000
_IN_PIECES = b"\xc1"  # MessagePack never uses this byte; the number of pieces follows


class Saves(Protocol):
    def save(self, changes: Changes) -> None:
        """Adds the rows that changed since the last call."""

    def packed(self) -> dict[Any, bytes]:
        """Right after a `save`: its rows, as `claim` would give them."""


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
        self._pieces: dict[bytes, int] = {}  # how many a row has
        self._restored: dict[str, dict[Any, bytes]] = {}
        self._former: dict[str, dict[Any, bytes]] = {}  # tables of format 1 that nobody has asked for yet
        self._claims: dict[str, _Claim] = {}  # by table
        self._moved: Changes = []  # by a deploy, since the last checkpoint
        self.operator: OperatorId | None = None  # the one that is being bound
        try:
            self.is_empty = not rows
            self._saved = unpack(rows.pop(_PROGRESS)) if _PROGRESS in rows else {}
            self._parcels = Parcels(rows, _not_message_pack(rows))
            self._sort_into_tables(rows)
            self._wills = self._read_wills()
        except msgspec.DecodeError as error:
            raise Incompatible(f"the changelog holds a row that Rejoinder did not write: {error}") from None
        stored_format = (self._wills[0].progress if self._wills else self._saved).get("format")
        if not self.is_empty and stored_format not in (FORMAT, format_1.FORMAT):
            raise Incompatible(f"the stored state has format {stored_format}; this version reads {FORMAT}")
        self.progress = self._saved_progress(Progress)
        self._history = self._restored.pop(format_1.HISTORY, {})
        stored = (msgspec.convert(unpack(row), StateSpec) for row in self._restored.pop(_SPECS, {}).values())
        self.specs = {spec.id: spec for spec in stored}
        for spec in self._wills[0].specs if self._wills else ():
            self.declare(spec)
        self.is_format_1 = self.progress.format == format_1.FORMAT
        if self.is_format_1:
            self._former, self._restored = self._restored, {}
            self.progress.shape = None
        self.serial = self.progress.serial  # orders steps and names things; never reaches an output
        self._take_over(logs.TABLE)
        self.logs = logs.Logs(self._restored.pop(logs.TABLE, {}), self.next_serial)

    def progress_as(self, kind: type[P]) -> P:
        """With the fields of one kind of task."""
        return self.progress if isinstance(self.progress, kind) else self._saved_progress(kind)

    def _saved_progress(self, kind: type[P]) -> P:
        if self._wills:
            return kind.inherited([msgspec.convert(will.progress, kind) for will in self._wills])
        return msgspec.convert(self._saved, kind)

    def _read_wills(self) -> list[_Will]:
        """A task has them until its first checkpoint."""
        rows = self._restored.pop(_PARENTS, {})
        wills = [msgspec.convert(unpack(rows[parent]), _Will) for parent in sorted(rows)]
        if any(will.specs != wills[0].specs for will in wills):
            raise Incompatible("the state was handed over by releases that lay it out differently")
        self._moved += [(pack((_PARENTS, parent)), None) for parent in rows]
        return wills

    def next_serial(self) -> int:
        self.serial += 1
        return self.serial

    def _sort_into_tables(self, rows: dict[bytes, bytes]) -> None:
        for row in _not_message_pack(rows):
            self._pieces[row] = unpack(rows[row][1:])
            rows[row] = b"".join(rows.pop(_piece(row, index))[1:] for index in range(self._pieces[row]))
        restored = self._restored
        while rows:
            row, value = rows.popitem()
            table, key = unpack(row)
            if table == "long":
                row, value = unpack(value)
                table, key = unpack(row)
            if table not in restored:
                restored[table] = {}
            restored[table][as_key(key) if type(key) is list else key] = value

    def declare(self, spec: StateSpec) -> None:
        """Says how an operator's rows are laid out from now on."""
        if self.specs.get(spec.id) != spec:
            self.specs[spec.id] = spec
            self._moved.append((pack((_SPECS, spec.id)), pack(spec)))

    def claim(self, table: str, owner: Saves, dealer: Dealer = by_key) -> dict[Any, bytes]:
        """Gives a table's restored rows, still packed, to the object that will save it."""
        assert table not in self._claims, f"two tables are named `{table}`"
        self._claims[table] = _Claim(self.operator, owner, dealer)
        self._take_over(table)
        return self._restored.pop(table, {})

    def unclaimed(self, table: str) -> dict[Any, bytes]:
        """A table's restored rows, for one who only looks."""
        self._take_over(table)
        return self._restored.get(table, {})

    def _take_over(self, table: str) -> None:
        if self._former and (rows := format_1.take_rows(self._former, table)):
            self._restored[table] = rows
            if (former := format_1.former_name(table)) != table:
                self._moved[:0] = [(pack((former, key)), None) for key in rows]  # another may get that name now
                self._moved += [(pack((table, key)), packed) for key, packed in rows.items()]

    def history(self) -> Iterator[Updates]:
        """What is still in the changelog."""
        return format_1.history_in(self._history)

    def take_history(self) -> Iterator[Updates]:
        """A portion of that, which the next `changes` delete."""
        taken = format_1.take_history(self._history)
        self._moved += [(pack((format_1.HISTORY, key)), None) for key in taken]
        return format_1.history_in(taken)

    def release(self) -> dict[str, OperatorId | None]:
        """Takes all tables back, for another program to claim. Gives each one's operator."""
        self._moved = self._collect()
        self._moved += [(pack((_SPECS, operator)), None) for operator in self.specs]
        self.specs, self.is_format_1 = {}, False
        self._restored, self._former = self._former | self._restored, {}
        claims, self._claims = self._claims, {}
        self._restored |= {name: claim.table.packed() for name, claim in claims.items()}
        return {name: claim.operator for name, claim in claims.items()}

    def rewrite(self, table: str, change: Callable[[Any], Any]) -> None:
        """Replaces each row of a table that is not claimed; None deletes it."""
        rows = self.unclaimed(table)
        for key, before in list(rows.items()):
            if (row := change(self.logs.unpack(before))) is None:
                del rows[key]
                self._moved.append((pack((table, key)), None))
            elif (after := self.logs.pack(row)) != before:
                rows[key] = after
                self._moved.append((pack((table, key)), after))

    def delete(self, table: str) -> None:
        self.rewrite(table, lambda row: None)

    def delete_unclaimed(self) -> None:
        for table in self._restored:
            self.delete(table)

    def _collect(self) -> Changes:
        changes, self._moved = self._moved, []
        for claim in self._claims.values():
            claim.table.save(changes)
        self.logs.save(changes)  # last: saving the tables tells which logs are still in use
        return changes

    def changes(self, progress: Progress) -> Changes:
        changes = self._within_limits(self._collect())
        progress.serial = self.serial
        changes.append((_PROGRESS, pack(progress)))
        return self._parcels.along_with(changes) if self._parcels else changes

    def deal(self, dealing: Dealing) -> Iterator[list[tuple[bytes, bytes]]]:
        """The rows for each new task in turn. Nothing can be saved afterwards."""
        self._collect()
        self._pieces.clear()
        shares: list[dict[str, PackedRows]] = [{} for _ in range(dealing.children)]
        for name, claim in self._claims.items():
            tables = [share.setdefault(name, {}) for share in shares]
            if home := claim.operator and self.specs[claim.operator].routing.home:
                tables[dealing.child_for(home)] |= claim.table.packed()
            else:
                for child, key, packed in claim.dealer(dealing, claim.table.packed()):
                    tables[child][key] = packed
        shares[dealing.parent % dealing.children][format_1.HISTORY] = self._history
        for share in shares:
            changes: Changes = []
            for name, rows in share.items():
                changes += zip(pack_keys(name, rows), map(self.logs.made_whole, rows.values()), strict=True)
            yield self._as_new_rows(changes)

    def last_will(self, parent: int, progress: Progress) -> list[tuple[bytes, bytes]]:
        """The rows that tell a new task where this one was."""
        will = {"progress": progress, "specs": sorted(self.specs.values(), key=lambda spec: spec.id)}
        return self._as_new_rows([(pack((_PARENTS, parent)), pack(will))])

    def _as_new_rows(self, changes: Changes) -> list[tuple[bytes, bytes]]:
        rows = self._within_limits(changes)
        self._pieces.clear()
        return cast(list[tuple[bytes, bytes]], rows)

    def _within_limits(self, changes: Changes) -> Changes:
        longest_key = max(map(len, map(itemgetter(0), changes)), default=0)
        longest_value = max(map(len, filter(None, map(itemgetter(1), changes))), default=0)
        if self._pieces or longest_key > _LONGEST_KEY or longest_value > MOST_BYTES:
            return [change for row, value in changes for change in self._in_pieces(row, value)]
        return changes

    def _in_pieces(self, row: bytes, value: bytes | None) -> Changes:
        if len(row) > _LONGEST_KEY:
            row, value = pack(("long", blake2b(row).digest())), value and pack((row, value))
        before = self._pieces.pop(row, 0)
        if value is None or len(value) <= MOST_BYTES:
            return [(row, value), *((_piece(row, index), None) for index in range(before))]
        pieces: list[bytes | None] = [b"\0" + value[at : at + MOST_BYTES] for at in range(0, len(value), MOST_BYTES)]
        self._pieces[row] = len(pieces)
        head = row, _IN_PIECES + pack(len(pieces))
        return [head, *((_piece(row, n), piece) for n, piece in enumerate(pieces + [None] * (before - len(pieces))))]


Saved: TypeAlias = dict[bytes, bytes] | Store


def _not_message_pack(rows: dict[bytes, bytes]) -> list[bytes]:
    unused = _IN_PIECES[0]
    return [row for row, value in rows.items() if value[0] == unused]


def _piece(row: bytes, index: int) -> bytes:
    return pack(("piece", (row, index)))


class Rows:
    """A table of small values that have no timers, all held unpacked."""

    def __init__(self, store: Store, name: str, dealer: Dealer = by_key) -> None:
        self._name = name
        self.values: dict[Any, Any] = {key: unpack(value) for key, value in store.claim(name, self, dealer).items()}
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

    def packed(self) -> dict[Any, bytes]:
        return {key: pack(value) for key, value in self.values.items()}
