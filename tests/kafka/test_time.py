"""Time on a live service: quiet streams, backlogs, and events from the past and the future."""

import json

from rejoinder.cluster.clock import wall
from rejoinder.model.times import DAY, HOUR, MINUTE, SECOND, parse_time
from tests.kafka.service import envelope, until
from tests.kafka.shop import kinds, outcomes, shop


def test_a_quiet_stream_fires_its_timer_and_events_of_other_times_move_no_clock(deploy, tmp_path):
    service = deploy(shop(timer="1s"))
    worker = service.start("--partitions=2").ready()
    service.wait_for_time(wall() - MINUTE)

    future = envelope("Placed", wall() + 365 * DAY, order="future")
    service.send(future, envelope("Placed", wall() + 30 * MINUTE, order="early"))
    placed = wall() + SECOND // 2
    service.send(envelope("Placed", placed, order="now"))
    (overdue,) = service.wait_for_responses(1)
    assert outcomes([overdue]) == ["Overdue now"]
    assert parse_time(overdue["time"]) == placed + SECOND or worker.metric("rejoinder_late_events_total")
    assert service.time() < wall()
    (letter,) = map(json.loads, service.cli("tail", "--dead-letters", "--no-follow").stdout.splitlines())
    assert (letter["value"], letter["topic"], letter["partition"], letter["offset"]) == (future, service.source, 0, 0)
    assert "max_ahead" in letter["reason"]

    old = tmp_path / "old.jsonl"
    old.write_text(envelope("Placed", wall() - HOUR, order="old") + "\n")
    refused = service.cli("publish", old)
    assert refused.returncode == 2
    assert all(way in refused.stderr for way in ("--shift-to-now", "rejoinder run", "--late"))
    assert len(service.records(service.source)) == 3

    before = service.time()
    assert service.cli("publish", old, "--late").returncode == 0
    (late,) = [response for response in service.wait_for_responses(2) if response != overdue]
    assert outcomes([late]) == ["Overdue old"]
    assert parse_time(late["time"]) > before, "it is handled at its partition's time"
    assert "late event" in worker.log and worker.metric("rejoinder_late_events_total", source="shop") >= 1

    before = wall()
    assert service.cli("publish", old, "--shift-to-now").returncode == 0
    times = [parse_time(json.loads(record.value())["time"]) for record in service.records(service.source)]
    assert sum(before < time < wall() for time in times) == 1


def test_no_false_timeout_from_a_backlog_an_empty_partition_or_sense_being_down(deploy):
    service = deploy(shop(timer="6s"))
    service.create(service.source, 3)
    rules = service.start("--role=rules", "--partitions=2")
    times = range(wall() - 7 * DAY, wall() - MINUTE, 2 * MINUTE)
    service.send(*(envelope("Placed", time, order=f"o{n}") for n, time in enumerate(times)))
    # The shipments lie behind much else, so their partition is read long after that of the orders.
    filler = [envelope("Shipped", times[0], order="other")] * 50_000
    shipments = [envelope("Shipped", time + 6 * SECOND, order=f"o{n}") for n, time in enumerate(times) if n % 100]
    service.send(*filler, *shipments, partition=1)
    sense = service.start("--role=sense")
    service.wait_for_time(wall() - 10 * SECOND)
    expected = {"InTime": len(shipments), "Overdue": len(times) - len(shipments)}
    assert kinds(service.responses()) == expected

    placed = wall()
    service.send(envelope("Placed", placed, order="live"))
    service.wait_for_time(placed)
    assert sense.stop() == 0
    service.send(envelope("Shipped", placed + 6 * SECOND, order="live"), partition=2)
    until(lambda: wall() > placed + 8 * SECOND, "the deadline to pass")
    assert kinds(service.responses()) == expected
    service.start("--role=sense")
    service.wait_for_time(wall())
    assert kinds(service.responses()) == expected | {"InTime": len(shipments) + 1}
    assert rules.log.count(" is working") == 2, "the rule service was not disturbed"
