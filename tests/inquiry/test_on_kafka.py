"""On a service, an answer goes by what has been committed, and by the version of each time."""

from rejoinder.cluster.clock import wall
from tests.commands import rejoinder
from tests.kafka.conftest import brokers, deploy  # noqa: F401
from tests.kafka.service import envelope

FIRST = """
name: NAME
time: {lateness: 100ms}
params: {large: {type: double, default: 500}}
events:
  Ordered: {fields: {order: long, total: double}}
  Alert: {fields: {order: long}}
correlations:
  Order: {match: {Ordered: order}, expire: 1h}
rules:
  large: {event: Ordered, when: total > $large, then: [{emit: Alert}]}
  early: {event: Ordered, correlation: Order, when: count(Ordered) == 1, then: [{emit: Alert}]}
"""
SECOND = (
    FIRST.replace("500", "2000").replace("early: {", "early: {enabled: false, ")
    + "  recent: {event: Ordered, correlation: Order, when: count(Ordered) > 0, then: [{emit: Alert}]}\n"
)


def test_only_what_the_service_has_done_is_told_as_it_was_done(deploy):  # noqa: F811
    service = deploy(FIRST)

    def ask(verb, *arguments):
        return rejoinder(verb, service.app, *arguments, "--brokers", service.brokers, "--json").json

    worker = service.start("--partitions=1").ready()
    service.send(envelope("Ordered", wall(), order=1, total=700), envelope("Ordered", wall(), order=77, total="much"))
    service.wait_for_responses(2)
    (service.app / "app.yaml").write_text(SECOND.replace("NAME", service.name))
    ask("deploy", "--cold")
    service.send(envelope("Ordered", wall(), order=2, total=700))
    service.wait_for_responses(3)
    service.wait_for_time(wall())
    assert worker.stop() == 0
    service.send(envelope("Ordered", wall(), order=3, total=5000))

    large = ask("explain", "large")
    tests = [(step["version"], step["notes"][0]["values"]) for step in large["steps"] if step["kind"] == "event"]
    assert tests == [(1, {"total": 700, "$large": 500}), (2, {"total": 700, "$large": 2000})]
    assert (large["made"], large["waiting"]) == (1, 1)
    assert ask("explain", "early", "--key", "1")["made"] == 1

    [unread] = ask("search", "5000")["events"]
    assert unread["waiting"]
    notes = {rule["name"]: rule["notes"] for rule in ask("explain", "--event", unread["id"])["rules"]}
    assert notes["large"] == ["the service has not handled the event yet"]
    [letter] = ask("search", "77")["dead_letters"]
    assert "much" in letter["text"] and "total" in letter["why"]

    tested = ask("backtest")
    assert tested["sent"] == {"early": 1, "large": 1, "recent": 1}
    assert {rule: counts["before"] for rule, counts in tested["rules"].items()} == {"early": 0, "large": 0, "recent": 2}
