"""Joins the entries of FROM from left to right, and tests each condition of WHERE as early as it can be.

A joined row is the step's ROWTIME, and then the whole row of each entry.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rejoinder.expressions.tree import Expr, conjuncts
from rejoinder.model.problems import Mistake
from rejoinder.notations.sql.lowering.joins import conditions_of
from rejoinder.notations.sql.lowering.names import Names
from rejoinder.notations.sql.lowering.parts import Stream
from rejoinder.notations.sql.lowering.rows import ROWTIME, Column, positions_in, reads
from rejoinder.notations.sql.lowering.standard import lookups
from rejoinder.notations.sql.lowering.standard.joins import join_streams, preserved_by
from rejoinder.notations.sql.lowering.standard.sites import Site
from rejoinder.notations.sql.parser import tree as sql


class _Joining(NamedTuple):
    table: sql.FromEntry
    conditions: list[Expr]
    columns: list[Column]  # of all entries so far


def rows_from(site: Site, query: sql.Query, sources: Sequence[Stream | None]) -> tuple[Stream, list[Expr]]:
    """Also gives the conditions that hold for all its rows. A source is None where its entry is no stream."""
    stream = sources[0]
    assert stream
    if sources[1:]:
        exprs = reads(stream.columns)
        time = replace(stream.columns[0], table="")
        stream = stream.select(site.code, [exprs[0], *exprs], [time, *_as_entry(stream.columns)])
    joinings = _joinings(site, query.tables[1:], sources[1:], list(stream.columns))
    columns = joinings[-1].columns if joinings else stream.columns
    waiting: list[Expr] = []
    if query.where:
        with site.context.problems.part():
            waiting = conjuncts(Names(site.context, columns).condition(query.where))
    holding = [*waiting, *(test for joining in joinings if not joining.table.outer for test in joining.conditions)]
    goes_ahead = not any(preserved_by(table)[1] for table in query.tables)

    def ready(width: int) -> list[Expr]:
        found = [test for test in waiting if goes_ahead and positions_in(test) <= set(range(1, width))]
        waiting[:] = [test for test in waiting if all(test is not taken for taken in found)]
        return found

    for (table, conditions, joined), source in zip(joinings, sources[1:], strict=True):
        stream = stream.where(site.code, ready(len(stream.columns)))
        conditions = conditions if table.outer else [*conditions, *ready(len(joined))]
        if source:
            stream = join_streams(site, table, stream, source, conditions, joined)
        elif table.as_of:
            stream = lookups.join_object(site, table, stream, conditions, joined)
        else:
            stream = lookups.join_items(site, table, stream, joined).where(site.code, conditions)
    return stream.where(site.code, waiting), holding


def _as_entry(columns: Sequence[Column]) -> list[Column]:
    """Its own ROWTIME needs the entry's name before it."""
    return [replace(columns[0], merged=True), *columns[1:]]


def _joinings(
    site: Site, tables: Sequence[sql.FromEntry], sources: Sequence[Stream | None], columns: list[Column]
) -> list[_Joining]:
    joinings = []
    for table, source in zip(tables, sources, strict=True):
        before, (keeps_left, keeps_right) = len(columns), preserved_by(table)
        if keeps_right and table.outer and (table.using or not source):
            hint = "write ON" if source else "write JOIN or LEFT JOIN"
            raise Mistake(f"{table.outer.text} JOIN cannot be used here", table.outer.place, hint)
        columns = [*columns, *(_as_entry(source.columns) if source else lookups.columns_of(site, table, columns))]
        conditions = conditions_of(site.context, table, columns, before)
        optional = [*range(1, before if keeps_right else 0), *range(before, len(columns) if keeps_left else 0)]
        for at in optional:
            columns[at] = replace(columns[at], type=columns[at].type.or_null())
        if any(column.starred and column.name.upper() == ROWTIME.name for column in columns):
            columns[0] = replace(columns[0], name="")
        joinings.append(_Joining(table, conditions, columns))
    return joinings
