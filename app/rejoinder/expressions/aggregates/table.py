"""The aggregates, one entry each: for sessions, windows, lists, groups and matches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache, partial
from math import isfinite
from operator import add
from typing import Any, Literal

from rejoinder.expressions.aggregates.accumulators import (
    Accumulator,
    Counting,
    EachOnce,
    Mean,
    Spread,
    Sum,
    Values,
    extreme,
)
from rejoinder.expressions.aggregates.ranked import BestByKey, Sorted, best_by_key, in_order, interpolated, nearest_rank
from rejoinder.expressions.aggregates.running import (
    DistinctCount,
    FirstOrLast,
    Folded,
    Running,
    RunningMean,
    RunningSpread,
    adding,
    zero_of,
)
from rejoinder.expressions.calls import ordered, widened
from rejoinder.expressions.conversions import describe
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.types import BOOLEAN, DOUBLE, LONG, STRING, Type, list_of

VALUE = 2  # of a window's entry, after its time and serial


@dataclass(frozen=True)
class AggregateFunction:
    name: str
    gives: Callable[[str, Type, Place], Type]  # from its name as written and the values' type; it raises Mistake
    running: Callable[[Values], Running] | None = None  # without one, a session keeps all the values
    accumulator: Callable[[Values], Accumulator] | None = None  # every entry has one, once it has its setting
    of_entries: Callable[[Sequence[Any]], object] | None = None  # if a window can be read without an accumulator
    adds_up: bool = False  # whether it needs finite values
    needs_order: bool = False  # whether, where values leave, its accumulator takes each after its place in the order
    second: Literal["", "key", "share", "separator"] = ""  # what its second argument is

    @property
    def arguments(self) -> tuple[int, int]:
        """How many it takes, at least and at most."""
        return 2 if self.second in ("key", "share") else 1, 2 if self.second else 1


def _a_count(name: str, item: Type, place: Place) -> Type:
    return LONG


def _a_sum(name: str, item: Type, place: Place) -> Type:
    if not item.is_number and item.kind not in ("duration", "null"):
        raise Mistake(f"`{name}` needs numbers or durations, but these are {describe(item)}", place)
    return LONG if item.kind == "null" else widened(item)


def _a_mean(name: str, item: Type, place: Place) -> Type:
    total = _a_sum(name, item, place)
    return (DOUBLE if total.is_whole else total).or_null()


def _an_extreme(name: str, item: Type, place: Place) -> Type:
    return ordered(name, item, place).or_null()


def _a_value(name: str, item: Type, place: Place) -> Type:
    return item.or_null()


def _a_list(name: str, item: Type, place: Place) -> Type:
    return list_of(item.required()).or_null()


def _a_spread(name: str, item: Type, place: Place) -> Type:
    if not item.is_number:
        raise Mistake(f"`{name}` needs numbers, but these are {describe(item)}", place)
    return DOUBLE.or_null()


def _spread(name: str, sample: bool, root: bool) -> AggregateFunction:
    spread = partial(Spread, sample=sample, root=root)
    return AggregateFunction(name, _a_spread, lambda of: RunningSpread(spread(of), of), spread, adds_up=True)


def _a_truth(name: str, item: Type, place: Place) -> Type:
    if item.kind not in ("boolean", "null"):
        raise Mistake(f"`{name}` needs conditions, but these are {describe(item)}", place)
    return BOOLEAN.or_null()


def _a_text(name: str, item: Type, place: Place) -> Type:
    return STRING.or_null()


def _end(name: str, last: bool) -> AggregateFunction:
    at = -1 if last else 0
    return AggregateFunction(
        name,
        _a_value,
        lambda of: FirstOrLast(last),
        lambda of: in_order(of, lambda values: values[at], most=None if last else 1),
        of_entries=lambda held: held[at][VALUE],
        needs_order=True,
    )


def _of_all(name: str, gives: Callable[[str, Type, Place], Type], read: Callable[[Any], object]) -> AggregateFunction:
    return AggregateFunction(
        name,
        gives,
        accumulator=lambda of: in_order(of, read),
        of_entries=lambda entries: read(entry[VALUE] for entry in entries),
        needs_order=True,
    )


def _by_key(name: str, greatest: bool) -> AggregateFunction:
    accumulator = partial(best_by_key, greatest=greatest)
    return AggregateFunction(
        name, _a_value, lambda of: BestByKey(greatest), accumulator, needs_order=True, second="key"
    )


def _percentile(name: str, share: str = "0.5") -> AggregateFunction:
    gives, pick = (_an_extreme, nearest_rank) if name == "percentile_disc" else (_a_mean, interpolated)

    def accumulator(of: Values) -> Accumulator:
        return Sorted(of, partial(pick, share=Fraction(share), kind=of.kind))

    return AggregateFunction(name, gives, None, accumulator, adds_up=True, second="" if name == "median" else "share")


def _listagg(name: str, separator: str = ",") -> AggregateFunction:
    return replace(_of_all(name, _a_text, separator.join), second="separator")


_WITH_SETTING = {"percentile_cont": _percentile, "percentile_disc": _percentile, "listagg": _listagg}
_ENTRIES = (
    AggregateFunction("count", _a_count, lambda of: Folded(add, 0), lambda of: Counting(), of_entries=len),
    AggregateFunction("count_distinct", _a_count, lambda of: DistinctCount(), lambda of: EachOnce(Counting(), of)),
    AggregateFunction("sum", _a_sum, lambda of: Folded(adding(of), zero_of(of)), Sum, adds_up=True),
    AggregateFunction("avg", _a_mean, RunningMean, Mean, adds_up=True),
    AggregateFunction("min", _an_extreme, lambda of: Folded(min), partial(extreme, greatest=False)),
    AggregateFunction("max", _an_extreme, lambda of: Folded(max), partial(extreme, greatest=True)),
    _spread("var_pop", sample=False, root=False),
    _spread("var_samp", sample=True, root=False),
    _spread("stddev_pop", sample=False, root=True),
    _spread("stddev_samp", sample=True, root=True),
    AggregateFunction("bool_and", _a_truth, lambda of: Folded(min), partial(extreme, greatest=False)),
    AggregateFunction("bool_or", _a_truth, lambda of: Folded(max), partial(extreme, greatest=True)),
    AggregateFunction("count_if", _a_count, accumulator=lambda of: Counting()),  # it is checked as a `count`
    _end("first", last=False),
    _end("last", last=True),
    _end("any_value", last=False),
    _of_all("collect", _a_list, list),
    _by_key("max_by", greatest=True),
    _by_key("min_by", greatest=False),
    _percentile("median"),
    *(make(name) for name, make in _WITH_SETTING.items()),
)
_OTHER_NAMES = {
    "variance": "var_samp",
    "stddev": "stddev_samp",
    "every": "bool_and",
    "arg_max": "max_by",
    "arg_min": "min_by",
    "percentile": "percentile_cont",
    "quantile": "percentile_cont",
    "string_agg": "listagg",
    "approx_count_distinct": "count_distinct",
}
AGGREGATES = {function.name: function for function in _ENTRIES}
AGGREGATES |= {other: AGGREGATES[name] for other, name in _OTHER_NAMES.items()}


def find_aggregate(name: str) -> AggregateFunction:
    """A share or a separator follows the name after a space, as in `percentile_cont 0.95`."""
    name, has_setting, setting = name.partition(" ")
    return _WITH_SETTING[name](name, setting) if has_setting else AGGREGATES[name]


@lru_cache(maxsize=1024)
def _running(name: str, kind: str) -> Running | None:
    make = find_aggregate(name).running
    return make(Values(kind)) if make else None


def of_nothing(name: str, kind: str) -> object:
    """What rules get for no values."""
    running = _running(name, kind)
    return running.result(None, 0) if running else None


def fold(name: str, kind: str, items: list[Any] | None) -> object:
    """An aggregate of a list: what a session with these values would give. Nulls are skipped."""
    present = [item for item in items or () if item is not None]
    if not present:
        return of_nothing(name, kind)
    function = find_aggregate(name)
    if function.of_entries:
        return function.of_entries([(0, 0, item) for item in present])
    if running := _running(name, kind):
        return running.of_list(present)
    assert function.accumulator
    ascending = sorted(filter(isfinite, present) if Values(kind).are_real else present)
    return function.accumulator(Values(kind)).result(ascending)
