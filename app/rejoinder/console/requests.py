"""What every route may ask for: the folder, the service, and who is asking."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel

from rejoinder.console.access import User
from rejoinder.console.draft import Draft
from rejoinder.console.edits import Edit
from rejoinder.console.errors import CannotMeet
from rejoinder.console.folder import Folder
from rejoinder.console.service import Service
from rejoinder.console.watch import Watch
from rejoinder.kernel.order import NEVER
from rejoinder.model.times import parse_duration, parse_time


@dataclass(frozen=True)
class Asking:
    user: User
    folder: Folder
    optional_service: Service | None
    optional_watch: Watch | None

    @property
    def service(self) -> Service:
        if not self.optional_service:
            raise CannotMeet(_NO_SERVICE, 409)
        return self.optional_service

    @property
    def watch(self) -> Watch:
        if not self.optional_watch:
            raise CannotMeet(_NO_SERVICE, 409)
        return self.optional_watch

    def must_be_editor(self) -> None:
        if self.user.role != "editor":
            raise CannotMeet("Only an editor may change the application", 403)


_NO_SERVICE = "This console works on the folder alone. Start it with `--brokers`, or use `rejoinder dev`."


def _asking(request: Request) -> Asking:
    state = request.app.state
    return Asking(request.state.user, state.folder, state.service, state.watch)


def _since(since: str = "7d") -> int | None:
    try:
        return None if since == "all" else parse_duration(since)
    except ValueError as error:
        raise CannotMeet(f"`since`: {error}") from None


def _until(time: str | None = None) -> int:
    try:
        return NEVER if time is None else parse_time(time)
    except ValueError as error:
        raise CannotMeet(f"`time`: {error}") from None


Asked = Annotated[Asking, Depends(_asking)]
Since = Annotated[int | None, Depends(_since)]  # how far back the source topics are read, in microseconds
Until = Annotated[int, Depends(_until)]  # of the events that share an id, the last up to this time is meant


class Edits(BaseModel):
    edits: list[Edit] = []

    def draft(self, asked: Asking) -> Draft:
        if self.edits:
            asked.must_be_editor()
        return Draft(asked.folder, self.edits)
