"""Looking into a running service, and operating it."""

import json
import subprocess
import time

from ruamel.yaml import YAML

from rejoinder.cluster.lookups import Question
from rejoinder.inquiry.live import LiveService
from tests.commands import rejoinder
from tests.kafka.service import envelope, until

APP = """
time: {lateness: 100ms}
events:
  Ordered: {fields: {order: long, total: double}}
  Delayed: {fields: {order: long}}
correlations:
  Order: {match: {Ordered: order}, expire: 1d}
measures:
  Sales: {key: {shop: string}, history: true}
rules:
  add: {event: Ordered, then: [{update: Sales, key: {shop: main}, add: =total}]}
  slow:
    pattern:
      correlation: Order
      nodes:
        ordered: {event: Ordered, when: total > 10}
        clock: {timer: "=if total > 100 then 1h else 1ms", start: ordered}
        missed: {signal: {order: =ordered.order}, after: clock}
    then: [{emit: Delayed}]
"""


def now():
    return time.time_ns() // 1000


def asking(service):
    def ask(verb, *arguments):
        return rejoinder(verb, service.app, *arguments, "--brokers", service.brokers)

    return ask


def test_explain_sessions_objects_search_and_backtest_on_a_service_with_a_late_event_and_two_versions(deploy):
    service = deploy(APP)
    ask, worker = asking(service), service.start("--partitions=2").ready()
    service.wait_for_time(now())
    service.send(envelope("Ordered", now() - 60_000_000, order=1, total=20))  # late only by the wall clock
    service.send(envelope("Ordered", now(), order=2, total=500), envelope("Ordered", now(), order=3, total=7))
    [first] = service.wait_for_responses(1)
    (service.app / "app.yaml").write_text(APP.replace("total > 10}", "total > 5}"))

    found = ask("backtest", "--since", "1h", "--json").json["rules"]["slow"]
    assert (found["same"], found["added"], found["removed"]) == (1, 1, 0)
    assert ask("deploy").status == 0
    service.send(envelope("Ordered", now(), order=4, total=7))
    service.wait_for_responses(2)
    service.wait_for_time(now())

    steps = ask("explain", "slow", "--key", "1", "--json").json["steps"]
    assert (steps[0]["late"], steps[-1]["event"]) == (True, first)
    assert [ask("explain", "slow", "--key", key, "--json").json["made"] for key in "34"] == [0, 1]
    assert ask("explain", "--response", first["id"], "--json").json["causes"][0]["event"]["data"]["total"] == 20
    assert "older records" in ask("explain", "slow", "--since", "1ms").err
    assert [(s["correlation"], s["key"]) for s in ask("search", "500", "--json").json["sessions"]] == [("Order", "2")]

    [session] = ask("sessions", "Order", "--key", "2", "--json").json
    assert list(session["rules"]["slow"]["timers"]) == ["clock"]
    assert "clock due at" in ask("sessions", "--key", "2").out
    assert session in ask("sessions", "--json").json
    live = LiveService(service.settings, service.compiled)
    assert worker.until(lambda: live.ask(Question("rules", "sessions", None, "2")), "an answer") == [session]
    assert ask("objects", "Sales", "--key", "main", "--json").json == ask("objects", "--json").json
    assert [(o["key"], o["values"]) for o in ask("objects", "--json").json] == [({"shop": "main"}, {"value": 534})]
    assert [update["values"]["value"] for update in ask("objects", "Sales", "--history", "--json").json][-2:] == [
        527,
        534,
    ]
    worker.until(lambda: worker.metric("rejoinder_timers") == 1, "the count of timers")

    lines = [json.loads(line) for line in service.cli("tail", "--no-follow", "--why").stdout.splitlines()]
    why = sorted((line["why"]["session"], line["why"]["rule"], line["why"]["version"]) for line in lines)
    assert why == [("1", "slow", 1), ("4", "slow", 2)]
    assert worker.stop() == 0
    assert ask("sessions", "Order", "--key", "2", "--json").json == [session], "without workers, from the changelog"


def test_status_names_what_holds_time_back_and_reset_starts_afresh(deploy):
    service = deploy(APP.replace("100ms}", "100ms, idle: 1h}"))
    ask = asking(service)
    assert "has never run" in ask("status").err
    service.create(service.source, 2)
    service.create(neighbour := f"{service.name}.eu.sense.changelog", 1)
    service.send(envelope("Ordered", now(), order=1, total=20), partition=0)
    sense = service.start("--partitions=2", "--role=sense").ready()
    assert ((done := ask("status")).status, "no worker runs rules" in done.out) == (1, True)
    rules = service.start("--role=rules").ready()
    until(lambda: f"{service.source}[1], which is read to its end" in ask("status").out, "the cause")
    assert ask("status", "--json").json["running"]

    assert "stop them first" in ask("reset", "--yes").err
    assert [sense.stop(), rules.stop()] == [0, 0]
    before = set(service.admin.list_topics().topics)
    assert (
        subprocess.run(service.command("reset"), env=service.env, input=b"yes\n", capture_output=True).returncode == 2
    )
    assert ask("reset", "--yes").status == 0
    left = {topic for topic in service.admin.list_topics().topics if topic.startswith(service.name)}
    assert left == {service.source, neighbour, f"{service.name}.responses", service.topics.dead_letters} < before
    service.start("--partitions=1").ready()


def test_topics_as_strimzi_resources(deploy):
    service = deploy(APP)
    *topics, user = YAML(typ="safe").load_all(
        rejoinder("topics", service.app, "--strimzi=events", "--partitions=3").out
    )
    specs = {topic["spec"]["topicName"].removeprefix(service.name): topic["spec"] for topic in topics}
    assert (specs[".rules.changelog"]["partitions"], specs[".progress"]["partitions"]) == (3, 1)
    assert specs[".rules.changelog"]["config"]["cleanup.policy"] == "compact"
    acls = {acl["resource"]["name"]: acl["operations"] for acl in user["spec"]["authorization"]["acls"]}
    assert acls[service.source] == ["Read"]
    assert not any("Create" in operations for operations in acls.values())
