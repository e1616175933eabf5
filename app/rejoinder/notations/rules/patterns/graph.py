"""A checked pattern: its nodes, their ports and their preconditions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias, TypeVar, overload

from rejoinder.expressions.aggregates.running import Aggregator
from rejoinder.expressions.tree import TRUE, Binder, Expr, Path
from rejoinder.kernel.state import escaped, table_name
from rejoinder.model.calendars.calendar import Calendar
from rejoinder.model.calendars.lengths import Span
from rejoinder.model.problems import Place
from rejoinder.model.types import ID, TIME, TIMESTAMP, EventType, Type
from rejoinder.notations.rules.correlations import Correlation
from rejoinder.sections.own_subtypes import OwnSubtypes

TIMED: dict[Path, Type] = {(TIME,): TIMESTAMP}
CAUSES = 3  # the field that holds the ids of a sub-pattern's events, or that of an object condition's update
COUNTED = 4  # the field that holds the ids of the events that a node's aggregates counted
N = TypeVar("N", bound="Node")


@dataclass(eq=False, repr=False)
class Port:
    node: Node
    name: str


Formula: TypeAlias = "Port | tuple[str, list[Formula]]"  # all, any or one


@dataclass(eq=False, repr=False)
class Precondition:
    formula: Formula
    ports: list[Port]
    cause: Binder
    within: Span | None = None
    unless: list[Port] = field(default_factory=list)

    @property
    def ancestors(self) -> list[Node]:
        return list(dict.fromkeys(node for port in self.ports for node in (*port.node.ancestors, port.node)))

    def binders(self, pattern: Pattern) -> set[Binder]:
        """Those that are bound when it holds."""
        return {pattern.gate, *(ancestor.binder for ancestor in self.ancestors)}


@dataclass(eq=False, repr=False)
class Node:
    """What all kinds of node have. The kinds are its subclasses in `nodes/`, and say in these flags how they behave."""

    kind: ClassVar[str] = ""  # its name for people
    waits: ClassVar[bool] = False  # it looks at its precondition later, so that must be remembered
    hears_new_events: ClassVar[bool] = False  # it is about one event, which must come after its precondition
    acts_at_once: ClassVar[bool] = False  # in the step in which its precondition came to hold
    passes_cause_on: ClassVar[bool] = False  # its fields are those of its cause
    withdraws: ClassVar[bool] = False  # its ports can go inactive again
    repeats: ClassVar[bool] = False  # it can activate a port several times in one step
    ends_pattern: ClassVar[bool] = False
    only_tests: ClassVar[bool] = False  # an event changes none of its slots in place, so rules can share them

    name: str
    pattern: Pattern
    place: Place
    binder: Binder
    ports: dict[str, Port] = field(default_factory=dict)  # the default first
    after: Precondition | None = None  # a timer's start
    stop: Precondition | None = None
    switches: dict[str, Precondition] = field(default_factory=dict)  # a timer's pause and resume, which bind nothing
    calendar: Calendar | None = None
    ancestors: list[Node] = field(default_factory=list)
    broken: bool = True
    when: Expr = TRUE  # what chooses between its ports `true` and `false`
    conditions: list[tuple[Expr, Place]] = field(default_factory=list)  # all that are written in it
    settings: dict[str, Expr] = field(default_factory=dict)  # the parameters and inputs that those read, as `$name`
    takes: dict[str, list[EventType]] = field(default_factory=dict)  # by a join's operand; else under ""
    named: dict[str, EventType] = field(default_factory=dict)  # likewise, the type of which it takes the family
    inner: Pattern | None = None

    @property
    def path(self) -> str:
        return f"{self.pattern.node.path}.{self.name}" if self.pattern.node else self.name

    def table(self, kind: str, rule: str) -> str:
        """The name of a table that it has outside its rule's sessions."""
        outer = self.pattern.node
        return f"{outer.table(kind, rule)}.{escaped(self.name)}" if outer else table_name(kind, rule, self.name)

    @property
    def preconditions(self) -> list[Precondition]:
        return [each for each in (self.after, self.stop, *self.switches.values()) if each]

    @property
    def gated(self) -> bool:
        """Whether it, or a sub-pattern around it, has a precondition."""
        return bool(self.after or (self.pattern.node and self.pattern.node.gated))

    @property
    def can_listen(self) -> bool:
        """Without a session, nothing can come after a precondition."""
        return bool(self.pattern.correlation) or not self.gated

    @property
    def subject(self) -> str:
        """What it is about. A deploy keeps its state only while that stays."""
        return self.binder.label if self.takes else ""

    def hears(self, kind: EventType) -> bool:
        return self.can_listen and any(kind in kinds for kinds in self.takes.values())

    def ids(self) -> list[Path]:
        """The fields that hold the ids of its events."""
        if self.takes:
            return [(operand, ID) if operand else (ID,) for operand in self.takes]
        return [(CAUSES,)] if (CAUSES,) in self.binder.fields and not self.passes_cause_on else []

    def expressions(self) -> Iterator[Expr]:
        """All that it evaluates; of a sub-pattern, only the arguments."""
        return (condition for condition, _ in self.conditions)


@dataclass(eq=False)
class Aggregate:
    binder: Binder  # has the one field `result`
    counted: Binder
    takes: list[EventType]
    where: Expr
    value: Expr
    aggregator: Aggregator
    identity: tuple[object, ...]
    span: Span | None  # of its `within`
    excludes_current: bool  # whether an event enters it only at the end of its step

    @property
    def slides(self) -> bool:
        return self.span is not None


@dataclass(eq=False, repr=False)
class Pattern:
    """One use of a pattern, with its inputs filled in."""

    correlation: Correlation | None
    node: Node | None  # the sub-pattern node that it runs in
    nodes: dict[str, Node] = field(default_factory=dict)  # ancestors first
    aggregates: list[Aggregate] = field(default_factory=list)
    gate: Binder = field(default_factory=lambda: Binder("gate"))  # carries the outer bindings through a sub-pattern
    inputs: Binder = field(default_factory=lambda: Binder("inputs"))  # the `arguments` of its node
    own: OwnSubtypes = field(default_factory=OwnSubtypes)  # those of its rule

    def named_types(self) -> list[EventType]:
        counted = (aggregate.counted.event_type for aggregate in self.all_aggregates())
        return [*(kind for node in self.all_nodes() for kind in node.named.values()), *filter(None, counted)]

    def family(self) -> Iterator[Pattern]:
        yield self
        for node in self.nodes.values():
            yield from node.inner.family() if node.inner else ()

    @overload
    def all_nodes(self) -> Iterator[Node]: ...
    @overload
    def all_nodes(self, kind: type[N]) -> Iterator[N]: ...
    def all_nodes(self, kind: type[Node] = Node) -> Iterator[Node]:
        """Those of sub-patterns too, each after the node of its sub-pattern."""
        for node in self.nodes.values():
            yield from [node] if isinstance(node, kind) else ()
            yield from node.inner.all_nodes(kind) if node.inner else ()

    def own_nodes(self, kind: type[N]) -> list[N]:
        return [node for node in self.nodes.values() if isinstance(node, kind)]

    def preconditions(self) -> list[tuple[Node, Precondition]]:
        return [(node, each) for node in self.all_nodes() for each in node.preconditions]

    def all_aggregates(self) -> list[Aggregate]:
        return [aggregate for pattern in self.family() for aggregate in pattern.aggregates]

    def expressions(self) -> Iterator[Expr]:
        return (expr for node in self.all_nodes() for expr in node.expressions())
