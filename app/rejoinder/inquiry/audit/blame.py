"""Finds the late events behind a response that was false or missed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import cause_ids, key_text
from rejoinder.inquiry.audit.comparison import Sent
from rejoinder.inquiry.replay import Note, replay
from rejoinder.inquiry.topics import LateEvent, TopicRecording
from rejoinder.model.types import ID, TIME, TYPE

_ANY_RULE = ""  # what reaches a session reaches all the rules of its correlation set


class _Step(NamedTuple):
    """One that made an event."""

    rule: str
    session: str | None
    time: int
    causes: tuple[str, ...]


class Blame:
    """It plays the past both ways, and follows what differs: a late event, or an event that only one way makes."""

    def __init__(self, compiled: Compiled, recordings: Iterable[TopicRecording], late: list[LateEvent]) -> None:
        self._late = sorted(late, key=lambda each: each.handled)
        self._handled = [each.handled for each in self._late]
        self._longest = max((each.handled - each.event[TIME] for each in late), default=0)
        self._inputs: dict[str, list[LateEvent]] = defaultdict(list)  # by id, which an application may declare
        for each in late:
            self._inputs[each.event[ID]].append(each)
        self._arrivals: dict[tuple[str, str | None], dict[str, int]] = defaultdict(dict)  # by rule and session
        self._updating: set[str] = set()  # the causes of updates of business objects
        first, second = (self._play(compiled, recording) for recording in recordings)
        self._differing = {name: first.get(name) or second[name] for name in first.keys() ^ second.keys()}
        self._known: dict[str, frozenset[LateEvent]] = {}
        for name, step in sorted(self._differing.items(), key=lambda entry: entry[1].time):
            self._known[name] = self._behind(step)

    def _play(self, compiled: Compiled, recording: TopicRecording) -> dict[str, _Step]:
        made: dict[str, _Step] = {}

        def hear(note: Note) -> None:
            event = note.details.get("event")
            if event and note.what == "made":
                causes = tuple(cause_ids(note.details["provenance"]))
                if event[TYPE] in note.version.application.types:
                    made[event[ID]] = _Step(note.rule, key_text(note.key), note.order[0], causes)
                else:
                    self._updating.update(cause for cause in (*causes, event[ID]) if cause in self._inputs)
            elif event and note.what == "event" and (event[ID] in self._inputs or event[ID] in made):
                self._arrivals[note.rule, key_text(note.key)].setdefault(event[ID], event[TIME])

        for _ in replay(compiled, recording, hear):
            pass
        return made

    def behind(self, sent: Sent) -> list[LateEvent]:
        causes = tuple(sent.causes) if sent.rule else (sent.envelope["id"],)
        found = self._behind(_Step(sent.rule or "", sent.session, sent.time, causes))
        return sorted(found, key=lambda each: (each.event[TIME], each.event[ID]))

    def _behind(self, step: _Step) -> frozenset[LateEvent]:
        """The closest suspects: its causes and what its session was still owed; else what its session had late before;
        else the updates of business objects that were owed; else all that was owed."""
        places = (_ANY_RULE, step.session), (step.rule, step.session), (step.rule, None)
        met = (name for place in places for name, time in self._arrivals.get(place, {}).items() if time <= step.time)
        in_session = self._late_among(met, step.time)
        owed = list(self._owed_at(step.time))
        updates = (each for each in owed if each.event[ID] in self._updating)
        closest = self._late_among(step.causes, step.time) | in_session.intersection(owed)
        return frozenset(closest or in_session or set(updates) or owed)

    def _late_among(self, names: Iterable[str], time: int) -> set[LateEvent]:
        found = set[LateEvent]()
        for name in names:
            found.update(each for each in self._inputs.get(name, ()) if each.event[TIME] <= time)
            if name in self._differing and name not in self._known:  # it was made in the same instant
                self._known[name] = frozenset()
                self._known[name] = self._behind(self._differing[name])
            found.update(self._known.get(name, ()))
        return found

    def _owed_at(self, time: int) -> Iterator[LateEvent]:
        """Those that had happened by then, and were not handled before."""
        start, end = bisect_left(self._handled, time), bisect_left(self._handled, time + self._longest + 1)
        return (each for each in self._late[start:end] if each.event[TIME] <= time)
