"""Turns what a task gives at a checkpoint into Kafka records."""

from collections import Counter
from dataclasses import dataclass, field

from rejoinder.engine.task import Checkpoint, Response
from rejoinder.formats.provenance import provenance_headers
from rejoinder.formats.responses import encoder, envelope, headers
from rejoinder.model.values import BadValue
from rejoinder_agents.runtime import dead_letters, late_log
from rejoinder_agents.runtime.checkpoint import BY_KEY, Record
from rejoinder_agents.runtime.dead_letters import DeadLetter, size_of
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.probe import Probe


@dataclass
class Encoded:
    records: list[Record]
    letters: list[DeadLetter]
    responses: Counter[tuple[str, str]] = field(default_factory=Counter)  # by sink and rule


class Outputs:
    """For one task. Making it asks the cluster about the topics, and blocks."""

    def __init__(self, deployment: Deployment, probe: Probe, partition: int) -> None:
        self._compiled, self._topics = compiled, topics = deployment.compiled, deployment.topics
        self._encoders = {name: encoder(sink, compiled.application) for name, sink in compiled.program.sinks.items()}
        self._headers = {name: headers(sink, compiled.application) for name, sink in compiled.program.sinks.items()}
        self.limits = deployment.administrator.size_limits([*topics.sinks.values(), topics.dead_letters])
        # Without a key, all that a task writes stays on one partition, and so in order.
        self._own = {topic: partition % probe.partitions(topic) for topic in self.limits}

    def encode(self, checkpoint: Checkpoint, letters: list[DeadLetter]) -> Encoded:
        """May block on a schema registry. If that raises Unavailable, the same call can be made again."""
        records = [Record(self._topics.inbox(name), number, None, batch) for name, number, batch in checkpoint.batches]
        records += late_log.records_of(self._topics.late, checkpoint.late)
        encoded = Encoded(records, letters + [dead_letters.of_failure(failure) for failure in checkpoint.failures])
        for response in checkpoint.responses:
            for sink in response.sinks:
                try:
                    records.append(self._record(sink, response))
                    encoded.responses[sink, response.rule or ""] += 1
                except BadValue as error:
                    encoded.letters.append(self._letter(sink, response, str(error)))
        topic = self._topics.dead_letters
        records += [letter.record(topic, self._own[topic], self.limits[topic]) for letter in encoded.letters]
        return encoded

    def _record(self, sink: str, response: Response) -> Record:
        topic, key_of = self._topics.sinks[sink], self._compiled.sink_keys.get(sink)
        key, value = key_of(response.event) if key_of else None, self._encoders[sink](response.event)
        partition, key_bytes = (self._own[topic], None) if key is None else (BY_KEY, key.encode(errors="replace"))
        labels = [*(self._headers[sink](response.event) or ()), *provenance_headers(response)]
        record = Record(topic, partition, key_bytes, value, labels)
        if (size := size_of(record)) > self.limits[topic]:
            raise BadValue(f"the response has {size} bytes, and {topic} takes {self.limits[topic]} (max.message.bytes)")
        return record

    def _letter(self, sink: str, response: Response, reason: str) -> DeadLetter:
        try:
            value = envelope(self._compiled.application, response.event)
        except BadValue:
            value = repr(response.event).encode(errors="replace")
        return DeadLetter(reason, {"sink": sink, "rule": response.rule}, value=value)
