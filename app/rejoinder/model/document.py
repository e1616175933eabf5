"""YAML 1.2 as a tree whose every scalar, list and mapping knows its place."""

from __future__ import annotations

import re
from typing import Any, TypeAlias

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rejoinder.model import quoting
from rejoinder.model.problems import NOWHERE, Mistake, Place, Problems

MOST_DEPTH = 64
MOST_ALIASED_NODES = 100_000
_MOST_REPAIRS = 20
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"[-+]?[0-9]{1,100}|0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100}")
_PASTED_SPACE = re.compile(r"[ -]*([\w.-]+:)?\xa0")
_REAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class Scalar(str):
    """The text as written. `value` is what YAML makes of it, so that `007` can be a number or text as its use needs."""

    place: Place = NOWHERE
    quoted: bool = False
    following: tuple[str, ...] = ()  # the further lines of a scalar that has several

    @classmethod
    def at(cls, text: str, place: Place, quoted: bool = False) -> Scalar:
        scalar = cls(text)
        scalar.place = place
        scalar.quoted = quoted
        return scalar

    @property
    def text(self) -> str:
        return self[:]

    @property
    def value(self) -> Any:
        if self.quoted:
            return self.text
        if self.lower() in _WORDS and self in (self.lower(), self.upper(), self.title()):
            return _WORDS[self.lower()]
        if _WHOLE.fullmatch(self):
            return int(self, 0 if self[:2] in ("0x", "0o") else 10)
        return float(self) if _REAL.fullmatch(self) else self.text

    def place_of(self, start: int, end: int) -> Place:
        """Where a stretch of the text stands in the file, whatever quotes, escapes and line folds lie before it."""
        lines = (self.place.source, *self.following)
        row, column = 0, self.place.column - 1
        for character in self[: start + 1]:
            if character.isspace():
                continue
            while (found := lines[row].find(character, column)) < 0:
                if row + 1 == len(lines):
                    return self.place
                row, column = row + 1, 0
            column = found + 1
        return Place(self.place.file, self.place.line + row, max(column, 1), max(end - start, 1), lines[row])


class Items(list["Node"]):
    place: Place = NOWHERE


class Entries(dict[Scalar, "Node"]):
    place: Place = NOWHERE


Node: TypeAlias = Scalar | Items | Entries


def plain(node: Node) -> Any:
    if isinstance(node, Scalar):
        return node.value
    if isinstance(node, Items):
        return [plain(item) for item in node]
    return {key.text: plain(value) for key, value in node.items()}


def parse(text: str, file: str, problems: Problems) -> list[Node]:
    """The documents of a file. Raises Mistake if it is not YAML.

    An expression that YAML breaks is reported and quoted here, so that the rest of the file is still checked.
    """
    lines = re.split(r"\r\n|\n|\r", text)
    for _ in range(_MOST_REPAIRS):
        tree = _Tree(lines, file)
        try:
            documents = tree.documents()
        except MarkedYAMLError as error:
            marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
            suspects = [*tree.unbalanced, *(mark.line for mark in marks), marks[0].line - 1]
            if not any(_repair(lines, row, file, problems) for row in suspects):
                raise _not_yaml(error, tree.place(marks[0]), lines) from None
        except YAMLError as error:
            row = "\n".join(lines).count("\n", 0, getattr(error, "position", 0))
            raise Mistake("this is not YAML: it holds a control character", Place(file, row + 1)) from None
        except (OverflowError, ValueError, AssertionError):  # the parser does not check these two itself
            raise Mistake(
                "this is not YAML: a `\\U` escape or the `%YAML` version is out of range", Place(file)
            ) from None
        else:
            if not any(_repair(lines, row, file, problems) for row in tree.unbalanced):
                for problem in tree.problems.in_order():
                    problems.add(problem)
                return documents
    raise Mistake("too many expressions in this file need quotes to read on", Place(file))


def _not_yaml(error: MarkedYAMLError, place: Place, lines: list[str]) -> Mistake:
    for row, line in enumerate(lines[: place.line], 1):  # the parser stumbles only on a later line
        if found := _PASTED_SPACE.match(line):
            at = Place(place.file, row, found.end(), 1, line)
            return Mistake("this is not YAML: it has a no-break space here", at, "write an ordinary space")
    hint = "indent with spaces, not tabs" if "\t" in place.source[: place.column] else ""
    if "${" in place.source:
        hint = 'inside brackets or braces, write "${…}" in quotes'
    return Mistake(f"this is not YAML: {error.problem}", place, hint)


def _repair(lines: list[str], row: int, file: str, problems: Problems) -> bool:
    broken = quoting.find_broken(lines[row], quoting.parent_key(lines, row)) if 0 <= row < len(lines) else None
    if broken:
        start, end, why = broken
        line = lines[row]
        quoted = quoting.quote(lines[row][start:end])
        place = Place(file, row + 1, start + 1, end - start, line)
        problems.error(f"YAML breaks this expression because it {why}", place, f"write {quoted}")
        lines[row] = line[:start] + quoted + line[end:]
    return bool(broken)


class _Tree:
    """Builds nodes from the parser's events, which keeps nesting and aliases within bounds."""

    def __init__(self, lines: list[str], file: str) -> None:
        self.lines = lines
        self.file = file
        self.problems = Problems()
        self.unbalanced: list[int] = []  # rows where YAML may have cut an expression short
        self._events = iter(YAML(typ="safe", pure=True).parse("\n".join(lines)))
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._nodes = self._aliased = 0

    def place(self, start: Any, end: Any = None) -> Place:
        source = self.lines[start.line] if start.line < len(self.lines) else ""
        stop = start.column + 1 if end is None else end.column if end.line == start.line else len(source)
        return Place(self.file, start.line + 1, start.column + 1, max(stop - start.column, 1), source)

    def documents(self) -> list[Node]:
        return [self._node(event, 0) for event in self._events if isinstance(event, events.NodeEvent)]

    def _node(self, event: Any, depth: int) -> Node:
        place = self.place(event.start_mark, event.end_mark)
        before = self._nodes
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, place)
        if depth > MOST_DEPTH:
            raise Mistake(f"this is nested more than {MOST_DEPTH} deep", place)
        self._nodes += 1
        node: Node
        if isinstance(event, events.ScalarEvent):
            node = self._scalar(event, place)
        elif isinstance(event, events.SequenceStartEvent):
            node = Items(self._children(depth))
        else:
            node = self._entries(self._children(depth))
        node.place = place
        if event.anchor:
            self._anchors[event.anchor] = node, self._nodes - before
        return node

    def _alias(self, anchor: str, place: Place) -> Node:
        if anchor not in self._anchors:
            raise Mistake(f"no finished anchor `&{anchor}` comes before this alias", place)
        node, size = self._anchors[anchor]
        self._nodes += size
        self._aliased += size
        if self._aliased > MOST_ALIASED_NODES:
            raise Mistake(f"this file's aliases stand for more than {MOST_ALIASED_NODES:,} values", place)
        return node

    def _scalar(self, event: Any, place: Place) -> Scalar:
        try:
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")  # joins an escaped pair
        except UnicodeError:
            raise Mistake("this text holds half of a surrogate pair", place) from None
        scalar = Scalar.at(text, place, quoted=bool(event.style) or str(event.tag).endswith(":str"))
        if str(event.tag).startswith("!"):  # `when: ! ok` would silently mean `ok`
            raise Mistake("YAML takes this `!` for a tag", place, "write `not`, or put text in quotes")
        scalar.following = tuple(self.lines[place.line : event.end_mark.line + 1])
        if not event.style and quoting.looks_cut(text, place.source[place.column - 1 + len(text) :]):
            self.unbalanced.append(place.line - 1)
        return scalar

    def _children(self, depth: int) -> list[Node]:
        children = []
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        return children

    def _entries(self, children: list[Node]) -> Entries:
        entries = Entries()
        merged = Entries()
        for key, value in zip(children[::2], children[1::2], strict=True):
            if isinstance(value, Scalar) and not (value or value.quoted):
                value.place = key.place  # the parser puts a missing value where the next token starts
            if not isinstance(key, Scalar):
                self.problems.error("a key must be plain text", key.place)
            elif key == "<<" and isinstance(value, Entries):
                merged.update(value)
            elif key in entries:
                first = next(other for other in entries if other == key)
                self.problems.error(f"`{key}` is defined twice", key.place, also=first.place)
            else:
                entries[key] = value
        entries.update({key: value for key, value in merged.items() if key not in entries})
        return entries
