"""Puts operators into stages, and says where each event goes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

from rejoinder.expressions.tree import Binder
from rejoinder.kernel.packing import pack, unpack
from rejoinder.kernel.program import SENSE, Sender, StagePlan
from rejoinder.kernel.state import OperatorId, Routing, StateSpec
from rejoinder.model.channels import Sink, Source
from rejoinder.model.types import EventType
from rejoinder.planner.circles import Edge, components, keeps_its_key
from rejoinder.planner.operators import ALL, DEFAULT_SERVICE, ONE, Intake, Operator, Route, attribute_name
from rejoinder.planner.origins import unchecked_origin

Taker = tuple[Operator, Intake]


@dataclass(eq=False)
class Circle:
    operators: list[Operator]

    @property
    def rules(self) -> list[str]:
        return sorted({rule for operator in self.operators for rule in operator.rules})


@dataclass
class Channel:
    """Carries one type to the operators of one stage. Each group of them has its own route, and a bit in the item."""

    number: int
    stage: Sender
    type: EventType
    groups: list[list[Taker]]
    circle: Circle | None  # set if it leads from a circle into the same, and so stays in its task

    @property
    def attributes(self) -> frozenset[str] | None:
        read = [intake.attributes for group in self.groups for _, intake in group]
        return None if None in read else frozenset(name for names in read for name in names or ())


@dataclass
class Destinations:
    """Where the events of one type from one producer go."""

    sinks: tuple[str, ...]
    inline: list[Taker]  # stateless operators, which run at once
    channels: list[Channel]


@dataclass
class Plan:
    """The first fields are given, and `lay_out` works out the rest."""

    name: str  # the application's
    operators: list[Operator]
    sources: Mapping[str, Source]
    sinks: Mapping[str, Sink]
    heard: Mapping[str, frozenset[str] | None]  # by service: its `from`
    before: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # the `places` of the previous version
    optimised: Callable[[], Plan] | None = None  # only if the optimiser is off: the plan that it would have made
    stage_of: dict[Operator, Sender] = field(default_factory=dict)  # all but the stateless
    runs_in: dict[Operator, set[Sender]] = field(default_factory=dict)
    circle_of: dict[Operator, Circle] = field(default_factory=dict)
    senders: dict[Sender, set[Sender]] = field(default_factory=lambda: defaultdict(set))
    takers: dict[EventType, list[Taker]] = field(default_factory=lambda: defaultdict(list))
    deaf: dict[EventType, list[Operator]] = field(default_factory=lambda: defaultdict(list))  # by their `unheard`
    channels: dict[Any, Channel] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    _deliveries: dict[Any, Destinations] = field(default_factory=dict)

    @property
    def stages(self) -> tuple[StagePlan, ...]:
        ordered = sorted(self.senders, key=lambda stage: stage[::-1])
        return tuple(StagePlan(*stage, tuple(sorted(self.senders[stage]))) for stage in ordered)

    def hears(self, operator: Operator, origin: str | None, kind: EventType) -> bool:
        """An origin of None is a file of envelopes that no source could have given."""
        if operator.hears is not None:
            return origin in operator.hears
        if kind.internal or origin is None:
            return True
        heard = self.heard.get(operator.service or "")
        return origin not in map(unchecked_origin, self.sources) and (heard is None or origin in heard)

    def home(self, operator: Operator) -> str:
        """The name whose hash gives the one partition of an operator that has only one."""
        together = self.circle_of[operator].operators if operator in self.circle_of else [operator]
        homes = (self.before[o.name][1] for o in together if o.name in self.before)
        return next(filter(None, homes), together[0].name)

    @property
    def places(self) -> dict[str, tuple[str, str]]:
        """Each operator's service, and its home if it has one."""
        return {o.name: (service, self.home(o) if o.single else "") for o, (service, _) in self.stage_of.items()}

    @cached_property
    def keep_alive_channels(self) -> dict[Operator, int]:
        """They are numbered after the channels of events."""
        expiring = (operator for operator in self.operators if operator.expire is not None)
        return {operator: number for number, operator in enumerate(expiring, len(self.channels))}

    def delivery(self, kind: EventType, origin: str | None, producer: Operator | None = None) -> Destinations:
        circle = self.circle_of.get(producer) if producer else None
        ignoring = tuple(operator for operator in self.deaf.get(kind, ()) if operator.ignores(producer, kind))
        identity = kind, origin, circle, ignoring
        if identity not in self._deliveries:
            takers = [t for t in self.takers.get(kind, ()) if self.hears(t[0], origin, kind) and t[0] not in ignoring]
            by_stage: dict[tuple[Sender, Circle | None], list[Taker]] = defaultdict(list)
            for operator, intake in takers:
                if operator in self.stage_of:
                    inside = circle if circle and self.circle_of.get(operator) is circle else None
                    by_stage[self.stage_of[operator], inside].append((operator, intake))
            channels = [self._channel(kind, stage, inside, found) for (stage, inside), found in by_stage.items()]
            inline = [taker for taker in takers if taker[0] not in self.stage_of]
            self._deliveries[identity] = Destinations(self._sinks(kind, origin), inline, channels)
        return self._deliveries[identity]

    def delivery_from(self, operator: Operator, kind: EventType) -> Destinations:
        return self.delivery(kind, operator.origin or operator.service, operator)

    def _sinks(self, kind: EventType, origin: str | None) -> tuple[str, ...]:
        if kind.internal or (origin or "") in map(unchecked_origin, self.sources):
            return ()
        made = origin is not None and origin not in self.sources
        return tuple(
            name
            for name, sink in sorted(self.sinks.items())
            if (made if sink.types is None else kind in sink.types)
            and (sink.origins is None or origin is None or origin in sink.origins)
        )

    def _channel(self, kind: EventType, stage: Sender, circle: Circle | None, takers: list[Taker]) -> Channel:
        identity = kind.name, circle is not None, *(operator.name for operator, _ in takers)
        if identity not in self.channels:
            groups: dict[Any, list[Taker]] = defaultdict(list)
            for operator, intake in takers:
                route = intake.route
                alike = self.home(operator) if route.how == ONE else route.attributes or (route.key and operator.name)
                groups[None if circle else (route.how, alike)].append((operator, intake))
            self.channels[identity] = Channel(len(self.channels), stage, kind, list(groups.values()), circle)
        return self.channels[identity]

    def operators_of(self, service: str) -> list[Operator]:
        return [operator for operator, stage in self.stage_of.items() if stage[0] == service]

    @cached_property
    def specs(self) -> dict[OperatorId, StateSpec]:
        return {operator.id: self._spec(operator, operator.state.layout) for operator in self.stage_of}

    def _spec(self, operator: Operator, layout: object) -> StateSpec:
        keys = {i.type.name: [attribute_name(part) or part.text for part in i.route.key] for i in operator.intakes}
        routing = Routing(self.stage_of[operator][0], self.home(operator) if operator.single else "", keys)
        return StateSpec(operator.id, routing, operator.state.tables, unpack(pack(layout)))

    def specs_in_format_1(self) -> dict[OperatorId, StateSpec]:
        """It stored none. Its layouts are those that the optimiser gives, and the pinned release holds it to that."""
        plan = self.optimised() if self.optimised else self
        return {operator.id: plan._spec(operator, operator.state.layout_in_format_1()) for operator in plan.stage_of}

    @property
    def shape(self) -> int:
        """Of the wire: what a channel's number, an item's bits and an event's positions mean.

        Nothing that the optimiser decides is in it. A receiver takes whole and cut-down events, and keep-alives.
        """
        operators = [(o.name, o.rules, self.stage_of[o], bool(o.single)) for o in self.operators if o in self.stage_of]
        channels = [
            (identity, [(attribute.name, str(attribute.type)) for attribute in channel.type.attributes.values()])
            for identity, channel in self.channels.items()
        ]
        keys = [i.route.attributes for o in self.operators if o in self.stage_of for i in o.intakes]
        senders = [(stage.service, stage.number, stage.senders) for stage in self.stages]
        return int.from_bytes(blake2b(pack((operators, channels, keys, senders)), digest_size=7).digest())


def lay_out(plan: Plan) -> None:
    plan.operators.sort(key=lambda operator: operator.name)
    for operator in plan.operators:
        _complete(operator)
        for kind in operator.unheard:
            plan.deaf[kind].append(operator)
    plan.edges = list(_edges(plan))
    outgoing: dict[Operator, list[Edge]] = defaultdict(list)
    incoming: dict[Operator, list[Edge]] = defaultdict(list)
    for edge in plan.edges:
        outgoing[edge.producer].append(edge)
        incoming[edge.consumer].append(edge)
    for component in components(plan.operators, lambda operator: (edge.consumer for edge in outgoing[operator])):
        _place(plan, component, [e for o in component for e in incoming[o]], outgoing[component[0]])
    for operator in plan.operators:
        if operator.single:
            operator.intakes = [replace(intake, route=Route(ONE)) for intake in operator.intakes]
        for intake in operator.intakes:
            plan.takers[intake.type].append((operator, intake))
    number_channels(plan)


def _edges(plan: Plan) -> Iterator[Edge]:
    takers: dict[EventType, list[Operator]] = defaultdict(list)
    for operator in plan.operators:
        for intake in operator.intakes:
            takers[intake.type].append(operator)
    for producer in plan.operators:
        for output in producer.outputs:
            for consumer in takers[output.type]:
                hears = plan.hears(consumer, producer.origin or producer.service, output.type)
                if hears and not consumer.ignores(producer, output.type):
                    yield Edge(producer, output, consumer)


def _complete(operator: Operator) -> None:
    """Feeds the operator's copies of business objects."""
    if any(intake.route.how == ONE for intake in operator.intakes):
        operator.single = operator.single or "it has no key"
    operator.stateless = operator.stateless and not operator.objects and not operator.single
    for kind, by_key in operator.objects.items():
        route = Route.by(Binder.of_event(kind.changed), kind.key_names) if by_key else Route(ALL)
        operator.intakes.append(Intake(kind.changed, route))


def _place(plan: Plan, component: list[Operator], incoming: list[Edge], onward: list[Edge]) -> None:
    inner = [edge for edge in incoming if edge.producer in component]
    senders = {sender for edge in incoming if edge not in inner for sender in plan.runs_in[edge.producer]}
    senders.add((SENSE, 0))  # a file can hold events of any type, and a test case can start objects off
    if not inner and component[0].stateless:
        plan.runs_in[component[0]] = senders
        return
    if inner:
        _close_circle(plan, component, inner)
    stage = _service_for(plan, component, incoming, onward), 1 + max(number for _, number in senders)
    plan.senders[stage] |= senders
    for operator in component:
        operator.service = operator.service or stage[0]
        plan.stage_of[operator], plan.runs_in[operator] = stage, {stage}


def _service_for(plan: Plan, component: list[Operator], incoming: list[Edge], onward: list[Edge]) -> str:
    """The one that is named, or else the one that it had, or else that of a neighbour."""
    named = sorted(operator.service for operator in component if operator.service)
    had = [plan.before[o.name][0] for o in component if o.name in plan.before and plan.before[o.name][0] in plan.heard]
    nearby = [*named, *had, *(e.producer.service for e in incoming), *(e.consumer.service for e in onward)]
    return next(filter(None, nearby), DEFAULT_SERVICE)


def _close_circle(plan: Plan, component: list[Operator], edges: list[Edge]) -> None:
    plan.circle_of |= dict.fromkeys(component, Circle(component))
    if not keeps_its_key(component, edges):
        for operator in component:
            operator.single = operator.single or "it is in a circle that does not keep one key"


def number_channels(plan: Plan) -> None:
    """Every task must find the same numbers, so none is given out later."""
    origins = [None, *sorted(plan.sources), *map(unchecked_origin, sorted(plan.sources))]
    for kind in sorted(plan.takers, key=lambda kind: kind.name):
        for origin in origins:
            plan.delivery(kind, origin)
    for operator in plan.operators:
        for output in operator.outputs:
            plan.delivery_from(operator, output.type)
