"""Checks one query, with the views and subqueries that it reads.

A view or subquery becomes part of the query that reads it, so a step reaches the result whole. The exceptions are
those with ISTREAM and its kin, and row patterns: each is a stream of events with an operator of its own.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from rejoinder.expressions.tree import Expr, conjuncts
from rejoinder.kernel.state import table_name
from rejoinder.model.problems import AlreadyReported, Mistake, Place, counted
from rejoinder.model.times import format_duration
from rejoinder.notations.sql.lowering.joins import conditions_of, equated, join_all
from rejoinder.notations.sql.lowering.names import Names
from rejoinder.notations.sql.lowering.parts import Key, Leaf, RelationPlan, Stream, all_or_none
from rejoinder.notations.sql.lowering.recognize import recognize
from rejoinder.notations.sql.lowering.rows import Code, Column, is_exact, position_of, stored_key
from rejoinder.notations.sql.lowering.selection import aggregation, select
from rejoinder.notations.sql.lowering.standard.over import Limits, limits_on
from rejoinder.notations.sql.lowering.standard.selection import select_rows
from rejoinder.notations.sql.lowering.standard.sites import Site, need_lasting_rows
from rejoinder.notations.sql.lowering.standard.unions import union_all
from rejoinder.notations.sql.lowering.standard.windows import can_count_in_slices, in_slices, in_windows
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

    def stream_of(self, name: str, query: sql.Query, settings: sql.QuerySettings) -> Stream:
        """The events of a view or subquery that needs an operator of its own."""

    def events_of(self, name: str, stream: Stream, code: Code) -> Stream:
        """The same rows, as the events of an internal type."""


class Lowering:
    """Compiles one query. `name` is that of its operator, or the beginning of those of its operators."""

    def __init__(self, catalog: Catalog, name: str, query: sql.Query, settings: sql.QuerySettings) -> None:
        self._catalog, self._context, self._query, self._entries = catalog, catalog.context, query, 0
        self.operator = query.operator.text if query.operator else "ISTREAM"
        self._windows = Counter[str]()  # by path
        self.code = Code(query.place)
        self._site = Site(self._context, self.code, name, settings, catalog.events_of)

    def result(self, as_stream: bool, passing: bool = False) -> Stream | RelationPlan:
        """With `passing`, a stream also has the columns that `*` leaves out."""
        query = self._query
        result = self._select(query, self._site, {}, passing, only_arrivals=as_stream and self.operator == "ISTREAM")
        if isinstance(result, Stream) and query.operator:
            if self.operator == "DSTREAM" and not result.updating:
                raise Mistake("DSTREAM needs a window, or no row would ever leave", query.operator.place, _A_WINDOW)
            if self.operator == "RSTREAM" and result.updating:
                raise Mistake("RSTREAM needs a window in brackets", query.operator.place, _A_WINDOW)
        return result

    def _select(
        self, query: sql.Query, site: Site, limits: Limits, passing: bool = True, only_arrivals: bool = False
    ) -> Stream | RelationPlan:
        """`limits` are the ranks beyond which the query around wants no row."""
        _check_labels(query.tables)
        first = query.tables[0]
        if isinstance(first.origin, sql.Windowing) and can_count_in_slices(query, first.origin):
            rows, windows = in_slices(site, first.origin, self._rows_of(first.origin, site))
            return select_rows(site, query, [_labelled(rows, first.label)], limits, passing, windows)
        row_by_row = only_arrivals and not (query.tables[1:] or aggregation(query) or query.distinct)
        entries = [partial(self._entry, query, table, site, row_by_row) for table in query.tables]
        sources = all_or_none(self._context.problems, entries)
        if not any(isinstance(source, RelationPlan) for source in sources):
            return select_rows(site, query, sources, limits, passing)
        for table, source in zip(query.tables, sources, strict=True):
            if not isinstance(source, RelationPlan):
                raise Mistake("beside a window in brackets, a stream in a join needs a window too", table.place)
            if table.outer:
                hint = "leave them out, and say in ON how far apart the times may be"
                raise Mistake("an outer join of windows in brackets is not supported", table.outer.place, hint)
        if query.qualify:
            raise Mistake("QUALIFY cannot be used over a window in brackets", query.qualify.place)
        return self._of_relations(query, sources)

    def _of_relations(self, query: sql.Query, relations: list[RelationPlan]) -> RelationPlan:
        problems = self._context.problems
        columns: list[Column] = []
        conditions: list[Expr] = []
        failures = problems.failures
        for table, relation in zip(query.tables, relations, strict=True):
            before = len(columns)
            columns += relation.columns
            with problems.part():
                conditions += conditions_of(self._context, table, columns, before)
        if query.where:
            with problems.part():
                conditions += conjuncts(Names(self._context, columns).condition(query.where))
        joined = replace(join_all(self.code, relations, conditions), columns=tuple(columns))
        result = select(self._context, self.code, query, joined, equated(conditions))
        if problems.failures > failures:
            raise AlreadyReported
        return result

    def _entry(
        self, query: sql.Query, table: sql.FromEntry, site: Site, only_arrivals: bool
    ) -> Stream | RelationPlan | None:
        """None for one that has rows only beside those of the entries before it."""
        if not (table.as_of or isinstance(table.origin, sql.Unnest)):
            return self._table(table, site, limits_on(self._context, query.where, table.label), only_arrivals)
        if table is query.tables[0] or table.window:
            raise Mistake("this can only be joined to a stream before it", table.place)
        return None

    def _table(self, table: sql.FromEntry, site: Site, limits: Limits, only_arrivals: bool) -> Stream | RelationPlan:
        self._entries += 1
        if self._entries > MOST_ENTRIES:
            message = f"with its views, this query reads more than {MOST_ENTRIES} streams and relations"
            raise Mistake(message, self._query.place, "make one of the views a stream")
        site = site.inside(table.label or f"subquery {self._entries}")
        source: Stream | RelationPlan
        if table.recognize and (table.window or table is not self._query.tables[0]):
            # This operator has other work, so another finds the matches.
            inner = replace(table, window=None, on=None, using=(), outer=None)
            source = self._catalog.stream_of(site.path, sql.Query.all_of(inner), site.settings)
        elif table.recognize:
            origin = table.origin.text if isinstance(table.origin, sql.Name) else ""
            stream = site.plain(_need_stream(self._origin(table, site, {}), "MATCH_RECOGNIZE", table.recognize.place))
            most_open = site.settings.most_open_matches
            source = recognize(self._context, self.code, table.recognize, _labelled(stream, origin), most_open)
        else:
            source = self._origin(table, site, {} if table.window else limits)
        source = _labelled(source, table.label)
        if not table.window:
            return source
        stream = site.plain(_need_stream(source, "a window", table.window.place))
        relation = self._window(table.window, stream, site.path)
        plan = relation.leaves[0].plan
        # Rows enter such a window as they come, and their leaving adds nothing to the result.
        return stream if only_arrivals and not plan.rows and not plan.slide else relation

    def _origin(self, table: sql.FromEntry, site: Site, limits: Limits) -> Stream | RelationPlan:
        origin, name = table.origin, site.path
        assert not isinstance(origin, sql.Unnest)
        if isinstance(origin, sql.Windowing):
            return in_windows(site, origin, self._rows_of(origin, site))
        if isinstance(origin, sql.UnionAll):
            branches = [partial(self._branch, site.inside(str(n)), one) for n, one in enumerate(origin.branches, 1)]
            return union_all(site, origin.branches, all_or_none(self._context.problems, branches))
        if isinstance(origin, sql.Name):
            view = self._catalog.find(origin)
            if isinstance(view, Stream):
                return view
            assert view.query
            origin, name, site = view.query, view.name.text, replace(site, settings=view.settings)
        if is_own_stream(origin):
            return self._catalog.stream_of(name, origin, site.settings)
        return self._select(origin, site, limits)

    def _rows_of(self, windowing: sql.Windowing, site: Site) -> Stream:
        rows = self._table(windowing.rows, site, {}, only_arrivals=False)
        return _need_stream(rows, windowing.function.text, windowing.function.place)

    def _branch(self, site: Site, query: sql.Query) -> Stream:
        found = None if is_own_stream(query) else self._select(query, site, {})
        return found if isinstance(found, Stream) else self._catalog.stream_of(site.path, query, site.settings)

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
        table, attributes = self._table_of(path), tuple(column.attribute for column in stream.columns)
        parts = tuple(None if at is None else attributes[at] for at in map(position_of, by))
        plan = WindowPlan(table, stream.reading, stream.layout, partition, window.rows, span, slide, attributes, parts)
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


def _check_labels(tables: Sequence[sql.FromEntry]) -> None:
    seen = set()
    for table in tables:
        if table.label.casefold() in seen:
            raise Mistake(f"`{table.label}` is in FROM twice", table.place, "give each a name with AS")
        if table.label:
            seen.add(table.label.casefold())


def _labelled(source: Source, label: str) -> Source:
    return replace(source, columns=tuple(replace(column, table=label) for column in source.columns))


def _need_stream(source: Stream | RelationPlan, what: str, place: Place) -> Stream:
    if isinstance(source, RelationPlan):
        raise Mistake(f"{what} needs a stream, but this is a relation", place, "put ISTREAM(…) around its query")
    need_lasting_rows(source, what, place)
    return source


def _bound(plan: WindowPlan, window: sql.Window) -> str:
    limits = [counted(plan.rows, "row")] if plan.rows else []
    if plan.partition:
        limits[0] += f" for each {', '.join(str(syntax.value or 'value') for syntax in window.partition_by)}"
    if plan.range is not None:
        limits.append(f"the rows of {format_duration(plan.range + (plan.slide or 0)) if plan.range else 'one instant'}")
    return ", among ".join(limits)
