"""Why a rule fired or did not: what happened in its sessions, step by step."""

from collections import defaultdict
from itertools import groupby
from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import cause_ids, key_text
from rejoinder.inquiry.narrowing import narrowed
from rejoinder.inquiry.recordings import Recording
from rejoinder.inquiry.replay import Input, Note, replay
from rejoinder.inquiry.showing import show_event, show_horizon, show_key, show_time, show_values, texts_in
from rejoinder.kernel.context import Failure
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import NEVER, Phase
from rejoinder.model.problems import NOWHERE, Mistake, nearest
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TIME, TYPE, Event
from rejoinder.notations.rules.explanation import RuleSessions, node_paths, sessions_among

_DROPPED = ("duplicate", "refused", "no key")


class _Shape:
    """Of a rule in one version. Later ones may give it other types, or another correlation set."""

    def __init__(self, version: Compiled, rule: str) -> None:
        operators = [operator for operator in version.plan.operators if rule in operator.rules]
        self.runs = bool(operators)
        self.sessions = sessions_among(version.context, operators)
        self.title = self.sessions.title if self.sessions else None
        self.services = {operator.service for operator in operators}
        self.types = {intake.type.name for operator in operators for intake in operator.intakes}


class _Selection:
    """Keeps the notes of one rule in the sessions that have a key."""

    def __init__(self, rule: str, key: str | None) -> None:
        self._rule, self._key = rule, key
        self._shapes: dict[int, _Shape] = {}  # by the identity of a version
        self.notes: list[Note] = []
        self._waiting: list[Event] = []
        self._wanted: set[Any] = set()  # keys of sessions; for a rule without any, ids of inputs
        self._undecided: dict[Any, list[Note]] = defaultdict(list)  # a later event may link such a session to the key
        self._step: tuple[Any, ...] = ()

    def shape(self, version: Compiled) -> _Shape:
        if id(version) not in self._shapes:
            self._shapes[id(version)] = _Shape(version, self._rule)
        return self._shapes[id(version)]

    def see(self, given: Input) -> None:
        version, event = given.version, given.event
        if given.is_waiting and event[TYPE] in self.shape(version).types and self._holds_key(version, event):
            self._waiting.append(event)

    @property
    def waiting(self) -> int:
        """The events for the key that the rule has yet to be given."""
        met = {tuple(note.details["event"][:FIRST_ATTRIBUTE]) for note in self.notes if "event" in note.details}
        return sum(tuple(event[:FIRST_ATTRIBUTE]) not in met for event in self._waiting)

    def hear(self, note: Note) -> None:
        shape = self.shape(note.version)
        is_of_sessions = not note.rule and note.node == shape.title and note.service in shape.services
        if note.what in _DROPPED:
            event = note.details["event"]
            ours = note.node == shape.title or (note.what != "no key" and event[TYPE] in shape.types)
            self.notes += [note] if ours and self._holds_key(note.version, event) else []
        elif note.what != "passed" and (note.rule == self._rule or is_of_sessions):
            if self._key is None:
                self.notes.append(note)
            elif shape.sessions:
                self._hear_in_session(note, shape.sessions)
            else:
                self._hear_alone(note)

    def _hear_in_session(self, note: Note, sessions: RuleSessions) -> None:
        key, other = note.key, note.details.get("with")
        linking = note.what == "event" and self._links_to_key(note, sessions)
        if key_text(key) == self._key or linking or (note.what == "merged" and other in self._wanted):
            self._wanted.add(key)
        if key in self._wanted or sessions.can_merge:
            self._undecided[key] += [*self._undecided.pop(other, ()), note]
        if key in self._wanted:
            self.notes += self._undecided.pop(key)
        elif note.what in ("expired", "complete"):
            self._undecided.pop(key, None)

    def _hear_alone(self, note: Note) -> None:
        """Without sessions, the key picks the events and instances that hold it, with what follows from them."""
        if note.what == "event":
            event = note.details["event"]
            chosen = key_text(note.key) == self._key or (note.key is None and self._holds_key(note.version, event))
            self._want(event[ID], chosen)
        elif note.what == "update":
            chosen = key_text(tuple(note.details["change"][3:-1])) == self._key
            self._want(note.details["change"][ID], chosen)
        elif note.what == "made":
            causes = cause_ids(note.details["provenance"])
            chosen = key_text(note.key) == self._key or not self._wanted.isdisjoint(causes)
        else:
            length = 3 if note.what == "silenced" else 4  # silence is a step of its own, after that of the event
            chosen = key_text(note.key) == self._key or note.order[:length] == self._step[:length]
        if chosen:
            self._step = note.order
            self.notes.append(note)

    def _want(self, identity: str, chosen: bool) -> None:
        """An id can come again, with an event that has nothing to do with the key."""
        if chosen:
            self._wanted.add(identity)
        else:
            self._wanted.discard(identity)

    def _holds_key(self, version: Compiled, event: Event) -> bool:
        return self._key in (None, event[ID]) or self._key in texts_in(show_event(version, event)["data"])

    def _links_to_key(self, note: Note, sessions: RuleSessions) -> bool:
        event, version = note.details["event"], note.version
        data = show_event(version, event)["data"]
        links = sessions.linking_attributes(version.context, version.application.types[event[TYPE]])
        return any(",".join(texts_in([data.get(name, event[ID]) for name in link])) == self._key for link in links)


def explain(compiled: Compiled, recording: Recording, rule: str, key: str | None = None) -> dict[str, Any]:
    """`compiled` must be compiled for tracing. Without a key, all the rule's steps are given.

    A step has `time`, `session`, `kind` (event, update, timer, tick, response or session), `notes`, maybe `event`, and
    on a service the `version` that took it. `nodes` has the last thing that each node did. `until` is how far the
    service has come, and `waiting` counts the events for the key that it has yet to handle.
    """
    selection = _Selection(rule, key)
    newest_first = [compiled, *(version for version, _ in reversed(recording.in_effect))]
    if not (last_run := next((version for version in newest_first if selection.shape(version).runs), None)):
        for version in (version for version in newest_first if rule in version.context.rules):
            why = f"`{rule}` does not run: it is switched off, or nothing reads it"
            raise Mistake(why, version.context.rules[rule])
        raise Mistake(f"there is no rule or query `{rule}`", NOWHERE, nearest(rule, compiled.context.rules))
    inputs = narrowed(compiled, recording, rule, key)
    outputs = replay(compiled, inputs, selection.hear, selection.see if recording.horizon < NEVER else None)
    failures = [output for output in outputs if isinstance(output, Failure) and output.rule == rule]
    roots = {note.order[:3]: note for note in selection.notes}
    letters = [_dead_letter(roots[failure.order[:3]], failure) for failure in failures if failure.order[:3] in roots]
    notes = sorted([*selection.notes, *letters], key=lambda note: note.order)
    steps = [_step(list(same)) for _, same in groupby(notes, lambda note: (note.order, note.key))]
    return {
        "rule": rule,
        "key": key,
        "steps": steps,
        "made": sum(step["kind"] == "response" for step in steps),
        "nodes": _last_of_each_node(notes[-1].version if notes else last_run, rule, steps),
        "until": show_horizon(recording.horizon),
        "waiting": selection.waiting,
        "unreadable": [*map(str, recording.unreadable)],
        "caveats": recording.caveats,
    }


def _dead_letter(beside: Note, failure: Failure) -> Note:
    details = {"why": failure.reason}
    return Note(beside.version, beside.number, "", failure.order, failure.rule, None, "", "dead letter", details)


def shown_note(note: Note) -> dict[str, Any]:
    """As plain data, less its event."""
    shown = {"due": show_time, "with": key_text, "per": key_text}
    details = {name: value for name, value in note.details.items() if name not in ("event", "opens")}
    details = {name: shown[name](value) if name in shown else value for name, value in details.items()}
    return {"node": note.node if note.rule else "", "what": "opened" if note.what == "event" else note.what, **details}


def _step(notes: list[Note]) -> dict[str, Any]:
    compiled, (time, lane) = notes[0].version, notes[0].order[:2]
    kind = {Phase.TIMERS: "timer", Phase.TICKS: "tick"}.get(lane, "timer" if notes[0].rule else "session")
    step: dict[str, Any] = {"time": show_time(time), "session": key_text(notes[0].key), "kind": kind, "notes": []}
    for note in notes:
        details = note.details
        if event := details.get("event"):
            step |= _about_event(note, event)
        if note.what == "update":
            step |= {"kind": "update", "event": _shown_change(compiled, details["object"], details["change"], time)}
        elif note.what == "made":
            step["causes"] = cause_ids(details["provenance"])
        elif note.what != "event" or details.get("opens"):
            step["notes"].append(shown_note(note))
    if notes[0].number:
        step["version"] = notes[0].number
    step["kind"] = "session" if [note.what for note in notes] == ["dead letter"] else step["kind"]
    return step


def _about_event(note: Note, event: Event) -> dict[str, object]:
    about: dict[str, object] = {"kind": "response" if note.what == "made" else "event"}
    about["event"] = show_event(note.version, event)
    if event[TIME] < note.order[0]:
        about["late"] = True
    elif type(event[ID]) is LateId:
        about["late_cause"] = True
    return about


def _shown_change(compiled: Compiled, name: str, change: Event, time: int) -> dict[str, object]:
    kind = compiled.context.objects[name]
    data = show_key(kind, change[FIRST_ATTRIBUTE:]) | (show_values(kind, change[-1]) or {"deleted": True})
    return {"type": kind.name, "time": show_time(time), "id": str(change[ID]), "data": data}


def _last_of_each_node(compiled: Compiled, rule: str, steps: list[dict[str, Any]]) -> dict[str, Any]:
    last: dict[str, Any] = dict.fromkeys(node_paths(compiled.context, rule))
    for step in steps:
        for note in step["notes"]:
            if note["node"] in last and note["what"] not in ("reset", "start ignored"):
                before = last[note["node"]]
                decided = (
                    before and note["what"] == "activated" and before["time"] == step["time"] and "values" in before
                )
                last[note["node"]] = {**({"values": before["values"]} if decided else {}), **note, "time": step["time"]}
    return last
