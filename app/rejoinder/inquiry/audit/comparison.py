"""Which responses were false, and which were missed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from rejoinder.cluster.past import PastRecords
from rejoinder.compiler.build import Compiled
from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.envelope.writing import envelope
from rejoinder.formats.messages import Message
from rejoinder.formats.provenance import facts, facts_of_record
from rejoinder.formats.responses import reader
from rejoinder.inquiry.replay import replay
from rejoinder.inquiry.topics import TopicRecording
from rejoinder.kernel.context import Emitted
from rejoinder.model.times import parse_time
from rejoinder.model.values import BadValue


class Sent(NamedTuple):
    """A response on one topic."""

    topic: str
    sink: str
    envelope: dict[str, Any]
    rule: str | None
    session: str | None
    causes: list[str]
    is_rounded: bool = False  # its format may have changed a value

    @property
    def time(self) -> int:
        return parse_time(self.envelope["time"])

    @property
    def digest(self) -> bytes:
        return blake2b(msgspec.json.encode([self.topic, self.envelope], order="sorted"), digest_size=16).digest()


class Differences(NamedTuple):
    compared: int  # committed responses
    false: list[Sent]
    missed: list[Sent]


def replayed(compiled: Compiled, recording: TopicRecording, period: range) -> Iterator[Sent]:
    versions = {program.version: version for version, program in recording.in_effect}
    for output in replay(compiled, recording):
        if isinstance(output, Emitted) and output.event[1] in period:
            version, why = versions.get(output.version or 0, compiled), facts(output)
            try:
                data = msgspec.json.decode(envelope(version.application, output.event))
            except BadValue:
                continue  # the service made a dead letter of it too
            for sink in (version.program.sinks[name] for name in output.sinks):
                origin = output.rule, why.get("session"), why.get("causes", [])
                yield Sent(sink.topic.resolve(), sink.name, data, *origin, FORMATS[sink.format].may_round)


def committed(records: PastRecords, versions: dict[int, Compiled], period: range) -> Iterator[Sent]:
    """Others may write to a sink's topic too. Ours name one of the versions, and a rule that it has."""
    readers = {number: _readers(version) for number, version in versions.items()}
    for topic in records.partitions:
        for message in records.messages(topic):
            why = facts_of_record(message)
            number = why.get("version")
            if isinstance(number, int) and number in versions and _has_rule(versions[number], why.get("rule")):
                yield from _read(message, topic, readers[number].get(topic, {}), period)


def _readers(version: Compiled) -> dict[str, dict[str, Callable[[Message], bytes]]]:
    """By topic and sink."""
    found: dict[str, dict[str, Callable[[Message], bytes]]] = defaultdict(dict)
    for name, sink in version.program.sinks.items():
        found[sink.topic.resolve()][name] = reader(sink, version.application)
    return found


def _read(message: Message, topic: str, readers: dict[str, Callable[[Message], bytes]], period: range) -> list[Sent]:
    why = facts_of_record(message)
    for sink, read in readers.items():
        with suppress(ValueError, KeyError, TypeError):  # it is in the format of another sink of this topic
            data = msgspec.json.decode(read(message))
            sent = Sent(topic, sink, data, why.get("rule"), why.get("session"), why.get("causes", []))
            return [sent] if sent.time in period else []
    return []


def _has_rule(version: Compiled, rule: str | None) -> bool:
    return rule is None or any(rule in operator.rules for operator in version.plan.operators)


def compare(have: Callable[[], Iterable[Sent]], wanted: Iterable[Sent]) -> Differences:
    """It goes through `have` twice, so that only digests of the responses that agree are held."""
    unmatched = Counter(sent.digest for sent in have())
    compared, missed = unmatched.total(), []
    for sent in wanted:
        if unmatched[digest := sent.digest]:
            unmatched[digest] -= 1
        else:
            missed.append(sent)
    false = []
    for sent in have() if unmatched.total() else ():
        if unmatched[digest := sent.digest]:
            unmatched[digest] -= 1
            false.append(sent)
    return Differences(compared, false, missed)


def without_artefacts(found: Differences, as_handled: Iterable[Sent], is_whole: bool) -> Differences:
    """Leaves out what only seems to differ. `as_handled` is a replay with the late events as late as they were.

    A format's rounding is no difference. And unless the past `is_whole`, a replay is only trusted where the two differ.
    """
    digests, names = {sent.digest for sent in found.missed}, {_name(sent) for sent in found.false}
    relevant = [sent for sent in as_handled if sent.digest in digests or _name(sent) in names]
    unchanged = {sent.digest: sent for sent in relevant if sent.digest in digests}  # late events did nothing to these
    if is_whole:
        dropped = names.intersection(_name(sent) for sent in unchanged.values() if sent.is_rounded)
    else:
        dropped = names.difference(map(_name, relevant)).union(map(_name, unchanged.values()))
    return Differences(found.compared, _without(found.false, dropped), _without(found.missed, dropped))


def _without(responses: list[Sent], names: set[tuple[str, str]]) -> list[Sent]:
    return [sent for sent in responses if _name(sent) not in names]


def _name(sent: Sent) -> tuple[str, str]:
    return sent.topic, sent.envelope["id"]
