"""The latest records of a topic, and its schemas in the registry."""

from collections.abc import Iterator
from contextlib import suppress

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.past import PastRecords
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.compiler.build import Compiled, compile_files
from rejoinder.formats import registry
from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.discovery import FoundSchema, latest_schema, schema_of_record
from rejoinder.formats.fields import JsonField
from rejoinder.formats.mapping import Record
from rejoinder.formats.messages import Message, headers_of
from rejoinder.formats.records import RecordDecoder
from rejoinder.formats.samples import SAMPLER, Sample
from rejoinder.model.files import Files
from rejoinder.model.types import Event
from rejoinder.model.values import BadValue
from rejoinder.scaffold.fitting import Refusal

MOST_RECORDS = 1000  # of each partition


class TopicRecords:
    have_timestamps = True

    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        """Raises CannotRun or Unavailable."""
        self._topic = topic
        self._past = PastRecords(settings, "rejoinder.init", {topic: None}, latest=MOST_RECORDS)
        if not self._past.partitions[topic]:
            raise CannotRun(f"there is no topic {topic}")
        self._messages = [message for message in self._past.messages(topic) if message.value()]
        self._samples: list[Sample] = []
        self.format = FORMATS["json"]
        self._take_samples()

    def samples(self) -> Iterator[Sample]:
        return iter(self._samples)

    def _take_samples(self) -> None:
        if schemas := self._schemas():
            self.format = FORMATS[schemas[-1].format]
            self._samples = [sample for one in schemas if one.format == self.format.name for sample in one.samples]
            return
        if not self._messages:
            raise CannotRun(f"{self._topic} has no records, and no registry has a schema for it")
        is_xml = sum(_value(message).lstrip().startswith(b"<") for message in self._messages) * 2 > len(self._messages)
        self.format = FORMATS["xml" if is_xml else "json"]
        reader = self.format.reader(SAMPLER, compile_files(Files({"app.yaml": "name: sample"})).application)
        for message in self._messages:
            with suppress(BadValue):
                reader.fill(record := _around(message), _value(message))
                self._samples += filter(None, [self.format.sample(record, _value(message))])
        if not self._samples:
            raise CannotRun(
                f"the records of {self._topic} are neither JSON nor XML; for others, set {registry.VARIABLE}"
            )

    def _schemas(self) -> list[FoundSchema]:
        """Each once, the newest last."""
        found: dict[int, FoundSchema] = {}
        for message in sorted(self._messages, key=lambda message: message.timestamp()[1]):
            with suppress(BadValue):
                if schema := schema_of_record(_value(message), headers_of(message), self._topic):
                    found[id(schema)] = found.pop(id(schema), schema)
        try:
            return list(found.values()) if self._messages else list(filter(None, [latest_schema(self._topic)]))
        except BadValue as why:
            raise CannotRun(f"the schema of {self._topic} cannot be used: {why}") from None

    def read(self, compiled: Compiled) -> Iterator[Event | Refusal]:
        [source] = compiled.program.sources.values()
        decoder = RecordDecoder(source, compiled.application)
        for partition in range(self._past.partitions[self._topic]):
            for block in self._past.blocks(self._topic, partition):
                decoded = decoder.decode(partition, block)
                yield from (Refusal(f"{self._topic}[{partition}]@{m.offset()}", why) for m, why in decoded.rejected)
                yield from decoded.events


def _around(message: Message) -> Record:
    """With the type that a CloudEvent's header names."""
    record = Record("")
    if label := headers_of(message).get("ce_type"):
        record.envelope = JsonField({"type": label.decode(errors="replace")})
    return record


def _value(message: Message) -> bytes:
    return message.value() or b""
