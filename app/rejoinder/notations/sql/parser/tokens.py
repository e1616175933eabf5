"""Cuts SQL text into statements of tokens, and tells keywords from names."""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator, Mapping

from lark import Token

from rejoinder.model import times
from rejoinder.model.problems import Place
from rejoinder.notations.sql.parser.tree import Name

UNITS = {
    spelling: size
    for names, size in {
        "MICROSECOND": 1,
        "MILLISECOND": times.MILLISECOND,
        "SECOND SEC": times.SECOND,
        "MINUTE MIN": times.MINUTE,
        "HOUR": times.HOUR,
        "DAY": times.DAY,
        "WEEK": 7 * times.DAY,
    }.items()
    for name in names.split()
    for spelling in (name, name + "S")
}
MONTHS = {name + plural: size for name, size in {"MONTH": 1, "QUARTER": 3, "YEAR": 12}.items() for plural in ("", "S")}
SIDES = {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}
RESERVED = ("SELECT", "FROM", "WHERE", "AND", "OR", "NOT", "AS", "NULL", "HAVING", "WHEN", "THEN")
_TOKENS = re.compile(
    r"""(?P<SPACE>[\s\ufeff]+|--[^\n]*|/\*.*?\*/)
    |(?P<UNCLOSED>/\*.*)
    |(?P<SHORT_DURATION>(?:[0-9]+(?:\.[0-9]+)?(?:ms|us|[wdhms]))+(?!\w))
    |(?P<NUMBER>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w))
    |(?P<WORD>[^\W\d]\w*)
    |(?P<QUOTED>"(?:[^"\n]|"")+"|`[^`\n]+`)
    |(?P<TEXT>'(?:[^'\n]|'')*')
    |(?P<INPUT>\$[^\W\d]\w*)
    |(?P<COMPARATOR><>|!=|<=|>=|<|>)
    |(?P<DIVIDER>[/%])
    |(?P<SIGN>\{-|-\}|\|\||==|=>|::|\w+|.)""",
    re.VERBOSE | re.DOTALL,
)
# These are keywords only before one of these tokens, so a column can have such a name.
_ONLY_BEFORE = {
    **dict.fromkeys(
        ("ISTREAM", "DSTREAM", "RSTREAM", "CAST", "TRY_CAST", "POSITION", "PERMUTE", "FILTER", "UNNEST"), ("(",)
    ),
    "TIMESTAMP": ("TEXT",),
    "DATE": ("TEXT",),
    "INTERVAL": ("TEXT", "NUMBER"),
}
_HAS_SEVERAL_FIELDS = re.compile(r"INTERVAL '[^']*[0-9][ :-][0-9]")
_ONLY_INSIDE = {"PLACING": "OVERLAY", "RETURNING": "JSON_VALUE"}
# These keywords stand only where no alias can, so they can be one without AS.
_ALIASES_TOO: tuple[str, ...] = ("TEMPORARY", "INTO", "SYSTEM_TIME", "NULLS", "CURRENT", "PRECEDING")
_ALIASES_TOO += ("DATE", "TRY_CAST", "POSITION", "PLACING", "RETURNING", "VARYING", "WITHOUT")


class Text:
    """One file."""

    def __init__(self, file: str, text: str) -> None:
        self._file, self._text, self._lines = file, text, text.split("\n")
        self.zone = "UTC"  # as SET has it at the statement that is being read
        self._starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def statements(self) -> Iterator[list[Token]]:
        tokens: list[Token] = []
        for found in _TOKENS.finditer(self._text):
            if found[0] == ";":
                yield from [tokens] if tokens else ()
                tokens = []
            elif found.lastgroup != "SPACE":
                tokens.append(Token(str(found.lastgroup), found[0], found.start(), 1, 1, 1, 1, found.end()))
        yield from [tokens] if tokens else ()

    def between(self, start: int, end: int) -> Place:
        line = bisect_right(self._starts, start)
        return Place(self._file, line, start - self._starts[line - 1] + 1, end - start, self._lines[line - 1].rstrip())

    def place(self, token: Token) -> Place:
        return self.between(token.start_pos or 0, token.end_pos or 0)

    def name(self, token: Token) -> Name:
        text: str = token.value
        return Name(text[1:-1].replace('""', '"') if text[0] in '"`' else text, self.place(token))


def terminal(tokens: list[Token], at: int, fixed: Mapping[str, str], expected: Container[str]) -> str:
    """The grammar's terminal for a token. `fixed` gives those of keywords and signs."""
    token = tokens[at]
    if token.type not in ("WORD", "QUOTED"):
        return fixed.get(token.value, token.type) if token.type == "SIGN" else token.type
    word, before, after = token.upper(), tokens[at - 1 : at], tokens[at + 1 : at + 3]
    if _is_only_a_name(word, before, after[:1]):
        return "NAME"
    if (special := _by_neighbours(word, tokens[max(at - 6, 0) : at], after)) and special in expected:
        return special
    if word in RESERVED or (word in fixed and fixed[word] in expected and _acts_as_keyword(word, tokens, at)):
        return fixed[word]
    return "ALIAS" if "ALIAS" in expected and (word not in fixed or word in _ALIASES_TOO) else "NAME"


def _is_only_a_name(word: str, before: list[Token], after: list[Token]) -> bool:
    return "." in (*before, *after) or (word == "TABLE" and "(" not in (*before, *after) and "=>" not in before)


def _by_neighbours(word: str, before: list[Token], after: list[Token]) -> str | None:
    """The terminals that only their neighbours tell from names, or from the same word in another clause."""
    words = [token.upper() for token in before]
    follows_count = any(token.type in ("NUMBER", "TEXT") for token in before[-1:])
    if follows_count and (word in UNITS or (word in MONTHS and "INTERVAL" in words[-2:])):
        return "UNIT"
    if word in SIDES and words[-2:] == ["TRIM", "("] and after[:1] not in ([")"], [","]):
        return "SIDE"
    if word == "WITHIN" and "".join(after[:1]).upper() == "GROUP":
        return "WITHIN_GROUP"
    if word == "TO" and _HAS_SEVERAL_FIELDS.search(" ".join(words)):
        return "UP_TO"
    return None


def _call_around(tokens: list[Token], at: int) -> str:
    depth = 0
    for index in range(at - 1, 0, -1):
        depth += (tokens[index] == ")") - (tokens[index] == "(")
        if depth < 0:
            return tokens[index - 1].upper()
    return ""


def _acts_as_keyword(word: str, tokens: list[Token], at: int) -> bool:
    after = tokens[at + 1 : at + 3]
    if word in _ONLY_INSIDE:
        return _call_around(tokens, at) == _ONLY_INSIDE[word]
    if word == "NULLS":
        return "".join(after[:1]).upper() in ("FIRST", "LAST")
    if word in ("RUNNING", "FINAL"):
        return after[1:] == ["("] and after[0].type == "WORD" and after[0].upper() not in (*RESERVED, "IN", "BETWEEN")
    return word not in _ONLY_BEFORE or any(
        (token.value if token.type == "SIGN" else token.type) in _ONLY_BEFORE[word] for token in after[:1]
    )
