"""Keyed state whose rows wake at a time.

A row is a list that begins with its wake time. Rows touched since the last checkpoint are *hot*, as Python objects; the
others are *cold*, as the bytes that go to the changelog. So memory is small, a restore unpacks nearly nothing, and a
restored task cannot differ from one that kept running. On a worker, a cold row may be *evicted*: it is then on disk
alone, until it is used or is about to wake.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.dealing import Dealer, by_key
from rejoinder.kernel.generations import Outdated
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.kernel.stored_rows import Seen

Row: TypeAlias = list[Any]
WAKE = 0
_WORTH_COOLING = 16  # new rows


class Holder(NamedTuple):
    """What `KeyedRows` needs of its table."""

    pack: Callable[[Any], bytes]  # these two are for the unusual values in a row
    unpack: Callable[[bytes], Any]
    stage: Stage
    ring: Callable[[int, None], None]  # for its alarms
    wake: Callable[[int, Any, Row], None]
    outdated: list[Outdated]
    update: Callable[[Any], bool]  # moves a key's outdated row to the present ones, and tells whether there was one
    mostly_idle: bool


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
        """`mostly_idle` says that few new rows are used again before the next checkpoint.

        They are then packed while the processor's cache still holds them. One that is used again stays hot.
        """
        self._stored = stored = store.claim(name, dealer)
        self.rows = rows = stored.rows.keyed
        self._logs, self._generations = store.logs, store.generations
        self.get, self.create, self.drop = rows.get, rows.create, rows.drop
        self.set_wake, self.refile = rows.set_wake, rows.refile
        update = partial(store.generations.update, stored)
        logs = store.logs
        holder = Holder(logs.pack, logs.unpack, stage, rows.ring, wake, stored.outdated, update, mostly_idle)
        rows.attach(holder)
        for outdated in (each.rows.keyed for each in stored.outdated):
            outdated.attach(holder._replace(ring=outdated.ring_outdated))
        if mostly_idle:
            stage.pauses.append(partial(rows.cool, _WORTH_COOLING))

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, key: Any) -> Row:
        row = self.get(key)
        if row is None:
            raise KeyError(key)
        return row

    def list_keys(self) -> list[Any]:
        return [key for key, _ in self.scan()] if self._stored.outdated else list(self._stored.rows)

    def scan_with_logs(self) -> Iterator[Row]:
        """Every row, only to be read."""
        return (row for _, row in self._scan(self._logs.read))

    def scan(self) -> Iterator[tuple[Any, Row]]:
        """Every row, only to be read, and without its logs."""
        return self._scan(self._logs.peek)

    def _scan(self, read: Callable[[Any], Row]) -> Iterator[tuple[Any, Row]]:
        yield from _unpacked(self._stored.rows.scan(), read)
        for outdated in self._stored.outdated:
            yield from self._generations.look_at(outdated)

    def sample(self, about: int) -> list[Row]:
        """As `scan`, but only some rows: from all over the table, if it is in memory."""
        if self.rows.on_disk or self._stored.outdated:
            return [row for _, row in islice(self.scan(), about)]
        return [row for _, row in _unpacked(self.rows.sample(max(1, len(self) // about)), self._logs.peek)]


def _unpacked(seen: Iterable[Seen], read: Callable[[Any], Row]) -> Iterator[tuple[Any, Row]]:
    return ((key, read(packed) if row is None else row) for key, row, packed in seen)
