"""Writes new values as YAML, in the style of the examples: braces for what is short, blocks for the rest."""

import json
import re
from collections.abc import Sequence

from rejoinder.console.spans import Value

WIDTH = 120
_LISTED = ("nodes", "then", "steps", "given", "expect")  # they grow, and with an entry to a line their diffs stay small
_NEEDS_QUOTES = re.compile(r"""^$|^[\s,\[\]{}#&*!|>'"%@`]|^[-?:](\s|$)|^(---|\.\.\.|<<$)|[\s:]$|: | #""")
_NEEDS_QUOTES_IN_BRACES = re.compile(r"[,\[\]{}]|^[?:]")


def write_scalar(text: str, in_braces: bool = False) -> str:
    if not text.isprintable():
        escaped = json.dumps(text, ensure_ascii=False)
        return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped)
    # The loader takes a plain scalar with an open quote or bracket for an expression that YAML has cut short.
    is_open = text.count("(") > text.count(")") or any(text.count(mark) % 2 for mark in "\"'`")
    if is_open or _NEEDS_QUOTES.search(text) or (in_braces and _NEEDS_QUOTES_IN_BRACES.search(text)):
        return "'" + text.replace("'", "''") + "'"
    return text


def write_flow(value: Value) -> str:
    if isinstance(value, str):
        return write_scalar(value, True)
    if isinstance(value, list):
        return f"[{', '.join(map(write_flow, value))}]"
    return "{" + ", ".join(f"{write_scalar(key, True)}: {write_flow(inner)}" for key, inner in value.items()) + "}"


def write_item(key: str | None, value: Value, column: int, path: Sequence[str]) -> str:
    """An entry of a block, or without a key an item of one, that starts at `column`. `path` leads to the value."""
    head = "-" if key is None else write_scalar(key) + ":"
    if isinstance(value, str):
        return f"{head} {write_scalar(value)}"
    flow = write_flow(value)
    if not value or (fits_braces(value, path) and column + len(head) + 1 + len(flow) <= WIDTH):
        return f"{head} {flow}"
    indent = "\n" + " " * (column + 2)
    pairs = value.items() if isinstance(value, dict) else [(None, inner) for inner in value]
    lines = indent.join(write_item(name, inner, column + 2, [*path, name or ""]) for name, inner in pairs)
    return head + (" " if key is None else indent) + lines


def fits_braces(value: Value, path: Sequence[str]) -> bool:
    """A path begins with a section and a declaration's name."""
    return len(path) > 2 and path[-1] not in _LISTED and _depth(value) <= 3


def _depth(value: Value) -> int:
    if isinstance(value, str):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
