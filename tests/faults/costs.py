"""Measures what failures cost, at the default settings: python -m tests.faults.costs [NAME…]

Each measurement prints its figures beside its limit. Exit 1 if one is past it.
"""

import itertools
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

import psutil

from rejoinder.cluster.clock import wall
from rejoinder.cluster.tail import Tail
from rejoinder.model.times import HOUR, MILLISECOND, SECOND, format_time, parse_time
from tests.faults.run import own_cluster
from tests.kafka.service import Service, envelope
from tests.kafka.shop import shop

ROUNDS = 3
LONG_AGO = parse_time("2024-01-01T00:00:00Z")
ANSWERING = """
events:
  Placed: {fields: {order: string, total: {type: long, default: 0}}}
  Shipped: {fields: {order: string}}
  Ping: {fields: {order: string}}
  Noted: {fields: {order: string}}
  Paid: {fields: {order: string}}
correlations:
  Order: {match: {Placed: order, Shipped: order}, expire: 2d}
rules:
  answer: {event: Placed, correlation: Order, when: 'starts_with(order, "now")', then: [{emit: Noted}]}
  deadline:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed}
        shipped: {event: Shipped}
        promise: {timer: 1d, start: placed, stop: shipped}
        overdue: {after: promise, signal: {order: =placed.order}}
    then: [{emit: Noted}]
"""
MEASURE = """
  pay: {event: Paid, then: [{update: Payments, key: {order: =order}, add: 1}]}
measures:
  Payments: {key: {order: string}}
"""
SHORT_TIMER = """
  soon:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed, when: 'starts_with(order, "soon")'}
        moment: {timer: 1ms, start: placed}
        over: {after: moment, signal: {order: =placed.order}}
    then: [{emit: Noted}]
"""


def report(what, values, unit, limit=None):
    spread = f", from {min(values):.2f} to {max(values):.2f} in {len(values)} rounds" * (len(values) > 1)
    print(f"{what}: {statistics.median(values):.2f} {unit}{spread}" + f" (limit {limit})" * bool(limit), flush=True)
    return not limit or max(values) <= limit


class Listener:
    """Tells when responses become visible to a reader of committed records."""

    def __init__(self, service):
        readers = {topic: [lambda message: message.value()] for topic in service.topics.sinks.values()}
        self._batches = Tail(service.settings, "costs", readers, new=True).follow()

    def wait_for(self, text, count=1):
        deadline = time.monotonic() + 120
        while count > 0:
            assert time.monotonic() < deadline, f"no response with {text}"
            count -= sum(text.encode() in line for line in next(self._batches))
        return wall()


def timers(cluster, folder):
    with closing(Service(cluster.address, folder, shop(timer="5s"))) as service:
        service.start().ready()
        listener, delays = Listener(service), []
        for number in range(2 * ROUNDS):
            placed = wall() + SECOND // 2
            service.send(envelope("Placed", placed, order=f"o{number}"))
            delays.append((listener.wait_for(f'"o{number}"') - placed) / SECOND - 5 - 1)
        return report("a timer on a quiet stream, after it is due plus lateness", delays, "s", 1)


def _until_timers_answer(service, fault, name):
    """From the fault until a timer that was started after it has been answered for each of 40 keys."""
    listener, producer = Listener(service), service.producer()
    time.sleep(2)
    began = wall()
    fault()
    for number in range(40):
        producer.produce(service.source, envelope("Placed", wall(), order=f"{name}-{number}"), None, number % 4)
    producer.flush(60)
    return (listener.wait_for(f'"{name}-', 40) - began) / SECOND


def _wait_for_shares(workers):
    for worker in workers:
        worker.until(lambda: worker.metric("rejoinder_tasks") == 8 / len(workers), "its share", 600)  # noqa: B023
    for worker in workers if workers[1:] else ():
        worker.until(lambda: len(worker.standbys()) == 8 / len(workers), "its standbys")  # noqa: B023
        worker.until(lambda: worker.metric("rejoinder_standby_lag_offsets") < 100, "its standbys", 600)  # noqa: B023


def take_over(cluster, folder):
    with closing(Service(cluster.address, folder, shop(timer="1ms"))) as service:
        workers = [service.start().ready(), service.start().ready()]
        holds = True

        def none():
            pass

        def kill():
            workers.pop(0).kill()

        def freeze():
            workers.pop(0).signal(signal.SIGSTOP)

        def terminate():
            workers.pop(0).stop()

        def restart():
            kill()
            workers.append(service.start())

        def restart_broker():
            cluster.nodes[0].stop(patience=0)
            cluster.nodes[0].start()

        faults = [(none, 2, None), (terminate, 2, None), (kill, 2, 3), (freeze, 2, 3), (restart, 1, 15)]
        for fault, size, limit in [*faults, (restart_broker, 1, None)]:
            pauses = []
            for number in range(ROUNDS if fault is not restart_broker else 2):
                while len(workers) > size:
                    terminate()
                workers += [service.start() for _ in range(size - len(workers))]
                _wait_for_shares(workers)
                pauses.append(_until_timers_answer(service, fault, f"{fault.__name__}{number}"))
            holds &= report(f"{fault.__name__}, with {size} workers, until timers answer", pauses, "s", limit)
        return holds


def fill(service, events, shipped, partition_of=lambda number: number % 4, start=LONG_AGO, order_of=int):
    """An order each millisecond. Returns a time after them all, which every partition has then reached."""
    if not service.probe.partitions_if_any(service.source):
        service.create(service.source, 4, retention_ms=-1)
    producer = service.producer(compression_type="lz4", linger_ms=50)
    for number in range(events):
        kind, order = ("Shipped", number - 1001) if shipped and number % 2 else ("Placed", order_of(number))
        at = format_time(start + number * MILLISECOND)
        line = f'{{"type":"{kind}","time":"{at}","id":"e{number}","data":{{"order":"order-{order}"}}}}'
        producer.produce(service.source, line, partition=partition_of(number))
        if number % 50_000 == 0:
            producer.flush(60)
    assert producer.flush(60) == 0
    return start + events * MILLISECOND


def close_backlog(service, end, partitions=range(4)):
    for partition in partitions:
        service.send(envelope("Ping", end + 2 * SECOND, order="end"), partition=partition)


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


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


def _pause_during(service, order, change):
    """The longest time without a response, while an order every 20 ms gets one from its session."""
    listener, producer, stop, longest = Listener(service), service.producer(), threading.Event(), 0

    def place():
        for number in itertools.takewhile(lambda _: not stop.wait(0.02), order):
            producer.produce(service.source, envelope("Placed", wall(), order=f"now-{number}"), partition=number % 4)
            producer.poll(0)

    with ThreadPoolExecutor() as threads:
        threads.submit(place)
        try:
            listener.wait_for('"now-', 100)
            changing, last, calm_from = threads.submit(change), wall(), wall()
            while not changing.done() or wall() - calm_from < 15 * SECOND:
                now = listener.wait_for('"now-')
                calm_from = now if not changing.done() or now - last > SECOND else calm_from
                longest, last = max(longest, now - last), now
            assert not (done := changing.result()) or done.returncode == 0, done
        finally:
            stop.set()
    return longest / SECOND


def _with_a_million_sessions(service):
    """They have timers, and lie in the last hour."""
    end = fill(service, 1_000_000, shipped=False, start=wall() - HOUR)
    worker = service.start()
    service.wait_for_time(end, 600)
    return worker


def rescale(cluster, folder):
    with closing(Service(cluster.address, folder, ANSWERING)) as service:
        worker, order, holds = _with_a_million_sessions(service), itertools.count(), True
        for count in (7, 2, 4):
            pause = _pause_during(service, order, partial(service.cli, "rescale", "--yes", "--partitions", count))
            assert worker.metric("rejoinder_open_sessions") > 1_000_000
            holds &= report(f"a rescale to {count} tasks with a million sessions pauses responses", [pause], "s", 10)
        return holds


def deploy(cluster, folder):
    with closing(Service(cluster.address, folder, ANSWERING)) as service:
        _with_a_million_sessions(service)
        file, order = service.app / "app.yaml", itertools.count()
        calm = _pause_during(service, order, partial(service.cli, "history"))
        report("with a million sessions, the longest gap between responses", [calm], "s")
        file.write_text(file.read_text().replace("=placed.order}", "=placed.order + string(placed.total)}"))
        pause = _pause_during(service, order, partial(service.cli, "deploy"))
        return report("the same, during a deploy that gives every session another layout", [pause], "s", 2)


def standbys(cluster, folder):
    with closing(Service(cluster.address, folder, ANSWERING + SHORT_TIMER)) as service:
        workers, order, pauses = [_with_a_million_sessions(service)], itertools.count(), defaultdict(list)

        def scale_out():
            workers.append(service.start())
            _wait_for_shares(workers)

        def replace_one():
            workers.append(new := service.start())
            new.until(lambda: new.get("/readyz")[0] == 200, "the new worker", 600)
            assert workers.pop(0).stop() == 0
            _wait_for_shares(workers)

        for number in range(ROUNDS):
            pauses["a second worker pauses responses", 1].append(_pause_during(service, order, scale_out))
            pauses["a rolling update pauses responses", 1].append(_pause_during(service, order, replace_one))
            pause = _until_timers_answer(service, workers.pop(0).kill, f"soon{number}")
            pauses["kill -9, until timers answer", 3].append(pause)
        assert workers[0].metric("rejoinder_open_sessions") > 1_000_000
        return all([report(f"with a million sessions, {what}", s, "s", limit) for (what, limit), s in pauses.items()])  # noqa: C419


def looking_in(cluster, folder, sessions=5_000_000):
    """Each command as a whole, from its start."""
    with closing(Service(cluster.address, folder, ANSWERING + MEASURE)) as service:
        end = fill(service, sessions, shipped=False, start=wall() - 2 * HOUR)
        service.send(envelope("Paid", end, order=(order := f"order-{sessions // 2}")))
        service.start()
        service.wait_for_time(end, 3600)

        def seconds(verb, *arguments):
            began, done = time.monotonic(), service.cli(verb, *arguments, "--key", order, "--json")
            assert done.returncode == 0 and done.stdout.count(f'"{order}"') > (verb == "explain"), done
            return time.monotonic() - began

        commands = ("sessions", "Order"), ("objects", "Payments"), ("explain", "deadline")
        took = {command[0]: [seconds(*command) for _ in range(ROUNDS)] for command in commands}
        return all([report(f"{verb} --key beside {sessions:,} sessions", s, "s", 5) for verb, s in took.items()])  # noqa: C419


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


def _cpu_seconds(worker):
    return sum(psutil.Process(worker.process.pid).cpu_times()[:2])


def _wait_for(service, end):
    service.workers[-1].until(lambda: service.time() > end or time.sleep(1), "the end of the backlog", 3600)


def _drained(service, end, *arguments):
    """A worker that has handled all before `end`."""
    close_backlog(service, end)
    worker = service.start(*arguments)
    _wait_for(service, end)
    return worker


def _first_answer(service, before, end, name):
    """From the start of a worker with the disk of the one before, until it has answered from a session in each task."""
    listener, orders = Listener(service), [f"now-{name}-{number}" for number in range(40)]
    service.send(*(envelope("Placed", end, order=order) for order in orders))
    close_backlog(service, end)
    began, worker = wall(), service.start(disk_of=before)
    return worker, (listener.wait_for(f'"now-{name}-', len(orders)) - began) / SECOND


def large_state(cluster, folder, sizes=(5_000_000, 20_000_000)):
    """Each session has a timer."""
    app, limit, holds = "time: {idle: 1d}" + ANSWERING, None, True
    for sessions in sizes:
        with closing(Service(cluster.address, Path(tempfile.mkdtemp(dir=folder)), app)) as service:
            end = fill(service, sessions, shipped=False)
            worker, seconds = _drained(service, end), []
            worker.until(lambda: worker.metric("rejoinder_open_sessions") == sessions, "all sessions to be open")  # noqa: B023
            peak = peak_megabytes(worker)
            holds &= report(f"peak memory with {sessions:,} sessions", [peak], "MB", limit or 600)
            limit = round(1.2 * peak)
            files = (path for path in (worker.folder / "state").rglob("*") if path.is_file())
            report("their disk", [sum(path.stat().st_size for path in files) / 2**20], "MB")
            for number in range(ROUNDS):
                assert worker.stop() == 0
                worker, took = _first_answer(service, worker, end + 10 * (number + 1) * SECOND, number)
                seconds.append(took)
            holds &= report("from the start of a worker with its disk until it answers", seconds, "s", 5)
    return holds


def eviction(cluster, folder, sessions=3_000_000, events=1_000_000):
    """The CPU of an event for a session that is picked at random. A tenth of them fit into the smaller memory."""

    def microseconds(memory):
        app = shop(timer="1d", expire="2d", time="{idle: 1d}")
        with closing(Service(cluster.address, Path(tempfile.mkdtemp(dir=folder)), app)) as service:
            end = fill(service, sessions, shipped=False)
            worker, random = _drained(service, end, f"--memory={memory}"), Random(1)
            before, at_random = _cpu_seconds(worker), lambda _: random.randrange(sessions)
            # The fourth partition holds time back, so that they are handled as a backlog.
            end = fill(service, events, False, lambda number: number % 3, end + 3 * SECOND, at_random)
            close_backlog(service, end)
            _wait_for(service, end)
            return (_cpu_seconds(worker) - before) / events * 10**6

    return all(report(f"an event with --memory={memory}", [microseconds(memory)], "µs") for memory in ("4GB", "380MB"))


def main():
    every = timers, take_over, standbys, looking_in, restore, rescale, deploy, memory, large_state, eviction
    measurements = {measure.__name__: measure for measure in every}
    if unknown := set(sys.argv[1:]) - measurements.keys():
        sys.exit(f"there is no measurement {unknown.pop()}; there are {', '.join(measurements)}")
    holds = True
    for name in sys.argv[1:] or measurements:
        with tempfile.TemporaryDirectory(prefix="rejoinder-costs-") as folder, own_cluster(Path(folder)) as cluster:
            holds &= measurements[name](cluster, Path(folder))
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
