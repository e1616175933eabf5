"""Versions that start warm, with real workers on a real broker."""

import json
import uuid

import pytest
from confluent_kafka import TopicPartition

from rejoinder.cluster.clock import wall
from rejoinder.model.times import DAY, HOUR, MILLISECOND, MINUTE, SECOND, parse_time
from tests.commands import write_application
from tests.deploy import load
from tests.deploy.shop import edited
from tests.deploy.test_on_kafka import cli, versioned  # noqa: F401
from tests.kafka.service import envelope, until

CARDS = """
time: {lateness: 200ms, idle: 200ms}
events:
  Paid: {fields: {card: string}}
  Alert: {fields: {by: string, card: string, paid: long}}
correlations:
  Card: {match: {Paid: card}, expire: 40d}
rules:
  often:
    event: Paid
    correlation: Card
    when: count(Paid within 30d) >= 3
    then: [{emit: Alert, with: {by: often, paid: =count(Paid within 30d)}}]
"""
COPY = CARDS[CARDS.index("  often:") :].replace("often", "copy")


def pay(service, card, *ago):
    for time in (wall() - each for each in ago):
        service.send(envelope("Paid", time, card=card), timestamp=time // MILLISECOND)


def alerts(service, count):
    service.wait_for_responses(count)
    return sorted((*r["data"].values(), r["version"]) for r in load.on_kafka(service))


def test_a_copy_of_a_rule_catches_what_the_original_does_and_replays_agree(versioned):  # noqa: F811
    service, _ = versioned(CARDS)
    service.create(service.source, 2, retention_ms=-1)
    pay(service, "a", 90 * DAY, 60 * DAY, 29 * DAY, 20 * DAY, 10 * DAY)
    pay(service, "b", 2 * DAY)
    service.start("--partitions=2")
    service.wait_for_time(wall())
    pay(service, "b", HOUR)  # late
    service.wait_for_time(wall())

    (service.app / "app.yaml").write_text(CARDS + COPY)
    planned = cli(service, "deploy", "--dry-run", "--json").json
    assert planned["warm"] == [{"noun": "rule", "name": "copy", "back": "30d", "or_further": False, "without": []}]
    assert cli(service, "deploy", "--dry-run", "--json", "--cold").json["warm"] == []
    done = cli(service, "deploy", "--wait=120")
    assert "warmed   rule copy: from the last 30d of history\nVersion 2 is in effect" in done.out, done.err
    assert "Warming version 2: 100% of 5 records" in done.err

    for card in "ab":
        pay(service, card, -SECOND)
    both = [(rule, *paid, 2) for rule in ("copy", "often") for paid in (("a", 4), ("b", 3))]
    assert alerts(service, 5) == sorted([("often", "a", 3, 1), *both])
    service.wait_for_time(wall())
    audit = cli(service, "audit", "--json").json
    assert (audit["responses"], audit["differences"], audit["caveats"]) == (5, [], [])
    assert "fires" in cli(service, "explain", "copy", "--key", "b").out
    assert not service.records(service.topics.dead_letters)


@pytest.mark.faults
def test_a_first_start_learns_and_a_short_history_is_told_of_and_takes_no_state_away(versioned):  # noqa: F811
    service, versions = versioned(CARDS)
    service.create(service.source, 1, retention_ms=-1)
    pay(service, "a", 20 * DAY, 10 * DAY, 2 * DAY, 30 * MINUTE)
    worker = service.start("--partitions=1", "--learn-history")
    service.wait_for_time(wall())
    assert service.responses() == [] and cli(service, "audit").status == 0
    for deleted in service.admin.delete_records([TopicPartition(service.source, 0, 2)]).values():
        deleted.result(60)
    assert worker.stop() == 0

    # With no worker, nothing is warmed. A rollback skips that version.
    file = service.app / "app.yaml"
    file.write_text(CARDS + COPY)
    assert cli(service, "deploy", "--wait=0").status == 0
    assert "version 2 is warming copy" in cli(service, "status").out
    assert "skipped  version 2" in cli(service, "rollback", "1", "--wait=0").out

    service.start()
    more = "paid: '=count(Paid within 30d) + 100 * count(Paid within 1h)'"
    file.write_text(edited(CARDS, "paid: =count(Paid within 30d)", more) + COPY)
    done = cli(service, "deploy", "--wait=120")
    assert "retention cuts the history short" in done.out and "So often will go on" in done.out, done.err
    cut_at = parse_time(json.loads(cli(service, "history", "4", "--json").out)["warming"]["cut_short_at"])
    assert 2 * DAY < wall() - cut_at < 2 * DAY + HOUR
    pay(service, "a", -SECOND)
    assert alerts(service, 2) == [("copy", "a", 3, 4), ("often", "a", 205, 4)]
    until(lambda: versions.latest().in_effect, "the version")


FED = """
time: {lateness: 200ms, idle: 200ms}
events:
  Paid: {fields: {card: string}}
  Rated: {fields: {card: string, risk: long}}
entities:
  Watched: {key: {card: string}, attributes: {weight: {type: long, initial: 0}}}
sources:
  events: {topic: NAME.events, format: json}
  watched: {topic: NAME.watched, format: json, table: Watched}
services:
  rating: {python: 'rating:rate', takes: [Paid], emits: [Rated]}
"""
RATING = "def rate(e): return {'type': 'Rated', 'data': {'card': e['data']['card'], 'risk': 7}}\n"
RISK = """CREATE STREAM Risk AS
SELECT SUM(risk) OVER (PARTITION BY card ORDER BY ROWTIME RANGE INTERVAL '1' DAY PRECEDING) AS total FROM Rated;"""
WEIGHT = """
measures: {Weight: {key: {card: string}, type: long}}
rules: {weigh: {event: Paid, then: [{update: Weight, key: {card: =card}, add: '=Watched[card].weight'}]}}
"""


@pytest.mark.faults
def test_python_and_tables_feed_a_replay_and_one_that_fails_waits_or_is_given_up(versioned, tmp_path):  # noqa: F811
    app = tmp_path / f"test-{uuid.uuid4().hex[:8]}"
    app.mkdir()
    write_application(app, FED.replace("NAME", app.name), files={"rating.py": RATING}).unlink()
    service, versions = versioned(app)
    service.create(table := service.topics.sources["watched"], 1, cleanup_policy="compact")
    service.send(json.dumps({"card": "a", "weight": 5}), topic=table, key="a")
    service.create(service.source, 1, retention_ms=-1)
    pay(service, "a", 3 * DAY, 2 * HOUR, HOUR)
    service.start("--partitions=2")
    service.wait_for_responses(3)

    (app / "rating.py").rename(tmp_path / "rating.py")
    files = service.compiled.files.edited({"risk.sql": RISK})
    versions.deploy(files, 1, "ann")
    until(lambda: "the replay of history failed" in versions.latest().obstacle, "the obstacle")
    cold = versions.deploy(files, 2, "ann", cold=True)
    assert versions.wait(cold.number, 120).in_effect and versions.version(2).is_skipped

    (tmp_path / "rating.py").rename(app / "rating.py")
    warm = versions.deploy(files.edited({"weight.yaml": WEIGHT}), 3, "ann", reset=["Risk"])
    assert versions.wait(warm.number, 120).in_effect and warm.warm == ("Risk", "Weight")
    pay(service, "a", -SECOND)
    until(lambda: len(load.on_kafka(service)) == 5, "the responses")
    assert [r["data"] for r in load.on_kafka(service) if r["type"] == "Risk"] == [{"total": 21}]
    service.wait_for_time(wall() + SECOND)
    assert '"value": 20' in cli(service, "objects", "Weight", "--key=a", "--json").out
