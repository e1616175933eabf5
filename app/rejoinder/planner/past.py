"""What an operator's state owes to past events, and how it takes in the state that a replay of them has built."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from rejoinder.kernel.dealing import PackedRows
from rejoinder.kernel.logs import Logs
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.store import Store
from rejoinder.model.business_objects import BusinessObject

Tables: TypeAlias = Mapping[str, PackedRows]


class Reach(NamedTuple):
    """Nothing is left of a key `span` after its last event.

    If it `slides`, older events never matter. Otherwise they can, for as long as newer ones keep the key alive.
    """

    span: int = NEVER
    slides: bool = False


@dataclass(frozen=True)
class Graft:
    """What one operator is told when its task changes over."""

    store: Store
    tables: Tables  # from `Past.excerpt`
    serial: int  # the task's own go up to this, and a replayed one stays unique if this is added
    rebuilt: Collection[str]  # the names whose state is gone, for the replay's to take its place
    spared: Mapping[str, Past]  # those that keep theirs, since the history is too short; each with what it was
    history: int  # how far back the history reaches


class Past:
    """As it stands, for an operator whose tables all belong to one name."""

    def __init__(
        self,
        span: int | None = None,
        slides: bool = False,
        windows: Sequence[int | None] = (),
        aggregates: Collection[object] = (),
    ) -> None:
        """`windows` are lengths, in time or in rows, that a deploy can change while it keeps the state."""
        self._reach = Reach() if span is None or span >= NEVER else Reach(span, slides)
        self.windows, self.aggregates = [NEVER if length is None else length for length in windows], set(aggregates)

    def matters_to(self, name: str) -> bool:
        return True

    def reach(self, names: Collection[str]) -> Reach:
        return self._reach

    def depends_on(self, kind: BusinessObject, names: Collection[str]) -> bool:
        """For one of the objects that the operator reads."""
        return True

    def outgrows(self, old: Past, name: str) -> bool:
        """Whether it needs more of the past than `old` has kept."""
        is_longer = any(new > before for new, before in zip(self.windows, old.windows, strict=False))
        return is_longer or not self.aggregates <= old.aggregates

    def excerpt(self, names: Collection[str], tables: Tables, logs: Logs) -> Tables:
        """What belongs to these names in a replay's tables, with its logs made whole."""
        return {table: {key: logs.made_whole(row) for key, row in rows.items()} for table, rows in tables.items()}

    def graft(self, graft: Graft) -> None:
        for table, rows in graft.tables.items() if graft.rebuilt else ():
            for key, packed in rows.items():
                graft.store.put(table, key, packed)


class NoPast(Past):
    """For state that must not come from a replay, since it stands for something that was done outside."""

    def matters_to(self, name: str) -> bool:
        return False
