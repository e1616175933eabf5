"""The state of the rules that run in one operator: those of a correlation set, or one rule without any."""

from collections.abc import Mapping, Sequence

from rejoinder.kernel.state import OperatorId, StateSpec
from rejoinder.model.calendars.beats import Beat
from rejoinder.notations.rules.correlations import Correlation
from rejoinder.notations.rules.migration.past import RulePast
from rejoinder.notations.rules.migration.sessions import SessionMigration, check_keys
from rejoinder.notations.rules.migration.slots import SlotMigration
from rejoinder.notations.rules.migration.stored import SessionLayout, layout_of_rule, relayout
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.scheduler import Scheduler
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.operators.clock import clock_table
from rejoinder.notations.rules.operators.sessions import tables_of
from rejoinder.notations.rules.operators.silence import SILENCE
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.operators.watchers import watcher_table
from rejoinder.notations.rules.patterns.rule_code import RuleWriter
from rejoinder.planner.carrying import Unfit, same
from rejoinder.planner.state import Carried, Deploy, Rewrites, State


class RuleState(State):
    """In `rules`, a Python service has None."""

    def __init__(
        self,
        owner: OperatorId,
        rules: Mapping[str, RuleWriter | None],
        correlation: Correlation | None = None,
        twins: Sequence[Twins] = (),
    ) -> None:
        layouts = {name: layout_of_rule(rule) for name, rule in rules.items()}
        super().__init__(SessionLayout(layouts, list(twins), bool(correlation and correlation.bridged)))
        self.rules, self.correlation, self.twins = rules, correlation, twins
        self._written = [rule for rule in rules.values() if rule]
        self.tables = tables_of(owner)._asdict()
        self.remarks = {"twins": "; ".join(", ".join(each.lengths) for each in twins)}
        own_tables = {name: _own_tables(rule, None) if rule else set() for name, rule in rules.items()}
        keeps_empty = bool(correlation and self._needs_empty_sessions(correlation))
        self.past = RulePast(owner, rules, own_tables, correlation, twins, keeps_empty)
        if not correlation:
            self.remarks["rules"] = ""  # the operator has its one rule's name

    def layout_in_format_1(self) -> SessionLayout:
        layouts = {name: layout_of_rule(rule, in_format_1=True) for name, rule in self.rules.items()}
        return SessionLayout(layouts, self.layout.twins, self.layout.bridged)

    def holds_state_of(self, rule: str) -> bool:
        written = self.rules[rule]
        return not self.correlation or not written or bool(written.layout.slots)

    def rewrites(self, stored: StateSpec, own: StateSpec) -> Rewrites:
        return dict.fromkeys(stored.tables.values(), relayout(stored.layout, own.layout))

    def carry(self, deploy: Deploy) -> Carried:
        after = deploy.successor if isinstance(deploy.successor, RuleState) else None
        outcome, sessions = Carried(), SessionMigration(deploy.instant)
        trouble = self._trouble(deploy, after)
        for name, rule in self.rules.items():
            try:
                if _stays(name, deploy, trouble) and after:
                    outcome.notes[name] = _keep(name, rule, after.rules[name], sessions)
            except Unfit as why:
                if _holds_state(rule):
                    outcome.losses[name] = str(why)
        if after and deploy.new and not trouble:
            outcome.kept, outcome.deleted = True, self._deleted_tables(deploy, after, sessions)
            self._settle(after, sessions)
            if sessions.is_needed:
                outcome.rewrites = dict.fromkeys(self.tables.values(), sessions.move)
                outcome.rewrites[watcher_table(deploy.old.id)] = same  # so that its sweep drops what no longer waits
                outcome.is_urgent = sessions.is_urgent
        return outcome

    def _trouble(self, deploy: Deploy, after: "RuleState | None") -> str:
        """Why none of the rules can keep its state."""
        try:
            if deploy.new:
                deploy.check_place()
            if after and self.correlation and after.correlation:
                check_keys(self.correlation, after.correlation)
        except Unfit as why:
            return str(why)
        return ""

    def _deleted_tables(self, deploy: Deploy, after: "RuleState", sessions: SessionMigration) -> set[str]:
        """A clock always starts again, which changes no tick."""
        tables = {clock_table(deploy.old.id)}
        if not any(rule.watches for rule in after._written):
            tables.add(watcher_table(deploy.old.id))
        for rule in self._written:
            tables |= _own_tables(rule, after.rules[rule.name] if rule.name in sessions.kept else None)
        return tables

    def _settle(self, after: "RuleState", sessions: SessionMigration) -> None:
        """Finds what becomes of the sessions themselves, once each rule is decided."""
        sessions.timers = {rule.name: _timer_slots(rule) for rule in after._written}
        sessions.timers |= {twins.number: list(twins.shortest) for twins in after.twins}
        sessions.drops = len(sessions.kept) < len(self.rules)
        untouched = {name for name, slots in sessions.kept.items() if slots is None}
        sessions.parting = [t for t in self.twins if t not in after.twins or not untouched >= t.lengths.keys()]
        if self.correlation and after.correlation:
            sessions.newcomers += [name for name in after._watching_from_the_start() if name not in sessions.kept]
            sessions.expire, sessions.beats = after.correlation.lifetime.expire, after._beats()
            sessions.reticked = self._beats() != after._beats()
            sessions.retimed = sessions.reticked or self.correlation.lifetime != after.correlation.lifetime
            sessions.keeps_empty = after._needs_empty_sessions(after.correlation)

    def _beats(self) -> set[Beat]:
        return {node.beat for rule in self._written for node in rule.top.all_nodes(Scheduler)}

    def _watching_from_the_start(self) -> list[str]:
        return [r.name for r in self._written if any(not node.gated for node in r.top.all_nodes(ObjectCondition))]

    def _needs_empty_sessions(self, correlation: Correlation) -> bool:
        counts = correlation.lifetime.linger or sum(correlation.lifetime.complete.values()) > 1
        watches = any(any(rule.top.all_nodes(ObjectCondition)) for rule in self._written)
        return bool(correlation.bridged or counts or watches or self._beats())


def _stays(name: str, deploy: Deploy, trouble: str) -> bool:
    """False for a rule that is removed or reset. Raises Unfit for one that goes on, but not here."""
    host = next((host for host in deploy.hosts.get(name, ()) if host.id.kind != SILENCE), None)
    if host is None or name in deploy.reset:
        return False
    if host.service != deploy.old.routing.service:
        raise Unfit(f"it moves from the service {deploy.old.routing.service} to {host.service}")
    if host.id != deploy.old.id:
        raise Unfit("its correlation changes")
    if trouble:
        raise Unfit(trouble)
    return True


def _keep(name: str, old: RuleWriter | None, new: RuleWriter | None, sessions: SessionMigration) -> list[str]:
    """Gives notes for people. Raises Unfit."""
    if bool(old) != bool(new):
        raise Unfit("it changes between a rule and a Python service")
    slots = SlotMigration(old, new, sessions.instant) if old and new else None
    sessions.kept[name] = slots if slots and slots.is_needed else None
    if slots and slots.fresh:
        sessions.newcomers.append(name)
    return slots.notes if slots else []


def _timer_slots(rule: RuleWriter) -> list[int]:
    return [at for at, (_, purpose) in enumerate(rule.layout.owners()) if purpose == "running"]


def _holds_state(rule: RuleWriter | None) -> bool:
    """A Python service may hold anything."""
    return not rule or bool(rule.in_session and rule.layout.slots) or bool(_own_tables(rule, None))


def _own_tables(old: RuleWriter, after: RuleWriter | None) -> set[str]:
    """Those of its nodes that must go: all, or those of nodes that are different `after`."""
    nodes = {node.path: node for node in after.top.all_nodes()} if after else {}
    tables: set[str] = set()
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
