"""Turns what a task gives at a checkpoint into Kafka records. What a sink cannot take becomes a dead letter."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from confluent_kafka import KafkaException

from rejoinder.cluster import dead_letters, late_log
from rejoinder.cluster.administrator import is_compacted, size_limit
from rejoinder.cluster.checkpoint import BY_KEY, Outbound
from rejoinder.cluster.dead_letters import DeadLetter, size_of
from rejoinder.cluster.needs import REDRIVE
from rejoinder.cluster.topics import USUAL_LIMIT, Topics
from rejoinder.cluster.troubles import Trouble
from rejoinder.compiler.build import Compiled
from rejoinder.formats.envelope.writing import envelope
from rejoinder.formats.messages import Refusal, Unavailable
from rejoinder.formats.provenance import PREFIX, provenance_headers
from rejoinder.formats.responses import encoder, headers
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.task import Checkpoint
from rejoinder.model.types import TYPE, Event
from rejoinder.model.values import BadValue
from rejoinder.planner.rerouting import FirstTasks
from rejoinder_agents.runtime.deployment import Deployment

REGISTRY_PATIENCE = 60  # seconds that all sinks wait for a registry that is away
ASK_AGAIN = 10  # seconds after a registry's refusal
_SEE_LETTERS = "`rejoinder tail --dead-letters` shows them"
_version_of = attrgetter("version")
_make = tuple.__new__  # several times quicker than a named tuple's own constructor


@dataclass
class Encoded:
    records: list[Outbound]
    letters: list[DeadLetter]
    responses: Counter[tuple[str, str]] = field(default_factory=Counter)  # by sink and rule
    losses: dict[tuple[str, str], Trouble] = field(default_factory=dict)  # the last of each kind and subject

    def note(self, loss: Trouble) -> None:
        self.losses[loss.kind, loss.subject] = loss


class _Target(NamedTuple):
    """A topic that the task writes to."""

    id: str
    limit: int  # bytes
    is_compacted: bool
    partitions: int


class _Refused(Exception):
    """The sink takes no such response until an operator has acted."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause, self.remedy = cause, remedy


class _Sink:
    """As one version has it."""

    def __init__(self, name: str, compiled: Compiled, topics: Topics, version: int) -> None:
        declared = compiled.program.sinks[name]
        self.name, self.topic, self.application = name, topics.sinks[name], compiled.application
        self.key = compiled.sink_keys.get(name)
        self.value = encoder(declared, compiled.application)
        self.headers = headers(declared, compiled.application)
        self.label = f"{PREFIX}version", str(version).encode()
        self.refused: dict[str, tuple[float, str]] = {}  # by type: until when, and why


class _Sinks:
    """Those of one version."""

    def __init__(self, compiled: Compiled, topics: Topics, version: int) -> None:
        self.by_name = {name: _Sink(name, compiled, topics, version) for name in compiled.program.sinks}
        self.first_tasks = FirstTasks(compiled.plan, topics.epoch.first_partitions) if topics.epoch.number else None
        self.unanswered: dict[tuple[str, str], float] = {}  # by sink and type: since when the registry has been away


class Outputs:
    """For one task. Making it asks the cluster about the topics, and blocks."""

    def __init__(self, deployment: Deployment, role: str, partition: int) -> None:
        self._deployment, self._topics, self._partition = deployment, deployment.topics, partition
        self._sender = f"{self._topics.epoch.number}/{role}/{partition}".encode()
        self._is_sense = role == SENSE
        self._versions: dict[int, _Sinks] = {}
        self._targets: dict[str, _Target] = {}
        self._refusals: dict[str, Trouble | None] = {}  # by topic, for one checkpoint
        self.waiting_topic = ""  # the one for which `encode` last raised Unavailable
        sinks = (deployment.versions.topics(version).sinks for version in deployment.versions.running)
        self._learn([self._topics.dead_letters, *(topic for topics in sinks for topic in topics.values())])

    @property
    def limits(self) -> dict[str, int]:
        return {self._topics.dead_letters: USUAL_LIMIT} | {topic: t.limit for topic, t in self._targets.items()}

    def _learn(self, topics: Iterable[str]) -> None:
        found = {topic: facts for topic, facts in self._deployment.watch.look(set(topics)).items() if facts.partitions}
        for topic, settings in self._deployment.administrator.settings_of(found).items():
            facts = found[topic]
            self._targets[topic] = _Target(facts.id, size_limit(settings), is_compacted(settings), facts.partitions)

    def _refusal(self, topic: str) -> Trouble | None:
        """If there is none, the topic is among the targets."""
        if topic not in self._refusals:
            watch = self._deployment.watch
            refusal = watch.refusal(topic)
            if not refusal and (topic not in self._targets or self._targets[topic].id != watch.facts[topic].id):
                self._learn([topic])
                refusal = watch.refusal(topic)
            self._refusals[topic] = refusal
        return self._refusals[topic]

    def _sinks(self, version: int) -> _Sinks:
        if version not in self._versions:
            following = self._deployment.versions
            sinks = _Sinks(following.compiled(version), following.topics(version), version)
            self._versions = {n: s for n, s in self._versions.items() if n in following.running} | {version: sinks}
        return self._versions[version]

    def encode(self, checkpoint: Checkpoint, letters: list[DeadLetter]) -> Encoded:
        """May block on a schema registry. If that raises Unavailable, the same call can be made again."""
        self._refusals = {}
        records = [
            Outbound(self._topics.inbox(name), number, None, batch) for name, number, batch in checkpoint.batches
        ]
        if checkpoint.watermarks:
            records.append(Outbound(self._topics.watermarks, 0, self._sender, checkpoint.watermarks))
        records += late_log.records_of(self._topics.late, checkpoint)
        records += [Outbound(self._topics.history, 0, record.key, record.value) for record in checkpoint.history]
        encoded = Encoded(records, letters + [dead_letters.of_failure(failure) for failure in checkpoint.failures])
        for failure in checkpoint.failures:
            encoded.note(_loss_by(failure))
        for version, responses in groupby(checkpoint.responses, _version_of):
            self._add_all(encoded, self._sinks(version or checkpoint.version), responses)
        topic = self._topics.dead_letters
        records += [letter.record(topic, 0, self.limits[topic]) for letter in encoded.letters]
        return encoded

    def _add_all(self, encoded: Encoded, sinks: _Sinks, responses: Iterable[Emitted]) -> None:
        written = []
        for response in responses:
            for name in response.sinks:
                try:
                    encoded.records.append(self._record(sinks, sinks.by_name[name], response))
                    written.append((name, response.rule or ""))
                except (Unavailable, KafkaException):
                    raise
                except Exception as error:  # whatever one response causes, the next must get through
                    _add_letter(encoded, sinks.by_name[name], response, error)
        encoded.responses.update(written)

    def _record(self, sinks: _Sinks, sink: _Sink, response: Emitted) -> Outbound:
        topic, event = sink.topic, response.event
        if refusal := self._refusal(topic):
            raise _Refused(refusal.cause, refusal.remedy)
        target = self._targets[topic]
        key, value = sink.key(event) if sink.key else None, self._value(sinks, sink, event)
        if key is not None:
            partition, key_bytes = BY_KEY, key.encode(errors="replace")
        elif target.is_compacted:
            cause = f"the response has no key, and {topic} is compacted"
            raise _Refused(cause, f"Give the sink a `key`, or set cleanup.policy=delete; {REDRIVE}")
        else:
            task = self._first_task(sinks.first_tasks, response) if sinks.first_tasks else self._partition
            partition, key_bytes = task % target.partitions, None
        labels = [*(sink.headers(event) or ()), *provenance_headers(response), sink.label]
        record = _make(Outbound, (topic, partition, key_bytes, value, labels))
        if (size := size_of(record)) > target.limit:
            raise BadValue(f"the response has {size} bytes, and {topic} takes {target.limit} (max.message.bytes)")
        return record

    def _first_task(self, first_tasks: FirstTasks, response: Emitted) -> int:
        """Without a key, a session's responses stay on one partition after a rescale, and so in order."""
        first = first_tasks.of(response, self._is_sense)
        return self._partition if first is None else first

    def _value(self, sinks: _Sinks, sink: _Sink, event: Event) -> bytes:
        if sink.refused and (refused := sink.refused.get(event[TYPE])) and time.monotonic() < refused[0]:
            raise _by_registry(refused[1])
        try:
            value = sink.value(event)
        except Unavailable as error:
            now = time.monotonic()
            if not isinstance(error, Refusal):
                sinks.unanswered.setdefault((sink.name, event[TYPE]), now)
                if now - min(sinks.unanswered.values()) < REGISTRY_PATIENCE:
                    self.waiting_topic = sink.topic
                    raise
            sink.refused[event[TYPE]] = now + ASK_AGAIN, str(error)
            raise _by_registry(str(error)) from None
        if sinks.unanswered:
            sinks.unanswered.pop((sink.name, event[TYPE]), None)
        return value


def _by_registry(cause: str) -> _Refused:
    return _Refused(cause, f"Roll back, or have the registry take the schema; {REDRIVE}")


def _add_letter(encoded: Encoded, sink: _Sink, response: Emitted, error: Exception) -> None:
    if isinstance(error, _Refused):
        letter, remedy = _letter(sink, response, error.cause, {"refused": sink.topic}), error.remedy
    else:
        letter = _letter(sink, response, str(error) or type(error).__name__, {})
        remedy = f"Mend the rule or the sink; {_SEE_LETTERS}"
    encoded.letters.append(letter)
    cause = f"responses of the sink `{sink.name}` ({sink.topic}) became dead letters: {letter.reason}"
    encoded.note(Trouble("responses", sink.name, cause, remedy))


def _letter(sink: _Sink, response: Emitted, reason: str, facts: dict[str, str]) -> DeadLetter:
    origin = {"sink": sink.name, "rule": response.rule}
    try:
        value = envelope(sink.application, response.event)
    except BadValue:
        return DeadLetter(reason, origin, value=repr(response.event).encode(errors="replace"))
    return DeadLetter(reason, origin | facts, value=value, headers=[*provenance_headers(response), sink.label])


def _loss_by(failure: Failure) -> Trouble:
    cause = f"a step of `{failure.rule}` became a dead letter, on the event {failure.cause}: {failure.reason}"
    return Trouble("steps", failure.rule, cause, f"Mend the rule or its input; {_SEE_LETTERS}")
