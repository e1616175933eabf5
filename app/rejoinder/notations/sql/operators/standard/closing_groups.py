"""GROUP BY on a window: a group gives one row, when no more of its rows can come.

A row that arrives is (start, end, *keys, *arguments). One that is sent is (now, *keys, *aggregates).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import MOST_CAUSES, NEVER, Item
from rejoinder.kernel.table import WAKE, Row
from rejoinder.model.times import format_time
from rejoinder.notations.sql.operators.rows import LOG
from rejoinder.notations.sql.operators.standard.borders import LAST_INSTANT, Borders
from rejoinder.notations.sql.operators.standard.flow import Arrival, RowChange
from rejoinder.notations.sql.operators.standard.keyed import EXTRA, LAST, SLOTS, DueTable, Post, add_causes, between
from rejoinder.notations.sql.operators.standard.totals import Total, adder, results_of

START, END, FIRST_KEY = 0, 1, 2


@dataclass(frozen=True)
class ClosingPlan:
    width: int  # of the keys
    times: tuple[int, ...]  # the keys that are times, by which rows are not routed
    edges: tuple[str, ...]  # what each of those is of a window
    totals: tuple[Total, ...]
    delay: int  # how long after a window's end its rows can still come

    def keys_in(self, keys: list[Any], start: int, end: int) -> list[Any]:
        """The keys, with the borders of this window."""
        keys = list(keys)
        for at, edge in zip(self.times, self.edges, strict=True):
            keys[at] = end if edge == "end" else end - LAST_INSTANT if edge == "last" else start
        return keys


def _picking(positions: Sequence[int]) -> Callable[[Any], Any]:
    """What gives those parts of a row as a tuple, also if there is just one."""
    return itemgetter(*positions) if positions[1:] else itemgetter(slice(positions[0], positions[0] + 1))


class ClosingGroups:
    """For rows that are each in one window."""

    _TIMED = True

    def __init__(self, plan: ClosingPlan, post: Post) -> None:
        self._plan, self._post = plan, post
        self._add = adder(plan.totals, FIRST_KEY + plan.width, post.wires.task.store.next_serial)
        self._times_in = _picking([FIRST_KEY + at for at in plan.times])
        self._groups = DueTable(post, self._close, number=1, timed=self._TIMED)

    def take(self, item: Item, arrival: Arrival) -> None:
        row, groups = arrival.row, self._groups
        due = row[END] + self._plan.delay
        if due <= item[0] and groups.has_passed(item, due):
            return self._post.leave_out(item, arrival.key)
        key = arrival.key, *self._times_in(row)
        group = groups.get(key) or groups.open(key, len(self._plan.totals))
        if due < group[WAKE]:
            groups.set_wake(key, group, due)
        return self._count(item, arrival, group, due)

    def _count(self, item: Item, arrival: Arrival, group: Row, due: int) -> None:
        if group[EXTRA] is None:
            group[EXTRA] = arrival.row[FIRST_KEY : FIRST_KEY + self._plan.width]
        self._add(group[SLOTS], arrival.row)
        if len(named := group[LOG].entries) < MOST_CAUSES and len(arrival.causes) == 1:
            named += arrival.causes
        else:
            add_causes(group[LOG], arrival.causes)
        if self._groups.tracing:
            self._post.note(item, arrival.key, f"counts a row, and answers from {format_time(due)} on")

    def _close(self, item: Item, key: Any, group: Row) -> None:
        self._groups.drop(key)
        self._answer(item, key[0], group[EXTRA], group)

    def _answer(self, item: Item, key: Any, keys: list[Any], group: Row) -> None:
        aggregates = results_of(self._plan.totals, group[SLOTS])
        if self._groups.tracing:
            self._post.note(item, key, "the window ends", aggregates)
        change = RowChange((item[0], *keys, *aggregates), 1, tuple(group[LOG].entries))
        self._post.send(item, "", key, [change])


class SlicedGroups(ClosingGroups):
    """For windows that overlap. A row counts in its slice alone, and a slice that ends is added to each window."""

    def __init__(self, plan: ClosingPlan, post: Post, borders: Borders) -> None:
        super().__init__(plan, post)
        self._borders = borders
        self._slices = DueTable(post, self._end_slice, timed=True)

    def take(self, item: Item, arrival: Arrival) -> None:
        key, due = (arrival.key, arrival.row[START]), arrival.row[END] + self._plan.delay
        if not self._slices.has_passed(item, due):
            counted = self._slices.open(key, len(self._plan.totals))
            self._slices.wake_by(key, counted, due)
            self._count(item, arrival, counted, due)
            return
        alone = [NEVER, Log(), [None] * len(self._plan.totals), None, None]
        self._count(item, arrival, alone, item[0])
        if not self._spread(item, *key, alone):
            self._post.leave_out(item, arrival.key)

    def _end_slice(self, item: Item, key: Any, counted: Row) -> None:
        self._slices.drop(key)
        self._spread(item, key[0], key[1], counted)

    def _spread(self, item: Item, routed: Any, time: int, counted: Row) -> bool:
        """Returns whether any of the slice's windows is still open."""
        plan, groups = self._plan, self._groups
        windows = [span for span in self._borders.windows_at(time) if not groups.has_passed(item, span[1] + plan.delay)]
        for start, end in windows:
            key = routed, start, end
            group = groups.open(key, len(plan.totals))
            groups.wake_by(key, group, end + plan.delay)
            group[EXTRA] = group[EXTRA] or plan.keys_in(counted[EXTRA], start, end)
            group[SLOTS] = [t.merge(a, b) for t, a, b in zip(plan.totals, group[SLOTS], counted[SLOTS], strict=True)]
            add_causes(group[LOG], counted[LOG].entries)
        return bool(windows)


class SessionGroups(ClosingGroups):
    """For SESSION. A row's window reaches from its time to the gap's end, and windows that touch become one."""

    _TIMED = False

    def take(self, item: Item, arrival: Arrival) -> None:
        if session := join_session(self._groups, item, arrival, self._plan.delay, len(self._plan.totals)):
            self._count(item, arrival, session, session[LAST][END] + self._plan.delay)
        else:
            self._post.leave_out(item, arrival.key)

    def _close(self, item: Item, key: Any, group: Row) -> None:
        if end_session(self._groups, item, key, group, self._plan.delay):
            self._answer(item, key, self._plan.keys_in(group[EXTRA], *group[LAST]), group)


class SessionRows:
    """For SESSION where its rows are wanted. Those that arrive are (start, end, *row); all are sent at its end."""

    def __init__(self, post: Post, delay: int) -> None:
        self._post, self._delay = post, delay
        self._sessions = DueTable(post, self._close)

    def take(self, item: Item, arrival: Arrival) -> None:
        if session := join_session(self._sessions, item, arrival, self._delay, 0):
            session[LOG].entries.append((arrival.causes, *arrival.row[FIRST_KEY:]))
        else:
            self._post.leave_out(item, arrival.key)

    def _close(self, item: Item, key: Any, session: Row) -> None:
        if end_session(self._sessions, item, key, session, self._delay):
            start, end = session[LAST]
            if self._sessions.tracing:
                self._post.note(item, key, f"the session {between(start, end)} ends")
            borders = start, end, end - LAST_INSTANT
            rows = [RowChange((item[0], *row, *borders), 1, causes) for causes, _, *row in session[LOG].entries]
            self._post.send(item, "", key, rows)


def join_session(sessions: DueTable, item: Item, arrival: Arrival, delay: int, slots: int) -> Row | None:
    """A session has its start and its end in place of the time of its last row. None is for a row that is too late."""
    start, end = arrival.row[:FIRST_KEY]
    session = sessions.get(arrival.key)
    if end < session[LAST][START] if session else sessions.has_passed(item, end + delay):
        return None
    session = session or sessions.open(arrival.key, slots)
    before = session[LAST] or (start, end)
    session[LAST] = min(start, before[START]), max(end, before[END])
    sessions.wake_by(arrival.key, session, session[LAST][END] + delay)
    return session


def end_session(sessions: DueTable, item: Item, key: Any, session: Row, delay: int) -> bool:
    """Drops the session, unless a later row has put its end off."""
    due = session[LAST][END] + delay
    if due > item[0]:
        sessions.set_wake(key, session, due)
        return False
    sessions.drop(key)
    return True
