"""Parses the expressions of YAML rules."""

import re
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from rejoinder.expressions.grammars import parser_of
from rejoinder.expressions.syntax import Syntax, word_or_membership
from rejoinder.expressions.texts import QUOTE_HINT, read_text, seems_to_escape_a_quote
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.times import parse_duration

MOST_DEPTH = 50
MOST_LENGTH = 100_000
_KINDS = {"disjunction": "or", "conjunction": "and", "not_": "not"}
_INSTEAD = {"=": "==", "&&": "and", "||": "or", "!": "not", "AND": "and", "OR": "or", "is": "==", "<>": "!="}


@cache
def _parser() -> Lark:
    return parser_of(Path(__file__).with_name("expressions.lark"), maybe_placeholders=False)


@lru_cache(maxsize=4096)  # rules made from one pattern parse the same text
def _tree(text: str) -> Tree[Token]:
    return _parser().parse(text)


def parse_expression(scalar: Scalar) -> Syntax:
    """Reads a scalar, less its leading `=` if it has one. Raises Mistake."""
    if len(scalar) > MOST_LENGTH:
        raise Mistake(f"this expression is longer than {MOST_LENGTH:,} characters", scalar.place)
    text = " " + scalar[1:] if scalar.startswith("=") else scalar.text
    try:
        return _convert(_tree(text), scalar, 0)
    except UnexpectedInput as error:
        raise _explain(error, text, scalar) from None


def _explain(error: UnexpectedInput, text: str, scalar: Scalar) -> Mistake:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        end = len(text.rstrip())
        hint = "a `#` after a space begins a YAML comment; quote the expression" if " #" in scalar.place.source else ""
        return Mistake("this expression ends too soon", scalar.place_of(max(end - 1, 0), end), hint)
    at = error.pos_in_stream or 0
    found = re.match(r"&&|\|\||\w+|\S", text[at:])
    word = found[0] if found else ""
    hint = f"write `{_INSTEAD[word]}`" if word in _INSTEAD else ""
    if seems_to_escape_a_quote(text, at):
        hint = QUOTE_HINT
    elif word in ('"', "'", "`") and word not in text[at + 1 :]:
        hint = "this quote is never closed"
    elif word[:1].isdigit() and not word.isdigit():
        hint = "durations are written 250ms, 10s, 5m, 2h, 7d or 4w"
    return Mistake(f"unexpected `{word}` in this expression", scalar.place_of(at, at + len(word)), hint)


def _convert(tree: Tree[Token], scalar: Scalar, depth: int) -> Syntax:
    place = scalar.place_of(tree.meta.start_pos, tree.meta.end_pos)
    if depth > MOST_DEPTH:
        raise Mistake(f"this expression is nested more than {MOST_DEPTH} deep", scalar.place)
    kind = _KINDS.get(tree.data, str(tree.data))
    token = next((child for child in tree.children if isinstance(child, Token)), None)
    parts = tuple(_convert(child, scalar, depth + 1) for child in tree.children if isinstance(child, Tree))
    if plain := word_or_membership(kind, place, parts):
        return plain
    if token is None or kind == "excluding":
        return Syntax(kind, place, None, parts)
    if kind in ("number", "duration", "text"):
        return literal(kind, token.value, place)
    if kind in ("member", "call"):
        place = scalar.place_of(token.start_pos or 0, token.end_pos or 0)
    name = token.value.removeprefix("$").strip("`")
    return Syntax(kind, place, name, parts)


def literal(kind: str, text: str, place: Place) -> Syntax:
    if kind == "text":
        return Syntax("literal", place, read_text(text))
    try:
        if kind == "duration":
            return Syntax("duration", place, parse_duration(text))
    except ValueError as error:
        raise Mistake(str(error), place) from None
    if len(text) > 100 or float(text) == float("inf") or re.search(r"[eE][-+]?\d{4}", text):
        raise Mistake("this number is too large", place)
    return Syntax("literal", place, int(text) if text.isdecimal() else Decimal(text))
