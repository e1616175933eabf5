"""SELECT, with GROUP BY, HAVING and DISTINCT."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from rejoinder.expressions.aggregates.table import find_aggregate
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, const, operation
from rejoinder.model.problems import Mistake, Place, nearest
from rejoinder.model.types import LONG, STRING
from rejoinder.notations.sql.lowering.names import NAMES, Names
from rejoinder.notations.sql.lowering.parts import RelationPlan, all_or_none
from rejoinder.notations.sql.lowering.rows import ROWTIME, Code, Column, moved, position_of, read
from rejoinder.notations.sql.operators.groups import AggregateCall, GroupBy
from rejoinder.notations.sql.operators.relations import Distinct
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.sections.context import Context

Equal = list[set[int | None]]


def aggregation(query: sql.Query) -> Place | None:
    """Where the query first shows that it works on groups of rows."""
    parts = (part for item in query.items for part in item.expression.walk())
    calls = (part for part in parts if sql.is_aggregate(part))
    return next((part.place for part in (*calls, *query.group_by, query.having) if part), None)


def select(context: Context, code: Code, query: sql.Query, relation: RelationPlan, equal: Equal) -> RelationPlan:
    """`equal` are the pairs of columns that the query's conditions equate."""
    if aggregation(query):
        relation = _grouped(context, code, query, relation, equal)
    else:
        relation = relation.select(code, *select_items(Names(context, relation.columns), query, equal))
    if not query.distinct:
        return relation
    identity, build = code.identity([column.type for column in relation.columns]), relation.build
    keys = relation.keys_within(len(relation.columns))
    return replace(relation, build=lambda windows: Distinct(build(windows), identity), keys=keys, remembers=True)


def select_items(names: Names, query: sql.Query, equal: Equal) -> tuple[list[Expr], list[Column]]:
    exprs: list[Expr] = []
    columns: list[Column] = []

    def add(item: sql.SelectItem) -> None:
        place = item.alias.place if item.alias else item.expression.place
        for name, expr, position in _expanded(names, item, query.by_position):
            same = next((at for at, column in enumerate(columns) if column.name.casefold() == name.casefold()), None)
            if same is not None and item.expression.kind == "star":
                if {position, position_of(exprs[same])} in equal:
                    continue
                same = same if columns[same].name == name else None  # an event type may have both `a` and `A`
            if same is not None and not query.by_position:
                raise Mistake(f"the result has two columns named `{name}`", place, "list them, and rename one with AS")
            copied = names.columns[position] if position is not None else Column("", expr.type)
            exprs.append(expr)
            columns.append(Column(name, expr.type, attribute=copied.attribute, timing=copied.timing))

    all_or_none(names.context.problems, [partial(add, item) for item in query.items])
    return exprs, columns


def _expanded(names: Names, item: sql.SelectItem, by_position: bool) -> Iterator[tuple[str, Expr, int | None]]:
    """Each column's name, its value, and the position of the column that it copies."""
    syntax = item.expression
    if syntax.kind != "star":
        expr = names.whole(names.value(syntax))
        name = item.alias.text if item.alias else syntax.value if syntax.kind in (*NAMES, "member") else ""
        if not name and not by_position:
            raise Mistake("this column needs a name", syntax.place, "add AS and a name")
        position = None if isinstance(names, GroupNames) else position_of(expr)
        yield name, expr, position
        return
    if syntax.value and not names.qualifies(syntax.value):
        raise Mistake(f"there is no `{syntax.value}` in FROM", syntax.place, nearest(syntax.value, names.qualifiers()))
    for at, column in enumerate(names.columns):
        if column.starred and (column.is_of(syntax.value) if syntax.value else not column.merged):
            names.places[at] = replace(syntax, value=column.name)
            yield column.name, names.whole(read(at, column.type, column.name)), at


class GroupNames(Names):
    """Expressions over a group's row: its key, then its aggregates."""

    def __init__(self, context: Context, columns: Sequence[Column], keys: list[Expr], aliases: Mapping[str, Syntax]):
        super().__init__(context, columns, aliases)
        self.keys = keys
        self.aggregates: list[tuple[AggregateCall, Expr]] = []
        self.results: list[Column] = []  # of the aggregates
        self.result_aliases: dict[int, str] = {}  # by their places, for those that are items of SELECT

    def leaving_arguments(self, place: Place, time: Expr | None) -> list[Expr]:
        """The aggregates' arguments, for rows that can leave. `time` puts the rows in order, if they have one."""
        arguments = []
        for call, argument in self.aggregates:
            if call.function in ("first", "last") and not time:
                hint = "MIN_BY and MAX_BY take what to order them by"
                raise Mistake(
                    f"{call.function.upper()} needs rows in the order of time, but these have none", place, hint
                )
            if find_aggregate(call.function).needs_order:
                argument = operation("key", STRING, time if time and not call.distinct else const(0, LONG), argument)
            arguments.append(argument)
        return arguments

    def call(self, syntax: Syntax) -> Expr:
        if not sql.is_aggregate(syntax):
            return super().call(syntax)
        aggregate, argument, result = Names(self.context, self.columns).aggregate(syntax)
        if (aggregate, argument) not in self.aggregates:
            self.aggregates.append((aggregate, argument))
            self.results.append(Column(aggregate.function, result))
        at = self.aggregates.index((aggregate, argument))
        if alias := next((alias for alias, item in self.aliases.items() if item is syntax), None):
            self.result_aliases[at] = alias
        return read(len(self.columns) + at, result)

    def whole(self, expr: Expr) -> Expr:
        position = position_of(expr)
        for index, key in enumerate(self.keys):
            if key == expr or (position is not None and position == position_of(key)):
                return read(index, expr.type, expr.text)
        if position is None:
            return replace(expr, args=tuple(map(self.whole, expr.args)))
        if position >= len(self.columns):
            return moved(expr, lambda at: at - len(self.columns) + len(self.keys))
        syntax = self.places[position]
        hint = "each result is an event with a time of its own" if self.columns[position].is_time else ""
        raise Mistake(f"`{syntax.value}` must be in GROUP BY or inside an aggregate", syntax.place, hint)


def aliases_of(query: sql.Query) -> dict[str, Syntax]:
    return {item.alias.folded: item.expression for item in query.items if item.alias}


def group_names(context: Context, query: sql.Query, columns: Sequence[Column]) -> GroupNames:
    plain = Names(context, columns, aliases_of(query))
    keys = all_or_none(context.problems, [partial(plain.value, _by_number(key, query)) for key in query.group_by])
    return GroupNames(context, columns, keys, aliases_of(query))


def _grouped(context: Context, code: Code, query: sql.Query, relation: RelationPlan, equal: Equal) -> RelationPlan:
    names = group_names(context, query, relation.columns)
    keys = names.keys
    (exprs, columns), having = all_or_none(
        context.problems,
        [
            partial(select_items, names, query, equal),
            lambda: query.having and names.whole(names.condition(query.having)),
        ],
    )
    times = [read(at, column.type) for at, column in enumerate(relation.columns) if column.name == ROWTIME.name]
    arguments = names.leaving_arguments(query.place, times[0] if len(times) == 1 else None)
    inputs = relation.select(code, [*keys, *arguments], ())
    identity, aggregates = code.identity([key.type for key in keys]), [pair[0] for pair in names.aggregates]
    groups = replace(
        inputs,
        build=lambda windows: GroupBy(inputs.build(windows), len(keys), identity, aggregates),
        keys=inputs.keys_within(len(keys)),
        remembers=True,
    )
    return (groups.where(code, having) if having else groups).select(code, exprs, columns)


def _by_number(key: Syntax, query: sql.Query) -> Syntax:
    """`GROUP BY 1` means the first column of SELECT."""
    if key.kind != "literal" or type(key.value) is not int:
        return key
    if not 1 <= key.value <= len(query.items):
        raise Mistake(f"SELECT has no column {key.value}", key.place)
    return query.items[key.value - 1].expression
