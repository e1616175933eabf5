"""Generates the code of object conditions."""

from collections.abc import Iterator
from contextlib import contextmanager

from rejoinder.expressions.code import tuple_of
from rejoinder.expressions.listing import index
from rejoinder.expressions.tree import Path
from rejoinder.kernel.packing import pack
from rejoinder.kernel.store import Rows
from rejoinder.model.types import TIME
from rejoinder.notations.rules.operators.patterns import Slots
from rejoinder.notations.rules.patterns.graph import CAUSES, Node
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter
from rejoinder.sections.instances import instance_of


def write_look(ports: PortWriter, node: Node, held: Held) -> None:
    """When the session opens, or the node is triggered."""
    assert node.key is not None and node.object
    unit, emitter = ports.unit, ports.emitter(held)
    parts = [emitter.value(part) for part in node.key]
    unit.line(f"instance = {parts[0] if len(parts) == 1 else tuple_of(parts)}")
    known = "instance is not None" if len(parts) == 1 else "None not in instance"
    if ports.top.correlation:
        sessions = unit.wire("sessions", lambda wires: wires.held["sessions"])
        arguments = f"session, rule, slots, {ports.layout.slot(node, 'watches')}, {unit.constant(node.object.name)}"
        unit.line(f"{sessions}.watch({arguments}, {unit.use(pack)}(instance) if {known} else None)")
    _evaluate(ports, node, held, known, "None")


def write_update(ports: PortWriter, node: Node) -> None:
    """When the step is a change of an instance of its object."""
    assert node.object
    unit = ports.unit
    unit.line(f"instance = {unit.use(instance_of)}(event, {len(node.object.key)})")
    if ports.top.correlation:
        concerned = f"{ports.layout.at(node, 'watches')} == {unit.use(pack)}(instance)"
    else:
        concerned = "True" if node.key is None else f"instance == {ports.emitter(Held()).key(node.key)}"
    with unit.block(f"if {concerned}"), ports.listening(node) as held:
        _evaluate(ports, node, held, "True", "cause")


def _evaluate(ports: PortWriter, node: Node, held: Held, known: str, update_id: str) -> None:
    kind, unit, layout = node.object, ports.unit, ports.layout
    assert kind

    def own(path: Path) -> str:
        if path in ((TIME,), (CAUSES,)):
            return "now" if path == (TIME,) else update_id
        if path[0] in kind.key:
            return "instance" if len(kind.key) == 1 else f"instance[{list(kind.key).index(path[0])}]"
        return f"attributes[{index(list(kind.attributes).index(str(path[0])), kind.name, *path)}]"

    emitter = ports.emitter(held, {node.binder: own})
    unit.line(f"attributes = {emitter.copy_of(kind.name)}.get(instance, {unit.constant(kind.initial, 'initial')})")
    unit.line(f"outcome = {emitter.value(node.when)} if {known} else None")
    ports.note_condition(node, node.when, emitter, "outcome")
    with _if_changed(ports, node):
        if kept := [layout.at(port) for port in node.ports.values() if layout.slot(port) is not None]:
            flag = unit.name("looked")
            ports.flags.append(flag)
            unit.line(f"{flag} = True")
            ports.write(f"{' = '.join(kept)} = None", flag)
        ports.decide(node, emitter, own, held, "outcome")


@contextmanager
def _if_changed(ports: PortWriter, node: Node) -> Iterator[None]:
    unit, layout, changed = ports.unit, ports.layout, "True"
    if layout.slot(node, "result") is not None:
        last, watched = layout.at(node, "result"), layout.at(node, "watches")
        if node.declared.on_change:
            unit.line(f"{(changed := 'changed')} = not {last} or {last}[2] != {watched} or {last}[3] is not outcome")
        unit.line(f"{last} = (now, {ports.stamp()}, {watched}, outcome)")
    elif node.declared.on_change:
        table = node.table("results", ports.rule)
        results = unit.wire("results", lambda wires: Rows(wires.task.store, table), node)
        unit.line(f"{(changed := 'changed')} = {results}.values.get(instance, 0) is not outcome")
        with unit.block("if changed"):
            unit.line(f"{results}.put(instance, outcome)")
    with unit.block(f"if {changed}"):
        yield


class Mender:
    """After a merge, an object condition watches what it looked at last, and only that result is active."""

    def __init__(self, layout: Layout, nodes: list[Node]) -> None:
        self._slots = [
            (layout.slot(n, "result") or 0, layout.slot(n, "watches") or 0, [layout.slot(p) for p in n.ports.values()])
            for n in nodes
        ]

    def __call__(self, slots: Slots) -> None:
        for result, watches, ports in self._slots:
            if last := slots[result]:
                slots[watches] = last[2]
                for port, outcome in zip(ports, (True, False), strict=True):
                    if port is not None and last[3] is not outcome:
                        slots[port] = None
