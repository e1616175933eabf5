"""Decides what becomes of each operator's state at a deploy, and does it to a task's store."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.state import table_name
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import WAKE, Row
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.types import Event, EventType
from rejoinder.notations.rules.correlations import Correlation, Correlations
from rejoinder.notations.rules.migration.sessions import SessionMigration, check_keys
from rejoinder.notations.rules.migration.slots import SlotMigration
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.scheduler import Scheduler
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.patterns.rule_code import RuleWriter, WrittenRules
from rejoinder.planner.carrying import Unfit, converter, event_converter, fingerprint, same
from rejoinder.planner.operators import Operator
from rejoinder.sections.instances import STATE, VALUES, Entity
from rejoinder.sections.objects import owner_id

Rewrite = Callable[[Any, int], Any]  # takes a row and the instant; None deletes the row


class StateMigration:
    """`losses` says, by the name that `reset` would take, whose state cannot be kept and why."""

    def __init__(self, old: Compiled, new: Compiled, reset: Collection[str] = ()) -> None:
        self._old, self._new, self._reset = old, new, reset
        self.losses: dict[str, str] = {}
        self.notes: dict[str, list[str]] = defaultdict(list)  # by rule
        self._kept: set[str] = set()  # operators
        self._gone: set[str] = set()  # tables of those operators that go all the same
        self._rewrites: dict[tuple[str, str], Rewrite] = {}  # by operator and table
        self._events: dict[str, Callable[[Event], Event] | None] = {}
        self._types = _types(old), _types(new)
        operators = {operator.name: operator for operator in new.plan.stage_of}
        self._places = {rule: o for o in new.plan.operators for rule in o.rules if not o.name.startswith("silence ")}
        for operator in old.plan.stage_of:
            self._decide(operator, operators.get(operator.name))
        self.snapshots = frozenset(self._empty_copies({o.name: o for o in old.plan.stage_of}))

    def move(self, store: Store, service: str, instant: int) -> None:
        for table, operator in store.release().items():
            if operator not in self._kept or table in self._gone:
                store.delete(table)
            elif rewrite := self._rewrites.get((operator, table)):
                store.rewrite(table, partial(_at, rewrite, instant))

    def event(self, event: Event) -> Event | None:
        if event[0] not in self._events:
            try:
                self._events[event[0]] = event_converter(self._types[0][event[0]], self._types[1][event[0]])
            except (KeyError, Unfit):
                self._events[event[0]] = None
        convert = self._events[event[0]]
        return convert(event) if convert else None

    def _decide(self, old: Operator, new: Operator | None) -> None:
        if old.name.startswith(("sessions ", "rule ")):
            return self._decide_rules(old, new)
        names = old.rules or [old.name.partition(" ")[2]]
        if not new or any(name in self._reset for name in names):
            return None
        try:
            self._check_place(old, new)
            if old.name.startswith("object "):
                self._move_object(old.name, self._old.context.objects[names[0]], self._new.context.objects[names[0]])
            elif not old.name.startswith(("silence ", "dedupe ")):
                self._check_shape(old, new)
            self._kept.add(old.name)
        except Unfit as why:
            if old.bound:
                self.losses.setdefault(names[0], str(why))
        return None

    def _check_place(self, old: Operator, new: Operator) -> None:
        """State never moves to another service or partition."""
        services = self._old.plan.stage_of[old][0], self._new.plan.stage_of[new][0]
        if services[0] != services[1]:
            raise Unfit(f"it moves from the service {services[0]} to {services[1]}")
        if new.single and not old.single:
            raise Unfit(f"it moves to one partition: {new.single}")
        if old.single and not new.single:
            raise Unfit("it spreads from one partition to all")
        if old.single and self._old.plan.home(old) != self._new.plan.home(new):
            raise Unfit("it moves to another partition, since it joins or leaves a circle")
        before, after = _routes(old), _routes(new)
        keys = [next((r[1] for r in routes.values() if r[1]), []) for routes in (before, after)]
        unlike = all(keys) and [part[2] for part in keys[0]] != [part[2] for part in keys[1]]
        if unlike or any(route != after.get(name, route) for name, route in before.items()):
            raise Unfit("the key that it is partitioned by changes")
        if old.name.startswith("silence ") and self._silence_keys(self._old, old) != self._silence_keys(self._new, new):
            raise Unfit("its `silence_per` changes")

    @staticmethod
    def _silence_keys(compiled: Compiled, operator: Operator) -> object:
        rule = compiled.context.of(WrittenRules)[operator.rules[0]]
        return next(
            n.declared.silence_per or [] for n, kind in rule.firings.items() if kind is operator.intakes[0].type
        )

    def _check_shape(self, old: Operator, new: Operator) -> None:
        if old.shape != new.shape:
            raise Unfit("it would keep something else than it does now")
        for intake in old.intakes:
            after = self._types[1].get(intake.type.name)
            for name, attribute in intake.type.attributes.items() if after else ():
                read = after and name in after.attributes and (intake.attributes is None or name in intake.attributes)
                if after and read and converter(attribute.type, after.attributes[name].type) is not same:
                    raise Unfit(f"it keeps {after.name}.{name}, whose type changes")

    def _move_object(self, name: str, old: BusinessObject, new: BusinessObject) -> None:
        behaviours = old.settings.behaviour, new.settings.behaviour
        if old.section != new.section or type(behaviours[0]) is not type(behaviours[1]):
            raise Unfit("it becomes another kind of business object")
        if len(old.key) != len(new.key) or {*map(converter, old.key.values(), new.key.values())} - {same}:
            raise Unfit("its key changes")
        parts = {n: converter(a.type, new.attributes[n].type) for n, a in old.attributes.items() if n in new.attributes}
        is_entity, expire = isinstance(behaviours[1], Entity), new.settings.expire
        if not is_entity and (list(old.attributes) != list(new.attributes) or {*parts.values()} - {same}):
            raise Unfit("the type of its value changes")
        if any(t.optional and not new.attributes[n].type.optional for n, t in old.declared.items() if n in parts):
            raise Unfit("an attribute that can be null no longer can")
        reshaped = is_entity and (_values(old) != _values(new) or bool({*parts.values()} - {same}))

        def rewrite(row: Row, instant: int) -> Row:
            if reshaped:
                row[STATE] = {n: parts[n](value) for n, value in row[STATE].items() if n in parts}
                row[VALUES] = [row[STATE].get(n, attribute.default) for n, attribute in new.attributes.items()]
            if expire != old.settings.expire:
                row[WAKE] = NEVER if expire is None else instant
            return row

        if reshaped or expire != old.settings.expire:
            self._rewrites[name, owner_id(new).table()] = rewrite

    def _decide_rules(self, old: Operator, new: Operator | None) -> None:
        """For the operator of a correlation set, or of a rule without one."""
        sets = _correlation(self._old, old), new and _correlation(self._new, new)
        trouble = ""
        try:
            if new:
                self._check_place(old, new)
            if sets[0] and sets[1]:
                check_keys(sets[0], sets[1])
        except Unfit as why:
            trouble = str(why)
        sessions = SessionMigration()
        for name in old.rules:
            try:
                self._decide_rule(name, old, trouble, sessions)
            except Unfit as why:
                if _holds_state(self._old.context.of(WrittenRules).get(name)):
                    self.losses.setdefault(name, str(why))
        if not new or trouble:
            return
        self._kept.add(old.name)
        before, after = (
            [c.context.of(WrittenRules)[name] for name in o.rules if name in c.context.of(WrittenRules)]
            for c, o in ((self._old, old), (self._new, new))
        )
        for rule in before:
            self._gone |= _own_tables(
                rule, None if rule.name not in sessions.kept else self._new.context.of(WrittenRules)
            )
        watching = [r.name for r in after if sets[1] and any(not n.gated for n in r.top.all_nodes(ObjectCondition))]
        sessions.newcomers += [name for name in watching if name not in sessions.kept]
        beats = [{n.every for r in rules for n in r.top.all_nodes(Scheduler)} for rules in (before, after)]
        sessions.ticks, sessions.drops = bool(beats[1]), sessions.drops or len(sessions.kept) < len(old.rules)
        if sets[0] and sets[1]:
            lifetime = sets[1].lifetime
            sessions.retimed = sets[0].lifetime != lifetime or beats[0] != beats[1]
            counts = lifetime.linger or sum(lifetime.complete.values()) > 1
            watches = any(any(rule.top.all_nodes(ObjectCondition)) for rule in after)
            sessions.keeps_empty = bool(sets[1].bridged or counts or beats[1] or watches)
        untouched = {name for name, slots in sessions.kept.items() if slots is None}
        sessions.parting = [t for t in old.twins if t not in new.twins or not untouched >= t.lengths.keys()]
        table = table_name("sessions", sets[0].name) if sets[0] else old.id.table()
        if sessions.is_needed:
            self._rewrites[old.name, table] = self._rewrites[old.name, f"{table} closed"] = sessions.move

    def _decide_rule(self, name: str, operator: Operator, trouble: str, sessions: SessionMigration) -> None:
        if name not in self._places or name in self._reset:
            return
        place = self._places[name]
        if place.service != operator.service:
            raise Unfit(f"it moves from the service {operator.service} to {place.service}")
        if place.name != operator.name:
            raise Unfit("its correlation changes")
        if trouble:
            raise Unfit(trouble)
        old, new = self._old.context.of(WrittenRules).get(name), self._new.context.of(WrittenRules).get(name)
        if bool(old) != bool(new):
            raise Unfit("it changes between a rule and a Python service")
        slots = SlotMigration(old, new) if old and new else None
        sessions.kept[name] = slots if slots and slots.is_needed else None
        sessions.newcomers += [name] if slots and slots.fresh else []
        self.notes[name] += slots.notes if slots else ()

    def _empty_copies(self, before: dict[str, Operator]) -> set[str]:
        """Also drops the copies that no longer hold what their readers need."""
        empty = set()
        for operator in self._new.plan.stage_of:
            old = before[operator.name].objects if operator.name in self._kept else {}
            held = {kind.name: (by_key, _values(kind)) for kind, by_key in old.items()}
            for kind, by_key in operator.objects.items():
                owner = f"object {kind.name}"
                changed = owner not in self._kept or (owner, owner_id(kind).table()) in self._rewrites
                if changed or held.get(kind.name) != (by_key, _values(kind)):
                    self._gone.add(operator.id.table_of_copy(kind.name))
                    empty.add(kind.name)
        return empty


def _at(rewrite: Rewrite, instant: int, row: Any) -> Any:
    return rewrite(row, instant)


def _types(compiled: Compiled) -> dict[str, EventType]:
    rows = (kind for source in compiled.program.sources.values() for kind in source.event_types())
    return {kind.name: kind for kind in (*compiled.application.types, *rows)}


def _routes(operator: Operator) -> dict[str, tuple[str, list[Any]]]:
    copies = {kind.changed for kind in operator.objects}
    return {
        intake.type.name: (intake.route.how, [*map(fingerprint, intake.route.key)])
        for intake in operator.intakes
        if intake.type not in copies
    }


def _values(kind: BusinessObject) -> list[object]:
    return [(attribute.name, str(attribute.type), attribute.default) for attribute in kind.attributes.values()]


def _correlation(compiled: Compiled, operator: Operator) -> Correlation | None:
    sets = compiled.context.of(Correlations)
    return next((sets[name] for name in sets if operator.name == f"sessions {name} in {operator.service}"), None)


def _holds_state(rule: RuleWriter | None) -> bool:
    """A Python service, which has no writer, may hold anything."""
    return not rule or bool(rule.in_session and rule.layout.slots) or bool(_own_tables(rule, None) - {_clock(rule)})


def _clock(rule: RuleWriter) -> str:
    return table_name("rule", rule.name, "clock")


def _own_tables(old: RuleWriter, after: dict[str, RuleWriter] | None) -> set[str]:
    """Those outside its sessions that must go: all, or those of nodes that are different `after`. A clock always
    starts again, which changes no tick."""
    nodes = {node.path: node for node in after[old.name].top.all_nodes()} if after else {}
    tables = {_clock(old)}
    for signal in old.top.all_nodes(Signal):
        new = nodes.get(signal.path)
        stays = isinstance(new, Signal) and new.declared.silence_per == signal.declared.silence_per
        if signal.silence_per is not None and signal.pattern.node and not stays:
            tables.add(signal.table("silence", old.name))
    for node in old.top.all_nodes(ObjectCondition):
        new = nodes.get(node.path)
        stays = isinstance(new, ObjectCondition) and new.declared.object == node.declared.object
        if node.declared.on_change and not old.top.correlation and not stays:
            tables.add(node.table("results", old.name))
    return tables
