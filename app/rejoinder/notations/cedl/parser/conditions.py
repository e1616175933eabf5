"""Turns the parse trees of `where` and `within` into expression syntax."""

from decimal import Decimal

from lark import Token, Tree

from rejoinder.expressions.parser import MOST_DEPTH, literal
from rejoinder.expressions.syntax import Syntax, word_or_membership
from rejoinder.model import times
from rejoinder.model.problems import Mistake, nearest
from rejoinder.notations.cedl.parser.source import CedlText

_KINDS = {"disjunction": "or", "conjunction": "and", "not_": "not"}
_UNITS = {"millisecond": times.MILLISECOND, "second": times.SECOND, "minute": times.MINUTE, "hour": times.HOUR}
_UNITS |= {"day": times.DAY, "week": 7 * times.DAY}
_SHORT_UNITS = {"ms": "millisecond", "s": "second", "sec": "second", "secs": "second", "min": "minute"}
_SHORT_UNITS |= {"mins": "minute", "m": "minute", "h": "hour", "d": "day", "w": "week"}


def condition(tree: Tree[Token], source: CedlText, depth: int = 0) -> Syntax:
    place = source.place_of(tree)
    if depth > MOST_DEPTH:
        raise Mistake(f"this condition is nested more than {MOST_DEPTH} deep", place)
    kind = _KINDS.get(tree.data, str(tree.data))
    token = next((child for child in tree.children if isinstance(child, Token)), None)
    parts = tuple(condition(child, source, depth + 1) for child in tree.children if isinstance(child, Tree))
    if plain := word_or_membership(kind, place, parts):
        return plain
    if token is None:
        return Syntax("call", place, kind, parts) if kind == "exists" else Syntax(kind, place, None, parts)
    if kind in ("number", "duration", "text"):
        return literal(kind, token.value, place)
    if kind in ("all", "any"):
        return Syntax("call", place, kind, (Syntax("each", place, token.value, parts[::-1]),))
    if kind in ("member", "call"):
        place = source.place_of(token)
    return Syntax(kind, place, token.value.removeprefix("$").strip("`"), parts)


def length_of_time(tree: Tree[Token], source: CedlText) -> Syntax:
    first, last = tree.children[0], tree.children[-1]
    assert isinstance(first, Token) and isinstance(last, Token)
    place = source.place(first.start_pos or 0, last.end_pos or 0)
    if first.type == "INPUT":
        return Syntax("input", place, first.value[1:].strip("`"))
    if first.type == "DURATION":
        return literal("duration", first.value, place)
    unit = _SHORT_UNITS.get(last.lower(), last.lower().removesuffix("s"))
    if unit not in _UNITS:
        hint = "months and years differ in length, so count days or weeks" if unit in ("month", "year") else ""
        hint = hint or nearest(last, (f"{name}s" for name in _UNITS))
        raise Mistake(f"`{last}` is not a unit of time", source.place_of(last), hint)
    length = round(Decimal(literal("number", first.value, place).value) * _UNITS[unit])
    if length > times.LONGEST:
        raise Mistake("this is longer than 10,000 years", place)
    return Syntax("duration", place, length)
