"""Turns the parse tree of a condition or a value into `Syntax`."""

import re
from decimal import Decimal

from lark import Token, Tree

from rejoinder.expressions.parser import MOST_DEPTH, literal
from rejoinder.expressions.syntax import Syntax, word_or_membership
from rejoinder.model.problems import Mistake, Place
from rejoinder.notations.dura.parser.text import DuraText

_KINDS = {"disjunction": "or", "conjunction": "and", "not_": "not"}
_SPELLINGS = {"=": "==", "\N{MINUS SIGN}": "-"}
_UNITS = {"millisecond": "ms", "second": "s", "sec": "s", "minute": "m", "min": "m", "hour": "h", "day": "d"}


def _in_time(kind: str, place: Place, parts: tuple[Syntax, ...]) -> Syntax:
    if kind == "within":
        events = parts[0].parts if parts[0].kind == "and" else parts[:1]
        _need_events(events, "`within` follows events in braces", "as in `{e, f} within 2 min`")
        return Syntax("span", place, None, (*events, parts[1]))
    _need_events(parts, f"`{kind}` stands between two events", f"as in `e {kind} f`")
    return Syntax("before", place, None, parts if kind == "before" else parts[::-1])


def convert(tree: Tree[Token], text: DuraText, depth: int = 0) -> Syntax:
    place = text.of(tree).place
    if depth > MOST_DEPTH:
        raise Mistake(f"this expression is nested more than {MOST_DEPTH} deep", place)
    kind = _KINDS.get(tree.data, str(tree.data))
    token = next((child for child in tree.children if isinstance(child, Token)), None)
    parts = tuple(convert(child, text, depth + 1) for child in tree.children if isinstance(child, Tree))
    if plain := word_or_membership(kind, place, parts):
        return plain
    if kind in ("before", "after", "within"):
        return _in_time(kind, place, parts)
    if token is None:
        return Syntax(kind, place, None, parts)
    if kind == "duration":
        return _duration(token.value, place)
    if kind in ("number", "text"):
        return literal(kind, token.value, place)
    if kind in ("member", "call", "sub_action"):
        place = text.of(token).place
    return Syntax(kind, place, _SPELLINGS.get(token.value, token.value.removeprefix("$")), parts)


def _need_events(parts: tuple[Syntax, ...], message: str, hint: str) -> None:
    for part in parts:
        if part.kind != "name":
            raise Mistake(message, part.place, hint)


def _duration(written: str, place: Place) -> Syntax:
    if found := re.fullmatch(r"([\d.]+)\s*([a-z]+)", written):
        written = f"{Decimal(found[1]):f}{_UNITS.get(found[2].removesuffix('s'), found[2])}"
    return literal("duration", written, place)
