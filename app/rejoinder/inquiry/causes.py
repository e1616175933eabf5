"""Follows a response back through the events that caused it, to the inputs."""

from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import cause_ids, key_text
from rejoinder.inquiry.recordings import Recording
from rejoinder.inquiry.replay import Note, replay
from rejoinder.inquiry.showing import show_event
from rejoinder.kernel.late_ids import LateId
from rejoinder.model.types import ID, TIME, Event

MOST_DEPTH = 100


def chain(compiled: Compiled, recording: Recording, response: str) -> dict[str, Any] | None:
    """The event with that id as `event`; if a rule made it, also `rule`, `session`, and the same for its `causes`.

    A late input has `late`, and what follows from one has `late_cause`.
    """
    made: dict[str, Note] = {}
    late: set[tuple[str, int]] = set()  # the ids and own times of late inputs

    def hear(note: Note) -> None:
        if note.what == "made":
            made[note.details["event"][ID]] = note
        elif (event := note.details.get("event")) and type(event[ID]) is LateId and event[TIME] < note.order[0]:
            late.add((event[ID], event[TIME]))

    for _ in replay(compiled, recording, hear):
        pass
    wanted, waiting = set(), [response]
    while waiting:
        if (found := waiting.pop()) not in wanted:
            wanted.add(found)
            waiting += cause_ids(made[found].details["provenance"]) if found in made else ()
    inputs: dict[str, list[Event]] = {}
    for stretch in recording.play(compiled)[1]:  # a second time, so that only these need be kept
        for event in stretch.events:
            if event[ID] in wanted:
                inputs.setdefault(event[ID], []).append(event)
    shown: set[str] = set()

    def input_link(event: Event) -> dict[str, Any]:
        return {"event": show_event(compiled, event)} | ({"late": True} if (event[ID], event[TIME]) in late else {})

    def links(identity: str, before: float, depth: int) -> list[dict[str, Any]]:
        if not (note := made.get(identity)):
            events = [event for event in inputs.get(identity, ()) if event[TIME] <= before]  # ids can be declared
            return [input_link(event) for event in events] or [{"id": identity}]
        link: dict[str, Any] = {
            "event": show_event(note.version, note.details["event"]),
            "rule": note.rule,
            "session": key_text(note.key),
        }
        if type(note.details["event"][ID]) is LateId:
            link["late_cause"] = True
        if identity in shown or depth == MOST_DEPTH:
            return [link]
        shown.add(identity)
        ids = cause_ids(note.details["provenance"])
        return [link | {"causes": [cause for each in ids for cause in links(each, note.order[0], depth + 1)]}]

    return links(response, float("inf"), 0)[0] if response in made or response in inputs else None
