"""Two real workers, each the other's standby. `tests/properties/test_placement.py` has the decisions."""

import json

from rejoinder.cluster.clock import wall
from tests.kafka.service import envelope
from tests.kafka.shop import kinds, shop

EVERY_TASK = {(role, number) for role in ("sense", "rules") for number in range(2)}


def test_standbys_take_over_long_before_the_group_misses_a_worker_and_so_does_a_restart(deploy):
    service = deploy(shop(timer="1d", expire="2d", time="{lateness: 1s, idle: 1s}"))
    service.env |= {"REJOINDER_SESSION_TIMEOUT": "30", "REJOINDER_PARTITIONS": "2"}

    def send(kind, orders):
        service.send(*(envelope(kind, wall(), order=f"o{number}") for number in orders))

    def is_shipped(worker, orders):
        send("Shipped", orders)
        worker.until(lambda: len(service.responses()) >= orders.stop, "the responses", 60)
        return kinds(service.responses()) == {"InTime": orders.stop}

    first = service.start(REJOINDER_NODE="north").ready()
    send("Placed", range(30))
    first.until(lambda: first.metric("rejoinder_open_sessions") == 30, "the sessions")
    second = service.start(REJOINDER_NODE="south").ready()
    first.until(lambda: first.tasks() == second.standbys() == EVERY_TASK - second.tasks(), "each to have its half")
    first.until(lambda: first.standbys() == second.tasks(), "the old owner to stand by")
    workers = {worker["node"]: worker for worker in json.loads(service.cli("status", "--json").stdout)["workers"]}
    assert [*map(str, workers["north"]["tasks"]["rules"])] == [*workers["south"]["standbys"]["rules"]] in (["0"], ["1"])
    assert workers["north"]["disk_free"] > 0 < first.metric("rejoinder_disk_free_bytes")
    assert is_shipped(second, range(10))

    first.kill()
    assert is_shipped(second, range(10, 20))
    assert second.metric("rejoinder_suspicions_total", role="rules") >= 1

    second.kill()
    assert is_shipped(service.start(), range(20, 30))
