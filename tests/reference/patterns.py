"""One pattern in one session: what its nodes do in a step."""

from dataclasses import dataclass, field, replace
from itertools import product

from tests.reference.calendars import NoCalendar, ticks_at
from tests.reference.events import Bound, Duration
from tests.reference.expressions import Scope, value_of, values_of
from tests.reference.ports import Activation, Held, ancestors, holds, kind_of, port_named, ports_in

OUTER = "^"  # a sub-pattern's nodes carry the outer bindings under this name


@dataclass(eq=False)
class Timer:
    state: "PatternState"
    node: str
    due: int
    started: int
    root: tuple  # the input at the root of its start
    order: int
    start: Held
    left: int = 0  # while it is paused


@dataclass
class Watch:
    """What an object condition last looked at."""

    key: tuple
    result: bool | None
    order: int


@dataclass
class Step:
    """A step as one rule in one session sees it. At most one of `event`, `update`, `timer` and `tick` is set."""

    event: object = None
    update: object = None
    timer: Timer | None = None
    tick: tuple | None = None  # a pattern's state and a node
    opening: bool = False
    fresh: set = field(default_factory=set)  # the (state, node, port) activated in this pass
    forced: set = field(default_factory=set)  # the (state, node, key) whose precondition a merge made hold
    passes: list = field(default_factory=list)  # the further combinations of joins
    resets: list = field(default_factory=list)


class PatternState:
    """The nodes are declared in topological order."""

    def __init__(self, run, rule, pattern, arguments, outer=None, name=None):
        self.run, self.rule, self.pattern, self.nodes = run, rule, pattern, pattern["nodes"]
        self.outer, self.name = outer, name
        self.session = None
        self.give(arguments)
        self.fired, self.silent_until = {}, {}
        self.inner = {
            name: PatternState(run, rule, run.application["patterns"][node["pattern"]], {}, self, name)
            for name, node in self.nodes.items()
            if "pattern" in node
        }
        self.reset()

    def give(self, arguments):
        declared = self.pattern.get("inputs", {})
        defaults = {name: written["default"] for name, written in declared.items() if "default" in written}
        self.inputs = {**self.run.params, **defaults, **arguments}

    def reset(self):
        self.active, self.timers, self.uncleared, self.watches = {}, {}, {}, {}
        self.events, self.combined, self.paused = [], set(), {}
        for inner in self.inner.values():
            inner.reset()

    def family(self):
        return [self, *(state for inner in self.inner.values() for state in inner.family())]

    def running_timers(self):
        return [timer for state in self.family() for timer in state.timers.values()]

    def path(self, node):
        return (*self.outer.path(self.name), node) if self.outer else (node,)

    @property
    def top(self):
        return self.outer.top if self.outer else self

    def handle(self, step):
        for state in self.family():
            state.events += [step.event] if step.event else []
        if step.opening:
            self._open(step)
        for activate in self._waiting(step):  # all of them look before any of them changes a port
            activate()
        self._pass(step)
        while step.passes:
            step.fresh, step.forced = set(), set()
            step.passes.pop(0)()
            self._pass(step)
        for state in step.resets:
            state.reset()

    # Preconditions and bindings

    def holds(self, name, key="after", merging=False):
        now = self.run.now if merging else self.run.now - self.run.lag
        self.run.seen["within by own times"] += now < self.run.now and "within" in self.nodes[name]
        return holds(self.nodes, self.active, self.nodes[name], key, now, self.run.seen, self._calendar(name), merging)

    def _calendar(self, name):
        return self.run.calendars.get(self.nodes[name].get("calendar"), NoCalendar())

    def ticks(self, name):
        node = self.nodes[name]
        return ticks_at(node, self.run.now, self.run.calendars.get(node.get("calendar")))

    def _listening(self, name):
        """A waiting node's precondition, and those of the sub-pattern nodes around it."""
        around = self.outer._listening(self.name) if self.outer else Held({})
        if not around or not (held := self.holds(name)):
            return None
        if self.outer and "after" not in self.nodes[name]:
            return Held({OUTER: around.bindings})
        return held

    def _triggered(self, step, name, key="after"):
        ports = [(self, *port_named(self.nodes, port)) for port in ports_in(self.nodes[name].get(key))]
        return self.holds(name, key) if step.fresh.intersection(ports) or (self, name, key) in step.forced else None

    def _scope(self, name, held, at_hand=None, **operands):
        at_hand = at_hand or held.cause
        nodes = {**held.bindings, "cause": held.cause, **operands}
        names = at_hand.data if at_hand else {}
        run = self.run
        return Scope(
            run.now,
            run.objects,
            run.seen,
            self.inputs,
            names,
            at_hand,
            nodes,
            self.events,
            self.rule,
            run.lag,
            self._calendar(name),
            run.step,
        )

    def _activate(self, step, name, port, own, bindings):
        kind = kind_of(self.nodes[name])
        self.run.seen[
            f"port {kind}" if kind in ("cases", "pattern") and port != "default" else f"port {kind}.{port}"
        ] += 1
        activation = Activation(
            self.run.step, self.run.count(), self.run.now - self.run.lag, own, {**bindings, name: own}
        )
        self.active[name, port] = activation
        step.fresh.add((self, name, port))

    def _decide(self, step, name, result, own, bindings):
        self.run.seen["null condition"] += result is None
        if result is not None:
            self._activate(step, name, "true" if result else "false", own, bindings)

    # Nodes that wait

    def _open(self, step):
        for name, node in self.nodes.items():
            if "object" in node and "after" not in node:
                self._look(step, name, Held({OUTER: {}}))
            elif "pattern" in node and "after" not in node:
                self.inner[name].give(values_of(node.get("with", {}), self._scope(name, Held({}))))
                self.inner[name]._open(step)

    def _waiting(self, step):
        found = []
        for name, node in self.nodes.items():
            kind = kind_of(node)
            if kind == "pattern":
                if "after" not in node:
                    self.inner[name].give(values_of(node.get("with", {}), self._scope(name, Held({}))))
                found += self.inner[name]._waiting(step)
            elif kind == "timer" and step.timer and self.timers.get(name) is step.timer:
                found.append(lambda name=name: self._fire(step, name))
            elif self._concerns(step, name) and (held := self._listening(name)):
                found.append(lambda name=name, held=held: self._hear(step, name, held))
        return found

    def _hears(self, event, kind):
        self.run.seen["own subtype"] += event.is_a(kind) and not event.is_for(self.rule, kind)
        return event.is_for(self.rule, kind)

    def _concerns(self, step, name):
        node = self.nodes[name]
        if "event" in node:
            return step.event and self._hears(step.event, node["event"])
        if "events" in node:
            takes = step.event and any(self._hears(step.event, kind) for kind in node["events"].values())
            return takes or (step.event and (self, name) in step.forced)
        if "object" in node and step.update and step.update.object == node["object"]:
            if "after" in node or (self.outer and "after" in self.outer.nodes[self.name]):
                return name in self.watches and self.watches[name].key == step.update.key
            return "key" not in node or self._key(name, Held({})) == step.update.key
        return step.tick == (self, name)

    def _hear(self, step, name, held):
        node = self.nodes[name]
        if "events" in node:
            self._combine(step, name, held)
        elif "object" in node:
            self.run.seen["object condition updated"] += 1
            self._look(step, name, held, step.update.key)
        elif kind_of(node) == "every":
            self.run.seen["tick by cron"] += "cron" in node
            self.run.seen["calendar tick"] += "calendar" in node
            self._activate(step, name, "tick", Bound(self.run.now), held.bindings)
        else:
            own = Bound.of(step.event)
            scope = self._scope(name, held, own)
            if "cases" in node:
                for case in [case for case, when in node["cases"].items() if when.value(scope)] or ["default"]:
                    self._activate(step, name, case, own, held.bindings)
            else:
                self._decide(step, name, value_of(node.get("when", True), scope), own, held.bindings)

    # Nodes that are triggered

    def _pass(self, step, started=None):
        """`started` holds the outer bindings if this is a sub-pattern whose node was just triggered."""
        for name, node in self.nodes.items():
            kind = kind_of(node)
            if kind == "timer":
                self._stop_and_start(step, name)
                self._pause_and_resume(step, name)
                continue
            held = self._triggered(step, name) if "after" in node else started
            if kind == "pattern":
                if held:
                    self.inner[name].give(values_of(node.get("with", {}), self._scope(name, held)))
                self.inner[name]._pass(step, held and Held({OUTER: held.bindings}))
            elif not held:
                continue
            elif kind == "when":
                self._decide(step, name, node["when"].value(self._scope(name, held)), held.cause, held.bindings)
            elif kind == "object":
                self._look(step, name, held)
            elif kind == "events":
                self._combine(step, name, held)
            elif kind == "signal":
                self._signal(step, name, held)

    def _key(self, name, held):
        node = self.nodes[name]
        key = values_of(node["key"], self._scope(name, held))
        return tuple(key[part] for part in self.run.objects.declared[node["object"]]["key"])

    def _look(self, step, name, held, key=None):
        node = self.nodes[name]
        key = key or self._key(name, held)
        own = Bound(self.run.now, self.run.objects.read(node["object"], key))
        result = None if None in key else node["when"].value(self._scope(name, held, own))
        # With no session to remember it, the last result of every instance is kept for the whole rule.
        memory, entry = (
            (self.watches, name) if self.top.session else (self.run.results, (self.rule, self.path(name), key))
        )
        before, memory[entry] = memory.get(entry), Watch(key, result, self.run.count())
        if node.get("on_change") and before and (before.key, before.result) == (key, result):
            self.run.seen["on_change unchanged"] += 1
            return
        self.active.pop((name, "true"), None)
        self.active.pop((name, "false"), None)
        self._decide(step, name, result, own, held.bindings)

    def _combine(self, step, name, held):
        node, new = self.nodes[name], []
        for events in product(*([e for e in self.events if self._hears(e, kind)] for kind in node["events"].values())):
            if len(set(events)) < len(events) or (name, events) in self.combined:
                continue
            self.run.spend(0.05)
            self.combined.add((name, events))
            clocks = [event.handled for event in events], [event.own for event in events]
            operands = dict(zip(node["events"], map(Bound.of, events), strict=True))
            close = "within" not in node or all(
                max(times) <= self._calendar(name).end(min(times), node["within"]) for times in clocks
            )
            self.run.seen["calendar join"] += close and max(clocks[0]) - min(clocks[0]) > node.get(
                "within", self.run.LONGEST
            )
            self.run.seen["join by own times"] += "within" in node and clocks[0] != clocks[1]
            if close and value_of(node.get("when", True), self._scope(name, held, **operands)):
                serials = [event.serial for event in events]
                new.append(((max(serials), sorted(serials), serials), Bound(self.run.now, operands)))
                self.run.seen["join of earlier events"] += step.event not in events
        for _, own in sorted(new, key=lambda entry: entry[0]):
            if (self, name, "true") in step.fresh:
                self.run.spend(1)
                self.run.seen["join further pass"] += 1
                step.passes.append(lambda own=own: self._activate(step, name, "true", own, held.bindings))
            else:
                self._activate(step, name, "true", own, held.bindings)

    def _stop_and_start(self, step, name):
        node, seen = self.nodes[name], self.run.seen
        if stop := self._triggered(step, name, "stop"):
            own = ancestors(self.nodes, node["start"])
            extra = {other: bound for other, bound in stop.bindings.items() if other not in own and other != OUTER}
            if name in self.timers:
                self._yield(step, name, "stopped", self.timers.pop(name), extra)
            if name in self.paused:
                seen["timer stopped while paused"] += 1
                self._yield(step, name, "stopped", self.paused.pop(name), extra)
            if name in self.uncleared:
                self._yield(step, name, "cleared", self.uncleared.pop(name), extra)
        if not (start := self._triggered(step, name, "start")):
            return
        is_on = name in self.timers or name in self.paused
        if not node.get("restart") and (is_on or (node.get("once") and name in self.uncleared)):
            seen["timer start ignored" if is_on else "timer once"] += 1
            return
        if (when := value_of(node["timer"], self._scope(name, start))) is None:
            seen["timer null"] += 1
            return
        if node.get("restart") and name in self.uncleared:
            self._yield(step, name, "cleared", self.uncleared.pop(name), {})
        seen["timer restart"] += name in self.timers
        is_time = not isinstance(when, Duration) and when > self.run.LONGEST
        seen["timer at a time"] += is_time
        due = when if is_time else self._calendar(name).end(self.run.now, when)
        seen["calendar timer"] += not is_time and due != self.run.now + when
        self.paused.pop(name, None)
        if self.run.now - self.run.lag <= due < self.run.now:
            seen["timer put off"] += 1
            due += self.run.lag
        self.timers[name] = Timer(self, name, due, self.run.now, self.run.root, self.run.count(), start)
        self.run.started(self.timers[name])

    def _pause_and_resume(self, step, name):
        run, calendar = self.run, self._calendar(name)
        if self._triggered(step, name, "pause") and name in self.timers:
            run.seen["timer paused"] += 1
            self.paused[name] = timer = self.timers.pop(name)
            timer.left = max(calendar.between(run.now, timer.due), 0)
        if self._triggered(step, name, "resume") and name in self.paused:
            timer = self.paused.pop(name)
            due = calendar.end(run.now, timer.left)
            run.seen["timer resumed later"] += due > timer.due
            self.timers[name] = timer if due == timer.due else replace(timer, due=due)
            run.started(self.timers[name])

    def _fire(self, step, name):
        self.uncleared[name] = self.timers.pop(name)
        self._yield(step, name, "fired", self.uncleared[name], {})

    def _yield(self, step, name, port, timer, extra):
        own = Bound(self.run.now, timer.start.cause.data, timer.start.cause.event)
        self._activate(step, name, port, own, {**extra, **timer.start.bindings})

    def _signal(self, step, name, held):
        node, seen = self.nodes[name], self.run.seen
        if "limit" in node and self.fired.get(name, 0) >= node["limit"]:
            seen["limit reached"] += 1
            return
        self.fired[name] = self.fired.get(name, 0) + 1
        if node.get("reset"):
            seen["reset inner" if self.outer else "reset"] += 1
            step.resets.append(self)
        scope = self._scope(name, held)
        # The short form's signal gives the event's own attributes.
        scope.names = dict(scope.names) if node["signal"] is None else values_of(node["signal"], scope)
        if "silence" in node:
            ends, entry = self.silent_until, name
            if "silence_per" in node or not self.top.session:
                values = tuple(value.value(scope) for value in node.get("silence_per", ()))
                ends, entry = self.run.silent_until, (self.rule, self.path(name), values)
            if entry in ends and self.run.now <= ends[entry]:
                seen["silence" if ends is self.silent_until else "silence_per"] += 1
                return
            ends[entry] = self.run.now + node["silence"]
        if self.outer:
            self.outer._activate(step, self.name, name, Bound(self.run.now, scope.names), held.bindings.get(OUTER, {}))
        else:
            self.run.respond(self, name, scope)
