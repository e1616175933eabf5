"""Checks one call with OVER."""

from dataclasses import dataclass, field, replace

from rejoinder.expressions import calls
from rejoinder.expressions.conversions import unify
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import NOTHING, Expr
from rejoinder.expressions.values import fixed
from rejoinder.model.problems import Mistake, Place, nearest
from rejoinder.model.types import LONG, STRING, Type
from rejoinder.notations.sql.lowering.names import RANKS, Names
from rejoinder.notations.sql.lowering.rows import moved
from rejoinder.notations.sql.operators.groups import AggregateCall
from rejoinder.notations.sql.operators.standard.over import Lag
from rejoinder.notations.sql.parser import tree as sql


@dataclass(frozen=True)
class OverCall:
    function: str
    worked_out: AggregateCall | Lag | None  # None for a rank
    argument: Expr
    partition_by: tuple[Expr, ...]
    order_by: tuple[Expr, ...]
    directions: tuple[sql.Direction, ...]
    counts_rows: bool
    span: int | None
    type: Type
    place: Place = field(compare=False)

    def shifted(self, by: int) -> "OverCall":
        def shift(expr: Expr) -> Expr:
            return moved(expr, lambda at: at + by)

        keys, order = tuple(map(shift, self.partition_by)), tuple(map(shift, self.order_by))
        return replace(self, argument=shift(self.argument), partition_by=keys, order_by=order)


def check_over(names: Names, syntax: Syntax) -> OverCall:
    over: sql.Over = syntax.value
    call = Syntax("call", syntax.place, over.function, syntax.parts[: over.arguments])
    keys = tuple(names.whole(names.value(part)) for part in syntax.parts[over.arguments :])
    if not over.directions:
        raise Mistake("OVER needs ORDER BY", syntax.place, "add ORDER BY ROWTIME")
    counts_rows, span = True, None
    worked_out: AggregateCall | Lag | None
    if sql.is_aggregate(call):
        worked_out, argument, kind = names.aggregate(call)
        counts_rows, span = _frame(names, over.frame)
    elif over.function == "lag":
        worked_out, argument, kind = _lag(names, call)
    elif over.function in RANKS:
        calls.count_arguments(over.function.upper(), call.parts, 0, 0, call.place)
        worked_out, argument, kind = None, NOTHING, LONG
    elif over.function == "lead":
        raise Mistake("LEAD is not supported", call.place, "a row is sent before the next has come; LAG looks back")
    else:
        hint = nearest(over.function, map(str.upper, [*RANKS, "lag", "sum", "count", "avg", "min", "max"]))
        raise Mistake(f"`{over.function}` cannot be used with OVER", call.place, hint)
    partition_by, order_by = keys[: over.partition_by], keys[over.partition_by :]
    return OverCall(
        over.function,
        worked_out,
        names.whole(argument),
        partition_by,
        order_by,
        over.directions,
        counts_rows,
        span,
        kind,
        call.place,
    )


def _frame(names: Names, frame: sql.Frame | None) -> tuple[bool, int | None]:
    """Without one it is all rows so far, and those of the same time."""
    if frame is None or frame.start is None:
        return bool(frame and frame.counts_rows), None
    if frame.counts_rows:
        return True, _count(names, frame.start, "ROWS")
    return False, names.duration(frame.start, "RANGE")


def _count(names: Names, syntax: Syntax, what: str) -> int:
    count = fixed(names.value(syntax), syntax.place, what)
    if type(count) is not int or count < 0:
        raise Mistake(f"{what} takes a whole number of rows", syntax.place)
    return count


def _lag(names: Names, call: Syntax) -> tuple[Lag, Expr, Type]:
    calls.count_arguments("LAG", call.parts, 1, 3, call.place)
    offset = _count(names, call.parts[1], "LAG") if call.parts[1:] else 1
    default = names.value(call.parts[2]) if call.parts[2:] else NOTHING
    both, kind = unify([names.value(call.parts[0]), default], call.place, "LAG cannot mix")
    return Lag(offset), Expr("tuple", STRING, tuple(both)), kind
