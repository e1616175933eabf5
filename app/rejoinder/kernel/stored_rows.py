"""The rows that have one table's name in the changelog, in memory or evicted to the disk."""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.dealing import PackedRows
from rejoinder.kernel.packing import head_of_keys, pack, unpack
from rejoinder.kernel.pieces import record_limits
from rejoinder.native import DiskRows, KeyedRows

Seen: TypeAlias = tuple[Any, Any, bytes | None]  # a key, its row if that is hot, and the row as it was last packed
_AT_A_LOOK = 1000  # places, so that a scan needs little memory


class Naming(NamedTuple):
    """What `KeyedRows` needs to know of the changelog."""

    head: bytes  # of each record's key
    pack: Callable[[Any], bytes]  # these two are for unusual keys and values
    unpack: Callable[[bytes], Any]
    longest_name: int  # a row beyond either is not one record. It stays in memory
    largest_row: int


class StoredRows(MutableMapping[Any, bytes]):
    """As a mapping, it has the rows as they were last packed. What is set or deleted here is saved like any change."""

    def __init__(self, name: str, disk: DiskRows | None, on_disk: int) -> None:
        self.name = name
        self.keyed = KeyedRows(Naming(head_of_keys(name), pack, unpack, *record_limits()), disk, on_disk)

    def restore(self, rows: PackedRows) -> None:
        """Takes rows out of that mapping. The changelog has them, and they were not counted as on disk."""
        while rows:
            self.keyed.restore_some(rows)

    def scan(self) -> Iterator[Seen]:
        """No row may be used or evicted meanwhile."""
        keyed = self.keyed
        for start in range(0, keyed.places, _AT_A_LOOK):
            yield from keyed.look(start, start + _AT_A_LOOK)
        first: bytes | None = b""
        while first is not None:
            found, first = keyed.look_on_disk(first)
            yield from found

    def __len__(self) -> int:
        return len(self.keyed)

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _, _ in self.scan())

    def items(self) -> Iterator[tuple[Any, bytes]]:  # type: ignore[override]
        """The inherited one would bring each row into memory."""
        return ((key, packed) for key, _, packed in self.scan() if packed)

    def values(self) -> Iterator[bytes]:  # type: ignore[override]
        return (packed for _, packed in self.items())

    def __contains__(self, key: Any) -> bool:
        return key in self.keyed

    def __getitem__(self, key: Any) -> bytes:
        packed = self.keyed.get_packed(key)
        if packed is None:
            raise KeyError(key)
        return packed

    def __setitem__(self, key: Any, packed: bytes) -> None:
        self.keyed.put_packed(key, packed)

    def __delitem__(self, key: Any) -> None:
        if not self.keyed.forget(key):
            raise KeyError(key)
