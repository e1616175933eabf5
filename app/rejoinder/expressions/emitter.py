"""Turns typed expressions into Python expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from rejoinder.expressions import functions
from rejoinder.expressions.code import Unit, tuple_of
from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.kernel.failures import CannotDo, reason_of
from rejoinder.model.problems import NOWHERE, Mistake, Place
from rejoinder.model.types import Event, EventType

Reader: TypeAlias = Callable[[Path], str]  # gives the source of a binder's field


def event_reader(variable: str, kind: EventType) -> Reader:
    return lambda path: f"{variable}[{kind.position(path[0]) if isinstance(path[0], str) else path[0]}]"


class Emitter:
    """`readers` say where each binder lies. The code expects the step's time in `now`."""

    def __init__(self, unit: Unit, readers: Mapping[Binder, Reader] | None = None) -> None:
        self.unit, self.readers = unit, dict(readers or {})
        self.locals: dict[object, str] = {}

    def value(self, expr: Expr) -> str:
        """Source that is safe as an operand."""
        unit, args = self.unit, expr.args
        match expr.op:
            case "const":
                return unit.constant(expr.value)
            case "field":
                return self.readers[expr.value[0]](expr.value[1])
            case "now":
                return "now"
            case "local":
                return self.locals[expr.value]
            case "python":
                return self._unless_null(args, lambda parts: f"({expr.value.format(*parts)})")
            case "apply":
                return self._unless_null(args, lambda parts: f"{unit.use(expr.value)}({', '.join(parts)})")
            case "call":
                return f"{unit.use(expr.value)}({', '.join(map(self.value, args))})"
            case "and" | "or" if expr.type.optional:
                function = functions.all_of if expr.op == "and" else functions.any_of
                return f"{unit.use(function)}({', '.join(map(self.value, args))})"
            case "and" | "or":
                return f"({f' {expr.op} '.join(map(self.value, args))})"
            case "is_null":
                return "True" if args[0].type.kind == "null" else f"({self.value(args[0])} is None)"
            case "if":
                return f"({self.value(args[1])} if {self.holds(args[0])} else {self.value(args[2])})"
            case "coalesce":
                first = unit.name()
                tests = [f"{first} if ({first} := {self.value(part)}) is not None else " for part in args[:-1]]
                return f"({''.join(tests)}{self.value(args[-1])})"
            case "list":
                return f"[{', '.join(map(self.value, args))}]"
            case "tuple":
                return tuple_of([self.value(part) for part in args])
            case "each":
                return self._each(expr)
            case "object":
                return self._object(expr)
        raise AssertionError(expr.op)

    def holds(self, condition: Expr) -> str:
        """Source that is true just if the condition is; null and false need not be told apart."""
        if condition.op in ("and", "or"):
            return f"({f' {condition.op} '.join(map(self.holds, condition.args))})"
        return self.value(condition)

    def key(self, parts: Sequence[Expr]) -> str:
        """A lone value, or a tuple; null if a part is."""
        return self.value(parts[0]) if len(parts) == 1 else self._unless_null(parts, tuple_of)

    def _unless_null(self, operands: Sequence[Expr], write: Callable[[list[str]], str]) -> str:
        parts, tests = [], []
        for operand in operands:
            source = self.value(operand)
            if operand.type.optional:
                name = self.unit.name()
                tests.append(f"({name} := {source}) is None")
                source = name
            parts.append(source)
        return f"(None if {' or '.join(tests)} else {write(parts)})" if tests else write(parts)

    def _each(self, expr: Expr) -> str:
        element, items, condition = expr.args
        listed = self.unit.name()
        source = self.value(items)  # Python allows no `:=` in the list that a comprehension goes through
        variable = self.locals[expr.value] = self.unit.name("element")
        loop = f"[{self.value(element)} for {variable} in {listed} if {self.holds(condition)}]"
        return f"(None if ({listed} := {source}) is None else {loop})"

    def _object(self, expr: Expr) -> str:
        kind, index = expr.value
        copy = self.copy_of(kind.name)
        if index is None:
            return f"({self.key(expr.args)} in {copy})"
        initial = self.unit.constant(kind.initial, "initial")
        return self._unless_null(
            expr.args,
            lambda parts: f"{copy}.get({tuple_of(parts) if len(parts) != 1 else parts[0]}, {initial})[{index}]",
        )

    def copy_of(self, name: str) -> str:
        """The operator's copy of a business object: a dictionary from key to attribute values."""
        return self.unit.wire("instances", lambda wires: wires.copy_of(name), name)


def evaluate(expr: Expr, place: Place = NOWHERE) -> Any:
    """The value of an expression that `is_fixed`."""
    if expr.op == "const":
        return expr.value
    unit = Unit(place)
    generated = unit.finish(Emitter(unit).value(expr))
    try:
        return generated.bind()
    except Exception as error:
        raise Mistake(f"this cannot be worked out: {reason_of(error)}", place) from None


def function_of_event(expr: Expr, event: Binder, place: Place = NOWHERE) -> Callable[[Event], Any]:
    """For an expression that reads nothing but one event. `now()` is the event's time. It raises only CannotDo."""
    assert event.event_type
    unit = Unit(place)
    with unit.block("def of_event(event)"):
        if any(part.op == "now" for part in expr.walk()):
            unit.line("now = event[1]")
        with unit.block("try"):
            unit.line(f"return {Emitter(unit, {event: event_reader('event', event.event_type)}).value(expr)}")
        with unit.block("except Exception as why"):
            unit.line(f"raise {unit.use(CannotDo)}({unit.use(reason_of)}(why)) from None")
    function: Callable[[Event], Any] = unit.finish("of_event").bind()
    return function
