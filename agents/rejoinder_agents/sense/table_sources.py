"""Finds the deletions that a `table` source has missed.

Compaction removes a tombstone after `delete.retention.ms`, and leaves only a gap in the offsets. So sense remembers the
keys that it has put. After a gap that may hide a tombstone it reads the topic again, and deletes those that are gone.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias
from zlib import crc32

from rejoinder.cluster.past import PastRecords
from rejoinder.cluster.reader import Fetched
from rejoinder.formats.records import RecordDecoder
from rejoinder.kernel.packing import pack
from rejoinder.kernel.sense.owners import by_place
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.kernel.values import Rows
from rejoinder.model.channels import TableTypes
from rejoinder.model.times import HOUR
from rejoinder.model.types import FIRST_ATTRIBUTE, TYPE, Event

Key: TypeAlias = tuple[Any, ...]
Place: TypeAlias = tuple[str, int]  # a source and its partition
ASSUMED_RETENTION = HOUR  # of tombstones, if we may not read the topic's settings
_IN_DOUBT = -1


class Scan(NamedTuple):
    mentioned: set[Key]  # by any record of the topic
    put: dict[int, set[Key]]  # by partition: what its records before the task's position leave


def _key(table: TableTypes, event: Event) -> Key:
    return tuple(event[FIRST_ATTRIBUTE : FIRST_ATTRIBUTE + len(table.delete.attributes)])


def _shape(table: TableTypes) -> int:
    """A key that was put under another would mean something else."""
    return crc32(pack([table.entity, *(str(attribute.type) for attribute in table.delete.attributes.values())]))


def scan(records: PastRecords, topic: str, decoder: RecordDecoder, positions: dict[int, int]) -> Scan:
    """Blocks, and raises Unavailable."""
    table, found = decoder.source.table, Scan(set(), {number: set() for number in positions})
    assert table
    for number in range(records.partitions[topic]):
        for block in records.blocks(topic, number):
            decoded = decoder.decode(number, block)
            for offset, event in zip(decoded.offsets, decoded.events, strict=True):
                found.mentioned.add(key := _key(table, event))
                if offset >= positions.get(number, 0):
                    continue
                if event[TYPE] == table.put.name:
                    found.put[number].add(key)
                elif table.deletes_all(event):
                    found.put[number].clear()
                else:
                    found.put[number].discard(key)
    return found


class TableSources:
    """Those of one task of sense."""

    def __init__(self, task: SenseTask) -> None:
        self._task = task
        dealer = by_place(lambda key: key[:2])
        self._keys = Rows(task.store, "table keys", dealer)  # (source, partition, key): the key's shape
        self._complete = Rows(task.store, "table complete", dealer)  # place: when it had read all, or in doubt
        self._scanned: set[Place] = set()  # since it was last complete
        self._unchecked = {place for place in task.sources if self._table(place) and self._is_in_doubt(place)}
        for source in {place[0] for place in self._complete} - task.source_settings.keys():
            self.forget(source)

    def _table(self, place: Place) -> TableTypes | None:
        return self._task.source_settings[place[0]].table

    def _is_in_doubt(self, place: Place) -> bool:
        return bool(self._complete.get(place, _IN_DOUBT) == _IN_DOUBT)

    def begin(self, place: Place, wall: int) -> None:
        if self._table(place):
            self._complete.put(place, wall)

    def forget(self, source: str) -> None:
        for rows in (self._keys, self._complete):
            for row in [row for row in rows if row[0] == source]:
                rows.pop(row)
        self._unchecked = {place for place in self._unchecked if place[0] != source}

    def note(self, place: Place, events: Iterable[Event]) -> None:
        if table := self._table(place):
            shape = _shape(table)
            for event in events:
                row = (*place, _key(table, event))
                if table.deletes_all(event):  # other partitions may have put their keys after it
                    for known in [known for known in self._keys if known[:2] == place]:
                        self._keys.pop(known)
                elif event[TYPE] != table.put.name:
                    self._keys.pop(row)
                elif self._keys.get(row) != shape:
                    self._keys.put(row, shape)

    def needs_scan(self, batch: Fetched, retention: int, wall: int) -> bool:
        """Before the batch is fed. One scan comes at the first gap, and one at the end for all the later ones."""
        place = batch.cursor.source, batch.cursor.partition
        has_gap = batch.position - batch.follows > len(batch.messages)
        if has_gap and (batch.jumped or self._is_in_doubt(place) or wall - self._complete[place] > retention):
            self._complete.put(place, _IN_DOUBT)
            self._unchecked.add(place)
        is_prompted = batch.position == batch.follows
        return place in self._unchecked and (place not in self._scanned or is_prompted)

    def reached_end(self, place: Place, retention: int, wall: int) -> bool:
        """Whether it is complete. If not, an empty batch must prompt the last scan."""
        if place in self._unchecked:
            return False
        if self._is_in_doubt(place) or wall - self._complete[place] > retention // 10:
            self._complete.put(place, wall)
        self._scanned.discard(place)
        return True

    def deletions(self, source: str, found: Scan) -> dict[int, list[Event]]:
        """By partition: the events that delete what the topic no longer has."""
        table = self._task.source_settings[source].table
        assert table
        shape, events = _shape(table), dict[int, list[Event]]()
        for row in [row for row in self._keys if row[0] == source and row[2] not in found.mentioned]:
            _, number, key = row
            if self._keys.pop(row) == shape:
                part, others = self._task.sources[source, number], events.setdefault(number, [])
                identity = f"{source}-{number}-{part.position}-gone-{len(others)}"
                others.append((table.delete.name, max(part.time, part.newest.time), identity, *key))
        for number, keys in found.put.items():
            for row in ((source, number, key) for key in keys):
                if row not in self._keys:
                    self._keys.put(row, shape)
            self._scanned.add((source, number))
            self._unchecked.discard((source, number))
        return events
