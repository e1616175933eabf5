"""Reads a query. What WITH names becomes a subquery, and UNION ALL an entry of FROM."""

from dataclasses import replace

from lark import Token, Tree

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.notations.sql.parser.reading import Node, TreeReader, by_rule
from rejoinder.notations.sql.parser.row_patterns import RecognizeReader
from rejoinder.notations.sql.parser.tokens import Text
from rejoinder.notations.sql.parser.windowing import windowing, with_table_function


class QueryReader(TreeReader):
    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self._named: dict[str, sql.Query] = {}  # by WITH, around the part that is being read

    def query(self, node: Node) -> sql.Query:
        if node.data == "select":
            return with_table_function(self._select(node))
        if node.data == "with_":
            return self._with(node.children[1:-1], node.children[-1])
        if node.data == "union":
            first, *others = (self.query(child) for child in node.children if isinstance(child, Tree))
            branches = first, *(replace(other, by_position=True) for other in others)
            return sql.Query.all_of(sql.FromEntry(first.place, sql.UnionAll(branches)))
        word, query = self._names(node)[0], self.query(node.children[1])
        query = sql.Query.all_of(sql.FromEntry(query.place, query)) if query.operator else query
        return replace(query, operator=sql.Name(word.text.upper(), word.place))

    def _with(self, definitions: list[Node], body: Node) -> sql.Query:
        around = self._named
        for definition in definitions:
            self._named = self._named | {self._names(definition)[0].folded: self.query(definition.children[1])}
        query, self._named = self.query(body), around
        return query

    def _select(self, node: Node) -> sql.Query:
        quantifier, items, tables, where, group_by, having, named_windows, qualify = node.children
        if named_windows:
            self._put_in_windows(named_windows, [items, *filter(None, [qualify])])
        return sql.Query(
            self._text.between(node.meta.start_pos, node.meta.start_pos + len("SELECT")),
            tuple(map(self._item, items.children)),
            self._tables(tables),
            distinct=self._text.place(quantifier) if quantifier and quantifier.type == "DISTINCT" else None,
            where=self._expression(where),
            group_by=self._expressions(group_by),
            having=self._expression(having),
            qualify=self._expression(qualify),
        )

    def _put_in_windows(self, definitions: Node, clauses: list[Node]) -> None:
        specifications = {self._names(one)[0].folded: one.children[1] for one in definitions.children}
        for over in (over for clause in clauses for over in clause.find_data("over")):
            for name in self._names(over):
                over.children[1] = specifications.get(name.folded, over.children[1])

    def _tables(self, node: Node) -> tuple[sql.FromEntry, ...]:
        tables: list[sql.FromEntry] = []
        outer = None
        for child in node.children:
            if child.data == "on":
                tables[-1] = replace(tables[-1], on=self._expression(child))
            elif child.data == "using":
                tables[-1] = replace(tables[-1], using=self._names(child.children[0]))
            elif child.data == "outer":
                outer = sql.Name(child.children[0].upper(), self._text.place(child.children[0]))
            else:
                tables.append(replace(self._table(child), outer=outer))
                outer = None
        return tuple(tables)

    def _table(self, node: Node) -> sql.FromEntry:
        parts = by_rule(node)
        if "unnest" in parts:
            columns = self._names(parts["names"]) if "names" in parts else ()
            origin = sql.Unnest(self._expressions(parts["unnest"])[0], columns)
            return sql.FromEntry(self._place(parts["unnest"]), origin, alias=self._names(node)[0])
        entry = self._origin(node.children[0])
        return replace(
            entry,
            recognize=RecognizeReader(self._text).recognize(parts["recognize"]) if "recognize" in parts else None,
            window=self._window(parts["window"]) if "window" in parts else None,
            alias=next(iter(self._names(node)), entry.alias),
            as_of=self._expression(parts.get("as_of")),
        )

    def _origin(self, node: Node) -> sql.FromEntry:
        place = self._place(node)
        if node.data == "subquery":
            return sql.FromEntry(place, self.query(node.children[0]))
        if node.data == "windowing":
            return self._windowing(node)
        name = self.path(node)
        if name.folded in self._named:
            return sql.FromEntry(place, self._named[name.folded], alias=name)
        return sql.FromEntry(place, name)

    def path(self, node: Node) -> sql.Name:
        return sql.Name(".".join(name.text for name in self._names(node)), self._place(node))

    def columns(self, node: Node | None) -> tuple[sql.Name, ...]:
        return self._names(node) if node else ()

    def _windowing(self, node: Node) -> sql.FromEntry:
        data, *arguments = (child for child in node.children if isinstance(child, Tree))
        rows = self._origin(data.children[0])
        last = data.children[-1]
        keys = self._names(data) if isinstance(last, Token) else self._names(last) if data.children[1:] else ()
        partition_by = [Syntax("name", key.place, key.text) for key in keys]
        given = [(next(iter(self._names(one)), None), self._expressions(one)[0]) for one in arguments]
        while partition_by and given and given[0][1].kind in ("name", "quoted"):  # a list without brackets
            partition_by.append(given.pop(0)[1])
        origin = windowing(self._names(node)[0], rows, tuple(partition_by), given)
        return sql.FromEntry(origin.function.place, origin, alias=sql.Name(rows.label, rows.place))

    def _window(self, node: Node) -> sql.Window:
        parts, place = by_rule(node), self._place(node)
        spans = (Syntax("duration", place, 0),) if "now" in parts else self._expressions(parts.get("range"))
        rows = self._count(parts["rows"].children[0], 1) if "rows" in parts else None
        if rows and spans[1:]:
            raise Mistake("SLIDE together with ROWS is not supported", place)
        span, slide, *_ = *spans, None, None
        return sql.Window(place, self._expressions(parts.get("partition_by")), rows, span, slide)
