"""Inputs that can be played to an application more than once: files, or a list of events."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple, Protocol

from rejoinder.compiler.build import Compiled
from rejoinder.formats.files.arriving import as_they_arrive
from rejoinder.formats.files.blocks import Block, FileInput, Listener
from rejoinder.formats.files.reading import file_inputs
from rejoinder.formats.files.sorting import sort_files
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.program import Program
from rejoinder.kernel.sense.task import Reading
from rejoinder.local.driver import in_order
from rejoinder.model.channels import Source
from rejoinder.model.types import ID, Event


class Stretch(NamedTuple):
    """The next events of one input. One without offsets ends that input."""

    input: int
    offsets: Sequence[int]
    events: Sequence[Event]
    floor: int | None = None  # the time that the input had reached before them
    readings: Mapping[int, Sequence[Reading]] | None = None  # with several versions: what each makes of `offsets`
    origins: Sequence[tuple[Compiled, int]] = ()  # with those: for each event, the version of its time, and its offset
    is_unread: bool = False  # by the service


class Unreadable(NamedTuple):
    """A record that gave no event."""

    place: str
    why: str
    text: str = ""  # its key and value, where they are known

    def __str__(self) -> str:
        return f"{self.place}: {self.why}"


class Recording(Protocol):
    caveats: list[str]  # why the answer may be partial
    in_effect: list[tuple[Compiled, Program]]  # the deployed versions in turn; empty to play just the one that is given
    unreadable: list[Unreadable]  # in the last playing
    horizon: int  # the service has yet to take the steps from this time on; NEVER where there is no service
    as_arrived: bool  # each input is played as a live stream, under the application's settings for time

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        """The source of each input, and their events, roughly by time."""

    def until(self, last: int) -> int:
        """How far time runs on, given the last event's."""


def version_at(compiled: Compiled, recording: Recording, time: int) -> Compiled:
    begun = [version for version, program in recording.in_effect[1:] if program.since <= time]
    return begun[-1] if begun else recording.in_effect[0][0] if recording.in_effect else compiled


class Derived:
    """A recording that differs from another only in what it plays."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.caveats, self.in_effect, self.unreadable = recording.caveats, recording.in_effect, recording.unreadable
        self.horizon, self.as_arrived = recording.horizon, recording.as_arrived

    def until(self, last: int) -> int:
        return self._recording.until(last)


class Renamed(Derived):
    """A recording whose events have other ids. `id_of` is given each event and its offset."""

    def __init__(self, recording: Recording, id_of: Callable[[Event, int], str]) -> None:
        super().__init__(recording)
        self._id_of = id_of

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        sources, stretches = self._recording.play(compiled)
        return sources, map(self._stretch, stretches)

    def _stretch(self, stretch: Stretch) -> Stretch:
        if not stretch.readings:
            return stretch._replace(events=[*map(self._renamed, stretch.events, stretch.offsets)])
        readings = {number: [*map(self._renamed, each, stretch.offsets)] for number, each in stretch.readings.items()}
        return stretch._replace(readings=readings)

    def _renamed(self, reading: Any, offset: int) -> Any:
        if not isinstance(reading, tuple | list):
            return reading
        return (*reading[:ID], self._id_of(reading, offset), *reading[ID + 1 :])


@dataclass
class Listed:
    """Events in the engine's form, already in order."""

    events: Sequence[Event]
    until: Callable[[int], int] = lambda last: last
    unreadable: list[Unreadable] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    in_effect: list[tuple[Compiled, Program]] = field(default_factory=list)
    as_arrived: bool = False
    horizon: int = NEVER

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        return [in_order(compiled.envelopes)], iter([Stretch(0, range(len(self.events)), self.events)])


@dataclass
class RecordedFiles:
    """Read as `run` reads them. `files` gives each path with its source, which depends on the application."""

    files: Callable[[Compiled], Sequence[tuple[str, Source]]]
    until: Callable[[int], int] = lambda last: last
    unreadable: list[Unreadable] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    in_effect: list[tuple[Compiled, Program]] = field(default_factory=list)
    as_arrived: bool = False
    horizon: int = NEVER

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        self.unreadable = []
        listener = Listener(lambda file, line, cause: self.unreadable.append(Unreadable(f"{file}:{line}", cause)))
        files = file_inputs(self.files(compiled), listener)
        if self.as_arrived:
            return [file.source for file in files], _arriving(files)
        sources = list({file.source.name: in_order(file.source) for file in files}.values())
        inputs = [[source.name for source in sources].index(file.source.name) for file in files]

        def stretches() -> Iterator[Stretch]:
            fed = 0
            for block in sort_files(files):
                for index, pairs in groupby(zip(*block, strict=True), lambda pair: inputs[Block.split(pair[1])[0]]):
                    events = [event for event, _ in pairs]
                    yield Stretch(index, range(fed, fed := fed + len(events)), events)

        return sources, stretches()


def _arriving(files: Sequence[FileInput]) -> Iterator[Stretch]:
    fed = 0
    for index, block in as_they_arrive(files):
        events = block.events if block else []
        yield Stretch(index, range(fed, fed := fed + len(events)), events)
