"""Puts the slots that a replay has built for some rules into a task's sessions, and leaves the other rules' alone."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from rejoinder.kernel.logs import Log
from rejoinder.kernel.memberships import add_unclaimed
from rejoinder.kernel.packing import as_key, pack
from rejoinder.kernel.table import WAKE, Row
from rejoinder.notations.rules.operators.patterns import Merge, Slots
from rejoinder.notations.rules.operators.python_services import merge_memories
from rejoinder.notations.rules.operators.sessions import (
    ALIASES,
    CLOSED,
    EXTRAS,
    KEY,
    LAST,
    NEWCOMERS,
    OPENED,
    RULES,
    Tables,
)
from rejoinder.notations.rules.operators.watchers import Watches, watched_in
from rejoinder.planner.past import Graft


class Wanted(NamedTuple):
    whole: Collection[str]  # the rules that take all their slots from the replay
    slots: Mapping[str, Sequence[int]]  # those that take only these
    watching: Collection[str]  # all that look at business objects when a session opens
    keeps_empty: bool
    watches: Watches  # of the rules that are taken whole
    watcher_table: str


class SessionGraft:
    def __init__(self, graft: Graft, tables: Tables, wanted: Wanted) -> None:
        self._graft, self._store, self._tables, self._wanted = graft, graft.store, tables, wanted

    def run(self) -> None:
        for key, packed in self._graft.tables.get(self._tables.open, {}).items():
            self._open(key, self._store.logs.unpack(packed))
        for serial, packed in self._graft.tables.get(self._tables.closed, {}).items():
            session = self._store.logs.unpack(packed)
            session[RULES] = {name: slots for name, slots in session[RULES].items() if name in self._wanted.whole}
            if session[RULES]:
                session[EXTRAS][CLOSED] = self._graft.serial + serial
                self._put(self._tables.closed, session[EXTRAS][CLOSED], session)

    def _put(self, table: str, key: Any, session: Row) -> None:
        self._store.put(table, key, self._store.logs.pack(session))
        for _, watched in watched_in(session[RULES], self._wanted.watches) if table == self._tables.open else ():
            add_unclaimed(self._store, self._wanted.watcher_table, watched, key)

    def _open(self, key: Any, replayed: Row) -> None:
        if session := self._store.get(self._tables.open, key):
            self._put(self._tables.open, key, self._joined(session, replayed))
        elif session := self._alone(replayed):
            self._put(self._tables.open, key, session)

    def _joined(self, session: Row, replayed: Row) -> Row:
        """A wake time that is too early does no harm."""
        session[WAKE], session[LAST] = min(session[WAKE], replayed[WAKE]), max(session[LAST], replayed[LAST])
        self._fill(session[RULES], replayed[RULES])
        if newcomers := (session[EXTRAS] or {}).pop(NEWCOMERS, None):
            self._note_newcomers(session, newcomers)
        return session

    def _alone(self, replayed: Row) -> Row | None:
        """For the other rules, the session opens with its next event, as it would have."""
        states: dict[str, Slots] = {}
        self._fill(states, replayed[RULES])
        replayed[RULES] = states
        self._note_newcomers(replayed, self._wanted.watching)
        return replayed if states or (self._wanted.keeps_empty and self._wanted.whole) else None

    def _note_newcomers(self, session: Row, rules: Collection[str]) -> None:
        if others := sorted(name for name in rules if name not in self._wanted.whole):
            session[EXTRAS] = (session[EXTRAS] or {}) | {NEWCOMERS: others}

    def _fill(self, states: dict[str, Slots], replayed: Mapping[str, Slots]) -> None:
        for name, theirs in replayed.items():
            if name in self._wanted.whole:
                states[name] = theirs
            elif filled := [at for at in self._wanted.slots.get(name, ()) if theirs[at] is not None]:
                ours = states.setdefault(name, [None] * len(theirs))
                for at in filled:
                    ours[at] = theirs[at]


class BridgedGraft(SessionGraft):
    """A session that began before the replay has another key there, or falls apart into several."""

    def __init__(
        self, graft: Graft, tables: Tables, wanted: Wanted, aliases: str, merges: Mapping[str, Sequence[Merge]]
    ) -> None:
        super().__init__(graft, tables, wanted)
        self._aliases, self._merges = aliases, merges
        self._grafted: set[Any] = set()

    def _open(self, key: Any, replayed: Row) -> None:
        aliases = [*map(as_key, replayed[EXTRAS][ALIASES].entries)]
        unknown = [alias for alias in aliases if self._store.get(self._aliases, alias) is None]
        known = set(aliases).difference(unknown)
        if known:
            key = self._key_of(next(alias for alias in aliases if alias in known))
            own = self._store.get(self._tables.open, key)
            if key in self._grafted:
                self._merge_into(replayed[RULES], own[RULES])
            session = self._joined(own, replayed)
        elif alone := self._alone(replayed):
            session = alone
            session[EXTRAS] |= {ALIASES: Log(), OPENED: self._graft.serial + session[EXTRAS][OPENED]}
        else:
            return
        self._grafted.add(key)
        for alias in unknown:
            self._store.put(self._aliases, alias, pack(session[KEY]))
            session[EXTRAS][ALIASES].entries.append(alias)
        self._put(self._tables.open, key, session)

    def _key_of(self, alias: Any) -> Any:
        while (following := as_key(self._store.get(self._aliases, alias))) not in (alias, None):
            alias = following
        return alias

    def _merge_into(self, replayed: dict[str, Slots], earlier: Mapping[str, Slots]) -> None:
        for name in replayed.keys() & earlier.keys() & set(self._wanted.whole):
            slots = zip(self._merges.get(name, [merge_memories]), earlier[name], replayed[name], strict=True)
            replayed[name] = [b if a is None else a if b is None else merge(a, b) for merge, a, b in slots]
