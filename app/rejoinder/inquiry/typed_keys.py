"""The stored keys that a text could stand for. Whoever finds a row by one still compares its key with the text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import combinations, islice, pairwise, product
from typing import Any

from rejoinder.expressions.primitives import decimal_key
from rejoinder.model import values
from rejoinder.model.types import Type

MOST_KEYS = 1000
_AS_STORED: dict[str, Callable[[str], Any]] = {  # a session's key is shown as it is stored
    "string": str,
    "boolean": lambda text: text == "true",
    "float": float,
    "double": float,
    "decimal": Decimal,
    "bytes": bytes.fromhex,
}


class TooMany(Exception):
    """A look-up would not be done in a moment."""


def keys_for(text: str, types: Sequence[Type]) -> list[tuple[Any, ...]]:
    """Commas part the text, but may also be within a part. Raises TooMany."""
    commas = [at for at, character in enumerate(text) if character == ","]
    cuts = list(islice(combinations(commas, len(types) - 1), MOST_KEYS))
    if len(cuts) == MOST_KEYS:
        raise TooMany
    splits = ([text[start + 1 : end] for start, end in pairwise((-1, *cut, len(text)))] for cut in cuts)
    return [key for parts in splits for key in product(*map(_values_for, parts, types))]


def _values_for(text: str, kind: Type) -> Iterator[Any]:
    found = []
    for read in (_AS_STORED.get(kind.kind, _whole), lambda text: values.read_key(kind, text)):
        with suppress(ValueError, ArithmeticError, values.BadValue):
            found.append(decimal_key(read(text)) if kind.kind == "decimal" else read(text))
    return iter(dict.fromkeys(found))


def _whole(text: str) -> int:
    return int(text, 0)
