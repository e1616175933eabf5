"""Real streams on a real Kafka, with no setting for time. Those that take minutes are among the fault runs."""

import json
import time

from rejoinder.cluster.clock import wall
from rejoinder.model.times import DAY, HOUR, MINUTE, SECOND, format_time
from tests.kafka.service import canonical, envelope
from tests.kafka.shop import kinds, shop
from tests.timing.streams import PAYMENTS, on_file_and_on_kafka, order_writes, payment_writes, status_of, write


def test_history_with_shipments_written_up_to_20_minutes_late_through_a_kill(deploy):
    service = deploy(shop(timer="10m"))
    service.create(service.source, 4)
    start = wall() - 2 * DAY - 2 * HOUR
    writes = order_writes(start, 20_000, 2 * DAY // 20_000, 5 * MINUTE, lambda at: at * 7919 % (20 * MINUTE))
    write(service, writes)
    assert service.start(module="tests.faults.rigged", TRAP="written SIGKILL rules").wait() == -9
    worker = service.start()
    on_file, on_kafka = on_file_and_on_kafka(service, writes, wall())
    assert on_kafka == on_file and kinds(service.responses()) == {"InTime": 19_800, "Overdue": 200}
    assert worker.metric("rejoinder_late_events_total") == 0
    assert {source["lateness"] for source in status_of(service)["sources"]} == {SECOND}

    explained = service.cli("explain", "deadline", "--key=o500").stdout
    assert "InTime" in explained and "LATE" not in explained


def test_payments_from_three_producers_with_one_record_a_day_ahead(deploy):
    service = deploy(PAYMENTS)
    service.create(service.source, 4)
    writes = payment_writes(20_000, wall() - HOUR)
    hourly = [writes[5000][0] + hours * HOUR for hours in range(24)]
    writes += [(at, envelope("Payment", at, card="calm")) for at in hourly]
    writes += [(hourly[0], envelope("Payment", hourly[0] + DAY, card="wrong"))]
    write(service, writes := sorted(writes))
    service.start()
    on_file, on_kafka = on_file_and_on_kafka(service, writes, wall())
    assert on_kafka == on_file and len(on_file) > 100 and "calm" not in str(on_file)


def test_a_producer_that_is_behind_is_learned_shown_and_remembered(deploy):
    service = deploy(shop(timer="2s"))
    worker = service.start("--partitions=2").ready()
    service.wait_for_time(wall())
    start = wall()
    writes = order_writes(start, 60, SECOND // 5, SECOND, lambda at: 4 * SECOND)
    write(service, writes, partitions=2, live=True)
    on_file, on_kafka = on_file_and_on_kafka(service, writes, wall() - 3 * SECOND, since=start + 9 * SECOND)
    assert on_kafka == on_file and len(on_file) > 15
    assert worker.metric("rejoinder_lateness_seconds", partition="0") >= 5
    late = worker.metric("rejoinder_late_events_total")

    assert worker.stop() == 0
    service.start().ready()
    sources = status_of(service)["sources"]
    assert min(source["lateness"] for source in sources) >= 5 * SECOND
    assert sum(source["late"] for source in sources) == late > 0
    found = json.loads(service.cli("explain", "deadline", "--json").stdout)
    assert sum(bool(step.get("late")) for step in found["steps"]) == late


SECOND_APPLICATION = """
events:
  Placed: {fields: {order: string}}
  Overdue: {fields: {order: string}}
  Unanswered: {fields: {order: string}}
  Answered: {fields: {order: string}}
sources:
  orders: {topic: FIRST.shop, format: json, types: [Placed]}
  answers: {topic: FIRST.responses, format: json, types: [Overdue]}
correlations:
  Order: {match: {Placed: order, Overdue: order}, expire: 1h}
rules:
  answer:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed}
        overdue: {event: Overdue}
        promise: {timer: 2100ms, start: placed, stop: overdue}
        unanswered: {after: promise, signal: {order: =placed.order}}
        answered: {after: promise.stopped, signal: {order: =placed.order}}
    then: {unanswered: [{emit: Unanswered}], answered: [{emit: Answered}]}
"""


def test_one_applications_timer_responses_are_on_time_for_a_second_from_the_first_on(deploy):
    first = deploy(shop(timer="2s"))
    first.start("--partitions=1").ready()
    second = deploy(SECOND_APPLICATION.replace("FIRST", first.name))
    (second.folder / "second").mkdir()
    second.folder /= "second"
    worker = second.start("--partitions=1").ready()
    worker.until(lambda: worker.metric("rejoinder_lateness_seconds", source="answers") > 1, "it to find the first")
    for number in range(5):
        first.send(envelope("Placed", wall(), order=f"o{number}"))
        time.sleep(0.3)
    assert kinds(second.wait_for_responses(5)) == {"Answered": 5}
    assert worker.metric("rejoinder_late_events_total") == 0


WATCHED = """
events:
  Login: {fields: {user: string}}
  Alert: {fields: {user: string}}
  Tick: {fields: {}}
entities:
  Watched: {key: {user: string}, attributes: {reason: {type: string, initial: ""}}}
sources:
  logins: {topic: NAME.logins, format: json}
  list: {topic: NAME.list, format: json, table: Watched}
rules:
  watched: {event: Login, when: "exists(Watched[user])", then: [{emit: Alert}]}
"""


def test_a_list_that_is_loaded_now_applies_to_history_and_a_later_row_from_then_on(deploy, tmp_path):
    service = deploy(WATCHED)
    rows = [json.dumps({"user": f"u{number}"}) for number in range(3)]
    writes = [(at, envelope("Login", at, user=f"u{at % 7}")) for at in range(wall() - DAY, wall() - HOUR, MINUTE + 1)]
    service.create(service.source, 4)
    service.create(table := service.topics.sources["list"], 2)
    write(service, writes)
    service.send(*rows, topic=table)
    service.start("--partitions=3")
    service.wait_for_time(wall())
    (tmp_path / "logins").write_text("\n".join(record for _, record in writes))
    (tmp_path / "list").write_text("\n".join(rows))
    expected = service.run(f"logins={tmp_path}/logins", f"list={tmp_path}/list")
    assert canonical(service.responses()) == canonical(expected) and len(expected) > 500

    service.send(json.dumps({"user": "u5"}), topic=table)
    service.send(envelope("Login", now := wall(), user="u5"))
    service.wait_for_time(now)
    assert len(service.responses()) == len(expected) + 1
    assert f"responded {len(expected) + 1}" in service.cli("explain", "watched").stdout


def test_a_first_record_from_1970_starts_no_flood_of_ticks(deploy):
    ticking = "  tick: {pattern: {nodes: {clock: {every: 1s}, out: {signal: {}, after: clock}}}, then: [{emit: Tick}]}"
    service = deploy(WATCHED + ticking)
    service.create(service.source, 1)
    service.send(envelope("Login", 0, user="unset"))
    service.start("--partitions=1")
    service.wait_for_time(wall())
    assert service.responses() == []
    service.send(envelope("Login", now := wall(), user="set"))
    assert service.wait_for_responses(1)[0]["time"] == format_time(now - now % SECOND + SECOND)


def test_a_response_with_a_late_cause_says_so(deploy):
    service = deploy(shop(timer="1h"))
    service.start("--partitions=1").ready()
    service.wait_for_time(wall())
    for order, at in (("late", wall() - 10 * SECOND), ("prompt", wall() + SECOND)):
        service.send(envelope("Placed", at, order=order))
        service.send(envelope("Shipped", at + 1, order=order))
    service.wait_for_time(wall() + 2 * SECOND)
    shown = map(json.loads, service.cli("tail", "--why", "--no-follow").stdout.splitlines())
    assert {line["data"]["order"]: line["why"].get("late") for line in shown} == {"late": True, "prompt": None}
