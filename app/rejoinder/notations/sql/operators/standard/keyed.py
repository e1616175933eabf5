"""What all operators with state share: their surroundings, and a table whose keys take steps when they are due."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from rejoinder.kernel.dealing import by_key, by_part
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import MOST_CAUSES, NEVER, Item, Phase, ordinal, sortable
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.table import WAKE, Row, Table
from rejoinder.model.times import format_time
from rejoinder.model.types import Type
from rejoinder.notations.sql.operators.left_out import plain
from rejoinder.notations.sql.operators.results import Results
from rejoinder.notations.sql.operators.standard.flow import Outlet
from rejoinder.planner.operators import Wires
from rejoinder.sections import meters

# A stored row is [wake time, log, slots, time of its last row, whatever else its operator needs].
SLOTS, LAST, EXTRA = 2, 3, 4


@dataclass(frozen=True)
class Post:
    """One operator's place in one task."""

    id: OperatorId
    wires: Wires
    rank: bytes  # places its steps among the window ends of other queries
    send: Outlet
    results: Results
    shown: Mapping[str, Type]  # the labels and types of the values in its notes

    def note(self, item: Item, key: Any, what: str, values: Iterable[Any] = ()) -> None:
        """For `explain`."""
        assert self.wires.task.trace
        shown = {label: plain(kind, value) for (label, kind), value in zip(self.shown.items(), values, strict=False)}
        self.wires.task.trace(item, self.results.rule, key, self.id.part, what, {"values": shown} if shown else {})

    def leave_out(self, item: Item, key: Any) -> None:
        self.wires.task.counts[meters.ROWS_TOO_LATE] += 1
        if self.wires.task.trace:
            self.note(item, key, "the row is left out, since its window has ended")


class QueryTable(Table):
    """One of an operator's tables. With `timed`, a row's key is the one that routes it, followed by times."""

    def __init__(self, post: Post, wake: Callable[[int, Any, Row], None], number: int, timed: bool = False) -> None:
        dealer = by_part(itemgetter(0)) if timed else by_key
        super().__init__(post.wires.task.store, table_of(post.id, number), post.wires.stage, wake, dealer)
        self._rank = post.rank + ordinal(number)

    def has_passed(self, item: Item, time: int) -> bool:
        """Whether a row that is due then would have taken its step already."""
        return bool(time < item[0] or (time == item[0] and item[1:3] >= (Phase.WINDOW_ENDS, self._rank)))


class DueTable(QueryTable):
    """At a row's wake time, `due(item, key, row)` is a step among the window ends. Lower `number`s come first.

    `pending` says that its wake times stand for output, and not only for forgetting.
    """

    def __init__(
        self,
        post: Post,
        due: Callable[[Item, Any, Row], None],
        number: int = 0,
        pending: bool = True,
        timed: bool = False,
    ) -> None:
        super().__init__(post, self._schedule, number, timed)
        self._post, self._due = post, due
        self.schedule_step, self.tracing = post.wires.stage.schedule, bool(post.wires.task.trace)
        if pending:
            post.wires.task.gauges[meters.TIMERS].append(self.__len__)

    def _schedule(self, now: int, key: Any, row: Row) -> None:
        self.schedule_step((now, Phase.WINDOW_ENDS, self._rank + sortable(key), b""), self._step, key)

    def _step(self, item: Item, key: Any) -> None:
        if row := self.get(key):
            self._due(item, key, row)
            self._post.results.report(item, None)

    def open(self, key: Any, slots: int = 0) -> Row:
        return self.get(key) or self.create(key, [NEVER, Log(), [None] * slots, None, None])

    def wake_by(self, key: Any, row: Row, time: int) -> None:
        """To wake too soon costs less than to file a row anew each time."""
        if time < row[WAKE]:
            self.set_wake(key, row, time)

    def forget_if_idle(self, now: int, key: Any, row: Row, ttl: int | None) -> None:
        if ttl is not None and row[LAST] + ttl <= now:
            self.drop(key)
        elif ttl is not None:
            self.wake_by(key, row, row[LAST] + ttl)


def table_of(owner: OperatorId, number: int = 0) -> str:
    return owner.table(owner.part, str(number))


def add_causes(log: Log, causes: Iterable[str]) -> None:
    """Keeps the first that a response can name, and beyond those a mark if one is late."""
    entries = log.entries
    for cause in causes:
        if len(entries) < MOST_CAUSES:
            entries.append(cause)
        elif type(cause) is LateId and len(entries) == MOST_CAUSES:
            entries.append(LateId(""))


def between(start: int, end: int) -> str:
    return f"from {format_time(start)} to {format_time(end)}"
