"""Which responses were false, and which were missed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from rejoinder.cluster.past import PastRecords
from rejoinder.compiler.build import Compiled
from rejoinder.formats.provenance import facts, facts_of_record
from rejoinder.formats.responses import envelope, reader
from rejoinder.inquiry.replay import replay
from rejoinder.inquiry.topics import TopicRecording
from rejoinder.kernel.task import Response
from rejoinder.model.times import parse_time
from rejoinder.model.values import BadValue

_LOSSY = ("avro", "xml")  # formats that may round a number or a time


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
    versions = {program.version: version for version, program in recording.eras}
    for output in replay(compiled, recording):
        if isinstance(output, Response) and output.event[1] in period:
            version, why = versions.get(output.version or 0, compiled), facts(output)
            try:
                data = msgspec.json.decode(envelope(version.application, output.event))
            except BadValue:
                continue  # the service made a dead letter of it too
            for sink in (version.program.sinks[name] for name in output.sinks):
                origin = output.rule, why.get("session"), why.get("causes", [])
                yield Sent(sink.topic.resolve(), sink.name, data, *origin, sink.format in _LOSSY)


def committed(records: PastRecords, versions: dict[int, Compiled], period: range) -> Iterator[Sent]:
    """Others may write to a sink's topic too. Ours name one of the versions, and a rule that it has."""
    readers = {
        (number, name): reader(sink, version.application)
        for number, version in versions.items()
        for name, sink in version.program.sinks.items()
    }
    for topic, count in records.partitions.items():
        sinks = {n: [s for s in v.program.sinks.values() if s.topic.resolve() == topic] for n, v in versions.items()}
        for message in (m for partition in range(count) for block in records.blocks(topic, partition) for m in block):
            why = facts_of_record(message)
            number, rule = why.get("version", 0), why.get("rule")
            if not isinstance(number, int) or number not in versions or not _has_rule(versions[number], rule):
                continue
            for sink in sinks[number]:
                try:
                    data = msgspec.json.decode(readers[number, sink.name](message))
                    sent = Sent(topic, sink.name, data, rule, why.get("session"), why.get("causes", []))
                    if sent.time in period:
                        yield sent
                    break
                except (ValueError, KeyError, TypeError):
                    continue  # it is in the format of another sink of this topic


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
    unchanged, reproduced = set[bytes](), set[tuple[str, str]]()
    for sent in as_handled:
        if sent.digest in digests:
            unchanged.add(sent.digest)
        if _name(sent) in names:
            reproduced.add(_name(sent))
    rounded = names & {_name(sent) for sent in found.missed if sent.is_rounded and sent.digest in unchanged}
    false = [sent for sent in found.false if _name(sent) not in rounded]
    missed = [sent for sent in found.missed if _name(sent) not in rounded]
    if not is_whole:
        agreed = {_name(sent) for sent in missed if sent.digest in unchanged}
        false = [sent for sent in false if _name(sent) in reproduced - agreed]
        missed = [sent for sent in missed if sent.digest not in unchanged]
    return Differences(found.compared, false, missed)


def _name(sent: Sent) -> tuple[str, str]:
    return sent.topic, sent.envelope["id"]
