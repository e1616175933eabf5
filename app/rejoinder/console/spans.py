"""YAML as stretches of its text, so that an edit can touch just what it changes.

A scalar is its text as written: the application's types decide whether `007` is a number.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from typing_extensions import TypeAliasType

from rejoinder.console.errors import CannotMeet
from rejoinder.model.document import MOST_DEPTH

Value = TypeAliasType("Value", "str | list[Value] | dict[str, Value]")
MERGE = "<<"
_CACHED_CHARACTERS = 1_000_000
_DASH = re.compile(r"^ *(-)(?=\s|$)", re.MULTILINE)


class Item(NamedTuple):
    start: int  # of its key, or its dash
    key: Span | None
    content: Span

    @property
    def name(self) -> str:
        return str(self.key.value) if self.key else ""


@dataclass
class Span:
    start: int
    end: int
    value: Value
    items: list[Item] = field(default_factory=list)  # a scalar and an alias have none
    is_block: bool = False

    def item(self, name: str) -> Item | None:
        return next((item for item in self.items if item.key and item.name == name), None)

    def path_to(self, index: int) -> list[str]:
        """The keys and positions that lead to a place in the text."""
        for position, item in enumerate(self.items):
            if item.start <= index < max(item.content.end, item.start + 1):
                return [item.name if item.key else str(position), *item.content.path_to(index)]
        return []


def _weight(documents: list[Span]) -> int:
    return 100 + sum(root.end - root.start for root in documents)


@cached(LRUCache(_CACHED_CHARACTERS, _weight), lock=Lock())
def read_spans(text: str) -> list[Span]:
    """The documents of a text whose lines end in `\\n`. They are shared, so do not change them. Raises Refused."""
    try:
        return _Reader(text).documents()
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise CannotMeet(
            f"This is not YAML: {getattr(error, 'problem', 'it holds a control character')}{where}"
        ) from None
    except (OverflowError, ValueError, AssertionError):
        raise CannotMeet("This is not YAML: an escape is out of range") from None


def has_alias(text: str) -> bool:
    return any(isinstance(event, events.AliasEvent) for event in YAML(typ="safe", pure=True).parse(text))


def column_of(text: str, index: int) -> int:
    return index - text.rfind("\n", 0, index) - 1


def index_of(text: str, line: int, column: int) -> int:
    """Both count from 1."""
    return sum(len(each) + 1 for each in text.split("\n")[: line - 1]) + column - 1


def line_end(text: str, index: int) -> int:
    found = text.find("\n", index)
    return len(text) if found < 0 else found


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[Any] = iter(YAML(typ="safe", pure=True).parse(text))
        self._anchors: dict[str, Value] = {}

    def documents(self) -> list[Span]:
        return [self._span(event, 0) for event in self._events if isinstance(event, events.NodeEvent)]

    def _span(self, event: Any, depth: int) -> Span:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise CannotMeet(f"No anchor `&{event.anchor}` comes before this alias")
            return Span(start, end, self._anchors[event.anchor])
        if depth > MOST_DEPTH:
            raise CannotMeet(f"This is nested more than {MOST_DEPTH} deep")
        if isinstance(event, events.ScalarEvent):
            value = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
            span = Span(start, start + len(self._text[start:end].rstrip()), value)
        else:
            span = self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = span.value
        return span

    def _collection(self, opening: Any, depth: int) -> Span:
        children = []
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            children.append(self._span(event, depth + 1))
        span = Span(opening.start_mark.index, event.end_mark.index, [], is_block=not opening.flow_style)
        if isinstance(opening, events.SequenceStartEvent):
            span.value = [child.value for child in children]
            for child in children:
                start = self._dash(span) if span.is_block else child.start
                span.items.append(Item(start, None, _placed(child, start + 1)))
        else:
            for key, child in zip(children[::2], children[1::2], strict=True):
                colon = re.compile(r"\s*:|").match(self._text, key.end)
                span.items.append(Item(key.start, key, _placed(child, colon.end() if colon else key.end)))
            span.value = _mapping(span.items)
        if span.is_block:
            span.end = span.items[-1].content.end
        return span

    def _dash(self, span: Span) -> int:
        after = span.items and _DASH.search(self._text, span.items[-1].content.end)
        return after.start(1) if after else self._text.rfind("-", 0, self._text.index("-", span.start) + 1)


def _placed(span: Span, fallback: int) -> Span:
    """The parser puts a missing value at whatever follows it."""
    if span.start == span.end:
        span.start = span.end = fallback
    return span


def _mapping(items: list[Item]) -> dict[str, Value]:
    own = {item.name: item.content.value for item in items}
    if isinstance(merged := own.get(MERGE), dict):
        del own[MERGE]
        own |= {key: value for key, value in merged.items() if key not in own}
    return own
