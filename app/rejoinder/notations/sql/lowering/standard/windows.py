"""TUMBLE, HOP, CUMULATE and SESSION: a stream's rows, each with `window_start`, `window_end` and `window_time`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import mod
from typing import NamedTuple

from rejoinder.expressions.conversions import convert
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, apply, const, operation
from rejoinder.expressions.values import fixed
from rejoinder.model.problems import Mistake
from rejoinder.model.times import format_duration
from rejoinder.model.types import DURATION, LONG, STRING, TIMESTAMP
from rejoinder.notations.sql.lowering.names import NAMES, Names
from rejoinder.notations.sql.lowering.parts import Producer, Stream
from rejoinder.notations.sql.lowering.rows import Column, Timing, position_of, read, reads
from rejoinder.notations.sql.lowering.standard.sites import Site, describe, meaning, produced, saved_rows, untimed
from rejoinder.notations.sql.migration import QueryState
from rejoinder.notations.sql.operators.standard.borders import LAST_INSTANT, Borders
from rejoinder.notations.sql.operators.standard.closing_groups import SessionRows
from rejoinder.notations.sql.operators.standard.row_by_row import extending
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.planner.past import Past

MOST_WINDOWS = 10_000  # that hold one row
EDGES = {"window_start": "start", "window_end": "end", "window_time": "last"}
_TIME_HINT = "write ROWTIME, the attribute that the `time` of its type or source names, or a window's `window_time`"


class Slices(NamedTuple):
    """Says that a stream's last three columns are those of a part of a window, which GROUP BY must put together."""

    borders: Borders | None  # None for sessions
    gap: int
    delay: int


def can_count_in_slices(query: sql.Query, windowing: sql.Windowing) -> bool:
    """Whether the query needs a row's windows for nothing but grouping."""
    table = query.tables[0]
    if windowing.function.text == "TUMBLE" or query.tables[1:] or table.window or table.recognize:
        return False
    borders = {_column_name(key) for key in query.group_by} & EDGES.keys()
    others = [key for key in query.group_by if _column_name(key) not in EDGES]
    outputs = [*(item.expression for item in query.items), *filter(None, [query.having, query.qualify])]
    aggregates = (part for part in _parts(outputs) if sql.is_aggregate(part))
    aliased = {item.alias.folded: item.expression for item in query.items if item.alias}
    tested = [*filter(None, [query.where]), *aggregates, *others, *(aliased.get(_column_name(k), k) for k in others)]
    if {"window_start", "window_end"} - borders or any(_column_name(part) in EDGES for part in _parts(tested)):
        return False
    if any(key.kind == "literal" for key in others):
        return False
    keys, partition_by = ({_column_name(key) or id(key) for key in keys} for keys in (others, windowing.partition_by))
    return windowing.function.text != "SESSION" or keys == partition_by


def _parts(expressions: Iterable[Syntax]) -> Iterator[Syntax]:
    return (part for expression in expressions for part in expression.walk())


def _column_name(syntax: Syntax) -> str:
    return syntax.value.casefold() if syntax.kind in (*NAMES, "member") else ""


def in_slices(site: Site, windowing: sql.Windowing, rows: Stream) -> tuple[Stream, Slices]:
    time, timing = _time(site, windowing, rows)
    if windowing.function.text != "SESSION":
        borders = _borders(site, windowing)
        return _with_slice(site, rows, borders, time, timing), Slices(borders, 0, _delay(timing))
    gap = _gap(site, windowing)
    end = operation("+", TIMESTAMP, time, const(gap, DURATION))
    sessions = rows.select(site.code, [*reads(rows.columns), time, end, end], _columns(rows.columns, timing.delay))
    return sessions, Slices(None, gap, timing.delay)


def in_windows(site: Site, windowing: sql.Windowing, rows: Stream) -> Stream:
    time, timing = _time(site, windowing, rows)
    if windowing.function.text == "SESSION":
        return _in_sessions(site, windowing, rows, time, timing.delay)
    borders = _borders(site, windowing)
    if borders.size == borders.step:
        return _with_slice(site, rows, borders, time, timing)
    windows_of = site.code.value(apply(borders.columns_of_windows, STRING, time), "windows")
    producer = Producer(site.new_id("windows"), (site.feed(rows, None),), lambda post: [extending(post, windows_of)])
    return produced(producer, _columns(rows.columns, _delay(timing), borders))


def _with_slice(site: Site, rows: Stream, borders: Borders, time: Expr, timing: Timing) -> Stream:
    in_utc, width = borders.zone == "UTC", const(borders.slice, DURATION)
    if in_utc:  # plain arithmetic, which costs a fraction of the call
        found = operation("-", TIMESTAMP, time, apply(mod, DURATION, _less(time, borders.offset), width))
    else:
        found = apply(borders.slice_at, STRING, time)
    sliced, added = (
        rows.select(site.code, [*reads(rows.columns), found], rows.columns),
        read(len(rows.columns), TIMESTAMP),
    )
    if in_utc:
        start, end = added, operation("+", TIMESTAMP, added, width)
    else:
        start, end = (operation("item", TIMESTAMP, added, const(at, LONG)) for at in (0, 1))
    columns = _columns(rows.columns, _delay(timing), borders)
    return sliced.select(site.code, [*reads(rows.columns), start, end, _less(end, LAST_INSTANT)], columns)


def _less(time: Expr, length: int) -> Expr:
    return operation("-", TIMESTAMP, time, const(length, DURATION)) if length else time


def _delay(timing: Timing) -> int:
    """How long after a border the rows from before it can come. A `window_time` just before it comes on it."""
    return timing.delay - LAST_INSTANT if timing.edge == "last" else timing.delay


def _columns(columns: Iterable[Column], delay: int, borders: Borders | None = None) -> tuple[Column, ...]:
    """The new borders hide earlier ones."""
    earlier = (replace(c, name="", starred=False) if c.name.casefold() in EDGES else c for c in columns)
    start = Timing(delay + borders.longest, False, "first" if borders.cumulates else "start") if borders else None
    timings = start, Timing(delay, False, "end"), Timing(delay + LAST_INSTANT, False, "last")
    return *earlier, *(Column(name, TIMESTAMP, timing=timing) for name, timing in zip(EDGES, timings, strict=True))


def _time(site: Site, windowing: sql.Windowing, rows: Stream) -> tuple[Expr, Timing]:
    written, function = windowing.arguments["TIMECOL"], windowing.function.text
    time = Names(site.context, rows.columns).value(written)
    position = position_of(time)
    timing = None if position is None else rows.columns[position].timing
    if not timing or time.type.kind != "timestamp" or (function == "SESSION" and not timing.in_order):
        raise Mistake(f"{function} needs the time of its rows", written.place, _TIME_HINT)
    return Expr("coalesce", TIMESTAMP, (time, read(0, TIMESTAMP))) if time.type.optional else time, timing


def _gap(site: Site, windowing: sql.Windowing) -> int:
    return Names(site.context, ()).duration(windowing.arguments["GAP"], "the gap", positive=True)


def _borders(site: Site, windowing: sql.Windowing) -> Borders:
    names, arguments, function = Names(site.context, ()), windowing.arguments, windowing.function
    size = names.duration(arguments["SIZE"], "the size", positive=True)
    written_step = arguments.get("SLIDE") or arguments.get("STEP")
    step = names.duration(written_step, "the step", positive=True) if written_step else size
    if function.text == "CUMULATE" and size % step:
        raise Mistake("the size must be a whole number of steps", arguments["SIZE"].place, "the step comes first")
    if size > step * MOST_WINDOWS:
        message = f"a row would be in more than {MOST_WINDOWS:,} windows"
        raise Mistake(message, function.place, "make the step longer, or use OVER with RANGE")
    offset = 0
    if written := arguments.get("OFFSET"):
        offset = fixed(convert(names.value(written), DURATION, written.place), written.place, "the offset") or 0
    return Borders(size, step, function.text == "CUMULATE", offset, site.settings.zone)


def _in_sessions(site: Site, windowing: sql.Windowing, rows: Stream, time: Expr, delay: int) -> Stream:
    gap, owner = _gap(site, windowing), site.new_id("sessions")
    keys = [Names(site.context, rows.columns).value(key) for key in windowing.partition_by]
    span = [time, operation("+", TIMESTAMP, time, const(gap, DURATION))]
    saved, needed = saved_rows(owner, 0, rows.columns, first=1)
    producer = Producer(
        owner,
        (site.feed(rows, keys, [*span, *reads(rows.columns)]),),
        lambda post: [SessionRows(post, delay).take],
        describe(keys, rows.columns),
        f"the rows of a session, until {format_duration(gap)} after its last",
        QueryState([[meaning(key, rows.columns) for key in keys], needed], [saved], Past(gap + delay)),
    )
    return produced(producer, _columns([rows.columns[0], *untimed(rows.columns[1:])], delay))
