"""How far a service has come, by what its tasks have committed."""

import time
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

from rejoinder.cluster.clock import wall
from rejoinder.cluster.progress import Report, key_of, reports_in
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.table import TableReader
from rejoinder.cluster.versions.store import Versions
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE
from rejoinder.model.times import SECOND

_PATIENCE = 3 * SECOND
_ASK_AGAIN = 0.1  # seconds


class Committed(NamedTuple):
    time: int  # every step before it is done, and its responses are committed
    positions: Mapping[str, Mapping[int, int]]  # by source and partition: the first offset that is still unread


def read_committed(settings: KafkaSettings, versions: Versions, group: str) -> Committed:
    """Services trail sense by a checkpoint or two. It waits for those, so that it covers all responses so far."""
    began, running = wall(), versions.running()
    topics = versions.topics(running[-1])
    starts = {SENSE: DAWN}  # by role: it has nothing to do before this time
    for number in running:
        instant = versions.version(number).instant if number > running[0] else None
        for service in versions.compiled(number).program.services:
            starts.setdefault(service, DAWN if instant is None else instant)
    with closing(TableReader(settings, group)) as reader:
        if not (tasks := reader.probe.partitions_if_any(topics.changelog(SENSE))):
            return Committed(DAWN, {name: {} for name in topics.sources})
        sensed = None
        while True:
            reports = reports_in(reader.read(topics.progress, 0))
            latest = {role: _latest(reports, role, tasks, topics.epoch.number) for role in starts}
            written = max((report.written for found in latest.values() for report in found), default=DAWN)
            times = {role: min((r.watermark for r in found), default=starts[role]) for role, found in latest.items()}
            sensed = times[SENSE] if sensed is None else sensed
            if min(times.values()) >= sensed or wall() - min(began, written) > _PATIENCE:
                return Committed(min(times.values()), _positions(latest[SENSE], [*topics.sources]))
            time.sleep(_ASK_AGAIN)


def _latest(reports: Mapping[bytes, Report], role: str, tasks: int, epoch: int) -> list[Report]:
    """Until all tasks have reported, those from before the rescale count too. With neither, there are none."""
    present = [reports.get(key_of(role, number)) for number in range(tasks)]
    if all(report and report.epoch == epoch for report in present):
        return list(filter(None, present))
    of_role = (report for key, report in reports.items() if key.rpartition(b"/")[0] == role.encode())
    return [report for report in of_role if report.epoch >= epoch - 1] if epoch else []


def _positions(reports: list[Report], sources: list[str]) -> dict[str, dict[int, int]]:
    found: dict[str, dict[int, int]] = {name: {} for name in sources}
    for report in sorted(reports, key=lambda report: report.epoch):
        for part in report.sources:
            found.setdefault(part.source, {})[part.partition] = part.position
    return found
