"""What the names in an expression can mean at one place."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeAlias

from rejoinder.expressions.calls import Function
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.model.application import Application
from rejoinder.model.problems import Mistake, Place, Problems, nearest
from rejoinder.model.types import Attribute, EventTypes, Type


class ReadableObject(Protocol):
    """A business object, as far as expressions read it."""

    name: str
    key: dict[str, Type]
    attributes: dict[str, Attribute]


class Surroundings(Protocol):
    """What an application declares for all its expressions, and where their mistakes go."""

    application: Application
    problems: Problems
    params: dict[str, Expr]
    functions: dict[str, Function]  # by their names in lower case
    taken_by_name: dict[tuple[Place, str], bool]

    @property
    def types(self) -> EventTypes: ...

    @property
    def objects(self) -> Mapping[str, ReadableObject]: ...

    def is_broken_object(self, name: str) -> bool:
        """Whether the error in its declaration is already reported."""


@dataclass(frozen=True)
class Qualifier:
    """A binder, or one operand of a join, as it stands before a dot."""

    binder: Binder
    optional: bool = False  # whether it may be unbound, which makes every field optional
    prefix: Path = ()

    @property
    def names(self) -> list[str]:
        depth = len(self.prefix)
        inside = (path[depth] for path in self.binder.fields if path[:depth] == self.prefix)
        return [name for name in dict.fromkeys(inside) if isinstance(name, str)]

    def get(self, name: str | int) -> Expr | Qualifier | None:
        path = (*self.prefix, name)
        if path in self.binder.fields:
            return self.binder.read(*path, optional=self.optional)
        return replace(self, prefix=path) if name in self.names else None

    def find(self, name: str, place: Place) -> Expr | Qualifier:
        if found := self.get(name):
            return found
        label = self.prefix[-1] if self.prefix else self.binder.label
        raise Mistake(f"{label} has no attribute `{name}`", place, nearest(name, self.names))


Hook: TypeAlias = Callable[[Syntax, "Scope"], "Expr | Qualifier | None"]


@dataclass(frozen=True)
class Scope:
    context: Surroundings
    at_hand: Qualifier | None = None  # what `time()`, `id()` and `type()` are about
    bare: Qualifier | None = None  # whose attributes are bare names
    names: Mapping[str, Expr | Qualifier] = field(default_factory=dict)  # they win over those of `bare`
    nodes: Mapping[str, Qualifier] = field(default_factory=dict)  # they win before a dot
    inputs: Mapping[str, Expr] = field(default_factory=dict)  # they win over the application's parameters
    objects: bool = True  # whether business objects can be read here
    hook: Hook | None = None  # sees every node first; None leaves it to the checker
    out_of_reach: Mapping[str, str] = field(default_factory=dict)  # names that exist, and why they cannot be read
    spare: Mapping[str, Expr | Qualifier] = field(default_factory=dict)  # for a name that means nothing else

    @classmethod
    def of_event(cls, context: Surroundings, event: Binder, objects: bool = True) -> Scope:
        return cls(context, Qualifier(event), Qualifier(event), objects=objects)

    def with_names(self, **names: Expr) -> Scope:
        return replace(self, names={**self.names, **names})

    def bare_name(self, name: str) -> Expr | Qualifier | None:
        return self.names.get(name) or (self.bare.get(name) if self.bare else None)

    def all_bare_names(self) -> dict[str, Expr | Qualifier]:
        own = {name: self.bare_name(name) for name in (*(self.bare.names if self.bare else ()), *self.names)}
        return {**self.spare, **{name: found for name, found in own.items() if found}}

    def input(self, name: str) -> Expr | None:
        return self.inputs.get(name) or self.context.params.get(name)
