"""Checks one query, with the views and subqueries that it reads.

A view or subquery that is a relation, or that goes row by row, becomes part of the query that reads it. So a step
reaches the result whole. Any other is a stream with an operator of its own.
"""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from rejoinder.expressions.operations import binary
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, conjuncts
from rejoinder.kernel.state import table_name
from rejoinder.model.problems import AlreadyReported, Mistake, Place, counted
from rejoinder.model.times import format_duration
from rejoinder.notations.sql.lowering.joins import join_all
from rejoinder.notations.sql.lowering.names import Names
from rejoinder.notations.sql.lowering.parts import Key, Leaf, RelationPlan, Stream, all_or_none
from rejoinder.notations.sql.lowering.recognize import recognize
from rejoinder.notations.sql.lowering.rows import Code, Column, is_exact, position_of, read, stored_key
from rejoinder.notations.sql.lowering.selection import aggregation, select, select_rows
from rejoinder.notations.sql.operators.windows import WindowPlan
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.sections.context import Context

MOST_ENTRIES = 64  # of FROM in one query, with those of its views
_A_WINDOW = "write one such as [RANGE 1 MINUTE] or [ROWS 10] after the stream's name"
Source = TypeVar("Source", bound=Stream | RelationPlan)


class Catalog(Protocol):
    context: Context

    def find(self, name: sql.Name) -> Stream | sql.Definition:
        """An event type, or a view."""

    def stream_of(self, name: str, query: sql.Query) -> Stream:
        """The events of a view or subquery that needs an operator of its own."""


class Lowering:
    """Compiles what one operator does. `name` is that of the operator."""

    def __init__(self, catalog: Catalog, name: str, query: sql.Query, most_open: int) -> None:
        self._catalog, self._context, self._name, self._most_open = catalog, catalog.context, name, most_open
        self._query, self._entries = query, 0
        self.operator = query.operator.text if query.operator else "ISTREAM"
        self._windows = Counter[str]()  # by path
        self.code = Code(query.place)

    def result(self, as_stream: bool) -> Stream | RelationPlan:
        query = self._query
        result = self._select(query, self._name, only_arrivals=as_stream and self.operator == "ISTREAM")
        if isinstance(result, Stream) and query.operator and self.operator == "DSTREAM":
            raise Mistake("DSTREAM needs a window, or no row would ever leave", query.operator.place, _A_WINDOW)
        return result

    def _select(self, query: sql.Query, path: str, only_arrivals: bool = False) -> Stream | RelationPlan:
        context, alone = self._context, len(query.tables) == 1
        gathers = aggregation(query) or query.distinct
        row_by_row = alone and only_arrivals and not gathers
        sources = all_or_none(context.problems, [partial(self._table, t, path, row_by_row) for t in query.tables])
        for index, (table, source) in enumerate(zip(query.tables, sources, strict=True)):
            if isinstance(source, Stream) and not alone:
                raise Mistake("a stream in a join needs a window", table.place, _A_WINDOW)
            if _label(table) and _label(table).casefold() in (_label(t).casefold() for t in query.tables[:index]):
                raise Mistake(f"`{_label(table)}` is in FROM twice", table.place, "give each a name with AS")
        if isinstance(sources[0], RelationPlan):
            return self._of_relations(query, sources)
        if gathers:
            raise Mistake("this needs a window, since a query without one goes row by row", gathers, _A_WINDOW)
        return self._row_by_row(query, sources[0])

    def _row_by_row(self, query: sql.Query, stream: Stream) -> Stream:
        failures, problems = self._context.problems.failures, self._context.problems
        if query.where:
            with problems.part():
                keep = self.code.keep(Names(self._context, stream.columns).condition(query.where))
                stream = replace(stream, steps=(*stream.steps, keep))
        selected = select_rows(self._context, self.code, query, stream)
        if problems.failures > failures:
            raise AlreadyReported
        return selected

    def _of_relations(self, query: sql.Query, relations: list[RelationPlan]) -> RelationPlan:
        problems = self._context.problems
        columns: list[Column] = []
        conditions: list[Expr] = []
        failures = problems.failures
        for table, relation in zip(query.tables, relations, strict=True):
            before = len(columns)
            columns += relation.columns
            for name in table.using:
                conditions.append(self._using(name, columns, before))
            if table.on:
                with problems.part():
                    conditions += conjuncts(Names(self._context, columns).condition(table.on))
        if query.where:
            with problems.part():
                conditions += conjuncts(Names(self._context, columns).condition(query.where))
        equal = [{*map(position_of, c.args)} for c in conditions if c.op == "=="]
        joined = replace(join_all(self.code, relations, conditions), columns=tuple(columns))
        result = select(self._context, self.code, query, joined, equal)
        if problems.failures > failures:
            raise AlreadyReported
        return result

    def _using(self, name: sql.Name, columns: list[Column], before: int) -> Expr:
        syntax = Syntax("name", name.place, name.text)
        left = Names(self._context, columns[:before]).column(syntax, None)
        right = Names(self._context, columns[before:]).column(syntax, None)
        position = before + (position_of(right) or 0)
        columns[position] = replace(columns[position], merged=True)
        return binary("==", left, read(position, right.type, name.text), name.place)

    def _table(self, table: sql.FromEntry, path: str, only_arrivals: bool) -> Stream | RelationPlan:
        self._entries += 1
        if self._entries > MOST_ENTRIES:
            message = f"with its views, this query reads more than {MOST_ENTRIES} streams and relations"
            raise Mistake(message, self._query.place, "make one of the views a stream")
        path, label = f"{path}/{_label(table) or f'subquery {self._entries}'}", _label(table)
        source: Stream | RelationPlan
        if table.recognize and (table.window or table is not self._query.tables[0]):
            # This operator has other work, so another finds the matches.
            everything = sql.SelectItem(Syntax("star", table.place), None)
            inner = (replace(table, window=None, on=None, using=()),)
            source = self._catalog.stream_of(
                path, sql.Query(table.place, None, None, (everything,), inner, None, (), None)
            )
        else:
            source = self._origin(table, path)
            if table.recognize:
                origin = table.origin.text if isinstance(table.origin, sql.Name) else ""
                stream = _labelled(_need_stream(source, "MATCH_RECOGNIZE", table.recognize.place), origin)
                source = recognize(self._context, self.code, table.recognize, stream, self._most_open)
        source = _labelled(source, label)
        if not table.window:
            return source
        stream = _need_stream(source, "a window", table.window.place)
        relation = self._window(table.window, stream, path)
        plan = relation.leaves[0].plan
        # Rows enter such a window as they come, and their leaving adds nothing to the result.
        return stream if only_arrivals and not plan.rows and not plan.slide else relation

    def _origin(self, table: sql.FromEntry, path: str) -> Stream | RelationPlan:
        found = self._catalog.find(table.origin) if isinstance(table.origin, sql.Name) else table.origin
        if isinstance(found, Stream):
            return found
        query, name = (found, path) if isinstance(found, sql.Query) else (found.query, found.name.text)
        assert query
        return self._catalog.stream_of(name, query) if is_own_stream(query) else self._select(query, path)

    def _table_of(self, path: str) -> str:
        """Names in quotes can spell the path of another window."""
        self._windows[path] += 1
        words = [str(self._windows[path])] * (self._windows[path] > 1)
        return table_name("query", path, *words)

    def _window(self, window: sql.Window, stream: Stream, path: str) -> RelationPlan:
        names = Names(self._context, stream.columns)
        span = names.duration(window.range, "RANGE", positive=bool(window.slide)) if window.range else None
        slide = names.duration(window.slide, "SLIDE", positive=True) if window.slide else None
        by = [names.value(syntax) for syntax in window.partition_by]
        partition = self.code.values([stored_key(expr) for expr in by], "partition") if by and window.rows else None
        plan = WindowPlan(self._table_of(path), stream.reading, stream.layout, partition, window.rows, span, slide)
        keys = tuple(
            Key(frozenset({at}), (column.attribute,))
            for at, column in enumerate(stream.columns)
            if column.attribute and is_exact(column.type) and (not window.rows or at in map(position_of, by))
        )
        shape = f"query {path}", stream.shape(map(position_of, by) if partition else ()), span is None, slide is None
        leaf = Leaf(plan, stream.kind, _bound(plan, window), shape)
        # For RSTREAM even a row that the condition drops makes a step.
        sifts = not window.rows and (bool(slide) or self.operator != "RSTREAM")
        return RelationPlan(stream.columns, (leaf,), keys, lambda windows: windows[plan.name], sifts=sifts)


def is_own_stream(query: sql.Query) -> bool:
    """Whether a view or subquery needs an operator of its own."""
    first = query.tables[0]
    return bool(query.operator or (len(query.tables) == 1 and first.recognize and not first.window))


def _label(table: sql.FromEntry) -> str:
    return table.alias.text if table.alias else table.origin.text if isinstance(table.origin, sql.Name) else ""


def _labelled(source: Source, label: str) -> Source:
    return replace(source, columns=tuple(replace(column, table=label) for column in source.columns))


def _need_stream(source: Stream | RelationPlan, what: str, place: Place) -> Stream:
    if isinstance(source, RelationPlan):
        raise Mistake(f"{what} needs a stream, but this is a relation", place, "put ISTREAM(…) around its query")
    return source


def _bound(plan: WindowPlan, window: sql.Window) -> str:
    limits = [counted(plan.rows, "row")] if plan.rows else []
    if plan.partition:
        limits[0] += f" for each {', '.join(str(syntax.value or 'value') for syntax in window.partition_by)}"
    if plan.range is not None:
        limits.append(f"the rows of {format_duration(plan.range + (plan.slide or 0)) if plan.range else 'one instant'}")
    return ", among ".join(limits)
