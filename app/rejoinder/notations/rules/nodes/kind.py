"""What a kind of node implements. `kinds.py` lists them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from rejoinder.expressions.scope import Scope
from rejoinder.model.reading import Declaration, Text, Texts, Value
from rejoinder.model.types import EventType
from rejoinder.notations.rules.patterns.graph import Node, Pattern
from rejoinder.notations.rules.patterns.layout import Layout
from rejoinder.notations.rules.patterns.ports import Held, PortWriter, Trigger
from rejoinder.notations.rules.patterns.scopes import Checking


class NodeDeclaration(Declaration):
    after: Value | None = None
    """The precondition: a port, or `all`, `any` or `one` of several."""
    within: Value | None = None
    """Only activations at most this old count. In a join, it is the most time between the events."""
    calendar: Text | None = None
    """The calendar whose working time counts."""
    unless: Texts | None = None
    """Ports that must not have been activated since the precondition's."""
    description: Text | None = None
    """What it is for, in your own words."""


D = TypeVar("D", bound=NodeDeclaration)


class Started(NamedTuple):
    """Of a sub-pattern: the flag that says whether it was just triggered, and what its first nodes get."""

    flag: str
    held: Held


@dataclass(eq=False, repr=False, kw_only=True)
class NodeKind(Node, Generic[D]):
    """A kind overrides `check`, and `act` or `listen`. The methods that take a `PortWriter` write one step's code."""

    key: ClassVar[str]  # the key that tells this kind
    declaration: ClassVar[type[NodeDeclaration]]
    needs: ClassVar[str] = ""  # another key that it must have
    port_names: ClassVar[tuple[str, ...]] = ()  # the default first
    takes_events: ClassVar[bool] = False
    only_listens: ClassVar[bool] = False  # its precondition sets nothing off
    has_own_within: ClassVar[bool] = False  # its `within` does not narrow its precondition
    counts_time: ClassVar[bool] = False  # it has a use for `calendar` beside `within`
    sayings: ClassVar[Mapping[str, Callable[[dict[str, Any]], str]]] = {}  # its notes in `explain`, by what happened

    declared: D

    def name_ports(self) -> tuple[str, ...]:
        return self.port_names

    def read_preconditions(self, checking: Checking) -> None:
        self.after = checking.precondition(self.declared.after)

    def check(self, checking: Checking, scope: Scope) -> None:
        """Fills in its binder and its expressions, and clears `broken` once later nodes can be checked."""
        raise NotImplementedError

    def add_slots(self, layout: Layout) -> None:
        """What it must remember beside its ports."""

    def prepare(self, ports: PortWriter, kind: EventType) -> None:
        """Comes before any node listens to an event."""

    def listen(self, ports: PortWriter, trigger: Trigger) -> Callable[[], None] | None:
        """What writes its answer to a trigger, if it has one. All see the ports as they were before the step."""
        return None

    def follow(self, ports: PortWriter, started: Started | None) -> None:
        """Comes in each pass over the nodes, after those before it."""
        if not self.only_listens and self.may_be_triggered(ports, started):
            with self.triggered(ports, started) as held:
                self.act(ports, held)

    def act(self, ports: PortWriter, held: Held) -> None:
        """Its precondition has come to hold."""
        raise NotImplementedError

    def reset(self, ports: PortWriter, cleared: list[int]) -> None:
        """Comes before a signal clears these slots."""

    def may_be_triggered(self, ports: PortWriter, started: Started | None) -> bool:
        return bool(ports.trigger(self.after) if self.after else started)

    @contextmanager
    def triggered(self, ports: PortWriter, started: Started | None) -> Iterator[Held]:
        if self.after:
            with ports.triggered(self, self.after) as held:
                yield held
        else:
            assert started
            with ports.unit.block(f"if {started.flag}"):
                yield started.held


def write_pass(ports: PortWriter, pattern: Pattern, started: Started | None) -> None:
    for node in pattern.own_nodes(NodeKind):
        node.follow(ports, started)


def lay_out(top: Pattern, optimising: bool, with_evidence: bool = True) -> Layout:
    layout = Layout(top, optimising, with_evidence)
    for pattern in top.family():
        layout.add_aggregates(pattern)
        for node in pattern.own_nodes(NodeKind):
            layout.add_ports(node)
            node.add_slots(layout)
    return layout
