"""The routes that compare, deploy and roll back versions."""

import getpass
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from rejoinder.compiler.build import Compiled
from rejoinder.compiler.own_parts import storable
from rejoinder.console.differences import FileDifference, compare
from rejoinder.console.draft import Draft
from rejoinder.console.errors import CannotMeet
from rejoinder.console.requests import Asked, Edits, Since
from rejoinder.inquiry.backtest import backtest_on_kafka
from rejoinder.inquiry.showing import show_time
from rejoinder.kernel.order import DAWN
from rejoinder.model.files import Files

router = APIRouter(tags=["versions"])
MOST_EXAMPLES = 50


class VersionEntry(BaseModel):
    number: int
    author: str
    time: str | None
    message: str
    instant: str | None  # of event time; null for the first, and until it is agreed
    in_effect: bool
    skipped: bool
    obstacle: str  # why it waits
    warming: str  # how far its state has been built from history, while that lasts
    shortfall: str  # if that history was too short


class Change(BaseModel):
    verb: str
    noun: str
    name: str
    note: str


class Preview(BaseModel):
    base: int
    revision: str
    changes: list[Change]
    losses: dict[str, str]  # by the name to give in `reset`: why it would lose its state
    obstacles: list[str]
    differences: list[FileDifference]


class Backtest(BaseModel):
    rules: dict[str, dict[str, int]]
    sent: dict[str, int]  # by rule, under the version of each moment
    differences: list[dict[str, Any]]
    dead_letters: dict[str, int]
    caveats: list[str]


class Candidate(Edits):
    version: int | None = Field(None, description="An earlier version to go back to, in place of the files.")

    def compiled(self, asked: Asked, draft: Draft) -> Compiled:
        return draft.checked.require() if self.version is None else asked.service.versions.compiled(self.version)


class DeployOrder(Candidate):
    """`base` and `revision` are those of the preview, so that nothing is deployed unseen."""

    base: int
    revision: str
    message: str = Field("", max_length=500)
    reset: list[str] = Field(default_factory=list)


def _texts(files: Files | None) -> dict[str, str]:
    texts = {**files.texts, **({"(parameters)": files.params} if files.params else {})} if files else {}
    return {name: text.replace("\r\n", "\n") for name, text in texts.items()}


@router.get("/versions")
def versions(asked: Asked) -> list[VersionEntry]:
    """Newest first."""
    return [
        VersionEntry(
            number=version.number,
            author=version.author,
            time=show_time(version.time),
            message=version.message,
            instant=None if version.instant == DAWN else show_time(version.instant),
            in_effect=version.in_effect,
            skipped=version.is_skipped,
            obstacle=version.obstacle,
            warming=str(version.warmth or "it has yet to begin") if version.is_warming else "",
            shortfall=version.warmth.shortfall if version.warmth else "",
        )
        for version in reversed(asked.service.versions.history())
    ]


@router.post("/preview")
def preview(body: Candidate, asked: Asked) -> Preview:
    """What would change if the files with these edits, or an earlier version, were deployed."""
    draft, stored = body.draft(asked), asked.service.versions
    files, latest = storable(body.compiled(asked, draft)), stored.latest()
    changes = stored.describe(files, rolling_back=body.version is not None)
    restarts = [f"workers take {what} only from their own files, so use `rejoinder deploy`" for what in changes.restart]
    return Preview(
        base=latest.number if latest else 0,
        revision=draft.saved.revision,
        changes=[Change(verb=e.verb, noun=e.noun, name=e.name, note=e.note) for e in changes.shown],
        losses=dict(changes.losses),
        obstacles=[*changes.refusals, *restarts],
        differences=compare(_texts(latest.files if latest else None), _texts(files)),
    )


@router.post("/backtest")
def compare_on_the_past(body: Candidate, asked: Asked, since: Since) -> Backtest:
    """Runs the deployed version and the candidate over the source topics' past, and compares their responses."""
    live, after = asked.service.live, body.compiled(asked, body.draft(asked))
    found = backtest_on_kafka(live, None, after, since)
    return Backtest(**{**found, "differences": found["differences"][-MOST_EXAMPLES:]})


@router.post("/deploy")
def deploy(body: DeployOrder, asked: Asked) -> int:
    """Stores a new version and gives its number. It takes effect once what is new has been built from history."""
    asked.must_be_editor()
    draft, stored = body.draft(asked), asked.service.versions
    about: dict[str, Any] = {"base": body.base, "author": _author(asked), "message": body.message, "reset": body.reset}
    if body.version is not None:
        return stored.rollback(body.version, **about).number
    if draft.saved.revision != body.revision:
        raise CannotMeet("The files have changed since. Read the changes once more before you deploy.", 409)
    draft.require_no_clash()
    return stored.deploy(draft.checked.require().files, **about).number


def _author(asked: Asked) -> str:
    if asked.user.name:
        return asked.user.name
    try:
        return f"{getpass.getuser()}'s console"
    except (KeyError, OSError):  # a container's user may have no name
        return "console"
