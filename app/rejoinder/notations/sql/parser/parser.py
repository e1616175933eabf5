"""Parses a `.sql` file. A statement with an error is reported and the next one is still read."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from rejoinder.expressions.grammars import parser_of
from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake, Place, Problems, nearest
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.notations.sql.parser.complaints import UNSUPPORTED, complain
from rejoinder.notations.sql.parser.expressions import read_expression
from rejoinder.notations.sql.parser.tokens import Text, terminal

MOST_DEPTH = 50
_SETTING = "MAX_OPEN_MATCHES"
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
Node = Any  # a tree of the grammar, which alone says what its children are


@cache
def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and its terminals by their spelling."""
    parser = parser_of(Path(__file__).with_name("sql.lark"), lexer="basic")
    return parser, {definition.pattern.value: definition.name for definition in parser.terminals}


def parse_sql(file: str, source: str, problems: Problems) -> list[sql.Definition]:
    text, definitions, most_open = Text(file, source), [], sql.MOST_OPEN_MATCHES
    for tokens in text.statements():
        query, head = None, [token.upper() for token in tokens[:2]]
        with problems.part():
            statement, reader = _parse(text, tokens), _Reader(text)
            if statement.data == "setting":
                most_open = reader.setting(*statement.children)
            else:
                query = reader.query(statement.children[1])
        if head in (["CREATE", "STREAM"], ["CREATE", "VIEW"]) and tokens[2:] and tokens[2].type in ("WORD", "QUOTED"):
            definitions.append(sql.Definition(text.name(tokens[2]), head[1] == "VIEW", query, most_open))
    return definitions


def _parse(text: Text, tokens: list[Token]) -> Any:
    lark, fixed = _grammar()
    parser: Any = lark.parse_interactive()
    at = 0
    try:
        for at, token in enumerate(tokens):
            kind = terminal(tokens, at, fixed, parser.choices())
            parser.feed_token(token.update("NAME" if kind == "ALIAS" and token.upper() in UNSUPPORTED else kind))
        at = len(tokens)
        statement = parser.feed_eof(tokens[-1])
    except UnexpectedToken:
        spellings = {name: spelling for spelling, name in fixed.items()}
        expected = [spellings.get(name, name) for name in _acceptable(tokens, at)]
        raise complain(text, tokens, at, expected, [word for word in fixed if word[0].isalpha()]) from None
    level = [statement]
    for _ in range(MOST_DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise Mistake(f"this statement is nested more than {MOST_DEPTH} deep", text.place(tokens[0]))
    return statement


def _acceptable(tokens: list[Token], at: int) -> list[str]:
    """What fits after the tokens before `at`. The parser that failed has already reduced some rules, so cannot tell."""
    lark, fixed = _grammar()
    parser: Any = lark.parse_interactive()
    for index in range(at):
        parser.feed_token(tokens[index].update(terminal(tokens, index, fixed, parser.choices())))
    return sorted(parser.accepts())


class _Reader:
    def __init__(self, text: Text) -> None:
        self._text = text

    def _place(self, node: Node) -> Place:
        return self._text.between(node.meta.start_pos, node.meta.end_pos)

    def _expressions(self, node: Node | None) -> tuple[Syntax, ...]:
        children = node.children if node else ()
        return tuple(read_expression(child, self._text) for child in children if isinstance(child, Tree))

    def _expression(self, node: Node | None) -> Syntax | None:
        return self._expressions(node)[0] if node else None

    def _names(self, node: Node) -> tuple[sql.Name, ...]:
        return tuple(self._text.name(child) for child in node.children if isinstance(child, Token))

    def _count(self, token: Token, least: int) -> int:
        if not token.isdecimal() or len(token) > 9 or int(token) < least:
            raise Mistake(f"expected a whole number from {least} to 999,999,999", self._text.place(token))
        return int(token)

    def setting(self, name: Token, value: Token) -> int:
        if name.upper() != _SETTING:
            raise Mistake(f"there is no setting `{name}`", self._text.place(name), nearest(name, [_SETTING]))
        return self._count(value, 1)

    def query(self, node: Node) -> sql.Query:
        operator = next((sql.Name(name.text.upper(), name.place) for name in self._names(node)), None)
        select = node.children[-1]
        quantifier, items, tables, where, group_by, having = select.children
        return sql.Query(
            self._text.between(select.meta.start_pos, select.meta.start_pos + len("SELECT")),
            operator,
            self._text.place(quantifier) if quantifier and quantifier.type == "DISTINCT" else None,
            tuple(map(self._item, items.children)),
            self._tables(tables),
            self._expression(where),
            self._expressions(group_by),
            self._expression(having),
        )

    def _item(self, node: Node) -> sql.SelectItem:
        return sql.SelectItem(self._expressions(node)[0], next(iter(self._names(node)), None))

    def _tables(self, node: Node) -> tuple[sql.FromEntry, ...]:
        tables: list[sql.FromEntry] = []
        for child in node.children:
            if child.data == "on":
                tables[-1] = replace(tables[-1], on=self._expression(child))
            elif child.data == "using":
                tables[-1] = replace(tables[-1], using=self._names(child))
            else:
                tables.append(self._table(child))
        return tuple(tables)

    def _table(self, node: Node) -> sql.FromEntry:
        parts = _by_rule(node)
        place, path = self._place(parts["origin"]), self._names(parts["origin"])
        return sql.FromEntry(
            place,
            sql.Name(".".join(name.text for name in path), place) if path else self.query(parts["origin"].children[0]),
            self._recognize(parts["recognize"]) if "recognize" in parts else None,
            self._window(parts["window"]) if "window" in parts else None,
            next(iter(self._names(node)), None),
        )

    def _window(self, node: Node) -> sql.Window:
        parts, place = _by_rule(node), self._place(node)
        spans = (Syntax("duration", place, 0),) if "now" in parts else self._expressions(parts.get("range"))
        rows = self._count(parts["rows"].children[0], 1) if "rows" in parts else None
        if rows and spans[1:]:
            raise Mistake("SLIDE together with ROWS is not supported", place)
        span, slide, *_ = *spans, None, None
        return sql.Window(place, self._expressions(parts.get("partition_by")), rows, span, slide)

    def _recognize(self, node: Node) -> sql.Recognize:
        found = sql.Recognize(self._text.between(node.meta.start_pos, node.meta.start_pos + len("MATCH_RECOGNIZE")))
        for clause in node.children:
            if clause.data in found.clauses:
                raise Mistake("this clause is given twice", self._place(clause))
            found.clauses[str(clause.data)] = self._place(clause)
            self._clause(clause, found)
        if "pattern" not in found.clauses:
            raise Mistake("MATCH_RECOGNIZE needs a PATTERN", found.place)
        return found

    def _skip(self, node: Node, words: list[str], found: sql.Recognize) -> None:
        found.skip = "LAST" if words[0] == "NAME" else words[0]
        found.skip_to = self._names(node)[-1] if words[-1] == "NAME" else None

    def _clause(self, node: Node, found: sql.Recognize) -> None:
        words = [child.type for child in node.children if isinstance(child, Token)]
        match node.data:
            case "partition_by":
                found.partition_by = self._expressions(node)
            case "order_by":
                found.order_by = self._expression(node)
            case "measures":
                found.measures = tuple(map(self._item, node.children))
            case "per_match":
                found.rows = "SHOW" if words[-1] == "ALL" else words[-1]
            case "skip":
                self._skip(node, words, found)
            case "pattern":
                found.pattern = self._pattern(node.children[0])
            case "within":
                found.within = self._expression(node)
            case "absence":
                found.duration, found.multiples = self._expression(node), bool(words)
            case "subsets":
                found.subsets = tuple((names[0], names[1:]) for names in map(self._names, node.children))
            case "define":
                found.definitions = tuple((self._names(one)[0], self._expressions(one)[0]) for one in node.children)

    def _pattern(self, node: Node) -> sql.PatternClause:
        if node.data == "variable":
            return sql.PatternClause("variable", variable=self._names(node)[0])
        if node.data != "repeat":
            kind = "sequence" if node.data == "nothing" else str(node.data)
            return sql.PatternClause(kind, tuple(map(self._pattern, node.children)))
        element, quantifier, *reluctant = node.children
        least, most = _QUANTIFIERS.get(quantifier.children[0]) or self._bounds(quantifier)
        return sql.PatternClause("repeat", (self._pattern(element),), None, least, most, bool(reluctant))

    def _bounds(self, node: Node) -> tuple[int, int | None]:
        first, last = node.children[0], node.children[-1]
        least = 0 if first == "," else self._count(first, 0)
        return least, None if last == "," else self._count(last, max(least, 1))


def _by_rule(node: Node) -> dict[str, Node]:
    return {str(child.data): child for child in node.children if isinstance(child, Tree)}
