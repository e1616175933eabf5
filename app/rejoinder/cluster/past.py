"""Copies what topics hold now to a temporary file, so that it can be gone through again and again."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from confluent_kafka import Message

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import BEGINNING, END, Partition, Probe
from rejoinder.cluster.reader import Cursor, Fetcher
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.formats.messages import PlainMessage, headers_of
from rejoinder.kernel.packing import pack, unpack

PATIENCE = 60  # seconds without progress, as behind a transaction that stays open
Sieve: TypeAlias = Callable[[list[Message]], list[Message]]


class PastRecords:
    """Committed records only. It joins no group and writes nothing to Kafka. `since` is by topic, in microseconds.

    With `latest`, it reads at most that many offsets of each partition. With `only`, it reads no others than those.
    Of a topic that has a sieve, it keeps only the records that this gives back.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        group: str,
        since: Mapping[str, int | None],
        on_progress: Callable[[int], None] = lambda records: None,
        latest: int | None = None,
        only: Mapping[Partition, range] | None = None,
        sieves: Mapping[str, Sieve] | None = None,
    ) -> None:
        self._sieves = sieves or {}
        probe = Probe(settings, group)
        if since:
            probe.reach(next(iter(since)))
        self.partitions = {topic: probe.partitions_if_any(topic) for topic in since}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as this object
        self._blocks: dict[Partition, list[tuple[int, int]]] = {}
        ends, cursors = dict[Partition, int](), list[Cursor]()
        self.partial: list[str] = []  # the topics whose older records are left out, or gone
        for topic, start in since.items():
            places = [(topic, number) for number in range(self.partitions[topic])]
            if places:
                ends |= probe.offsets(places, END)
                starts = (
                    probe.offsets(places, BEGINNING) if start is None else probe.offsets_since(places, start // 1000)
                )
                if latest:
                    starts = {place: max(starts[place], ends[place] - latest) for place in places}
                for place in places if only is not None else ():
                    wanted = (only or {}).get(place, range(0))
                    starts[place], ends[place] = max(starts[place], wanted.start), min(ends[place], wanted.stop)
                self.partial += [topic] if any(starts[place] != 0 and ends[place] > 0 for place in places) else []
                cursors += [Cursor(0, *place, starts[place]) for place in places]
        self.count = 0
        self.passed = 0  # records that `blocks` has given, however often
        if cursors:
            self._copy(Fetcher(settings, group, list(since), report_ends=True), cursors, ends, on_progress)

    def _copy(
        self, reader: Fetcher, cursors: list[Cursor], ends: dict[Partition, int], on_progress: Callable[[int], None]
    ) -> None:
        moved = time.monotonic()
        while cursors := [cursor for cursor in cursors if cursor.fetched < ends[cursor.topic, cursor.partition]]:
            for batch in reader.fetch(cursors):
                place, moved = (batch.cursor.topic, batch.cursor.partition), time.monotonic()
                sieve = self._sieves.get(batch.cursor.topic)
                records = [
                    (m.value(), m.key(), list(headers_of(m).items()), m.offset(), m.timestamp()[1])
                    for m in (sieve(batch.messages) if sieve else batch.messages)
                    if (m.offset() or 0) < ends[place]
                ]
                if records:
                    self._blocks.setdefault(place, []).append((self._file.tell(), self._file.write(pack(records))))
                    self.count += len(records)
                    on_progress(self.count)
            if time.monotonic() - moved > PATIENCE:
                raise CannotRun(f"cannot read {cursors[0].topic} to its end; a transaction may be open on it")

    def messages(self, topic: str) -> Iterator[PlainMessage]:
        """One partition after the other."""
        return (m for number in range(self.partitions[topic]) for block in self.blocks(topic, number) for m in block)

    def blocks(self, topic: str, partition: int) -> Iterator[list[PlainMessage]]:
        for position, size in self._blocks.get((topic, partition), ()):
            self._file.seek(position)
            records: list[Any] = unpack(self._file.read(size))
            self.passed += len(records)
            yield [PlainMessage(value, key, list(map(tuple, headers)), *rest) for value, key, headers, *rest in records]
