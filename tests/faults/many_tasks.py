"""Measures what many tasks cost one worker: python -m tests.faults.many_tasks [NAME…] [--tasks 4,16,32,64]

The application has sense and one service, each with that many tasks, and a source with as many partitions.
Exit 1 if a figure is past its limit.
"""

import argparse
import os
import re
import resource
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import psutil

from rejoinder.cluster.clock import wall
from rejoinder.cluster.probe import END
from tests.faults.costs.rig import close_backlog, fill, report
from tests.faults.run import own_cluster
from tests.kafka.service import Service, envelope
from tests.kafka.shop import shop

SETTLING, WINDOW = 12, 20  # seconds
OPEN_FILES = 1024
BACKLOG, RATE = 1_000_000, 2000  # events, and events a second
LIMITS = {("offsets", 32): 640, ("CPU seconds", 32): 0.15, ("requests", 4): 30, ("load", 32): 1.3}
_LOG_REQUESTS = "-Dorg.slf4j.simpleLogger.log.kafka.request.logger=debug"
_REQUEST = re.compile(rb'"clientId":"rejoinder","requestApiKeyName":"(\w+)"')


@contextmanager
def application(cluster, folder, tasks, yaml):
    with closing(Service(cluster.address, Path(tempfile.mkdtemp(dir=folder)), yaml)) as service:
        service.create(service.source, tasks, retention_ms=-1)
        yield service


def start(service, tasks):
    worker = service.start(f"--partitions={tasks}")
    psutil.Process(worker.process.pid).rlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    return worker


def cpu_seconds(worker):
    times = psutil.Process(worker.process.pid).cpu_times()
    return times.user + times.system


def most_open_files(worker):
    """Until it is ready."""
    process, counts = psutil.Process(worker.process.pid), []
    worker.until(lambda: counts.append(process.num_fds()) or worker.get("/readyz")[0] == 200, "a start", 300)
    return max(counts)


def offsets_written(service, tasks):
    """In all of the application's topics, with the markers of transactions."""
    wanted = service.topics.wanted(tasks).items()
    places = [(topic, n) for topic, spec in wanted if topic != service.source for n in range(spec.partitions)]
    return sum(service.probe.offsets(places, END).values())


def bytes_written(cluster, service):
    folders = (cluster.nodes[0].log.parent / "data").glob(f"{service.name}.*")
    ours = (folder for folder in folders if not folder.name.startswith(service.source))
    return sum(file.stat().st_size for folder in ours for file in folder.glob("*.log"))


def totals(cluster, service, worker, tasks):
    """A machine that is busy shows in fewer checkpoints, and with them less of all the rest."""
    return {
        "checkpoints of each task": worker.metric("rejoinder_checkpoint_seconds_count") / (2 * tasks),
        "offsets": offsets_written(service, tasks),
        "KB": bytes_written(cluster, service) / 1000,
        "CPU seconds": cpu_seconds(worker),
        "time": time.monotonic(),
    }


def rates(before, after):
    return {name: (after[name] - before[name]) / (after["time"] - before["time"]) for name in after if name != "time"}


def idle(cluster, folder, tasks, _):
    """With one session, whose timer is far off. The broker's log counts the requests."""
    with application(cluster, folder, tasks, shop(timer="1h", expire="2h")) as service:
        service.send(envelope("Placed", wall(), order="o1"))
        worker = start(service, tasks)
        files = most_open_files(worker)
        time.sleep(SETTLING)
        process, before = psutil.Process(worker.process.pid), totals(cluster, service, worker, tasks)
        with cluster.nodes[0].log.open("rb") as log:
            log.seek(0, os.SEEK_END)
            time.sleep(WINDOW)
            requests = Counter(_REQUEST.findall(log.read()))
        assert requests, "the broker logs no requests"
        figures = rates(before, totals(cluster, service, worker, tasks)) | {"requests": requests.total() / WINDOW}
        what = f"{tasks} tasks, idle"
        print(f"{what}: {process.num_threads()} threads, {process.num_fds()} open files and {files} at the start")
        print(f"{what}:", ", ".join(f"{count / WINDOW:.1f} {name.decode()}" for name, count in requests.most_common()))
        holds = [report(what, [rate], f"{name} a second", LIMITS.get((name, tasks))) for name, rate in figures.items()]
        return all(holds)


def backlog(cluster, folder, tasks, firsts):
    """Each second event opens a session, and the other answers it. The worker's start is left out."""
    with application(cluster, folder, tasks, shop(timer="2s", expire="3s", time="{idle: 1d}")) as service:
        end = fill(service, BACKLOG, shipped=True, partition_of=lambda number: number % tasks)
        close_backlog(service, end, range(tasks))
        worker = start(service, tasks).ready()
        cpu, read = cpu_seconds(worker), worker.metric("rejoinder_events_total")
        service.wait_for_time(end, 900)
        cost = (cpu_seconds(worker) - cpu) / (BACKLOG - read) * 1e6
        return compare(f"{tasks} tasks, a backlog", cost, firsts, LIMITS.get(("load", tasks)))


def steady(cluster, folder, tasks, firsts):
    """The same events as they happen, with a checkpoint ten times a second."""
    with application(cluster, folder, tasks, shop(timer="2s", expire="3s")) as service:
        worker, producer = start(service, tasks).ready(), service.producer(linger_ms=5)

        def send(numbers):
            began = time.monotonic()
            for count, number in enumerate(numbers):
                kind, order = ("Shipped", number - 1001) if number % 2 else ("Placed", number)
                producer.produce(service.source, envelope(kind, wall(), order=f"o{order}"), partition=number % tasks)
                if count % 20 == 0:
                    time.sleep(max(0, began + count / RATE - time.monotonic()))

        send(range(RATE * SETTLING))
        before = totals(cluster, service, worker, tasks)
        send(range(RATE * SETTLING, RATE * (SETTLING + WINDOW)))
        figures, what = rates(before, totals(cluster, service, worker, tasks)), f"{tasks} tasks, {RATE} events a second"
        for name, rate in figures.items():
            report(what, [rate], f"{name} a second")
        return compare(what, figures["CPU seconds"] / RATE * 1e6, firsts, None)


def compare(what, cost, firsts, limit):
    firsts.append(cost)
    report(what, [cost], "µs of CPU for each event")
    return len(firsts) == 1 or report(what, [cost / firsts[0]], "times the first", limit)


def main():
    measurements = {measure.__name__: measure for measure in (idle, backlog, steady)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(measurements)}")
    parser.add_argument("--tasks", type=lambda text: [int(n) for n in text.split(",")], default=[4, 16, 32, 64])
    options, holds = parser.parse_args(), True
    if unknown := set(options.names) - measurements.keys():
        parser.error(f"there is no measurement {unknown.pop()}")
    for name in options.names or measurements:
        with (
            tempfile.TemporaryDirectory(prefix="rejoinder-costs-") as folder,
            mock.patch.dict(os.environ, {"JAVA_TOOL_OPTIONS": _LOG_REQUESTS} if name == "idle" else {}),
            own_cluster(Path(folder)) as cluster,
        ):
            firsts = []
            for tasks in options.tasks:
                holds &= measurements[name](cluster, Path(folder), tasks, firsts)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
