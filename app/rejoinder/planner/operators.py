"""What the planner knows of an operator: what it takes and by which key, what it makes, and how it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, Protocol

from rejoinder.expressions.code import Generated
from rejoinder.expressions.gates import Gate
from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.order import Handler, Publish
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.state import OperatorId
from rejoinder.kernel.values import Rows
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.problems import NOWHERE, Place
from rejoinder.model.types import EventType
from rejoinder.planner.carrying import same
from rejoinder.planner.dispatch import Guard
from rejoinder.planner.state import State

KEY, EACH, ALL, ONE, ANY = "key", "each", "all", "one", "any"
DEFAULT_SERVICE = "rules"
KEEP_ALIVE = "$keep-alive"  # names the handler of keep-alives among those of event types
FIRST_EVENT = EventType("$first", internal=True)  # each task of sense announces its earliest event


@dataclass(frozen=True)
class Route:
    """Which partitions get an event.

    KEY: that of its key, a lone value or a tuple; a null key goes somewhere too. EACH: those of the elements of a list.
    ALL: every one. ONE: the operator's only one. ANY: whichever.
    """

    how: str
    key: tuple[Expr, ...] = ()  # over one binder, which stands for the event
    null_to_all: bool = False  # an event whose first attribute is null goes to every partition

    @classmethod
    def by(cls, event: Binder, attributes: Iterable[str]) -> Route:
        return cls(KEY, tuple(event.read(name) for name in attributes))

    @property
    def attributes(self) -> tuple[str, ...] | None:
        """The key's attributes, if it is nothing but attributes."""
        names = [attribute_name(part) for part in self.key]
        return tuple(name for name in names if name) if self.how == KEY and all(names) else None


def attribute_name(expr: Expr) -> str | None:
    path: Path = expr.value[1] if expr.op == "field" else ()
    return path[0] if len(path) == 1 and isinstance(path[0], str) else None


@dataclass(frozen=True)
class Intake:
    type: EventType  # exactly this type: list each subtype too
    route: Route
    attributes: frozenset[str] | None = None  # those that are read; the others may arrive as null. None is all
    guard: Guard | None = None  # only events with one of these values concern the operator
    gate: Gate | None = None  # an event that fails it need not be sent


@dataclass(frozen=True)
class Output:
    """`copies` lets a circle spread over partitions. It maps an attribute to the index of the part of the operator's
    key that it always equals; or, in an operator without a key, to the attribute of the event at hand."""

    type: EventType
    copies: Mapping[str, int | str] = field(default_factory=dict)
    optional: bool = False  # it is made whether or not the application has a use for it
    rule: str = ""  # the one that makes it, where `follows` is known
    follows: frozenset[EventType] = frozenset()  # it is made at once for every event of these types
    follows_own: frozenset[EventType] = frozenset()  # the same, for events that its rule has made


class Traced(Enum):
    """How a trace hears of the events that reach an operator."""

    BY_KEY = auto()  # each of the user's types, with the key that it is routed by
    WITH_INTERNAL = auto()  # the same, and internal types too
    WITHOUT_KEY = auto()
    BY_ITSELF = auto()


class Wires(Protocol):
    """One operator's connections in one task."""

    task: TaskContext
    optimising: bool
    held: dict[str, Any]  # for the operator's own use, between its units of generated code

    @property
    def stage(self) -> Stage:
        """Not for a stateless operator."""

    @property
    def stage_number(self) -> int:
        """A window end's `offset` begins with its `ordinal`, so it follows the ends of the windows that it reads."""

    def publisher(self, kind: EventType) -> Publish:
        """Sends an event of one of the operator's outputs to sinks and to other operators."""

    def copy_of(self, name: str) -> Rows:
        """One of the operator's `objects`, as of the current step: attribute values by key."""

    def owns(self, key: Any) -> bool:
        """Whether this partition is the one for a key."""


@dataclass(eq=False)
class Operator:
    id: OperatorId
    bind: Callable[[Wires], Mapping[str, Handler]]  # gives a handler for each intake, by the name of its type
    service: str | None  # None leaves the choice to the planner
    rules: list[str]  # the rules or queries in it
    intakes: list[Intake] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    objects: dict[BusinessObject, bool] = field(default_factory=dict)  # those it reads; True if only by its own key
    stateless: bool = False  # it runs wherever its input is made
    key: str = ""  # for people: what it is partitioned by
    single: str = ""  # why it runs on one partition, if it must; this overrides the routes of its intakes
    bound: str = ""  # for people: what bounds its state
    expire: int | None = None  # if set, an event that fails its gate still keeps its key's state for this long
    state: State = field(default_factory=State)
    code: Sequence[Generated | str] = ()  # what `plan --code` prints
    place: Place = NOWHERE
    hears: frozenset[str] | None = None  # the origins that it listens to, if not those of its service
    origin: str | None = None  # what its events count as coming from, if not its service
    unheard: frozenset[EventType] = frozenset()  # it does not get the events of these types that its one rule makes
    traced: Traced = Traced.BY_KEY
    routing_key: Callable[[Any], Any] = same  # of the session that a response names

    @cached_property
    def name(self) -> str:
        return str(self.id)

    def ignores(self, producer: Operator | None, kind: EventType) -> bool:
        return kind in self.unheard and producer is not None and producer.rules == self.rules

    def reads_objects_in(self, exprs: Iterable[Expr], by_key: Callable[[tuple[Expr, ...]], bool] | None = None) -> None:
        """Notes the business objects that expressions read. `by_key` tells whether a key is the operator's own."""
        for part in (part for expr in exprs for part in expr.walk() if part.op == "object"):
            kind = part.value[0]
            self.objects[kind] = self.objects.get(kind, True) and bool(by_key and by_key(part.args))
