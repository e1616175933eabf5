"""What rules owe to the past, and how one rule's replayed state gets into the sessions that it shares with others."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rejoinder.kernel.logs import Logs, pack_whole
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.kernel.state import OperatorId
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.calendars.lengths import Span
from rejoinder.notations.rules.correlations import Correlation
from rejoinder.notations.rules.migration.grafts import BridgedGraft, SessionGraft, Wanted
from rejoinder.notations.rules.migration.slots import SlotMigration
from rejoinder.notations.rules.nodes.join import JoinNode
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.scheduler import Scheduler
from rejoinder.notations.rules.nodes.timer import Timer
from rejoinder.notations.rules.operators.bridges import alias_table
from rejoinder.notations.rules.operators.sessions import RULES, tables_of
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.operators.watchers import watcher_table
from rejoinder.notations.rules.patterns.graph import Aggregate
from rejoinder.notations.rules.patterns.rule_code import RuleWriter
from rejoinder.planner.carrying import Unfit
from rejoinder.planner.past import Graft, Past, Reach, Tables


@dataclass
class RulePast(Past):
    """In `rules`, a Python service has None."""

    owner: OperatorId
    rules: Mapping[str, RuleWriter | None]
    own_tables: Mapping[str, set[str]]  # by rule: those that it has outside the sessions
    correlation: Correlation | None
    twins: Sequence[Twins]
    keeps_empty: bool  # whether a session in which no rule has state still means something

    def matters_to(self, name: str) -> bool:
        rule = self.rules[name]
        return not rule or bool(rule.layout.slots or self.own_tables[name]) or any(rule.top.all_nodes(Scheduler))

    def reach(self, names: Collection[str]) -> Reach:
        """The timers of every rule count, since they keep a session from expiring."""
        timers = self._timers_last()
        if any(self.own_tables.get(name) for name in names):
            return Reach()
        if not self.correlation:
            ticks = any(any(rule.top.all_nodes(Scheduler)) for rule in self.rules.values() if rule)
            return Reach() if ticks else Reach(timers, slides=True)
        lifetime, window = self.correlation.lifetime, max(_only_windows(self.rules[name]) for name in names)
        is_plain = lifetime.is_plain and not self.correlation.bridged
        if is_plain and window < NEVER and (window <= lifetime.expire or not timers):
            return Reach(window, slides=True)
        return Reach(min(NEVER, lifetime.expire + lifetime.linger + timers))

    def _timers_last(self) -> int:
        return max((_timers_last(rule) for rule in self.rules.values() if rule), default=0)

    def depends_on(self, kind: BusinessObject, names: Collection[str]) -> bool:
        if not self.correlation or self._timers_last() > self.correlation.lifetime.expire:
            return True  # it may decide for how long another rule keeps the sessions open
        return any(_reads(rule, kind) for name in names if (rule := self.rules[name]))

    def outgrows(self, old: Past, name: str) -> bool:
        return any(self._grown(old, name))

    def _grown(self, old: Past, name: str) -> Iterator[tuple[Aggregate | JoinNode, int]]:
        """Its new aggregates and longer windows, each with how much of the past it holds already."""
        before, after = old.rules.get(name) if isinstance(old, RulePast) else None, self.rules[name]
        if not before or not after:
            return
        try:
            was = SlotMigration(before, after, DAWN).predecessor
        except Unfit:
            return
        for aggregate in after.top.all_aggregates():
            if not isinstance(known := was(aggregate), Aggregate):
                yield aggregate, DAWN
            elif _is_longer(aggregate.span, known.span):
                yield aggregate, _length(known.span)
        for join in after.top.all_nodes(JoinNode):
            if isinstance(known := was(join), JoinNode) and _is_longer(join.span, known.span):
                yield join, NEVER

    def excerpt(self, names: Collection[str], tables: Tables, logs: Logs) -> Tables:
        sessions = tables_of(self.owner)
        own = {table for name in names for table in self.own_tables.get(name, ())}
        found = dict(super().excerpt(names, {table: tables[table] for table in own & tables.keys()}, logs))
        for table in tables.keys() & set(sessions):
            found[table] = {}
            for key, packed in tables[table].items():
                session = logs.unpack(packed)
                for twins in self.twins:
                    twins.take_apart(session[RULES])
                session[RULES] = {name: slots for name, slots in session[RULES].items() if name in names}
                if session[RULES] or (self.keeps_empty and table == sessions.open):
                    found[table][key] = pack_whole(session)
        return found

    def graft(self, graft: Graft) -> None:
        for table in {table for name in graft.rebuilt for table in self.own_tables.get(name, ())}:
            for key, packed in graft.tables.get(table, {}).items():
                graft.store.put(table, key, packed)
        slots = {name: self._slots_to_fill(old, name, graft.history) for name, old in graft.spared.items()}
        watching = [name for name, rule in self.rules.items() if rule and _watches_from_the_start(rule)]
        watches = {name: rule.watches for name, rule in self.rules.items() if rule and name in graft.rebuilt}
        wanted = Wanted(graft.rebuilt, slots, watching, self.keeps_empty, watches, watcher_table(self.owner))
        if self.correlation and self.correlation.bridged:
            merges = {name: [slot.merge for slot in rule.layout.slots] for name, rule in self.rules.items() if rule}
            BridgedGraft(graft, tables_of(self.owner), wanted, alias_table(self.owner), merges).run()
        else:
            SessionGraft(graft, tables_of(self.owner), wanted).run()

    def _slots_to_fill(self, old: Past, name: str, history: int) -> list[int]:
        rule = self.rules[name]
        grown = (part for part, held in self._grown(old, name) if isinstance(part, Aggregate) and held <= history)
        slots = (rule.layout.slot(aggregate, purpose) for aggregate in grown for purpose in ("", "ids") if rule)
        return [slot for slot in slots if slot is not None]


def _watches_from_the_start(rule: RuleWriter) -> bool:
    return any(not node.gated for node in rule.top.all_nodes(ObjectCondition))


def _reads(rule: RuleWriter, kind: BusinessObject) -> bool:
    aggregated = (expr for aggregate in rule.top.all_aggregates() for expr in (aggregate.where, aggregate.value))
    parts = (part for expr in (*rule.top.expressions(), *aggregated) for part in expr.walk())
    is_watched = any(node.object is kind for node in rule.top.all_nodes(ObjectCondition))
    return is_watched or any(part.op == "object" and part.value[0] is kind for part in parts)


def _timers_last(rule: RuleWriter) -> int:
    """For how long after an event. What starts without one can go on for ever."""
    lengths = [node.fixed_length or NEVER for node in rule.top.all_nodes(Timer)]
    starts_by_itself = any(rule.top.all_nodes(Scheduler)) or (rule.top.correlation and rule.watched)
    return NEVER if lengths and starts_by_itself else min(NEVER, sum(lengths))


def _only_windows(rule: RuleWriter | None) -> int:
    """The longest, if it remembers nothing else, and no signal empties them."""
    if not rule or any(rule.top.all_nodes(Scheduler)) or any(_resets(node) for node in rule.top.all_nodes()):
        return NEVER
    owners = (owner for owner, _ in rule.layout.owners())
    return max((_length(owner.span) if isinstance(owner, Aggregate) else NEVER for owner in owners), default=0)


def _resets(node: Any) -> bool:
    return bool(node.ends_pattern and node.declared.reset)


def _length(span: Span | None) -> int:
    """Working time can take any time."""
    return span if isinstance(span, int) else NEVER


def _is_longer(new: Span | None, old: Span | None) -> bool:
    if isinstance(new, int) and isinstance(old, int):
        return new > old
    return old is not None and new != old
