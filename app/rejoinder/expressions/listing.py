"""Generated code as people read it.

What is compiled holds no names of users, so rules of one form share it. The names travel beside it, in labels and in
marks that are taken out before compiling. A listing puts them in, and does just what the compiled code does.
"""

import builtins
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import isfinite

_INDEX, _COMMENT, _END = "\x01", "\x02", "\x03"
_MARK = re.compile(f"[{_INDEX}{_COMMENT}][^{_END}]*{_END}")
_COMMENTS = re.compile(f"{_COMMENT}([^{_END}]*){_END}")
_SUBSCRIPT = re.compile(r"\b(\w+)\[(\d+)\]")
_WORD = re.compile(rf"""(?<![\w.'"])(\w+)(?:{_INDEX}(\w*){_END})?""")
_INDENT = "    "
_LONGEST_IN_PLACE = 60


@lru_cache(maxsize=4096)
def identifier(*words: object) -> str:
    text = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", "_".join(map(str, words))).strip("_")
    safe = "".join(character for character in text if f"_{character}".isidentifier())
    return safe if safe.isidentifier() else f"_{safe}"


def index(position: int, *words: object) -> str:
    """The source of a position in a tuple or a list. A listing names it by these words."""
    return f"{position}{_INDEX}{identifier(*words)}{_END}"


def commented(line: str, comment: str) -> str:
    return f"{_COMMENT}{_escaped(comment)}{_END}{line}"


def unmarked(source: str) -> str:
    return _MARK.sub("", source)


def _escaped(text: str) -> str:
    return text if text.isprintable() else ascii(text)


@dataclass
class Labels:
    title: str = ""
    variables: dict[str, tuple[object, ...]] = field(default_factory=dict)  # the words for each numbered one
    positions: dict[str, Mapping[int, str]] = field(default_factory=dict)  # by variable: the names of what it holds


class Listing:
    """A constant without a label is shown in its place, if it is a short literal."""

    def __init__(self, body: str, labels: Labels, constants: Mapping[str, object], wires: Sequence[str]) -> None:
        self._labels, self._constants, self._wires = labels, constants, wires
        self._lines = body.split("\n")
        self._taken = {*keyword.kwlist, *dir(builtins), "constants", "wires", *constants, *wires}
        self._taken.update(word for word, _ in _WORD.findall(unmarked(body)))
        self._indexes: dict[tuple[str, str], str] = {}  # by position and label
        self._shared: dict[str, str] = {}  # what stands for each name that all functions see
        self._locals: dict[str, str] = {}  # the same within the function at hand

    def __str__(self) -> str:
        given = [*self._constant_lines(), *self._wire_lines()]
        for line in map(unmarked, self._lines):
            if not line.startswith(_INDENT * 2) and not line.startswith(f"{_INDENT}def "):
                for word, _ in _WORD.findall(line):
                    self._share(word)
        body = [shown for line in self._lines for shown in self._shown(line)]
        indexes = [f"{name} = {position}" for (position, _), name in sorted(self._indexes.items(), key=lambda e: e[1])]
        title = [f"# {_escaped(self._labels.title)}"] if self._labels.title else []
        head = [_INDENT + line for line in (*indexes, *given)]
        return "\n".join([*title, "def make(constants, wires):", *head, *body, ""])

    def _named_subscript(self, found: re.Match[str]) -> str:
        variable, position = found[1], int(found[2])
        names = self._labels.positions.get(variable, {})
        return f"{variable}[{index(position, names[position])}]" if position in names else found[0]

    def _constant_lines(self) -> Iterator[str]:
        shown: dict[tuple[str, str], str] = {}  # a constant that is read in several places stands once
        for at, (name, value) in enumerate(self._constants.items()):
            is_literal, written = _is_literal(value), repr(value)
            same = self._label(name), written if is_literal else str(id(value))
            if is_literal and self._labels.variables.get(name) == () and len(written) <= _LONGEST_IN_PLACE:
                self._shared[name] = written
            elif same in shown:
                self._shared[name] = shown[same]
            else:
                shown[same] = self._share(name)
                yield f"{shown[same]} = {written if is_literal else f'constants[{at}]'}"

    def _wire_lines(self) -> Iterator[str]:
        return (f"{self._share(name)} = wires[{at}]" for at, name in enumerate(self._wires))

    def _share(self, word: str) -> str:
        if word in self._labels.variables and word not in self._shared:
            self._shared[word] = self._free(self._label(word))
            self._taken.add(self._shared[word])
        return self._shared.get(word, word)

    def _label(self, word: str) -> str:
        return identifier(*self._labels.variables.get(word, [word]) or ["constant"]).lower()

    def _free(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._taken or name in self._locals.values():
            number += 1
            name = f"{wanted}{number}"
        return name

    def _shown(self, marked: str) -> Iterator[str]:
        line = _COMMENTS.sub("", marked)
        if line.startswith((f"{_INDENT}def ", f"{_INDENT}return ")):
            self._locals = {}
            yield ""
        indent = line[: len(line) - len(line.lstrip())]
        yield from (f"{indent}# {comment}" for comment in _COMMENTS.findall(marked))
        yield _WORD.sub(self._shown_word, _SUBSCRIPT.sub(self._named_subscript, line))

    def _shown_word(self, found: re.Match[str]) -> str:
        word, label = found.groups()
        if label:
            if (word, label) not in self._indexes:
                self._indexes[word, label] = self._free(label.upper())
                self._taken.add(self._indexes[word, label])
            return self._indexes[word, label]
        if word in self._shared or word not in self._labels.variables:
            return self._shared.get(word, word)
        if word not in self._locals:
            self._locals[word] = self._free(self._label(word))
        return self._locals[word]


def _is_literal(value: object) -> bool:
    """Whether its `repr` is Python that gives it. An empty list or dictionary may be there to be filled."""
    if isinstance(value, list | dict) and not value:
        return False
    if isinstance(value, dict):
        return _is_literal([*value, *value.values()])
    if isinstance(value, list | tuple):
        return type(value) in (list, tuple) and all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, str, bytes) or (type(value) is float and isfinite(value))
