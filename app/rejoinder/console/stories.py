"""What one rule did, step by step, in the form in which the page plays it."""

from itertools import takewhile
from typing import Any

from pydantic import BaseModel

from rejoinder.inquiry.text import note_text

MOST_STEPS = 2000
_AFTERMATH = {"silenced", "dead letter"}


class Envelope(BaseModel):
    type: str
    time: str
    id: str
    data: dict[str, Any]


class StoryNote(BaseModel):
    node: str
    what: str
    text: str
    port: str | None = None
    due: str | None = None
    other: str | None = None  # the session that was merged into this one
    values: dict[str, Any] = {}


class Step(BaseModel):
    time: str
    kind: str
    session: str | None
    version: int | None = None  # on a service
    event: Envelope | None = None
    notes: list[StoryNote] = []
    responses: list[Envelope] = []


class Story(BaseModel):
    steps: list[Step]
    caveats: list[str]


def story_of(explained: dict[str, Any]) -> Story:
    """A response, or what kept it from being made, is told with the step that made it."""
    steps: list[Step] = []
    latest: dict[str | None, Step] = {}
    for told in explained["steps"]:
        notes = list(map(_note, told["notes"]))
        step = Step(
            time=told["time"], kind=told["kind"], session=told["session"], version=told.get("version"), notes=notes
        )
        cause = latest.get(step.session)
        if cause and cause.time == step.time and "event" not in told and {n.what for n in step.notes} <= _AFTERMATH:
            cause.notes += step.notes
            continue
        if step.kind != "response":
            step.event = Envelope(**told["event"]) if "event" in told else None
            if told.get("late_cause"):
                step.notes.insert(0, StoryNote(node="", what="late", text="late: it has a late cause"))
            if told.get("late"):
                step.notes.insert(
                    0, StoryNote(node="", what="late", text=f"late: its own time is {told['event']['time']}")
                )
        elif cause and cause.time == step.time:
            cause = _maker(steps, told) or cause
            cause.responses.append(Envelope(**told["event"]))
            cause.notes += step.notes
            continue
        else:
            step.responses.append(Envelope(**told["event"]))
        steps.append(step)
        latest[step.session] = step
    caveats = list(explained["caveats"])
    if unreadable := explained["unreadable"]:
        caveats.append(f"Records that could not be read: {len(unreadable):,}. The first is {unreadable[0]}")
    if len(steps) > MOST_STEPS:
        caveats.append(f"Only the last {MOST_STEPS:,} of {len(steps):,} steps are shown.")
    return Story(steps=steps[-MOST_STEPS:], caveats=caveats)


def _maker(steps: list[Step], response: dict[str, Any]) -> Step | None:
    """Other steps of the same instant can come between a firing and its response."""
    recent = takewhile(lambda step: step.time == response["time"], reversed(steps))
    fired = [
        step for step in recent if step.session == response["session"] and any(n.what == "fired" for n in step.notes)
    ]
    named = (step for step in fired if step.event and step.event.id in response["causes"])
    return next(named, fired[0] if fired else None)


def _note(note: dict[str, Any]) -> StoryNote:
    return StoryNote(
        node=note["node"],
        what=note["what"],
        text=note_text({**note, "values": {}}),
        port=note.get("port"),
        due=note.get("due"),
        other=note.get("with"),
        values=note.get("values", {}),
    )
