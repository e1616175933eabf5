"""What a sender reads of an event: whether it passes a gate, its key, and the partitions that it goes to."""

from collections.abc import Callable, Sequence
from typing import Any

from rejoinder.expressions.code import Unit
from rejoinder.expressions.emitter import Emitter, event_reader
from rejoinder.expressions.tree import COMPARISONS, Expr
from rejoinder.kernel.packing import partition_of
from rejoinder.kernel.routing import PlainTest, Reading, Test
from rejoinder.model.types import FIRST_ATTRIBUTE, ID, Event, EventType
from rejoinder.planner.operators import ALL, ANY, EACH, KEY, ONE, Route
from rejoinder.planner.plan import Plan, Taker


def gate_test(condition: Expr, kind: EventType) -> Test:
    if condition.op in ("and", "or"):
        return PlainTest(condition.op, [gate_test(part, kind) for part in condition.args])
    if condition.op in (*COMPARISONS, "in"):
        field, operand = condition.args
        if (position := _position_of(field, kind)) and operand.op == "const" and operand.value is not None:
            return PlainTest(condition.op, operand.value, position)
    unit = Unit()
    with unit.block("def holds(event)"):
        unit.line(f"return {_emitter(unit, [condition], kind).holds(condition)}")
    holds: Test = unit.finish("holds").bind()
    return holds


def key_of(route: Route, kind: EventType) -> Reading:
    position = _position_of(route.key[0], kind) if len(route.key) == 1 else None
    return key_function(route, kind) if position is None else position


def key_function(route: Route, kind: EventType) -> Callable[[Event], Any]:
    unit = Unit()
    with unit.block("def key(event)"):
        with unit.block("try"):
            unit.line(f"return {_emitter(unit, route.key, kind).key(route.key)}")
        with unit.block("except Exception"):
            unit.line("return None")  # the receiver meets the same fault, and reports it
    key: Callable[[Event], Any] = unit.finish("key").bind()
    return key


def goes_by_key(route: Route) -> bool:
    return route.how == KEY and not route.null_to_all


def only_partition(plan: Plan, taker: Taker, count: int) -> int | None:
    """None if it depends on the event."""
    operator, intake = taker
    return 0 if count == 1 else partition_of(plan.home(operator), count) if intake.route.how == ONE else None


def partitions_function(plan: Plan, taker: Taker, kind: EventType, count: int) -> Callable[[Event], Sequence[int]]:
    route, every = taker[1].route, range(count)
    if (only := only_partition(plan, taker, count)) is not None:
        return lambda event: (only,)
    if route.how == ANY:
        return lambda event: (partition_of(event[ID], count),)
    if route.how == ALL:
        return lambda event: every
    key = key_function(route, kind)
    if route.null_to_all:
        return lambda event: every if event[FIRST_ATTRIBUTE] is None else (partition_of(key(event), count),)
    if route.how == EACH:
        return lambda event: _partitions_of(key(event) or (), count)
    return lambda event: (partition_of(key(event), count),)


def _partitions_of(keys: Sequence[Any], count: int) -> list[int]:
    """With no key, the event goes where a null does."""
    return list({partition_of(key, count) for key in keys if key is not None}) or [partition_of(None, count)]


def _position_of(expr: Expr, kind: EventType) -> int | None:
    """None unless it is an attribute as it lies in the event."""
    if expr.op != "field" or len(path := expr.value[1]) != 1:
        return None
    position = kind.position(path[0]) if isinstance(path[0], str) else path[0]
    return position if position >= FIRST_ATTRIBUTE else None


def _emitter(unit: Unit, exprs: Sequence[Expr], kind: EventType) -> Emitter:
    """Each binder in them stands for the event."""
    read = event_reader("event", kind)
    return Emitter(unit, {binder: read for expr in exprs for binder, _ in expr.fields()})
