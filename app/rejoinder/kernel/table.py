"""Keyed state whose rows wake at a time.

A row is a list that begins with its wake time. Rows touched since the last checkpoint are *hot*, as Python objects; the
others are *cold*, as the bytes that go to the changelog. So memory is small, a restore unpacks nearly nothing, and a
restored task cannot differ from one that kept running.
"""

from collections.abc import Callable, Iterable, Iterator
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
        self._stored, before = store.claim(name, self, dealer)
        self._stored.on_update = self._file
        self._name, self._logs, self._stage, self._wake = self._stored.name, store.logs, stage, wake
        self._generations, self._outdated = store.generations, self._stored.outdated
        self._hot: dict[Any, Row] = {}
        self._cold = self._stored.rows
        self._opened: list[Any] = []  # keys of new rows, which are packed before the checkpoint
        self._unsaved: dict[Any, bytes] = {}  # cold rows that the changelog does not have yet
        self._gone: list[Any] = []
        self._near: dict[int, _Bucket] = {}
        self._far: dict[int, _Bucket] = {}
        self._begun: tuple[int, list[_Bucket]] = 0, []  # the last second that has begun, and what was filed for it
        if isinstance(before, Table):
            self._take_over(before)
        else:
            for key, packed in self._cold.items():
                self.refile(key, NEVER, _read_head(packed).wake)
        stage.pauses.append(self._cool)

    def _take_over(self, before: "Table") -> None:
        """From the table of the last version, whose alarms have gone with its stage."""
        self._near, self._far = before._near, before._far
        for number in self._near:
            self._stage.alarm(number << _NEAR, self._open_near, number)
        for number in self._far:
            self._stage.alarm(number << _FAR, self._open_far, number)
        for key in (key for bucket in before._begun[1] for key in bucket if key in self._cold):
            self._file(key)

    def _file(self, key: Any) -> None:
        self.refile(key, NEVER, _read_head(self._cold[key]).wake)

    def __len__(self) -> int:
        return len(self._cold) + sum(key not in self._cold for key in self._hot)

    def get(self, key: Any) -> Row | None:
        row = self._hot.get(key)
        if row is None and key in self._cold:
            if key in self._outdated:
                self._generations.update(self._stored, key)
                return self.get(key)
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
        """Every row, only to be read."""
        yield from self._hot.values()
        yield from (row for _, row in self._cold_rows(self._cold.items(), self._logs.read))

    def scan(self) -> Iterator[tuple[Any, Row]]:
        """Every row, only to be read, and without its logs."""
        yield from self._hot.items()
        yield from self._cold_rows(self._cold.items(), self._logs.peek)

    def sample(self, about: int) -> list[Row]:
        """As `scan`, but only every so many rows."""
        stride = max(1, (len(self._hot) + len(self._cold)) // about)
        cold = self._cold_rows(islice(self._cold.items(), 0, None, stride), self._logs.peek)
        return [*islice(self._hot.values(), 0, None, stride), *(row for _, row in cold)]

    def _cold_rows(self, rows: Iterable[tuple[Any, bytes]], read: Callable[[bytes], Row]) -> Iterator[tuple[Any, Row]]:
        for key, packed in rows:
            if key not in self._hot:
                row = self._generations.look_at(self._stored, key) if key in self._outdated else read(packed)
                if row is not None:
                    yield key, row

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
        if number > self._begun[0] or not self._begun[1]:
            self._begun = number, []
        self._begun[1].append(self._near[number])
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
