"""Reads MATCH_RECOGNIZE."""

from lark import Token

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.notations.sql.parser.reading import Node, TreeReader

_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class RecognizeReader(TreeReader):
    def recognize(self, node: Node) -> sql.Recognize:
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
                found.subsets = tuple(map(self._subset, node.children))
            case "define":
                found.definitions = tuple(map(self._definition, node.children))

    def _subset(self, node: Node) -> tuple[sql.Name, tuple[sql.Name, ...]]:
        name, *members = self._names(node)
        return name, tuple(members)

    def _definition(self, node: Node) -> tuple[sql.Name, Syntax]:
        return self._names(node)[0], self._expressions(node)[0]

    def _pattern(self, node: Node) -> sql.PatternClause:
        if node.data == "variable":
            return sql.PatternClause("variable", variable=self._names(node)[0])
        if node.data != "repeat":
            kind = "sequence" if node.data == "nothing" else str(node.data).removesuffix("_anchor")
            return sql.PatternClause(kind, tuple(map(self._pattern, node.children)))
        element, quantifier, *reluctant = node.children
        least, most = _QUANTIFIERS.get(quantifier.children[0]) or self._bounds(quantifier)
        return sql.PatternClause("repeat", (self._pattern(element),), None, least, most, bool(reluctant))

    def _bounds(self, node: Node) -> tuple[int, int | None]:
        first, last = node.children[0], node.children[-1]
        least = 0 if first == "," else self._count(first, 0)
        return least, None if last == "," else self._count(last, max(least, 1))
