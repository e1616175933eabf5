"""The untyped expression tree that every notation's parser gives to the type checker."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rejoinder.model.problems import Place

CLAUSES = ("where", "within", "excluding")


@dataclass(frozen=True)
class Syntax:
    """One node of an expression.

    | kind | value | parts |
    |---|---|---|
    | literal | None, bool, int, Decimal (a real number) or str | |
    | duration | microseconds | |
    | name, input | the name | |
    | member | the attribute's name | its owner |
    | index | | the owner, then the indexes |
    | call | the function's name | the arguments, and after the first any of the CLAUSES of a session aggregate |
    | binary | one of `== != < <= > >= + - * / %`, or `in` | both sides |
    | and, or, list | | all operands |
    | not, negative, where, within | | one |
    | excluding | | |
    | conditional | | if, then, else |
    | each | the variable's name | the element, the list, and perhaps a condition |
    """

    kind: str
    place: Place
    value: Any = None
    parts: tuple[Syntax, ...] = ()

    def walk(self) -> Iterator[Syntax]:
        yield self
        for part in self.parts:
            yield from part.walk()


_WORDS = {"true": True, "false": False, "null": None}


def word_or_membership(kind: str, place: Place, parts: tuple[Syntax, ...]) -> Syntax | None:
    """What the grammars of rules, CEDL and Dura share. `kind` is the name of a grammar's rule."""
    if kind in _WORDS:
        return Syntax("literal", place, _WORDS[kind])
    if kind in ("in_", "not_in"):
        test = Syntax("binary", place, "in", parts)
        return test if kind == "in_" else Syntax("not", place, None, (test,))
    return None
