"""Turns what a task gives at a checkpoint into Kafka records. What a sink cannot take becomes a dead letter."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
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
from rejoinder.model.types import TYPE
from rejoinder.model.values import BadValue
from rejoinder.planner.rerouting import FirstTasks
from rejoinder_agents.runtime.deployment import Deployment

REGISTRY_PATIENCE = 60  # seconds that all sinks wait for a registry that is away
ASK_AGAIN = 10  # seconds after a registry's refusal
_SEE_LETTERS = "`rejoinder tail --dead-letters` shows them"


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


class _Sinks:
    """Those of one version."""

    def __init__(self, compiled: Compiled, topics: Topics, version: int) -> None:
        self.compiled, self.topics, sinks = compiled, topics.sinks, compiled.program.sinks
        self.encoders = {name: encoder(sink, compiled.application) for name, sink in sinks.items()}
        self.headers = {name: headers(sink, compiled.application) for name, sink in sinks.items()}
        self.first_tasks = FirstTasks(compiled.plan, topics.epoch.first_partitions) if topics.epoch.number else None
        self.label = f"{PREFIX}version", str(version).encode()
        self.refused: dict[tuple[str, str], tuple[float, str]] = {}  # by sink and type: until when, and why
        self.unanswered: dict[tuple[str, str], float] = {}  # likewise: since when the registry has been away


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
        for response in checkpoint.responses:
            sinks = self._sinks(response.version or checkpoint.version)
            for sink in response.sinks:
                self._add(encoded, sinks, sink, response)
        topic = self._topics.dead_letters
        records += [letter.record(topic, 0, self.limits[topic]) for letter in encoded.letters]
        return encoded

    def _add(self, encoded: Encoded, sinks: _Sinks, sink: str, response: Emitted) -> None:
        try:
            encoded.records.append(self._record(sinks, sink, response))
            encoded.responses[sink, response.rule or ""] += 1
            return
        except _Refused as refused:
            letter = _letter(sinks, sink, response, refused.cause, {"refused": sinks.topics[sink]})
            remedy = refused.remedy
        except (Unavailable, KafkaException):
            raise
        except Exception as error:  # whatever one response causes, the next must get through
            letter = _letter(sinks, sink, response, str(error) or type(error).__name__, {})
            remedy = f"Mend the rule or the sink; {_SEE_LETTERS}"
        encoded.letters.append(letter)
        cause = f"responses of the sink `{sink}` ({sinks.topics[sink]}) became dead letters: {letter.reason}"
        encoded.note(Trouble("responses", sink, cause, remedy))

    def _record(self, sinks: _Sinks, sink: str, response: Emitted) -> Outbound:
        topic, sink_key = sinks.topics[sink], sinks.compiled.sink_keys.get(sink)
        if refusal := self._refusal(topic):
            raise _Refused(refusal.cause, refusal.remedy)
        target = self._targets[topic]
        key, value = sink_key(response.event) if sink_key else None, self._value(sinks, sink, response)
        if key is None and target.is_compacted:
            cause = f"the response has no key, and {topic} is compacted"
            raise _Refused(cause, f"Give the sink a `key`, or set cleanup.policy=delete; {REDRIVE}")
        partition = self._task_for(sinks, response) % target.partitions if key is None else BY_KEY
        key_bytes = None if key is None else key.encode(errors="replace")
        labels = [*(sinks.headers[sink](response.event) or ()), *provenance_headers(response), sinks.label]
        record = Outbound(topic, partition, key_bytes, value, labels)
        if (size := size_of(record)) > target.limit:
            raise BadValue(f"the response has {size} bytes, and {topic} takes {target.limit} (max.message.bytes)")
        return record

    def _task_for(self, sinks: _Sinks, response: Emitted) -> int:
        """Without a key, a session's responses stay on one partition, and so in order."""
        first = sinks.first_tasks.of(response, self._is_sense) if sinks.first_tasks else None
        return self._partition if first is None else first

    def _value(self, sinks: _Sinks, sink: str, response: Emitted) -> bytes:
        subject = sink, response.event[TYPE]
        if (refused := sinks.refused.get(subject)) and time.monotonic() < refused[0]:
            raise _by_registry(refused[1])
        try:
            value = sinks.encoders[sink](response.event)
        except Unavailable as error:
            now = time.monotonic()
            if not isinstance(error, Refusal):
                sinks.unanswered.setdefault(subject, now)
                if now - min(sinks.unanswered.values()) < REGISTRY_PATIENCE:
                    self.waiting_topic = sinks.topics[sink]
                    raise
            sinks.refused[subject] = now + ASK_AGAIN, str(error)
            raise _by_registry(str(error)) from None
        sinks.unanswered.pop(subject, None)
        return value


def _by_registry(cause: str) -> _Refused:
    return _Refused(cause, f"Roll back, or have the registry take the schema; {REDRIVE}")


def _letter(sinks: _Sinks, sink: str, response: Emitted, reason: str, facts: dict[str, str]) -> DeadLetter:
    origin = {"sink": sink, "rule": response.rule}
    try:
        value = envelope(sinks.compiled.application, response.event)
    except BadValue:
        return DeadLetter(reason, origin, value=repr(response.event).encode(errors="replace"))
    return DeadLetter(reason, origin | facts, value=value, headers=[*provenance_headers(response), sinks.label])


def _loss_by(failure: Failure) -> Trouble:
    cause = f"a step of `{failure.rule}` became a dead letter, on the event {failure.cause}: {failure.reason}"
    return Trouble("steps", failure.rule, cause, f"Mend the rule or its input; {_SEE_LETTERS}")
