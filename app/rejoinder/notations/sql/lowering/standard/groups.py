"""GROUP BY over a stream. With a window among its keys a group answers once; without one, at each change."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rejoinder.expressions.tree import Expr, const
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.times import format_duration
from rejoinder.model.types import TIMESTAMP, Type
from rejoinder.notations.sql.lowering.parts import Producer, Stream
from rejoinder.notations.sql.lowering.rows import ROWTIME, Column, position_of, reads, stored_key
from rejoinder.notations.sql.lowering.selection import GroupNames
from rejoinder.notations.sql.lowering.standard.sites import (
    SET_TTL,
    Site,
    call_label,
    describe,
    labelled,
    last_arrival,
    meaning,
    once_ended,
    past_of_windows,
    produced,
    timed_among,
)
from rejoinder.notations.sql.lowering.standard.windows import EDGES, Slices
from rejoinder.notations.sql.migration import QueryState, SavedTable
from rejoinder.notations.sql.operators.groups import AggregateCall
from rejoinder.notations.sql.operators.standard.closing_groups import (
    ClosingGroups,
    ClosingPlan,
    SessionGroups,
    SlicedGroups,
)
from rejoinder.notations.sql.operators.standard.keyed import Post, table_of
from rejoinder.notations.sql.operators.standard.running_groups import RevisedGroups, RunningGroups, RunningPlan
from rejoinder.notations.sql.operators.standard.totals import Total
from rejoinder.planner.past import Past

_BOUND = f"group by the `window_start` and `window_end` of TUMBLE; or to forget idle groups, {SET_TTL}"


def grouped(site: Site, stream: Stream, names: GroupNames, place: Place, slices: Slices | None = None) -> Stream:
    """Its rows are (ROWTIME, *keys, *aggregates)."""
    timed = timed_among(names.keys, stream.columns)
    if slices:
        first_border = len(stream.columns) - len(EDGES)
        positions = {index: position_of(key) or 0 for index, key in enumerate(names.keys)}
        timed = {index: stream.columns[at] for index, at in positions.items() if at >= first_border}
    return _closing(site, stream, names, timed, slices) if timed else _running(site, stream, names, place)


def slot_name(call: AggregateCall, argument: Expr, columns: Sequence[Column]) -> str:
    return f"{call.function}{' distinct' if call.distinct else ''} {meaning(argument, columns)}"


def argument_of(call: AggregateCall, argument: Expr) -> Expr:
    """Equal values that count once must be stored alike."""
    counts_once = call.function == "count_distinct" or (call.distinct and call.function == "count")
    return stored_key(argument) if counts_once else argument


def _key_columns(names: GroupNames) -> list[Column]:
    return [Column(describe([key], names.columns), key.type) for key in names.keys]


def _shown(names: GroupNames) -> dict[str, Type]:
    labels = (
        names.result_aliases.get(at) or call_label(call.function, argument, names.columns)
        for at, (call, argument) in enumerate(names.aggregates)
    )
    return labelled(zip(labels, (column.type for column in names.results), strict=True))


def _closing(site: Site, stream: Stream, names: GroupNames, timed: dict[int, Column], slices: Slices | None) -> Stream:
    owner, keys, columns = site.new_id("groups"), names.keys, stream.columns
    span = reads(columns)[-3:-1] if slices else [const(0, TIMESTAMP), last_arrival(keys, timed)]
    arguments = [argument_of(*aggregate) for aggregate in names.aggregates]
    routed = [index for index in range(len(keys)) if index not in timed]
    edges = tuple(EDGES[column.name] for column in timed.values()) if slices else ()
    totals = tuple(Total(call) for call, _ in names.aggregates)
    plan = ClosingPlan(len(keys), tuple(timed), edges, totals, slices.delay if slices else 0)
    slots = tuple(slot_name(*aggregate, columns) for aggregate in names.aggregates)
    tables = (0, 1) if slices and slices.borders else (1,)
    needs = [[meaning(key, columns) for key in keys], [column.timing for column in timed.values()], repr(slices)]
    past = Past(slices.gap + slices.delay) if slices and not slices.borders else past_of_windows(timed)
    producer = Producer(
        owner,
        (site.feed(stream, [keys[index] for index in routed], [*span, *keys, *arguments]),),
        lambda post: [_closing_groups(plan, slices)(post).take],
        describe([keys[index] for index in routed], columns),
        _closing_bound(slices),
        QueryState(needs, [SavedTable(table_of(owner, number), (), 0, slots) for number in tables], past),
        shown=_shown(names),
    )
    shown = _key_columns(names)
    for index, column in timed.items():
        if column.timing:
            shown[index] = once_ended(column, {at: other for at, other in timed.items() if other.timing})
    return produced(producer, [ROWTIME, *shown, *names.results])


def _closing_groups(plan: ClosingPlan, slices: Slices | None) -> Callable[[Post], ClosingGroups]:
    if slices and (borders := slices.borders):
        return lambda post: SlicedGroups(plan, post, borders)
    return lambda post: (SessionGroups if slices else ClosingGroups)(plan, post)


def _closing_bound(slices: Slices | None) -> str:
    if slices and not slices.borders:
        return f"the aggregates of a session, until {format_duration(slices.gap)} after its last row"
    return "the aggregates of each group, until its window ends"


def _running(site: Site, stream: Stream, names: GroupNames, place: Place) -> Stream:
    owner, keys, columns, ttl = site.new_id("groups"), names.keys, stream.columns, site.settings.ttl
    if ttl is None:
        raise Mistake("this needs a window, or nothing would bound its state", place, _BOUND)
    arguments = [argument_of(*aggregate) for aggregate in names.aggregates]
    if stream.updating:
        leaving = zip(names.aggregates, names.leaving_arguments(place, None), strict=True)
        arguments = [argument_of(call, argument) for (call, _), argument in leaving]
    plan = RunningPlan(len(keys), tuple(call for call, _ in names.aggregates), ttl)
    slots = tuple(slot_name(*aggregate, columns) for aggregate in names.aggregates)
    needs = [[meaning(key, columns) for key in keys], stream.updating and slots]  # kept rows have just those values
    saved = SavedTable(table_of(owner), (), 0, () if stream.updating else slots, echo=1 + len(keys))
    groups = RevisedGroups if stream.updating else RunningGroups
    producer = Producer(
        owner,
        (site.feed(stream, keys, [*keys, *arguments]),),
        lambda post: [groups(plan, post).take],
        describe(keys, columns),
        site.idle_bound("the rows of a group" if stream.updating else "the aggregates of a group"),
        QueryState(needs, [saved], Past(ttl)),
        shown=_shown(names),
    )
    updating = stream.updating or bool(names.aggregates)
    time = replace(ROWTIME, timing=None) if updating else ROWTIME
    return produced(producer, [time, *_key_columns(names), *names.results], updating)
