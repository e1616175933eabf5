"""What all readers of the grammar's trees share."""

from typing import Any

from lark import Token, Tree

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake, Place
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.notations.sql.parser.expressions import read_expression
from rejoinder.notations.sql.parser.tokens import Text

Node = Any  # a tree of the grammar, which alone says what its children are


class TreeReader:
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

    def _item(self, node: Node) -> sql.SelectItem:
        return sql.SelectItem(self._expressions(node)[0], next(iter(self._names(node)), None))


def by_rule(node: Node) -> dict[str, Node]:
    return {str(child.data): child for child in node.children if isinstance(child, Tree)}
