"""Finds a value in events, with the sessions of those events and the sessions that share an event with them."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import key_text
from rejoinder.inquiry.recordings import Recording
from rejoinder.inquiry.replay import Note, replay
from rejoinder.inquiry.showing import show_event, show_time, texts_in
from rejoinder.model.types import ID, TIME, TYPE, Event
from rejoinder.notations.rules.operators.sessions import SESSIONS

Identity = tuple[str, int, str]  # of an event


@dataclass(eq=False)
class _Session:
    correlation: str
    service: str
    key: Any
    events: list[Identity] = field(default_factory=list)
    end: str = "open"


class _Sessions:
    def __init__(self) -> None:
        self.all: dict[_Session, None] = {}
        self._open: dict[tuple[str, str, Any], _Session] = {}

    def around(self, events: set[Identity]) -> tuple[list[_Session], list[_Session]]:
        """Those that hold one of the events, and the others that share an event with them."""
        holding = [session for session in self.all if not events.isdisjoint(session.events)]
        shared = {event for session in holding for event in session.events}
        others = (session for session in self.all if events.isdisjoint(session.events))
        return holding, [session for session in others if not shared.isdisjoint(session.events)]

    def hear(self, note: Note, correlation: str) -> None:
        where = note.service, note.node, note.key
        if note.what == "event":
            if where not in self._open:
                self._open[where] = _Session(correlation, note.service, note.key)
                self.all[self._open[where]] = None
            self._open[where].events.append(tuple(note.details["event"][:3]))
        elif note.what == "merged":
            other = self._open.pop((*where[:2], note.details["with"]))
            self._open[where].events += other.events
            del self.all[other]
        elif note.what in ("expired", "complete"):
            self._open.pop(where).end = note.what


def search(compiled: Compiled, recording: Recording, value: str, part: bool = False, most: int = 100) -> dict[str, Any]:
    """Finds whole values in any letter case; with `part`, also inside text. Gives the newest `most` of each."""
    sought, sessions = value.casefold(), _Sessions()
    found: set[Identity] = set()
    newest: deque[tuple[int, dict[str, Any]]] = deque(maxlen=10 * most)  # they come only roughly by time

    versions = (compiled, *(version for version, _ in recording.in_effect))
    correlations = {o.id.title: o.id.name for each in versions for o in each.plan.operators if o.id.kind == SESSIONS}

    def look_at(event: Event, version: Compiled = compiled) -> None:
        if "$" not in event[TYPE]:
            shown = show_event(version, event)
            texts = (text.casefold() for text in (event[ID], *texts_in(shown["data"])))
            if any(sought in text if part else sought == text for text in texts):
                found.add((event[TYPE], event[TIME], event[ID]))
                newest.append((event[TIME], shown))

    def hear(note: Note) -> None:
        if note.what == "made":
            look_at(note.details["event"], note.version)
        elif not note.rule and note.node in correlations:
            sessions.hear(note, correlations[note.node])

    for _ in replay(compiled, recording, hear, look_at):
        pass
    holding, linked = sessions.around(found)
    return {
        "found": len(found),
        "caveats": recording.caveats,
        "events": [shown for _, shown in sorted(newest, key=lambda entry: entry[0])[-most:]],
        "sessions": [_show(compiled, session) for session in holding[-most:]],
        "linked": [_show(compiled, session) for session in linked[-most:]],
    }


def _show(compiled: Compiled, session: _Session) -> dict[str, Any]:
    name, times = f"sessions {session.correlation} in {session.service}", [event[1] for event in session.events]
    return {
        "correlation": session.correlation,
        "key": key_text(session.key),
        "state": session.end,
        "events": len(times),
        "first": show_time(min(times)),
        "last": show_time(max(times)),
        "rules": next((operator.rules for operator in compiled.plan.operators if operator.name == name), []),
    }
