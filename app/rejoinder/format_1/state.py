"""Changelogs and batches of format 1.

It stored no specs, and its shapes held the optimiser's decisions, so they are not compared. The number of the version
tells the files, and with them the layouts.
"""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any
from urllib.parse import unquote

from msgspec.msgpack import Decoder

from rejoinder.kernel.history import Updates
from rejoinder.kernel.order import Item, Phase
from rejoinder.kernel.packing import unpack

FORMAT = 1
HISTORY = "history"  # a table of the changelog: by object, instance and serial, the times and values of its updates
_MOST_ROWS, _MOST_BYTES = 2000, 512 * 1024  # of history, that one checkpoint moves out
_SESSION_FIELDS, _EXTRAS, _CLOSED, _WINDOW_FIELDS = 5, 4, 0, 3

_skim = Decoder(ext_hook=lambda code, data: None).decode


def with_keep_alives_apart(items: list[Item]) -> list[Item]:
    """Keep-alives shared the lane of snapshots."""
    moved = [(item[0], Phase.KEEP_ALIVES, *item[2:]) if item[1:3] == (Phase.SNAPSHOTS, 0) else item for item in items]
    return sorted(moved, key=lambda item: item[:5])


def former_name(table: str) -> str:
    """Users' names were not escaped, and matches had the name of a window on them."""
    is_inner = table.startswith("query ") and "/" in table
    return unquote(table.removesuffix(" matches") if is_inner else table)


def take_rows(tables: dict[str, MutableMapping[Any, bytes]], table: str) -> MutableMapping[Any, bytes]:
    """Takes a table's rows out of those with former names. Where two tables had one name, a row's form tells."""
    former, kind, part = former_name(table), table.partition(" ")[0], table.split(" ")[2:]
    if kind == "rule" and not part:
        return {}  # without a correlation, no session is ever open
    if kind == "query" and "/" in former:
        return _take_if(tables.get(former, {}), lambda row: (len(row) == _WINDOW_FIELDS) != (part == ["matches"]))
    if kind in ("sessions", "rule") and "reads" not in part and former.endswith((" closed", " aliases")):
        return _take_if(tables.get(former, {}), lambda row: _part_of(row) == part)
    return tables.pop(former, {})


def _take_if(rows: MutableMapping[Any, bytes], fits: Callable[[list[Any]], bool]) -> dict[Any, bytes]:
    return {key: rows.pop(key) for key, packed in list(rows.items()) if fits(_skim(packed))}


def _part_of(row: list[Any]) -> list[str]:
    """What the name of the row's table has after that of its correlation."""
    if len(row) != _SESSION_FIELDS:
        return ["aliases"]
    return ["closed"] if _CLOSED in (row[_EXTRAS] or {}) else []


def history_in(rows: MutableMapping[Any, bytes]) -> Iterator[Updates]:
    return (Updates(name, instance, serial, unpack(packed)) for (name, instance, serial), packed in rows.items())


def take_history(rows: MutableMapping[Any, bytes]) -> dict[Any, bytes]:
    """Takes the next portion out of the table."""
    taken: dict[Any, bytes] = {}
    size = 0
    while rows and len(taken) < _MOST_ROWS and size < _MOST_BYTES:
        key, packed = rows.popitem()
        taken[key] = packed
        size += len(packed)
    return taken
