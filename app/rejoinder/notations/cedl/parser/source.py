"""A CEDL file's text: places in it, and what to say where it does not parse."""

import re
from bisect import bisect_right

from lark import Token, Tree, UnexpectedInput, UnexpectedToken

from rejoinder.expressions.texts import QUOTE_HINT, seems_to_escape_a_quote
from rejoinder.model.problems import Mistake, Place, nearest
from rejoinder.notations.cedl.parser.declarations import Word

_IN_CONDITIONS = {"=": "==", "&&": "and", "||": "or", "!": "not", "<>": "!=", "is": "==", "NOT": "not"}
_WORDS = ("AND", "OR", "SEQ", "TIMES", "event", "composite", "method", "for", "where", "within")
_SHOWN = {"RPAR": "`)`", "LPAR": "`(`", "LBRACE": "`{`", "RBRACE": "`}`", "COMMA": "`,`", "COLON": "`:`"}
_SHOWN |= {"NAME": "a name", "NUMBER": "a number", "STAR": "`*`", "IN": "`in`", "ALL": "`all`"}
_SHOWN |= {word.upper(): f"`{word}`" for word in _WORDS}


class CedlText:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self._starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def place(self, start: int, end: int) -> Place:
        line = bisect_right(self._starts, start)
        begins, ends = self._starts[line - 1], self._starts[line] if line < len(self._starts) else len(self.text)
        return Place(self.path, line, start - begins + 1, end - start, self.text[begins:ends].rstrip("\r\n"))

    def place_of(self, node: Token | Tree[Token]) -> Place:
        if isinstance(node, Token):
            return self.place(node.start_pos or 0, node.end_pos or 0)
        return self.place(node.meta.start_pos, node.meta.end_pos)

    def word(self, token: Token) -> Word:
        return Word(token.value.strip("`"), self.place_of(token))

    def explain(self, error: UnexpectedInput, end: int) -> Mistake:
        """`end` is where the text that was parsed ends."""
        expected = set(getattr(error, "accepts", None) or getattr(error, "allowed", None) or ())
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            last = error.token.end_pos or end
            return Mistake("this declaration ends too soon", self.place(last - 1, last), _choices(expected))
        at = error.pos_in_stream or 0
        found = re.compile(r"&&|\|\||<>|\w+|\S").match(self.text, at)
        word = found[0] if found else ""
        return Mistake(f"unexpected `{word}`", self.place(at, at + len(word)), self._hint(word, at, expected))

    def _hint(self, word: str, at: int, expected: set[str]) -> str:
        if seems_to_escape_a_quote(self.text, at):
            return QUOTE_HINT
        if word in ('"', "'", "`") and word not in self.text[at + 1 :].partition("\n")[0]:
            return "this quote is never closed"
        if word == "#" or self.text.startswith(("/*", "--"), at):
            return "a comment begins with `//`"
        if word in _IN_CONDITIONS and "COMPARATOR" in expected:
            return f"write `{_IN_CONDITIONS[word]}`"
        if re.search(r"\b(AND|OR)\s+\w+\s*$", self.text[max(0, at - 200) : at]) and "LPAR" in expected:
            return "conditions are joined by `and` and `or`; after `AND` or `OR` comes an event with its brackets"
        close = nearest(word, (known for known in _WORDS if known.upper() in expected))
        return close if close.startswith("did you") else _choices(expected)


def _choices(expected: set[str]) -> str:
    if "TEXT" in expected:
        return "expected a value"
    if "COMPARATOR" in expected:
        return "expected an operator, `within` or `;`"
    if "DURATION" in expected:
        return "expected a length of time, such as `3 hours`"
    shown = sorted(_SHOWN[name] for name in expected if name in _SHOWN)
    return "expected " + " or ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:]))) if shown else ""
