"""What the next owner of a task needs beside the tables, to go on where it was. It is one row of the changelog."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from msgspec import Struct, field
from msgspec.structs import replace

from rejoinder.kernel.order import DAWN, NEVER

FORMAT = 2


class Progress(Struct, kw_only=True):
    format: int = FORMAT
    serial: int = 0
    version: int = 1
    shape: int | None = None  # of the wire; None where there is nothing to compare
    sent: dict[str, list[int]] = field(default_factory=dict)  # by service and partition: how many batches

    @classmethod
    def inherited(cls, parents: Sequence[Self]) -> Self:
        """What a task begins with after a rescale, given what each of the earlier tasks has left it."""
        return replace(parents[0], serial=max(parent.serial for parent in parents))


class SenderMarks(NamedTuple):
    role: str
    stage: int
    watermarks: list[int]  # by partition


class ServiceProgress(Progress, kw_only=True):
    resume: int = 0  # the inbox offset to read from
    read_to: int = 0  # what lies before this offset was read once already
    watermarks: dict[int, int] = field(default_factory=dict)  # by stage
    heard: list[SenderMarks] = field(default_factory=list)  # the last watermark of a version is sent only once
    read: dict[str, list[int]] = field(default_factory=dict)  # by role and partition: how many batches
    snapshots: list[str] = field(default_factory=list, name="fills")


class SourcePosition(NamedTuple):
    source: str
    partition: int
    position: int
    time: int
    newest: int


class SourceTiming(NamedTuple):
    source: str
    partition: int
    saved: dict[str, Any]


class FormerProgress(NamedTuple):
    """Of a version that has been succeeded, and still gets the inputs from before `until`."""

    version: int
    until: int
    first: int
    doubted: tuple[Any, ...] = ()


class SenseProgress(Progress, kw_only=True):
    watermark: int = DAWN
    latest: int = DAWN
    proposal: int | None = None
    first: int = NEVER
    doubted: list[Any] = field(default_factory=list)
    sources: list[SourcePosition] = field(default_factory=list)
    timing: list[SourceTiming] = field(default_factory=list)
    habits: dict[str, dict[str, Any]] = field(default_factory=dict)  # by source
    begun: list[str] = field(default_factory=list)  # the sources to which `start` no longer applies
    former: list[FormerProgress] = field(default_factory=list, name="eras")
    is_stopped: bool = False  # for a rescale

    @classmethod
    def inherited(cls, parents: Sequence[Self]) -> Self:
        return replace(
            super().inherited(parents),
            watermark=min(parent.watermark for parent in parents),
            latest=max(parent.latest for parent in parents),
            first=min(parent.first for parent in parents),
            doubted=[each for parent in parents for each in parent.doubted],
            sources=[each for parent in parents for each in parent.sources],
            timing=[each for parent in parents for each in parent.timing],
            habits={name: habits for parent in parents for name, habits in parent.habits.items()},
            begun=sorted({name for parent in parents for name in parent.begun}),
        )
