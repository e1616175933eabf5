"""Turns typed expressions into Python expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from rejoinder.expressions import primitives
from rejoinder.expressions.code import Unit, tuple_of
from rejoinder.expressions.listing import index
from rejoinder.expressions.tree import COMPARISONS, Binder, Expr, Path
from rejoinder.kernel.failures import CannotDo, reason_of
from rejoinder.kernel.late_ids import plain_id
from rejoinder.model.problems import NOWHERE, Mistake, Place
from rejoinder.model.times import format_duration
from rejoinder.model.types import ID, TIME, TYPE, Event, EventType, Type

Reader: TypeAlias = Callable[[Path], str]  # gives the source of a binder's field

EVENT_FACTS = {TYPE: "event type", TIME: "event time", ID: "event id"}
_TEMPLATES = {symbol: f"({{0}} {symbol} {{1}})" for symbol in (*COMPARISONS, "+", "-", "*", "/", "in")} | {
    "negative": "(-{0})",
    "not": "(not {0})",
    "item": "{0}[{1}]",
    "get": "{0}.get({1})",
    "union": "[{0}, {1}]",
    "self_equal": "({0} if {0} == {0} else 'NaN')",
}


def event_reader(variable: str, kind: EventType) -> Reader:
    def read(path: Path) -> str:
        name = path[0]
        if isinstance(name, str):
            return f"{variable}[{index(kind.position(name), kind.name, name)}]"
        return f"{variable}[{index(name, EVENT_FACTS.get(name, 'extra'))}]"

    return read


def _is_id(field: Expr) -> bool:
    """SQL's columns are numbered too, but its binder declares no fields."""
    binder, path = field.value
    return bool(path[-1:] == (ID,) and path in binder.fields)


class Emitter:
    """`readers` say where each binder lies. The code expects the step's time in `now`."""

    def __init__(self, unit: Unit, readers: Mapping[Binder, Reader] | None = None) -> None:
        self.unit, self.readers = unit, dict(readers or {})
        self.locals: dict[object, str] = {}

    def value(self, expr: Expr) -> str:
        """Source that is safe as an operand."""
        if expr.op in _TEMPLATES:
            return self._unless_null(expr.args, lambda parts: _TEMPLATES[expr.op].format(*parts))
        return _WRITERS[expr.op](self, expr)

    def _field(self, expr: Expr) -> str:
        stored = self.stored(expr)
        return f"{self.unit.use(plain_id)}({stored})" if _is_id(expr) else stored

    def stored(self, field: Expr) -> str:
        """A field as it lies, so an id with its mark of lateness."""
        return self.readers[field.value[0]](field.value[1])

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

    def _values(self, expr: Expr) -> list[str]:
        return [self.value(part) for part in expr.args]

    def _constant(self, expr: Expr) -> str:
        if isinstance(expr.value, Type):
            return self.unit.constant(expr.value, "type", expr.value)
        if isinstance(expr.value, Decimal):
            return self.unit.constant(expr.value, "decimal", "minus" if expr.value < 0 else "", expr.value)
        if expr.type.kind == "duration" and expr.value:
            return self.unit.constant(expr.value, "duration", format_duration(expr.value).replace("-", "minus "))
        return self.unit.constant(expr.value)

    def _apply(self, expr: Expr) -> str:
        return self._unless_null(expr.args, lambda parts: f"{self.unit.use(expr.value)}({', '.join(parts)})")

    def _logical(self, expr: Expr) -> str:
        if not expr.type.optional:
            return f"({f' {expr.op} '.join(self._values(expr))})"
        function = primitives.all_of if expr.op == "and" else primitives.any_of
        return f"{self.unit.use(function)}({', '.join(self._values(expr))})"

    def _is_null(self, expr: Expr) -> str:
        [operand] = expr.args
        return "True" if operand.type.kind == "null" else f"({self.value(operand)} is None)"

    def _if(self, expr: Expr) -> str:
        condition, then, otherwise = expr.args
        return f"({self.value(then)} if {self.holds(condition)} else {self.value(otherwise)})"

    def _coalesce(self, expr: Expr) -> str:
        first = self.unit.name()
        *tried, last = self._values(expr)
        tests = [f"{first} if ({first} := {part}) is not None else " for part in tried]
        return f"({''.join(tests)}{last})"

    def _each(self, expr: Expr) -> str:
        element, items, condition = expr.args
        listed = self.unit.name()
        source = self.value(items)  # Python allows no `:=` in the list that a comprehension goes through
        outer, variable = self.locals, self.unit.name("element")
        self.locals = outer | {expr.value: variable}
        loop = f"[{self.value(element)} for {variable} in {listed} if {self.holds(condition)}]"
        self.locals = outer
        return f"(None if ({listed} := {source}) is None else {loop})"

    def _object(self, expr: Expr) -> str:
        kind, position = expr.value
        copy = self.copy_of(kind.name)
        if position is None:
            return f"({self.key(expr.args)} in {copy})"
        initial = self.unit.constant(kind.initial, "initial", kind.name)
        at = index(position, kind.name, list(kind.attributes)[position])
        return self._unless_null(
            expr.args,
            lambda parts: f"{copy}.get({tuple_of(parts) if len(parts) != 1 else parts[0]}, {initial})[{at}]",
        )

    def copy_of(self, name: str) -> str:
        """The operator's copy of a business object: a table from key to attribute values."""
        return self.unit.wire("instances", lambda wires: wires.copy_of(name), name, name)


_WRITERS: dict[str, Callable[[Emitter, Expr], str]] = {
    "const": Emitter._constant,
    "field": Emitter._field,
    "now": lambda emitter, expr: "now",
    "local": lambda emitter, expr: emitter.locals[expr.value],
    "apply": Emitter._apply,
    "call": lambda emitter, expr: f"{emitter.unit.use(expr.value)}({', '.join(emitter._values(expr))})",
    "and": Emitter._logical,
    "or": Emitter._logical,
    "is_null": Emitter._is_null,
    "if": Emitter._if,
    "coalesce": Emitter._coalesce,
    "list": lambda emitter, expr: f"[{', '.join(emitter._values(expr))}]",
    "tuple": lambda emitter, expr: tuple_of(emitter._values(expr)),
    "key": lambda emitter, expr: emitter._unless_null(expr.args, tuple_of),
    "each": Emitter._each,
    "object": Emitter._object,
}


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
