"""Inputs that can be played to an application more than once: files, a list of events, or the past of topics."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, Protocol

from rejoinder.compiler.build import Compiled
from rejoinder.engine.order import DAWN
from rejoinder.formats.files.blocks import Listener
from rejoinder.formats.files.reading import file_inputs
from rejoinder.formats.files.sorting import sort_files
from rejoinder.model.channels import Source
from rejoinder.model.types import TIME, Event

if TYPE_CHECKING:
    from rejoinder_agents.past import PastRecords


class Stretch(NamedTuple):
    """The next events of one input. One without events ends that input."""

    input: int
    offsets: Sequence[int]
    events: Sequence[Event]


class Recording(Protocol):
    unreadable: list[str]  # the place and cause of each record that gave no event, in the last playing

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

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        return [compiled.envelopes], iter([Stretch(0, range(len(self.events)), self.events)])


@dataclass
class Files:
    """Sorted as `run` sorts them. `files` gives each path with its source, which depends on the application."""

    files: Callable[[Compiled], Sequence[tuple[str, Source]]]
    until: Callable[[int], int] = lambda last: last
    unreadable: list[str] = field(default_factory=list)

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        self.unreadable = []
        listener = Listener(lambda file, line, cause: self.unreadable.append(f"{file}:{line}: {cause}"))
        files = file_inputs(self.files(compiled), listener)
        sources = list({file.source.name: file.source for file in files}.values())
        inputs = [[source.name for source in sources].index(file.source.name) for file in files]

        def stretches() -> Iterator[Stretch]:
            fed = 0
            for block in sort_files(files):
                for index, pairs in groupby(zip(*block, strict=True), lambda pair: inputs[block.split(pair[1])[0]]):
                    events = [event for event, _ in pairs]
                    yield Stretch(index, range(fed, fed := fed + len(events)), events)

        return sources, stretches()


@dataclass
class Topics:
    """Each partition in its own order, so events are late as they were on the way in. Time runs on to `now`."""

    records: "PastRecords"
    now: int
    unreadable: list[str] = field(default_factory=list)

    def until(self, last: int) -> int:
        return max(last, self.now)

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        self.unreadable = []
        sources = compiled.program.sources.values()
        places = [(s, n) for s in sources for n in range(self.records.partitions.get(s.topic.resolve(), 0))]
        readers = [self._partition(compiled, index, *place) for index, place in enumerate(places)]

        def stretches() -> Iterator[Stretch]:
            behind = [(DAWN, index) for index in range(len(readers))]
            while behind:
                index = heappop(behind)[1]
                yield (stretch := next(readers[index], Stretch(index, (), ())))
                if stretch.events:
                    heappush(behind, (stretch.events[-1][TIME], index))

        return [source for source, _ in places], stretches()

    def _partition(self, compiled: Compiled, index: int, source: Source, number: int) -> Iterator[Stretch]:
        from rejoinder.formats.records import RecordDecoder

        decoder = RecordDecoder(source, compiled.application)
        for messages in self.records.blocks(source.topic.resolve(), number):
            decoded = decoder.decode(number, messages)
            self.unreadable += [f"{source.name}-{number}-{m.offset()}: {cause}" for m, cause in decoded.rejected]
            if decoded.events:
                yield Stretch(index, decoded.offsets, decoded.events)
