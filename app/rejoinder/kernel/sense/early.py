"""Events that are ahead of the wall clock, and wait for it in the state of sense."""

from collections import Counter
from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import pack
from rejoinder.kernel.sense.owners import by_place
from rejoinder.kernel.store import Store
from rejoinder.kernel.values import Rows
from rejoinder.model.times import SECOND
from rejoinder.model.types import Event

EARLY = SECOND  # an event that is no further ahead is sent on at once
_OVERHEAD = 400  # bytes of memory for an event, beside its values


class EarlyKey(NamedTuple):
    time: int
    source: str
    partition: int
    offset: int


class EarlyEvents:
    def __init__(self, store: Store) -> None:
        self._rows = Rows(store, "early", by_place(lambda key: key[1:3]))
        self._order = [EarlyKey(*key) for key in self._rows]
        heapify(self._order)
        self.size = Counter[tuple[str, int]]()  # bytes, by source and partition
        for place in self._order:
            self.size[place.source, place.partition] += _size(self._rows[place])

    @property
    def earliest(self) -> int:
        return self._order[0].time if self._order else NEVER

    def put(self, place: EarlyKey, event: Event) -> None:
        if place not in self._rows:
            heappush(self._order, place)
        self._rows.put(place, event)
        self.size[place.source, place.partition] += _size(event)

    def due(self, wall: int) -> Iterator[tuple[EarlyKey, Event]]:
        while self._order and self._order[0].time - wall <= EARLY:
            yield self._pop(heappop(self._order))

    def take_from(self, time: int) -> list[tuple[EarlyKey, Event]]:
        taken = [self._pop(place) for place in self._order if place.time >= time]
        self._order = sorted(place for place in self._order if place.time < time)
        return taken

    def _pop(self, place: EarlyKey) -> tuple[EarlyKey, Event]:
        event = self._rows.pop(place)
        self.size[place.source, place.partition] -= _size(event)
        return place, event


def _size(event: Event) -> int:
    return len(pack(event)) + _OVERHEAD
