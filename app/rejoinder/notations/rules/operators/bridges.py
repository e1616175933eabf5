"""Sessions of a set with several bands, where one event can link two sessions and so merge them."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.dealing import by_part
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import NEVER, Item, Phase
from rejoinder.kernel.packing import as_key
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.table import Row
from rejoinder.kernel.values import Rows
from rejoinder.model.types import Event
from rejoinder.notations.rules.operators.patterns import Step
from rejoinder.notations.rules.operators.sessions import (
    ALIASES,
    COUNTS,
    EXTRAS,
    KEY,
    LAST,
    LINGERS_TO,
    OPENED,
    RULES,
    Lifetime,
    Sessions,
)

routing_key_of_alias = itemgetter(0)  # the value of `partition_by`


def alias_table(owner: OperatorId) -> str:
    return owner.table("aliases")


class BridgedSessions(Sessions):
    """An alias is a band's number with a key of that band. A session's own key is its oldest alias.

    The table of aliases leads from each to its session's key, perhaps by way of the keys of sessions that were merged.
    """

    def __init__(self, task: TaskContext, stage: Stage, owner: OperatorId, lifetime: Lifetime) -> None:
        dealer = by_part(routing_key_of_alias)
        super().__init__(task, stage, owner, lifetime, dealer, lambda session: routing_key_of_alias(session[KEY]))
        self._aliases = Rows(task.store, alias_table(owner), dealer)

    def link(
        self,
        item: Item,
        event: Event,
        linked: Sequence[Any],
        apart: Iterable[Any],
        steps: Sequence[Step],
        counted: Sequence[str],
    ) -> None:
        """Handles an event in the one session of all `linked` aliases, and in that of each alias that is `apart`."""
        groups = [linked] if linked else []
        groups += [[alias] for alias in apart]
        if not groups:
            self.no_key(item, event)
        seen: set[Any] = set()
        found = []
        for aliases in groups:  # all are found first, because handling may close one
            self.store.serial += 1
            session, opened = self._session_of(item, aliases)
            if (key := as_key(session[KEY])) not in seen:
                seen.add(key)
                found.append((session, opened))
        for session, self.opening in found:
            self.store.serial += 1
            self._handle_in(session, item, event, steps, counted)
            self.fresh = {}

    def _session_of(self, item: Item, aliases: Sequence[Any]) -> tuple[Row, bool]:
        known = self._aliases
        keys = dict.fromkeys(self._key_of(alias) for alias in aliases if alias in known)
        found = filter(None, (self.find(item, key) for key in keys))
        sessions = sorted(found, key=lambda session: session[EXTRAS][OPENED])
        if sessions:
            session = sessions[0]
            if sessions[1:]:
                self._merge(item, sessions)
        else:
            session = self._open(item, aliases[0])
            session[EXTRAS] |= {OPENED: self.store.serial, ALIASES: Log()}
        self._adopt(session, (alias for alias in aliases if alias not in known))
        return session, not sessions

    def _key_of(self, alias: Any) -> Any:
        """Shortens the way for the next time."""
        known, way = self._aliases, [alias]
        while (key := as_key(known.get(way[-1], way[-1]))) != way[-1]:
            way.append(key)
        for passed in way[:-2]:
            self._aliases.put(passed, key)
        return key

    def _adopt(self, session: Row, aliases: Iterable[Any]) -> None:
        for alias in aliases:
            self._aliases.put(as_key(alias), session[KEY])
            session[EXTRAS][ALIASES].entries.append(alias)

    def _merge(self, item: Item, sessions: list[Row]) -> None:
        now, (merged, *others) = item[0], sessions
        held: dict[str, int] = {}
        for session in sessions:
            if self._watchers:
                self._watchers.leave(as_key(session[KEY]), session[RULES])
            for rule, bits in self._holding(session, now).items():
                held[rule] = held.get(rule, 0) | bits
        for other in others:
            if self.task.trace:
                self.task.trace(item, "", as_key(merged[KEY]), self.name, "merged", {"with": as_key(other[KEY])})
            self._merge_rules(merged, other)
            self._merge_extras(merged[EXTRAS], other[EXTRAS])
            self._aliases.put(as_key(other[KEY]), merged[KEY])
            self._addresses.note_end(other[KEY], None)
            self.open.drop(as_key(other[KEY]))
        if self._watchers:
            self._watchers.enter(as_key(merged[KEY]), merged[RULES])
        self.fresh = {rule: bits & ~held.get(rule, 0) for rule, bits in self._holding(merged, now).items()}
        merged[LAST] = now
        if item[1] >= Phase.TIMERS:
            self._schedule_timers(now, merged)  # those of the other sessions were scheduled under their keys
        self._settle(now, item[1], merged)

    def _holding(self, session: Row, now: int) -> dict[str, int]:
        tests = ((name, self.rules[name].holding, slots) for name, slots in session[RULES].items())
        return {name: holding(slots, now) for name, holding, slots in tests if holding}

    def _merge_rules(self, merged: Row, other: Row) -> None:
        for name, theirs in other[RULES].items():
            ours = merged[RULES].get(name)
            if ours is not None:
                slots = zip(self.rules[name].merges, ours, theirs, strict=True)
                theirs = [b if a is None else a if b is None else merge(a, b) for merge, a, b in slots]
                if mend := self.rules[name].mend:
                    mend(theirs)
            merged[RULES][name] = theirs

    @staticmethod
    def _merge_extras(ours: dict[int, Any], theirs: dict[int, Any]) -> None:
        fewer, ours[ALIASES] = sorted((theirs[ALIASES], ours[ALIASES]), key=lambda log: len(log.entries))
        ours[ALIASES].entries += fewer.entries
        for kind, count in theirs.get(COUNTS, {}).items():
            tally = ours.setdefault(COUNTS, {})
            tally[kind] = tally.get(kind, 0) + count
        if LINGERS_TO in theirs:
            ours[LINGERS_TO] = min(theirs[LINGERS_TO], ours.get(LINGERS_TO, NEVER))

    def _close(self, item: Item, key: Any, session: Row) -> None:
        for alias in session[EXTRAS][ALIASES].entries:
            self._aliases.pop(as_key(alias))
        super()._close(item, key, session)
