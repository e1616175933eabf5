"""Makes operators of a checked rule."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from rejoinder.expressions.tree import Binder, Expr
from rejoinder.kernel.order import Handler
from rejoinder.kernel.state import OperatorId
from rejoinder.model.business_objects import instance_of
from rejoinder.model.problems import Place
from rejoinder.model.times import format_duration
from rejoinder.model.types import BOOLEAN, EventType
from rejoinder.notations.rules.lowering.sessions import SessionRule
from rejoinder.notations.rules.migration.state import RuleState
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.scheduler import Scheduler
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.operators.clock import Clock, clock_table
from rejoinder.notations.rules.operators.sessions import RULE, Lifetime, Sessions
from rejoinder.notations.rules.operators.silence import SILENCE, Silence
from rejoinder.notations.rules.patterns.certainty import certain_causes, certain_effects
from rejoinder.notations.rules.patterns.graph import Node
from rejoinder.notations.rules.patterns.kept_key import KeptKey
from rejoinder.notations.rules.patterns.keys import Origins
from rejoinder.notations.rules.patterns.rule_code import RuleWriter
from rejoinder.planner.operators import ANY, FIRST_EVENT, ONE, Intake, Operator, Output, Route, Traced, Wires
from rejoinder.planner.past import Past
from rejoinder.planner.state import State
from rejoinder.sections.recent import RecentKeys

Keys = dict[EventType | Node, Sequence[str] | None]  # the attributes of the operator's key in each origin


def _object_reads(rule: RuleWriter) -> list[Expr]:
    """Each read of an instance, those of object conditions too, unless they only hear of changes."""
    reads = [part for expr in rule.top.expressions() for part in expr.walk() if part.op == "object"]
    looking = [node for node in rule.top.all_nodes(ObjectCondition) if rule.top.correlation or node.gated]
    return reads + [Expr("object", BOOLEAN, node.instance or (), (node.object, None)) for node in looking]


def _outputs(rule: RuleWriter, origins: Origins, keys: Keys | None) -> list[Output]:
    outputs = [Output(kind) for kind in rule.firings.values()]
    for signal in (node for node in rule.top.own_nodes(Signal) if node not in rule.firings):
        certain = {id(effect) for _, step in signal.steps for effect in certain_effects(step)}
        follows, follows_own = certain_causes(signal, own=False), certain_causes(signal, own=True)
        for effect in (effect for _, step in signal.steps for effect in step.effects()):
            copied = {n: origins.key_part(e, keys) if keys else origins.attribute(e) for n, e in effect.written.items()}
            output = Output(effect.type, {name: at for name, at in copied.items() if at is not None}, rule=rule.name)
            outputs.append(
                replace(output, follows=follows, follows_own=follows_own) if id(effect) in certain else output
            )
    return outputs


def _why_single(rule: RuleWriter) -> str:
    if any(node.silence_per is not None and node.pattern.node for node in rule.top.all_nodes(Signal)):
        return f"a sub-pattern of {rule.name} has a silence that spans sessions"
    if not rule.top.correlation and any(rule.top.all_nodes(Scheduler)):
        return "it has a scheduler and no correlation"
    if not rule.top.correlation and any(n.gated and n.declared.on_change for n in rule.top.all_nodes(ObjectCondition)):
        return "it remembers the last result of each instance that its events name"
    return ""


def session_rule_of(rule: RuleWriter) -> SessionRule:
    correlation, origins = rule.top.correlation, Origins(rule.top)
    assert correlation
    keys: Keys = {kind: correlation.route(kind).attributes for kind in correlation.members}
    lowered = SessionRule(
        rule.name, rule.bind, _outputs(rule, origins, keys), rule.attributes(), single=_why_single(rule)
    )
    for read in _object_reads(rule):
        lowered.objects[read.value[0]] = lowered.objects.get(read.value[0], True) and origins.is_key(read.args, keys)
    lowered.guards = {kind: guard for kind in lowered.attributes if (guard := rule.guard(kind))}
    lowered.gates = {kind: rule.gate(kind) for kind in correlation.members}
    lowered.written, lowered.code = rule, [rule.code]
    lowered.fingerprint, lowered.bind_for_twins = rule.fingerprint, rule.bind
    return lowered


def operator_of(rule: RuleWriter, service: str, place: Place) -> Operator:
    """For a rule without a correlation. It is partitioned by the key by which it reads business objects, if any."""
    origins, attributes, reads = Origins(rule.top), rule.attributes(), _object_reads(rule)
    owner = OperatorId(RULE, rule.name)
    keys: Keys = {}
    names: list[str] = []
    if attributes and not rule.watched:
        names = _common_key(origins, reads, attributes)
        keys = dict.fromkeys(attributes if names else (), names)
    elif not attributes:
        keys = {node: list(node.object.key) for node in rule.top.all_nodes(ObjectCondition) if not node.gated}
    bind = partial(_bind, owner, rule, KeptKey(rule.layout, origins, keys))
    operator = Operator(owner, bind, service, [rule.name], place=place)
    operator.traced, operator.unheard = Traced.WITHOUT_KEY, rule.top.own.unheard
    for kind, read in attributes.items():
        route = Route.by(Binder.of_event(kind), names) if names else Route(ANY)
        operator.intakes.append(Intake(kind, route, frozenset([*read, *names]), rule.guard(kind), rule.gate(kind)))
    if any(rule.top.all_nodes(Scheduler)):
        operator.intakes.append(Intake(FIRST_EVENT, Route(ONE)))
    operator.objects = dict.fromkeys(rule.watched, True)
    operator.reads_objects_in(reads, lambda key: origins.is_key(key, keys))
    operator.outputs = _outputs(rule, origins, keys)
    if rule.watched and attributes:  # its events and its updates go by different keys
        operator.outputs = [replace(output, copies={}) for output in operator.outputs]
    operator.stateless, operator.single, operator.bound = not rule.in_session, _why_single(rule), _describe_bound(rule)
    operator.key = ", ".join(names) or ("the instance" if rule.watched else "")
    operator.state, operator.code = RuleState(owner, {rule.name: rule}), [rule.code]
    return operator


def _bind(owner: OperatorId, rule: RuleWriter, kept_key: KeptKey, wires: Wires) -> Mapping[str, Handler]:
    sessions = Sessions(wires.task, wires.stage, owner, Lifetime(), routing_key=kept_key) if rule.in_session else None
    wires.held["sessions"] = sessions
    code = rule.bind(wires)

    def handler(step: object) -> Handler:
        assert callable(step)
        return sessions.alone(step) if sessions else step

    def on_change(step: Handler, width: int) -> Handler:
        return lambda item, change: step(item, change) if wires.owns(instance_of(change, width)) else None

    if sessions:
        sessions.start([code])
    handlers = {kind: handler(step) for kind, step in code.events.items()}
    for kind in rule.watched:
        handlers[kind.changed.name] = on_change(handler(code.updates[kind.name]), len(kind.key))
    ticks = [(node.beat, node.name, handler(node.tick)) for node in code.schedulers]
    if any(rule.top.all_nodes(Scheduler)):
        clock = Clock(wires.task.store, clock_table(owner), wires.stage, code.rank, ticks)
        handlers[FIRST_EVENT.name] = clock.first_event if ticks else lambda item, event: None
    return handlers


def silence_operator(rule: str, signal: Signal, firing: EventType, service: str) -> Operator:
    span, outputs = signal.silence or 0, signal.reaction.types
    per = [part.text for part in signal.declared.silence_per or ()]

    def bind(wires: Wires) -> Mapping[str, Handler]:
        recent = RecentKeys(wires.task.store, signal.table("silence", rule), wires.stage)
        publishers = [wires.publisher(kind) for kind in outputs]
        return {firing.name: Silence(wires.task, recent, rule, signal.name, span, publishers).handle}

    return Operator(
        OperatorId(SILENCE, rule, signal.name),
        bind,
        service,
        [rule],
        [Intake(firing, Route.by(Binder.of_event(firing), ["key"]))],
        [Output(kind) for kind in outputs],
        key=", ".join(per),
        single="" if signal.silence_per else "its silence is for the whole rule",
        bound=f"a value is kept for {format_duration(span)}",
        state=State(per, holds_events=False, if_changed="its `silence_per` changes", past=Past(span)),
        place=signal.place,
    )


def _common_key(origins: Origins, reads: Iterable[Expr], kinds: Collection[EventType]) -> list[str]:
    """The first key by which it reads an object that is made of attributes which all its event types have."""
    for read in reads:
        names = [origins.attribute(part) or "" for part in read.args]
        if names and all(name in kind.attributes for name in names for kind in kinds):
            return names
    return []


def _describe_bound(rule: RuleWriter) -> str:
    bounds = ["a timer is kept until it fires"] if rule.in_session else []
    if any(node.declared.on_change for node in rule.top.all_nodes(ObjectCondition)):
        bounds.append("one result for each instance")
    return "; ".join(bounds)
