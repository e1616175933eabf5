"""What the parts of the compiler share while they work on one application."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar, cast

from rejoinder.expressions.calls import Function
from rejoinder.expressions.tree import Expr
from rejoinder.model.application import Application
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.channels import Source
from rejoinder.model.document import Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, Place, Problems, nearest
from rejoinder.model.types import EventType, EventTypes
from rejoinder.planner.operators import DEFAULT_SERVICE, Operator
from rejoinder.planner.plan import Plan
from rejoinder.sections.user_code import Python

T = TypeVar("T")


class Declarations(dict[str, T], Generic[T]):
    """Checked declarations by name. `broken` are those whose error is already reported."""

    def __init__(self, noun: str) -> None:
        super().__init__()
        self.noun = noun
        self.broken: set[str] = set()

    def find(self, name: Scalar) -> T:
        if name in self:
            return self[name]
        if name in self.broken:
            raise AlreadyReported
        raise Mistake(f"there is no {self.noun} `{name}`", name.place, nearest(name, self))


class ActionTypes(NamedTuple):
    """What an actuator reads, and what it answers with if the action waits for an answer."""

    request: EventType
    feedback: EventType | None


@dataclass
class Context:
    application: Application
    problems: Problems
    tracing: bool = False  # whether generated code reports to `TaskContext.trace`
    python: Python = field(default_factory=Python)
    optimising: bool = True  # only tests turn it off, to stand in for a release that decides differently
    params: dict[str, Expr] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)  # the application's own, by their names in lower case
    objects: Declarations[BusinessObject] = field(default_factory=lambda: Declarations("business object"))
    requests: dict[str, EventType] = field(default_factory=dict)  # by action of a notation: the event that `do` makes
    atomic_actions: dict[str, ActionTypes] = field(default_factory=dict)
    spans: dict[EventType, float] = field(default_factory=dict)  # of composites that carry their begin: the longest
    plan_checks: list[Callable[[Plan, Mapping[str, Source]], None]] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    rules: dict[str, Place] = field(default_factory=dict)  # rules and queries of all notations
    services: dict[str, str] = field(default_factory=dict)  # by rule
    used: set[tuple[str, str]] = field(default_factory=set)  # the patterns and actions that a rule has checked
    # By step and name: the values that no `with` gives, and whether each is an input or a parameter.
    taken_by_name: dict[tuple[Place, str], bool] = field(default_factory=dict)
    emitting_own_subtypes: set[str] = field(default_factory=set)  # rules that read a parent of a type that they emit
    _parts: dict[type, Any] = field(default_factory=dict)

    def of(self, part: type[T]) -> T:
        """What a notation keeps for itself: the one instance of a class of its own."""
        if part not in self._parts:
            self._parts[part] = part()
        return cast(T, self._parts[part])

    @property
    def types(self) -> EventTypes:
        return self.application.types

    def is_broken_object(self, name: str) -> bool:
        return name in self.objects.broken

    def declare_rule(self, name: str, place: Place) -> None:
        """Makes a rule or query known, so that `services` can list it."""
        if name in self.rules and self.rules[name] != place:
            self.problems.error(f"`{name}` is defined twice", place, also=self.rules[name])
        self.rules.setdefault(name, place)

    def service_of(self, rule: str) -> str:
        return self.services.get(rule, DEFAULT_SERVICE)
