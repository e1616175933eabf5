"""The memory that a backlog takes."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from tests.faults.costs.rig import close_backlog, fill, peak_megabytes, report
from tests.kafka.service import Service
from tests.kafka.shop import shop


def memory(cluster, folder):
    """Sessions last 5 s of event time, so the state is the same whatever the backlog."""

    def peak(events, trouble=None, **dealing):
        own = Path(tempfile.mkdtemp(dir=folder))
        with closing(Service(cluster.address, own, shop(timer="2s", expire="3s", time="{idle: 1d}"))) as service:
            end = fill(service, events, shipped=True, **dealing)
            close_backlog(service, end, range(3))
            if trouble is not lagging:
                close_backlog(service, end, [3])
            worker = service.start().ready()
            if trouble:
                trouble(service, worker, end)
            worker.until(lambda: service.time() > end or time.sleep(2), "the end of the backlog", 900)
            return peak_megabytes(worker)

    def lagging(service, worker, end):
        worker.until(lambda: worker.metric("rejoinder_paused_partitions") == 3, "flow control")
        time.sleep(20)
        close_backlog(service, end, [3])

    def stalled(*_):
        broker = psutil.Process(cluster.nodes[0].pid)
        time.sleep(2)
        broker.suspend()
        time.sleep(15)
        broker.resume()

    usual = peak(1_000_000)
    report("peak memory with a backlog of a million events", [usual], "MB")
    ratios = {
        "ten times the backlog": peak(10_000_000),
        "three times, and one partition that stays behind": peak(3_000_000, lagging, partition_of=lambda n: n % 3),
        "three times, and commits that stall for 15 s": peak(3_000_000, stalled),
    }
    return all([report(what, [megabytes / usual], "times that", 1.3) for what, megabytes in ratios.items()])  # noqa: C419
