"""Changes single values in the text of a YAML file, and leaves the rest of it as it is written."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events

from rejoinder.model.quoting import quote
from rejoinder.model.secrets import Keys

_WORD = re.compile(r"-?[\w.+][\w.+-]*|~|<<|")
_BEFORE_VALUE = re.compile(r"\s*[:-]")
_COMMENT = re.compile(r"[ \t]*(?<![\w&-])#[^\r\n]*")


@dataclass(frozen=True)
class Replacement:
    scalar: Callable[[Keys, str], str | None]  # a scalar's new text, which is written in quotes; None leaves it
    entries: Mapping[Keys, str] = field(default_factory=dict)  # YAML on one line, in place of a key's whole value

    def replaces(self, keys: Keys) -> bool:
        return any(keys[:length] in self.entries for length in range(len(keys) + 1))


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Comment(NamedTuple):
    start: int
    end: int
    sections: tuple[str, ...]  # the one that it stands in, or the two that it stands between


@dataclass
class _Node:
    start: int
    end: int
    keys: Keys
    event: Any
    children: list["_Node"] = field(default_factory=list)  # of a mapping, keys and values in turn
    target: "_Node | None" = None  # of an alias

    @property
    def text(self) -> str:
        return self.target.text if self.target else getattr(self.event, "value", "")

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, events.MappingStartEvent)

    def keys_of(self, position: int, keys: Keys) -> Keys:
        """Those that lead to a child, if `keys` lead here. What a mapping merges is at the mapping's own."""
        if not self.is_mapping:
            return (*keys, position)
        name = self.children[position - 1].text
        return keys if name == "<<" else (*keys, name)

    def values(self) -> Iterator[tuple[int, "_Node"]]:
        return (entry for entry in enumerate(self.children) if entry[0] % 2 or not self.is_mapping)

    def leaves(self) -> Iterator["_Node"]:
        if isinstance(self.event, events.CollectionStartEvent):
            for child in self.children:
                yield from child.leaves()
        elif self.start < self.end:
            yield self


class WrittenYaml:
    """The text must be valid YAML."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._events = iter(YAML(typ="safe", pure=True).parse(text))
        self._anchors: dict[str, _Node] = {}
        self._roots = [self._read(event, ()) for event in self._events if isinstance(event, events.NodeEvent)]

    def _read(self, event: Any, keys: Keys) -> _Node:
        start = event.start_mark.index
        length = len(self.text[start : event.end_mark.index].rstrip())
        node = _Node(start, start + length, keys, event)
        if isinstance(event, events.AliasEvent):
            node.target = self._anchors[event.anchor]
            return node
        if isinstance(event, events.CollectionStartEvent):
            while not isinstance(inner := next(self._events), events.CollectionEndEvent):
                is_key = node.is_mapping and len(node.children) % 2 == 0
                child = self._read(inner, keys if is_key else node.keys_of(len(node.children), keys))
                if child.start == child.end and node.children:  # the parser puts a missing value at what follows it
                    mark = _BEFORE_VALUE.match(self.text, node.children[-1].end)
                    child.start = child.end = mark.end() if mark else node.children[-1].end
                node.children.append(child)
            node.end = inner.end_mark.index if event.flow_style else max(child.end for child in node.children)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def uses(self) -> Iterator[tuple[Keys, Keys, str]]:
        """Each scalar value, aliases followed: where it is used, where it is written, and its text."""
        for root in self._roots:
            yield from _uses(root, ())

    def edits(self, change: Replacement) -> Iterator[Edit]:
        """An alias is written out if its value is to differ from its anchor's."""
        for root in self._roots:
            yield from _edits(root, change)

    def comments(self) -> Iterator[Comment]:
        position, before = 0, ""
        for section, leaf in self._leaves_by_section():
            yield from self._comments_in(position, leaf.start, (before, section))
            position, before = leaf.end, section
        yield from self._comments_in(position, len(self.text), (before,))

    def _leaves_by_section(self) -> Iterator[tuple[str, _Node]]:
        for root in (root for root in self._roots if root.is_mapping):
            for key, value in zip(root.children[::2], root.children[1::2], strict=True):
                yield from ((key.text, leaf) for leaf in (*key.leaves(), *value.leaves()))

    def _comments_in(self, start: int, end: int, sections: tuple[str, ...]) -> Iterator[Comment]:
        return (Comment(*found.span(), sections) for found in _COMMENT.finditer(self.text, start, end))

    def edited(self, edits: list[Edit]) -> str:
        pieces, position = [], 0
        for edit in sorted(edits):
            if edit.start >= position:  # else it lies in what is replaced already
                pieces += [self.text[position : edit.start], edit.text]
                position = edit.end
        return "".join(pieces) + self.text[position:]


def _uses(node: _Node, keys: Keys) -> Iterator[tuple[Keys, Keys, str]]:
    node = node.target or node
    if isinstance(node.event, events.ScalarEvent):
        yield keys, node.keys, node.text
    for position, child in node.values():
        yield from _uses(child, node.keys_of(position, keys))


def _edits(node: _Node, change: Replacement) -> Iterator[Edit]:
    if node.target:
        wanted = _on_one_line(node.target, node.keys, change)
        if change.replaces(node.target.keys) or wanted != _on_one_line(node.target, node.target.keys, change):
            yield Edit(node.start, node.end, wanted)
    elif isinstance(node.event, events.ScalarEvent) and (text := change.scalar(node.keys, node.text)) is not None:
        anchor = f"&{node.event.anchor} " if node.event.anchor else ""
        yield Edit(node.start, node.end, anchor + _quoted(text))
    for position, child in node.values():
        if node.is_mapping and child.keys in change.entries:
            yield Edit(node.children[position - 1].end, child.end, f": {change.entries[child.keys]}")
        else:
            yield from _edits(child, change)


def _on_one_line(node: _Node, keys: Keys, change: Replacement) -> str:
    node = node.target or node
    if keys in change.entries:
        return change.entries[keys]
    if isinstance(node.event, events.ScalarEvent):
        text = change.scalar(keys, node.text)
        return _as_written(node) if text is None else _quoted(text)
    parts = []
    for position, child in node.values():
        key = f"{_as_written(node.children[position - 1])}: " if node.is_mapping else ""
        parts.append(key + _on_one_line(child, node.keys_of(position, keys), change))
    return f"{{{', '.join(parts)}}}" if node.is_mapping else f"[{', '.join(parts)}]"


def _as_written(scalar: _Node) -> str:
    """A number or a word such as `null` must stay without quotes."""
    event = (scalar.target or scalar).event
    is_plain = not event.style and not str(event.tag).endswith(":str")
    return scalar.text if is_plain and _WORD.fullmatch(scalar.text) else _quoted(scalar.text)


def _quoted(text: str) -> str:
    return quote(text) if text.isprintable() else json.dumps(text)
