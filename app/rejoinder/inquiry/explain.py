"""Why a rule fired or did not: what happened in its sessions, step by step."""

from collections import defaultdict
from itertools import groupby
from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import cause_ids, key_text
from rejoinder.inquiry.recordings import Recording
from rejoinder.inquiry.replay import Note, replay
from rejoinder.inquiry.showing import show_event, show_key, show_time, show_values, texts_in
from rejoinder.kernel.context import Failure
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import Phase
from rejoinder.model.problems import NOWHERE, Mistake, nearest
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, TIME, TYPE, Event
from rejoinder.notations.rules.explanation import node_paths, sessions_among

_DROPPED = ("duplicate", "refused", "no key")


class _Selection:
    """Keeps the notes of one rule in the sessions that have a key."""

    def __init__(self, compiled: Compiled, rule: str, key: str | None) -> None:
        self._rule, self._key = rule, key
        operators = [operator for operator in compiled.plan.operators if rule in operator.rules]
        self._sessions = sessions_among(compiled.context, operators)
        self._title = self._sessions.title if self._sessions else None
        self._services = {operator.service for operator in operators}
        self._types = {intake.type.name for operator in operators for intake in operator.intakes}
        self.notes: list[Note] = []
        self._wanted: set[Any] = set()  # keys of sessions; for a rule without any, ids of inputs
        self._undecided: dict[Any, list[Note]] = defaultdict(list)  # a later event may link such a session to the key
        self._step: tuple[Any, ...] | None = None

    def hear(self, note: Note) -> None:
        if note.what in _DROPPED:
            event = note.details["event"]
            ours = note.node == self._title or (note.what != "no key" and event[TYPE] in self._types)
            self.notes += [note] if ours and self._names_key(note, anywhere=True) else []
        elif note.rule == self._rule or (note.node == self._title and note.service in self._services and not note.rule):
            if self._key is None:
                self.notes.append(note)
            elif self._sessions:
                self._hear_in_session(note)
            else:
                self._hear_alone(note)

    def _hear_in_session(self, note: Note) -> None:
        assert self._sessions
        key, other = note.key, note.details.get("with")
        linking = note.what == "event" and self._names_key(note, anywhere=False)
        if key_text(key) == self._key or linking or (note.what == "merged" and other in self._wanted):
            self._wanted.add(key)
        if key in self._wanted or self._sessions.can_merge:
            self._undecided[key] += [*self._undecided.pop(other, ()), note]
        if key in self._wanted:
            self.notes += self._undecided.pop(key)
        elif note.what in ("expired", "complete"):
            self._undecided.pop(key, None)

    def _hear_alone(self, note: Note) -> None:
        """Without sessions, the key picks the events and instances that hold it, with what follows from them."""
        if note.what == "event":
            chosen = key_text(note.key) == self._key or (note.key is None and self._names_key(note, True))
            self._wanted |= {note.details["event"][ID]} if chosen else set()
        elif note.what == "update":
            chosen = key_text(tuple(note.details["change"][3:-1])) == self._key
            self._wanted |= {note.details["change"][ID]} if chosen else set()
        elif note.what == "made":
            chosen = key_text(note.key) == self._key or not self._wanted.isdisjoint(
                cause_ids(note.details["provenance"])
            )
        else:
            chosen = key_text(note.key) == self._key or note.order == self._step
        if chosen:
            self._step = note.order
            self.notes.append(note)

    def _names_key(self, note: Note, anywhere: bool) -> bool:
        if self._key is None:
            return True
        event, version = note.details["event"], note.version
        data = show_event(version, event)["data"]
        if anywhere:
            return self._key == event[ID] or self._key in texts_in(data)
        assert self._sessions
        links = self._sessions.linking_attributes(version.context, version.application.types[event[TYPE]])
        return any(",".join(texts_in([data.get(name, event[ID]) for name in link])) == self._key for link in links)


def explain(compiled: Compiled, recording: Recording, rule: str, key: str | None = None) -> dict[str, Any]:
    """`compiled` must be compiled for tracing. Without a key, all the rule's steps are given.

    A step has `time`, `session`, `kind` (event, update, timer, tick, response or session), `notes` and maybe `event`.
    `nodes` has the last thing that each node did.
    """
    had_it = (version for version, _ in reversed(recording.in_effect) if rule in version.context.rules)
    compiled = compiled if rule in compiled.context.rules else next(had_it, compiled)
    if rule not in compiled.context.rules:
        raise Mistake(f"there is no rule or query `{rule}`", NOWHERE, nearest(rule, compiled.context.rules))
    if not any(rule in operator.rules for operator in compiled.plan.operators):
        raise Mistake(f"`{rule}` does not run: it is switched off, or nothing reads it", compiled.context.rules[rule])
    selection = _Selection(compiled, rule, key)
    failures = [o for o in replay(compiled, recording, selection.hear) if isinstance(o, Failure) and o.rule == rule]
    notes, roots = selection.notes, {note.order[:3] for note in selection.notes}
    notes += [
        Note(compiled, "", f.order, rule, None, "", "dead letter", {"why": f.reason})
        for f in failures
        if f.order[:3] in roots
    ]
    notes.sort(key=lambda note: note.order)
    steps = [_step(list(same)) for _, same in groupby(notes, lambda note: (note.order, note.key))]
    return {
        "rule": rule,
        "key": key,
        "steps": steps,
        "made": sum(step["kind"] == "response" for step in steps),
        "nodes": _last_of_each_node(compiled, rule, steps),
        "unreadable": recording.unreadable,
        "caveats": recording.caveats,
    }


def _step(notes: list[Note]) -> dict[str, Any]:
    compiled, (time, lane) = notes[0].version, notes[0].order[:2]
    kind = {Phase.TIMERS: "timer", Phase.TICKS: "tick"}.get(lane, "timer" if notes[0].rule else "session")
    step: dict[str, Any] = {"time": show_time(time), "session": key_text(notes[0].key), "kind": kind, "notes": []}
    for note in notes:
        details = dict(note.details)
        if event := details.pop("event", None):
            step |= _about_event(note, event)
        if note.what == "update":
            step |= {"kind": "update", "event": _shown_change(compiled, details["object"], details["change"], time)}
        elif note.what == "made":
            step["causes"] = cause_ids(details["provenance"])
        elif note.what != "event" or details.pop("opens", False):
            shown = {"due": show_time, "with": key_text, "per": key_text}
            details = {name: shown[name](value) if name in shown else value for name, value in details.items()}
            what = "opened" if note.what == "event" else note.what
            step["notes"].append({"node": note.node if note.rule else "", "what": what, **details})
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
