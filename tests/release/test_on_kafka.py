"""Today's worker takes over from the release's, on a real Kafka."""

import json
import signal
from contextlib import suppress

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import NewTopic

from rejoinder.cluster.probe import END
from rejoinder.cluster.settling import once_settled
from tests.adapters.servers import Endpoint
from tests.kafka.service import Service, canonical, until
from tests.release.records import DELIVERIES, NO_ENDPOINT, RESPONSES

STEPS = ("fence", "restore", "claimed", "cleared", "begin", "outputs", "written", "offsets", "committed")


def write(producer, record):
    # Retention goes by timestamps, and only a table's are event times.
    timestamp = record.timestamp if record.topic == "pinned.people" else 0
    producer.produce(record.topic, record.value, record.key, record.partition, None, None, timestamp, record.headers)


def load(service, topics):
    """Stored positions are offsets, so each record gets the one that it had, and aborted records fill the gaps."""
    new = [NewTopic(name, len(topic.ends), config=topic.settings) for name, topic in topics.items()]
    for done in service.admin.create_topics(new).values():
        done.result()
    places = {(name, number): end for name, topic in topics.items() for number, end in enumerate(topic.ends)}
    once_settled(lambda: service.probe.offsets(places, END), 30)
    plain = service.producer(message_max_bytes=10**7)
    gaps = service.producer(message_max_bytes=10**7, transactional_id="pinned.loader", linger_ms=0, retry_backoff_ms=5)
    gaps.init_transactions(30)
    for name in topics:
        gaps.list_topics(name, 30)
        plain.list_topics(name, 30)

    def reach(place, offset):
        until(lambda: service.probe.offsets([place], END)[place] == offset, f"{place} to reach {offset}", 30)

    for place, end in places.items():
        records = [record for record in topics[place[0]].records if record.partition == place[1]]
        if "compact" in topics[place[0]].settings.get("cleanup.policy", "") and place[0] != "pinned.people":
            for record in records:  # nothing refers to the offsets of a table's rows
                write(plain, record)
            continue
        for record, following in zip([None, *records], [*(record.offset for record in records), end], strict=True):
            at = record.offset + 1 if record else 0
            if following == at + 1:  # the marker of its commit is the gap
                assert plain.flush(30) == 0
                gaps.begin_transaction()
                write(gaps, record)
                gaps.commit_transaction(30)
            elif record:
                write(plain, record)
            if following > at + 1:
                assert plain.flush(30) == 0
                gaps.begin_transaction()
                for _ in range(following - at - 1):
                    gaps.produce(place[0], b"", partition=place[1])
                assert gaps.flush(30) == 0
                gaps.abort_transaction(30)
            if following > at:
                reach(place, following)
    assert plain.flush(30) == 0


@pytest.fixture
def hook():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def service(brokers, tmp_path, app, hook):
    (app / "app.yaml").write_text((app / "app.yaml").read_text().replace(NO_ENDPOINT, hook.url))
    service = Service(brokers, tmp_path, app)
    yield service
    service.close(keep_topics=True)
    print(*(worker.log for worker in service.workers))
    ours = [name for name in service.admin.list_topics(timeout=30).topics if name.startswith("pinned.")]
    for done in service.admin.delete_topics(ours).values():
        with suppress(KafkaException):
            done.result()


@pytest.mark.parametrize("kills", [(), pytest.param(STEPS, marks=[pytest.mark.faults, pytest.mark.timeout(900)])])
def test_a_worker_goes_on_where_the_release_stopped(copy, service, hook, kills):
    load(service, copy.topics)
    producer = service.producer()
    for record in copy.unread:
        write(producer, record)
    assert producer.flush(30) == 0

    for step in kills:
        worker = service.start(module="tests.faults.rigged", TRAP=f"{step} SIGKILL", EVERY_CHECKPOINT="1")
        assert worker.wait(120) == -signal.SIGKILL, worker.log
    worker = service.start()
    service.wait_for_time(copy.until - 1)
    deliveries = DELIVERIES.read_text().splitlines()

    def delivered():
        bodies = [request.body for request in hook.requests]
        return canonical(map(json.loads, set(bodies) if kills else bodies))  # a kill may repeat some

    worker.until(lambda: len(delivered()) >= len(deliveries), "the deliveries")

    said = canonical(json.loads(message.value()) for message in service.records("pinned.said"))
    assert said == RESPONSES.read_text().splitlines()
    assert delivered() == deliveries
    assert {(r.path, r.headers["X-Api-Key"]) for r in hook.requests} == {
        ("/services/T0/hidden-path?key=hidden-key", "hidden-header")
    }
    assert not service.records(service.topics.dead_letters)
    teams = json.loads(service.cli("objects", "Person", "--history", "--json").stdout)
    assert [update["values"]["team"] for update in teams] == [f"team {n}" for n in (0, 1, 2, 15, 25, 38, 39, 50)]
    assert service.records(service.topics.history)
