"""Keeps the rows of windows and matches when their stream gains, loses or reorders columns that have a default."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rejoinder.kernel.logs import Log
from rejoinder.kernel.state import StateSpec
from rejoinder.kernel.table import Row
from rejoinder.notations.sql.operators.rows import LOG, Columns
from rejoinder.planner.carrying import Unfit
from rejoinder.planner.state import OTHER_LAYOUT, Rewrites, State


class SavedTable(NamedTuple):
    """A table whose rows have a log of a stream's rows."""

    table: str
    columns: Columns
    first: int  # where the columns begin in an entry


class QueryState(State):
    """`needs` is what saved rows cannot do without."""

    def __init__(self, needs: Any, saved: Sequence[SavedTable]) -> None:
        columns = {each.table: [name for name, _ in each.columns] for each in saved}
        super().__init__({"needs": needs, "columns": columns})
        self.tables = {each.table: each.table for each in saved}
        self._saved = saved

    def rewrites(self, stored: StateSpec, own: StateSpec) -> Rewrites:
        if stored.layout["needs"] != own.layout["needs"]:
            raise Unfit(OTHER_LAYOUT)
        before, after = stored.layout["columns"], own.layout["columns"]
        changed = (each for each in self._saved if before[each.table] != after[each.table])
        return {each.table: _rearranging(before[each.table], each) for each in changed}


def _rearranging(old: list[str], new: SavedTable) -> Callable[[Row], Row]:
    places = [(new.first + old.index(name) if name in old else None, default) for name, default in new.columns]

    def rearranged(entry: Sequence[Any]) -> tuple[Any, ...]:
        values = (default if at is None else entry[at] for at, default in places)
        return (*entry[: new.first], *values, *entry[new.first + len(old) :])

    def rewrite(row: Row) -> Row:
        log = Log(map(rearranged, row[LOG].entries))
        log.head = log.first_chunk = log.sealed = row[LOG].head
        row[LOG] = log
        return row

    return rewrite
