"""The part of a plan that some names' state depends on, and how much history that part needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from rejoinder.expressions.emitter import function_of_event
from rejoinder.expressions.tree import Expr
from rejoinder.kernel.failures import CannotDo
from rejoinder.kernel.order import NEVER, Handler, Item
from rejoinder.kernel.packing import pack
from rejoinder.model.types import STRING, Event, EventType
from rejoinder.planner.operators import FIRST_EVENT, KEY, Intake, Operator, Wires
from rejoinder.planner.past import Reach
from rejoinder.planner.plan import Circle, Plan, number_channels


def names_of(operator: Operator) -> list[str]:
    """As `--reset` takes them."""
    return operator.rules or [operator.id.name]


def holders_in(plan: Plan) -> dict[str, list[Operator]]:
    """By name: the operators that remember something of the past for it."""
    found: dict[str, list[Operator]] = defaultdict(list)
    for operator in (operator for operator in plan.stage_of if operator.bound):
        for name in filter(operator.state.past.matters_to, names_of(operator)):
            found[name].append(operator)
    return dict(found)


class Ancestry:
    """The operators that hold the state of `names`, and all that feed them."""

    def __init__(self, plan: Plan, names: Collection[str]) -> None:
        self._plan = plan
        self.holders: dict[Operator, list[str]] = defaultdict(list)
        for name, operators in holders_in(plan).items():
            for operator in operators if name in names else ():
                self.holders[operator].append(name)
        # A holder's other rules may go wrong in the replay, unless another operator there needs what they make.
        feeding: set[Operator] = set()
        while feeding != (found := self._trace_back(feeding)):
            feeding = found
        self.sources = {name for operator in self._consumers for name in self._sources_of(operator)}
        self.reaches = {operator: self._reach_of(operator) for operator in self._consumers}

    def _trace_back(self, feeding: set[Operator]) -> set[Operator]:
        """Finds the operators, if just these holders feed others. Gives the holders that then do."""
        self._producers: dict[Operator, set[Operator]] = defaultdict(set)
        unneeded = {o: _unneeded_changes(o, names) for o, names in self.holders.items() if o not in feeding}
        for edge in self._plan.edges:
            if edge.output.type not in unneeded.get(edge.consumer, ()):
                self._producers[edge.consumer].add(edge.producer)
        self._consumers: dict[Operator, set[Operator]] = {operator: set() for operator in self.holders}
        waiting = list(self.holders)
        while waiting:
            for producer in self._producers[consumer := waiting.pop()]:
                waiting += [producer] if producer not in self._consumers else []
                self._consumers.setdefault(producer, set()).add(consumer)
        return {operator for operator in self.holders if self._consumers[operator]}

    def _sources_of(self, operator: Operator) -> list[str]:
        taken = {intake.type for intake in operator.intakes}
        sources = self._plan.sources.items()
        return [name for name, source in sources if not taken.isdisjoint([FIRST_EVENT, *source.event_types()])]

    def _reach_of(self, operator: Operator) -> Reach:
        """Tables are always read from their beginning."""
        only_tables = all(self._plan.sources[name].table for name in self._sources_of(operator))
        if operator in self._plan.circle_of and self._consumers[operator]:
            return Reach()
        if operator.stateless or (only_tables and not self._producers[operator]):
            return Reach(0, slides=True)
        names = names_of(operator) if self._consumers[operator] else self.holders[operator]
        return operator.state.past.reach(names)

    def stretches(self, margin: int) -> dict[Operator, range]:
        """For each, as lengths before the present: from where on its results must be right, up to how far back its
        inputs must be for that. One that does not slide gets `margin` times its span, for its keys to fall idle."""
        if any(reach.span >= NEVER for reach in self.reaches.values()):
            return dict.fromkeys(self.reaches, range(NEVER))

        @cache
        def stretch(operator: Operator) -> range:
            span, slides = self.reaches[operator]
            right_from = max((stretch(consumer).stop for consumer in self._consumers[operator]), default=0)
            return range(right_from, min(NEVER, right_from + span * (1 if slides else margin)))

        return {operator: stretch(operator) for operator in self.reaches}

    def back(self, margin: int = 1) -> int:
        return max((stretch.stop for stretch in self.stretches(margin).values()), default=0)

    def plan(self, watches: Mapping[Operator, IdleWatch]) -> Plan:
        """It has no sinks. Each operator keeps its stage and its partitions, so its rows fit the whole plan's tasks."""
        whole = self._plan
        own = {o: _rehearsed(o, watches.get(o)) for o in whole.operators if o in self._consumers}
        plan = Plan(whole.name, list(own.values()), whole.sources, {}, whole.heard, whole.places, whole.optimised)
        plan.senders = whole.senders
        plan.stage_of = {own[o]: stage for o, stage in whole.stage_of.items() if o in own}
        for circle in {circle for operator, circle in whole.circle_of.items() if self._consumers.get(operator)}:
            members = [own[operator] for operator in circle.operators]
            plan.circle_of |= dict.fromkeys(members, Circle(members))
        for operator in plan.operators:
            for kind in operator.unheard:
                plan.deaf[kind].append(operator)
            for intake in operator.intakes:
                plan.takers[intake.type].append((operator, intake))
        number_channels(plan)
        return plan


def _unneeded_changes(operator: Operator, names: Collection[str]) -> set[EventType]:
    return {kind.changed for kind in operator.objects if not operator.state.past.depends_on(kind, names)}


def _rehearsed(operator: Operator, watch: IdleWatch | None) -> Operator:
    """Every event of a session gets through, since one keep-alive can stand for events on both sides of the instant."""
    if operator.expire is None and not watch:
        return operator
    intakes = [replace(intake, gate=None, guard=None) for intake in operator.intakes]
    return replace(operator, intakes=intakes, bind=watch.around(operator) if watch else operator.bind)


class IdleWatch:
    """Finds out whether every key of an operator fell idle, so that no state of it can stem from before the replay.

    Its inputs are right from `begins` on, and its results must be from `ends` on.
    """

    def __init__(self, span: int, begins: int, ends: int) -> None:
        self._span, self._begins, self._ends = span, begins, ends
        self._alive: dict[bytes | None, int] = {}  # the last event of each key that has not been idle since `begins`
        self._latest = begins

    @property
    def is_sure(self) -> bool:
        return self._latest + self._span < self._ends

    def around(self, operator: Operator) -> Callable[[Wires], Mapping[str, Handler]]:
        copies = {kind.changed for kind in operator.objects}
        intakes = [intake for intake in operator.intakes if intake.type not in copies]
        is_keyed = all(i.route.how == KEY and i.route.key and not i.route.null_to_all for i in intakes)
        keys = {intake.type.name: _key_function(intake) if is_keyed else None for intake in intakes}

        def bind(wires: Wires) -> Mapping[str, Handler]:
            handlers = operator.bind(wires)
            return {**handlers, **{kind: self._noting(key_of, handlers[kind]) for kind, key_of in keys.items()}}

        return bind

    def _noting(self, key_of: Callable[[Event], Any] | None, handle: Handler) -> Handler:
        def noting(item: Item, event: Event) -> None:
            if self._begins <= item[0] < self._ends:
                self._note(item[0], _packed_key(key_of, event))
            handle(item, event)

        return noting

    def _note(self, now: int, key: bytes | None) -> None:
        if now - self._alive.get(key, self._begins) <= self._span:
            self._alive[key] = max(now, self._alive.get(key, now))
            self._latest = max(self._latest, now)


def _key_function(intake: Intake) -> Callable[[Event], Any] | None:
    binders = [binder for part in intake.route.key for binder, _ in part.fields()]
    return function_of_event(Expr("tuple", STRING, intake.route.key), binders[0]) if binders else None


def _packed_key(key_of: Callable[[Event], Any] | None, event: Event) -> bytes | None:
    try:
        return pack(key_of(event)) if key_of else None
    except CannotDo:
        return None
