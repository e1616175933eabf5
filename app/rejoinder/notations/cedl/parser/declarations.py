"""What a CEDL file declares, before any name is resolved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Place


class Word(NamedTuple):
    text: str
    place: Place


@dataclass(frozen=True)
class Parameter:
    name: Word
    type: Word | None


@dataclass(frozen=True)
class Operand:
    """An event type with its parameters, or an operator with its operands, and in both cases its own filters."""

    operator: str  # event, AND, OR, SEQ or TIMES
    word: Word  # the event type or the operator, as written
    parameters: tuple[Parameter, ...] = ()
    operands: tuple[Operand, ...] = ()  # AND and SEQ have two
    count: int | None = None  # of TIMES; None is `*`
    keys: tuple[Word, ...] = ()
    where: tuple[Syntax, ...] = ()  # a quantifier is a call of `all` or `any` on an `each`
    within: tuple[Syntax, ...] = ()  # durations and inputs; brackets may add one to another
    ends_in_times: bool = False  # the filters at its end were given to its last operand, and could be its own


@dataclass(frozen=True)
class Primitive:
    name: Word
    attributes: tuple[Word, ...]
    moment: str  # before or after
    method: str
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Composite:
    name: Word
    attributes: tuple[Word, ...]
    continuous: bool
    body: Operand
