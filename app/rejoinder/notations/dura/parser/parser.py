"""Parses a `.dura` file."""

from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from rejoinder.expressions.grammars import parser_of
from rejoinder.expressions.parser import MOST_DEPTH
from rejoinder.expressions.syntax import Syntax
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake
from rejoinder.notations.dura.parser import tree as t
from rejoinder.notations.dura.parser.conditions import convert
from rejoinder.notations.dura.parser.text import DuraText

_OPERATORS = {"all_of": "and", "any_of": "or", "absent": "not"}
_REPEATABLE = ("where", "hence", "knowing")


@cache
def _parser() -> Lark:
    return parser_of(Path(__file__).with_name("dura.lark"), maybe_placeholders=False)


def parse_dura(source: str, file: str) -> list[t.Rule]:
    """Raises Mistake."""
    text = DuraText(source, file)
    try:
        parsed = _parser().parse(text.with_minus_signs())
    except UnexpectedInput as error:
        raise text.explain(error, _parser()) from None
    return [_Reader(text).rule(rule) for rule in _trees(parsed)]


def _trees(tree: Tree[Token]) -> list[Tree[Token]]:
    return [child for child in tree.children if isinstance(child, Tree)]


class _Reader:
    def __init__(self, text: DuraText) -> None:
        self._text = text
        self._unlabelled = 0

    def rule(self, tree: Tree[Token]) -> t.Rule:
        if tree.data == "atomic":
            return self._atomic(tree)
        first, second = _trees(tree)
        if tree.data == "detection":
            return t.Detection(self._term(first), self._query(second))
        if tree.data == "complex":
            return t.Complex(self._term(first), self._body(second))
        start = tree.meta.start_pos
        return t.ReactiveRule(self._text.place(start, start + len("ON")), self._query(first), self._body(second))

    def _name(self, tree: Tree[Token]) -> Scalar | None:
        return next((self._text.of(child) for child in tree.children if isinstance(child, Token)), None)

    def _atomic(self, tree: Tree[Token]) -> t.Atomic:
        parameters = [part for part in _trees(tree) if part.data == "parameter"]
        inputs = tuple((self._text.of(part.children[0]), self._text.of(part.children[1])) for part in parameters)
        clauses = self._clauses(_trees(tree)[len(parameters) :])
        if "succeeds_on" in clauses and "succeeds_after" in clauses:
            message = "an action has `succeeds on` or `succeeds after`, not both"
            raise Mistake(message, clauses["succeeds_after"].place)
        return t.Atomic(self._text.of(tree.children[0]), inputs, **clauses)

    def _body(self, tree: Tree[Token]) -> t.Body:
        first, *rest = _trees(tree)
        steps = tuple(self._step(step) for step in (_trees(first) if first.data == "compound" else [first]))
        clauses = self._clauses(rest)
        return t.Body(steps, clauses.get("where", ()), clauses.get("succeeds_on"), clauses.get("hence", ()))

    def _clauses(self, trees: list[Tree[Token]]) -> dict[str, Any]:
        clauses: dict[str, Any] = {}
        for tree in trees:
            kind = str(tree.data)
            if kind in _REPEATABLE:
                clauses[kind] = clauses.get(kind, ()) + self._conditions(tree)
            elif kind in clauses:
                raise Mistake(f"`{kind.replace('_', ' ')}` is given twice", self._text.of(tree).place)
            else:
                (part,) = _trees(tree)
                clauses[kind] = self._query(part) if kind.endswith("_on") else convert(part, self._text)
        return clauses

    def _step(self, tree: Tree[Token]) -> t.SubActionClause:
        *condition, last = _trees(tree)
        term = self._term(last)
        return t.SubActionClause(self._name(tree) or term.name, term, self._query(condition[0]) if condition else None)

    def _query(self, tree: Tree[Token], depth: int = 0) -> t.Query:
        place, parts = self._text.of(tree).place, _trees(tree)
        if depth > MOST_DEPTH:
            raise Mistake(f"this query is nested more than {MOST_DEPTH} deep", place)
        if tree.data == "pattern":
            term = self._term(parts[0])
            self._unlabelled += 1
            return t.EventTerm(self._name(tree) or Scalar.at(f"{term.name}#{self._unlabelled}", term.name.place), term)
        if tree.data == "restricted":
            operands = tuple(self._query(part, depth + 1) for part in parts[:-1])
            return t.CompositeQuery("and", place, operands, self._conditions(parts[-1]))
        return t.CompositeQuery(_OPERATORS[tree.data], place, tuple(self._query(part, depth + 1) for part in parts))

    def _conditions(self, tree: Tree[Token]) -> tuple[Syntax, ...]:
        return tuple(convert(part, self._text) for part in _trees(tree))

    def _term(self, tree: Tree[Token], depth: int = 0) -> t.Term:
        name = self._text.of(tree.children[0])
        if depth > MOST_DEPTH:
            raise Mistake(f"this pattern is nested more than {MOST_DEPTH} deep", name.place)
        return t.Term(name, tuple(self._field(part, depth + 1) for part in _trees(tree)))

    def _field(self, tree: Tree[Token], depth: int) -> t.Field:
        name, parts = self._text.of(tree.children[0]), _trees(tree)
        if tree.data == "variable":
            return t.Variable(name, self._text.of(parts[0]) if parts else None)
        return t.Valued(name, convert(parts[0], self._text)) if tree.data == "valued" else self._term(tree, depth)
