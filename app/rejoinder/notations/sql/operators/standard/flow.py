"""How rows pass from one operator of a query to the next, and out of the last.

Between two operators a row travels as an internal event: (type, time, id of its cause, key, row, causes, times).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from rejoinder.expressions.primitives import frozen
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import Handler, Item, Phase, Publish, consequence, ordinal
from rejoinder.kernel.packing import as_key
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, Event
from rejoinder.notations.sql.operators.results import Results
from rejoinder.notations.sql.operators.rows import Function, Row, RowStep, through

Causes: TypeAlias = Sequence[str]  # ids of events


class RowChange(NamedTuple):
    row: Row
    times: int  # 1 if it enters, and -1 if it is taken back
    causes: Causes


class Arrival(NamedTuple):
    key: Any
    row: Row
    causes: Causes
    times: int
    cause: str  # the id of the event that began this step; empty if time did


RowHandler: TypeAlias = Callable[[Item, Arrival], None]


class Outlet(Protocol):
    def send(self, item: Item, cause: str, key: Any, changes: Sequence[RowChange]) -> None:
        """Is called at most once in a step. `key` is the sender's own."""


@dataclass(frozen=True, slots=True)
class Onward:
    """To the next operator. `rank` tells its rows from the other consequences of a step."""

    kind: str
    rank: bytes
    steps: Sequence[RowStep]
    key_of: Function
    values_of: Function | None
    publish: Publish

    def send(self, item: Item, cause: str, key: Any, changes: Sequence[RowChange]) -> None:
        for place, (before, times, causes) in enumerate(changes):
            row = through(self.steps, before)
            parts = row and self.key_of(row)
            if row is None or parts is None or (self.values_of and (row := self.values_of(row)) is None):
                continue
            event = self.kind, item[0], cause, parts[0] if len(parts) == 1 else parts, row, causes, times
            self.publish(item[0], item[1], item[2], consequence(item[3], self.rank + ordinal(place)), event, None)


class Outward:
    """Makes the query's events, of the rows that enter or, with a `sign` of -1, of those that are taken back."""

    def __init__(self, steps: Sequence[RowStep], results: Results, sign: int) -> None:
        self._steps, self._results, self._sign = steps, results, sign

    def send(self, item: Item, cause: str, key: Any, changes: Sequence[RowChange]) -> None:
        shown = [RowChange(row[1:], *change[1:]) for change in changes if (row := through(self._steps, change.row))]
        # One cause can lead here on several ways, and each must give other ids.
        way = item[2:4] if item[1] == Phase.WINDOW_ENDS else item[3]
        for place, (row, times, causes) in enumerate(_net(shown) if len(shown) > 1 else shown):
            if times == self._sign:
                provenance = key, tuple(causes)
                self._results.emit(item, cause or None, ordinal(place), row, provenance, causes, way)


def _net(changes: list[RowChange]) -> list[RowChange]:
    """An equal row that enters and leaves in one step cancels."""
    if all(change.times > 0 for change in changes):
        return changes
    kept: dict[int, RowChange] = {}
    waiting: dict[tuple[Any, int], list[int]] = {}
    for place, change in enumerate(changes):
        identity = frozen(change.row)
        if opposite := waiting.get((identity, -change.times)):
            del kept[opposite.pop()]
        else:
            kept[place] = change
            waiting.setdefault((identity, change.times), []).append(place)
    return list(kept.values())


def entering(attributes: int, outlet: Outlet, results: Results) -> Handler:
    """Takes the events of a type. ROWTIME is the time by which an event counts, also if it is late."""
    end, faults = FIRST_ATTRIBUTE + attributes, results.faults

    def handle(item: Item, event: Event) -> None:
        cause = event[ID]
        time = item[0] - cause.lag if type(cause) is LateId else item[0]
        outlet.send(item, cause, None, [RowChange((time, *event[FIRST_ATTRIBUTE:end]), 1, (cause,))])
        if faults:
            results.report(item, cause)

    return handle


def receiving(take: RowHandler, results: Results) -> Handler:
    """Takes what `Onward` has sent."""
    faults = results.faults

    def handle(item: Item, event: Event) -> None:
        cause, key, row, causes, times = event[ID:]
        take(item, Arrival(as_key(key), tuple(row), causes, times, cause))
        if faults and times > 0:
            results.report(item, cause)
        elif faults:
            faults.take()  # the row failed in the same way when it entered

    return handle
