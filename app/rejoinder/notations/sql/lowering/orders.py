"""Finds the value of an earlier row that DEFINE only compares, so that open matches can be kept in its order."""

from collections.abc import Sequence

from rejoinder.expressions.ordering import is_ordered, signs_of
from rejoinder.expressions.tree import Expr
from rejoinder.model.problems import Place
from rejoinder.notations.sql.lowering import patterns
from rejoinder.notations.sql.lowering.navigation import Navigation
from rejoinder.notations.sql.lowering.rows import Code, position_of
from rejoinder.notations.sql.operators.matcher import Condition, OrderedTracker
from rejoinder.notations.sql.operators.pattern import RowPattern
from rejoinder.notations.sql.operators.rows import Function, Row


def find_order(
    pattern: RowPattern,
    tracked: Sequence[Navigation],
    conditions: dict[int, Condition],
    tests: dict[int, Expr],
    columns: int,
    place: Place,
) -> OrderedTracker | None:
    """Gives the `conditions` that read it their signs. `tests` are their expressions, over so many columns."""
    choices = []
    for number, navigation in enumerate(tracked):
        reading = {v: c.reads.index((number, False)) for v, c in conditions.items() if (number, False) in c.reads}
        signs = {variable: _signs(tests[variable], columns + at) for variable, at in reading.items()}
        if signs and all(signs.values()) and _is_one_value(navigation):
            past = _past(pattern, navigation)
            choices += [(OrderedTracker(number, past), signs)] * bool(past or navigation.function == "first")
    if not choices:
        return None
    # What is set earliest tells the most starts apart.
    ordered, signs = min(choices, key=lambda choice: min(tracked[choice[0].number].variables))
    for variable, exprs in signs.items():
        conditions[variable] = conditions[variable]._replace(signs=_quietly(exprs or [], place))
    return ordered


def _is_one_value(navigation: Navigation) -> bool:
    is_picked = navigation.function in ("first", "last") and not navigation.offset
    return is_picked and not navigation.shifts_classifier and is_ordered(navigation.value.type)


def _signs(test: Expr, position: int) -> list[Expr] | None:
    return signs_of(test, lambda part: position_of(part) == position)


def _past(pattern: RowPattern, navigation: Navigation) -> frozenset[int]:
    variables = range(len(pattern.variables))
    reached = patterns.still_read(pattern, [v in navigation.variables for v in variables], [0 for _ in variables])
    return frozenset(at for at, step in enumerate(pattern.instructions) if step.operation == "row" and not reached[at])


def _quietly(exprs: list[Expr], place: Place) -> Function:
    """The condition itself may never come to a comparison that fails, so that is no dead letter."""
    code = Code(place)
    signs = code.values(exprs, "signs")

    def quiet(row: Row) -> object:
        if (found := signs(row)) is None:
            code.faults.take()
        return found

    return quiet
