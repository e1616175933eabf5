"""Turns the parse tree of a SQL expression into the shared `Syntax`."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any

from lark import Token, Tree

from rejoinder.expressions.aggregates.table import AGGREGATES
from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake, Place
from rejoinder.notations.sql.parser import special_calls
from rejoinder.notations.sql.parser.intervals import read_interval
from rejoinder.notations.sql.parser.tokens import Text
from rejoinder.notations.sql.parser.tree import Direction, Frame, Over, is_aggregate

MOST_NODES = 20_000
_OPERATORS = {"=": "==", "<>": "!="}
_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}
_PLAIN = {"expression": "or", "conjunction": "and", "not_": "not", "negative": "negative"}


def read_expression(tree: Tree[Token], text: Text) -> Syntax:
    syntax = _convert(tree, text)
    # BETWEEN, CASE and the like repeat their operands, so nesting them multiplies the size.
    if any(count > MOST_NODES for count, _ in enumerate(syntax.walk())):
        raise Mistake("this expression is too large", syntax.place, "name its parts in a view")
    return syntax


def _reference(kind: str, place: Place, tokens: list[Token], parts: tuple[Syntax, ...], text: Text) -> Syntax:
    if kind == "star":
        if parts and parts[0].kind not in ("name", "quoted"):
            raise Mistake("only a stream's name or a pattern variable can stand before `.*`", place)
        return Syntax("star", place, parts[0].value if parts else None)
    name = text.name(tokens[0])
    if kind == "member":
        return Syntax("member", name.place, name.text, parts)
    return Syntax("quoted" if tokens[0].startswith('"') else "name", place, name.text)


def _convert(tree: Tree[Token], text: Text) -> Syntax:
    place = text.between(tree.meta.start_pos, tree.meta.end_pos)
    tokens = [child for child in tree.children if isinstance(child, Token)]
    if tree.data in _OF_TREES:
        return _OF_TREES[tree.data](tree.children, text, place)
    parts = _converted(tree.children, text)
    if tree.data in special_calls.SPECIAL_CALLS:
        return special_calls.SPECIAL_CALLS[tree.data](place, tokens, parts, text)
    match tree.data:
        case "filtered":
            return _filtered(*parts)
        case "name" | "member" | "star":
            return _reference(tree.data, place, tokens, parts, text)
        case "call":
            return _call(text.name(tokens[0]).folded, text.place(tokens[0]), parts, len(tokens) > 1, text)
        case "scoped":
            return Syntax(tokens[0].lower(), text.place(tokens[0]), None, parts)
        case "binary":
            return _by_months(tokens[0], place, parts, text) or _binary(
                _OPERATORS.get(tokens[0], tokens[0].value), place, *parts
            )
        case "index":
            return Syntax("index", place, None, parts)
        case "between" | "in_" | "like" | "is_" | "distinct_from":
            test = _predicate(tree.data, place, parts)
            return Syntax("not", place, None, (test,)) if tokens else test
    return Syntax(_PLAIN[tree.data], place, None, parts) if parts else _literal(tree.data, place, tokens)


def _converted(children: list[Any], text: Text) -> tuple[Syntax, ...]:
    return tuple(_convert(child, text) for child in children if isinstance(child, Tree))


def _by_months(operator: str, place: Place, parts: tuple[Syntax, ...], text: Text) -> Syntax | None:
    """A month has no one length, so it can only be added to a time."""
    time, months = parts[::-1] if operator == "+" and parts[0].kind == "months" else parts
    if months.kind != "months" or operator not in ("+", "-"):
        return None
    count = Syntax("literal", months.place, months.value if operator == "+" else -months.value)
    return special_calls.call("timestampadd", place, text, Syntax("literal", place, "month"), count, time)


def _cast(children: list[Any], text: Text, place: Place) -> Syntax:
    return special_calls.cast(_convert(children[0], text), children[1].children, place, text)


def _returning(children: list[Any], text: Text, place: Place) -> Syntax:
    name, *arguments, kind = children
    call = special_calls.call(text.name(name).folded, text.place(name), text, *_converted(arguments, text))
    return special_calls.cast(call, kind.children, place, text)


def _within_group(children: list[Any], text: Text, place: Place) -> Syntax:
    call, (key, *others) = _convert(children[0], text), children[2].children
    value, descending = _convert(key.children[0], text), "DESC" in [word.type for word in key.children[1:]]
    if call.value not in ("percentile_cont", "percentile_disc") or len(call.parts) != 1 or others:
        hint = "it belongs after PERCENTILE_CONT(share) or PERCENTILE_DISC(share); lists are in the order of time"
        raise Mistake("WITHIN GROUP is not supported here", text.place(children[1]), hint)
    if descending:
        raise Mistake("a percentile counts from the least value", place, "leave out DESC, and take the share from 1")
    return replace(call, parts=(value, *call.parts))


def _filtered(call: Syntax, condition: Syntax) -> Syntax:
    """Aggregates skip nulls, so the rows that FILTER drops give one."""
    if not call.parts or not is_aggregate(call):
        raise Mistake("FILTER belongs after an aggregate", call.place)
    if call.value in AGGREGATES and AGGREGATES[call.value].second == "key" and call.parts[1:]:
        key = _choice([(condition, call.parts[1])], Syntax("literal", call.place), call.place)
        return replace(call, parts=(call.parts[0], key, *call.parts[2:]))
    first = call.parts[0]
    value = first.parts[0] if first.kind == "distinct" else first
    value = Syntax("literal", value.place, 1) if value.kind == "star" else value
    value = _choice([(condition, value)], Syntax("literal", call.place), call.place)
    return replace(call, parts=(replace(first, parts=(value,)) if first.kind == "distinct" else value, *call.parts[1:]))


def _over(children: list[Any], text: Text, place: Place) -> Syntax:
    call, specification = _convert(children[0], text), children[1]
    if isinstance(specification, Token):
        hint = f"define it after HAVING, with WINDOW {specification} AS (…)"
        raise Mistake(f"there is no window `{specification}`", text.place(specification), hint)
    clauses = {clause.data: clause for clause in specification.children}
    partition = _converted(clauses["partition_by"].children, text) if "partition_by" in clauses else ()
    keys = clauses["sorted_by"].children if "sorted_by" in clauses else ()
    frame = clauses.get("rows_frame") or clauses.get("range_frame")
    directions = tuple(_direction([word.type for word in key.children[1:]]) for key in keys)
    over = Over(call.value, len(call.parts), len(partition), directions, frame and _frame(frame, text))
    order = (_convert(key.children[0], text) for key in keys)
    return Syntax("over", call.place, over, (*call.parts, *partition, *order))


def _direction(words: list[str]) -> Direction:
    """Null is less than every value, as in Flink."""
    return Direction("DESC" in words, "FIRST" in words or not ("DESC" in words or "LAST" in words))


def _frame(node: Tree[Token], text: Text) -> Frame:
    counts_rows, place = node.data == "rows_frame", text.between(node.meta.start_pos, node.meta.end_pos)
    if not node.children:
        return Frame(counts_rows, Syntax("literal" if counts_rows else "duration", place, 0))
    start = node.children[0]
    if isinstance(start, Tree):
        return Frame(counts_rows, _convert(start, text))
    return Frame(counts_rows, _literal("number", text.place(start), [start]) if start.type == "NUMBER" else None)


def _literal(kind: str, place: Place, tokens: list[Token]) -> Syntax:
    written: str = tokens[0].value
    if kind == "text":
        return Syntax("literal", place, written[1:-1].replace("''", "'"))
    if kind == "constant":
        return Syntax("literal", place, _CONSTANTS[written.upper()])
    if kind == "input":
        return Syntax("input", place, written[1:])
    if kind == "duration":
        return read_interval(tokens, place)
    if len(written) > 100 or float(written) == float("inf") or re.search(r"[eE][-+]?\d{4}", written):
        raise Mistake("this number is too large", place)
    return Syntax("literal", place, int(written) if written.isdecimal() else Decimal(written))


def _binary(operator: str, place: Place, left: Syntax, right: Syntax) -> Syntax:
    if operator in ("==", "!=") and any(side.kind == "literal" and side.value is None for side in (left, right)):
        raise Mistake("a comparison with NULL is never true", place, "write IS NULL or IS NOT NULL")
    return Syntax("binary", place, operator, (left, right))


def _holds(condition: Syntax) -> Syntax:
    """False where the condition is null."""
    return Syntax("call", condition.place, "coalesce", (condition, Syntax("literal", condition.place, False)))


def _is_null(value: Syntax) -> Syntax:
    return Syntax("binary", value.place, "==", (value, Syntax("literal", value.place)))


def _predicate(kind: str, place: Place, parts: tuple[Syntax, ...]) -> Syntax:
    value, other = parts[:2]
    if kind == "between":
        return Syntax("and", place, None, (_binary(">=", place, value, other), _binary("<=", place, value, parts[2])))
    if kind == "in_":
        return Syntax("binary", place, "in", (value, Syntax("list", place, None, parts[1:])))
    if kind == "like":
        if parts[2:] and len(parts[2].value) != 1:
            raise Mistake("ESCAPE takes one character", parts[2].place)
        return Syntax("call", place, "like", parts)
    if other.kind == "literal" and other.value is None:
        same = _is_null(value)
    elif kind == "is_":
        same = _holds(_binary("==", place, value, other))
    else:
        both_null = Syntax("and", place, None, (_is_null(value), _is_null(other)))
        same = Syntax("or", place, None, (_holds(_binary("==", place, value, other)), both_null))
    return same if kind == "is_" else Syntax("not", place, None, (same,))


def _call(name: str, place: Place, arguments: tuple[Syntax, ...], distinct: bool, text: Text) -> Syntax:
    if name == "proctime" and not arguments:  # a query has no clock but that of its events
        return Syntax("name", place, "ROWTIME")
    if distinct:
        if arguments[0].kind == "star" or (arguments[1:] and not (name in AGGREGATES and AGGREGATES[name].second)):
            raise Mistake("DISTINCT takes one expression here", place)
        arguments = (Syntax("distinct", place, None, arguments[:1]), *arguments[1:])
    return special_calls.call(name, place, text, *arguments)


def _case(children: list[Any], text: Text, place: Place) -> Syntax:
    operand, *branches, otherwise = children
    pairs = [(_convert(branch.children[0], text), _convert(branch.children[1], text)) for branch in branches]
    if operand is not None:
        value = _convert(operand, text)
        pairs = [(_binary("==", when.place, value, when), then) for when, then in pairs]
    return _choice(pairs, Syntax("literal", place) if otherwise is None else _convert(otherwise, text), place)


def _choice(pairs: list[tuple[Syntax, Syntax]], otherwise: Syntax, place: Place) -> Syntax:
    if len(pairs) > 8:  # halved, since a long chain would nest deeper than Python allows
        early, late = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
        any_early = Syntax("or", place, None, tuple(when for when, _ in early))
        pairs, otherwise = [(any_early, _choice(early[:-1], early[-1][1], place))], _choice(late, otherwise, place)
    for when, then in reversed(pairs):
        # `AND TRUE` leaves it to the checker to say that a WHEN is no condition.
        condition = Syntax("and", when.place, None, (when, Syntax("literal", when.place, True)))
        otherwise = Syntax("conditional", place, None, (_holds(condition), then, otherwise))
    return otherwise


_OF_TREES = {"case": _case, "over": _over, "cast": _cast, "returning": _returning, "ordered": _within_group}
