"""The typed expression tree that every notation lowers to."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from rejoinder.model.document import Scalar
from rejoinder.model.types import BOOLEAN, ID, NULL, STRING, TIME, TIMESTAMP, TYPE, EventType, Type

Path: TypeAlias = tuple[str | int, ...]  # an attribute's name or TYPE, TIME or ID; perhaps after a join operand's name
FACTS: dict[Path, Type] = {(TYPE,): STRING, (TIME,): TIMESTAMP, (ID,): STRING}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
OPERATIONS = (
    *COMPARISONS,
    *("+", "-", "*", "/", "negative"),  # of numbers that are no decimals, times and durations; `+` of texts too
    "not",
    "in",  # a value, and a list, a map or a text
    "item",  # a record or a tuple, and a name or a position that it has
    "get",  # a map, and a key; null if it has none such
    "key",  # a tuple of the operands
    "union",  # the index of a union's branch, and its value
    "self_equal",  # a real number, with NaN replaced by something that equals itself
)


@dataclass(eq=False)
class Binder:
    """Something whose fields expressions read: an event, a node, an aggregate. Code generation says where it lies."""

    label: str
    fields: dict[Path, Type] = field(default_factory=dict, repr=False)
    event_type: EventType | None = None

    @classmethod
    def of_event(cls, kind: EventType) -> Binder:
        return cls(kind.name, FACTS | {(name,): a.type for name, a in kind.attributes.items()}, kind)

    def read(self, *path: str | int, optional: bool = False) -> Expr:
        return Expr("field", self.fields[path].or_null(optional), value=(self, path))


@dataclass(frozen=True)
class Expr:
    """One typed node. Generated code tests for null only where `type.optional` says so.

    | op | value | args |
    |---|---|---|
    | const | the value | |
    | field | a Binder and a Path | |
    | now, unknown | | (an unknown is an input of a pattern that no rule uses) |
    | local | the variable's identity | |
    | one of OPERATIONS | | the operands; null if one is |
    | apply | a function; null if an argument is | the arguments |
    | call | a function that takes nulls too | the arguments |
    | and, or, coalesce, list, tuple | | all operands |
    | is_null | | one |
    | if | | condition, then, else |
    | each | the variable's identity | element, list, condition |
    | object | a BusinessObject, and its attribute's index or None for `exists` | the key's parts |
    """

    op: str
    type: Type
    args: tuple[Expr, ...] = ()
    value: Any = None
    text: str = field(default="", compare=False)  # as written; for a real number, its exact digits
    literal: Scalar | None = field(default=None, compare=False)  # a YAML literal that can still take any type

    def walk(self) -> Iterator[Expr]:
        yield self
        for argument in self.args:
            yield from argument.walk()

    def rewrite(self, change: Callable[[Expr], Expr | None]) -> Expr:
        return change(self) or replace(self, args=tuple(argument.rewrite(change) for argument in self.args))

    def fields(self) -> list[tuple[Binder, Path]]:
        return [part.value for part in self.walk() if part.op == "field"]

    @property
    def is_fixed(self) -> bool:
        """Whether its value is known before any event."""
        own = [part.value for part in self.walk() if part.op == "each"]
        return not any(
            part.op in ("field", "now", "object", "unknown") or (part.op == "local" and part.value not in own)
            for part in self.walk()
        )

    def as_type(self, kind: Type) -> Expr:
        return replace(self, type=kind.required().or_null(self.type.optional), literal=None)


def const(value: Any, kind: Type) -> Expr:
    return Expr("const", kind.or_null() if value is None else kind.required(), value=value)


TRUE, NOTHING, NOW = const(True, BOOLEAN), const(None, NULL), Expr("now", TIMESTAMP)


def operation(name: str, kind: Type, *operands: Expr) -> Expr:
    assert name in OPERATIONS, name
    return Expr(name, kind.or_null(any(operand.type.optional for operand in operands)), operands)


def apply(function: Callable[..., Any], kind: Type, *arguments: Expr) -> Expr:
    """`kind` must be optional if the function can give null."""
    return Expr("apply", kind.or_null(any(a.type.optional for a in arguments)), arguments, function)


def local(kind: Type) -> Expr:
    return Expr("local", kind, value=object())


def each(variable: Expr, element: Expr, items: Expr, condition: Expr = TRUE) -> Expr:
    return Expr("each", Type("list", items.type.optional, (element.type,)), (element, items, condition), variable.value)


def conjuncts(condition: Expr) -> list[Expr]:
    return [part for inner in condition.args for part in conjuncts(inner)] if condition.op == "and" else [condition]
