"""A timer: `{timer: 10m, start: placed, stop: shipped}`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

from pydantic import Field

from rejoinder.expressions import operations
from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.conversions import convert, describe
from rejoinder.expressions.emitter import Reader
from rejoinder.expressions.listing import index
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import NOW, Expr, Path
from rejoinder.expressions.values import read_value
from rejoinder.expressions.working_time import span_of, working_time_after
from rejoinder.kernel.late_ids import own_time
from rejoinder.kernel.order import Phase, root_of
from rejoinder.model.calendars.lengths import format_hours
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.reading import Flag, Value
from rejoinder.model.times import format_duration
from rejoinder.model.types import DURATION, TIME, TIMESTAMP
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind, Started
from rejoinder.notations.rules.operators.patterns import FIRST_GROUP, earlier_deadline, started_later
from rejoinder.notations.rules.operators.pausing import Stopwatch
from rejoinder.notations.rules.patterns.graph import TIMED
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter, Trigger
from rejoinder.notations.rules.patterns.scopes import NEEDS_SESSION, Checking
from rejoinder.notations.rules.patterns.spans import read_length, read_span


class TimerDeclaration(NodeDeclaration):
    timer: Value
    """A duration, or an expression that gives a duration or a time."""
    after: Value | None = Field(None, alias="start")
    """The precondition that starts it."""
    stop: Value | None = None
    """The precondition that stops it."""
    pause: Value | None = None
    """The precondition that holds it."""
    resume: Value | None = None
    """The precondition that lets it run on."""
    restart: Flag = False
    """`true` lets each start set a new deadline."""
    once: Flag = False
    """`true` ignores starts after it has fired, until it is cleared."""


def length_name(slot: int) -> str:
    return f"length{slot}"


@dataclass(eq=False, repr=False)
class Timer(NodeKind[TimerDeclaration]):
    kind, key, declaration, needs = "timer", "timer", TimerDeclaration, "start"
    port_names = ("fired", "stopped", "cleared")
    passes_cause_on = only_tests = counts_time = True
    sayings: ClassVar = {
        "started": lambda note: f"starts, due at {note['due']}" if note["due"] else "does not start: its time is null",
        "start ignored": lambda note: "ignores the start",
        "paused": lambda note: f"pauses, with {note['left']} left",
        "resumed": lambda note: f"resumes, due at {note['due']}",
    }

    deadline: Expr = field(init=False)  # a time
    in_days: bool = False  # whether its length is a fixed number of working days

    def read_preconditions(self, checking: Checking) -> None:
        super().read_preconditions(checking)
        self.stop = checking.precondition(self.declared.stop)
        written = {"pause": self.declared.pause, "resume": self.declared.resume}
        self.switches = {key: found for key, ports in written.items() if (found := checking.precondition(ports))}
        if len(self.switches) == 1:
            [key] = self.switches
            raise Mistake("a timer needs both `pause` and `resume`, or neither", self.declared.given[key])

    def check(self, checking: Checking, scope: Scope) -> None:
        assert self.after
        self.binder = replace(self.after.cause, fields=self.after.cause.fields | TIMED)
        self.broken = False
        for key in () if self.pattern.correlation else self.declared.given.keys() & {"stop", "pause"}:
            checking.problems.warn(f"no later event can {key} this timer", self.declared.given[key], NEEDS_SESSION)
        place = self.declared.timer.place
        if not self.calendar:
            self.deadline = self._plain_deadline(scope, place)
            return
        length = read_length(self.declared.timer, scope)
        self.deadline = working_time_after(NOW, length, self.calendar, place)
        self.in_days = length.op == "const" and bool(length.value and span_of(length, self.calendar, place).days)

    def _plain_deadline(self, scope: Scope, place: Place) -> Expr:
        written = self.declared.timer
        if isinstance(written, Scalar) and written.startswith("="):
            when = read_value(written, scope)
        else:
            when = Expr("const", DURATION, value=read_span(written, scope, "timer", None))
        if when.type.kind in ("duration", "null") or (when.op == "const" and when.type.kind == "string"):
            when = operations.binary("+", NOW, convert(when, DURATION, place), place)
        elif when.type.kind not in ("timestamp", "date"):
            hint = "multiply a number by a unit, as in n * 1s" if when.type.is_number else ""
            raise Mistake(f"a timer needs a duration or a time, but this is {describe(when.type)}", place, hint)
        return convert(when, TIMESTAMP, place)

    @property
    def fixed_length(self) -> int | None:
        """If it is always due the same time after its start, and never at once."""
        if (
            not self.switches
            and self.deadline.op == "+"
            and [part.op for part in self.deadline.args] == ["now", "const"]
        ):
            length: int = self.deadline.args[1].value or 0
            return length if length > 0 else None
        return None

    def expressions(self) -> Iterator[Expr]:
        yield self.deadline

    def add_slots(self, layout: Layout) -> None:
        assert self.after
        groups = [binder for binder in layout.passed_on(self) if binder in self.after.binders(self.pattern)]
        layout.timed[self] = [*groups, self.binder] if layout.fields[self.binder] else groups
        described = layout.describe(layout.timed[self], self.pattern)
        layout.add(self, "running", earlier_deadline, self.pattern, described)
        if self.switches:
            layout.add(self, "paused", earlier_deadline, self.pattern, described)
        if self.declared.once or layout.is_wanted(self.ports["cleared"]):
            layout.add(self, "uncleared", started_later, self.pattern, described)

    def _clears(self, ports: PortWriter) -> bool:
        return ports.layout.slot(self, "uncleared") is not None

    def listen(self, ports: PortWriter, trigger: Trigger) -> Callable[[], None] | None:
        return partial(self._fire, ports) if trigger is self else None

    def _fire(self, ports: PortWriter) -> None:
        if self._clears(ports):
            ports.unit.line(f"{ports.layout.at(self, 'uncleared')} = {ports.layout.at(self, 'running')}")
        self._yield(ports, "running", "fired", Held())

    def follow(self, ports: PortWriter, started: Started | None) -> None:
        if self.stop and ports.trigger(self.stop):
            with ports.triggered(self, self.stop) as stop:
                self._yield_if_there(ports, "running", "stopped", stop)
                if self.switches:
                    self._yield_if_there(ports, "paused", "stopped", stop)
                if self._clears(ports):
                    self._yield_if_there(ports, "uncleared", "cleared", stop)
        super().follow(ports, started)
        for key, switch in self.switches.items():
            if ports.trigger(switch):
                with ports.triggered(self, switch):
                    self._pause(ports) if key == "pause" else self._resume(ports)

    def _pause(self, ports: PortWriter) -> None:
        unit, running, paused = ports.unit, ports.layout.at(self, "running"), ports.layout.at(self, "paused")
        with unit.block(f"if {running}"):
            unit.line(
                f"{paused} = {unit.constant(Stopwatch(self.calendar).paused, 'pause', self.path)}({running}, now)"
            )
            unit.line(f"{running} = None")
            ports.note(self, "paused", left=f"{unit.use(format_hours)}({paused}[0])")

    def _resume(self, ports: PortWriter) -> None:
        unit, running, paused = ports.unit, ports.layout.at(self, "running"), ports.layout.at(self, "paused")
        with unit.block(f"if {paused}"):
            resumed = unit.constant(Stopwatch(self.calendar).resumed, "resume", self.path)
            unit.line(f"{running} = {resumed}({paused}, now)", f"{paused} = None", f"due = {running}[0]")
            ports.note(self, "resumed", due="due")
            self._wake_when_due(ports)

    def act(self, ports: PortWriter, held: Held) -> None:
        blocking = [] if self.declared.restart else ["running", "uncleared"] if self.declared.once else ["running"]
        blocking += ["paused"] if blocking and self.switches else []
        free = " and ".join(f"{ports.layout.at(self, purpose)} is None" for purpose in blocking) or "True"
        if blocking and ports.tracing:
            with ports.unit.block(f"if not ({free})"):
                ports.note(self, "start ignored")
        with ports.unit.block(f"if {free}"):
            self._find_due(ports, held)
            with ports.unit.block("if due is not None" if self.deadline.type.optional else "if True"):
                self._start(ports, held)

    def _find_due(self, ports: PortWriter, start: Held) -> None:
        unit = ports.unit
        if length := self.fixed_length:
            name = length_name(ports.layout.slot(self, "running") or 0)
            unit.line(f"due = now + {unit.named(name, length, self.path, format_duration(length))}")
        else:
            unit.line(f"due = {ports.emitter(start).value(self.deadline)}")
            # What stops it may be as late as its start, so a time that passed meanwhile is put off by as much.
            with unit.block(f"if due is not None and {unit.use(own_time)}(cause, now) <= due < now"):
                unit.line("due += cause.lag")
        ports.note(self, "started", due="due")

    def _start(self, ports: PortWriter, start: Held) -> None:
        assert self.after
        unit, layout, running = ports.unit, ports.layout, ports.layout.at(self, "running")
        if self.declared.restart and self._clears(ports):
            self._yield_if_there(ports, "uncleared", "cleared", Held())
        cause = start.cause.get(self.after.cause)

        def own(path: Path) -> str:
            return cause(path) if cause and path != (TIME,) else "None"

        groups = [ports.group_of(b, own) if b is self.binder else start.groups[b] for b in layout.timed[self]]
        root = f"item[2] if item[1] < {Phase.TIMERS} else {unit.use(root_of)}(*item[:3])"
        unit.line(f"{running} = {tuple_of(['due', 'now', 'item[1]', root, 'cause', ports.stamp(), *groups])}")
        if self.switches:
            unit.line(f"{layout.at(self, 'paused')} = None")
        self._wake_when_due(ports)

    def _wake_when_due(self, ports: PortWriter) -> None:
        unit, layout, running = ports.unit, ports.layout, ports.layout.at(self, "running")
        if not self.fixed_length:
            with unit.block(f"if due <= now and (due < now or item[1] >= {Phase.TIMERS})"):
                slot = layout.slot(self, "running")
                unit.line(f"{ports.sessions}.fire_at_once(item, session, rule, {slot}, {running})")
        with unit.block(f"{'if' if self.fixed_length else 'elif'} due < session[0]"):
            unit.line("session[0] = due")

    def _yield_if_there(self, ports: PortWriter, purpose: str, port: str, stop: Held) -> None:
        with ports.unit.block(f"if {ports.layout.at(self, purpose)}"):
            self._yield(ports, purpose, port, stop)

    def _yield(self, ports: PortWriter, purpose: str, port: str, stop: Held) -> None:
        """Takes the timer out of its slot, and activates a port with its bindings."""
        layout = ports.layout
        if layout.carried[self.ports[port]]:
            ports.unit.line(f"timer = {layout.at(self, purpose)}")
        ports.unit.line(f"{layout.at(self, purpose)} = None")
        places = enumerate(layout.timed[self], FIRST_GROUP)
        groups = {binder: f"timer[{index(at, binder.label, 'in timer', self.name)}]" for at, binder in places}
        kept: Reader = ports.group_reader(self.binder, groups.get(self.binder, "None"))
        held = Held(stop.groups | groups)
        ports.activate(self.ports[port], lambda path: "now" if path == (TIME,) else kept(path), held)
