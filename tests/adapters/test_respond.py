"""The respond role and `redrive`, with a real broker and real workers."""

import json
import threading

from confluent_kafka import ConsumerGroupTopicPartitions

from rejoinder.cluster.clock import wall
from tests.adapters.servers import Endpoint, MailServer
from tests.kafka.service import envelope

PAGING = """
name: NAME
events:
  Alarm: {fields: {n: int}}
  Page: {fields: {n: int}}
rules:
  page: {event: Alarm, then: [{emit: Page}]}
sinks:
"""
EVERY_KIND = """
  log: {types: [Page], topic: NAME-pages}
  stuck: {types: [Page], webhook: "${env:STUCK}", timeout: 10m}
  pager: {types: [Page], webhook: "${env:PAGER}", key: =n, retry: 200ms}
  mail: {types: [Page], email: {host: "${env:SMTP}", to: ops@example.com, subject: =n}}
  touch: {types: [Page], command: [touch, '="made-" + n']}
"""


def alarms(numbers):
    return [envelope("Alarm", wall(), n=n) for n in numbers]


def letters(service):
    return [json.loads(line) for line in service.cli("tail", "--dead-letters", "--no-follow").stdout.splitlines()]


def test_every_kind_delivers_beside_a_stuck_endpoint_and_dead_letters_go_in_again_once(deploy):
    service = deploy(PAGING + EVERY_KIND)
    with Endpoint(lambda _: stuck.closing.wait() and 200) as stuck, Endpoint() as pager, MailServer() as mail:
        pager.answer = lambda request: (500, {}, request.path.encode()) if b'"n":2' in request.body else 200
        env = {"STUCK": stuck.url, "PAGER": f"{pager.url}/s3cret-path", "SMTP": f"127.0.0.1:{mail.port}"}
        worker = service.start("--allow-commands", "--partitions=1", "--log-level=debug", **env).ready()
        service.send(*alarms([1, 2, 3]))
        worker.until(lambda: 3 in pager.values("n") and len(mail.mails) == 3, "the deliveries")
        worker.until(lambda: (service.app / "made-3").exists(), "the command")
        worker.until(lambda: service.records(service.topics.dead_letters), "the dead letter")
        assert [one.message["Subject"] for one in mail.mails] == ["1", "2", "3"]
        assert (stuck.values("n"), len(service.records(service.topics.sinks["log"]))) == ([1], 3)
        assert worker.metric("rejoinder_outbox_age_seconds", sink="stuck") > 0
        # Autoscalers find the backlog by the group's offsets.
        group = ConsumerGroupTopicPartitions(f"{service.name}.respond")
        (listing,) = service.admin.list_consumer_group_offsets([group]).values()
        offsets = {one.topic: one.offset for one in listing.result().topic_partitions}
        assert offsets[service.topics.sinks["stuck"]] == 0 < offsets[service.topics.sinks["pager"]]

        (letter,) = letters(service)
        assert (letter["sink"], letter["key"], letter["reason"]) == ("pager", "2", "the webhook answered 500: /***")
        assert "s3cret" not in worker.log + worker.get("/metrics")[1]

        pager.answer, failed = lambda _: 200, pager.requests[-2]
        assert "would send 1 dead letter of the sink `pager`" in service.cli("redrive", "--dry-run").stderr
        assert "sent 1 dead letter of the sink `pager`" in service.cli("redrive").stderr
        worker.until(lambda: pager.values("n")[-1] == 2, "the second delivery")
        assert pager.requests[-1].headers["Idempotency-Key"] == failed.headers["Idempotency-Key"]
        why = [pager.requests[-1].headers[f"Rejoinder-{name}"] for name in ("Rule", "Version", "Causes")]
        assert (why[:2], len(json.loads(why[2]))) == (["page", "1"], 1)
        assert why[2] == failed.headers["Rejoinder-Causes"] == mail.mails[1].message["X-Rejoinder-Causes"]
        assert service.cli("redrive").stderr == "no dead letter is waiting to be sent\n"
        assert (len(mail.mails), worker.stop()) == (3, 0)


def test_a_killed_worker_loses_no_delivery_and_a_stopped_one_repeats_none(deploy):
    service = deploy(PAGING + '  pager: {types: [Page], webhook: "${env:PAGER}"}')
    go_on = threading.Event()
    with Endpoint(lambda request: (b'"n":150}' not in request.body or go_on.wait()) and 200) as pager:
        env = {"PAGER": pager.url, "REJOINDER_SESSION_TIMEOUT": "2"}
        worker = service.start("--partitions=1", **env).ready()
        service.send(*alarms(range(300)))
        worker.until(lambda: len(pager.requests) == 151, "half of the deliveries")
        worker.kill()
        go_on.set()
        worker = service.start("--role=respond", **env)
        worker.until(lambda: pager.values("n")[-1] == 299, "the rest")
        assert worker.stop() == 0
        before, after = pager.values("n")[:151], pager.values("n")[151:]
        assert (before, after) == (list(range(151)), list(range(after[0], 300)))
        assert after[0] <= 150

        pager.requests.clear()
        worker = service.start(**env)
        service.send(*alarms([300]))
        assert worker.until(lambda: pager.values("n"), "one more") == [300]


def test_a_worker_that_could_not_deliver_does_not_start(deploy):
    service = deploy(PAGING + EVERY_KIND)
    done = service.cli("worker", "--port=0")
    assert (done.returncode, done.stderr) == (
        2,
        "error: the sink `touch` runs a command, which needs --allow-commands\n",
    )
    done = service.cli("worker", "--port=0", "--allow-commands")
    assert (done.returncode, "the environment variable STUCK is not set" in done.stderr) == (2, True)


def test_a_record_goes_back_unchanged_and_only_to_the_source_that_refused_it(deploy):
    service = deploy("""
name: NAME
events:
  Strict: {fields: {n: int}}
  Loose: {fields: {n: double}}
  Seen: {fields: {by: string, n: double}}
sources:
  strict: {topic: NAME-in, format: json, type: Strict}
  loose: {topic: NAME-in, format: json, type: Loose}
rules:
  strict: {event: Strict, then: [{emit: Seen, with: {by: Strict one}}]}
  loose: {event: Loose, then: [{emit: Seen, with: {by: Loose one}}]}
""")
    worker = service.start("--partitions=2").ready()
    headers, stamp = [("trace", b"\xff"), ("rejoinder.source", b"loose")], wall() // 1000
    service.send(b'{"n": 1.5}', partition=1, key=b"k", headers=headers, timestamp=stamp)
    service.wait_for_responses(1)
    worker.until(lambda: service.records(service.topics.dead_letters), "the dead letter")
    assert "no dead letter" in service.cli("redrive", "--source=loose").stderr
    assert "did you mean `strict`?" in service.cli("redrive", "--source=stric").stderr
    assert "sent 1 dead letter of the source `strict`" in service.cli("redrive").stderr
    worker.until(lambda: len(service.records(service.topics.dead_letters)) == 2, "it to be refused again")
    again = service.records(service.source)[1]
    assert (again.partition(), again.key(), again.value()) == (1, b"k", b'{"n": 1.5}')
    assert (again.headers()[:-1], again.timestamp()[1]) == (headers, stamp)
    worker.until(lambda: worker.metric("rejoinder_skipped_records_total", source="loose") == 1, "the other to skip it")
    assert len(service.responses()) == 1
    assert "skipped 1 dead letter" in service.cli("redrive", "--skip").stderr
    assert len(service.records(service.source)) == 2
