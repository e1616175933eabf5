"""Inputs that can be played to an application more than once: files, or a list of events."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, Protocol

from rejoinder.compiler.build import Compiled
from rejoinder.formats.files.arriving import as_they_arrive
from rejoinder.formats.files.blocks import Block, FileInput, Listener
from rejoinder.formats.files.reading import file_inputs
from rejoinder.formats.files.sorting import sort_files
from rejoinder.kernel.program import Program
from rejoinder.kernel.sense.task import Reading
from rejoinder.local.driver import in_order
from rejoinder.model.channels import Source
from rejoinder.model.types import Event


class Stretch(NamedTuple):
    """The next events of one input. One without offsets ends that input."""

    input: int
    offsets: Sequence[int]
    events: Sequence[Event]
    floor: int | None = None  # the time that the input had reached before them
    readings: Mapping[int, Sequence[Reading]] | None = None  # with several versions: what each makes of `offsets`


class Recording(Protocol):
    caveats: list[str]  # why the answer may be partial
    in_effect: list[tuple[Compiled, Program]]  # the deployed versions in turn; empty to play just the one that is given
    unreadable: list[str]  # the place and cause of each record that gave no event, in the last playing
    as_arrived: bool  # each input is played as a live stream, under the application's settings for time

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        """The source of each input, and their events, roughly by time."""

    def until(self, last: int) -> int:
        """How far time runs on, given the last event's."""


@dataclass
class Listed:
    """Events in the engine's form, already in order."""

    events: Sequence[Event]
    until: Callable[[int], int] = lambda last: last
    unreadable: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    in_effect: list[tuple[Compiled, Program]] = field(default_factory=list)
    as_arrived: bool = False

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        return [in_order(compiled.envelopes)], iter([Stretch(0, range(len(self.events)), self.events)])


@dataclass
class RecordedFiles:
    """Read as `run` reads them. `files` gives each path with its source, which depends on the application."""

    files: Callable[[Compiled], Sequence[tuple[str, Source]]]
    until: Callable[[int], int] = lambda last: last
    unreadable: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    in_effect: list[tuple[Compiled, Program]] = field(default_factory=list)
    as_arrived: bool = False

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        self.unreadable = []
        listener = Listener(lambda file, line, cause: self.unreadable.append(f"{file}:{line}: {cause}"))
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
