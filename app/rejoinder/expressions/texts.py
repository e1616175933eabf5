"""Quoted text in the expressions of YAML, CEDL and Dura."""

import re

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
_ESCAPE = re.compile(r"\\(.)", re.S)
QUOTE_HINT = "a backslash is only a backslash; inside text, write its quote twice"


def read_text(written: str) -> str:
    if written.startswith("e"):
        return _ESCAPE.sub(lambda found: _ESCAPES.get(found[1], found[0]), written[2:-1])
    mark = written[0]
    return written[1:-1].replace(mark * 2, mark)


def seems_to_escape_a_quote(source: str, error_at: int) -> bool:
    line = source[source.rfind("\n", 0, error_at) + 1 : error_at + 1]
    return bool(re.search(r"""\\["'](?![,)\]])""", line))
