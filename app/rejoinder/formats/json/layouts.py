"""Tells the native reader where a source's JSON records hold what."""

from collections.abc import Collection
from functools import cache, partial
from typing import Any, NamedTuple

from rejoinder.formats.connect import changes
from rejoinder.formats.event_time import PLAIN
from rejoinder.formats.fast import NoFastPath, reads_outside_the_value
from rejoinder.formats.fields import JsonField
from rejoinder.formats.json_keys import folded, steps_of
from rejoinder.formats.json_readings import takes_members
from rejoinder.formats.layouts import Goal, Reading, Types, goal_of_time, types_of
from rejoinder.formats.mapping import paths_of_attributes, reads_envelopes
from rejoinder.model.channels import Source
from rejoinder.model.types import Attribute, EventType

_CLOUD_EVENTS = (("specversion", "data"), ("specversion", "data_base64"))


class Path(NamedTuple):
    steps: tuple[str, ...]
    folded: str
    written: str
    has_rival: bool  # another spelling of it may be the own one of another path


class Field(NamedTuple):
    path: Path
    reading: Reading
    is_required: bool = True  # a record without it is refused
    default: Any = None
    takes_members: bool = False  # keys with dots may add to it


class JsonLayout(NamedTuple):
    has_envelopes: bool
    # A record with all keys of one may hold its attributes deeper, and is refused.
    wrappers: tuple[tuple[str, ...], ...]
    types: Types[Field]
    envelope_time: Reading


def layout_of(source: Source) -> JsonLayout:
    """Raises NoFastPath."""
    if reads_outside_the_value(source):
        raise NoFastPath
    return JsonLayout(
        has_envelopes=reads_envelopes(source),
        wrappers=() if reads_envelopes(source) else (*changes.SHAPES, *_CLOUD_EVENTS),
        types=types_of(source, _Finder(source), source.type),
        envelope_time=_reading(goal_of_time(PLAIN)),
    )


class _Finder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._taken_in = cache(partial(paths_of_attributes, source))

    def attribute(self, kind: EventType, attribute: Attribute, goal: Goal) -> Field:
        source, name = self._source, attribute.name
        if attribute.json_name or steps_of(name) != (name,):
            raise NoFastPath  # it has two names
        may_be_in_envelope = name in source.fields and reads_envelopes(source)
        return Field(
            _path(source.path_of(name), self._taken_in(kind)),
            _reading(goal),
            is_required=attribute.required or may_be_in_envelope,
            default=attribute.default,
            takes_members=takes_members(attribute.type),
        )

    def at(self, path: str, goal: Goal) -> Field:
        return Field(_path(path), _reading(goal))


def path_of_key(key: str) -> Path:
    return Path((key,), folded([key]), key, has_rival=False)


def _path(written: str, taken: Collection[str] = ()) -> Path:
    steps = steps_of(written)
    own, text = ".".join(steps), folded(steps)
    has_rival = any("." in step for step in steps) or any(other != own and other.casefold() == text for other in taken)
    return Path(steps, text, written, has_rival)


def _reading(goal: Goal) -> Reading:
    read = goal.read
    return Reading(goal.usual, lambda value: read(JsonField(value)))
