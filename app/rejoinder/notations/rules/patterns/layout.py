"""Works out what a rule must remember, and gives each such thing a slot.

An activation carries a *group* for each node that a later one reads: a tuple of just the fields that are read.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from operator import add
from typing import Any

from rejoinder.expressions.tree import Binder, Path
from rejoinder.model.types import TIME
from rejoinder.notations.rules.operators.joins import Join
from rejoinder.notations.rules.operators.patterns import Merge, earlier_deadline, keep_older, later, started_later
from rejoinder.notations.rules.patterns import graph as g
from rejoinder.notations.rules.patterns.graph import Node, Pattern, Port, Precondition


@dataclass(frozen=True)
class Slot:
    name: str  # the node's path and the slot's purpose: stable while the node is
    merge: Merge
    cleared_by: Pattern | None  # whose reset, or that of a pattern around it, empties it
    layout: Any = ()


class Layout:
    def __init__(self, top: Pattern) -> None:
        self.mergeable = bool(top.correlation and top.correlation.bridged)
        self.fields: dict[Binder, list[Path]] = defaultdict(list)  # of each group
        self.carried: dict[Port, list[Binder]] = defaultdict(list)  # the groups of an activation
        self.wanted: dict[Precondition, list[Binder]] = {}  # the groups that its node needs of it
        self.through: dict[Pattern, list[Binder]] = defaultdict(list)  # the outer groups in a gate's group
        self.timed: dict[Node, list[Binder]] = {}  # the groups of a running timer
        self.joined: dict[tuple[Node, str], list[Path]] = {}  # the fields that a join keeps of an operand
        self.joins: dict[Node, Join] = {}
        self.slots: list[Slot] = []
        self._index: dict[tuple[object, str], int] = {}
        nodes = list(top.all_nodes())
        self.preconditions = [(node, p) for node in nodes for p in (node.after, node.stop) if p]
        self.used = {port for _, p in self.preconditions for port in p.ports}
        self.lifting = {port for _, p in self.preconditions for port in p.unless}
        self.ordered = self.mergeable or any(p.unless or len(p.ports) > 1 for _, p in self.preconditions)
        self.narrowed = any(p.within is not None for _, p in self.preconditions)
        self.windows = [aggregate for pattern in top.family() for aggregate in pattern.aggregates if aggregate.slides]
        self._find_needs(top)
        self._kept = {
            port
            for node, p in self.preconditions
            for port in p.ports
            if len(p.ports) > 1 or node.kind in (*g.WAITING, g.PATTERN) or port.node.kind == g.OBJECT
        }
        for pattern in top.family():
            self._add_slots(pattern)

    def slot(self, owner: object, purpose: str = "") -> int | None:
        return self._index.get((owner, purpose))

    def owners(self) -> list[tuple[object, str]]:
        """Each slot's port, node or aggregate, and its purpose."""
        return list(self._index)

    def at(self, owner: object, purpose: str = "") -> str:
        """The source of a slot that exists."""
        return f"slots[{self._index[owner, purpose]}]"

    def _need(self, binder: Binder, paths: Iterable[Path]) -> None:
        self.fields[binder] += [path for path in dict.fromkeys(paths) if path not in self.fields[binder]]

    def _find_needs(self, pattern: Pattern) -> None:
        """From the last node to the first, so that all readers of a node are known when its turn comes."""
        groups = {node.binder for node in pattern.nodes.values()} | {pattern.gate}
        for node in reversed(pattern.nodes.values()):
            reads = [read for expr in node.expressions() for read in expr.fields() if read[0] is not node.binder]
            passed = [b for port in node.ports.values() for b in self.carried[port] if b is not node.binder]
            if node.inner:
                self.through[node.inner] = list(dict.fromkeys(passed))
                self._find_needs(node.inner)
            if node.kind == g.SIGNAL and self.through[pattern]:
                passed = [pattern.gate]
            if node.kind == g.JOIN:
                own = [*self.fields[node.binder], *(p for b, p in node.when.fields() if b is node.binder)]
                self.joined |= {(node, o): [p for p in dict.fromkeys(own) if p[0] == o] for o in node.takes}
            if not node.after:
                continue
            if node.kind in (g.CHECK, g.TIMER):  # these pass their cause on as their own
                own = [path for path in self.fields[node.binder] if node.kind == g.CHECK or path != (TIME,)]
                reads += [(node.after.cause, path) for path in own]
            for binder, path in reads:
                self._need(binder, [path] if binder in groups or binder is node.after.cause else [])
            started = {pattern.gate, *(ancestor.binder for ancestor in node.after.ancestors)}
            passed = list(dict.fromkeys(passed))
            self._want(node.after, [*(b for b in passed if b in started), *(b for b, _ in reads if b in groups)])
            if node.stop:
                self._want(node.stop, [binder for binder in passed if binder not in started])
            if node.kind == g.TIMER:
                self.timed[node] = [b for b in passed if b in started] + [node.binder] * bool(self.fields[node.binder])

    def _want(self, precondition: Precondition, binders: list[Binder]) -> None:
        self.wanted[precondition] = wanted = list(dict.fromkeys(binders))
        for port in precondition.ports:
            own = port.node.binder
            caused = [path for path in self.fields[precondition.cause] if path in own.fields]
            self._need(own, caused)
            has = {own, port.node.pattern.gate, *(ancestor.binder for ancestor in port.node.ancestors)}
            new = [binder for binder in wanted if binder in has] + [own] * bool(caused)
            self.carried[port] = list(dict.fromkeys([*self.carried[port], *new]))

    def _add(
        self, owner: object, purpose: str, name: str, merge: Merge, cleared_by: Pattern | None, layout: Any = ()
    ) -> None:
        self._index[owner, purpose] = len(self.slots)
        self.slots.append(Slot(f"{name} {purpose}".strip(), merge, cleared_by, layout))

    def _describe(self, binders: Iterable[Binder], pattern: Pattern) -> list[Any]:
        names = {node.binder: node.name for node in pattern.nodes.values()}
        outer = self._describe(self.through[pattern], pattern.node.pattern) if pattern.node else None
        return [[names[b], self.fields[b]] if b in names else outer for b in binders if b in names or pattern.node]

    def _add_slots(self, pattern: Pattern) -> None:
        prefix = f"{pattern.node.path}." if pattern.node else ""
        for aggregate in pattern.aggregates:
            layout = [type(aggregate.aggregator).__name__, [path for _, path in aggregate.value.fields()]]
            self._add(aggregate, "", prefix + aggregate.binder.label, aggregate.aggregator.merge, pattern, layout)
        for node in pattern.nodes.values():
            for port in node.ports.values():
                if port in self._kept:
                    self._add(
                        port,
                        "",
                        f"{node.path}.{port.name}",
                        later,
                        pattern,
                        self._describe(self.carried[port], pattern),
                    )
                if port in self.lifting:
                    self._add(port, "lifts", f"{node.path}.{port.name}", max, pattern)
            self._add_own_slots(node, pattern)

    def _add_own_slots(self, node: Node, pattern: Pattern) -> None:
        declared, name = node.declared, node.path
        if node.kind == g.TIMER:
            layout = self._describe(self.timed[node], pattern)
            self._add(node, "running", name, earlier_deadline, pattern, layout)
            if declared.once or node.ports["cleared"] in self.used | self.lifting:
                self._add(node, "uncleared", name, started_later, pattern, layout)
        elif node.kind == g.JOIN:
            join = self.joins[node] = Join(len(node.takes), node.span, self.mergeable)
            self._add(node, "events", name, join.merge, pattern, [self.joined[node, o] for o in node.takes])
        elif node.kind == g.OBJECT and pattern.correlation:
            # One that no trigger started goes on watching after a reset.
            triggered = node.after or (pattern.node and pattern.node.after)
            self._add(node, "watches", name, keep_older, pattern if triggered else None)
            if declared.on_change or self.mergeable:
                self._add(node, "result", name, later, pattern)
        elif node.arguments:
            self._add(node, "inputs", name, later, None, list(node.arguments))
        elif node.kind == g.SIGNAL:
            if node.limit:
                self._add(node, "firings", name, add, None)
            if node.span is not None and node.key is None:
                self._add(node, "silent", name, max, None)
