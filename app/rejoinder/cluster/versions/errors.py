"""Why a deploy did not happen. In each case it has changed nothing."""

from rejoinder.cluster.errors import CannotRun
from rejoinder.compiler.changes import Changes


class Conflict(CannotRun):
    """Someone else has deployed since the version that this one was based on."""


class DeployRefused(CannotRun):
    def __init__(self, message: str, changes: Changes) -> None:
        super().__init__(message)
        self.changes = changes
