"""The newest committed records of some topics. The work is bounded, however fast they are written."""

import time
from collections import Counter
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from rejoinder.cluster.probe import BEGINNING, END, Partition, Probe, new_consumer
from rejoinder.cluster.settings import KafkaSettings

MOST_OFFSETS = 1000  # of one partition in one look; what lies before them is skipped
_PATIENCE = 2  # seconds


class Recent:
    """One thread may use it at a time. It raises KafkaException."""

    def __init__(self, settings: KafkaSettings, group: str, topics: Iterable[str]) -> None:
        self._topics, self._probe = set(topics), Probe(settings, group)
        self._consumer = new_consumer(settings, group, {"enable.partition.eof": True})
        self._positions: dict[Partition, int] = {}
        self.read, self.skipped = Counter[str](), Counter[str]()  # by topic; the ends of transactions count as skipped

    def look(self) -> list[Message]:
        """Those since the last look."""
        places = [(topic, n) for topic in self._topics for n in range(self._probe.partitions_if_any(topic))]
        self._positions |= self._probe.offsets((place for place in places if place not in self._positions), BEGINNING)
        waiting: dict[Partition, int] = {}
        for place, end in self._probe.offsets(places, END).items():
            if end > self._positions[place]:
                waiting[place] = end
                self.skipped[place[0]] += max(0, end - MOST_OFFSETS - self._positions[place])
                self._positions[place] = max(self._positions[place], end - MOST_OFFSETS)
        return self._fetch(waiting) if waiting else []

    def _fetch(self, waiting: dict[Partition, int]) -> list[Message]:
        found, deadline = [], time.monotonic() + _PATIENCE
        self._consumer.assign([TopicPartition(topic, n, self._positions[topic, n]) for topic, n in waiting])
        while waiting and time.monotonic() < deadline:
            for message in self._consumer.consume(MOST_OFFSETS, 0.05):
                place, offset = (message.topic() or "", message.partition() or 0), message.offset() or 0
                if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                if place in waiting:
                    self._positions[place] = offset + (not error)
                    if error or offset + 1 >= waiting[place]:
                        del waiting[place]
                    if not error:
                        found.append(message)
                        self.read[place[0]] += 1
        self._consumer.unassign()
        return found
