"""`http` and `file` sources, with a real broker and real workers."""

import base64
import gzip
import json
import signal
from http.client import HTTPConnection

import pytest

from rejoinder.adapters.posts import MOST_BODY
from rejoinder.cluster.clock import wall
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_kafka.node import HOST, free_ports
from rejoinder.model.times import SECOND, format_time
from rejoinder_agents.sense.intake import PostIntake

HOOKS = """
name: NAME
events:
  Alarm: {fields: {n: int, origin: optional<string>}}
  Page: {fields: {n: int, origin: optional<string>}}
entities:
  Block: {key: {card: string}, attributes: {why: {type: string, initial: none}}}
sources:
  hook: {topic: NAME-hook, format: json, type: Alarm, fields: {origin: "header:X-Origin"}, http: /alarms}
  avro: {topic: NAME-avro, type: Alarm, http: {path: /avro, token: "${env:OWN_TOKEN:-own-token}"}}
  xml: {topic: NAME-xml, format: xml, type: Alarm, http: /xml}
  envelopes: {topic: NAME-envelopes, format: json, types: [Alarm], http: /events}
  blocks: {topic: NAME-blocks, format: json, table: Block, http: /blocks}
rules:
  page: {event: Alarm, then: [{emit: Page}]}
"""
BEARER = {"Authorization": "Bearer s3cret"}


def post(worker, path, body, headers=BEARER):
    connection = HTTPConnection(HOST, worker.port, timeout=30)
    try:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())
    finally:
        connection.close()


def test_posts_are_in_kafka_when_they_are_answered(deploy):
    service = deploy(HOOKS)
    worker = service.start("--partitions=1", REJOINDER_HTTP_TOKEN="s3cret").ready()
    assert post(worker, "/alarms", '{"n":  1}', BEARER | {"x-origin": "plant"}) == (202, {"accepted": 1})
    (record,) = service.records(service.source)
    assert (record.value(), record.headers()) == (b'{"n":  1}', [("X-Origin", b"plant")])

    basic = {"Authorization": "Basic " + base64.b64encode(b"any:s3cret").decode()}
    cloud = BEARER | {"ce-specversion": "1.0", "ce-type": "Alarm", "ce-id": "c1", "ce-source": "/x"}
    for path, body, headers, count in [
        ("/alarms", '[{"n": 2},\n{"n": 3}]', basic, 2),
        ("/alarms", iter([b'{"n": 4}\r\n\n{"n"', b": 5}\n"]), BEARER, 2),
        ("/alarms", gzip.compress(b'{\n"n": 6\n}'), BEARER | {"Content-Encoding": "gzip"}, 1),
        ("/avro", '{"n": 7}', {"Authorization": "Bearer own-token"}, 1),
        ("/xml", "<Alarm>\n<n>8</n></Alarm>", BEARER, 1),
        ("/events", '{"type": "Alarm", "data": {"n": 9}}', BEARER, 1),
        ("/events", '{"n": 10}', cloud, 1),
        ("/blocks", '{"card": "c7", "why": "stolen"}', BEARER, 1),
    ]:
        assert post(worker, path, body, headers) == (202, {"accepted": count}), body
    assert service.records(service.topics.sources["avro"])[0].value()[:2] == b"\xc3\x01"
    assert service.records(service.topics.sources["blocks"])[0].key() == b"c7"

    for body, headers, status, reason in [
        ('{"n": 0}', {}, 401, "token"),
        ('{"n": 0}', {"Authorization": "Bearer own-token"}, 401, "token"),
        ('{"n": 0}\n{"n": "x"}', BEARER, 400, "record 2: `n`"),
        ('{"n": 0', BEARER, 400, "not JSON"),
        ("", BEARER, 400, "empty"),
        ("[" * 100_000, BEARER, 400, "nested"),
        ("plain", BEARER | {"Content-Encoding": "gzip"}, 400, "Content-Encoding"),
        (b" " * (MOST_BODY + 1), BEARER, 413, "larger than"),
        (gzip.compress(b" " * (MOST_BODY + 1)), BEARER | {"Content-Encoding": "gzip"}, 413, "larger than"),
    ]:
        answer = post(worker, "/alarms", body, headers)
        assert (answer[0], reason in answer[1]["error"]) == (status, True), answer
    pages = [response["data"] for response in service.wait_for_responses(10)]
    origins = sorted((page["n"], page["origin"]) for page in pages)  # responses of different sources have no order
    assert origins == [(1, "plant"), *((n, None) for n in range(2, 11))]
    assert len(service.records(service.source)) == 6


def test_without_kafka_a_post_is_declined_and_without_a_token_so_is_a_web_page(deploy):
    worker = deploy(HOOKS).start(f"--brokers={HOST}:{free_ports(1)[0]}")
    worker.until(lambda: worker.get("/livez")[0] == 200, "the server")
    assert post(worker, "/alarms", '{"n": 1}', {})[0] == 503
    assert post(worker, "/alarms", '{"n": 1}', {"Origin": "http://localhost"})[0] == 401


def test_off_loopback_every_source_needs_a_token(compile_text, monkeypatch):
    """It asks the guard alone, so nothing listens there."""
    compiled = compile_text(HOOKS)
    for host in ("127.0.0.1", "::1", "localhost"):
        PostIntake(compiled).check_exposure(host)
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(CannotRun, match=r"`hook` would take POSTs from anyone.*REJOINDER_HTTP_TOKEN"):
            PostIntake(compiled).check_exposure(host)
    monkeypatch.setenv("REJOINDER_HTTP_TOKEN", "s3cret")
    PostIntake(compiled).check_exposure("0.0.0.0")


JOBS = """
name: NAME
events:
  Started: {fields: {job: int}}
  Ended: {fields: {job: int}}
  Overdue: {fields: {job: int}}
sources:
  log: {topic: NAME-log, format: json, type_from: what, types: [Started, Ended], time: at, file: jobs.log, idle: 0}
correlations:
  Job: {match: {Started: job, Ended: job}, expire: 1m}
rules:
  overdue:
    pattern:
      correlation: Job
      nodes:
        started: {event: Started}
        ended: {event: Ended}
        deadline: {timer: 1s, start: started, stop: ended}
        overdue: {signal: {job: =started.job}, after: deadline}
    then: [{emit: Overdue}]
"""


def test_a_file_is_read_exactly_once_and_its_backlog_raises_no_false_timeout(deploy):
    service, start, jobs = deploy(JOBS), wall() - 3600 * SECOND, 30_000
    lines = [
        json.dumps({"what": what, "job": job, "at": format_time(start + job * 1000), "pad": "x" * 100}).encode() + b"\n"
        for job in range(jobs)
        for what in ("Started", "Ended")
        if (what, job) != ("Ended", 7)
    ]
    log, env = service.app / "jobs.log", {"REJOINDER_SESSION_TIMEOUT": "2"}
    log.write_bytes(b"".join([b"not JSON\n", b"x" * 1_100_000 + b"\n", *lines[:-1000]]))
    worker = service.start("--partitions=2", module="tests.faults.rigged", TRAP="written SIGKILL file", **env)
    assert worker.wait() == -signal.SIGKILL
    log.rename(log.with_name("jobs.log.1"))
    log.write_bytes(b"".join(lines[-1000:]))
    worker = service.start(**env)
    service.wait_for_time(start + 1800 * SECOND)
    assert [record.value() + b"\n" for record in service.records(service.source)] == [b"not JSON\n", *lines]
    assert [response["data"] for response in service.responses()] == [{"job": 7}]
    assert worker.metric("rejoinder_late_events_total") == 0
    reasons = sorted(
        dict(letter.headers())["rejoinder.reason"] for letter in service.records(service.topics.dead_letters)
    )
    assert [reason[:12] for reason in reasons] == [b"not JSON: ex", b"the line has"]
