"""Checks the arguments of an aggregate, and makes one value of them."""

from typing import NamedTuple

from rejoinder.expressions import operations
from rejoinder.expressions.aggregates.ranked import keyed
from rejoinder.expressions.aggregates.table import AGGREGATES
from rejoinder.expressions.calls import count_arguments, ordered
from rejoinder.expressions.conversions import as_text, convert
from rejoinder.expressions.emitter import evaluate
from rejoinder.expressions.tree import NOTHING, Expr, const
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import BYTES, DOUBLE, LONG, STRING, Type


class Aggregation(NamedTuple):
    function: str  # as `find_aggregate` takes it
    value: Expr  # null for a row that does not count
    result: Type


def check_aggregate(name: str, arguments: list[Expr], place: Place, written: str = "") -> Aggregation:
    function = AGGREGATES[name]
    least, most = function.arguments
    count_arguments(written or name, arguments, least, most, place)
    value, *others = arguments
    result = function.gives(name, value.type, place)
    match function.second:
        case "key":
            ordered(name, others[0].type, place)
            return Aggregation(function.name, Expr("call", BYTES.or_null(), (value, others[0]), keyed), result)
        case "share":
            return Aggregation(f"{function.name} {_share(name, others[0], place)!r}", value, result)
        case "separator":
            separator = _setting(name, convert(others[0], STRING, place), place, "") if others else ","
            return Aggregation(f"{function.name} {separator}", as_text(value), result)
    if function.name == "count_if":
        counted = Expr("if", LONG.or_null(), (operations.condition(value, place), const(1, LONG), NOTHING))
        return Aggregation("count", counted, result)
    return Aggregation(function.name, value, result)


def _share(name: str, given: Expr, place: Place) -> float:
    share = _setting(name, convert(given, DOUBLE, place), place, 0.5)
    assert isinstance(share, float)
    check_share(name, share, place)
    return share


def check_share(name: str, share: float, place: Place) -> None:
    if not 0 <= share <= 1:
        raise Mistake(f"`{name}` takes a share from 0 to 1, not {share:g}", place, "the 95th percentile is 0.95")


def _setting(name: str, given: Expr, place: Place, if_unknown: object) -> object:
    if any(part.op == "unknown" for part in given.walk()):
        return if_unknown
    if not given.is_fixed or (value := evaluate(given, place)) is None:
        hint = "it can read inputs and parameters"
        raise Mistake(f"the second argument of `{name}` must be known before any event", place, hint)
    return value
