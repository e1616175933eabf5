"""Builds the state of what a version adds from the past, and grafts it onto the state that the version keeps.

A replay of the new files runs beside the service, with as many tasks. At the instant, each of them has a *share* for
the service's task of the same number.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from rejoinder.compiler.build import Compiled
from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.logs import pack_whole
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import as_key, pack, unpack
from rejoinder.kernel.program import Bound, Program
from rejoinder.kernel.state import StateSpec
from rejoinder.kernel.store import Store
from rejoinder.planner.carrying import Unfit
from rejoinder.planner.operators import Operator
from rejoinder.planner.past import Graft, Past, Tables
from rejoinder.planner.rehearsal import Ancestry, IdleWatch, holders_in
from rejoinder.planner.wiring import Wiring


class Warm(NamedTuple):
    names: Collection[str] = ()
    begins: int | None = None  # where the history does, if retention has cut it too short


class _Part(msgspec.Struct):
    spec: StateSpec
    tables: dict[str, list[tuple[Any, Any]]]


class _Share(msgspec.Struct):
    serial: int
    parts: list[_Part]


def names_to_warm(old: Compiled, new: Compiled, emptied: Collection[str] = ()) -> list[str]:
    """Those whose state is new or `emptied`, and those that need more of the past than they have kept."""
    before, pasts = holders_in(old.plan), {operator.id: operator.state.past for operator in old.plan.stage_of}

    def outgrows(operator: Operator, name: str) -> bool:
        return operator.id not in pasts or operator.state.past.outgrows(pasts[operator.id], name)

    return sorted(
        name
        for name, operators in holders_in(new.plan).items()
        if name not in before or name in emptied or any(outgrows(operator, name) for operator in operators)
    )


class Rehearsal:
    """The replay's side."""

    def __init__(self, old: Compiled, new: Compiled, names: Collection[str]) -> None:
        self._new, self.ancestry = new, Ancestry(new.plan, names)
        self.sources = self.ancestry.sources & old.program.sources.keys()  # a new one is read only from the instant on
        self.services = {new.plan.stage_of[operator][0] for operator in self.ancestry.holders}

    def program(self, watches: Mapping[Operator, IdleWatch] | None = None) -> Program:
        plan, is_traced = self.ancestry.plan(watches or {}), self._new.context.tracing

        def bind(task: TaskContext) -> Bound:
            task.trace = (lambda *_: None) if is_traced else None
            return Wiring(plan, task).bind()

        return replace(self._new.program, sinks={}, shape=plan.shape, bind=bind)

    def share(self, store: Store) -> bytes:
        """Of a replay's task that has reached the instant, and cannot be used afterwards."""
        specs, owners, parts = store.specs, store.release(), []
        for operator, names in self.ancestry.holders.items():
            if operator.id in specs:
                copies = {operator.id.table_of_copy(kind.name) for kind in operator.objects}  # owners fill these
                own = (table for table, owner in owners.items() if owner == operator.id and table not in copies)
                tables = operator.state.past.excerpt(names, {t: store.unclaimed(t) for t in own}, store.logs)
                parts.append(_Part(specs[operator.id], {table: [*rows.items()] for table, rows in tables.items()}))
        return pack(_Share(store.serial, parts))


class Warming(Rehearsal):
    """The service's side too. State that has merely outgrown what it holds is *spared* where a short history could
    give it less than it has."""

    def __init__(self, old: Compiled, new: Compiled, warm: Warm, emptied: Collection[str], instant: int) -> None:
        super().__init__(old, new, warm.names)
        self._old = old
        self._history = NEVER if warm.begins is None else instant - warm.begins
        self.spared = spared_among(old, warm.names, emptied, self._history)
        self.rebuilt = set(warm.names) - self.spared

    @cached_property
    def _old_pasts(self) -> dict[object, Past]:
        return {operator.id: operator.state.past for operator in self._old.plan.stage_of}

    def graft(self, store: Store, share: bytes) -> None:
        replayed, serial = msgspec.convert(unpack(share), _Share), store.serial
        store.serial += replayed.serial
        store.journal.expect_many()
        holders = {operator.id: (operator, names) for operator, names in self.ancestry.holders.items()}
        for part in replayed.parts:
            operator, names = holders[part.spec.id]
            was = self._old_pasts.get(operator.id)
            spared = {name: was for name in self.spared.intersection(names) if was}
            tables, rebuilt = self._tables_in(part, operator, store), self.rebuilt.intersection(names)
            operator.state.past.graft(Graft(store, tables, serial, rebuilt, spared, self._history))

    def _tables_in(self, part: _Part, operator: Operator, store: Store) -> Tables:
        """The replay may have run in a release that lays them out differently."""
        tables = {table: {as_key(key): row for key, row in rows} for table, rows in part.tables.items()}
        own = self._new.plan.specs[operator.id]
        try:
            rewrites = {} if part.spec.layout == own.layout else operator.state.rewrites(part.spec, own)
        except Unfit as why:
            raise Incompatible(f"the replayed state of `{operator.name}` cannot be opened: {why}") from None
        for table in tables.keys() & rewrites.keys():
            rows = ((key, rewrites[table](store.logs.unpack(row))) for key, row in tables[table].items())
            tables[table] = {key: pack_whole(row) for key, row in rows if row}
        return tables


def spared_among(old: Compiled, names: Collection[str], emptied: Collection[str], history: int) -> set[str]:
    """Those that may hold something from before a history of this length."""

    def is_covered(operator: Operator, name: str) -> bool:
        span, slides = operator.state.past.reach([name])
        return history >= NEVER or (slides and span <= history)

    kept = ((name, holders) for name, holders in holders_in(old.plan).items() if name in names and name not in emptied)
    return {name for name, holders in kept if not all(is_covered(operator, name) for operator in holders)}
