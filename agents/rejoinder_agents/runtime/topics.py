"""The application's topics: their names, their settings, and making those that are missing."""

import re
from collections.abc import Iterable, Mapping

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from rejoinder.compiler.build import Compiled
from rejoinder.engine.batches import MOST_BYTES
from rejoinder.engine.program import SENSE
from rejoinder.model.channels import Setting
from rejoinder.model.deliveries import RESPOND
from rejoinder.model.problems import Mistake
from rejoinder_agents.errors import CannotRun
from rejoinder_agents.runtime.probe import END, Probe, describe
from rejoinder_agents.runtime.settling import once_settled
from rejoinder_agents.settings import KafkaSettings

PARTITIONS = 4
USUAL_LIMIT = 2**20  # the bytes of a record batch that a topic takes, unless it says otherwise
_TIMEOUT = 15
# Only closed segments are compacted or deleted. These are the smallest that hosted clusters allow.
_SHORT_SEGMENTS = {"segment.ms": "600000", "segment.bytes": str(50 * 2**20), "max.message.bytes": str(USUAL_LIMIT)}
TABLE = _SHORT_SEGMENTS | {"cleanup.policy": "compact", "delete.retention.ms": "3600000"}
_INBOX = _SHORT_SEGMENTS | {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
VERSIONS = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
VERSIONS |= {"max.message.bytes": str(8 * 2**20)}  # a version's files are one record
_VITAL = ("cleanup.policy", "retention.ms", "retention.bytes")
_DEAD_LETTERS = {"max.message.bytes": str(8 * 2**20)}  # room for the largest usual record, with headers added
_OUTBOX = {"retention.ms": str(30 * 86_400_000)}  # for which the respond role may be down
_HISTORY = {"retention.ms": str(30 * 86_400_000)}
_REFUSALS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.TOPIC_EXCEPTION,
)


def _resolve(setting: Setting) -> str:
    name = setting.resolve()
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise Mistake(f"`{setting}` is not a topic's name", setting.place, "use letters, digits, `.`, `_` and `-`")
    return name


class Topics:
    def __init__(self, compiled: Compiled) -> None:
        program = compiled.program
        self.name = _resolve(compiled.application.name)
        self.sources = {name: _resolve(source.topic) for name, source in program.sources.items()}
        self.sinks = {name: _resolve(sink.topic) for name, sink in program.sinks.items()}
        self.progress, self.dead_letters = f"{self.name}.progress", f"{self.name}.dead-letters"
        self.late, self.versions = f"{self.name}.late", f"{self.name}.versions"
        self.history = f"{self.name}.history"
        self._has_history = any(kind.settings.history for kind in compiled.context.objects.values())
        self.outboxes = [self.sinks[name] for name, sink in program.sinks.items() if sink.delivery]
        self.file_positions = {name: self.changelog(f"{name}.file") for name, s in program.sources.items() if s.file}
        self.redriven = f"{self.dead_letters}.redriven"
        self._services = program.services
        self.roles = [SENSE, *self._services, *([RESPOND] if self.outboxes else [])]
        self._tables = {self.sources[name] for name, source in program.sources.items() if source.table}

    def group(self, role: str) -> str:
        return f"{self.name}.{role}"

    def inbox(self, service: str) -> str:
        return f"{self.name}.{service}.inbox"

    def changelog(self, role: str) -> str:
        return f"{self.name}.{role}.changelog"

    def of_sources(self) -> dict[str, dict[str, str]]:
        """With their settings. A table is read from its beginning, so its records must not expire."""
        return {t: {"cleanup.policy": "compact"} if t in self._tables else {} for t in self.sources.values()}

    def of_tasks(self) -> dict[str, dict[str, str]]:
        """Those with one partition for each task, and their settings."""
        changelogs = {self.changelog(role): TABLE for role in self.roles}
        return changelogs | {self.inbox(service): _INBOX for service in self._services}

    def own(self, partitions: int) -> dict[str, tuple[int, dict[str, str]]]:
        """All but those of sources and topic sinks, with their partitions and settings."""
        shared = self.of_tasks() | dict.fromkeys(self.outboxes, _OUTBOX)
        single = {self.progress: TABLE, self.versions: VERSIONS, self.late: {}, self.dead_letters: _DEAD_LETTERS}
        single |= dict.fromkeys(self.file_positions.values(), TABLE)
        single |= {self.history: _HISTORY} if self._has_history else {}
        return {
            topic: (1 if topic in single else partitions, settings) for topic, settings in (shared | single).items()
        }


class Administrator:
    """Its methods block. They raise KafkaException where trying again may help, and otherwise CannotRun."""

    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        self._settings, self._topics, self._copies = settings, topics, settings.replication_factor or -1
        self._probe = Probe(settings, topics.group(SENSE))

    def new_client(self) -> AdminClient:
        """One that is kept goes on waiting for a controller that has died. Hold it until its answers have come."""
        return AdminClient(self._settings.for_librdkafka())

    def prepare(self, wanted: int | None) -> int:
        """Makes all missing topics, and returns the number of tasks in each role. The first start settles that."""
        topics, first = self._topics, self._topics.changelog(SENSE)
        partitions = self.create({first: TABLE}, wanted or PARTITIONS)[first]
        if wanted and wanted != partitions:
            raise CannotRun(
                f"`{topics.name}` was first started with {partitions} partitions, not {wanted}. Its state is dealt "
                "by that number: leave --partitions out, or start afresh under another `name`"
            )
        for topic, count in self.create(topics.of_tasks(), partitions).items():
            if count != partitions:
                raise CannotRun(f"{topic} has {count} partitions and {first} has {partitions}; they must be equal")
        self.check_settings(topics.of_tasks())
        for wanted_count in {1, partitions}:
            self.create(
                {t: settings for t, (n, settings) in topics.own(partitions).items() if n == wanted_count}, wanted_count
            )
        logs = [topic for topic, (_, settings) in topics.own(partitions).items() if settings is not TABLE]
        if compacted := sorted(self.compacted(logs)):
            raise CannotRun(f"the topic {compacted[0]} is compacted, which loses records; set cleanup.policy=delete")
        self.create({topic: {} for topic in topics.sinks.values()} | topics.of_sources(), partitions)
        return partitions

    def create(self, topics: Mapping[str, dict[str, str]], partitions: int) -> dict[str, int]:
        """Makes those that are missing, and returns how many partitions each has."""
        counts = {topic: self._probe.partitions_if_any(topic) for topic in topics}
        missing = [topic for topic, count in counts.items() if not count]
        new = [NewTopic(topic, partitions, self._copies, config=topics[topic]) for topic in missing]
        client = self.new_client() if new else None
        for topic, done in client.create_topics(new, request_timeout=_TIMEOUT).items() if client is not None else ():
            try:
                done.result()
            except KafkaException as error:
                if error.args[0].code() in _REFUSALS:
                    raise CannotRun(f"cannot create the topic {topic}: {describe(error)}") from None
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
        return counts | once_settled(lambda: self._count_once_led(missing), _TIMEOUT)

    def _count_once_led(self, topics: list[str]) -> dict[str, int]:
        """A broker lists a new topic before it leads the partitions, and refuses all use of them until then."""
        counts = {topic: self._probe.partitions(topic) for topic in topics}
        self._probe.offsets([(topic, number) for topic, count in counts.items() for number in range(count)], END)
        return counts

    def size_limits(self, topics: Iterable[str]) -> dict[str, int]:
        return {t: int(found.get("max.message.bytes", USUAL_LIMIT)) for t, found in self._settings_of(topics).items()}

    def compacted(self, topics: Iterable[str]) -> set[str]:
        """These refuse a record without a key, and with it the whole transaction."""
        return {t for t, found in self._settings_of(topics).items() if "compact" in found.get("cleanup.policy", "")}

    def check_settings(self, wanted: Mapping[str, Mapping[str, str]]) -> None:
        """Someone else may have made the topics. Wrong settings would lose state, or stop a task, only days later."""
        for topic, found in self._settings_of(wanted).items():
            for name, value in wanted[topic].items():
                actual = found.get(name, value)
                too_small = name == "max.message.bytes" and int(actual) < MOST_BYTES + 2**16
                if too_small or (name in _VITAL and actual != value):
                    raise CannotRun(f"the topic {topic} has {name}={actual}, which would lose state; set it to {value}")

    def _settings_of(self, topics: Iterable[str]) -> dict[str, dict[str, str]]:
        """A topic whose settings we may not read has none here."""
        resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in set(topics)]
        return once_settled(lambda: self._describe(resources), _TIMEOUT)

    def _describe(self, resources: list[ConfigResource]) -> dict[str, dict[str, str]]:
        settings: dict[str, dict[str, str]] = {resource.name: {} for resource in resources}
        client = self.new_client()
        for resource, done in client.describe_configs(resources, request_timeout=_TIMEOUT).items():
            try:
                settings[resource.name] = {name: entry.value for name, entry in done.result().items() if entry.value}
            except KafkaException as error:
                if error.args[0].code() not in _REFUSALS:
                    raise
        return settings
