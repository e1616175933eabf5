"""The runs of Dura's actions, each with those of its sub-actions, from a replay."""

from typing import Literal

from pydantic import BaseModel

from rejoinder.compiler.build import Compiled
from rejoinder.inquiry.recordings import Recording
from rejoinder.inquiry.replay import Note, replay
from rejoinder.inquiry.showing import show_event

MOST_RUNS = 100
_POINTS = ("Requested", "Initiated", "Succeeded", "Failed")
_NOT_INPUTS = ("instance", "parent", "deadline")


class ActionRun(BaseModel):
    instance: str
    action: str  # empty for an anonymous one
    inputs: dict[str, object] = {}
    state: Literal["running", "succeeded", "failed", "unknown"] = "running"
    reason: str | None = None
    requested: str
    initiated: str | None = None
    ended: str | None = None
    steps: list["ActionRun"] = []


def action_runs(compiled: Compiled, recording: Recording) -> list[ActionRun]:
    """The newest first."""
    runs: dict[str, ActionRun] = {}
    outermost: list[ActionRun] = []

    def add(run: ActionRun) -> ActionRun:
        if above := run.instance.rpartition(".")[0]:  # an anonymous action makes no events, so it is met only here
            anonymous = ActionRun(instance=above, action="", requested=run.requested, state="unknown")
            (runs.get(above) or add(anonymous)).steps.append(run)
        else:
            outermost.append(run)
        runs[run.instance] = run
        return run

    def hear(note: Note) -> None:
        if note.what != "made" or note.rule not in note.version.context.requests:
            return
        event = show_event(note.version, note.details["event"])
        point, data = next((point for point in _POINTS if event["type"].endswith(point)), ""), event["data"]
        if point == "Requested" and "instance" in data:
            inputs = {name: value for name, value in data.items() if name not in _NOT_INPUTS}
            add(ActionRun(instance=data["instance"], action=note.rule, inputs=inputs, requested=event["time"]))
        elif point and (run := runs.get(data.get("instance"))):
            if point == "Initiated":
                run.initiated = event["time"]
            else:
                run.ended, run.reason = event["time"], data.get("reason") if point == "Failed" else None
                run.state = "succeeded" if point == "Succeeded" else "failed"

    for _ in replay(compiled, recording, hear):
        pass
    return outermost[: -MOST_RUNS - 1 : -1]
