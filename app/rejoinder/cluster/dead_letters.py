"""Dead letters: a record that could not be used, unchanged, with its origin and the reason in headers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

from rejoinder.cluster.checkpoint import Headers, Outbound
from rejoinder.kernel.context import Failure
from rejoinder.model.times import format_time

FORMAT = 1
PREFIX = "rejoinder."
_LONGEST_FACT = 1000


@dataclass
class DeadLetter:
    reason: str
    origin: Mapping[str, object]
    key: bytes | None = None
    value: bytes | None = None
    headers: Headers = field(default_factory=list)

    def __str__(self) -> str:
        origin = ", ".join(f"{name} {value}" for name, value in self.origin.items())
        return f"{origin[:_LONGEST_FACT]}: {self.reason[:_LONGEST_FACT]}"

    def record(self, topic: str, partition: int, limit: int) -> Outbound:
        """One that the topic would refuse keeps the start of its value, and says so."""
        facts = {"format": FORMAT, "reason": self.reason, **self.origin}
        ours: Headers = [(PREFIX + name, _text(fact)) for name, fact in facts.items() if fact is not None]
        whole = Outbound(topic, partition, self.key, self.value, self.headers + ours)
        if size_of(whole) <= limit:
            return whole
        cut = Outbound(topic, partition, None, None, [*ours, (PREFIX + "truncated", _text(size_of(whole)))])
        return cut._replace(value=(self.value or b"")[: max(0, limit - size_of(cut))])


def _text(fact: object) -> bytes:
    return str(fact)[:_LONGEST_FACT].encode(errors="replace")


def size_of(record: Outbound) -> int:
    """At least what it takes in a batch of its own."""
    size = 200 + len(record.key or b"") + len(record.value or b"")
    for name, value in record.headers or ():
        size += len(name.encode()) + len(value or b"") + 10
    return size


def headers_of(message: Message) -> Headers:
    try:
        return list(message.headers() or ())  # type: ignore[arg-type]
    except (UnicodeError, SystemError):  # a name that is not UTF-8, which the client can neither give nor send
        return []


def of_record(source: str, message: Message, reason: str) -> DeadLetter:
    origin = {"source": source, "topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
    kind, stamp = message.timestamp()
    if kind != TIMESTAMP_NOT_AVAILABLE:
        origin["timestamp"] = stamp
    return DeadLetter(reason, origin, message.key(), message.value(), headers_of(message))


def of_failure(failure: Failure) -> DeadLetter:
    """A step has no record of its own. The value is empty and not null, which would read as a deletion."""
    origin = {"rule": failure.rule, "cause": str(failure.cause), "time": format_time(failure.order[0])}
    return DeadLetter(failure.reason, origin, value=b"")
