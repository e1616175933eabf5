"""What the tasks of sense tell each other, and people, about time: through their reports in `<name>.progress`."""

from collections.abc import Iterable, Mapping
from itertools import accumulate

from rejoinder.cluster.clock import wall
from rejoinder.cluster.progress import FORMAT, REASONS, ProgressFollower, Reason, Report, SourceReport
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.sense.habits import News, joined
from rejoinder.kernel.sense.source_partition import Load, SourcePartition
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.model.times import MILLISECOND, MINUTE, SECOND
from rejoinder_agents import metrics
from rejoinder_agents.sense.upstream import Upstream, Writer

_STALE = MINUTE  # after a restart, old reports are read first
_NOTICEABLE = 5 * SECOND  # a shorter wait is given no reason
_NO_NEWS = News(0, 0, {})


def awaits_events(part: SourcePartition) -> bool:
    """A table is first read when it is known where the other sources begin, since its rows apply before that."""
    return bool(part.source.table) and part.time == DAWN and part.load is None


def _together(one: Mapping[str, News], other: Mapping[str, News]) -> dict[str, News]:
    return {**one, **other} | {name: joined([one[name], other[name]]) for name in one.keys() & other.keys()}


class Round:
    """The reports of all tasks of sense at one time. They are added up once, and not for each task that listens."""

    def __init__(self, reports: Mapping[int, Report], partitions: int, now: int) -> None:
        self.now, self._reported = now, set(reports)
        fresh = self._fresh = {n: report for n, report in reports.items() if now - report.written < _STALE}
        news = [fresh[number].news if number in fresh else {} for number in range(partitions)]
        nothing: dict[str, News] = {}
        self._before = list(accumulate(news, _together, initial=nothing))
        self._from = list(accumulate(reversed(news), _together, initial=nothing))[::-1]
        self._backlogs = {n: sum(part.waits_for == "backlog" for part in each.sources) for n, each in fresh.items()}
        self._all_backlogs = sum(self._backlogs.values())

    def is_stale_beside(self, task: int) -> bool:
        """Whether the others have reported, but none of late."""
        return len(self._reported) > (task in self._reported) and len(self._fresh) <= (task in self._fresh)

    def news_beside(self, task: int) -> list[dict[str, News]]:
        return [self._before[task], self._from[task + 1]]

    def backlogs_beside(self, task: int) -> int:
        return self._all_backlogs - self._backlogs.get(task, 0)


class Timing:
    """For one task of sense. `topics` are by source."""

    def __init__(self, task: SenseTask, topics: Mapping[str, str], progress: ProgressFollower, upstream: Upstream):
        self._task, self._topics, self._progress, self._upstream = task, topics, progress, upstream
        self._exported: dict[tuple[str, int], tuple[int, Reason]] = {}  # the lateness and reason in the metrics

    def listen(self, others: Round) -> None:
        """Tells the task what the other tasks have learned, and how far the applications that write to it trail."""
        task, now = self._task, others.now
        if not others.is_stale_beside(task.partition):
            writers = {name: self._writer(name, now) for name in task.habits}
            upstream = {name: News(each.lateness(now), 0, {}) if each else _NO_NEWS for name, each in writers.items()}
            task.hear([upstream, *others.news_beside(task.partition)])
        task.backlogs_elsewhere = others.backlogs_beside(task.partition)

    def _others(self) -> list[Report]:
        return [each for number, each in self._progress.by_task(SENSE).items() if number != self._task.partition]

    def _writer(self, source: str, now: int) -> Writer | None:
        """One that trails by more than the source may learn is not waited for."""
        if writer := self._upstream.writers.get(self._topics.get(source, "")):
            declared = self._task.source_settings.get(source)
            return writer if declared and writer.lateness(now) <= declared.max_lateness else None
        return None

    def saw_end(self, place: tuple[str, int], end: int, asked_at: int) -> None:
        if not awaits_events(self._task.sources[place]):
            self._task.saw_end(*place, end, asked_at)
        elif (before := self._before_all_events(asked_at)) > DAWN:
            self._task.load_table(*place, Load(end, before))

    def _before_all_events(self, now: int) -> int:
        """The instant before the application's first event, or DAWN until the reports of all tasks show it."""
        task, others = self._task, self._others()
        names = {name for name, source in task.program.sources.items() if not source.table}
        every = [*self._sources(now), *(part for report in others for part in report.sources)]
        parts = [part for part in every if part.source in names]
        if len(others) + 1 < task.partitions or {part.source for part in parts} < names:
            return DAWN
        return min((min(part.first - 1, part.time) for part in parts), default=now)

    def report(self, active: int, sinks: Iterable[str]) -> Report:
        task, now = self._task, wall()
        report = Report(FORMAT, task.watermark, now, active, self._sources(now), news=task.news(now), due=task.next_due)
        if task.partition == 0:
            report.sinks, report.services, report.upstream = sorted(sinks), task.program.services, self._upstream.names
        self._export(report.sources)
        return report

    def _sources(self, now: int) -> list[SourceReport]:
        reports = []
        for (name, number), part in self._task.sources.items():
            lateness = part.habits.behind_clock(part.present(now)) // MILLISECOND * MILLISECOND
            report = SourceReport(name, number, part.position, part.time, part.first, lateness, part.late)
            report.newest = part.newest.time
            stall, writer = part.habits.stalls.stall, self._writer(name, now)
            report.waits_for = self._reason((name, number), now)
            if report.waits_for == "stall" and stall:
                report.whom, report.since = stall.type, stall.last
            elif not report.waits_for and writer and now - writer.time > _NOTICEABLE:
                report.waits_for, report.whom = "application", writer.name
            reports.append(report)
        return reports

    def _reason(self, place: tuple[str, int], now: int) -> Reason:
        part = self._task.sources[place]
        if awaits_events(part):
            return "events"
        if place in self._task.waiting_for_clock:
            return "clock"
        if part.look_ahead.spans and now - part.time > part.lateness(now) + _NOTICEABLE:
            return "backlog"
        if part.habits.stalls.stall:
            return "stall"
        return "outage" if now < part.follow_from else ""

    def _export(self, reports: list[SourceReport]) -> None:
        for report in reports:
            place, figures = (report.source, report.partition), (report.lateness, report.waits_for)
            if self._exported.get(place) != figures:
                self._exported[place] = figures
                metrics.LATENESS.labels(*place).set(report.lateness / SECOND)
                for reason in REASONS:
                    metrics.WAITING.labels(*place, reason).set(report.waits_for == reason)

    def close(self) -> None:
        """Withdraws its metrics."""
        while self._exported:
            place, _ = self._exported.popitem()
            metrics.LATENESS.remove(*place)
            for reason in REASONS:
                metrics.WAITING.remove(*place, reason)
