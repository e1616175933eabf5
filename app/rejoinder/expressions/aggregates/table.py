"""The aggregates, one entry each: for sessions, windows, lists, groups and matches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import add
from typing import Any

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
from rejoinder.model.types import DOUBLE, LONG, Type, list_of

VALUE = 2  # of a window's entry, after its time and serial


@dataclass(frozen=True)
class AggregateFunction:
    name: str
    gives: Callable[[str, Type, Place], Type]  # from its name as written and the values' type; it raises Mistake
    running: Callable[[Values], Running] | None = None  # without one, a session keeps all the values
    accumulator: Callable[[Values], Accumulator] | None = None  # without one it needs an order, which no group has
    of_entries: Callable[[Sequence[Any]], object] | None = None  # if a window can be read without an accumulator
    adds_up: bool = False  # whether it needs finite values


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
    AggregateFunction("first", _a_value, lambda of: FirstOrLast(last=False), of_entries=lambda held: held[0][VALUE]),
    AggregateFunction("last", _a_value, lambda of: FirstOrLast(last=True), of_entries=lambda held: held[-1][VALUE]),
    AggregateFunction("collect", _a_list, of_entries=lambda entries: [entry[VALUE] for entry in entries]),
)
AGGREGATES = {function.name: function for function in _ENTRIES}
AGGREGATES |= {"variance": AGGREGATES["var_samp"], "stddev": AGGREGATES["stddev_samp"]}


@cache
def _running(name: str, kind: str) -> Running | None:
    make = AGGREGATES[name].running
    return make(Values(kind)) if make else None


def of_nothing(name: str, kind: str) -> object:
    """What rules get for no values."""
    running = _running(name, kind)
    return running.result(None, 0) if running else None


def fold(name: str, kind: str, items: list[object] | None) -> object:
    """An aggregate of a list: what a session with these values would give. Nulls are skipped."""
    present = [item for item in items or () if item is not None]
    if not present:
        return of_nothing(name, kind)
    if of_entries := AGGREGATES[name].of_entries:
        return of_entries([(0, 0, item) for item in present])
    running = _running(name, kind)
    assert running
    return running.of_list(present)
