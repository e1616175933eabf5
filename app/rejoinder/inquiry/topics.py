"""The past of the source topics, as a recording."""

from bisect import bisect_right
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import accumulate, groupby, pairwise

from rejoinder.cluster.late_log import Decisions
from rejoinder.cluster.past import PastRecords
from rejoinder.compiler.build import Compiled
from rejoinder.formats.messages import Message, PlainMessage
from rejoinder.formats.records import Decoded, RecordDecoder
from rejoinder.formats.versions import decode_for_each
from rejoinder.inquiry.recordings import Stretch, Unreadable
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.program import Program
from rejoinder.kernel.sense.task import Reading
from rejoinder.local.driver import as_logged
from rejoinder.model.channels import Source
from rejoinder.model.times import MILLISECOND, SECOND
from rejoinder.model.types import TIME, Event

_LONGEST_TEXT = 2000  # of a record that cannot be read


@dataclass(frozen=True, eq=False)
class LateEvent:
    source: str
    partition: int
    offset: int
    event: Event
    handled: int  # the time at which it was
    lag: int  # the lateness with which it would have been on time


@dataclass
class TopicRecording:
    """Each partition in its own order, and with the late events that the service had. Time runs on to `now`.

    With `as_arrived`, the application's own settings decide what is late, as if each partition were read live. With
    `in_true_order`, nothing is.
    """

    records: PastRecords
    decisions: Decisions
    now: int
    caveats: list[str]
    in_effect: list[tuple[Compiled, Program]] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    as_arrived: bool = False
    in_true_order: bool = False
    offsets: Mapping[tuple[str, int], range] | None = None  # by source and partition, if it plays no others
    horizon: int = NEVER
    positions: Mapping[str, Mapping[int, int]] = field(default_factory=dict)  # of the sources that the service reads

    def until(self, last: int) -> int:
        return max(last, self.now)

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        self.unreadable = []
        places = self.places(compiled)
        readers = [self._partition(compiled, index, *place) for index, place in enumerate(places)]

        def stretches() -> Iterator[Stretch]:
            behind = [(DAWN, index) for index in range(len(readers))]
            while behind:
                time, index = heappop(behind)
                yield (stretch := next(readers[index], Stretch(index, (), ())))
                if stretch.offsets:
                    reached = stretch.events[-1][TIME] if stretch.events else time
                    heappush(behind, (reached if stretch.floor is None else stretch.floor, index))

        return [source for source, _ in places], stretches()

    def places(self, compiled: Compiled) -> list[tuple[Source, int]]:
        versions = [version for version, _ in self.in_effect] or [compiled]
        # The driver takes each source as the first version with it has it.
        sources = {name: source for version in versions[::-1] for name, source in version.program.sources.items()}
        if not self.as_arrived:  # then only the stretches' floors move time
            sources = {name: as_logged(source) for name, source in sources.items()}
        every = [(s, n) for s in sources.values() for n in range(self.records.partitions.get(s.topic.resolve(), 0))]
        return [(source, n) for source, n in every if self.offsets is None or self.offsets.get((source.name, n))]

    def first_time(self, compiled: Compiled, place: tuple[str, int]) -> int:
        """That of a source partition's first event, or NEVER."""
        stretches = self._stretches(compiled, 0, compiled.program.sources[place[0]], place[1], [])
        return next((int(event[TIME]) for stretch in stretches for event in stretch.events), NEVER)

    def may_be_compacted(self, compiled: Compiled) -> bool:
        return any(source.table for source, _ in self.places(compiled))

    def late_events(self, compiled: Compiled) -> Iterator[LateEvent]:
        for source, number in self.places(compiled):
            if source.table or not (log := self.decisions.late.get((source.name, number))):
                continue
            offsets = sorted(log)
            for stretch in self._stretches(compiled, 0, source, number, []):
                for offset, event in () if stretch.is_unread else _events_of(stretch):
                    decided = log[offsets[bisect_right(offsets, offset) - 1]]
                    if decided.offset <= offset and event[TIME] < decided.time:
                        edge = decided.time + SECOND if decided.edge is None else decided.edge
                        yield LateEvent(source.name, number, offset, event, decided.time, edge - event[TIME])

    def _partition(self, compiled: Compiled, index: int, source: Source, number: int) -> Iterator[Stretch]:
        """A first pass finds how far time may move before each stretch, and make no other event late."""
        stretches = self._stretches(compiled, index, source, number, self.unreadable)
        if self.as_arrived:
            return (stretch if source.table else stretch._replace(floor=None) for stretch in stretches)
        earliest = [self._earliest(stretch) for stretch in self._stretches(compiled, index, source, number, [])]
        floors = reversed(list(accumulate(reversed(earliest), min)))
        return (stretch._replace(floor=floor) for stretch, floor in zip(stretches, floors, strict=True))

    def _earliest(self, stretch: Stretch) -> int:
        """The time at which the service handled the earliest of its events."""
        readings = stretch.readings.values() if stretch.readings else [stretch.events]
        times = [event[TIME] for events in readings for event in events if isinstance(event, tuple | list)]
        return max(min([*times, self.now]), DAWN if stretch.floor is None else stretch.floor)

    def _stretches(
        self, compiled: Compiled, index: int, source: Source, number: int, unreadable: list[Unreadable]
    ) -> Iterator[Stretch]:
        """Each has the time that the service gave to the last late event as its floor."""

        def decoder_of(version: Compiled) -> RecordDecoder | None:
            known = version.program.sources.get(source.name)
            return RecordDecoder(known, version.application) if known else None

        place = source.name, number
        late = {offset: decided.time for offset, decided in self.decisions.late.get(place, {}).items()}
        if self.in_true_order and not source.table:  # a table's rows are never late, only held in their order
            late = {}
        load = self.decisions.loads.get(place)
        wanted = self.offsets[place] if self.offsets else range(self.decisions.starts.get(place, 0), NEVER)
        decoder, floor = decoder_of(compiled), None
        decoders = {program.version: found for version, program in self.in_effect if (found := decoder_of(version))}
        read = self.positions[source.name].get(number, 0) if source.name in self.positions else NEVER
        blocks = self.records.blocks(source.topic.resolve(), number)
        for block in _cut_at(([m for m in block if m.offset() in wanted] for block in blocks), late):
            floor = late.get(block[0].offset(), floor)
            for is_unread, alike in groupby(block, lambda message: message.offset() >= read):
                messages = list(alike)
                if self.in_effect:
                    offsets, readings = decode_for_each(decoders, number, messages, load)
                    decoded, versions = self._as_at_the_time(messages, readings, floor)
                    origins = list(zip(versions, decoded.offsets, strict=True))
                    yield Stretch(index, offsets, decoded.events, floor, readings, origins, is_unread)
                elif (decoded := decoder.decode(number, messages, load) if decoder else Decoded()).events:
                    yield Stretch(index, decoded.offsets, decoded.events, floor, is_unread=is_unread)
                if not is_unread:
                    unreadable += [_unreadable(f"{source.name}-{number}", *each) for each in decoded.rejected]

    def _as_at_the_time(
        self, messages: list[PlainMessage], readings: Mapping[int, Sequence[Reading]], floor: int | None
    ) -> tuple[Decoded, list[Compiled]]:
        """Each record as the version of its time reads it, and for each event that version."""
        decoded, versions = Decoded(), []
        instants = [program.since for _, program in self.in_effect[1:]]
        for at, message in enumerate(messages):
            read = (each[at] for each in readings.values())
            times = (event[TIME] for event in read if isinstance(event, tuple | list))
            time = next(times, message.timestamp()[1] * MILLISECOND)
            version, program = self.in_effect[bisect_right(instants, time if floor is None else max(time, floor))]
            reading = readings[program.version][at] if program.version in readings else None
            if isinstance(reading, str):
                decoded.rejected.append((message, reading))
            elif reading:
                decoded.events.append(reading)
                decoded.offsets.append(message.offset())
                versions.append(version)
        return decoded, versions


def _unreadable(partition: str, message: Message, why: str) -> Unreadable:
    text = b" ".join(filter(None, (message.key(), message.value())))[:_LONGEST_TEXT]
    return Unreadable(f"{partition}-{message.offset()}", why, text.decode(errors="replace"))


def _events_of(stretch: Stretch) -> Iterator[tuple[int, Event]]:
    """Each as the newest version that can read it has it."""
    newest_first = [*stretch.readings.values()][::-1] if stretch.readings else [stretch.events]
    for offset, *readings in zip(stretch.offsets, *newest_first, strict=True):
        if event := next((reading for reading in readings if isinstance(reading, tuple | list)), None):
            yield offset, event


def _cut_at(blocks: Iterator[list[PlainMessage]], offsets: Container[int]) -> Iterator[list[PlainMessage]]:
    for block in blocks:
        starts = [at for at, message in enumerate(block) if at == 0 or message.offset() in offsets]
        yield from (block[start:end] for start, end in pairwise([*starts, len(block)]))
