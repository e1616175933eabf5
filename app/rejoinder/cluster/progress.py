"""`<name>.progress`: how far each task has come. Flow control and `publish` read it.

A record's key is `role/partition` and its value is a `Report` in JSON. It is read uncommitted: it only advises, and one
dead worker's open transaction would otherwise hide every other task's reports.
"""

from collections.abc import Mapping
from threading import Lock
from typing import Literal, TypeAlias, get_args

import msgspec
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from rejoinder.cluster.probe import new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.table import read_table
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.troubles import Trouble, heard_in, is_about_the_present
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.sense.habits import News
from rejoinder.model.times import SECOND, format_duration

FORMAT = 1
BACKLOG = "its unread records"
Reason: TypeAlias = Literal["", "backlog", "stall", "outage", "clock", "events", "application"]
REASONS: tuple[Reason, ...] = get_args(Reason)[1:]  # for which a source partition's time may wait


class SourceReport(msgspec.Struct):
    source: str
    partition: int
    position: int
    time: int
    first: int = NEVER  # the time of its earliest event
    lateness: int = 0  # at present
    late: int = 0  # events, since it was first read
    waits_for: Reason = ""
    whom: str = ""  # the type that has stalled, unless all have; or the other application
    since: int = DAWN  # the time of the last event before the stall
    newest: int = NEVER  # the time of its latest event


class Report(msgspec.Struct):
    """Times are microseconds since the epoch."""

    format: int
    watermark: int
    written: int  # by the wall clock
    active: int = DAWN  # when a task of sense last read a record, by the wall clock
    sources: list[SourceReport] = []
    changelog: str = ""  # the id of the topic that holds the task's state
    epoch: int = 0
    due: int = DAWN  # the time of its next timer, or of the first event that waits in it
    news: dict[str, News] = {}  # by source
    # From the first task of sense, for the applications that read this one's responses.
    sinks: list[str] = []  # topics
    services: list[str] = []
    upstream: list[str] = []  # the applications whose responses reach this one


_decode = msgspec.json.Decoder(Report).decode


def awaited(report: SourceReport, now: int) -> str:
    """What its time waits for, in words."""
    match report.waits_for:
        case "stall":
            silence = format_duration(max(0, now - report.since) // SECOND * SECOND)
            return f"{report.whom or 'its'} events, which were coming steadily and stopped {silence} ago"
        case "backlog":
            return BACKLOG
        case "outage":
            return "its producers, after an outage of Kafka"
        case "clock":
            return "the wall clock, since many of its events are dated in the future"
        case "events":
            return "the other sources to begin, since a table's first rows apply before their events"
        case "application":
            return f"the application {report.whom}, which writes to it"
    return ""


def key_of(role: str, partition: int) -> bytes:
    return f"{role}/{partition}".encode()


def reports_in(rows: Mapping[bytes, bytes], epoch: int | None = None) -> dict[bytes, Report]:
    """A task of another epoch has the same key, until its successor reports."""
    reports = {}
    for key, value in rows.items():
        try:
            report = _decode(value)
        except msgspec.DecodeError:
            continue  # the task's next report replaces it
        if report.format == FORMAT and epoch in (None, report.epoch):
            reports[key] = report
    return reports


def read_progress(settings: KafkaSettings, topics: Topics) -> dict[bytes, bytes]:
    """The topic's rows; blocks."""
    return read_table(settings, topics.group(SENSE), topics.progress, 0, committed=False)


def read_reports(settings: KafkaSettings, topics: Topics) -> dict[bytes, Report]:
    """The latest report of each task; blocks."""
    return reports_in(read_progress(settings, topics))


class FirstReports:
    """Reads the reports once for all the tasks that find a changelog empty. Threads may share it."""

    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        self._settings, self._topics = settings, topics
        self._reports: dict[str, dict[bytes, Report]] = {}
        self._lock = Lock()

    def since(self, changelog_id: str) -> dict[bytes, Report]:
        """As they were at some time after that topic was made; blocks."""
        with self._lock:
            if changelog_id not in self._reports:
                self._reports[changelog_id] = read_reports(self._settings, self._topics)
            return self._reports[changelog_id]


class ProgressFollower:
    def __init__(self, settings: KafkaSettings, topics: Topics, partitions: int) -> None:
        self._partitions, self._epoch = partitions, topics.epoch.number
        self._reports: dict[bytes, Report] = {}
        self._said: dict[bytes, bytes] = {}  # by each worker, of its troubles
        self.least = DAWN  # of the watermarks of all the application's tasks
        self.active = DAWN  # when any of them last read a source record
        self.due = DAWN  # the least of theirs
        # Few fetches, however many reports there are.
        options = {"isolation.level": "read_uncommitted", "fetch.min.bytes": 2**16, "fetch.wait.max.ms": 400}
        self._consumer = new_consumer(settings, topics.group(SENSE), options)
        self._consumer.assign([TopicPartition(topics.progress, 0, OFFSET_BEGINNING)])

    def reports_of(self, role: str) -> list[Report]:
        return [report for key, report in self._reports.items() if key.rpartition(b"/")[0] == role.encode()]

    def by_task(self, role: str) -> dict[int, Report]:
        keys = {number: key_of(role, number) for number in range(self._partitions)}
        return {number: self._reports[key] for number, key in keys.items() if key in self._reports}

    def troubles(self) -> list[Trouble]:
        """Those that the workers have now, each once."""
        return list(dict.fromkeys(heard_in(self._said).present))

    def catch_up(self, roles: list[str]) -> None:
        """Takes the reports that have arrived, and does not wait."""
        messages = self._consumer.consume(100_000, 0)
        if rows := {m.key() or b"": m.value() or b"" for m in messages if not m.error()}:
            self._reports |= reports_in(rows, self._epoch)
            self._said |= {key: value for key, value in rows.items() if is_about_the_present(key)}
            keys = [key_of(role, partition) for role in roles for partition in range(self._partitions)]
            known = [self._reports[key] for key in keys if key in self._reports]
            self.least = min(report.watermark for report in known) if len(known) == len(keys) else DAWN
            self.due = min(report.due for report in known) if len(known) == len(keys) else DAWN
            self.active = max((report.active for report in known), default=DAWN)
