"""A join of two streams. Its conditions on times say how long each side must keep a row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from rejoinder.expressions.conversions import unify
from rejoinder.expressions.operations import logical
from rejoinder.expressions.tree import Expr, const, operation
from rejoinder.kernel.indexes import Search
from rejoinder.kernel.order import NEVER
from rejoinder.model.problems import Mistake
from rejoinder.model.times import format_duration
from rejoinder.model.types import DURATION, TIMESTAMP
from rejoinder.notations.sql.lowering.joins import links_between, search_between
from rejoinder.notations.sql.lowering.parts import Producer, Stream
from rejoinder.notations.sql.lowering.rows import ROWTIME, Column, Timing, moved, position_of, positions_in
from rejoinder.notations.sql.lowering.standard.sites import (
    SET_TTL,
    Site,
    describe,
    meaning,
    need_lasting_rows,
    produced,
    saved_rows,
)
from rejoinder.notations.sql.migration import QueryState
from rejoinder.notations.sql.operators.standard.flow import RowHandler
from rejoinder.notations.sql.operators.standard.join_sides import FIRST_COLUMN
from rejoinder.notations.sql.operators.standard.joins import JoinPlan, SidePlan, StreamJoin
from rejoinder.notations.sql.operators.standard.keyed import Post
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.planner.past import Past

_SIGNS = {"<": (1,), "<=": (1,), ">": (-1,), ">=": (-1,), "==": (1, -1)}  # times left less right is at most zero


class _Term(NamedTuple):
    sign: int
    value: Expr


class _Bound(NamedTuple):
    """No partner of a row comes after the sum of these."""

    terms: list[_Term]  # which read the row
    constant: int

    @property
    def time(self) -> Expr:
        def add(total: Expr, term: _Term) -> Expr:
            return operation("+" if term.sign > 0 else "-", TIMESTAMP, total, term.value)

        return reduce(add, self.terms, const(self.constant, DURATION))


class _Side(NamedTuple):
    stream: Stream
    start: int  # of its columns in a joined row
    preserved: bool

    @property
    def positions(self) -> list[int]:
        """The first of a joined row is not the left side's, but the time of the pair."""
        return list(range(max(self.start, 1), self.start + len(self.stream.columns)))

    def places(self, first: int) -> dict[int, int]:
        """Where the columns of a joined row are, in something that has this side's from `first` on."""
        return {position: first + position - self.start for position in self.positions}

    def own(self, expr: Expr) -> Expr:
        return moved(expr, lambda at: at - self.start)


def preserved_by(table: sql.FromEntry) -> tuple[bool, bool]:
    """Whether the rows on the left, and those on the right, are sent without a partner too."""
    kind = table.outer.text if table.outer else ""
    return kind in ("LEFT", "FULL"), kind in ("RIGHT", "FULL")


def join_streams(
    site: Site, table: sql.FromEntry, left: Stream, right: Stream, conditions: list[Expr], columns: Sequence[Column]
) -> Stream:
    keeps_left, keeps_right = preserved_by(table)
    conditions = list(conditions)
    sides = [_Side(left, 0, keeps_left), _Side(right, len(left.columns), keeps_right)]
    sides = [_filtered(site, side, conditions) for side in sides]
    for side in sides if table.outer else ():
        need_lasting_rows(side.stream, "an outer join", table.place)
    links = links_between(conditions, sides[0].positions, sides[1].positions)
    pairs = [unify([a, b], table.place, "cannot compare")[0] for _, a, b in links]
    keys = [[side.own(pair[number]) for pair in pairs] for number, side in enumerate(sides)]
    bounds = [list(_bounds(conditions, side, other)) for side, other in (sides, sides[::-1])]
    _check_bounds(site, table, bounds)
    others = [test for test in conditions if all(test is not link[0] for link in links)]
    joined = left.columns + right.columns
    searches = [search_between(others, joined, a.places(FIRST_COLUMN), b.places(0)) for a, b in (sides, sides[::-1])]
    plan = JoinPlan(
        (_side_plan(site, sides[0], bounds[0], searches[0]), _side_plan(site, sides[1], bounds[1], searches[1])),
        len(pairs),
        site.code.keep(logical("and", others)).function if others else None,
        site.settings.ttl,
        updating=left.updating or right.updating,
    )
    producer = _producer(site, plan, sides, keys, bounds)
    timings = [timing for number in (0, 1) for timing in _timings(sides[number], sides[1 - number], bounds[number])]
    timings = [None] * len(columns) if plan.updating else [ROWTIME.timing, *timings[1:]]
    return produced(producer, (replace(c, timing=t) for c, t in zip(columns, timings, strict=True)), plan.updating)


def _filtered(site: Site, side: _Side, conditions: list[Expr]) -> _Side:
    """Takes from the conditions those that can drop the side's rows before they are sent."""
    own = [test for test in conditions if not side.preserved and positions_in(test) <= set(side.positions)]
    conditions[:] = [test for test in conditions if all(test is not taken for taken in own)]
    return side._replace(stream=side.stream.where(site.code, list(map(side.own, own))))


def _terms(expr: Expr, sign: int) -> Iterator[_Term]:
    if expr.op in ("+", "-"):
        yield from _terms(expr.args[0], sign)
        yield from _terms(expr.args[1], sign if expr.op == "+" else -sign)
    else:
        yield _Term(sign, expr)


def _bounds(conditions: list[Expr], side: _Side, other: _Side) -> Iterator[_Bound]:
    """From each condition that has a time of the other side alone at its lesser end."""
    for test in conditions:
        is_of_times = test.op in _SIGNS and test.args[0].type.kind in ("timestamp", "duration")
        for sign in _SIGNS[test.op] if is_of_times else ():
            terms = [*_terms(test.args[0], sign), *_terms(test.args[1], -sign)]
            theirs = [term for term in terms if not positions_in(term.value) <= set(side.positions)]
            position = position_of(theirs[0].value) if len(theirs) == 1 and theirs[0].sign > 0 else None
            if position in other.positions and (timing := other.stream.columns[position - other.start].timing):
                ours = [_Term(-term.sign, side.own(term.value)) for term in terms if term is not theirs[0]]
                yield _summed(ours, timing.delay)


def _summed(terms: list[_Term], constant: int) -> _Bound:
    known = [term for term in terms if term.value.op == "const" and term.value.value is not None]
    constant += sum(term.sign * term.value.value for term in known)
    return _Bound([term for term in terms if term not in known], constant)


def _check_bounds(site: Site, table: sql.FromEntry, bounds: list[list[_Bound]]) -> None:
    if site.settings.ttl is None and not all(bounds):
        kept = "both sides" if not any(bounds) else "the left side" if bounds[1] else "the right side"
        between = "b.ROWTIME BETWEEN a.ROWTIME AND a.ROWTIME + INTERVAL '1' HOUR"
        hint = f"say how far apart the times may be, as in {between}; or to forget old rows, {SET_TTL}"
        raise Mistake(f"this join needs a window in time, or it would keep all rows of {kept}", table.place, hint)


def _side_plan(site: Site, side: _Side, bounds: list[_Bound], search: Search | None) -> SidePlan:
    needed_until = site.code.values([bound.time for bound in bounds], "needed_until") if bounds else None
    return SidePlan(len(side.stream.columns), side.preserved, needed_until, search)


def _producer(
    site: Site, plan: JoinPlan, sides: list[_Side], keys: list[list[Expr]], bounds: list[list[_Bound]]
) -> Producer:
    owner, needs, tables = site.new_id("join"), list[object](), []
    for number, (side, key) in enumerate(zip(sides, keys, strict=True)):
        saved, needed = saved_rows(owner, number, side.stream.columns, FIRST_COLUMN)
        tables.append(saved)
        needs.append([[meaning(part, side.stream.columns) for part in key], side.preserved, plan.updating, needed])

    def build(post: Post) -> list[RowHandler]:
        join = StreamJoin(plan, post)
        return [partial(join.take, 0), partial(join.take, 1)]

    bound = "each row, while a partner can come" + ("" if all(bounds) else f", or for {format_duration(plan.ttl or 0)}")
    feeds = tuple(site.feed(side.stream, key) for side, key in zip(sides, keys, strict=True))
    waits = [_longest_wait(side, own) for side, own in zip(sides, bounds, strict=True)]
    past = Past(max(waits), slides=True, windows=waits)
    state = QueryState(needs, tables, past)
    return Producer(owner, feeds, build, describe(keys[0], sides[0].stream.columns), bound, state)


def _longest_wait(side: _Side, bounds: list[_Bound]) -> int:
    """Of a row, from the step in which it came. The end of a window can lie any time after that."""

    def is_past(term: _Term) -> bool:
        position = position_of(term.value)
        timing = None if position is None else side.stream.columns[position].timing
        return term.sign > 0 and timing is not None and (timing.in_order or timing.edge not in ("end", "last"))

    waits = (max(0, bound.constant) for bound in bounds if len(bound.terms) == 1 and is_past(bound.terms[0]))
    return min(waits, default=NEVER)


def _timings(side: _Side, other: _Side, bounds: list[_Bound]) -> Iterator[Timing | None]:
    """A pair is made by the time that its row stops waiting. So a time that bounds that wait is still of use."""
    columns = side.stream.columns
    waits = {position_of(b.terms[0].value): b.constant for b in bounds if len(b.terms) == 1 and b.terms[0].sign > 0}
    for at, column in enumerate(columns):
        timing, delays = column.timing, []
        for position, wait in waits.items() if timing else ():
            theirs = None if position is None else columns[position].timing
            if timing and theirs and (position == at or (timing.in_order and theirs.in_order)):
                delays.append(max(timing.delay, wait + timing.delay - theirs.delay))
        if not timing or not delays or other.preserved:
            yield None
        else:
            # A row that is out of order waits for those before it, if it has no partner.
            delay = min(delays) + (timing.delay if side.preserved and not timing.in_order else 0)
            yield timing._replace(delay=delay, in_order=timing.in_order and delay == timing.delay)
