"""How a scheduled step names its session, which may close before the step's turn and leave its key to another."""

from collections.abc import Hashable

from msgspec import Struct

from rejoinder.kernel.packing import as_key
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.table import Row, Table


class Address(Struct, gc=False):
    key: Hashable
    turn: int | None  # how many sessions with that key have ended in this instant; None for a key of the closed table


class Addresses:
    """An address holds until the end of its instant."""

    def __init__(self, stage: Stage, open_sessions: Table, closed_sessions: Table) -> None:
        self._open, self._closed = open_sessions, closed_sessions
        self.ended: dict[Hashable, list[int | None]] = {}  # only for keys that an address has named
        stage.pauses.append(self.ended.clear)

    def of(self, key: Hashable, closed_as: int | None) -> Address:
        if closed_as is not None:
            return Address(closed_as, None)
        return Address(key, len(self.ended.setdefault(key, [])))

    def note_end(self, key: Hashable, closed_as: int | None) -> None:
        """`closed_as` is the session's key in the closed table, if it is kept there."""
        if self.ended and (ended := self.ended.get(as_key(key))) is not None:
            ended.append(closed_as)

    def find_open(self, address: Address) -> Row | None:
        is_open = address.turn is not None and address.turn == len(self.ended[address.key])
        return self._open.get(address.key) if is_open else None

    def find(self, address: Address) -> Row | None:
        if address.turn is None:
            return self._closed.get(address.key)
        return self.find_open(address) or self._closed.get(self.ended[address.key][address.turn])
