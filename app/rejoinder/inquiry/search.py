"""Finds a value in events, with the sessions of those events and the sessions that share an event with them."""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import key_text
from rejoinder.inquiry.recordings import Recording
from rejoinder.inquiry.replay import Input, Note, replay
from rejoinder.inquiry.showing import show_event, show_horizon, show_time, texts_in
from rejoinder.kernel.context import Failure
from rejoinder.model.problems import counted
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TIME, TYPE
from rejoinder.notations.rules.operators.sessions import SESSIONS

Identity = tuple[str, int, str]  # of an event


@dataclass(eq=False)
class _Session:
    correlation: str
    key: Any
    events: list[Identity] = field(default_factory=list)
    end: str = "open"
    rules: list[str] = field(default_factory=list)  # as of its last event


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
                self._open[where] = _Session(correlation, note.key)
                self.all[self._open[where]] = None
            self._open[where].events.append(tuple(note.details["event"][:3]))
            operators = note.version.plan.operators_of(note.service)
            self._open[where].rules = next(each.rules for each in operators if each.id.title == note.node)
        elif note.what == "merged":
            other = self._open.pop((*where[:2], note.details["with"]))
            self._open[where].events += other.events
            del self.all[other]
        elif note.what in ("expired", "complete"):
            self._open.pop(where).end = note.what


def search(compiled: Compiled, recording: Recording, value: str, part: bool = False, most: int = 100) -> dict[str, Any]:
    """Finds whole values in any letter case; with `part`, also inside text. Gives the newest `most` of each.

    An event that the service has yet to handle has `waiting`. `dead_letters` are the records that hold the value and
    gave no event, and the events that hold it and were refused or made a step fail.
    """
    sought, sessions = value.casefold(), _Sessions()
    found: set[Identity] = set()
    newest: deque[tuple[int, dict[str, Any]]] = deque(maxlen=10 * most)  # they come only roughly by time
    letters: list[dict[str, Any]] = []
    steps: dict[tuple[Any, ...], dict[str, Any]] = {}  # the roots of those that found events set off

    versions = (compiled, *(version for version, _ in recording.in_effect))
    correlations = {o.id.title: o.id.name for each in versions for o in each.plan.operators if o.id.kind == SESSIONS}

    def look_at(given: Input) -> None:
        event = given.event
        if given.version.application.types.get(event[TYPE]):  # which the compiler's own are not
            shown = show_event(given.version, event)
            texts = (text.casefold() for text in (event[ID], *texts_in(shown["data"])))
            if any(sought in text if part else sought == text for text in texts):
                found.add((event[TYPE], event[TIME], event[ID]))
                newest.append((event[TIME], shown | {"waiting": True} if given.is_waiting else shown))

    def hear(note: Note) -> None:
        event = note.details.get("event")
        if note.what == "made":
            look_at(Input(note.version, note.details["event"], 0, False))
        elif event and tuple(event[:FIRST_ATTRIBUTE]) in found:
            steps[note.order[:3]] = shown = show_event(note.version, event)
            letters.extend([{"why": note.details["why"], "event": shown}] if note.what == "refused" else [])
        if not note.rule and note.node in correlations:
            sessions.hear(note, correlations[note.node])

    for output in replay(compiled, recording, hear, look_at):
        if isinstance(output, Failure) and (cause := steps.get(output.order[:3])):
            letters.append({"why": output.reason, "rule": output.rule, "event": cause})
    holds = re.compile(re.escape(sought) if part else rf"(?<![\w.-]){re.escape(sought)}(?![\w-]|\.\d)").search
    letters += [record._asdict() for record in recording.unreadable if holds(record.text.casefold())]
    holding, linked = sessions.around(found)
    return {
        "found": len(found),
        "until": show_horizon(recording.horizon),
        "caveats": [*recording.caveats, *_unsearched(recording)],
        "events": [shown for _, shown in sorted(newest, key=lambda entry: entry[0])[-most:]],
        "dead_letters": letters[-most:],
        "sessions": [_show(session) for session in holding[-most:]],
        "linked": [_show(session) for session in linked[-most:]],
    }


def _unsearched(recording: Recording) -> list[str]:
    if not (records := [record for record in recording.unreadable if not record.text or "\0" in record.text]):
        return []
    return [f"the value may also be in {counted(len(records), 'record')} that could not be read, such as {records[0]}"]


def _show(session: _Session) -> dict[str, Any]:
    times = [event[1] for event in session.events]
    return {
        "correlation": session.correlation,
        "key": key_text(session.key),
        "state": session.end,
        "events": len(times),
        "first": show_time(min(times)),
        "last": show_time(max(times)),
        "rules": session.rules,
    }
