"""Follows a response back through the events that caused it, to the inputs.

A response names its causes by their ids, and inputs can share one. The past is then played once more with an id of its
own for each of them, which shows the very events that the rules kept.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import cause_ids, key_text
from rejoinder.inquiry.recordings import Recording, Renamed
from rejoinder.inquiry.replay import Input, Note, inputs_of, replay
from rejoinder.inquiry.showing import show_event
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import NEVER
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TIME, TYPE, Event

MOST_DEPTH = 100


class _Position(NamedTuple):
    """It tells apart the inputs that share an id."""

    time: int
    offset: int
    type: str
    id: str

    @classmethod
    def of(cls, event: Event, offset: int) -> "_Position":
        return cls(event[TIME], offset, event[TYPE], str(event[ID]))


def _causes_of(note: Note) -> list[str]:
    return cause_ids(note.details["provenance"])


def _place_of(note: Note) -> tuple[Any, ...]:
    """Where an event was made. No id is part of it."""
    return note.order, note.rule, note.details["event"][TYPE]


class _Past:
    """What one replay made."""

    def __init__(self, compiled: Compiled, recording: Recording) -> None:
        self.made: dict[str, list[Note]] = defaultdict(list)  # by id
        self.late: set[tuple[str, int]] = set()  # the ids and own times of late inputs
        self.dropped: set[_Position] = set()
        for _ in replay(compiled, recording, self._hear):
            pass

    def _hear(self, note: Note) -> None:
        if not (event := note.details.get("event")):
            return
        if note.what == "made" or (note.what == "passed" and event[ID] not in _causes_of(note)):
            self.made[event[ID]].append(note)
        elif note.what in ("duplicate", "refused"):
            self.dropped.add(_Position.of(event, note.order[2]))
        elif type(event[ID]) is LateId and event[TIME] < note.order[0]:
            self.late.add((event[ID], event[TIME]))

    def maker(self, identity: str, before: int) -> Note | None:
        notes = (note for note in self.made.get(identity, ()) if note.order[0] <= before)
        return max(notes, key=lambda note: (note.what == "made", note.order), default=None)

    def at(self, place: tuple[Any, ...]) -> Note | None:
        return next((note for notes in self.made.values() for note in notes if _place_of(note) == place), None)

    def ancestors(self, identity: str) -> set[str]:
        found, waiting = set(), [identity]
        while waiting:
            if (each := waiting.pop()) not in found:
                found.add(each)
                waiting += [cause for note in self.made.get(each, ()) for cause in _causes_of(note)]
        return found


def chain(compiled: Compiled, recording: Recording, response: str, time: int = NEVER) -> dict[str, Any] | None:
    """The last event with that id up to `time`, as `event`. If a rule made it, there are also `rule`, `session`, the
    `key` that explains it, and the same for its `causes`.

    A late input has `late`, and what follows from one has `late_cause`.
    """
    past = _Past(compiled, recording)
    wanted = past.ancestors(response)
    found = (each for each in inputs_of(compiled, recording) if each.event[ID] in wanted)
    inputs = {_Position.of(each.event, each.offset): each for each in found}
    if not (note := past.maker(response, time)):
        return next((link for link in _Links(past, past, inputs, {}).of(response, time, 0) if "event" in link), None)
    if names := _own_ids(inputs, past.dropped, note.order[0]):
        again = _Past(compiled, Renamed(recording, _renaming(names)))
        if twin := again.at(_place_of(note)):  # unless rules read the ids, and so did something else
            return _Links(past, again, inputs, names).made(twin, 0)[0]
    return _Links(past, past, inputs, {}).made(note, 0)[0]


def _own_ids(positions: Iterable[_Position], dropped: set[_Position], before: int) -> dict[_Position, str]:
    """The last input up to `before` keeps its id, for rules that read it. A copy stays one of the input before it."""
    sharing: dict[str, list[_Position]] = defaultdict(list)
    for position in sorted(positions):
        sharing[position.id] += [position] if position.time <= before else []
    names = {}
    for identity, alike in sharing.items():
        to_come = sum(position not in dropped for position in alike)
        for position in alike:
            to_come -= position not in dropped
            if to_come:
                names[position] = f"{identity}\0{to_come}"
    return names


def _renaming(names: Mapping[_Position, str]) -> Callable[[Event, int], str]:
    return lambda event, offset: names.get(_Position.of(event, offset), event[ID])


class _Links:
    """It follows the ids of `traced`, in which the inputs have these `names`, and shows the events of `true`."""

    def __init__(
        self, true: _Past, traced: _Past, inputs: Mapping[_Position, Input], names: Mapping[_Position, str]
    ) -> None:
        self._true, self._traced = true, traced
        self._originals = {_place_of(note): note for notes in true.made.values() for note in notes}
        self._inputs: dict[str, list[Input]] = defaultdict(list)  # oldest first
        for position in sorted(inputs.keys() - true.dropped):
            self._inputs[names.get(position, position.id)].append(inputs[position])
        self._shown: set[tuple[Any, ...]] = set()

    def of(self, identity: str, before: int, depth: int) -> list[dict[str, Any]]:
        note = self._traced.maker(identity, before)
        inputs = [each for each in self._inputs.get(identity, ()) if each.event[TIME] <= before]
        if note and (note.what == "made" or not inputs):
            return self.made(note, depth)
        if not inputs:
            return [{"id": identity}]
        event = inputs[-1].event
        link: dict[str, Any] = {"event": show_event(inputs[-1].version, event)}
        return [link | {"late": True} if (event[ID], event[TIME]) in self._true.late else link]

    def made(self, note: Note, depth: int) -> list[dict[str, Any]]:
        """An event that only the compiler knows of gives way to its own causes."""
        place = _place_of(note)
        is_followed = place not in self._shown and depth < MOST_DEPTH
        self._shown.add(place)
        ids = _causes_of(note) if is_followed else []
        causes = [cause for each in ids for cause in self.of(each, note.order[0], depth + 1)]
        if note.what == "passed":
            return causes
        original = self._originals.get(place, note)
        event = original.details["event"]
        link: dict[str, Any] = {
            "event": show_event(original.version, event),
            "rule": note.rule,
            "session": key_text(original.key),
            "key": self._key_of(original),
        }
        if type(event[ID]) is LateId:
            link["late_cause"] = True
        return [link | {"causes": causes} if is_followed else link]

    def _key_of(self, note: Note) -> str | None:
        """For `explain`: the session; else the instance whose update set it off; else the id of its last cause."""
        if note.key is not None or not (ids := _causes_of(note)):
            return key_text(note.key)
        if cause := self._true.maker(ids[-1], note.order[0]):
            update = cause.details["event"]
            if update[TYPE].endswith("$update"):
                kind = cause.version.context.objects[update[TYPE].removesuffix("$update")]
                return key_text(tuple(update[FIRST_ATTRIBUTE:][: len(kind.key)]))
        return ids[-1]
