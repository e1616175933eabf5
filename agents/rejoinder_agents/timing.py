"""What the tasks of sense tell each other, and people, about time: through their reports in `<name>.progress`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from rejoinder.engine.habits import News
from rejoinder.engine.order import DAWN
from rejoinder.engine.sense import SenseTask
from rejoinder.engine.source_partition import SourcePartition
from rejoinder.model.times import MINUTE, SECOND
from rejoinder_agents import metrics
from rejoinder_agents.runtime.progress import REASONS, Reason, Report, SourceReport
from rejoinder_agents.upstream import Writer

_STALE = MINUTE  # after a restart, old reports are read first
_NOTICEABLE = 5 * SECOND  # by which another application must trail to be named as the reason


def share(task: SenseTask, reports: Sequence[Report], writers: Mapping[str, Writer], now: int) -> None:
    """Tells a task of the other tasks' `reports`, and of the applications that write to its sources."""
    fresh = [report for report in reports if now - report.written < _STALE]
    lateness = {source: writer.lateness(now) for source, writer in writers.items()}
    upstream = {
        name: News(lateness[name], 0, {})
        for name, source in task.source_settings.items()
        if 0 < lateness.get(name, 0) <= source.max_lateness
    }
    if fresh or not reports:
        nothing = dict.fromkeys(task.source_settings, News(0, 0, {}))
        task.hear([nothing | upstream, *(report.news for report in fresh)])
    task.backlogs_elsewhere = sum(part.waits_for == "backlog" for report in fresh for part in report.sources)


def awaits_events(part: SourcePartition) -> bool:
    """A table is first read when it is known where the other sources begin, since its rows apply before that."""
    return bool(part.source.table) and part.time == DAWN and part.load is None


def before_all_events(task: SenseTask, reports: Sequence[Report], now: int) -> int | None:
    """The instant before the application's first event, or None until all tasks' `reports` show it."""
    names = {name for name, source in task.program.sources.items() if not source.table}
    parts = [part for report in reports for part in report.sources if part.source in names]
    if len(reports) < task.partitions or {part.source for part in parts} < names:
        return None
    time = min((min(part.first - 1, part.time) for part in parts), default=now)
    return time if time > DAWN else None


def source_reports(task: SenseTask, writers: Mapping[str, Writer], now: int) -> list[SourceReport]:
    reports = []
    for (name, number), part in task.sources.items():
        lateness = part.habits.behind_clock(part.present(now))
        report = SourceReport(name, number, part.position, part.time, part.first, lateness, part.late)
        stall, writer = part.habits.stalls.stall, writers.get(name)
        report.waits_for = _reason(task, (name, number), now)
        if report.waits_for == "stall" and stall:
            report.whom, report.since = stall.type, stall.last
        elif not report.waits_for and writer and _NOTICEABLE < writer.lateness(now) <= part.source.max_lateness:
            report.waits_for, report.whom = "application", writer.name
        reports.append(report)
    return reports


def _reason(task: SenseTask, place: tuple[str, int], now: int) -> Reason:
    part = task.sources[place]
    if awaits_events(part):
        return "events"
    if place in task.waiting_for_clock:
        return "clock"
    if part.look_ahead.spans and now - part.time > part.lateness(now) + _NOTICEABLE:
        return "backlog"
    if part.habits.stalls.stall:
        return "stall"
    return "outage" if now < part.follow_from else ""


def export(reports: Sequence[SourceReport]) -> None:
    for report in reports:
        metrics.LATENESS.labels(report.source, report.partition).set(report.lateness / SECOND)
        for reason in REASONS:
            metrics.WAITING.labels(report.source, report.partition, reason).set(report.waits_for == reason)


def withdraw(source: str, partition: int) -> None:
    """Its metrics, once this worker no longer reads it."""
    with suppress(KeyError):
        metrics.LATENESS.remove(source, partition)
        for reason in REASONS:
            metrics.WAITING.remove(source, partition, reason)
