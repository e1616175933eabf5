"""Waits out the refusals that Kafka gives while a topic is new, or a partition changes its leader.

librdkafka does so when it produces and fetches, but hands them to the caller of a single question.
"""

import time
from collections.abc import Callable
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException

T = TypeVar("T")
_PAUSE = 0.05  # seconds
_PASSING = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.UNKNOWN_TOPIC_OR_PART,  # brokers learn of a new topic one by one
    KafkaError._UNKNOWN_PARTITION,
)


def once_settled(ask: Callable[[], T], seconds: float, on_refusal: Callable[[], None] = lambda: None) -> T:
    """The answer. It raises any other error at once, and the last refusal after `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return ask()
        except KafkaException as error:
            if error.args[0].code() not in _PASSING or time.monotonic() > deadline:
                raise
        on_refusal()
        time.sleep(_PAUSE)
