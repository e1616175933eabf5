"""A worker whose state does not fit into its memory, through restarts and the loss of its disk."""

import os
import re
import shutil

from rejoinder.cluster.clock import wall
from rejoinder.model.times import DAY, HOUR, SECOND
from tests.kafka.service import envelope
from tests.kafka.shop import outcomes, shop

ORDERS = 6000
SMALL = "--partitions=1", "--memory=1MB", "--log-level=debug"


def read_from(worker):
    return [int(offset) for offset in re.findall(r"rules 0 reads its changelog from offset (\d+)", worker.log)]


def test_state_beyond_memory_outlives_a_restart_a_kill_and_damage(deploy):
    service, start = deploy(shop(timer="1h", expire="2h", time="{idle: 1d}")), wall() - DAY
    service.create(service.source, 1)

    def send(kind, seconds, orders):
        at = start + seconds * SECOND
        service.send(
            *(envelope(kind, at, order=f"o{n}") for n in orders), envelope("Shipped", at + 2 * SECOND, order="")
        )
        service.wait_for_time(at)

    first = service.start(*SMALL)
    send("Placed", 0, range(ORDERS))
    assert first.stop() == 0

    second = service.start(*SMALL, disk_of=first)
    send("Shipped", 10, range(0, ORDERS, 3))
    assert read_from(second)[0] > ORDERS, "it reads only the tail"
    second.kill()

    third = service.start(*SMALL, disk_of=first, REJOINDER_SESSION_TIMEOUT="3").ready()
    third.until(lambda: third.metric("rejoinder_open_sessions") >= ORDERS * 2 // 3, "the sessions to be counted")
    for file in (first.folder / "state").glob("*.rules.changelog/*/tables/*"):
        os.truncate(file, 100)
    send("Shipped", 20, range(1, ORDERS, 3))
    assert read_from(third)[0] > ORDERS and read_from(third)[-1] == 0 and "is damaged" in third.log

    shutil.rmtree(first.folder / "state")
    send("Shipped", 2 * HOUR // SECOND, ())
    expected = [f"{'Overdue' if number % 3 == 2 else 'InTime'} o{number}" for number in range(ORDERS)]
    assert outcomes(service.responses()) == sorted(expected)
    assert not service.records(service.topics.dead_letters) and "Traceback" not in third.log
