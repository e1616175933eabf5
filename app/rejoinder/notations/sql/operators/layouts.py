"""Keeps saved rows readable when their stream gains, loses or reorders columns that have a default."""

from typing import Any, TypeAlias

from rejoinder.kernel.logs import Log
from rejoinder.kernel.store import Rows, Store
from rejoinder.kernel.table import Table

LOG = 1  # its place in a row of the table
Layout: TypeAlias = tuple[tuple[str, Any], ...]  # each column's name with its type, and its default


def bring_up_to_date(store: Store, name: str, table: Table, layout: Layout, first: int) -> None:
    """Rewrites the table's logs, if they were saved under another layout. An entry's columns begin at `first`."""
    saved, columns = Rows(store, f"{name} columns"), [column for column, _ in layout]
    old = saved.values.get(None)
    if old == columns:
        return
    saved.put(None, columns)
    if old is None:
        return
    places = [(first + old.index(column) if column in old else None, default) for column, default in layout]
    for key in table.list_keys():
        state = table[key]
        log = Log(
            (
                *entry[:first],
                *[default if at is None else entry[at] for at, default in places],
                *entry[first + len(old) :],
            )
            for entry in state[LOG].entries
        )
        log.head = log.first_chunk = log.sealed = state[LOG].head
        state[LOG] = log
