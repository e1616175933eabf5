"""A checked pattern: its nodes, their ports and their preconditions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from rejoinder.expressions.aggregates import Aggregator
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import TRUE, Binder, Expr
from rejoinder.kernel.table_names import escaped, table_name
from rejoinder.model.declarations import NodeDeclaration
from rejoinder.model.problems import Place
from rejoinder.model.types import EventType
from rejoinder.notations.rules.correlations import Correlation
from rejoinder.sections.objects import BusinessObject
from rejoinder.sections.own_subtypes import OwnSubtypes

if TYPE_CHECKING:
    from rejoinder.notations.rules.steps import Step

EVENT, CASES, CHECK, JOIN, OBJECT = "event condition", "event case", "check", "join", "object condition"
TIMER, SCHEDULER, PATTERN, SIGNAL = "timer", "scheduler", "sub-pattern", "signal"
WAITING = (EVENT, CASES, JOIN, OBJECT, SCHEDULER)
CAUSES = 3  # the field that holds the ids of a sub-pattern's events, or that of an object condition's update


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
    within: int | None = None
    unless: list[Port] = field(default_factory=list)

    @property
    def ancestors(self) -> list[Node]:
        return list(dict.fromkeys(node for port in self.ports for node in (*port.node.ancestors, port.node)))


@dataclass(eq=False, repr=False)
class Node:
    name: str
    kind: str
    pattern: Pattern
    declared: NodeDeclaration
    place: Place
    binder: Binder
    ports: dict[str, Port] = field(default_factory=dict)  # the default first
    after: Precondition | None = None  # a timer's start
    stop: Precondition | None = None
    ancestors: list[Node] = field(default_factory=list)
    broken: bool = False
    when: Expr = TRUE
    cases: dict[str, Expr] = field(default_factory=dict)
    takes: dict[str, list[EventType]] = field(default_factory=dict)  # by a join's operand; else under ""
    named: dict[str, EventType] = field(default_factory=dict)  # likewise, the type of which it takes the family
    span: int | None = None  # a join's `within`, a scheduler's `every`, a signal's `silence`
    object: BusinessObject | None = None
    key: tuple[Expr, ...] | None = None  # an object condition's; a signal's `silence_per`
    opener: Binder | None = None  # the event that opens the session, which an object condition's key can read
    limit: int | None = None
    deadline: Expr | None = None  # a time
    inner: Pattern | None = None
    arguments: dict[str, Expr] = field(default_factory=dict)  # those of a sub-pattern that each trigger works out
    outputs: dict[str, Expr] = field(default_factory=dict)
    causes: list[Expr] = field(default_factory=list)  # the ids of a signal's events
    scope: Scope | None = None  # what the steps of a signal see
    steps: list[tuple[int, Step]] = field(default_factory=list)  # each with its place in the rule's `then`

    @property
    def path(self) -> str:
        return f"{self.pattern.node.path}.{self.name}" if self.pattern.node else self.name

    def table(self, kind: str, rule: str) -> str:
        """The name of a table that it has outside its rule's sessions."""
        outer = self.pattern.node
        return f"{outer.table(kind, rule)}.{escaped(self.name)}" if outer else table_name(kind, rule, self.name)

    @property
    def gated(self) -> bool:
        """Whether it, or a sub-pattern around it, has a precondition."""
        return bool(self.after or (self.pattern.node and self.pattern.node.gated))

    def expressions(self) -> Iterator[Expr]:
        """All that it evaluates; of a sub-pattern, only the arguments."""
        yield from (self.when, *self.cases.values(), *self.arguments.values(), *(self.key or ()), *self.causes)
        yield from filter(None, [self.deadline])
        yield from self.outputs.values() if self.pattern.node else ()
        yield from (expr for _, step in self.steps for expr in step.expressions())


@dataclass(eq=False)
class Aggregate:
    binder: Binder  # has the one field `result`
    counted: Binder
    takes: list[EventType]
    where: Expr
    value: Expr
    aggregator: Aggregator
    identity: tuple[object, ...]
    slides: bool  # whether it has `within`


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
        counted = (aggregate.counted.event_type for pattern in self.family() for aggregate in pattern.aggregates)
        return [*(kind for node in self.all_nodes() for kind in node.named.values()), *filter(None, counted)]

    def family(self) -> Iterator[Pattern]:
        yield self
        for node in self.nodes.values():
            yield from node.inner.family() if node.inner else ()

    def all_nodes(self, *kinds: str) -> Iterator[Node]:
        """Those of sub-patterns too, each after the node of its sub-pattern."""
        for node in self.nodes.values():
            yield from [node] if not kinds or node.kind in kinds else ()
            yield from node.inner.all_nodes(*kinds) if node.inner else ()

    @property
    def signals(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind == SIGNAL]

    def expressions(self) -> Iterator[Expr]:
        return (expr for node in self.all_nodes() for expr in node.expressions())
