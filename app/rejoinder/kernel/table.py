"""Keyed state whose rows wake at a time.

A row is a list that begins with its wake time. Rows touched since the last checkpoint are *hot*, as Python objects; the
others are *cold*, as the bytes that go to the changelog. So memory is small, a restore unpacks nearly nothing, and a
restored task cannot differ from one that kept running.
"""

from collections.abc import Callable, Iterator
from itertools import filterfalse, islice, repeat
from typing import Any, TypeAlias

import msgspec

from rejoinder.kernel.dealing import Dealer, by_key
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import Changes, pack_keys
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store

Row: TypeAlias = list[Any]
_Bucket: TypeAlias = dict[Any, bool]  # a set of keys, but smaller and in order
WAKE = 0
# Keys are filed by the second of their wake time, or when far off by its quarter hour, and sorted only when their turn
# comes. Most never are, because their row is gone by then. The time itself is kept in the row alone.
_NEAR, _FAR = 20, 30
_WORTH_COOLING = 16  # new rows


class _Head(msgspec.Struct, array_like=True, gc=False):
    wake: int


_read_head = msgspec.msgpack.Decoder(_Head).decode


class Table:
    """`wake(time, key, row)` is called at a row's wake time, which is then `NEVER` until it is set again.

    A row that `get` or `create` gave may be changed in place until the end of the instant.
    """

    def __init__(
        self,
        store: Store,
        name: str,
        stage: Stage,
        wake: Callable[[int, Any, Row], None],
        dealer: Dealer = by_key,
        mostly_idle: bool = False,
    ) -> None:
        """`mostly_idle` says that few new rows are used again before the next checkpoint."""
        self._mostly_idle = mostly_idle
        self._name, self._logs, self._stage, self._wake = name, store.logs, stage, wake
        self._hot: dict[Any, Row] = {}
        self._cold = store.claim(name, self, dealer)
        self._opened: list[Any] = []  # keys of new rows, which are packed before the checkpoint
        self._unsaved: dict[Any, bytes] = {}  # cold rows that the changelog does not have yet
        self._gone: list[Any] = []
        self._near: dict[int, _Bucket] = {}
        self._far: dict[int, _Bucket] = {}
        for key, packed in self._cold.items():
            self.refile(key, NEVER, _read_head(packed).wake)
        stage.pauses.append(self._cool)

    def __len__(self) -> int:
        return len(self._cold) + sum(key not in self._cold for key in self._hot)

    def get(self, key: Any) -> Row | None:
        row = self._hot.get(key)
        if row is None and key in self._cold:
            row = self._hot[key] = self._logs.unpack(self._cold[key])
        return row

    def create(self, key: Any, row: Row) -> Row:
        """Adds a row whose key has none, and whose wake time is `NEVER`."""
        self._hot[key] = row
        if self._mostly_idle:
            self._opened.append(key)
        return row

    def __getitem__(self, key: Any) -> Row:
        row = self.get(key)
        if row is None:
            raise KeyError(key)
        return row

    def list_keys(self) -> list[Any]:
        return [*self._cold, *filterfalse(self._cold.__contains__, self._hot)]

    def scan_with_logs(self) -> Iterator[Row]:
        """Every row, only to be read, and only until the next is taken."""
        yield from self._hot.values()
        for key, packed in self._cold.items():
            if key not in self._hot:
                yield (row := self._logs.unpack(packed))
                self._logs.pack(row)  # or its logs would count as deleted

    def scan(self) -> Iterator[tuple[Any, Row]]:
        """Every row, only to be read, and without its logs."""
        yield from self._hot.items()
        yield from ((key, self._logs.peek(packed)) for key, packed in self._cold.items() if key not in self._hot)

    def sample(self, about: int) -> list[Row]:
        """As `scan`, but only every so many rows."""
        stride = max(1, (len(self._hot) + len(self._cold)) // about)
        cold = (packed for key, packed in islice(self._cold.items(), 0, None, stride) if key not in self._hot)
        return [*islice(self._hot.values(), 0, None, stride), *map(self._logs.peek, cold)]

    def drop(self, key: Any, filed: int) -> None:
        """Deletes a row that `get` or `create` gave, and whose wake time is filed as `filed`."""
        del self._hot[key]
        if self._cold.pop(key, None) and not self._unsaved.pop(key, None):
            self._gone.append(key)
        bucket = self._near.get(filed >> _NEAR)
        if bucket is None or bucket.pop(key, None) is None:
            self.refile(key, filed, NEVER)

    def set_wake(self, key: Any, row: Row, wake: int) -> None:
        if wake != row[WAKE]:
            self.refile(key, row[WAKE], wake)
            row[WAKE] = wake

    def refile(self, key: Any, old: int, new: int) -> None:
        """`set_wake`, for a row whose wake time was changed in place."""
        if old < NEVER:
            bucket = self._near.get(old >> _NEAR)
            if (not bucket or bucket.pop(key, None) is None) and (bucket := self._far.get(old >> _FAR)):
                bucket.pop(key, None)
        if new < NEVER:
            bucket = self._near.get(new >> _NEAR)
            (self._bucket(new) if bucket is None else bucket)[key] = True

    def _bucket(self, wake: int) -> _Bucket:
        if wake - self._stage.watermark < 2 << _FAR:
            return self._near_bucket(wake)
        if wake >> _FAR not in self._far:
            self._far[wake >> _FAR] = {}
            self._stage.alarm(wake >> _FAR << _FAR, self._open_far, wake >> _FAR)
        return self._far[wake >> _FAR]

    def _near_bucket(self, wake: int) -> _Bucket:
        if wake >> _NEAR not in self._near:
            self._near[wake >> _NEAR] = {}
            self._stage.alarm(wake >> _NEAR << _NEAR, self._open_near, wake >> _NEAR)
        return self._near[wake >> _NEAR]

    def _open_far(self, time: int, number: int) -> None:
        for key, wake in self._empty(self._far, _FAR, number):
            self._near_bucket(wake)[key] = True

    def _open_near(self, time: int, number: int) -> None:
        for key, wake in self._empty(self._near, _NEAR, number):
            self._stage.alarm(wake, self._ring, key)

    def _empty(self, buckets: dict[int, _Bucket], shift: int, number: int) -> Iterator[tuple[Any, int]]:
        """The keys of a bucket, with their wake times. A row that was replaced may no longer belong there."""
        hot, cold = self._hot, self._cold
        for key in buckets.pop(number):
            wake = hot[key][WAKE] if key in hot else _read_head(cold[key]).wake if key in cold else NEVER
            if wake >> shift == number:
                yield key, wake

    def _ring(self, time: int, key: Any) -> None:
        row = self.get(key)
        if row is not None and row[WAKE] == time:
            self.set_wake(key, row, NEVER)
            self._wake(time, key, row)

    def _cool(self) -> None:
        """Packs new rows while the processor's cache still holds them. One that is used again then stays hot."""
        if len(self._opened) >= _WORTH_COOLING:
            take, cold, unsaved, pack_row = self._hot.pop, self._cold, self._unsaved, self._logs.pack
            for key in self._opened:
                if row := take(key, None):
                    cold[key] = unsaved[key] = pack_row(row)
            self._opened.clear()

    def packed(self) -> dict[Any, bytes]:
        return self._cold

    def save(self, changes: Changes) -> None:
        name, hot, cold, unsaved, pack_row = self._name, self._hot, self._cold, self._unsaved, self._logs.pack
        while hot:  # each row is freed while the processor's cache still holds it
            key, row = hot.popitem()
            cold[key] = unsaved[key] = pack_row(row)
        changes += zip(pack_keys(name, [*filterfalse(unsaved.__contains__, self._gone)]), repeat(None))
        changes += zip(pack_keys(name, unsaved), unsaved.values(), strict=True)
        for emptied in (hot, unsaved, self._opened, self._gone):
            emptied.clear()
