"""`<name>.lookups`: a command asks what is stored for one key, and each worker answers for the tasks that it runs."""

import time
import uuid
from contextlib import closing, suppress
from typing import Any, Literal, TypeAlias

import msgspec
from confluent_kafka import KafkaException, Producer, TopicPartition

from rejoinder.cluster.beats import read_beats
from rejoinder.cluster.catalogue import READ, WRITE, Catalogue
from rejoinder.cluster.probe import new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import USUAL_LIMIT, Topics
from rejoinder.kernel.packing import pack, unpack

QUESTION, ANSWER = b"?", b"!"  # each begins a record's key, and the question's id follows
PATIENCE = 3  # seconds
_MOST_BYTES = USUAL_LIMIT - 1024
Found: TypeAlias = list[dict[str, Any]]


class Question(msgspec.Struct, frozen=True):
    service: str
    subject: Literal["sessions", "instances", "history"]
    name: str | None  # of a correlation set or a business object. None is every set
    key: str


class Answer(msgspec.Struct):
    epoch: int
    tasks: dict[int, Found | None]  # None where the task cannot tell in a moment

    def packed(self) -> bytes:
        record = pack(self)
        return record if len(record) < _MOST_BYTES else pack(Answer(self.epoch, dict.fromkeys(self.tasks)))


def question_in(value: bytes | None) -> Question | None:
    try:
        return msgspec.msgpack.decode(value or b"", type=Question)
    except (msgspec.DecodeError, ValueError):
        return None


def new_producer(settings: KafkaSettings, topic: str) -> Producer:
    options = {"linger.ms": 0, "message.timeout.ms": PATIENCE * 1000, "message.max.bytes": USUAL_LIMIT}
    producer = Producer(settings.for_librdkafka() | options | {"log.queue": True})
    producer.list_topics(topic, PATIENCE)
    return producer


def ask(settings: KafkaSettings, topics: Topics, question: Question) -> Found | None:
    """Blocks. None unless all tasks of the service have answered, which takes workers and the right to ask them."""
    with suppress(KafkaException, UnicodeError):
        changelog = topics.changelog(question.service)
        facts = Catalogue(settings).look([topics.lookups, changelog])
        may_ask = facts[topics.lookups].allows(WRITE) and facts[topics.lookups].allows(READ)
        tasks = set(range(facts[changelog].partitions))
        if may_ask and facts[changelog].allows(READ) and tasks <= _running(settings, topics, question.service):
            return _ask(settings, topics, question, tasks)
    return None


def _running(settings: KafkaSettings, topics: Topics, service: str) -> set[int]:
    seats = (beat.seats.get(topics.members(service)) for beat in read_beats(settings, topics).values())
    return {task for seat in seats if seat for task, hold in seat.holds.items() if not hold.is_cold}


def _ask(settings: KafkaSettings, topics: Topics, question: Question, tasks: set[int]) -> Found | None:
    identity, answered = uuid.uuid4().bytes, dict[int, Found]()
    with closing(new_consumer(settings, topics.group("inquiry"))) as consumer:
        consumer.list_topics(topics.lookups, PATIENCE)
        _, end = consumer.get_watermark_offsets(TopicPartition(topics.lookups, 0), PATIENCE)
        consumer.assign([TopicPartition(topics.lookups, 0, end)])
        producer = new_producer(settings, topics.lookups)
        producer.produce(topics.lookups, pack(question), QUESTION + identity, 0)
        deadline = time.monotonic() + PATIENCE
        while not tasks <= answered.keys():
            if (record := consumer.poll(max(0, deadline - time.monotonic()))) is None or record.error():
                return None
            if record.key() == ANSWER + identity:
                answer = msgspec.convert(unpack(record.value() or b""), Answer)
                if answer.epoch != topics.epoch.number or None in answer.tasks.values():
                    return None
                answered |= {task: found or [] for task, found in answer.tasks.items()}
    return [each for task in sorted(tasks) for each in answered[task]]
