"""What became of one event: every rule that could have read it, and what each did with it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import cause_ids, key_text
from rejoinder.inquiry.explain import shown_note
from rejoinder.inquiry.recordings import Recording, version_at
from rejoinder.inquiry.replay import Input, Note, replay
from rejoinder.inquiry.showing import show_event
from rejoinder.inquiry.text import is_news, note_line, note_text
from rejoinder.kernel.context import Failure
from rejoinder.kernel.order import MOST_CAUSES, NEVER, consequence
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TIME, TYPE, Event
from rejoinder.notations.rules.explanation import switched_off_readers, takes
from rejoinder.planner.operators import Operator

MOST_RESPONSES = 20
NO_REASON = "it read the event, but records no reason why no response has come of it"
UNNAMED = f"a later response names only {MOST_CAUSES} of its causes, and this event may be among the others"
_ELEMENTS = slice(len(consequence(b"", b"")), None)  # of a path, which begins with its depth


@dataclass
class _Meeting:
    """Of the event and one rule."""

    key: Any  # of the session, if there is one
    explained_by: str | None
    notes: list[str] = field(default_factory=list)
    responses: list[dict[str, Any]] = field(default_factory=list)
    may_be_unnamed: bool = False  # among the causes of a response that has too many


@dataclass
class _Fate:
    """Of the events with the id at one time."""

    version: Compiled | None = None
    event: Event | None = None
    is_waiting: bool = False
    dropped: str = ""  # why it reached no rule
    meetings: dict[str, _Meeting] = field(default_factory=dict)  # by rule


class _Follower:
    def __init__(self, identity: str) -> None:
        self._identity = identity
        self.fates: dict[int, _Fate] = defaultdict(_Fate)  # by the event's time
        self._roots: dict[tuple[Any, ...], _Fate] = {}  # by the input or timer that led to the steps that handle it
        self._handled: dict[tuple[Any, ...], dict[bytes, str]] = defaultdict(dict)  # by root and path: the event's id

    def see(self, given: Input) -> None:
        if given.event[ID] == self._identity:
            fate = self.fates[given.event[TIME]]
            fate.version, fate.event, fate.is_waiting = given.version, given.event, given.is_waiting

    def hear(self, note: Note) -> None:
        event = note.details.get("event") or note.details.get("change")
        if note.what == "made":
            self._hear_of_response(note)
            self.see(Input(note.version, note.details["event"], 0, False))
        elif not event:
            self._hear_of_effect(note)
        elif note.what != "passed":
            if event[ID] == self._identity:
                self._hear_of_arrival(note, event, self.fates[event[TIME]])
            if note.order[:3] in self._roots:
                self._handled[note.order[:3]][note.order[3][_ELEMENTS]] = event[ID]

    def _hear_of_effect(self, note: Note) -> None:
        """A silence and the later parts of a query are steps of their own, which follow from that of an event."""
        if not (meeting := self._meeting_in(note.order, note.rule)):
            return
        handled, path = self._handled[note.order[:3]], note.order[3][_ELEMENTS]
        nearest = max(filter(path.startswith, handled), key=len, default=None)
        if nearest is None or handled[nearest] != self._identity:
            return
        if is_news(shown := shown_note(note)):
            meeting.notes.append(note_line(shown))
        if nearest != path and note.what != "silenced" and meeting.key is None:
            meeting.explained_by = key_text(note.key) or meeting.explained_by

    def hear_of_failure(self, failure: Failure) -> None:
        if meeting := self._meeting_in(failure.order, failure.rule):
            meeting.notes.append(f"dead letter: {failure.reason}")

    def _meeting_in(self, order: tuple[Any, ...], rule: str) -> _Meeting | None:
        """In a step that handles the event, or follows from one that does."""
        fate = self._roots.get(order[:3])
        return fate.meetings.get(rule) if fate else None

    def _hear_of_arrival(self, note: Note, event: Event, fate: _Fate) -> None:
        if note.what in ("duplicate", "refused"):
            fate.dropped = note_text(shown_note(note))
            return
        self._roots[note.order[:3]] = fate
        if note.key is not None:
            key = key_text(note.key)
        else:
            key = key_text(tuple(event[FIRST_ATTRIBUTE:-1])) if note.what == "update" else self._identity
        for rule in [note.rule] if note.rule else _rules_in_session(note, event):
            meeting = fate.meetings.setdefault(rule, _Meeting(note.key, key))
            meeting.notes += [note_text(shown_note(note))] if note.what == "no key" else []

    def _hear_of_response(self, note: Note) -> None:
        if self._identity not in (causes := cause_ids(note.details["provenance"])):
            if len(causes) >= MOST_CAUSES:
                self._doubt(note)
            return
        met = (fate.meetings.get(note.rule) for time, fate in sorted(self.fates.items()) if time <= note.order[0])
        if meetings := [meeting for meeting in met if meeting and meeting.key in (None, note.key)]:
            meetings[-1].responses.append(show_event(note.version, note.details["event"]))
        elif meeting := self._meeting_in(note.order, note.rule):  # its session has another key than the event
            meeting.responses.append(show_event(note.version, note.details["event"]))

    def _doubt(self, response: Note) -> None:
        for time, fate in self.fates.items():
            meeting = fate.meetings.get(response.rule)
            if meeting and time <= response.order[0]:
                meeting.may_be_unnamed |= response.key is None or key_text(response.key) == meeting.explained_by


def _rules_in_session(note: Note, event: Event) -> list[str]:
    version, operators = note.version, note.version.plan.operators_of(note.service)
    return [rule for each in operators if each.id.title == note.node for rule in _takers(version, each, event[TYPE])]


def _takers(version: Compiled, operator: Operator, type_name: str) -> list[str]:
    if not any(intake.type.name == type_name for intake in operator.intakes):
        return []
    return [rule for rule in operator.rules if takes(version.context, rule, type_name)]


def _readers(version: Compiled, type_name: str) -> set[str]:
    return {rule for operator in version.plan.operators for rule in _takers(version, operator, type_name)}


def readers(compiled: Compiled, recording: Recording, identity: str, time: int = NEVER) -> dict[str, Any] | None:
    """Of the last event with that id up to `time`. `compiled` must be compiled for tracing.

    Each of `rules` has its `name`, the `key` that explains it, its `notes`, and the `responses` that the event caused.
    It is `unsure` if the event may have caused one that does not name it.
    """
    follower = _Follower(identity)
    for output in replay(compiled, recording, follower.hear, follower.see):
        if isinstance(output, Failure) and output.cause == identity:
            follower.hear_of_failure(output)
    fates = [fate for at, fate in sorted(follower.fates.items()) if at <= time and fate.event]
    if not fates:
        return None
    fate = fates[-1]
    assert fate.version and fate.event
    rules = [_shown(rule, meeting) for rule, meeting in fate.meetings.items()]
    unmet = _why_unmet(compiled, version_at(compiled, recording, fate.event[TIME]), fate.event[TYPE], fate)
    rules += [{"name": rule, "key": None, "notes": [why], "responses": []} for rule, why in unmet.items()]
    return {
        "event": show_event(fate.version, fate.event),
        "rules": sorted(rules, key=lambda rule: (not rule["responses"], rule["key"] is None, rule["name"])),
        "caveats": recording.caveats,
    }


def _shown(rule: str, meeting: _Meeting) -> dict[str, Any]:
    responses = meeting.responses[:MOST_RESPONSES]
    shown = {"name": rule, "key": meeting.explained_by, "notes": meeting.notes, "responses": responses}
    if responses:
        return shown
    if meeting.may_be_unnamed:
        return shown | {"notes": [*meeting.notes, UNNAMED], "unsure": True}
    return shown | {"notes": meeting.notes or [NO_REASON]}


def _why_unmet(latest: Compiled, then: Compiled, type_name: str, fate: _Fate) -> dict[str, str]:
    if fate.dropped:
        why = f"the event reached no rule: {fate.dropped}"
    elif fate.is_waiting:
        why = "the service has not handled the event yet"
    else:
        why = "the rule does not listen to where the event came from"
    found = dict.fromkeys(_readers(latest, type_name), "the rule did not read such events at that time")
    found |= dict.fromkeys(switched_off_readers(then.context, type_name), "the rule was switched off")
    found |= dict.fromkeys(_readers(then, type_name), why)
    return {rule: reason for rule, reason in found.items() if rule not in fate.meetings}
