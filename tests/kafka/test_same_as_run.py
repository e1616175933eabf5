"""What a rule does on a file is what it does on Kafka."""

import csv
import json
import random
import uuid
from collections import Counter

import pytest

from rejoinder.cluster.clock import wall
from rejoinder.model.times import DAY, MINUTE, SECOND, format_time, parse_time
from tests.kafka.service import ROOT, canonical, envelope, private_copy

WARD = """
events:
  Triage: {fields: {caseId: string}}
  Antibiotics: {fields: {caseId: string}}
  Overdue: {fields: {caseId: string}}
  InTime: {fields: {caseId: string}}
  GivenLate: {fields: {caseId: string}}
sources:
  ward:
    topic: NAME-ward
    format: json
    type_from: Activity
    types: {Triage done: Triage, Antibiotics given: Antibiotics}
    fields: {caseId: Case}
    time: Completed
correlations:
  Stay: {match: {Triage: caseId, Antibiotics: caseId}, expire: 30d}
rules:
  antibiotics:
    pattern:
      correlation: Stay
      nodes:
        triage: {event: Triage}
        given: {event: Antibiotics, after: triage}
        hour: {timer: 1h, start: triage, stop: given}
        late: {event: Antibiotics, after: hour}
        overdue: {signal: {caseId: =triage.caseId}, after: hour}
        inTime: {signal: {caseId: =triage.caseId}, after: hour.stopped}
        givenLate: {signal: {caseId: =triage.caseId}, after: late}
    then:
      overdue: [{emit: Overdue}]
      inTime: [{emit: InTime}]
      givenLate: [{emit: GivenLate}]
"""


def without_ids(responses):
    return canonical({**response, "id": None} for response in responses)


@pytest.mark.parametrize("app", sorted(ROOT.glob("topologies/*/events.jsonl")), ids=lambda file: file.parent.name)
def test_an_example_gives_the_responses_of_run(deploy, app, tmp_path):
    service = deploy(private_copy(app.parent, tmp_path))
    published = service.cli("publish", app)
    assert published.returncode == 0, published.stderr
    service.start()
    expected = service.run(app, "--until", "now")
    service.wait_for_time(wall() - MINUTE)
    tailed = service.cli("tail", "--no-follow")
    assert expected
    assert canonical(map(json.loads, tailed.stdout.splitlines())) == canonical(expected)
    assert service.records(service.topics.dead_letters) == []


def test_an_old_log_in_four_partitions_gives_the_responses_of_run_through_a_kill(deploy, tmp_path):
    rng, start, rows, counts = random.Random(3), parse_time("2013-11-07T08:00:00Z"), [], Counter()
    for case in range(3000):
        triage, delay = start + rng.randrange(500 * DAY // MINUTE) * MINUTE, rng.choice([None, 0, 20, 60, 61, 300])
        rows += [(case, "Triage done", triage), (case, "Blood test", triage + SECOND)]
        if delay is not None:
            rows.append((case, "Antibiotics given", triage + delay * MINUTE))
        counts.update(["Overdue"] if delay is None else ["InTime"] if delay <= 60 else ["Overdue", "GivenLate"])
    log = tmp_path / "ward.csv"
    with log.open("w", newline="") as file:
        csv.writer(file).writerows([("Case", "Activity", "Completed"), *((c, a, format_time(t)) for c, a, t in rows)])
    service = deploy(WARD)
    assert service.cli("publish", "--source", "ward", log).returncode == 0
    assert service.probe.partitions(service.source) == 4

    # It dies with responses written and not committed.
    first = service.start(module="tests.faults.rigged", TRAP="written SIGKILL rules")
    assert first.wait() == -9
    second = service.start()
    service.wait_for_time(wall() - MINUTE)

    responses = service.responses()
    assert Counter(response["type"] for response in responses) == counts
    assert without_ids(responses) == without_ids(service.run("--source", "ward", log, "--until", "+1d"))
    assert second.metric("rejoinder_late_events_total") == 0


GEO = """
events:
  Login: {fields: {user: string, ip: string}}
  Located: {fields: {user: string, country: string, nth: long}}
  Traveller: {fields: {user: string}}
correlations:
  User: {match: {Login: user}, expire: 1d}
  Whereabouts: {match: {Located: user}, expire: 1d}
services:
  geo: {python: "geo:locate", takes: [Login], emits: [Located], correlation: User}
  watch: {rules: [travel], from: [geo]}
rules:
  travel:
    event: Located
    correlation: Whereabouts
    when: count_distinct(Located.country) > 2
    then: [{emit: Traveller}]
"""
LOCATE = """
def locate(event, session):
    country = {"1": "AT", "2": "PT", "3": "JP"}[event["data"]["ip"][0]]
    session["logins"] = session.get("logins", 0) + 1
    yield {"type": "Located", "data": {"user": event["data"]["user"], "country": country, "nth": session["logins"]}}
"""


def test_a_python_service_in_a_process_of_its_own_keeps_its_sessions_through_a_restart(deploy, tmp_path):
    app, rng, start = tmp_path / f"geo-{uuid.uuid4().hex[:8]}", random.Random(1), wall() - DAY
    app.mkdir()
    (app / "app.yaml").write_text("time: {idle: 1d}" + GEO)
    (app / "geo.py").write_text(LOCATE)
    logins = [{"user": f"u{rng.randrange(20)}", "ip": f"{rng.randint(1, 3)}.0.0.1"} for _ in range(200)]
    logins[50]["ip"] = "9 makes the function raise"
    lines = [envelope("Login", start + n * MINUTE, **login) for n, login in enumerate(logins)]
    (tmp_path / "logins.jsonl").write_text("\n".join(lines[:-1]))
    service = deploy(app)
    service.create(service.source, 1)
    service.send(*lines[:100])
    service.start("--role=sense", "--role=watch", "--partitions=2")
    geo = service.start("--role=geo", "--partitions=2")
    service.wait_for_time(start + 98 * MINUTE)
    assert geo.stop() == 0
    service.send(*lines[100:])
    service.start("--role=geo")
    service.wait_for_time(start + 198 * MINUTE)

    responses = service.responses()
    assert {response["type"] for response in responses} == {"Located", "Traveller"}
    assert canonical(responses) == canonical(service.run(tmp_path / "logins.jsonl"))
    (letter,) = service.records(service.topics.dead_letters)
    assert b"KeyError" in dict(letter.headers())["rejoinder.reason"]
    groups = {group.group_id for group in service.admin.list_consumer_groups().result().valid}
    assert {f"{service.name}.{role}" for role in ("sense", "geo", "watch")} <= groups
