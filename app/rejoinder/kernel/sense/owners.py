"""Which task of sense has a source partition, and with it the rows about that partition."""

from collections.abc import Callable
from typing import Any
from zlib import crc32

from rejoinder.kernel.dealing import Dealer


def task_of(source: str, partition: int, partitions: int) -> int:
    """Stored positions depend on this, so it can never change."""
    return (crc32(source.encode()) + partition) % partitions


def by_place(place_of: Callable[[Any], tuple[str, int]]) -> Dealer:
    """`place_of` finds the source and its partition in a row's key."""
    return lambda dealing, rows: ((task_of(*place_of(key), dealing.children), key, row) for key, row in rows.items())
