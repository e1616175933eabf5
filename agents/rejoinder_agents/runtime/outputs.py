"""Turns what a task gives at a checkpoint into Kafka records."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from rejoinder.compiler.build import Compiled
from rejoinder.engine.task import Checkpoint, Response
from rejoinder.formats.provenance import PREFIX, provenance_headers
from rejoinder.formats.responses import encoder, envelope, headers
from rejoinder.model.values import BadValue
from rejoinder_agents.runtime import dead_letters, late_log
from rejoinder_agents.runtime.checkpoint import BY_KEY, Record
from rejoinder_agents.runtime.dead_letters import DeadLetter, size_of
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.probe import Probe
from rejoinder_agents.runtime.topics import Topics


@dataclass
class Encoded:
    records: list[Record]
    letters: list[DeadLetter]
    responses: Counter[tuple[str, str]] = field(default_factory=Counter)  # by sink and rule


class _Sinks:
    """Those of one version."""

    def __init__(self, compiled: Compiled, topics: Topics, version: int) -> None:
        self.compiled, self.topics, sinks = compiled, topics.sinks, compiled.program.sinks
        self.encoders = {name: encoder(sink, compiled.application) for name, sink in sinks.items()}
        self.headers = {name: headers(sink, compiled.application) for name, sink in sinks.items()}
        self.label = f"{PREFIX}version", str(version).encode()


class Outputs:
    """For one task. Making it asks the cluster about the topics, and blocks."""

    def __init__(self, deployment: Deployment, probe: Probe, partition: int) -> None:
        self._deployment, self._topics = deployment, deployment.topics
        self._probe, self._partition = probe, partition
        self._versions: dict[int, _Sinks] = {}
        self.limits: dict[str, int] = {}
        self._compacted: set[str] = set()
        self._own: dict[str, int] = {}  # without a key, all that a task writes stays on one partition, and so in order
        sinks = (deployment.versions.topics(version).sinks for version in deployment.versions.running)
        self._learn([self._topics.dead_letters, *(topic for topics in sinks for topic in topics.values())])

    def _learn(self, topics: Iterable[str]) -> None:
        if new := [topic for topic in topics if topic not in self._own]:
            self.limits |= self._deployment.administrator.size_limits(new)
            self._compacted |= self._deployment.administrator.compacted(new)
            self._own |= {topic: self._partition % self._probe.partitions(topic) for topic in new}

    def _sinks(self, version: int) -> _Sinks:
        if version not in self._versions:
            following = self._deployment.versions
            sinks = _Sinks(following.compiled(version), following.topics(version), version)
            self._learn(sinks.topics.values())
            self._versions = {n: s for n, s in self._versions.items() if n in following.running} | {version: sinks}
        return self._versions[version]

    def encode(self, checkpoint: Checkpoint, letters: list[DeadLetter]) -> Encoded:
        """May block on a schema registry. If that raises Unavailable, the same call can be made again."""
        records = [Record(self._topics.inbox(name), number, None, batch) for name, number, batch in checkpoint.batches]
        records += late_log.records_of(self._topics.late, checkpoint.late)
        records += [Record(self._topics.history, 0, record.key, record.value) for record in checkpoint.history]
        encoded = Encoded(records, letters + [dead_letters.of_failure(failure) for failure in checkpoint.failures])
        for response in checkpoint.responses:
            sinks = self._sinks(response.version or checkpoint.version)
            for sink in response.sinks:
                try:
                    records.append(self._record(sinks, sink, response))
                    encoded.responses[sink, response.rule or ""] += 1
                except BadValue as error:
                    encoded.letters.append(self._letter(sinks, sink, response, str(error)))
        topic = self._topics.dead_letters
        records += [letter.record(topic, self._own[topic], self.limits[topic]) for letter in encoded.letters]
        return encoded

    def _record(self, sinks: _Sinks, sink: str, response: Response) -> Record:
        topic, key_of = sinks.topics[sink], sinks.compiled.sink_keys.get(sink)
        key, value = key_of(response.event) if key_of else None, sinks.encoders[sink](response.event)
        if key is None and topic in self._compacted:
            raise BadValue(f"the response has no key, and {topic} is compacted; give the sink a `key`")
        partition, key_bytes = (self._own[topic], None) if key is None else (BY_KEY, key.encode(errors="replace"))
        labels = [*(sinks.headers[sink](response.event) or ()), *provenance_headers(response), sinks.label]
        record = Record(topic, partition, key_bytes, value, labels)
        if (size := size_of(record)) > self.limits[topic]:
            raise BadValue(f"the response has {size} bytes, and {topic} takes {self.limits[topic]} (max.message.bytes)")
        return record

    def _letter(self, sinks: _Sinks, sink: str, response: Response, reason: str) -> DeadLetter:
        try:
            value = envelope(sinks.compiled.application, response.event)
        except BadValue:
            value = repr(response.event).encode(errors="replace")
        return DeadLetter(reason, {"sink": sink, "rule": response.rule}, value=value)
