"""Real streams that take minutes, with no setting for time. `make streams` runs them."""

import threading
import time
from contextlib import closing

import pytest

from rejoinder.cluster.clock import wall
from rejoinder.kernel.sense.look_ahead import MOST_EVENTS
from rejoinder.model.times import DAY, HOUR, MINUTE, SECOND
from tests.faults.costs.rig import peak_megabytes
from tests.faults.run import own_cluster
from tests.kafka.conftest import brokers, deploy  # noqa: F401
from tests.kafka.service import Service, envelope, until
from tests.kafka.shop import kinds, shop
from tests.timing.streams import on_file_and_on_kafka, order_writes, status_of, write

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1800)]


def started(service):
    service.create(service.source, 4)
    worker = service.start().ready()
    service.wait_for_time(wall())
    return worker


def writing(service, writes):
    (thread := threading.Thread(target=write, args=(service, writes), kwargs={"live": True})).start()
    return thread


def test_one_producer_is_always_8_s_behind(deploy):  # noqa: F811
    started(service := deploy(shop(timer="5s")))
    start = wall()
    writes = order_writes(start, 175, SECOND // 4, SECOND, lambda at: 8 * SECOND)
    write(service, writes, live=True)
    on_file, on_kafka = on_file_and_on_kafka(service, writes, wall(), since=start + 15 * SECOND)
    assert on_kafka == on_file and len(on_file) > 100


def test_one_of_two_producers_stalls_for_40_s_while_a_worker_is_killed(deploy):  # noqa: F811
    worker = started(service := deploy(shop(timer="5s")))
    start = wall()
    stall, resumed = start + 80 * SECOND, start + 120 * SECOND
    writes = order_writes(start, 700, SECOND // 5, SECOND, lambda at: resumed - at if stall <= at < resumed else 0)
    producers = writing(service, writes)
    until(lambda: wall() > stall + 10 * SECOND, "the stall", 200)
    assert "waits for Shipped events" in status_of(service)["held_by"]
    assert worker.metric("rejoinder_time_waiting", reason="stall") == 4
    worker.kill()
    worker = service.start()
    producers.join()
    on_file, on_kafka = on_file_and_on_kafka(service, writes, start + 135 * SECOND, timeout=10)
    assert on_kafka == on_file and len(on_file) > 600
    assert worker.metric("rejoinder_late_events_total") == 0


def test_a_worker_that_starts_after_an_outage_waits_for_the_producers(tmp_path):
    with own_cluster(tmp_path) as cluster, closing(Service(cluster.address, tmp_path, shop(timer="5s"))) as service:
        worker, start = started(service), wall()
        writes = order_writes(start, 750, SECOND // 5, SECOND, lambda at: 0)
        before = [each for each in writes if each[0] < start + 70 * SECOND]
        write(service, before, live=True)
        worker.kill()
        cluster.nodes[0].stop()
        time.sleep(10)
        cluster.nodes[0].start()
        cluster.wait_until_up()
        service.start().ready()
        time.sleep(10)  # the producers are slower to come back
        write(service, writes[len(before) :], live=True)
        on_file, on_kafka = on_file_and_on_kafka(service, writes, start + 145 * SECOND, timeout=150)
        assert on_kafka == on_file and len(on_file) > 700


def test_disordered_history_that_outgrows_the_look_ahead_through_a_kill(deploy):  # noqa: F811
    service = deploy(shop(timer="10m").replace("      inTime: [{emit: InTime}]\n", ""))
    service.create(service.source, 4)
    start = wall() - 2 * DAY - 2 * HOUR
    writes = order_writes(start, 800_000, 2 * DAY // 800_000, 5 * MINUTE, lambda at: at * 7919 % (20 * MINUTE))
    write(service, writes)
    worker = service.start()
    worker.until(lambda: worker.metric("rejoinder_events_total") > 1.15 * MOST_EVENTS, "a full look-ahead", 600)
    assert worker.metric("rejoinder_events_total") < len(writes)
    worker.kill()
    service.start()
    on_file, on_kafka = on_file_and_on_kafka(service, writes, wall() - HOUR, timeout=600)
    assert on_kafka == on_file and kinds(service.responses()) == {"Overdue": 8000}


def test_a_fast_clock_and_a_long_lateness_take_no_more_memory_than_a_usual_backlog(brokers, tmp_path):  # noqa: F811
    def peak(settings, ahead, is_settled):
        (folder := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        app = shop("1s", "2s", settings).replace("{event: Placed}", '{event: Placed, when: note != ""}')
        with closing(Service(brokers, folder, app)) as service:
            service.create(service.source, 4)
            times = range(wall() + ahead - 250 * SECOND, wall() + ahead, 1000)[:250_000]
            write(service, ((at, envelope("Placed", at, order=f"o{at}", note="n" * 900)) for at in times))
            worker = service.start().ready()
            worker.until(lambda: is_settled(worker) or time.sleep(1), "the backlog", 600)
            time.sleep(15)
            return peak_megabytes(worker)

    def is_read(worker):
        return worker.metric("rejoinder_events_total") == 250_000

    usual = peak("{}", -DAY, is_read)
    fast = peak("{}", 50 * MINUTE, lambda worker: worker.metric("rejoinder_time_waiting", reason="clock") == 4)
    lenient = peak("{lateness: 1h, idle: 1s}", 0, is_read)
    print(f"peaks in MB: {usual:.0f} as a rule, {fast:.0f} with a fast clock, {lenient:.0f} with a long lateness")
    assert max(fast, lenient) < 1.3 * usual
