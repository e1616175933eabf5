"""Makes topics, and checks the settings of those that are there."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from rejoinder.cluster.catalogue import Catalogue
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import END, Probe, describe
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.settling import once_settled
from rejoinder.cluster.topics import PARTITIONS, TABLE, USUAL_LIMIT, Topics
from rejoinder.kernel.batches import MOST_BYTES
from rejoinder.kernel.program import SENSE

log = logging.getLogger(__name__)
SAFE_COPIES = 3
_CLUSTERS_OWN = -1  # in place of a number of copies
_TIMEOUT = 15
_VITAL = ("cleanup.policy", "retention.ms", "retention.bytes")
_FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)
_BY_POLICY = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)
_REFUSALS = (
    *_FORBIDDEN,
    *_BY_POLICY,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.TOPIC_EXCEPTION,
)


class _Request(NamedTuple):
    """For one new topic."""

    copies: int
    settings: Mapping[str, str]
    left_out: frozenset[str] = frozenset()

    @property
    def config(self) -> dict[str, str]:
        safety = {"unclean.leader.election.enable": "false"} if self.copies > 1 else {}
        if self.copies >= SAFE_COPIES:
            safety["min.insync.replicas"] = "2"
        return {name: value for name, value in {**safety, **self.settings}.items() if name not in self.left_out}

    def lessened(self, refusal: KafkaError, copies_are_given: bool) -> "_Request | None":
        """What to ask for instead. Managed clusters keep settings to themselves, and do not always say which."""
        may_change_copies = not copies_are_given and self.copies != _CLUSTERS_OWN
        if refusal.code() == KafkaError.INVALID_REPLICATION_FACTOR and may_change_copies:
            return self._replace(copies=self.copies - 1 if self.copies > 2 else _CLUSTERS_OWN)
        if refusal.code() not in _BY_POLICY:
            return None
        optional = self.config.keys() - {"cleanup.policy"}
        named = {name for name in optional if name in refusal.str()}
        if dropped := named or optional - set(_VITAL) or optional:
            return self._replace(left_out=self.left_out | dropped)
        return _Request(_CLUSTERS_OWN, self.settings) if may_change_copies else None


class Administrator:
    """Its methods block. They raise KafkaException where trying again may help, and otherwise CannotRun."""

    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        self._settings, self._topics, self.epoch = settings, topics, topics.epoch
        self._probe = Probe(settings, topics.group(SENSE))
        self._copies = settings.replication_factor or SAFE_COPIES  # then, as many as the cluster was found to take
        self.catalogue = Catalogue(settings)

    def new_client(self) -> AdminClient:
        """One that is kept goes on waiting for a controller that has died. Hold it until its answers have come."""
        return AdminClient(self._settings.for_librdkafka())

    def settle_partitions(self, wanted: int | None) -> int:
        """The number of tasks in each role, which the first start settles until a rescale."""
        first = self._topics.changelog(SENSE)
        return self._topics.epoch.partitions or self.create({first: TABLE}, wanted or PARTITIONS)[first]

    def has_run(self) -> bool:
        changelog = self._topics.changelog(SENSE)
        places = [(changelog, number) for number in range(self._probe.partitions_if_any(changelog))]
        return any(self._probe.offsets(places, END).values())

    def provide(self, topics: Topics, partitions: int, was_read: Callable[[str], bool]) -> dict[str, str]:
        """Makes the topics that are missing, but no source that was read before. Gives why any could not be made."""
        wanted = topics.wanted(partitions)
        sources = set(topics.sources.values())
        refusals = {}
        for topic, facts in self.catalogue.look(wanted).items():
            hidden = facts.rights is not None
            if not facts.partitions and not hidden and not (topic in sources and was_read(topic)):
                try:
                    self.create({topic: wanted[topic].settings}, wanted[topic].partitions)
                except CannotRun as refusal:
                    refusals[topic] = str(refusal)
        return refusals

    def verify(self, topics: Topics, partitions: int) -> None:
        """Raises CannotRun if one of the application's own topics is there, and would lose state or records."""
        own = topics.own(partitions)
        found = {topic: facts for topic, facts in self.catalogue.look(own).items() if facts.partitions}
        of_tasks = {topic: settings for topic, settings in topics.of_tasks().items() if topic in found}
        for topic in of_tasks:
            if (count := found[topic].partitions) != (tasks := own[topic].partitions):
                raise CannotRun(f"{topic} has {count} partitions, and must have {tasks}: one for each task")
        self.check_settings(of_tasks)
        if compacted := sorted(self.compacted(topic for topic in found if own[topic].settings is not TABLE)):
            raise CannotRun(f"the topic {compacted[0]} is compacted, which loses records; set cleanup.policy=delete")

    def create(self, topics: Mapping[str, Mapping[str, str]], partitions: int) -> dict[str, int]:
        """Makes those that are missing, and returns how many partitions each has."""
        counts = {topic: self._probe.partitions_if_any(topic) for topic in topics}
        missing = [topic for topic, count in counts.items() if not count]
        for topic in missing:
            if left_out := self._request(topic, topics[topic], partitions).left_out:
                log.info("%s is made without %s, which the cluster refuses", topic, ", ".join(sorted(left_out)))
        return counts | once_settled(lambda: self._count_once_led(missing), _TIMEOUT)

    def delete(self, topics: Collection[str]) -> dict[str, str]:
        """Gives why any that is there could not be deleted."""
        there = [topic for topic, facts in self.catalogue.look(topics).items() if facts.partitions]
        client, refusals = self.new_client(), {}
        for topic, done in client.delete_topics(there, request_timeout=_TIMEOUT).items() if there else ():
            try:
                done.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    refusals[topic] = describe(error)
        return refusals

    def rehearse(self, topic: str, settings: Mapping[str, str], partitions: int) -> None:
        """Raises CannotRun if the cluster would refuse to make it."""
        self._request(topic, settings, partitions, validate_only=True)

    def _request(
        self, topic: str, settings: Mapping[str, str], partitions: int, validate_only: bool = False
    ) -> _Request:
        request, client = _Request(self._copies, settings), self.new_client()
        while True:
            new = NewTopic(topic, partitions, request.copies, config=request.config)
            try:
                client.create_topics([new], request_timeout=_TIMEOUT, validate_only=validate_only)[topic].result()
            except KafkaException as error:
                refusal = error.args[0]
                if refusal.code() == KafkaError.TOPIC_ALREADY_EXISTS:
                    return request
                if refusal.code() not in _REFUSALS:
                    raise
                if not (lessened := request.lessened(refusal, bool(self._settings.replication_factor))):
                    raise CannotRun(f"cannot create the topic {topic}: {describe(error).rstrip('.')}") from None
                request = lessened
            else:
                self._copies = request.copies
                return request

    def _count_once_led(self, topics: list[str]) -> dict[str, int]:
        """A broker lists a new topic before it leads the partitions, and refuses all use of them until then."""
        counts = {topic: self._probe.partitions(topic) for topic in topics}
        self._probe.offsets([(topic, number) for topic, count in counts.items() for number in range(count)], END)
        return counts

    def brokers(self) -> int:
        """Not by `describe_cluster`, in which librdkafka aborts the process if the last broker is shutting down."""
        return Probe(self._settings, self._topics.group(SENSE), _TIMEOUT).brokers(self._topics.changelog(SENSE))

    def size_limits(self, topics: Iterable[str]) -> dict[str, int]:
        return {topic: size_limit(found) for topic, found in self.settings_of(topics).items()}

    def compacted(self, topics: Iterable[str]) -> set[str]:
        return {topic for topic, found in self.settings_of(topics).items() if is_compacted(found)}

    def check_settings(self, wanted: Mapping[str, Mapping[str, str]]) -> None:
        """Someone else may have made the topics. Wrong settings would lose state, or stop a task, only days later."""
        for topic, found in self.settings_of(wanted).items():
            for name, value in wanted[topic].items():
                actual = found.get(name, value)
                too_small = name == "max.message.bytes" and int(actual) < MOST_BYTES + 2**16
                if too_small or (name in _VITAL and actual != value):
                    raise CannotRun(f"the topic {topic} has {name}={actual}, which would lose state; set it to {value}")

    def settings_of(self, topics: Iterable[str]) -> dict[str, dict[str, str]]:
        """A topic whose settings we may not read has none here."""
        resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in set(topics)]
        question = partial(self._describe, resources)
        return once_settled(lambda: self.catalogue.ask(question), _TIMEOUT) if resources else {}

    @staticmethod
    def _describe(resources: list[ConfigResource], client: AdminClient, patience: float) -> dict[str, dict[str, str]]:
        settings: dict[str, dict[str, str]] = {resource.name: {} for resource in resources}
        for resource, done in client.describe_configs(resources, request_timeout=patience).items():
            try:
                settings[resource.name] = {name: entry.value for name, entry in done.result().items() if entry.value}
            except KafkaException as error:
                if error.args[0].code() not in _REFUSALS:
                    raise
        return settings


def size_limit(settings: Mapping[str, str]) -> int:
    return int(settings.get("max.message.bytes", USUAL_LIMIT))


def is_compacted(settings: Mapping[str, str]) -> bool:
    """Such a topic refuses a record without a key, and with it the whole transaction."""
    return "compact" in settings.get("cleanup.policy", "")
