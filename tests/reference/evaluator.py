"""Time and order: one queue, and one step after another."""

import importlib
import itertools
from collections import Counter, deque
from dataclasses import replace

from tests.reference.actions import DeadLetter, make_event, perform
from tests.reference.calendars import NaiveCalendar
from tests.reference.events import SECOND, Event
from tests.reference.expressions import Scope, values_of
from tests.reference.merging import merge_sessions
from tests.reference.objects import Objects, Update
from tests.reference.patterns import PatternState, Step, Timer
from tests.reference.ports import kind_of
from tests.reference.sessions import Correlation, Session

INPUTS, TIMERS, TICKS, EXPIRY = range(4)
SIGNAL_OPTIONS = ("reset", "limit", "silence", "silence_per", "calendar")


class TooBusy(Exception):
    """The application does not come to rest soon enough to be worth comparing."""


def long_form(application, rule):
    """The rule's pattern, and its steps by signal."""
    if "event" in rule:
        nodes = {
            "event": {key: rule[key] for key in ("event", "when", "calendar") if key in rule},
            "signal": {"signal": None, "after": "event", **{key: rule[key] for key in SIGNAL_OPTIONS if key in rule}},
        }
        return {"nodes": nodes, "correlation": rule.get("correlation")}, {"signal": rule["then"]}
    pattern = application["patterns"][rule["pattern"]] if isinstance(rule["pattern"], str) else rule["pattern"]
    if isinstance(rule["then"], dict):
        return pattern, rule["then"]
    return pattern, {next(name for name, node in pattern["nodes"].items() if "signal" in node): rule["then"]}


class Run:
    """`responses` gets (rule, event, sinks), and `dead_letters` (time, rule). `seen` counts what really happened."""

    LONGEST = 10**6 * SECOND  # a timer's value beyond this is a time, not a duration

    def __init__(self, application, most_steps=800):
        self.application, self.steps_left = application, most_steps
        self.responses, self.dead_letters, self.seen = [], [], Counter()
        self.objects = Objects(application)
        self.params = {name: written["default"] for name, written in application.get("params", {}).items()}
        self.calendars = {name: NaiveCalendar(written) for name, written in application.get("calendars", {}).items()}
        self.services = application.get("services", {})
        self.python = {name: service for name, service in self.services.items() if "python" in service}
        self.rules = {
            name: long_form(application, rule)
            for name, rule in application["rules"].items()
            if rule.get("enabled", True)
        }
        self.correlations = {}  # by service and set: the correlation, and who runs in its sessions
        self.alone = []  # rules and Python services without a correlation
        for name, declared in [*((name, pattern) for name, (pattern, _) in self.rules.items()), *self.python.items()]:
            if set_name := declared.get("correlation"):
                fresh = Correlation(application, set_name, self.seen), []
                self.correlations.setdefault((self.service_of(name), set_name), fresh)[1].append(name)
            else:
                self.alone.append(name)
        self.timers, self.results, self.silent_until, self.last_copy = [], {}, {}, {}
        self.now, self.phase, self.root, self.step = None, INPUTS, None, 0
        self.caused, self.queue = [], deque()
        self.lag = 0  # of the event or update at hand
        self.count = itertools.count().__next__

    def service_of(self, name):
        if name in self.python:
            return name
        return next(
            (service for service, written in self.services.items() if name in written.get("rules", ())), "rules"
        )

    def spend(self, steps):
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooBusy

    # The instants and their phases

    def play(self, inputs, until):
        """`inputs` are (time, event or update of a table), already in order."""
        waiting = deque(enumerate(inputs))
        self.now = inputs[0][0]
        while self.now <= until:
            self.phase = INPUTS
            while waiting and waiting[0][1][0] == self.now:
                position, (_, item) = waiting.popleft()
                self._take(position, item)
            self._fire_timers()
            self._tick()
            self._expire()
            self.now = min([until + 1, *self._times_ahead(), *([waiting[0][1][0]] if waiting else [])])
        return self

    def _times_ahead(self):
        yield from (timer.due for timer in self._running())
        yield from self.objects.expiries().values()
        for correlation, _ in self.correlations.values():
            yield from (time for session in correlation.sessions for time in correlation.ends(session))
        if self._schedulers():
            yield (self.now // SECOND + 1) * SECOND

    def _take(self, position, item):
        if isinstance(item, Update):
            self.seen["table"] += 1
        elif self._is_copy(item):
            self.seen["dedupe"] += 1
            return
        else:
            item = replace(item, lag=self.now - item.time)
            self._deliver(None, item)
        self._settle((self.now, INPUTS, position), lambda: self._handle(item))

    def _is_copy(self, event):
        window = self.application["sources"][event.origin].get("dedupe")
        if window is None or not any("id" in self.application["events"].get(name, ()) for name in event.types):
            return False
        entry = event.origin, event.type, event.id
        before, self.last_copy[entry] = self.last_copy.get(entry), self.now
        return before is not None and self.now - before <= window

    def _running(self):
        self.timers = [timer for timer in self.timers if timer.state.timers.get(timer.node) is timer]
        return self.timers

    def _fire_timers(self):
        def order(timer):
            state = timer.state
            return timer.started, timer.root, state.rule, state.path(timer.node), self._key(state), timer.order

        self.phase = TIMERS
        while due := [timer for timer in self._running() if timer.due == self.now]:
            self.seen["timers due together"] += len(due) > 1
            timer = min(due, key=order)
            self._settle(timer.root, lambda timer=timer: self._handle(timer))

    def _schedulers(self):
        tops = [self._state(name, None) for name in self.alone if name in self.rules]
        tops += [
            top for c, _ in self.correlations.values() for session in c.sessions for top in session.states.values()
        ]
        states = [state for top in tops for state in top.family()]
        return [(state, name) for state in states for name, node in state.nodes.items() if kind_of(node) == "every"]

    def _tick(self):
        self.phase = TICKS
        due = [(state, name) for state, name in self._schedulers() if self.now % SECOND == 0 and state.ticks(name)]
        for state, name in sorted(due, key=lambda tick: (tick[0].rule, tick[0].path(tick[1]), self._key(tick[0]))):
            if not state.top.session or state.top.session.open:
                self.seen["tick in a session" if state.top.session else "tick alone"] += 1
                self._settle((self.now, TICKS, 0), lambda s=state, name=name: s.top.handle(Step(tick=(s, name))))

    def _expire(self):
        self.phase = EXPIRY
        while due := [instance for instance, time in self.objects.expiries().items() if time == self.now]:
            self.seen["object expired"] += 1
            self._settle((self.now, EXPIRY, 0), lambda due=due: self._handle(Update(*min(due), "delete")))
        for correlation, _ in self.correlations.values():
            for session in correlation.sessions[:]:
                if ends := [time for time in correlation.ends(session) if time <= self.now]:
                    self.seen["session expired" if max(ends) == self.now else "session outlived by a timer"] += 1
                    correlation.close(session)

    # Steps and their consequences

    def _settle(self, root, first):
        """A step, then all that it causes, first in and first out."""
        self.root = root
        self.queue.append((first, ()))
        while self.queue:
            self.spend(1)
            self.step += 1
            step, chain = self.queue.popleft()
            self.lag = 0
            step()
            caused, self.caused = sorted(self.caused, key=lambda entry: entry[0]), []
            for (rule, *_), item in caused:
                if isinstance(item, DeadLetter):
                    self.seen["dead letter"] += 1
                    self.dead_letters.append((self.now, rule))
                    continue
                if not isinstance(item, Timer):
                    item.lag = self.lag
                    self.seen["rule fed by a rule"] += bool(chain)
                    self.seen["circle"] += rule in chain
                if isinstance(item, Event):
                    item.maker = rule
                    self._deliver(rule, item)
                self.queue.append(
                    (lambda item=item: self._handle(item), chain if isinstance(item, Timer) else (*chain, rule))
                )

    def _deliver(self, rule, event):
        if "sinks" not in self.application:
            sinks = ("responses",) if rule else ()
        else:
            sinks = tuple(
                name
                for name, sink in sorted(self.application["sinks"].items())
                if any(map(event.is_a, sink["types"])) and event.origin in sink.get("from", [event.origin])
            )
        if sinks:
            self.seen["sink took an input"] += rule is None
            self.responses.append((rule, event, sinks))

    def _handle(self, item):
        self.lag = 0 if isinstance(item, Timer) else item.lag
        if isinstance(item, Timer):
            if item in self._running():
                session = item.state.top.session
                self.seen[
                    "timer alone" if not session else "timer" if session.open else "timer of a closed session"
                ] += 1
                item.state.top.handle(Step(timer=item))
        elif isinstance(item, Update):
            self.objects.apply(item, self.now)
            tops = [self._state(name, None) for name in self.alone if name in self.rules]
            for correlation, _ in self.correlations.values():
                for session in sorted(correlation.sessions, key=lambda session: session.key):
                    tops += session.states.values()
            for top in tops:
                top.handle(Step(update=item))
        else:
            item.serial, item.handled = self.step, self.now
            for name in self.alone:
                if self._hears(self.service_of(name), item):
                    self._call(name, item) if name in self.python else self._state(name, None).handle(Step(event=item))
            for (service, _), (correlation, names) in self.correlations.items():
                if correlation.takes(item) and self._hears(service, item):
                    for links in sorted(correlation.links_of(item)):
                        self._enter(correlation, names, links, item)

    def _hears(self, service, event):
        heard = event.origin in self.services.get(service, {}).get("from", [event.origin])
        self.seen["from"] += not heard
        self.seen["service fed by a service"] += heard and event.id is None and event.origin != service
        return heard

    def _enter(self, correlation, names, links, event):
        found = correlation.linked(links)
        steps = {name: Step(event=event, opening=not found) for name in names if name in self.rules}
        if not found:
            found = [Session(links[0], self.step)]
            found[0].states = {name: self._state(name, found[0]) for name in steps}
            correlation.sessions += found
        elif len(found) > 1:
            self.seen["merge"] += 1
            merge_sessions(found, steps)
            for absorbed in found[1:]:
                correlation.close(absorbed)
        session = found[0]
        session.links.update(links)
        session.events.append(event)
        for name in names:
            self._call(name, event, session) if name in self.python else session.states[name].handle(steps[name])
        correlation.close_if_complete(session, self.now)

    def _state(self, rule, session):
        arguments = values_of(self.application["rules"][rule].get("with", {}), Scope(0, None, self.seen, self.params))
        state = PatternState(self, rule, self.rules[rule][0], arguments)
        state.session = session
        return state

    def _call(self, name, event, session=None):
        service = self.python[name]
        if any(event.is_for(name, kind) for kind in service["takes"]):
            module, function = service["python"].split(":")
            envelope = {"type": event.type, "data": event.data}
            for made in getattr(importlib.import_module(module), function)(
                envelope, *([session.memory] if session else [])
            ):
                self.seen["python service in a session" if session else "python service"] += 1
                item = make_event(self.application, made["type"], made["data"], self.now, name)
                self.caused.append(((name, session.key if session else (), 0, ()), item))

    # What a pattern asks of the run

    @staticmethod
    def _key(state):
        return state.top.session.key if state.top.session else ()

    def respond(self, state, signal, scope):
        steps = [(name, step) for name, steps in self.rules[state.rule][1].items() for step in steps]
        for place, (name, step) in enumerate(steps):
            if name == signal:
                for item in perform(self.application, step, scope, self.service_of(state.rule)):
                    self.caused.append(((state.rule, self._key(state), place, ()), item))

    def started(self, timer):
        self.timers.append(timer)
        if timer.due < self.now or (timer.due == self.now and self.phase != INPUTS):
            self.seen["timer as a consequence"] += 1
            state = timer.state
            self.caused.append(((state.rule, self._key(state), float("inf"), state.path(timer.node)), timer))
