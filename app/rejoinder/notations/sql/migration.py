"""Keeps the rows of windows and matches when their stream gains, loses or reorders columns that have a default,
the aggregates of groups when others come or go, and the timers of windows whose lengths change."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rejoinder.kernel.logs import Log
from rejoinder.kernel.state import StateSpec
from rejoinder.kernel.table import WAKE, Row
from rejoinder.notations.sql.operators.rows import LOG, Columns
from rejoinder.notations.sql.operators.standard.keyed import EXTRA, SLOTS
from rejoinder.notations.sql.operators.windows import WindowPlan
from rejoinder.planner.carrying import Unfit, same
from rejoinder.planner.past import Past
from rejoinder.planner.state import OTHER_LAYOUT, Carried, Deploy, Rewrites, State


class SavedTable(NamedTuple):
    """A table whose rows have a log of a stream's rows."""

    table: str
    columns: Columns
    first: int  # where the columns begin in an entry
    slots: tuple[str, ...] = ()  # the names of its rows' aggregates
    echo: int | None = None  # where their results begin, if a row keeps the one that it last sent


class QueryState(State):
    """`needs` is what saved rows cannot do without."""

    def __init__(self, needs: Any, saved: Sequence[SavedTable], past: Past) -> None:
        columns = {each.table: [name for name, _ in each.columns] for each in saved}
        slots = {each.table: list(each.slots) for each in saved if each.slots}
        super().__init__({"needs": needs, "columns": columns} | ({"slots": slots} if slots else {}), past=past)
        past.aggregates = {(table, name) for table, names in slots.items() for name in names}
        self.tables = {each.table: each.table for each in saved}
        self._saved = saved

    def rewrites(self, stored: StateSpec, own: StateSpec) -> Rewrites:
        if stored.layout["needs"] != own.layout["needs"]:
            raise Unfit(OTHER_LAYOUT)
        rewrites = {}
        for each in self._saved:
            columns, slots = stored.layout["columns"][each.table], _slots_in(stored).get(each.table, [])
            if columns != own.layout["columns"][each.table]:
                rewrites[each.table] = _rearranging(columns, each)
            elif slots != list(each.slots):
                rewrites[each.table] = _following_slots(slots, each)
        return rewrites

    def carry(self, deploy: Deploy) -> Carried:
        carried = super().carry(deploy)
        if carried.kept and deploy.new:
            before, after = _slots_in(deploy.old), _slots_in(deploy.new)
            if any(set(slots) - set(before.get(table, ())) for table, slots in after.items()):
                carried.notes[deploy.names[0]] = ["a new aggregate counts only the rows that come from now on"]
        return carried


class WindowsState(QueryState):
    """Of a query over windows in brackets."""

    def __init__(self, needs: Any, windows: Sequence[WindowPlan], past: Past) -> None:
        super().__init__(needs, [SavedTable(window.name, window.layout, first=1) for window in windows], past)
        self._windows = windows

    def carry(self, deploy: Deploy) -> Carried:
        carried = super().carry(deploy)
        if carried.kept and isinstance(deploy.successor, WindowsState):
            for old, new in zip(self._windows, deploy.successor._windows, strict=True):
                if _moves_timers(old, new):
                    rewrite = _waking_anew(carried.rewrites.get(new.name, same), new, deploy.instant)
                    carried.rewrites, carried.is_urgent = {**carried.rewrites, new.name: rewrite}, True
        return carried


def _moves_timers(old: WindowPlan, new: WindowPlan) -> bool:
    """A row that wakes too soon does no harm, if that is at a slide."""
    slides_more = bool(new.slide) and new.every_slide and not old.every_slide
    return (new.range or 0) < (old.range or 0) or new.slide != old.slide or slides_more


def _waking_anew(first: Callable[[Row], Any], window: WindowPlan, instant: int) -> Callable[[Row], Row]:
    def rewrite(row: Row) -> Row:
        rewritten: Row = first(row)
        rewritten[WAKE] = window.next_due(rewritten, instant)
        return rewritten

    return rewrite


def _slots_in(spec: StateSpec) -> dict[str, list[str]]:
    return dict(spec.layout.get("slots", {}))


def _following_slots(old: list[str], new: SavedTable) -> Callable[[Row], Row]:
    places = [old.index(name) if name in old else None for name in new.slots]

    def rewrite(row: Row) -> Row:
        row[SLOTS] = [None if at is None else row[SLOTS][at] for at in places]
        if new.echo is not None and (sent := row[EXTRA]):
            row[EXTRA] = [*sent[: new.echo], *(None if at is None else sent[new.echo + at] for at in places)]
        return row

    return rewrite


def _rearranging(old: list[str], new: SavedTable) -> Callable[[Row], Row]:
    places = [(new.first + old.index(name) if name in old else None, default) for name, default in new.columns]

    def rearranged(entry: Sequence[Any]) -> tuple[Any, ...]:
        values = (default if at is None else entry[at] for at, default in places)
        return (*entry[: new.first], *values, *entry[new.first + len(old) :])

    def rewrite(row: Row) -> Row:
        if type(row[LOG]) is list:  # a join's lone entry
            row[LOG] = list(map(rearranged, row[LOG]))
            return row
        log = Log(map(rearranged, row[LOG].entries))
        log.head = log.first_chunk = log.sealed = row[LOG].head
        row[LOG] = log
        return row

    return rewrite
