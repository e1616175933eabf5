"""The operator that runs all rules of one correlation set in one service."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from rejoinder.expressions.code import Generated
from rejoinder.expressions.emitter import function_of_event
from rejoinder.expressions.gates import Gate, any_of
from rejoinder.expressions.tree import Expr, const, operation
from rejoinder.kernel.order import NEVER, Handler, Item
from rejoinder.kernel.packing import pack
from rejoinder.kernel.state import OperatorId
from rejoinder.model.business_objects import BusinessObject, instance_of
from rejoinder.model.times import format_duration
from rejoinder.model.types import ID, LONG, STRING, Event, EventType
from rejoinder.notations.rules.correlations import BandKey, CorrelatedType, Correlation
from rejoinder.notations.rules.lowering.twins import Fingerprint, twins_among
from rejoinder.notations.rules.migration.state import RuleState
from rejoinder.notations.rules.operators.bridges import BridgedSessions, routing_key_of_alias
from rejoinder.notations.rules.operators.dispatch import GuardedStep, dispatched
from rejoinder.notations.rules.operators.patterns import RuleCode, Step
from rejoinder.notations.rules.operators.sessions import SESSIONS, Sessions
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.patterns.rule_code import RuleWriter
from rejoinder.planner.carrying import same
from rejoinder.planner.dispatch import Guard
from rejoinder.planner.operators import KEEP_ALIVE, Intake, Operator, Output, Traced, Wires


@dataclass
class SessionRule:
    """A rule or a Python service that runs in a set's sessions."""

    name: str
    bind: Callable[[Wires], RuleCode]  # finds the `Sessions` in `wires.held["sessions"]`
    outputs: list[Output]
    attributes: dict[EventType, set[str]]  # those that it reads
    objects: dict[BusinessObject, bool] = field(default_factory=dict)
    guards: dict[EventType, Guard] = field(default_factory=dict)
    gates: dict[EventType, Gate | None] = field(default_factory=dict)
    single: str = ""  # why it needs all sessions on one partition, if it does
    written: RuleWriter | None = None  # a Python service has none
    code: list[Generated] = field(default_factory=list)
    fingerprint: Fingerprint | None = None
    bind_for_twins: Callable[[Wires, Twins], RuleCode] | None = None


def session_operator(service: str, correlation: Correlation, session_rules: Sequence[SessionRule]) -> Operator:
    owner, lifetime = OperatorId(SESSIONS, correlation.name, service=service), correlation.lifetime
    objects = _objects_of(session_rules)
    keys = {kind: _key_function(correlation, member) for kind, member in correlation.members.items()}
    all_twins = twins_among({each.name: each.fingerprint for each in session_rules})

    def bind(wires: Wires) -> Mapping[str, Handler]:
        make = BridgedSessions if correlation.bridged else Sessions
        sessions = make(wires.task, wires.stage, owner, lifetime)
        wires.held["sessions"] = sessions
        rules = {each.name: (each, each.bind(wires)) for each in session_rules}
        joint = [(twins, _bind_for_all(wires, twins, rules)) for twins in all_twins]
        sessions.start((code for _, code in rules.values()), joint)
        handlers = {kind.changed.name: _update_handler(sessions, kind) for kind in objects}
        handlers[KEEP_ALIVE] = sessions.keep_alive
        for kind, member in correlation.members.items():
            taking = _taking(kind, rules, joint)
            counted = [ancestor.name for ancestor in kind.lineage() if ancestor.name in lifetime.complete]
            handlers[kind.name] = _handler(wires, sessions, member, keys[kind], dispatched(taking), counted)
        return handlers

    return Operator(
        owner,
        bind,
        service,
        [each.name for each in session_rules],
        [_intake(correlation, kind, session_rules) for kind in correlation.members],
        [output for each in session_rules for output in each.outputs],
        objects,
        key=_describe_key(correlation),
        single=next((t.single for t in session_rules if t.single), "") or _why_single(correlation),
        bound=_describe_bound(correlation),
        expire=lifetime.expire,
        state=RuleState(owner, {each.name: each.written for each in session_rules}, correlation, all_twins),
        code=[code for each in session_rules for code in each.code],
        place=correlation.place,
        traced=Traced.BY_ITSELF,
        routing_key=routing_key_of_alias if correlation.bridged else same,
    )


def _objects_of(session_rules: Sequence[SessionRule]) -> dict[BusinessObject, bool]:
    objects: dict[BusinessObject, bool] = {}
    for rule in session_rules:
        for used, by_key in rule.objects.items():
            objects[used] = objects.get(used, True) and by_key
    return objects


def _bind_for_all(wires: Wires, twins: Twins, rules: Mapping[str, tuple[SessionRule, RuleCode]]) -> RuleCode:
    bind = rules[min(twins.lengths)][0].bind_for_twins
    assert bind
    return bind(wires, twins)


def _taking(
    kind: EventType, rules: Mapping[str, tuple[SessionRule, RuleCode]], joint: Sequence[tuple[Twins, RuleCode]]
) -> list[GuardedStep]:
    takers = {
        name: GuardedStep([name], each.guards.get(kind), code.events[kind.name])
        for name, (each, code) in rules.items()
        if kind.name in code.events
    }
    together = []
    for twins, code in joint:
        if kind.name in code.events:
            each = [takers.pop(name) for name in twins.lengths]
            step = twins.step(code.events[kind.name], [taker.step for taker in each])
            together.append(GuardedStep([twins.number, *twins.lengths], each[0].guard, step))
    return [*takers.values(), *together]


def _gate(correlation: Correlation, kind: EventType, session_rules: Sequence[SessionRule]) -> Gate | None:
    """Only where a session that holds nothing is as good as none, and the event cannot complete it."""
    lifetime, [link, *_] = correlation.lifetime, correlation.members[kind].links
    completes = any(ancestor.name in lifetime.complete for ancestor in kind.lineage())
    if correlation.bridged or completes or not lifetime.is_plain or link.each or not _is_sure(link):
        return None
    return any_of(each.gates.get(kind) for each in session_rules)


def _is_sure(link: BandKey) -> bool:
    return all(part.op == "field" and not part.type.optional for part in link.parts)


def _why_single(correlation: Correlation) -> str:
    if correlation.bridged and not any(member.partition for member in correlation.members.values()):
        return "sessions can merge, and the set has no `partition_by`"
    return ""


def _describe_key(correlation: Correlation) -> str:
    routes = (correlation.route(kind) for kind in correlation.members)
    reads = ([p.text or str(p.value[1][0]) for part in r.key for p in part.walk() if p.op == "field"] for r in routes)
    return " = ".join(dict.fromkeys(", ".join(names) for names in reads))


def _describe_bound(correlation: Correlation) -> str:
    lifetime = correlation.lifetime
    ends = [f"{format_duration(lifetime.expire)} after its last event"] * (lifetime.expire != NEVER)
    ends += ["when it is complete"] * bool(lifetime.complete)
    return f"a session ends {' or '.join(ends)}" if ends else "nothing: sessions never end"


def _key_function(correlation: Correlation, member: CorrelatedType) -> Callable[[Event], Any]:
    """Gives a key; or a list of keys, for `each`; or in a bridged set the partition's value and each link's key."""

    def key(link: BandKey) -> Expr:
        if link.each or (len(link.parts) == 1 and not correlation.bridged):
            return link.parts[0]
        return operation("key", STRING, *link.parts)

    kind, first = member.event.event_type, member.links[0]
    if kind and not correlation.bridged and _is_sure(first) and (names := correlation.route(kind).attributes):
        return itemgetter(*map(kind.position, names))
    if not correlation.bridged:
        return function_of_event(key(member.links[0]), member.event, correlation.place)
    whole = Expr("tuple", STRING, (member.partition or const(0, LONG), *map(key, member.links)))
    return function_of_event(whole, member.event, correlation.place)


def _update_handler(sessions: Sessions, kind: BusinessObject) -> Handler:
    return lambda item, change: sessions.updated(item, change, kind.name, pack(instance_of(change, len(kind.key))))


def _handler(
    wires: Wires,
    sessions: Sessions,
    member: CorrelatedType,
    key_of: Callable[[Event], Any],
    steps: Sequence[Step],
    counted: list[str],
) -> Handler:
    links = member.links
    plain = sessions.handler(key_of, steps, counted, wires.optimising)
    if _is_sure(links[0]) and not isinstance(sessions, BridgedSessions):
        return plain

    def handle(item: Item, event: Event) -> None:
        try:
            key = key_of(event)
        except Exception as why:
            return wires.task.fail(item, sessions.name, why, event[ID])  # such an event reaches only one partition
        if isinstance(sessions, BridgedSessions):
            found = list(zip(links, key[1:], strict=True))
            linked = [(key[0], link.band, part) for link, part in found if not link.each and part is not None]
            lists = [(link.band, parts or ()) for link, parts in found if link.each]
            apart = [(key[0], band, (part,)) for band, parts in lists for part in parts if part is not None]
            return sessions.link(item, event, linked, apart, steps, counted)
        if not links[0].each:
            (sessions.no_key if key is None else plain)(item, event)
            return None
        if keys := [part for part in key or () if part is not None]:
            return sessions.deliver_each(item, event, filter(wires.owns, keys), steps, counted)
        return sessions.no_key(item, event)

    return handle


def _intake(correlation: Correlation, kind: EventType, session_rules: Sequence[SessionRule]) -> Intake:
    member = correlation.members[kind]
    parts = [*(part for link in member.links for part in link.parts), *filter(None, [member.partition])]
    read = {str(path[0]) for part in parts for _, path in part.fields()}
    read = read.union(*(each.attributes.get(kind, ()) for each in session_rules))
    return Intake(kind, correlation.route(kind), frozenset(read), gate=_gate(correlation, kind, session_rules))
