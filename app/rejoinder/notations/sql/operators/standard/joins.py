"""Joins of streams. Each side keeps a row for as long as a partner can come."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from rejoinder.kernel.failures import CannotDo, check_misses
from rejoinder.kernel.indexes import Search
from rejoinder.kernel.order import Item
from rejoinder.kernel.table import Row
from rejoinder.model.problems import counted
from rejoinder.model.times import format_time
from rejoinder.notations.sql.operators.rows import Function
from rejoinder.notations.sql.operators.standard.flow import Arrival, Causes, RowChange
from rejoinder.notations.sql.operators.standard.join_sides import (
    CAUSES,
    FIRST_COLUMN,
    PlainSide,
    PreservedSide,
    mark,
    marks_of,
    partners_in,
    take_back,
)
from rejoinder.notations.sql.operators.standard.keyed import Post


@dataclass(frozen=True)
class SidePlan:
    width: int
    preserved: bool  # whether a row without a partner is sent too
    needed_until: Function | None  # gives, for each condition that bounds a row's partners, the last time for one
    search: Search | None  # finds its entries for a row of the other side


@dataclass(frozen=True)
class JoinPlan:
    """A joined row is (time, *left[1:], *right): the left side brings its own ROWTIME as a further column."""

    sides: tuple[SidePlan, SidePlan]
    key_parts: int
    condition: Function | None  # beyond the equal keys
    ttl: int | None
    updating: bool


class StreamJoin:
    def __init__(self, plan: JoinPlan, post: Post) -> None:
        self._plan, self._post = plan, post
        self._sides = [
            PreservedSide(post, number, partial(self._alone, number))
            if side.preserved
            else PlainSide(post, number, plan.updating)
            for number, side in enumerate(plan.sides)
        ]

    def take(self, side: int, item: Item, arrival: Arrival) -> None:
        key, own, preserved = arrival.key, self._sides[side], self._plan.sides[side].preserved
        has_key = key is not None if self._plan.key_parts == 1 else None not in key
        if arrival.times < 0 and not (has_key and take_back(own.find(item, key), arrival.row)):
            return
        held = self._sides[1 - side].find(item, key) if has_key else None
        try:
            changes = self._pairs(side, item[0], arrival, held) if held else []
        except CannotDo as why:
            self._post.results.fail(item, arrival.cause, why)
            return
        until = self._until(side, item[0], arrival.row) if has_key or preserved else None
        is_kept = until is not None and arrival.times > 0 and (until > item[0] or not own.has_passed(item, until))
        if until is not None and is_kept:
            own.keep(item, arrival, until, preserved and bool(changes))
        elif not changes and preserved:
            changes = [self._alone(side, item[0], arrival.row, arrival.causes)]
        if self._post.wires.task.trace:
            waits = f", and waits for more until {format_time(until)}" if until is not None and is_kept else ""
            does = f"{'gives' if arrival.times > 0 else 'takes back'} {counted(len(changes), 'row')}"
            self._post.note(item, key, f"a row on the {('left', 'right')[side]} {does}{waits}")
        if changes:
            self._post.send(item, arrival.cause, key, changes)

    def _until(self, side: int, now: int, row: Any) -> int | None:
        """None if a bound is null, so that no row can be its partner."""
        needed_until = self._plan.sides[side].needed_until
        if needed_until is None:
            assert self._plan.ttl is not None
            return now + self._plan.ttl
        bounds: tuple[int, ...] | None = needed_until(row)
        if bounds is None or None in bounds:
            return None
        return bounds[0] if len(bounds) == 1 else min(bounds)

    def _pairs(self, side: int, now: int, arrival: Arrival, held: Row) -> list[RowChange]:
        """Raises CannotDo past the cap; but not for rows that can be taken back, whose pairs must be found again."""
        plan, other = self._plan, self._plan.sides[1 - side]
        changes: dict[int, RowChange] = {}  # by the partner's position
        misses = 0
        taken_back = marks_of(held) if plan.updating else ()
        for position, entry in partners_in(held, other.search, arrival.row, taken_back):
            left, right = (entry[FIRST_COLUMN:], arrival.row) if side else (arrival.row, entry[FIRST_COLUMN:])
            row = (max(left[0], right[0]) if plan.updating else now, *left[1:], *right)
            if not plan.condition or plan.condition(row):
                changes[position] = RowChange(row, arrival.times, (*entry[CAUSES], *arrival.causes))
            elif not plan.updating:
                check_misses(misses := misses + 1)
        for position in changes if other.preserved else ():
            mark(held, position)
        return list(changes.values())

    def _alone(self, side: int, now: int, row: Any, causes: Causes) -> RowChange:
        nulls = [None] * self._plan.sides[1 - side].width
        left, right = (nulls, row) if side else (row, nulls)
        return RowChange((now, *left[1:], *right), 1, causes)
