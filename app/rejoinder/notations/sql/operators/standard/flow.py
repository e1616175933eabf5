"""How rows pass from one operator of a query to the next, and out of the last.

Between two operators a row travels as an internal event: (type, time, id of its cause, key, row, causes, times).
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from rejoinder.expressions.primitives import frozen
from rejoinder.kernel.order import Handler, Item, Phase, Publish, ordinal
from rejoinder.kernel.packing import as_key
from rejoinder.model.types import Event
from rejoinder.notations.sql.operators.results import Results
from rejoinder.notations.sql.operators.rows import Row, RowStep, through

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


# It is called at most once in a step, with the step's cause and the sender's own key.
Outlet: TypeAlias = Callable[[Item, str, Any, Sequence[RowChange]], None]


class Link(NamedTuple):
    """What a generated sender needs in its task."""

    kind: str  # of its internal events
    rank: bytes  # tells them from the other consequences of a step
    publish: Publish
    results: Results
    optimising: bool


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


def receiving(take: RowHandler, results: Results) -> Handler:
    """Takes what a generated sender has sent."""
    faults, make = results.faults, tuple.__new__  # several times quicker than the class's own constructor

    def handle(item: Item, event: Event) -> None:
        _, _, cause, key, row, causes, times = event
        take(item, make(Arrival, (as_key(key) if type(key) is list else key, tuple(row), causes, times, cause)))
        if faults and times > 0:
            results.report(item, cause)
        elif faults:
            faults.take()  # the row failed in the same way when it entered

    return handle
