"""Leaves out of a replay the inputs that cannot reach one rule's steps for one key."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from confluent_kafka import Message

from rejoinder.cluster.clock import wall
from rejoinder.compiler.build import Compiled
from rejoinder.formats.envelope.format import ENVELOPES_OR_AVRO
from rejoinder.formats.fast import reads_outside_the_value
from rejoinder.formats.json.format import JSON
from rejoinder.formats.provenance import key_text
from rejoinder.inquiry.recordings import Derived, Recording, Stretch
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.state import OperatorId
from rejoinder.model.channels import Source
from rejoinder.model.types import TIME, TYPE, Event, EventType
from rejoinder.notations.rules.explanation import sessions_among
from rejoinder.planner.operators import FIRST_EVENT, Intake, Operator
from rejoinder.planner.plan import Plan

_Test: TypeAlias = Callable[[Event], bool]
_JSON_WORDS = ("true", "false", "null", "nan", "infinity")


class About(NamedTuple):
    rule: str
    key: str


class Scope(NamedTuple):
    """The types of event that matter, by their names."""

    whole: frozenset[str]  # every event of these may
    keyed: Mapping[str, tuple[str, ...]]  # of these, only the events that have the key in these attributes
    operators: frozenset[OperatorId]


def scope_of(versions: Sequence[Compiled], rule: str) -> Scope | None:
    """None unless all versions agree, since state may pass from one to the next."""
    owners = {operator.id for version in versions for operator in version.plan.operators if rule in operator.rules}
    first, *later = [_scope_in(version, owners) for version in versions]
    return first if all(scope == first for scope in later) else None


def _scope_in(version: Compiled, owners: set[OperatorId]) -> Scope:
    own = [operator for operator in version.plan.operators if operator.id in owners]
    feeding = _feeding(version.plan, own)
    sessions = sessions_among(version.context, own)
    goes_by_key = sessions and not sessions.can_merge and len(own) == 1
    whole = {intake.type.name for operator in feeding for intake in operator.intakes}
    keyed = {}
    for intake in (intake for operator in own for intake in operator.intakes):
        if goes_by_key and intake.type.name not in whole and (attributes := _plain_key(intake)):
            keyed[intake.type.name] = attributes
        else:
            whole.add(intake.type.name)
    return Scope(frozenset(whole), keyed, frozenset(operator.id for operator in (*own, *feeding)))


def _feeding(plan: Plan, operators: list[Operator]) -> set[Operator]:
    """Those whose events reach these, by whatever way."""
    found, consumers = set[Operator](), set(operators)
    while consumers:
        consumers = {edge.producer for edge in plan.edges if edge.consumer in consumers} - found
        found |= consumers
    return found


def _plain_key(intake: Intake) -> tuple[str, ...] | None:
    """Its attributes, if they are texts and whole numbers, which are typed as they are stored."""
    names, kind = intake.route.attributes or (), intake.type
    types = (kind.attributes[name].type if name in kind.attributes else None for name in names)
    is_plain = all(each and (each.kind == "string" or each.is_whole) for each in types)
    return names if names and is_plain and not kind.internal else None


def narrowed(compiled: Compiled, recording: Recording, rule: str, key: str | None) -> Recording:
    """Where inputs are played as they arrived, each of them may decide whether another is late."""
    if key is None or recording.as_arrived:
        return recording
    scope = scope_of([version for version, _ in recording.in_effect] or [compiled], rule)
    return recording if scope is None else _Narrowed(recording, scope, key)


class _Narrowed(Derived):
    """Time passes in it as in the whole recording."""

    def __init__(self, recording: Recording, scope: Scope, key: str) -> None:
        super().__init__(recording)
        self._scope, self._key = scope, key

    def play(self, compiled: Compiled) -> tuple[list[Source], Iterator[Stretch]]:
        sources, stretches = self._recording.play(compiled)
        self.unreadable = self._recording.unreadable
        versions = self.in_effect or [(compiled, compiled.program)]
        tests = {program.version: self._test_for(version) for version, program in versions}
        limit = min(self.horizon, wall())
        return sources, (_thinned(stretch, tests, limit) for stretch in stretches)

    def _test_for(self, version: Compiled) -> _Test:
        whole, wanted, types = self._scope.whole, self._key, version.application.types
        readers = {name: itemgetter(*map(types[name].position, key)) for name, key in self._scope.keyed.items()}

        def matters(event: Event) -> bool:
            if (read := readers.get(event[TYPE])) is None:
                return event[TYPE] in whole
            key = read(event)
            return key is None or (type(key) is tuple and None in key) or key_text(key) == wanted

        return matters


def _thinned(stretch: Stretch, tests: Mapping[int, _Test], limit: int) -> Stretch:
    """Events that are late, or not before `limit`, may be told of although they reach no session."""
    floor = DAWN if stretch.floor is None else stretch.floor
    if not stretch.offsets or stretch.is_unread or floor >= limit:
        return stretch
    kept = {len(stretch.offsets) - 1}  # a stretch without offsets would end its input
    for number, readings in (stretch.readings or {min(tests): stretch.events}).items():
        matters, usual = tests[number], []
        for at, event in enumerate(readings):
            if not isinstance(event, tuple | list):
                continue
            if matters(event) or not floor <= event[TIME] < limit:
                kept.add(at)
            else:
                usual.append((event[TIME], at))
        kept.update(
            at for _, at in ([min(usual), max(usual)] if usual else ())
        )  # these two stand for the others' times
    return _only(stretch, sorted(kept))


def _only(stretch: Stretch, places: list[int]) -> Stretch:
    offsets = [stretch.offsets[at] for at in places]
    if not stretch.readings:
        return stretch._replace(offsets=offsets, events=[stretch.events[at] for at in places])
    readings = {number: [each[at] for at in places] for number, each in stretch.readings.items()}
    wanted = set(offsets)
    pairs = [pair for pair in zip(stretch.events, stretch.origins, strict=True) if pair[1][1] in wanted]
    events, origins = [event for event, _ in pairs], [origin for _, origin in pairs]
    return stretch._replace(offsets=offsets, events=events, readings=readings, origins=origins)


class Telltales(NamedTuple):
    """A JSON object has a text as it is, unless it escapes a character or holds its data in base64."""

    text: bytes

    def sift(self, records: list[Message], also: Collection[int]) -> list[Message]:
        """Those that may hold the text, and `also` those at these offsets. Mostly one look at them all finds none."""
        values = list(map(Message.value, records))
        are_objects = set(map(itemgetter(0), filter(None, values))) == set(b"{")
        if are_objects and not also and not self._may_be_in(b"".join(filter(None, values))):
            return []
        pairs = zip(records, values, strict=True)
        return [record for record, value in pairs if self._may_be_in(value or b"") or record.offset() in also]

    def _may_be_in(self, data: bytes) -> bool:
        return data[:1] != b"{" or self.text in data or b"\\" in data or b"data_base64" in data


def telltales(versions: Sequence[Compiled], rule: str, key: str) -> dict[str, Telltales]:
    """For the topics in which each record that matters is sure to show the key, before it is even decoded."""
    scope = scope_of(versions, rule)
    is_word = key.isascii() and key[:1].isalpha() and key.lower() not in _JSON_WORDS and "," not in key
    if not scope or not is_word or FIRST_EVENT.name in scope.whole:
        return {}
    sources = [source for version in versions for source in version.program.sources.values()]
    unsure = {source.topic.resolve() for source in sources if not _spells_out(source, scope, key)}
    return dict.fromkeys({source.topic.resolve() for source in sources} - unsure, Telltales(key.encode()))


def _spells_out(source: Source, scope: Scope, key: str) -> bool:
    if source.format not in (JSON.name, ENVELOPES_OR_AVRO.name):
        return False
    if reads_outside_the_value(source) or source.has_local_times:
        return False
    kinds = source.event_types()
    keyed = [(kind, name) for kind in kinds for name in scope.keyed.get(kind.name, ())]
    is_verbatim = all(name not in source.fields and _is_verbatim(kind, name, key) for kind, name in keyed)
    return is_verbatim and not any(kind.name in scope.whole for kind in kinds)


def _is_verbatim(kind: EventType, name: str, key: str) -> bool:
    attribute = kind.attributes[name]
    return not attribute.type.uuid and not attribute.type.respell and attribute.default != key
