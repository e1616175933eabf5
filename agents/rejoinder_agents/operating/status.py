"""How far an application has come, and what holds its time back."""

from dataclasses import asdict, dataclass
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from rejoinder.engine.order import DAWN
from rejoinder.engine.program import SENSE, Program
from rejoinder.model.times import SECOND, format_duration
from rejoinder_agents.errors import CannotRun
from rejoinder_agents.runtime.clock import wall
from rejoinder_agents.runtime.probe import END, Probe
from rejoinder_agents.runtime.progress import Report, key_of, read_reports
from rejoinder_agents.runtime.topics import Topics
from rejoinder_agents.settings import KafkaSettings

USUAL = 5 * SECOND  # by which checkpoints and stages may trail


@dataclass
class SourceStatus:
    source: str
    topic: str
    partition: int
    unread: int  # offsets, which count transactions' markers too
    time: int | None


@dataclass
class RoleStatus:
    role: str
    workers: int | None  # None if we may not ask
    times: list[int | None]  # of each task; None before its first event time. Empty for `respond`


@dataclass
class Status:
    """Times are microseconds since the epoch."""

    name: str
    now: int
    time: int | None  # the least of all tasks
    running: bool  # every role has a worker, and every task has started
    held_by: str
    roles: list[RoleStatus]
    sources: list[SourceStatus]

    def plain(self) -> dict[str, Any]:
        return asdict(self)


def workers_in(admin: AdminClient, groups: list[str]) -> dict[str, int | None]:
    found: dict[str, int | None] = {}
    for group, done in admin.describe_consumer_groups(groups, request_timeout=15).items():
        try:
            found[group] = len(done.result().members)
        except KafkaException as error:
            found[group] = 0 if error.args[0].name() == "GROUP_ID_NOT_FOUND" else None
    return found


def read_status(settings: KafkaSettings, topics: Topics, program: Program) -> Status:
    probe = Probe(settings, topics.group("status"))
    probe.reach(topics.progress)
    if not (partitions := probe.partitions_if_any(topics.changelog(SENSE))) or not probe.partitions_if_any(
        topics.progress
    ):
        raise CannotRun(f"`{topics.name}` has never run on this cluster")
    reports = read_reports(settings, topics)
    tasks = {role: [reports.get(key_of(role, n)) for n in range(partitions)] for role in (SENSE, *program.services)}
    workers = workers_in(AdminClient(settings.for_librdkafka()), [topics.group(role) for role in topics.roles])
    roles = [
        RoleStatus(role, workers[topics.group(role)], [_known(r.watermark) if r else None for r in tasks.get(role, ())])
        for role in topics.roles
    ]
    parts = [part for report in tasks[SENSE] if report for part in report.sources if part.source in topics.sources]
    ends = probe.offsets([(topics.sources[part.source], part.partition) for part in parts], END) if parts else {}
    sources = [
        SourceStatus(p.source, topic, p.partition, max(0, ends[topic, p.partition] - p.position), _known(p.time))
        for p, topic in ((part, topics.sources[part.source]) for part in parts)
    ]
    sources.sort(key=lambda source: (source.source, source.partition))
    least, now = min(r.watermark if r else DAWN for found in tasks.values() for r in found), wall()
    stopped = _why_stopped(roles, tasks)
    held_by = stopped or _slow_service(tasks) or _slow_source(sources, program, now)
    return Status(topics.name, now, _known(least), not stopped, held_by, roles, sources)


def _known(time: int) -> int | None:
    return time if time > DAWN // 2 else None


def _why_stopped(roles: list[RoleStatus], tasks: dict[str, list[Report | None]]) -> str:
    if deserted := [role.role for role in roles if role.workers == 0]:
        return f"no worker runs {', '.join(deserted)}"
    waiting = [f"{role} {number}" for role, found in tasks.items() for number, report in enumerate(found) if not report]
    return f"the task {waiting[0]} has not started yet" if waiting else ""


def _slow_service(tasks: dict[str, list[Report | None]]) -> str:
    """Flow control then holds the sources back too, so they are not the cause."""
    reports = [(r.watermark, r.written, role, n) for role, found in tasks.items() for n, r in enumerate(found) if r]
    sensed = min(mark for mark, _, role, _ in reports if role == SENSE)
    mark, _, role, number = min(reports)
    if mark >= sensed - USUAL:
        return ""
    return f"the task {role} {number}, which is restoring or has not yet handled what it was sent"


def _slow_source(sources: list[SourceStatus], program: Program, now: int) -> str:
    if not sources:
        return ""
    least = min(sources, key=lambda source: DAWN if source.time is None else source.time)
    declared, name = program.sources[least.source], f"{least.topic}[{least.partition}]"
    if least.time is not None and now - least.time <= declared.lateness + USUAL:
        return ""
    if least.unread:
        return f"the source partition {name}, which has {least.unread:,} unread records or an open transaction"
    return (
        f"the source partition {name}, which is read to its end and waits out `idle` ({format_duration(declared.idle)})"
    )
