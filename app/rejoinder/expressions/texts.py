"""Quoted text in the expressions of YAML, CEDL and Dura."""

import re

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
_ESCAPE = re.compile(r"\\(.)", re.S)
_FORMAT_1_TEXT = r"""(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_IN_EXPRESSIONS = re.compile(rf"`[^`]+`|{_FORMAT_1_TEXT}", re.S)
_IN_NOTATIONS = re.compile(rf"//[^\r\n]*|`[^`\n]+`|{_FORMAT_1_TEXT}")
QUOTE_HINT = "a backslash is only a backslash; inside text, write its quote twice"


def read_text(written: str) -> str:
    if written.startswith("e"):
        return _ESCAPE.sub(lambda found: _ESCAPES.get(found[1], found[0]), written[2:-1])
    mark = written[0]
    return written[1:-1].replace(mark * 2, mark)


def seems_to_escape_a_quote(source: str, error_at: int) -> bool:
    line = source[source.rfind("\n", 0, error_at) + 1 : error_at + 1]
    return bool(re.search(r"""\\["'](?![,)\]])""", line))


def from_format_1(source: str, is_notation: bool) -> str:
    """Format 1 read escapes in all text. Each text that has one gets the `e` that keeps its meaning."""

    def marked(found: re.Match[str]) -> str:
        if not any(character in _ESCAPES for character in _ESCAPE.findall(found["text"] or "")):
            return found[0]
        follows_word = found.start() > 0 and source[found.start() - 1].isalnum()
        return (" e" if follows_word else "e") + found[0]

    return (_IN_NOTATIONS if is_notation else _IN_EXPRESSIONS).sub(marked, source)
