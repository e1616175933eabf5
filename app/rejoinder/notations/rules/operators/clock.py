"""The schedulers of a rule with no correlation, which tick from the application's first event on."""

from collections.abc import Sequence
from typing import Any

from rejoinder.kernel.order import NEVER, Handler, Item, Phase, sortable
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import Row, Table
from rejoinder.model.calendars.beats import Beat
from rejoinder.model.types import Event
from rejoinder.notations.rules.operators.patterns import next_tick


def clock_table(owner: OperatorId) -> str:
    return owner.table("clock")


class Clock:
    def __init__(
        self, store: Store, name: str, stage: Stage, rank: bytes, nodes: Sequence[tuple[Beat, str, Handler]]
    ) -> None:
        self._stage, self._rank, self._nodes = stage, rank, nodes
        self._table = Table(store, name, stage, self._wake)

    def first_event(self, item: Item, event: Event) -> None:
        """Each task of sense tells of its first event; the earliest comes first."""
        if self._table.get(None) is None:
            row = self._table.create(None, [NEVER])
            self._wake_after(item[0] - 1, row)

    def _wake(self, now: int, key: Any, row: Row) -> None:
        for beat, name, tick in self._nodes:
            if beat.after(now - 1) == now:
                self._stage.schedule(
                    (now, Phase.TICKS, self._rank + sortable(name) + sortable(None), b""), tick, ("", now, name)
                )
        self._wake_after(now, row)

    def _wake_after(self, time: int, row: Row) -> None:
        self._table.set_wake(None, row, min(next_tick(beat, time) for beat, _, _ in self._nodes))
