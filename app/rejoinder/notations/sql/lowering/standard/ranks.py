"""Top N and deduplication: a rank in any order but that of time."""

from dataclasses import replace

from rejoinder.model.problems import Mistake, counted
from rejoinder.model.types import LONG
from rejoinder.notations.sql.lowering.parts import Producer, Stream
from rejoinder.notations.sql.lowering.rows import ROWTIME, Column, position_of, stored_key
from rejoinder.notations.sql.lowering.standard.over_calls import OverCall
from rejoinder.notations.sql.lowering.standard.senders import Sifting
from rejoinder.notations.sql.lowering.standard.sites import (
    Site,
    describe,
    last_arrival,
    meaning,
    once_ended,
    past_of_windows,
    produced,
    saved_rows,
    timed_among,
    untimed,
)
from rejoinder.notations.sql.migration import QueryState
from rejoinder.notations.sql.operators.standard import sieves
from rejoinder.notations.sql.operators.standard.ranks import RankedPartitions, RankPlan
from rejoinder.planner.past import Past

MOST_RANKS = 10_000  # that change as rows come: each row can move all of them
_SIFTED = ("int", "long", "float", "double", "string", "timestamp", "duration")  # Python orders them as ranks do


def ranked(site: Site, stream: Stream, call: OverCall, limit: int | None) -> Stream:
    owner, columns, keys = site.new_id("ranks"), stream.columns, call.partition_by
    timed = timed_among(keys, columns)
    routed = [key for index, key in enumerate(keys) if index not in timed]
    if not timed:
        _check_bounds(site, call, limit, stream.updating)
    window = [last_arrival(keys, timed), *(keys[index] for index in timed)] if timed else None
    plan = RankPlan(
        call.function,
        site.code.values(call.order_by, "order_by"),
        call.directions,
        newest_wins=call.directions[0].descending and _is_by_time(call, stream),
        limit=limit,
        keeps_all=stream.updating,
        window=site.code.values(window, "window") if window else None,
        ttl=site.settings.ttl,
    )
    saved, needed = saved_rows(owner, 0, columns, first=2)
    order = [[meaning(expr, columns) for expr in exprs] for exprs in (keys, call.order_by)]
    kept = "all rows" if stream.updating or limit is None else f"the top {counted(limit, 'row')}"
    past = past_of_windows(timed) if timed else Past(site.settings.ttl)
    producer = Producer(
        owner,
        (site.feed(stream, routed, sifting=_sifting(call, timed, limit)),),
        lambda post: [RankedPartitions(plan, post).take],
        describe(routed, columns),
        f"{kept}, until their window ends" if timed else site.idle_bound(kept),
        QueryState([order, call.function, call.directions, limit, stream.updating, needed], [saved], past),
    )
    return produced(producer, [*_sent(stream, call, timed), Column(call.function, LONG, starred=False)], not timed)


def _sifting(call: OverCall, timed: dict[int, Column], limit: int | None) -> Sifting | None:
    """A row that is held back must not be one that could fail, or that an equal rank could bring in."""
    if not timed or not limit or limit > sieves.MOST_RANKS or call.function == "dense_rank":
        return None
    value, due = call.order_by[0], last_arrival(call.partition_by, timed)
    if any(position_of(expr) is None for expr in call.order_by) or value.type.kind not in _SIFTED or due.type.optional:
        return None
    return Sifting(list(map(stored_key, call.partition_by)), due, value, call.directions[0].descending, limit)


def _is_by_time(call: OverCall, stream: Stream) -> bool:
    position = position_of(call.order_by[0])
    return position is not None and stream.columns[position].timing is not None and not call.order_by[1:]


def _check_bounds(site: Site, call: OverCall, limit: int | None, updating: bool) -> None:
    if limit is None:
        hint = "keep the top rows: name this column, and write WHERE name <= 10 in a query around it"
        raise Mistake("nothing bounds the rows that this ranks", call.place, hint)
    if limit > MOST_RANKS:
        raise Mistake(f"without a window, at most {MOST_RANKS:,} rows can be ranked", call.place)
    if call.partition_by or updating:
        site.warn_if_unbounded("ranking", call.place)


def _sent(stream: Stream, call: OverCall, timed: dict[int, Column]) -> list[Column]:
    """The rows wait, so only their window's columns still follow the time."""
    columns = untimed(stream.columns)
    edges = {column.timing.edge for column in timed.values() if column.timing}
    for index, column in timed.items():
        columns[position_of(call.partition_by[index]) or 0] = once_ended(column, timed)
    for at, column in enumerate(stream.columns):
        if "end" in edges and column.timing and column.timing.edge == "last":
            columns[at] = replace(column, timing=column.timing._replace(in_order=True))
    if timed:
        columns[0] = replace(columns[0], timing=ROWTIME.timing)
    return columns
