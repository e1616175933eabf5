"""`<name>.corrections`: what readers must take back from the responses, and add to them, to have those of `run`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

import msgspec
from confluent_kafka import Producer

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.checkpoint import TIMEOUT
from rejoinder.cluster.past import PastRecords
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import CORRECTIONS, Topics
from rejoinder.model.times import parse_time

_IN_ONE_TRANSACTION = 1000


class Correction(msgspec.Struct):
    """The response's envelope, with three more fields."""

    correction: Literal["withdrawal", "addition"]
    type: str
    time: str
    id: str
    data: dict[str, Any]
    rule: str | None
    sinks: list[str]

    @property
    def sign(self) -> int:
        return 1 if self.correction == "addition" else -1

    def subjects(self) -> Iterator[tuple[bytes, str]]:
        response = msgspec.json.encode([self.type, self.time, self.id, self.data], order="sorted")
        return ((response, sink) for sink in self.sinks)


class Corrections:
    """Its methods block. Making it shuts out every earlier writer, so each correction is written once."""

    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        self._settings, self._topic, self._group = settings, topics.corrections, topics.group("audit")
        Administrator(settings, topics).create({self._topic: CORRECTIONS}, 1)
        options = {"transactional.id": self._group, "message.max.bytes": 10**9, "batch.size": 2**16}
        self._producer = Producer(settings.for_librdkafka() | options)
        self._producer.list_topics(self._topic, TIMEOUT)
        self._producer.init_transactions(TIMEOUT)

    def _written(self) -> Iterator[Correction]:
        records = PastRecords(self._settings, self._group, {self._topic: None})
        for message in records.messages(self._topic):
            with suppress(msgspec.DecodeError):
                yield msgspec.json.decode(message.value() or b"", type=Correction)

    def write(self, wanted: Sequence[Correction], period: range | None) -> int:
        """Returns how many it wrote. `wanted` are all for the responses of `period`, if that is given."""
        due = still_due(wanted, list(self._written()), period)
        for start in range(0, len(due), _IN_ONE_TRANSACTION):
            self._producer.begin_transaction()
            for each in due[start : start + _IN_ONE_TRANSACTION]:
                headers = [("rejoinder.correction", each.correction.encode())]
                self._producer.produce(self._topic, msgspec.json.encode(each), each.id.encode(), 0, headers=[*headers])
            self._producer.commit_transaction(TIMEOUT)
        return len(due)


def still_due(wanted: Sequence[Correction], written: Sequence[Correction], period: range | None) -> list[Correction]:
    """An event that came later still can make an earlier correction wrong, which is then undone."""
    done: dict[tuple[bytes, str], int] = {}
    for each in written:
        for subject in each.subjects():
            done[subject] = done.get(subject, 0) + each.sign
    aim = {subject: each.sign for each in wanted for subject in each.subjects()}
    outdated = [each for each in written if period and parse_time(each.time) in period]
    due = []
    for each in (*outdated, *wanted):
        steps = {subject: aim.get(subject, 0) - done.get(subject, 0) for subject in each.subjects()}
        for kind, sign in (("withdrawal", -1), ("addition", 1)):
            if sinks := [sink for (_, sink), step in steps.items() if step * sign > 0]:
                due.append(msgspec.structs.replace(each, correction=kind, sinks=sinks))
        done |= {subject: aim.get(subject, 0) for subject in steps}
    return due
