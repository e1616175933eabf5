"""Joins the entries of FROM, and tests each condition as early as it can be."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from rejoinder.expressions.operations import binary, logical
from rejoinder.expressions.searches import Sides, search_if_useful
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, Path, conjuncts
from rejoinder.kernel.indexes import Search
from rejoinder.notations.sql.lowering.names import Names
from rejoinder.notations.sql.lowering.parts import Key, RelationPlan
from rejoinder.notations.sql.lowering.rows import ROW, Code, Column, hashable, moved, position_of, positions_in, read
from rejoinder.notations.sql.operators.relations import Join, JoinSide
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.sections.context import Context


def conditions_of(context: Context, table: sql.FromEntry, columns: list[Column], before: int) -> list[Expr]:
    """Those of ON or USING, for the entry whose columns begin at `before`. USING marks them as merged."""
    conditions = conjuncts(Names(context, columns).condition(table.on)) if table.on else []
    for name in table.using:
        syntax = Syntax("name", name.place, name.text)
        left = Names(context, columns[:before]).column(syntax, None)
        right = Names(context, columns[before:]).column(syntax, None)
        position = before + (position_of(right) or 0)
        columns[position] = replace(columns[position], merged=True)
        conditions.append(binary("==", left, read(position, right.type, name.text), name.place))
    return conditions


def equated(conditions: Iterable[Expr]) -> list[set[int | None]]:
    return [{*map(position_of, condition.args)} for condition in conditions if condition.op == "=="]


def join_all(code: Code, relations: Sequence[RelationPlan], conditions: Sequence[Expr]) -> RelationPlan:
    """The conditions read, and the result has, the columns of all the relations one after another."""
    starts = [0, *accumulate(len(relation.columns) for relation in relations)]
    waiting, sides = list(conditions), []
    for start, relation in zip(starts, relations, strict=False):
        positions = list(range(start, start + len(relation.columns)))
        sides.append((_filtered(code, relation, positions, waiting), positions))
    joined, held = sides.pop(0)
    while sides:
        # One that an equality links comes first, which avoids a product.
        index = next((at for at, (_, positions) in enumerate(sides) if links_between(waiting, held, positions)), 0)
        right, positions = sides.pop(index)
        links = links_between(waiting, held, positions)
        waiting[:] = [condition for condition in waiting if not any(condition is link[0] for link in links)]
        pairs = [(moved(a, held.index), moved(b, positions.index)) for _, a, b in links]
        held = held + positions
        others = [moved(condition, held.index) for condition in waiting if positions_in(condition) <= {*held}]
        joined = _join(code, joined, right, pairs, others)
        joined = _filtered(code, joined, held, waiting)
    if held == sorted(held):
        return joined
    columns = [column for relation in relations for column in relation.columns]
    in_order = [read(held.index(at), column.type, column.name) for at, column in enumerate(columns)]
    return joined.select(code, in_order, columns)


def _filtered(code: Code, relation: RelationPlan, positions: list[int], waiting: list[Expr]) -> RelationPlan:
    """Takes from `waiting` the conditions that read only these positions."""
    ready = [condition for condition in waiting if positions_in(condition) <= {*positions}]
    waiting[:] = [condition for condition in waiting if not positions_in(condition) <= {*positions}]
    return relation.where(code, moved(logical("and", ready), positions.index)) if ready else relation


def links_between(conditions: list[Expr], left: list[int], right: list[int]) -> list[tuple[Expr, Expr, Expr]]:
    """The equalities between two sides, each with its left and its right operand."""
    return [
        (condition, a, b)
        for condition in conditions
        if condition.op == "=="
        for a, b in (condition.args, condition.args[::-1])
        if set() < positions_in(a) <= {*left} and set() < positions_in(b) <= {*right}
    ]


def search_between(
    conditions: Sequence[Expr], columns: Sequence[Column], item: Mapping[int, int], probe: Mapping[int, int]
) -> Search | None:
    """Finds one side's rows for a row of the other. Each mapping says where a side has the joined row's columns."""

    def source(path: Path) -> str:
        position = int(path[0])
        return f"item[{item[position]}]" if position in item else f"probe[{probe[position]}]"

    sides = Sides(ROW, lambda path: path[0] in item, lambda path: path[0] in probe, lambda _: source)
    return search_if_useful(conditions, sides, lambda path: columns[int(path[0])].timing is not None)


def _join(
    code: Code, left: RelationPlan, right: RelationPlan, pairs: list[tuple[Expr, Expr]], others: list[Expr]
) -> RelationPlan:
    """The `others` of the conditions only narrow the pairs, and must still be tested."""
    width, columns = len(left.columns), left.columns + right.columns
    places = {at: at for at in range(width)}, {width + at: at for at in range(len(right.columns))}
    keys = dict.fromkeys(
        Key(ours.columns | {at + width for at in theirs.columns}, ours.attributes + theirs.attributes)
        for a, b in pairs
        for ours in left.keys
        for theirs in right.keys
        if position_of(a) in ours.columns and position_of(b) in theirs.columns and _packed_alike(a, b)
    )
    sides = [
        (
            side.build,
            code.values([hashable(pair[index]) for pair in pairs], "join_key"),
            code.identity([column.type for column in side.columns]),
            search_between(others, columns, places[index], places[1 - index]),
        )
        for index, side in enumerate((left, right))
    ]
    return RelationPlan(
        columns,
        left.leaves + right.leaves,
        tuple(keys),
        lambda windows: Join(code.faults, *(JoinSide(side[0](windows), *side[1:]) for side in sides)),
        remembers=True,
    )


def _packed_alike(a: Expr, b: Expr) -> bool:
    return a.type.kind == b.type.kind or (a.type.is_whole and b.type.is_whole)
