"""Reads the sinks' topics: alone, or as a member of a consumer group that remembers its place."""

import logging
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from threading import Event
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message

from rejoinder.client.errors import client_errors
from rejoinder.cluster.probe import new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.tail import Read
from rejoinder.model.values import BadValue

log = logging.getLogger("rejoinder.client")


@dataclass(frozen=True)
class Response:
    """An event that a sink took. `data` is as in an envelope: times are RFC 3339 text, and durations are seconds."""

    type: str
    time: datetime
    id: str
    data: dict[str, Any]


_decode = msgspec.json.Decoder(Response).decode


def parse(
    batches: Iterable[list[bytes]], types: frozenset[str] | None, timeout: float | None, stop: Event | None = None
) -> Generator[Response, None, None]:
    """Asks for the next batch only once the caller has come back from the last response of this one."""
    last = time.monotonic()
    with client_errors():
        for lines in batches:
            if stop and stop.is_set():
                return
            for line in lines:
                try:
                    response = _decode(line)
                except (msgspec.DecodeError, UnicodeError) as error:
                    log.warning("skipped a record that is no response: %s", error)
                    continue
                if types is None or response.type in types:
                    yield response
                    last = time.monotonic()
            if timeout is not None and not lines and time.monotonic() - last > timeout:
                return


def in_group(
    settings: KafkaSettings, group: str, readers: Mapping[str, list[Read]], new: bool
) -> Generator[list[bytes], None, None]:
    """Gives one record at a time, or none. A record counts as handled when the next is asked for."""
    options = {
        "enable.auto.commit": True,
        "auto.commit.interval.ms": 1000,
        "auto.offset.reset": "latest" if new else "earliest",
        "session.timeout.ms": 10_000,
        "topic.metadata.refresh.interval.ms": 5000,  # the worker may make a topic after this has started
    }
    consumer = new_consumer(settings, group, options)
    try:
        consumer.subscribe(list(readers))
        while True:
            if (message := consumer.poll(0.1)) is None:
                yield []
            elif not (error := message.error()):
                yield _lines(readers[message.topic() or ""], message)
                with suppress(KafkaException):  # the partition has gone to another member, which repeats this record
                    consumer.store_offsets(message)
            elif error.code() not in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._MAX_POLL_EXCEEDED):
                raise KafkaException(error)
    finally:
        consumer.close()


def _lines(readers: list[Read], message: Message) -> list[bytes]:
    for read in readers:
        with suppress(BadValue):
            return [read(message)]
    log.warning("%s[%s] at offset %s is no response", message.topic(), message.partition(), message.offset())
    return []
