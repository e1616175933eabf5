"""The application's topics: their names, their settings, and what workers need of them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from rejoinder.cluster.catalogue import READ, WRITE
from rejoinder.cluster.needs import Need, Use
from rejoinder.compiler.build import Compiled
from rejoinder.kernel.program import SENSE
from rejoinder.model.deliveries import RESPOND
from rejoinder.model.problems import Mistake
from rejoinder.model.settings import Setting

PARTITIONS = 4
USUAL_LIMIT = 2**20  # the bytes of a record batch that a topic takes, unless it says otherwise
# Only closed segments are compacted or deleted. These are the smallest that hosted clusters allow.
_SHORT_SEGMENTS = {"segment.ms": "600000", "segment.bytes": str(50 * 2**20), "max.message.bytes": str(USUAL_LIMIT)}
TABLE = _SHORT_SEGMENTS | {"cleanup.policy": "compact", "delete.retention.ms": "3600000"}
_INBOX = _SHORT_SEGMENTS | {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
VERSIONS = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
VERSIONS |= {"max.message.bytes": str(8 * 2**20)}  # a version's files are one record
_DEAD_LETTERS = {"max.message.bytes": str(8 * 2**20)}  # room for the largest usual record, with headers added
CORRECTIONS = VERSIONS  # they never expire either, so that each is written once
_OUTBOX = {"retention.ms": str(30 * 86_400_000)}  # for which the respond role may be down
_LOOKUPS = _SHORT_SEGMENTS | {"cleanup.policy": "delete", "retention.ms": "600000"}
_HISTORY = {"retention.ms": str(30 * 86_400_000)}


class TopicSpec(NamedTuple):
    partitions: int
    settings: dict[str, str]


class Epoch(NamedTuple):
    """The time between two rescales. Each has changelogs and inboxes of its own."""

    number: int = 0
    partitions: int = 0  # in the first epoch, only the topics tell
    first_partitions: int = 0  # the outboxes and the respond role keep that number
    version: int = 1  # in effect as it began

    @property
    def suffix(self) -> str:
        return f".r{self.number}-{self.partitions}" if self.number else ""


FIRST_EPOCH = Epoch()
SUFFIX = r"(\.r\d+-\d+)?"  # matches that of any epoch


def _resolve(setting: Setting) -> str:
    name = setting.resolve()
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise Mistake(f"`{setting}` is not a topic's name", setting.place, "use letters, digits, `.`, `_` and `-`")
    return name


class Topics:
    def __init__(self, compiled: Compiled, epoch: Epoch = FIRST_EPOCH) -> None:
        """`epoch` matters only for the topics and groups of tasks."""
        program, self.epoch = compiled.program, epoch
        self.name = _resolve(compiled.application.name)
        self.sources = {name: _resolve(source.topic) for name, source in program.sources.items()}
        self.sinks = {name: _resolve(sink.topic) for name, sink in program.sinks.items()}
        self.progress, self.dead_letters = f"{self.name}.progress", f"{self.name}.dead-letters"
        self.late, self.versions = f"{self.name}.late", f"{self.name}.versions"
        self.history, self.watermarks = f"{self.name}.history", f"{self.name}.watermarks"
        self.workers, self.lookups = f"{self.name}.workers", f"{self.name}.lookups"
        self._has_history = any(kind.settings.history for kind in compiled.context.objects.values())
        self.outboxes = [self.sinks[name] for name, sink in program.sinks.items() if sink.delivery]
        followed = [name for name, source in program.sources.items() if source.file]
        self.file_positions = {name: f"{self.name}.{name}.file.changelog" for name in followed}
        self.corrections = f"{self.name}.corrections"
        self.redriven = f"{self.dead_letters}.redriven"
        self._services = program.services
        self.roles = [SENSE, *self._services, *([RESPOND] if self.outboxes else [])]
        self.tables = {self.sources[name] for name, source in program.sources.items() if source.table}
        self._filled = {self.sources[name] for name, source in program.sources.items() if source.http or source.file}

    def group(self, role: str) -> str:
        return f"{self.name}.{role}"

    def members(self, role: str) -> str:
        """The group that deals the role's tasks to workers. Offsets stay in `group`."""
        return self.group(role) + self._suffix(role)

    def inbox(self, service: str) -> str:
        return f"{self.name}.{service}.inbox{self.epoch.suffix}"

    def changelog(self, role: str) -> str:
        return f"{self.name}.{role}.changelog{self._suffix(role)}"

    def _suffix(self, role: str) -> str:
        return "" if role == RESPOND else self.epoch.suffix

    def of_epoch(self, epoch: Epoch, services: Collection[str]) -> list[str]:
        """Those that no later epoch uses."""
        changelogs = [f"{self.name}.{role}.changelog{epoch.suffix}" for role in (SENSE, *services)]
        return [*changelogs, *(f"{self.name}.{service}.inbox{epoch.suffix}" for service in services)]

    def of_sources(self) -> dict[str, dict[str, str]]:
        """With their settings. A table is read from its beginning, so its records must not expire."""
        return {t: {"cleanup.policy": "compact"} if t in self.tables else {} for t in self.sources.values()}

    def of_tasks(self) -> dict[str, dict[str, str]]:
        """Those with one partition for each task, and their settings."""
        changelogs = {self.changelog(role): TABLE for role in self.roles}
        return changelogs | {self.inbox(service): _INBOX for service in self._services}

    def of_checkpoints(self) -> list[str]:
        """Those of its own that nearly every checkpoint writes to."""
        return [*self.of_tasks(), self.progress, *([self.watermarks] if self._services else [])]

    def own(self, partitions: int) -> dict[str, TopicSpec]:
        """All that workers use, but for sources and topic sinks. After a rescale, the epoch gives the numbers."""
        shared = self.of_tasks() | dict.fromkeys(self.outboxes, _OUTBOX)
        single = {self.progress: TABLE, self.versions: VERSIONS, self.late: {}, self.dead_letters: _DEAD_LETTERS}
        single |= dict.fromkeys([self.workers, *self.file_positions.values()], TABLE)
        single |= {self.watermarks: TABLE, self.lookups: _LOOKUPS} if self._services else {}
        single |= {self.history: _HISTORY} if self._has_history else {}
        counts = dict.fromkeys(shared, self.epoch.first_partitions or partitions) | dict.fromkeys(single, 1)
        counts |= dict.fromkeys(self.of_epoch(self.epoch, self._services), self.epoch.partitions or partitions)
        return {topic: TopicSpec(counts[topic], settings) for topic, settings in (shared | single).items()}

    def with_commands(self, partitions: int) -> dict[str, TopicSpec]:
        """`own`, and what only commands use."""
        return self.own(partitions) | {self.redriven: TopicSpec(1, TABLE), self.corrections: TopicSpec(1, CORRECTIONS)}

    def wanted(self, partitions: int) -> dict[str, TopicSpec]:
        """All that workers use, as they make them."""
        theirs = {topic: dict[str, str]() for topic in self.sinks.values()} | self.of_sources()
        return {topic: TopicSpec(partitions, settings) for topic, settings in theirs.items()} | self.own(partitions)

    @property
    def _state(self) -> list[str]:
        return [*self.of_tasks(), *self.file_positions.values(), self.versions]

    @property
    def vital(self) -> list[str]:
        """Those whose every record must last, for responses to be exactly once."""
        return [*self._state, *self.sinks.values()]

    @property
    def needs(self) -> list[Need]:
        uses = dict.fromkeys(self._state, Use.STATE) | dict.fromkeys(self.outboxes, Use.OUTBOX)
        return [
            *(Need(topic, uses.get(topic, Use.LOG)) for topic in self.own(1)),
            *(Need(t, Use.SOURCE, (READ, WRITE) if t in self._filled else (READ,)) for t in self.sources.values()),
            *(Need(topic, Use.SINK, (WRITE,)) for topic in self.sinks.values() if topic not in self.outboxes),
        ]
