"""The functions that only SQL has. No argument is null, and what has no answer gives null."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rejoinder.expressions.functions import pattern


@lru_cache(maxsize=1024)
def like_pattern(text: str, escape: str) -> Any:
    """Raises ValueError."""
    parts, characters = [], iter(text)
    for character in characters:
        if character in "%_" and character != escape:
            parts.append(".*" if character == "%" else ".")
        elif literal := next(characters, "") if character == escape else character:
            parts.append(f"\\x{{{ord(literal):x}}}")
        else:
            raise ValueError("it ends with its escape character")
    return pattern("(?s)" + "".join(parts))


def like(text: str, wanted: str, escape: str) -> bool | None:
    try:
        return like_pattern(wanted, escape).fullmatch(text) is not None
    except ValueError:
        return None


def substring(text: str, start: int, length: int | None = None) -> str | None:
    """The first character is number 1."""
    if length is not None and length < 0:
        return None
    return text[max(start - 1, 0) : None if length is None else max(start - 1 + length, 0)]


def of_reals(function: Callable[..., float], *arguments: float) -> float | None:
    try:
        return function(*arguments)
    except (ValueError, ArithmeticError):
        return None


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
