"""The routes that need only the folder."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from rejoinder.console import testing, trials
from rejoinder.console.access import Role
from rejoinder.console.draft import Draft
from rejoinder.console.errors import CannotMeet
from rejoinder.console.folder import Folder
from rejoinder.console.inferring import Inferred, infer
from rejoinder.console.outline import Outline, outline_of
from rejoinder.console.requests import Asked, Edits
from rejoinder.console.spans import Value
from rejoinder.console.stories import Story
from rejoinder.console.watch import ServiceStatus

router = APIRouter(tags=["files"])


class Access(BaseModel):
    role: Role
    user: str
    application: str
    has_service: bool
    saves: bool  # if not, it works on the deployed version, and edits are deployed without being saved
    edits_sources: bool


class FolderStatus(BaseModel):
    revision: str
    service: ServiceStatus | None


class Saving(Edits):
    revision: str


class Trial(Edits):
    section: Literal["rules", "patterns"]
    name: str
    inputs: dict[str, Value] = Field(default_factory=dict)
    sample: trials.Sample


class Keeping(Edits):
    sample: trials.Sample


class Pasted(BaseModel):
    name: str = Field(pattern=r"^[A-Za-z]\w{0,59}$", description="Of the type, unless the records name theirs.")
    records: str = Field(max_length=1_000_000)


@router.get("/access")
def access(asked: Asked) -> Access:
    """Who is asking, and what this console can reach."""
    has_service = asked.optional_service is not None
    return Access(
        role=asked.user.role,
        user=asked.user.name,
        application=asked.folder.root.name,
        has_service=has_service,
        saves=asked.folder.saves,
        edits_sources=asked.folder.opens_sources,
    )


@router.get("/status")
def status(asked: Asked) -> FolderStatus:
    """The revision of the files, which changes when they do, and the health of the service."""
    return FolderStatus(
        revision=asked.folder.read().revision, service=asked.watch.status() if asked.optional_watch else None
    )


@router.post("/outline")
def outline(body: Edits, asked: Asked) -> Outline:
    """Checks the application as it would be after the edits. Nothing is written."""
    return outline_of(body.draft(asked))


@router.post("/save")
def save(body: Saving, asked: Asked) -> Outline:
    """Writes the edits to the files, unless those have changed since `revision`."""
    asked.must_be_editor()
    with asked.folder.lock:
        draft = body.draft(asked)
        if draft.saved.revision != body.revision:
            raise CannotMeet(
                "The files have changed on disk. Read the lines that change once more, and save again.", 409
            )
        draft.require_no_clash()
        asked.folder.write(draft.changed)
    return outline_of(Draft(asked.folder))


@router.get("/samples")
def samples(asked: Asked) -> list[trials.Sample]:
    """Events to try rules on, from the application's tests and JSON Lines files."""
    return list(trials.samples_in(Folder(asked.folder.root)))


@router.post("/try")
def trial(body: Trial, asked: Asked) -> Story:
    """Plays a sample to a rule, or to a pattern with these inputs."""
    if body.section == "patterns":
        return trials.try_pattern(body.draft(asked), body.name, body.inputs, body.sample)
    return trials.try_rule(body.draft(asked), body.name, body.sample)


@router.post("/case")
def case(body: Keeping, asked: Asked) -> dict[str, Value]:
    """A test case that expects all that the application now gives for a sample. Nothing is written."""
    return testing.case_from(body.draft(asked), body.sample)


@router.post("/tests")
def tests(body: Edits, asked: Asked) -> list[testing.Result]:
    """Runs the application's test cases, as `rejoinder test` does."""
    draft = body.draft(asked)
    texts = draft.test_texts if asked.folder.saves else Folder(asked.folder.root).read().tests
    return list(testing.run_tests(draft, texts))


@router.post("/infer")
def infer_types(body: Pasted, asked: Asked) -> Inferred:
    """Event types and a source that fit some records. Nothing is written."""
    asked.must_be_editor()
    return infer(body.name, body.records)
