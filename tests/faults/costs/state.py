"""What millions of sessions cost: memory, disk, a restart, and a look at one of them."""

import time
from contextlib import closing
from functools import partial

from rejoinder.cluster.clock import wall
from rejoinder.cluster.table import read_table
from rejoinder.model.times import HOUR, SECOND
from tests.faults.costs.rig import ANSWERING, ROUNDS, Listener, close_backlog, fill, peak_megabytes, report
from tests.kafka.service import Service, envelope, until
from tests.kafka.shop import shop

FEW, MANY = 5_000_000, 20_000_000
MEASURE = """
  pay: {event: Paid, then: [{update: Payments, key: {order: =order}, add: 1}]}
measures:
  Payments: {key: {order: string}}
"""


def restore(cluster, folder):
    with closing(Service(cluster.address, folder, shop(timer="1d", expire="2d", time="{idle: 1d}"))) as service:
        end = fill(service, 1_000_000, shipped=False)
        close_backlog(service, end)
        worker, seconds = service.start(), []
        service.wait_for_time(end, 600)
        for _ in range(3):
            assert worker.stop() == 0
            began, worker = time.monotonic(), service.start()
            worker.ready()
            seconds.append(time.monotonic() - began)
            assert worker.metric("rejoinder_open_sessions") == 1_000_000
        report("the worker's peak memory with them", [peak_megabytes(worker)], "MB")
        return report(
            "a million open sessions, from the start of a worker without a disk until it is ready", seconds, "s", 20
        )


def large_state(cluster, folder):
    """Each session has a timer."""
    with closing(Service(cluster.address, folder, "time: {idle: 1d}" + ANSWERING + MEASURE)) as service:
        end = fill(service, FEW, shipped=False, start=wall() - 8 * HOUR)
        service.send(envelope("Paid", end, order=(order := f"order-{FEW // 2}")))
        worker = _drained(service, end, FEW)
        peak = peak_megabytes(worker)
        results = [report(f"peak memory with {FEW:,} sessions", [peak], "MB", 600)]
        results += _restarts(service, end)
        results += _looks(service, order)
        assert service.workers[-1].stop() == 0
        end = fill(service, MANY - FEW, shipped=False, start=end + HOUR, order_of=lambda number: FEW + number)
        worker = _drained(service, end, MANY, disk_of=worker)
        results.append(
            report(f"peak memory with {MANY:,} sessions", [peak_megabytes(worker) / peak], "times that", 1.2)
        )
        return all(results + _restarts(service, end))


def _drained(service, end, sessions, disk_of=None):
    """A worker that has handled all before `end`."""
    close_backlog(service, end)
    worker = service.start(disk_of=disk_of)
    worker.until(lambda: service.time() > end or time.sleep(1), "the end of the backlog", 3600)
    worker.until(lambda: worker.metric("rejoinder_open_sessions") >= sessions, "all sessions to be open")
    files = (path for path in (worker.folder / "state").resolve().rglob("*") if path.is_file())
    report(f"the disk of {sessions:,} sessions", [sum(path.stat().st_size for path in files) / 2**20], "MB")
    return worker


def _restarts(service, end):
    """The kill comes right after a backlog, so the tail that must be read again is long."""
    service.workers[-1].kill()
    after_kill, after_stop = [_first_answer(service, end + 10 * SECOND)], []
    beats = partial(read_table, service.settings, "costs", service.topics.workers, 0, committed=False)
    until(lambda: len(beats()) == 1, "the killed worker to be forgotten")  # or each start would wait for its beats
    for number in range(ROUNDS):
        assert service.workers[-1].stop() == 0
        after_stop.append(_first_answer(service, end + 10 * (number + 2) * SECOND))
    what = "from the start of a worker with its disk until it answers, after"
    return [report(f"{what} kill -9", after_kill, "s", 5), report(f"{what} SIGTERM", after_stop, "s", 5)]


def _first_answer(service, at):
    """From the start of a worker with the disk of the one before, until it has answered from a session in each task."""
    listener, orders = Listener(service), [f"now-{at}-{number}" for number in range(40)]
    service.send(*(envelope("Placed", at, order=order) for order in orders))
    close_backlog(service, at)
    began = wall()
    service.start(disk_of=service.workers[-1])
    return (listener.wait_for(f'"now-{at}-', len(orders)) - began) / SECOND


def _looks(service, order):
    """Each command as a whole, from its start."""

    def seconds(verb, name):
        began, done = time.monotonic(), service.cli(verb, name, "--key", order, "--json")
        assert done.returncode == 0 and done.stdout.count(f'"{order}"') > (verb == "explain"), done
        return time.monotonic() - began

    commands = ("sessions", "Order"), ("objects", "Payments"), ("explain", "deadline")
    return [report(f"{verb} --key", [seconds(verb, name) for _ in range(ROUNDS)], "s", 5) for verb, name in commands]
