"""Kafka's errors, in words for those who do not run it."""

from confluent_kafka import KafkaError, KafkaException

from rejoinder.cluster.probe import describe

_MISSING = "A topic of the application is missing in Kafka. It may have been deleted, or a worker has yet to make it"
_SILENT = "Kafka does not answer"
_MEANINGS = {
    # The client also reports this when no broker tells it of the partition in time.
    KafkaError._UNKNOWN_PARTITION: f"{_SILENT} about a topic. A broker may be down, or the topic may be missing",
    KafkaError._UNKNOWN_TOPIC: _MISSING,
    KafkaError.UNKNOWN_TOPIC_OR_PART: _MISSING,
    KafkaError._TRANSPORT: _SILENT,
    KafkaError._ALL_BROKERS_DOWN: _SILENT,
    KafkaError._TIMED_OUT: "Kafka takes too long to answer",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "The console's Kafka user may not read a topic of the application",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "The console's Kafka user may not use the application's consumer groups",
}


def in_words(error: KafkaException) -> str:
    cause = error.args[0]
    meaning = _MEANINGS.get(cause.code()) if isinstance(cause, KafkaError) else None
    return f"{meaning or 'Kafka has refused a request'} ({describe(error)})"
