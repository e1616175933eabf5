"""Keeps an eye on the running service while a page is open: its progress, its responses and its dead letters."""

import json
import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, Literal

from confluent_kafka import KafkaException, Message
from pydantic import BaseModel, Field

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.operating.status import USUAL
from rejoinder.cluster.probe import END, Probe
from rejoinder.cluster.progress import ProgressFollower, Report, SourceReport, awaited
from rejoinder.cluster.tail import dead_letter_line
from rejoinder.compiler.build import Compiled
from rejoinder.compiler.own_parts import storable
from rejoinder.console.errors import CannotMeet
from rejoinder.console.kafka_words import in_words
from rejoinder.console.recent import Recent
from rejoinder.console.service import Service
from rejoinder.console.stories import Envelope
from rejoinder.formats.messages import Unavailable
from rejoinder.formats.provenance import facts_of_record
from rejoinder.formats.responses import reader
from rejoinder.inquiry.showing import show_time
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.program import SENSE
from rejoinder.model.problems import InvalidApplication, Mistake
from rejoinder.model.times import SECOND, format_duration
from rejoinder.model.values import BadValue

log = logging.getLogger(__name__)
KEPT = 500
_INTERVAL, _RATE_SPAN, _RESTS_AFTER, _SILENT_FOR, _STALE_AFTER = 1, 10, 15, 15, 10  # seconds
_LONGEST_VALUE = 2000


class SourceFigures(BaseModel):
    rate: float  # records a second
    lag: int  # records not yet read
    lateness: float  # seconds, at present
    late: int  # events, since it was first read
    behind: float | None  # seconds from its slowest partition's time to the wall clock
    waits_for: str  # what its time waits for, if anything unusual


class Warming(BaseModel):
    version: int
    names: list[str]  # of the rules and objects whose state is being built from history
    progress: str


class ServiceStatus(BaseModel):
    """`behind` and `services` are the seconds between the wall clock and event time; `sinks` are rates.

    In the state `stale`, the figures are the last that Kafka gave.
    """

    state: Literal["connecting", "unreachable", "not started", "stalled", "stale", "running"]
    message: str = ""
    version: int | None = None
    is_behind_files: bool = False  # whether the folder differs from that version
    behind: float | None = None
    dead_letters: int = 0
    has_more_dead_letters: bool = False
    sources: dict[str, SourceFigures] = {}
    services: dict[str, float] = {}
    sinks: dict[str, float] = {}
    troubles: list[str] = []  # that workers report, each with its remedy
    held_by: str = ""  # what event time waits for
    warming: Warming | None = None


class SeenResponse(Envelope):
    position: str
    sink: str
    rule: str | None = None
    session: str | None = None
    version: int | None = None
    causes: list[str] = Field(default_factory=list)
    late: bool = False


class SeenDeadLetter(BaseModel):
    position: str
    time: str | None
    reason: str
    origin: dict[str, Any]
    value: str


class Watch:
    """Its thread does all the asking, so that a broker that is down never holds up the page."""

    def __init__(self, service: Service) -> None:
        self._service, self._asked, self._observed = service, 0.0, 0.0
        self._status = ServiceStatus(state="connecting")
        self._look: _Look | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watch", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(2)

    def status(self) -> ServiceStatus:
        self._asked = time.monotonic()
        status = self._status
        if status.version and status.state != "stale" and self._asked - self._observed > _STALE_AFTER:
            return _failed(status, "Kafka has stopped answering")
        return status

    def responses(self) -> list[SeenResponse]:
        self.status()
        return self._look.responses if self._look else []

    def dead_letters(self) -> list[SeenDeadLetter]:
        self.status()
        return self._look.dead_letters if self._look else []

    def _run(self) -> None:
        while not self._stopped.wait(_INTERVAL if self._look else _INTERVAL / 4):
            if not self._asked or time.monotonic() - self._asked > _RESTS_AFTER:
                self._status, self._look = ServiceStatus(state="connecting"), None
                continue
            try:
                self._status, self._observed = self._observe(), time.monotonic()
            except (CannotRun, CannotMeet, Unavailable, Mistake, InvalidApplication) as error:
                self._status = _failed(self._status, str(error))
            except KafkaException as error:
                self._status = _failed(self._status, in_words(error))
            except Exception:  # the page would otherwise never get new figures
                log.exception("cannot watch the service")
                self._status = _failed(self._status, "see the console's log")

    def _observe(self) -> ServiceStatus:
        versions = self._service.versions
        if not (latest := versions.latest()):
            return ServiceStatus(state="not started")
        look = self._look
        number = versions.topic.ledger.agreed  # a later one may warm for long, or never take effect
        if not look or look.identity != (versions.name, number, versions.topic.ledger.epoch):
            look = _Look(self._service, versions.compiled(number), number)
        status, self._look = look.status(), look
        status.is_behind_files = storable(versions.own) != latest.files
        if latest.is_warming:
            progress = str(latest.warmth or "it has yet to begin")
            status.warming = Warming(version=latest.number, names=list(latest.warm), progress=progress)
        return status


class _Look:
    """At one version of the application."""

    def __init__(self, service: Service, compiled: Compiled, version: int) -> None:
        self._compiled, self._topics = compiled, service.versions.topics(version)
        self.identity = service.versions.name, version, self._topics.epoch
        topics, group = self._topics, self._topics.group("console")
        self._probe = Probe(service.settings, group)
        self._roles, self._tasks = [SENSE, *compiled.program.services], self._probe.partitions(topics.changelog(SENSE))
        self._progress = ProgressFollower(service.settings, topics, self._tasks)
        self._recent = Recent(service.settings, group, [*topics.sinks.values(), topics.dead_letters])
        self._readers: dict[str, Callable[[Message], bytes]] = {
            name: reader(sink, compiled.application) for name, sink in compiled.program.sinks.items()
        }
        self._counts: deque[tuple[float, Counter[str]]] = deque(maxlen=_RATE_SPAN // _INTERVAL)
        self._began = time.monotonic()
        self.responses: list[SeenResponse] = []
        self.dead_letters: list[SeenDeadLetter] = []

    def status(self) -> ServiceStatus:
        self._take(self._recent.look())
        self._progress.catch_up(self._roles)
        topics, now = self._topics, time.time_ns() // 1000
        reports = {role: self._progress.reports_of(role) for role in self._roles}
        read = [source for report in reports[SENSE] for source in report.sources if source.source in topics.sources]
        counts, lags = self._recent.read + self._recent.skipped, self._lags(read)
        for source in read:
            counts[f"source {source.source}"] += source.position
        silent = self._silent(reports, now)
        if silent:  # the old reports are still arriving, or a worker is down: neither gives a rate
            self._counts.clear()
        else:
            self._counts.append((time.monotonic(), counts))
        behind = _behind(reports, now)
        is_new = time.monotonic() - self._began < 3 * _INTERVAL
        sources = {name: self._source(name, read, lags[name], now) for name in topics.sources}
        return ServiceStatus(
            state="running" if not silent else "connecting" if is_new else "stalled",
            message=f"no worker reports for {', '.join(f'`{role}`' for role in silent)}" if silent else "",
            version=self.identity[1],
            behind=max(behind.values(), default=None),
            dead_letters=self._recent.read[topics.dead_letters],
            has_more_dead_letters=bool(self._recent.skipped[topics.dead_letters]),
            sources=sources,
            held_by="" if silent else _held_by(behind, sources),
            services=behind,
            sinks={name: self._rate(topic) for name, topic in topics.sinks.items()},
            troubles=[str(trouble) for trouble in self._progress.troubles()],
        )

    def _silent(self, reports: dict[str, list[Report]], now: int) -> list[str]:
        sensed = min((report.watermark for report in reports[SENSE]), default=DAWN)
        return [r for r, found in reports.items() if not self._are_alive(found, now, NEVER if r == SENSE else sensed)]

    def _lags(self, read: list[SourceReport]) -> Counter[str]:
        """By source. Its topic may have been deleted, or have fewer partitions by now."""
        topics, lags = self._topics.sources, Counter[str]()
        counts = {name: self._probe.partitions_if_any(topic) for name, topic in topics.items()}
        there = [part for part in read if part.partition < counts[part.source]]
        ends = self._probe.offsets([(topics[part.source], part.partition) for part in there], END)
        for part in there:
            lags[part.source] += max(0, ends[topics[part.source], part.partition] - part.position)
        return lags

    def _source(self, name: str, reports: list[SourceReport], lag: int, now: int) -> SourceFigures:
        parts = sorted((part for part in reports if part.source == name), key=lambda part: part.time)
        return SourceFigures(
            rate=self._rate(f"source {name}"),
            lag=lag,
            lateness=max((part.lateness for part in parts), default=0) / SECOND,
            late=sum(part.late for part in parts),
            behind=max(0, now - parts[0].time) / SECOND if parts and parts[0].time > DAWN // 2 else None,
            waits_for=awaited(parts[0], now) if parts else "",
        )

    def _are_alive(self, reports: list[Report], now: int, awaited_time: int) -> bool:
        """A task that has reached the time that it waits for has nothing to report."""
        return len(reports) == self._tasks and all(
            now - report.written < _SILENT_FOR * SECOND or report.watermark >= awaited_time for report in reports
        )

    def _rate(self, name: str) -> float:
        if len(self._counts) < 2:
            return 0
        (began, before), (ended, after) = self._counts[0], self._counts[-1]
        return max(0, after[name] - before[name]) / (ended - began)

    def _take(self, messages: list[Message]) -> None:
        messages.sort(key=lambda message: (message.timestamp()[1], message.offset()), reverse=True)
        letters = [message for message in messages if message.topic() == self._topics.dead_letters]
        others = [message for message in messages if message.topic() != self._topics.dead_letters]
        self.dead_letters = [*map(_dead_letter, letters[:KEPT]), *self.dead_letters][:KEPT]
        responses = [*filter(None, map(self._response, others[:KEPT])), *self.responses]
        self.responses = sorted(responses, key=lambda response: response.time.rstrip("Z"), reverse=True)[:KEPT]

    def _response(self, message: Message) -> SeenResponse | None:
        for sink, read in self._readers.items():
            if self._topics.sinks[sink] == message.topic():
                try:
                    facts = {"position": _position(message), "sink": sink, **facts_of_record(message)}
                    return SeenResponse.model_validate({**json.loads(read(message)), **facts})
                except (BadValue, ValueError, TypeError, RecursionError):
                    continue  # others may write to a sink's topic too
        return None


def _failed(last: ServiceStatus, why: str) -> ServiceStatus:
    if last.version:
        return last.model_copy(update={"state": "stale", "message": why})
    return ServiceStatus(state="unreachable", message=why)


def _position(message: Message) -> str:
    return f"{message.topic()}:{message.partition()}:{message.offset()}"


def _dead_letter(message: Message) -> SeenDeadLetter:
    facts = json.loads(dead_letter_line(message))
    value, reason = facts.pop("value", None) or facts.pop("value_base64", ""), facts.pop("reason", "")
    return SeenDeadLetter(
        position=_position(message),
        time=show_time(message.timestamp()[1] * 1000),
        reason=reason,
        origin={name: fact for name, fact in facts.items() if name != "timestamp"},
        value=f"{value[:_LONGEST_VALUE]}…" if len(value) > _LONGEST_VALUE else value,
    )


def _held_by(behind: dict[str, float], sources: dict[str, SourceFigures]) -> str:
    slowest = max(behind, key=behind.__getitem__, default=SENSE)
    if behind.get(slowest, 0) > behind.get(SENSE, 0) + USUAL / SECOND:
        return f"the service `{slowest}`, which is restoring or has not yet handled what it was sent"
    if not sources:
        return ""
    name, source = max(sources.items(), key=lambda entry: entry[1].behind or 0)
    if source.waits_for:
        return f"the source `{name}`, which waits for {source.waits_for}"
    return f"the source `{name}`, whose events may lag by {format_duration(round(source.lateness * SECOND))}"


def _behind(reports: dict[str, list[Report]], now: int) -> dict[str, float]:
    """By role, in seconds."""
    marks = {role: min((report.watermark for report in found), default=DAWN) for role, found in reports.items()}
    return {role: max(0, now - mark) / SECOND for role, mark in marks.items() if DAWN < mark < NEVER}
