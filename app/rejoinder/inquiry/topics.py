"""The past of the source topics, as a recording."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import pairwise

from rejoinder.compiler.build import Compiled
from rejoinder.engine.order import DAWN
from rejoinder.engine.program import Program
from rejoinder.formats.eras import decode_for_each
from rejoinder.formats.messages import PlainMessage
from rejoinder.formats.records import RecordDecoder
from rejoinder.inquiry.recordings import Stretch
from rejoinder.model.channels import Source
from rejoinder.model.types import TIME
from rejoinder_agents.past import PastRecords


@dataclass
class TopicRecording:
    """Each partition in its own order, and with the late events that the service had. Time runs on to `now`."""

    records: PastRecords
    late: dict[tuple[str, int], dict[int, int]]  # by source and partition: its time at an offset
    now: int
    caveats: list[str]
    eras: list[tuple[Compiled, Program]] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    def until(self, last: int) -> int:
        return max(last, self.now)

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        self.unreadable = []
        versions = [version for version, _ in self.eras] or [compiled]
        # The driver takes each source as the first version with it has it.
        sources = {name: source for version in versions[::-1] for name, source in version.program.sources.items()}
        places = [(s, n) for s in sources.values() for n in range(self.records.partitions.get(s.topic.resolve(), 0))]
        readers = [self._partition(compiled, index, *place) for index, place in enumerate(places)]

        def stretches() -> Iterator[Stretch]:
            behind = [(DAWN, index) for index in range(len(readers))]
            while behind:
                time, index = heappop(behind)
                yield (stretch := next(readers[index], Stretch(index, (), ())))
                if stretch.offsets:
                    heappush(behind, (stretch.events[-1][TIME] if stretch.events else time, index))

        return [source for source, _ in places], stretches()

    def _partition(self, compiled: Compiled, index: int, source: Source, number: int) -> Iterator[Stretch]:
        def decoder_of(version: Compiled) -> RecordDecoder | None:
            known = version.program.sources.get(source.name)
            return RecordDecoder(known, version.application) if known else None

        decoder, late = decoder_of(compiled), self.late.get((source.name, number), {})
        decoders = {program.version: found for version, program in self.eras if (found := decoder_of(version))}
        for messages in _cut_at(self.records.blocks(source.topic.resolve(), number), late):
            decoded, floor = decoder and decoder.decode(number, messages), late.get(messages[0].offset())
            self.unreadable += (
                [f"{source.name}-{number}-{m.offset()}: {why}" for m, why in decoded.rejected] if decoded else []
            )
            if self.eras:
                offsets, readings = decode_for_each(decoders, number, messages)
                yield Stretch(index, offsets, decoded.events if decoded else (), floor, readings)
            elif decoded and decoded.events:
                yield Stretch(index, decoded.offsets, decoded.events, floor)


def _cut_at(blocks: Iterator[list[PlainMessage]], offsets: dict[int, int]) -> Iterator[list[PlainMessage]]:
    for block in blocks:
        starts = [at for at, message in enumerate(block) if at == 0 or message.offset() in offsets]
        yield from (block[start:end] for start, end in pairwise([*starts, len(block)]))
