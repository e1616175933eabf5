"""For how long responses stop when a worker fails, joins or leaves, and at a rescale or a deploy."""

import itertools
import signal
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from rejoinder.cluster.clock import wall
from rejoinder.model.times import HOUR, SECOND
from tests.faults.costs.rig import ANSWERING, ROUNDS, Listener, fill, report
from tests.kafka.service import Service, envelope
from tests.kafka.shop import shop

CALM = 8 * SECOND  # without a pause, after which a change is over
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


@contextmanager
def _steady_orders(service, order):
    """One every 20 ms, which gets a response from its session."""
    producer, stop = service.producer(), threading.Event()

    def place():
        for number in itertools.takewhile(lambda _: not stop.wait(0.02), order):
            producer.produce(service.source, envelope("Placed", wall(), order=f"now-{number}"), partition=number % 4)
            producer.poll(0)

    with ThreadPoolExecutor(1) as threads:
        threads.submit(place)
        try:
            yield
        finally:
            stop.set()


def _pause_during(service, order, change):
    """The longest time without a response to steady orders."""
    listener, longest = Listener(service), 0
    with _steady_orders(service, order), ThreadPoolExecutor(1) as threads:
        listener.wait_for('"now-', 100)
        changing, last, calm_from = threads.submit(change), wall(), wall()
        while not changing.done() or wall() - calm_from < CALM:
            now = listener.wait_for('"now-')
            calm_from = now if not changing.done() or now - last > SECOND else calm_from
            longest, last = max(longest, now - last), now
        assert not (done := changing.result()) or done.returncode == 0, done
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
            with _steady_orders(service, order):  # time would wait for a busy source that falls silent
                pause = _until_timers_answer(service, workers.pop(0).kill, f"soon{number}")
            pauses["kill -9, until timers answer", 3].append(pause)
        assert workers[0].metric("rejoinder_open_sessions") > 1_000_000
        results = [report(f"with a million sessions, {what}", s, "s", limit) for (what, limit), s in pauses.items()]
        return all(results)
