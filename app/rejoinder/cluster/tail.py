"""Follows an application's responses or dead letters, as lines of JSON."""

import base64
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from rejoinder.cluster.dead_letters import PREFIX, headers_of
from rejoinder.cluster.probe import END, Partition, Probe, new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.model.values import BadValue

log = logging.getLogger(__name__)
Read: TypeAlias = Callable[[Message], bytes]
LOOK_EVERY = 1  # seconds, for topics and partitions that have appeared


class Tail:
    """Reads committed records only. `readers` are by topic; of several, the first that understands a record wins."""

    def __init__(self, settings: KafkaSettings, group: str, readers: Mapping[str, list[Read]], new: bool) -> None:
        self._readers, self._probe = readers, Probe(settings, group)
        self._probe.reach(next(iter(readers)))
        self._consumer = new_consumer(settings, group, {"enable.partition.eof": True})
        self._ends = self._probe.offsets(self._partitions(), END)  # as they were at the start
        self._read = {place: end if new else OFFSET_BEGINNING for place, end in self._ends.items()}
        self._consumer.incremental_assign([TopicPartition(*place, at) for place, at in self._read.items()])

    def _partitions(self) -> list[Partition]:
        return [(topic, n) for topic in self._readers for n in range(self._probe.partitions_if_any(topic))]

    def existing(self) -> Iterator[list[bytes]]:
        """What was written before this began."""
        while any(end and self._read[place] < end for place, end in self._ends.items()):
            yield self._lines()

    def follow(self) -> Iterator[list[bytes]]:
        """Never ends. It gives a list, often empty, several times a second."""
        looked, reachable = time.monotonic(), True
        while True:
            yield self._lines()
            if time.monotonic() - looked > LOOK_EVERY:
                try:
                    added = {place: OFFSET_BEGINNING for place in self._partitions() if place not in self._read}
                except KafkaException:
                    if reachable:
                        log.warning("Kafka does not answer; waiting for it")
                    reachable = False
                else:
                    self._consumer.incremental_assign([TopicPartition(*place, at) for place, at in added.items()])
                    self._read, reachable = self._read | added, True
                looked = time.monotonic()

    def _lines(self) -> list[bytes]:
        lines = []
        for message in self._consumer.consume(5000, 0.05):
            place, offset, error = (
                (message.topic() or "", message.partition() or 0),
                message.offset() or 0,
                message.error(),
            )
            if not error:
                self._read[place] = offset + 1
                lines += self._line(self._readers[place[0]], message)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._read[place] = offset
            elif error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(error)
        return lines

    def _line(self, readers: list[Read], message: Message) -> list[bytes]:
        for read in readers:
            try:
                return [read(message)]
            except BadValue as error:
                reason = str(error)
        log.warning(
            "%s[%s] at offset %s is no response: %s", message.topic(), message.partition(), message.offset(), reason
        )
        return []


def dead_letter_line(message: Message) -> bytes:
    """Its origin and reason, then its key and value as text, or in Base64 if they are not text."""
    facts: dict[str, object] = {}
    for name, value in headers_of(message):
        if name.startswith(PREFIX) and name != PREFIX + "format" and isinstance(value, bytes):
            name, text = name.removeprefix(PREFIX), value.decode(errors="replace")
            numeric = name in ("partition", "offset", "timestamp", "truncated") and value.isdigit()
            facts[name] = int(text) if numeric else text
    for name, part in (("key", message.key()), ("value", message.value())):
        if part:
            try:
                facts[name] = part.decode()
            except UnicodeError:
                facts[f"{name}_base64"] = base64.b64encode(part).decode()
    return msgspec.json.encode(facts)
