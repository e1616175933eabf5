"""The functions of texts. Where they count characters, the first is number 1."""

import re

from rejoinder.expressions import primitives
from rejoinder.expressions.calls import Call
from rejoinder.expressions.conversions import as_text
from rejoinder.expressions.functions.table import generic, typed
from rejoinder.expressions.operations import binary
from rejoinder.expressions.primitives import or_null
from rejoinder.expressions.tree import Expr, apply
from rejoinder.kernel.failures import MOST_SIZE, too_large
from rejoinder.model.problems import Place
from rejoinder.model.types import BOOLEAN, LONG, STRING, list_of

typed("lower lcase", STRING, gives=STRING)(str.lower)
typed("upper ucase", STRING, gives=STRING)(str.upper)
typed("trim btrim", STRING, STRING, gives=STRING, spare=1)(str.strip)
typed("ltrim", STRING, STRING, gives=STRING, spare=1)(str.lstrip)
typed("rtrim", STRING, STRING, gives=STRING, spare=1)(str.rstrip)
typed("starts_with startswith", STRING, STRING, gives=BOOLEAN)(str.startswith)
typed("ends_with endswith", STRING, STRING, gives=BOOLEAN)(str.endswith)
generic("contains", 2, 2)(lambda call: binary("in", call.arguments[1], call.first, call.place))
generic("concat", 1, MOST_SIZE)(lambda call: _concatenation(call.arguments, call.place))


def _concatenation(parts: list[Expr], place: Place) -> Expr:
    """By halves, since a long chain would nest deeper than Python allows."""
    if len(parts) == 1:
        return as_text(parts[0])
    half = len(parts) // 2
    return binary("+", _concatenation(parts[:half], place), _concatenation(parts[half:], place), place)


@generic("len length char_length character_length cardinality array_length size")
def _len(call: Call) -> Expr:
    if call.first.type.kind not in ("string", "bytes", "list", "map"):
        raise call.refusal()
    return apply(len, LONG, call.first)


@typed("substring substr", STRING, LONG, LONG, gives=STRING.or_null(), spare=1)
def substring(text: str, start: int, length: int | None = None) -> str | None:
    """The first character is number 1."""
    if length is not None and length < 0:
        return None
    return text[max(start - 1, 0) : None if length is None else max(start - 1 + length, 0)]


@typed("split", STRING, STRING, gives=list_of(STRING))
def split(text: str, separator: str) -> list[str]:
    return text.split(separator) if separator else list(text)


@typed("replace", STRING, STRING, STRING, gives=STRING)
def replaced(text: str, old: str, new: str) -> str:
    if len(text) * (len(new) + 1) > MOST_SIZE and len(text) + text.count(old) * (len(new) - len(old)) > MOST_SIZE:
        raise too_large()
    return text.replace(old, new)


@typed("split_index", STRING, STRING, LONG, gives=STRING.or_null())
def split_index(text: str, separator: str, index: int) -> str | None:
    """The first part is number 0."""
    parts = split(text, separator) if text else []
    return parts[index] if 0 <= index < len(parts) else None


@typed("split_part", STRING, STRING, LONG, gives=STRING.or_null())
def split_part(text: str, separator: str, number: int) -> str | None:
    """The first part is number 1, and the last is -1."""
    part = primitives.item_at(split(text, separator), number - 1 if number > 0 else number)
    return (part or "") if number else None


@typed("position locate", STRING, STRING, LONG, gives=LONG, spare=1)
def position(wanted: str, text: str, start: int = 1) -> int:
    return text.find(wanted, max(start - 1, 0)) + 1


@typed("instr strpos", STRING, STRING, gives=LONG)
def instr(text: str, wanted: str) -> int:
    return position(wanted, text)


@typed("left", STRING, LONG, gives=STRING)
def left(text: str, length: int) -> str:
    return text[: max(length, 0)]


@typed("right", STRING, LONG, gives=STRING)
def right(text: str, length: int) -> str:
    return text[-length:] if length > 0 else ""


@typed("repeat", STRING, LONG, gives=STRING)
def repeat(text: str, count: int) -> str:
    if len(text) * count > MOST_SIZE:
        raise too_large()
    return text * count if text and count > 0 else ""


def _padding(text: str, length: int, pad: str) -> str:
    missing = max(length - len(text), 0)
    return repeat(pad, missing // len(pad) + 1)[:missing]


@typed("lpad", STRING, LONG, STRING, gives=STRING.or_null(), spare=1)
def lpad(text: str, length: int, pad: str = " ") -> str | None:
    return _padding(text, length, pad) + text[:length] if pad and length >= 0 else None


@typed("rpad", STRING, LONG, STRING, gives=STRING.or_null(), spare=1)
def rpad(text: str, length: int, pad: str = " ") -> str | None:
    return text[:length] + _padding(text, length, pad) if pad and length >= 0 else None


@typed("overlay", STRING, STRING, LONG, LONG, gives=STRING, spare=1)
def overlay(text: str, new: str, start: int, length: int | None = None) -> str:
    if not 1 <= start <= len(text):
        return text
    whole: str = primitives.joined(text[: start - 1], new)
    return whole + text[start - 1 + (len(new) if length is None else max(length, 0)) :]


@typed("translate", STRING, STRING, STRING, gives=STRING)
def translate(text: str, old: str, new: str) -> str:
    """A character without a partner is removed."""
    return text.translate({ord(character): new[at : at + 1] for at, character in reversed(list(enumerate(old)))})


@typed("initcap", STRING, gives=STRING)
def initcap(text: str) -> str:
    return re.sub(r"[^\W_]+", lambda word: word[0].capitalize(), text)


@typed("ascii", STRING, gives=LONG)
def code_of(text: str) -> int:
    return ord(text[0]) if text else 0


@typed("chr", LONG, gives=STRING.or_null())
@or_null
def character_of(code: int) -> str:
    return chr(code).encode().decode()  # half of a surrogate pair is no text


@generic("concat_ws", 2, 1000)
def _concat_ws(call: Call) -> Expr:
    parts = Expr("list", list_of(STRING.or_null()), tuple(map(as_text, call.arguments[1:])))
    return apply(join, STRING, parts, *call.converted(STRING))


def join(parts: list[str | None], separator: str = ",", for_null: str | None = None) -> str:
    present = [text for part in parts if (text := for_null if part is None else part) is not None]
    if sum(map(len, present)) + len(separator) * (len(present) - 1) > MOST_SIZE:
        raise too_large()
    return separator.join(present)
