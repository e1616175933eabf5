"""Finds optional attributes that are in no record while a field with a near name is, and so are null by mistake."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, Protocol, runtime_checkable

from rejoinder.formats.json_keys import Steps, folded, path_of, steps_of
from rejoinder.formats.mapping import Record, find_attribute, is_outside, kind_of
from rejoinder.model.channels import Source
from rejoinder.model.types import TYPE, Event, EventType
from rejoinder.model.values import BadValue

FIRST = 200  # records that are all looked at
_THEN_EVERY = 4000
MOST_DEPTH = 4
_MOST_NAMES = 500
_LONGEST_NAME = 100
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")


@runtime_checkable
class Named(Protocol):
    """A record's body, in a format other than JSON."""

    def names(self) -> Iterator[str]:
        """Its fields, each as a source's `fields` would name it. It may leave out those that the source reads."""


class NearMiss(NamedTuple):
    attribute: str
    field: str

    @property
    def cause(self) -> str:
        return f"`{self.attribute}` was in no record, but `{self.field}` was"

    @property
    def remedy(self) -> str:
        return f"If that is meant, give the source `fields: {{{self.attribute}: {self.field}}}`"


class Unseen:
    """Of one source. Its reader shows it the records that are `due`, and then all events."""

    def __init__(self, source: Source) -> None:
        self._source = source
        kinds = [source.table.put] if source.table else source.event_types()
        self._kinds = {kind.name: kind for kind in kinds}
        self._unseen = {kind.name: names for kind in kinds if (names := _optional(source, kind))}
        self._absent: dict[str, dict[str, str | None]] = {}  # by type and attribute: the near field, if any
        read = (*source.paths(), *(source.path_of(name) for kind in kinds for name in kind.attributes))
        self._read = {folded(steps[: n + 1]) for steps in map(steps_of, read) for n in range(len(steps))}
        self._paths = frozenset(read)
        self._records = 0

    @property
    def is_watching(self) -> bool:
        return bool(self._unseen)

    def due(self, count: int) -> list[int]:
        """Which of the next records to `look` at."""
        start = self._records
        self._records += count
        later = range(-start % _THEN_EVERY, count, _THEN_EVERY)
        return sorted({*range(min(FIRST - start, count)), *later}) if self._unseen else []

    def look(self, record: Record) -> None:
        with suppress(BadValue):
            kind = None if record.deletes or record.lacks_row else kind_of(self._source, record)
            if kind and kind.name in self._unseen:
                self._look(kind, record)

    def _look(self, kind: EventType, record: Record) -> None:
        fields = None
        for name in sorted(self._unseen[kind.name]):
            if find_attribute(self._source, kind, kind.attributes[name], record):
                self._saw(kind.name, name)
            elif not self._absent.setdefault(kind.name, {}).get(name):
                fields = self._unread_fields(record) if fields is None else fields
                self._absent[kind.name][name] = _nearest(self._source.path_of(name), fields)

    def _unread_fields(self, record: Record) -> tuple[str, ...]:
        body, names = record.body, iter(list[str]())
        if record.json is not None:
            names = (path_of(keys) for keys in _keys(body.scalar(), ()) if folded(keys) not in self._read)
        elif isinstance(body, Named):
            names = (name for name in body.names() if name not in self._paths)
        return tuple(name for name in islice(names, _MOST_NAMES) if len(name) <= _LONGEST_NAME)

    def note(self, events: Sequence[Event]) -> None:
        """Costs nothing unless a record that was looked at lacked an attribute that none has had since."""
        for label, absent in list(self._absent.items()):
            kind = self._kinds[label]
            own = events if self._source.type else [event for event in events if event[TYPE] == label]
            for name in list(absent):
                held = list(map(itemgetter(kind.position(name)), own))
                if held.count(kind.attributes[name].default) < len(held):
                    self._saw(label, name)

    def _saw(self, label: str, name: str) -> None:
        self._unseen[label].remove(name)
        self._absent.get(label, {}).pop(name, None)
        if not self._unseen[label]:
            del self._unseen[label]
        if not self._absent.get(label, True):
            del self._absent[label]

    def near_misses(self) -> list[NearMiss]:
        found = (NearMiss(name, near) for absent in self._absent.values() for name, near in absent.items() if near)
        return sorted(set(found))


def _optional(source: Source, kind: EventType) -> set[str]:
    """An attribute that `fields` maps to its own name is known to be right."""
    paths = {name: source.fields.get(name) for name, attribute in kind.attributes.items() if not attribute.required}
    return {name for name, path in paths.items() if path != name and not is_outside(path or "")}


def _keys(value: Any, before: Steps) -> Iterator[Steps]:
    if isinstance(value, dict) and len(before) < MOST_DEPTH:
        for key, item in value.items():
            yield (keys := (*before, str(key)))
            yield from _keys(item, keys)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


@lru_cache(256)
def _nearest(path: str, fields: tuple[str, ...]) -> str | None:
    nearness, best = max(((_nearness(path, field), field) for field in fields), default=(0, None))
    return best if nearness >= 0.8 else None


def _nearness(path: str, field: str) -> float:
    """From 0 to 1. Names that differ in a number or in one whole word, as `minTemp` and `maxTemp` do, are not near."""
    ours, theirs = _letters(path), _letters(field)
    if ours == theirs:
        return 1
    shorter, longer = sorted((ours, theirs), key=len)
    if len(shorter) < 3 or re.sub(r"\d", "", ours) == re.sub(r"\d", "", theirs):
        return 0
    our_last, their_last = (_letters(re.split(r"[./]", name)[-1]) for name in (path, field))
    if our_last == their_last and len(our_last) > 4:  # at another depth
        return 0.9
    our_words, their_words = ([word.casefold() for word in _WORD.findall(name)] for name in (path, field))
    ours_alone = "".join(word for word in our_words if word not in their_words)
    theirs_alone = "".join(word for word in their_words if word not in our_words)
    if not ours_alone or not theirs_alone:  # one has a word more, such as a unit
        is_as_deep = path.count(".") == field.count(".")
        return 0.8 if is_as_deep and len(shorter) > 3 and 2 * len(shorter) >= len(longer) else 0
    short, long = sorted((ours_alone, theirs_alone), key=len)
    if (len(short) > 3 and long.startswith(short)) or sorted(short) == sorted(long):  # cut short, or letters swapped
        return 0.85
    return SequenceMatcher(None, short, long).ratio()
