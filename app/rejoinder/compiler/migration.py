"""Carries state from one version of an application to the next. State belongs to names, never to positions.

Each operator's `State` decides what becomes of its rows. This asks them all, and does it to a task's store.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

from rejoinder.compiler.build import Compiled
from rejoinder.compiler.warming import Warm, Warming
from rejoinder.kernel.generations import Generation, Rewrite
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import Program
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import Row
from rejoinder.model.types import TYPE, Event, EventType
from rejoinder.planner.carrying import Unfit, converter, event_converter, fingerprint, same
from rejoinder.planner.operators import Intake, Operator
from rejoinder.planner.restoring import rewrites_from
from rejoinder.planner.state import Carried, Deploy, Host
from rejoinder.sections.object_state import owner_id, values_of


def successor(
    old: Compiled, new: Compiled, version: int, instant: int, reset: Collection[str] = (), warm: Warm | None = None
) -> Program:
    """The program of `new` as it follows `old` at an instant. What cannot keep its state starts empty, or `warm`."""
    warming = Warming(old, new, warm, reset, instant) if warm and warm.names else None
    migration = StateMigration(old, new, {*reset, *(warming.rebuilt if warming else ())}, instant)
    migration.warming = warming
    return replace(new.program, version=version, since=instant, migration=migration)


class StateMigration:
    """`losses` says, by the name that `reset` would take, whose state cannot be kept and why."""

    def __init__(self, old: Compiled, new: Compiled, reset: Collection[str] = (), instant: int = DAWN) -> None:
        self._old, self._new = old.plan, new.plan
        self._old_types, self._new_types = _types(old), _types(new)
        self._events: dict[str, Callable[[Event], Event] | None] = {}
        self._successors = {operator.id: operator for operator in new.plan.operators}
        self._hosts: dict[str, list[Host]] = defaultdict(list)
        for operator in new.plan.operators:
            for rule in operator.rules:
                self._hosts[rule].append(Host(operator.id, operator.service))
        self.warming: Warming | None = None
        self.losses: dict[str, str] = {}
        self.notes: dict[str, list[str]] = {}  # by rule
        self._kept: dict[OperatorId | None, Carried] = {}
        for operator in old.plan.stage_of:
            outcome = operator.state.carry(self._deploy_for(operator, reset, instant))
            self.losses |= {name: why for name, why in outcome.losses.items() if name not in self.losses}
            self.notes |= outcome.notes
            if outcome.kept:
                self._kept[operator.id] = outcome
        self.snapshots = frozenset(self._empty_copies())

    def move(self, store: Store) -> None:
        for table, operator in store.release().items():
            outcome = self._kept.get(operator)
            if operator is None or outcome is None or table in outcome.deleted:
                store.generations.delete(table)
            elif table in outcome.rewrites:
                generation = Generation(table, "outdated", self._old.specs[operator], True, outcome.is_urgent)
                store.outdate(generation, outcome.rewrites[table])

    def resume(self, store: Store) -> None:
        for outdated in store.generations.outdated():
            table, spec = outdated.generation.table, outdated.generation.spec
            if spec and outdated.generation.is_of_last_version:
                relayout = rewrites_from(spec, self._old).get(table, same)
                outdated.rewrite = partial(_in_turn, relayout, self._kept[spec.id].rewrites.get(table, same))

    def event(self, event: Event) -> Event | None:
        name = event[TYPE]
        if name not in self._events:
            try:
                self._events[name] = event_converter(self._old_types[name], self._new_types[name])
            except (KeyError, Unfit):
                self._events[name] = None
        convert = self._events[name]
        return convert(event) if convert else None

    def _deploy_for(self, old: Operator, reset: Collection[str], instant: int) -> Deploy:
        new = self._successors.get(old.id)
        return Deploy(
            instant,
            reset,
            old.rules or [old.id.name],
            bool(old.bound),
            self._old.specs[old.id],
            self._new.specs.get(old.id),
            new.state if new else None,
            self._hosts,
            partial(self._check_place, old),
            partial(_check_types, old, self._new_types),
        )

    def _check_place(self, old: Operator) -> None:
        """State never moves to another service or partition."""
        new = self._successors[old.id]
        before, after = self._old.specs[old.id].routing, self._new.specs[new.id].routing
        if before.service != after.service:
            raise Unfit(f"it moves from the service {before.service} to {after.service}")
        if after.home and not before.home:
            raise Unfit(f"it moves to one partition: {new.single}")
        if before.home and not after.home:
            raise Unfit("it spreads from one partition to all")
        if before.home != after.home:
            raise Unfit("it moves to another partition, since it joins or leaves a circle")
        _check_keys(old, new)

    def _empty_copies(self) -> set[str]:
        """Also drops the copies that no longer hold what their readers need."""
        before = {operator.id: operator for operator in self._old.stage_of}
        empty = set()
        for operator in self._new.stage_of:
            outcome = self._kept.get(operator.id)
            old = before[operator.id].objects if outcome else {}
            held = {kind.name: (by_key, values_of(kind)) for kind, by_key in old.items()}
            for kind, by_key in operator.objects.items():
                owner = self._kept.get(owner_id(kind))
                if not owner or owner.rewrites or held.get(kind.name) != (by_key, values_of(kind)):
                    empty.add(kind.name)
                    if outcome:
                        outcome.deleted.add(operator.id.table_of_copy(kind.name))
        return empty


def _in_turn(first: Rewrite, second: Rewrite, row: Row) -> Row | None:
    between = first(row)
    rewritten: Row | None = between and second(between)
    return rewritten


def _types(compiled: Compiled) -> dict[str, EventType]:
    rows = (kind for source in compiled.program.sources.values() for kind in source.event_types())
    return {kind.name: kind for kind in (*compiled.application.types, *rows)}


def _check_types(old: Operator, types: Mapping[str, EventType]) -> None:
    for intake in old.intakes:
        after = types[intake.type.name].attributes if intake.type.name in types else {}
        for name, attribute in intake.type.attributes.items():
            is_read = intake.attributes is None or name in intake.attributes
            if is_read and name in after and converter(attribute.type, after[name].type) is not same:
                raise Unfit(f"it keeps {intake.type.name}.{name}, whose type changes")


def _check_keys(old: Operator, new: Operator) -> None:
    before, after = _routes(old), _routes(new)
    kinds = _kinds_of_key(old), _kinds_of_key(new)
    if (all(kinds) and kinds[0] != kinds[1]) or any(route != after.get(name, route) for name, route in before.items()):
        raise Unfit("the key that it is partitioned by changes")


def _own_intakes(operator: Operator) -> list[Intake]:
    copies = {kind.changed for kind in operator.objects}
    return [intake for intake in operator.intakes if intake.type not in copies]


def _routes(operator: Operator) -> dict[str, object]:
    return {i.type.name: (i.route.how, [*map(fingerprint, i.route.key)]) for i in _own_intakes(operator)}


def _kinds_of_key(operator: Operator) -> list[str]:
    key = next((intake.route.key for intake in _own_intakes(operator) if intake.route.key), ())
    return ["long" if part.type.is_whole else part.type.kind for part in key]
