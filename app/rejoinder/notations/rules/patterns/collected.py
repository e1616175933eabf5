"""Lets `len`, an index and `in` look into a `collect` without the copy that its result is."""

from collections.abc import Mapping

from rejoinder.expressions import primitives
from rejoinder.expressions.aggregates.windows import SlidingWindow
from rejoinder.expressions.code import Unit
from rejoinder.expressions.emitter import Emitter, Reader
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.notations.rules.patterns.graph import Aggregate

VALUES, DISTINCT = "values", "distinct"  # fields of such an aggregate, beside its result


class RuleEmitter(Emitter):
    def __init__(self, unit: Unit, readers: Mapping[Binder, Reader], aggregates: Mapping[Binder, Aggregate]) -> None:
        super().__init__(unit, readers)
        self._aggregates = aggregates

    def value(self, expr: Expr) -> str:
        if expr.op == "apply" and expr.value in (len, primitives.item_at) and self._window(expr.args[0]):
            expr = Expr(expr.op, expr.type, (_reading(expr.args[0], VALUES), *expr.args[1:]), expr.value)
        elif expr.op == "in" and (window := self._window(expr.args[1])) and _can_be_looked_up(expr):
            window.count_values()
            expr = Expr(expr.op, expr.type, (expr.args[0], _reading(expr.args[1], DISTINCT)))
        return super().value(expr)

    def _window(self, expr: Expr) -> SlidingWindow | None:
        aggregate = self._aggregates.get(expr.value[0]) if expr.op == "field" else None
        if aggregate and aggregate.identity[0] == "collect" and isinstance(aggregate.aggregator, SlidingWindow):
            return aggregate.aggregator
        return None


def _reading(result: Expr, name: str) -> Expr:
    return Expr("field", result.type, value=(result.value[0], (name,)))


def _can_be_looked_up(test: Expr) -> bool:
    """NaN is in no list that was restored, so it must be in none."""
    kinds = test.args[0].type, test.args[1].type.item
    return all(kind.is_scalar and kind.kind not in ("float", "double") for kind in kinds)
