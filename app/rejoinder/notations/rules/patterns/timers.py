"""Generates the code of timers."""

from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.emitter import Reader
from rejoinder.expressions.listing import index
from rejoinder.expressions.tree import Path
from rejoinder.kernel.late_ids import own_time
from rejoinder.kernel.order import TIMERS, root_of
from rejoinder.model.times import format_duration
from rejoinder.model.types import TIME
from rejoinder.notations.rules.patterns.graph import Node
from rejoinder.notations.rules.patterns.ports import Held, PortWriter

FIRST_GROUP = 6


def fixed_length(node: Node) -> int | None:
    """Of a timer that is always due the same time after its start, and never at once."""
    due = node.deadline
    if due and due.op == "+" and [a.op for a in due.args] == ["now", "const"]:
        length: int = due.args[1].value or 0
        return length if length > 0 else None
    return None


def length_name(slot: int) -> str:
    return f"length{slot}"


def write_firing(ports: PortWriter, node: Node) -> None:
    if ports.layout.slot(node, "uncleared") is not None:
        ports.unit.line(f"{ports.layout.at(node, 'uncleared')} = {ports.layout.at(node, 'running')}")
    _yield(ports, node, "running", "fired", Held())


def write_stop_and_start(ports: PortWriter, node: Node) -> None:
    assert node.after
    unit, layout = ports.unit, ports.layout
    clears = layout.slot(node, "uncleared") is not None
    if node.stop and ports.trigger(node.stop):
        with ports.triggered(node, node.stop) as stop:
            for purpose, port in (("running", "stopped"), ("uncleared", "cleared"))[: 1 + clears]:
                with unit.block(f"if {layout.at(node, purpose)}"):
                    _yield(ports, node, purpose, port, stop)
    if not ports.trigger(node.after):
        return
    blocking = [] if node.declared.restart else ["running", "uncleared"][: 1 + node.declared.once]
    with ports.triggered(node, node.after) as start:
        free = " and ".join(f"{layout.at(node, purpose)} is None" for purpose in blocking) or "True"
        if blocking and ports.tracing:
            with unit.block(f"if not ({free})"):
                ports.note(node, "start ignored")
        with unit.block(f"if {free}"):
            _start(ports, node, start, clears)


def _start(ports: PortWriter, node: Node, start: Held, clears: bool) -> None:
    assert node.after and node.deadline
    unit, layout, running = ports.unit, ports.layout, ports.layout.at(node, "running")
    if length := fixed_length(node):
        named = unit.named(length_name(layout.slot(node, "running") or 0), length, node.path, format_duration(length))
        unit.line(f"due = now + {named}")
    else:
        unit.line(f"due = {ports.emitter(start).value(node.deadline)}")
        # What stops it may be as late as its start, so a time that passed meanwhile is put off by as much.
        with unit.block(f"if due is not None and {unit.use(own_time)}(cause, now) <= due < now"):
            unit.line("due += cause.lag")
    ports.note(node, "started", due="due")
    with unit.block("if due is not None" if node.deadline.type.optional else "if True"):
        if node.declared.restart and clears:
            with unit.block(f"if {layout.at(node, 'uncleared')}"):
                _yield(ports, node, "uncleared", "cleared", Held())
        cause = start.cause.get(node.after.cause)

        def own(path: Path) -> str:
            return cause(path) if cause and path != (TIME,) else "None"

        groups = [ports.group_of(b, own) if b is node.binder else start.groups[b] for b in layout.timed[node]]
        root = f"item[2] if item[1] < {TIMERS} else {unit.use(root_of)}(*item[:3])"
        unit.line(f"{running} = {tuple_of(['due', 'now', 'item[1]', root, 'cause', ports.stamp(), *groups])}")
        if not length:
            with unit.block(f"if due <= now and (due < now or item[1] >= {TIMERS})"):
                sessions = unit.wire("sessions", lambda wires: wires.held["sessions"])
                unit.line(f"{sessions}.fire_at_once(item, session, rule, {layout.slot(node, 'running')}, {running})")
        with unit.block(f"{'if' if length else 'elif'} due < session[0]"):
            unit.line("session[0] = due")


def _yield(ports: PortWriter, node: Node, purpose: str, port: str, stop: Held) -> None:
    """Takes the timer out of its slot, and activates a port with its bindings."""
    layout = ports.layout
    if layout.carried[node.ports[port]]:
        ports.unit.line(f"timer = {layout.at(node, purpose)}")
    ports.unit.line(f"{layout.at(node, purpose)} = None")
    places = enumerate(layout.timed[node], FIRST_GROUP)
    groups = {binder: f"timer[{index(at, binder.label, 'in timer', node.name)}]" for at, binder in places}
    kept: Reader = ports.group_reader(node.binder, groups.get(node.binder, "None"))
    ports.activate(node.ports[port], lambda path: "now" if path == (TIME,) else kept(path), Held(stop.groups | groups))
