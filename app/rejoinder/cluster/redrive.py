"""Sends dead letters back to where they came from, each once."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.catalogue import WRITE, Catalogue
from rejoinder.cluster.checkpoint import BY_KEY, TIMEOUT, Headers, Outbound
from rejoinder.cluster.dead_letters import FORMAT, PREFIX, headers_of
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import BEGINNING, END, Probe, new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.table import read_table
from rejoinder.cluster.topics import TABLE, Topics
from rejoinder.cluster.troubles import loss_key
from rejoinder.compiler.build import Compiled
from rejoinder.formats.messages import ENVELOPE_HEADER, ONLY_FOR_HEADER, PlainMessage
from rejoinder.formats.records import RecordDecoder
from rejoinder.formats.responses import encoder, headers
from rejoinder.model.values import BadValue

BATCH = 1000  # dead letters in one transaction


@dataclass
class Outcome:
    sent: Counter[str] = field(default_factory=Counter)  # by origin
    left: Counter[str] = field(default_factory=Counter)  # by why

    def count(self, due: list[tuple[Message, str]], show: Callable[[Message], None]) -> None:
        for letter, origin in due:
            self.sent[origin] += 1
            show(letter)


def origins_of(topics: Topics) -> dict[str, str]:
    """The topic of each `source.NAME` and `sink.NAME`."""
    sinks = {f"sink.{name}": topic for name, topic in topics.sinks.items()}
    return {f"source.{name}": topic for name, topic in topics.sources.items()} | sinks


class _Refused:
    """Writes the responses that a sink's topic or registry refused, in the form that the sink has in these files."""

    def __init__(self, compiled: Compiled, topics: Topics) -> None:
        self._compiled, self._topics = compiled, topics
        self._decoder = RecordDecoder(compiled.envelopes, compiled.application)
        self._encoder = cache(lambda sink: encoder(compiled.program.sinks[sink], compiled.application))

    def record(self, letter: Message, sink: str) -> Outbound:
        """Raises BadValue or Unavailable."""
        event = self._decoder.read_general(PlainMessage(letter.value(), None, [(ENVELOPE_HEADER, b"1")]), "")
        assert event
        key_of, topic = self._compiled.sink_keys.get(sink), self._topics.sinks[sink]
        key = key_of(event) if key_of else None
        labels = [*(headers(self._compiled.program.sinks[sink], self._compiled.application)(event) or ())]
        partition, key_bytes = (0, None) if key is None else (BY_KEY, key.encode(errors="replace"))
        return Outbound(topic, partition, key_bytes, self._encoder(sink)(event), labels + _own_headers(letter))


class Redrive:
    """How far it has come for each origin is a row in a compacted topic, committed with the records."""

    def __init__(self, settings: KafkaSettings, compiled: Compiled, only: Collection[str]) -> None:
        self._settings, self._topics = settings, Topics(compiled)
        self._known, self._topic = origins_of(self._topics), self._topics.dead_letters
        self._only, self._group = only, self._topics.group("redrive")
        self._probe = Probe(settings, self._group)
        self._probe.reach(self._topic)
        self._partitions: dict[str, int] = {}
        self._refused = _Refused(compiled, self._topics)

    def run(self, dry: bool, skip: bool, show: Callable[[Message], None]) -> Outcome:
        """Handles the letters that were there when it began. `skip` passes them for good, and sends nothing."""
        outcome = Outcome()
        places = [(self._topic, n) for n in range(self._probe.partitions_if_any(self._topic))]
        if not places:
            return outcome
        producer = None if dry else self._fence()  # first, so that what a killed run left open is settled
        rows = self._marks()
        ends, beginnings = self._probe.offsets(places, END), self._probe.offsets(places, BEGINNING)
        for place in places:
            keys = {origin: f"{origin}/{place[1]}".encode() for origin in self._only or self._known}
            done = {origin: _read_mark(rows.get(key), ends[place]) for origin, key in keys.items()}
            for letters, position in self._batches(place[1], max(beginnings[place], min(done.values())), ends[place]):
                due = [(letter, origin) for letter in letters if (origin := self._origin(letter, done, outcome))]
                if producer:
                    self._commit(producer, [] if skip else due, {keys[o]: max(position, done[o]) for o in keys})
                outcome.count(due, show)
        if producer:
            self._forgive(producer, outcome)
        return outcome

    def _marks(self) -> dict[bytes, bytes]:
        topic = self._topics.redriven
        return read_table(self._settings, self._group, topic, 0) if self._probe.partitions_if_any(topic) else {}

    def _commit(self, producer: Producer, due: list[tuple[Message, str]], marks: dict[bytes, int]) -> None:
        records = [self._record(letter, origin) for letter, origin in due]
        producer.begin_transaction()
        for (topic, partition, key, value, labels), stamp in records:
            producer.produce(topic, value, key, partition, timestamp=stamp, headers=labels)
        for key, offset in marks.items():
            producer.produce(self._topics.redriven, msgspec.json.encode([FORMAT, offset]), key, 0)
        producer.commit_transaction(TIMEOUT)

    def _forgive(self, producer: Producer, outcome: Outcome) -> None:
        """So that `status` no longer tells of their dead letters."""
        progress = self._topics.progress
        sinks = [origin.removeprefix("sink.") for origin in outcome.sent if origin.startswith("sink.")]
        if sinks and not outcome.left and Catalogue(self._settings).look([progress])[progress].allows(WRITE):
            producer.begin_transaction()
            for sink in sinks:
                producer.produce(progress, None, loss_key("responses", sink), 0)
            producer.commit_transaction(TIMEOUT)

    def _fence(self) -> Producer:
        Administrator(self._settings, self._topics).create({self._topics.redriven: TABLE}, 1)
        options = {
            "transactional.id": self._group,
            "transaction.timeout.ms": TIMEOUT * 1000,
            "partitioner": "murmur2_random",
            "batch.size": 2**16,
            "message.max.bytes": 10**9,
            "queue.buffering.max.kbytes": 2**31 - 1,
        }
        producer = Producer(self._settings.for_librdkafka() | options)
        producer.init_transactions(TIMEOUT)
        return producer

    def _batches(self, partition: int, start: int, end: int) -> Iterator[tuple[list[Message], int]]:
        """Committed letters, and the offset after them."""
        consumer = new_consumer(self._settings, self._group, {"enable.partition.eof": True})
        consumer.list_topics(self._topic, TIMEOUT)
        consumer.assign([TopicPartition(self._topic, partition, start)])
        while start < end:
            letters, before = [], start
            for message in consumer.consume(BATCH, 0.1):
                error, offset = message.error(), message.offset() or 0
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                letters += [message] if not error and offset < end else []
                start = min(end, offset if error else offset + 1)
            if start > before:
                yield letters, start
            else:
                self._probe.reach(self._topic)

    def _origin(self, letter: Message, done: dict[str, int], outcome: Outcome) -> str | None:
        """Where it is due to go, if anywhere."""
        facts, offset = _facts(letter), letter.offset() or 0
        origin = next((f"{kind}.{facts[kind]}" for kind in ("source", "sink") if kind in facts), "")
        if offset < done.get(origin, min(done.values())) or (self._only and origin not in self._only):
            return None
        if facts.get("format", str(FORMAT)) != str(FORMAT):
            raise CannotRun(f"{self._topic} was written by a later version of Rejoinder")
        if "truncated" in facts or "file" in facts:
            outcome.left["only the beginning of the record was kept"] += 1
        elif not origin or facts.keys().isdisjoint(("offset", "refused")) or not _has_content(letter):
            outcome.left["there is no record to send, as for a rule's step that failed"] += 1
        elif origin not in self._known:
            outcome.left[f"there is no longer a {origin.replace('.', ' `', 1)}`"] += 1
        else:
            return origin
        return None

    def _record(self, letter: Message, origin: str) -> tuple[Outbound, int]:
        """With its timestamp, where 0 is the present."""
        facts, topic, labels = _facts(letter), self._known[origin], _own_headers(letter)
        partitions = self._partitions_of(topic)
        if "refused" in facts:
            try:
                return self._refused.record(letter, facts["sink"]), 0
            except BadValue as error:
                cause = f"the dead letter at offset {letter.offset()} does not fit these files: {error}"
                raise CannotRun(f"{cause}. Give `redrive` files that it fits, or --skip") from None
        partition = int(facts["partition"]) if facts.get("topic") == topic else BY_KEY
        stamp = 0
        if "source" in facts:
            labels.append((ONLY_FOR_HEADER, f"{self._topics.name}/{facts['source']}".encode()))
            stamp = int(facts.get("timestamp", 0))  # it may be the event's time
        return Outbound(
            topic, partition if partition < partitions else BY_KEY, letter.key(), letter.value(), labels
        ), stamp

    def _partitions_of(self, topic: str) -> int:
        if topic not in self._partitions:
            facts = Catalogue(self._settings).look([topic])[topic]
            if not facts.allows(WRITE):
                why = "you may not write to it" if facts.denies(WRITE) else "it does not exist"
                raise CannotRun(f"dead letters cannot go to {topic}, since {why}; mend that, and run this again")
            self._partitions[topic] = facts.partitions
        return self._partitions[topic]


def _has_content(letter: Message) -> bool:
    return bool(letter.key() or letter.value() or _own_headers(letter))


def _read_mark(row: bytes | None, end: int) -> int:
    version, offset = msgspec.json.decode(row)[:2] if row else (FORMAT, 0)
    if version != FORMAT:
        raise CannotRun("the dead letters were last sent again by a later version of Rejoinder")
    return int(offset) if offset <= end else 0  # the topic has been deleted and made again


def _facts(letter: Message) -> dict[str, str]:
    """The record's own headers come first, and may have such names too. Ours begin with the last `format`."""
    every = headers_of(letter)
    return {n.removeprefix(PREFIX): (v or b"").decode(errors="replace") for n, v in every[_ours_begin(every) :]}


def _own_headers(letter: Message) -> Headers:
    every = headers_of(letter)
    return [header for header in every[: _ours_begin(every)] if header[0] != ONLY_FOR_HEADER]


def _ours_begin(every: Headers) -> int:
    return max((n for n, (name, _) in enumerate(every) if name == PREFIX + "format"), default=len(every))
