"""Converts text, as CSV, XML, keys and headers hold it, to the type that is wanted."""

import ast
import re
import warnings
from decimal import Decimal
from typing import Any

from rejoinder.formats import json_values
from rejoinder.formats.json_readings import seconds_in
from rejoinder.formats.limits import check_nesting
from rejoinder.model import values
from rejoinder.model.types import Type
from rejoinder.model.values import BadValue

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0"), False)
_PLAIN = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d{1,9})?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d\d(?=,))*([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2019": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_TYPOGRAPHY |= dict(enumerate("+,-./0123456789", 0xFF0B))  # full width
_NEGATIVE = re.compile(r"\(([\d.,' ]+)\)|([\d.,' ]+)-", re.ASCII)  # as ledgers write it
PLAIN_REAL = re.compile(r"-?\d{1,30}(\.\d{1,30})?([eE][-+]?\d\d?)?", re.ASCII).fullmatch
_LONGEST_NUMBER = 1100
_LONGEST_LITERAL = 100_000


class Blank(BadValue):
    """No text where a value is required. The attribute's default may stand in."""


def _tidy(number: str) -> str:
    number = number.strip().translate(_TYPOGRAPHY)
    return "-" + (found[1] or found[2]).strip() if (found := _NEGATIVE.fullmatch(number)) else number


def decimal_mark(text: str) -> str | None:
    """The decimal mark that a number's spelling proves, if it proves one."""
    text = _tidy(text)
    if len(text) > _LONGEST_NUMBER or _EITHER.fullmatch(text):
        return None
    if grouped := _GROUPED.fullmatch(text):
        if grouped[1] in ".,":
            return "," if grouped[1] == "." else "."
    elif not _PLAIN.fullmatch(text):
        return None
    return next((mark for mark in ".," if mark in text), None)


def parse_number(text: str, mark: str | None = ".") -> Decimal | None:
    """`mark` settles the spellings that could be either: 1.234 and 1,234."""
    text = _tidy(text)
    if len(text) > _LONGEST_NUMBER:
        return None
    if either := _EITHER.fullmatch(text):
        if mark is None and either[1] == ",":
            raise BadValue(
                f"{text!r} could have a decimal comma or a thousands separator, and no other number in the file "
                f"tells which; write {text.replace(',', '.')} or {text.replace(',', '')}"
            )
        if either[1] != (mark or "."):
            text = text.replace(either[1], "")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return Decimal(text.replace(",", ".")) if _PLAIN.fullmatch(text) else None


def read_text(kind: Type, text: str, mark: str | None = ".") -> Any:
    """Raises BadValue. Text stays as it is; for other types, white space around it means nothing."""
    if kind.is_whole and len(text) < 19 and text.isascii() and text.isdigit():
        return values.read(kind, int(text))
    if kind.kind == "double" and mark == "." and PLAIN_REAL(text):
        return float(text)
    is_text = kind.kind == "string" and not (kind.symbols or kind.uuid)
    if not (text if is_text else text.strip()):
        return _read_blank(kind)
    try:
        return values.read(kind, text if is_text else _plain(kind, text.strip(), mark))
    except BadValue:
        raise
    except ValueError as error:
        raise BadValue(str(error)) from None


def _plain(kind: Type, text: str, mark: str | None) -> Any:
    """Plain data for `values.read`, which words the error if the text is left as it is."""
    if kind.kind == "boolean":
        return _TRUTHS.get(text.lower(), text)
    if kind.kind == "duration" and (seconds := seconds_in(text)) is not None:
        return seconds
    if kind.is_number or kind.kind == "duration" or (kind.kind == "timestamp" and len(text) != 8):
        return text if (number := parse_number(text, mark)) is None else number
    return text if kind.is_scalar else _structure(kind, text, mark)


def _structure(kind: Type, text: str, mark: str | None) -> Any:
    """Lists, maps, records and unions are written as JSON, or as Python prints them."""
    try:
        value = json_values.parse(text)
    except BadValue:
        value = _python_literal(text)
    check_nesting(value)
    if kind.kind == "list" and not isinstance(value, list | tuple) and text[0] != "[":
        return [_plain(kind.item, text, mark)] if kind.item.is_scalar else text
    if kind.kind == "list" and isinstance(value, list | tuple) and kind.item.is_scalar and kind.item.kind != "string":
        items = [item.strip() if isinstance(item, str) else item for item in value]  # exports quote numbers too
        return [_plain(kind.item, item, ".") if isinstance(item, str) else item for item in items if item != ""]
    return value


def _python_literal(text: str) -> Any:
    if text[0] not in "[{" or len(text) > _LONGEST_LITERAL:
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def _read_blank(kind: Type) -> object:
    if kind.optional:
        return None
    if kind.kind in ("list", "map"):
        return [] if kind.kind == "list" else {}
    raise Blank(f"empty, and {kind} is required")
