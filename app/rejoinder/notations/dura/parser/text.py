"""A `.dura` file's text: places in it, and what to say when it does not parse."""

import re
from bisect import bisect_right

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from rejoinder.expressions.texts import QUOTE_HINT, seems_to_escape_a_quote
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake, Place, nearest

_OPAQUE = r"""//[^\r\n]*|"[^"\n]*"|'[^'\n]*'|\be"(?:\\.|[^"\\\n])*"|\be'(?:\\.|[^'\\\n])*'"""
_NAME = r"[^\W\d]\w*(?:-\w+)*"
_UNITS = "durations are written 250 ms, 10 sec, 5 min, 2 hours or 7 days"
_INSTEAD = {"&&": "and", "||": "or", "!": "not", "#": "//", "--": "//"}
_DESCRIBED = {"NAME": "a name", "NUMBER": "a value", "COMPARATOR": "an operator"}


class DuraText:
    def __init__(self, text: str, file: str) -> None:
        self.text, self._file = text, file
        self._starts = [0, *(found.end() for found in re.finditer(r"\r\n|\n|\r", text))]

    def place(self, start: int, end: int) -> Place:
        line = bisect_right(self._starts, start)
        first = self._starts[line - 1]
        source = self.text[first : self._starts[line] if line < len(self._starts) else None].rstrip("\r\n")
        return Place(self._file, line, start - first + 1, max(1, min(end, first + len(source)) - start), source)

    def of(self, node: Tree[Token] | Token) -> Scalar:
        where = node if isinstance(node, Token) else node.meta
        start, end = where.start_pos or 0, where.end_pos or 0
        return Scalar.at(self.text[start:end], self.place(start, end))

    def with_minus_signs(self) -> str:
        """The same text, in which `T-5` subtracts if T is a variable, although names may hold hyphens."""
        variables = set(re.findall(rf"\bvar\s+({_NAME})", re.sub(_OPAQUE, " ", self.text)))

        def split(found: re.Match[str]) -> str:
            word = found["word"]
            if not word or word in variables or word.split("-")[0] not in variables:
                return found[0]
            return word.replace("-", "\N{MINUS SIGN}")

        return re.sub(rf"{_OPAQUE}|{_NAME}(?=\s*[{{:$])|(?P<word>{_NAME})", split, self.text)

    def explain(self, error: UnexpectedInput, parser: Lark) -> Mistake:
        expected: set[str] = set()
        if isinstance(error, UnexpectedToken):
            expected = error.accepts or error.expected
        elif isinstance(error, UnexpectedCharacters):
            expected = error.allowed
        patterns = {terminal.name: terminal.pattern for terminal in parser.terminals}
        words = sorted(patterns[name].value for name in expected if name in patterns and patterns[name].type == "str")
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            end = error.token.end_pos or 0
            hint = "a rule ends with `END`" if "END" in words else "a `}` is missing" if "}" in words else ""
            return Mistake("this file ends in the middle of a rule", self.place(max(end - 1, 0), end), hint)
        at = error.pos_in_stream or 0
        found = re.compile(r"&&|\|\||--|\w+(-\w+)*|\S").match(self.text, at)
        word = found[0][:60] if found else ""
        return Mistake(f"unexpected `{word}`", self.place(at, at + len(word)), self._hint(word, at, words, expected))

    def _hint(self, word: str, at: int, words: list[str], expected: set[str]) -> str:
        if seems_to_escape_a_quote(self.text, at):
            return QUOTE_HINT
        if word in _INSTEAD:
            return f"write `{_INSTEAD[word]}`"
        if word in ('"', "'"):
            return "this quote is never closed"
        if word[:1].isalnum() and (hint := nearest(word, words)).startswith("did you mean"):
            return hint
        if re.match(r"\d+[a-z]", word) or (word.isalpha() and re.search(r"\b\d+ +$", self.text[max(at - 20, 0) : at])):
            return _UNITS
        return _choices(words, expected)


def _choices(words: list[str], expected: set[str]) -> str:
    if "NUMBER" in expected:
        words = [word for word in words if word in ("}", ")", "]", "var")]
    elif "PLUS" in expected:
        words = [word for word in words if word in ("}", ")", "]", ",", "END")]
    choices = [f"`{word}`" for word in words] + [text for name, text in _DESCRIBED.items() if name in expected]
    return "expected " + " or ".join(filter(None, (", ".join(choices[:-1]), choices[-1]))) if choices else ""
