"""`rejoinder audit` on a stream that is later than the limit."""

import json
from collections import Counter

from rejoinder.cluster.clock import wall
from rejoinder.cluster.corrections import Correction, still_due
from rejoinder.model.times import MINUTE, SECOND, parse_duration
from tests.commands import rejoinder
from tests.deploy.shop import edited
from tests.kafka.service import canonical, envelope

APP = """
time: {max_lateness: 2s}
events:
  Placed: {fields: {order: string, shop: string}}
  Shipped: {fields: {order: string}}
  Overdue: {fields: {order: string, shop: string}}
  InTime: {fields: {order: string, share: float}}
  Sloppy: {fields: {shop: string}}
sinks:
  all: {types: [Overdue, Sloppy], topic: NAME.all}
  typed: {types: [InTime], topic: NAME.typed, format: avro}
correlations:
  Order: {match: {Placed: order, Shipped: order}, expire: 1h}
  Shop: {match: {Overdue: shop}, expire: 1h}
rules:
  deadline:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed}
        shipped: {event: Shipped}
        promise: {timer: 1s, start: placed, stop: shipped}
        overdue: {after: promise, signal: {order: =placed.order, shop: =placed.shop}}
        inTime: {after: promise.stopped, signal: {order: =placed.order, share: 0.1}}
    then:
      overdue: [{emit: Overdue}]
      inTime: [{emit: InTime}]
  sloppy: {event: Overdue, correlation: Shop, when: count(Overdue) == 2, then: [{emit: Sloppy}]}
"""


def audit(service, *options):
    return rejoinder("audit", service.app, *options, "--brokers", service.brokers)


def outline(responses):
    """Without the number that Avro rounds."""
    return Counter(canonical(response | {"data": response["data"] | {"share": 0}} for response in responses))


def test_responses_plus_corrections_are_those_of_run(deploy):
    service, lines = deploy(APP), []

    def send(kind, at, **data):
        lines.append(envelope(kind, at, **data))
        service.send(lines[-1])
        return json.loads(lines[-1])["id"]

    service.start("--partitions=2").ready()
    service.wait_for_time(wall())
    start = wall() + SECOND // 2
    for number, order in enumerate(("never", "late", "fine")):
        send("Placed", start + number, order=order, shop="north")
    send("Shipped", start + 1000, order="fine")
    service.wait_for_time(start + 2 * SECOND)
    clean = audit(service)
    assert (clean.status, "4 committed; none false or missed" in clean.out) == (0, True), clean.out + clean.err

    (service.app / "app.yaml").write_text(edited(APP, "timer: 1s", "timer: 9s").replace("NAME", service.name))
    assert rejoinder("deploy", service.app, "--brokers", service.brokers).status == 0
    send("Shipped", wall() - MINUTE, order="unknown")  # late, and harmless
    culprit = send("Shipped", start + 2000, order="late")
    lag = wall() - start
    service.wait_for_time(wall())

    done = audit(service, "--json")
    found = json.loads(done.out)
    assert (done.status, found["late_events"], found["false"], found["missed"]) == (1, 2, 2, 1)
    differences = {(each["how"], each["response"]["type"]): each for each in found["differences"]}
    assert differences.keys() == {("false", "Overdue"), ("false", "Sloppy"), ("missed", "InTime")}
    assert {event["id"] for each in differences.values() for event in each["late"]} == {culprit}
    assert all(each["late"] for each in differences.values())
    assert lag - 2 * SECOND < parse_duration(found["lateness"]["events"]) < lag + 30 * SECOND
    assert culprit in audit(service).out
    assert not service.probe.partitions_if_any(service.topics.corrections)

    assert [json.loads(audit(service, "--correct", "--json").out)["corrections"] for _ in range(2)] == [3, 0]
    corrections = [json.loads(message.value()) for message in service.records(service.topics.corrections)]
    parts = {
        kind: outline(
            {key: c[key] for key in ("type", "time", "id", "data")} for c in corrections if c["correction"] == kind
        )
        for kind in ("withdrawal", "addition")
    }
    (service.app / "app.yaml").write_text(APP.replace("NAME", service.name))
    (file := service.folder / "events.jsonl").write_text("\n".join(lines))
    assert (
        outline(service.responses()) + parts["addition"]
        == outline(service.run(file, "--until=+1m")) + parts["withdrawal"]
    )


def test_what_lies_before_a_sources_start_is_not_missed(deploy):
    service = deploy(APP + "sources:\n  shop: {topic: NAME.shop, format: json, start: latest}\n")
    service.create(service.source, 1)
    service.send(envelope("Placed", wall() - MINUTE, order="old", shop="north"))
    service.start("--partitions=1").ready()
    service.wait_for_time(wall())
    assert audit(service).status == 0


def test_a_correction_that_a_later_event_makes_wrong_is_undone():
    def correction(kind, *sinks):
        return Correction(kind, "Overdue", "1970-01-01T00:00:01Z", "a", {}, "deadline", list(sinks))

    added, every = correction("addition", "one"), range(2 * SECOND)
    assert still_due([correction("addition", "one", "two")], [added], every) == [correction("addition", "two")]
    assert still_due([], [added], every) == [correction("withdrawal", "one")]
    assert still_due([], [added, correction("withdrawal", "one")], every) == []
    assert still_due([], [added], range(SECOND)) == still_due([], [added], None) == []
