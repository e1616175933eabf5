"""The sessions of one correlation set: when they open, wake, close and expire.

A session is a row `[wake, time of its last event, key, {rule: slots}, extras]`. A closed session that still has
timers moves to a second table, so that its key is free for the next one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import Struct

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.dealing import Dealer, Dealing, Dealt, PackedRows, by_key
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.logs import pack_whole
from rejoinder.kernel.order import DAWN, NEVER, Handler, Item, Phase, consequence, derived_id, sortable
from rejoinder.kernel.packing import as_key
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import WAKE, Row, Table
from rejoinder.model.types import Event
from rejoinder.native import KeyedRows, PlainSessions, SessionTimers
from rejoinder.notations.rules.operators.addresses import Address, Addresses
from rejoinder.notations.rules.operators.patterns import (
    CAUSE,
    FIRST_GROUP,
    STARTED,
    RuleCode,
    SchedulerNode,
    Slots,
    Step,
    TimerNode,
    next_tick,
)
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.operators.watchers import States, Watchers
from rejoinder.sections import meters

SESSIONS, RULE = "sessions", "rule"  # the kinds of operator: for a correlation set, and for a rule without one
LAST, KEY, RULES, EXTRAS = 1, 2, 3, 4
# Keys of the extras, which most sessions lack.
CLOSED, COUNTS, LINGERS_TO, TICKED, OPENED, ALIASES, NEWCOMERS = range(7)
_SAMPLE = 500
_TIMERS = int(Phase.TIMERS)  # a plain number is quicker
_AFTER_EVERY_STEP = b"\xff" * 6  # in place of a step's place in `then`


@dataclass(frozen=True)
class Lifetime:
    expire: int = NEVER
    complete: dict[str, int] = field(default_factory=dict)
    linger: int = 0

    @property
    def is_plain(self) -> bool:
        """Whether a session has nothing to remember for `complete`."""
        return not self.complete or (list(self.complete.values()) == [1] and not self.linger)


class Tables(NamedTuple):
    open: str
    closed: str


class _DueTimer(Struct):
    session: Address
    rule: str
    node: TimerNode
    start: Sequence[object]  # tells it from a timer that was started in its place


class _Handling(NamedTuple):
    """What the native `PlainSessions` needs."""

    rows: KeyedRows
    key: Callable[[Event], Any]
    steps: Sequence[Step]
    expire: int
    completes: bool  # each event closes its session
    store: Store  # for its serial
    find: Callable[[Item, Any], Row | None]  # for a session that is past its wake time
    end: Callable[[Item, Row], None]  # for a closed session, if it has a timer or an address may name it
    timers: SessionTimers
    named: dict[Any, Any]  # empty if no address names a session


def tables_of(owner: OperatorId) -> Tables:
    return Tables(owner.table(), owner.table("closed"))


class Sessions:
    def __init__(
        self,
        task: TaskContext,
        stage: Stage,
        owner: OperatorId,
        lifetime: Lifetime,
        dealer: Dealer = by_key,
        routing_key: Callable[[Row], Any] = itemgetter(KEY),
    ) -> None:
        """`dealer` is for the open sessions, and `routing_key` for the closed ones."""
        self._owner, self._dealer, self._routing_key = owner, dealer, routing_key
        self.task, self.store, self.stage, self.lifetime = task, task.store, stage, lifetime
        self.name = owner.title
        tables = tables_of(owner)
        self.open = Table(task.store, tables.open, stage, self._wake, dealer, mostly_idle=True)
        self.closed = Table(task.store, tables.closed, stage, self._wake, self._deal_closed)
        self._addresses = Addresses(stage, self.open, self.closed)
        self.rules: dict[str | int, RuleCode] = {}  # by name, and for the state that twins share by their number
        self._twins: dict[str | int, Twins] = {}
        self._timers = SessionTimers({})
        self.opening = False  # whether the current step opened its session
        self.newcomers: Sequence[str] = ()  # the rules that came with a deploy, for which it opens only now
        self.fresh: dict[str, int] = {}  # by rule: the preconditions that hold only since the current step's merge
        self._schedulers: list[tuple[RuleCode, SchedulerNode]] = []
        self._watchers: Watchers | None = None  # if it has object conditions
        task.gauges[meters.SESSIONS].append(self.open.__len__)
        task.gauges[meters.TIMERS].append(self._count_timers)
        task.gauges[meters.TIMERS_ESTIMATED].append(self._estimate_timers)

    def start(self, rules: Iterable[RuleCode], joint: Sequence[tuple[Twins, RuleCode]] = ()) -> None:
        """Takes the rules, whose code is bound to this object."""
        self.rules = {rule.name: rule for rule in rules}
        for twins, code in joint:
            self.rules[twins.number], self._twins[twins.number] = code, twins
        self._timers = SessionTimers({name: rule.timers for name, rule in self.rules.items()})
        self._schedulers = [(rule, node) for rule in self.rules.values() for node in rule.schedulers]
        if watches := {name: rule.watches for name, rule in self.rules.items() if rule.watches}:
            self._watchers = Watchers(self.store, self._owner, watches, self._dealer, self._states_of)
        if self._watchers and self.store.is_format_1:  # which did not store them
            self.store.journal.expect_many()
            for key, session in self.open.scan():
                self._watchers.enter(key, session[RULES])

    def _states_of(self, key: Any) -> States:
        session = self.open.get(key)
        return session[RULES] if session else {}

    def _deal_closed(self, dealing: Dealing, rows: PackedRows) -> Iterator[Dealt]:
        for serial, renumbered in dealing.renumbered(rows).items():
            session = dealing.logs.read(rows[serial])
            session[EXTRAS][CLOSED] = renumbered
            key = self._routing_key(session)
            child = renumbered % dealing.children if key is None else dealing.child_for(key)
            yield child, renumbered, pack_whole(session)

    # Events

    def handler(
        self, key_of: Callable[[Event], Any], steps: Sequence[Step], counted: Sequence[str], optimising: bool
    ) -> Handler:
        """Handles events of one type, each in the session of its key. `counted` are its types in `complete`."""
        lifetime = self.lifetime
        if self._schedulers or self._watchers or not optimising or not lifetime.is_plain:
            return lambda item, event: self.deliver(item, event, key_of(event), steps, counted)
        handling = _Handling(
            rows=self.open.rows,
            key=key_of,
            steps=steps,
            expire=lifetime.expire,
            completes=bool(counted),
            store=self.store,
            find=self.find,
            end=self._keep_for_timers,
            timers=self._timers,
            named=self._addresses.ended,
        )
        return PlainSessions(handling).handle

    def find(self, item: Item, key: Any) -> Row | None:
        """A deploy may have ended a session sooner, which shows only when its row is read."""
        session = self.open.get(key)
        if session and session[WAKE] < item[0]:
            self._close((session[WAKE], Phase.SESSION_EXPIRY, b"", b""), key, session)
            return None
        return session

    def keep_alive(self, item: Item, key: Any) -> None:
        """Stands for events of this key that concern no rule."""
        if session := self.find(item, as_key(key) if type(key) is list else key):
            session[LAST] = item[0]

    def deliver(self, item: Item, event: Event, key: Any, steps: Sequence[Step], counted: Sequence[str]) -> None:
        self.store.serial += 1
        session = self.find(item, key)
        self.opening = session is None
        self._handle_in(session or self._open(item, key), item, event, steps, counted)

    def deliver_each(
        self, item: Item, event: Event, keys: Iterable[Any], steps: Sequence[Step], counted: Sequence[str]
    ) -> None:
        for key in dict.fromkeys(keys):
            self.deliver(item, event, key, steps, counted)

    def alone(self, step: Step) -> Handler:
        """For a rule with timers and no correlation: each step has a session that closes at once."""

        def handle(item: Item, event: Event) -> None:
            self.store.serial += 1
            session: Row = [NEVER, item[0], None, {}, None]
            step(item, event, session)
            self._keep_for_timers(item, session)

        return handle

    def _open(self, item: Item, key: Any) -> Row:
        extras = {TICKED: item[0] - 1 if item[1] < Phase.TICKS else item[0]} if self._schedulers else {}
        return self.open.create(key, [NEVER, item[0], key, {}, extras])

    def _handle_in(self, session: Row, item: Item, event: Event, steps: Sequence[Step], counted: Sequence[str]) -> None:
        filed, session[LAST], key = session[WAKE], item[0], as_key(session[KEY])
        if self.task.trace:
            self.task.trace(item, "", key, self.name, "event", {"event": event, "opens": self.opening})
        self.newcomers = session[EXTRAS].pop(NEWCOMERS, ()) if session[EXTRAS] else ()
        for step in steps:
            step(item, event, session)
        self.opening = False
        extras = session[EXTRAS] = session[EXTRAS] or {}
        complete = self.lifetime.complete
        for kind in counted:
            tally = extras.setdefault(COUNTS, {})
            tally[kind] = tally.get(kind, 0) + 1
        if COUNTS in extras and all(extras[COUNTS].get(kind, 0) >= least for kind, least in complete.items()):
            if not self.lifetime.linger:
                return self._close(item, key, session)
            extras.setdefault(LINGERS_TO, item[0] + self.lifetime.linger)
        # An event can only put expiry off, so the early wake time stands and the rules' timers need no scan.
        session[WAKE] = min(session[WAKE], self._next_tick(session), self._end(session, item[0]))
        return self.open.refile(key, session[WAKE]) if session[WAKE] != filed else None

    def no_key(self, item: Item, event: Event) -> None:
        self.task.counts[meters.NO_KEY] += 1
        if self.task.trace:
            self.task.trace(item, "", None, self.name, "no key", {"event": event})

    # Business objects

    def watch(self, session: Row, rule: str, slots: Slots, slot: int, name: str, instance: bytes | None) -> None:
        """Lets an object condition wait on another instance, or on none."""
        former, slots[slot] = slots[slot], instance
        if former != instance and self._watchers and not (session[EXTRAS] and CLOSED in session[EXTRAS]):
            self._watchers.move(as_key(session[KEY]), session[RULES] | {rule: slots}, name, former, instance)

    def updated(self, item: Item, change: Event, name: str, instance: bytes) -> None:
        """Handles an update in the sessions that wait on that instance, and in no other."""
        if not self._watchers:
            return
        for key in self._watchers.sessions_on((name, instance)):
            if session := self.find(item, key):
                self._update_in(session, self._watchers.rules_on((name, instance), session[RULES]), item, change, name)

    def _update_in(self, session: Row, rules: Iterable[str], item: Item, change: Event, name: str) -> None:
        for rule in rules:
            if self.task.trace:
                self.task.trace(item, rule, as_key(session[KEY]), "", "update", {"object": name, "change": change})
            self._run(item, change, session, self.rules[rule].updates[name])

    # Time

    def _running(self, session: Row) -> int:
        rules = self._timers.rules_of(session)
        return sum(len(self._twins[name].lengths) if name in self._twins else 1 for name in rules)

    def _count_timers(self) -> int:
        return sum(self._running(row) for table in (self.open, self.closed) for _, row in table.scan())

    def _estimate_timers(self) -> int:
        samples = ((len(table), table.sample(_SAMPLE)) for table in (self.open, self.closed))
        return round(sum(size * sum(map(self._running, rows)) / len(rows) for size, rows in samples if rows))

    def fire_at_once(self, item: Item, session: Row, rule: str, slot: int, timer: Any) -> None:
        """Makes a timer that is already due a consequence of the step that started it."""
        code = self.rules[rule]
        node = code.timer_at(slot)
        element = code.rank + sortable(session[KEY]) + _AFTER_EVERY_STEP + sortable(node.name)
        due = _DueTimer(self._address_of(session), rule, node, timer[:FIRST_GROUP])
        self.stage.schedule((*item[:3], consequence(item[3], element)), self._fire, due)

    def _address_of(self, session: Row) -> Address:
        return self._addresses.of(as_key(session[KEY]), session[EXTRAS].get(CLOSED) if session[EXTRAS] else None)

    def _schedule_timers(self, now: int, session: Row) -> bool:
        """Those that are due. Returns whether there are any."""
        closed_as = session[EXTRAS].get(CLOSED) if session[EXTRAS] else None
        due = self._timers.due(session, now, closed_as)
        if self._twins and self._part_twins(session, due):
            due = self._timers.due(session, now, closed_as)
        for rule, node, timer, offset in due:
            address = self._addresses.of(as_key(session[KEY]), closed_as)
            firing = _DueTimer(address, rule, node, timer[:FIRST_GROUP])
            self.stage.schedule((now, _TIMERS, offset, b""), self._fire, firing)
        return bool(due)

    def _wake(self, now: int, key: Any, session: Row) -> None:
        will_fire = self._schedule_timers(now, session)
        extras = session[EXTRAS]
        if extras and extras.get(TICKED, NEVER) < now:
            extras[TICKED] = now
            for number, (rule, scheduler) in enumerate(self._schedulers):
                if scheduler.beat.after(now - 1) == now:
                    offset = rule.rank + sortable(scheduler.name) + sortable(key)
                    subject = self._address_of(session), number
                    self.stage.schedule((now, Phase.TICKS, offset, b""), self._tick, subject)
        if not will_fire:  # or else the firing settles it
            self._settle(now, _TIMERS, session)

    def _part_twins(self, session: Row, due: list[tuple[Any, ...]]) -> bool:
        """Returns whether a timer of any was due."""
        parting = [self._twins[rule] for rule, _, _, _ in due if rule in self._twins]
        for twins in parting:
            twins.take_apart(session[RULES])
        return bool(parting)

    def _fire(self, item: Item, due: _DueTimer) -> None:
        if not (session := self._addresses.find(due.session)):
            return None
        slots, node = session[RULES].get(due.rule), due.node
        timer = slots and slots[node.slot]
        if not timer or timer[:FIRST_GROUP] != due.start:
            return self._settle(item[0], item[1], session)
        identity = derived_id(timer[CAUSE], timer[STARTED], node.name)
        if type(timer[CAUSE]) is LateId:
            identity = LateId(identity)
        return self._run(item, ("", item[0], identity), session, node.fire)

    def _tick(self, item: Item, due: tuple[Address, int]) -> None:
        address, number = due
        if session := self._addresses.find_open(address):
            _, node = self._schedulers[number]
            self._run(item, ("", item[0], node.name), session, node.tick)

    def _run(self, item: Item, event: Event, session: Row, step: Step) -> None:
        self.store.serial += 1
        filed = session[WAKE]
        try:
            step(item, event, session)
        finally:
            session[WAKE] = filed
            self._settle(item[0], item[1], session)

    def _settle(self, now: int, lane: int, session: Row) -> None:
        """Files the session's next wake time, or ends it if its time is up."""
        extras = session[EXTRAS] or {}
        due = self._timers.next_due(session, DAWN if lane < _TIMERS else now)  # the others are scheduled
        if CLOSED in extras:
            if due is None:
                return self.closed.drop(extras[CLOSED])
            return self.closed.set_wake(extras[CLOSED], session, max(due, now))
        wake = NEVER if due is None else due
        end = self._end(session, session[LAST]) if due is None else extras.get(LINGERS_TO, NEVER)
        if end <= now:
            self.stage.schedule((now, Phase.SESSION_EXPIRY, b"", b""), self._expire, self._address_of(session))
        elif end < wake:
            wake = end
        if self._schedulers:
            wake = min(wake, self._next_tick(session))
        return self.open.set_wake(as_key(session[KEY]), session, wake if wake > now else now)

    def _end(self, session: Row, last: int) -> int:
        expiry = NEVER if self.lifetime.expire == NEVER else last + self.lifetime.expire
        return min(expiry, session[EXTRAS].get(LINGERS_TO, NEVER)) if session[EXTRAS] else expiry

    def _next_tick(self, session: Row) -> int:
        if not self._schedulers:
            return NEVER
        ticked: int = session[EXTRAS][TICKED]
        return min(next_tick(node.beat, ticked) for _, node in self._schedulers)

    def _expire(self, item: Item, address: Address) -> None:
        session = self._addresses.find_open(address)
        if session is None:
            return
        extras = session[EXTRAS] or {}
        idle = self._end(session, session[LAST]) <= item[0] and not self._timers.rules_of(session)
        if idle or extras.get(LINGERS_TO, NEVER) <= item[0]:
            self._close(item, as_key(session[KEY]), session)
        else:
            self._settle(item[0], item[1], session)

    def _close(self, item: Item, key: Any, session: Row) -> None:
        if self.task.trace:
            expired = item[1] == Phase.SESSION_EXPIRY and (session[EXTRAS] or {}).get(LINGERS_TO, NEVER) > item[0]
            self.task.trace(item, "", key, self.name, "expired" if expired else "complete", {})
        if self._watchers:
            self._watchers.leave(key, session[RULES])
        self.open.drop(key)
        self._keep_for_timers(item, session)

    def _keep_for_timers(self, item: Item, session: Row) -> None:
        if not self._timers.rules_of(session):
            return self._addresses.note_end(session[KEY], None)
        self.store.serial += 1
        session[WAKE], session[EXTRAS] = NEVER, {CLOSED: self.store.serial}
        self.closed.create(self.store.serial, session)
        self._addresses.note_end(session[KEY], self.store.serial)
        return self._settle(item[0], item[1], session)
