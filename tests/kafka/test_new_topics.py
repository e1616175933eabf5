"""A broker lists a topic before it leads the partitions, and other brokers learn of it later still."""

from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import NewTopic

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.probe import END, Probe
from rejoinder.cluster.topics import TABLE
from tests.kafka.shop import shop

MANY = 60  # partitions: the more there are, the longer the broker takes to open their logs


class Refusing:
    """A real client, but for the first answers of one method."""

    def __init__(self, real, method, answers):
        self._real, self._method, self.answers = real, method, answers

    def __getattr__(self, name):
        if name != self._method or not self.answers:
            return getattr(self._real, name)
        return self.answers.pop(0)


def refusal(code):
    def refuse(*_):
        raise KafkaException(KafkaError(code))

    return refuse


@pytest.fixture
def service(deploy):
    return deploy(shop())


def test_a_topic_can_be_read_as_soon_as_it_is_listed(service):
    creation = service.admin.create_topics([NewTopic(service.source, MANY)])
    while not service.probe.partitions_if_any(service.source):
        assert not (creation[service.source].done() and creation[service.source].exception())
    places = [(service.source, number) for number in range(MANY)]
    assert Probe(service.settings, "test", timeout=60).offsets(places, END) == dict.fromkeys(places, 0)


def test_a_topic_that_we_make_has_its_leaders_before_anything_is_written(service):
    hasty = Consumer(service.settings.for_librdkafka() | {"group.id": "test"})
    hasty.list_topics(service.source, 30)
    administrator = Administrator(service.settings, service.topics)
    assert administrator.create({service.source: {}}, MANY) == {service.source: MANY}
    hasty.list_topics(service.source, 30)
    ends = hasty.offsets_for_times([TopicPartition(service.source, number, END) for number in range(MANY)], 30)
    assert [(end.error, end.offset) for end in ends] == [(None, 0)] * MANY


@pytest.mark.parametrize(
    "name",
    [
        "NOT_LEADER_FOR_PARTITION",
        "LEADER_NOT_AVAILABLE",
        "OFFSET_NOT_AVAILABLE",
        "FENCED_LEADER_EPOCH",
        "UNKNOWN_LEADER_EPOCH",
        "UNKNOWN_TOPIC_OR_PART",
    ],
)
def test_a_change_of_leader_is_waited_out_and_counts_as_an_outage(service, name):
    service.create(service.source, 1)
    probe, place = Probe(service.settings, "test", timeout=60), (service.source, 0)
    probe._consumer = Refusing(probe._consumer, "offsets_for_times", [refusal(getattr(KafkaError, name))] * 2)
    assert probe.offsets([place], END) == {place: 0}
    assert [probe.saw_outage(), probe.saw_outage()] == [True, False]


def test_the_wait_for_a_leader_ends_with_kafkas_reason(service):
    service.create(service.source, 1)
    probe = Probe(service.settings, "test", timeout=0.3)
    answers = [refusal(KafkaError.NOT_LEADER_FOR_PARTITION)] * 1000
    probe._consumer = Refusing(probe._consumer, "offsets_for_times", answers)
    with pytest.raises(KafkaException, match="NOT_LEADER_FOR_PARTITION"):
        probe.offsets([(service.source, 0)], END)
    assert answers


def test_a_refusal_that_will_not_pass_is_raised_at_once(service):
    service.create(service.source, 1)
    probe = Probe(service.settings, "test", timeout=60)
    probe._consumer = Refusing(probe._consumer, "offsets_for_times", [refusal(KafkaError.TOPIC_AUTHORIZATION_FAILED)])
    with pytest.raises(KafkaException, match="TOPIC_AUTHORIZATION_FAILED"):
        probe.offsets([(service.source, 0)], END)


def test_settings_are_asked_for_again_if_a_broker_has_not_heard_of_the_topic(service):
    def unheard_of(resources, **_):
        answer = Future()
        answer.set_exception(KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART)))
        return dict.fromkeys(resources, answer)

    administrator = Administrator(service.settings, service.topics)
    administrator.create({service.source: TABLE}, 1)
    client = Refusing(service.admin, "describe_configs", [unheard_of] * 2)
    administrator.catalogue._connected = lambda instead_of=None: client
    assert administrator.compacted([service.source]) == {service.source}
    assert not client.answers


def test_a_topic_is_made_although_the_brokers_disagree_on_whether_it_exists(service):
    administrator = Administrator(service.settings, service.topics)
    real = administrator._probe._consumer

    def unheard_of(topic, _):
        return SimpleNamespace(topics={topic: SimpleNamespace(error=KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))})

    def heard_of(topic, _):
        return SimpleNamespace(topics={topic: SimpleNamespace(error=None, partitions=[0, 1])})

    administrator._probe._consumer = Refusing(real, "list_topics", [unheard_of, heard_of, unheard_of])
    assert administrator.create({service.source: {}}, 2) == {service.source: 2}
