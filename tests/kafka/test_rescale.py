"""`rejoinder rescale`, as an operator uses it."""

import json
import re
import subprocess
from collections import defaultdict

from rejoinder.formats.messages import headers_of
from rejoinder.model.times import MINUTE, SECOND, parse_time
from tests.adapters.servers import Endpoint
from tests.kafka.service import envelope

START = parse_time("2024-01-01T00:00:00Z")
ORDERS = 30
APP = """
time: {lateness: 0s, idle: 1d}
events:
  Placed: {fields: {order: string}}
  Ping: {fields: {}}
  Counted: {fields: {order: string, times: long}}
  Overdue: {fields: {order: string}}
sources:
  shop: {topic: NAME.shop, format: json}
sinks:
  counts: {types: [Counted], topic: NAME.counts}
  pager: {types: [Overdue], webhook: {url: "URL"}}
correlations:
  Order: {match: {Placed: order}, expire: 1d}
rules:
  count: {event: Placed, correlation: Order, then: [{emit: Counted, with: {times: =count(Placed)}}]}
  overdue:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed}
        promise: {timer: 10m, start: placed}
        overdue: {after: promise, signal: {order: =placed.order}}
    then: [{emit: Overdue}]
"""


def place_all(service, minute):
    at = START + minute * MINUTE
    service.send(
        *(envelope("Placed", at, order=f"o{number}") for number in range(ORDERS)), envelope("Ping", at + SECOND)
    )
    return at


def test_state_timers_and_order_outlast_rescales_with_workers_running_and_stopped(deploy):
    with Endpoint() as hook:
        service = deploy(APP.replace("URL", hook.url))
        assert "has never run" in service.cli("rescale", "--partitions", 3, "--yes").stderr
        service.create(service.source, 1, retention_ms=-1)
        worker = service.start("--partitions=2")
        service.wait_for_time(place_all(service, 0))

        command = service.command("rescale", "--partitions", 5)
        refused = subprocess.run(command, env=service.env, input="\n", capture_output=True, text=True, timeout=100)
        assert refused.returncode == 2 and "from 2 tasks in each role to 5" in refused.stdout
        assert service.epoch().number == 0
        done = subprocess.run(command, env=service.env, input="y\n", capture_output=True, text=True, timeout=200)
        assert done.returncode == 0 and done.stdout.endswith("has 5 tasks in each role.\n"), done
        service.wait_for_time(place_all(service, 1))
        assert worker.metric("rejoinder_tasks_wanted", role="rules") == 5
        status = json.loads(service.cli("status", "--json", "--wait", 30).stdout)
        assert {role["role"]: (role["workers"], len(role["times"])) for role in status["roles"]} == {
            "sense": (1, 5),
            "rules": (1, 5),
            "respond": (1, 0),
        }
        assert len(json.loads(service.cli("sessions", "Order", "--json").stdout)) == ORDERS
        assert worker.stop() == 0

        stored = service.cli("rescale", "--partitions", 1, "--yes")
        assert stored.returncode == 0 and "No worker runs" in stored.stdout
        assert re.search(
            r"5 to 1 tasks .* \(not done yet\)\.\nRescaled from 2 to 5 .*Z\.", service.cli("history").stdout
        )
        stale = service.start("--partitions=2")
        assert stale.wait() == 2 and "has 5 partitions, not 2" in stale.log
        worker = service.start()
        place_all(service, 2)
        service.send(envelope("Ping", START + 20 * MINUTE))
        service.wait_for_time(START + 15 * MINUTE)
        worker.until(lambda: len(hook.requests) >= ORDERS, "the deliveries")
        assert service.epoch().partitions == 1

    paged = sorted(json.loads(request.body)["data"]["order"] for request in hook.requests)
    assert paged == sorted(f"o{number}" for number in range(ORDERS))
    counts = defaultdict(list)
    for message in service.records(service.topics.sinks["counts"]):
        place = headers_of(message)["rejoinder.session"], message.partition()
        counts[place].append(json.loads(message.value())["data"]["times"])
    assert list(counts.values()) == [[1, 2, 3]] * ORDERS

    def task_topics():
        names = service.admin.list_topics(timeout=30).topics
        return {name.removeprefix(service.name) for name in names if name.startswith(f"{service.name}.rules.")}

    worker.until(lambda: task_topics() == {".rules.changelog.r2-1", ".rules.inbox.r2-1"}, "the old topics to go")
    assert worker.stop() == 0
    assert service.cli("reset", "--yes").returncode == 0 and not task_topics()
