"""The calls that SQL writes with keywords, such as CAST and EXTRACT, as plain calls."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from lark import Token

from rejoinder.expressions.functions import FUNCTIONS
from rejoinder.expressions.syntax import Syntax
from rejoinder.model import times
from rejoinder.model.problems import Mistake, Place, nearest
from rejoinder.notations.sql.parser.tokens import SIDES, Text
from rejoinder.notations.sql.parser.tree import is_aggregate

Parts: TypeAlias = tuple[Syntax, ...]
_CASTS = {
    **dict.fromkeys(("VARCHAR", "STRING", "TEXT", "CHAR", "CHARACTER"), "string"),
    **dict.fromkeys(("INT", "INTEGER", "BIGINT", "LONG", "SMALLINT", "TINYINT"), "int"),
    **dict.fromkeys(("DOUBLE", "FLOAT", "REAL"), "double"),
    **dict.fromkeys(("DECIMAL", "DEC", "NUMERIC"), "decimal"),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_LTZ"), "timestamp"),
    **dict.fromkeys(("BOOLEAN", "BOOL"), "boolean"),
    "DATE": "to_date",
}
_UNIT_FIRST = ("timestampadd", "dateadd", "timestampdiff", "date_trunc", "date_part")
_PRECISIONS = {0: "second", 3: "millisecond"}


def call(name: str, place: Place, text: Text, *arguments: Syntax) -> Syntax:
    if name in _UNIT_FIRST and arguments and arguments[0].kind == "name":
        arguments = (Syntax("literal", arguments[0].place, arguments[0].value), *arguments[1:])
    plain = Syntax("call", place, name, arguments)
    # The names of aggregates and of functions over windows are stored with their state, so they stay plain text.
    if text.zone == "UTC" or name not in FUNCTIONS or is_aggregate(plain):
        return plain
    return Syntax("call", place, ZonedName(name, text.zone), arguments)


class ZonedName(str):
    """A function's name, with the zone that SET has given to its statement."""

    zone: str

    def __new__(cls, name: str, zone: str) -> "ZonedName":
        zoned = super().__new__(cls, name)
        zoned.zone = zone
        return zoned


def cast(value: Syntax, type_tokens: Sequence[Token], place: Place, text: Text) -> Syntax:
    name = type_tokens[0].upper()
    if name not in _CASTS:
        raise Mistake("a cast to this type is not supported", text.place(type_tokens[0]), nearest(name, _CASTS))
    function, written = _CASTS[name], [token for token in type_tokens if token.type == "NUMBER"]
    most = {"decimal": 2, "string": 1, "timestamp": 1}.get(function, 0)
    if len(written) > most or not all(token.isdecimal() and len(token) < 11 for token in written):
        raise Mistake(f"{name} cannot have this size", text.place(written[0]))
    sizes = [Syntax("literal", text.place(token), int(token)) for token in written]
    if function == "decimal" or not sizes:
        return call(function, place, text, value, *sizes)
    converted = call(function, place, text, value)
    if function == "string":
        return call("rpad" if name == "CHAR" else "left", place, text, converted, *sizes)
    unit = _PRECISIONS.get(sizes[0].value)
    return call("date_trunc", place, text, Syntax("literal", place, unit), converted) if unit else converted


def _timestamp(place: Place, tokens: list[Token], parts: Parts, text: Text) -> Syntax:
    try:
        times.parse_time(parts[0].value)
    except ValueError as error:
        raise Mistake(str(error), parts[0].place) from None
    return call(_CASTS[tokens[0].upper()], place, text, *parts)


def _only_in(token: Token, word: str, text: Text, *functions: str) -> str:
    if token.lower() not in functions:
        raise Mistake(f"{word} cannot stand among the arguments of {token.upper()}", text.place(token))
    return token.lower()


def _from(place: Place, tokens: list[Token], parts: Parts, text: Text) -> Syntax:
    allowed = ("substring", "substr") if parts[2:] else ("substring", "substr", "extract", "trim")
    name = _only_in(tokens[0], "FOR" if parts[2:] else "FROM", text, *allowed)
    return call("date_part" if name == "extract" else name, place, text, *(parts[::-1] if name == "trim" else parts))


def _rounded(place: Place, tokens: list[Token], parts: Parts, text: Text) -> Syntax:
    name = _only_in(tokens[0], "TO", text, "floor", "ceil", "ceiling")
    unit = Syntax("literal", text.place(tokens[1]), tokens[1].value)
    return call("time_floor" if name == "floor" else "time_ceil", place, text, unit, *parts)


def _placing(place: Place, tokens: list[Token], parts: Parts, text: Text) -> Syntax:
    return call(_only_in(tokens[0], "PLACING", text, "overlay"), place, text, *parts)


SPECIAL_CALLS: dict[str, Callable[[Place, list[Token], Parts, Text], Syntax]] = {
    "timestamp": _timestamp,
    "from_": _from,
    "rounded": _rounded,
    "placing": _placing,
    "position": lambda place, tokens, parts, text: call("position", place, text, *parts),
    "trim": lambda place, tokens, parts, text: call(SIDES[tokens[1].upper()], place, text, *parts[::-1]),
    "concat": lambda place, tokens, parts, text: call("concat", place, text, *parts),
}
