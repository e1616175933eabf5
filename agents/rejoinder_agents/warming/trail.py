"""What sense has committed so far: how far it has read, and which events it found late."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from confluent_kafka import Message

from rejoinder.cluster.late_log import Decisions, decisions_in
from rejoinder.cluster.probe import END, Probe
from rejoinder.cluster.progress import Report, SourceReport, key_of, reports_in
from rejoinder.cluster.reader import Cursor, Fetcher
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from rejoinder.kernel.program import SENSE
from rejoinder.local.rolling_replay import Place

_ASK_AGAIN = 0.1  # seconds


class Reached(NamedTuple):
    time: int  # no record that sense has yet to read is handled before it
    sources: dict[Place, SourceReport]


class _Tail:
    """The committed records of a topic with one partition, each once."""

    def __init__(self, settings: KafkaSettings, group: str, topic: str) -> None:
        self._probe, self._cursor = Probe(settings, group), Cursor(0, topic, 0, 0)
        self._fetcher = Fetcher(settings, group, [topic], report_ends=True)

    def news(self) -> Iterator[Message]:
        place = self._cursor.topic, 0
        end = self._probe.offsets([place], END)[place]
        while self._cursor.fetched < end:
            for batch in self._fetcher.fetch([self._cursor]):
                yield from batch.messages


class Trail:
    """Its methods block."""

    def __init__(self, settings: KafkaSettings, group: str, topics: Topics, partitions: int) -> None:
        self._progress, self._late = _Tail(settings, group, topics.progress), _Tail(settings, group, topics.late)
        self._keys, self._epoch = [key_of(SENSE, number) for number in range(partitions)], topics.epoch.number
        self._reports: dict[bytes, Report] = {}
        self._decisions = Decisions()

    def reached(self) -> Reached:
        """Waits until every task of sense has committed something."""
        while True:
            rows = {message.key() or b"": message.value() or b"" for message in self._progress.news()}
            self._reports |= reports_in({key: rows[key] for key in self._keys if key in rows}, self._epoch)
            if len(self._reports) == len(self._keys):
                break
            time.sleep(_ASK_AGAIN)
        sources = {(part.source, part.partition): part for report in self._reports.values() for part in report.sources}
        return Reached(min(report.watermark for report in self._reports.values()), sources)

    def decisions(self) -> Decisions:
        """On at least the records that the last `reached` counts as read."""
        return decisions_in((message.value() for message in self._late.news()), self._decisions)
