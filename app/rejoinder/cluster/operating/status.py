"""How far an application has come, what holds its time back, and what needs an operator."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeAlias

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.beats import Beat, read_beats
from rejoinder.cluster.clock import wall
from rejoinder.cluster.durability import weakness
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.needs import unmet
from rejoinder.cluster.probe import END, Partition, Probe
from rejoinder.cluster.progress import BACKLOG, Report, SourceReport, awaited, key_of, read_progress, reports_in
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.troubles import Heard, Trouble, heard_in
from rejoinder.cluster.versions.ledger import Ledger
from rejoinder.cluster.versions.preflight import WorkersView
from rejoinder.cluster.versions.store import Versions
from rejoinder.compiler.build import Compiled
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE, Program
from rejoinder.model.problems import counted
from rejoinder.model.times import HOUR, SECOND, format_duration

Tasks: TypeAlias = dict[str, list[Report | None]]  # by role and partition
LOSSES_SHOW_FOR = HOUR
_HALTING = ("source", "registry", "group", "task")  # the kinds of trouble that time waits for
USUAL = 5 * SECOND  # by which checkpoints and stages may trail


@dataclass
class SourceStatus:
    source: str
    topic: str
    partition: int
    unread: int  # offsets, which count transactions' markers too
    time: int | None
    lateness: int  # at present
    late: int  # events, since it was first read
    waits_for: str  # what its time waits for, if anything unusual


@dataclass
class RoleStatus:
    role: str
    workers: int | None  # None if we may not ask
    times: list[int | None]  # of each task; None before its first event time. Empty for `respond`


@dataclass
class WorkerStatus:
    host: str
    node: str
    tasks: dict[str, list[int]]  # by role
    standbys: dict[str, dict[int, int]]  # by role and task: the changelog's offsets that it has yet to read
    disk_used: int | None  # bytes
    disk_free: int | None


@dataclass
class Concern:
    kind: str
    subject: str
    cause: str
    remedy: str
    time: int | None = None  # of a loss; None for what still lasts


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
    troubles: list[Concern]
    unsafe: Concern | None  # why the guarantee does not hold, if it does not
    warming: str = ""  # which version is being built from history, and how far that has come
    workers: list[WorkerStatus] = field(default_factory=list)

    @property
    def is_well(self) -> bool:
        return self.running and not self.troubles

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


def read_status(settings: KafkaSettings, stored: Versions, since: int = LOSSES_SHOW_FOR) -> Status:
    """Losses count if they are no older than `since`."""
    running, ledger = stored.running(), stored.topic.ledger
    versions, every = [*map(stored.compiled, running)], [*map(stored.topics, running)]
    topics = every[-1]
    probe, administrator = Probe(settings, topics.group("status")), Administrator(settings, topics)
    probe.reach(topics.progress)
    if not probe.partitions_if_any(topics.progress):
        raise CannotRun(f"`{topics.name}` has never run on this cluster")
    view = WorkersView(administrator, topics)
    rows = read_progress(settings, topics)
    tasks = _tasks(reports_in(rows, topics.epoch.number), versions, view.partitions)
    roles = _roles(settings, topics, tasks)
    sources = _sources(topics, tasks[SENSE], administrator, probe)
    stopped, now = _why_stopped(roles, tasks) or _rescale_under_way(ledger), wall()

    heard = heard_in(rows)
    weak = weakness(administrator, topics.vital, settings.replication_factor)
    present = [*_unmet(view, every), *(trouble for trouble in heard.present if weak or trouble.kind != "replication")]
    troubles = _findings([*present, *_deserted(roles)], heard, now - since, bool(stopped))
    halting = next((trouble.cause for trouble in troubles if trouble.kind in _HALTING), "")
    held_by = stopped or halting or _slow_service(tasks) or _slow_source(sources, versions[-1].program, now)
    unsafe = _finding(weak.trouble) if weak else None
    status = Status(topics.name, now, _least(tasks), not stopped, held_by, roles, sources, troubles, unsafe)
    status.warming, status.workers = _warming(ledger), _workers(settings, topics, [each.role for each in roles])
    return status


def _workers(settings: KafkaSettings, topics: Topics, roles: list[str]) -> list[WorkerStatus]:
    try:
        beats = read_beats(settings, topics)
    except KafkaException:
        return []  # if the workers cannot use the topic either, that is among the troubles
    groups = {role: topics.members(role) for role in roles}
    workers = [_worker_status(beat, groups) for beat in beats.values() if beat.seats]
    return sorted(workers, key=lambda worker: (worker.host, list(worker.tasks.items())))


def _worker_status(beat: Beat, groups: dict[str, str]) -> WorkerStatus:
    seats = {role: beat.seats[group] for role, group in groups.items() if group in beat.seats}
    return WorkerStatus(
        host=beat.host,
        node=next(iter(beat.seats.values())).node,
        tasks={role: sorted(seat.holds) for role, seat in seats.items()},
        standbys={role: dict(sorted(beat.lags.get(groups[role], {}).items())) for role in seats},
        disk_used=beat.disk.used if beat.disk else None,
        disk_free=beat.disk.free if beat.disk else None,
    )


def _warming(ledger: Ledger) -> str:
    if not (number := ledger.to_warm):
        return ""
    version = ledger.version(number)
    return f"version {number} is warming {', '.join(version.warm)}: {version.warmth or 'the replay has yet to begin'}"


def _tasks(reports: dict[bytes, Report], versions: Sequence[Compiled], partitions: int) -> Tasks:
    services = sorted({name for compiled in versions for name in compiled.program.services})
    return {role: [reports.get(key_of(role, number)) for number in range(partitions)] for role in (SENSE, *services)}


def _least(tasks: Tasks) -> int | None:
    return _known(min(report.watermark if report else DAWN for found in tasks.values() for report in found))


def _roles(settings: KafkaSettings, topics: Topics, tasks: Tasks) -> list[RoleStatus]:
    names = list(dict.fromkeys([*tasks, *topics.roles]))
    workers = workers_in(AdminClient(settings.for_librdkafka()), [topics.members(role) for role in names])
    times = {role: [_known(report.watermark) if report else None for report in tasks.get(role, ())] for role in names}
    return [RoleStatus(role, workers[topics.members(role)], times[role]) for role in names]


def _unmet(view: WorkersView, versions: list[Topics]) -> list[Trouble]:
    needs = [need for version in versions for need in version.needs]
    seen = view.look({need.topic for need in needs})
    return unmet((need for need in needs if need.topic in seen), seen)


def _sources(
    topics: Topics, reports: list[Report | None], administrator: Administrator, probe: Probe
) -> list[SourceStatus]:
    parts = [part for report in reports if report for part in report.sources if part.source in topics.sources]
    found = administrator.catalogue.look(set(topics.sources.values()))
    places = [(topics.sources[part.source], part.partition) for part in parts]
    ends = probe.offsets([(topic, number) for topic, number in places if number < found[topic].partitions], END)
    sources = [_source_status(part, topics.sources[part.source], ends) for part in parts]
    return sorted(sources, key=lambda source: (source.source, source.partition))


def _findings(present: list[Trouble], heard: Heard, since: int, is_stopped: bool) -> list[Concern]:
    """Tasks that fail come last, and only one of them, since they are mostly the effect of the others."""
    distinct = {(trouble.kind, trouble.subject if trouble.kind != "task" else ""): trouble for trouble in present}
    past = heard.losses | (heard.last_words if is_stopped else {})
    return [
        *map(_finding, sorted(distinct.values(), key=lambda trouble: trouble.kind == "task")),
        *(_finding(trouble, time) for trouble, time in past.items() if time > since),
    ]


def _deserted(roles: list[RoleStatus]) -> list[Trouble]:
    names = (role.role for role in roles if role.workers == 0)
    return [
        Trouble("role", n, f"the role {n} has no worker", f"Start one, with --role {n} or with no --role")
        for n in names
    ]


def _finding(trouble: Trouble, time: int | None = None) -> Concern:
    return Concern(trouble.kind, trouble.subject, trouble.cause, trouble.remedy, time)


def _source_status(part: SourceReport, topic: str, ends: dict[Partition, int]) -> SourceStatus:
    unread, waits_for = max(0, ends.get((topic, part.partition), 0) - part.position), awaited(part, wall())
    time = _known(part.time)
    return SourceStatus(part.source, topic, part.partition, unread, time, part.lateness, part.late, waits_for)


def _known(time: int) -> int | None:
    return time if time > DAWN // 2 else None


def _why_stopped(roles: list[RoleStatus], tasks: Tasks) -> str:
    if deserted := [role.role for role in roles if role.workers == 0]:
        return f"no worker runs {', '.join(deserted)}"
    waiting = [f"{role} {number}" for role, found in tasks.items() for number, report in enumerate(found) if not report]
    return f"the task {waiting[0]} has not started yet" if waiting else ""


def _rescale_under_way(ledger: Ledger) -> str:
    if not (rescale := ledger.next_rescale):
        return ""
    role, number = ledger.not_handed_over()[0]
    return f"the rescale to {counted(rescale.partitions, 'task')}, for which {role} {number} has yet to hand over"


def _slow_service(tasks: Tasks) -> str:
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
    if least.waits_for not in ("", BACKLOG):
        return f"the source partition {name}, which waits for {least.waits_for}"
    if least.time is not None and now - least.time <= least.lateness + USUAL:
        return f"the source {least.source}, whose events have been lagging: it allows {format_duration(least.lateness)}"
    if least.unread:
        return f"the source partition {name}, which has {least.unread:,} unread records or an open transaction"
    return (
        f"the source partition {name}, which is read to its end and waits out `idle` ({format_duration(declared.idle)})"
    )
