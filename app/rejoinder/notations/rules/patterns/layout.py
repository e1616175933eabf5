"""Works out what a rule must remember, and gives each such thing a slot.

An activation carries a *group* for each node that a later one reads: a tuple of just the fields that are read.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rejoinder.expressions.aggregates.windows import SlidingWindow
from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.model.types import TIME
from rejoinder.notations.rules.operators import counted
from rejoinder.notations.rules.operators.joins import EventJoin
from rejoinder.notations.rules.operators.patterns import Merge, later
from rejoinder.notations.rules.patterns.evidence import evidence_of
from rejoinder.notations.rules.patterns.graph import COUNTED, Aggregate, Node, Pattern, Port, Precondition


class Groups(list[Any]):
    """Describes the groups that a slot's value ends with: each by its node and fields, or as the groups of a gate."""


@dataclass(frozen=True)
class Slot:
    name: str  # the node's path and the slot's purpose: stable while the node is
    merge: Merge
    cleared_by: Pattern | None  # whose reset, or that of a pattern around it, empties it
    layout: Any = ()


class Layout:
    """Making it finds what must be carried from node to node. `lay_out` then has the nodes add their slots."""

    def __init__(self, top: Pattern, optimising: bool, with_evidence: bool) -> None:
        signals = [node for node in top.all_nodes() if node.ends_pattern and with_evidence]
        self.evidence: dict[Node, list[Expr]] = {signal: evidence_of(signal, top) for signal in signals}
        self.noted_with: dict[Aggregate, Aggregate] = {}  # for one without a log: which has the slot for its ids
        self._with_evidence = with_evidence
        self.mergeable = bool(top.correlation and top.correlation.bridged)
        self.fields: dict[Binder, list[Path]] = defaultdict(list)  # of each group
        self.carried: dict[Port, list[Binder]] = defaultdict(list)  # the groups of an activation
        self.wanted: dict[Precondition, list[Binder]] = {}  # the groups that its node needs of it
        self.through: dict[Pattern, list[Binder]] = defaultdict(list)  # the outer groups in a gate's group
        self.timed: dict[Node, list[Binder]] = {}  # the groups of a running timer
        self.joined: dict[tuple[Node, str], list[Path]] = {}  # the fields that a join keeps of an operand
        self.joins: dict[Node, EventJoin] = {}
        self.slots: list[Slot] = []
        self._index: dict[tuple[object, str], int] = {}
        self.preconditions = top.preconditions()
        self.used = {port for _, p in self.preconditions for port in p.ports}
        self.lifting = {port for _, p in self.preconditions for port in p.unless}
        self.ordered = self.mergeable or any(p.unless or len(p.ports) > 1 for _, p in self.preconditions)
        self.narrowed = any(p.within is not None for _, p in self.preconditions)
        self.windows = [aggregate for aggregate in top.all_aggregates() if aggregate.slides]
        self._kept = self._needed_later() if optimising else self.used
        self._find_needs(top)

    def _needed_later(self) -> set[Port]:
        return {port for node, p in self.preconditions for port in p.ports if _is_needed_later(port, node, p)}

    def is_wanted(self, port: Port) -> bool:
        return port in self.used or port in self.lifting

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

    def passed_on(self, node: Node) -> list[Binder]:
        """The groups of other nodes that its ports carry."""
        carried = (binder for port in node.ports.values() for binder in self.carried[port])
        return list(dict.fromkeys(binder for binder in carried if binder is not node.binder))

    def _find_needs(self, pattern: Pattern) -> None:
        """From the last node to the first, so that all readers of a node are known when its turn comes."""
        groups = {node.binder for node in pattern.nodes.values()} | {pattern.gate}
        for node in reversed(pattern.nodes.values()):
            passed = [pattern.gate] if node.ends_pattern and self.through[pattern] else self.passed_on(node)
            if node.inner:
                self.through[node.inner] = passed
                self._find_needs(node.inner)
            if node.after:
                self._need_before(node, node.after, passed, groups)

    def _need_before(self, node: Node, after: Precondition, passed: list[Binder], groups: set[Binder]) -> None:
        exprs = [*node.expressions(), *self.evidence.get(node, ())]
        reads = [read for expr in exprs for read in expr.fields() if read[0] is not node.binder]
        reads += [(after.cause, path) for path in self._taken_from_cause(node)]
        for binder, path in reads:
            self._need(binder, [path] if binder in groups or binder is after.cause else [])
        started = after.binders(node.pattern)
        self._want(after, [*filter(started.__contains__, passed), *(binder for binder, _ in reads if binder in groups)])
        if node.stop:
            self._want(node.stop, [binder for binder in passed if binder not in started])
        for switch in node.switches.values():
            self._want(switch, [])

    def _taken_from_cause(self, node: Node) -> list[Path]:
        """A node that acts later has a time of its own."""
        own = self.fields[node.binder] if node.passes_cause_on else []
        return [path for path in own if path != (COUNTED,) and (node.acts_at_once or path != (TIME,))]

    def _want(self, precondition: Precondition, binders: list[Binder]) -> None:
        self.wanted[precondition] = wanted = list(dict.fromkeys(binders))
        for port in precondition.ports:
            own = port.node.binder
            caused = [path for path in self.fields[precondition.cause] if path in own.fields]
            self._need(own, caused)
            has = {own, port.node.pattern.gate, *(ancestor.binder for ancestor in port.node.ancestors)}
            new = [binder for binder in wanted if binder in has] + ([own] if caused else [])
            self.carried[port] = list(dict.fromkeys([*self.carried[port], *new]))

    def add(self, owner: Node | Port, purpose: str, merge: Merge, cleared_by: Pattern | None, layout: Any = ()) -> None:
        name = f"{owner.node.path}.{owner.name}" if isinstance(owner, Port) else owner.path
        self._index[owner, purpose] = len(self.slots)
        self.slots.append(Slot(f"{name} {purpose}".strip(), merge, cleared_by, layout))

    def describe(self, binders: Iterable[Binder], pattern: Pattern) -> Groups:
        names = {node.binder: node.name for node in pattern.nodes.values()}
        outer = self.describe(self.through[pattern], pattern.node.pattern) if pattern.node else None
        known = (binder for binder in binders if binder in names or pattern.node)
        return Groups([names[binder], self.fields[binder]] if binder in names else outer for binder in known)

    def add_aggregates(self, pattern: Pattern) -> None:
        prefix = f"{pattern.node.path}." if pattern.node else ""
        for aggregate in pattern.aggregates:
            layout = [aggregate.aggregator.layout, [path for _, path in aggregate.value.fields()]]
            self._index[aggregate, ""] = len(self.slots)
            self.slots.append(Slot(prefix + aggregate.binder.label, aggregate.aggregator.merge, pattern, layout))
            if self._with_evidence and not isinstance(aggregate.aggregator, SlidingWindow):
                alike = (other for other in pattern.aggregates if other in self.noted_with)
                self.noted_with[aggregate] = next((a for a in alike if _count_alike(a, aggregate)), aggregate)
                if self.noted_with[aggregate] is aggregate:
                    self._index[aggregate, "ids"] = len(self.slots)
                    self.slots.append(Slot(f"{prefix}{aggregate.binder.label} ids", counted.merged, pattern))

    def add_ports(self, node: Node) -> None:
        for port in node.ports.values():
            if port in self._kept:
                self.add(port, "", later, node.pattern, self.describe(self.carried[port], node.pattern))
            if port in self.lifting:
                self.add(port, "lifts", max, node.pattern)


def _count_alike(one: Aggregate, other: Aggregate) -> bool:
    skip_same = one.value == other.value or not (one.value.type.optional or other.value.type.optional)
    same_events = (one.counted, one.where) == (other.counted, other.where)
    return skip_same and same_events and one.excludes_current == other.excludes_current


def _is_needed_later(port: Port, node: Node, precondition: Precondition) -> bool:
    return len(precondition.ports) > 1 or node.waits or port.node.withdraws
