"""SELECT over streams, in SQL's order: FROM and WHERE, GROUP BY, HAVING, OVER, QUALIFY, the items, DISTINCT."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr
from rejoinder.model.problems import AlreadyReported
from rejoinder.notations.sql.lowering.joins import equated
from rejoinder.notations.sql.lowering.names import Names
from rejoinder.notations.sql.lowering.parts import Stream, all_or_none
from rejoinder.notations.sql.lowering.rows import ROWTIME, Column, moved, position_of, read, reads, with_rowtime
from rejoinder.notations.sql.lowering.selection import GroupNames, aggregation, aliases_of, group_names, select_items
from rejoinder.notations.sql.lowering.standard.from_clause import rows_from
from rejoinder.notations.sql.lowering.standard.groups import grouped
from rejoinder.notations.sql.lowering.standard.over import Limits, OverCalls
from rejoinder.notations.sql.lowering.standard.sites import Site
from rejoinder.notations.sql.lowering.standard.windows import Slices
from rejoinder.notations.sql.parser import tree as sql


def select_rows(
    site: Site,
    query: sql.Query,
    sources: Sequence[Stream | None],
    limits: Limits,
    passing: bool,
    slices: Slices | None = None,
) -> Stream:
    """With `passing`, the columns that `*` leaves out stay for the query around this one."""
    context, failures, grouping = site.context, site.context.problems.failures, aggregation(query)
    stream, holding = rows_from(site, query, sources)
    names = group_names(context, query, stream.columns) if grouping else Names(context, stream.columns)
    overs = OverCalls()
    having, (exprs, columns), qualify = all_or_none(
        context.problems,
        [
            partial(_condition, names, query.having),
            partial(_items, names, query, holding, overs),
            partial(_qualifying, names, query, overs),
        ],
    )
    if context.problems.failures > failures:
        raise AlreadyReported
    if passing and not grouping and not query.distinct:
        for at in _left_out(query, stream.columns, columns):
            exprs.append(read(at, stream.columns[at].type, stream.columns[at].name))
            columns.append(replace(stream.columns[at], table="", merged=False, passed=True))
    for expr, column in zip(exprs, columns, strict=True):
        if (limit := limits.get(column.name.casefold())) is not None:
            overs.limit(expr, limit)
    shift = 1 if grouping else 0  # a group's row has its time before what its names read

    def placed(expr: Expr) -> Expr:
        return overs.resolved(moved(expr, lambda at: at + shift))

    if grouping and isinstance(names, GroupNames):
        stream = grouped(site, stream, names, grouping, slices)
    stream = stream.where(site.code, [placed(having)] if having else [])
    stream = overs.add_to(site, stream, shift).where(site.code, [placed(qualify)] if qualify else [])
    stream = _selected(site, stream, list(map(placed, exprs)), columns)
    if not query.distinct:
        return stream
    everything = GroupNames(context, stream.columns, reads(stream.columns)[1:], {})
    distinct = grouped(site, stream, everything, query.distinct)
    return _selected(site, distinct, reads(distinct.columns)[1:], columns)


def _condition(names: Names, syntax: Syntax | None) -> Expr | None:
    return names.whole(names.condition(syntax)) if syntax else None


def _items(names: Names, query: sql.Query, holding: list[Expr], overs: OverCalls) -> tuple[list[Expr], list[Column]]:
    names.over = overs.check
    return select_items(names, query, equated(holding))


def _qualifying(names: Names, query: sql.Query, overs: OverCalls) -> Expr | None:
    names.aliases = aliases_of(query)
    if condition := _condition(names, query.qualify):
        overs.limit_by(condition)
    return condition


def _left_out(query: sql.Query, columns: Sequence[Column], chosen: Sequence[Column]) -> Iterator[int]:
    taken = {ROWTIME.name.casefold(), "", *(column.name.casefold() for column in chosen)}
    stars = [item.expression.value for item in query.items if item.expression.kind == "star"]
    for at, column in enumerate(columns):
        if not column.starred and column.name.casefold() not in taken and any(map(column.is_of, stars)):
            yield at


def _selected(site: Site, stream: Stream, exprs: list[Expr], columns: list[Column]) -> Stream:
    """A column that is copied still follows the time as it did."""
    copied = (Column("", expr.type) if (at := position_of(expr)) is None else stream.columns[at] for expr in exprs)
    columns = [replace(c, timing=own.timing, attribute=own.attribute) for c, own in zip(columns, copied, strict=True)]
    time, *columns = with_rowtime(columns)
    time = replace(time, timing=stream.columns[0].timing)
    return stream.select(site.code, [read(0, ROWTIME.type, ROWTIME.name), *exprs], [time, *columns])
