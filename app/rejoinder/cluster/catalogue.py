"""What the cluster says of topics: whether each exists, its id, its partitions, and what we may do with it."""

from collections.abc import Callable, Collection
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from rejoinder.cluster.settings import KafkaSettings

READ, WRITE, CREATE = "Read", "Write", "Create"
_PATIENCE = (2, 5)  # seconds for each try
_NO_SUCH_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_EXCEPTION)
T = TypeVar("T")


class TopicFacts(NamedTuple):
    id: str = ""  # a topic that is deleted and made again has another
    partitions: int = 0  # none if it does not exist, or we may not know
    copies: int = 0
    rights: frozenset[str] | None = None  # None if the cluster does not tell

    def denies(self, right: str) -> bool:
        return self.rights is not None and right not in self.rights

    def allows(self, right: str) -> bool:
        return self.partitions > 0 and not self.denies(right)


class Catalogue:
    """Threads may share it."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._client: AdminClient | None = None
        self._connecting = Lock()

    def look(self, topics: Collection[str]) -> dict[str, TopicFacts]:
        """Blocks for one request, and raises KafkaException."""

        def describe(client: AdminClient, patience: float) -> dict[str, TopicFacts]:
            asked = TopicCollection(sorted(set(topics)))
            answers = client.describe_topics(asked, request_timeout=patience, include_authorized_operations=True)
            return {topic: _facts(answer) for topic, answer in answers.items()}

        return self.ask(describe) if topics else {}

    def end_of(self, topic: str, partition: int) -> int:
        """The offset after its last record, committed or not. Blocks, and raises KafkaException."""

        def ask(client: AdminClient, patience: float) -> int:
            asked = {TopicPartition(topic, partition): OffsetSpec.latest()}  # type: ignore[no-untyped-call]
            (answer,) = client.list_offsets(asked, request_timeout=patience).values()
            return int(answer.result().offset)

        return self.ask(ask)

    def ask(self, question: Callable[[AdminClient, float], T]) -> T:
        """`question` gets the shared client, and the seconds that it may wait."""
        first, second = _PATIENCE
        client = self._connected()
        try:
            return question(client, first)
        except KafkaException:
            return question(self._connected(instead_of=client), second)  # it would go on waiting for a dead broker

    def _connected(self, instead_of: AdminClient | None = None) -> AdminClient:
        with self._connecting:
            if self._client is None or self._client is instead_of:
                self._client = AdminClient(self._settings.for_librdkafka())
            client = self._client
        client.poll(0)  # or its notes of lost connections pile up
        return client


def _facts(answer: Any) -> TopicFacts:
    try:
        topic = answer.result()
    except KafkaException as error:
        if error.args[0].code() in _NO_SUCH_TOPIC:
            return TopicFacts()
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return TopicFacts(rights=frozenset())
        raise
    copies = min((len(partition.replicas) for partition in topic.partitions), default=0)
    operations = topic.authorized_operations
    rights = frozenset(operation.name.capitalize() for operation in operations) if operations else None
    return TopicFacts(str(topic.topic_id), len(topic.partitions), copies, rights)
