"""What DEFINE and MEASURES see of a match so far: FIRST, LAST, PREV and aggregates.

Each is a fold over the rows of some variables. Its state holds values, not positions, is None at first, and can be
hashed. So two threads that no condition can tell apart have equal states.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.packing import pack, unpack
from rejoinder.model.types import Type
from rejoinder.notations.sql.operators.groups import AggregateCall
from rejoinder.notations.sql.operators.rows import Function

# A partition's latest rows, each followed by its event's id and the time at which it was handled.
Entries: TypeAlias = Sequence[Any]
EVENT_ID, HANDLED = -2, -1
Add: TypeAlias = Callable[[Any, Any], Any]
Result: TypeAlias = Callable[[Any], Any]


class Tracker(NamedTuple):
    variables: frozenset[int]
    value: Function  # of an entry; or, if it `classifies`, of the variable's name and then the entry
    classifies: bool
    back: int  # PREV: the value is that of the row so many before
    add: Add
    result: Result
    forgets: bool  # whether a row of its variables replaces the whole state

    def value_at(self, entries: Entries, at: int, variable: str) -> Any:
        if at < self.back:
            return None
        return self.value((variable, *entries[at - self.back]) if self.classifies else entries[at - self.back])

    def following(self, state: Any, entries: Entries, at: int, variable: str) -> Any:
        return self.add(state, self.value_at(entries, at, variable))


def fold(function: str, of: Type, offset: int, distinct: bool) -> tuple[Add, Result]:
    """`offset` is that of FIRST and LAST."""
    if function not in ("first", "last", "array_agg", "collect"):
        accumulator = AggregateCall(function, of, distinct).accumulator(rows_leave=False)
        return _of_values(lambda state, value: accumulator.add(state, value, 1)), accumulator.result
    add, result = _pick(function == "first", offset) if function in ("first", "last") else _collect(distinct)
    if not of.is_scalar:
        add, result = _of_packed(add, result)
    return _of_values(add) if function == "collect" else add, result


def _of_packed(add: Add, result: Result) -> tuple[Add, Result]:
    return lambda state, value: add(state, pack(value)), lambda state: _unpacked(result(state))


def _of_values(add: Add) -> Add:
    return lambda state, value: state if value is None else add(state, value)


def _unpacked(packed: bytes | list[bytes] | None) -> Any:
    return packed and (unpack(packed) if isinstance(packed, bytes) else [unpack(item) for item in packed])


def _pick(first: bool, offset: int) -> tuple[Add, Result]:
    if not first:
        return (
            lambda state, value: (*state[-offset:], value) if state and offset else (value,),
            lambda state: state[0] if state and len(state) > offset else None,
        )

    def add(state: Any, value: Any) -> Any:
        """The state counts the rows passed over, until it is the value in a tuple."""
        return state if type(state) is tuple else (value,) if (state or 0) == offset else (state or 0) + 1

    return add, lambda state: state[0] if type(state) is tuple else None


def _collect(distinct: bool) -> tuple[Add, Result]:
    return (
        lambda state, value: state if distinct and state and value in state else (*(state or ()), value),
        lambda state: state and list(state),
    )
