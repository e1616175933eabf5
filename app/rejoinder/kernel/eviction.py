"""Keeps a task's rows within its share of the memory budget."""

from collections.abc import Sequence
from math import ceil

from rejoinder.kernel.logs import Logs
from rejoinder.kernel.saved_rows import SavedRows
from rejoinder.native import KeyedRows

_LEAST_TURN = 1 / 64  # of a table's places
_MOST_TURNS = 2  # in the first, a row that was used is spared


def evict(saved: SavedRows, tables: Sequence[KeyedRows], logs: Logs) -> None:
    """Comes right after a save, when all rows are cold. Eviction goes round all tables at the same pace."""

    def memory() -> int:
        return logs.memory + sum(table.memory for table in tables)

    turned = 0.0
    while turned < _MOST_TURNS and (excess := saved.excess(used := memory())):
        turn = max(excess / used, _LEAST_TURN)
        logs.evict(turn * logs.memory)
        for table in tables:
            table.evict(ceil(turn * table.places))
        turned += turn
