"""UNION ALL. Columns go by their positions, and have the names that the first branch gives them."""

from collections.abc import Sequence
from functools import reduce

from rejoinder.expressions.conversions import common_type, convert, describe
from rejoinder.model.problems import Mistake, Place, counted
from rejoinder.model.types import Type
from rejoinder.notations.sql.lowering.parts import Producer, Stream
from rejoinder.notations.sql.lowering.rows import Column, Timing, reads
from rejoinder.notations.sql.lowering.standard.sites import Site, produced
from rejoinder.notations.sql.operators.standard.row_by_row import passing
from rejoinder.notations.sql.parser import tree as sql


def union_all(site: Site, queries: Sequence[sql.Query], branches: Sequence[Stream]) -> Stream:
    chosen = _positions(queries, branches)
    columns = []
    for across in zip(*chosen, strict=True):
        alike = [branch.columns[at] for branch, at in zip(branches, across, strict=True)]
        kind = alike[0].type
        for query, column in zip(queries, alike, strict=True):
            kind = _common(kind, column.type, alike[0].name, query.place)
        timing = reduce(_either, (column.timing for column in alike))
        columns.append(Column(alike[0].name, kind, alike[0].starred, timing=timing, passed=alike[0].passed))
    feeds = []
    for query, branch, positions in zip(queries, branches, chosen, strict=True):
        exprs = reads(branch.columns)
        values = [convert(exprs[at], column.type, query.place) for at, column in zip(positions, columns, strict=True)]
        feeds.append(site.feed(branch, None, values))
    producer = Producer(site.new_id("union"), tuple(feeds), lambda post: [passing(post)] * len(feeds))
    return produced(producer, columns, any(branch.updating for branch in branches))


def _positions(queries: Sequence[sql.Query], branches: Sequence[Stream]) -> list[list[int]]:
    """Of the columns that each branch gives. One that `*` left out stays only if all have it."""
    shown = [[at for at, column in enumerate(branch.columns) if not column.passed] for branch in branches]
    for query, positions in zip(queries, shown, strict=True):
        if len(positions) != len(shown[0]):
            message = f"this gives {counted(len(positions) - 1, 'column')}, and the first branch {len(shown[0]) - 1}"
            raise Mistake(message, query.place)
    passed = [{column.name: at for at, column in enumerate(branch.columns) if column.passed} for branch in branches]
    shared = [name for name in passed[0] if all(name in own for own in passed)]
    return [[*positions, *(own[name] for name in shared)] for positions, own in zip(shown, passed, strict=True)]


def _common(before: Type, kind: Type, name: str, place: Place) -> Type:
    if common := common_type(before, kind):
        return common
    raise Mistake(f"`{name}` is {describe(kind)} here, but {describe(before)} in an earlier branch", place)


def _either(first: Timing | None, second: Timing | None) -> Timing | None:
    if first is None or second is None or first == second:
        return first and second
    return Timing(max(first.delay, second.delay), in_order=False, edge=first.edge if first.edge == second.edge else "")
